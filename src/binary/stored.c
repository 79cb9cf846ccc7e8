#include "binary/stored.h"

#include "base/words.h"

/// The type of an ELF file, for both tools and for hiperf's later versions.
enum {
	TYPE_ELF = 2,
	LATER_TYPE_ELF = 3,
};

/// The numbers of the fields in simpleperf's messages.
enum {
	FILE_PATH = 1,
	FILE_TYPE = 2,
	FILE_CODE_ADDRESS = 3,
	FILE_SYMBOL = 4,
	FILE_ELF = 6,
	ELF_CODE_OFFSET = 1,
	SYMBOL_ADDRESS = 1,
	SYMBOL_SIZE = 2,
	SYMBOL_NAME = 3,
};

#define NO_OFFSET UINT64_MAX

/// Reads one file's description.
struct parser {
	/// NULL if only the rest is wanted.
	struct symbols *symbols;
	bool failed;
	struct cursor path;
	uint32_t type;
	/// Where the code starts, among the symbols' addresses and in the file.
	uint64_t code_address, code_offset;
};

static void add_symbol(struct parser *parser, uint64_t address, uint64_t size, struct cursor name)
{
	if (!parser->symbols || !cursor_left(&name) || !*name.at)
		return;
	const char *text = (const char *)name.at;
	struct symbol_draft draft = { address, size ? address + size : UINT64_MAX,
				      arena_string(&parser->symbols->names, text, strnlen(text, cursor_left(&name))),
				      size ? 0 : SYMBOL_SIZELESS };
	parser->failed |= !draft.name || !symbols_add(parser->symbols, draft);
}

static struct cursor take_ended(struct cursor *entry)
{
	return cursor_part(entry, strnlen((const char *)entry->at, cursor_left(entry)) + 1);
}

static struct cursor take_counted(struct cursor *entry)
{
	return cursor_part(entry, cursor_u32(entry));
}

static void take_symbols(struct parser *parser, struct cursor *entry, struct cursor (*take_name)(struct cursor *))
{
	for (uint32_t left = cursor_u32(entry); left && !entry->overrun; left--) {
		uint64_t address = cursor_u64(entry), size = cursor_u32(entry);
		add_symbol(parser, address, size, take_name(entry));
	}
}

static void parse_simpleperf(struct parser *parser, struct cursor entry)
{
	parser->path = take_ended(&entry);
	parser->type = cursor_u32(&entry);
	parser->code_address = cursor_u64(&entry);
	take_symbols(parser, &entry, take_ended);
	parser->code_offset = cursor_left(&entry) >= sizeof(uint64_t) ? cursor_u64(&entry) : NO_OFFSET;
}

/// One field of a Protocol Buffers message.
struct field {
	uint64_t tag, number;
	struct cursor bytes;
};

static bool next_field(struct cursor *message, struct field *field)
{
	enum {
		WIRE_NUMBER = 0,
		WIRE_BYTES = 2
	};
	uint64_t key = cursor_uleb(message);
	*field = (struct field){ key >> 3, cursor_uleb(message) };
	field->bytes = cursor_part(message, key % 8 == WIRE_BYTES ? field->number : 0);
	return !message->overrun && (key % 8 == WIRE_NUMBER || key % 8 == WIRE_BYTES);
}

static struct field find_field(struct cursor message, uint64_t tag)
{
	for (struct field field; next_field(&message, &field);)
		if (field.tag == tag)
			return field;
	return (struct field){ .bytes = cursor_over(NULL, 0) };
}

static void parse_simpleperf_message(struct parser *parser, struct cursor message)
{
	parser->path = find_field(message, FILE_PATH).bytes;
	if (!parser->symbols)
		return;
	parser->type = find_field(message, FILE_TYPE).number;
	parser->code_address = find_field(message, FILE_CODE_ADDRESS).number;
	parser->code_offset = find_field(find_field(message, FILE_ELF).bytes, ELF_CODE_OFFSET).number;
	for (struct field field; next_field(&message, &field);)
		if (field.tag == FILE_SYMBOL)
			add_symbol(parser, find_field(field.bytes, SYMBOL_ADDRESS).number,
				   find_field(field.bytes, SYMBOL_SIZE).number,
				   find_field(field.bytes, SYMBOL_NAME).bytes);
}

static void parse_hiperf(struct parser *parser, struct cursor *list)
{
	parser->path = take_counted(list);
	parser->type = cursor_u32(list);
	parser->type = parser->type == LATER_TYPE_ELF ? TYPE_ELF : parser->type;
	parser->code_address = cursor_u64(list);
	parser->code_offset = cursor_u64(list);
	// Its build id.
	take_counted(list);
	take_symbols(parser, list, take_counted);
}

/// Takes the description at the start of LIST.
static void parse(struct parser *parser, enum stored_form form, struct cursor *list)
{
	if (form == STORED_HIPERF)
		parse_hiperf(parser, list);
	else if (form == STORED_SIMPLEPERF)
		parse_simpleperf(parser, take_counted(list));
	else
		parse_simpleperf_message(parser, take_counted(list));
}

static int compare_paths(const void *a, const void *b)
{
	return strcmp(((const struct stored_file *)a)->path, ((const struct stored_file *)b)->path);
}

struct stint_error *stored_files_index(struct stored_files *files, const struct binary_search *search)
{
	for (enum stored_form form = 0; form < STORED_FORMS; form++) {
		struct cursor list = search->stored[form];
		if (form == STORED_HIPERF && cursor_left(&list))
			cursor_u32(&list);
		while (cursor_left(&list)) {
			struct stored_file file = { .form = form, .entry = list };
			struct parser parser = { 0 };
			parse(&parser, form, &list);
			const char *path = (const char *)parser.path.at;
			size_t length = strnlen(path, cursor_left(&parser.path));
			if (!list.overrun && length)
				TRY_ALLOC((file.path = arena_string(&files->paths, path, length)) &&
					  VECTOR_PUSH(files, file));
		}
	}
	if (files->count)
		qsort(files->items, files->count, sizeof(*files->items), compare_paths);
	return NULL;
}

void stored_files_release(struct stored_files *files)
{
	VECTOR_RELEASE(files);
	arena_release(&files->paths);
}

/// What turns the addresses of a file's symbols into the binary's offsets.
static uint64_t shift_of(const struct parser *parser, const struct binary_identity *identity)
{
	if (parser->type != TYPE_ELF || !binary_kind_traits(identity->kind)->is_program || identity->by_address)
		return 0;
	// The first versions of simpleperf took each mapping to start where the code does.
	return (parser->code_offset == NO_OFFSET ? identity->mapped_offset : parser->code_offset) -
	       parser->code_address;
}

struct stint_error *stored_symbols_read(const struct stored_files *files, const struct binary_search *search,
					const struct binary_identity *identity, struct symbols *symbols)
{
	const struct stored_file *file = files->count ? bsearch(&(struct stored_file){ identity->path }, files->items,
								files->count, sizeof(*file), compare_paths)
						      : NULL;
	if (!file)
		return NULL;
	struct parser parser = { symbols };
	struct cursor entry = file->entry;
	parse(&parser, file->form, &entry);
	TRY_ALLOC(!parser.failed);
	const char *machine = search->architecture ? search->architecture : "";
	uint64_t shift = shift_of(&parser, identity);
	bool marks_thumb = starts_with(machine, "arm") || starts_with(machine, "aarch64");
	FOR_EACH(slot, symbols) {
		struct symbol_draft *draft = &slot->draft;
		uint64_t move = shift - (marks_thumb && draft->start % 2);
		draft->start += move;
		draft->end += draft->traits & SYMBOL_SIZELESS ? 0 : move;
	}
	TRY(symbols_settle(symbols));
	return symbols_seal(symbols);
}
