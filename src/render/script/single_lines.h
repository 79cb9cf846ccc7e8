// The ways of `script` in which a line depends on those before it, or needs what only one thread may use. They take the
// lines one by one, so that the common path knows nothing of them.
#pragma once

#include "render/script/place_code.h"
#include "render/script/script_line.h"

#define FIELDS_OF_SINGLE_LINES (FIELD_INSTRUCTION | FIELD_INSTRUCTION_LENGTH | FIELD_SOURCE_CODE | FIELD_METRIC)

/// Set the first three members, and zero the rest.
struct single_lines {
	struct script_plan *plan;
	struct walk *walk;
	int fd;
	struct script_worker *worker;
	struct text out;
	/// What waits for each of the options' event files.
	VECTOR(struct text) event_texts;
	struct place_code code;
	/// The line of source that each thread showed last.
	SET(struct shown_source {
		int32_t key;
		const struct source_line *line;
	}) shown;
	/// By event: what it counted in the group's reading that is in hand.
	VECTOR(uint64_t) periods;
	/// Looks for where a chain is to stop, apart from the walk and its counts.
	struct walker scout;
};

bool needs_single_lines(const struct script_plan *plan);

/// Prints the walk's window.
MUST_USE struct stint_error *write_single_lines(struct single_lines *lines);

void single_lines_release(struct single_lines *lines);
