// Reads the input as kallsyms, and moves the kernel and a module.
#include "binary/kernel/kallsyms.h"
#include "symbols.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	char path[32];
	AUTO_CLOSE int fd = file_with(bytes, size, path);
	SCOPED(kallsyms) list = { 0 };
	OWNED(stint_error) error = kallsyms_read(path, NULL, &list);
	if (error)
		return 0;
	check_symbols(&list.core);
	SCOPED(symbols) core = { 0 }, module = { 0 };
	uint64_t shift = 0xffffffff81000000 - kallsyms_reference(&list, "_text");
	if (!(error = symbols_add_shifted(&core, &list.core, shift)) && !(error = symbols_seal(&core)))
		check_symbols(&core);
	if (error || !list.modules.count)
		return 0;
	const char *name = list.modules.items[0].module;
	shift = 0xffffffffc0000000 - kallsyms_module_start(&list, name);
	if (!(error = kallsyms_module_symbols(&list, name, shift, &module)))
		check_symbols(&module);
	return 0;
}
