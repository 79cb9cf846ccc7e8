#include "record/jit_keeper.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/part.h"
#include "binary/find/cache.h"
#include "binary/find/kept.h"
#include "binary/find/same_file.h"
#include "binary/jit/jit_dump.h"
#include "binary/jit/runtimes.h"
#include "kernel/rings.h"
#include "kernel/tasks.h"
#include "perfdata/encode.h"
#include "record/runtime_variables.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>

enum {
	MOST_HELD_FILES = 256,
	CLOCK_TRIES = 3,
};

/// Times of files and of processes are only as fine as the clock's tick.
#define TICK_SLACK_NS (50 * NS_PER_MS)

bool jit_keeper_wants(const struct mmap_record *mapping)
{
	return jit_dump_pid(mapping->path) || is_generated_code(mapping->path, mapping->protection, mapping->flags);
}

/// The monotonic clock is read last, so that functions can seem to be loaded early but never late.
static void compare_clocks(const struct perf_event_attr *tracker, struct jit_stamp_record *stamp)
{
	uint64_t least_delay = UINT64_MAX;
	for (int i = 0; i < CLOCK_TRIES; i++) {
		uint64_t before = clock_ns(CLOCK_MONOTONIC), event_time = event_clock_now(tracker);
		uint64_t after = clock_ns(CLOCK_MONOTONIC);
		if (event_time && after - before < least_delay) {
			least_delay = after - before;
			stamp->event_time = event_time;
			stamp->monotonic_time = after;
		}
	}
}

static void look_at(struct jit_keeper *keeper, struct kept_process *process)
{
	process->token = process->token ?: clock_ns(CLOCK_REALTIME);
	process->dump_fd = -1;
	if (!process_view_of(process->key, &process->view)) {
		// It ran during the recording, so our own start is the best guess at its.
		SCOPED(process_view) own = NO_PROCESS_VIEW;
		process->view.own_pid = process->key;
		process->view.started_ns = process_view_of(getpid(), &own) ? own.started_ns : 0;
	}
	if (!process->view.contained || keeper->held_files >= MOST_HELD_FILES)
		process_view_release(&process->view);
	keeper->held_files += process->view.tmp_fd >= 0;
}

static void stop_looking(struct jit_keeper *keeper, struct kept_process *process)
{
	keeper->held_files -= process->view.tmp_fd >= 0;
	process_view_release(&process->view);
}

/// Settles whose lists a process writes. Its records may leave their rings in any order.
static struct stint_error *settle_asking(struct jit_keeper *keeper, struct kept_process *process)
{
	struct asked_process *starting = SET_FIND(&keeper->starting, process->key);
	if (!starting)
		return NULL;
	unsigned runtime = starting->runtime;
	SET_REMOVE(&keeper->starting, starting);
	SCOPED(text) line = { 0 };
	task_read_command_line(process->key, &line);
	if (!lists_only_for_us(runtime, process->key, text_string(&line)))
		return NULL;
	if (runtime == ASKED_NODE)
		TRY_ALLOC(node_logs_add(&keeper->logs, process->key, &process->view, text_string(&line)));
	process->is_asked = true;
	keeper->ran |= runtime;
	return NULL;
}

struct stint_error *jit_keeper_see_runtime(struct jit_keeper *keeper, const struct mmap_record *mapping)
{
	unsigned runtime = keeper->asked & asked_runtime_at(mapping->path);
	if (!runtime)
		return NULL;
	struct asked_process *starting = SET_ADD(&keeper->starting, mapping->pid);
	TRY_ALLOC(starting);
	starting->runtime = runtime;
	struct kept_process *process = SET_FIND(keeper, mapping->pid);
	return process && !process->is_heir ? settle_asking(keeper, process) : NULL;
}

static int open_dump(const struct mmap_record *mapping)
{
	AUTO_CLOSE int fd = open_as_process(mapping->pid, mapping->path);
	struct stat status;
	if (fd >= 0 && !fstat(fd, &status) && (uint32_t)status.st_ino == (uint32_t)mapping->inode)
		return take_fd(&fd);
	AUTO_CLOSE int ours = -1;
	OWNED(stint_error) error = file_open_regular(mapping->path, &status, &ours);
	bool same = !error && has_mapped_inode(mapping->path, &status, mapping->device_major, mapping->device_minor,
					       mapping->inode);
	return same ? take_fd(&ours) : -1;
}

static void hold_dump(struct jit_keeper *keeper, struct kept_process *process, const struct mmap_record *mapping)
{
	if (process->dump_inode == mapping->inode)
		return;
	// After an exec the process may begin another. Only that is kept, under a name that the first does not lead to.
	process->token += !!process->dump_inode;
	process->dump_inode = mapping->inode;
	keeper->held_files -= process->dump_fd >= 0;
	auto_close(&process->dump_fd);
	process->dump_fd = keeper->held_files < MOST_HELD_FILES ? open_dump(mapping) : -1;
	keeper->held_files += process->dump_fd >= 0;
}

static struct jit_stamp_record stamp_of(struct kept_process *process, uint64_t time)
{
	process->stamped = true;
	return (struct jit_stamp_record){
		{ RECORD_EVENT_TYPE, 0, sizeof(struct jit_stamp_record) }, JIT_STAMP_MAGIC, time, process->key,
		process->view.contained ? JIT_STAMP_CONTAINED : 0,	   process->token,
	};
}

static struct stint_error *add_heir(struct jit_keeper *keeper, int32_t pid, uint64_t time, struct text *out)
{
	struct kept_process *process = SET_ADD(keeper, pid);
	TRY_ALLOC(process);
	*process = (struct kept_process){ pid, .first_time = time, .is_heir = true };
	look_at(keeper, process);
	// A reader must meet the stamp before the fork, which may be in the file already.
	struct jit_stamp_record stamp = stamp_of(process, time - !!time);
	text_bytes(out, &stamp, sizeof(stamp));
	return NULL;
}

/// Adds the descendants of a process whose forks since a time have passed already.
static struct stint_error *add_early_heirs(struct jit_keeper *keeper, int32_t pid, uint64_t since, struct text *out)
{
	for (struct early_fork fork; early_forks_take(&keeper->forks, pid, since, &fork);) {
		if (!SET_FIND(keeper, fork.pid))
			TRY(add_heir(keeper, fork.pid, fork.time, out));
		TRY(add_early_heirs(keeper, fork.pid, fork.time, out));
	}
	return NULL;
}

struct stint_error *jit_keeper_add(struct jit_keeper *keeper, const struct perf_event_attr *tracker,
				   const struct mmap_record *mapping, uint64_t time, struct text *out)
{
	struct kept_process *process = SET_ADD(keeper, mapping->pid);
	TRY_ALLOC(process);
	if (process->is_heir) {
		stop_looking(keeper, process);
		look_at(keeper, process);
		process->is_heir = process->stamped = false;
	} else if (!process->token) {
		look_at(keeper, process);
		process->first_time = time;
	}
	TRY(settle_asking(keeper, process));
	bool is_dump = jit_dump_pid(mapping->path);
	if (is_dump)
		hold_dump(keeper, process, mapping);
	if (process->stamped && !is_dump)
		return NULL;
	struct jit_stamp_record stamp = stamp_of(process, time);
	if (is_dump)
		compare_clocks(tracker, &stamp);
	text_bytes(out, &stamp, sizeof(stamp));
	return add_early_heirs(keeper, mapping->pid, time, out);
}

void jit_keeper_restart(struct jit_keeper *keeper)
{
	FOR_EACH(process, keeper)
		process->stamped = false;
}

/// -1 if there is none, or only one that an earlier process of the same pid left.
static int open_map(const struct kept_process *process)
{
	AUTO_CLOSE int fd = -1;
	if (process->view.contained) {
		fd = process_view_open_map(&process->view);
	} else {
		char path[32];
		snprintf(path, sizeof(path), "/tmp/perf-%d.map", process->key);
		fd = open_as_process(getpid(), path);
	}
	struct stat status;
	bool fresh = fd >= 0 && !fstat(fd, &status) &&
		     nanoseconds(status.st_mtim) + TICK_SLACK_NS >= process->view.started_ns &&
		     nanoseconds(status.st_mtim) >= process->succeeded_ns;
	return fresh ? take_fd(&fd) : -1;
}

/// -1 if the map may have been written at or after a time of day.
static int copy_map_from_before(const struct kept_process *process, uint64_t limit_ns)
{
	AUTO_CLOSE int fd = open_map(process);
	AUTO_CLOSE int copy = fd < 0 ? -1 : memfd_create("map", MFD_CLOEXEC);
	struct stat status;
	if (copy < 0 || fstat(fd, &status))
		return -1;
	OWNED(stint_error) error = file_part_copy(&(struct file_part){ fd, 0, status.st_size }, "map", copy, "copy");
	bool is_old = !error && !fstat(fd, &status) && nanoseconds(status.st_mtim) + TICK_SLACK_NS < limit_ns;
	return is_old ? take_fd(&copy) : -1;
}

void jit_keeper_see_exec(struct jit_keeper *keeper, int32_t pid, uint64_t time)
{
	struct kept_process *process = SET_FIND(keeper, pid);
	if (!process || !process->is_heir)
		return;
	// Most only start another program, and are forgotten.
	AUTO_CLOSE int map = open_map(process);
	if (map >= 0)
		return;
	stop_looking(keeper, process);
	SET_REMOVE(keeper, process);
	keeper->past_heirs[keeper->past_heirs_added++ % COUNT_OF(keeper->past_heirs)] = (struct past_heir){ pid, time };
}

static bool had_generated_code(const struct jit_keeper *keeper, int32_t pid, uint64_t time)
{
	for (size_t i = 0; i < MIN(keeper->past_heirs_added, COUNT_OF(keeper->past_heirs)); i++)
		if (keeper->past_heirs[i].pid == pid && time < keeper->past_heirs[i].until)
			return true;
	return SET_FIND(keeper, pid);
}

int jit_keeper_open_dump(const struct jit_keeper *keeper, const struct binary_identity *identity)
{
	const struct kept_process *process = SET_FIND(keeper, identity->jit.pid);
	bool is_held = process && process->dump_fd >= 0 && process->dump_inode == identity->inode;
	return is_held ? fcntl(process->dump_fd, F_DUPFD_CLOEXEC, 0) : -1;
}

struct stint_error *jit_keeper_see_fork(struct jit_keeper *keeper, const struct perf_event_attr *tracker,
					const struct task_record *fork, uint64_t time, struct text *out)
{
	int32_t pid = fork->pid;
	struct kept_process *process = SET_FIND(keeper, pid);
	if (!process && !had_generated_code(keeper, fork->parent_pid, time)) {
		early_forks_add(&keeper->forks, (struct early_fork){ pid, fork->parent_pid, time });
		return NULL;
	}
	if (!process) {
		TRY(add_heir(keeper, pid, time, out));
		return add_early_heirs(keeper, pid, time, out);
	}
	if (time <= process->first_time)
		return NULL;
	uint64_t event_now = event_clock_now(tracker);
	uint64_t forked_ns = clock_ns(CLOCK_REALTIME) - (event_now > time ? event_now - time : 0);
	TRY_ALLOC(VECTOR_PUSH(&keeper->former, (struct former_process){ *process, -1 }));
	struct former_process *former = VECTOR_LAST(&keeper->former);
	keeper->held_files -= process->view.tmp_fd >= 0;
	if (keeper->held_files < MOST_HELD_FILES)
		former->map_fd = copy_map_from_before(process, forked_ns);
	keeper->held_files += former->map_fd >= 0;
	process_view_release(&former->process.view);

	*process = (struct kept_process){ pid, .first_time = time, .succeeded_ns = forked_ns };
	look_at(keeper, process);
	struct jit_stamp_record stamp = stamp_of(process, time);
	text_bytes(out, &stamp, sizeof(stamp));
	return NULL;
}

static bool keep(const struct kept_process *process, int fd, const char *leaf, const char *cache,
		 const struct notes *notes)
{
	const struct binary_identity identity = { BINARY_JIT, .jit = { process->key, .token = process->token } };
	OWNED(stint_error) error = fd < 0 ? NULL : cache_keep(cache, kept_name_of(&identity, leaf).text, fd);
	if (error)
		note(notes, process->view.contained || cache_is_at_fault(error) ? NOTE_WARNING : NOTE_DETAIL,
		     "the names of the code that process %d generated were not kept: %s", process->key,
		     stint_error_message(error));
	return !error;
}

static void remove_lists(const struct kept_process *process)
{
	// .NET wrote the last until version 8.
	static const char *const names[][2] = { { "perf", "map" }, { "jit", "dump" }, { "perfinfo", "map" } };
	bool is_inside = process->view.contained;
	for (size_t i = 0; i < COUNT_OF(names); i++) {
		char path[48];
		struct stat status;
		snprintf(path, sizeof(path), "%s%s-%d.%s", is_inside ? "" : "/tmp/", names[i][0], process->view.own_pid,
			 names[i][1]);
		if (!fstatat(process->view.tmp_fd, path, &status, AT_SYMLINK_NOFOLLOW) &&
		    nanoseconds(status.st_mtim) + TICK_SLACK_NS >= process->view.started_ns)
			unlinkat(process->view.tmp_fd, path, 0);
	}
}

enum pid_holder {
	NO_HOLDER,
	SAME_HOLDER,
	NEW_HOLDER,
};

static enum pid_holder holder_of(const struct kept_process *process)
{
	SCOPED(process_view) view = NO_PROCESS_VIEW;
	if (!process_view_of(process->key, &view))
		return NO_HOLDER;
	return view.started_ns <= process->view.started_ns + TICK_SLACK_NS ? SAME_HOLDER : NEW_HOLDER;
}

void jit_keeper_fill_cache(const struct jit_keeper *keeper, const char *cache, const struct notes *notes)
{
	AUTO_CLOSE int empty_fd = keeper->count ? memfd_create("empty", MFD_CLOEXEC) : -1;
	FOR_EACH(process, keeper) {
		AUTO_CLOSE int map_fd = open_map(process);
		if (process->is_heir && map_fd < 0)
			continue;
		enum pid_holder holder = holder_of(process);
		if (holder == SAME_HOLDER)
			keep(process, empty_fd, KEPT_JIT_RUNNING, cache, notes);
		// An empty map keeps a reader from taking that of another process with the same pid.
		bool is_kept = keep(process, map_fd < 0 ? empty_fd : map_fd, KEPT_JIT_MAP, cache, notes);
		is_kept &= keep(process, process->dump_fd, KEPT_JIT_DUMP, cache, notes);
		if (process->is_asked && is_kept && holder != NEW_HOLDER &&
		    (process->dump_fd >= 0 || !process->dump_inode))
			remove_lists(process);
	}
	FOR_EACH(former, &keeper->former) {
		keep(&former->process, former->map_fd < 0 ? empty_fd : former->map_fd, KEPT_JIT_MAP, cache, notes);
		keep(&former->process, former->process.dump_fd, KEPT_JIT_DUMP, cache, notes);
	}
}

void jit_keeper_end(struct jit_keeper *keeper)
{
	FOR_EACH(process, keeper)
		if (!process->is_heir)
			stint_error_free(settle_asking(keeper, process));
	node_logs_sweep_all(&keeper->logs);
}

void jit_keeper_release(struct jit_keeper *keeper)
{
	FOR_EACH(process, keeper) {
		process_view_release(&process->view);
		auto_close(&process->dump_fd);
	}
	FOR_EACH(former, &keeper->former) {
		auto_close(&former->map_fd);
		auto_close(&former->process.dump_fd);
	}
	node_logs_release(&keeper->logs);
	SET_RELEASE(&keeper->starting);
	VECTOR_RELEASE(&keeper->former);
	SET_RELEASE(keeper);
}
