// The names of generated code in a forked process. It runs what its parent generated, and may generate more in the same
// pages, and each process lists only its own in its map.
//
// So a process is named from its own map, and then from those of its seven nearest ancestors.
#pragma once

#include "machine/space.h"

enum {
	MOST_INHERITED_MAPS = 8
};

/// The process's own map comes first, and then those of its ancestors, from the nearest.
struct inherited_maps {
	struct mapping items[MOST_INHERITED_MAPS];
	size_t count;
};

/// Whether a child of the space would have any to inherit.
bool space_bequeaths_maps(const struct space *space, moment_t now);

/// CHILD was just forked from such a PARENT. OWN is the binary of its map.
MUST_USE struct stint_error *space_inherit_maps(struct space *child, const struct space *parent, struct binary *own,
						moment_t now);

/// The nearest of the maps that lists ADDRESS, or else MAPPED, which is the generated code there.
const struct mapping *inherited_maps_find(const struct inherited_maps *maps, const struct mapping *mapped,
					  uint64_t address);
