// The memory of a made-up JVM: its tables of layouts, a code cache, and a few methods. Its offsets are no real JVM's.
#pragma once

#include "record/runtimes/jvm/frames.h"

#include <stdio.h>

enum {
	BASE = 0x10000000,
	IMAGE_BYTES = 1 << 17,
	STRUCT_BYTES = 320,
	SEGMENT_SHIFT = 7,
	BLOB_BYTES = 4096,
	/// Where in a blob its parts are.
	CODE_AT = 512,
	CODE_BYTES = 256,
	METADATA_AT = 1024,
	SCOPES_AT = 1100,
	SITES_AT = 1200,
	/// The code calls at this offset, and has a frame of this size.
	RETURN_AT = 64,
	FRAME_BYTES = 48,
};

enum blob {
	STUB_BLOB,
	INTERPRETER_BLOB,
	CALLER_BLOB,
	LEAF_BLOB,
	ADAPTER_BLOB,
	BLOB_COUNT
};

struct image {
	uint8_t bytes[IMAGE_BYTES];
	size_t used;
	unsigned version;
	bool has_ended;
	uint64_t of[JVM_FIELD_COUNT], heap, unloaded, main_method;
	struct {
		char name[JVM_NAME_ROOM];
		uint64_t address;
	} symbols[16];
	size_t symbol_count;
	/// Every number that was stored, which is where damage matters.
	struct {
		uint32_t at, size;
	} stored[4096];
	size_t stored_count;
};

static inline bool read_image(void *context, uint64_t address, void *bytes, size_t size)
{
	const struct image *image = context;
	if (image->has_ended || address - BASE > IMAGE_BYTES || size > IMAGE_BYTES - (address - BASE))
		return false;
	memcpy(bytes, image->bytes + (address - BASE), size);
	return true;
}

static inline uint64_t find_in_image(void *context, const char *name)
{
	const struct image *image = context;
	for (size_t i = 0; i < image->symbol_count; i++)
		if (!strcmp(image->symbols[i].name, name))
			return image->symbols[i].address;
	return 0;
}

static inline uint64_t allot(struct image *image, size_t size)
{
	image->used += ALIGN_UP(size, 8);
	return BASE + image->used - ALIGN_UP(size, 8);
}

static inline void put_bytes(struct image *image, uint64_t address, const void *bytes, size_t size)
{
	memcpy(image->bytes + (address - BASE), bytes, size);
}

static inline void put(struct image *image, uint64_t address, uint64_t value, size_t size)
{
	put_bytes(image, address, &value, size);
	image->stored[image->stored_count].at = address - BASE;
	image->stored[image->stored_count++].size = size;
}

#define PUT(image, address, field, value, size) put(image, (address) + (image)->of[JVM_##field], value, size)

static inline uint64_t new_word(struct image *image, uint64_t value)
{
	uint64_t address = allot(image, 8);
	put(image, address, value, 8);
	return address;
}

/// Of a list of words, the first.
static inline uint64_t new_string(struct image *image, const char *text, const char *ends)
{
	uint64_t address = allot(image, strlen(text) + 1);
	put_bytes(image, address, text, strcspn(text, ends));
	return address;
}

static inline void export(struct image *image, const char *name, uint64_t value)
{
	snprintf(image->symbols[image->symbol_count].name, JVM_NAME_ROOM, "gHotSpotVM%s", name);
	image->symbols[image->symbol_count++].address = new_word(image, value);
}

static inline bool version_lacks(unsigned version, enum jvm_field field)
{
	if (version == 17)
		return field == JVM_BLOB_MUTABLE;
	return field == JVM_BLOB_CODE || field == JVM_COMPILED_SCOPES || field == JVM_COMPILED_ENTRY ||
	       field == JVM_COMPILED_DEOPT;
}

static inline void put_tables(struct image *image)
{
	static const char *const names[][2] = {
#define X(name, types, member, is_needed) { types, member },
		JVM_FIELDS(X)
#undef X
	};
	uint64_t members = allot(image, 24 * (JVM_FIELD_COUNT + 1)), types = allot(image, 24 * 8);
	export(image, "Structs", members);
	export(image, "Types", types);
	const char *const columns[] = { "StructEntryTypeNameOffset",  "TypeEntryTypeNameOffset",
					"StructEntryFieldNameOffset", "StructEntryOffsetOffset",
					"StructEntryAddressOffset",   "TypeEntrySizeOffset",
					"StructEntryArrayStride",     "TypeEntryArrayStride" };
	for (size_t i = 0; i < COUNT_OF(columns); i++)
		export(image, columns[i], (uint64_t[]){ 0, 0, 8, 16, 16, 16, 24, 24 }[i]);
	for (enum jvm_field field = 0; field < JVM_FIELD_COUNT; field++) {
		uint64_t *row = names[field][1] ? &members : &types;
		image->of[field] = field <= JVM_FLAG_COUNT				  ? allot(image, 8)
				   : field == JVM_HEAP_MAP				  ? 400
				   : field == JVM_HEAP_MEMORY || field == JVM_SYMBOL_TEXT ? 300
				   : names[field][1]					  ? field % 32 * 8
											  : STRUCT_BYTES;
		if (version_lacks(image->version, field))
			continue;
		put(image, *row, new_string(image, names[field][0], " "), 8);
		put(image, *row + 8, names[field][1] ? new_string(image, names[field][1], " ") : 0, 8);
		put(image, *row + 16, image->of[field], 8);
		*row += 24;
	}
}

static inline uint64_t new_symbol(struct image *image, const char *text)
{
	uint64_t symbol = allot(image, STRUCT_BYTES + strlen(text));
	PUT(image, symbol, SYMBOL_LENGTH, strlen(text), 2);
	put_bytes(image, symbol + image->of[JVM_SYMBOL_TEXT], text, strlen(text));
	return symbol;
}

/// Its first 4 bytecodes are on line 3, and the other 4 on line 5.
static inline uint64_t new_method(struct image *image, const char *name)
{
	uint64_t method = allot(image, STRUCT_BYTES), body = allot(image, STRUCT_BYTES + 16);
	uint64_t pool = allot(image, STRUCT_BYTES + 24), holder = allot(image, STRUCT_BYTES);
	PUT(image, method, METHOD_BODY, body, 8);
	PUT(image, body, BODY_POOL, pool, 8);
	PUT(image, body, BODY_WORDS, STRUCT_BYTES / 8 + 2, 4);
	PUT(image, body, BODY_FLAGS, 1, 2);
	PUT(image, body, BODY_CODE_SIZE, 8, 2);
	PUT(image, body, BODY_NAME_INDEX, 1, 2);
	put(image, body + STRUCT_BYTES + 8, 3 | (4 << 3 | 2) << 8, 4);
	PUT(image, pool, POOL_CLASS, holder, 8);
	PUT(image, pool, POOL_LENGTH, 3, 4);
	PUT(image, pool, POOL_SOURCE_INDEX, 2, 2);
	put(image, pool + STRUCT_BYTES + 8, new_symbol(image, name), 8);
	put(image, pool + STRUCT_BYTES + 16, new_symbol(image, "App.java"), 8);
	PUT(image, holder, CLASS_NAME, new_symbol(image, "org/App"), 8);
	return method;
}

static inline uint64_t blob_of(const struct image *image, enum blob blob)
{
	return image->heap + blob * BLOB_BYTES + STRUCT_BYTES;
}

static inline uint64_t code_of(const struct image *image, enum blob blob)
{
	return blob_of(image, blob) + CODE_AT;
}

static inline void put_blob(struct image *image, enum blob which, const char *name)
{
	uint64_t blob = blob_of(image, which), code = code_of(image, which);
	PUT(image, blob - STRUCT_BYTES, BLOCK_USED, 1, 1);
	PUT(image, blob, BLOB_NAME, new_string(image, name, ""), 8);
	PUT(image, blob, BLOB_DATA_OFFSET, CODE_AT + CODE_BYTES, 4);
	PUT(image, blob, BLOB_CODE, code, 8);
	PUT(image, blob, BLOB_CODE_OFFSET, CODE_AT, 4);
	memset(image->bytes + (code - BASE), 0x90, CODE_BYTES);
	// push %rbp; sub $32,%rsp; ...; call; a poll; jmp back; pop %rbp; ret
	put(image, code, 0x20ec834855, 5);
	put(image, code + RETURN_AT - 5, 0xe8, 5);
	put(image, code + RETURN_AT, 0xc35df0eb028541, 7);
}

/// At its call, it is in the method `inlined`.
static inline void put_compiled(struct image *image, enum blob which, const char *name, uint32_t compilation)
{
	uint64_t blob = blob_of(image, which), method = new_method(image, name);
	put_blob(image, which, "nmethod");
	PUT(image, blob, BLOB_FRAME_WORDS, FRAME_BYTES / 8, 4);
	PUT(image, blob, COMPILED_METHOD, method, 8);
	PUT(image, blob, COMPILED_ID, compilation, 4);
	PUT(image, blob, COMPILED_ENTRY, code_of(image, which), 8);
	put(image, blob + METADATA_AT, method, 8);
	put(image, blob + METADATA_AT + 8, new_method(image, "inlined"), 8);
	bool is_old = image->version == 17;
	uint64_t scopes = blob + (is_old ? SCOPES_AT : SITES_AT + STRUCT_BYTES);
	// A parent, a method, and a bytecode plus 1, for each of two.
	const uint8_t numbers[] = { 0, 1, 6, 1, 2, 1 };
	for (size_t i = 0; i < sizeof(numbers); i++)
		put(image, scopes + 1 + i, numbers[i] + !is_old, 1);
	PUT(image, blob + SITES_AT, SITE_PC, RETURN_AT, 4);
	PUT(image, blob + SITES_AT, SITE_SCOPE, 4, 4);
	PUT(image, blob, COMPILED_SITES_OFFSET, SITES_AT, 4);
	PUT(image, blob, COMPILED_SITES_END, SITES_AT + STRUCT_BYTES, 4);
	PUT(image, blob, COMPILED_SCOPES, scopes, 8);
	PUT(image, blob, COMPILED_METADATA_OFFSET, METADATA_AT, 4);
	PUT(image, blob, COMPILED_IMMUTABLE, blob, 8);
	PUT(image, blob, COMPILED_SCOPES_OFFSET, scopes - blob, 4);
	PUT(image, blob, COMPILED_IMMUTABLE_SIZE, scopes - blob + 8, 4);
	PUT(image, blob, BLOB_MUTABLE, blob + METADATA_AT, 8);
}

static inline void put_code_cache(struct image *image)
{
	enum {
		SEGMENTS = BLOB_BYTES >> SEGMENT_SHIFT
	};
	uint64_t array = allot(image, STRUCT_BYTES), heap = allot(image, 2 * STRUCT_BYTES);
	uint64_t map = allot(image, BLOB_COUNT * SEGMENTS);
	image->heap = allot(image, BLOB_COUNT * BLOB_BYTES);
	PUT(image, 0, HEAPS, array, 8);
	PUT(image, array, ARRAY_LENGTH, 1, 4);
	PUT(image, array, ARRAY_ITEMS, new_word(image, heap), 8);
	PUT(image, heap + image->of[JVM_HEAP_MEMORY], SPACE_START, image->heap, 8);
	PUT(image, heap + image->of[JVM_HEAP_MEMORY], SPACE_END, image->heap + BLOB_COUNT * BLOB_BYTES, 8);
	PUT(image, heap + image->of[JVM_HEAP_MAP], SPACE_START, map, 8);
	PUT(image, heap, HEAP_SHIFT, SEGMENT_SHIFT, 4);
	for (size_t i = 0; i < BLOB_COUNT * SEGMENTS; i++)
		put(image, map + i, i % SEGMENTS, 1);
}

static inline void put_interpreter(struct image *image)
{
	put_blob(image, INTERPRETER_BLOB, "Interpreter");
	uint64_t queue = allot(image, STRUCT_BYTES), codelet = code_of(image, INTERPRETER_BLOB);
	PUT(image, 0, INTERPRETER, queue, 8);
	PUT(image, queue, QUEUE_START, codelet, 8);
	PUT(image, queue, QUEUE_USED, 48, 4);
	put(image, codelet + 16, 0xf8cc748d4c58, 6);
	put(image, codelet + 24, 0x5541ec8b485550, 7);
	put(image, codelet + 80, 0xe38b485d41c9, 6);
	put(image, codelet + 86, 0xe5ff41, 3);
	PUT(image, codelet, CODELET_SIZE, 48, 4);
	PUT(image, codelet, CODELET_NAME, new_string(image, "method entry point", ""), 8);
}

static inline void put_counters(struct image *image)
{
	uint64_t counters = allot(image, 64), name = new_string(image, "java.cls.unloadedClasses", "");
	image->unloaded = new_word(image, 0);
	PUT(image, 0, COUNTERS, counters, 8);
	put(image, counters + 24, 32, 4);
	put(image, counters + 28, 1, 4);
	put(image, counters + 36, name - (counters + 32), 4);
	put(image, counters + 48, image->unloaded - (counters + 32), 4);
}

/// VERSION is 17 or 25.
static inline void make_image(struct image *image, unsigned version)
{
	memset(image, 0, sizeof(*image));
	image->version = version;
	put_tables(image);
	PUT(image, 0, VERSION, version, 4);
	put_code_cache(image);
	put_counters(image);
	put_interpreter(image);
	put_blob(image, STUB_BLOB, "StubRoutines");
	put_blob(image, ADAPTER_BLOB, "I2C/C2I adapters");
	put(image, code_of(image, ADAPTER_BLOB) + 16, 0x5808246c8d4c, 6);
	PUT(image, 0, CALL_STUB_RETURN, code_of(image, STUB_BLOB) + RETURN_AT, 8);
	put_compiled(image, CALLER_BLOB, "caller", 1);
	put_compiled(image, LEAF_BLOB, "leaf", 2);
	image->main_method = new_method(image, "main");
}
