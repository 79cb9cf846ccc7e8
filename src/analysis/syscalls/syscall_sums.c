#include "analysis/syscalls/syscall_sums.h"

#include "base/bisect.h"

enum {
	CLASSES_IN_AN_OCTAVE = 1 << DURATION_CLASS_BITS
};

/// As the BPF program has it.
static uint64_t class_of(uint64_t duration)
{
	uint64_t steps = duration >> DURATION_STEP_BITS;
	uint64_t octave = 63 - __builtin_clzll(steps >> DURATION_CLASS_BITS | 1);
	return MIN(octave * CLASSES_IN_AN_OCTAVE + (steps >> octave), DURATION_CLASSES - 1);
}

static uint64_t middle_of(uint64_t class)
{
	uint64_t octave = MAX(class / CLASSES_IN_AN_OCTAVE, 1) - 1;
	return (2 * (class - octave * CLASSES_IN_AN_OCTAVE) + 1) << (octave + DURATION_STEP_BITS - 1);
}

static bool count_value(struct counted_values *values, uint64_t value, uint64_t count)
{
	size_t place = BISECT(values->count, at, values->items[at].value < value);
	if (place == values->count || values->items[place].value != value) {
		if (!VECTOR_RESERVE(values, 1))
			return false;
		memmove(values->items + place + 1, values->items + place,
			(values->count++ - place) * sizeof(*values->items));
		values->items[place] = (struct counted_value){ value };
	}
	values->items[place].count += count;
	return true;
}

struct syscall_thread_sum *syscall_sums_thread(struct syscall_sums *sums, int32_t tid, const char *comm)
{
	struct syscall_thread_sum *thread = SET_ADD(&sums->threads, sums->is_total ? 0 : tid);
	if (thread && comm)
		thread->comm = comm;
	return thread;
}

/// Adds all but the classes and the squares. NULL if there is no memory.
static struct syscall_row *add(struct syscall_sums *sums, const struct traced_syscall *call,
			       const struct stored_syscall_sum *sum)
{
	struct syscall_thread_sum *thread = syscall_sums_thread(sums, call->tid, call->comm);
	struct syscall_row *row = thread ? SET_ADD(&sums->rows, { thread->key, sum->number }) : NULL;
	if (!row || (sum->error && !count_value(&row->errnos, sum->error, sum->count)))
		return NULL;
	thread->events += 2 * sum->count;
	row->least_ns = row->count ? MIN(row->least_ns, sum->least_ns) : sum->least_ns;
	row->most_ns = MAX(row->most_ns, sum->most_ns);
	row->count += sum->count;
	row->errors += sum->error ? sum->count : 0;
	row->total_ns += sum->total_ns;
	return row;
}

struct stint_error *syscall_sums_add_call(struct syscall_sums *sums, const struct traced_syscall *call)
{
	uint64_t duration = call->stored.duration_ns;
	const struct stored_syscall_sum sum = { .number = call->stored.number,
						.error = syscall_error(call->stored.result),
						.count = 1,
						.total_ns = duration,
						.least_ns = duration,
						.most_ns = duration };
	struct syscall_row *row = add(sums, call, &sum);
	TRY_ALLOC(row && count_value(&row->classes, class_of(duration), 1));
	row->squares += (double)duration * (double)duration;
	return NULL;
}

struct stint_error *syscall_sums_add_stored(struct syscall_sums *sums, const struct traced_syscall *sum, bool *is_whole)
{
	struct cursor rest = sum->details;
	struct stored_syscall_sum stored = { 0 };
	const void *head = cursor_take(&rest, 1, sizeof(stored));
	if (head)
		memcpy(&stored, head, sizeof(stored));
	struct cursor classes = cursor_part(&rest, stored.class_count * sizeof(struct stored_class));
	if (!(*is_whole = !rest.overrun && stored.count && stored.count <= UINT32_MAX))
		return NULL;
	struct syscall_row *row = add(sums, sum, &stored);
	TRY_ALLOC(row);
	row->squares += (double)stored.squares[1] * 0x1p64 + (double)stored.squares[0];
	while (cursor_left(&classes)) {
		uint32_t class = cursor_u32(&classes);
		TRY_ALLOC(count_value(&row->classes, MIN(class, DURATION_CLASSES - 1), cursor_u32(&classes)));
	}
	return NULL;
}

uint64_t syscall_row_percentile(const struct syscall_row *row, unsigned percent)
{
	uint64_t rank = howmany(row->count * percent, 100), reached = 0;
	FOR_EACH(class, &row->classes)
		if ((reached += class->count) >= rank && rank < row->count && class->value < DURATION_CLASSES - 1)
			return rank == 1 ? row->least_ns
					 : MAX(row->least_ns, MIN(middle_of(class->value), row->most_ns));
	return row->most_ns;
}

void syscall_sums_release(struct syscall_sums *sums)
{
	FOR_EACH(row, &sums->rows) {
		VECTOR_RELEASE(&row->classes);
		VECTOR_RELEASE(&row->errnos);
	}
	SET_RELEASE(&sums->rows);
	SET_RELEASE(&sums->threads);
}
