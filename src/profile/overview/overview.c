#include "profile/overview/overview.h"

#include "perfdata/features.h"
#include "profile/frame_kinds.h"
#include "profile/overview/survey.h"
#include "stream/passes/time_events.h"

struct running_sums {
	SET(struct function_row) functions;
	SET(struct path_row) paths;
};

static void running_sums_release(struct running_sums *sums)
{
	SET_RELEASE(&sums->functions);
	SET_RELEASE(&sums->paths);
}

static int compare_functions(const void *a, const void *b, void *unused)
{
	const struct function_row *first = a, *second = b;
	int order =
		COMPARE(second->nanoseconds, first->nanoseconds) ?: compare_names(first->key.name, second->key.name);
	return order ?: compare_names(first->key.file, second->key.file);
}

static int compare_paths(const void *a, const void *b, void *unused)
{
	const struct path_row *first = a, *second = b;
	return COMPARE(second->nanoseconds, first->nanoseconds) ?: compare_short_paths(&first->key, &second->key);
}

static struct stint_error *list_running(struct survey *wall, struct overview *overview)
{
	SCOPED(running_sums) sums = { 0 };
	FOR_EACH(surveyed, &wall->piles) {
		const struct activity_key *activity = &wall->activities.items[surveyed->activity].key;
		const struct pile *pile = surveyed->pile;
		if (activity->state != STATE_RUNNING ||
		    is_mark(wall->teller.profile->frames.items[pile->key.leaf].key.offset))
			continue;
		struct shown_function key;
		TRY(tell_function(&wall->teller, pile->key.leaf, &key));
		struct function_row *function = SET_ADD(&sums.functions, key);
		TRY_ALLOC(function);
		function->nanoseconds += pile->sum.period;
		if (!activity->path.frames[0])
			continue;
		struct path_row *path = SET_ADD(&sums.paths, activity->path);
		TRY_ALLOC(path);
		path->nanoseconds += pile->sum.period;
	}
	VECTOR_SORT(&sums.functions, compare_functions, NULL);
	VECTOR_SORT(&sums.paths, compare_paths, NULL);
	for (size_t i = 0; i < MOST_OVERVIEW_ROWS; i++) {
		TRY_ALLOC(i >= sums.functions.count || VECTOR_PUSH(&overview->functions, sums.functions.items[i]));
		TRY_ALLOC(i >= sums.paths.count || VECTOR_PUSH(&overview->paths, sums.paths.items[i]));
	}
	return NULL;
}

static void add_totals(const struct survey *wall, const struct overview_sources *sources, struct overview *overview)
{
	// No thread need live from the first moment to the last.
	struct cursor times = feature_body(stream_recording(sources->stream), FEATURE_SAMPLE_TIME);
	uint64_t first = cursor_u64(&times), last = cursor_u64(&times);
	overview->wall_ns = sources->filter->times.count ? 0 : last - MIN(first, last);
	overview->threads = wall->threads.count;
	FOR_EACH(thread, &wall->threads) {
		uint64_t life_ns = 0;
		for (size_t state = 0; state < COUNT_OF(thread->state_ns); state++) {
			overview->state_ns[state] += thread->state_ns[state];
			life_ns += thread->state_ns[state];
		}
		overview->wall_ns = MAX(overview->wall_ns, life_ns);
	}
}

static bool has_several_threads(const struct profile *profile)
{
	FOR_EACH(context, &profile->contexts)
		if (context->key.tid != profile->contexts.items->key.tid)
			return true;
	return false;
}

bool overview_wants_chain(const struct stream *stream, const struct profile *wall, const struct filter *filter)
{
	const struct range *tids = filter->tids.items;
	bool is_of_one_thread = filter->tids.count == 1 && tids->first == tids->last;
	return recording_has_running_times(stream_recording(stream)) && has_several_threads(wall) &&
	       (is_of_one_thread ? filter->times.count > 0
				 : census_command_ended(stream_census(stream)) && !filter_picks_tasks(filter));
}

struct stint_error *overview_build(const struct overview_sources *sources, struct overview *overview)
{
	const struct path_room *room = &sources->room;
	SCOPED(cast) cast = { &overview->names };
	SCOPED(survey) wall = { { sources->wall, &overview->names, room->name }, &cast };
	SCOPED(survey) critical = { { sources->critical, &overview->names, room->name }, &cast };
	TRY(survey_take(&wall, sources->filter, room->running, room->waiting));
	// The path of one thread leads through others.
	const struct filter places = { .files = sources->filter->files, .symbols = sources->filter->symbols };
	TRY(survey_take(&critical, &places, room->running, room->waiting));
	add_totals(&wall, sources, overview);
	TRY(list_running(&wall, overview));
	TRY(list_chain(&critical, overview));
	// A command of one thread is its own critical path.
	if (has_several_threads(sources->wall) || !census_command_ended(stream_census(sources->stream)))
		TRY(find_idleness(&wall, &critical));
	TRY(list_waits(&wall, *room, overview));
	return note_caveats(&wall, overview, sources->stream);
}

void overview_release(struct overview *overview)
{
	VECTOR_RELEASE(&overview->functions);
	VECTOR_RELEASE(&overview->paths);
	VECTOR_RELEASE(&overview->chain);
	VECTOR_RELEASE(&overview->waits);
	VECTOR_RELEASE(&overview->idle_waits);
	VECTOR_RELEASE(&overview->idle_actors);
	strings_release(&overview->names);
}
