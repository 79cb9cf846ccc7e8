// Runs the browser: whether to, its flags, and the loop that feeds it keys.
#pragma once

#include "cli/output.h"
#include "tui/browser.h"

/// For an enum choice: --tui is yes, and --stdio is no.
extern const struct flag browser_flag_table[];
flag_parser parse_stdio;

/// Settles CHOICE_UNSAID by the terminal. TEXT_FLAG, unless it is NULL, names a flag that was given and
/// only makes sense for text. From a yes on, notes are kept for the browser to show.
MUST_USE struct stint_error *browser_decide(enum choice choice, const char *text_flag, bool *wanted);

/// Zero it, and give it interrupts_begin()'s descriptor.
struct terminal {
	int interrupts;
	/// Both are NULL until terminal_open(), without which terminal_wait() only waits.
	struct screen *screen;
	struct browser *browser;
	int fd;
	/// The user has left, or a signal or the terminal's end has come.
	bool is_done;
};

/// If the browser cannot run and CHOICE is not yes, this says why in a note and leaves the terminal unopened.
MUST_USE struct stint_error *terminal_open(struct terminal *terminal, const struct browser_options *options,
					   const struct output_flags *output, enum choice choice);

/// Serves keys and signals until it is done, or FD, which may be -1, is readable.
MUST_USE struct stint_error *terminal_wait(struct terminal *terminal, int fd);

/// Draws the browser as it is now.
MUST_USE struct stint_error *terminal_draw(struct terminal *terminal);

/// Gives the terminal back, and prints the notes that were kept.
void terminal_release(struct terminal *terminal);

/// Browses one profile until the user leaves, from the code of FIRST unless that is NULL. SHOWN is false if the caller
/// is to print text instead.
MUST_USE struct stint_error *browse(const struct browser_options *options, const struct profile *profile,
				    const struct sampled_function *first, const struct output_flags *output,
				    enum choice choice, bool *shown);
