// What a reader of the screen must know to trust it. Each is weighed against the time that the screen is about, which
// leaves out waiting for work.
#include "profile/frame_kinds.h"
#include "profile/overview/survey.h"
#include "profile/rows/rows.h"
#include "stream/passes/time_events.h"

enum {
	LEAST_PERCENT = 5,
	LEAST_QUEUED_PERCENT = 20,
	LEAST_NS = 10 * NS_PER_MS,
};

struct gaps {
	uint64_t unsampled_running_ns, unsampled_wait_ns, truncated_ns, unexplained_ns;
	bool has_wakers;
	SET(struct nameless_file {
		struct binary *key;
		uint64_t nanoseconds;
		/// The part that ran in the file itself.
		uint64_t own_ns;
	}) files;
};

static void gaps_release(struct gaps *gaps)
{
	SET_RELEASE(&gaps->files);
}

static struct stint_error *measure_gaps(const struct survey *wall, bool has_chain, struct gaps *gaps)
{
	FOR_EACH(activity, &wall->activities) {
		gaps->truncated_ns += activity->is_idle ? 0 : activity->truncated_ns;
		gaps->unexplained_ns += activity->is_idle ? 0 : activity->unexplained_ns;
	}
	FOR_EACH(surveyed, &wall->piles) {
		const struct activity *activity = &wall->activities.items[surveyed->activity];
		const struct frame *leaf = &wall->teller.profile->frames.items[surveyed->pile->key.leaf];
		uint64_t nanoseconds = activity->is_idle ? 0 : surveyed->pile->sum.period;
		gaps->has_wakers |= surveyed->waker_kind == WAKER_THREAD && activity->key.object_kind != OBJECT_CHILD;
		gaps->unsampled_running_ns += leaf->key.offset == UNSAMPLED_RUNNING_FRAME ? nanoseconds : 0;
		if (activity->key.state == STATE_BLOCKED && !activity->key.path.frames[0])
			gaps->unsampled_wait_ns += nanoseconds;
		bool ran_nameless = activity->key.state == STATE_RUNNING && !leaf->symbol;
		struct binary *nameless = ran_nameless ? leaf->key.binary : has_chain ? NULL : activity->nameless;
		if (nameless) {
			struct nameless_file *file = SET_ADD(&gaps->files, nameless);
			TRY_ALLOC(file);
			file->nanoseconds += nanoseconds;
			file->own_ns += ran_nameless ? nanoseconds : 0;
		}
	}
	return NULL;
}

static bool matters(uint64_t part_ns, uint64_t whole_ns)
{
	return part_ns >= LEAST_NS && reaches_percent(part_ns, whole_ns, LEAST_PERCENT);
}

static bool is_plain_users(const struct recording *recording)
{
	return recording->events.items[recording_wall_event(recording)].attr.exclude_kernel;
}

static void note_crowding(const struct overview *overview, const struct notes *notes)
{
	uint64_t queued_ns = overview->state_ns[STATE_PREEMPTED];
	if (queued_ns > overview->state_ns[STATE_RUNNING] / 2 && matters(queued_ns, overview->wall_ns) &&
	    reaches_percent(queued_ns, overview_busy_ns(overview), LEAST_QUEUED_PERCENT))
		note(notes, NOTE_INFO,
		     "much time went on waiting for a CPU: more threads wanted a CPU than there were, or the cgroup "
		     "was throttled");
}

static int compare_files(const void *a, const void *b, void *unused)
{
	const struct nameless_file *first = a, *second = b;
	return COMPARE(second->nanoseconds, first->nanoseconds)
		       ?: strcmp(binary_identity(first->key)->path, binary_identity(second->key)->path);
}

static void note_running(struct gaps *gaps, const struct overview *overview, const struct stream *stream)
{
	const struct recording *recording = stream_recording(stream);
	uint64_t running_ns = overview->state_ns[STATE_RUNNING], busy_ns = overview_busy_ns(overview);
	double unsampled = percent_of(gaps->unsampled_running_ns, running_ns);
	if (matters(gaps->unsampled_running_ns, busy_ns))
		note(recording->notes, NOTE_INFO, "%.0f%% of the running time has no sample: %s", unsampled,
		     200 * census_lost_share(stream_census(stream)) > unsampled ? "the samples were lost"
		     : is_plain_users(recording) ? "it was in the kernel, which root can see, or in short turns"
						 : "its turns were too short");
	VECTOR_SORT(&gaps->files, compare_files, NULL);
	const struct nameless_file *file = gaps->files.items;
	if (!gaps->files.count || !matters(file->nanoseconds, busy_ns))
		return;
	struct binary_trouble trouble = binary_trouble(file->key);
	// The share is that of the table of functions, in which a file that only calls or waits has none.
	SCOPED(text) lack = { 0 };
	if (matters(file->own_ns, busy_ns))
		text_format(&lack, "%.2f%% in %s has no function name", percent_of(file->own_ns, running_ns),
			    binary_short_name(file->key));
	else
		text_format(&lack, "%s lacks names", binary_short_name(file->key));
	note(recording->notes, NOTE_INFO, "%s: %s.%s%s", text_string(&lack),
	     trouble.cause ?: "no symbol covers these addresses", trouble.cure ? " " : "", trouble.cure ?: "");
}

struct stint_error *note_caveats(const struct survey *wall, const struct overview *overview,
				 const struct stream *stream)
{
	const struct notes *notes = stream_recording(stream)->notes;
	SCOPED(gaps) gaps = { 0 };
	TRY(measure_gaps(wall, overview->chain.count, &gaps));
	uint64_t busy_ns = overview_busy_ns(overview);
	if (!overview->threads)
		note(notes, NOTE_WARNING, "no time was recorded, or none passes the filters");
	if (wall->teller.saw_go)
		note(notes, NOTE_INFO,
		     "goroutines' waits are not threads' waits: one that waits for a mutex, a channel or the network "
		     "leaves its thread, and is not seen here. Go's block profile and `go tool trace` have them.");
	note_crowding(overview, notes);
	note_running(&gaps, overview, stream);
	if (matters(gaps.unsampled_wait_ns, busy_ns))
		note(notes, NOTE_INFO, UNSAMPLED_WAIT_NAME " is waits whose stacks were not caught%s",
		     is_plain_users(stream_recording(stream))
			     ? ". Root gets those too, and who ended each."
			     : ": they came and went faster than they could be copied.");
	else if (!gaps.has_wakers && overview->threads > 1 && is_plain_users(stream_recording(stream)) &&
		 matters(gaps.unexplained_ns, busy_ns))
		note(notes, NOTE_INFO, "run it with sudo to see who ended each wait, and who held each lock");
	if (matters(gaps.truncated_ns, busy_ns))
		note(notes, NOTE_INFO,
		     "%.0f%% of the time has stacks that lack their outer callers. `stint profile -v` says why, as it "
		     "records.",
		     percent_of(gaps.truncated_ns, busy_ns));
	return NULL;
}
