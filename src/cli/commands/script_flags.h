// What `script` was asked, for its two halves: the text, and Python.
#pragma once

#include "cli/flags/input_flags.h"
#include "cli/output.h"
#include "render/script/script.h"

struct script_flags {
	struct input_flags input;
	struct sample_flags samples;
	struct output_flags output;
	struct field_choice fields;
	struct word_list last_functions;
	const char *script;
	bool generate, list, dump, per_event, check_order;
	bool hide_chains, delta_times, terse;
	bool tasks, mappings, switches, losses, namespaces, cgroups, bpf;
};

/// For -s and -g.
flag_parser parse_script, parse_language;

/// ARGUMENTS are the script's own.
MUST_USE struct stint_error *script_run_python(struct script_flags *flags, struct stream *stream,
					       const struct script_options *options, char **arguments, int *status);

/// Writes perf-script.py.
MUST_USE struct stint_error *script_generate(const struct script_flags *flags, const struct recording *recording);

/// `script report NAME`, where OPERANDS are within ARGV.
MUST_USE struct stint_error *script_run_named(char **argv, char **operands, int *status);
MUST_USE struct stint_error *script_list_named(void);
