#include "record/runtimes/jvm/methods.h"

enum {
	HAS_LINES = 1,
	MOST_LINES_BYTES = 1 << 16,
	LONG_LINE_STEP = 0xff,
	/// Beyond this many, those that are still in use are read again.
	MOST_METHODS = 1 << 18,
};

/// A JVM that has unloaded nothing for so long is not expected to, in its last milliseconds.
#define CALM_NS NS_PER_SECOND

static void forget_methods(struct jvm_reader *reader)
{
	FOR_EACH(method, &reader->methods)
		free(method->lines);
	SET_RELEASE(&reader->methods);
}

void jvm_reader_release(struct jvm_reader *reader)
{
	forget_methods(reader);
	text_release(&reader->buffer);
}

uint64_t jvm_last_unloading(struct jvm_reader *reader)
{
	struct unloadings *unloadings = &reader->unloadings;
	uint64_t count;
	unloadings->checked = reader->now();
	reader->has_ended |= !jvm_word(&reader->memory, reader->layout.of[JVM_HEAPS]);
	if (unloadings->counter && jvm_read(&reader->memory, unloadings->counter, &count, sizeof(count)) &&
	    count != unloadings->count) {
		unloadings->count = count;
		unloadings->noticed = reader->now();
	}
	return unloadings->noticed;
}

bool jvm_kept_to_its_end(struct jvm_reader *reader, uint64_t seen)
{
	uint64_t unloaded = reader->has_ended ? reader->unloadings.noticed : jvm_last_unloading(reader);
	return reader->has_ended && (!unloaded || unloaded + CALM_NS < seen);
}

struct method_parts {
	struct method_identity identity;
	struct jvm_struct body, pool;
};

static uint64_t pool_entry(const struct jvm_reader *reader, const struct method_parts *parts, uint32_t index)
{
	if (!index || index >= JVM_MEMBER(&parts->pool, POOL_LENGTH, 32))
		return 0;
	return jvm_word(&reader->memory,
			parts->identity.pool + reader->layout.of[JVM_POOL_SIZE] + index * sizeof(uint64_t));
}

static bool read_parts(const struct jvm_reader *reader, uint64_t address, struct method_parts *parts)
{
	const struct jvm_memory *memory = &reader->memory;
	const struct jvm_layout *layout = &reader->layout;
	struct method_identity *identity = &parts->identity;
	identity->body = jvm_word(memory, address + layout->of[JVM_METHOD_BODY]);
	if (!identity->body ||
	    !jvm_struct_read(memory, layout, identity->body, JVM_BODY_POOL, JVM_BODY_NAME_INDEX, &parts->body))
		return false;
	identity->pool = JVM_MEMBER(&parts->body, BODY_POOL, 64);
	if (!jvm_struct_read(memory, layout, identity->pool, JVM_POOL_CLASS, JVM_POOL_SOURCE_INDEX, &parts->pool))
		return false;
	identity->class_name = jvm_word(memory, JVM_MEMBER(&parts->pool, POOL_CLASS, 64) + layout->of[JVM_CLASS_NAME]);
	// The lower half counts references.
	identity->class_hash =
		jvm_number(memory, identity->class_name + layout->of[JVM_SYMBOL_HASH], sizeof(uint32_t)) >> 16;
	identity->name = pool_entry(reader, parts, JVM_MEMBER(&parts->body, BODY_NAME_INDEX, 16));
	return identity->class_name && identity->name;
}

/// Appends a Symbol to the buffer. No name in a class file is empty or has a byte of 0.
static bool append_symbol(struct jvm_reader *reader, uint64_t symbol)
{
	size_t length = jvm_number(&reader->memory, symbol + reader->layout.of[JVM_SYMBOL_LENGTH], sizeof(uint16_t));
	char *room = text_room(&reader->buffer, length);
	if (!length || !room || !jvm_read(&reader->memory, symbol + reader->layout.of[JVM_SYMBOL_TEXT], room, length) ||
	    memchr(room, 0, length))
		return false;
	reader->buffer.count += length;
	return true;
}

static const char *intern_buffer(struct jvm_reader *reader)
{
	struct text *buffer = &reader->buffer;
	const char *name = buffer->failed ? NULL : strings_intern(reader->names, buffer->items, buffer->count);
	reader->failed |= !name;
	return name;
}

/// As a stack trace has them: java.util.HashMap.get, in java/util/HashMap.java.
static bool read_names(struct jvm_reader *reader, const struct method_parts *parts, struct java_method *method)
{
	struct text *buffer = &reader->buffer;
	buffer->count = 0;
	if (!append_symbol(reader, parts->identity.class_name))
		return false;
	// A hidden class, such as a lambda's, ends with its address, which would differ in each run.
	const char *address = memmem(buffer->items, buffer->count, "+0x", 3);
	buffer->count = address ? (size_t)(address - buffer->items) : buffer->count;
	size_t package = 0;
	for (size_t i = 0; i < buffer->count; i++)
		if (buffer->items[i] == '/') {
			buffer->items[i] = '.';
			package = i + 1;
		}
	text_char(buffer, '.');
	if (!append_symbol(reader, parts->identity.name) || !(method->function = intern_buffer(reader)))
		return false;
	buffer->count = package;
	for (size_t i = 0; i < package; i++)
		if (buffer->items[i] == '.')
			buffer->items[i] = '/';
	uint64_t source = pool_entry(reader, parts, JVM_MEMBER(&parts->pool, POOL_SOURCE_INDEX, 16));
	method->file = source && append_symbol(reader, source) ? intern_buffer(reader) : NULL;
	return true;
}

/// The table of lines follows the bytecode. Other tables follow it, and it tells its own end.
static void read_lines(struct jvm_reader *reader, const struct method_parts *parts, struct java_method *method)
{
	method->bytecode = parts->identity.body + reader->layout.of[JVM_BODY_SIZE];
	method->bytecode_size = JVM_MEMBER(&parts->body, BODY_CODE_SIZE, 16);
	uint64_t start = method->bytecode + method->bytecode_size;
	uint64_t size = parts->identity.body + JVM_MEMBER(&parts->body, BODY_WORDS, 32) * sizeof(uint64_t) - start;
	size = MIN(size, MOST_LINES_BYTES);
	if (!(JVM_MEMBER(&parts->body, BODY_FLAGS, 16) & HAS_LINES) || !size)
		return;
	reader->failed |= !(method->lines = malloc(size));
	if (method->lines && jvm_read(&reader->memory, start, method->lines, size))
		method->lines_size = size;
}

static const struct java_method *unless_doubted(const struct java_method *method, struct round_time time)
{
	return time.earliest >= method->doubted_until ? method : NULL;
}

const struct java_method *java_method_at(struct jvm_reader *reader, uint64_t address, struct round_time time)
{
	struct java_method *known = SET_FIND(&reader->methods, address);
	if (known && known->checked >= time.latest)
		return unless_doubted(known, time);
	struct java_method fresh = { address, .checked = reader->now() };
	struct method_parts parts;
	bool is_there = !reader->has_ended && read_parts(reader, address, &parts);
	if (is_there && known && !memcmp(&parts.identity, &known->identity, sizeof(parts.identity))) {
		known->checked = fresh.checked;
		return unless_doubted(known, time);
	}
	if (!is_there || !read_names(reader, &parts, &fresh))
		return known && jvm_kept_to_its_end(reader, known->checked) ? unless_doubted(known, time) : NULL;
	fresh.doubted_until = jvm_last_unloading(reader);
	if (known) {
		// Without the count, all that is known is that it has happened by now.
		if (fresh.doubted_until < known->checked)
			fresh.doubted_until = reader->now();
		free(known->lines);
	} else {
		if (reader->methods.count >= MOST_METHODS)
			forget_methods(reader);
		reader->failed |= !(known = SET_ADD(&reader->methods, address));
		if (!known)
			return NULL;
	}
	fresh.identity = parts.identity;
	read_lines(reader, &parts, &fresh);
	*known = fresh;
	return unless_doubted(known, time);
}

static uint32_t packed_step(const struct jvm_reader *reader, struct cursor *table)
{
	uint32_t number = jvm_packed_number(&reader->layout, table);
	return number >> 1 ^ -(number & 1);
}

struct java_place java_method_place(const struct jvm_reader *reader, const struct java_method *method, uint32_t index)
{
	struct java_place place = { method->function, method->file };
	struct cursor table = cursor_over(method->lines, method->lines_size);
	uint32_t start = 0, line = 0, best = 0;
	// The rows are in no order. Each is a step from the one before.
	for (uint8_t step; index < method->bytecode_size && (step = cursor_u8(&table));) {
		start += step == LONG_LINE_STEP ? packed_step(reader, &table) : step >> 3;
		line += step == LONG_LINE_STEP ? packed_step(reader, &table) : step & 7;
		if (start > index || start < best || table.overrun || line > UINT16_MAX)
			continue;
		best = start;
		place.line = line;
		if (start == index)
			break;
	}
	return place;
}
