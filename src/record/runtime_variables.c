#include "record/runtime_variables.h"

#include "base/file.h"
#include "base/words.h"
#include "binary/jit/runtimes.h"

#include <stdio.h>

enum {
	MOST_ENVIRONMENT_BYTES = 16 << 20
};

/// With the first flag, older versions write no log (node_logs.h). The second flag gives every interpreted function
/// code of its own to be named by.
#define NODE_FLAGS "--perf-basic-prof-only-functions --interpreted-frames-native-stack"
#define DOTNET_SWITCH "DOTNET_PerfMapEnabled"

static bool asks_node_for_names(const char *words)
{
	static const char *const flags[] = { "--perf-basic-prof", "--perf_basic_prof", "--perf-prof", "--perf_prof" };
	for (size_t i = 0; i < COUNT_OF(flags); i++)
		if (strstr(words, flags[i]))
			return true;
	return false;
}

static struct stint_error *ask_node(char *const *command, struct environment *environment, unsigned *asked)
{
	const char *options = environment_get(environment, "NODE_OPTIONS") ?: "";
	bool is_told = asks_node_for_names(options), is_jitless = strstr(options, "--jitless");
	for (char *const *word = command; *word; word++) {
		is_told |= asks_node_for_names(*word);
		is_jitless |= !!strstr(*word, "--jitless");
	}
	// It generates nothing, and refuses the second flag.
	if (is_told || is_jitless)
		return NULL;
	*asked |= ASKED_NODE;
	return environment_prepend(environment, "NODE_OPTIONS", NODE_FLAGS, ' ');
}

/// .NET takes each of its settings under two prefixes.
static bool has_dotnet_setting(const struct environment *environment, const char *name)
{
	char old_name[64];
	snprintf(old_name, sizeof(old_name), "COMPlus_%s", name + strlen("DOTNET_"));
	return environment_get(environment, name) || environment_get(environment, old_name);
}

static struct stint_error *ask_dotnet(char *const *command, struct environment *environment, unsigned *asked)
{
	static const char *const settings[][2] = {
		// A map and a jitdump. Only the dump has the framework's precompiled methods, and the code to unwind.
		{ DOTNET_SWITCH, "1" },
		// Stubs are listed one by one. .NET 10 gives up its dump at the first whole block of them.
		{ "DOTNET_PerfMapStubGranularity", "2" },
		// A method keeps its name when it is compiled again.
		{ "DOTNET_PerfMapShowOptimizationTiers", "0" },
	};
	bool is_told = has_dotnet_setting(environment, DOTNET_SWITCH);
	for (char *const *word = command; *word; word++)
		is_told |= !!strstr(*word, "_PerfMapEnabled=");
	if (is_told)
		return NULL;
	*asked |= ASKED_DOTNET;
	for (size_t i = 0; i < COUNT_OF(settings); i++)
		if (!has_dotnet_setting(environment, settings[i][0]))
			TRY(environment_set(environment, settings[i][0], settings[i][1]));
	return NULL;
}

struct stint_error *runtime_variables_set(char *const *command, struct environment *environment, unsigned *asked)
{
	TRY(ask_node(command, environment, asked));
	return ask_dotnet(command, environment, asked);
}

unsigned asked_runtime_at(const char *path)
{
	return is_node_runtime(path) ? ASKED_NODE : is_dotnet_runtime(path) ? ASKED_DOTNET : 0;
}

static bool is_our_setting(unsigned runtime, const char *setting)
{
	if (runtime == ASKED_DOTNET)
		return !strcmp(setting, DOTNET_SWITCH "=1");
	const char *ours = starts_with(setting, "NODE_OPTIONS=") ? strstr(setting, NODE_FLAGS) : NULL;
	if (!ours)
		return false;
	AUTO_FREE char *before = strndup(setting, ours - setting);
	return before && !asks_node_for_names(before) && !asks_node_for_names(ours + strlen(NODE_FLAGS));
}

bool lists_only_for_us(unsigned runtime, int32_t pid, const char *arguments)
{
	if (runtime == ASKED_NODE && asks_node_for_names(arguments))
		return false;
	char path[32];
	snprintf(path, sizeof(path), "/proc/%d/environ", pid);
	SCOPED(text) settings = { 0 };
	OWNED(stint_error) error = file_read_all(path, MOST_ENVIRONMENT_BYTES, &settings);
	const char *all = text_string(&settings);
	for (size_t at = 0; !settings.failed && at < settings.count; at += strlen(all + at) + 1)
		if (is_our_setting(runtime, all + at))
			return true;
	// It has ended, and most commands pass on what they were given.
	return error || !settings.count;
}

void runtime_variables_tell(unsigned ran, const struct notes *notes)
{
	bool both = ran & ASKED_NODE && ran & ASKED_DOTNET;
	if (ran)
		note(notes, NOTE_INFO, "set %s%s%s to name the command's code; --no-runtime-env sets nothing",
		     ran & ASKED_NODE ? "NODE_OPTIONS" : "", both ? " and " : "",
		     ran & ASKED_DOTNET ? "DOTNET_PerfMap*" : "");
}
