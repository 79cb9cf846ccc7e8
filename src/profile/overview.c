#include "profile/overview.h"

#include "machine/timeline.h"
#include "profile/frame_kinds.h"

struct thread_time {
	int32_t key;
	uint64_t nanoseconds;
};

const char *path_frame_name(const struct path_frame *frame)
{
	return frame->symbol   ? binary_symbol_name(frame->binary, frame->symbol)
	       : frame->binary ? binary_short_name(frame->binary)
			       : UNKNOWN_NAME;
}

struct frame_list {
	VECTOR_OF(const struct frame *);
	bool is_truncated;
};

/// A stripped program has no name for it, but it is known by what it calls.
static bool ends_in_entry_point(const struct frame_list *list)
{
	if (list->count < 2)
		return false;
	const struct symbol *root = (*VECTOR_LAST(list))->symbol, *callee = list->items[list->count - 2]->symbol;
	return root ? !strcmp(root->raw_name, "_start") : callee && starts_with(callee->raw_name, "__libc_start_main");
}

/// The user's frames of a pile from the innermost, without those that start every program or thread.
/// Neighbours that have no name, and the same file, count as one.
static struct stint_error *list_frames(const struct profile *profile, const struct pile *pile, struct frame_list *list)
{
	list->count = 0;
	list->is_truncated = false;
	for (size_t position = 0; position < chain_depth(profile, pile); position++) {
		const struct frame *frame = &profile->frames.items[chain_frame(profile, pile, position)];
		const struct frame *callee = list->count ? *VECTOR_LAST(list) : NULL;
		list->is_truncated |= frame->key.offset == TRUNCATED_FRAME;
		if (!is_user_code(frame) ||
		    (callee && !callee->symbol && !frame->symbol && callee->key.binary == frame->key.binary))
			continue;
		TRY_ALLOC(VECTOR_PUSH(list, frame));
		if (frame->symbol && !strcmp(frame->symbol->raw_name, "main"))
			return NULL;
	}
	list->count -= ends_in_entry_point(list);
	while (list->count > 1 && is_in_c_library(*VECTOR_LAST(list)))
		list->count--;
	return NULL;
}

static struct path_key path_of(const struct frame_list *list, size_t first)
{
	struct path_key key = { .is_cut = list->is_truncated || list->count - first > MOST_PATH_FRAMES };
	for (size_t i = 0; i < MIN(list->count - first, MOST_PATH_FRAMES); i++)
		key.frames[i] =
			(struct path_frame){ list->items[first + i]->key.binary, list->items[first + i]->symbol };
	return key;
}

/// A wait is known by the call that the program made, such as pthread_mutex_lock, not by how the C library does it.
static size_t first_frame_of_wait(const struct frame_list *list)
{
	size_t first = 0;
	while (first + 1 < list->count && is_in_c_library(list->items[first]) &&
	       is_in_c_library(list->items[first + 1]))
		first++;
	return first;
}

static struct stint_error *add_time(struct path_times *times, struct path_key key, uint64_t nanoseconds, uint64_t count)
{
	struct path_time *time = SET_ADD(times, key);
	TRY_ALLOC(time);
	time->nanoseconds += nanoseconds;
	time->count += count;
	return NULL;
}

static struct stint_error *add_pile(struct overview *overview, const struct profile *profile, const struct pile *pile,
				    struct frame_list *list)
{
	const struct context_key *context = &profile->contexts.items[pile->key.context].key;
	const struct frame *leaf = &profile->frames.items[pile->key.leaf];
	uint64_t nanoseconds = pile->sum.period;
	overview->state_ns[context->state] += nanoseconds;
	overview->unsampled_running_ns += leaf->key.offset == UNSAMPLED_RUNNING_FRAME ? nanoseconds : 0;

	if (is_mark(leaf->key.offset) && context->state != STATE_BLOCKED)
		return NULL;
	TRY(list_frames(profile, pile, list));
	struct path_key function = { .frames = { { leaf->key.binary, leaf->symbol } } };
	if (context->state == STATE_BLOCKED) {
		struct path_key key = list->count ? path_of(list, first_frame_of_wait(list)) : function;
		key.comm = context->comm;
		return add_time(&overview->waits, key, nanoseconds,
				key_trait(&local_weight_key, context).number * pile->sum.samples);
	}
	TRY(add_time(&overview->functions, function, nanoseconds, 0));
	return list->count ? add_time(&overview->paths, path_of(list, 0), nanoseconds, 0) : NULL;
}

static int compare_times(const void *a, const void *b, void *unused)
{
	const struct path_time *first = a, *second = b;
	int order = COMPARE(second->nanoseconds, first->nanoseconds);
	for (size_t i = 0; !order && i < MOST_PATH_FRAMES; i++)
		order = strcmp(path_frame_name(&first->key.frames[i]), path_frame_name(&second->key.frames[i]));
	return order ? order : strcmp(first->key.comm ? first->key.comm : "", second->key.comm ? second->key.comm : "");
}

static struct stint_error *measure_threads(const struct profile *profile, struct overview *overview)
{
	SET(struct thread_time) threads = { 0 };
	struct thread_time *thread = NULL;
	FOR_EACH(pile, &profile->piles) {
		if (!(thread = SET_ADD(&threads, profile->contexts.items[pile->key.context].key.tid)))
			break;
		thread->nanoseconds += pile->sum.period;
		overview->wall_ns = MAX(overview->wall_ns, thread->nanoseconds);
	}
	overview->threads = threads.count;
	SET_RELEASE(&threads);
	return thread || !profile->piles.count ? NULL : error_no_memory();
}

struct stint_error *overview_build(const struct profile *profile, struct overview *overview)
{
	AUTO_VECTOR struct frame_list list = { 0 };
	FOR_EACH(pile, &profile->piles)
		TRY(add_pile(overview, profile, pile, &list));
	VECTOR_SORT(&overview->functions, compare_times, NULL);
	VECTOR_SORT(&overview->paths, compare_times, NULL);
	VECTOR_SORT(&overview->waits, compare_times, NULL);
	return measure_threads(profile, overview);
}

void overview_release(struct overview *overview)
{
	SET_RELEASE(&overview->functions);
	SET_RELEASE(&overview->paths);
	SET_RELEASE(&overview->waits);
}
