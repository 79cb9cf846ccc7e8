// Command lines, in perf's manner. One constant table a command drives parsing, --no- forms, unique prefixes and help.
#pragma once

#include "base/error.h"

enum flag_value {
	VALUE_NONE,
	/// -xV, -x V, --name=V or --name V.
	VALUE_REQUIRED,
	/// Optional: -xV or --name=V only.
	VALUE_ATTACHED,
	/// Optional: attached, or the next word unless that starts with a dash.
	VALUE_UNLESS_DASH,
};

/// One appearance of a flag on a command line.
struct flag_use {
	const struct flag *flag;
	/// The value; if it was left out, the flag's `implied` one, or NULL. It lives as long as the process.
	const char *text;
	/// It was given as --no-NAME, or as --NAME for a flag that is called no-NAME.
	bool negated;
};

/// Stores the value in FIELD. The flag's name is put before the message of an error.
typedef struct stint_error *flag_parser(const struct flag_use *use, void *field);

struct flag {
	char letter;
	const char *name;
	enum flag_value value;
	flag_parser *parse;
	/// Where the field is, in the struct that the table describes.
	size_t offset;
	/// NULL hides the flag, as for another spelling.
	const char *help;
	/// What help calls the value.
	const char *value_name;
	const char *implied;
	/// A flag with a value has a --no- form only if this is set. Its parser then gets no text.
	bool negatable;
	/// Marks one of perf's flags that we lack, and says what to do instead.
	const char *refusal;
};

/// A table that ends with a zeroed flag, and where its struct is among the command's values. Commands share tables.
struct flag_group {
	const struct flag *flags;
	size_t offset;
};

struct command_syntax {
	const char *name;
	/// What help prints before the flags: usage, then examples.
	const char *usage;
	/// Ends with a zeroed group.
	const struct flag_group *groups;
	/// The first word that is not a flag begins the operands. Without this, such a word is an error.
	bool takes_operands;
};

/// Fills VALUES from ARGV, which starts with the command's name and ends with NULL. For -h and --help it prints help
/// and exits. OPERANDS gets the rest of ARGV, and may be NULL.
MUST_USE struct stint_error *flags_parse(const struct command_syntax *syntax, char **argv, void *values,
					 char ***operands);
