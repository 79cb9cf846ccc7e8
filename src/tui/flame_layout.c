#include "profile/rows/tree.h"
#include "tui/flame.h"
#include "tui/outline.h"

#include <math.h>

/// The chains of the samples that are shown, dressed as the one row of a table so that tree_build() can split them.
struct layout {
	struct flame_view *flame;
	const struct profile *profile;
	VECTOR(struct chain_part) chains;
	struct rows_request request;
	struct rows rows;
	struct tree tree;
	/// For each node of the tree: its last box, and where in the width its next child begins.
	VECTOR(struct node_place) places;
};

struct node_place {
	uint32_t box;
	uint64_t next_start;
};

static void layout_release(struct layout *layout)
{
	VECTOR_RELEASE(&layout->chains);
	VECTOR_RELEASE(&layout->places);
	tree_release(&layout->tree);
}

bool search_finds_frame(const char *word, const struct frame *frame)
{
	return *word && frame->symbol && search_finds(word, binary_symbol_name(frame->key.binary, frame->symbol));
}

/// Each frame's name is looked at once.
static struct stint_error *sum_found(struct layout *layout, const char *search)
{
	const struct profile *profile = layout->profile;
	AUTO_FREE bool *found = calloc(profile->frames.count + 1, sizeof(*found));
	TRY_ALLOC(found);
	FOR_EACH(frame, &profile->frames)
		found[frame - profile->frames.items] = search_finds_frame(search, frame);
	FOR_EACH(chain, &layout->chains) {
		const struct pile *pile = &profile->piles.items[chain->pile];
		size_t position = 0, depth = chain_depth(profile, pile);
		while (position < depth && !found[chain_frame(profile, pile, position)])
			position++;
		layout->flame->found_period += position < depth ? pile->sum.period : 0;
	}
	return NULL;
}

uint64_t box_name(const struct frame *frame)
{
	return frame->symbol	   ? (uintptr_t)frame->symbol
	       : frame->key.binary ? (uintptr_t)binary_short_name(frame->key.binary)
				   : 1;
}

static struct stint_error *add_box(struct flame_view *flame, struct flame_box box)
{
	const struct flame_box *parent = &flame->boxes.items[box.parent];
	box.id = hash_mix(parent->id, box_name(box.frame));
	box.depth = parent->depth + 1;
	TRY_ALLOC(VECTOR_PUSH(&flame->boxes, box));
	return NULL;
}

/// Keeps the chains that go on to a function, and steps over it. If there are none, it changes nothing.
static struct flame_box follow(struct layout *layout, uint64_t function)
{
	const struct profile *profile = layout->profile;
	struct flame_box box = { .parent = layout->flame->boxes.count - 1, .width = layout->flame->width };
	size_t kept = 0;
	FOR_EACH(chain, &layout->chains) {
		const struct pile *pile = &profile->piles.items[chain->pile];
		// As in a tree, a position before the leaf wraps.
		if (chain->start >= chain_depth(profile, pile))
			continue;
		const struct frame *frame = &profile->frames.items[chain_frame(profile, pile, chain->start)];
		if (box_name(frame) != function)
			continue;
		box.frame = frame;
		sum_add(&box.sum, pile->sum);
		layout->chains.items[kept++] =
			(struct chain_part){ chain->pile,
					     layout->flame->inverted ? chain->start + 1 : chain->start - 1 };
	}
	layout->chains.count = kept ? kept : layout->chains.count;
	return box;
}

static int column_at(const struct flame_view *flame, uint64_t period, uint64_t whole)
{
	return (int)lround(percent_of(period, whole) / 100 * flame->width);
}

/// Children come after their parents in a tree, the heaviest first.
static struct stint_error *add_tree(struct layout *layout, uint64_t whole)
{
	struct flame_view *flame = layout->flame;
	const struct tree *tree = &layout->tree;
	TRY_ALLOC(VECTOR_RESERVE(&layout->places, tree->nodes.count) && layout->places.items);
	struct node_place *places = layout->places.items;
	places[0] = (struct node_place){ flame->boxes.count - 1 };
	for (size_t index = 0; index < tree->nodes.count; index++) {
		const struct tree_node *parent = &tree->nodes.items[index];
		for (size_t child = parent->first_child; child < parent->first_child + parent->child_count; child++) {
			const struct tree_node *node = &tree->nodes.items[child];
			places[child] = places[index];
			struct flame_box box = { .sum = node->total,
						 .x = column_at(flame, places[child].next_start, whole) };
			places[index].next_start += node->total.period;
			box.width = column_at(flame, places[index].next_start, whole) - box.x;
			for (size_t i = 0; box.width && i < node->length; i++) {
				box.frame = tree_frame(tree, node, i);
				box.parent = places[child].box;
				places[child].box = flame->boxes.count;
				TRY(add_box(flame, box));
			}
		}
	}
	return NULL;
}

static int compare_boxes(const void *a, const void *b, void *unused)
{
	const struct flame_box *first = a, *second = b;
	return first->depth != second->depth ? COMPARE(first->depth, second->depth) : COMPARE(first->x, second->x);
}

/// Sorts them, and finds each one's parent again, which is the box above its first column.
static void order_boxes(struct flame_view *flame)
{
	VECTOR_SORT(&flame->boxes, compare_boxes, NULL);
	const struct flame_box *parent = flame->boxes.items;
	for (struct flame_box *box = flame->boxes.items + 1; box < flame->boxes.items + flame->boxes.count; box++) {
		while (parent->depth + 1 < box->depth || parent->x + parent->width <= box->x)
			parent++;
		box->parent = parent - flame->boxes.items;
	}
}

struct stint_error *flame_lay_out(struct flame_view *flame, const struct scope *scope, const char *search, int width)
{
	const struct profile *profile = scope->profile;
	const struct row_table *table = scope_table(scope);
	flame->boxes.count = flame->found_period = 0;
	flame->width = width;
	SCOPED(layout) layout = { flame, profile,
				  .request.chain_order = flame->inverted ? CALLEE_FIRST : CALLER_FIRST };
	layout.request.tree_key = TREE_BY_NAME;
	struct flame_box root = { .id = 1, .width = width };
	FOR_EACH(pile, &profile->piles) {
		if (!pile_leads_table(profile, pile, table) || !scope_shows_pile(scope, &scope->filter, pile))
			continue;
		sum_add(&root.sum, pile->sum);
		TRY_ALLOC(VECTOR_PUSH(&layout.chains,
				      (struct chain_part){ pile - profile->piles.items,
							   flame->inverted ? 0 : chain_depth(profile, pile) - 1 }));
	}
	TRY_ALLOC(VECTOR_PUSH(&flame->boxes, root));
	if (*search)
		TRY(sum_found(&layout, search));
	for (size_t i = 0; i < flame->focus.count; i++) {
		struct flame_box box = follow(&layout, flame->focus.items[i]);
		if (box.frame)
			TRY(add_box(flame, box));
		else
			flame->focus.count = i;
	}
	uint64_t whole = VECTOR_LAST(&flame->boxes)->sum.period;
	if (!whole)
		return NULL;
	layout.rows = scope->rows;
	layout.rows.request = &layout.request;
	const struct row row = { .chains = layout.chains.items,
				 .chain_count = layout.chains.count,
				 .table = table - scope->rows.tables.items };
	// Half a column rounds to one.
	double least_percent = percent_of(whole, table_period(&scope->rows, table)) / width / 2;
	TRY(tree_build(&layout.tree, &layout.rows, &row, (struct tree_threshold){ least_percent }));
	TRY(add_tree(&layout, whole));
	order_boxes(flame);
	return NULL;
}

void flame_release(struct flame_view *flame)
{
	VECTOR_RELEASE(&flame->focus);
	VECTOR_RELEASE(&flame->boxes);
}
