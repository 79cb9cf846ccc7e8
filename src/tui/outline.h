// A table as the lines that the browser lists: its rows, and under those that are unfolded, their call trees.
//
// A line is known by a hash of what it stands for, so folds outlast a zoom or a newer profile.
#pragma once

#include "profile/rows/hierarchy.h"
#include "render/report/report.h"
#include "tui/scope.h"

enum fold {
	/// There is nothing under the line.
	FOLD_NONE,
	FOLD_SHUT,
	FOLD_OPEN,
	/// So is all under it.
	FOLD_ALL_OPEN,
};

struct outline_line {
	uint64_t id;
	const struct row *row;
	/// NULL on the row's own line.
	const struct frame *frame;
	/// Of the branch that the frame begins, and what that is a share of. Zero if the frame only continues one.
	struct sum sum;
	uint64_t whole;
	/// Of the indent. For a row of a hierarchy, also the index of its key.
	uint32_t depth;
	enum fold fold;
};

struct outline {
	const struct scope *scope;
	const struct report_style *style;
	bool threshold_of_row;
	/// The style's columns without its measures.
	struct columns keys;

	/// After a change to these three, call outline_pick_rows(). Rows that lack the word, or are smaller, are left
	/// out; the others are put in order by one event of a group.
	const char *search;
	double least_percent;
	uint32_t sorting_member;

	/// The rows that are left, nested or not.
	struct hierarchy picked;
	VECTOR(struct outline_line) lines;

	bool all_open;
	SET(struct chosen_fold) folds;
	SET(struct kept_tree) trees;
	struct arena nodes;
};

/// Follows a change of the scope.
MUST_USE struct stint_error *outline_pick_rows(struct outline *outline);
MUST_USE struct stint_error *outline_fold(struct outline *outline, const struct outline_line *line, enum fold fold);
/// Rows under the threshold of call chains stay shut.
MUST_USE struct stint_error *outline_fold_all(struct outline *outline, bool open);
void outline_release(struct outline *outline);

/// Case counts only if the word has a capital letter.
bool search_finds(const char *word, const char *text);
