// The commands. Each has a file of its own.
#pragma once

#include "cli/flags/flags.h"

/// stint itself, whose subcommands are the others.
extern const struct command_syntax stint_syntax;

extern const struct command_syntax annotate_syntax, archive_syntax, buildid_cache_syntax, buildid_list_syntax,
	calls_syntax, check_syntax, config_syntax, data_syntax, diff_syntax, doctor_syntax, evlist_syntax,
	export_syntax, flame_syntax, help_syntax, inject_syntax, kallsyms_syntax, kvm_syntax, list_syntax, probe_syntax,
	profile_syntax, record_syntax, repair_syntax, report_syntax, script_syntax, stat_syntax, top_syntax,
	trace_syntax, version_syntax;

/// Those whose syntax is in another file than their work.
command_function command_record, command_report, command_top, command_trace;
