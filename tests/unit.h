// What every C test includes.
#pragma once

#include "base/error.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

// cmocka needs the headers above.
#include <cmocka.h>

static inline void assert_ok(struct stint_error *error)
{
	if (error)
		fail_msg("%s", stint_error_message(error));
}

/// The call failed, and its message holds these words.
static inline void assert_fails_with(struct stint_error *error, const char *words)
{
	if (!error)
		fail_msg("no error, where one with '%s' was expected", words);
	else if (!strstr(stint_error_message(error), words))
		fail_msg("'%s' lacks '%s'", stint_error_message(error), words);
	stint_error_free(error);
}

/// The next number of a repeatable sequence, for property tests.
static inline uint64_t next_random(uint64_t *seed)
{
	*seed = *seed * 6364136223846793005ULL + 1442695040888963407ULL;
	return *seed >> 24;
}
