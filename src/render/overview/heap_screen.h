// The one screen that `stint profile --heap` prints, and the same for programs.
#pragma once

#include "profile/overview/heap_overview.h"
#include "render/overview/screen.h"

/// Each of these does for the heap what its namesake in screen.h does.
struct path_room heap_screen_path_room(const struct screen_style *style);
void text_heap_overview(struct text *out, const struct heap_overview *overview, const struct screen_style *style,
			const struct text *footer);
void text_heap_overview_json(struct text *out, const struct heap_overview *overview, const char *recording,
			     const struct strings *notes);
