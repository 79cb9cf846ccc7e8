#include "render/report/graph.h"

#include "base/numbers.h"
#include "profile/source_text.h"

enum {
	MARGIN = 12,
	FLAT_MARGIN = 16
};

#define BAR "|          "
#define NO_BAR "           "

/// The children of one node, while they are being drawn.
struct level {
	const struct tree_node *next, *end;
	/// What their shares are of, and what is left of that.
	struct sum whole, left;
	size_t indent_length;
};

struct drawing {
	struct text *out;
	const struct graph_options *options;
	const struct tree *tree;
	/// What starts each line: the margin, and a bar for each ancestor that has more to come.
	struct text indent;
	/// A stack, since a tree can be as deep as a chain is long.
	VECTOR(struct level) levels;
};

static void drawing_release(struct drawing *drawing)
{
	text_release(&drawing->indent);
	VECTOR_RELEASE(&drawing->levels);
}

static void text_value(const struct drawing *drawing, struct sum sum, uint64_t whole)
{
	enum graph_value value = drawing->options->value;
	if (value == GRAPH_PERCENT)
		text_percent(drawing->out, percent_of(sum.period, whole), 0, drawing->options->colour);
	else
		text_decimal(drawing->out, value == GRAPH_PERIOD ? sum.period : sum.samples, 0, ' ');
}

static void start_line(const struct drawing *drawing, const char *words)
{
	text_bytes(drawing->out, drawing->indent.items, drawing->indent.count);
	text_put(drawing->out, words);
}

static void put_frame(const struct drawing *drawing, const struct tree_node *node, size_t index)
{
	text_frame_name(drawing->out, tree_frame(drawing->tree, node, index), drawing->tree->rows->request->tree_key);
}

static void end_line_with_frame(const struct drawing *drawing, const struct tree_node *node, size_t index)
{
	put_frame(drawing, node, index);
	text_char(drawing->out, '\n');
}

static void start_branch(const struct drawing *drawing, bool last, struct sum sum, uint64_t whole)
{
	start_line(drawing, last ? " --" : "|--");
	text_value(drawing, sum, whole);
	text_put(drawing->out, "--");
}

static struct sum difference(struct sum a, struct sum b)
{
	return (struct sum){ a.samples - b.samples, a.period - b.period };
}

static bool descend(struct drawing *drawing, const struct tree_node *node, struct sum whole)
{
	const struct tree_node *children = drawing->tree->nodes.items + node->first_child;
	size_t count =
		MIN(node->child_count, drawing->options->most_entries ? drawing->options->most_entries : SIZE_MAX);
	return !count || VECTOR_PUSH(&drawing->levels,
				     (struct level){ children, children + count, whole, whole, drawing->indent.count });
}

static struct stint_error *draw_branches(struct drawing *drawing)
{
	bool fractal = drawing->options->style == GRAPH_FRACTAL;
	while (drawing->levels.count) {
		struct level *level = VECTOR_LAST(&drawing->levels);
		drawing->indent.count = level->indent_length;
		if (level->next == level->end) {
			if (fractal && level->left.period) {
				start_branch(drawing, true, level->left, level->whole.period);
				text_put(drawing->out, "[...]\n");
			}
			drawing->levels.count--;
			continue;
		}
		const struct tree_node *node = level->next++;
		level->left = difference(level->left, node->total);
		bool last = level->next == level->end && !(fractal && level->left.period);
		start_line(drawing, BAR "\n");
		start_branch(drawing, last, node->total, level->whole.period);
		text_put(&drawing->indent, last ? NO_BAR : BAR);
		for (size_t i = 0; i < node->length; i++) {
			if (i)
				start_line(drawing, "");
			end_line_with_frame(drawing, node, i);
		}
		TRY_ALLOC(descend(drawing, node, fractal ? difference(node->total, node->self) : level->whole));
	}
	return drawing->indent.failed ? error_no_memory() : NULL;
}

/// A lone branch that is worth the whole row has no share beside it.
static void draw_trunk(struct drawing *drawing, const struct tree_node *trunk)
{
	// A chain that starts in an inlined function does not start with its row's function.
	size_t first = drawing->options->skip_first_frame && !tree_frame(drawing->tree, trunk, 0)->key.inlined;
	size_t most = drawing->options->most_entries;
	for (size_t i = first; i < trunk->length && (!most || i - first < most); i++) {
		if (i == first) {
			start_line(drawing, "|\n");
			start_line(drawing, "---");
			text_put(&drawing->indent, "   ");
		} else {
			start_line(drawing, "");
		}
		end_line_with_frame(drawing, trunk, i);
	}
}

static struct stint_error *draw_tree(struct drawing *drawing, struct sum row, uint64_t table_period)
{
	size_t start = drawing->out->count;
	text_repeat(&drawing->indent, ' ', MARGIN);
	const struct tree_node *top = drawing->tree->nodes.items, *first = top + top->first_child;
	if (top->child_count == 1 && first->total.period == row.period)
		draw_trunk(drawing, top = first);
	TRY_ALLOC(descend(drawing, top,
			  drawing->options->style == GRAPH_FRACTAL ? row : (struct sum){ 0, table_period }));
	TRY(draw_branches(drawing));
	if (drawing->out->count > start)
		text_char(drawing->out, '\n');
	return NULL;
}

/// The order of the nodes settles ties, and depends on nothing but the chains.
static int compare_endings(const void *a, const void *b, void *nodes)
{
	const struct tree_node *all = nodes;
	uint32_t first = *(const uint32_t *)a, second = *(const uint32_t *)b;
	int order = COMPARE(all[second].self.period, all[first].self.period);
	return order ? order : COMPARE(first, second);
}

/// Lists the frames from the root to the end of a node.
static struct stint_error *list_frames(const struct drawing *drawing, const struct tree_node *node)
{
	const struct tree_node *nodes = drawing->tree->nodes.items;
	AUTO_VECTOR VECTOR(uint32_t) path = { 0 };
	for (; node != nodes; node = nodes + node->parent)
		TRY_ALLOC(VECTOR_PUSH(&path, node - nodes));
	for (char separator = ' '; path.count;) {
		node = nodes + path.items[--path.count];
		for (size_t i = 0; i < node->length; i++, separator = ';') {
			if (drawing->options->style == GRAPH_FOLDED) {
				text_char(drawing->out, separator);
				put_frame(drawing, node, i);
			} else {
				text_repeat(drawing->out, ' ', FLAT_MARGIN);
				end_line_with_frame(drawing, node, i);
			}
		}
	}
	text_char(drawing->out, '\n');
	return NULL;
}

static struct stint_error *list_chains(const struct drawing *drawing, uint64_t table_period)
{
	const struct graph_options *options = drawing->options;
	const struct tree_node *nodes = drawing->tree->nodes.items;
	uint64_t least = MAX(tree_least_period(table_period, options->least_percent), 1);
	AUTO_VECTOR VECTOR(uint32_t) endings = { 0 };
	for (size_t i = 1; i < drawing->tree->nodes.count; i++)
		if (nodes[i].self.period >= least)
			TRY_ALLOC(VECTOR_PUSH(&endings, i));
	VECTOR_SORT(&endings, compare_endings, nodes);
	if (options->most_entries)
		endings.count = MIN(endings.count, options->most_entries);
	FOR_EACH(ending, &endings) {
		const struct tree_node *node = &nodes[*ending];
		if (options->style == GRAPH_FOLDED) {
			text_value(drawing, node->self, table_period);
		} else {
			// As in perf, this share includes the longer chains that begin with this one.
			text_put(drawing->out, NO_BAR);
			text_value(drawing, node->total, table_period);
			text_char(drawing->out, '\n');
		}
		TRY(list_frames(drawing, node));
	}
	return NULL;
}

struct stint_error *text_graph(struct text *out, const struct rows *rows, const struct row *row,
			       const struct graph_options *options, struct tree *tree)
{
	if (!row->chain_count)
		return NULL;
	TRY(tree_build(tree, rows, row,
		       (struct tree_threshold){ options->least_percent, options->style == GRAPH_FRACTAL }));
	SCOPED(drawing) drawing = { out, options, tree };
	uint64_t whole = table_period(rows, &rows->tables.items[row->table]);
	if (options->style == GRAPH_FLAT || options->style == GRAPH_FOLDED)
		return list_chains(&drawing, whole);
	return draw_tree(&drawing, (struct sum){ tree->nodes.items->total.samples, row_period(rows, row) }, whole);
}
