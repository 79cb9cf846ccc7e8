#include "cli/commands/dump.h"

#include "render/script/dump.h"

struct stint_error *dump_recordings(const struct input_flags *input, const struct output_flags *output,
				    char *const *paths, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		struct input_flags one = *input;
		one.path = paths[i];
		OWNED(reader) reader = NULL;
		TRY(input_open_reader(&one, &reader));
		if (!i)
			stdout_begin(output);
		SCOPED(census) census = { 0 };
		TRY(write_dump(reader, &census, STDOUT_FILENO));
	}
	return NULL;
}

struct stint_error *dump_recording(const struct input_flags *input, const struct output_flags *output)
{
	return dump_recordings(input, output, (char *[]){ (char *)input->path }, 1);
}
