// The map or jitdump of a process that is being watched, which grows as the process compiles.
//
// What each look adds is a table of its own, so symbols that were handed out stay valid. Unlike the rest of the store,
// this is for one thread at a time.
#pragma once

#include "binary/symbols.h"

/// A zeroed one has not been looked at.
struct live_map {
	/// The oldest comes first.
	VECTOR(struct symbols) additions;
	/// Of the whole lines that were read.
	uint64_t size, hash;
	uint64_t modified_ns;
	/// When its process began, or 0 if that was never seen.
	uint64_t started_ns;
};

static inline bool binary_is_jit_map(const struct binary *binary)
{
	return binary && binary_identity(binary)->kind == BINARY_JIT && !binary_identity(binary)->jit.dump &&
	       !binary_identity(binary)->guest;
}

static inline bool binary_is_jit_dump(const struct binary *binary)
{
	return binary_identity(binary)->kind == BINARY_JIT && binary_identity(binary)->jit.dump;
}

/// What a jitdump has gained since PART was read, as a binary of its own. NEXT gets NULL if it has not grown.
MUST_USE struct stint_error *binary_follow_dump(struct binary *part, struct binary **next);

/// Reads what is new in the map.
MUST_USE struct stint_error *binary_follow_map(struct binary *map);

/// As binary_symbol_at(), by the latest look.
const struct symbol *binary_live_symbol_at(struct binary *map, uint64_t address);

void live_map_release(struct live_map *live);
