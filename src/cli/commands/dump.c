#include "cli/commands/dump.h"

#include "render/script/dump.h"

struct stint_error *dump_recording(const struct input_flags *input, const struct output_flags *output)
{
	OWNED(reader) reader = NULL;
	TRY(input_open_reader(input, &reader));
	SCOPED(census) census = { 0 };
	stdout_begin(output);
	return write_dump(reader, &census, STDOUT_FILENO);
}
