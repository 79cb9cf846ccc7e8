#include "machine/generated.h"

#include "base/bisect.h"
#include "base/cursor.h"

#define UNBORN UINT32_MAX

static int compare_addresses(const void *a, const void *b, void *unused)
{
	return COMPARE(load_u64(a), load_u64(b));
}

static struct stint_error *find_bounds(struct generated *generated)
{
	TRY_ALLOC(VECTOR_RESERVE(&generated->bounds, 2 * generated->dump->count));
	uint64_t *bounds = generated->bounds.items;
	FOR_EACH(change, generated->dump) {
		bounds[generated->bounds.count++] = change->address;
		bounds[generated->bounds.count++] = change->address + change->size;
	}
	VECTOR_SORT(&generated->bounds, compare_addresses, NULL);
	size_t distinct = 0;
	FOR_EACH(bound, &generated->bounds)
		if (!distinct || *bound != bounds[distinct - 1])
			bounds[distinct++] = *bound;
	generated->bounds.count = distinct;
	return NULL;
}

/// The node of the gap that holds ADDRESS, which is no lower than the first bound.
static size_t leaf_of(const struct generated *generated, uint64_t address)
{
	size_t low = 0;
	for (size_t left = generated->bounds.count; left > 1; left -= left / 2)
		low += generated->bounds.items[low + left / 2] <= address ? left / 2 : 0;
	return generated->bounds.count + low;
}

/// Before there is room for the lists, this counts. Afterwards it fills each from its end.
static void enter(struct generated *generated, size_t node, uint32_t change)
{
	if (generated->covers)
		generated->covers[--generated->firsts[node]] = change;
	else
		generated->firsts[node]++;
}

static void enter_all(struct generated *generated)
{
	for (size_t i = generated->dump->count; i--;) {
		const struct code_change *change = &generated->dump->items[i];
		size_t low = leaf_of(generated, change->address),
		       high = leaf_of(generated, change->address + change->size);
		for (; low < high; low /= 2, high /= 2) {
			if (low % 2)
				enter(generated, low++, i);
			if (high % 2)
				enter(generated, --high, i);
		}
	}
}

struct stint_error *generated_index(struct generated *generated)
{
	TRY(find_bounds(generated));
	size_t nodes = 2 * generated->bounds.count;
	TRY_ALLOC(generated->firsts = calloc(nodes + 1, sizeof(*generated->firsts)));
	enter_all(generated);
	for (size_t node = 1; node <= nodes; node++)
		generated->firsts[node] += generated->firsts[node - 1];
	TRY_ALLOC(generated->covers = calloc(generated->firsts[nodes] + 1, sizeof(*generated->covers)));
	enter_all(generated);
	return NULL;
}

struct stint_error *generated_new(struct binary *binary, moment_t now, struct generated **out)
{
	OWNED(generated) generated = calloc(1, sizeof(*generated));
	TRY_ALLOC(generated);
	const struct jit_dump *dump = generated->dump = binary_jit_dump(binary);
	generated->nameless = (struct mapping){ binary, .bias = BIT(63), .born = now };
	TRY_ALLOC(generated->mappings = calloc(dump->count + 1, sizeof(*generated->mappings)));
	for (size_t i = 0; i < dump->count; i++) {
		const struct code_change *change = &dump->items[i];
		generated->mappings[i] = (struct mapping){ change->offset == CODE_GONE ? NULL : binary,
							   change->address - change->offset, change->address, UNBORN };
	}
	*out = TAKE(generated);
	return NULL;
}

void generated_free(struct generated *generated)
{
	if (!generated)
		return;
	free(generated->mappings);
	VECTOR_RELEASE(&generated->bounds);
	free(generated->firsts);
	free(generated->covers);
	free(generated);
}

static const struct mapping *latest_born(const struct generated *generated, size_t leaf, moment_t moment)
{
	const struct mapping *latest = NULL;
	for (size_t node = leaf; node; node /= 2) {
		const size_t first = generated->firsts[node];
		size_t born = BISECT(generated->firsts[node + 1] - first, at,
				     generated->mappings[generated->covers[first + at]].born <= moment);
		const struct mapping *found = born ? &generated->mappings[generated->covers[first + born - 1]] : NULL;
		if (found && (!latest || found > latest))
			latest = found;
	}
	return latest;
}

static const struct mapping *only_tenant(const struct generated *generated, size_t leaf)
{
	const struct mapping *only = NULL;
	for (size_t node = leaf; node; node /= 2) {
		for (size_t at = generated->firsts[node]; at < generated->firsts[node + 1]; at++) {
			const struct mapping *tenant = &generated->mappings[generated->covers[at]];
			if (tenant->binary && only)
				return &generated->nameless;
			only = tenant->binary ? tenant : only;
		}
	}
	return only;
}

const struct mapping *generated_find(const struct generated *generated, uint64_t address, moment_t since,
				     moment_t moment)
{
	while (generated && generated->nameless.born > moment)
		generated = generated->earlier;
	if (!generated || generated->nameless.born < since || !generated->bounds.count ||
	    address < generated->bounds.items[0])
		return NULL;
	size_t leaf = leaf_of(generated, address);
	const struct mapping *found =
		generated->untimed ? only_tenant(generated, leaf) : latest_born(generated, leaf, moment);
	return found && found->binary ? found : NULL;
}
