// Takes an interpreter's own frames out of each stack that has its language's frames. A sample that was in one of them
// moves to the innermost frame that stays.
#include "perfdata/runtime_frames.h"
#include "stream/passes/pass.h"

enum {
	WORD = sizeof(uint64_t)
};

struct hider {
	struct arena records;
	/// The latest answer, which most frames share with their callee.
	uint64_t view;
	struct space_span span;
	bool is_interpreter;
};

static unsigned needs(const void *state, const struct pass_setting *setting)
{
	return setting->hides_interpreters && setting->timeline->interpreters.count ? PASS_RUNS : 0;
}

static bool is_interpreters(struct hider *hider, const struct window *window, const struct observation *seen,
			    uint64_t address)
{
	if (is_runtime_frame(address))
		return false;
	const struct space *space = timeline_space(window->timeline, &seen->task, PERF_RECORD_MISC_USER);
	uint64_t view = space_view(space, seen->moment);
	if (view != hider->view || address < hider->span.first || address > hider->span.last) {
		hider->view = view;
		hider->span = space_find_span(space, address, seen->moment);
		hider->is_interpreter =
			hider->span.binary && timeline_is_interpreter(window->timeline, hider->span.binary);
	}
	return hider->is_interpreter;
}

/// Whether the marker at AT begins user frames that include one of a runtime. A waker's have a marker of their own.
static bool begins_hiding(struct words chain, size_t at)
{
	if (word_at(chain, at) != (uint64_t)PERF_CONTEXT_USER)
		return false;
	for (at++; at < chain.count && word_at(chain, at) < (uint64_t)PERF_CONTEXT_MAX; at++)
		if (is_runtime_frame(word_at(chain, at)))
			return true;
	return false;
}

static bool hides_any(struct hider *hider, const struct window *window, const struct observation *seen)
{
	const struct words chain = seen->sample.chain;
	bool hides = false;
	for (size_t i = 0; i < chain.count; i++) {
		uint64_t word = word_at(chain, i);
		if (word >= (uint64_t)PERF_CONTEXT_MAX)
			hides = begins_hiding(chain, i);
		else if (hides && is_interpreters(hider, window, seen, word))
			return true;
	}
	return false;
}

static struct stint_error *hide_frames(struct hider *hider, const struct window *window, const struct observation *seen,
				       const uint8_t **record)
{
	const struct sample *sample = &seen->sample;
	size_t head = sample->chain.bytes - *record, size = record_size(*record), kept = 0;
	uint8_t *copy = arena_alloc(&hider->records, size);
	TRY_ALLOC(copy);
	memcpy(copy, *record, head);
	bool hides = false, moves = false;
	for (size_t i = 0; i < sample->chain.count; i++) {
		uint64_t word = word_at(sample->chain, i);
		if (word >= (uint64_t)PERF_CONTEXT_MAX) {
			hides = begins_hiding(sample->chain, i);
			// The sample's own frames come last.
			moves = hides && i + 1 < sample->chain.count && word_at(sample->chain, i + 1) == sample->ip;
		} else if (hides && is_interpreters(hider, window, seen, word)) {
			continue;
		} else if (moves) {
			store_u64(copy + seen->format->layout.ip, word);
			moves = false;
		}
		store_u64(copy + head + kept++ * WORD, word);
	}
	size_t end = head + sample->chain.count * WORD;
	memcpy(copy + head + kept * WORD, *record + end, size - end);
	store_u64(copy + head - WORD, kept);
	store_u16(copy + offsetof(struct perf_event_header, size), size - (sample->chain.count - kept) * WORD);
	*record = copy;
	return NULL;
}

static struct stint_error *run(void *state, const struct pass_setting *setting, struct window *window)
{
	struct hider *hider = state;
	arena_release(&hider->records);
	hider->view = 0;
	struct observation seen = { 0 };
	for (size_t i = 0; i < window->entries.count; i++) {
		const uint8_t **record = &window->entries.items[i].record;
		if (record_type(*record) == PERF_RECORD_SAMPLE && !is_guest_mode(record_mode(*record)) &&
		    window_observe(window, i, &seen) && seen.format->layout.ip && hides_any(hider, window, &seen))
			TRY(hide_frames(hider, window, &seen, record));
	}
	return NULL;
}

static void release(void *state)
{
	struct hider *hider = state;
	arena_release(&hider->records);
}

const struct pass interpreter_frames_pass = { sizeof(struct hider), .needs = needs, .run = run, .release = release };
