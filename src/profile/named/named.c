#include "profile/named/named.h"

#include "event/event.h"
#include "perfdata/waits.h"
#include "profile/frame_kinds.h"
#include "profile/keys/key.h"
#include "stream/passes/view.h"

static bool keep_text(struct named_profile *named, const char **text)
{
	const char *given = *text ? *text : "";
	return (*text = strings_intern(&named->strings, given, strlen(given)));
}

uint32_t named_add_function(struct named_profile *named, struct function_key key)
{
	if (named->naming == BY_NAME)
		key = (struct function_key){ key.name };
	if (named->naming == BY_FILE)
		key.path = key.build_id = NULL;
	if (!keep_text(named, &key.name) || !keep_text(named, &key.file) || !keep_text(named, &key.path) ||
	    !keep_text(named, &key.build_id))
		return NO_INDEX;
	const struct named_function *function = SET_ADD(&named->functions, key);
	return function ? function - named->functions.items : NO_INDEX;
}

uint32_t named_add_stack(struct named_profile *named, const uint32_t *functions, size_t depth)
{
	const struct named_stack *known = named->stacks.items;
	const size_t size = depth * sizeof(*functions);
	const uint64_t hash = hash_bytes(functions, size);
	uint32_t found = TABLE_FIND(&named->stacks.table, hash, at,
				    known[at].depth == depth && !memcmp(known[at].functions, functions, size));
	if (found != TABLE_NONE)
		return found;
	struct named_stack stack = { arena_copy(&named->arena, functions, size), depth };
	return stack.functions && VECTOR_PUSH(&named->stacks, stack) &&
			       table_insert(&named->stacks.table, hash, named->stacks.count - 1)
		       ? named->stacks.count - 1
		       : NO_INDEX;
}

uint32_t named_add_thread(struct named_profile *named, struct thread_key key)
{
	const struct named_thread *thread = keep_text(named, &key.name) ? SET_ADD(&named->threads, key) : NULL;
	return thread ? thread - named->threads.items : NO_INDEX;
}

uint32_t named_add_event(struct named_profile *named, struct named_event event)
{
	event.source = named->source_count;
	return keep_text(named, &event.name) && VECTOR_PUSH(&named->events, event) ? named->events.count - 1 : NO_INDEX;
}

/// A context that the request hides has no thread.
struct named_context {
	uint32_t thread, root, event;
	bool is_wait;
};

/// What decides a pile's named stack.
struct known_stack {
	struct known_key {
		uint32_t root, callers, leaf, chain_has_leaf, is_wait;
	} key;
	/// Its index + 1.
	uint32_t stack;
};

struct namer {
	struct named_profile *named;
	const struct profile *profile;
	const struct named_request *request;
	uint32_t first_event;
	VECTOR(struct named_context) contexts;
	/// By frame: its function + 1, once it was wanted.
	uint32_t *functions;
	SET(struct known_stack) stacks;
	VECTOR(uint32_t) chain;
	struct arena scratch;
};

static void namer_release(struct namer *namer)
{
	VECTOR_RELEASE(&namer->contexts);
	SET_RELEASE(&namer->stacks);
	VECTOR_RELEASE(&namer->chain);
	arena_release(&namer->scratch);
}

static enum function_kind kind_of(const struct frame *frame)
{
	enum binary_kind kind = frame->key.binary ? binary_identity(frame->key.binary)->kind : BINARY_ANONYMOUS;
	if (kind == BINARY_MARK)
		return FUNCTION_MARK;
	if (frame->key.mode == PERF_RECORD_MISC_KERNEL || frame->key.mode == PERF_RECORD_MISC_GUEST_KERNEL)
		return FUNCTION_KERNEL;
	return kind == BINARY_JIT || kind == BINARY_RUNTIME_FUNCTION ? FUNCTION_GENERATED : FUNCTION_USER;
}

static uint32_t name_frame(struct namer *namer, const struct frame *frame)
{
	struct function_key key = { UNKNOWN_NAME, UNKNOWN_NAME, .kind = kind_of(frame), .inlined = frame->key.inlined };
	struct binary *binary = frame->key.binary;
	char build_id[BUILD_ID_TEXT_SIZE];
	if (binary) {
		key.file = binary_short_name(binary);
		key.path = binary_identity(binary)->path;
		key.build_id = build_id_text(&binary_identity(binary)->build_id, build_id);
		key.name = frame->symbol      ? binary_symbol_name(binary, frame->symbol)
			   : *key.file == '[' ? key.file
					      : arena_format(&namer->scratch, "[%s]", key.file);
	}
	return key.name ? named_add_function(namer->named, key) : NO_INDEX;
}

static inline uint32_t function_of(struct namer *namer, uint32_t frame)
{
	if (UNLIKELY(!namer->functions[frame]))
		namer->functions[frame] = name_frame(namer, &namer->profile->frames.items[frame]) + 1;
	return namer->functions[frame] - 1;
}

static bool is_waiting_mark(const struct frame *frame)
{
	return kind_of(frame) == FUNCTION_MARK && binary_identity(frame->key.binary)->start == WAITING_FRAME;
}

static uint32_t name_stack(struct namer *namer, struct known_key key)
{
	const struct stack *callers = &namer->profile->stacks.items[key.callers];
	if (!VECTOR_RESERVE(&namer->chain, (size_t)callers->depth + 2))
		return NO_INDEX;
	uint32_t *chain = namer->chain.items, depth = 0, innermost_real = NO_INDEX;
	if (key.root != NO_INDEX)
		chain[depth++] = key.root;
	size_t inner = cause_depth(namer->profile, callers);
	bool marked = inner < callers->depth && is_waiting_mark(&namer->profile->frames.items[callers->frames[inner]]);
	for (size_t i = callers->depth; i-- > inner + marked;) {
		uint32_t function = chain[depth++] = function_of(namer, callers->frames[i]);
		if (function == NO_INDEX)
			return NO_INDEX;
		const struct frame_key *frame = &namer->profile->frames.items[callers->frames[i]].key;
		// The kernel's frames of a wait come after its leaf, which is the call that blocked.
		bool is_past_leaf = key.is_wait && innermost_real == key.leaf && frame->mode == PERF_RECORD_MISC_KERNEL;
		if (!key.chain_has_leaf && !frame->inlined && !is_past_leaf)
			innermost_real = function;
	}
	// A chain may be absent, or begin elsewhere than the sample. Self is the leaf's all the same.
	if (innermost_real != key.leaf)
		chain[depth++] = key.leaf;
	for (size_t i = inner + (marked && !namer->request->waits_apart); i--;)
		if ((chain[depth++] = function_of(namer, callers->frames[i])) == NO_INDEX)
			return NO_INDEX;
	return named_add_stack(namer->named, chain, depth);
}

static struct stint_error *name_contexts(struct namer *namer, const struct recording *recording)
{
	const struct named_request *request = namer->request;
	FOR_EACH(context, &namer->profile->contexts)
		TRY_ALLOC(!context->key.machine_pid || SET_ADD(&namer->named->guests, context->key.machine_pid));
	FOR_EACH(context, &namer->profile->contexts) {
		const struct context_key *key = &context->key;
		struct named_context named = { NO_INDEX, NO_INDEX, namer->first_event + key->event,
					       recording->events.items[key->event].is_wait };
		if (request->waits_apart && key->state != STATE_RUNNING)
			named.event = namer->named->events.count - 1;
		if ((request->event == NO_EVENT || request->event == key->event) &&
		    filter_shows_context(request->filter, key)) {
			char buffer[COMM_BUFFER_SIZE];
			struct trait line = key_trait(&command_line_key, key);
			const char *name = line.number ? line.bytes : comm_or_tid(key->comm, key->tid, buffer);
			named.thread = named_add_thread(
				namer->named, (struct thread_key){ name, key->pid, key->tid, key->machine_pid });
			if (request->thread_roots)
				named.root = named_add_function(namer->named,
								(struct function_key){ name, .kind = FUNCTION_THREAD });
			TRY_ALLOC(named.thread != NO_INDEX && (!request->thread_roots || named.root != NO_INDEX));
		}
		TRY_ALLOC(VECTOR_PUSH(&namer->contexts, named));
	}
	return NULL;
}

static struct stint_error *name_pile(struct namer *namer, const struct pile *pile)
{
	const struct filter *filter = namer->request->filter;
	struct named_context context = namer->contexts.items[pile->key.context];
	const struct frame *leaf = &namer->profile->frames.items[pile->key.leaf];
	if (context.thread == NO_INDEX ||
	    (filter_picks_places(filter) && !filter_shows_place(filter, leaf->key.binary, leaf->symbol)))
		return NULL;
	struct known_key key = { context.root, pile->key.stack, function_of(namer, pile->key.leaf),
				 pile->key.chain_has_leaf, context.is_wait };
	struct known_stack *known = key.leaf == NO_INDEX ? NULL : SET_ADD(&namer->stacks, key);
	TRY_ALLOC(known);
	if (!known->stack)
		TRY_ALLOC(known->stack = name_stack(namer, key) + 1);
	const struct context_key *when = &namer->profile->contexts.items[pile->key.context].key;
	struct timed_samples *samples = namer->request->samples;
	const struct weight weight = { known->stack - 1, context.event, context.thread, samples ? 0 : when->time,
				       pile->sum };
	TRY(named_add_weight(namer->named, weight));
	if (samples)
		TRY(timed_samples_add(samples,
				      (struct timed_sample){ when->time, pile->sum.period, weight.stack, weight.thread,
							     pile->sum.samples, weight.event, when->state }));
	struct line_sums *lines = namer->request->lines;
	return lines ? line_sums_add(lines, namer->profile, pile, context.event, namer->functions) : NULL;
}

/// They take the place of those of an earlier batch, since a pipe may have told of more.
static struct stint_error *name_events(struct namer *namer, const struct recording *recording)
{
	struct named_profile *named = namer->named;
	const struct named_request *request = namer->request;
	const uint32_t earlier = named->events.count;
	while (named->events.count && VECTOR_LAST(&named->events)->source == named->source_count)
		named->events.count--;
	namer->first_event = named->events.count;
	FOR_EACH(event, &recording->events) {
		struct named_event own = { event->name, attr_is_clock(&event->attr) || event->is_wait,
					   event->is_wait && !request->wall, .is_bytes = event->is_heap };
		if (request->weight_field && chosen_field(request->weight_field, event->trace))
			TRY_ALLOC(own.name = arena_format(&namer->scratch, "%s.%s", own.name,
							  request->weight_field->name));
		TRY_ALLOC(named_add_event(named, own) != NO_INDEX);
	}
	if (!request->waits_apart)
		return NULL;
	uint32_t waits = named_add_event(named, (struct named_event){ WALL_EVENT_NAME, true, true });
	TRY_ALLOC(waits != NO_INDEX);
	if (earlier > namer->first_event && waits != earlier - 1)
		FOR_EACH(weight, &named->weights)
			weight->event = weight->event == earlier - 1 ? waits : weight->event;
	return NULL;
}

struct stint_error *named_add_profile(struct named_profile *named, const struct profile *profile,
				      const struct recording *recording, const struct named_request *request)
{
	SCOPED(namer) namer = { named, profile, request };
	TRY(name_events(&namer, recording));
	TRY_ALLOC(namer.functions = arena_zeroed(&namer.scratch, profile->frames.count, sizeof(*namer.functions)));
	TRY(name_contexts(&namer, recording));
	if (request->lines)
		TRY(line_sums_begin(request->lines, profile));
	FOR_EACH(pile, &profile->piles)
		TRY(name_pile(&namer, pile));
	return NULL;
}

void named_profile_release(struct named_profile *named)
{
	SET_RELEASE(&named->functions);
	SET_RELEASE(&named->stacks);
	SET_RELEASE(&named->threads);
	VECTOR_RELEASE(&named->events);
	SET_RELEASE(&named->weights);
	SET_RELEASE(&named->guests);
	strings_release(&named->strings);
	arena_release(&named->arena);
}
