#include "render/json_members.h"
#include "render/overview/screen.h"

static void text_path(struct text *out, const struct short_path *path)
{
	json_member(out, "path", "[");
	if (path->is_cut)
		json_words(out, NULL, ELLIPSIS);
	for (size_t i = MOST_PATH_FRAMES; i--;)
		if (path->frames[i])
			json_words(out, NULL, path->frames[i]);
	text_char(out, ']');
}

static void text_actor(struct text *out, const struct thread_group *actor)
{
	json_words(out, "comm", actor->name);
	json_known_number(out, "pid", (uint32_t)actor->pid, actor->pid);
	json_words(out, "arguments", actor->arguments);
}

static void text_row_waker(struct text *out, const struct wait_row *row)
{
	json_member(out, "waker", row->waker.name ? "{" : "null");
	if (!row->waker.name)
		return;
	json_words(out, "kind",
		   row->waker_kind == WAKER_THREAD  ? "thread"
		   : row->waker_kind == WAKER_TIMER ? "timer"
						    : "interrupt");
	json_number(out, "ns", row->woken_ns);
	text_actor(out, &row->waker);
	text_path(out, &row->waker_path);
	text_char(out, '}');
}

static void text_waits(struct text *out, const char *key, const struct wait_rows *rows)
{
	json_member(out, key, "[");
	FOR_EACH(row, rows) {
		json_member(out, NULL, "{");
		json_number(out, "ns", row->nanoseconds);
		text_actor(out, &row->actor);
		json_number(out, "threads", row->actor.threads);
		text_path(out, &row->path);
		json_words(out, "on", row->object);
		json_number(out, "objects", row->objects);
		json_known_number(out, "count", row->count, row->count);
		json_known_number(out, "max_ns", row->longest_ns, row->count);
		json_known_number(out, "p99_ns", row->p99_ns, row->count);
		text_row_waker(out, row);
		text_char(out, '}');
	}
	text_char(out, ']');
}

static void text_chain(struct text *out, const struct overview *overview)
{
	json_number(out, "critical_ns", overview->chain_ns);
	json_member(out, "critical", "[");
	FOR_EACH(step, &overview->chain) {
		json_member(out, NULL, "{");
		json_number(out, "ns", step->nanoseconds);
		json_words(out, "state", thread_state_name(step->state));
		text_actor(out, &step->actor);
		text_path(out, &step->path);
		json_words(out, "on", step->object);
		json_member(out, "unknown_waker", step->has_unknown_waker ? "true" : "false");
		text_char(out, '}');
	}
	text_char(out, ']');
}

static void text_running(struct text *out, const struct overview *overview)
{
	json_member(out, "functions", "[");
	FOR_EACH(function, &overview->functions) {
		json_member(out, NULL, "{");
		json_number(out, "ns", function->nanoseconds);
		json_words(out, "function", function->key.name);
		json_words(out, "file", function->key.file);
		text_char(out, '}');
	}
	text_char(out, ']');
	json_member(out, "paths", "[");
	FOR_EACH(path, &overview->paths) {
		json_member(out, NULL, "{");
		json_number(out, "ns", path->nanoseconds);
		text_path(out, &path->key);
		text_char(out, '}');
	}
	text_char(out, ']');
}

void text_overview_json(struct text *out, const struct overview *overview, const char *recording,
			const struct strings *notes)
{
	text_char(out, '{');
	json_words(out, "recording", recording);
	json_number(out, "wall_ns", overview->wall_ns);
	json_number(out, "threads", overview->threads);
	json_number(out, "running_ns", overview->state_ns[STATE_RUNNING]);
	json_number(out, "blocked_ns", overview->state_ns[STATE_BLOCKED]);
	json_number(out, "preempted_ns", overview->state_ns[STATE_PREEMPTED]);
	json_number(out, "idle_ns", overview->idle_ns);
	text_chain(out, overview);
	text_waits(out, "waits", &overview->waits);
	text_waits(out, "idle_waits", &overview->idle_waits);
	json_member(out, "idle_threads", "[");
	FOR_EACH(actor, &overview->idle_actors) {
		json_member(out, NULL, "{");
		json_words(out, "comm", actor->name);
		json_number(out, "threads", actor->threads);
		text_char(out, '}');
	}
	text_char(out, ']');
	text_running(out, overview);
	json_member(out, "notes", "[");
	FOR_EACH(note, notes)
		json_words(out, NULL, *note);
	text_put(out, "]}\n");
}
