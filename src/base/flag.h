// The description of a flag, and parsers for the kinds of value that many have. With these a part of the library can
// say what flags it takes; cli/flags reads command lines.
#pragma once

#include "base/error.h"
#include "base/vector.h"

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
	const char *help;
	/// What help calls the value. Completion goes by it: see cli/help/completion.h.
	const char *value_name;
	const char *implied;
	/// The --no- form of a flag with a value cancels its earlier uses. With this, its parser gets that form
	/// instead, with no text.
	bool negatable;
	/// Marks one of perf's flags that we lack, and says what to do instead. Its --no- form is accepted.
	const char *refusal;
};

/// A flag of another command, by its name or else its letter. The borrower gives it this letter.
struct flag_loan {
	const char *name;
	char letter;
};

enum choice {
	CHOICE_UNSAID,
	CHOICE_YES,
	CHOICE_NO,
};

struct word_list {
	VECTOR_OF(char *);
};

// Each comment gives the type of the field.
flag_parser parse_switch; ///< bool
flag_parser parse_choice; ///< enum choice
flag_parser parse_level; ///< unsigned: one more for each use, as for -v
flag_parser parse_text; ///< const char *
flag_parser parse_u64; ///< uint64_t
flag_parser parse_unsigned; ///< unsigned
flag_parser parse_percent; ///< double, from 0 to 100
flag_parser parse_relative; ///< bool: relative, or else absolute
flag_parser parse_words; ///< struct word_list: adds the words between commas, without the spaces around them
flag_parser parse_nothing; ///< none: for a flag that asks for what always holds

/// Where WORD is among WORDS, in any case, or -1.
int index_of_word(const char *word, const char *const *words, size_t count);

void word_list_release(struct word_list *words);
