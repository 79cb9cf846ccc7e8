// libstint: read a recording, write one, and count or sample a region of your own code.
// Build with `pkg-config --cflags --libs libstint`. A program keeps working with every later release.
//
// Failure. A function that can fail returns NULL, or an error to free (stint/error.h). A failed open gives a NULL
// object, and every close accepts NULL. The library never prints, exits, or changes a signal's handler or a limit.
//
// Structs that you fill in begin with their size. Zero one, set `size` to its sizeof, and set what you need: zero is
// each member's default. A library that is older than your header refuses a member that it lacks, unless that is zero.
// A pointer to options may be NULL. Nothing that you pass is used after the call, except a note handler's context.
//
// Structs that the library hands out may gain members at their end and bits in their flags.
//
// Threads. Objects share nothing, so each thread may use its own at any time. An object may pass between threads, but
// only one at a time may use it. No function is for a signal handler or may be cancelled, and a forked child must leave
// its parent's objects alone. Only a sampler starts threads; they block all signals.
#pragma once

#include "error.h"

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/// Of the library that is running, as in "0.1.0".
STINT_PUBLIC const char *stint_version(void);

enum stint_note_level {
	/// Worth knowing; the result is whole.
	STINT_NOTE_INFO = 1,
	/// The result is less than whole, or in doubt: the file or stacks were cut short, samples were lost, or names
	/// are missing.
	STINT_NOTE_WARNING,
};

/// Is told what falls short of failure, and must not use the object that tells it. Until that is closed, any thread
/// may call it, but never two at once for one object. MESSAGE lasts for the call, and may quote names unescaped.
typedef void stint_note_handler(void *context, enum stint_note_level level, const char *message);

// Reading

enum stint_reader_flag {
	/// Give inlined functions frames of their own. This and the next read debug information, which takes time.
	STINT_READ_INLINES = 1 << 0,
	/// Fill in `source_file` and `line`.
	STINT_READ_LINES = 1 << 1,
};

struct stint_reader_options {
	size_t size;
	/// Of enum stint_reader_flag.
	unsigned flags;
	/// A folder to put before the path of each binary, as for --symfs.
	const char *symfs;
	stint_note_handler *on_note;
	void *note_context;
};

enum stint_frame_flag {
	STINT_FRAME_KERNEL = 1 << 0,
	/// It was inlined into its caller, whose address and file it has.
	STINT_FRAME_INLINED = 1 << 1,
};

/// A string is NULL if it is unknown. Names come from the recording and its binaries, and may hold any bytes.
struct stint_frame {
	/// NULL after the outermost.
	const struct stint_frame *caller;
	/// Demangled, without parameters. One in brackets may be a mark: [truncated] ends a stack that is not whole,
	/// and [skipped] stands where callers may be missing.
	const char *function;
	/// The path of the binary, or a name such as [kernel.kallsyms].
	const char *file;
	const char *source_file;
	/// As it was at run time. A caller's lies in the call or just after it.
	uint64_t address;
	/// 0 if it is unknown.
	uint32_t line;
	/// Of enum stint_frame_flag.
	unsigned flags;
};

enum stint_field_kind {
	/// An integer or a pointer, in `number`.
	STINT_FIELD_NUMBER,
	STINT_FIELD_STRING,
	STINT_FIELD_ARRAY,
};

enum stint_field_flag {
	/// Cast the number, or each element, to int64_t.
	STINT_FIELD_SIGNED = 1 << 0,
};

/// One of a tracepoint's values. The members that its kind does not use are zero.
struct stint_field {
	/// NULL after the last.
	const struct stint_field *next;
	/// As the tracepoint's `format` file has it.
	const char *name;
	/// An enum stint_field_kind.
	unsigned kind;
	/// Of enum stint_field_flag.
	unsigned flags;
	uint64_t number;
	/// Unlike a name, it lasts only as long as the sample.
	const char *string;
	const uint64_t *elements;
	size_t element_count;
};

enum stint_thread_state {
	STINT_THREAD_RUNNING,
	/// It slept, or waited for a lock or a device.
	STINT_THREAD_BLOCKED,
	/// It could have run, but had no CPU.
	STINT_THREAD_PREEMPTED,
};

enum stint_waker_kind {
	STINT_WAKER_THREAD = 1,
	STINT_WAKER_TIMER,
	STINT_WAKER_INTERRUPT,
};

/// Who ended a wait.
struct stint_waker {
	/// The innermost frame of its stack, or NULL.
	const struct stint_frame *leaf;
	/// As `report --sort waker` shows it.
	const char *name;
	/// An enum stint_waker_kind. There may be more in later releases.
	unsigned kind;
	/// Of a thread, or 0.
	int32_t pid, tid;
};

enum stint_object_kind {
	STINT_OBJECT_FILE = 1,
	STINT_OBJECT_SOCKET,
	STINT_OBJECT_PIPE,
	STINT_OBJECT_LOCK,
	STINT_OBJECT_CHILD,
	STINT_OBJECT_TIMER,
	STINT_OBJECT_PAGE_FAULT,
	/// Any other system call.
	STINT_OBJECT_CALL,
	/// Python's global interpreter lock. The waker is the thread that held it.
	STINT_OBJECT_GIL,
};

/// What a thread waited on.
struct stint_object {
	/// As `report --sort on` shows it.
	const char *name;
	/// A pipe's inode, the address of a lock or a fault, or the id of a child or a joined thread. Otherwise 0.
	uint64_t number;
	/// An enum stint_object_kind. There may be more in later releases.
	unsigned kind;
};

struct stint_sample {
	/// The innermost frame, which every sample has.
	const struct stint_frame *leaf;
	/// As `stint evlist` names it.
	const char *event;
	/// NULL if it is unknown.
	const char *thread_name;
	/// On the recording's clock, or 0.
	uint64_t time_ns;
	/// How much of the event it stands for: nanoseconds for a clock or a wait.
	uint64_t period;
	/// Each is -1 if it was not recorded.
	int32_t pid, tid, cpu;
	/// An enum stint_thread_state. Only a wait is not running.
	unsigned state;
	/// The first of a tracepoint's own fields, or NULL.
	const struct stint_field *fields;
	/// What `record -W` and `-d` add: the cost of an access, and its address. Each is 0 if it was not recorded.
	uint64_t weight, data_address;
	/// In a virtual machine, its hypervisor's pid, and the VCPU or -1. On the host they are 0 and -1.
	int32_t machine_pid, vcpu;
	/// Of a wait. Each is NULL if the recording does not tell.
	const struct stint_waker *waker;
	const struct stint_object *object;
};

struct stint_reader;

/// Opens whatever `stint report` opens; "-" is standard input. It asks no server for names.
STINT_FALLIBLE struct stint_error *stint_reader_open(const char *path, const struct stint_reader_options *options,
						     struct stint_reader **reader);

/// Gives the next sample in order of time, or NULL after the last. The sample and what it points to last until the
/// next call, and their names until the reader is closed. After an error it can only be closed.
STINT_FALLIBLE struct stint_error *stint_reader_next(struct stint_reader *reader, const struct stint_sample **sample);

STINT_PUBLIC void stint_reader_close(struct stint_reader *reader);

// Writing

struct stint_writer_options {
	size_t size;
	/// What the samples are of: any name. The default is cpu-clock. Its periods are nanoseconds, as are
	/// task-clock's; those of other events are counts.
	const char *event;
};

/// Where a process has the code of a binary, as a line of /proc/PID/maps tells it.
struct stint_mapping {
	size_t size;
	/// Absolute. If the file is there, its build id is stored.
	const char *path;
	int32_t pid;
	uint64_t address, length, file_offset;
};

struct stint_new_sample {
	size_t size;
	/// From 1 to 4,000 frames, the innermost first. A frame is functions[i], or else addresses[i] in a mapping; a
	/// caller's is its return address. One of the arrays may be NULL. Names have 1 to 4,000 bytes.
	size_t depth;
	const char *const *functions;
	const uint64_t *addresses;
	/// NULL leaves the thread's name as it was.
	const char *thread_name;
	/// A tid of 0 means the pid.
	int32_t pid, tid;
	/// No earlier than that of the sample before.
	uint64_t time_ns;
	/// 0 means 1.
	uint64_t period;
};

struct stint_writer;

/// What was at PATH becomes PATH.old; it fails if another run is writing that. "-" is standard output; as with any
/// write, a closed pipe raises SIGPIPE.
STINT_FALLIBLE struct stint_error *stint_writer_open(const char *path, const struct stint_writer_options *options,
						     struct stint_writer **writer);

/// The mapping holds for the samples that follow. After STINT_ERROR_USAGE or STINT_ERROR_LIMIT from this function or
/// the next, the writer can go on without what was refused.
STINT_FALLIBLE struct stint_error *stint_writer_add_mapping(struct stint_writer *writer,
							    const struct stint_mapping *mapping);
STINT_FALLIBLE struct stint_error *stint_writer_add_sample(struct stint_writer *writer,
							   const struct stint_new_sample *sample);

/// Completes the recording, and frees the writer even if that fails.
STINT_FALLIBLE struct stint_error *stint_writer_close(struct stint_writer *writer);

// Counting and sampling a region
//
// Both measure the thread that opens them, and the threads and processes that it starts from then on. They open
// stopped, and may be started and stopped any number of times. EVENTS is as for -e, such as "task-clock,page-faults".
// For a user from whom the kernel is hidden they measure user space, and the events' names gain the modifier u.

enum stint_region_flag {
	/// Also the other threads that the process has already, and what they start.
	STINT_ALL_THREADS = 1 << 0,
};

struct stint_counter_options {
	size_t size;
	/// Of enum stint_region_flag.
	unsigned flags;
	stint_note_handler *on_note;
	void *note_context;
};

/// An event's total over all the times that the counter ran.
struct stint_count {
	/// That of the next event, or NULL. On a machine with several kinds of core, an event's count is their sum.
	const struct stint_count *next;
	const char *event;
	/// As counted, not scaled. The clocks count nanoseconds.
	uint64_t value;
	/// If it was running for less than it was enabled, it took turns with other events, and `value` is too low.
	uint64_t enabled_ns, running_ns;
};

struct stint_counter;

/// Fails with STINT_ERROR_UNSUPPORTED if this machine cannot count one of the events.
STINT_FALLIBLE struct stint_error *stint_counter_open(const char *events, const struct stint_counter_options *options,
						      struct stint_counter **counter);
STINT_FALLIBLE struct stint_error *stint_counter_start(struct stint_counter *counter);
STINT_FALLIBLE struct stint_error *stint_counter_stop(struct stint_counter *counter);

/// Gives the first event's count, whether it runs or not. The counts last until the next read or the close.
STINT_FALLIBLE struct stint_error *stint_counter_read(struct stint_counter *counter, const struct stint_count **counts);

STINT_PUBLIC void stint_counter_close(struct stint_counter *counter);

struct stint_sampler_options {
	size_t size;
	/// Of enum stint_region_flag.
	unsigned flags;
	/// Samples a second, as for -F.
	unsigned frequency;
	/// The default is cycles, or cpu-clock on a machine that lacks them.
	const char *events;
	stint_note_handler *on_note;
	void *note_context;
};

struct stint_sampler;

/// Begins a recording with whole stacks, as `stint record --call-graph auto` makes. PATH is as for a writer.
STINT_FALLIBLE struct stint_error *stint_sampler_open(const char *path, const struct stint_sampler_options *options,
						      struct stint_sampler **sampler);
STINT_FALLIBLE struct stint_error *stint_sampler_start(struct stint_sampler *sampler);
STINT_FALLIBLE struct stint_error *stint_sampler_stop(struct stint_sampler *sampler);

/// Stops it, completes the recording, and frees the sampler even if that fails.
STINT_FALLIBLE struct stint_error *stint_sampler_close(struct stint_sampler *sampler);

#ifdef __cplusplus
}
#endif
