// An address space through time.
//
// Time is counted in moments: the number of changes that the timeline has seen. The kernel never records an unmapping,
// so each mapping simply lies over what was there, and keeps that for questions about earlier moments. A forked space
// starts empty, and falls back on its parent as that was at the fork.
//
// Any number of threads may search while none changes a space.
#pragma once

#include "base/arena.h"
#include "binary/binary.h"

typedef uint32_t moment_t;

struct mapping {
	/// NULL for a hole.
	struct binary *binary;
	/// An address less this is its offset in the binary.
	uint64_t bias;
	uint64_t start;
	moment_t born;
	/// Code that a jitdump may know better.
	bool generated;
	struct segment *covered;
};

struct space {
	/// Never used again for another space, unlike its address.
	uint32_t serial;
	moment_t changed, forked;
	/// When a loss last put it in doubt, or 0.
	moment_t doubted;
	uint32_t references;
	/// Of its latest exec, on the recording's clock, or 0.
	uint64_t exec_time;
	/// The latest, or NULL.
	const struct exec *exec;
	/// Likewise.
	const struct command_since *command;
	struct space *parent;
	/// A treap of the ranges that are visible now.
	struct segment *segments;
	uint32_t segments_made;
	/// Its latest jitdump, or NULL. The timeline owns it.
	const struct generated *generated;
	/// The functions of a jitdump that is still being written, or NULL. It has no parent, and ends with this one.
	struct space *followed;
	/// The map that names the code which it has generated since its last exec, or NULL. It is for forks alone.
	struct binary *own_map;
	/// NULL unless it was forked from a process that generated code.
	const struct inherited_maps *inherited;
	struct arena arena;
};

/// A space with one reference, or NULL if there is no memory. PARENT may be NULL.
struct space *space_new(struct space *parent, uint32_t serial, moment_t now);
struct space *space_hold(struct space *space);
void space_let_go(struct space *space);

MUST_USE struct stint_error *space_map(struct space *space, uint64_t length, struct mapping mapping);

/// Ends the names from jitdumps, its own and its parent's.
MUST_USE struct stint_error *space_exec(struct space *space, moment_t now);

/// The moment of its last exec up to MOMENT, or 0.
moment_t space_last_exec(const struct space *space, moment_t moment);

/// LINE must outlive the space, or be NULL if it is not known.
MUST_USE struct stint_error *space_set_command_line(struct space *space, const char *line, moment_t now);

/// That of its process at a moment, or NULL. SPACE may be NULL.
const char *space_command_line(const struct space *space, moment_t moment);

/// What covered ADDRESS at a moment, or NULL. SPACE may be NULL.
const struct mapping *space_find(const struct space *space, uint64_t address, moment_t moment);

/// Addresses from `first` to `last` that all lead to one binary, or to none, with one bias.
struct space_span {
	uint64_t first, last, bias;
	struct binary *binary;
};

/// As space_find(), with some of the addresses around that give the same answer.
struct space_span space_find_span(const struct space *space, uint64_t address, moment_t moment);

/// Likewise, but blind to jitdumps.
const struct mapping *space_find_mapped(const struct space *space, uint64_t address, moment_t moment,
					struct space_span *span);

/// Equal views give equal answers to space_find(), so a view is a key for caching them. No view is 0.
static inline uint64_t space_view(const struct space *space, moment_t moment)
{
	return space ? (uint64_t)space->serial << 32 | MIN(moment, space->changed) : UINT64_MAX;
}
