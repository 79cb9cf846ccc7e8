// `script -s`, `-g`, and the scripts of perf's that commands of ours stand in for.
#include "base/words.h"
#include "cli/commands.h"
#include "cli/commands/script_flags.h"
#include "cli/config.h"
#include "cli/result_file.h"
#include "render/script/python/python.h"

#include <errno.h>
#include <signal.h>
#include <sys/stat.h>

#define SKELETON "perf-script.py"

/// Whether the first LENGTH letters name Python.
static bool is_python(const char *language, size_t length)
{
	return (length == 2 || length == strlen("python")) && !strncasecmp(language, "python", length);
}

static struct stint_error *refuse_language(const char *text)
{
	return error_cure(
		error_new(STINT_ERROR_USAGE, "'%s' is not Python, and stint runs nothing else", text),
		"Name a script FILE.py or python:FILE. Other programs can read the text of `stint script -F`.");
}

struct stint_error *parse_script(const struct flag_use *use, void *field)
{
	const char *path = use->text;
	size_t prefix = strcspn(path, ":");
	if (path[prefix] && is_python(path, prefix))
		path += prefix + 1;
	else if (!ends_with(path, ".py"))
		return refuse_language(path);
	if (access(path, R_OK))
		return error_system(errno, "cannot read %s", path);
	*(const char **)field = path;
	return NULL;
}

struct stint_error *parse_language(const struct flag_use *use, void *field)
{
	*(bool *)field = true;
	return is_python(use->text, strlen(use->text)) ? NULL : refuse_language(use->text);
}

static void leave_to_script(int number)
{
}

struct stint_error *script_run_python(struct script_flags *flags, struct stream *stream,
				      const struct script_options *options, char **arguments, int *status)
{
	SCOPED(config) config = { 0 };
	TRY(config_read(&config));
	AUTO_FREE const char **settings = calloc(2 * config.count + 1, sizeof(*settings));
	TRY_ALLOC(settings);
	for (size_t i = 0; i < config.count; i++) {
		settings[2 * i] = config.items[i].name;
		settings[2 * i + 1] = config.items[i].value;
	}
	// The first Ctrl-C lets the script print what it has, and the second ends both.
	struct sigaction before, once = { .sa_handler = leave_to_script, .sa_flags = SA_RESTART | SA_RESETHAND };
	if (!sigaction(SIGINT, NULL, &before) && before.sa_handler == SIG_DFL)
		sigaction(SIGINT, &once, NULL);
	struct stat input;
	bool follows_writer =
		!strcmp(input_path(&flags->input), "-") && !fstat(STDIN_FILENO, &input) && !S_ISREG(input.st_mode);
	struct python_script script = { flags->script, arguments, settings, follows_writer };
	return run_python_script(stream, options, &script, status);
}

struct stint_error *script_generate(const struct script_flags *flags, const struct recording *recording)
{
	SCOPED(text) text = { 0 };
	text_python_skeleton(&text, recording);
	const struct notes *notes = input_notes(&flags->input);
	SCOPED(destination) result = { 0 };
	TRY(result_begin((struct output_request){ SKELETON, .ignores_links = true, .notes = notes }, &result));
	TRY(result_end(&result, text_flush(&text, result.file.fd)));
	note(notes, NOTE_INFO, "generated Python script: " SKELETON);
	return NULL;
}

static const struct named_script {
	const char *name, *summary;
	const struct command_syntax *command;
	/// What comes before the user's flags.
	const char *flags[5];
} named_scripts[] = {
	{ "flamegraph", "`stint flame`, into flamegraph.html", &flame_syntax, { "-o", "flamegraph.html" } },
	{ "gecko",
	  "`stint export --format firefox`, into gecko_profile.json",
	  &export_syntax,
	  { "--format", "firefox", "-o", "gecko_profile.json" } },
};

struct stint_error *script_list_named(void)
{
	SCOPED(text) out = { 0 };
	text_put(&out, "List of available trace scripts:\n");
	for (size_t i = 0; i < COUNT_OF(named_scripts); i++)
		text_format(&out, "  %-36s %s\n", named_scripts[i].name, named_scripts[i].summary);
	return print_text(&out);
}

static struct stint_error *run_in_place(const struct named_script *script, char **argv, char **operands, int *status)
{
	size_t count = 0;
	while (argv[count])
		count++;
	AUTO_FREE const char **words = calloc(count + COUNT_OF(script->flags), sizeof(*words));
	TRY_ALLOC(words);
	const char **end = words;
	*end++ = script->command->name;
	for (const char *const *flag = script->flags; *flag; flag++)
		*end++ = *flag;
	for (char **word = argv + 1; *word; word++) {
		// Our page has nothing to download.
		if (word == operands || word == operands + 1 || !strcmp(*word, "--") ||
		    !strcmp(*word, "--allow-download"))
			continue;
		*end++ = !strcmp(*word, "--save-only") ? "-o" : *word;
	}
	return script->command->run((char **)words, status);
}

struct stint_error *script_run_named(char **argv, char **operands, int *status)
{
	bool reports = !strcmp(operands[0], "report");
	const char *name = (reports || !strcmp(operands[0], "record")) && operands[1] ? operands[1] : operands[0];
	for (const struct named_script *script = named_scripts; script < named_scripts + COUNT_OF(named_scripts);
	     script++) {
		if (strcmp(name, script->name) != 0)
			continue;
		if (reports)
			return run_in_place(script, argv, operands, status);
		return error_cure(error_new(STINT_ERROR_USAGE, "script does not record"),
				  "Run `stint record -g`, and then `stint script report %s`.", name);
	}
	return error_cure(error_new(STINT_ERROR_USAGE, "there is no script called '%s'", name),
			  "`stint script -l` lists ours. Run any other, perf's too, with `stint script -s FILE.py`.");
}
