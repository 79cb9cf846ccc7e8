// Reads the input as a program, and unwinds made-up stacks through its tables, for both machines.
#include "binary/elf/elf_file.h"
#include "fuzz/input.h"
#include "unwind/unwinder.h"

#include <fcntl.h>

enum {
	SAMPLES = 64,
	STACK_WORDS = 128,
	REGISTERS = 33,
};

#define CODE_START 0x10000000ULL
#define STACK_START 0x7ff000000000ULL

static int open_input(void *fd, const struct binary_identity *identity)
{
	return fcntl(*(int *)fd, F_DUPFD_CLOEXEC, 0);
}

/// Half of the words lead into the code, and the others into the stack.
static void make_up(uint64_t *words, size_t count, const struct elf_section *code, uint64_t *seed)
{
	for (size_t i = 0; i < count; i++) {
		uint64_t chance = *seed = hash_mix(*seed, i + 1);
		words[i] = chance & 1 ? CODE_START + code->offset + (chance >> 8) % (code->size | 1)
				      : STACK_START + (chance >> 8) % STACK_WORDS * sizeof(*words);
	}
}

static void unwind_some(const struct space *space, const struct elf_section *code, bool is_arm64)
{
	static const struct recorded_event event;
	static struct unwinder unwinder;
	memset(&unwinder, 0, sizeof(unwinder));
	unwinder_set_machine(&unwinder, is_arm64 ? "arm64" : "x86_64");
	uint64_t stack[STACK_WORDS], registers[REGISTERS], seed = 1;
	const struct sample_extras extras = {
		.user_registers = { PERF_SAMPLE_REGS_ABI_64, BIT(REGISTERS) - 1, { (uint8_t *)registers, REGISTERS } },
		.user_stack = cursor_over(stack, sizeof(stack)),
	};
	for (size_t i = 0; i < SAMPLES; i++) {
		make_up(stack, STACK_WORDS, code, &seed);
		make_up(registers, REGISTERS, code, &seed);
		registers[is_arm64 ? 31 : 7] = STACK_START;
		registers[is_arm64 ? 32 : 8] = CODE_START + code->offset + code->size / SAMPLES * i + i % 16;
		// The stack stands in for the chain that the kernel walked, too.
		stack[0] = PERF_CONTEXT_USER;
		const struct sample sample = { .mode = PERF_RECORD_MISC_USER, .chain = { (uint8_t *)stack, i } };
		const struct sample_setting setting = { NULL, &event, &sample, space, 1 };
		struct words chain;
		OWNED(stint_error) error = unwind_copy(&unwinder, &setting, &extras, STACK_WHOLE, NULL, &chain);
		if (!error && chain.count < 2)
			abort();
	}
	unwinder_release(&unwinder);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	OWNED(elf_file) elf = NULL;
	stint_error_free(elf_file_over(bytes, size, "input", &elf));
	if (!elf)
		return 0;
	const struct elf_section *text = elf_section_named(elf, ".text"), whole = { .size = size };
	char path[32];
	AUTO_CLOSE int fd = file_with(bytes, size, path);
	OWNED(binaries) store = NULL;
	// No path in the input is to reach a real file.
	if (binaries_new(&(struct binary_search){ "/proc/self/fdinfo", .open_held = open_input, .holder = &fd },
			 &store))
		abort();
	struct binary *binary = binaries_get(store, &(struct binary_identity){ BINARY_FILE, "input" });
	struct space *space = space_new(NULL, 1, 0);
	if (!binary || !space || space_map(space, size, (struct mapping){ binary, CODE_START, CODE_START, 1 }))
		abort();
	unwind_some(space, text ? text : &whole, elf->machine == EM_AARCH64);
	space_let_go(space);
	return 0;
}
