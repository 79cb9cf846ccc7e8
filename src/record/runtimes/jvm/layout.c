#include "record/runtimes/jvm/layout.h"

#include <stdio.h>

enum {
	SMALLEST_PAGE = 4096,
	MOST_ENTRIES = 1 << 13,
	MOST_ENTRY_BYTES = 128,
	/// From this version on, packed numbers have no byte of 0.
	VERSION_WITHOUT_ZEROS = 20,
};

static const struct wanted {
	const char *types, *member;
	bool is_needed;
} wanted[] = {
#define X(name, types, member, is_needed) { types, member, is_needed },
	JVM_FIELDS(X)
#undef X
};

static bool is_static(enum jvm_field field)
{
	return field <= JVM_FLAG_COUNT;
}

void jvm_string(const struct jvm_memory *memory, uint64_t address, char text[JVM_NAME_ROOM])
{
	memset(text, 0, JVM_NAME_ROOM);
	// The next page may not be there.
	size_t in_page = SMALLEST_PAGE - address % SMALLEST_PAGE;
	if (!jvm_read(memory, address, text, JVM_NAME_ROOM - 1) &&
	    !(in_page < JVM_NAME_ROOM && jvm_read(memory, address, text, in_page)))
		*text = '\0';
}

/// Whether WORD is among those of a list with spaces between.
static bool lists(const char *list, const char *word)
{
	for (size_t length = strlen(word); *list; list += *list == ' ') {
		size_t listed = strcspn(list, " ");
		if (listed == length && !memcmp(list, word, length))
			return true;
		list += listed;
	}
	return false;
}

struct table_reader {
	const struct jvm_memory *memory;
	jvm_symbol_finder *find;
	void *context;
	/// "Struct" or "Type".
	const char *kind;
	bool is_damaged;
};

static uint64_t variable(struct table_reader *reader, const char *suffix)
{
	char name[JVM_NAME_ROOM];
	snprintf(name, sizeof(name), "gHotSpotVM%s%s", reader->kind, suffix);
	uint64_t address = reader->find(reader->context, name);
	reader->is_damaged |= !address;
	return jvm_word(reader->memory, address);
}

static size_t column(struct table_reader *reader, const char *suffix)
{
	uint64_t offset = variable(reader, suffix);
	reader->is_damaged |= offset > MOST_ENTRY_BYTES - sizeof(uint64_t);
	return offset;
}

/// Takes in the table of members, or else that of types' sizes.
static bool read_table(struct table_reader *reader, bool of_members, struct jvm_layout *layout)
{
	reader->kind = of_members ? "Struct" : "Type";
	uint64_t at = variable(reader, "s"), last_type = 0;
	size_t stride = column(reader, "EntryArrayStride"), type_column = column(reader, "EntryTypeNameOffset");
	size_t value_column = column(reader, of_members ? "EntryOffsetOffset" : "EntrySizeOffset");
	size_t member_column = of_members ? column(reader, "EntryFieldNameOffset") : 0;
	size_t address_column = of_members ? column(reader, "EntryAddressOffset") : 0;
	char type[JVM_NAME_ROOM] = "", member[JVM_NAME_ROOM];
	uint8_t entry[MOST_ENTRY_BYTES] = { 0 };
	for (size_t count = 0; count < MOST_ENTRIES; count++, at += stride) {
		if (reader->is_damaged || !jvm_read(reader->memory, at, entry, stride))
			return false;
		if (!load_u64(entry + type_column))
			return true;
		if (load_u64(entry + type_column) != last_type)
			jvm_string(reader->memory, last_type = load_u64(entry + type_column), type);
		*member = '\0';
		for (enum jvm_field field = 0; field < JVM_FIELD_COUNT; field++) {
			if (of_members != (wanted[field].member != NULL) || !lists(wanted[field].types, type))
				continue;
			if (of_members && !*member)
				jvm_string(reader->memory, load_u64(entry + member_column), member);
			uint64_t value = load_u64(entry + (is_static(field) ? address_column : value_column));
			if ((!of_members || lists(wanted[field].member, member)) &&
			    (is_static(field) || value <= JVM_MOST_OFFSET)) {
				layout->of[field] = value;
				layout->has[field] = true;
			}
		}
	}
	return false;
}

struct stint_error *jvm_layout_read(const struct jvm_memory *memory, jvm_symbol_finder *find, void *context,
				    struct jvm_layout *layout)
{
	*layout = (struct jvm_layout){ 0 };
	struct table_reader reader = { memory, find, context };
	if (!read_table(&reader, true, layout) || !read_table(&reader, false, layout))
		return error_new(STINT_ERROR_UNSUPPORTED, "its libjvm lacks HotSpot's tables of layouts");
	layout->version = jvm_number(memory, layout->of[JVM_VERSION], sizeof(uint32_t));
	if (layout->version < JVM_OLDEST_VERSION)
		return error_new(STINT_ERROR_UNSUPPORTED, "it is older than Java %d", JVM_OLDEST_VERSION);
	for (enum jvm_field field = 0; field < JVM_FIELD_COUNT; field++)
		if (wanted[field].is_needed && !layout->has[field])
			return error_new(STINT_ERROR_UNSUPPORTED, "Java %u has a layout that stint does not know",
					 layout->version);
	return NULL;
}

uint64_t jvm_find_counter(const struct jvm_memory *memory, const struct jvm_layout *layout, const char *name)
{
	// The format is that of the hsperfdata files, which is the same in every version.
	struct {
		uint32_t unused[6], first_entry, count;
	} header;
	struct {
		uint32_t size, name, unused[2], value;
	} entry;
	uint64_t at = jvm_word(memory, layout->of[JVM_COUNTERS]);
	if (!jvm_read(memory, at, &header, sizeof(header)))
		return 0;
	at += header.first_entry;
	for (size_t i = 0; i < MIN(header.count, MOST_ENTRIES) && jvm_read(memory, at, &entry, sizeof(entry)); i++) {
		char text[JVM_NAME_ROOM];
		jvm_string(memory, at + entry.name, text);
		if (!strcmp(text, name))
			return at + entry.value;
		at += entry.size;
	}
	return 0;
}

bool jvm_flag_is_on(const struct jvm_memory *memory, const struct jvm_layout *layout, const char *name)
{
	uint64_t flag = jvm_word(memory, layout->of[JVM_FLAGS]), count = jvm_word(memory, layout->of[JVM_FLAG_COUNT]);
	for (size_t i = 0; i < MIN(count, MOST_ENTRIES); i++, flag += layout->of[JVM_FLAG_SIZE]) {
		char text[JVM_NAME_ROOM];
		jvm_string(memory, jvm_word(memory, flag + layout->of[JVM_FLAG_NAME]), text);
		if (!strcmp(text, name))
			return jvm_number(memory, jvm_word(memory, flag + layout->of[JVM_FLAG_VALUE]), 1);
	}
	return false;
}

bool jvm_struct_read(const struct jvm_memory *memory, const struct jvm_layout *layout, uint64_t address,
		     enum jvm_field first, enum jvm_field last, struct jvm_struct *out)
{
	size_t size = 0;
	for (enum jvm_field field = first; field <= last; field++)
		size = MAX(size, layout->of[field] + sizeof(uint64_t));
	out->layout = layout;
	return jvm_read(memory, address, out->bytes, size);
}

uint32_t jvm_packed_number(const struct jvm_layout *layout, struct cursor *cursor)
{
	// Pack200's UNSIGNED5: each byte of 192 or more is followed by another, which weighs 64 times as much.
	uint32_t sum = 0, excluded = layout->version >= VERSION_WITHOUT_ZEROS;
	for (unsigned shift = 0; shift <= 24; shift += 6) {
		uint32_t byte = cursor_u8(cursor);
		sum += (byte - excluded) << shift;
		if (byte < 192)
			break;
	}
	return sum;
}
