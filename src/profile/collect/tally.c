#include "profile/collect/tally.h"

#include "base/pages.h"
#include "perfdata/waits.h"
#include "profile/collect/pile_counts.h"
#include "stream/trace.h"
#include "unwind/unwinder.h"

enum {
	EXTRA_DETAILS = ~(DETAIL_CGROUP - 1)
};

struct tally {
	struct leaf_counts leaves;
	struct pile_counts piles;
	const struct collect_options *options;
	struct trace_printer *printer;
	struct profile profile;
	uint64_t damaged;
	struct text trace;

	const struct window *window;
	struct observation seen;
	struct unwinder unwinder;
};

struct stint_error *tally_new(const struct tally_setting *setting, unsigned worker, struct tally **out)
{
	struct tally *tally = *out = cache_alloc(sizeof(*tally));
	TRY_ALLOC(tally);
	tally->options = setting->options;
	tally->printer = setting->printer;
	tally->piles.chains = setting->chains;
	tally->piles.unwinder = &tally->unwinder;
	tally->piles.worker = worker;
	tally->piles.workers = setting->workers;
	TRY(pile_counts_init(&tally->piles, tally->options, &tally->profile));
	tally->leaves.store = setting->leaves;
	tally->leaves.stack = tally->piles.empty_stack;
	return leaf_counts_init(&tally->leaves, tally->options, &tally->profile);
}

void tally_free(struct tally *tally)
{
	if (!tally)
		return;
	profile_release(&tally->profile);
	leaf_counts_release(&tally->leaves);
	pile_counts_release(&tally->piles);
	text_release(&tally->trace);
	unwinder_release(&tally->unwinder);
	free(tally);
}

static struct frame exact_frame(struct place place, uint16_t mode)
{
	return (struct frame){ { place.binary, place.offset, place.address, mode }, place_symbol(&place) };
}

static inline struct stint_error *count_leaf(struct tally *tally, uint32_t context, uint16_t mode, uint64_t address,
					     uint64_t period)
{
	if (UNLIKELY(period >= LEAF_PERIOD_LIMIT)) {
		struct scene scene = window_scene(tally->window, &tally->seen, mode, mode);
		return pile_counts_add_leaf(&tally->piles, &scene, address, context, period);
	}
	struct scene scene = window_scene(tally->window, &tally->seen, mode, leaf_kind(context, mode));
	const struct keyed_span *span = span_around(&tally->leaves.places.spans, &scene, address);
	TRY_ALLOC(span);
	return leaf_counts_add(&tally->leaves, span, address, period);
}

static struct stint_error *count_chain(struct tally *tally, uint32_t context, uint64_t period)
{
	struct observation *seen = &tally->seen;
	const uint8_t *recorded = seen->sample.chain.bytes;
	TRY(unwinder_complete(&tally->unwinder, window_setting(tally->window, seen), &seen->sample.chain));
	if (!seen->sample.chain.count)
		return count_leaf(tally, context, seen->sample.mode, seen->sample.ip, period);
	TRY(pile_counts_add_chain(&tally->piles, tally->window, seen, context, period));
	// An unwound chain, or a guest's, lasts only until the next sample.
	return seen->sample.chain.bytes != recorded || is_guest_mode(seen->sample.mode)
		       ? pile_counts_flush(&tally->piles)
		       : NULL;
}

static inline struct stint_error *count_sample(struct tally *tally, uint32_t context, uint64_t period)
{
	TRY_ALLOC(context != NO_INDEX);
	return tally->options->most_frames
		       ? count_chain(tally, context, period)
		       : count_leaf(tally, context, tally->seen.sample.mode, tally->seen.sample.ip, period);
}

ALWAYS_INLINE struct context_key plain_context(const struct tally *tally)
{
	const struct observation *seen = &tally->seen;
	unsigned details = tally->options->details;
	uint64_t time = seen->sample.time;
	bool nameless = details & DETAIL_COMM && !seen->task.comm;
	return (struct context_key){
		.event = seen->entry->event,
		.pid = details & DETAIL_PROCESS ? seen->sample.pid : 0,
		.tid = details & DETAIL_THREAD || nameless ? seen->sample.tid : 0,
		.cpu = details & DETAIL_CPU ? seen->sample.cpu : 0,
		.machine_pid = seen->task.machine_pid,
		.vcpu = seen->task.vcpu,
		.comm = details & DETAIL_COMM ? seen->task.comm : NULL,
		.time = details & DETAIL_TIME ? time - time % tally->options->time_slot_ns : 0,
	};
}

static struct stint_error *count_branches(struct tally *tally, struct context_key key,
					  const struct sample_extras *extras)
{
	for (size_t i = 0; i < branch_count(extras); i++) {
		struct branch branch = branch_at(extras, i);
		uint16_t mode;
		struct place source = window_place_anywhere(tally->window, &tally->seen, branch.from, &mode);
		key.other = exact_frame(source, mode);
		key.branch_cycles = branch.cycles;
		key.branch_flags = branch.predicted * BRANCH_PREDICTED | branch.mispredicted * BRANCH_MISPREDICTED |
				   branch.in_transaction * BRANCH_IN_TRANSACTION | branch.aborted * BRANCH_ABORTED;
		window_place_anywhere(tally->window, &tally->seen, branch.to, &mode);
		uint32_t context = profile_context(&tally->profile, &key, tally->seen.moment);
		TRY_ALLOC(context != NO_INDEX);
		TRY(count_leaf(tally, context, mode, branch.to, 1));
	}
	return NULL;
}

static void add_memory_details(const struct tally *tally, const struct sample_extras *extras, struct context_key *key)
{
	unsigned details = tally->options->details;
	if (details & DETAIL_WEIGHT) {
		key->weight = extras->weight;
		key->instruction_latency = extras->instruction_latency;
		key->retire_latency = extras->retire_latency;
	}
	if (details & DETAIL_DATA_SOURCE)
		key->data_source = extras->data_source;
	if (details & DETAIL_PHYSICAL_ADDRESS)
		key->physical_address = extras->physical_address;
	if (details & DETAIL_PAGE_SIZES) {
		key->data_page_size = extras->data_page_size;
		key->code_page_size = extras->code_page_size;
	}
	if (details & DETAIL_DATA_ADDRESS) {
		uint16_t mode;
		struct place data = window_place_anywhere(tally->window, &tally->seen, extras->address, &mode);
		key->other = exact_frame(data, mode);
	}
}

static struct stint_error *count_with_extras(struct tally *tally)
{
	const struct observation *seen = &tally->seen;
	struct sample_extras extras;
	if (!sample_decode_extras(seen->format, &seen->sample, &extras)) {
		tally->damaged++;
		return NULL;
	}
	unsigned details = tally->options->details;
	struct context_key key = plain_context(tally);
	add_memory_details(tally, &extras, &key);
	if (details & DETAIL_STATE)
		key.state = sample_state(seen->format, &seen->sample);
	if (details & DETAIL_CGROUP)
		key.cgroup = timeline_cgroup(tally->window->timeline, extras.cgroup);
	if (details & DETAIL_TRACE && seen->format->attr.type == PERF_TYPE_TRACEPOINT) {
		tally->trace.count = 0;
		print_trace(tally->printer, tally->window, seen, extras.raw, &tally->trace);
		key.trace = strings_intern(&tally->profile.traces, text_string(&tally->trace), tally->trace.count);
		TRY_ALLOC(key.trace && !tally->trace.failed);
	}
	if (details & DETAIL_BRANCH)
		return count_branches(tally, key, &extras);
	return count_sample(tally, profile_context(&tally->profile, &key, seen->moment),
			    tally->options->by_weight ? MAX(extras.weight, 1) : seen->sample.period);
}

/// Counts the samples from INDEX on that differ from the one just seen in nothing but their place, time and period,
/// and leaves INDEX at the first that does. The bulk of a recording without chains comes this way.
NEVER_INLINE struct stint_error *count_run(struct tally *tally, uint32_t context, size_t *index, size_t end)
{
	const struct observation *seen = &tally->seen;
	const struct sample_layout layout = seen->format->layout;
	if (!layout.ip || !layout.tid || seen->format->attr.sample_type & (PERF_SAMPLE_READ | PERF_SAMPLE_CALLCHAIN))
		return NULL;
	const uint64_t thread = load_u64(seen->sample.record + layout.tid), from = seen->steady_from,
		       time = seen->steady_for;
	const uint64_t usual_period = seen->sample.period;
	const uint32_t event = seen->entry->event;
	const struct entry *entry = tally->window->entries.items + *index, *last = tally->window->entries.items + end;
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
			struct scene scene = window_scene(tally->window, seen, mode, leaf_kind(context, mode));
			TRY_ALLOC(span = span_around(&tally->leaves.places.spans, &scene, address));
		}
		TRY(leaf_counts_add(&tally->leaves, span, address, period));
	}
	*index = entry - tally->window->entries.items;
	return NULL;
}

ALWAYS_INLINE bool same_plain_context(const struct context_key *a, struct context_key b)
{
	return a->event == b.event && a->pid == b.pid && a->tid == b.tid && a->cpu == b.cpu &&
	       a->machine_pid == b.machine_pid && a->vcpu == b.vcpu && a->comm == b.comm && a->time == b.time;
}

/// Neighbouring samples nearly always have the same context. LAST is the index of the one before, or NO_INDEX.
static inline uint32_t find_plain_context(struct tally *tally, uint32_t last)
{
	if (last == NO_INDEX || !same_plain_context(&tally->profile.contexts.items[last].key, plain_context(tally))) {
		struct context_key key = plain_context(tally);
		return profile_context(&tally->profile, &key, tally->seen.moment);
	}
	uint32_t *last_seen = &tally->profile.contexts.items[last].last_seen;
	*last_seen = MAX(*last_seen, tally->seen.moment);
	return last;
}

struct stint_error *tally_count(struct tally *tally, const struct window *window, size_t first, size_t end)
{
	const struct collect_options *options = tally->options;
	const bool has_extras = options->details & EXTRA_DETAILS || options->by_weight;
	const bool has_runs = !options->most_frames && !(options->details & (DETAIL_CPU | DETAIL_TIME)) &&
			      !options->filter->cpus.count && !options->filter->times.count;
	tally->window = window;
	tally->seen = (struct observation){ 0 };
	uint32_t context = NO_INDEX;
	for (size_t index = first; index < end;) {
		window_look_ahead(window, index, end);
		if (UNLIKELY(!window_observe(window, index++, &tally->seen))) {
			tally->damaged++;
		} else if (!filter_spans(options->filter, &tally->seen.sample)) {
			continue;
		} else if (UNLIKELY(has_extras)) {
			TRY(count_with_extras(tally));
		} else {
			context = find_plain_context(tally, context);
			TRY(count_sample(tally, context, tally->seen.sample.period));
			if (has_runs && tally->seen.steady_for)
				TRY(count_run(tally, context, &index, end));
		}
	}
	return pile_counts_flush(&tally->piles);
}

struct stint_error *tally_finish(struct tally *tally, struct profile *profile)
{
	pile_counts_release(&tally->piles);
	TRY(leaf_counts_finish(&tally->leaves));
	*profile = tally->profile;
	tally->profile = (struct profile){ 0 };
	return NULL;
}

void tally_add_shortfall(const struct tally *tally, struct shortfall *shortfall)
{
	shortfall->damaged += tally->damaged;
	stack_ends_add(&shortfall->stacks, &tally->unwinder.ends);
}
