// Finds the files that have a binary's call frame information, and asks each source in turn.
//
// In order: .eh_frame or a jitdump's table; Go's table, or .debug_frame; what is known of stubs and entry points; the
// instructions. The unwinder's last resort is the frame pointer. That and the instructions are believed only if they
// lead to a call that can have entered the function.
#include "binary/cfi/cfi_dump.h"
#include "binary/find/locate.h"
#include "binary/jit/jit_files.h"
#include "binary/jit/runtimes.h"
#include "binary/store.h"

/// Why a file is missing is told with its symbols, so the verdict is dropped here.
static void find_files(struct binary *binary, const char *wanted, struct binary_files *files)
{
	SCOPED(verdict) verdict = { 0 };
	locate_files(&binary->store->finder, &binary->identity, host_kernel(binary->store), wanted, files, &verdict);
}

static bool is_generated(const struct binary_identity *identity)
{
	return identity->kind == BINARY_JIT || (is_precompiled_code(identity->path) && !identity->build_id.size);
}

static bool is_readable(const struct elf_file *elf)
{
	return elf && !elf->swapped &&
	       (elf->wide ? elf->machine == EM_X86_64 || elf->machine == EM_AARCH64 : elf->machine == EM_386);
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

static void find_span_of_code(const struct elf_file *elf, struct cfi_file *file)
{
	for (const struct elf_section *section = elf->sections; section && section < elf->sections + elf->section_count;
	     section++) {
		if (!(section->flags & SHF_EXECINSTR) || !section->size)
			continue;
		file->code_start = file->code_end ? MIN(file->code_start, section->address) : section->address;
		file->code_end = MAX(file->code_end, section->address + section->size);
	}
}

static void load_eh_frame(struct binary *binary)
{
	struct cfi_file *file = &binary->cfi;
	if (is_generated(&binary->identity))
		return;
	SCOPED(binary_files) files = { 0 };
	find_files(binary, ".eh_frame", &files);
	if (!is_readable(files.runtime))
		return;
	OWNED(stint_error) error = elf_layout_of(files.runtime, &file->layout);
	if (error)
		return;
	file->machine = files.runtime->machine;
	find_span_of_code(files.runtime, file);
	check_table(binary, &file->eh_frame, cfi_table_of_eh_frame(files.runtime, &file->eh_frame));
	cfi_gaps_find(files.runtime, &file->eh_frame, &binary->identity, &file->gaps);
	const struct cfi_row *first = cfi_table_row(&file->eh_frame, files.runtime->entry);
	file->is_static = first && first->is_root && !elf_segment_of_type(files.runtime, PT_INTERP);
	if (files.runtime->wide && is_go_program(files.runtime) &&
	    (error = go_table_read(files.runtime, &file->go.table)))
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

static uint16_t machine_of_tables(struct binary *binary)
{
	if (LIKELY(atomic_load_explicit(&binary->cfi.is_loaded, memory_order_acquire)))
		return binary->cfi.machine;
	if (!binary_traits(binary)->is_program)
		return EM_NONE;
	load_once(binary, &binary->cfi.is_loaded, load_eh_frame);
	return binary->cfi.machine;
}

uint16_t binary_cfi_machine(struct binary *binary)
{
	uint16_t machine = machine_of_tables(binary);
	return machine == EM_386 ? EM_NONE : machine;
}

uint16_t binary_code_machine(struct binary *binary)
{
	if (LIKELY(!binary_is_jit_dump(binary)))
		return binary_cfi_machine(binary);
	uint16_t machine = jit_dump_machine(binary, binary_jit_dump(binary));
	return machine == EM_X86_64 || machine == EM_AARCH64 ? machine : EM_NONE;
}

static const struct elf_segment *code_segment_at(struct binary *binary, uint64_t offset)
{
	if (!machine_of_tables(binary))
		return NULL;
	FOR_EACH(segment, &binary->cfi.layout)
		if (segment->flags & PF_X && offset - segment->offset < segment->file_size)
			return segment;
	return NULL;
}

enum code_kind binary_cfi_at(struct binary *binary, uint16_t machine, uint64_t offset, const struct cfi_row **row)
{
	*row = NULL;
	if (machine && binary_is_jit_dump(binary) && binary_code_machine(binary) == machine &&
	    (*row = cfi_dump_row(binary, offset)))
		return CODE_DUMPED;
	if (!machine || machine_of_tables(binary) != machine) {
		bool has_file = binary_traits(binary)->is_program;
		return is_generated(&binary->identity) ? CODE_UNDESCRIBED : has_file ? CODE_UNKNOWN : CODE_NONE;
	}
	const struct elf_segment *segment = code_segment_at(binary, offset);
	return segment ? code_at(binary, offset - segment->offset + segment->address, row) : CODE_NONE;
}

struct cfi_reach binary_cfi_reach(struct binary *binary, uint64_t offset)
{
	const struct elf_segment *segment = code_segment_at(binary, offset);
	struct cfi_reach reach = { 0 };
	if (segment)
		cfi_table_row_around(&binary->cfi.eh_frame, offset - segment->offset + segment->address, &reach);
	return reach;
}

bool binary_cfi_function(struct binary *binary, uint64_t offset, uint64_t *start, uint64_t *end)
{
	const struct elf_segment *segment = code_segment_at(binary, offset);
	uint64_t shift = segment ? segment->address - segment->offset : 0;
	if (!segment || !cfi_table_function(&binary->cfi.eh_frame, offset + shift, start, end))
		return false;
	*start -= shift;
	*end -= shift;
	return true;
}

bool binary_has_data_at(struct binary *binary, uint64_t offset)
{
	const struct elf_segment *segment = code_segment_at(binary, offset);
	const struct cfi_file *file = &binary->cfi;
	return segment && file->code_end &&
	       offset - segment->offset + segment->address - file->code_start >= file->code_end - file->code_start;
}

bool binary_has_stub_at(struct binary *binary, uint64_t offset)
{
	const struct elf_segment *segment = code_segment_at(binary, offset);
	for (size_t i = 0; segment && i < binary->cfi.gaps.count; i++) {
		const struct cfi_row *row =
			cfi_gap_row(&binary->cfi.gaps.items[i], offset - segment->offset + segment->address);
		if (row && !row->is_root)
			return true;
	}
	return false;
}

static void load_page(struct binary *binary, struct code_page *page, size_t size)
{
	SCOPED(binary_files) files = { 0 };
	find_files(binary, ".eh_frame", &files);
	uint8_t *bytes = files.runtime ? arena_alloc(&binary->cfi.memory, size) : NULL;
	OWNED(stint_error) error = bytes ? elf_read(files.runtime, page->key, bytes, size) : NULL;
	page->bytes = bytes;
	page->size = bytes && !error ? size : 0;
}

struct code_page binary_code_page(struct binary *binary, uint64_t offset)
{
	if (binary_is_jit_dump(binary))
		return cfi_dump_code(binary, offset);
	struct cfi_file *file = &binary->cfi;
	const struct elf_segment *segment = code_segment_at(binary, offset);
	if (!segment)
		return (struct code_page){ 0 };
	uint64_t into = (offset - segment->offset) / CODE_PAGE_BYTES * CODE_PAGE_BYTES;
	pthread_mutex_lock(&file->lock);
	size_t known = file->pages.count;
	struct code_page *page = SET_ADD(&file->pages, segment->offset + into);
	if (page && file->pages.count > known)
		load_page(binary, page, MIN(segment->file_size - into, CODE_PAGE_BYTES + MOST_INSTRUCTION_BYTES));
	struct code_page found = page && offset - page->key < page->size ? *page : (struct code_page){ 0 };
	pthread_mutex_unlock(&file->lock);
	return found;
}

void cfi_file_release(struct cfi_file *file)
{
	elf_layout_release(&file->layout);
	cfi_table_release(&file->eh_frame);
	cfi_table_release(&file->debug_frame);
	cfi_go_release(&file->go);
	FOR_EACH(dumped, &file->dumped)
		cfi_table_release(&dumped->table);
	SET_RELEASE(&file->dumped);
	SET_RELEASE(&file->pages);
	SET_RELEASE(&file->inferred);
	arena_release(&file->memory);
}
