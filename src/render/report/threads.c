#include "render/report/threads.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>

enum {
	/// Where a thread's mappings begin, before its depth is added.
	MAPPING_INDENT = 32,
	FLUSH_BYTES = 64 << 10
};

static void text_mapping(struct text *out, const struct lineage_mapping *mapping, size_t depth)
{
	const struct mmap_record *record = &mapping->record;
	text_repeat(out, ' ', (ptrdiff_t)(MAPPING_INDENT + depth));
	text_format(out, "%" PRIx64 "-%" PRIx64 " %c%c%c%c %08" PRIx64 " ", record->start, mapping->end,
		    record->protection & PROT_READ ? 'r' : '-', record->protection & PROT_WRITE ? 'w' : '-',
		    record->protection & PROT_EXEC ? 'x' : '-', record->flags & MAP_SHARED ? 's' : 'p',
		    record->file_offset);
	char id[BUILD_ID_TEXT_SIZE];
	if (record->build_id.size)
		text_put(out, build_id_text(&record->build_id, id));
	else
		text_decimal(out, record->inode, 0, ' ');
	text_char(out, ' ');
	text_name(out, record->path, 0);
	text_char(out, '\n');
}

static void text_kin(struct text *out, const struct lineage *lineage, const struct kin *kin, size_t depth)
{
	char buffer[COMM_BUFFER_SIZE];
	text_format(out, "  %8d %8d %8d |", kin->pid, kin->tid, kin->has_parent ? lineage->items[kin->parent].tid : -1);
	text_repeat(out, ' ', (ptrdiff_t)depth);
	text_name(out, comm_or_tid(kin->comm, kin->tid, buffer), 0);
	text_char(out, '\n');
	FOR_EACH(mapping, &lineage->items[kin->process].mappings)
		text_mapping(out, mapping, depth);
}

static int compare_tids(const void *a, const void *b, void *items)
{
	const struct kin *all = items;
	const uint32_t first = *(const uint32_t *)a, second = *(const uint32_t *)b;
	return COMPARE(all[first].tid, all[second].tid) ?: COMPARE(first, second);
}

struct stint_error *write_lineage(const struct lineage *lineage, int fd)
{
	// The root is nobody's child, so 0 means none.
	AUTO_FREE struct {
		uint32_t child, sibling;
	} *links = calloc(lineage->count, sizeof(*links));
	AUTO_VECTOR VECTOR(uint32_t) order = { 0 };
	TRY_ALLOC(links);
	for (size_t i = 1; i < lineage->count; i++)
		TRY_ALLOC(VECTOR_PUSH(&order, i));
	VECTOR_SORT(&order, compare_tids, lineage->items);
	while (order.count) {
		uint32_t index = order.items[--order.count], *first = &links[lineage->items[index].parent].child;
		links[index].sibling = *first;
		*first = index;
	}
	SCOPED(text) out = { 0 };
	text_format(&out, "# %8s %8s %8s  comm\n", "pid", "tid", "ppid");
	uint32_t at = 0, depth = 0;
	do {
		text_kin(&out, lineage, &lineage->items[at], depth);
		if (out.count >= FLUSH_BYTES)
			TRY(text_flush(&out, fd));
		if (links[at].child) {
			at = links[at].child;
			depth++;
			continue;
		}
		for (; at && !links[at].sibling; depth--)
			at = lineage->items[at].parent;
		at = links[at].sibling;
	} while (at);
	return text_flush(&out, fd);
}

struct sheet_thread {
	struct {
		int32_t pid, tid;
	} key;
};

struct counted_column {
	/// The event.
	uint32_t key;
	int width;
};

struct count_sheet {
	/// Both are in the order of their first counts.
	SET(struct sheet_thread) threads;
	SET(struct counted_column) events;
	int pid_width, tid_width, name_width, count_width;
};

static void count_sheet_release(struct count_sheet *sheet)
{
	SET_RELEASE(&sheet->threads);
	SET_RELEASE(&sheet->events);
}

static int compare_times(const void *a, const void *b, void *unused)
{
	const struct thread_count *first = *(const struct thread_count *const *)a;
	const struct thread_count *second = *(const struct thread_count *const *)b;
	return COMPARE(first->time, second->time) ?: COMPARE(first, second);
}

static struct stint_error *lay_out(struct count_sheet *sheet, const struct census *census,
				   const struct recording *recording)
{
	AUTO_VECTOR VECTOR(const struct thread_count *) order = { 0 };
	FOR_EACH(count, &census->thread_counts)
		TRY_ALLOC(VECTOR_PUSH(&order, count));
	VECTOR_SORT(&order, compare_times, NULL);
	FOR_EACH(each, &order) {
		const struct thread_count *count = *each;
		struct counted_column *event = SET_ADD(&sheet->events, count->key.event);
		TRY_ALLOC(event && SET_ADD(&sheet->threads, { count->key.pid, count->key.tid }));
		int name = (int)text_name_length(recording->events.items[event->key].name);
		int digits = snprintf(NULL, 0, "%" PRIu64, count->value);
		event->width = MAX(event->width, MAX(name, digits));
		sheet->name_width = MAX(sheet->name_width, name);
		sheet->count_width = MAX(sheet->count_width, digits);
		sheet->pid_width = MAX(sheet->pid_width, snprintf(NULL, 0, "%d", count->key.pid));
		sheet->tid_width = MAX(sheet->tid_width, snprintf(NULL, 0, "%d", count->key.tid));
	}
	return NULL;
}

struct stint_error *text_thread_counts(struct text *out, const struct census *census, const struct recording *recording,
				       bool is_raw)
{
	SCOPED(count_sheet) sheet = { .pid_width = sizeof("PID") - 1,
				      .tid_width = sizeof("TID") - 1,
				      .name_width = sizeof("Name") - 1,
				      .count_width = sizeof("Count") - 1 };
	TRY(lay_out(&sheet, census, recording));
	text_format(out, "# %*s  %*s", sheet.pid_width, "PID", sheet.tid_width, "TID");
	if (is_raw)
		text_format(out, "  %*s  Raw  %*s", sheet.name_width, "Name", sheet.count_width, "Count");
	for (size_t i = 0; !is_raw && i < sheet.events.count; i++) {
		text_put(out, "  ");
		text_name(out, recording->events.items[sheet.events.items[i].key].name, sheet.events.items[i].width);
	}
	FOR_EACH(thread, &sheet.threads) {
		FOR_EACH(event, &sheet.events) {
			if (is_raw || event == sheet.events.items)
				text_format(out, "\n  %*d  %*d", sheet.pid_width, thread->key.pid, sheet.tid_width,
					    thread->key.tid);
			if (is_raw) {
				text_put(out, "  ");
				text_name(out, recording->events.items[event->key].name, sheet.name_width);
				text_format(out, "  %3x", event->key);
			}
			const struct thread_count *count =
				SET_FIND(&census->thread_counts, { thread->key.pid, thread->key.tid, event->key });
			text_format(out, "  %*" PRIu64, is_raw ? sheet.count_width : event->width,
				    count ? count->value : 0);
		}
	}
	text_char(out, '\n');
	return NULL;
}
