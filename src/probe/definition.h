// Probes as the kernel takes them: the lines of kprobe_events and uprobe_events. Nothing here changes the kernel.
#pragma once

#include "binary/sites/markers.h"
#include "probe/target.h"

struct probe_definition {
	const char *group, *event;
	bool is_return;
	/// Of the program, or NULL for the kernel.
	const char *path;
	/// In the file or the kernel: 0x1240, 0x1291(0x3032), _text+4096, ext4:ext4_sync_fs+0.
	const char *place;
	VECTOR(struct fetch) arguments;
	/// What the user wrote for it, and which of the user's probes that is.
	const char *typed;
	size_t request;
};

/// A zeroed one is empty.
struct probe_definitions {
	VECTOR_OF(struct probe_definition);
	size_t requests;
	struct arena arena;
};

void probe_definitions_release(struct probe_definitions *definitions);

/// Adds one for each place that a probe in perf's syntax means. Their texts live as long as the target too.
MUST_USE struct stint_error *probe_define(struct probe_target *target, const char *text,
					  struct probe_definitions *definitions);

/// Adds one for each of MARKERS that fits two globs. An argument that a probe cannot read is left out, with a note.
MUST_USE struct stint_error *probe_define_markers(const struct markers *markers, const char *provider, const char *name,
						  const struct notes *notes, struct probe_definitions *definitions);

/// Fails with the nearest names. WHERE says what was searched.
MAKES_ERROR struct stint_error *probe_unknown_marker(const struct markers *markers, const char *provider,
						     const char *name, const char *where);

/// Its line, with PATH for the program's and no newline.
void text_probe_definition(struct text *out, const struct probe_definition *definition, const char *path);
/// The end of that: each argument, after a space.
void text_probe_arguments(struct text *out, const struct probe_definition *definition);

/// How many of their first arguments have the same names and types. Only if all do can they be one event.
size_t probe_common_arguments(const struct probe_definition *a, const struct probe_definition *b);
