#include "kernel/calls/syscall_sites.h"

#include "kernel/calls/calls.h"
#include "kernel/sleepers.h"

#include <asm/perf_regs.h>
#include <errno.h>

enum {
	MOST_SITES = 1 << 14
};

static uint64_t register_value(const struct registers *registers, unsigned number)
{
	size_t place = __builtin_popcountll(registers->mask & (BIT(number) - 1));
	return registers->mask & BIT(number) && place < registers->values.count ? word_at(registers->values, place) : 0;
}

#ifdef __x86_64__
static const unsigned argument_registers[] = { PERF_REG_X86_DI, PERF_REG_X86_SI, PERF_REG_X86_DX };

/// The two instructions before PC must be `mov $NUMBER, %eax` and `syscall`.
static int64_t call_before(pid_t pid, uint64_t pc)
{
	uint8_t code[7];
	if (!read_foreign_memory(pid, pc - sizeof(code), code, sizeof(code)))
		return -1;
	return code[0] == 0xb8 && code[5] == 0x0f && code[6] == 0x05 ? (int64_t)load_u32(code + 1) : -1;
}

static int64_t call_of(struct syscall_sites *sites, pid_t pid, const struct registers *registers)
{
	uint64_t pc = register_value(registers, PERF_REG_X86_IP);
	// The kernel keeps this there for as long as a call lasts.
	if (register_value(registers, PERF_REG_X86_AX) != (uint64_t)-ENOSYS)
		return -1;
	size_t known = sites->count;
	struct syscall_site *site = SET_ADD(sites, { pid, pc });
	if (site && sites->count > known)
		site->call = call_before(pid, pc);
	return site ? site->call : -1;
}
#elif defined(__aarch64__)
static const unsigned argument_registers[] = { PERF_REG_ARM64_X0, PERF_REG_ARM64_X1, PERF_REG_ARM64_X2 };

static int64_t call_of(struct syscall_sites *sites, pid_t pid, const struct registers *registers)
{
	const uint32_t supervisor_call = 0xd4000001;
	uint64_t pc = register_value(registers, PERF_REG_ARM64_PC);
	size_t known = sites->count;
	struct syscall_site *site = SET_ADD(sites, { pid, pc });
	uint32_t code;
	if (site && sites->count > known)
		site->call = read_foreign_memory(pid, pc - sizeof(code), &code, sizeof(code)) && code == supervisor_call
				     ? 0
				     : -1;
	return site && !site->call ? (int64_t)register_value(registers, PERF_REG_ARM64_X8) : -1;
}
#else
static const unsigned argument_registers[3];

static int64_t call_of(struct syscall_sites *sites, pid_t pid, const struct registers *registers)
{
	return -1;
}
#endif

struct wait_object object_of_registers(struct syscall_sites *sites, pid_t pid, const struct registers *registers)
{
	if (sites->count >= MOST_SITES)
		SET_CLEAR(sites);
	enum call_shape shape =
		registers->abi == PERF_SAMPLE_REGS_ABI_64 ? call_shape(call_of(sites, pid, registers)) : SHAPE_PLAIN;
	if (shape == SHAPE_SLEEP || shape == SHAPE_CLOCK_SLEEP)
		return (struct wait_object){ OBJECT_TIMER };
	if (shape != SHAPE_FUTEX || may_be_join(register_value(registers, argument_registers[1]),
						register_value(registers, argument_registers[2])))
		return (struct wait_object){ OBJECT_UNKNOWN };
	return (struct wait_object){ OBJECT_LOCK, register_value(registers, argument_registers[0]) };
}
