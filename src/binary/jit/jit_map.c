#include "binary/jit/jit_map.h"

#include "binary/lines.h"

struct jit_reading {
	struct symbols *symbols;
	size_t bad_lines;
};

static struct stint_error *read_line(void *context, struct line line)
{
	struct jit_reading *reading = context;
	uint64_t start, size;
	if (!line_take_hex(&line, &start) || !line_take_hex(&line, &size) || start + size < start) {
		reading->bad_lines++;
		return NULL;
	}
	const char *name = arena_string(&reading->symbols->names, line.at, line.end - line.at);
	TRY_ALLOC(name && symbols_add(reading->symbols, (struct symbol_draft){ start, start + size, name }));
	return NULL;
}

struct stint_error *jit_map_read(const struct file_part *part, const char *path, const atomic_bool *cancelled,
				 struct symbols *symbols, size_t *bad_lines)
{
	struct jit_reading reading = { symbols };
	TRY(lines_read_part(part, path, cancelled, read_line, &reading));
	*bad_lines = reading.bad_lines;
	return symbols_seal(symbols);
}
