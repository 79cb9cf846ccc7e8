// Reads the input as a jitdump.
#include "binary/jit/jit_dump.h"
#include "symbols.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	char path[32];
	SCOPED(file_part) part = { file_with(bytes, size, path), 0, size };
	SCOPED(symbols) symbols = { 0 };
	SCOPED(jit_dump) dump = { 0 };
	OWNED(stint_error) error = jit_dump_read(&part, path, &symbols, &dump);
	if (error)
		return 0;
	check_symbols(&symbols);
	FOR_EACH(change, &dump) {
		bool in_order = change == dump.items || change[-1].time <= change->time;
		if (!in_order || (change->offset != CODE_GONE && !symbols_at(&symbols, change->offset)))
			abort();
	}
	return 0;
}
