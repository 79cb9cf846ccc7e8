#include "cli/help/completion.h"

#include "base/words.h"
#include "cli/flags/values.h"
#include "profile/keys/columns.h"

enum offer flag_offer(const struct flag *flag)
{
	static const struct {
		const char *name;
		enum offer offer;
	} kinds[] = {
		{ "FILE", OFFER_FILES },   { "PROGRAM", OFFER_FILES }, { "DIR", OFFER_FOLDERS },
		{ "EVENT", OFFER_EVENTS }, { "PID", OFFER_PROCESSES }, { "USER", OFFER_USERS },
		{ "KEYS", OFFER_KEYS },
	};
	const char *name = flag->value_name ? flag->value_name : "";
	for (size_t i = 0; i < COUNT_OF(kinds); i++)
		if (starts_with(name, kinds[i].name))
			return kinds[i].offer;
	return strchr(name, '|') && !name[strspn(name, "abcdefghijklmnopqrstuvwxyz|")] ? OFFER_CHOICES : OFFER_NOTHING;
}

void text_choices(struct text *out, const struct flag *flag)
{
	if (flag_offer(flag) == OFFER_KEYS) {
		text_column_names(out);
		return;
	}
	for (const char *at = flag->value_name; *at; at++)
		text_char(out, (char)(*at == '|' ? ' ' : *at));
}

bool flag_offers_negation(const struct flag *flag)
{
	return flag->name && (flag->negatable || flag->parse == parse_choice);
}

void text_function_name(struct text *out, const struct command_syntax *syntax)
{
	text_put(out, "_stint_");
	for (const char *at = *syntax->name ? syntax->name : "itself"; *at; at++)
		text_char(out, (char)(*at == ' ' || *at == '-' ? '_' : *at));
}

struct stint_error *text_each_command(struct text *out, const struct command_syntax *syntax, help_writer *write)
{
	TRY(write(out, syntax));
	// The subcommands of kvm are stint's own.
	FOR_EACH_SUBCOMMAND(command, syntax)
		if (!command->refusal && starts_with(command->name, syntax->name))
			TRY(text_each_command(out, command, write));
	return NULL;
}
