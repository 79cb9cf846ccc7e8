#include "machine/timeline.h"

#include "binary/jit/jit_live.h"
#include "binary/jit/runtimes.h"
#include "machine/guests.h"
#include "machine/losses.h"
#include "perfdata/command_lines.h"
#include "perfdata/named_frames.h"
#include "perfdata/runtime_frames.h"

enum {
	MOST_INTERPRETERS = 1024
};

struct stint_error *timeline_map_mark(struct timeline *timeline, uint64_t address, const char *name)
{
	struct binary_identity identity = { BINARY_MARK, name, .start = address, .end = address + 1 };
	struct mapping mapping = { binaries_get(timeline->catalogue.binaries, &identity), .start = address };
	TRY_ALLOC(mapping.binary);
	return space_map(timeline->tasks.marks, 1, mapping);
}

/// So marks are named as any frame is.
static struct stint_error *map_marks(struct timeline *timeline)
{
	static const struct {
		uint64_t address;
		char name[24];
	} marks[] = {
		{ UNSURE_FRAME, UNSURE_NAME },
		{ UNKNOWN_WAKER_FRAME, UNKNOWN_WAKER_NAME },
		{ WAITING_FRAME, "[waiting]" },
		{ UNSAMPLED_RUNNING_FRAME, "[unsampled running]" },
		{ UNSAMPLED_WAIT_FRAME, "[unsampled wait]" },
		{ PREEMPTED_FRAME, "[preempted]" },
		{ SKIPPED_FRAME, SKIPPED_NAME },
		{ TRUNCATED_FRAME, TRUNCATED_NAME },
	};
	TRY_ALLOC(timeline->tasks.marks = space_new(NULL, ++timeline->host->spaces_made, 0));
	for (size_t i = 0; i < COUNT_OF(marks); i++)
		TRY(timeline_map_mark(timeline, marks[i].address, marks[i].name));
	// A hole keeps the spans that workers remember from reaching over names that are yet to come.
	TRY(space_map(timeline->tasks.marks, MOST_RUNTIME_FUNCTIONS * RUNTIME_FUNCTION_BYTES,
		      (struct mapping){ .start = FIRST_RUNTIME_FRAME }));
	return space_map(timeline->tasks.marks, NAMED_BYTES, (struct mapping){ .start = FIRST_NAMED_ADDRESS });
}

static struct stint_error *init_machine(struct timeline *timeline, struct timeline *host)
{
	timeline->host = host;
	timeline->tasks.spaces_made = &host->spaces_made;
	timeline->kernel = space_new(NULL, ++timeline->host->spaces_made, 0);
	const char *idle = strings_intern(&timeline->host->names, "swapper", strlen("swapper"));
	TRY_ALLOC(timeline->kernel && idle);
	TRY(map_marks(timeline));
	return tasks_rename(&timeline->tasks, 0, 0, idle, 0);
}

struct stint_error *timeline_init(struct timeline *timeline, const struct recording *recording,
				  struct binaries *binaries)
{
	catalogue_init(&timeline->catalogue, recording, binaries, 0);
	return init_machine(timeline, timeline);
}

struct stint_error *timeline_init_guest(struct timeline *timeline, struct timeline *host, int32_t pid)
{
	catalogue_init(&timeline->catalogue, host->catalogue.recording, host->catalogue.binaries, pid);
	return init_machine(timeline, host);
}

void timeline_release(struct timeline *timeline)
{
	guests_free(timeline->guests);
	tasks_release(&timeline->tasks);
	space_let_go(timeline->kernel);
	catalogue_release(&timeline->catalogue);
	strings_release(&timeline->names);
	SET_RELEASE(&timeline->cgroups);
	SET_RELEASE(&timeline->cause_marks);
	VECTOR_RELEASE(&timeline->interpreters);
}

bool timeline_wants(const uint8_t *record)
{
	uint32_t type = record_type(record);
	if (is_switch(type))
		return is_guest_mode(record_mode(record));
	if (type == PERF_RECORD_LOST)
		return !(record_misc(record) & MISC_LOST_NO_MAPPING);
	const uint64_t wanted = BIT(PERF_RECORD_MMAP) | BIT(PERF_RECORD_MMAP2) | BIT(PERF_RECORD_COMM) |
				BIT(PERF_RECORD_FORK) | BIT(PERF_RECORD_EXIT) | BIT(PERF_RECORD_KSYMBOL) |
				BIT(PERF_RECORD_CGROUP);
	return type < RECORD_FIRST_TOOL_TYPE
		       ? wanted & BIT(type)
		       : type == RECORD_EVENT_TYPE || type == RECORD_TIME_CONV || type == RECORD_ID_INDEX;
}

/// A module's recorded size includes its data, which since Linux 6.4 lies elsewhere, so it may reach over the next.
static uint64_t length_of_module(const struct timeline *timeline, const struct mmap_record *mmap)
{
	uint64_t after = space_find_span(timeline->kernel, mmap->start, timeline->now).last + 1;
	const struct mapping *next = space_find(timeline->kernel, after, timeline->now);
	bool is_module = next && next->start == after && binary_identity(next->binary)->kind == BINARY_MODULE;
	return is_module ? MIN(mmap->length, after - mmap->start) : mmap->length;
}

static struct stint_error *apply_mmap(struct timeline *timeline, const uint8_t *record, uint64_t time)
{
	struct mmap_record mmap;
	if (!decode_mmap(record, &mmap))
		return NULL;
	bool in_kernel =
		record_mode(record) == PERF_RECORD_MISC_KERNEL || record_mode(record) == PERF_RECORD_MISC_GUEST_KERNEL;
	struct mapping mapping;
	bool concerns_jits;
	TRY(catalogue_identify(&timeline->catalogue, &mmap, in_kernel, &mapping, &concerns_jits));
	if (!mapping.binary)
		return NULL;
	mapping.born = timeline->now;
	if (!in_kernel) {
		struct task task;
		TRY(tasks_current(&timeline->tasks, mmap.pid, mmap.tid, timeline->now, &task));
		// A guest's jitdump has the times of the guest's clock.
		if (concerns_jits && !timeline->catalogue.guest)
			TRY(jits_see_file(&timeline->catalogue.jits, &mmap, task.space, timeline->now));
		bool is_map = binary_is_jit_map(mapping.binary);
		if (is_map)
			task.space->own_map = mapping.binary;
		binary_describe_start(mapping.binary, is_map ? task.space->exec_time : time);
		return space_map(task.space, mmap.length, mapping);
	}
	if (binary_identity(mapping.binary)->kind == BINARY_KERNEL) {
		timeline->kernel_binary = mapping.binary;
		// A recorder that was not allowed to see where the kernel is writes zeros.
		mmap.length = mmap.length ? mmap.length : UINT64_MAX;
	} else {
		mmap.length = length_of_module(timeline, &mmap);
	}
	return space_map(timeline->kernel, mmap.length, mapping);
}

/// It holds from the start and in every process, since no such address is used before it is named, or for two names.
static struct stint_error *map_named_function(struct timeline *timeline, const struct ksymbol_record *symbol)
{
	struct binary_identity identity = { BINARY_NAMED_FUNCTION, symbol->name, .start = symbol->start,
					    .end = symbol->start + symbol->length };
	struct mapping mapping = { binaries_get(timeline->catalogue.binaries, &identity), .start = symbol->start };
	TRY_ALLOC(mapping.binary);
	return space_map(timeline->tasks.marks, symbol->length, mapping);
}

static struct stint_error *apply_ksymbol(struct timeline *timeline, const uint8_t *record)
{
	struct ksymbol_record symbol;
	if (!decode_ksymbol(record, &symbol))
		return NULL;
	if (is_named_address(symbol.start) && recording_has_named_frames(timeline->catalogue.recording))
		return map_named_function(timeline, &symbol);
	struct mapping mapping = { .start = symbol.start, .born = timeline->now };
	if (!(symbol.flags & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER)) {
		struct binary_identity identity = { BINARY_KERNEL_FUNCTION, symbol.name, .start = symbol.start,
						    .end = symbol.start + symbol.length };
		TRY_ALLOC(mapping.binary = binaries_get(timeline->catalogue.binaries, &identity));
	}
	return space_map(timeline->kernel, symbol.length, mapping);
}

static struct stint_error *apply_comm(struct timeline *timeline, const uint8_t *record, uint64_t time)
{
	struct comm_record comm;
	if (!decode_comm(record, &comm))
		return NULL;
	const char *name = strings_intern(&timeline->host->names, comm.name, strlen(comm.name));
	TRY_ALLOC(name);
	struct space *space = comm.exec ? tasks_find(&timeline->tasks, comm.pid, comm.tid, timeline->now).space : NULL;
	if (space) {
		TRY(space_exec(space, timeline->now));
		space->exec_time = time;
	}
	return tasks_rename(&timeline->tasks, comm.pid, comm.tid, name, timeline->now);
}

static struct stint_error *apply_task(struct timeline *timeline, const uint8_t *record, uint64_t time)
{
	struct task_record task;
	if (!decode_task(record, &task))
		return NULL;
	if (record_type(record) == PERF_RECORD_EXIT)
		return tasks_exit(&timeline->tasks, task.tid, time, timeline->now);
	struct tasks *tasks = &timeline->tasks;
	bool is_seen = !(record_misc(record) & MISC_FORK_FROM_PROC);
	TRY(tasks_fork(tasks, &task, is_seen, timeline->now));
	if (!is_seen || task.pid != task.tid || !timeline->catalogue.jits.processes.count)
		return NULL;
	return jits_see_fork(&timeline->catalogue.jits, &task,
			     tasks_find(tasks, task.parent_pid, task.parent_tid, timeline->now).space,
			     tasks_find(tasks, task.pid, task.tid, timeline->now).space, time, timeline->now);
}

static struct stint_error *apply_cgroup(struct timeline *timeline, const uint8_t *record)
{
	struct cgroup_record cgroup;
	if (!decode_cgroup(record, &cgroup))
		return NULL;
	struct cgroup_name *name = SET_ADD(&timeline->cgroups, cgroup.id);
	TRY_ALLOC(name);
	// The first name stands, so that no sample's name depends on where its window ends.
	if (!name->path)
		TRY_ALLOC(name->path = strings_intern(&timeline->names, cgroup.path, strlen(cgroup.path)));
	return NULL;
}

static struct stint_error *apply_command_line(struct timeline *timeline, const struct command_line_record *command)
{
	const char *line = strings_intern(&timeline->host->names, command->line, strlen(command->line));
	TRY_ALLOC(line);
	struct space *space = tasks_find(&timeline->tasks, command->pid, command->pid, timeline->now).space;
	return space ? space_set_command_line(space, line, timeline->now) : NULL;
}

/// It holds as a named function does.
static struct stint_error *map_runtime_function(struct timeline *timeline, const struct runtime_function *function)
{
	struct binary_identity identity = { BINARY_RUNTIME_FUNCTION, function->file, .size = RUNTIME_FUNCTION_BYTES,
					    .function = function->name, .first_line = function->first_line };
	uint64_t start = runtime_frame(function->number, 0) - 1;
	struct mapping mapping = { binaries_get(timeline->catalogue.binaries, &identity), start, start };
	TRY_ALLOC(mapping.binary);
	// The first name stands, so that no frame's name depends on where its window ends.
	return space_find(timeline->tasks.marks, start, 0)
		       ? NULL
		       : space_map(timeline->tasks.marks, RUNTIME_FUNCTION_BYTES, mapping);
}

static bool is_interpreters_path(const struct timeline *timeline, const char *path)
{
	FOR_EACH(known, &timeline->interpreters)
		if (!strcmp(*known, path))
			return true;
	return false;
}

bool timeline_is_interpreter(const struct timeline *timeline, const struct binary *binary)
{
	const struct binary_identity *identity = binary_identity(binary);
	return identity->kind == BINARY_FILE && is_interpreters_path(timeline, identity->path);
}

static struct stint_error *add_interpreter(struct timeline *timeline, const char *path)
{
	if (timeline->interpreters.count == MOST_INTERPRETERS || is_interpreters_path(timeline, path))
		return NULL;
	path = strings_intern(&timeline->names, path, strlen(path));
	return path && VECTOR_PUSH(&timeline->interpreters, path) ? NULL : error_no_memory();
}

static struct stint_error *apply_own_record(struct timeline *timeline, const uint8_t *record)
{
	struct runtime_function function;
	if (decode_runtime_function(record, &function))
		return map_runtime_function(timeline, &function);
	const char *interpreter;
	if (decode_interpreter(record, &interpreter))
		return add_interpreter(timeline, interpreter);
	struct command_line_record command;
	if (decode_command_line(record, &command))
		return apply_command_line(timeline, &command);
	struct file_stamp file;
	struct jit_stamp jit;
	if (decode_file_stamp(record, &file))
		return catalogue_stamp(&timeline->catalogue, &file);
	return decode_jit_stamp(record, &jit) ? jits_stamp(&timeline->catalogue.jits, &jit) : NULL;
}

static struct stint_error *next_moment(struct timeline *timeline)
{
	if (++timeline->now == UINT32_MAX)
		return error_new(STINT_ERROR_LIMIT, "the recording has more than the limit of %u side-band records",
				 UINT32_MAX - 1);
	return NULL;
}

struct stint_error *timeline_apply_code(struct timeline *timeline, uint64_t *time)
{
	TRY(next_moment(timeline));
	return jits_advance(&timeline->catalogue.jits, timeline->now, time);
}

struct stint_error *timeline_apply(struct timeline *timeline, const uint8_t *record, uint64_t time)
{
	TRY(next_moment(timeline));
	uint32_t type = record_type(record);
	if (type < RECORD_FIRST_TOOL_TYPE ? is_guest_mode(record_mode(record)) : type == RECORD_ID_INDEX)
		return guests_apply(timeline, record, time);
	return timeline_change(timeline, record, time);
}

struct stint_error *timeline_change(struct timeline *timeline, const uint8_t *record, uint64_t time)
{
	switch (record_type(record)) {
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		return apply_mmap(timeline, record, time);
	case PERF_RECORD_KSYMBOL:
		return apply_ksymbol(timeline, record);
	case PERF_RECORD_COMM:
		return apply_comm(timeline, record, time);
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		return apply_task(timeline, record, time);
	case PERF_RECORD_CGROUP:
		return apply_cgroup(timeline, record);
	case PERF_RECORD_LOST:
		return losses_apply(&timeline->tasks, timeline->catalogue.binaries, record_misc(record), timeline->now);
	case RECORD_TIME_CONV:
		decode_cycle_clock(record, &timeline->catalogue.jits.cycles);
		return NULL;
	default:
		return apply_own_record(timeline, record);
	}
}

struct stint_error *timeline_retire_threads(struct timeline *timeline, uint64_t time)
{
	TRY(tasks_retire(&timeline->tasks, time, timeline->now));
	return timeline->guests ? guests_retire_threads(timeline->guests, time, timeline->now) : NULL;
}

void timeline_advance_horizon(struct timeline *timeline, uint64_t time)
{
	timeline->tasks.horizon = timeline->now;
	tasks_forget_exited(&timeline->tasks, time);
	if (timeline->guests)
		guests_advance_horizon(timeline->guests, time);
}

const char *timeline_cgroup(const struct timeline *timeline, uint64_t id)
{
	const struct cgroup_name *name = SET_FIND(&timeline->cgroups, id);
	return name ? name->path : NULL;
}
