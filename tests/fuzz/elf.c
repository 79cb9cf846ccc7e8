// Reads the input as a program, a debug file, a kernel and a module, packed or not.
#include "binary/elf/elf_symbols.h"
#include "binary/elf/unpack.h"
#include "symbols.h"

static void check_and_release(struct stint_error *error, struct symbols *symbols)
{
	if (!error)
		check_symbols(symbols);
	stint_error_free(error);
	symbols_release(symbols);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	OWNED(elf_file) elf = NULL;
	stint_error_free(elf_file_over(bytes, size, "input", &elf));
	if (!elf)
		stint_error_free(unpack_elf(bytes, size, "input", &elf));
	if (!elf)
		return 0;
	struct symbols symbols = { 0 };
	check_and_release(elf_symbols_of_program(elf, NULL, &symbols), &symbols);
	check_and_release(elf_symbols_of_program(NULL, elf, &symbols), &symbols);
	check_and_release(elf_symbols_of_kernel(elf, "main", 0xffffffff81000000, &symbols), &symbols);
	check_and_release(elf_symbols_of_module(elf, 0xffffffffc0000000, &symbols), &symbols);
	return 0;
}
