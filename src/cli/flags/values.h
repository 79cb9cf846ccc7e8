// Parsers for the kinds of value that many flags have. Each comment gives the type of the field.
#pragma once

#include "cli/flags/flags.h"

enum choice {
	CHOICE_UNSAID,
	CHOICE_YES,
	CHOICE_NO,
};

struct word_list {
	VECTOR_OF(char *);
};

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

/// For the value of -t, which may be NULL.
MUST_USE struct stint_error *check_separator(const char *separator);

void word_list_release(struct word_list *words);
