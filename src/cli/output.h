// Standard output for a command that prints much: a pager and colour on a terminal, and a quiet end under `| head`.
#pragma once

#include "base/text.h"
#include "cli/flags/values.h"

struct output_flags {
	bool no_pager;
	/// CHOICE_UNSAID leaves it to the terminal and NO_COLOR.
	enum choice colour;
};

extern const struct flag output_flag_table[];

bool stdout_wants_colour(const struct output_flags *flags);

/// Whatever the command's own flags say.
void forgo_pager(void);

/// On a terminal, starts the pager and sends standard output and the messages there.
void stdout_begin(const struct output_flags *flags);

/// Waits for the user to leave the pager, if there is one. Takes the command's result, and returns it unless it only
/// says that the reader has gone.
MUST_USE struct stint_error *stdout_end(struct stint_error *error);

/// All three steps, for a short text that needs no pager.
MUST_USE struct stint_error *print_text(struct text *text);
