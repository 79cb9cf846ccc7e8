#include "profile/named/line_sums.h"

#include "profile/frame_kinds.h"

void line_sums_release(struct line_sums *sums)
{
	SET_RELEASE(sums);
	VECTOR_RELEASE(&sums->frames);
}

struct stint_error *line_sums_begin(struct line_sums *sums, const struct profile *profile)
{
	sums->frames.count = 0;
	while (sums->frames.count < profile->frames.count)
		TRY_ALLOC(VECTOR_PUSH(&sums->frames, (struct frame_sums){ NO_INDEX }));
	return NULL;
}

static struct stint_error *find(struct line_sums *sums, struct line_key key, uint32_t *index)
{
	const struct line_sum *sum = SET_ADD(sums, key);
	TRY_ALLOC(sum);
	*index = sum - sums->items;
	return NULL;
}

/// That of the frame's own function. A leaf is the real one, but has the source of what was inlined there.
static const struct source_line *own_line(const struct frame *frame)
{
	const struct source_frame *source = frame->key.source;
	while (source && source->inlined && !frame->key.inlined)
		source = source->caller;
	return source ? source->line : NULL;
}

NEVER_INLINE struct stint_error *learn_frame(struct line_sums *sums, const struct frame *frame, struct line_key key,
					     struct frame_sums *known)
{
	known->event = key.event;
	TRY(find(sums, key, &known->whole));
	key.line = own_line(frame);
	TRY(find(sums, key, &known->line));
	sums->items[known->line].owner = frame->key.binary;
	return NULL;
}

/// However often a stack has it, it counts once.
static inline void add_total(struct line_sums *sums, uint32_t index, uint64_t period)
{
	struct line_sum *sum = &sums->items[index];
	sum->total += sum->pile == sums->piles ? 0 : period;
	sum->pile = sums->piles;
}

static void add_self(struct line_sums *sums, const struct frame_sums *known, bool to_line, uint64_t period)
{
	sums->items[known->whole].self += period;
	if (to_line && known->line != known->whole)
		sums->items[known->line].self += period;
}

static struct stint_error *add_self_at(struct line_sums *sums, const struct frame *leaf, struct line_key key,
				       uint64_t period)
{
	struct line_sum *sum = SET_ADD(sums, key);
	TRY_ALLOC(sum);
	sum->self += period;
	sum->owner = leaf->key.binary;
	return NULL;
}

struct stint_error *line_sums_add(struct line_sums *sums, const struct profile *profile, const struct pile *pile,
				  uint32_t event, const uint32_t *functions)
{
	const struct stack *stack = &profile->stacks.items[pile->key.stack];
	const struct frame *leaf = &profile->frames.items[pile->key.leaf];
	const struct source_frame *innermost = leaf->key.source;
	const bool is_inlined = innermost && innermost->inlined;
	const uint64_t period = pile->sum.period;
	bool seeks_inlined = is_inlined;
	sums->piles++;
	for (size_t i = 0; i <= stack->depth; i++) {
		uint32_t index = i ? stack->frames[i - 1] : pile->key.leaf;
		const struct frame *frame = &profile->frames.items[index];
		struct frame_sums *known = &sums->frames.items[index];
		if (UNLIKELY(known->event != event)) {
			if (!functions[index] || !frame->symbol)
				continue;
			TRY(learn_frame(sums, frame, (struct line_key){ functions[index] - 1, event }, known));
		}
		add_total(sums, known->whole, period);
		add_total(sums, known->line, period);
		if (!i) {
			add_self(sums, known, !is_inlined, period);
		} else if (seeks_inlined && frame->key.inlined && frame->key.source == innermost) {
			add_self(sums, known, true, period);
			seeks_inlined = false;
		}
	}
	if (!leaf->symbol)
		return NULL;
	const uint32_t function = functions[pile->key.leaf] - 1;
	if (is_inlined && innermost->line)
		TRY(add_self_at(sums, leaf, (struct line_key){ function, event, innermost->line, innermost->inlined },
				period));
	if (is_user_code(leaf))
		TRY(add_self_at(sums, leaf,
				(struct line_key){ function, event, NULL, NULL, leaf->key.binary, leaf->key.offset },
				period));
	return NULL;
}
