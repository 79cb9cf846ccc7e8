#include "machine/inherited_maps.h"

#include "binary/jit/jit_live.h"

static const struct inherited_maps *maps_of(const struct space *space, moment_t now)
{
	return space_last_exec(space, now) ? NULL : space->inherited;
}

bool space_bequeaths_maps(const struct space *space, moment_t now)
{
	return space && (space->own_map || maps_of(space, now));
}

struct stint_error *space_inherit_maps(struct space *child, const struct space *parent, struct binary *own,
				       moment_t now)
{
	const struct inherited_maps *older = maps_of(parent, now);
	struct inherited_maps maps = { { { own }, { parent->own_map ?: older->items[0].binary } }, 2 };
	for (size_t i = 1; older && i < older->count && maps.count < MOST_INHERITED_MAPS; i++)
		maps.items[maps.count++] = older->items[i];
	TRY_ALLOC(child->inherited = arena_copy(&child->arena, &maps, sizeof(maps)));
	return NULL;
}

const struct mapping *inherited_maps_find(const struct inherited_maps *maps, const struct mapping *mapped,
					  uint64_t address)
{
	// The recorder may have told more of the process since the fork.
	bool is_own = binary_identity(mapped->binary)->jit.pid == binary_identity(maps->items[0].binary)->jit.pid;
	for (size_t i = 0; i < maps->count; i++) {
		const struct mapping *map = !i && is_own ? mapped : &maps->items[i];
		if (binary_live_symbol_at(map->binary, address))
			return map;
	}
	return mapped;
}
