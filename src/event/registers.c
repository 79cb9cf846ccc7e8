#include "event/registers.h"

#include "base/words.h"

#include <strings.h>

#define TWICE(name) name, name

static const char *const x86[64] = {
	"AX",		"BX",		"CX",		"DX",		"SI",
	"DI",		"BP",		"SP",		"IP",		"FLAGS",
	"CS",		"SS",		"DS",		"ES",		"FS",
	"GS",		"R8",		"R9",		"R10",		"R11",
	"R12",		"R13",		"R14",		"R15",		[32] = TWICE("XMM0"),
	TWICE("XMM1"),	TWICE("XMM2"),	TWICE("XMM3"),	TWICE("XMM4"),	TWICE("XMM5"),
	TWICE("XMM6"),	TWICE("XMM7"),	TWICE("XMM8"),	TWICE("XMM9"),	TWICE("XMM10"),
	TWICE("XMM11"), TWICE("XMM12"), TWICE("XMM13"), TWICE("XMM14"), TWICE("XMM15"),
};
static const char *const arm64[64] = {
	"x0",  "x1",  "x2",  "x3",  "x4",  "x5",  "x6",	 "x7",	"x8",  "x9",	    "x10", "x11",
	"x12", "x13", "x14", "x15", "x16", "x17", "x18", "x19", "x20", "x21",	    "x22", "x23",
	"x24", "x25", "x26", "x27", "x28", "x29", "lr",	 "sp",	"pc",  [46] = "vg",
};
static const char *const arm[64] = {
	"r0", "r1", "r2", "r3", "r4", "r5", "r6", "r7", "r8", "r9", "r10", "fp", "ip", "sp", "lr", "pc",
};
static const char *const riscv[64] = {
	"pc", "ra", "sp", "gp", "tp", "t0", "t1", "t2", "s0", "s1", "a0",  "a1",  "a2", "a3", "a4", "a5",
	"a6", "a7", "s2", "s3", "s4", "s5", "s6", "s7", "s8", "s9", "s10", "s11", "t3", "t4", "t5", "t6",
};
static const char *const powerpc[64] = {
	"r0",	"r1",  "r2",  "r3",    "r4",   "r5",  "r6",    "r7",   "r8",	"r9",  "r10",	  "r11",
	"r12",	"r13", "r14", "r15",   "r16",  "r17", "r18",   "r19",  "r20",	"r21", "r22",	  "r23",
	"r24",	"r25", "r26", "r27",   "r28",  "r29", "r30",   "r31",  "nip",	"msr", "orig_r3", "ctr",
	"link", "xer", "ccr", "softe", "trap", "dar", "dsisr", "sier", "mmcra",
};
static const char *const unknown[64];

/// The first whose prefix fits is taken.
static const struct register_set {
	const char *prefix;
	const char *const *names;
	uint64_t general;
} architectures[] = {
	// The 64-bit kernel refuses DS, ES, FS and GS.
	{ "x86_64", x86, 0xff0fff },	   { "x86", x86, 0xffff },	    { "i386", x86, 0xffff },
	{ "i486", x86, 0xffff },	   { "i586", x86, 0xffff },	    { "i686", x86, 0xffff },
	{ "aarch64", arm64, BIT(33) - 1 }, { "arm64", arm64, BIT(33) - 1 }, { "arm", arm, BIT(16) - 1 },
	{ "riscv", riscv, BIT(32) - 1 },   { "ppc", powerpc, BIT(45) - 1 }, { "", unknown, 0 },
};

static const struct register_set *architecture_of(const char *machine)
{
	const struct register_set *architecture = architectures;
	while (!starts_with(machine ?: "", architecture->prefix))
		architecture++;
	return architecture;
}

const char *register_name(const char *machine, unsigned bit)
{
	return bit < 64 ? architecture_of(machine)->names[bit] : NULL;
}

uint64_t registers_general(const char *machine)
{
	return architecture_of(machine)->general;
}

static struct stint_error *add_register(const char *machine, const char *name, uint64_t *mask)
{
	const char *const *names = architecture_of(machine)->names;
	uint64_t found = 0;
	for (unsigned bit = 0; bit < 64; bit++)
		if (names[bit] && !strcasecmp(names[bit], name))
			found |= BIT(bit);
	*mask |= found;
	if (found)
		return NULL;
	SCOPED(text) valid = { 0 };
	registers_list(machine, registers_general(machine), &valid);
	return error_cure(error_new(STINT_ERROR_USAGE, "%s has no register '%s'", machine, name), "Choose from: %s",
			  text_string(&valid));
}

struct stint_error *registers_parse(const char *machine, const char *names, uint64_t *mask)
{
	AUTO_FREE char *copy = strdup(names);
	TRY_ALLOC(copy);
	*mask = 0;
	for (char *rest = copy; rest;)
		TRY(add_register(machine, trim(strsep(&rest, ",")), mask));
	return NULL;
}

void registers_list(const char *machine, uint64_t mask, struct text *out)
{
	const char *const *names = architecture_of(machine)->names;
	for (unsigned bit = 0; bit < 64; bit++)
		if (mask & BIT(bit) && names[bit] && !(bit && names[bit - 1] && !strcmp(names[bit - 1], names[bit])))
			text_format(out, "%s ", names[bit]);
}
