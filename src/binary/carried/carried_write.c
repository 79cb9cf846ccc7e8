#include "binary/carried/carried_write.h"

#include "base/protobuf.h"
#include "base/squeeze.h"
#include "binary/store.h"

/// Places that come to share an entry.
struct place_run {
	struct wanted_place *first, *end;
};

struct found_symbol {
	const struct symbol *key;
	/// It is from the table that is searched first.
	bool is_preferred;
};

struct names_writer {
	struct text pool, entries;
	/// By the address of a text, and by its contents.
	SET(struct {
		const char *key;
		size_t number;
	}) seen;
	SET(size_t) texts;
	/// Of the entry that is being written.
	SET(struct { struct binary *key; }) binaries;
	SET(struct found_symbol) symbols;
	bool failed;
};

static void names_writer_release(struct names_writer *writer)
{
	text_release(&writer->pool);
	text_release(&writer->entries);
	SET_RELEASE(&writer->seen);
	SET_RELEASE(&writer->texts);
	SET_RELEASE(&writer->binaries);
	SET_RELEASE(&writer->symbols);
}

static void put_number(struct names_writer *writer, uint64_t number)
{
	proto_varint(&writer->entries, number);
}

static size_t number_of_text(struct names_writer *writer, const char *text)
{
	size_t length = strlen(text), offset = writer->pool.count;
	uint64_t hash = hash_bytes(text, length);
	uint32_t known =
		TABLE_FIND(&writer->texts.table, hash, at, !strcmp(writer->pool.items + writer->texts.items[at], text));
	if (known != TABLE_NONE)
		return writer->texts.items[known] + 1;
	text_bytes(&writer->pool, text, length + 1);
	writer->failed |= writer->pool.failed || !VECTOR_PUSH(&writer->texts, offset) ||
			  !table_insert(&writer->texts.table, hash, writer->texts.count - 1);
	return offset + 1;
}

/// TEXT may be NULL, and otherwise lives as long as the store.
static void put_text(struct names_writer *writer, const char *text)
{
	__auto_type seen = text ? SET_ADD(&writer->seen, text) : NULL;
	writer->failed |= text && !seen;
	if (seen && !seen->number)
		seen->number = number_of_text(writer, text);
	put_number(writer, seen ? seen->number : 0);
}

static size_t begin_part(struct names_writer *writer)
{
	text_char(&writer->entries, 0);
	return writer->entries.count;
}

static void end_part(struct names_writer *writer, size_t start)
{
	proto_close(&writer->entries, start);
}

static void put_keys(struct names_writer *writer, struct place_run run)
{
	SET_CLEAR(&writer->binaries);
	for (const struct wanted_place *place = run.first; place < run.end; place++) {
		if (SET_FIND(&writer->binaries, place->key.binary))
			continue;
		writer->failed |= !SET_ADD(&writer->binaries, place->key.binary);
		char key[CARRIED_KEY_BYTES];
		put_number(writer, number_of_text(writer, carried_key(&place->key.binary->identity, key)));
	}
}

static void put_trouble(struct names_writer *writer, struct place_run run)
{
	struct binary_trouble trouble = binary_trouble(run.first->key.binary);
	for (const struct wanted_place *place = run.first; place < run.end && !trouble.doubt; place++)
		trouble.doubt = binary_trouble(place->key.binary).doubt;
	put_text(writer, trouble.cause);
	put_text(writer, trouble.cure);
	put_text(writer, trouble.doubt);
}

static void put_layout(struct names_writer *writer, struct place_run run)
{
	FOR_EACH(segment, binary_layout(run.first->key.binary)) {
		const uint64_t numbers[] = { segment->flags,	 segment->offset,      segment->address,
					     segment->file_size, segment->memory_size, segment->alignment };
		for (size_t i = 0; i < COUNT_OF(numbers); i++)
			put_number(writer, numbers[i]);
	}
}

/// The order of a table's slots decides between symbols that overlap.
static int compare_symbols(const void *a, const void *b, void *unused)
{
	const struct found_symbol *first = a, *second = b;
	return COMPARE(first->is_preferred, second->is_preferred)
		       ?: COMPARE((uintptr_t)first->key, (uintptr_t)second->key);
}

static void put_symbols(struct names_writer *writer, struct place_run run)
{
	SET_CLEAR(&writer->symbols);
	for (const struct wanted_place *place = run.first; place < run.end; place++) {
		const struct symbol *symbol = binary_symbol_at(place->key.binary, place->key.offset);
		struct found_symbol *found = symbol ? SET_ADD(&writer->symbols, symbol) : NULL;
		writer->failed |= symbol && !found;
		if (found)
			found->is_preferred = symbol == symbols_at(place->key.binary->symbols, place->key.offset);
	}
	VECTOR_SORT(&writer->symbols, compare_symbols, NULL);
	uint64_t start = 0;
	FOR_EACH(found, &writer->symbols) {
		put_number(writer, found->key->start - start);
		start = found->key->start;
		put_number(writer, found->key->end - start);
		put_text(writer, found->key->raw_name);
	}
}

/// FRAME may be NULL.
static void put_frame(struct names_writer *writer, const struct source_frame *frame)
{
	const struct source_line *line = frame ? frame->line : NULL;
	put_text(writer, frame && frame->inlined ? frame->inlined->raw_name : NULL);
	put_text(writer, line ? line->file : NULL);
	put_number(writer, line ? line->number : 0);
}

static void put_frames(struct names_writer *writer, const struct wanted_place *place, const struct symbol *symbol,
		       bool returns)
{
	const unsigned wanted = SOURCE_LINES | SOURCE_FULL_PATHS;
	struct binary *binary = place->key.binary;
	size_t start = begin_part(writer);
	put_frame(writer, binary_source_at(binary, symbol, place->key.offset, returns, wanted));
	for (const struct source_frame *frame =
		     binary_source_at(binary, symbol, place->key.offset, returns, wanted | SOURCE_INLINES);
	     frame; frame = frame->caller)
		put_frame(writer, frame);
	end_part(writer, start);
}

static void put_places(struct names_writer *writer, struct place_run run)
{
	// No code is at offset 0.
	uint64_t last = 0;
	for (const struct wanted_place *place = run.first; place < run.end; place++) {
		struct binary *binary = place->key.binary;
		const struct symbol *symbol = place->is_code ? binary_symbol_at(binary, place->key.offset) : NULL;
		if (!symbol || !binary_has_source(binary))
			continue;
		for (int returns = place->key.offset > symbol->start; returns >= 0; returns--) {
			uint64_t offset = place->key.offset - returns;
			if (offset <= last)
				continue;
			put_number(writer, offset - last);
			last = offset;
			put_frames(writer, place, symbol, returns);
		}
	}
}

static void put_dump(struct names_writer *writer, struct place_run run)
{
	const struct jit_dump *dump = &run.first->key.binary->dump;
	if (!dump->count)
		return;
	put_number(writer, dump->in_cycles);
	put_number(writer, dump->machine);
	uint64_t time = 0;
	FOR_EACH(change, dump) {
		put_number(writer, change->time - time);
		time = change->time;
		put_number(writer, change->address);
		put_number(writer, change->size);
		put_number(writer, change->offset);
	}
}

/// put_keys() has listed the binaries.
static void put_facts(struct names_writer *writer, struct place_run run)
{
	FOR_EACH(binary, &writer->binaries)
		code_facts_write(&binary->key->learnt, &writer->entries);
}

static void put_entry(struct names_writer *writer, struct place_run run)
{
	static void (*const parts[])(struct names_writer *, struct place_run) = {
		put_keys, put_trouble, put_layout, put_symbols, put_places, put_dump, put_facts,
	};
	size_t entry = begin_part(writer);
	for (size_t i = 0; i < COUNT_OF(parts); i++) {
		size_t part = begin_part(writer);
		parts[i](writer, run);
		end_part(writer, part);
	}
	end_part(writer, entry);
}

/// Binaries that led to one file share their symbols, and must do so again for a function to have one row.
static uintptr_t table_of(const struct wanted_place *place)
{
	const struct symbols *symbols = place->key.binary->symbols;
	return symbols->count ? (uintptr_t)symbols : (uintptr_t)place->key.binary;
}

struct table_ranks {
	SET_OF(struct { uintptr_t key; });
};

static void table_ranks_release(struct table_ranks *ranks)
{
	SET_RELEASE(ranks);
}

/// Tables keep the order of their first use, so that one recording always gives the same bytes.
static int compare_places(const void *a, const void *b, void *context)
{
	const struct table_ranks *ranks = context;
	const struct wanted_place *first = a, *second = b;
	if (table_of(first) != table_of(second))
		return COMPARE(SET_FIND(ranks, table_of(first)), SET_FIND(ranks, table_of(second)));
	return COMPARE(first->key.offset, second->key.offset);
}

/// The recording itself names the others, or nothing does.
static bool has_names_in_files(const struct binary *binary)
{
	const struct binary_traits *traits = binary_traits(binary);
	return traits->is_program || traits->is_kernel_part || binary->identity.kind == BINARY_JIT;
}

bool binary_lacks_all_names(struct binary *binary)
{
	binary_preload(binary);
	return has_names_in_files(binary) && !binary->symbols->count && !binary_found_symbols(binary)->count;
}

struct stint_error *carried_write(struct wanted_place *places, size_t count, struct text *section)
{
	SCOPED(table_ranks) ranks = { 0 };
	struct wanted_place *end = places;
	for (size_t i = 0; i < count; i++) {
		if (!has_names_in_files(places[i].key.binary))
			continue;
		binary_preload(places[i].key.binary);
		*end = places[i];
		TRY_ALLOC(SET_ADD(&ranks, table_of(end++)));
	}
	if (end > places)
		qsort_r(places, end - places, sizeof(*places), compare_places, &ranks);
	SCOPED(names_writer) writer = { 0 };
	for (struct place_run run = { places, places }; run.first < end; run.first = run.end) {
		while (run.end < end && table_of(run.end) == table_of(run.first))
			run.end++;
		put_entry(&writer, run);
	}
	SCOPED(text) body = { 0 };
	proto_varint(&body, writer.pool.count);
	text_bytes(&body, writer.pool.items, writer.pool.count);
	text_bytes(&body, writer.entries.items, writer.entries.count);
	TRY_ALLOC(!writer.failed && !writer.entries.failed && !body.failed);
	proto_varint(section, CARRIED_VERSION);
	return squeeze_bytes(body.items, body.count, section);
}
