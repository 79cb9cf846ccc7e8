// Prints each sample of a recording as a line of folded stacks: "main;work;leaf PERIOD".
// cc read_stacks.c $(pkg-config --cflags --libs libstint) && ./a.out perf.data
#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stint/stint.h>

/// Names come from outside, and may hold anything.
static void print_safely(const char *text, FILE *out)
{
	for (; *text; text++)
		fputc(iscntrl((unsigned char)*text) ? '?' : *text, out);
}

static void print_note(void *context, enum stint_note_level level, const char *message)
{
	print_safely(message, stderr);
	fputc('\n', stderr);
}

static void print_stack(const struct stint_frame *frame)
{
	if (frame->caller) {
		print_stack(frame->caller);
		putchar(';');
	}
	print_safely(frame->function ? frame->function : "[unknown]", stdout);
}

int main(int argc, char **argv)
{
	struct stint_reader_options options = { .size = sizeof(options), .on_note = print_note };
	struct stint_reader *reader;
	struct stint_error *error = stint_reader_open(argc > 1 ? argv[1] : "perf.data", &options, &reader);
	const struct stint_sample *sample;
	while (!error && !(error = stint_reader_next(reader, &sample)) && sample) {
		print_stack(sample->leaf);
		printf(" %" PRIu64 "\n", sample->period);
	}
	stint_reader_close(reader);
	if (!error)
		return 0;
	print_note(NULL, STINT_NOTE_WARNING, stint_error_message(error));
	stint_error_free(error);
	return 1;
}
