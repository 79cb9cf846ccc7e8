// Finds the files that have a binary's call frame information, and asks each source in turn.
#include "binary/locate.h"
#include "binary/store.h"

/// Why a file is missing is told with its symbols, so the verdict is dropped here.
static void find_files(struct binary *binary, const char *wanted, struct binary_files *files)
{
	SCOPED(verdict) verdict = { 0 };
	locate_files(&binary->store->finder, &binary->identity, host_kernel(binary->store), wanted, files, &verdict);
}

static bool is_readable(const struct elf_file *elf)
{
	return elf && elf->wide && !elf->swapped && (elf->machine == EM_X86_64 || elf->machine == EM_AARCH64);
}

/// A table that cannot be read is an empty one.
static void check_table(struct binary *binary, struct cfi_table *table, struct stint_error *error)
{
	if (!error)
		return;
	note(binary->store->finder.search.notes, NOTE_DETAIL, "no unwind table: %s", stint_error_message(error));
	stint_error_free(error);
	cfi_table_release(table);
}

static void load_eh_frame(struct binary *binary)
{
	struct cfi_file *file = &binary->cfi;
	SCOPED(binary_files) files = { 0 };
	find_files(binary, ".eh_frame", &files);
	if (!is_readable(files.runtime))
		return;
	OWNED(stint_error) error = elf_layout_of(files.runtime, &file->layout);
	if (error)
		return;
	file->machine = files.runtime->machine;
	check_table(binary, &file->eh_frame, cfi_table_of_eh_frame(files.runtime, &file->eh_frame));
	cfi_gaps_find(files.runtime, &file->eh_frame, &binary->identity, &file->gaps);
	if (is_go_program(files.runtime) && (error = go_table_read(files.runtime, &file->go.table)))
		go_table_release(&file->go.table);
}

static void load_debug_frame(struct binary *binary)
{
	SCOPED(binary_files) files = { 0 };
	find_files(binary, ".debug_frame", &files);
	const struct elf_file *elf = files.debug ? files.debug : files.runtime;
	if (is_readable(elf))
		check_table(binary, &binary->cfi.debug_frame, cfi_table_of_debug_frame(elf, &binary->cfi.debug_frame));
}

static void load_once(struct binary *binary, atomic_bool *is_loaded, void (*load)(struct binary *))
{
	if (atomic_load_explicit(is_loaded, memory_order_acquire))
		return;
	pthread_mutex_lock(&binary->cfi.lock);
	if (!*is_loaded)
		load(binary);
	*is_loaded = true;
	pthread_mutex_unlock(&binary->cfi.lock);
}

static enum code_kind code_at(struct binary *binary, uint64_t address, const struct cfi_row **row)
{
	struct cfi_file *file = &binary->cfi;
	if ((*row = cfi_gap_row(&file->gaps.signal_return, address)) ||
	    (*row = cfi_table_row(&file->eh_frame, address)))
		return CODE_DESCRIBED;
	// Go's .debug_frame does not tell where the stack is switched, and so leads to calls that returned long ago.
	if (file->go.table.count) {
		pthread_mutex_lock(&file->lock);
		enum code_kind kind = cfi_go_at(&file->go, file->machine, address, row);
		pthread_mutex_unlock(&file->lock);
		if (kind != CODE_UNDESCRIBED)
			return kind;
	} else {
		load_once(binary, &file->is_debug_frame_loaded, load_debug_frame);
		*row = cfi_table_row(&file->debug_frame, address);
	}
	for (size_t i = 0; !*row && i < file->gaps.count; i++)
		*row = cfi_gap_row(&file->gaps.items[i], address);
	return *row ? CODE_DESCRIBED : CODE_UNDESCRIBED;
}

enum code_kind binary_cfi_at(struct binary *binary, uint16_t machine, uint64_t offset, const struct cfi_row **row)
{
	*row = NULL;
	const struct binary_identity *identity = &binary->identity;
	// Some runtimes generate code in a file of memory, so as to map it twice.
	if (identity->kind == BINARY_JIT || starts_with(identity->path, "/memfd:"))
		return CODE_UNDESCRIBED;
	if (identity->kind != BINARY_FILE && identity->kind != BINARY_VDSO)
		return CODE_NONE;
	load_once(binary, &binary->cfi.is_loaded, load_eh_frame);
	if (binary->cfi.machine != machine)
		return CODE_UNKNOWN;
	FOR_EACH(segment, &binary->cfi.layout)
		if (segment->flags & PF_X && offset - segment->offset < segment->file_size)
			return code_at(binary, offset - segment->offset + segment->address, row);
	return CODE_NONE;
}

bool binary_cfi_function(struct binary *binary, uint64_t offset, uint64_t *start, uint64_t *end)
{
	if (binary->identity.kind != BINARY_FILE && binary->identity.kind != BINARY_VDSO)
		return false;
	load_once(binary, &binary->cfi.is_loaded, load_eh_frame);
	FOR_EACH(segment, &binary->cfi.layout) {
		uint64_t shift = segment->address - segment->offset;
		if (segment->flags & PF_X && offset - segment->offset < segment->file_size &&
		    cfi_table_function(&binary->cfi.eh_frame, offset + shift, start, end)) {
			*start -= shift;
			*end -= shift;
			return true;
		}
	}
	return false;
}

void cfi_file_release(struct cfi_file *file)
{
	elf_layout_release(&file->layout);
	cfi_table_release(&file->eh_frame);
	cfi_table_release(&file->debug_frame);
	cfi_go_release(&file->go);
}
