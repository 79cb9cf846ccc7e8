// The flags that the commands which read a recording share: which one, where its binaries are, and which samples.
#pragma once

#include "binary/dwarf/source.h"
#include "cli/flags/values.h"
#include "cli/owner.h"
#include "profile/keys/fields.h"
#include "profile/rows/rows.h"
#include "stream/stream.h"

struct input_flags {
	const char *path;
	unsigned verbosity;
	bool quiet, force;
	/// Unless NULL, the path is a pipe from a recorder in this process, and this says how to open the files that it
	/// holds.
	const struct binary_search *live;
	/// Unless NULL, notes go here instead of being printed.
	const struct notes *notes;
	/// Standard input is for another flag.
	bool stdin_is_taken;
};

extern const struct flag input_flag_table[];

/// Without -i, it is default_input().
const char *input_path(const struct input_flags *flags);
const struct notes *input_notes(const struct input_flags *flags);

/// This and input_open_stream() check the recording's owner.
MUST_USE struct stint_error *input_open_reader(const struct input_flags *flags, struct reader **out);

/// For a const char *. A mistyped path would otherwise only show as missing names.
flag_parser parse_existing_path;

/// For a struct word_list. A word such as file://LIST stands for the lines of that file.
flag_parser parse_names;

/// Rows of a table, for a struct guest_files at this offset.
#define GUEST_FLAGS(offset)                                                                                   \
	GUEST_FLAG(offset, mount, "Look for each guest's files under DIR/PID", "DIR"),                        \
		GUEST_FLAG(offset, kallsyms, "Name a guest's kernel from this list", "FILE"),                 \
		GUEST_FLAG(offset, modules, "Place a guest's modules by this copy of /proc/modules", "FILE"), \
		GUEST_FLAG(offset, vmlinux, "Name a guest's kernel from this image", "FILE")
#define GUEST_FLAG(offset, name, ...)                                                                                 \
	{                                                                                                             \
		0, "guest" #name, VALUE_REQUIRED, parse_existing_path, (offset) + offsetof(struct guest_files, name), \
			__VA_ARGS__                                                                                   \
	}

struct sample_flags {
	const char *symfs, *kallsyms, *vmlinux;
	struct guest_files guests;
	enum choice demangle, inlines;
	bool full_source_paths, ignores_vmlinux, demangles_kernel, branch_history;
	struct event_switches switches;
	const struct view *view;
	struct call_choice calls;
	bool wakers, objects, interpreter_frames;
	unsigned workers;
	/// Plus one, so that 0 can mean no limit.
	unsigned most_frames;
	bool header, header_only, topology, nanoseconds;

	struct word_list comms, files, symbols;
	const char *times;
	bool relative_times;
	struct filter filter;
	/// What --tid means to a view that has an anchor.
	int32_t anchor;

	const char *weight;
	struct trace_choice weight_field;
};

extern const struct flag sample_flag_table[];
/// For a struct sample_flags too, in the commands that can show each event by itself.
extern const struct flag switch_flag_table[];

/// A row for the commands that sum samples, for a struct sample_flags at this offset.
#define WEIGHT_FLAG(offset)                                                                                \
	{                                                                                                  \
		0, "weight", VALUE_REQUIRED, parse_text, (offset) + offsetof(struct sample_flags, weight), \
			"Weigh each sample by this field of its tracepoint, such as bytes", "FIELD"        \
	}

/// For struct collect_options, once the stream is open.
static inline const struct trace_choice *input_weight(const struct sample_flags *flags)
{
	return flags->weight ? &flags->weight_field : NULL;
}

/// Opens the recording, and completes the filter and the weight for it. FLAGS must outlive the stream.
MUST_USE struct stint_error *input_open_stream(const struct input_flags *input, struct sample_flags *flags,
					       struct stream **out);

/// Whether any flag speaks of the header, for the commands that print none.
static inline bool input_asks_for_header(const struct sample_flags *flags)
{
	return flags->header || flags->header_only || flags->topology;
}

/// Of enum wait_need.
static inline unsigned input_cause_frames(const struct sample_flags *flags)
{
	return (flags->wakers ? NEEDS_WAKERS : 0) | (flags->objects ? NEEDS_OBJECTS : 0);
}

static inline size_t input_most_frames(const struct sample_flags *flags)
{
	return flags->most_frames ? flags->most_frames - 1 : SIZE_MAX;
}

/// Of enum source_detail, for a view that does or does not show call chains and lines.
static inline unsigned input_source(const struct sample_flags *flags, bool chains, bool lines)
{
	return (chains && flags->inlines != CHOICE_NO ? SOURCE_INLINES : 0) | (lines ? SOURCE_LINES : 0) |
	       (lines && flags->full_source_paths ? SOURCE_FULL_PATHS : 0);
}

/// What --group means. Asked for, it puts all events side by side if the recording has no group.
enum grouping grouping_for(enum choice group, const struct recording *recording);

void sample_flags_release(struct sample_flags *flags);
