#include "binary/cfi/cfi_gaps.h"

enum {
	/// The dynamic loader's entry code is the longest, at some 70 bytes.
	MOST_ENTRY_BYTES = 128,
	MOST_VDSO_BYTES = 64 << 10,
	/// In struct rt_sigframe: siginfo, the ucontext up to its machine context, and the fault address.
	ARM64_SAVED_REGISTERS = 128 + 176 + 8,
};

/// mov x8, #__NR_rt_sigreturn; svc #0
#define ARM64_SIGNAL_RETURN 0xd4000001d2801168ULL

static const struct cfi_row root = { .is_root = true };

// A stub only jumps, so the caller's return address is where the call put it. Once, while it binds lazily, it has
// pushed words that are not addresses of code, and that stack is marked as cut.
static const struct cfi_rule x86_64_return_address = { CFI_AT_OFFSET, X86_64_PC, .operand = -8 };
static const struct cfi_row x86_64_stub = { .return_register = X86_64_PC,
					    .rule_count = 1,
					    .cfa = { CFI_IS_OFFSET, X86_64_STACK_POINTER, .operand = 8 },
					    .rules = &x86_64_return_address };
static const struct cfi_rule i386_return_address = { CFI_AT_OFFSET, I386_PC, .operand = -4 };
static const struct cfi_row i386_stub = { .return_register = I386_PC,
					  .rule_count = 1,
					  .cfa = { CFI_IS_OFFSET, I386_STACK_POINTER, .operand = 4 },
					  .rules = &i386_return_address };
static const struct cfi_row arm64_stub = { .return_register = ARM64_LINK_REGISTER,
					   .cfa = { CFI_IS_OFFSET, ARM64_STACK_POINTER } };

#define SAVED(number)                                          \
	{                                                      \
		CFI_AT_OFFSET, number, .operand = 8 * (number) \
	}
#define SAVED_4(first) SAVED(first), SAVED((first) + 1), SAVED((first) + 2), SAVED((first) + 3)
#define SAVED_16(first) SAVED_4(first), SAVED_4((first) + 4), SAVED_4((first) + 8), SAVED_4((first) + 12)

static const struct cfi_rule arm64_saved[] = { SAVED_16(0), SAVED_16(16), SAVED(ARM64_PC) };
static const struct cfi_row arm64_signal_return = {
	.return_register = ARM64_PC,
	.rule_count = COUNT_OF(arm64_saved),
	.is_signal = true,
	.cfa = { CFI_IS_OFFSET, ARM64_STACK_POINTER, .operand = ARM64_SAVED_REGISTERS },
	.rules = arm64_saved,
};

/// Old kernels describe it in a way that skips the interrupted function, and new ones not at all.
static struct cfi_gap find_arm64_signal_return(const struct elf_file *elf)
{
	for (size_t i = 0; i < elf->segment_count; i++) {
		const struct elf_segment *segment = &elf->segments[i];
		struct elf_section where = { .offset = segment->offset, .size = segment->file_size };
		AUTO_FREE char *code = NULL;
		if (segment->type == PT_LOAD && segment->flags & PF_X && where.size <= MOST_VDSO_BYTES)
			stint_error_free(elf_read_section(elf, &where, &code));
		for (size_t at = 0; code && at + sizeof(uint64_t) <= where.size; at += sizeof(uint32_t))
			// A return address is looked up a byte early.
			if (load_u64(code + at) == ARM64_SIGNAL_RETURN)
				return (struct cfi_gap){ segment->address + at - 1, 1 + sizeof(uint64_t),
							 &arm64_signal_return };
	}
	return (struct cfi_gap){ 0 };
}

void cfi_gaps_find(const struct elf_file *elf, const struct cfi_table *table, const struct binary_identity *identity,
		   struct cfi_gaps *gaps)
{
	static const char stub_sections[][12] = { ".plt", ".plt.sec", ".plt.got", ".iplt" };
	const struct cfi_row *stub = elf->machine == EM_X86_64 ? &x86_64_stub
				     : elf->machine == EM_386  ? &i386_stub
							       : &arm64_stub;
	for (size_t i = 0; i < COUNT_OF(stub_sections); i++) {
		const struct elf_section *section = elf_section_named(elf, stub_sections[i]);
		if (section)
			gaps->items[gaps->count++] = (struct cfi_gap){ section->address, section->size, stub };
	}
	if (identity->kind == BINARY_VDSO && elf->machine == EM_AARCH64)
		gaps->signal_return = find_arm64_signal_return(elf);

	// A library's entry point is often just the start of its code, while a program needs no other to run it.
	// The loader is known by the path that was mapped, since the file may be a copy in a cache or an archive.
	bool is_program = elf->type == ET_EXEC || elf_segment_of_type(elf, PT_INTERP) || strstr(identity->path, "/ld-");
	if (is_program && elf->entry && !cfi_table_row(table, elf->entry)) {
		uint64_t size = cfi_table_next_function(table, elf->entry) - elf->entry;
		gaps->items[gaps->count++] = (struct cfi_gap){ elf->entry, MIN(size, MOST_ENTRY_BYTES), &root };
	}
}
