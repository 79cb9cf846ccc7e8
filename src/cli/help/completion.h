// Scripts that complete stint's command lines in a shell, and what the shells share.
#pragma once

#include "cli/help/help.h"

/// Each takes stint's own syntax, and covers every command.
help_writer text_bash_completion, text_zsh_completion;

/// What is offered for a flag's value, which its `value_name` decides.
enum offer {
	OFFER_NOTHING,
	/// FILE or PROGRAM
	OFFER_FILES,
	/// DIR
	OFFER_FOLDERS,
	/// EVENT
	OFFER_EVENTS,
	/// PID
	OFFER_PROCESSES,
	/// USER
	OFFER_USERS,
	/// Words in lower case, between bars.
	OFFER_CHOICES,
	/// KEYS: choices too, with commas between them.
	OFFER_KEYS,
};

enum offer flag_offer(const struct flag *flag);

/// With spaces between them.
void text_choices(struct text *out, const struct flag *flag);

/// Every flag has a --no- form, but only those that turn a default off are worth offering.
bool flag_offers_negation(const struct flag *flag);

/// The name of the shell function for a command, as in _stint_stat_record.
void text_function_name(struct text *out, const struct command_syntax *syntax);

/// Calls WRITE for a command and, once each, for those below it.
MUST_USE struct stint_error *text_each_command(struct text *out, const struct command_syntax *syntax,
					       help_writer *write);
