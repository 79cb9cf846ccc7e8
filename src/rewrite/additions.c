#include "rewrite/additions.h"

#include "perfdata/records.h"

static const uint8_t *record_at(const struct additions *additions, size_t offset)
{
	return (const uint8_t *)additions->bytes.items + offset;
}

struct stint_error *additions_list(struct additions *additions, size_t start, uint64_t time)
{
	TRY_ALLOC(!additions->bytes.failed);
	for (; start < additions->bytes.count; start += record_size(record_at(additions, start)))
		TRY_ALLOC(VECTOR_PUSH(&additions->list, (struct addition){ time, start }));
	return NULL;
}

static int compare_additions(const void *a, const void *b, void *unused)
{
	const struct addition *first = a, *second = b;
	int order = COMPARE(first->time, second->time);
	return order ? order : COMPARE(first->offset, second->offset);
}

void additions_sort(struct additions *additions)
{
	VECTOR_SORT(&additions->list, compare_additions, NULL);
}

struct stint_error *additions_write(struct additions *additions, uint64_t time, struct writer *writer)
{
	while (additions->written < additions->list.count && additions->list.items[additions->written].time <= time) {
		const uint8_t *record = record_at(additions, additions->list.items[additions->written++].offset);
		TRY(writer_append(writer, record, record_size(record)));
	}
	return NULL;
}

void additions_release(struct additions *additions)
{
	text_release(&additions->bytes);
	VECTOR_RELEASE(&additions->list);
}
