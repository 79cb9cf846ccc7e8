// `script -s` and `script -g`: a Python script's handlers, called as perf calls them.
#pragma once

#include "render/script/script.h"

struct python_script {
	/// Its path, and its arguments, which end with NULL.
	const char *path;
	char *const *arguments;
	/// For perf_config_get(): a name, its value, the next name and so on, up to a NULL.
	const char *const *settings;
	/// Ctrl-C also reaches what writes the recording, so the script goes on to the last record.
	bool shares_interrupts;
};

/// Reads the rest of the stream, unless the script ends first. STATUS gets the interpreter's exit status.
MUST_USE struct stint_error *run_python_script(struct stream *stream, const struct script_options *options,
					       const struct python_script *script, int *status);

/// A script with a handler for each tracepoint, which prints what it is given.
void text_python_skeleton(struct text *out, const struct recording *recording);
