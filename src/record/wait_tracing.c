#include "record/wait_tracing.h"

#include "binary/cfi.h"

#include <elf.h>

enum {
	WORD = sizeof(uint64_t),
	/// Past this, the walked stacks are forgotten on both sides.
	MOST_FRAME_BYTES = 64 << 20,
};

_Static_assert((int)PROBE_BLOCKED == STATE_BLOCKED && (int)PROBE_PREEMPTED == STATE_PREEMPTED, "states are copied");

struct collection {
	struct wait_tracing *tracing;
	/// Turns the program's times into the recording's.
	uint64_t offset;
	struct text *notes;
	/// They may name a stack whose frames are in a ring that is read later.
	VECTOR(struct ended_wait {
		struct probe_thread thread;
		uint64_t end;
	}) ended;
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
	if (message.kind == PROBE_WAIT_ENDED) {
		TRY_ALLOC(VECTOR_PUSH(&collection->ended, (struct ended_wait){ message.thread, message.end }));
		return NULL;
	}
	struct words frames = cursor_words(&raw, message.depth);
	struct walked_stack *stack = SET_ADD(&tracing->stacks, message.thread.wait.stack);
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

/// Completes a note that has its kind, time and length, and appends it.
static struct wait_note add_note(const struct collection *collection, const struct probe_wait *wait,
				 struct wait_note note)
{
	const struct wait_tracing *tracing = collection->tracing;
	const struct walked_stack *stack = SET_FIND(&tracing->stacks, wait->stack);
	note.time += collection->offset;
	note.state = wait->state;
	note.pid = wait->pid;
	note.tid = wait->tid;
	note.cpu = wait->cpu;
	note.cgroup = wait->cgroup;
	struct words chain = { 0 };
	if (stack && note.kind != WAIT_NOTE_RETURNED)
		chain = (struct words){ (const uint8_t *)tracing->frames.items + stack->offset, stack->depth };
	encode_wait_note(collection->notes, &note, chain);
	return note;
}

static struct wait_note add_waiting(const struct collection *collection, const struct probe_thread *thread,
				    uint64_t time)
{
	return add_note(collection, &thread->wait,
			(struct wait_note){ time, WAIT_NOTE_WAITING, .since = thread->since + collection->offset });
}

static void forget_stacks(struct wait_tracing *tracing)
{
	for (size_t i = 0; i < COUNT_OF(tracing->tracer->shared->seen); i++)
		__atomic_store_n(&tracing->tracer->shared->seen[i], 0, __ATOMIC_RELAXED);
	SET_CLEAR(&tracing->stacks);
	tracing->frames.count = 0;
}

struct stint_error *wait_tracing_collect(struct wait_tracing *tracing, bool open_too, struct instant now,
					 struct wait_poller *poller, struct text *notes)
{
	struct wait_tracer *tracer = tracing->tracer;
	SCOPED(collection) collection = { tracing, now.recorded - now.monotonic, notes };
	tracer->threads.count = 0;
	if (open_too) {
		// A wait that the ledger knows to be open must not vanish in a sum.
		__atomic_store_n(&tracer->shared->told_before, now.monotonic, __ATOMIC_SEQ_CST);
		TRY(wait_tracer_read_threads(tracer));
	}
	TRY(wait_tracer_take_sums(tracer));
	TRY(take_messages(&collection));

	FOR_EACH(thread, &tracer->threads) {
		if (thread->wait.state == PROBE_RUNNING || !thread->since || thread->since >= now.monotonic ||
		    thread->since < tracing->open_waits_read)
			continue;
		struct wait_note note = add_waiting(&collection, thread, now.monotonic);
		TRY_ALLOC(thread->wait.stack != PROBE_STACK_NONE || wait_poller_hear(poller, &note));
	}
	if (open_too)
		tracing->open_waits_read = now.monotonic - NS_PER_MS;
	FOR_EACH(ended, &collection.ended) {
		if (ended->thread.since)
			add_waiting(&collection, &ended->thread, ended->end);
		add_note(&collection, &ended->thread.wait, (struct wait_note){ ended->end, WAIT_NOTE_RETURNED });
	}
	for (size_t i = 0; i < tracer->sums.count; i++) {
		const struct probe_sum *sum = &tracer->sums.items[i];
		add_note(&collection, &tracer->waits.items[i],
			 (struct wait_note){ sum->last_end, WAIT_NOTE_SUMMED, .count = sum->count,
					     .nanoseconds = sum->nanoseconds });
	}
	if (tracing->frames.count > MOST_FRAME_BYTES)
		forget_stacks(tracing);
	return NULL;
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
		if (!mapping)
			return;
		const struct cfi_row *row;
		enum code_kind kind = binary_cfi_at(mapping->binary, EM_X86_64, address - mapping->bias, &row);
		struct probe_rule rule = { .frame_bytes = 2 * WORD, .saved_bp = 2 * WORD, .kind = PROBE_RULE_GUESSED };
		if (row ? rule_of_row(row, &rule) : kind == CODE_UNDESCRIBED)
			store_rule(tracer->shared, probe_rule_tag(setting->sample->pid, address), rule,
				   hash_mix(setting->sample->time, i));
	}
}
