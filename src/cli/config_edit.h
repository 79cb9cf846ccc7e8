// Changes one setting in the text of a file of settings, and leaves every other byte as it is.
#pragma once

#include "cli/config.h"

/// Puts a name that the user typed in the form that struct setting has, or says what is wrong with it.
MUST_USE struct stint_error *config_settle_name(char *name);

/// NAME is settled. PATH is for messages.
MUST_USE struct stint_error *config_set(struct text *contents, const char *path, const char *name, const char *value);
