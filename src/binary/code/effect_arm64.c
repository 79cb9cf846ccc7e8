// Instructions are told apart by the fixed bits of their encodings. In most fields register 31 is zero, and in an
// address or a sum with a constant it is the stack pointer.
#include "binary/code/effect.h"

enum {
	ZERO = 31,
	WORD = sizeof(uint64_t)
};

static uint32_t field(uint32_t instruction, unsigned first, unsigned bits)
{
	return instruction >> first & (BIT(bits) - 1);
}

static int32_t signed_field(uint32_t instruction, unsigned first, unsigned bits)
{
	return (int32_t)(instruction << (32 - first - bits)) >> (32 - bits);
}

static void clobber(struct effect *effect, uint8_t number)
{
	effect->clobbered |= number == ZERO ? 0 : BIT(number);
}

static void decode_branch(uint32_t instruction, uint64_t offset, struct effect *effect)
{
	int64_t distance = 0;
	if ((instruction & 0x7c000000) == 0x14000000) { // b, bl
		effect->flow = instruction >> 31 ? CALLS : JUMPS;
		distance = signed_field(instruction, 0, 26);
	} else if ((instruction & 0xff000000) == 0x54000000 || (instruction & 0x7e000000) == 0x34000000) { // b.eq, cbz
		effect->flow = BRANCHES;
		distance = signed_field(instruction, 5, 19);
	} else if ((instruction & 0x7e000000) == 0x36000000) { // tbz
		effect->flow = BRANCHES;
		distance = signed_field(instruction, 5, 14);
	} else if ((instruction & 0xfe000000) == 0xd6000000) { // br, blr and ret, plain or authenticated
		uint32_t kind = field(instruction, 21, 3), link = field(instruction, 5, 5);
		bool returns = kind == 2 || (!kind && link == ARM64_LINK_REGISTER);
		effect->flow = returns ? RETURNS : kind == 1 ? CALLS_ANYWHERE : JUMPS_ANYWHERE;
		if (returns && link != ZERO)
			effect_add(effect, MOVE_ADD, ARM64_LINK_REGISTER, link, 0);
	} else if ((instruction & 0xff000000) == 0xd4000000) { // svc, brk
		effect->flow = (instruction & 0xffe0001f) == 0xd4000001 ? CALLS_KERNEL : TRAPS;
	} else if ((instruction & 0xffe00000) == 0xd5200000) { // mrs
		clobber(effect, field(instruction, 0, 5));
	}
	effect->target = offset + distance * sizeof(uint32_t);
}

static void transfer(struct effect *effect, bool loads, bool is_word, uint8_t value, uint8_t base, int32_t offset)
{
	if (!loads)
		effect_add(effect, MOVE_STORE, is_word && value != ZERO ? value : NO_REGISTER, base, offset);
	else if (is_word && value != ZERO)
		effect_add(effect, MOVE_LOAD, value, base, offset);
	else
		clobber(effect, value);
}

static void decode_memory(uint32_t instruction, struct effect *effect)
{
	enum {
		STEPS_AFTER = 1,
		STEPS_BEFORE = 3
	};
	uint8_t value = field(instruction, 0, 5), base = field(instruction, 5, 5), second = field(instruction, 10, 5);
	bool is_vector = field(instruction, 26, 1);
	uint32_t size = instruction >> 30, mode = 0;
	int32_t offset = 0;
	if ((instruction & 0x3a000000) == 0x28000000) { // ldp, stp
		bool loads = field(instruction, 22, 1);
		mode = field(instruction, 23, 2);
		offset = signed_field(instruction, 15, 7) * (4 << (is_vector ? size : size / 2));
		int32_t at = mode == STEPS_AFTER ? 0 : offset;
		if (!is_vector) {
			transfer(effect, loads, size == 2, second, base, at + WORD);
			transfer(effect, loads, size == 2 && second != base, value, base, at);
		}
	} else if ((instruction & 0x3b000000) == 0x39000000 || (instruction & 0x3b200000) == 0x38000000) { // ldr, str
		bool is_scaled = field(instruction, 24, 1);
		uint32_t kind = field(instruction, 22, 2);
		mode = is_scaled ? 0 : field(instruction, 10, 2);
		offset = is_scaled ? (int32_t)(field(instruction, 10, 12) << size) : signed_field(instruction, 12, 9);
		if (!is_vector && !(size == 3 && kind == 2)) // prfm
			transfer(effect, kind, size == 3, value, base, mode == STEPS_AFTER ? 0 : offset);
	} else if ((instruction & 0xbf800000) == 0x0c800000 && field(instruction, 16, 5) == ZERO) { // ld1, st1
		static const uint8_t vectors[16] = { 4, 0, 4, 0, 3, 0, 3, 1, 2, 0, 2 };
		mode = STEPS_AFTER;
		offset = vectors[field(instruction, 12, 4)] * (WORD << size);
	} else if ((instruction & 0xbe800000) == 0x0c800000) {
		effect->clobbered |= BIT(base);
	} else if (!is_vector && (instruction & 0x3fe00c00) != 0x38200800) { // All but str with an index may load.
		clobber(effect, value);
	}
	if (mode == STEPS_AFTER || mode == STEPS_BEFORE)
		effect_add(effect, MOVE_ADD, base, base, offset);
}

static void decode_arithmetic(uint32_t instruction, struct effect *effect)
{
	uint8_t value = field(instruction, 0, 5), base = field(instruction, 5, 5), other = field(instruction, 16, 5);
	if ((instruction & 0xbf800000) == 0x91000000) { // add, sub
		int32_t amount = (int32_t)field(instruction, 10, 12) << 12 * field(instruction, 22, 1);
		effect_add(effect, MOVE_ADD, value, base, field(instruction, 30, 1) ? -amount : amount);
	} else if ((instruction & 0xffe0ffe0) == 0xaa0003e0 && value != ZERO && other != ZERO) { // mov
		effect_add(effect, MOVE_ADD, value, other, 0);
	} else if ((instruction & 0x7fe00000) == 0x52800000 && value != ZERO) { // movz
		effect_add(effect, MOVE_CONSTANT, value, 0, (int32_t)field(instruction, 5, 16));
	} else if ((instruction & 0x3fe00000) == 0x0b200000 ||
		   ((instruction & 0x1f800000) == 0x12000000 && field(instruction, 29, 2) != 3)) {
		// A sum of registers, and a mask, can go to the stack pointer.
		effect->clobbered |= BIT(value);
	} else if ((instruction & 0x1fe00000) != 0x1a400000) { // ccmp has flags there.
		clobber(effect, value);
	}
}

void effect_on_arm64(uint32_t instruction, uint64_t offset, struct effect *effect)
{
	effect->size = sizeof(instruction);
	if (!field(instruction, 16, 16)) // udf
		effect->flow = TRAPS;
	else if ((instruction & 0x1c000000) == 0x14000000)
		decode_branch(instruction, offset, effect);
	else if ((instruction & 0x0a000000) == 0x08000000)
		decode_memory(instruction, effect);
	else if ((instruction & 0x1c000000) == 0x10000000 || (instruction & 0x0e000000) == 0x0a000000)
		decode_arithmetic(instruction, effect);
	else if ((instruction & 0xffa0f800) == 0x04205000) // addvl, addpl
		effect->clobbered |= BIT(field(instruction, 0, 5));
}
