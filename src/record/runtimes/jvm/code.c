#include "record/runtimes/jvm/code.h"

enum {
	MOST_CODE_BYTES = 16 << 20,
	MOST_TABLE_BYTES = 16 << 20,
	MOST_FRAME_WORDS = 1 << 17,
	MOST_CODELETS = 1024,
};

void jvm_code_free(struct jvm_code *code)
{
	free(code->bytes);
	VECTOR_RELEASE(&code->sites);
	SET_RELEASE(&code->scopes);
	VECTOR_RELEASE(&code->loops);
	VECTOR_RELEASE(&code->entries);
	free(code);
}

/// It reads as far as a compiled method's header goes. After a shorter one come its instructions, and the cache's room.
static bool read_header(const struct jvm_reader *reader, uint64_t blob, struct jvm_struct *header)
{
	return jvm_struct_read(&reader->memory, &reader->layout, blob, JVM_BLOB_NAME, JVM_COMPILED_IMMUTABLE_SIZE,
			       header);
}

static struct code_identity identity_of(const struct jvm_struct *header)
{
	return (struct code_identity){ JVM_MEMBER(header, BLOB_NAME, 64), JVM_MEMBER(header, BLOB_DATA_OFFSET, 32),
				       JVM_MEMBER(header, COMPILED_METHOD, 64), JVM_MEMBER(header, COMPILED_ID, 32) };
}

bool jvm_code_identify(const struct jvm_reader *reader, uint64_t blob, struct code_identity *identity)
{
	struct jvm_struct header;
	if (!read_header(reader, blob, &header))
		return false;
	*identity = identity_of(&header);
	return true;
}

/// From malloc(), or NULL.
static uint8_t *read_range(struct jvm_reader *reader, uint64_t start, uint64_t end, size_t most)
{
	if (end <= start || end - start > most)
		return NULL;
	AUTO_FREE uint8_t *bytes = malloc(end - start);
	reader->failed |= !bytes;
	return bytes && jvm_read(&reader->memory, start, bytes, end - start) ? TAKE(bytes) : NULL;
}

/// The scope at an offset of the stream.
struct decoded_scope {
	uint32_t key, scope;
};

struct scope_reader {
	struct jvm_reader *reader;
	struct jvm_code *code;
	/// The compiled method holds its classes, so their methods are what is there now.
	struct round_time time;
	/// The address of the table in which scopes find their methods.
	uint64_t metadata;
	struct cursor stream;
	SET(struct decoded_scope) decoded;
};

static void scope_reader_release(struct scope_reader *scopes)
{
	SET_RELEASE(&scopes->decoded);
}

/// Where the tables of a compiled method are. Java 23 took most of them out of the blob, and Java 25 the rest.
struct debug_tables {
	uint64_t sites, sites_end, scopes, scopes_end, metadata;
};

static struct debug_tables find_tables(const struct jvm_code *code, const struct jvm_struct *header)
{
	const bool *has = header->layout->has;
	if (has[JVM_COMPILED_SCOPES]) {
		uint64_t sites = code->blob + JVM_MEMBER(header, COMPILED_SITES_OFFSET, 32);
		return (struct debug_tables){ sites, code->blob + JVM_MEMBER(header, COMPILED_SITES_END, 32),
					      JVM_MEMBER(header, COMPILED_SCOPES, 64), sites,
					      code->blob + JVM_MEMBER(header, COMPILED_METADATA_OFFSET, 32) };
	}
	uint64_t data = JVM_MEMBER(header, COMPILED_IMMUTABLE, 64);
	uint64_t scopes = data + JVM_MEMBER(header, COMPILED_SCOPES_OFFSET, 32);
	return (struct debug_tables){ data + JVM_MEMBER(header, COMPILED_SITES_OFFSET, 32), scopes, scopes,
				      data + JVM_MEMBER(header, COMPILED_IMMUTABLE_SIZE, 32),
				      has[JVM_BLOB_MUTABLE]
					      ? JVM_MEMBER(header, BLOB_MUTABLE, 64) +
							JVM_MEMBER(header, BLOB_RELOCATION_SIZE, 32)
					      : code->end + JVM_MEMBER(header, COMPILED_METADATA_OFFSET, 16) };
}

/// A scope begins with its parent's offset in the stream, its method's place in the metadata from 1, and its bytecode's
/// index plus 1. NO_SCOPE if it or a parent is damaged.
static uint32_t decode_scope(struct scope_reader *scopes, uint32_t offset, unsigned room)
{
	struct jvm_reader *reader = scopes->reader;
	struct jvm_code *code = scopes->code;
	const struct decoded_scope *known = SET_FIND(&scopes->decoded, offset);
	if (known)
		return known->scope;
	struct cursor stream = scopes->stream;
	cursor_take(&stream, offset, 1);
	uint32_t parent_offset = jvm_packed_number(&reader->layout, &stream);
	struct method_scope scope = { .key.method = jvm_packed_number(&reader->layout, &stream) };
	scope.key.index = jvm_packed_number(&reader->layout, &stream) - 1;
	if (stream.overrun || !room ||
	    (parent_offset && !(scope.key.parent = decode_scope(scopes, parent_offset, room - 1))))
		return NO_SCOPE;
	struct method_scope *added = SET_FIND(&code->scopes, scope.key);
	if (!added) {
		uint64_t address =
			jvm_word(&reader->memory, scopes->metadata + (scope.key.method - 1) * sizeof(address));
		const struct java_method *method = java_method_at(reader, address, scopes->time);
		scope.depth = scope.key.parent ? code->scopes.items[scope.key.parent - 1].depth + 1 : 1;
		if (!method || scope.depth > MOST_INLINED ||
		    (!scope.key.parent && method->function != code->place.function))
			return NO_SCOPE;
		scope.place = java_method_place(reader, method, scope.key.index);
		if ((added = SET_ADD(&code->scopes, scope.key)))
			*added = scope;
	}
	struct decoded_scope *decoded = added ? SET_ADD(&scopes->decoded, offset) : NULL;
	reader->failed |= !decoded;
	return decoded ? (decoded->scope = added - code->scopes.items + 1) : NO_SCOPE;
}

static bool read_sites(struct jvm_reader *reader, struct jvm_code *code, const struct jvm_struct *header,
		       struct round_time time)
{
	const struct debug_tables at = find_tables(code, header);
	const uint64_t *of = reader->layout.of;
	AUTO_FREE uint8_t *sites = read_range(reader, at.sites, at.sites_end, MOST_TABLE_BYTES);
	AUTO_FREE uint8_t *stream = read_range(reader, at.scopes, at.scopes_end, MOST_TABLE_BYTES);
	if (!sites || MAX(of[JVM_SITE_PC], of[JVM_SITE_SCOPE]) + sizeof(uint32_t) > of[JVM_SITE_SIZE])
		return false;
	SCOPED(scope_reader) scopes = { reader, code, time, at.metadata,
					cursor_over(stream, at.scopes_end - at.scopes) };
	for (size_t i = 0; i < (at.sites_end - at.sites) / of[JVM_SITE_SIZE]; i++) {
		const uint8_t *row = sites + i * of[JVM_SITE_SIZE];
		struct site site = { load_u32(row + of[JVM_SITE_PC]) };
		// The first row and the last ones only bound the table.
		if (!load_u32(row + of[JVM_SITE_SCOPE]))
			continue;
		site.scope = decode_scope(&scopes, load_u32(row + of[JVM_SITE_SCOPE]), MOST_INLINED);
		if (!site.scope || site.offset > code->end - code->start ||
		    (code->sites.count && site.offset < VECTOR_LAST(&code->sites)->offset))
			return false;
		reader->failed |= !VECTOR_PUSH(&code->sites, site);
	}
	return true;
}

static bool read_compiled(struct jvm_reader *reader, struct jvm_code *code, const struct jvm_struct *header)
{
	const struct round_time time = { UINT64_MAX, code->checked };
	const struct java_method *method = java_method_at(reader, code->identity.method, time);
	if (!method)
		return false;
	code->place = (struct java_place){ method->function, method->file };
	code->doubted_until = MAX(method->doubted_until, jvm_last_unloading(reader));
	const bool *has = reader->layout.has;
	code->entry = has[JVM_COMPILED_ENTRY] ? JVM_MEMBER(header, COMPILED_ENTRY, 64)
					      : code->start + JVM_MEMBER(header, COMPILED_ENTRY_OFFSET, 16);
	if (code->kind == JVM_WRAPPER) {
		// The methods by which a method handle calls its target only jump.
		code->kind = code->frame_bytes ? JVM_WRAPPER : JVM_ADAPTER;
		return true;
	}
	if (has[JVM_COMPILED_DEOPT]) {
		code->deopt_handlers[0] = JVM_MEMBER(header, COMPILED_DEOPT, 64);
		code->deopt_handlers[1] = JVM_MEMBER(header, COMPILED_HANDLE_DEOPT, 64);
	} else {
		code->deopt_handlers[0] = code->blob + JVM_MEMBER(header, COMPILED_DEOPT_OFFSET, 32);
		code->deopt_handlers[1] = code->blob + JVM_MEMBER(header, COMPILED_HANDLE_DEOPT_OFFSET, 32);
	}
	code->saved_pc_offset = JVM_MEMBER(header, COMPILED_SAVED_PC, 32);
	if ((code->is_partial = !read_sites(reader, code, header, time)))
		code->sites.count = 0;
	return code->frame_bytes;
}

/// The offset of some instructions in an entry, or 0.
static uint32_t find_in_entry(const struct jvm_code *code, const struct method_entry *entry, const char *bytes)
{
	const uint8_t *found = memmem(code->bytes + entry->start, entry->end - entry->start, bytes, strlen(bytes));
	return found ? found - code->bytes : 0;
}

static void read_entries(struct jvm_reader *reader, struct jvm_code *code)
{
	const uint64_t *of = reader->layout.of;
	uint64_t queue = jvm_word(&reader->memory, of[JVM_INTERPRETER]);
	uint64_t at = jvm_word(&reader->memory, queue + of[JVM_QUEUE_START]);
	uint64_t end = MIN(at + jvm_number(&reader->memory, queue + of[JVM_QUEUE_USED], sizeof(uint32_t)), code->end);
	for (size_t count = 0; count < MOST_CODELETS && at >= code->start && at < end; count++) {
		uint64_t size = jvm_number(&reader->memory, at + of[JVM_CODELET_SIZE], sizeof(uint32_t));
		char name[JVM_NAME_ROOM];
		jvm_string(&reader->memory, jvm_word(&reader->memory, at + of[JVM_CODELET_NAME]), name);
		struct method_entry entry = { at - code->start, .end = MIN(at + size, end) - code->start };
		at += size;
		if (!strstr(name, "method entry point"))
			continue;
		// pop %rax; lea -8(%rsp,%rcx,8),%r14
		entry.pop = find_in_entry(code, &entry, "\x58\x4c\x8d\x74\xcc\xf8");
		// push %rax; push %rbp; mov %rsp,%rbp; push %r13
		entry.push = find_in_entry(code, &entry, "\x50\x55\x48\x8b\xec\x41\x55");
		reader->failed |= !VECTOR_PUSH(&code->entries, entry);
	}
}

static enum jvm_code_kind kind_of(const char *name)
{
	if (!strcmp(name, "nmethod"))
		return JVM_COMPILED;
	if (!strcmp(name, "native nmethod"))
		return JVM_WRAPPER;
	if (!strcmp(name, "Interpreter"))
		return JVM_INTERPRETED;
	return strstr(name, "adapters") || !strcmp(name, "vtable chunks") || !strcmp(name, "InlineCacheBuffer")
		       ? JVM_ADAPTER
		       : JVM_STUB;
}

struct jvm_code *jvm_code_read(struct jvm_reader *reader, uint64_t blob)
{
	OWNED(jvm_code) code = calloc(1, sizeof(*code));
	reader->failed |= !code;
	if (!code)
		return NULL;
	code->checked = reader->now();
	struct jvm_struct header;
	if (!read_header(reader, blob, &header))
		return NULL;
	code->blob = blob;
	code->identity = identity_of(&header);
	code->start = reader->layout.has[JVM_BLOB_CODE] ? JVM_MEMBER(&header, BLOB_CODE, 64)
							: blob + JVM_MEMBER(&header, BLOB_CODE_OFFSET, 32);
	code->end = blob + code->identity.size;
	uint32_t frame_words = JVM_MEMBER(&header, BLOB_FRAME_WORDS, 32);
	code->frame_bytes = frame_words >= 2 && frame_words <= MOST_FRAME_WORDS ? frame_words * sizeof(uint64_t) : 0;
	char name[JVM_NAME_ROOM];
	jvm_string(&reader->memory, code->identity.name, name);
	if (!*name || code->start < blob ||
	    !(code->bytes = read_range(reader, code->start, code->end, MOST_CODE_BYTES)))
		return NULL;
	code->kind = kind_of(name);
	if (code->kind == JVM_COMPILED || code->kind == JVM_WRAPPER) {
		// It may have been freed while we read.
		struct code_identity after;
		bool is_read =
			read_compiled(reader, code, &header) &&
			(!jvm_code_identify(reader, blob, &after) || !memcmp(&after, &code->identity, sizeof(after)));
		return is_read ? TAKE(code) : NULL;
	}
	// These are its instructions, which may be patched.
	code->identity.method = code->identity.compilation = 0;
	if (code->kind == JVM_INTERPRETED)
		read_entries(reader, code);
	code->place = (struct java_place){ strings_intern(reader->names, name, strlen(name)), JVM_STUBS };
	reader->failed |= !code->place.function;
	return code->place.function ? TAKE(code) : NULL;
}
