#include "binary/dwarf/dwarf_lines.h"

#include "base/bisect.h"

enum {
	LAST_OPCODE = 255
};

struct line_program {
	const struct dwarf_unit *unit;
	struct dwarf_format format;
	struct dwarf_lines *lines;
	VECTOR(const char *) folders;
	uint8_t instruction_size, line_range, first_special;
	int8_t line_base;
	/// How many operands each standard opcode has.
	const uint8_t *operand_counts;

	struct line_row row;
	/// The first row of the sequence that is being made.
	size_t first_row;
};

static void line_program_release(struct line_program *program)
{
	VECTOR_RELEASE(&program->folders);
}

/// The first folder is the one in which the unit was compiled.
static bool add_file(struct line_program *program, const char *name, uint64_t folder)
{
	const char **folders = program->folders.items;
	struct dwarf_path path = { .name = name };
	if (folder < program->folders.count)
		path = (struct dwarf_path){ folder ? folders[0] : NULL, folders[folder], name };
	return VECTOR_PUSH(&program->lines->files, path);
}

/// Before version 5, each list leaves out its first item, and ends with an empty name.
static bool read_plain_lists(struct line_program *program, struct cursor *header)
{
	const char *name = dwarf_text(program->unit, program->unit->root.values[SLOT_FOLDER]);
	do {
		if (!VECTOR_PUSH(&program->folders, name))
			return false;
	} while (*(name = cursor_string(header)));
	bool added = add_file(program, NULL, 0);
	while (added && *(name = cursor_string(header))) {
		added = add_file(program, name, cursor_uleb(header));
		cursor_uleb(header); // Its time and size.
		cursor_uleb(header);
	}
	return added && !header->overrun;
}

/// From version 5, a list opens with the fields of its items.
static bool read_described_list(struct line_program *program, struct cursor *header, bool of_files)
{
	size_t field_count = cursor_u8(header);
	const struct cursor all_fields = *header;
	for (size_t i = 0; i < 2 * field_count; i++)
		cursor_uleb(header);
	uint64_t count = cursor_uleb(header);
	if (count > cursor_left(header))
		return false;
	while (count-- && !header->overrun) {
		struct cursor fields = all_fields;
		const char *name = NULL;
		uint64_t folder = 0;
		for (size_t i = 0; i < field_count; i++) {
			uint64_t content = cursor_uleb(&fields);
			struct dwarf_value value = dwarf_read_value(header, program->format, cursor_uleb(&fields));
			if (content == DW_LNCT_path)
				name = dwarf_text(program->unit, value);
			else if (content == DW_LNCT_directory_index)
				folder = value.number;
		}
		if (of_files ? !add_file(program, name, folder) : !VECTOR_PUSH(&program->folders, name))
			return false;
	}
	return !header->overrun;
}

static bool read_header(struct line_program *program, struct cursor *table)
{
	struct dwarf_format *format = &program->format;
	format->version = cursor_u16(table);
	if (format->version >= 5)
		cursor_take(table, 2, 1); // The sizes of addresses and segments.
	struct cursor header = cursor_part(table, dwarf_read_number(table, format->offset_size));
	program->instruction_size = cursor_u8(&header);
	cursor_take(&header, format->version >= 4 ? 2 : 1, 1); // Operations an instruction, and is_stmt.
	program->line_base = (int8_t)cursor_u8(&header);
	program->line_range = cursor_u8(&header);
	program->first_special = cursor_u8(&header);
	program->operand_counts = cursor_take(&header, (uint8_t)(program->first_special - 1), 1);
	if (header.overrun || !program->line_range || format->version < 2 || format->version > 5)
		return false;
	if (format->version < 5)
		return read_plain_lists(program, &header);
	return read_described_list(program, &header, false) && read_described_list(program, &header, true);
}

static void start_sequence(struct line_program *program)
{
	program->row = (struct line_row){ .file = 1, .line = 1 };
	program->first_row = program->lines->rows.count;
}

/// Of the rows at one address, the last describes the instruction.
static bool add_row(struct line_program *program)
{
	struct dwarf_lines *lines = program->lines;
	if (lines->rows.count > program->first_row && VECTOR_LAST(&lines->rows)->address == program->row.address)
		lines->rows.count--;
	return lines->rows.count < UINT32_MAX && VECTOR_PUSH(&lines->rows, program->row);
}

static bool end_sequence(struct line_program *program)
{
	struct dwarf_lines *lines = program->lines;
	struct line_sequence sequence = { program->first_row, lines->rows.count };
	uint64_t end = program->row.address;
	start_sequence(program);
	return sequence.first == sequence.end ||
	       (VECTOR_PUSH(&lines->sequences, sequence) &&
		dwarf_add_range(&lines->ranges, lines->rows.items[sequence.first].address, end,
				lines->sequences.count - 1));
}

static bool run_extended(struct line_program *program, struct cursor instruction)
{
	uint8_t opcode = cursor_u8(&instruction);
	if (opcode == DW_LNE_set_address)
		program->row.address = dwarf_read_number(&instruction, cursor_left(&instruction));
	return opcode != DW_LNE_end_sequence || end_sequence(program);
}

static bool run_instruction(struct line_program *program, struct cursor *code)
{
	struct line_row *row = &program->row;
	uint8_t opcode = cursor_u8(code);
	if (opcode >= program->first_special) {
		uint8_t step = opcode - program->first_special;
		row->address += (uint64_t)(step / program->line_range) * program->instruction_size;
		row->line += program->line_base + step % program->line_range;
		return add_row(program);
	}
	switch (opcode) {
	case 0:
		return run_extended(program, cursor_part(code, cursor_uleb(code)));
	case DW_LNS_copy:
		return add_row(program);
	case DW_LNS_advance_pc:
		row->address += cursor_uleb(code) * program->instruction_size;
		break;
	case DW_LNS_const_add_pc:
		row->address += (uint64_t)((LAST_OPCODE - program->first_special) / program->line_range) *
				program->instruction_size;
		break;
	case DW_LNS_fixed_advance_pc:
		row->address += cursor_u16(code);
		break;
	case DW_LNS_advance_line:
		row->line += (uint32_t)cursor_sleb(code);
		break;
	case DW_LNS_set_file:
		row->file = cursor_uleb(code);
		break;
	default:
		for (size_t left = program->operand_counts[opcode - 1]; left; left--)
			cursor_uleb(code);
	}
	return true;
}

bool dwarf_lines_read(const struct dwarf_unit *unit, struct dwarf_lines *lines)
{
	struct dwarf_value offset = unit->root.values[SLOT_LINES];
	if (!offset.form)
		return true;
	SCOPED(line_program) program = { unit, unit->format, lines };
	struct cursor opening = debug_view(&unit->file->sections, DEBUG_LINE, offset.number, DWARF_HEADER_BYTES);
	const uint8_t *start = opening.at;
	uint64_t length = dwarf_read_length(&opening, &program.format);
	struct cursor table =
		debug_view(&unit->file->sections, DEBUG_LINE, offset.number + (opening.at - start), length);
	bool sound = read_header(&program, &table);
	start_sequence(&program);
	while (sound && cursor_left(&table))
		sound = run_instruction(&program, &table);
	address_ranges_seal(&lines->ranges);
	return sound && !table.overrun;
}

void dwarf_lines_release(struct dwarf_lines *lines)
{
	VECTOR_RELEASE(&lines->files);
	VECTOR_RELEASE(&lines->rows);
	VECTOR_RELEASE(&lines->sequences);
	VECTOR_RELEASE(&lines->ranges);
}

const struct line_row *dwarf_lines_at(const struct dwarf_lines *lines, uint64_t address)
{
	const struct address_range *range = address_ranges_at(&lines->ranges, address);
	if (!range)
		return NULL;
	struct line_sequence rows = lines->sequences.items[range->value];
	const struct line_row *first = &lines->rows.items[rows.first];
	return first + BISECT(rows.end - rows.first - 1, at, first[at + 1].address <= address);
}
