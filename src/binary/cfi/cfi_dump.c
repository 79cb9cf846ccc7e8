#include "binary/cfi/cfi_dump.h"

#include "base/bisect.h"
#include "binary/jit/jit_files.h"
#include "binary/store.h"

enum {
	MOST_READ_BYTES = 16 << 20,
	/// The tables count as following the code, from the next multiple of this.
	TABLE_ALIGNMENT = 8,
};

static bool read_stretch(struct binary *dump, struct dump_stretch stretch, void *bytes)
{
	SCOPED(file_part) part = NO_PART;
	size_t got = 0;
	if (jit_dump_open(dump, &part))
		stint_error_free(file_part_read(&part, stretch.offset, bytes, stretch.size, "the jitdump", &got));
	return got == stretch.size;
}

static void load_table(struct binary *dump, const struct described_load *load, struct dumped_table *dumped)
{
	AUTO_FREE uint8_t *bytes = load->unwinding.size <= MOST_READ_BYTES ? malloc(load->unwinding.size) : NULL;
	if (!bytes || !read_stretch(dump, load->unwinding, bytes))
		return;
	struct cursor body = cursor_over(bytes, load->unwinding.size);
	uint64_t size = cursor_u64(&body), index_size = cursor_u64(&body);
	cursor_u64(&body); // How much of it is in the process's memory.
	const uint8_t *frames = cursor_take(&body, size, 1);
	if (!frames || index_size >= size)
		return;
	memmove(bytes, frames, size - index_size);
	const struct cfi_section section = { TAKE(bytes), size - index_size,
					     load->code.offset + ALIGN_UP(load->code.size, TABLE_ALIGNMENT) };
	OWNED(stint_error) error = cfi_table_of_section(section, &dumped->table);
	if (error)
		cfi_table_release(&dumped->table);
	// Runtimes disagree on where the tables lie. One that describes a single function describes this one.
	if (dumped->table.functions.count == 1)
		dumped->shift = dumped->table.functions.items->start - load->code.offset;
}

const struct cfi_row *cfi_dump_row(struct binary *dump, uint64_t offset)
{
	const struct jit_dump *log = binary_jit_dump(dump);
	size_t begun = BISECT(log->described.count, at, log->described.items[at].code.offset <= offset);
	const struct described_load *load = begun ? &log->described.items[begun - 1] : NULL;
	if (!load || offset - load->code.offset >= load->code.size)
		return NULL;
	struct cfi_file *file = &dump->cfi;
	pthread_mutex_lock(&file->lock);
	size_t known = file->dumped.count;
	struct dumped_table *dumped = SET_ADD(&file->dumped, load->code.offset);
	if (file->dumped.count > known)
		load_table(dump, load, dumped);
	const struct cfi_row *row = dumped ? cfi_table_row(&dumped->table, offset + dumped->shift) : NULL;
	pthread_mutex_unlock(&file->lock);
	return row;
}

struct code_page cfi_dump_code(struct binary *dump, uint64_t offset)
{
	const struct symbol *function = binary_symbol_at(dump, offset);
	if (!function || function->end - function->start > MOST_READ_BYTES)
		return (struct code_page){ 0 };
	const struct dump_stretch code = { function->start, function->end - function->start };
	struct cfi_file *file = &dump->cfi;
	pthread_mutex_lock(&file->lock);
	size_t known = file->pages.count;
	struct code_page *page = SET_ADD(&file->pages, code.offset);
	uint8_t *bytes = file->pages.count > known ? arena_alloc(&file->memory, code.size) : NULL;
	if (bytes && read_stretch(dump, code, bytes))
		*page = (struct code_page){ code.offset, bytes, code.size, .is_function = true };
	struct code_page found = page ? *page : (struct code_page){ 0 };
	pthread_mutex_unlock(&file->lock);
	return found;
}
