#include "record/instruments/waits/wait_wakers.h"

#include "base/bisect.h"
#include "perfdata/encode.h"

bool wakers_see_change(struct books *books, const struct remapping *change)
{
	books->out.failed |= !VECTOR_PUSH(&books->changes, *change);
	return SET_FIND(&books->wakers, change->pid);
}

void wakers_start_afresh(struct books *books)
{
	SET_CLEAR(&books->wakers);
	struct remapping *changes = books->changes.items;
	size_t old = BISECT(books->changes.count, at, changes[at].time + WAKER_MEMORY_NS < books->now);
	books->changes.count -= old;
	if (old)
		memmove(changes, changes + old, books->changes.count * sizeof(*changes));
}

/// The last moment at which the waker's frames surely mean what they did, or 0 if they still do.
static uint64_t last_true_moment(const struct books *books, const struct cause *cause)
{
	if (cause->waking + WAKER_MEMORY_NS < books->now)
		return cause->waking;
	uint64_t moment = 0;
	for (size_t i = books->changes.count; i-- && books->changes.items[i].time > cause->waking;)
		if (waker_has_frame_in(&cause->waker, &books->changes.items[i]))
			moment = books->changes.items[i].time - 1;
	return moment;
}

uint64_t wakers_admit(struct books *books, struct wait *wait)
{
	struct waker *waker = &wait->cause.waker;
	size_t first = first_user_frame(waker->chain);
	uint64_t deadline = first ? last_true_moment(books, &wait->cause) : 0;
	// It must not keep sums apart.
	wait->cause.waking = 0;
	if (!first)
		return 0;
	bool is_late = deadline && deadline < books->earliest;
	if (is_late || word_at(waker->chain, waker->chain.count - 1) == TRUNCATED_FRAME)
		books->totals.cut_waker_ns += wait->nanoseconds;
	if (is_late) {
		struct text *cut = &books->waker_chain;
		cut->count = deadline = 0;
		text_bytes(cut, waker->chain.bytes, first * sizeof(uint64_t));
		encode_u64(cut, TRUNCATED_FRAME);
		books->out.failed |= cut->failed;
		waker->chain = text_words(cut);
	}
	books->out.failed |= !SET_ADD(&books->wakers, waker->pid);
	return deadline;
}
