#include "binary/jit/jit_dump.h"

#include "base/words.h"
#include "binary/find/same_file.h"
#include "binary/lines.h"

enum {
	MAGIC = 0x4a695444,
	HEADER_BYTES = 40,
	ENTRY_HEAD_BYTES = 16,
	/// Three sizes, and the index that V8 writes where it has no table.
	EMPTY_UNWINDING_BYTES = 3 * 8 + 20,
	TIMES_IN_CYCLES = 1 << 0,
	MOST_CHANGES = 1 << 26,
	/// All that is read of an entry: its fields, and a name as long as a line of a map.
	MOST_ENTRY_BYTES = MOST_LINE_BYTES,
	BUFFER_BYTES = 4 * MOST_ENTRY_BYTES,
};

enum entry_kind {
	ENTRY_LOAD,
	ENTRY_MOVE,
	ENTRY_LINES,
	ENTRY_UNWINDING = 4,
};

struct jit_reading {
	const struct file_part *part;
	const char *name;
	struct symbols *symbols;
	struct jit_dump *dump;
	bool swapped, out_of_order;
	/// The load that each function's index stands for. Few runtimes move code, so it is filled at a move.
	SET(struct indexed_load {
		uint64_t key;
		size_t change;
	}) loads;
	VECTOR(struct indexed_load) unindexed;
	/// What has come of the next load.
	struct jit_load next;
	uint8_t *buffer;
	uint64_t buffer_offset;
	size_t buffered;
};

static void jit_reading_release(struct jit_reading *reading)
{
	SET_RELEASE(&reading->loads);
	VECTOR_RELEASE(&reading->unindexed);
	free(reading->buffer);
}

/// MOST_ENTRY_BYTES at OFFSET, or all that are left. Offsets never fall.
static struct stint_error *bytes_at(struct jit_reading *reading, uint64_t offset, struct cursor *bytes)
{
	if (MIN(offset + MOST_ENTRY_BYTES, reading->part->size) > reading->buffer_offset + reading->buffered) {
		TRY(file_part_read(reading->part, offset, reading->buffer, BUFFER_BYTES, reading->name,
				   &reading->buffered));
		reading->buffer_offset = offset;
	}
	size_t skipped = MIN(offset - reading->buffer_offset, reading->buffered);
	*bytes = cursor_over(reading->buffer + skipped, MIN(reading->buffered - skipped, MOST_ENTRY_BYTES));
	bytes->swapped = reading->swapped;
	return NULL;
}

static struct stint_error *add_change(struct jit_reading *reading, struct code_change change)
{
	struct jit_dump *dump = reading->dump;
	if (dump->count == MOST_CHANGES)
		return error_new(STINT_ERROR_LIMIT, "%s has more than the limit of %d functions", reading->name,
				 MOST_CHANGES);
	reading->out_of_order |= dump->count && change.time < VECTOR_LAST(dump)->time;
	change.size = MIN(change.size, UINT64_MAX - change.address);
	TRY_ALLOC(VECTOR_PUSH(dump, change));
	return NULL;
}

/// The entry's body runs from START to END in the log, and its code is the last of it.
static struct stint_error *read_load(struct jit_reading *reading, struct cursor *body, uint64_t time, uint64_t start,
				     uint64_t end)
{
	const uint8_t *first = body->at;
	cursor_take(body, 16, 1); // The process, the thread, and the address once more.
	uint64_t address = cursor_u64(body), size = cursor_u64(body), index = cursor_u64(body);
	uint64_t name_offset = start + (body->at - first);
	body->overrun |= size > end - name_offset;
	struct jit_load load = reading->next;
	reading->next = (struct jit_load){ 0 };
	if (body->overrun || !size)
		return NULL;
	const char *text = (const char *)body->at;
	size_t length = strnlen(text, MIN(cursor_left(body), end - size - name_offset));
	const char *name = arena_string(&reading->symbols->names, text, length);
	TRY_ALLOC(name && symbols_add(reading->symbols, (struct symbol_draft){ end - size, end, name }));
	TRY_ALLOC(VECTOR_PUSH(&reading->unindexed, (struct indexed_load){ index, reading->dump->count }));
	if (load.unwinding.size > EMPTY_UNWINDING_BYTES && !reading->swapped)
		TRY_ALLOC(VECTOR_PUSH(&reading->dump->described,
				      (struct described_load){ { end - size, size }, load.unwinding }));
	if (reading->dump->loads)
		TRY_ALLOC(VECTOR_PUSH(
			reading->dump->loads,
			(struct jit_load){ name, index, { end - size, size }, load.lines, load.unwinding }));
	return add_change(reading, (struct code_change){ time, address, size, end - size });
}

static struct stint_error *read_move(struct jit_reading *reading, struct cursor *body, uint64_t time)
{
	FOR_EACH(load, &reading->unindexed) {
		struct indexed_load *indexed = SET_ADD(&reading->loads, load->key);
		TRY_ALLOC(indexed);
		*indexed = *load;
	}
	reading->unindexed.count = 0;
	cursor_take(body, 16, 1);
	uint64_t from = cursor_u64(body), to = cursor_u64(body), size = cursor_u64(body), index = cursor_u64(body);
	const struct indexed_load *indexed = SET_FIND(&reading->loads, index);
	if (body->overrun || (!indexed && !reading->dump->from))
		return NULL;
	// It was loaded before this reading began, so it only loses its name.
	if (!indexed) {
		TRY(add_change(reading, (struct code_change){ time, from, size, CODE_GONE }));
		return add_change(reading, (struct code_change){ time, to, size, CODE_GONE });
	}
	struct code_change load = reading->dump->items[indexed->change];
	TRY(add_change(reading, (struct code_change){ time, from, MIN(size, load.size), CODE_GONE }));
	return add_change(reading, (struct code_change){ time, to, MIN(size, load.size), load.offset });
}

static struct stint_error *read_header(struct jit_reading *reading, uint64_t *size)
{
	struct cursor header;
	TRY(bytes_at(reading, 0, &header));
	uint32_t magic = cursor_u32(&header);
	header.swapped = reading->swapped = magic != MAGIC;
	cursor_u32(&header); // The version: later ones only add kinds of entries.
	*size = cursor_u32(&header);
	reading->dump->machine = cursor_u32(&header);
	if (reading->dump->loads)
		*reading->dump->loads = (struct jit_loads){ .swapped = reading->swapped };
	cursor_take(&header, 16, 1); // Padding, the process and the time.
	reading->dump->in_cycles = cursor_u64(&header) & TIMES_IN_CYCLES;
	if (header.overrun || *size < HEADER_BYTES || (magic != MAGIC && __builtin_bswap32(magic) != MAGIC))
		return error_new(STINT_ERROR_DAMAGED, "%s does not begin as a jitdump does", reading->name);
	return NULL;
}

static struct stint_error *read_entries(struct jit_reading *reading, uint64_t offset)
{
	while (offset + ENTRY_HEAD_BYTES <= reading->part->size) {
		struct cursor body;
		TRY(bytes_at(reading, offset, &body));
		uint32_t kind = cursor_u32(&body), size = cursor_u32(&body);
		uint64_t time = cursor_u64(&body);
		if (size > reading->part->size - offset)
			break;
		body.overrun |= size < ENTRY_HEAD_BYTES;
		body = cursor_part(&body, MIN(size - ENTRY_HEAD_BYTES, cursor_left(&body)));
		if (kind == ENTRY_LOAD)
			TRY(read_load(reading, &body, time, offset + ENTRY_HEAD_BYTES, offset + size));
		else if (kind == ENTRY_MOVE)
			TRY(read_move(reading, &body, time));
		else if (kind == ENTRY_LINES || kind == ENTRY_UNWINDING)
			*(kind == ENTRY_LINES ? &reading->next.lines : &reading->next.unwinding) =
				(struct dump_stretch){ offset + ENTRY_HEAD_BYTES, size - ENTRY_HEAD_BYTES };
		if (body.overrun) {
			reading->dump->damaged_at = offset;
			break;
		}
		offset += size;
		// Those two belong to a load that is yet to come.
		if (kind != ENTRY_LINES && kind != ENTRY_UNWINDING)
			reading->dump->end = offset;
	}
	return NULL;
}

/// Code leaves before other code comes, and loads keep their order in the log.
static int compare_changes(const void *a, const void *b, void *unused)
{
	const struct code_change *first = a, *second = b;
	int order = COMPARE(first->time, second->time);
	return order ? order : COMPARE(first->offset + 1, second->offset + 1);
}

struct stint_error *jit_dump_read(const struct file_part *part, const char *name, struct symbols *symbols,
				  struct jit_dump *dump)
{
	SCOPED(jit_reading) reading = { part, name, symbols, dump, .buffer = malloc(BUFFER_BYTES) };
	TRY_ALLOC(reading.buffer);
	uint64_t header_size;
	dump->end = dump->from;
	TRY(read_header(&reading, &header_size));
	TRY(read_entries(&reading, MAX(header_size, dump->from)));
	// Threads read the clock before they take their turn to write.
	if (reading.out_of_order)
		VECTOR_SORT(dump, compare_changes, NULL);
	return symbols_seal(symbols);
}

void jit_dump_release(struct jit_dump *dump)
{
	VECTOR_RELEASE(&dump->described);
	VECTOR_RELEASE(dump);
}

int32_t jit_dump_pid(const char *path)
{
	const char *file = basename(path);
	if (*path != '/' || !starts_with(file, "jit-"))
		return 0;
	char *rest;
	long pid = strtol(file + strlen("jit-"), &rest, 10);
	bool fits = !strcmp(rest, ".dump") || !strcmp(rest, ".dump" DELETED_SUFFIX);
	return fits && pid > 0 && pid <= INT32_MAX ? (int32_t)pid : 0;
}
