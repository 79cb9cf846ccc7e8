// What the user can ask of a recording. A zeroed struct asks for the defaults.
#pragma once

#include "base/notes.h"
#include "kernel/calls/syscall_choice.h"
#include "kernel/measurement.h"

enum preference {
	PREFER_DEFAULT,
	PREFER_YES,
	PREFER_NO,
};

enum call_graph_mode {
	CALL_GRAPH_NONE,
	CALL_GRAPH_FP,
	CALL_GRAPH_DWARF,
	CALL_GRAPH_LBR,
	/// Stacks are copied as for dwarf, and unwound at once.
	CALL_GRAPH_AUTO,
};

struct call_graph {
	enum call_graph_mode mode;
	/// For dwarf and auto, and for fp. 0 is the default.
	uint32_t stack_bytes, most_frames;
};

/// How waits are seen. The last three are in order of merit.
enum wait_means {
	WAITS_OFF,
	WAITS_BEST,
	WAITS_BY_BPF,
	WAITS_BY_SWITCH,
	WAITS_BY_POLL,
};

struct wait_options {
	enum wait_means means;
	/// Shorter waits are summed by stack. 0 is the default.
	uint64_t least_ns_apart;
};

#define HEAP_PROBE_COST \
	"probes add microseconds to each malloc and free, so a loop of them runs hundreds of times slower"

struct heap_options {
	bool is_on;
	/// The mean distance between samples, in bytes. With 0 it follows the rate of allocation.
	uint64_t interval;
};

/// The highest frequency that the kernel allows.
#define HIGHEST_FREQUENCY UINT64_MAX

/// What goes into the attrs.
struct sampling_options {
	/// At most one of them.
	uint64_t frequency, period;
	bool strict_frequency, no_samples;
	struct call_graph call_graph;
	struct wait_options waits;
	struct heap_options heap;
	bool only_kernel_chains, only_user_chains;
	bool only_kernel, only_user;
	bool only_host, only_guests;
	/// PERF_SAMPLE_BRANCH_*, and masks of registers.
	uint64_t branches, interrupt_registers, user_registers;
	enum preference inherit, times, periods, data_mappings, build_ids_in_mappings, command_lines;
	bool addresses, data_sources, physical_addresses, data_page_sizes, code_page_sizes;
	bool weights, transactions, raw, cpus, identifiers, running_times, thread_counts;
	bool switches, namespaces, cgroups, no_bpf_records;
	bool per_thread, overwrite, unbuffered;
	struct event_clock {
		bool chosen;
		clockid_t id;
	} clock;
};

/// When one file ends and the next begins. Each may be off.
struct file_switching {
	bool on_request;
	uint64_t bytes, seconds;
};

static inline bool switches_files(const struct file_switching *switching)
{
	return switching->on_request || switching->bytes || switching->seconds;
}

/// Which records are not made up for what was there before the recording.
enum {
	OMIT_EXISTING_TASKS = 1 << 0,
	OMIT_EXISTING_MAPPINGS = 1 << 1,
	OMIT_EXISTING_CGROUPS = 1 << 2,
};

/// The functions whose calls are timed. They need waits to be recorded too.
struct call_options {
	/// Names or globs.
	char *const *names;
	size_t count;
	/// Unless NULL, they are sought in this file alone.
	const char *file;
	bool only_kernel;
};

struct record_options {
	struct sampling_options sampling;
	struct syscall_options syscalls;
	struct target_options target;
	struct schedule schedule;
	struct call_options calls;
	/// The workload, and our own command line for the header. Each ends with NULL; the first may be empty.
	char *const *command, *const *command_line;
	/// Unless NULL, the command gets the variables of runtime_variables.h, and these are told if that mattered.
	const struct notes *environment_notes;
	/// As for control_open(), or NULL.
	const char *control;

	/// "-" is standard output.
	const char *path;
	/// 0 for none, for no limit, and for the default size.
	unsigned compression_level;
	uint64_t most_bytes, ring_bytes;
	struct file_switching switching;
	/// Unless NULL, each of their samples asks for a switch.
	struct event_list *switch_events;
	/// Rings are left alone until one holds so many bytes, or is a quarter full.
	uint64_t least_drained_bytes;
	unsigned most_files;
	bool timestamp_in_name;
	/// How rings are shared out among threads that write a directory, or NULL.
	const char *threads;
	unsigned omitted;

	/// The build-id cache, or NULL to leave it alone.
	const char *cache;
	bool no_build_id_list, all_build_ids;

	unsigned realtime_priority;
	/// A reader follows the output as it comes. It holds two rounds back, so rounds end even if they are empty.
	bool live;
	bool show_opens;
	const struct notes *notes;
};

/// Each reads the text of a flag or of an event's term, and changes only what that gives.
MUST_USE struct stint_error *call_graph_parse(const char *text, struct call_graph *graph);
MUST_USE struct stint_error *branch_filter_parse(const char *text, uint64_t *branches);
MUST_USE struct stint_error *event_clock_parse(const char *text, struct event_clock *clock);
MUST_USE struct stint_error *schedule_parse(const char *text, struct schedule *schedule);
MUST_USE struct stint_error *wait_means_parse(const char *text, enum wait_means *means);

/// As --off-cpu takes it. Only for the three that can be chosen.
const char *wait_means_name(enum wait_means means);

/// What the kernel copies for a stack of at least this size.
MUST_USE struct stint_error *stack_size_round(uint64_t wanted, uint32_t *bytes);
