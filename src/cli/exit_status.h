// What stint's exit status says, beyond EXIT_SUCCESS and EXIT_FAILURE.
#pragma once

enum {
	EXIT_USAGE = 2,
	/// Of `diff --fail-above`.
	EXIT_SLOWER = 3,
	/// The result is there, but it is of only a part of what happened.
	EXIT_PARTIAL = 4,
};
