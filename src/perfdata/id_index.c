#include "perfdata/id_index.h"

#include "perfdata/encode.h"

enum {
	ENTRY_WORDS = 4,
	TAIL_WORDS = 2,
	/// As many as fit, with their tail, after the header and the count.
	MOST_IDS_IN_A_RECORD = 1364,
};

struct id_index id_index_of(const uint8_t *record)
{
	struct cursor body = record_body(record);
	uint64_t count = cursor_u64(&body);
	if (count > cursor_left(&body) / (ENTRY_WORDS * sizeof(uint64_t)))
		return (struct id_index){ 0 };
	struct id_index index = { count, cursor_words(&body, count * ENTRY_WORDS) };
	index.tail = cursor_words(&body, count * TAIL_WORDS);
	return index;
}

struct indexed_id id_index_at(const struct id_index *index, size_t position)
{
	size_t at = position * ENTRY_WORDS;
	struct indexed_id id = { word_at(index->entries, at), word_at(index->entries, at + 1),
				 (int64_t)word_at(index->entries, at + 2), (int64_t)word_at(index->entries, at + 3) };
	if (index->tail.count) {
		id.machine_pid = (int64_t)word_at(index->tail, position * TAIL_WORDS);
		id.vcpu = (int64_t)word_at(index->tail, position * TAIL_WORDS + 1);
	}
	return id;
}

void encode_id_index_with_tail(struct text *out, const struct indexed_id *ids, size_t count)
{
	for (size_t first = 0; first < count; first += MOST_IDS_IN_A_RECORD) {
		size_t end = MIN(first + MOST_IDS_IN_A_RECORD, count);
		size_t start = encode_record_begin(out, RECORD_ID_INDEX, 0);
		encode_u64(out, end - first);
		for (size_t i = first; i < end; i++)
			text_bytes(out, (uint64_t[]){ ids[i].id, ids[i].ring, ids[i].cpu, ids[i].tid },
				   ENTRY_WORDS * sizeof(uint64_t));
		for (size_t i = first; i < end; i++)
			text_bytes(out, (uint64_t[]){ ids[i].machine_pid, ids[i].vcpu }, TAIL_WORDS * sizeof(uint64_t));
		encode_record_end(out, start);
	}
}
