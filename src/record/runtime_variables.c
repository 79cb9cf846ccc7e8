#include "record/runtime_variables.h"

#include "binary/jit/runtimes.h"

#include <stdio.h>

bool asks_node_for_names(const char *words)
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
	// With the first flag, older versions write no log (node_logs.h). The second flag gives every interpreted
	// function code of its own to be named by.
	return environment_prepend(environment, "NODE_OPTIONS",
				   "--perf-basic-prof-only-functions --interpreted-frames-native-stack", ' ');
}

/// .NET takes each of its settings under two prefixes.
static bool has_dotnet_setting(const struct environment *environment, const char *name)
{
	char old_name[64];
	snprintf(old_name, sizeof(old_name), "COMPlus_%s", name + strlen("DOTNET_"));
	return environment_get(environment, name) || environment_get(environment, old_name);
}

static struct stint_error *ask_dotnet(struct environment *environment, unsigned *asked)
{
	static const char *const settings[][2] = {
		// A map and a jitdump. Only the dump has the framework's precompiled methods, and the code to unwind.
		{ "DOTNET_PerfMapEnabled", "1" },
		// Stubs are listed one by one. .NET 10 gives up its dump at the first whole block of them.
		{ "DOTNET_PerfMapStubGranularity", "2" },
		// A method keeps its name when it is compiled again.
		{ "DOTNET_PerfMapShowOptimizationTiers", "0" },
	};
	if (has_dotnet_setting(environment, settings[0][0]))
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
	return ask_dotnet(environment, asked);
}

unsigned asked_runtime_at(const char *path)
{
	return is_node_runtime(path) ? ASKED_NODE : is_dotnet_runtime(path) ? ASKED_DOTNET : 0;
}

void runtime_variables_tell(unsigned ran, const struct notes *notes)
{
	bool both = ran & ASKED_NODE && ran & ASKED_DOTNET;
	if (ran)
		note(notes, NOTE_INFO, "set %s%s%s to name the command's code; --no-runtime-env sets nothing",
		     ran & ASKED_NODE ? "NODE_OPTIONS" : "", both ? " and " : "",
		     ran & ASKED_DOTNET ? "DOTNET_PerfMap*" : "");
}
