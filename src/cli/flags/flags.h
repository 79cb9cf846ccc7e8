// Parses command lines, in perf's manner.
#pragma once

#include "cli/flags/syntax.h"

/// Fills VALUES from the user's settings, and then from ARGV, which starts with the command's name and ends with NULL.
/// For -h, --help, --help-all, --list-opts and --list-cmds it prints what they ask for, and exits. OPERANDS, which may
/// be NULL, gets the other words, up to a NULL. Those that flags may follow are moved together in ARGV.
MUST_USE struct stint_error *flags_parse(const struct command_syntax *syntax, char **argv, void *values,
					 char ***operands);

/// Every command that is parsed from now on starts with so many uses of -v.
void flags_add_verbosity(unsigned levels);
