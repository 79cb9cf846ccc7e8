// `config`: lists, gets and sets the settings that stint shares with perf.
#include "base/words.h"
#include "cli/commands.h"
#include "cli/config_edit.h"
#include "cli/flags/settings.h"
#include "cli/messages.h"
#include "cli/output.h"
#include "cli/result_file.h"

#include <errno.h>
#include <sys/stat.h>

struct config_flags {
	bool list, user, system;
};

struct request {
	/// The value is NULL if it is asked for.
	const char *name, *value;
};

struct requests {
	VECTOR_OF(struct request);
};

static struct stint_error *read_requests(char **words, struct requests *requests, bool *any_sets)
{
	for (; *words; words++) {
		char *value = *words, *name = trim(strsep(&value, "="));
		TRY(config_settle_name(name));
		if (value && !*value)
			return error_cure(error_new(STINT_ERROR_USAGE, "%s is given no value", name),
					  "To unset it, remove its line from the file.");
		TRY_ALLOC(VECTOR_PUSH(requests, (struct request){ name, value }));
		*any_sets |= value != NULL;
	}
	return NULL;
}

static struct stint_error *replace_file(struct destination *file, struct text *contents)
{
	struct stint_error *error = text_flush(contents, file->file.fd);
	if (!error && fsync(file->file.fd))
		error = error_system(errno, "cannot write");
	return result_end(file, error);
}

static struct stint_error *set_all(const char *path, const struct requests *requests)
{
	struct stat status;
	if (!stat(path, &status) && !S_ISREG(status.st_mode))
		return error_cure(error_new(STINT_ERROR_USAGE, "%s is not a file that can hold settings", path),
				  "Name one in PERF_CONFIG, or give --user.");
	// Opened before it is read, so that two runs take turns and neither's setting is lost.
	SCOPED(destination) file = NO_DESTINATION;
	struct stint_error *error = destination_open(&(struct output_request){ path, OUTPUT_EDIT }, &file);
	if (error)
		return error_cure(error, "It and its folder must be yours to write in.");
	SCOPED(text) contents = { 0 };
	TRY(config_load(path, &contents));
	FOR_EACH(request, requests)
		if (request->value)
			TRY(config_set(&contents, path, request->name, request->value));
	TRY(replace_file(&file, &contents));
	FOR_EACH(request, requests)
		if (request->value && !setting_is_used(request->name))
			note(printed_notes(false, false), NOTE_INFO, "%s is set, but only perf uses it", request->name);
	return NULL;
}

static void text_setting(struct text *out, const struct setting *setting)
{
	if (!setting)
		return;
	text_name(out, setting->name, 0);
	text_char(out, '=');
	text_name(out, setting->value, 0);
	text_char(out, '\n');
}

/// PATH is NULL for all the files.
static struct stint_error *print_settings(const char *path, const struct requests *requests)
{
	SCOPED(config) config = { 0 };
	TRY(path ? config_read_file(&config, path) : config_read(&config));
	SCOPED(text) out = { 0 };
	FOR_EACH(request, requests)
		if (!request->value)
			text_setting(&out, config_find(&config, request->name));
	for (size_t i = 0; !requests->count && i < config.count; i++)
		if (config_find(&config, config.items[i].name) == &config.items[i])
			text_setting(&out, &config.items[i]);
	return print_text(&out);
}

static struct stint_error *command_config(char **argv, int *status)
{
	struct config_flags flags = { 0 };
	char **words;
	TRY(flags_parse(&config_syntax, argv, &flags, &words));
	if (flags.user && flags.system)
		return error_new(STINT_ERROR_USAGE, "--user and --system are two files: choose one");
	if (flags.list && *words)
		return error_cure(error_new(STINT_ERROR_USAGE, "--list does not take '%s'", *words),
				  "Leave out --list.");
	AUTO_VECTOR struct requests requests = { 0 };
	bool any_sets = false;
	TRY(read_requests(words, &requests, &any_sets));

	SCOPED(text) in_home = { 0 };
	const char *path = flags.system ? SYSTEM_CONFIG : flags.user ? NULL : config_chosen_path();
	const char *target = path ? path : config_user_path(&in_home);
	if (!target && (any_sets || flags.user))
		return error_cure(error_new(STINT_ERROR_NOT_FOUND, "there is no home folder"), "Set HOME.");
	if (any_sets)
		TRY(set_all(target, &requests));
	bool any_gets = !requests.count;
	FOR_EACH(request, &requests)
		any_gets |= !request->value;
	return any_gets ? print_settings(flags.user ? target : path, &requests) : NULL;
}

#define FIELD(name) offsetof(struct config_flags, name)
static const struct flag config_flag_table[] = {
	{ 'l', "list", VALUE_NONE, parse_switch, FIELD(list), "Print every setting" },
	{ 0, "user", VALUE_NONE, parse_switch, FIELD(user), "Use only ~/.perfconfig" },
	{ 0, "system", VALUE_NONE, parse_switch, FIELD(system), "Use only " SYSTEM_CONFIG },
	{ 0 },
};

static void text_config_details(struct text *out)
{
	text_put(out, "Settings come from " SYSTEM_CONFIG " and then ~/.perfconfig, or only from the file that "
		      "`PERF_CONFIG` names. A new value goes into the last of these, whose comments and layout stay. A "
		      "flag overrides its setting.\nstint uses ");
	text_used_settings(out);
	text_put(out, ". The others are perf's.\n");
}

const struct command_syntax config_syntax = {
	"config",
	command_config,
	.summary = "List, get or set the settings in ~/.perfconfig",
	.usage = "[FLAGS] [SECTION.KEY[=VALUE]...]",
	.examples = "stint config                                # every setting\n"
		    "stint config call-graph.record-mode=dwarf   # what -g means from now on\n"
		    "stint config call-graph.record-mode\n",
	.groups = (const struct flag_group[]){ { config_flag_table }, { 0 } },
	.operands = OPERANDS_WORDS,
	.everyday = "-l --user --system",
	.text_details = text_config_details,
};
