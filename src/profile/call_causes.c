// The stacks make a tree for each state. From the leaves up, a node is a cause if it has a fair part of the difference
// between a slow call and an ordinary one. If not, its time goes to its parent. So a cause is as exact as the data
// allow, and time that is spread over many callees still shows, at their caller.
#include "profile/call_causes.h"

#include "perfdata/format.h"

enum {
	LEAST_PERCENT = 5,
	STATES = STATE_PREEMPTED + 1,
	/// The sources of the profile.
	ALL = 0,
	SLOW = 1,
};

struct node {
	struct node_key {
		/// The root of each state comes first, and has no name. A node comes after its parent.
		const char *name;
		uint64_t parent;
	} key;
	enum thread_state state;
	double ns[2];
};

struct cause_tree {
	SET_OF(struct node);
};

static void cause_tree_release(struct cause_tree *tree)
{
	SET_RELEASE(tree);
}

void call_causes_release(struct call_causes *causes)
{
	VECTOR_RELEASE(causes);
	arena_release(&causes->arena);
}

static bool is_mark_named(const struct function_key *frame, const char *prefix)
{
	return frame->kind == FUNCTION_MARK && starts_with(frame->name, prefix);
}

static const struct function_key *frame_of(const struct named_profile *named, const struct named_stack *stack,
					   size_t position)
{
	return &named->functions.items[stack->functions[position]].key;
}

static enum thread_state state_of(const struct named_profile *named, const struct named_stack *stack)
{
	for (size_t i = 0; i < stack->depth; i++) {
		if (is_mark_named(frame_of(named, stack, i), "[waiting]"))
			return STATE_BLOCKED;
		if (is_mark_named(frame_of(named, stack, i), "[preempted]"))
			return STATE_PREEMPTED;
	}
	return STATE_RUNNING;
}

/// Where the function is among the first DEPTH frames, or 0 if it is not, as after a tail call.
static size_t start_of_call(const struct named_profile *named, const struct named_stack *stack, size_t depth,
			    const char *name)
{
	size_t length = strlen(name);
	for (size_t i = 0; i < depth; i++) {
		const char *frame = frame_of(named, stack, i)->name;
		if (!strncmp(frame, name, length) && (!frame[length] || strchr(".@", frame[length])))
			return i;
	}
	return 0;
}

/// Leaves NODE at the child with this name.
static struct stint_error *descend(struct cause_tree *tree, const char *name, size_t *node)
{
	enum thread_state state = tree->items[*node].state;
	struct node *child = SET_ADD(tree, (struct node_key){ name, *node });
	TRY_ALLOC(child);
	child->state = state;
	*node = child - tree->items;
	return NULL;
}

/// Whether the stack is of the traps by which the calls are timed.
static bool is_in_probe(const struct named_profile *named, const struct named_stack *stack)
{
	for (size_t i = 0; i < stack->depth; i++) {
		const struct function_key *frame = frame_of(named, stack, i);
		if (frame->kind == FUNCTION_KERNEL)
			return !strcmp(frame->name, "asm_exc_int3") || !strcmp(frame->name, "asm_exc_debug");
	}
	return false;
}

/// How many frames tell where the thread was and why. The waker's own follow its mark, and a timer needs no waker.
static size_t telling_depth(const struct named_profile *named, const struct named_stack *stack)
{
	for (size_t i = 0; i < stack->depth; i++)
		if (is_mark_named(frame_of(named, stack, i), WOKEN_BY_PREFIX) ||
		    is_mark_named(frame_of(named, stack, i), WAITED_ON_PREFIX "timer]"))
			return i + 1;
	return stack->depth;
}

static struct stint_error *add_weight(struct cause_tree *tree, const struct named_profile *named,
				      const struct weight *weight, const struct timed_function *function)
{
	const struct named_stack *stack = &named->stacks.items[weight->stack];
	const enum thread_state state = state_of(named, stack);
	bool is_probe = state == STATE_RUNNING && !function->is_kernel && is_in_probe(named, stack);
	size_t depth = state == STATE_PREEMPTED || is_probe ? 0 : telling_depth(named, stack), node = state;
	TRY(is_probe ? descend(tree, "[the probes]", &node) : NULL);
	bool is_in_kernel = false;
	for (size_t i = start_of_call(named, stack, depth, function->name); i < depth; i++) {
		const struct function_key *frame = frame_of(named, stack, i);
		// Of a program's time in the kernel it is enough to know the way in: a system call, or a page fault.
		bool is_detail = !function->is_kernel && frame->kind == FUNCTION_KERNEL &&
				 (is_in_kernel || state != STATE_RUNNING);
		is_in_kernel |= frame->kind == FUNCTION_KERNEL;
		if (!is_detail && !is_mark_named(frame, "[waiting]") && frame->name != tree->items[node].key.name)
			TRY(descend(tree, starts_with(frame->name, "entry_SYSCALL") ? "[system call]" : frame->name,
				    &node));
	}
	tree->items[node].ns[named->events.items[weight->event].source == SLOW] += (double)weight->sum.period;
	return NULL;
}

/// Samples only estimate the running time, but it is known exactly: the rest of the calls, beside their waits.
static void settle_running(struct cause_tree *tree, size_t source, uint64_t total_ns)
{
	double sampled = 0, running = (double)total_ns;
	FOR_EACH(node, tree) {
		sampled += node->state == STATE_RUNNING ? node->ns[source] : 0;
		running -= node->state == STATE_RUNNING ? 0 : node->ns[source];
	}
	running = MAX(running, 0);
	FOR_EACH(node, tree)
		if (node->state == STATE_RUNNING && sampled)
			node->ns[source] *= running / sampled;
	if (!sampled)
		tree->items[STATE_RUNNING].ns[source] = running;
}

static uint64_t mean(double sum, size_t count)
{
	return count && sum > 0 ? (uint64_t)MIN(sum / (double)count + 0.5, (double)INT64_MAX) : 0;
}

/// What the explanation is of.
static uint64_t excess(const struct call_causes *causes, uint64_t slow_ns, uint64_t ordinary_ns)
{
	return causes->slow_count ? slow_ns - MIN(ordinary_ns, slow_ns) : ordinary_ns;
}

static struct stint_error *add_cause(struct call_causes *causes, const struct cause_tree *tree, const struct node *leaf,
				     struct call_cause cause)
{
	for (const struct node *node = leaf; node->key.name; node = &tree->items[node->key.parent])
		cause.depth++;
	TRY_ALLOC(cause.frames = arena_alloc(&causes->arena, (cause.depth + 1) * sizeof(*cause.frames)));
	const char **frame = cause.frames + cause.depth;
	for (const struct node *node = leaf; node->key.name; node = &tree->items[node->key.parent]) {
		const char *name = node->key.name, *version = *name == '[' ? NULL : strchr(name, '@');
		size_t length = version && strcmp(version, "@plt") != 0 ? (size_t)(version - name) : strlen(name);
		TRY_ALLOC(*--frame = arena_string(&causes->arena, name, length));
	}
	TRY_ALLOC(VECTOR_PUSH(causes, cause));
	return NULL;
}

static int compare_causes(const void *left, const void *right, void *causes)
{
	const struct call_cause *a = left, *b = right;
	return COMPARE(excess(causes, b->slow_ns, b->ordinary_ns), excess(causes, a->slow_ns, a->ordinary_ns));
}

struct stint_error *call_causes_find(struct call_causes *causes, const struct named_profile *named,
				     const struct call_spans *all, const struct call_spans *slow)
{
	SCOPED(cause_tree) tree = { 0 };
	for (enum thread_state state = STATE_RUNNING; state <= STATE_PREEMPTED; state++) {
		struct node *root = SET_ADD(&tree, (struct node_key){ NULL, state });
		TRY_ALLOC(root);
		root->state = state;
	}
	FOR_EACH(weight, &named->weights)
		TRY(add_weight(&tree, named, weight, &causes->function->described));
	// From here on the first source is the ordinary calls.
	FOR_EACH(node, &tree)
		node->ns[ALL] -= node->ns[SLOW];
	settle_running(&tree, ALL, all->total_ns - slow->total_ns);
	settle_running(&tree, SLOW, slow->total_ns);

	causes->slow_count = slow->calls.count;
	causes->ordinary_count = all->calls.count - MIN(slow->calls.count, all->calls.count);
	causes->slow_mean_ns = mean((double)slow->total_ns, causes->slow_count);
	causes->ordinary_mean_ns = mean((double)(all->total_ns - slow->total_ns), causes->ordinary_count);
	uint64_t least = excess(causes, causes->slow_mean_ns, causes->ordinary_mean_ns) / (100 / LEAST_PERCENT);
	for (size_t i = tree.count; i--;) {
		const struct node *node = &tree.items[i];
		const struct call_cause cause = { node->state, .slow_ns = mean(node->ns[SLOW], causes->slow_count),
						  mean(node->ns[ALL], causes->ordinary_count) };
		if (excess(causes, cause.slow_ns, cause.ordinary_ns) > least) {
			TRY(add_cause(causes, &tree, node, cause));
		} else if (i >= STATES) {
			tree.items[node->key.parent].ns[ALL] += node->ns[ALL];
			tree.items[node->key.parent].ns[SLOW] += node->ns[SLOW];
		}
	}
	VECTOR_SORT(causes, compare_causes, causes);
	return NULL;
}
