#include "record/instruments/heap/heap_books.h"

#include "base/bisect.h"

enum {
	LEAST_SIZE_STEP_NS = 100 * NS_PER_US,
	/// The sizes are this part of the time so far apart.
	SIZE_STEPS = 200,
};

/// Each record is later than the one before, so that no reader can turn them around.
static uint64_t next_time(struct heap_books *books, uint64_t time)
{
	books->began = books->began ?: time;
	return books->time = MAX(time, books->time + 1);
}

void heap_books_tell_size(struct heap_books *books, uint64_t time, bool in_any_case)
{
	struct heap_size *size = &books->size;
	time = MAX(time, books->time);
	books->began = books->began ?: time;
	if (!in_any_case && time - size->time < MAX((time - books->began) / SIZE_STEPS, LEAST_SIZE_STEP_NS))
		return;
	size->time = books->time = time;
	size->grain = books->allocated ? (uint64_t)(books->variance / books->allocated) : 0;
	encode_heap_size(books->out, size);
	size->most = size->held;
	size->resident = 0;
}

struct heap_process *heap_books_process(struct heap_books *books, int32_t pid)
{
	struct heap_process *process = SET_ADD(&books->processes, pid);
	if (process && !process->threads)
		process->threads = 1;
	return process;
}

static void release(struct heap_books *books, struct holding holding, uint64_t time, bool is_by_end)
{
	encode_heap_release(books->out,
			    &(struct heap_release){ next_time(books, time), holding.block, holding.bytes, is_by_end });
	books->size.held -= holding.bytes;
}

/// A new mapping goes before the first that ends after its start.
static size_t first_mapping_past(const struct holdings *mappings, uint64_t address)
{
	return BISECT(mappings->count, at, mappings->items[at].key + mappings->items[at].bytes <= address);
}

static bool insert_mapping(struct holdings *mappings, struct holding mapping)
{
	if (!VECTOR_RESERVE(mappings, 1))
		return false;
	struct holding *place = mappings->items + first_mapping_past(mappings, mapping.key);
	memmove(place + 1, place, (mappings->items + mappings->count++ - place) * sizeof(*place));
	*place = mapping;
	return true;
}

static bool set_aside(struct heap_process *process, struct holding holding, int32_t tid, bool is_mapping)
{
	return VECTOR_PUSH(&process->moving, (struct moving_holding){ holding, tid, is_mapping });
}

/// Sets aside for TID the parts of mappings that lie in a range.
static bool take_out_range(struct heap_process *process, uint64_t start, uint64_t bytes, int32_t tid)
{
	struct holdings *mappings = &process->mappings;
	uint64_t page = getpagesize(), end = ALIGN_UP(start + bytes, page);
	size_t first = first_mapping_past(mappings, start), past = first;
	struct holding before = { 0 }, after = { 0 };
	for (; start < end && past < mappings->count && mappings->items[past].key < end; past++) {
		const struct holding *whole = &mappings->items[past];
		uint64_t from = MAX(whole->key, start), to = MIN(whole->key + whole->bytes, end);
		if (from > whole->key)
			before = (struct holding){ whole->key, from - whole->key, whole->block };
		after = (struct holding){ to, whole->key + whole->bytes - to, whole->block };
		if (!set_aside(process, (struct holding){ from, to - from, whole->block }, tid, true))
			return false;
	}
	if (past == first)
		return true;
	memmove(mappings->items + first, mappings->items + past, (mappings->count - past) * sizeof(before));
	mappings->count -= past - first;
	return (!before.bytes || insert_mapping(mappings, before)) && (!after.bytes || insert_mapping(mappings, after));
}

/// BYTES is 0 for a block. One that the process has from its parent is not in its books.
static bool take_out(struct heap_process *process, uint64_t address, uint64_t bytes, int32_t tid)
{
	if (bytes)
		return take_out_range(process, address, bytes, tid);
	struct holding *block = SET_FIND(&process->blocks, address);
	if (!block)
		return true;
	if (!set_aside(process, *block, tid, false))
		return false;
	SET_REMOVE(&process->blocks, block);
	return true;
}

static bool put_in(struct heap_process *process, struct holding holding, bool is_mapping)
{
	if (is_mapping)
		return insert_mapping(&process->mappings, holding);
	struct holding *block = SET_ADD(&process->blocks, holding.key);
	if (block)
		*block = holding;
	return block;
}

/// Releases what was set aside for TID, or else puts it back.
static bool settle(struct heap_books *books, struct heap_process *process, int32_t tid, uint64_t time, bool stays)
{
	size_t kept = 0;
	bool is_stored = true;
	FOR_EACH(moving, &process->moving) {
		if (moving->tid != tid)
			process->moving.items[kept++] = *moving;
		else if (stays)
			is_stored &= put_in(process, moving->holding, moving->is_mapping);
		else
			release(books, moving->holding, time, false);
	}
	process->moving.count = kept;
	return is_stored;
}

static bool free_now(struct heap_books *books, struct heap_process *process, uint64_t address, uint64_t bytes,
		     uint64_t time)
{
	const int32_t nobody = 0;
	return take_out(process, address, bytes, nobody) && settle(books, process, nobody, time, false);
}

static bool is_moving(const struct heap_process *process, int32_t tid)
{
	FOR_EACH(moving, &process->moving)
		if (moving->tid == tid)
			return true;
	return false;
}

static struct stint_error *allocate(struct heap_books *books, struct heap_process *process,
				    const struct heap_message *message, uint64_t weight, uint64_t *sample_time)
{
	bool is_mapping = message->kind != MESSAGE_ALLOCATED;
	if (!weight || (is_mapping && message->address + weight < message->address))
		return NULL;
	// Whatever had this address was freed in a way that we do not see.
	TRY_ALLOC(free_now(books, process, message->address, is_mapping ? weight : 0, message->time));
	// The size before a rise, so that a quiet time does not look like a slope.
	heap_books_tell_size(books, message->time, false);
	*sample_time = next_time(books, message->time);
	TRY_ALLOC(put_in(process, (struct holding){ message->address, weight, *sample_time }, is_mapping));
	books->size.held += weight;
	books->size.most = MAX(books->size.most, books->size.held);
	books->allocated += (double)weight;
	books->variance += weight == message->bytes ? 0 : (double)weight * (double)weight;
	return NULL;
}

struct stint_error *heap_books_take(struct heap_books *books, const struct heap_message *message, uint64_t weight,
				    uint64_t *sample_time)
{
	*sample_time = 0;
	struct heap_process *process = heap_books_process(books, message->pid);
	TRY_ALLOC(process);
	switch (message->kind) {
	case MESSAGE_REMAPPED:
		if (!is_moving(process, message->tid))
			return NULL;
		TRY_ALLOC(settle(books, process, message->tid, message->time, false));
		return allocate(books, process, message, weight, sample_time);
	case MESSAGE_ALLOCATED:
	case MESSAGE_MAPPED:
		return allocate(books, process, message, weight, sample_time);
	case MESSAGE_FREED:
		heap_books_tell_size(books, message->time, false);
		TRY_ALLOC(free_now(books, process, message->address, message->bytes, message->time));
		return NULL;
	case MESSAGE_MOVING:
		TRY_ALLOC(take_out(process, message->address, message->bytes, message->tid));
		return NULL;
	case MESSAGE_MOVED:
	case MESSAGE_STAYED:
		TRY_ALLOC(settle(books, process, message->tid, message->time, message->kind == MESSAGE_STAYED));
		return NULL;
	default:
		return NULL;
	}
}

static void release_lists(struct heap_process *process)
{
	SET_RELEASE(&process->blocks);
	VECTOR_RELEASE(&process->mappings);
	VECTOR_RELEASE(&process->moving);
}

void heap_books_end_program(struct heap_books *books, struct heap_process *process, uint64_t time)
{
	heap_books_tell_size(books, time, books->processes.count == 1 && !process->threads);
	FOR_EACH(block, &process->blocks)
		release(books, *block, time, true);
	FOR_EACH(mapping, &process->mappings)
		release(books, *mapping, time, true);
	FOR_EACH(moving, &process->moving)
		release(books, moving->holding, time, true);
	release_lists(process);
}

void heap_books_forget(struct heap_books *books, struct heap_process *process)
{
	release_lists(process);
	SET_REMOVE(&books->processes, process);
}

void heap_books_release(struct heap_books *books)
{
	FOR_EACH(process, &books->processes)
		release_lists(process);
	SET_RELEASE(&books->processes);
}
