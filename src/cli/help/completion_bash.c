// For bash, each command is a function that sets some variables, and one function walks the line with them. It needs
// nothing from the package bash-completion.
#include "cli/help/completion.h"

static const char walker[] =
	"\n"
	"_stint_offer() {\n"
	"\tlocal kind=$1 typed=$2\n"
	"\tcase $kind in\n"
	"\tfiles) compopt -o default ;;\n"
	"\tfolders) compopt -o dirnames ;;\n"
	"\tprograms) compopt -o default; [[ $typed == */* ]] || mapfile -t COMPREPLY < <(compgen -c -- \"$typed\") ;;\n"
	"\tusers) mapfile -t COMPREPLY < <(compgen -u -- \"$typed\") ;;\n"
	"\tprocesses) _stint_offer \"$(cd /proc && echo [0-9]*)\" \"$typed\" ;;\n"
	"\tevents) _stint_offer \"$(\"${words[0]}\" list --raw-dump 2>/dev/null) \" \"$typed\" ;;\n"
	"\t*)\n"
	"\t\t# A list goes on after its last comma, and bash replaces only what follows a colon.\n"
	"\t\tlocal last=${typed##*,} kept='' choice choices\n"
	"\t\t[[ $typed == *:* && $COMP_WORDBREAKS == *:* ]] && kept=${typed%:*}:\n"
	"\t\tread -ra choices <<<\"$kind\"\n"
	"\t\tfor choice in \"${choices[@]}\"; do\n"
	"\t\t\t[[ $choice == \"$last\"* ]] || continue\n"
	"\t\t\tchoice=${typed%\"$last\"}$choice\n"
	"\t\t\tCOMPREPLY+=(\"${choice#\"$kept\"}\")\n"
	"\t\tdone ;;\n"
	"\tesac\n"
	"}\n"
	"\n"
	"_stint() {\n"
	"\tlocal IFS=$' \\t\\n' line=${COMP_LINE:0:COMP_POINT} words word flags operands ended='' pending=''\n"
	"\tlocal -A values attached commands\n"
	"\tCOMPREPLY=()\n"
	"\tread -ra words <<<\"$line\"\n"
	"\t[[ $line == *[[:space:]] ]] && words+=('')\n"
	"\t_stint_itself\n"
	"\tfor word in \"${words[@]:1:${#words[@]}-2}\"; do\n"
	"\t\tif [[ $pending ]]; then\n"
	"\t\t\tpending=''\n"
	"\t\telif [[ ! $ended && $word == -- ]]; then\n"
	"\t\t\tended=yes commands=()\n"
	"\t\telif [[ ! $ended && $word == -?* ]]; then\n"
	"\t\t\tpending=${values[$word]-}\n"
	"\t\telif [[ ${commands[$word]-} ]]; then\n"
	"\t\t\t\"${commands[$word]}\"\n"
	"\t\telif [[ $operands == programs ]]; then\n"
	"\t\t\tended=yes operands=files commands=()\n"
	"\t\tfi\n"
	"\tdone\n"
	"\tword=${words[-1]}\n"
	"\tif [[ $pending ]]; then\n"
	"\t\t_stint_offer \"$pending\" \"$word\"\n"
	"\telif [[ ! $ended && $word == --?*=* ]]; then\n"
	"\t\t_stint_offer \"${values[${word%%=*}]-${attached[${word%%=*}]-}}\" \"${word#*=}\"\n"
	"\telif [[ ! $ended && $word == -* ]]; then\n"
	"\t\t_stint_offer \"$flags\" \"$word\"\n"
	"\telse\n"
	"\t\t_stint_offer \"${!commands[*]} \" \"$word\"\n"
	"\t\t((${#COMPREPLY[@]})) || _stint_offer \"$operands\" \"$word\"\n"
	"\tfi\n"
	"}\n"
	"\n"
	"complete -F _stint stint\n";

static void text_offer(struct text *out, const struct flag *flag)
{
	// The space offers nothing, but still says that a value follows.
	static const char *const kinds[] = {
		[OFFER_NOTHING] = " ",	   [OFFER_FILES] = "files",	    [OFFER_FOLDERS] = "folders",
		[OFFER_EVENTS] = "events", [OFFER_PROCESSES] = "processes", [OFFER_USERS] = "users",
	};
	enum offer offer = flag_offer(flag);
	text_put(out, "]='");
	if (offer == OFFER_CHOICES || offer == OFFER_KEYS)
		text_choices(out, flag);
	else
		text_put(out, kinds[offer]);
	text_char(out, '\'');
}

static void text_values(struct text *out, const struct flag_list *flags, bool attached)
{
	text_format(out, "\t%s=(", attached ? "attached" : "values");
	FOR_EACH(flag, flags) {
		if (flag->refusal || flag->value == VALUE_NONE || (flag->value != VALUE_REQUIRED) != attached)
			continue;
		if (flag->letter) {
			text_format(out, " [-%c", flag->letter);
			text_offer(out, flag);
		}
		if (flag->name) {
			text_format(out, " [--%s", flag->name);
			text_offer(out, flag);
		}
	}
	text_put(out, " )\n");
}

static struct stint_error *text_command(struct text *out, const struct command_syntax *syntax)
{
	AUTO_VECTOR struct flag_list flags = { 0 };
	TRY(syntax_list_flags(syntax, &flags));
	text_char(out, '\n');
	text_function_name(out, syntax);
	text_put(out, "() {\n\tflags='--help --help-all");
	FOR_EACH(flag, &flags) {
		if (flag->refusal)
			continue;
		if (flag->name)
			text_format(out, " --%s", flag->name);
		else
			text_format(out, " -%c", flag->letter);
		if (flag_offers_negation(flag)) {
			text_put(out, " --");
			text_negated_name(out, flag);
		}
	}
	text_format(out, "'\n\toperands='%s'\n",
		    syntax->operands == OPERANDS_PROGRAM ? "programs"
		    : syntax->operands == OPERANDS_FILES ? "files"
							 : "");
	text_values(out, &flags, false);
	text_values(out, &flags, true);
	text_put(out, "\tcommands=(");
	FOR_EACH_SUBCOMMAND(command, syntax) {
		if (command->refusal)
			continue;
		text_format(out, " [%s]=", syntax_word(command));
		text_function_name(out, command);
	}
	text_put(out, " )\n}\n");
	return NULL;
}

struct stint_error *text_bash_completion(struct text *out, const struct command_syntax *syntax)
{
	text_put(out, "# Completion for bash, made by `stint help --format bash`.\n");
	TRY(text_each_command(out, syntax, text_command));
	text_put(out, walker);
	return NULL;
}
