#include "render/report/longest.h"

#include "base/numbers.h"
#include "render/script/chain_text.h"
#include "render/script/script_fields.h"
#include "stream/passes/wait_lengths.h"
#include "stream/walk_chains.h"

struct listed_wait {
	struct alike_waits waits;
	/// Settles ties.
	uint64_t arrival;
	/// From its thread on.
	char *text;
};

struct lister {
	const struct longest_options *options;
	struct walk walk;
	struct chain_texts chains;
	VECTOR(struct listed_wait) listed;
	/// No wait up to this long can be among the longest any more.
	uint64_t too_short_ns, arrivals;
	struct text text, name;
};

static void lister_release(struct lister *lister)
{
	walk_release(&lister->walk);
	chain_texts_release(&lister->chains);
	FOR_EACH(wait, &lister->listed)
		free(wait->text);
	VECTOR_RELEASE(&lister->listed);
	text_release(&lister->text);
	text_release(&lister->name);
}

static int compare_listed(const void *a, const void *b, void *unused)
{
	const struct listed_wait *first = a, *second = b;
	return COMPARE(second->waits.nanoseconds, first->waits.nanoseconds) ?: COMPARE(first->arrival, second->arrival);
}

static void keep_longest(struct lister *lister)
{
	VECTOR_SORT(&lister->listed, compare_listed, NULL);
	while (lister->listed.count > lister->options->most_waits) {
		lister->too_short_ns = VECTOR_LAST(&lister->listed)->waits.nanoseconds;
		free(lister->listed.items[--lister->listed.count].text);
	}
}

static bool text_cause_part(struct lister *lister, const char *opening, cause_namer *name)
{
	lister->name.count = 0;
	if (!name(&lister->name, lister->walk.window, &lister->walk.seen))
		return false;
	text_put(&lister->text, opening);
	text_name(&lister->text, text_string(&lister->name), 0);
	return true;
}

static struct stint_error *describe(struct lister *lister)
{
	const struct window *window = lister->walk.window;
	const struct observation *seen = &lister->walk.seen;
	struct text *out = &lister->text;
	char buffer[COMM_BUFFER_SIZE];
	out->count = 0;
	text_name(out, comm_or_tid(seen->task.comm, seen->sample.tid, buffer), 0);
	text_format(out, " %d  %s", seen->sample.tid, thread_state_name(sample_state(seen->format, &seen->sample)));
	text_cause_part(lister, " on ", text_wait_object);
	if (text_cause_part(lister, ", woken by ", text_waker) &&
	    window_cause(window, seen)->waker.kind == WAKER_THREAD)
		text_format(out, " %d", window_cause(window, seen)->waker.tid);
	text_char(out, '\n');
	struct words chain;
	TRY(walker_chain(lister->walk.slice.walker, window, seen, &chain));
	struct chain_walk walk = chain.count ? chain_walk(chain) : chain_walk_of_leaf(&seen->sample);
	TRY(text_chain(out, &lister->chains, window, seen, &walk, lister->options->most_frames,
		       FIELD_SYMBOL | FIELD_FILE | lister->options->source));
	return out->failed || lister->name.failed ? error_no_memory() : NULL;
}

static struct stint_error *take(struct lister *lister, const struct wait_lengths *lengths)
{
	bool is_described = false;
	for (const struct alike_waits *waits = lengths->items; waits < lengths->items + lengths->count; waits++) {
		if (waits->nanoseconds <= lister->too_short_ns)
			continue;
		if (!is_described)
			TRY(describe(lister));
		is_described = true;
		AUTO_FREE char *text = strdup(text_string(&lister->text));
		TRY_ALLOC(text && VECTOR_RESERVE(&lister->listed, 1));
		lister->listed.items[lister->listed.count++] =
			(struct listed_wait){ *waits, lister->arrivals++, TAKE(text) };
	}
	if (lister->listed.count / 2 > lister->options->most_waits)
		keep_longest(lister);
	return NULL;
}

static void text_listed(struct text *out, const struct listed_wait *wait, const struct longest_options *options)
{
	const struct alike_waits *waits = &wait->waits;
	text_milliseconds(out, waits->nanoseconds, 10);
	text_put(out, waits->is_exact ? " ms  until " : " ms  by    ");
	text_seconds(out, waits->end, 0, options->nanoseconds);
	text_put(out, "  ");
	if (waits->count > 1)
		text_format(out, "(%llu such)  ", (unsigned long long)waits->count);
	text_put(out, wait->text);
	text_put(out, options->most_frames ? "\n" : "");
}

struct stint_error *text_longest_waits(struct text *out, struct stream *stream, const struct longest_options *options)
{
	TRY(require_waits(stream_recording(stream)));
	SCOPED(lister) lister = { options };
	walk_begin(&lister.walk, stream,
		   &(struct walk_options){ { .time_order = true, .symbols = true, .of_waits = NEEDS_LENGTHS },
					   .filter = options->filter });
	for (;;) {
		const struct observation *seen;
		TRY(walk_next(&lister.walk, &seen));
		if (!seen)
			break;
		if (window_lengths(lister.walk.window, seen))
			TRY(take(&lister, window_lengths(lister.walk.window, seen)));
	}
	keep_longest(&lister);
	if (!lister.listed.count)
		note(stream_recording(stream)->notes, NOTE_INFO, "no wait of a known length is left to show");
	uint64_t left = options->most_waits;
	for (size_t i = 0; i < lister.listed.count && left; i++) {
		text_listed(out, &lister.listed.items[i], options);
		left -= MIN(left, lister.listed.items[i].waits.count);
	}
	return NULL;
}
