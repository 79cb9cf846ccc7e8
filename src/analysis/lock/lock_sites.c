#include "analysis/lock/lock_sites.h"

#include "stream/chain_walk.h"

#include <fnmatch.h>
#include <inttypes.h>

/// Those that lie between the tracepoint and the code that wanted the lock.
static bool is_lock_function(const char *name)
{
	static const char *const patterns[] = {
		"*contention_begin*", "*queued_*_lock_slowpath*",
		"raw_spin_lock*",     "raw_read_lock*",
		"raw_write_lock*",    "do_raw_*_lock*",
		"mutex_lock*",	      "ww_mutex_lock*",
		"rt_mutex_*lock*",    "rtlock_*",
		"rt_spin_lock*",      "rt_read_lock*",
		"rt_write_lock*",     "rwbase_*",
		"rwsem_down_*",	      "down",
		"down[_.]*",	      "percpu_down_*",
	};
	for (size_t i = 0; i < COUNT_OF(patterns); i++)
		if (!fnmatch(patterns[i], name + strspn(name, "_"), 0))
			return true;
	return false;
}

static bool next_kernel_frame(struct chain_walk *walk, uint64_t *address)
{
	return chain_next(walk, address) && walk->mode == PERF_RECORD_MISC_KERNEL;
}

static struct stint_error *add_frame(struct lock_sites *sites, struct analysis_run *run, struct place place,
				     uint64_t address)
{
	const struct symbol *symbol = place_symbol(&place);
	sites->name.count = 0;
	if (symbol)
		text_format(&sites->name, "%s+%#" PRIx64, binary_symbol_name(place.binary, symbol),
			    place.offset - symbol->start);
	else
		text_format(&sites->name, "%#" PRIx64, address);
	TRY_ALLOC(!sites->name.failed);
	const struct call_frame frame = { strings_intern(&run->strings, sites->name.items, sites->name.count),
					  place.binary ? binary_short_name(place.binary) : UNKNOWN_NAME };
	TRY_ALLOC(frame.function && VECTOR_PUSH(&sites->frames, frame));
	return NULL;
}

static struct stint_error *name_site(struct lock_sites *sites, struct analysis_run *run, const struct observation *seen,
				     struct lock_site *site)
{
	sites->frames.count = 0;
	site->is_wanted = !sites->wanted.count;
	struct chain_walk walk = chain_walk(seen->sample.chain);
	for (uint64_t depth = 0, address; depth < sites->most_frames && next_kernel_frame(&walk, &address); depth++) {
		struct place place = window_place(run->slice.window, seen, PERF_RECORD_MISC_KERNEL, address);
		const struct symbol *symbol = place_symbol(&place);
		const char *name = symbol ? binary_symbol_name(place.binary, symbol) : "";
		FOR_EACH(part, &sites->wanted)
			site->is_wanted |= strstr(name, *part) != NULL;
		if (!depth)
			TRY(walker_count_name(run->slice.walker, seen, place.binary, symbol));
		if (sites->frames.count || (depth >= sites->skipped_frames && !is_lock_function(name)))
			TRY(add_frame(sites, run, place, address));
	}
	return call_stacks_add(&run->stacks, sites->frames.items, sites->frames.count, &site->stack);
}

struct stint_error *lock_sites_find(struct lock_sites *sites, struct analysis_run *run, const struct observation *seen,
				    struct lock_site *out)
{
	uint64_t key = hash_mix(space_view(run->slice.window->timeline->kernel, seen->moment), seen->sample.ip);
	struct chain_walk walk = chain_walk(seen->sample.chain);
	for (uint64_t address; next_kernel_frame(&walk, &address);)
		key = hash_mix(key, address);
	struct lock_site *site = SET_FIND(sites, key);
	if (!site) {
		TRY_ALLOC(site = SET_ADD(sites, key));
		TRY(name_site(sites, run, seen, site));
	}
	*out = *site;
	return NULL;
}

void lock_sites_release(struct lock_sites *sites)
{
	word_list_release(&sites->wanted);
	SET_RELEASE(sites);
	VECTOR_RELEASE(&sites->frames);
	text_release(&sites->name);
}
