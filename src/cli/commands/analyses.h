// The commands that are made from the descriptions in src/analysis.
#pragma once

#include "analysis/list.h"
#include "cli/flags/syntax.h"

#define ANALYSIS_INDEX(name) ANALYSIS_##name,
enum {
	FOR_EACH_ANALYSIS(ANALYSIS_INDEX) ANALYSIS_COUNT
};

extern struct command_syntax analysis_syntaxes[ANALYSIS_COUNT];

/// For a list of commands.
#define ANALYSIS_COMMAND(name) &analysis_syntaxes[ANALYSIS_##name],

/// Fills them in, for the life of the process.
MUST_USE struct stint_error *describe_analyses(void);
