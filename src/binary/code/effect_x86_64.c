#include "binary/code/effect.h"

#ifdef ZYDIS_LIBRARY
enum {
	SP = X86_64_STACK_POINTER,
	WORD = sizeof(uint64_t)
};

static uint8_t number_of(ZydisRegister name)
{
	static const uint8_t numbers[] = { 0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15 };
	return name >= ZYDIS_REGISTER_RAX && name <= ZYDIS_REGISTER_R15 ? numbers[name - ZYDIS_REGISTER_RAX]
									: NO_REGISTER;
}

/// The register of which this is the whole or a part.
static uint8_t holder_of(ZydisRegister name)
{
	enum {
		HIGH_BYTES = 4
	};
	// AH to BH come between BL and SPL.
	if (name >= ZYDIS_REGISTER_AL && name <= ZYDIS_REGISTER_R15B)
		return number_of(ZYDIS_REGISTER_RAX + name - ZYDIS_REGISTER_AL -
				 (name >= ZYDIS_REGISTER_AH ? HIGH_BYTES : 0));
	if (name >= ZYDIS_REGISTER_AX && name <= ZYDIS_REGISTER_R15W)
		return number_of(ZYDIS_REGISTER_RAX + name - ZYDIS_REGISTER_AX);
	if (name >= ZYDIS_REGISTER_EAX && name <= ZYDIS_REGISTER_R15D)
		return number_of(ZYDIS_REGISTER_RAX + name - ZYDIS_REGISTER_EAX);
	return number_of(name);
}

static uint8_t register_in(const ZydisDecodedOperand *operand)
{
	return operand->type == ZYDIS_OPERAND_TYPE_REGISTER ? number_of(operand->reg.value) : NO_REGISTER;
}

/// Of an address that is a register and a constant.
static uint8_t base_in(const ZydisDecodedOperand *operand)
{
	return operand->type == ZYDIS_OPERAND_TYPE_MEMORY && operand->mem.index == ZYDIS_REGISTER_NONE
		       ? number_of(operand->mem.base)
		       : NO_REGISTER;
}

static bool reaches_data(const ZydisDecodedOperand *operand)
{
	return operand->type == ZYDIS_OPERAND_TYPE_MEMORY && operand->mem.type != ZYDIS_MEMOP_TYPE_AGEN &&
	       operand->mem.base != ZYDIS_REGISTER_RSP && operand->mem.segment != ZYDIS_REGISTER_FS;
}

static void add_pop(struct effect *effect, uint8_t value)
{
	if (value != NO_REGISTER)
		effect_add(effect, MOVE_LOAD, value, SP, 0);
	if (value != SP)
		effect_add(effect, MOVE_ADD, SP, SP, WORD);
}

static void add_copy(struct effect *effect, const ZydisDecodedOperand *to, const ZydisDecodedOperand *from)
{
	if (register_in(to) != NO_REGISTER && register_in(from) != NO_REGISTER)
		effect_add(effect, MOVE_ADD, register_in(to), register_in(from), 0);
	else if (register_in(to) != NO_REGISTER && base_in(from) != NO_REGISTER)
		effect_add(effect, MOVE_LOAD, register_in(to), base_in(from), (int32_t)from->mem.disp.value);
	else if (base_in(to) != NO_REGISTER)
		effect_add(effect, MOVE_STORE, register_in(from), base_in(to), (int32_t)to->mem.disp.value);
	else if (to->type == ZYDIS_OPERAND_TYPE_REGISTER && holder_of(to->reg.value) != NO_REGISTER && to->size >= 32 &&
		 from->type == ZYDIS_OPERAND_TYPE_IMMEDIATE && from->imm.value.u <= INT32_MAX)
		effect_add(effect, MOVE_CONSTANT, holder_of(to->reg.value), 0, (int32_t)from->imm.value.u);
}

static void add_moves(struct effect *effect, ZydisMnemonic mnemonic, const ZydisDecodedOperand *operands)
{
	uint8_t first = register_in(&operands[0]);
	switch (mnemonic) {
	case ZYDIS_MNEMONIC_PUSH:
	case ZYDIS_MNEMONIC_PUSHFQ:
		effect_add(effect, MOVE_STORE, mnemonic == ZYDIS_MNEMONIC_PUSH ? first : NO_REGISTER, SP, -WORD);
		effect_add(effect, MOVE_ADD, SP, SP, -WORD);
		break;
	case ZYDIS_MNEMONIC_POP:
	case ZYDIS_MNEMONIC_POPFQ:
		add_pop(effect, mnemonic == ZYDIS_MNEMONIC_POP ? first : NO_REGISTER);
		break;
	case ZYDIS_MNEMONIC_LEAVE:
		effect_add(effect, MOVE_ADD, SP, X86_64_FRAME_POINTER, 0);
		add_pop(effect, X86_64_FRAME_POINTER);
		break;
	case ZYDIS_MNEMONIC_MOV:
		add_copy(effect, &operands[0], &operands[1]);
		break;
	case ZYDIS_MNEMONIC_LEA:
		if (first != NO_REGISTER && base_in(&operands[1]) != NO_REGISTER)
			effect_add(effect, MOVE_ADD, first, base_in(&operands[1]), (int32_t)operands[1].mem.disp.value);
		break;
	case ZYDIS_MNEMONIC_ADD:
	case ZYDIS_MNEMONIC_SUB:
		if (first != NO_REGISTER && operands[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
			uint64_t amount = operands[1].imm.value.u;
			effect_add(effect, MOVE_ADD, first, first,
				   (int32_t)(mnemonic == ZYDIS_MNEMONIC_ADD ? amount : -amount));
		}
		break;
	default:
		break;
	}
}

static enum effect_flow flow_of(const ZydisDecodedInstruction *decoded, const ZydisDecodedOperand *first)
{
	bool is_direct = first->type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
	bool is_fixed = first->type == ZYDIS_OPERAND_TYPE_MEMORY && first->mem.base == ZYDIS_REGISTER_RIP;
	switch (decoded->mnemonic) {
	case ZYDIS_MNEMONIC_JMP:
		return is_direct ? JUMPS : is_fixed ? JUMPS_TO_FUNCTION : JUMPS_ANYWHERE;
	case ZYDIS_MNEMONIC_CALL:
		return is_direct ? CALLS : CALLS_ANYWHERE;
	case ZYDIS_MNEMONIC_SYSCALL:
		return CALLS_KERNEL;
	case ZYDIS_MNEMONIC_RET:
		return RETURNS;
	case ZYDIS_MNEMONIC_UD2:
	case ZYDIS_MNEMONIC_HLT:
	case ZYDIS_MNEMONIC_INT3:
		return TRAPS;
	default:
		return decoded->meta.category == ZYDIS_CATEGORY_COND_BR && is_direct ? BRANCHES : GOES_ON;
	}
}

bool effect_on_x86_64(struct effect_reader *reader, struct cursor code, uint64_t offset, struct effect *effect)
{
	struct zydis *zydis = &reader->zydis;
	ZydisDecodedInstruction decoded;
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
	operands[0].type = ZYDIS_OPERAND_TYPE_UNUSED;
	if (!(zydis->decode || zydis_load(zydis, true)) ||
	    !ZYAN_SUCCESS(zydis->decode(&zydis->decoder, code.at, cursor_left(&code), &decoded, operands)))
		return false;
	effect->size = decoded.length;
	effect->flow = flow_of(&decoded, &operands[0]);
	// Compilers put a nop of one byte after calls too.
	effect->is_padding = decoded.mnemonic == ZYDIS_MNEMONIC_INT3 ||
			     (decoded.mnemonic == ZYDIS_MNEMONIC_NOP && decoded.length > 1);
	if (effect->flow == BRANCHES || effect->flow == JUMPS || effect->flow == CALLS)
		effect->target = offset + decoded.length + operands[0].imm.value.u;
	if (effect->flow != GOES_ON && effect->flow != BRANCHES)
		return true;
	add_moves(effect, decoded.mnemonic, operands);
	for (size_t i = 0; i < decoded.operand_count && decoded.mnemonic != ZYDIS_MNEMONIC_NOP; i++)
		effect->reaches_data |= reaches_data(&operands[i]);
	for (size_t i = 0; i < decoded.operand_count && !effect->move_count; i++)
		if (operands[i].type == ZYDIS_OPERAND_TYPE_REGISTER &&
		    operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE &&
		    holder_of(operands[i].reg.value) != NO_REGISTER)
			effect->clobbered |= BIT(holder_of(operands[i].reg.value));
	return true;
}
#else
bool effect_on_x86_64(struct effect_reader *reader, struct cursor code, uint64_t offset, struct effect *effect)
{
	return false;
}
#endif
