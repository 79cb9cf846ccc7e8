// Where a HotSpot JVM keeps what, as libjvm itself tells debuggers in the tables named gHotSpotVM*.
//
// All of it comes from the target's memory and is untrusted: offsets are bounded here, and what they lead to is checked
// where it is read.
#pragma once

#include "base/cursor.h"
#include "base/error.h"

/// A process's memory.
struct jvm_memory {
	/// All SIZE bytes, or false.
	bool (*read)(void *context, uint64_t address, void *bytes, size_t size);
	void *context;
};

MUST_USE static inline bool jvm_read(const struct jvm_memory *memory, uint64_t address, void *bytes, size_t size)
{
	return memory->read(memory->context, address, bytes, size);
}

/// A number of SIZE bytes, or 0 if it cannot be read.
static inline uint64_t jvm_number(const struct jvm_memory *memory, uint64_t address, size_t size)
{
	uint64_t value = 0;
	return jvm_read(memory, address, &value, size) ? le64toh(value) : 0;
}

static inline uint64_t jvm_word(const struct jvm_memory *memory, uint64_t address)
{
	return jvm_number(memory, address, sizeof(uint64_t));
}

enum {
	JVM_NAME_ROOM = 64,
	/// No member that we read lies further into its structure.
	JVM_MOST_OFFSET = 512,
	JVM_OLDEST_VERSION = 17,
};

/// A string of the JVM's own, cut to fit. Empty if it cannot be read.
void jvm_string(const struct jvm_memory *memory, uint64_t address, char text[JVM_NAME_ROOM]);

/// Each is (our name, its types, its member, whether every version has it). With no member, it is the type's size.
/// The static members come first.
#define JVM_FIELDS(X)                                                                 \
	X(VERSION, "Abstract_VM_Version", "_vm_major_version", true)                  \
	X(HEAPS, "CodeCache", "_heaps", true)                                         \
	X(INTERPRETER, "AbstractInterpreter", "_code", true)                          \
	X(CALL_STUB_RETURN, "StubRoutines", "_call_stub_return_address", true)        \
	X(COUNTERS, "PerfMemory", "_start", false)                                    \
	X(FLAGS, "JVMFlag", "flags", false)                                           \
	X(FLAG_COUNT, "JVMFlag", "numFlags", false)                                   \
	X(FLAG_SIZE, "JVMFlag", NULL, false)                                          \
	X(FLAG_NAME, "JVMFlag", "_name", false)                                       \
	X(FLAG_VALUE, "JVMFlag", "_addr", false)                                      \
	X(ARRAY_LENGTH, "GrowableArrayBase", "_len", true)                            \
	X(ARRAY_ITEMS, "GrowableArray<int>", "_data", true)                           \
	X(HEAP_MEMORY, "CodeHeap", "_memory", true)                                   \
	X(HEAP_MAP, "CodeHeap", "_segmap", true)                                      \
	X(HEAP_SHIFT, "CodeHeap", "_log2_segment_size", true)                         \
	X(SPACE_START, "VirtualSpace", "_low_boundary", true)                         \
	X(SPACE_END, "VirtualSpace", "_high_boundary", true)                          \
	X(BLOCK_SIZE, "HeapBlock", NULL, true)                                        \
	X(BLOCK_USED, "HeapBlock::Header", "_used", true)                             \
	X(QUEUE_START, "StubQueue", "_stub_buffer", true)                             \
	X(QUEUE_USED, "StubQueue", "_queue_end", true)                                \
	X(CODELET_SIZE, "InterpreterCodelet", "_size", true)                          \
	X(CODELET_NAME, "InterpreterCodelet", "_description", true)                   \
	X(BLOB_NAME, "CodeBlob", "_name", true)                                       \
	X(BLOB_FRAME_WORDS, "CodeBlob", "_frame_size", true)                          \
	X(BLOB_DATA_OFFSET, "CodeBlob", "_data_offset", true)                         \
	X(BLOB_CODE, "CodeBlob", "_code_begin", false)                                \
	X(BLOB_CODE_OFFSET, "CodeBlob", "_code_offset", false)                        \
	X(BLOB_MUTABLE, "CodeBlob", "_mutable_data", false)                           \
	X(BLOB_RELOCATION_SIZE, "CodeBlob", "_relocation_size", false)                \
	X(COMPILED_METHOD, "nmethod CompiledMethod", "_method", true)                 \
	X(COMPILED_ID, "nmethod", "_compile_id", true)                                \
	X(COMPILED_ENTRY, "nmethod", "_verified_entry_point", false)                  \
	X(COMPILED_ENTRY_OFFSET, "nmethod", "_verified_entry_offset", false)          \
	X(COMPILED_DEOPT, "CompiledMethod", "_deopt_handler_begin", false)            \
	X(COMPILED_DEOPT_OFFSET, "nmethod", "_deopt_handler_offset", false)           \
	X(COMPILED_HANDLE_DEOPT, "CompiledMethod", "_deopt_mh_handler_begin", false)  \
	X(COMPILED_HANDLE_DEOPT_OFFSET, "nmethod", "_deopt_mh_handler_offset", false) \
	X(COMPILED_SAVED_PC, "nmethod", "_orig_pc_offset", true)                      \
	X(COMPILED_METADATA_OFFSET, "nmethod", "_metadata_offset", false)             \
	X(COMPILED_SITES_OFFSET, "nmethod", "_scopes_pcs_offset", true)               \
	X(COMPILED_SITES_END, "nmethod", "_dependencies_offset", false)               \
	X(COMPILED_SCOPES, "CompiledMethod", "_scopes_data_begin", false)             \
	X(COMPILED_SCOPES_OFFSET, "nmethod", "_scopes_data_offset", false)            \
	X(COMPILED_IMMUTABLE, "nmethod", "_immutable_data", false)                    \
	X(COMPILED_IMMUTABLE_SIZE, "nmethod", "_immutable_data_size", false)          \
	X(SITE_SIZE, "PcDesc", NULL, true)                                            \
	X(SITE_PC, "PcDesc", "_pc_offset", true)                                      \
	X(SITE_SCOPE, "PcDesc", "_scope_decode_offset", true)                         \
	X(METHOD_BODY, "Method", "_constMethod", true)                                \
	X(BODY_SIZE, "ConstMethod", NULL, true)                                       \
	X(BODY_POOL, "ConstMethod", "_constants", true)                               \
	X(BODY_WORDS, "ConstMethod", "_constMethod_size", true)                       \
	X(BODY_FLAGS, "ConstMethod", "_flags _flags._flags", true)                    \
	X(BODY_CODE_SIZE, "ConstMethod", "_code_size", true)                          \
	X(BODY_NAME_INDEX, "ConstMethod", "_name_index", true)                        \
	X(POOL_SIZE, "ConstantPool", NULL, true)                                      \
	X(POOL_CLASS, "ConstantPool", "_pool_holder", true)                           \
	X(POOL_LENGTH, "ConstantPool", "_length", true)                               \
	X(POOL_SOURCE_INDEX, "ConstantPool", "_source_file_name_index", true)         \
	X(CLASS_NAME, "Klass", "_name", true)                                         \
	X(SYMBOL_HASH, "Symbol", "_hash_and_refcount", true)                          \
	X(SYMBOL_LENGTH, "Symbol", "_length", true)                                   \
	X(SYMBOL_TEXT, "Symbol", "_body", true)

enum jvm_field {
#define X(name, types, member, is_needed) JVM_##name,
	JVM_FIELDS(X)
#undef X
	JVM_FIELD_COUNT
};

struct jvm_layout {
	/// An offset, a size, or the address of a static member. 0 for what this version lacks.
	uint64_t of[JVM_FIELD_COUNT];
	bool has[JVM_FIELD_COUNT];
	uint32_t version;
};

/// The address of one of libjvm's dynamic symbols, or 0.
typedef uint64_t jvm_symbol_finder(void *context, const char *name);

/// The error's message says why this JVM cannot be read.
MUST_USE struct stint_error *jvm_layout_read(const struct jvm_memory *memory, jvm_symbol_finder *find, void *context,
					     struct jvm_layout *layout);

/// The address of one of the counters that jstat shows, or 0.
uint64_t jvm_find_counter(const struct jvm_memory *memory, const struct jvm_layout *layout, const char *name);

/// Whether a boolean -XX flag is on.
bool jvm_flag_is_on(const struct jvm_memory *memory, const struct jvm_layout *layout, const char *name);

/// A copy of the start of a structure, so that its members take one read.
struct jvm_struct {
	const struct jvm_layout *layout;
	uint8_t bytes[JVM_MOST_OFFSET + sizeof(uint64_t)];
};

/// Reads as far as the members from FIRST to LAST go.
MUST_USE bool jvm_struct_read(const struct jvm_memory *memory, const struct jvm_layout *layout, uint64_t address,
			      enum jvm_field first, enum jvm_field last, struct jvm_struct *out);

#define JVM_MEMBER(copy, name, bits) load_u##bits((copy)->bytes + (copy)->layout->of[JVM_##name])

/// A number as HotSpot packs them in its debugging tables.
uint32_t jvm_packed_number(const struct jvm_layout *layout, struct cursor *cursor);
