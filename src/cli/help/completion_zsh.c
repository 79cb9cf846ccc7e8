// For zsh, each command is a function that calls _arguments.
#include "cli/help/completion.h"

static const char opening[] = "#compdef stint\n"
			      "# Completion for zsh, made by `stint help --format zsh`.\n"
			      "\n"
			      "_stint_events() {\n"
			      "\tlocal -a events expl\n"
			      "\tevents=(${=\"$(_call_program events ${(q)stint_program} list --raw-dump)\"})\n"
			      "\tcompset -P '*,'\n"
			      "\t_wanted events expl event compadd -a events\n"
			      "}\n";

/// Works both as a file in $fpath and when it is sourced.
static const char closing[] = "\n"
			      "_stint() {\n"
			      "\tlocal stint_program=${(Q)words[1]}\n"
			      "\t_stint_itself\n"
			      "}\n"
			      "\n"
			      "if [[ $funcstack[1] == _stint ]]; then _stint; else compdef _stint stint; fi\n";

/// For use between single quotes, in a specification that gives brackets and colons a meaning.
static void text_escaped(struct text *out, const char *words)
{
	for (const char *at = words; *at; at++) {
		if (*at == '\'')
			text_put(out, "'\\''");
		else
			text_format(out, "%s%c", strchr("[]:\\", *at) ? "\\" : "", *at);
	}
}

static void text_value(struct text *out, const struct flag *flag)
{
	static const char *const actions[] = {
		[OFFER_NOTHING] = " ",	       [OFFER_FILES] = "_files",
		[OFFER_FOLDERS] = "_files -/", [OFFER_EVENTS] = "_stint_events",
		[OFFER_PROCESSES] = "_pids",   [OFFER_USERS] = "_users",
	};
	text_put(out, flag->value == VALUE_REQUIRED ? ":" : "::");
	text_escaped(out, flag->value_name ? flag->value_name : "VALUE");
	enum offer offer = flag_offer(flag);
	if (offer != OFFER_CHOICES && offer != OFFER_KEYS) {
		text_format(out, ":%s", actions[offer]);
		return;
	}
	text_put(out, offer == OFFER_KEYS ? ":_sequence compadd - " : ":(");
	text_choices(out, flag);
	text_put(out, offer == OFFER_KEYS ? "" : ")");
}

static void text_meaning(struct text *out, const struct flag *flag)
{
	text_char(out, '[');
	text_escaped(out, flag->help);
	text_char(out, ']');
	if (flag->value != VALUE_NONE)
		text_value(out, flag);
	text_char(out, '\'');
}

static void text_flag(struct text *out, const struct flag *flag)
{
	bool has_value = flag->value != VALUE_NONE, is_apart = flag->value == VALUE_REQUIRED;
	if (flag->letter) {
		text_format(out, " \\\n\t\t'*-%c%s", flag->letter, is_apart ? "+" : has_value ? "-" : "");
		text_meaning(out, flag);
	}
	if (flag->name) {
		text_format(out, " \\\n\t\t'*--%s%s", flag->name, is_apart ? "=" : has_value ? "=-" : "");
		text_meaning(out, flag);
	}
	if (flag_offers_negation(flag)) {
		text_put(out, " \\\n\t\t'--");
		text_negated_name(out, flag);
		text_format(out, "[The opposite of --%s]'", flag->name);
	}
}

/// Completes the operands, which are all that $words holds by then.
static void text_subcommands(struct text *out, const struct command_syntax *syntax)
{
	text_char(out, '\n');
	text_function_name(out, syntax);
	text_put(out, "_operands() {\n\tlocal -a subcommands\n\tsubcommands=(\n");
	FOR_EACH_SUBCOMMAND(command, syntax) {
		if (command->refusal)
			continue;
		text_format(out, "\t\t'%s:", syntax_word(command));
		text_escaped(out, command->summary);
		text_put(out, "'\n");
	}
	const char *otherwise = syntax->operands == OPERANDS_PROGRAM ? "_normal" : "return 1";
	text_format(out, "\t)\n\tcase $CURRENT:$words[1] in\n\t1:*) _describe command subcommands || %s ;;\n",
		    otherwise);
	FOR_EACH_SUBCOMMAND(command, syntax) {
		if (command->refusal)
			continue;
		text_format(out, "\t*:%s) ", syntax_word(command));
		text_function_name(out, command);
		text_put(out, " ;;\n");
	}
	text_format(out, "\t*) %s ;;\n\tesac\n}\n", otherwise);
}

static struct stint_error *text_command(struct text *out, const struct command_syntax *syntax)
{
	AUTO_VECTOR struct flag_list flags = { 0 };
	TRY(syntax_list_flags(syntax, &flags));
	if (syntax->subcommands)
		text_subcommands(out, syntax);
	text_char(out, '\n');
	text_function_name(out, syntax);
	text_put(out, "() {\n\t_arguments -s -S : '--help[Show examples]' '--help-all[Show every flag]'");
	FOR_EACH(flag, &flags)
		if (!flag->refusal)
			text_flag(out, flag);
	if (syntax->subcommands) {
		text_put(out, " \\\n\t\t'(-)*:::command: ");
		text_function_name(out, syntax);
		text_put(out, "_operands'");
	} else if (syntax->operands == OPERANDS_PROGRAM) {
		text_put(out, " \\\n\t\t'(-)*:::program: _normal'");
	} else if (syntax->operands != OPERANDS_NONE) {
		text_format(out, " \\\n\t\t'*:%s'", syntax->operands == OPERANDS_FILES ? "file:_files" : "name:()");
	}
	text_put(out, "\n}\n");
	return NULL;
}

struct stint_error *text_zsh_completion(struct text *out, const struct command_syntax *syntax)
{
	text_put(out, opening);
	TRY(text_each_command(out, syntax, text_command));
	text_put(out, closing);
	return NULL;
}
