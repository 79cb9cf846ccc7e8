// Which flag each setting of ~/.perfconfig stands for. flags_parse() puts those before the command line's own.
#pragma once

#include "cli/config.h"
#include "cli/flags/syntax.h"

struct setting_rule {
	const char *setting;
	/// Whose it is, between commas. stint's own flags are those of "stint".
	const char *commands;
	/// As it would be typed, without a value. With neither this nor `parse`, nothing follows from the rule.
	const char *flag;
	/// The value that asks for the flag; YES and NO stand for all their spellings. NULL passes the value on to it.
	const char *when;
	/// In place of a flag, for a default that none sets alone: the field among the command's values.
	flag_parser *parse;
	size_t offset;
	/// The value is a path, which may begin with ~/.
	bool is_path;
	/// The value is run, or is a server whose files are trusted, so it is not taken from another user's file.
	bool is_program;
};

/// What the settings ask of a command. TEXT lives as long as the process, or is NULL.
typedef struct stint_error *rule_taker(void *context, const struct setting_rule *rule, const char *text);

/// A file that cannot be read gives one warning, and no settings. A bad value is an error.
MUST_USE struct stint_error *settings_apply(const struct command_syntax *syntax, rule_taker *take, void *context);

/// Whether pager.COMMAND is off.
MUST_USE struct stint_error *settings_forgo_pager(const char *command, bool *off);

bool setting_is_used(const char *name);
/// Appends their names, between commas.
void text_used_settings(struct text *out);
