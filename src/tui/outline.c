#include "tui/outline.h"

#include "profile/rows/tree.h"

struct chosen_fold {
	uint64_t key;
	enum fold fold;
};

/// The tree of the row with this id.
struct kept_tree {
	uint64_t key;
	struct tree_node *nodes;
};

/// A branch that is yet to be listed, from one of its frames on.
struct branch_visit {
	const struct tree_node *node;
	uint32_t first, depth;
	uint64_t parent_id, whole;
	enum fold fold;
};

struct branch_visits {
	VECTOR_OF(struct branch_visit);
};

bool search_finds(const char *word, const char *text)
{
	return strpbrk(word, "ABCDEFGHIJKLMNOPQRSTUVWXYZ") ? strstr(text, word) : strcasestr(text, word);
}

/// Tells a frame's function from others, in every profile of one stream.
static uint64_t function_id(const struct frame *frame)
{
	return frame->symbol ? (uintptr_t)frame->symbol : hash_mix(1, frame->key.address);
}

static enum fold fold_of(const struct outline *outline, uint64_t id, enum fold otherwise)
{
	const struct chosen_fold *chosen = SET_FIND(&outline->folds, id);
	return chosen ? chosen->fold : otherwise;
}

/// TREE gets only nodes, which stay the outline's.
static struct stint_error *tree_of(struct outline *outline, const struct outline_line *line, struct tree *tree)
{
	const struct rows *rows = &outline->scope->rows;
	const struct graph_options *graph = &outline->style->graph;
	// Rows that were opened all at once get the shorter and quicker trees of the text.
	bool of_row = outline->threshold_of_row && SET_FIND(&outline->folds, line->id);
	struct kept_tree *kept = SET_ADD(&outline->trees, line->id + of_row);
	TRY_ALLOC(kept);
	if (!kept->nodes) {
		struct tree_threshold threshold = { graph->least_percent, graph->style == GRAPH_FRACTAL };
		if (of_row && !threshold.of_parent)
			threshold.percent *= row_percent(rows, line->row) / 100;
		SCOPED(tree) built = { 0 };
		TRY(tree_build(&built, rows, line->row, threshold));
		TRY_ALLOC(kept->nodes = arena_copy(&outline->nodes, built.nodes.items,
						   built.nodes.count * sizeof(*kept->nodes)));
	}
	*tree = (struct tree){ rows, { kept->nodes } };
	return NULL;
}

/// A lone branch is open unless it was shut, since it offers no choice.
static struct stint_error *plan_children(const struct outline *outline, const struct tree *tree,
					 struct branch_visit parent, struct branch_visits *visits)
{
	const struct tree_node *node = parent.node;
	const struct graph_options *graph = &outline->style->graph;
	size_t count = MIN(node->child_count, graph->most_entries ? graph->most_entries : SIZE_MAX);
	struct branch_visit child = { .depth = parent.depth + 1, .parent_id = parent.parent_id, .whole = parent.whole };
	child.fold = parent.fold == FOLD_ALL_OPEN ? FOLD_ALL_OPEN : count == 1 ? FOLD_OPEN : FOLD_SHUT;
	if (graph->style == GRAPH_FRACTAL)
		child.whole = node->total.period - node->self.period;
	while (count--) {
		child.node = tree->nodes.items + node->first_child + count;
		TRY_ALLOC(VECTOR_PUSH(visits, child));
	}
	return NULL;
}

static struct stint_error *list_branch(struct outline *outline, const struct row *row, const struct tree *tree,
				       struct branch_visit visit, struct branch_visits *visits)
{
	const struct tree_node *node = visit.node;
	for (uint32_t i = visit.first; i < node->length; i++) {
		struct outline_line line = { .row = row, .frame = tree_frame(tree, node, i), .depth = visit.depth };
		line.id = visit.parent_id = hash_mix(visit.parent_id, function_id(line.frame));
		if (tree->rows->request->tree_key != TREE_BY_FUNCTION)
			line.id = visit.parent_id = hash_mix(line.id, line.frame->key.offset);
		if (i == visit.first) {
			line.sum = node->total;
			line.whole = visit.whole;
			if (node->child_count || i + 1 < node->length)
				line.fold = visit.fold = fold_of(outline, line.id, visit.fold);
		}
		TRY_ALLOC(VECTOR_PUSH(&outline->lines, line));
		if (line.fold == FOLD_SHUT)
			return NULL;
	}
	return plan_children(outline, tree, visit, visits);
}

static struct stint_error *list_tree(struct outline *outline, struct outline_line line)
{
	struct tree tree;
	TRY(tree_of(outline, &line, &tree));
	const struct rows *rows = tree.rows;
	uint64_t whole = table_period(rows, &rows->tables.items[line.row->table]);
	AUTO_VECTOR struct branch_visits visits = { 0 };
	TRY(plan_children(outline, &tree,
			  (struct branch_visit){ tree.nodes.items, 0, line.depth, line.id, whole, line.fold },
			  &visits));
	// The row has named its own function already.
	struct branch_visit *trunk = visits.count == 1 ? visits.items : NULL;
	if (trunk && columns_have(&outline->keys, &symbol_key) &&
	    function_id(tree_frame(&tree, trunk->node, 0)) == function_id(line.row->subject.frame)) {
		trunk->first = 1;
		trunk->depth -= trunk->node->length == 1;
	}
	while (visits.count)
		TRY(list_branch(outline, line.row, &tree, visits.items[--visits.count], &visits));
	return NULL;
}

static bool is_innermost(const struct outline *outline, const struct nested_row *nested)
{
	return !outline->style->hierarchy || nested->level + 1 == outline->keys.count;
}

static uint64_t row_id(const struct outline *outline, const struct nested_row *nested)
{
	const struct columns *keys = outline->style->hierarchy ? &outline->keys : &outline->scope->request.order;
	uint64_t id = outline->scope->rows.tables.items[nested->row.table].first_event;
	for (size_t i = 0; i < (outline->style->hierarchy ? nested->level + 1 : keys->count); i++) {
		if (is_measure(keys->items[i]))
			continue;
		struct key_value value = key_value(keys->items[i], &nested->row.subject);
		id = hash_mix(hash_mix(id + 1, value.number), value.name);
	}
	return id;
}

static struct stint_error *list_lines(struct outline *outline)
{
	outline->lines.count = 0;
	// The fold of the latest row of each level, which those of the next level are under.
	enum fold above[MOST_COLUMNS + 1] = { outline->all_open ? FOLD_ALL_OPEN : FOLD_OPEN };
	FOR_EACH(nested, &outline->picked) {
		enum fold parent = above[nested->level], *own = &above[nested->level + 1];
		*own = FOLD_SHUT;
		if (parent == FOLD_SHUT)
			continue;
		struct outline_line line = { row_id(outline, nested), &nested->row, .depth = nested->level };
		bool has_tree = is_innermost(outline, nested) && nested->row.chain_count && nested->row.depth > 1;
		bool is_small =
			has_tree && row_percent(&outline->scope->rows, line.row) < outline->style->graph.least_percent;
		if (has_tree || !is_innermost(outline, nested))
			line.fold = *own =
				fold_of(outline, line.id, parent == FOLD_ALL_OPEN && !is_small ? parent : FOLD_SHUT);
		TRY_ALLOC(VECTOR_PUSH(&outline->lines, line));
		if (has_tree && line.fold != FOLD_SHUT)
			TRY(list_tree(outline, line));
	}
	return NULL;
}

/// The word is looked for in the function, or else in any key.
static bool has_word(const struct outline *outline, const struct row *row, struct text *cell)
{
	bool has_symbol = columns_have(&outline->keys, &symbol_key);
	for (size_t i = 0; i < outline->keys.count; i++) {
		if (has_symbol && outline->keys.items[i] != &symbol_key)
			continue;
		cell->count = 0;
		text_key_cell(cell, outline->keys.items[i], row, outline->style->cells);
		if (search_finds(outline->search, text_string(cell)))
			return true;
	}
	return false;
}

static int compare_by_member(const void *a, const void *b, void *context)
{
	const struct outline *outline = context;
	const struct measures *first = ((const struct nested_row *)a)->row.measures + outline->sorting_member,
			      *second = ((const struct nested_row *)b)->row.measures + outline->sorting_member;
	int order = outline->scope->request.children ? COMPARE(second->children, first->children) : 0;
	order = order ? order : COMPARE(second->self.period, first->self.period);
	return order ? order : COMPARE(first, second);
}

static void forget_rows(struct outline *outline)
{
	outline->lines.count = 0;
	hierarchy_release(&outline->picked);
	SET_RELEASE(&outline->trees);
	arena_release(&outline->nodes);
}

struct stint_error *outline_pick_rows(struct outline *outline)
{
	forget_rows(outline);
	const struct scope *scope = outline->scope;
	const struct row_table *table = scope_table(scope);
	if (!table)
		return NULL;
	bool nests = outline->style->hierarchy;
	AUTO_VECTOR VECTOR(struct row) to_nest = { 0 };
	SCOPED(text) cell = { 0 };
	for (size_t i = 0; i < table->row_count; i++) {
		const struct row *row = &table->rows[i];
		if (!scope_shows_frame(scope, row->subject.frame) ||
		    (!nests && row_percent(&scope->rows, row) < outline->least_percent) ||
		    (*outline->search && !has_word(outline, row, &cell)))
			continue;
		TRY_ALLOC(nests ? VECTOR_PUSH(&to_nest, *row)
				: VECTOR_PUSH(&outline->picked, (struct nested_row){ *row }));
	}
	if (nests) {
		struct row_table part = *table;
		part.rows = to_nest.items;
		part.row_count = to_nest.count;
		TRY(hierarchy_build(&scope->rows, &part, &outline->keys, outline->least_percent, &outline->picked));
	} else if (outline->sorting_member && outline->sorting_member < table->event_count) {
		VECTOR_SORT(&outline->picked, compare_by_member, outline);
	}
	return list_lines(outline);
}

struct stint_error *outline_fold(struct outline *outline, const struct outline_line *line, enum fold fold)
{
	struct chosen_fold *chosen = SET_ADD(&outline->folds, line->id);
	TRY_ALLOC(chosen);
	chosen->fold = fold;
	return list_lines(outline);
}

struct stint_error *outline_fold_all(struct outline *outline, bool open)
{
	SET_CLEAR(&outline->folds);
	outline->all_open = open;
	return list_lines(outline);
}

void outline_release(struct outline *outline)
{
	forget_rows(outline);
	VECTOR_RELEASE(&outline->lines);
	SET_RELEASE(&outline->folds);
}
