#include "binary/jit/jit_elf.h"

#include "base/hash.h"

#include <dwarf.h>
#include <elf.h>

enum section {
	SECTION_CODE = 1,
	SECTION_FRAMES,
	SECTION_FRAME_INDEX,
	SECTION_BUILD_ID,
	SECTION_SYMBOLS,
	SECTION_STRINGS,
	SECTION_LINES,
	SECTION_UNIT,
	SECTION_ABBREVIATIONS,
	SECTION_END,
};

static const struct {
	char name[20];
	uint32_t type, flags, alignment;
} descriptions[SECTION_END] = {
	[SECTION_CODE] = { ".text", SHT_PROGBITS, SHF_ALLOC | SHF_EXECINSTR, 16 },
	// Runtimes count on these two following the code so closely.
	[SECTION_FRAMES] = { ".eh_frame", SHT_PROGBITS, SHF_ALLOC, 8 },
	[SECTION_FRAME_INDEX] = { ".eh_frame_hdr", SHT_PROGBITS, SHF_ALLOC, 1 },
	[SECTION_BUILD_ID] = { ".note.gnu.build-id", SHT_NOTE, 0, 4 },
	[SECTION_SYMBOLS] = { ".symtab", SHT_SYMTAB, 0, 8 },
	[SECTION_STRINGS] = { ".strtab", SHT_STRTAB, 0, 1 },
	[SECTION_LINES] = { ".debug_line", SHT_PROGBITS, 0, 1 },
	[SECTION_UNIT] = { ".debug_info", SHT_PROGBITS, 0, 1 },
	[SECTION_ABBREVIATIONS] = { ".debug_abbrev", SHT_PROGBITS, 0, 1 },
};

enum {
	DWARF_VERSION = 2,
	/// In a line's file name: the same as the line before.
	SAME_FILE = 0xff,
};

struct image {
	struct text *out;
	Elf64_Shdr sections[SECTION_END];
	size_t count;
	/// Those of the sections and of the symbol.
	struct text strings;
};

static void image_release(struct image *image)
{
	text_release(&image->strings);
}

#define PUT(out, type, ...) text_bytes(out, &(type){ __VA_ARGS__ }, sizeof(type))

static void put_string(struct text *out, const char *string)
{
	text_bytes(out, string, strlen(string) + 1);
}

static void put_leb(struct text *out, int64_t value)
{
	// Never ending on a byte with its sign bit set, it suits signed and unsigned fields alike.
	for (; value < -64 || value > 63; value >>= 7)
		text_char(out, (char)(value | 0x80));
	text_char(out, (char)(value & 0x7f));
}

/// Ends the section before it, and begins another.
static Elf64_Shdr *begin_section(struct image *image, enum section section)
{
	Elf64_Shdr *last = &image->sections[image->count - 1];
	last->sh_size = last->sh_offset ? image->out->count - last->sh_offset : 0;
	if (section == SECTION_END)
		return NULL;
	text_repeat(image->out, '\0', (ptrdiff_t)(-image->out->count % descriptions[section].alignment));
	image->sections[image->count] = (Elf64_Shdr){
		.sh_name = image->strings.count,
		.sh_type = descriptions[section].type,
		.sh_flags = descriptions[section].flags,
		.sh_addr = descriptions[section].flags & SHF_ALLOC ? image->out->count : 0,
		.sh_offset = image->out->count,
		.sh_addralign = descriptions[section].alignment,
	};
	put_string(&image->strings, descriptions[section].name);
	return &image->sections[image->count++];
}

/// Gives how much of it is in the process's memory.
static uint64_t put_unwinding(struct image *image, struct cursor body)
{
	uint64_t size = cursor_u64(&body), index_size = cursor_u64(&body), mapped = cursor_u64(&body);
	const uint8_t *bytes = cursor_take(&body, size, 1);
	if (!bytes || body.swapped || index_size >= size)
		return 0;
	begin_section(image, SECTION_FRAMES);
	text_bytes(image->out, bytes, size - index_size);
	begin_section(image, SECTION_FRAME_INDEX);
	text_bytes(image->out, bytes + size - index_size, index_size);
	return MIN(mapped, size);
}

/// Sets the length that comes before all that was put since START.
static void end_length(struct text *out, size_t start)
{
	if (!out->failed)
		store_u32(out->items + start - sizeof(uint32_t), out->count - start);
}

/// Makes the table of files, and the program that gives each address its line.
static void translate_lines(struct cursor body, uint64_t size, struct text *files, struct text *program)
{
	uint64_t start = cursor_u64(&body), at = 0, count = 0;
	int64_t line = 1;
	const char *file = NULL;
	text_bytes(program, (char[]){ 0, 1 + sizeof(uint64_t), DW_LNE_set_address }, 3);
	PUT(program, uint64_t, JIT_ELF_CODE_OFFSET);
	for (uint64_t left = cursor_u64(&body); left; left--) {
		uint64_t offset = cursor_u64(&body) - start;
		int64_t number = cursor_u32(&body);
		cursor_u32(&body); // The discriminator.
		const char *name = cursor_string(&body);
		if (body.overrun)
			break;
		if ((uint8_t)*name != SAME_FILE && (!file || strcmp(name, file) != 0)) {
			// An empty name would end the table.
			put_string(files, *(file = name) ? name : "?");
			text_repeat(files, '\0', 3);
			text_char(program, DW_LNS_set_file);
			put_leb(program, (int64_t)++count);
		}
		if (offset < at || offset >= size || !file)
			continue;
		text_char(program, DW_LNS_advance_pc);
		put_leb(program, (int64_t)(offset - at));
		text_char(program, DW_LNS_advance_line);
		put_leb(program, number - line);
		text_char(program, DW_LNS_copy);
		at = offset;
		line = number;
	}
	text_char(program, DW_LNS_advance_pc);
	put_leb(program, (int64_t)(size - at));
	text_bytes(program, (char[]){ 0, 1, DW_LNE_end_sequence }, 3);
}

static void put_lines(struct image *image, const struct jit_function *function)
{
	struct text *out = image->out;
	uint64_t size = cursor_left(&function->code);
	SCOPED(text) files = { 0 };
	SCOPED(text) program = { 0 };
	translate_lines(function->lines, size, &files, &program);
	out->failed |= files.failed || program.failed;
	if (!files.count)
		return;

	begin_section(image, SECTION_LINES);
	PUT(out, uint32_t, 0);
	size_t start = out->count;
	PUT(out, uint16_t, DWARF_VERSION);
	PUT(out, uint32_t, 0);
	size_t header = out->count;
	// The size of an instruction, is_stmt, two numbers for special opcodes and the first of those, the operands of
	// the nine others, and no folders.
	text_bytes(out, (char[]){ 1, 1, 0, 1, 10, 0, 1, 1, 1, 1, 0, 0, 0, 1, 0 }, 15);
	text_bytes(out, files.items, files.count);
	text_char(out, '\0');
	end_length(out, header);
	text_bytes(out, program.items, program.count);
	end_length(out, start);

	begin_section(image, SECTION_UNIT);
	PUT(out, uint32_t, 0);
	start = out->count;
	PUT(out, uint16_t, DWARF_VERSION);
	PUT(out, uint32_t, 0);
	text_bytes(out, (char[]){ sizeof(uint64_t), 1 }, 2);
	PUT(out, uint32_t, 0);
	PUT(out, uint64_t, JIT_ELF_CODE_OFFSET);
	PUT(out, uint64_t, JIT_ELF_CODE_OFFSET + size);
	end_length(out, start);

	static const char abbreviations[] = { 1,
					      DW_TAG_compile_unit,
					      DW_CHILDREN_no,
					      DW_AT_stmt_list,
					      DW_FORM_data4,
					      DW_AT_low_pc,
					      DW_FORM_addr,
					      DW_AT_high_pc,
					      DW_FORM_addr,
					      0,
					      0,
					      0 };
	begin_section(image, SECTION_ABBREVIATIONS);
	text_bytes(out, abbreviations, sizeof(abbreviations));
}

/// Of all that was put so far, and the name.
static struct build_id put_build_id(struct image *image, const char *name)
{
	struct text *out = image->out;
	uint64_t of_name = hash_bytes(name, strlen(name));
	XXH128_hash_t hash = XXH3_128bits_withSeed(out->items, out->failed ? 0 : out->count, of_name);
	struct build_id id = build_id_of((uint64_t[]){ hash.low64, hash.high64, of_name }, BUILD_ID_MOST_BYTES);
	begin_section(image, SECTION_BUILD_ID);
	PUT(out, Elf64_Nhdr, sizeof(ELF_NOTE_GNU), id.size, NT_GNU_BUILD_ID);
	put_string(out, ELF_NOTE_GNU);
	text_bytes(out, id.bytes, id.size);
	return id;
}

static void put_symbol(struct image *image, const struct jit_function *function)
{
	Elf64_Shdr *table = begin_section(image, SECTION_SYMBOLS);
	table->sh_entsize = sizeof(Elf64_Sym);
	table->sh_link = image->count;
	table->sh_info = 1;
	PUT(image->out, Elf64_Sym, 0);
	PUT(image->out, Elf64_Sym, image->strings.count, ELF64_ST_INFO(STB_GLOBAL, STT_FUNC), 0, SECTION_CODE,
	    JIT_ELF_CODE_OFFSET, cursor_left(&function->code));
	put_string(&image->strings, function->name);
	begin_section(image, SECTION_STRINGS);
	text_bytes(image->out, image->strings.items, image->strings.count);
}

/// LOADED is how many bytes from the code on are in the segment.
static void put_headers(struct image *image, uint16_t machine, uint64_t loaded)
{
	struct text *out = image->out;
	begin_section(image, SECTION_END);
	text_repeat(out, '\0', (ptrdiff_t)(-out->count % sizeof(uint64_t)));
	const struct {
		Elf64_Ehdr file;
		Elf64_Phdr segment;
	} front = {
		{ { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64,
		    BYTE_ORDER == BIG_ENDIAN ? ELFDATA2MSB : ELFDATA2LSB, EV_CURRENT },
		  ET_DYN,
		  machine,
		  EV_CURRENT,
		  JIT_ELF_CODE_OFFSET,
		  sizeof(Elf64_Ehdr),
		  out->count,
		  0,
		  sizeof(Elf64_Ehdr),
		  sizeof(Elf64_Phdr),
		  1,
		  sizeof(Elf64_Shdr),
		  image->count,
		  image->count - 1 },
		{ PT_LOAD, PF_R | PF_X, JIT_ELF_CODE_OFFSET, JIT_ELF_CODE_OFFSET, JIT_ELF_CODE_OFFSET, loaded, loaded,
		  sizeof(uint64_t) },
	};
	text_bytes(out, image->sections, image->count * sizeof(*image->sections));
	if (!out->failed)
		memcpy(out->items, &front, sizeof(front));
}

struct stint_error *jit_elf_make(const struct jit_function *function, struct text *out, struct build_id *id,
				 uint64_t *mapped)
{
	SCOPED(image) image = { out, .count = 1 };
	out->count = 0;
	text_repeat(out, '\0', JIT_ELF_CODE_OFFSET);
	text_char(&image.strings, '\0');
	uint64_t size = cursor_left(&function->code);
	begin_section(&image, SECTION_CODE);
	text_bytes(out, function->code.at, size);
	uint64_t in_memory = put_unwinding(&image, function->unwinding), loaded = out->count - JIT_ELF_CODE_OFFSET;
	*mapped = in_memory ? ALIGN_UP(size, descriptions[SECTION_FRAMES].alignment) + in_memory : size;
	put_lines(&image, function);
	*id = put_build_id(&image, function->name);
	put_symbol(&image, function);
	put_headers(&image, function->machine, loaded);
	return out->failed || image.strings.failed ? error_no_memory() : NULL;
}
