// Reads a recording, and prints the screen of `stint profile`.
#pragma once

#include "cli/flags/input_flags.h"
#include "cli/output.h"
#include "record/options.h"
#include "render/overview/screen.h"

#include <pthread.h>

/// What would be printed as notes is kept for the screen, each once.
struct remarks {
	struct notes notes;
	/// Lesser notes are dropped.
	enum note_level least;
	pthread_mutex_t lock;
	struct strings kept;
};

/// It must not move afterwards.
void remarks_init(struct remarks *remarks, enum note_level least);
void remarks_release(struct remarks *remarks);

/// Under their heading, if there are any.
void text_remarks(struct text *out, const struct remarks *remarks, const struct screen_style *style);

struct screen_style style_of_stdout(const struct output_flags *flags);

struct screen_flags {
	struct input_flags input;
	struct sample_flags samples;
	struct output_flags output;
	struct heap_options heap;
	bool json;
};

/// IS_FRESH says that the recorder has just told what it lost, and that the flame graph is yet to be written.
MUST_USE struct stint_error *print_screen(struct screen_flags *flags, bool is_fresh, struct remarks *remarks);
