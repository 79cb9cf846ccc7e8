#include "render/trace/trace_summary.h"

#include "base/bisect.h"

#include <inttypes.h>
#include <math.h>

static int compare_threads(const void *a, const void *b, void *unused)
{
	const struct syscall_thread_sum *first = a, *second = b;
	return COMPARE(first->events, second->events) ?: COMPARE(first->key, second->key);
}

static int compare_rows(const void *a, const void *b, void *unused)
{
	const struct syscall_row *first = a, *second = b;
	if (first->key.tid != second->key.tid)
		return COMPARE(first->key.tid, second->key.tid);
	return COMPARE(second->total_ns, first->total_ns) ?: COMPARE(first->key.number, second->key.number);
}

static double milliseconds(uint64_t ns)
{
	return (double)ns / NS_PER_MS;
}

/// What perf calls stddev is the standard error of the mean, as a share of that.
static double relative_error(const struct syscall_row *row)
{
	double count = (double)row->count, mean = (double)row->total_ns / count;
	if (row->count < 2 || !row->total_ns)
		return 0;
	return 100 * sqrt(fmax(row->squares - count * mean * mean, 0) / (count - 1) / count) / mean;
}

static void text_row(struct text *out, const struct syscall_row *row, const struct syscall_table *table, bool errnos)
{
	SCOPED(text) name = { 0 };
	text_syscall_name(&name, table, row->key.number);
	text_format(out, "   %-15s %8" PRIu64 " %6" PRIu64 " %9.3f %9.3f %9.3f %9.3f %9.2f%% %9.3f %9.3f\n",
		    text_string(&name), row->count, row->errors, milliseconds(row->total_ns),
		    milliseconds(row->least_ns), milliseconds(row->total_ns) / (double)row->count,
		    milliseconds(row->most_ns), relative_error(row), milliseconds(syscall_row_percentile(row, 50)),
		    milliseconds(syscall_row_percentile(row, 99)));
	for (size_t i = 0; errnos && i < row->errnos.count; i++) {
		const struct counted_value *error = &row->errnos.items[i];
		if (errno_name(error->value))
			text_format(out, "\t\t\t\t%s: %" PRIu64 "\n", errno_name(error->value), error->count);
		else
			text_format(out, "\t\t\t\t%" PRIu64 ": %" PRIu64 "\n", error->value, error->count);
	}
}

static void text_heading(struct text *out, const struct syscall_thread_sum *thread, bool is_total, uint64_t events)
{
	if (is_total) {
		text_format(out, " total, %" PRIu64 " events", thread->events);
	} else {
		text_char(out, ' ');
		if (thread->comm)
			text_name(out, thread->comm, 0);
		else
			text_format(out, ":%d", thread->key);
		text_format(out, " (%d), %" PRIu64 " events, %.1f%%", thread->key, thread->events,
			    100 * (double)thread->events / (double)MAX(events, 1));
	}
	if (thread->major_faults)
		text_format(out, ", %" PRIu64 " majfaults", thread->major_faults);
	if (thread->minor_faults)
		text_format(out, ", %" PRIu64 " minfaults", thread->minor_faults);
	text_char(out, '\n');
}

void text_trace_summary(struct text *out, struct syscall_sums *sums, const struct syscall_table *table,
			const struct trace_style *style)
{
	static const char columns[] = "\n"
				      "   syscall            calls  errors  total       min       avg       max       "
				      "stddev       p50       p99\n"
				      "                                     (msec)    (msec)    (msec)    (msec)       "
				      " (%)     (msec)    (msec)\n"
				      "   --------------- --------  ------ -------- --------- --------- ---------     "
				      "------ --------- ---------\n";
	VECTOR_SORT(&sums->threads, compare_threads, NULL);
	VECTOR_SORT(&sums->rows, compare_rows, NULL);
	uint64_t events = 0;
	FOR_EACH(thread, &sums->threads)
		events += thread->events;
	text_put(out, "\n Summary of events:\n\n");
	const struct syscall_row *rows = sums->rows.items;
	FOR_EACH(thread, &sums->threads) {
		text_heading(out, thread, sums->is_total, events);
		size_t first = BISECT(sums->rows.count, at, rows[at].key.tid < thread->key);
		size_t end = BISECT(sums->rows.count, at, rows[at].key.tid <= thread->key);
		text_put(out, first < end ? columns : "");
		for (size_t i = first; i < end && (!style->most_rows || i - first < style->most_rows); i++)
			text_row(out, &rows[i], table, style->sums_errnos);
		text_put(out, "\n\n");
	}
}
