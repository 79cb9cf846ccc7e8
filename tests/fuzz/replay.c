// Runs a fuzz target on the files that it is given, in builds without libFuzzer.
#include "fuzz/input.h"

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++) {
		SCOPED(text) contents = { 0 };
		OWNED(stint_error) error = file_read_all(argv[i], SIZE_MAX / 2, &contents);
		// A copy of the exact size lets AddressSanitizer see a read past its end.
		AUTO_FREE uint8_t *bytes = error ? NULL : malloc(MAX(contents.count, 1));
		if (!bytes)
			return EXIT_FAILURE;
		LLVMFuzzerTestOneInput(memcpy(bytes, contents.items, contents.count), contents.count);
	}
	printf("%d replayed\n", argc - 1);
	return EXIT_SUCCESS;
}
