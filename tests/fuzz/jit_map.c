// Reads the input as perf-PID.map.
#include "binary/jit/jit_map.h"
#include "symbols.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	char path[32];
	AUTO_CLOSE int fd = file_with(bytes, size, path);
	SCOPED(symbols) symbols = { 0 };
	size_t bad_lines;
	OWNED(stint_error) error = jit_map_read(&(struct file_part){ fd, 0, size }, path, NULL, &symbols, &bad_lines);
	if (!error)
		check_symbols(&symbols);
	return 0;
}
