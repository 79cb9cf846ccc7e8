// What a recording says about itself: its events, their ids, and its feature sections.
//
// A reader fills it from the file's header, and goes on adding to it as it meets records that describe the recording,
// which is how a pipe tells everything. So nothing may use it on another thread during reader_next(), and `events` may
// move then: keep indexes.
#pragma once

#include "base/arena.h"
#include "base/build_id.h"
#include "base/error.h"
#include "base/notes.h"
#include "base/set.h"
#include "perfdata/format.h"
#include "perfdata/heap.h"

#define NO_EVENT UINT32_MAX

enum {
	MOST_EVENTS = 1 << 16
};

/// Where the fields of fixed size are. An offset of 0 means that the field is absent.
struct sample_layout {
	/// From the start of a sample record.
	uint8_t ip, tid, time, addr, id, stream_id, cpu, period, head_size;
	/// Back from the end of any other record of the kernel's.
	struct {
		uint8_t tid, time, id, cpu, size;
	} trailer;
};

struct recorded_event {
	/// In our byte order. Fields that the file lacks are zero.
	struct perf_event_attr attr;
	/// The attr at its stored length, which may be more than ours.
	const void *whole_attr;
	uint32_t attr_size;
	struct sample_layout layout;
	VECTOR(uint64_t) ids;

	/// NULL if the recording does not say.
	const char *name, *unit;
	/// 0 if the recording does not say.
	double scale;
	/// Its samples are waits. Known once the events have been named.
	bool is_wait;
	/// Its samples are allocations, and its periods bytes. Likewise.
	bool is_heap;
	/// Its chains were written by a program, so nothing that holds for the kernel's walks holds for them. Known
	/// then too.
	bool has_given_chains;
	/// A tracepoint's format, likewise. NULL if the recording has no usable one.
	const struct trace_format *trace;

	/// The index of the group's leader; the event's own if it is in no group.
	uint32_t leader;
	/// For a leader: itself and its members, which follow it. The name is NULL for a group without one.
	uint32_t group_size;
	const char *group_name;
};

struct event_id {
	uint64_t key;
	uint32_t event;
};

struct listed_build_id {
	struct build_id id;
	const char *path;
	/// -1 for the host.
	int32_t machine_pid;
	/// PERF_RECORD_MISC_KERNEL, _USER, _GUEST_KERNEL or _GUEST_USER.
	uint16_t mode;
};

struct recording {
	/// For messages.
	const char *path;
	const struct notes *notes;
	bool piped;
	/// The writer had the other byte order. Records and attrs are turned to ours; feature bodies are not.
	bool swapped;
	/// Zeroed for the pipe format.
	struct file_header header;
	/// When the file was last written, in nanoseconds since 1970; 0 for a stream.
	uint64_t modified_ns;
	/// When it was made, likewise, if its file system tells.
	uint64_t born_ns;
	/// The owner of a file of it that was opened by name, if that is another user than this one or root; else 0.
	uint32_t stranger;
	/// The archive that it is in, or NULL.
	struct tar *archive;
	/// The file with the header, and then a directory's others, which hold nothing but records. In an archive,
	/// members.
	VECTOR(const char *) files;

	VECTOR(struct recorded_event) events;
	SET(struct event_id) ids;
	VECTOR(struct listed_build_id) build_ids;
	/// Of the records that were read so far.
	struct heap_facts heap;
	/// Use features.h.
	struct cursor features[FEATURE_BITS];
	/// For trace/format.h.
	const struct traced_kernel *traced_kernel;
	size_t events_bound;
	struct arena arena;
};

/// Adds an event, given its attr and ids as the file has them.
MUST_USE struct stint_error *recording_add_event(struct recording *recording, struct cursor attr, struct cursor ids);

/// Takes in what a record says of the recording, if anything. It must be in our byte order.
MUST_USE struct stint_error *recording_absorb(struct recording *recording, const uint8_t *record);

/// Adds an entry to the build-id table. Its path is copied.
MUST_USE struct stint_error *recording_list_build_id(struct recording *recording, struct listed_build_id entry);

/// Adds one entry of the build-id table, from what follows its record header.
MUST_USE struct stint_error *recording_add_build_id(struct recording *recording, uint16_t misc, struct cursor body);

/// The event that has this id, or NO_EVENT. A lone event has every id, and id 0 means the first event.
uint32_t recording_event_of_id(const struct recording *recording, uint64_t id);

/// Whether any event's samples have one of these PERF_SAMPLE_* fields.
bool recording_samples_have(const struct recording *recording, uint64_t fields);

/// Some samples have call chains, or copies of stacks to make them from.
static inline bool recording_has_chains(const struct recording *recording)
{
	return recording_samples_have(recording, PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_STACK_USER);
}

/// NO_EVENT if it has no allocations.
uint32_t recording_heap_event(const struct recording *recording);

void recording_release(struct recording *recording);
