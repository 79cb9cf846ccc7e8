// Tells a stack in the program's own words: its own frames, and the one call into a library that they made.
#pragma once

#include "profile/overview/overview.h"

/// What the names in a blocked stack say of its wait.
enum call_style {
	/// Such as a read, which may be of a request or of a reply.
	CALL_OF_DATA,
	CALL_OF_SLEEP,
	/// The way in which loops wait for work: epoll_wait, accept, a condition, or a runtime's scheduler.
	CALL_OF_LOOP,
	CALL_OF_LOCK,
};

struct told_stack {
	struct short_path path;
	/// How many of the program's own frames the whole stack has.
	uint32_t depth;
	enum call_style style;
	bool is_truncated, is_condition;
	/// The file of its own frames, if none of them has a name.
	struct binary *nameless;
};

/// Zero it, and set the first three.
struct path_teller {
	const struct profile *profile;
	struct strings *names;
	size_t name_room;
	/// Functions that wrap malloc count as the library's.
	bool skips_allocators;
	/// Some frame that was met is of Go's runtime.
	bool saw_go;
	/// By the profile's frames.
	struct told_frame *frames;
	VECTOR(const struct told_frame *) list;
	struct text buffer;
};

/// Of the thread's own frames, or of its waker's. The path is empty if there are none in user space.
MUST_USE struct stint_error *tell_stack(struct path_teller *teller, const struct pile *pile, size_t room,
					struct told_stack *out);
MUST_USE struct stint_error *tell_waker_stack(struct path_teller *teller, const struct pile *pile, size_t room,
					      struct told_stack *out);

MUST_USE struct stint_error *tell_function(struct path_teller *teller, uint32_t frame, struct shown_function *out);

/// Without the outer frames that do not fit in ROOM. It keeps a call and its caller.
struct short_path cut_path(struct short_path path, size_t room);

void path_teller_release(struct path_teller *teller);
