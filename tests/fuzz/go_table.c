// Reads the input as a stripped Go program's table of functions, and as the data that says where its code is.
#include "binary/elf/go_table.h"
#include "symbols.h"

static void check_frames(const struct elf_file *elf)
{
	SCOPED(go_table) table = { 0 };
	OWNED(stint_error) error = go_table_read(elf, &table);
	struct go_frame frame;
	for (uint64_t offset = 0; !error && offset < 256; offset += 5)
		if (go_frame_at(&table, table.text + offset, &frame) && strlen(frame.function) > elf->size)
			abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	struct elf_section sections[] = { { ".gopclntab", SHT_PROGBITS, .address = 0x1000, .size = size },
					  { ".noptrdata", SHT_PROGBITS, .size = size } };
	const struct elf_layout layout = {
		&(struct elf_segment){ PT_LOAD, .file_size = BIT(32), .memory_size = BIT(32) }, 1
	};
	for (int form = 0; form < 4; form++) {
		const struct elf_file elf = { "input",
					      -1,
					      .bytes = bytes,
					      .size = size,
					      .wide = form & 1,
					      .swapped = form & 2,
					      .sections = sections,
					      .section_count = COUNT_OF(sections) };
		SCOPED(symbols) symbols = { 0 };
		OWNED(stint_error) error = go_add_symbols(&elf, &layout, &symbols);
		if (!error && !(error = symbols_seal(&symbols)))
			check_symbols(&symbols);
		check_frames(&elf);
	}
	return 0;
}
