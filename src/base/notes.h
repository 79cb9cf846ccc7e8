// How the library tells its caller what it should know, short of failure. The library itself never prints.
#pragma once

#include "base/macros.h"

enum note_level {
	/// Wanted only with -v.
	NOTE_DETAIL,
	/// Worth knowing; the result is whole.
	NOTE_INFO,
	/// Some stacks are cut or some names are missing, as in most recordings. Commands do not call it a warning.
	NOTE_GAP,
	/// The result is less than whole, or in doubt.
	NOTE_WARNING,
	/// A warning that a recording is cut, unfinished or damaged, so that the result is of a part of it.
	NOTE_DAMAGE,
};

/// Both functions may be NULL, as may a pointer to this struct, and may be called from any thread.
struct notes {
	/// MESSAGE is one line, which may quote names from a recording unescaped.
	void (*tell)(void *context, enum note_level level, const char *message);
	/// Called often during long work. TOTAL is 0 if unknown. A NULL TASK says that the work has ended.
	void (*progress)(void *context, const char *task, uint64_t done, uint64_t total);
	void *context;
};

PRINTF_LIKE(3, 4) void note(const struct notes *notes, enum note_level level, const char *format, ...);
void note_progress(const struct notes *notes, const char *task, uint64_t done, uint64_t total);

/// "s", unless COUNT is one.
static inline const char *plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}
