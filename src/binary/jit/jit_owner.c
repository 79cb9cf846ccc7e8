#include "binary/jit/jit_owner.h"

#include "base/clock.h"
#include "base/file.h"
#include "binary/find/kept.h"

#include <errno.h>
#include <stdio.h>
#include <sys/mman.h>

/// Times of files and of processes are only as fine as the clock's tick, and some file systems keep whole seconds.
#define SLACK_NS NS_PER_SECOND
/// A map that is written this soon after a recording is for it.
#define SOON_NS (600 * NS_PER_SECOND)

static bool is_of_this_machine(const struct finder *finder)
{
	return !finder->has_symfs && finder->host == LIKENESS_SAME && finder->search.recorded_ns;
}

/// When the process that has this pid now began, or 0.
static uint64_t start_of_holder(const struct finder *finder, int32_t pid, struct process_view *view)
{
	return is_of_this_machine(finder) && process_view_of(pid, view) ? view->started_ns : 0;
}

bool jit_process_runs(const struct finder *finder, int32_t pid, struct process_view *view)
{
	// A pid cannot be used again before its holder ends.
	uint64_t started = finder->since_boot ? start_of_holder(finder, pid, view) : 0;
	return started && started < finder->search.recorded_ns;
}

static uint64_t modified_ns(const struct file_part *part)
{
	struct stat status;
	return fstat(part->fd, &status) ? 0 : nanoseconds(status.st_mtim);
}

static uint64_t boot_ns(void)
{
	return clock_ns(CLOCK_REALTIME) - clock_ns(CLOCK_BOOTTIME);
}

static bool is_of_successor(const struct finder *finder, int32_t pid, uint64_t modified)
{
	SCOPED(process_view) view = NO_PROCESS_VIEW;
	uint64_t started = start_of_holder(finder, pid, &view);
	return (started > finder->search.recorded_ns && modified >= started) ||
	       (!finder->since_boot && modified >= boot_ns());
}

/// A map that was brought from another machine arrived with its recording or later, and no process here has its pid.
static bool is_native(const struct finder *finder, int32_t pid, const struct file_part *part)
{
	SCOPED(process_view) view = NO_PROCESS_VIEW;
	struct stat status;
	if (fstat(part->fd, &status))
		return false;
	// The kernel's threads, which have no program, hold the low pids that are usual in containers.
	char path[32];
	struct stat holder;
	snprintf(path, sizeof(path), "/proc/%d/exe", pid);
	return nanoseconds(status.st_ctim) + SOON_NS < finder->search.recorded_ns ||
	       (!stat(path, &holder) && process_view_of(pid, &view) && nanoseconds(status.st_mtim) >= view.started_ns);
}

bool jit_map_may_be_own(const struct finder *finder, const struct binary_identity *identity,
			const struct file_part *part, struct verdict *verdict)
{
	const struct jit_origin *origin = &identity->jit;
	if (!finder->has_symfs && finder->host == LIKENESS_OTHER && is_native(finder, origin->pid, part)) {
		verdict_cause(verdict, "If it is the right one, give --symfs /.",
			      "the recording is from another machine, and the map is that of a process of this one");
		return false;
	}
	if (!is_of_this_machine(finder))
		return true;
	const struct binary_search *search = &finder->search;
	SCOPED(process_view) view = NO_PROCESS_VIEW;
	bool runs = jit_process_runs(finder, origin->pid, &view);
	// A copy of a recording is younger than its processes, and the recording's clock need not count from the boot.
	uint64_t started = runs ? view.started_ns
			   : finder->since_boot && identity->since
				   ? MIN(search->started_ns, boot_ns() + identity->since)
				   : 0;
	uint64_t modified = modified_ns(part);
	bool is_earlier = modified + SLACK_NS < started;
	bool is_later = !runs && (is_of_successor(finder, origin->pid, modified) ||
				  MIN(modified, file_birth_ns(part->fd, "")) > search->recorded_ns + SOON_NS);
	if (is_earlier || is_later)
		verdict_cause(verdict, "If it is the right one, give --symfs /.",
			      "its time shows it to be the map of %s process with that pid",
			      is_earlier ? "an earlier" : "a later");
	return !is_earlier && !is_later;
}

static struct stint_error *read_whole(const struct file_part *part, const char *path, struct text *text)
{
	char *room = text_room(text, part->size + 1);
	TRY_ALLOC(room);
	return file_part_read(part, 0, room, part->size, path, &text->count);
}

/// A map in memory. Where lines overlap the later one wins.
static struct stint_error *join_maps(const struct text *loser, const struct text *winner, const char *path,
				     struct file_part *joined)
{
	file_part_release(joined);
	*joined = (struct file_part){ memfd_create("map", MFD_CLOEXEC), 0, loser->count + winner->count };
	if (joined->fd < 0)
		return error_system(errno, "cannot read %s", path);
	TRY(file_write(joined->fd, loser->items, loser->count, path));
	return file_write(joined->fd, winner->items, winner->count, path);
}

/// It may have been read while a line was being written.
static void drop_unfinished_line(struct text *map)
{
	while (map->count && map->items[map->count - 1] != '\n')
		map->count--;
}

struct stint_error *jit_map_refresh(const struct finder *finder, const struct binary_identity *identity,
				    struct file_part *kept, char path[PATH_MAX])
{
	SCOPED(file_part) marker = NO_PART;
	char marker_path[PATH_MAX];
	if (!is_of_this_machine(finder) || finder->search.archive ||
	    !kept_open(finder, kept_name_of(identity, KEPT_JIT_RUNNING), &marker, marker_path))
		return NULL;
	SCOPED(process_view) view = NO_PROCESS_VIEW;
	SCOPED(file_part) present = NO_PART;
	bool runs = jit_process_runs(finder, identity->jit.pid, &view);
	if (runs)
		present.fd = process_view_open_map(&view);
	if (present.fd < 0 && !identity->jit.contained)
		stint_error_free(file_part_open(identity->path, &present));
	struct stat status;
	if (present.fd < 0 || fstat(present.fd, &status))
		return NULL;
	present.size = status.st_size;
	uint64_t modified = nanoseconds(status.st_mtim), copied = modified_ns(&marker);
	bool is_soon = modified < copied + SOON_NS;
	if (modified < copied || (!runs && (!is_soon || is_of_successor(finder, identity->jit.pid, modified))))
		return NULL;

	SCOPED(text) old = { 0 };
	SCOPED(text) new = { 0 };
	TRY(read_whole(kept, path, &old));
	TRY(read_whole(&present, identity->path, &new));
	snprintf(path, PATH_MAX, "%s", identity->path);
	// What a log gained since is of code that came later, or that it had missed. A map written anew is for us.
	bool is_log = new.count >= old.count && !memcmp(old.items, new.items, old.count);
	drop_unfinished_line(&old);
	if (is_soon && (!is_log || !old.count))
		return join_maps(&old, &new, path, kept);
	drop_unfinished_line(&new);
	return join_maps(&new, &old, path, kept);
}
