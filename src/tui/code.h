// What the view of annotated code keeps.
#pragma once

#include "render/report/arrows.h"
#include "render/report/listing.h"
#include "tui/scroller.h"

/// A function, and where the user is in it.
struct code_place {
	struct binary *binary;
	const struct symbol *symbol;
	struct scroller scroller;
};

/// A zeroed one is empty.
struct code_view {
	/// The last is shown. The others are where jumps and calls were followed from.
	VECTOR(struct code_place) places;
	/// Of the scope, while the view is not stale.
	struct sampled_functions functions;

	struct annotation annotation;
	struct arrows arrows;
	/// For each of the annotation's events, the sum of all functions.
	VECTOR(struct sum) wholes;

	struct listing_style style;
	struct text search;
	bool hides_arrows, hides_places, shows_offsets;
	/// The cursor has leapt, and is to be shown in the middle.
	bool has_leapt;
	/// The browser began here.
	bool is_first;
};

void code_view_release(struct code_view *code);
