#include "probe/registers.h"

#include <stdio.h>
#include <string.h>

static const char *const on_x86_64[] = { "%ax", "%dx",	"%cx",	"%bx",	"%si",	"%di",	"%bp",	"%sp", "%r8",
					 "%r9", "%r10", "%r11", "%r12", "%r13", "%r14", "%r15", "%ip" };
static const char *const on_i386[] = { "%ax", "%cx", "%dx", "%bx", "%sp", "%bp", "%si", "%di", "%ip" };
static const char *const on_arm64[] = { "%x0",	"%x1",	"%x2",	"%x3",	"%x4",	"%x5",	"%x6",	"%x7",	"%x8",
					"%x9",	"%x10", "%x11", "%x12", "%x13", "%x14", "%x15", "%x16", "%x17",
					"%x18", "%x19", "%x20", "%x21", "%x22", "%x23", "%x24", "%x25", "%x26",
					"%x27", "%x28", "%x29", "%lr",	"%sp",	"%pc" };

const char *register_of_number(uint16_t machine, uint64_t number)
{
	if (machine == EM_X86_64)
		return number < COUNT_OF(on_x86_64) ? on_x86_64[number] : NULL;
	if (machine == EM_386)
		return number < COUNT_OF(on_i386) ? on_i386[number] : NULL;
	return machine == EM_AARCH64 && number < COUNT_OF(on_arm64) ? on_arm64[number] : NULL;
}

static bool spells(const char *name, size_t length, const char *prefix, const char *stem, const char *suffix)
{
	char spelt[16];
	return (size_t)snprintf(spelt, sizeof(spelt), "%s%s%s", prefix, stem, suffix) == length &&
	       !strncasecmp(name, spelt, length);
}

static bool is_part_on_x86(const char *name, size_t length, const char *whole)
{
	static const char forms[][2][2] = {
		{ "r", "" }, { "e", "" }, { "", "d" }, { "", "w" }, { "", "b" }, { "", "l" }
	};
	for (size_t i = 0; i < COUNT_OF(forms); i++)
		if (spells(name, length, forms[i][0], whole, forms[i][1]))
			return true;
	return whole[1] == 'x' && spells(name, length, "", (char[]){ whole[0], '\0' }, "l");
}

const char *register_of_name(uint16_t machine, const char *name, size_t length)
{
	const char *known;
	for (size_t number = 0; (known = register_of_number(machine, number)); number++) {
		const char *whole = machine == EM_AARCH64 && !strcmp(known, "%lr") ? "x30" : known + 1;
		if (spells(name, length, "", known + 1, "") || spells(name, length, "", whole, "") ||
		    (machine == EM_AARCH64 ? *whole == 'x' && spells(name, length, "w", whole + 1, "")
					   : is_part_on_x86(name, length, whole)))
			return known;
	}
	return NULL;
}

const char *register_of_argument(uint16_t machine, size_t index)
{
	static const char *const in_order[] = { "%di", "%si", "%dx", "%cx", "%r8", "%r9" };
	if (machine == EM_AARCH64)
		return index < 8 ? on_arm64[index] : NULL;
	return machine == EM_X86_64 && index < COUNT_OF(in_order) ? in_order[index] : NULL;
}

struct stint_error *registers_check(uint16_t machine, const char *value)
{
	static const char *const others[] = { "flags", "cs", "ss", "orig_ax", "pstate", "x30" };
	const char *sign = strchr(value, '%');
	if (!sign || !register_of_number(machine, 0))
		return NULL;
	size_t length = strcspn(sign + 1, ")");
	const char *meant = register_of_name(machine, sign + 1, length);
	bool is_known = meant && strlen(meant) == length + 1 && !strncmp(meant, sign, length + 1);
	for (size_t i = 0; i < COUNT_OF(others); i++)
		is_known |= spells(sign + 1, length, "", others[i], "");
	if (is_known)
		return NULL;
	struct stint_error *error = error_new(STINT_ERROR_USAGE, "probes have no register %.*s", (int)length + 1, sign);
	if (meant)
		return error_cure(error, "Did you mean %s?", meant);
	return error_cure(error, "They are %s.",
			  machine == EM_AARCH64 ? "%x0 to %x29, %lr, %sp and %pc"
						: "%ax, %bx, %cx, %dx, %si, %di, %bp, %sp, %ip and %r8 to %r15");
}
