// Continues a wait's chain with what it was on, who woke it, and that one's stack. From the innermost frame:
//
//   the waker's frames, [woken by NAME], [on OBJECT], the wait's own frames
//
// The sample keeps its own address, which decides its self time and whether a filter shows it.
#include "machine/aliases.h"
#include "stream/passes/pass.h"

enum {
	WORD = sizeof(uint64_t)
};

struct continuer {
	struct arena records;
	/// What goes before the chain of the sample at hand.
	VECTOR(uint64_t) words;
	struct text name;
};

static unsigned needs(const void *state, const struct pass_setting *setting)
{
	return setting->cause_frames ? PASS_RUNS : 0;
}

static struct stint_error *add_waker_frames(struct continuer *continuer, struct timeline *timeline,
					    const struct window *window, const struct observation *seen,
					    const struct waker *waker)
{
	const struct space *own = timeline_space(timeline, &seen->task, PERF_RECORD_MISC_USER);
	const struct space *other = waker_task(window, seen, waker).space;
	struct chain_walk walk = chain_walk(waker->chain);
	for (uint64_t address; chain_next(&walk, &address);) {
		bool is_user = walk.mode == PERF_RECORD_MISC_USER;
		if (walk.in_context == 1)
			TRY_ALLOC(VECTOR_PUSH(&continuer->words, is_user ? PERF_CONTEXT_USER : PERF_CONTEXT_KERNEL));
		if (is_user)
			TRY(timeline_alias(timeline, own, other, seen->moment, &address));
		TRY_ALLOC(VECTOR_PUSH(&continuer->words, address));
	}
	if (walk.broken)
		continuer->words.count = 0;
	return NULL;
}

static struct stint_error *add_mark(struct continuer *continuer, struct timeline *timeline, const struct window *window,
				    const struct observation *seen, const char *opening, cause_namer *name)
{
	continuer->name.count = 0;
	text_put(&continuer->name, opening);
	if (!name(&continuer->name, window, seen))
		return NULL;
	text_char(&continuer->name, ']');
	uint64_t address;
	TRY(timeline_cause_mark(timeline, text_string(&continuer->name), &address));
	TRY_ALLOC(!continuer->name.failed && VECTOR_PUSH(&continuer->words, PERF_CONTEXT_USER) &&
		  VECTOR_PUSH(&continuer->words, address));
	return NULL;
}

static struct stint_error *continue_chain(struct continuer *continuer, const struct pass_setting *setting,
					  const struct window *window, const struct observation *seen,
					  const uint8_t **record)
{
	struct timeline *timeline = setting->timeline;
	const struct wait_cause *woken = window_woken(window, seen);
	continuer->words.count = 0;
	if (woken && setting->cause_frames & NEEDS_WAKERS) {
		TRY(add_waker_frames(continuer, timeline, window, seen, &woken->waker));
		TRY(add_mark(continuer, timeline, window, seen, WOKEN_BY_PREFIX, text_waker));
	}
	if (setting->cause_frames & NEEDS_OBJECTS)
		TRY(add_mark(continuer, timeline, window, seen, WAITED_ON_PREFIX, text_wait_object));
	// Where the record cannot hold them all, the waker's innermost frames go.
	size_t count = MIN(continuer->words.count, (MOST_RECORD_BYTES - record_size(*record)) / WORD);
	if (!count)
		return NULL;
	struct words inner = { (const uint8_t *)(continuer->words.items + continuer->words.count - count), count };
	TRY_ALLOC(*record = record_with_inner_frames(&continuer->records, seen->format, *record, inner));
	return NULL;
}

static struct stint_error *run(void *state, const struct pass_setting *setting, struct window *window)
{
	struct continuer *continuer = state;
	arena_release(&continuer->records);
	struct observation seen = { 0 };
	for (size_t i = 0; window->terms && i < window->entries.count; i++) {
		if (window->terms[i].cause && window_observe(window, i, &seen))
			TRY(continue_chain(continuer, setting, window, &seen, &window->entries.items[i].record));
	}
	return NULL;
}

static void release(void *state)
{
	struct continuer *continuer = state;
	arena_release(&continuer->records);
	VECTOR_RELEASE(&continuer->words);
	text_release(&continuer->name);
}

const struct pass cause_frames_pass = { sizeof(struct continuer), .needs = needs, .run = run, .release = release };
