#include "perfdata/prereads.h"

#include "base/file.h"
#include "perfdata/records.h"

enum {
	/// Enough for the usual copy of a stack.
	ROOM_IN_FRONT = 20 << 10,
	PIECE_SIZE = BLOCK_SIZE - ROOM_IN_FRONT,
	WORD = sizeof(uint64_t),
	/// More records lie so close together that the processor fetches them by itself.
	MOST_HINTS = 2048,
	/// Where most samples have their time.
	TIME_OFFSET = 3 * WORD
};

/// Where a piece's records seem to start, in words. They wait in the room in front of it.
///
/// Each header leads to the next, so the reader would wait for another core's cache at every record. With these it
/// fetches many at once. A wrong one costs only time.
struct record_hints {
	uint16_t count, starts[MOST_HINTS];
};

_Static_assert(sizeof(struct record_hints) <= ROOM_IN_FRONT && PIECE_SIZE / WORD <= UINT16_MAX, "the hints fit");

static void leave_hints(struct block *block, size_t size)
{
	struct record_hints *hints = (struct record_hints *)block->bytes;
	size_t count = 0;
	for (size_t at = 0; at + TIME_OFFSET < size && count < MOST_HINTS;) {
		const uint8_t *record = block->bytes + ROOM_IN_FRONT + at;
		bool is_likely = record_type(record) - 1 < RECORD_FINISHED_ROUND && record_size(record) &&
				 record_size(record) % WORD == 0;
		hints->starts[count] = at / WORD;
		count += is_likely;
		at += is_likely ? record_size(record) : WORD;
	}
	hints->count = count < MOST_HINTS ? count : 0;
}

/// It reads, since a processor drops prefetches that come so fast.
static void follow_hints(const struct block *block)
{
	const struct record_hints *hints = (const struct record_hints *)block->bytes;
	for (size_t i = 0; i < hints->count; i++) {
		const volatile uint8_t *record = block->bytes + ROOM_IN_FRONT + (size_t)hints->starts[i] * WORD;
		(void)record[0];
		(void)record[TIME_OFFSET];
	}
}

void prereads_init(struct prereads *prereads, struct blocks *blocks)
{
	prereads->blocks = blocks;
	pthread_mutex_init(&prereads->lock, NULL);
	pthread_cond_init(&prereads->piece_read, NULL);
}

static struct preread *piece_at(struct prereads *prereads, size_t number)
{
	return &prereads->ring[number % MOST_PREREADS];
}

void prereads_plan(struct prereads *prereads, int fd, uint64_t start, uint64_t end, uint64_t end_of_file)
{
	if (prereads->has_long_records)
		return;
	pthread_mutex_lock(&prereads->lock);
	prereads->fd = fd;
	if (prereads->planned > prereads->taken) {
		const struct preread *last = piece_at(prereads, prereads->planned - 1);
		start = last->offset + last->size;
	}
	for (struct block *block;
	     start < MIN(end, end_of_file) && prereads->planned - prereads->taken < MOST_PREREADS &&
	     (block = blocks_take(prereads->blocks));
	     start += PIECE_SIZE)
		*piece_at(prereads, prereads->planned++) =
			(struct preread){ block, start, MIN(end_of_file - start, PIECE_SIZE) };
	pthread_mutex_unlock(&prereads->lock);
}

/// Called with the lock held, and a piece that is not begun.
static void read_next_piece(struct prereads *prereads)
{
	struct preread *piece = piece_at(prereads, prereads->begun++);
	const int fd = prereads->fd;
	pthread_mutex_unlock(&prereads->lock);
	size_t got;
	OWNED(stint_error) error =
		file_read_at(fd, piece->offset, piece->block->bytes + ROOM_IN_FRONT, piece->size, "", &got);
	leave_hints(piece->block, error ? 0 : got);
	pthread_mutex_lock(&prereads->lock);
	piece->state = !error && got == piece->size ? PREREAD_WHOLE : PREREAD_FAILED;
	pthread_cond_signal(&prereads->piece_read);
}

void prereads_help(struct prereads *prereads)
{
	pthread_mutex_lock(&prereads->lock);
	while (prereads->begun < prereads->planned)
		read_next_piece(prereads);
	pthread_mutex_unlock(&prereads->lock);
}

size_t prereads_take(struct prereads *prereads, struct lane *lane)
{
	if (prereads->taken == prereads->planned)
		return 0;
	const struct preread *piece = piece_at(prereads, prereads->taken);
	pthread_mutex_lock(&prereads->lock);
	while (piece->state == PREREAD_PENDING) {
		if (prereads->begun < prereads->planned)
			read_next_piece(prereads);
		else
			pthread_cond_wait(&prereads->piece_read, &prereads->lock);
	}
	pthread_mutex_unlock(&prereads->lock);
	prereads->has_long_records |= lane_ready(lane) > ROOM_IN_FRONT;
	if (piece->state == PREREAD_FAILED || prereads->has_long_records) {
		prereads_drop(prereads);
		return 0;
	}
	follow_hints(piece->block);
	lane_move(lane, prereads->blocks, piece->block, ROOM_IN_FRONT - lane_ready(lane));
	lane->end += piece->size;
	prereads->taken++;
	return piece->size;
}

void prereads_drop(struct prereads *prereads)
{
	if (prereads->taken == prereads->planned)
		return;
	pthread_mutex_lock(&prereads->lock);
	const size_t begun = prereads->begun;
	prereads->begun = prereads->planned;
	for (; prereads->taken < prereads->planned; prereads->taken++) {
		const struct preread *piece = piece_at(prereads, prereads->taken);
		while (prereads->taken < begun && piece->state == PREREAD_PENDING)
			pthread_cond_wait(&prereads->piece_read, &prereads->lock);
		piece->block->open = false;
	}
	pthread_mutex_unlock(&prereads->lock);
}
