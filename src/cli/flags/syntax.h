// What a command takes. One constant table a command drives parsing, --no- forms, unique prefixes, help,
// the man page and completion.
#pragma once

#include "base/flag.h"
#include "base/text.h"

/// A table that ends with a zeroed flag, and where its struct is among the command's values. Commands share tables.
struct flag_group {
	const struct flag *flags;
	size_t offset;
	/// In place of a table: some of another command's flags. The loans end with a zeroed one.
	const struct command_syntax *lender;
	const struct flag_loan *loans;
	/// In place of the loans.
	bool lends_all;
};

/// What the words that are not flags stand for.
enum operand_kind {
	OPERANDS_NONE,
	/// Flags may stand between and after these two kinds.
	OPERANDS_WORDS,
	OPERANDS_FILES,
	/// The first of these ends the flags: a program to run, or one of the subcommands.
	OPERANDS_PROGRAM,
	OPERANDS_SUBCOMMAND,
};

/// ARGV starts with the command's name and ends with NULL. After an error, main() prints it and exits with a failure;
/// otherwise it exits with STATUS, which starts as 0.
typedef struct stint_error *command_function(char **argv, int *status);

struct command_syntax {
	/// The words after "stint", which for stint itself are none.
	const char *name;
	/// NULL for a subcommand that its command runs.
	command_function *run;
	const char *summary;
	/// What follows the name.
	const char *usage;
	/// Whole lines of at most 78 columns.
	const char *examples;
	/// Ends with a zeroed group. Where two flags have one name or one letter, the first has it.
	const struct flag_group *groups;
	enum operand_kind operands;
	/// What to do instead of giving operands, where perf takes some and we take none.
	const char *operand_refusal;
	/// Ends with NULL.
	const struct command_syntax *const *subcommands;
	/// The flags and subcommands that --help shows, between spaces. NULL if they all fit a screen.
	const char *everyday;
	/// More for the full help, a paragraph a line.
	const char *details;
	/// In place of that: appends it, where it follows from a list.
	void (*text_details)(struct text *out);
	/// Marks one of perf's commands that we lack, and says what to do instead.
	const char *refusal;
};

#define REFUSED_COMMAND(command, cure) (&(const struct command_syntax){ command, .refusal = (cure) })

#define FOR_EACH_SUBCOMMAND(command, syntax)                                                   \
	for (const struct command_syntax *const *at_ = (syntax)->subcommands, *command = NULL; \
	     at_ && (command = *at_); at_++)

/// The last word of its name.
const char *syntax_word(const struct command_syntax *syntax);

/// What stands between "stint" and its name.
static inline const char *syntax_gap(const struct command_syntax *syntax)
{
	return *syntax->name ? " " : "";
}

/// NULL if there are none. The result may be in BUFFER.
static inline const char *syntax_details(const struct command_syntax *syntax, struct text *buffer)
{
	if (!syntax->text_details)
		return syntax->details;
	syntax->text_details(buffer);
	return text_string(buffer);
}

struct flag_list {
	VECTOR_OF(struct flag);
};

/// Every flag of a command, each once, with its offset among the command's values.
MUST_USE struct stint_error *syntax_list_flags(const struct command_syntax *syntax, struct flag_list *flags);

/// Fails, with the nearest thing that there is, unless WORD names a subcommand that we have. WORD may be NULL.
MUST_USE struct stint_error *syntax_find_subcommand(const struct command_syntax *syntax, const char *word,
						    const struct command_syntax **out);
/// Likewise, where three letters are enough, as they are for perf.
MUST_USE struct stint_error *syntax_find_abbreviated(const struct command_syntax *syntax, const char *word,
						     const struct command_syntax **out);
