#include "record/instruments/syscalls/syscall_notes.h"

#include "base/clock.h"
#include "kernel/sleepers.h"
#include "perfdata/encode.h"

enum {
	/// A call that has lasted so long is told before its end, so that a hang shows.
	LONG_CALL_NS = NS_PER_SECOND,
	/// The program has long finished with a sum this long after it read the generation.
	SETTLING_US = 1000,
};

void syscall_notes_release(struct syscall_notes *notes)
{
	SET_RELEASE(&notes->threads);
	socket_cache_release(&notes->sockets);
	text_release(&notes->object.name);
	text_release(&notes->raw);
}

/// Its data is `raw`.
static void encode_note(struct syscall_notes *notes, pid_t pid, pid_t tid, struct text *out)
{
	notes->time = notes->time ?: event_clock_now(notes->attr);
	size_t start = encode_record_begin(out, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER);
	encode_u64(out, notes->id);
	encode_u64(out, 0);
	encode_u32(out, pid);
	encode_u32(out, tid);
	encode_u64(out, notes->time);
	encode_u64(out, 0);
	encode_u32(out, ALIGN_UP(notes->raw.count + sizeof(uint32_t), sizeof(uint64_t)) - sizeof(uint32_t));
	text_bytes(out, notes->raw.items, notes->raw.count);
	encode_record_end(out, start);
	out->failed |= notes->raw.failed;
	notes->raw.count = 0;
}

static void encode_sum(struct syscall_notes *notes, uint64_t key, const struct syscall_sum *sum, struct text *out)
{
	struct stored_syscall_sum stored = {
		SYSCALL_SUM,
		.number = key >> SUM_NUMBER_SHIFT,
		.error = key & MOST_ERRNO,
		.count = sum->count,
		.total_ns = sum->total_ns,
		.least_ns = sum->least_ns,
		.most_ns = sum->most_ns,
		.squares = { sum->squares[0], sum->squares[1] },
	};
	for (size_t i = 0; i < DURATION_CLASSES; i++)
		stored.class_count += sum->classes[i] != 0;
	text_bytes(&notes->raw, &stored, sizeof(stored));
	for (uint32_t i = 0; i < DURATION_CLASSES; i++)
		if (sum->classes[i])
			text_bytes(&notes->raw, &(struct stored_class){ i, sum->classes[i] },
				   sizeof(struct stored_class));
	encode_note(notes, sum->pid, sum->tid, out);
}

/// Up to a NUL, which may be just before a page that is not there.
static size_t read_string(pid_t tid, uint64_t address, char *string)
{
	size_t size = MOST_DETAIL_BYTES - address % MOST_DETAIL_BYTES;
	if (!read_foreign_memory(tid, address, string, size))
		return 0;
	if (read_foreign_memory(tid, address + size, string + size, MOST_DETAIL_BYTES - size))
		size = MOST_DETAIL_BYTES;
	return MIN(strnlen(string, size) + 1, size);
}

static void add_detail(struct syscall_notes *notes, const struct syscall_thread *thread, unsigned argument)
{
	const uint64_t value = thread->arguments[argument];
	const uint32_t next = thread->arguments[(argument + 1) % SYSCALL_ARGUMENTS];
	struct stored_detail detail = { syscall_of(notes->tracer->table, thread->number)->arguments[argument].detail,
					argument };
	char memory[MOST_DETAIL_BYTES];
	if (detail.kind == DETAIL_OF_DESCRIPTOR && (int)value >= 0) {
		descriptor_object(&notes->sockets, (struct foreign_descriptor){ thread->pid, thread->tid, (int)value },
				  &notes->object);
		struct wait_object object = found_object_view(&notes->object);
		SCOPED(text) name = { 0 };
		text_descriptor_object(&name, &object);
		detail = (struct stored_detail){ DETAIL_OF_NAME, argument, MIN(name.count + 1, sizeof(memory)) };
		memcpy(memory, text_string(&name), name.failed ? detail.size = 0 : detail.size);
	} else if (detail.kind == DETAIL_OF_STRING) {
		detail.size = read_string(thread->tid, value, memory);
	} else if (detail.kind == DETAIL_OF_ADDRESS || detail.kind == DETAIL_OF_TIME) {
		size_t size = detail.kind == DETAIL_OF_TIME ? sizeof(struct timespec) : MIN(next, MOST_ADDRESS_BYTES);
		detail.size = read_foreign_memory(thread->tid, value, memory, size) ? size : 0;
	}
	if (!detail.size)
		return;
	text_bytes(&notes->raw, &detail, sizeof(detail));
	text_bytes(&notes->raw, memory, detail.size);
}

/// Leaves it in `raw`.
static void describe_unfinished(struct syscall_notes *notes, const struct syscall_thread *thread, uint64_t duration)
{
	uint8_t count = syscall_of(notes->tracer->table, thread->number)->argument_count;
	struct stored_syscall call = { SYSCALL_UNFINISHED, count, thread->number, .duration_ns = duration };
	memcpy(call.arguments, thread->arguments, sizeof(call.arguments));
	notes->raw.count = 0;
	text_bytes(&notes->raw, &call, offsetof(struct stored_syscall, arguments) + count * sizeof(uint64_t));
	for (unsigned i = 0; i < count; i++)
		add_detail(notes, thread, i);
	if (!notes->raw.failed)
		store_u16(notes->raw.items + offsetof(struct stored_syscall, size), notes->raw.count);
}

static bool shows_unfinished(const struct syscall_options *options, uint64_t duration)
{
	return options->sends && !options->only_failures && duration >= options->least_ns;
}

static bool is_in_call(const struct syscall_thread *live, uint64_t start)
{
	return __atomic_load_n(&live->phase, __ATOMIC_ACQUIRE) == PHASE_IN_CALL &&
	       __atomic_load_n(&live->start, __ATOMIC_ACQUIRE) == start;
}

static struct stint_error *look_at(struct syscall_notes *notes, const struct syscall_thread *live, bool is_last,
				   struct text *out)
{
	struct looked_at_thread *known = SET_ADD(&notes->threads, live->serial);
	TRY_ALLOC(known);
	known->look = notes->looks;
	uint64_t start = __atomic_load_n(&live->start, __ATOMIC_ACQUIRE), now = monotonic_ns() - notes->clock_offset;
	uint64_t duration = now - MIN(now, start);
	if (known->told == start || (!is_last && duration < LONG_CALL_NS) ||
	    !shows_unfinished(notes->options, duration) || !is_in_call(live, start))
		return NULL;
	const struct syscall_thread thread = *live;
	notes->time = event_clock_now(notes->attr);
	describe_unfinished(notes, &thread, monotonic_ns() - notes->clock_offset - start);
	// What was read of its memory holds only if it has stayed in the call.
	if (is_in_call(live, start))
		encode_note(notes, thread.pid, thread.tid, out);
	notes->raw.count = 0;
	known->told = start;
	return NULL;
}

static struct stint_error *look_at_threads(struct syscall_notes *notes, bool is_last, struct text *out)
{
	notes->looks++;
	const struct syscall_bucket *buckets = notes->tracer->buckets;
	for (const struct syscall_bucket *bucket = buckets; bucket < buckets + SYSCALL_BUCKETS; bucket++)
		for (size_t place = 0; place < SYSCALL_BUCKET_THREADS; place++)
			if (__atomic_load_n(&bucket->tasks[place], __ATOMIC_ACQUIRE))
				TRY(look_at(notes, &bucket->threads[place], is_last, out));
	for (size_t i = notes->threads.count; i--;)
		if (notes->threads.items[i].look != notes->looks)
			SET_REMOVE(&notes->threads, &notes->threads.items[i]);
	return NULL;
}

struct stint_error *syscall_notes_take(struct syscall_notes *notes, bool is_last, struct text *out)
{
	struct syscall_shared *shared = notes->tracer->shared;
	struct syscall_sum *sums = notes->tracer->sums;
	uint32_t generation = (shared->generation + is_last) % SUM_GENERATIONS;
	__atomic_store_n(&shared->generation, generation, __ATOMIC_SEQ_CST);
	if (is_last && sums)
		usleep(SETTLING_US);
	// The keys come first, so that the thread of each is found unless it has ended.
	AUTO_FREE uint64_t *keys = malloc(SYSCALL_SUMS * sizeof(*keys));
	TRY_ALLOC(keys);
	memcpy(keys, shared->sum_keys, sizeof(shared->sum_keys));
	__atomic_thread_fence(__ATOMIC_SEQ_CST);
	TRY(look_at_threads(notes, is_last, out));
	notes->time = 0;
	for (size_t i = 0; sums && i < SYSCALL_SUMS; i++) {
		if (!keys[i] || ((keys[i] >> SUM_GENERATION_SHIFT) % SUM_GENERATIONS == generation &&
				 SET_FIND(&notes->threads, keys[i] >> SUM_SERIAL_SHIFT)))
			continue;
		if (sums[i].count)
			encode_sum(notes, keys[i], &sums[i], out);
		memset(&sums[i], 0, sizeof(*sums));
		__atomic_store_n(&shared->sum_keys[i], 0, __ATOMIC_RELEASE);
	}
	return NULL;
}

void syscall_notes_find_blocked(struct syscall_notes *notes, const struct target_threads *threads, struct text *out)
{
	notes->time = 0;
	FOR_EACH(found, threads) {
		struct sleeper sleeper;
		if (!shows_unfinished(notes->options, 0) ||
		    sleeper_read(found->pid, found->key, NULL, 0, &sleeper) != SLEEPER_READ || sleeper.call < 0 ||
		    sleeper.call >= OTHER_SYSCALLS || may_be_32_bit(sleeper.stack_pointer, sleeper.pc) ||
		    !notes->tracer->shared->plans[sleeper.call].is_wanted)
			continue;
		struct syscall_thread thread = { .number = sleeper.call, .pid = found->pid, .tid = found->key };
		memcpy(thread.arguments, sleeper.arguments, sizeof(thread.arguments));
		describe_unfinished(notes, &thread, 0);
		encode_note(notes, thread.pid, thread.tid, out);
	}
}
