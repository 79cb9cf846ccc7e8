#include "binary/code/disassemble.h"

#include "base/words.h"
#include "binary/code/zydis.h"

enum {
	MNEMONIC_WIDTH = 6
};

void instructions_release(struct instructions *instructions)
{
	VECTOR_RELEASE(instructions);
	arena_release(&instructions->texts);
}

struct stint_error *instructions_add(struct instructions *instructions, struct instruction instruction)
{
	const char *operands = instruction.text + strcspn(instruction.text, " \t");
	int length = (int)(operands - instruction.text);
	operands += strspn(operands, " \t");
	char *text = arena_format(&instructions->texts, "%-*.*s%s%s", *operands ? MNEMONIC_WIDTH : 0, length,
				  instruction.text, *operands ? " " : "", operands);
	TRY_ALLOC(text);
	for (char *at = text; *at; at++)
		if ((uint8_t)*at < ' ' || (uint8_t)*at > '~')
			*at = ' ';
	instruction.text = text;
	return VECTOR_PUSH(instructions, instruction) ? NULL : error_no_memory();
}

#ifdef ZYDIS_LIBRARY
struct printer {
	ZydisFormatter formatter;
	__typeof__(ZydisFormatterFormatInstruction) *format;
};

static bool load_printer(bool intel, struct printer *printer)
{
	__typeof__(ZydisFormatterInit) *init_formatter = ZYDIS_FIND(ZydisFormatterInit);
	__typeof__(ZydisFormatterSetProperty) *set = ZYDIS_FIND(ZydisFormatterSetProperty);
	printer->format = ZYDIS_FIND(ZydisFormatterFormatInstruction);
	if (!init_formatter || !set || !printer->format)
		return false;
	init_formatter(&printer->formatter, intel ? ZYDIS_FORMATTER_STYLE_INTEL : ZYDIS_FORMATTER_STYLE_ATT);
	set(&printer->formatter, ZYDIS_FORMATTER_PROP_HEX_UPPERCASE, false);
	set(&printer->formatter, ZYDIS_FORMATTER_PROP_FORCE_RELATIVE_RIPREL, true);
	set(&printer->formatter, ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE, ZYDIS_PADDING_DISABLED);
	set(&printer->formatter, ZYDIS_FORMATTER_PROP_ADDR_PADDING_RELATIVE, ZYDIS_PADDING_DISABLED);
	set(&printer->formatter, ZYDIS_FORMATTER_PROP_DISP_PADDING, ZYDIS_PADDING_DISABLED);
	set(&printer->formatter, ZYDIS_FORMATTER_PROP_IMM_PADDING, ZYDIS_PADDING_DISABLED);
	return true;
}

static void find_reference(const ZydisDecodedInstruction *decoded, const ZydisDecodedOperand *operands,
			   struct instruction *instruction)
{
	uint64_t next = instruction->address + decoded->length;
	for (const ZydisDecodedOperand *operand = operands; operand < operands + decoded->operand_count_visible;
	     operand++) {
		if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE && operand->imm.is_relative) {
			instruction->reference = next + operand->imm.value.u;
			instruction->flow = decoded->meta.category == ZYDIS_CATEGORY_CALL ? FLOW_CALL : FLOW_JUMP;
		} else if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY && operand->mem.base == ZYDIS_REGISTER_RIP) {
			instruction->reference = next + (uint64_t)operand->mem.disp.value;
		}
	}
}

/// Zydis says jnle where compilers and objdump say jg, gives padding operands, and leaves out AT&T's star.
static void text_as_is_usual(struct text *out, const ZydisDecodedInstruction *decoded, const char *text, bool star)
{
	static const char conditions[][2][4] = { { "z", "e" },	 { "nz", "ne" }, { "nle", "g" },
						 { "nl", "ge" }, { "nbe", "a" }, { "nb", "ae" } };
	static const char stems[][5] = { "j", "set", "cmov" };
	if (decoded->mnemonic == ZYDIS_MNEMONIC_NOP)
		text = "nop";
	for (size_t i = 0; i < COUNT_OF(stems) * COUNT_OF(conditions); i++) {
		const char *stem = stems[i % COUNT_OF(stems)], (*names)[4] = conditions[i / COUNT_OF(stems)];
		const char *rest = starts_with(text, stem) ? text + strlen(stem) : "";
		if (starts_with(rest, names[0]) && rest[strlen(names[0])] == ' ') {
			text_format(out, "%s%s%s", stem, names[1], rest + strlen(names[0]));
			return;
		}
	}
	const char *operand = star ? strrchr(text, ' ') : NULL;
	if (operand)
		text_format(out, "%.*s *%s", (int)(operand - text), text, operand + 1);
	else
		text_put(out, text);
}

static struct stint_error *disassemble_by_zydis(const struct zydis *zydis, const struct printer *printer,
						const struct code *code, struct instructions *out)
{
	SCOPED(text) usual = { 0 };
	for (size_t at = 0; at < code->bytes.count; at += VECTOR_LAST(out)->size) {
		struct instruction instruction = { code->address + at, 1, .text = "(bad)" };
		ZydisDecodedInstruction decoded;
		ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
		char text[256];
		if (ZYAN_SUCCESS(zydis->decode(&zydis->decoder, code->bytes.items + at, code->bytes.count - at,
					       &decoded, operands)) &&
		    ZYAN_SUCCESS(printer->format(&printer->formatter, &decoded, operands, decoded.operand_count_visible,
						 text, sizeof(text), instruction.address, NULL))) {
			instruction.size = decoded.length;
			find_reference(&decoded, operands, &instruction);
			bool indirect = !instruction.flow && (decoded.mnemonic == ZYDIS_MNEMONIC_CALL ||
							      decoded.mnemonic == ZYDIS_MNEMONIC_JMP);
			usual.count = 0;
			text_as_is_usual(&usual, &decoded, text,
					 indirect && printer->formatter.style == ZYDIS_FORMATTER_STYLE_ATT);
			instruction.text = text_string(&usual);
		}
		TRY(instructions_add(out, instruction));
	}
	return usual.failed ? error_no_memory() : NULL;
}
#endif

struct stint_error *disassemble(const struct code *code, const struct disassembly_options *options,
				struct instructions *out)
{
#ifdef ZYDIS_LIBRARY
	struct zydis zydis = { 0 };
	struct printer printer;
	if (!options->objdump && (code->machine == EM_X86_64 || code->machine == EM_386) &&
	    zydis_load(&zydis, code->machine == EM_X86_64) && load_printer(options->intel, &printer))
		return disassemble_by_zydis(&zydis, &printer, code, out);
#endif
	return disassemble_by_objdump(code, options, out);
}
