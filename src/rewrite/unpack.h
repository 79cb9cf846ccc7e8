// Takes the recording out of an archive, and adds its files to the build-id cache, where perf finds them too.
//
// No path in the archive is ever followed: a member is taken only if its name has one of the layout's forms. Nothing is
// replaced, in the cache or at the output.
#pragma once

#include "base/error.h"
#include "base/notes.h"

struct unpack_options {
	/// "-" is standard input.
	const char *archive;
	const char *output, *cache;
	bool any_owner;
	const struct notes *notes;
};

/// FILES gets how many of the archive's files the cache now has.
MUST_USE struct stint_error *archive_unpack(const struct unpack_options *options, size_t *files);
