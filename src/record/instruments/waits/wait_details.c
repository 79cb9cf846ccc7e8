#include "record/instruments/waits/wait_details.h"

#include "base/bisect.h"
#include "perfdata/wait_spans.h"

enum {
	WORD = sizeof(uint64_t),
	MOST_NAME_BYTES = 4096,
	/// Lengths from EXACT_WAIT_NS up have this many bits after the first in common, which is within 3%.
	FINE_BITS = 5,
	/// Shorter ones have the first in common, or are all below this one.
	LEAST_BIT = 9,
};

struct packed_cause {
	uint64_t number, waking, waker_copy;
	int32_t pid, tid;
	uint16_t waker_kind, object_kind;
	uint32_t waker_depth, kernel_depth, unused;
};

struct packed_details {
	uint32_t depth;
	uint16_t blocked, runnable;
};

static void pack_name(struct text *out, const char *name)
{
	text_bytes(out, name, name ? strnlen(name, MOST_NAME_BYTES) : 0);
	text_char(out, '\0');
}

static bool is_known(const struct cause *cause)
{
	return cause->waker.kind || cause->object.kind || cause->kernel_frames.count;
}

void cause_pack(struct text *out, const struct cause *cause)
{
	if (!is_known(cause))
		return;
	const struct waker *waker = &cause->waker;
	const struct packed_cause head = {
		cause->object.number, cause->waking,	  cause->waker_copy,
		waker->pid,	      waker->tid,	  waker->kind,
		cause->object.kind,   waker->chain.count, cause->kernel_frames.count,
	};
	size_t start = out->count;
	text_bytes(out, &head, sizeof(head));
	text_bytes(out, waker->chain.bytes, waker->chain.count * WORD);
	text_bytes(out, cause->kernel_frames.bytes, cause->kernel_frames.count * WORD);
	pack_name(out, waker->name);
	pack_name(out, cause->object.name);
	text_bytes(out, &(uint64_t){ 0 }, (start - out->count) % WORD);
}

struct cause cause_unpack(const void *bytes, size_t size)
{
	if (!size)
		return (struct cause){ .waker.name = "", .object.name = "" };
	struct packed_cause head;
	memcpy(&head, bytes, sizeof(head));
	struct cursor rest = cursor_over((const uint8_t *)bytes + sizeof(head), size - sizeof(head));
	struct cause cause = { { head.waker_kind, head.pid, head.tid }, { head.object_kind, head.number } };
	cause.waking = head.waking;
	cause.waker_copy = head.waker_copy;
	cause.waker.chain = cursor_words(&rest, head.waker_depth);
	cause.kernel_frames = cursor_words(&rest, head.kernel_depth);
	cause.waker.name = cursor_string(&rest);
	cause.object.name = cursor_string(&rest);
	return cause;
}

void cause_complete(struct cause *cause, const struct cause *more)
{
	if (!cause->waker.kind) {
		cause->waker = more->waker;
		cause->waking = more->waking;
	}
	if (!cause->object.kind)
		cause->object = more->object;
	if (!cause->kernel_frames.count)
		cause->kernel_frames = more->kernel_frames;
}

void wait_details_pack(struct text *out, const struct wait_details *details)
{
	const struct packed_details head = { details->chain.count, details->blocked.count, details->runnable.count };
	if (!head.depth && !head.blocked && !head.runnable && !is_known(&details->cause))
		return;
	text_bytes(out, &head, sizeof(head));
	text_bytes(out, details->chain.bytes, details->chain.count * WORD);
	text_bytes(out, details->blocked.items, head.blocked * sizeof(struct length_group));
	text_bytes(out, details->runnable.items, head.runnable * sizeof(struct length_group));
	cause_pack(out, &details->cause);
}

struct wait_details wait_details_unpack(const void *bytes, size_t size)
{
	if (!size)
		return (struct wait_details){ .cause = cause_unpack(NULL, 0) };
	struct packed_details head;
	memcpy(&head, bytes, sizeof(head));
	struct cursor rest = cursor_over((const uint8_t *)bytes + sizeof(head), size - sizeof(head));
	struct wait_details details = { cursor_words(&rest, head.depth) };
	details.blocked =
		(struct lengths){ cursor_take(&rest, head.blocked, sizeof(struct length_group)), head.blocked };
	details.runnable =
		(struct lengths){ cursor_take(&rest, head.runnable, sizeof(struct length_group)), head.runnable };
	details.cause = cause_unpack(rest.at, cursor_left(&rest));
	return details;
}

/// The least length of its class.
static uint64_t class_of(uint64_t length)
{
	unsigned first = 63 - __builtin_clzll(length | BIT(LEAST_BIT));
	return length < EXACT_WAIT_NS ? BIT(first) : length >> (first - FINE_BITS) << (first - FINE_BITS);
}

bool length_groups_add(struct length_groups *groups, struct length_group more)
{
	uint64_t class = class_of(more.longest_ns);
	size_t place = BISECT(groups->count, at, class_of(groups->items[at].longest_ns) < class);
	if (place == groups->count || class_of(groups->items[place].longest_ns) != class) {
		if (!VECTOR_RESERVE(groups, 1))
			return false;
		memmove(groups->items + place + 1, groups->items + place, (groups->count++ - place) * sizeof(more));
		groups->items[place] = (struct length_group){ 0 };
	}
	groups->items[place].count += more.count;
	groups->items[place].longest_ns = MAX(groups->items[place].longest_ns, more.longest_ns);
	return true;
}

void length_groups_take_back(struct length_groups *groups, uint64_t length)
{
	FOR_EACH(group, groups)
		group->count -= group->count && class_of(group->longest_ns) == class_of(length);
}

const struct lengths no_whole_wait = { &(const struct length_group){ 0 }, 1 };
