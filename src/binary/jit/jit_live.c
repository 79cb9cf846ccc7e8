#include "binary/jit/jit_live.h"

#include "base/clock.h"
#include "base/hash.h"
#include "binary/find/process_view.h"
#include "binary/jit/jit_files.h"
#include "binary/jit/jit_map.h"
#include "binary/lines.h"
#include "binary/store.h"

/// Leaves PART without a descriptor unless the map is the process's own, and has changed.
static void open_if_changed(struct binary *map, struct file_part *part)
{
	struct live_map *live = &map->live;
	SCOPED(process_view) view = NO_PROCESS_VIEW;
	SCOPED(file_part) found = NO_PART;
	if (process_view_of(map->identity.jit.pid, &view)) {
		live->started_ns = live->started_ns ? live->started_ns : view.started_ns;
		if (view.started_ns < live->started_ns + NS_PER_SECOND)
			found.fd = process_view_open_map(&view);
	} else if (live->started_ns && !map->identity.jit.contained) {
		stint_error_free(file_part_open(map->identity.path, &found));
	}
	struct stat status;
	if (found.fd < 0 || fstat(found.fd, &status) || (uint64_t)status.st_size > MOST_SYMBOL_FILE_BYTES)
		return;
	uint64_t modified = nanoseconds(status.st_mtim);
	if (modified + NS_PER_SECOND < live->started_ns ||
	    (modified == live->modified_ns && (uint64_t)status.st_size == live->size))
		return;
	live->modified_ns = modified;
	*part = (struct file_part){ found.fd, 0, status.st_size };
	found = NO_PART;
}

struct stint_error *binary_follow_map(struct binary *map)
{
	struct live_map *live = &map->live;
	SCOPED(file_part) part = NO_PART;
	open_if_changed(map, &part);
	if (part.fd < 0)
		return NULL;
	AUTO_FREE char *text = malloc(part.size + 1);
	TRY_ALLOC(text);
	size_t size, bad_lines;
	TRY(file_part_read(&part, 0, text, part.size, map->identity.path, &size));
	// A line may be half written.
	while (size && text[size - 1] != '\n')
		size--;
	bool is_log = live->size && size >= live->size && hash_bytes(text, live->size) == live->hash;
	part.offset = is_log ? live->size : 0;
	part.size = size - part.offset;
	if (!part.size)
		return NULL;
	live->size = size;
	live->hash = hash_bytes(text, size);
	TRY_ALLOC(VECTOR_PUSH(&live->additions, (struct symbols){ 0 }));
	return jit_map_read(&part, map->identity.path, NULL, VECTOR_LAST(&live->additions), &bad_lines);
}

struct stint_error *binary_follow_dump(struct binary *part, struct binary **next)
{
	const struct jit_dump *dump = binary_jit_dump(part);
	SCOPED(file_part) file = NO_PART;
	*next = NULL;
	if (dump->damaged_at || !jit_dump_open(part, &file) || file.size <= MAX(dump->end, part->identity.size))
		return NULL;
	struct binary_identity identity = part->identity;
	identity.mapped_offset = MAX(dump->end, identity.mapped_offset);
	identity.size = file.size;
	TRY_ALLOC(*next = binaries_get(part->store, &identity));
	return NULL;
}

const struct symbol *binary_live_symbol_at(struct binary *map, uint64_t address)
{
	if (!map->live.started_ns)
		return binary_symbol_at(map, address);
	const struct symbol *latest = NULL;
	FOR_EACH(table, &map->live.additions) {
		const struct symbol *symbol = symbols_at(table, address);
		// A function that is listed again is still the same one.
		if (symbol &&
		    (!latest || symbol->start != latest->start || strcmp(symbol->raw_name, latest->raw_name) != 0))
			latest = symbol;
	}
	return latest;
}

void live_map_release(struct live_map *live)
{
	FOR_EACH(table, &live->additions)
		symbols_release(table);
	VECTOR_RELEASE(&live->additions);
}
