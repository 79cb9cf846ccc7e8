#include "record/instruments/waits/wait_tracing.h"

#include "binary/cfi/cfi.h"
#include "kernel/sleepers.h"
#include "perfdata/runtime_frames.h"

#include <elf.h>

enum {
	WORD = sizeof(uint64_t),
	/// Past this, the walked stacks are forgotten on both sides.
	MOST_FRAME_BYTES = 64 << 20,
	/// How far ahead a cut is set at the first try.
	LEAST_NOTICE_NS = 5 * NS_PER_US,
	CLOCK_READINGS = 3,
	LONG_RUN_NS = 10 * NS_PER_MS,
	/// The program's own frames are among so many at the leaf of a waker's kernel stack.
	MOST_OWN_FRAMES = 4,
};

/// On x86-64, modules and BPF programs lie from here up, or further up still.
#define FIRST_LOADED_CODE 0xffffffffc0000000ULL

_Static_assert((int)PROBE_BLOCKED == STATE_BLOCKED && (int)PROBE_PREEMPTED == STATE_PREEMPTED, "states are copied");
_Static_assert((int)PROBE_WAKER_THREAD == WAKER_THREAD && (int)PROBE_WAKER_TIMER == WAKER_TIMER &&
		       (int)PROBE_WAKER_INTERRUPT == WAKER_INTERRUPT,
	       "kinds are copied");

struct collection {
	struct wait_tracing *tracing;
	/// Turns the program's times into the recording's.
	uint64_t offset;
	struct text *notes;
	/// The moment at which the waits that are under way are wanted, or 0.
	uint64_t cut;
	/// They may name a stack whose frames are in a ring that is read later.
	VECTOR(struct probe_message) ended;
};

static void collection_release(struct collection *collection)
{
	VECTOR_RELEASE(&collection->ended);
}

void wait_tracing_release(struct wait_tracing *tracing)
{
	wait_tracer_drop(&tracing->tracer);
	SET_RELEASE(&tracing->stacks);
	text_release(&tracing->frames);
	text_release(&tracing->spare);
	text_release(&tracing->waker_chain);
}

static struct stint_error *take_message(struct collection *collection, const uint8_t *record)
{
	struct wait_tracing *tracing = collection->tracing;
	struct cursor body = record_body(record), raw = cursor_part(&body, cursor_u32(&body));
	struct probe_message message;
	const void *head = cursor_take(&raw, 1, sizeof(message));
	if (!head)
		return NULL;
	memcpy(&message, head, sizeof(message));
	if (message.kind != PROBE_NEW_STACK) {
		TRY_ALLOC(VECTOR_PUSH(&collection->ended, message));
		return NULL;
	}
	struct words frames = cursor_words(&raw, message.depth);
	struct walked_stack *stack = SET_ADD(&tracing->stacks, message.wait.stack);
	TRY_ALLOC(stack);
	if (!stack->depth) {
		*stack = (struct walked_stack){ stack->key, tracing->frames.count, frames.count };
		text_bytes(&tracing->frames, frames.bytes, frames.count * WORD);
	}
	return tracing->frames.failed ? error_no_memory() : NULL;
}

static struct stint_error *take_messages(struct collection *collection)
{
	struct wait_tracing *tracing = collection->tracing;
	FOR_EACH(ring, &tracing->tracer->message_rings) {
		tracing->spare.count = 0;
		ring_take(ring, ring->size, &tracing->spare);
		TRY_ALLOC(!tracing->spare.failed);
		FOR_EACH_RECORD(record, &tracing->spare)
			if (record_type(record) == PERF_RECORD_SAMPLE)
				TRY(take_message(collection, record));
	}
	return NULL;
}

static struct words frames_of(const struct wait_tracing *tracing, uint64_t name)
{
	const struct walked_stack *stack = name & PROBE_STACK_WALKED ? SET_FIND(&tracing->stacks, name) : NULL;
	return stack ? (struct words){ (const uint8_t *)tracing->frames.items + stack->offset, stack->depth }
		     : (struct words){ 0 };
}

/// Those are the program's, and that of the function which runs it.
static struct words without_own_frames(struct words frames)
{
	size_t own = 0;
	for (size_t i = 0; i + 2 < frames.count && i < MOST_OWN_FRAMES; i++)
		own = word_at(frames, i) >= FIRST_LOADED_CODE && (!own || own == i + 1) ? i + 2 : own;
	return own ? (struct words){ frames.bytes + own * WORD, frames.count - own } : frames;
}

/// It lasts until the next.
static struct words waker_chain(struct wait_tracing *tracing, const struct probe_waker *waker, uint64_t *copy)
{
	struct text *chain = &tracing->waker_chain;
	struct words kernel = without_own_frames(frames_of(tracing, waker->kernel_stack));
	struct words user = frames_of(tracing, waker->stack);
	chain->count = 0;
	if (kernel.count)
		encode_u64(chain, PERF_CONTEXT_KERNEL);
	text_bytes(chain, kernel.bytes, kernel.count * WORD);
	if (waker->stack)
		encode_u64(chain, PERF_CONTEXT_USER);
	text_bytes(chain, user.bytes, user.count * WORD);
	if (waker->stack > PROBE_STACK_LOST && !(waker->stack & PROBE_STACK_WALKED))
		*copy = waker->stack;
	else if (waker->stack && !user.count)
		encode_u64(chain, TRUNCATED_FRAME);
	return text_words(chain);
}

/// WAKING is 0 for a wait that has not been woken.
static struct cause cause_of(const struct collection *collection, const struct probe_wait *wait, uint64_t waking)
{
	static const char *const soft_interrupts[] = {
		"", "tasklet", "timer", "network", "network", "disk", "disk", "tasklet", "scheduler", "timer", "RCU",
	};
	struct wait_tracing *tracing = collection->tracing;
	const struct probe_waker *waker = &wait->waker;
	struct cause cause = { .object = subject_object(&tracing->tracer->namer, &wait->subject, wait->pid,
							waking ? waker->tid : 0) };
	if (wait->state != PROBE_BLOCKED || !waking)
		return cause;
	memcpy(tracing->waker_name, waker->name, sizeof(waker->name));
	bool is_soft = waker->soft_interrupt && waker->soft_interrupt < COUNT_OF(soft_interrupts);
	cause.waker = (struct waker){ (enum waker_kind)waker->kind, waker->pid, waker->tid,
				      is_soft ? soft_interrupts[waker->soft_interrupt] : tracing->waker_name };
	cause.waker.chain = waker_chain(tracing, waker, &cause.waker_copy);
	cause.kernel_frames = frames_of(tracing, wait->kernel_stack);
	cause.waking = waking + collection->offset;
	return cause;
}

/// Completes a note that has its kind, times and lengths, and appends it. DETAILS may be NULL.
static struct wait_note add_note(const struct collection *collection, const struct probe_wait *wait,
				 const struct wait_details *details, struct wait_note note)
{
	note.time += collection->offset;
	note.since += collection->offset;
	note.state = wait->state;
	note.pid = wait->pid;
	note.tid = wait->tid;
	note.cpu = wait->cpu;
	note.cgroup = wait->cgroup;
	encode_detailed_note(collection->notes, &note, details ? details : &(struct wait_details){ 0 });
	return note;
}

static struct lengths used_classes(const struct probe_lengths *classes, struct length_group *room)
{
	size_t count = 0;
	for (size_t i = 0; classes && i < PROBE_LENGTH_CLASSES; i++)
		if (classes[i].count)
			room[count++] = (struct length_group){ classes[i].count, classes[i].longest_ns };
	return (struct lengths){ room, count };
}

/// SUMMED is NULL for a wait that was sent by itself.
static void add_waited(const struct collection *collection, const struct probe_wait *wait, const struct probe_sum *sum,
		       const struct probe_summed *summed)
{
	struct length_group blocked[PROBE_LENGTH_CLASSES] = { { 1, sum->earlier_ns + sum->blocked_ns } },
			    runnable[PROBE_LENGTH_CLASSES];
	struct wait_details details = { frames_of(collection->tracing, wait->stack),
					cause_of(collection, wait, sum->last_waking),
					{ blocked, sum->earlier_ns != 0 } };
	if (summed && sum->count > 1) {
		details.blocked = used_classes(summed->blocked, blocked);
		details.runnable = used_classes(summed->runnable, runnable);
	}
	add_note(collection, wait, &details,
		 (struct wait_note){ sum->last_end, WAIT_NOTE_WAITED, .count = sum->count, .since = wait->epoch,
				     .blocked_ns = sum->blocked_ns, sum->runnable_ns });
	if (wait->epoch >= collection->cut || sum->last_end <= collection->cut)
		return;
	if (sum->last_waking > collection->cut)
		details.cause = cause_of(collection, wait, 0);
	add_note(collection, wait, &details,
		 (struct wait_note){ collection->cut, WAIT_NOTE_WAITING, .count = sum->count, .since = wait->epoch,
				     .blocked_ns = sum->blocked_ns });
}

static void add_untold(const struct collection *collection, const struct probe_wait *wait, const __u64 untold[2],
		       uint64_t time)
{
	if (untold[0] || untold[1])
		add_note(collection, wait, NULL,
			 (struct wait_note){ time, WAIT_NOTE_UNTOLD, .blocked_ns = untold[0], untold[1] });
}

/// The kernel's own record of the end comes earlier, unless it was lost.
static void add_end(const struct collection *collection, const struct probe_wait *wait, const __u64 untold[2],
		    uint64_t last_arrival, uint64_t end)
{
	add_untold(collection, wait, untold, last_arrival + 1);
	add_note(collection, wait, NULL, (struct wait_note){ end, WAIT_NOTE_DIED });
}

/// A kernel may skip the program at a switch, and the thread then seems to run on. /proc knows better.
static void check_long_run(struct probe_thread *thread, uint64_t cut)
{
	struct thread_activity activity;
	struct thread_counts counts;
	if (thread->wait.state != PROBE_RUNNING || thread->is_early || thread->since + LONG_RUN_NS > cut ||
	    !thread_read_activity(thread->wait.pid, thread->wait.tid, &activity) || activity.is_runnable ||
	    !thread_read_counts(thread->wait.pid, thread->wait.tid, &counts) || counts.running_ns < thread->run_time)
		return;
	uint64_t left = thread->since + counts.running_ns - thread->run_time;
	if (left + LONG_RUN_NS > cut)
		return;
	thread->since = left;
	thread->woken = 0;
	thread->wait.stack = PROBE_STACK_NONE;
	thread->wait.state = PROBE_BLOCKED;
}

static struct stint_error *add_open_waits(const struct collection *collection, enum wait_collection what,
					  struct wait_poller *poller)
{
	const struct wait_tracing *tracing = collection->tracing;
	const uint64_t cut = collection->cut;
	FOR_EACH(thread, &tracing->tracer->threads) {
		add_untold(collection, &thread->wait, thread->untold, cut);
		if (!probe_is_filtered(tracing->tracer->shared))
			check_long_run(thread, cut);
		if (thread->wait.state == PROBE_RUNNING || thread->since >= cut)
			continue;
		uint64_t woken = thread->woken ? MIN(thread->woken, cut) : cut;
		struct wait_note note = { cut, WAIT_NOTE_WAITING, .count = !thread->is_early, .since = thread->since,
					  .blocked_ns = woken - MIN(thread->since, woken) };
		struct wait_details details = { 0 };
		if (what == COLLECT_OPEN_WITH_STACKS)
			details = (struct wait_details){ frames_of(tracing, thread->wait.stack),
							 cause_of(collection, &thread->wait,
								  woken < cut ? thread->waking : 0) };
		note = add_note(collection, &thread->wait, &details, note);
		TRY_ALLOC(thread->wait.stack != PROBE_STACK_NONE || thread->since + LONG_RUN_NS < tracing->last_cut ||
			  wait_poller_hear(poller, &note));
	}
	return NULL;
}

/// Names a moment to the program before it comes, and waits for it.
static uint64_t make_cut(const struct wait_tracing *tracing)
{
	for (uint64_t notice = LEAST_NOTICE_NS;; notice *= 2) {
		uint64_t cut = tracing->monotonic_clock(tracing->context) + notice;
		__atomic_store_n(&tracing->tracer->shared->cut, cut, __ATOMIC_SEQ_CST);
		if (tracing->monotonic_clock(tracing->context) >= cut)
			continue;
		while (tracing->monotonic_clock(tracing->context) < cut)
			continue;
		return cut;
	}
}

/// We may lose the CPU between any two readings, so the closest pair counts.
static uint64_t clock_offset(const struct wait_tracing *tracing)
{
	uint64_t offset = 0, least = UINT64_MAX;
	for (int i = 0; i < CLOCK_READINGS && tracing->recorded_clock != tracing->monotonic_clock; i++) {
		uint64_t before = tracing->monotonic_clock(tracing->context);
		uint64_t recorded = tracing->recorded_clock(tracing->context);
		uint64_t gap = tracing->monotonic_clock(tracing->context) - before;
		offset = gap < least ? recorded - (before + gap / 2) : offset;
		least = MIN(least, gap);
	}
	return offset;
}

static void forget_stacks(struct wait_tracing *tracing)
{
	for (size_t i = 0; i < COUNT_OF(tracing->tracer->shared->seen); i++)
		__atomic_store_n(&tracing->tracer->shared->seen[i], 0, __ATOMIC_RELAXED);
	SET_CLEAR(&tracing->stacks);
	tracing->frames.count = 0;
}

struct stint_error *wait_tracing_collect(struct wait_tracing *tracing, enum wait_collection what,
					 struct wait_poller *poller, struct text *notes, uint64_t *until)
{
	struct wait_tracer *tracer = tracing->tracer;
	SCOPED(collection) collection = { tracing, clock_offset(tracing), notes };
	collection.cut = what == COLLECT_ENDED ? 0 : make_cut(tracing);
	uint64_t untold_ends = __atomic_load_n(&tracer->shared->untold_ends, __ATOMIC_ACQUIRE);
	*until = (collection.cut ? collection.cut : tracing->monotonic_clock(tracing->context)) + collection.offset;
	// A wait that was under way at the cut is either still so now, or has been sent by the time that we look.
	tracer->ended_threads.count = 0;
	if (what != COLLECT_ENDED || untold_ends != tracing->untold_ends)
		TRY(wait_tracer_read_threads(tracer));
	tracing->untold_ends = untold_ends;
	TRY(wait_tracer_take_sums(tracer));
	TRY(take_messages(&collection));
	__atomic_store_n(&tracer->shared->own_copies, 0, __ATOMIC_RELAXED);

	FOR_EACH(summed, &tracer->sums)
		add_waited(&collection, &summed->wait, &summed->sum, summed);
	FOR_EACH(ended, &collection.ended) {
		if (ended->kind == PROBE_THREAD_ENDED)
			add_end(&collection, &ended->wait, ended->untold, ended->wait.epoch, ended->sum.last_end);
		else if (ended->kind == PROBE_CALL_GOES_ON)
			add_note(&collection, &ended->wait, NULL,
				 (struct wait_note){ ended->sum.last_end - 1, WAIT_NOTE_GOES_ON,
						     .blocked_ns = ended->sum.blocked_ns });
		else
			add_waited(&collection, &ended->wait, &ended->sum, NULL);
	}
	FOR_EACH(thread, &tracer->ended_threads)
		add_end(&collection, &thread->wait, thread->untold, thread->last_arrival, thread->since);
	if (what != COLLECT_ENDED) {
		TRY(add_open_waits(&collection, what, poller));
		tracing->last_cut = collection.cut;
	}
	if (tracing->frames.count > MOST_FRAME_BYTES)
		forget_stacks(tracing);
	return tracing->waker_chain.failed ? error_no_memory() : NULL;
}

/// False if the row asks for more than the program can do, as those of signal frames do.
static bool rule_of_row(const struct cfi_row *row, struct probe_rule *rule)
{
	if (row->is_root) {
		rule->kind = PROBE_RULE_ROOT;
		return true;
	}
	if (row->is_signal || row->cfa.kind != CFI_IS_OFFSET || row->cfa.operand <= 0 ||
	    (row->cfa.number != X86_64_STACK_POINTER && row->cfa.number != X86_64_FRAME_POINTER))
		return false;
	*rule = (struct probe_rule){ .frame_bytes = row->cfa.operand,
				     .kind = row->cfa.number == X86_64_STACK_POINTER ? PROBE_RULE_FROM_SP
										     : PROBE_RULE_FROM_BP };
	bool returns = false;
	for (const struct cfi_rule *saved = row->rules; saved && saved < row->rules + row->rule_count; saved++) {
		bool is_in_frame = saved->kind == CFI_AT_OFFSET && saved->operand < 0 && saved->operand >= -UINT16_MAX;
		if (saved->number == X86_64_STACK_POINTER || (saved->number == X86_64_FRAME_POINTER && !is_in_frame))
			return false;
		if (saved->number == X86_64_FRAME_POINTER)
			rule->saved_bp = -saved->operand;
		returns |= saved->number == X86_64_PC && is_in_frame && saved->operand == -WORD;
	}
	return returns;
}

static void store_rule(struct probe_shared *shared, uint64_t tag, struct probe_rule rule, uint64_t chance)
{
	struct probe_rule *pair = shared->rules[tag % COUNT_OF(shared->rules)];
	struct probe_rule *slot = pair[0].tag == tag || !pair[0].tag   ? &pair[0]
				  : pair[1].tag == tag || !pair[1].tag ? &pair[1]
								       : &pair[chance % 2];
	if (slot->tag == tag && slot->frame_bytes == rule.frame_bytes && slot->saved_bp == rule.saved_bp &&
	    slot->kind == rule.kind)
		return;
	// The program reads meanwhile, so the tag is away while the rest changes.
	__atomic_store_n(&slot->tag, 0, __ATOMIC_SEQ_CST);
	*slot = rule;
	__atomic_store_n(&slot->tag, tag, __ATOMIC_RELEASE);
}

void wait_tracing_teach(void *context, const struct sample_setting *setting, struct words chain)
{
	struct wait_tracer *tracer = context;
	for (size_t i = 1; i < chain.count; i++) {
		uint64_t address = word_at(chain, i);
		const struct mapping *mapping = space_find(setting->space, address, setting->moment);
		// An interpreter's frame stands for others each time, so a stack that has one is always copied.
		if (!mapping || (i + 1 < chain.count && is_runtime_frame(word_at(chain, i + 1))))
			return;
		const struct cfi_row *row;
		enum code_kind kind = binary_cfi_at(mapping->binary, EM_X86_64, address - mapping->bias, &row);
		if (kind == CODE_UNDESCRIBED)
			row = binary_inferred_row(mapping->binary, address - mapping->bias, i > 1);
		struct probe_rule rule = { .frame_bytes = 2 * WORD, .saved_bp = 2 * WORD, .kind = PROBE_RULE_GUESSED };
		// The unwinder has checked a guess only if it went on from there.
		bool is_borne_out = i + 1 == chain.count || word_at(chain, i + 1) != TRUNCATED_FRAME;
		if (row ? rule_of_row(row, &rule) : kind == CODE_UNDESCRIBED && is_borne_out)
			store_rule(tracer->shared, probe_rule_tag(setting->sample->pid, address), rule,
				   hash_mix(setting->sample->time, i));
	}
}
