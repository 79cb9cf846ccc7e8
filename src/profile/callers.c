#include "profile/callers.h"

#include "profile/keys/key.h"

#include <regex.h>

enum {
	IS_PARENT = 1 << 0,
	IGNORES_CALLEES = 1 << 1
};

struct matching {
	struct profile *profile;
	const struct caller_patterns *patterns;
	/// By frame.
	uint8_t *marks;
	VECTOR(struct trait) traits;
	VECTOR(struct pile) piles;
};

static void matching_release(struct matching *matching)
{
	free(matching->marks);
	VECTOR_RELEASE(&matching->traits);
	VECTOR_RELEASE(&matching->piles);
}

static struct stint_error *compile(const char *pattern, regex_t *regex)
{
	int failure = regcomp(regex, pattern, REG_EXTENDED | REG_NOSUB);
	if (!failure)
		return NULL;
	char why[128];
	regerror(failure, regex, why, sizeof(why));
	return error_cure(error_new(STINT_ERROR_USAGE, "'%s' is no regular expression: %s", pattern, why),
			  "Put a backslash before a sign that stands for itself.");
}

struct stint_error *caller_pattern_check(const char *pattern)
{
	regex_t regex;
	TRY(compile(pattern, &regex));
	regfree(&regex);
	return NULL;
}

static struct stint_error *mark_frames(struct matching *matching, const char *pattern, uint8_t mark)
{
	if (!pattern)
		return NULL;
	regex_t regex;
	TRY(compile(pattern, &regex));
	FOR_EACH(frame, &matching->profile->frames)
		if (frame->symbol && !regexec(&regex, binary_symbol_name(frame->key.binary, frame->symbol), 0, NULL, 0))
			matching->marks[frame - matching->profile->frames.items] |= mark;
	regfree(&regex);
	return NULL;
}

/// The position in the pile's chain of the first frame with the mark, or SIZE_MAX.
static size_t find_mark(const struct matching *matching, const struct pile *pile, uint8_t mark, bool from_root)
{
	for (size_t step = 0, depth = chain_depth(matching->profile, pile); step < depth; step++) {
		size_t position = from_root ? depth - 1 - step : step;
		if (matching->marks[chain_frame(matching->profile, pile, position)] & mark)
			return position;
	}
	return SIZE_MAX;
}

static struct stint_error *give_parent(struct matching *matching, struct pile *pile)
{
	struct profile *profile = matching->profile;
	size_t position = find_mark(matching, pile, IS_PARENT, matching->patterns->from_root);
	if (position == SIZE_MAX)
		return NULL;
	const struct frame *parent = &profile->frames.items[chain_frame(profile, pile, position)];
	const char *name = binary_symbol_name(parent->key.binary, parent->symbol);
	struct context context = profile->contexts.items[pile->key.context];
	matching->traits.count = 0;
	for (const struct trait *trait = context.key.traits; trait && trait->key; trait++)
		TRY_ALLOC(VECTOR_PUSH(&matching->traits, *trait));
	const struct trait own = { &parent_key, 0, traits_intern(&profile->traits, name, strlen(name)) };
	TRY_ALLOC(own.bytes && VECTOR_PUSH(&matching->traits, own) && VECTOR_ADD(&matching->traits));
	TRY_ALLOC(context.key.traits = traits_intern(&profile->traits, matching->traits.items,
						     matching->traits.count * sizeof(own)));
	pile->key.context = profile_context(profile, &context.key, context.last_seen);
	return pile->key.context == NO_INDEX ? error_no_memory() : NULL;
}

static struct stint_error *drop_callees(struct matching *matching, struct pile *pile)
{
	struct profile *profile = matching->profile;
	size_t position = find_mark(matching, pile, IGNORES_CALLEES, true);
	if (position == SIZE_MAX)
		return NULL;
	const struct stack stack = profile->stacks.items[pile->key.stack];
	size_t dropped = position + 1 - pile->key.chain_has_leaf;
	pile->key.leaf = chain_frame(profile, pile, position);
	pile->key.chain_has_leaf = true;
	pile->key.stack = profile_stack(profile, stack.frames + dropped, stack.depth - dropped);
	return pile->key.stack == NO_INDEX ? error_no_memory() : NULL;
}

struct stint_error *profile_match_callers(struct profile *profile, const struct caller_patterns *patterns)
{
	SCOPED(matching) matching = { profile, patterns, calloc(profile->frames.count + 1, 1) };
	TRY_ALLOC(matching.marks && VECTOR_APPEND(&matching.piles, profile->piles.items, profile->piles.count));
	TRY(mark_frames(&matching, patterns->parent, IS_PARENT));
	TRY(mark_frames(&matching, patterns->ignored_callees, IGNORES_CALLEES));
	SET_CLEAR(&profile->piles);
	FOR_EACH(pile, &matching.piles) {
		TRY(give_parent(&matching, pile));
		TRY(drop_callees(&matching, pile));
		TRY(profile_add(profile, pile, 1));
	}
	return NULL;
}
