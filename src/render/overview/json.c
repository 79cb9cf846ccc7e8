#include "render/overview/screen.h"

#include <inttypes.h>

/// Before a member or an element.
static void text_comma(struct text *out)
{
	if (out->count && !strchr("{[", *VECTOR_LAST(out)))
		text_char(out, ',');
}

/// KEY is NULL in an array.
static void text_opening(struct text *out, const char *key, const char *value)
{
	text_comma(out);
	if (key)
		text_format(out, "\"%s\":", key);
	text_put(out, value);
}

static void text_number(struct text *out, const char *key, uint64_t number)
{
	text_opening(out, key, "");
	text_format(out, "%" PRIu64, number);
}

static void text_known_number(struct text *out, const char *key, uint64_t number, bool is_known)
{
	is_known ? text_number(out, key, number) : text_opening(out, key, "null");
}

static void text_words(struct text *out, const char *key, const char *words)
{
	text_opening(out, key, words ? "" : "null");
	if (words)
		text_json_string(out, words);
}

static void text_path(struct text *out, const struct short_path *path)
{
	text_opening(out, "path", "[");
	if (path->is_cut)
		text_words(out, NULL, ELLIPSIS);
	for (size_t i = MOST_PATH_FRAMES; i--;)
		if (path->frames[i])
			text_words(out, NULL, path->frames[i]);
	text_char(out, ']');
}

static void text_actor(struct text *out, const struct thread_group *actor)
{
	text_words(out, "comm", actor->name);
	text_known_number(out, "pid", (uint32_t)actor->pid, actor->pid);
	text_words(out, "arguments", actor->arguments);
}

static void text_row_waker(struct text *out, const struct wait_row *row)
{
	text_opening(out, "waker", row->waker.name ? "{" : "null");
	if (!row->waker.name)
		return;
	text_words(out, "kind",
		   row->waker_kind == WAKER_THREAD  ? "thread"
		   : row->waker_kind == WAKER_TIMER ? "timer"
						    : "interrupt");
	text_number(out, "ns", row->woken_ns);
	text_actor(out, &row->waker);
	text_path(out, &row->waker_path);
	text_char(out, '}');
}

static void text_waits(struct text *out, const char *key, const struct wait_rows *rows)
{
	text_opening(out, key, "[");
	FOR_EACH(row, rows) {
		text_opening(out, NULL, "{");
		text_number(out, "ns", row->nanoseconds);
		text_actor(out, &row->actor);
		text_number(out, "threads", row->actor.threads);
		text_path(out, &row->path);
		text_words(out, "on", row->object);
		text_number(out, "objects", row->objects);
		text_known_number(out, "count", row->count, row->count);
		text_known_number(out, "max_ns", row->longest_ns, row->count);
		text_known_number(out, "p99_ns", row->p99_ns, row->count);
		text_row_waker(out, row);
		text_char(out, '}');
	}
	text_char(out, ']');
}

static void text_chain(struct text *out, const struct overview *overview)
{
	text_number(out, "critical_ns", overview->chain_ns);
	text_opening(out, "critical", "[");
	FOR_EACH(step, &overview->chain) {
		text_opening(out, NULL, "{");
		text_number(out, "ns", step->nanoseconds);
		text_words(out, "state", thread_state_name(step->state));
		text_actor(out, &step->actor);
		text_path(out, &step->path);
		text_words(out, "on", step->object);
		text_opening(out, "unknown_waker", step->has_unknown_waker ? "true" : "false");
		text_char(out, '}');
	}
	text_char(out, ']');
}

static void text_running(struct text *out, const struct overview *overview)
{
	text_opening(out, "functions", "[");
	FOR_EACH(function, &overview->functions) {
		text_opening(out, NULL, "{");
		text_number(out, "ns", function->nanoseconds);
		text_words(out, "function", function->key.name);
		text_words(out, "file", function->key.file);
		text_char(out, '}');
	}
	text_char(out, ']');
	text_opening(out, "paths", "[");
	FOR_EACH(path, &overview->paths) {
		text_opening(out, NULL, "{");
		text_number(out, "ns", path->nanoseconds);
		text_path(out, &path->key);
		text_char(out, '}');
	}
	text_char(out, ']');
}

void text_overview_json(struct text *out, const struct overview *overview, const char *recording,
			const struct strings *notes)
{
	text_char(out, '{');
	text_words(out, "recording", recording);
	text_number(out, "wall_ns", overview->wall_ns);
	text_number(out, "threads", overview->threads);
	text_number(out, "running_ns", overview->state_ns[STATE_RUNNING]);
	text_number(out, "blocked_ns", overview->state_ns[STATE_BLOCKED]);
	text_number(out, "preempted_ns", overview->state_ns[STATE_PREEMPTED]);
	text_number(out, "idle_ns", overview->idle_ns);
	text_chain(out, overview);
	text_waits(out, "waits", &overview->waits);
	text_waits(out, "idle_waits", &overview->idle_waits);
	text_opening(out, "idle_threads", "[");
	FOR_EACH(actor, &overview->idle_actors) {
		text_opening(out, NULL, "{");
		text_words(out, "comm", actor->name);
		text_number(out, "threads", actor->threads);
		text_char(out, '}');
	}
	text_char(out, ']');
	text_running(out, overview);
	text_opening(out, "notes", "[");
	FOR_EACH(note, notes)
		text_words(out, NULL, *note);
	text_put(out, "]}\n");
}
