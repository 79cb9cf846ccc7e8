// The one screen that `stint profile` prints, and the same for programs.
//
// It fits the terminal, or COLUMNS and LINES, or else 80 by 40, and the smallest rows go first. Hot functions and paths
// are left out if running is under 1% of the time that is not idle.
#pragma once

#include "profile/overview/overview.h"

struct screen_style {
	size_t columns, rows;
	bool colour;
};

/// For overview_build(), so that no two rows are cut to the same text.
struct path_room screen_path_room(const struct screen_style *style);

/// Leaves out the least rows until it fits above FOOTER, which it then appends.
void text_overview(struct text *out, const struct overview *overview, const struct screen_style *style,
		   const struct text *footer);

/// The title of a part of the screen, after an empty line.
void text_heading(struct text *out, const char *heading, bool colour);

/// Ends a line that has reached COLUMN, and goes on at that column.
void text_wrapped(struct text *out, const char *words, size_t column, const struct screen_style *style);

/// A note, indented and wrapped.
void text_remark(struct text *out, const char *words, const struct screen_style *style);

/// One object on one line. docs/hot-path.md describes it.
void text_overview_json(struct text *out, const struct overview *overview, const char *recording,
			const struct strings *notes);
