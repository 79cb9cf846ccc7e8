// The insides of the store of binaries, for this folder alone.
#pragma once

#include "base/words.h"
#include "binary/carried/carried.h"
#include "binary/cfi/cfi_file.h"
#include "binary/dwarf/source.h"
#include "binary/elf/linkage.h"
#include "binary/jit/jit_dump.h"
#include "binary/jit/jit_live.h"
#include "binary/kernel/kernel_symbols.h"
#include "binary/stored.h"

/// The symbols of one pair of files, which several identities may lead to.
struct shared_symbols {
	/// Held while it loads. Nothing changes afterwards.
	pthread_mutex_t lock;
	bool loaded;
	struct symbols symbols;
	struct stint_error *error;
	/// Their debug information, once that has been wanted. The lock guards the pointer.
	struct source *source;
};

struct file_key {
	uint64_t device, inode, size, modified_ns;
};

struct shared_entry {
	struct files_key {
		struct file_key runtime, debug;
		/// That of their layout.
		uint64_t shift;
	} key;
	struct shared_symbols *shared;
};

struct known_line {
	struct source_line key;
	const struct source_frame *frame;
};

/// A guest, as the store's `finder` and `kernel` are for the host.
struct searched_machine {
	struct finder finder;
	const struct binary_identity *kernel;
};

struct searched_guest {
	int32_t key;
	struct searched_machine *machine;
};

struct binaries {
	struct finder finder;
	struct kernel_lists kernel_lists;
	struct stored_files stored;
	struct carried_names carried;

	/// Guards the rest. It is never held while a file is read.
	pthread_mutex_t lock;
	SET(struct binary *) all;
	SET(struct shared_entry) shared;
	/// The first kernel that is not a guest's, or NULL.
	const struct binary_identity *kernel;
	SET(struct searched_guest) guests;
	SET(struct known_line) lines;
	struct strings strings;
	struct arena memory;
};

struct binary {
	struct binaries *store;
	/// The store's, or its guest's.
	const struct finder *finder;
	struct binary_identity identity;
	const char *short_name;
	/// From binary_describe_runtime().
	const char *_Atomic runtime_cure;
	struct binary *_Atomic runtime_dump;
	bool described_start, has_linkage;
	struct linkage linkage;
	struct live_map live;

	/// What the recording carries for it, or NULL. Use binary_carried().
	struct carried_entry *carried;
	/// What is searched first: those, or else `found`. NULL until it has loaded.
	const struct symbols *_Atomic symbols;
	/// From its files. NULL until they have been sought. Nothing below changes after that.
	const struct symbols *_Atomic found;
	/// Held while it loads.
	pthread_mutex_t lock;
	/// Its symbols, unless they are shared.
	struct symbols own;
	struct jit_dump dump;
	struct verdict verdict;

	/// It has a lock of its own.
	struct cfi_file cfi;
	/// The store's lock guards them.
	struct code_facts learnt;

	/// Held while its debug information is sought, which waits for no symbols. The rest does not change afterwards.
	pthread_mutex_t source_lock;
	atomic_bool sought_source;
	struct source *source;
	/// How far a kernel was moved from where it was linked.
	uint64_t source_shift;
};

/// The store's `kernel`, under its lock.
const struct binary_identity *host_kernel(struct binaries *store);

/// Call it under the store's lock. NULL if there is no memory.
struct searched_machine *machine_of_guest(struct binaries *store, int32_t guest);

/// Puts the flags of guests in place of a cure that speaks of the host's.
void guest_explain(const struct binary_identity *identity, struct verdict *verdict);

/// Finds and reads the binary's symbols, with its lock held. NULL if there are none.
const struct symbols *binary_load(struct binary *binary);

/// Whether the user names a list or an image for it, which comes before what an archive or the recording has.
bool binary_is_overruled(const struct binary *binary);

/// All the symbols that its files have, whatever the recording carries.
const struct symbols *binary_found_symbols(struct binary *binary);

/// How a program's segments lie in memory.
const struct elf_layout *binary_layout(struct binary *binary);

/// The file of the kernel that ran, or NULL. WANTED is the section to look for, and SHIFT gets how far it was moved.
struct elf_file *binary_open_vmlinux(struct binary *binary, const char *wanted, uint64_t *shift);

struct binary_files;

/// NULL if there is no memory.
struct shared_symbols *shared_for(struct binaries *store, const struct binary_files *files);

/// One that answers from ENTRY, or that has yet to get its files if that is NULL. NULL if there is no memory.
struct source *source_begin(struct binaries *store, const struct carried_entry *entry);
void source_free(struct source *source);
