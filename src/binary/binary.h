// The code that a recording mapped, and its symbols.
//
// A `struct binaries` holds one `struct binary` for each distinct thing that was mapped. Adding one reads nothing: its
// file is found and loaded when a symbol is first wanted. Every function here may be called from any thread. Different
// binaries load in parallel; a thread that wants one that is being loaded waits for it. All that is handed out lives
// as long as the store.
//
// A name comes from the code that ran, or not at all. A binary that cannot be found or trusted has no symbols, and
// binary_trouble() says why.
#pragma once

#include "base/build_id.h"
#include "base/cursor.h"
#include "base/error.h"
#include "base/notes.h"
#include "binary/elf/code_placement.h"

#include <stdatomic.h>

/// Each kind has its own meaning for the OFFSET of a place in it, and a row in the table of load.c.
enum binary_kind {
	/// An ELF file. Offsets are those in the file that ran.
	BINARY_FILE,
	/// Offsets count from the start of the mapping.
	BINARY_VDSO,
	/// Generated code, whose path is that of the runtime's map file. Offsets are addresses, or those of a jitdump.
	BINARY_JIT,
	/// Offsets are run-time addresses, for these three.
	BINARY_KERNEL,
	BINARY_MODULE,
	/// One function that the kernel announced, such as a BPF program. The path is its name.
	BINARY_KERNEL_FUNCTION,
	/// Memory with no file behind it, and so no symbols.
	BINARY_ANONYMOUS,
	/// No code, but a frame with a meaning, such as [truncated]. It is named as a kernel function is.
	BINARY_MARK,
	/// One function of the user's that the recording itself names, at a made-up address. It is named likewise.
	BINARY_NAMED_FUNCTION,
	/// One function of a language's runtime. The path is its source file, and an offset is twice a line, or 1 more.
	BINARY_RUNTIME_FUNCTION,
	BINARY_KINDS
};

struct binary;

/// A source of symbols.
struct binary_traits {
	/// With the binary's lock held. NULL if there are none, and then the verdict says why.
	const struct symbols *(*load)(struct binary *binary);
	/// Offsets are those of an ELF file, which may have unwind tables and debug information.
	bool is_program;
	/// It is the kernel or a module, whose symbols may be in a list.
	bool is_kernel_part;
	/// It has no file, and its path is the name of its only symbol.
	bool is_one_function;
};

const struct binary_traits *binary_kind_traits(enum binary_kind kind);

/// The path of the BINARY_ANONYMOUS that stands where a lost record may have mapped another library.
#define LOST_MAPPING_PATH "[lost mapping]"

/// Whose generated code a binary is.
struct jit_origin {
	int32_t pid;
	/// The process had another pid or /tmp than the recorder saw, so the files at its paths here are not its own.
	bool contained;
	/// Names what the recorder kept for it.
	uint64_t token;
	/// The jitdump that has the names, or NULL if the map has them.
	const char *dump;
};

/// What the recording says of a binary. Zero means that it does not say.
struct binary_identity {
	enum binary_kind kind;
	/// As `script` prints it: a file's path, [vdso], [kernel.kallsyms], a module's path or [name].
	const char *path;
	struct build_id build_id;
	uint32_t device_major, device_minor;
	uint64_t inode, inode_generation;

	/// The recorder saw a file of this size and time of change, or saw that it had been replaced.
	bool stamped, replaced;
	uint64_t size, modified_ns;

	/// Where a kernel, module or kernel function was mapped. For a vdso, it tells that of a 32-bit task.
	uint64_t start, end;
	/// A symbol of the kernel, such as _text, and its run-time address.
	const char *reference_symbol;
	uint64_t reference_address;
	/// The pid of the hypervisor in whose virtual machine it was mapped, or 0. See guest_files.h.
	int32_t guest;
	struct jit_origin jit;
	/// Of a runtime's function, whose `size` is that of its offsets.
	const char *function;
	uint64_t first_line;

	/// For the symbols that simpleperf stored: where in the file the mapping starts, and whether offsets are
	/// addresses, as they are for the code that Android's runtime generates. A part of a jitdump starts there too.
	uint64_t mapped_offset;
	bool by_address;

	struct code_placement placement;
	/// From binary_describe_start(). It tells no two binaries apart.
	uint64_t since;
};

/// The ways in which other recorders store symbols in a recording. See stored.h.
enum stored_form {
	STORED_SIMPLEPERF,
	STORED_SIMPLEPERF_MESSAGES,
	STORED_HIPERF,
	STORED_FORMS
};

/// What the user has of virtual machines. Any string may be NULL. They must outlive the store.
struct guest_files {
	/// Has each guest's root, in a folder that is named for its hypervisor's pid.
	const char *mount;
	/// For any guest that has none there.
	const char *kallsyms, *modules, *vmlinux;
};

/// Where to look, and what is known of the machine that made the recording. Any string may be NULL. They are copied.
struct binary_search {
	const char *symfs, *kallsyms, *vmlinux;
	/// The build-id cache, usually ~/.debug.
	const char *cache;
	/// Ask the servers that DEBUGINFOD_URLS names.
	bool debuginfod;
	/// Look for no vmlinux; and show the kernel's C++ and Rust names as those of programs are.
	bool ignores_vmlinux, demangles_kernel;
	/// The archive that holds the recording, or NULL. It must outlive the store.
	const struct tar *archive;
	struct guest_files guests;
	/// The feature sections with symbols, which must outlive the store too.
	struct cursor stored[STORED_FORMS];
	/// The recording's own names: see carried/carried.h. A reader that is after the files leaves them out.
	struct cursor carried;
	bool ignores_carried;
	/// Names are being gathered: see carried/code_facts.h.
	bool learns_code;

	/// Unless NULL, gives a new descriptor for a file that is not at its path, or -1. Any thread may call it.
	int (*open_held)(void *holder, const struct binary_identity *identity);
	void *holder;

	const char *hostname, *kernel_release, *architecture;
	struct build_id kernel_build_id;
	/// When the recording was last written, in nanoseconds since 1970, or 0.
	uint64_t recorded_ns;
	/// When it was begun, likewise.
	uint64_t started_ns;
	/// Of its first and last samples, on its own clock, or 0.
	uint64_t first_time, last_time;

	enum name_style {
		/// C++ names without their parameters.
		NAMES_SHORT,
		NAMES_LONG,
		NAMES_MANGLED,
	} names;
	const struct notes *notes;
	/// Unless NULL, it is set once the servers are given up, for the other searches that share it.
	atomic_bool *servers_given_up;
};

/// The offsets from `start` up to `end`. Two places are in the same function if they give the same pointer.
struct symbol {
	uint64_t start, end;
	/// As the file has it. Show binary_symbol_name().
	const char *raw_name;
	/// Private: the name to show, once it was wanted.
	const char *_Atomic shown_name;
};

struct binaries;

MUST_USE struct stint_error *binaries_new(const struct binary_search *search, struct binaries **out);
void binaries_free(struct binaries *store);
DEFINE_OWNED(binaries)

/// Makes the loads that are under way, and any later ones, give up.
void binaries_cancel(struct binaries *store);

/// The one binary with this identity, whose strings are copied. NULL if there is no memory.
struct binary *binaries_get(struct binaries *store, const struct binary_identity *identity);

const struct binary_identity *binary_identity(const struct binary *binary);

static inline const struct binary_traits *binary_traits(const struct binary *binary)
{
	return binary_kind_traits(binary_identity(binary)->kind);
}

/// As `report` prints it: libc.so.6, [kernel.kallsyms], [ext4], [JIT] tid 12. Equal names have equal addresses.
const char *binary_short_name(const struct binary *binary);

/// Loads the symbols now, for a thread with time to spare and a binary that is slow and sure to be wanted.
void binary_preload(struct binary *binary);

/// The symbol that covers OFFSET, or NULL.
const struct symbol *binary_symbol_at(struct binary *binary, uint64_t offset);

/// The offset of the data that lies DISTANCE bytes above the start of a mapping of code from MAPPED_OFFSET. False if
/// that is no such mapping, or the file has no data there.
bool binary_data_offset(struct binary *binary, uint64_t mapped_offset, uint64_t distance, uint64_t *offset);

struct symbol_query {
	/// May be NULL.
	struct binary *binary;
	uint64_t offset;
	const struct symbol *symbol;
};

enum {
	MOST_SYMBOL_QUERIES = 64
};

/// Fills in the symbols of several places. Their waits for memory overlap, so that is far quicker than one at a time.
void binaries_find_symbols(struct symbol_query *queries, size_t count);

/// The demangled name of one of the binary's symbols. It may hold control characters.
const char *binary_symbol_name(struct binary *binary, const struct symbol *symbol);

/// Words for the user. They are NULL where there is nothing to say.
struct binary_trouble {
	/// Why places in the binary may lack names, to follow "PATH: ".
	const char *cause;
	/// What would give them names, in whole sentences.
	const char *cure;
	/// Why the names that it gave may belong to another build, to follow "PATH: ".
	const char *doubt;
};

struct binary_trouble binary_trouble(struct binary *binary);
