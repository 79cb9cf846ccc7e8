#include "tui/scope.h"

#include "machine/timeline.h"

/// What can be zoomed to has passed the user's filter, so it may take the place of that list.
static void narrow_filter(struct scope *scope)
{
	const struct thread_zoom *zoom = &scope->thread;
	scope->filter = *scope->given;
	scope->request.filter = &scope->filter;
	uint32_t id = zoom->kind == ONE_PROCESS ? zoom->pid : zoom->tid;
	scope->picked_id = (struct range){ id, id };
	scope->picked_comm = (char *)zoom->comm;
	if (zoom->kind == THREADS_BY_NAME)
		scope->filter.comms = (struct name_list){ &scope->picked_comm, 1 };
	else if (zoom->kind != ALL_THREADS)
		*(zoom->kind == ONE_PROCESS ? &scope->filter.pids : &scope->filter.tids) =
			(struct ranges){ &scope->picked_id, 1 };
	scope->picked_machine = (struct range){ (uint32_t)zoom->machine_pid, (uint32_t)zoom->machine_pid };
	if (zoom->kind == ONE_PROCESS || zoom->kind == ONE_THREAD)
		scope->filter.machines = (struct ranges){ &scope->picked_machine, 1 };
}

/// A zoom to a file hides rows and not samples, so rows_build() knows nothing of it.
static void total_the_file(struct scope *scope)
{
	const struct profile *profile = scope->profile;
	memset(scope->rows.totals, 0, scope->recording->events.count * sizeof(*scope->rows.totals));
	uint64_t *latencies = scope->rows.latency_totals;
	if (latencies)
		memset(latencies, 0, scope->recording->events.count * sizeof(*latencies));
	FOR_EACH(pile, &profile->piles) {
		if (!scope_shows_pile(scope, &scope->filter, pile))
			continue;
		uint32_t event = profile->contexts.items[pile->key.context].key.event;
		sum_add(&scope->rows.totals[event], pile->sum);
		if (latencies)
			latencies[event] += pile_latency(&scope->rows, pile);
	}
}

struct stint_error *scope_rebuild(struct scope *scope)
{
	narrow_filter(scope);
	rows_release(&scope->rows);
	TRY(rows_build(scope->profile, scope->recording, &scope->request, &scope->rows));
	if (scope->request.relative && scope->file.kind != ALL_FILES)
		total_the_file(scope);
	return NULL;
}

void scope_release(struct scope *scope)
{
	rows_release(&scope->rows);
}

const struct row_table *scope_table(const struct scope *scope)
{
	FOR_EACH(table, &scope->rows.tables)
		if (table->first_event == scope->event)
			return table;
	return scope->rows.tables.items;
}

void scope_step_table(struct scope *scope, bool back)
{
	const struct row_table *tables = scope->rows.tables.items;
	size_t count = scope->rows.tables.count;
	if (count)
		scope->event = tables[(scope_table(scope) - tables + (back ? count - 1 : 1)) % count].first_event;
}

bool scope_shows_frame(const struct scope *scope, const struct frame *frame)
{
	if (scope->file.kind == THE_KERNEL)
		return frame->key.mode == PERF_RECORD_MISC_KERNEL;
	return scope->file.kind == ALL_FILES ||
	       scope->file.name == (frame->key.binary ? binary_short_name(frame->key.binary) : NULL);
}

bool scope_shows_pile(const struct scope *scope, const struct filter *filter, const struct pile *pile)
{
	const struct profile *profile = scope->profile;
	const struct context_key *context = &profile->contexts.items[pile->key.context].key;
	const struct frame *leaf = &profile->frames.items[pile->key.leaf];
	if ((filter_picks_tasks(filter) && !filter_shows_context(filter, context)) ||
	    (filter_picks_places(filter) && !filter_shows_place(filter, leaf->key.binary, leaf->symbol)))
		return false;
	if (scope_shows_frame(scope, leaf))
		return true;
	for (size_t i = 0; scope->request.children && i < chain_depth(profile, pile); i++)
		if (scope_shows_frame(scope, &profile->frames.items[chain_frame(profile, pile, i)]))
			return true;
	return false;
}

void text_thread_zoom(struct text *out, const struct thread_zoom *zoom)
{
	char buffer[COMM_BUFFER_SIZE];
	text_put(out, zoom->kind == ONE_PROCESS ? "process " : "thread ");
	text_name(out, comm_or_tid(zoom->comm, zoom->tid, buffer), 0);
	if (zoom->kind != THREADS_BY_NAME)
		text_format(out, " (%d)", zoom->kind == ONE_PROCESS ? zoom->pid : zoom->tid);
}

void text_file_zoom(struct text *out, const struct file_zoom *zoom)
{
	text_put(out, zoom->kind == THE_KERNEL ? "the kernel" : "file ");
	if (zoom->kind == ONE_FILE)
		text_name(out, zoom->name ? zoom->name : UNKNOWN_NAME, 0);
}
