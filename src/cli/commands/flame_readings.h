// How `flame` reads a recording: once for its stacks and lines, and for a page again for each further view and for the
// timeline.
#pragma once

#include "cli/named_input.h"
#include "render/flame/flame.h"

struct flame_flags {
	struct named_flags named;
	const char *output, *baseline, *folded, *title;
	bool svg;
	enum choice source, timeline;
	struct word_list source_folders;
	struct source_search search;
	/// This process has just made the recording.
	bool is_fresh;
};

/// A flame, with what it points to.
struct flame_drawing {
	struct flame flame;
	struct named_profile named;
	struct line_sums lines;
	struct path_visits path;
	struct lanes lanes;
	struct text title, facts;
	/// The first reading, which owns the binaries of them all.
	struct stream *stream;
};

static inline void add_fact(struct flame_drawing *drawing, const char *opening, const char *fact)
{
	if (fact && *fact)
		text_format(&drawing->facts, "%s%s%s", drawing->facts.count ? " · " : "", opening, fact);
}

/// FLAGS must outlive the drawing.
MUST_USE struct stint_error *read_recordings(struct flame_flags *flags, struct flame_drawing *drawing);
