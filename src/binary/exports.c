#include "binary/exports.h"

#include "binary/elf/elf_layout.h"
#include "binary/find/locate.h"
#include "binary/store.h"

struct stint_error *exports_read(struct binary *binary, struct exports *exports)
{
	SCOPED(binary_files) files = { 0 };
	SCOPED(verdict) verdict = { 0 };
	locate_files(binary->finder, &binary->identity, NULL, ".dynsym", &files, &verdict);
	if (!(exports->elf = TAKE(files.runtime)))
		return error_new(STINT_ERROR_NOT_FOUND, "%s was not found", binary->identity.path);
	SCOPED(elf_layout) layout = { 0 };
	TRY(elf_layout_of(exports->elf, &layout));
	FOR_EACH(segment, &layout)
		if (segment->flags & PF_X && !exports->code_end) {
			exports->code_start = segment->offset;
			exports->code_end = segment->offset + segment->file_size;
			exports->shift = segment->offset - segment->address;
		}
	return elf_read_symbol_table(exports->elf, SHT_DYNSYM, &exports->table);
}

void exports_release(struct exports *exports)
{
	elf_symbol_table_release(&exports->table);
	elf_file_drop(&exports->elf);
}

bool exports_find(const struct exports *exports, const char *name, uint64_t *place)
{
	const struct elf_symbol_table *table = &exports->table;
	for (size_t i = 0; i < table->count; i++) {
		struct elf_symbol symbol = elf_symbol_at(exports->elf, table, i);
		if (symbol.section != SHN_UNDEF && symbol.name < table->names_size &&
		    !strcmp(table->names + symbol.name, name)) {
			*place = symbol.value + exports->shift;
			return true;
		}
	}
	return false;
}
