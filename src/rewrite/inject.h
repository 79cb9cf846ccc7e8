// Copies a recording, adding what other readers, or later ones, would lack.
#pragma once

#include "rewrite/guest_request.h"
#include "rewrite/listed_ids.h"

struct inject_options {
	struct stream_options input;
	/// "-" is standard output.
	const char *output;
	/// List the build ids of the binaries that samples are in; of all.
	bool build_ids, all_build_ids;
	/// Also put them into the records of mappings: of the files that are used, dropping the others; of all.
	bool used_mapping_ids, all_mapping_ids;
	struct known_ids known_ids;
	/// See sleeps.h.
	bool sleeps;
	/// Make ELF files and mappings of jitdumps.
	bool jit;
	/// Signals are blocked while those files could be left behind. This says whether to give up for one.
	bool (*interrupt_is_held)(void);
	/// Turn copies of stacks into call chains.
	bool unwind;
	/// Carry the names and lines that the samples need.
	bool names;
	/// Another user may own the input.
	bool any_owner;
	VECTOR(struct guest_request) guests;
};

static inline bool inject_finds_ids(const struct inject_options *options)
{
	return options->build_ids || options->all_build_ids || options->used_mapping_ids || options->all_mapping_ids;
}

struct inject_result {
	uint64_t records, samples;
};

/// Writes the output whole or not at all, unless it is a pipe. No input is ever changed.
MUST_USE struct stint_error *inject(const struct inject_options *options, struct inject_result *result);
