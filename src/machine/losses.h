// What a lost record puts in doubt.
//
// Any record may be among those that a full ring dropped, such as that of a library which took another's place. A
// program and the libraries that it is linked with stay where they are. The others lose their names, until they are
// mapped again, if one of those calls dlclose(), or another that was there before them does.
#pragma once

#include "machine/tasks.h"

/// In the `misc` of a LOST record.
enum {
	/// No mapping is in doubt, because the ring had none or the recorder has told of them.
	MISC_LOST_NO_MAPPING = 1 << 14,
	/// It was not samples that were dropped, so an exec may well be among them. The recorder will tell what is
	/// mapped.
	MISC_LOST_SIDE_BAND = 1 << 15
};

MUST_USE struct stint_error *losses_apply(struct tasks *tasks, struct binaries *binaries, uint16_t misc, moment_t now);
