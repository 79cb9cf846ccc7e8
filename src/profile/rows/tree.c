#include "profile/rows/tree.h"

#include <math.h>

/// The chains of a node that go on to the same frame.
struct tree_group {
	struct key_value key;
	struct sum total;
	uint32_t count, next;
};

/// A position before the leaf wraps, and so is past the end too.
static inline uint32_t position_along(const struct tree *tree, struct chain_part part, size_t steps)
{
	return tree->rows->request->chain_order == CALLER_FIRST ? part.start - steps : part.start + steps;
}

/// The frame that is STEPS further along a chain, or NULL past its end.
static inline const struct frame *frame_along(const struct tree *tree, struct chain_part part, size_t steps)
{
	const struct profile *profile = tree->rows->profile;
	const struct pile *pile = &profile->piles.items[part.pile];
	uint32_t position = position_along(tree, part, steps);
	return position < chain_depth(profile, pile) ? &profile->frames.items[chain_frame(profile, pile, position)]
						     : NULL;
}

const struct frame *tree_frame(const struct tree *tree, const struct tree_node *node, size_t index)
{
	const struct profile *profile = tree->rows->profile;
	const struct pile *pile = &profile->piles.items[node->chain.pile];
	return &profile->frames.items[chain_frame(profile, pile, position_along(tree, node->chain, index))];
}

static inline struct key_value identity_of(const struct tree *tree, const struct frame *frame)
{
	enum tree_key key = tree->rows->request->tree_key;
	if (!frame->symbol)
		return key == TREE_BY_NAME ? key_value(&file_key, &(struct subject){ .frame = frame })
					   : (struct key_value){ frame->key.address };
	struct key_value identity = { 0, (uintptr_t)frame->symbol };
	if (key == TREE_BY_LINE || key == TREE_BY_ADDRESS)
		identity.number = (uintptr_t)frame_line(frame);
	// A function may be inlined into itself, and so have two lines at one address.
	if (key == TREE_BY_ADDRESS)
		identity.number = hash_mix(hash_mix(0, identity.number), frame->key.offset);
	return identity;
}

static inline bool same_identity(const struct tree *tree, const struct frame *a, const struct frame *b)
{
	struct key_value first = identity_of(tree, a), second = identity_of(tree, b);
	return first.number == second.number && first.name == second.name;
}

/// How many frames all these chains share, of which the first is known to be one.
static uint32_t shared_length(const struct tree *tree, const struct chain_part *parts, size_t count)
{
	for (uint32_t length = 1;; length++) {
		const struct frame *first = frame_along(tree, parts[0], length);
		if (!first)
			return length;
		for (size_t i = 1; i < count; i++) {
			const struct frame *frame = frame_along(tree, parts[i], length);
			if (frame != first && (!frame || !same_identity(tree, frame, first)))
				return length;
		}
	}
}

/// Groups a node's chains by the frame that follows it. Those that end with it are added to its own sum.
static struct stint_error *group_chains(struct tree *tree, struct tree_node *node)
{
	SET_RELEASE(&tree->groups);
	for (size_t i = 0; i < node->part_count; i++) {
		struct chain_part part = tree->parts.items[node->first_part + i];
		struct sum sum = tree->rows->profile->piles.items[part.pile].sum;
		const struct frame *frame = frame_along(tree, part, node->length);
		tree->group_of_part.items[i] = NO_INDEX;
		if (!frame) {
			sum_add(&node->self, sum);
			continue;
		}
		struct tree_group *group = SET_ADD(&tree->groups, identity_of(tree, frame));
		TRY_ALLOC(group);
		sum_add(&group->total, sum);
		group->count++;
		tree->group_of_part.items[i] = group - tree->groups.items;
	}
	return NULL;
}

static int compare_siblings(const void *a, const void *b, void *context)
{
	const struct tree *tree = context;
	const struct tree_node *first = a, *second = b;
	int order = COMPARE(second->total.period, first->total.period);
	if (order)
		return order;
	const struct frame *frames[] = { tree_frame(tree, first, 0), tree_frame(tree, second, 0) };
	const struct subject subjects[] = { { .frame = frames[0] }, { .frame = frames[1] } };
	// Any of a file's addresses may stand for it, so those cannot settle the order of files.
	if (!frames[0]->symbol && !frames[1]->symbol)
		return tree->rows->request->tree_key == TREE_BY_NAME
			       ? key_compare_names(&file_key, subjects, subjects + 1)
			       : COMPARE(frames[0]->key.address, frames[1]->key.address);
	order = key_compare_names(&symbol_key, subjects, subjects + 1);
	order = order ? order : key_compare_names(&line_file_key, subjects, subjects + 1);
	order = order ? order
		      : COMPARE(key_value(&line_key, subjects).number, key_value(&line_key, subjects + 1).number);
	return order ? order : COMPARE(frames[0]->key.offset, frames[1]->key.offset);
}

/// Adds a child for each group of at least LEAST, and gives it its chains, from its own first frame on.
static struct stint_error *add_children(struct tree *tree, size_t index, uint64_t least)
{
	TRY_ALLOC(VECTOR_RESERVE(&tree->nodes, tree->groups.count));
	struct tree_node *node = &tree->nodes.items[index];
	node->first_child = tree->nodes.count;
	uint32_t kept = 0;
	FOR_EACH(group, &tree->groups) {
		group->next = group->total.period >= least ? kept : NO_INDEX;
		if (group->next == NO_INDEX)
			continue;
		tree->nodes.items[tree->nodes.count++] =
			(struct tree_node){ group->total, .parent = index, .first_part = node->first_part + kept,
					    .part_count = group->count };
		kept += group->count;
	}
	node->child_count = tree->nodes.count - node->first_child;
	if (!kept)
		return NULL;

	struct chain_part *parts = tree->parts.items + node->first_part;
	uint32_t advance = tree->rows->request->chain_order == CALLER_FIRST ? -node->length : node->length;
	for (size_t i = 0; i < node->part_count; i++) {
		uint32_t group = tree->group_of_part.items[i];
		if (group != NO_INDEX && tree->groups.items[group].next != NO_INDEX)
			tree->sorted.items[tree->groups.items[group].next++] =
				(struct chain_part){ parts[i].pile, parts[i].start + advance };
	}
	memcpy(parts, tree->sorted.items, kept * sizeof(*parts));

	struct tree_node *children = tree->nodes.items + node->first_child;
	for (struct tree_node *child = children; child < children + node->child_count; child++) {
		child->chain = tree->parts.items[child->first_part];
		child->length = shared_length(tree, tree->parts.items + child->first_part, child->part_count);
	}
	qsort_r(children, node->child_count, sizeof(*children), compare_siblings, tree);
	return NULL;
}

struct stint_error *tree_build(struct tree *tree, const struct rows *rows, const struct row *row,
			       struct tree_threshold threshold)
{
	tree->rows = rows;
	tree->nodes.count = 0;
	size_t count = row->chain_count;
	TRY_ALLOC(VECTOR_PUSH(&tree->nodes, (struct tree_node){ .part_count = count }));
	if (!count)
		return NULL;
	TRY_ALLOC(VECTOR_RESERVE(&tree->parts, count) && VECTOR_RESERVE(&tree->sorted, count) &&
		  VECTOR_RESERVE(&tree->group_of_part, count));
	memcpy(tree->parts.items, row->chains, count * sizeof(*row->chains));
	for (size_t i = 0; i < count; i++)
		sum_add(&tree->nodes.items->total, rows->profile->piles.items[row->chains[i].pile].sum);

	uint64_t least = tree_least_period(table_period(rows, &rows->tables.items[row->table]), threshold.percent);
	for (size_t index = 0; index < tree->nodes.count; index++) {
		struct tree_node *node = &tree->nodes.items[index];
		TRY(group_chains(tree, node));
		if (threshold.of_parent)
			least = (uint64_t)ceill((long double)(node->total.period - node->self.period) *
						threshold.percent / 100);
		TRY(add_children(tree, index, least));
	}
	return NULL;
}

void tree_release(struct tree *tree)
{
	VECTOR_RELEASE(&tree->nodes);
	VECTOR_RELEASE(&tree->parts);
	VECTOR_RELEASE(&tree->sorted);
	VECTOR_RELEASE(&tree->group_of_part);
	SET_RELEASE(&tree->groups);
}
