#include "machine/space.h"

#include "base/hash.h"
#include "machine/generated.h"
#include "machine/inherited_maps.h"

struct segment {
	uint64_t start, end;
	const struct mapping *mapping;
	struct segment *lower, *higher;
	uint32_t priority;
};

struct exec {
	moment_t moment;
	const struct exec *earlier;
};

struct command_since {
	moment_t moment;
	const char *line;
	const struct command_since *earlier;
};

struct space *space_new(struct space *parent, uint32_t serial, moment_t now)
{
	struct space *space = malloc(sizeof(*space));
	if (!space)
		return NULL;
	*space = (struct space){ serial, .changed = now, .forked = now, .references = 1, .parent = parent };
	// A parent that has mapped nothing would only lengthen each search.
	if (parent && !parent->segments && !parent->followed) {
		space->forked = parent->forked;
		space->parent = parent->parent;
	}
	if (space->parent)
		space_hold(space->parent);
	return space;
}

struct space *space_hold(struct space *space)
{
	space->references++;
	return space;
}

void space_let_go(struct space *space)
{
	while (space && !--space->references) {
		struct space *parent = space->parent;
		if (space->followed)
			arena_release(&space->followed->arena);
		free(space->followed);
		arena_release(&space->arena);
		free(space);
		space = parent;
	}
}

/// Every segment of LOWER lies below every one of HIGHER.
static struct segment *join(struct segment *lower, struct segment *higher)
{
	struct segment *root, **link = &root;
	while (lower && higher) {
		if (lower->priority > higher->priority) {
			*link = lower;
			link = &lower->higher;
			lower = *link;
		} else {
			*link = higher;
			link = &higher->lower;
			higher = *link;
		}
	}
	*link = lower ? lower : higher;
	return root;
}

/// Leaves what is below ADDRESS in TREE and returns the rest. SPARE becomes the tail of a segment that lies across.
static struct segment *split(struct segment **tree, uint64_t address, struct segment *spare)
{
	struct segment *higher, **higher_link = &higher, *last_lower = NULL;
	for (struct segment *segment = *tree; segment;) {
		if (segment->start < address) {
			last_lower = *tree = segment;
			tree = &segment->higher;
			segment = *tree;
		} else {
			*higher_link = segment;
			higher_link = &segment->lower;
			segment = *higher_link;
		}
	}
	*tree = *higher_link = NULL;
	if (!last_lower || last_lower->end <= address)
		return higher;
	*spare = (struct segment){ address, last_lower->end, last_lower->mapping, .priority = spare->priority };
	last_lower->end = address;
	return join(spare, higher);
}

/// Narrows SPAN to addresses for which the search goes the same way.
static inline const struct segment *segment_at(const struct segment *tree, uint64_t address, struct space_span *span)
{
	while (tree && (address < tree->start || address >= tree->end)) {
		if (address < tree->start) {
			span->last = MIN(span->last, tree->start - 1);
			tree = tree->lower;
		} else {
			span->first = MAX(span->first, tree->end);
			tree = tree->higher;
		}
	}
	if (tree) {
		span->first = MAX(span->first, tree->start);
		span->last = MIN(span->last, tree->end - 1);
	}
	return tree;
}

struct stint_error *space_map(struct space *space, uint64_t length, struct mapping mapping)
{
	uint64_t start = mapping.start, end = start + MIN(length, UINT64_MAX - start);
	// A JIT announces the same pages each time that it changes their protection.
	struct space_span gap = { .last = UINT64_MAX };
	const struct segment *old = segment_at(space->segments, start, &gap);
	if (start == end ||
	    (old && end <= old->end && old->mapping->binary == mapping.binary && old->mapping->bias == mapping.bias &&
	     old->mapping->born >= space_last_exec(space, mapping.born)))
		return NULL;

	struct mapping *added = arena_copy(&space->arena, &mapping, sizeof(mapping));
	// One that lies in a gap cuts no other, and needs no segments for their tails.
	const size_t tails = !old && end - 1 <= gap.last ? 0 : 2;
	struct segment *fresh = arena_alloc(&space->arena, (1 + tails) * sizeof(*fresh));
	TRY_ALLOC(added && fresh);
	for (size_t i = 0; i <= tails; i++)
		fresh[i].priority = hash_mix(space->serial, (uint64_t)++space->segments_made << 8);
	added->covered = split(&space->segments, start, &fresh[tails / 2]);
	struct segment *higher = split(&added->covered, end, &fresh[tails]);
	*fresh = (struct segment){ start, end, added, .priority = fresh->priority };
	space->segments = join(join(space->segments, fresh), higher);
	space->changed = mapping.born;
	return NULL;
}

struct stint_error *space_exec(struct space *space, moment_t now)
{
	const struct exec *exec = arena_copy(&space->arena, &(struct exec){ now, space->exec }, sizeof(*exec));
	TRY_ALLOC(exec);
	space->exec = exec;
	space->own_map = NULL;
	space->changed = now;
	return space_set_command_line(space, NULL, now);
}

struct stint_error *space_set_command_line(struct space *space, const char *line, moment_t now)
{
	const struct command_since command = { now, line, space->command };
	if (line != space_command_line(space, now))
		TRY_ALLOC(space->command = arena_copy(&space->arena, &command, sizeof(command)));
	return NULL;
}

const char *space_command_line(const struct space *space, moment_t moment)
{
	const struct command_since *command = space ? space->command : NULL;
	while (command && command->moment > moment)
		command = command->earlier;
	return command ? command->line : NULL;
}

moment_t space_last_exec(const struct space *space, moment_t moment)
{
	const struct exec *exec = space->exec;
	while (exec && exec->moment > moment)
		exec = exec->earlier;
	return exec ? exec->moment : 0;
}

static inline const struct mapping *find_mapped(const struct space *space, uint64_t address, moment_t moment,
						struct space_span *span)
{
	for (; space; moment = MIN(moment, space->forked), space = space->parent) {
		const struct segment *segment = segment_at(space->segments, address, span);
		while (segment && segment->mapping->born > moment)
			segment = segment_at(segment->mapping->covered, address, span);
		if (segment)
			return segment->mapping->binary ? segment->mapping : NULL;
	}
	return NULL;
}

/// A dump is a layer of its own, so that its names outlast the records that each mprotect() makes.
static inline const struct mapping *find_dumped(const struct space *space, uint64_t address, moment_t moment,
						struct space_span *span)
{
	for (; space; moment = MIN(moment, space->forked), space = space->parent) {
		moment_t since = space_last_exec(space, moment);
		if (space->generated || space->followed)
			span->first = span->last = address;
		const struct mapping *function = space->followed
							 ? find_mapped(space->followed, address, moment, span)
							 : generated_find(space->generated, address, since, moment);
		if (function && space->followed && function->born < since)
			return NULL;
		if (function || since)
			return function;
	}
	return NULL;
}

static inline const struct mapping *find(const struct space *space, uint64_t address, moment_t moment,
					 struct space_span *span)
{
	const struct mapping *mapped = find_mapped(space, address, moment, span);
	if (mapped && !mapped->generated)
		return mapped;
	const struct mapping *function = find_dumped(space, address, moment, span);
	if (function || !mapped || !space->inherited || space_last_exec(space, moment) ||
	    binary_identity(mapped->binary)->kind != BINARY_JIT)
		return function ? function : mapped;
	span->first = span->last = address;
	return inherited_maps_find(space->inherited, mapped, address);
}

const struct mapping *space_find(const struct space *space, uint64_t address, moment_t moment)
{
	return find(space, address, moment, &(struct space_span){ 0 });
}

struct space_span space_find_span(const struct space *space, uint64_t address, moment_t moment)
{
	struct space_span span = { .last = UINT64_MAX };
	const struct mapping *mapping = find(space, address, moment, &span);
	span.binary = mapping ? mapping->binary : NULL;
	span.bias = mapping ? mapping->bias : 0;
	return span;
}

const struct mapping *space_find_mapped(const struct space *space, uint64_t address, moment_t moment,
					struct space_span *span)
{
	*span = (struct space_span){ .last = UINT64_MAX };
	const struct mapping *mapping = find_mapped(space, address, moment, span);
	span->binary = mapping ? mapping->binary : NULL;
	return mapping;
}
