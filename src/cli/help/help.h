// A command's syntax as text for a terminal.
#pragma once

#include "base/text.h"
#include "cli/flags/syntax.h"

typedef struct stint_error *help_writer(struct text *out, const struct command_syntax *syntax);

/// One screen: examples, and the everyday flags.
help_writer text_short_help;
/// Every flag and subcommand, those of perf's that are refused too.
help_writer text_full_help;
/// On one line, as the completion that comes with perf asks for them.
help_writer text_flag_names, text_subcommand_names;

MUST_USE struct stint_error *print_help(help_writer *write, const struct command_syntax *syntax);

/// As in "-e, --event", and what follows that, as in " EVENT" or "[=LEVEL]".
void text_flag_spellings(struct text *out, const struct flag *flag);
void text_flag_value(struct text *out, const struct flag *flag);

/// Without the dashes: no-children for children, and inherit for no-inherit.
void text_negated_name(struct text *out, const struct flag *flag);

/// As in stint-record. A subcommand is on its command's page.
void text_page_name(struct text *out, const struct command_syntax *syntax);

/// How every command takes its flags.
extern const char flag_rules[];
