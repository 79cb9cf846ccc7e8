#include "profile/overview/heap_overview.h"

#include "profile/collect/collect.h"
#include "profile/keys/columns.h"
#include "profile/overview/paths.h"

#include <math.h>

enum {
	STEPS_SEEN = HEAP_PARTS - HEAP_FIRST_STEP,
	/// A step rises if it adds this part of the mean step.
	RISE_DIVISOR = 4,
	LEAST_GROWTH_BYTES = 16 << 10,
	/// In a shorter run, everything that is built up grows.
	LEAST_NS_TO_GROW = 500 * NS_PER_MS,
};

struct heap_site {
	struct short_path key;
	struct heap_estimate parts[HEAP_PARTS];
};

struct site_sums {
	SET_OF(struct heap_site);
	struct path_teller teller;
};

static void site_sums_release(struct site_sums *sums)
{
	SET_RELEASE(sums);
	path_teller_release(&sums->teller);
}

double heap_error(struct heap_estimate estimate)
{
	return 2 * sqrt(estimate.variance);
}

static uint64_t extract_part(const struct column *key, const struct key_sample *sample, struct text *bytes)
{
	const struct window *window = sample->window;
	const struct sample_terms *terms = &window->terms[sample->seen->entry - window->entries.items];
	return (uint64_t)terms->heap_grain << 32 | terms->heap_part;
}

static const struct column part_key = { .extract = extract_part };

static void add_to(struct heap_estimate *estimate, uint64_t bytes, uint64_t grain)
{
	estimate->bytes += bytes;
	estimate->variance += (double)bytes * (double)grain;
}

static struct stint_error *sum_sites(const struct filter *filter, size_t room, struct site_sums *sums,
				     struct heap_overview *overview)
{
	const struct profile *profile = sums->teller.profile;
	FOR_EACH(pile, &profile->piles) {
		const struct context_key *context = &profile->contexts.items[pile->key.context].key;
		const struct frame *leaf = &profile->frames.items[pile->key.leaf];
		if (!filter_shows_context(filter, context) ||
		    !filter_shows_place(filter, leaf->key.binary, leaf->symbol))
			continue;
		struct told_stack stack;
		TRY(tell_stack(&sums->teller, pile, room, &stack));
		struct heap_site *site = SET_ADD(sums, stack.path);
		TRY_ALLOC(site);
		uint64_t trait = key_trait(&part_key, context).number;
		uint32_t part = trait;
		add_to(&site->parts[part], pile->sum.period, trait >> 32);
		if (part < HEAP_FIRST_STEP)
			add_to(&overview->totals[part], pile->sum.period, trait >> 32);
	}
	return NULL;
}

/// What a site added from the first step to the last but one, if all but one of the steps rise and none falls far. The
/// last is left out, since a program may tidy up as it ends.
static struct heap_estimate steady_growth(const struct heap_site *site)
{
	const struct heap_estimate *held = site->parts + HEAP_FIRST_STEP, *last = held + STEPS_SEEN - 1;
	struct heap_estimate growth = { last->bytes - MIN(held->bytes, last->bytes),
					fabs(last->variance - held->variance) };
	double mean = (double)growth.bytes / (STEPS_SEEN - 1);
	size_t flat = 0;
	for (; held < last; held++) {
		double rise = (double)held[1].bytes - (double)held->bytes;
		flat += (rise < mean / RISE_DIVISOR) + (rise < -mean);
	}
	bool is_sure = growth.bytes >= LEAST_GROWTH_BYTES && (double)growth.bytes > 2 * sqrt(last->variance);
	return flat <= 1 && is_sure ? growth : (struct heap_estimate){ 0 };
}

static int compare_rows(const void *a, const void *b, void *unused)
{
	const struct heap_row *first = a, *second = b;
	return COMPARE(second->estimate.bytes, first->estimate.bytes)
		       ?: compare_short_paths(&first->path, &second->path);
}

static void keep_largest(struct heap_rows *rows)
{
	VECTOR_SORT(rows, compare_rows, NULL);
	rows->count = MIN(rows->count, MOST_OVERVIEW_ROWS);
}

static struct stint_error *list_sites(const struct site_sums *sums, struct heap_overview *overview)
{
	double seconds = (double)overview->elapsed_ns / NS_PER_SECOND * (STEPS_SEEN - 1) / HEAP_STEPS;
	FOR_EACH(site, sums) {
		for (size_t part = 0; part < HEAP_FIRST_STEP; part++)
			TRY_ALLOC(
				!site->parts[part].bytes ||
				VECTOR_PUSH(&overview->sites[part], (struct heap_row){ site->key, site->parts[part] }));
		struct heap_estimate growth = steady_growth(site);
		if (!growth.bytes || overview->elapsed_ns < LEAST_NS_TO_GROW)
			continue;
		growth = (struct heap_estimate){ (uint64_t)ceil((double)growth.bytes / seconds),
						 growth.variance / seconds / seconds };
		TRY_ALLOC(VECTOR_PUSH(&overview->growing, (struct heap_row){ site->key, growth }));
	}
	for (size_t part = 0; part < HEAP_FIRST_STEP; part++)
		keep_largest(&overview->sites[part]);
	keep_largest(&overview->growing);
	return NULL;
}

static void read_sizes(const struct heap_facts *facts, const struct filter *filter, struct heap_overview *overview)
{
	uint64_t most = 0, first = 0;
	FOR_EACH(size, &facts->sizes) {
		if (!ranges_allow(&filter->times, size->time))
			continue;
		first = first ?: size->time;
		overview->elapsed_ns = size->time - first;
		overview->resident = MAX(overview->resident, size->resident);
		overview->peak_ns = size->most > most ? size->time - facts->sizes.items->time : overview->peak_ns;
		most = MAX(most, size->most);
	}
}

struct stint_error *heap_overview_build(struct stream *stream, const struct filter *filter, struct path_room room,
					struct heap_overview *overview)
{
	const struct columns columns = { { &part_key }, 1 };
	const struct collect_options options = { filter_details(filter), SIZE_MAX, .columns = &columns,
						 .filter = filter };
	SCOPED(profile) profile = { 0 };
	TRY(profile_collect(stream, &options, &profile));
	read_sizes(&stream_recording(stream)->heap, filter, overview);
	SCOPED(site_sums) sums = { .teller = { &profile, &overview->names, room.name, .skips_allocators = true } };
	TRY(sum_sites(filter, room.running, &sums, overview));
	return list_sites(&sums, overview);
}

void heap_overview_release(struct heap_overview *overview)
{
	for (size_t part = 0; part < HEAP_FIRST_STEP; part++)
		VECTOR_RELEASE(&overview->sites[part]);
	VECTOR_RELEASE(&overview->growing);
	strings_release(&overview->names);
}
