#include "profile/collect/collector.h"

#include "base/pages.h"
#include "perfdata/waits.h"
#include "profile/collect/extraction.h"
#include "profile/collect/pile_counts.h"

struct collector {
	struct leaf_counts leaves;
	struct pile_counts piles;
	const struct collect_options *options;
	struct profile profile;
	/// By event, as far as any was met: the field that is its weight, or NULL.
	VECTOR(const struct trace_field *) weights;

	const struct window *window;
	struct observation seen;
	/// Unless this is set, a payload is all that is needed of them.
	bool reads_extras;
	/// Indexes of contexts, by a hash of their traits.
	uint32_t recent[256];
	struct extraction extraction;
};

struct stint_error *collector_new(const struct collector_setting *setting, struct walker *walker,
				  struct collector **out)
{
	struct collector *collector = *out = cache_alloc(sizeof(*collector));
	TRY_ALLOC(collector);
	collector->options = setting->options;
	extraction_init(&collector->extraction, setting->options->columns, &collector->profile.traits);
	collector->reads_extras = collector->extraction.of_sample.count || setting->options->by_weight ||
				  setting->options->details & DETAIL_BRANCH;
	collector->piles.chains = setting->chains;
	collector->piles.walker = walker;
	collector->piles.workers = setting->workers;
	TRY(pile_counts_init(&collector->piles, collector->options, &collector->profile));
	collector->leaves.store = setting->leaves;
	collector->leaves.stack = collector->piles.empty_stack;
	return leaf_counts_init(&collector->leaves, collector->options, &collector->profile);
}

void collector_free(struct collector *collector)
{
	if (!collector)
		return;
	profile_release(&collector->profile);
	leaf_counts_release(&collector->leaves);
	pile_counts_release(&collector->piles);
	extraction_release(&collector->extraction);
	VECTOR_RELEASE(&collector->weights);
	free(collector);
}

static inline struct stint_error *count_leaf(struct collector *collector, uint32_t context, uint16_t mode,
					     uint64_t address, uint64_t period)
{
	if (UNLIKELY(period >= LEAF_PERIOD_LIMIT)) {
		struct scene scene = window_scene(collector->window, &collector->seen, mode, mode);
		return pile_counts_add_leaf(&collector->piles, &scene, address, context, period);
	}
	struct scene scene = window_scene(collector->window, &collector->seen, mode, leaf_kind(context, mode));
	const struct keyed_span *span = span_around(&collector->leaves.places.spans, &scene, address);
	TRY_ALLOC(span);
	return leaf_counts_add(&collector->leaves, span, address, period);
}

static struct stint_error *count_chain(struct collector *collector, uint32_t context, uint64_t period)
{
	struct observation *seen = &collector->seen;
	const uint8_t *recorded = seen->sample.chain.bytes;
	TRY(walker_unwind(collector->piles.walker, collector->window, seen, &seen->sample.chain));
	if (!seen->sample.chain.count)
		return count_leaf(collector, context, seen->sample.mode, seen->sample.ip, period);
	TRY(pile_counts_add_chain(&collector->piles, collector->window, seen, context, period));
	// An unwound chain, or a guest's, lasts only until the next sample.
	return seen->sample.chain.bytes != recorded || is_guest_mode(seen->sample.mode)
		       ? pile_counts_flush(&collector->piles)
		       : NULL;
}

static inline struct stint_error *count_sample(struct collector *collector, uint32_t context, uint64_t period)
{
	TRY_ALLOC(context != NO_INDEX);
	return collector->options->most_frames
		       ? count_chain(collector, context, period)
		       : count_leaf(collector, context, collector->seen.sample.mode, collector->seen.sample.ip, period);
}

/// All but the state and the traits. Member by member, since a copy of the whole would wait for its parts to be stored.
ALWAYS_INLINE void fill_plain_context(const struct collector *collector, struct context_key *key)
{
	const struct observation *seen = &collector->seen;
	unsigned details = collector->options->details;
	uint64_t time = seen->sample.time;
	bool nameless = details & DETAIL_COMM && !seen->task.comm;
	key->event = seen->entry->event;
	key->pid = details & DETAIL_PROCESS ? seen->sample.pid : 0;
	key->tid = details & DETAIL_THREAD || nameless ? seen->sample.tid : 0;
	key->cpu = details & DETAIL_CPU ? seen->sample.cpu : 0;
	key->machine_pid = seen->task.machine_pid;
	key->vcpu = seen->task.vcpu;
	key->comm = details & DETAIL_COMM ? seen->task.comm : NULL;
	key->time = details & DETAIL_TIME ? time - time % collector->options->time_slot_ns : 0;
}

static struct stint_error *find_weight_field(struct collector *collector, const struct trace_field **out)
{
	const struct recorded_event *events = collector->window->recording->events.items;
	const uint32_t event = collector->seen.entry->event;
	while (collector->weights.count <= event) {
		const struct trace_field *field =
			chosen_field(collector->options->weight_field, events[collector->weights.count].trace);
		TRY_ALLOC(VECTOR_PUSH(&collector->weights, field && field->kind == TRACE_INTEGER ? field : NULL));
	}
	// A group's members are read with their leader's payload.
	*out = collector->seen.format->trace == events[event].trace ? collector->weights.items[event] : NULL;
	return NULL;
}

NEVER_INLINE uint32_t intern_context(struct collector *collector, uint64_t state, const struct trait *traits)
{
	struct context_key key;
	fill_plain_context(collector, &key);
	key.state = state;
	key.traits = traits;
	return profile_context(&collector->profile, &key, collector->seen.moment);
}

/// Whether the sample has this context, but for its state and traits. If so, that is marked as seen now.
ALWAYS_INLINE bool revisit_context(const struct collector *collector, struct context *context)
{
	const struct context_key *a = &context->key;
	struct context_key b;
	fill_plain_context(collector, &b);
	// With != the compiler joins neighbours through memory, and waits for that.
	if ((a->event ^ b.event) | (a->pid ^ b.pid) | (a->tid ^ b.tid) | (a->cpu ^ b.cpu) |
		    (a->machine_pid ^ b.machine_pid) | (a->vcpu ^ b.vcpu) ||
	    a->comm != b.comm || a->time != b.time)
		return false;
	context->last_seen = MAX(context->last_seen, collector->seen.moment);
	return true;
}

/// Neighbouring samples nearly always have the same context. LAST is the index of the one before, or NO_INDEX.
static inline uint32_t find_plain_context(struct collector *collector, uint32_t last)
{
	return last != NO_INDEX && revisit_context(collector, &collector->profile.contexts.items[last])
		       ? last
		       : intern_context(collector, 0, NULL);
}

/// A few payloads take turns as a rule, so the last context of each spares a search.
static inline uint32_t find_context(struct collector *collector, uint64_t state, const struct trait *traits)
{
	uint32_t *recent = &collector->recent[hash_mix(state, (uintptr_t)traits) % COUNT_OF(collector->recent)];
	if (*recent < collector->profile.contexts.count) {
		struct context *known = &collector->profile.contexts.items[*recent];
		if (known->key.traits == traits && known->key.state == state && revisit_context(collector, known))
			return *recent;
	}
	return *recent = intern_context(collector, state, traits);
}

static struct stint_error *count_branches(struct collector *collector, uint64_t state, struct key_sample *sample)
{
	for (size_t i = 0; i < branch_count(sample->extras); i++) {
		sample->branch = branch_at(sample->extras, i);
		const struct trait *traits;
		TRY(extract_traits(&collector->extraction, sample, &traits));
		uint16_t mode;
		window_place_anywhere(collector->window, &collector->seen, sample->branch.to, &mode);
		uint32_t context = find_context(collector, state, traits);
		TRY_ALLOC(context != NO_INDEX);
		TRY(count_leaf(collector, context, mode, sample->branch.to, 1));
	}
	return NULL;
}

/// Whether a sample has nothing after its payload that could be damaged.
static inline bool ends_with_payload(const struct observation *seen)
{
	struct cursor raw = sample_raw(seen->format, &seen->sample);
	return cursor_left(&raw) && (seen->format->attr.sample_type & ~PERF_SAMPLE_IDENTIFIER) < 2 * PERF_SAMPLE_RAW;
}

static struct stint_error *count_with_extras(struct collector *collector)
{
	const struct collect_options *options = collector->options;
	const struct observation *seen = &collector->seen;
	struct sample_extras extras;
	struct key_sample sample = { collector->window, seen };
	uint64_t period = seen->sample.period;
	if (collector->reads_extras || !ends_with_payload(seen)) {
		if (!walker_extras(collector->piles.walker, seen, &extras))
			return NULL;
		sample.extras = &extras;
		period = options->by_weight ? MAX(extras.weight, 1) : period;
	}
	if (options->weight_field) {
		const struct trace_field *field;
		TRY(find_weight_field(collector, &field));
		if (!field)
			return NULL;
		// A call that fails returns a negative number, and moves nothing.
		period = MAX((int64_t)trace_number(field, sample_raw(seen->format, &seen->sample)), 0);
	}
	uint64_t state = options->details & DETAIL_STATE ? sample_state(seen->format, &seen->sample) : 0;
	if (sample.extras && options->details & DETAIL_BRANCH)
		return count_branches(collector, state, &sample);
	const struct trait *traits;
	TRY(extract_traits(&collector->extraction, &sample, &traits));
	return count_sample(collector, find_context(collector, state, traits), period);
}

/// Counts the samples from INDEX on that differ from the one just seen in nothing but their place, time and period,
/// and leaves INDEX at the first that does. The bulk of a recording without chains comes this way.
NEVER_INLINE struct stint_error *count_run(struct collector *collector, uint32_t context, size_t *index, size_t end)
{
	const struct observation *seen = &collector->seen;
	const struct sample_layout layout = seen->format->layout;
	if (!layout.ip || !layout.tid || seen->format->attr.sample_type & (PERF_SAMPLE_READ | PERF_SAMPLE_CALLCHAIN))
		return NULL;
	const uint64_t thread = load_u64(seen->sample.record + layout.tid), from = seen->steady_from,
		       time = seen->steady_for;
	const uint64_t usual_period = seen->sample.period;
	const uint32_t event = seen->entry->event;
	const struct entry *entry = collector->window->entries.items + *index,
			   *last = collector->window->entries.items + end;
	const struct keyed_span *span = NULL;
	for (uint32_t mode = UINT32_MAX; entry < last; entry++) {
		const uint8_t *record = entry->record;
		if (entry->event != event || entry->time - from >= time || load_u64(record + layout.tid) != thread)
			break;
		uint64_t address = load_u64(record + layout.ip);
		uint64_t period = layout.period ? load_u64(record + layout.period) : usual_period;
		if (UNLIKELY(record_mode(record) != mode || !keyed_span_has(span, address) ||
			     period >= LEAF_PERIOD_LIMIT)) {
			if (is_guest_mode(mode = record_mode(record)) || period >= LEAF_PERIOD_LIMIT)
				break;
			struct scene scene = window_scene(collector->window, seen, mode, leaf_kind(context, mode));
			TRY_ALLOC(span = span_around(&collector->leaves.places.spans, &scene, address));
		}
		TRY(leaf_counts_add(&collector->leaves, span, address, period));
	}
	*index = entry - collector->window->entries.items;
	return NULL;
}

struct stint_error *collector_count(struct collector *collector, struct slice slice)
{
	const struct collect_options *options = collector->options;
	const bool has_extras = options->details & (DETAIL_BRANCH | DETAIL_STATE) || options->by_weight ||
				options->weight_field || extracts_anything(&collector->extraction);
	const bool has_runs = !(options->details & (DETAIL_CPU | DETAIL_TIME)) && !slice.walker->filter;
	collector->window = slice.window;
	collector->seen = (struct observation){ 0 };
	uint32_t context = NO_INDEX;
	while (slice_next(&slice, &collector->seen)) {
		if (UNLIKELY(has_extras)) {
			TRY(count_with_extras(collector));
		} else {
			context = find_plain_context(collector, context);
			TRY(count_sample(collector, context, collector->seen.sample.period));
			if (has_runs && collector->seen.steady_for)
				TRY(options->most_frames
					    ? pile_counts_add_run(&collector->piles, &slice, &collector->seen, context)
					    : count_run(collector, context, &slice.index, slice.end));
		}
	}
	return pile_counts_flush(&collector->piles);
}

size_t collector_context_count(const struct collector *collector)
{
	return collector->profile.contexts.count;
}

struct stint_error *collector_finish(struct collector *collector, struct profile *profile)
{
	pile_counts_release(&collector->piles);
	TRY(leaf_counts_finish(&collector->leaves));
	*profile = collector->profile;
	collector->profile = (struct profile){ 0 };
	return NULL;
}
