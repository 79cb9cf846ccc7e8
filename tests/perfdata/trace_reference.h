// libtraceevent's own text for a payload, and payloads made up to suit a format.
#pragma once

#include "perfdata/trace/format.h"
#include "unit.h"

#include <event-parse.h>
#include <sys/socket.h>

enum {
	PAYLOAD_ROOM = 1 << 13,
	SMALL = 5,
	DYNAMIC_BYTES = 32
};

enum numbers {
	ANY_NUMBERS,
	/// As a length, none leads outside an array.
	SMALL_NUMBERS,
	NO_ZEROS,
};

#define FUNCTIONS_START 0xffffffff81000000
#define FUNCTION_BYTES 0x100

static inline const char *made_up_function(const void *context, uint64_t address, uint64_t *start)
{
	if (address - FUNCTIONS_START >= 2 * FUNCTION_BYTES)
		return NULL;
	*start = address - address % FUNCTION_BYTES;
	return *start == FUNCTIONS_START ? "first_function" : "second_function";
}

static inline char *function_for_library(void *context, unsigned long long *address, char **module)
{
	uint64_t start = *address;
	const char *name = made_up_function(NULL, *address, &start);
	*address = start;
	*module = NULL;
	return (char *)name;
}

/// One format, as both have it.
struct compared {
	struct arena arena;
	struct traced_kernel kernel;
	const struct trace_format *format;
	struct tep_handle *library;
	struct tep_event *event;
	struct text ours, theirs;
	uint8_t *payload;
	size_t size;
};

static inline void compared_open(struct compared *both, const struct format_file *file, const char *strings,
				 bool big_endian)
{
	*both = (struct compared){ .kernel = { big_endian, 8 }, .payload = calloc(1, PAYLOAD_ROOM) };
	assert_ok(traced_kernel_read_strings(&both->kernel, &both->arena, cursor_over(strings, strlen(strings))));
	assert_ok(trace_format_new(&both->arena, &both->kernel, file, &both->format));
	assert_non_null(both->format);
}

/// Not every format that we take is safe for it.
static inline void compared_open_library(struct compared *both, const struct format_file *file, const char *strings)
{
	both->library = tep_alloc();
	tep_set_long_size(both->library, 8);
	tep_set_file_bigendian(both->library, both->kernel.big_endian ? TEP_BIG_ENDIAN : TEP_LITTLE_ENDIAN);
	tep_set_function_resolver(both->library, function_for_library, NULL);
	tep_parse_format(both->library, &both->event, (const char *)file->text.at, cursor_left(&file->text),
			 file->system);
	if (memmem(file->text.at, cursor_left(&file->text), "char *", strlen("char *")))
		tep_parse_printk_formats(both->library, strings);
}

static inline void compared_release(struct compared *both)
{
	if (both->library)
		tep_reset_function_resolver(both->library);
	tep_free(both->library);
	arena_release(&both->arena);
	text_release(&both->ours);
	text_release(&both->theirs);
	free(both->payload);
}

static inline void store_number(const struct compared *both, size_t offset, size_t size, uint64_t value)
{
	for (size_t i = 0; i < size; i++)
		both->payload[offset + (both->kernel.big_endian ? size - 1 - i : i)] = value >> 8 * i;
}

static inline uint64_t made_up_number(uint64_t *seed, enum numbers numbers)
{
	uint64_t any = next_random(seed) << 32 ^ next_random(seed);
	if (numbers == NO_ZEROS)
		return any | 1;
	switch (numbers == SMALL_NUMBERS ? 0 : next_random(seed) % 8) {
	case 0:
		return any % SMALL;
	case 1:
		return any % 300;
	case 2:
		return -(any % 40);
	case 3:
		return BIT(any % 64);
	case 4:
		return FUNCTIONS_START + any % (3 * FUNCTION_BYTES);
	case 5:
		return any >> next_random(seed) % 64;
	default:
		return any;
	}
}

static inline void make_up_bytes(const struct compared *both, const struct trace_field *field, size_t offset,
				 size_t size, uint64_t *seed)
{
	size_t letters = size ? next_random(seed) % size : 0, odds = 1 + next_random(seed) % 8;
	for (size_t i = 0; i < size; i++) {
		uint8_t byte = next_random(seed) % odds ? 0 : next_random(seed);
		both->payload[offset + i] = field->kind != TRACE_STRING ? byte
					    : i < letters		? 'a' + next_random(seed) % 26
									: 0;
	}
	// A sockaddr.
	if (field->kind == TRACE_ARRAY && size == 28)
		store_number(both, offset, 2, next_random(seed) % 2 ? AF_INET : AF_INET6);
}

/// The library loses the sign of a field that is narrower than an int, so it is no reference for negative ones.
static inline void keep_short_fields_positive(const struct compared *both)
{
	FOR_EACH(field, &both->format->fields)
		if (trace_field_is_number(field) && field->is_signed && (field->size == 1 || field->size == 2))
			both->payload[field->offset + (both->kernel.big_endian ? 0 : field->size - 1)] &= INT8_MAX;
}

static inline void make_up_payload(struct compared *both, uint64_t *seed, enum numbers numbers)
{
	const struct trace_format *format = both->format;
	both->size = sizeof(uint64_t);
	FOR_EACH(field, &format->fields)
		both->size = MAX(both->size, (size_t)field->offset + (field->size ?: DYNAMIC_BYTES));
	store_number(both, format->type->offset, format->type->size, format->id);
	FOR_EACH(field, &format->fields) {
		if (field->storage != TRACE_IN_PLACE) {
			size_t base = field->storage == TRACE_REL_LOC ? field->offset + field->size : 0;
			store_number(both, field->offset, field->size, DYNAMIC_BYTES << 16 | (both->size - base));
			make_up_bytes(both, field, both->size, DYNAMIC_BYTES, seed);
			both->size += DYNAMIC_BYTES;
		} else if (field->kind == TRACE_POINTER && both->kernel.string_count && next_random(seed) % 2) {
			size_t which = next_random(seed) % both->kernel.string_count;
			store_number(both, field->offset, field->size, both->kernel.strings[which].address);
		} else if (trace_field_is_number(field)) {
			store_number(both, field->offset, field->size, made_up_number(seed, numbers));
		} else {
			make_up_bytes(both, field, field->offset, field->size ?: DYNAMIC_BYTES, seed);
		}
	}
	keep_short_fields_positive(both);
}

static inline const char *our_text(struct compared *both)
{
	both->ours.count = 0;
	trace_text(both->format, cursor_over(both->payload, both->size), (struct kernel_functions){ made_up_function },
		   &both->ours);
	return text_string(&both->ours);
}

/// Escaped, and without a last newline, as ours is.
static inline const char *their_text(struct compared *both)
{
	// Once it has printed a field's bytes, the library never takes that field for a string again.
	for (struct tep_format_field *field = both->event->format.fields; field; field = field->next)
		field->flags |= trace_field_named(both->format, field->name)->may_be_text ? TEP_FIELD_IS_STRING : 0;
	struct trace_seq line;
	trace_seq_init(&line);
	struct tep_record record = { .data = both->payload, .size = (int)both->size };
	tep_print_event(both->library, &line, &record, "%s", TEP_PRINT_INFO);
	line.len -= line.len && line.buffer[line.len - 1] == '\n';
	trace_seq_terminate(&line);
	both->theirs.count = 0;
	for (char *rest = line.buffer; rest;) {
		text_utf8_name(&both->theirs, strsep(&rest, "\t"));
		text_put(&both->theirs, rest ? "\t" : "");
	}
	trace_seq_destroy(&line);
	return text_string(&both->theirs);
}
