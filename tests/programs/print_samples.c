// Prints all that libstint's reader gives: a line for each sample, frame and note, with tabs between the fields.
// usage: print_samples RECORDING [FLAGS [SYMFS]]
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <stint/stint.h>

static const char *or_dash(const char *text)
{
	return text ? text : "-";
}

static void print_note(void *out, enum stint_note_level level, const char *message)
{
	fprintf(out, "%s\t%s\n", level == STINT_NOTE_WARNING ? "warning" : "info", message);
}

static void print_field(const struct stint_field *field)
{
	const uint64_t *numbers = field->kind == STINT_FIELD_ARRAY ? field->elements : &field->number;
	size_t count = field->kind == STINT_FIELD_NUMBER ? 1 : field->element_count;
	printf("\t%s=%s", field->name, field->kind == STINT_FIELD_STRING ? field->string : "");
	for (size_t i = 0; i < count; i++)
		printf(field->flags & STINT_FIELD_SIGNED ? "%s%" PRId64 : "%s%" PRIu64, i ? "," : "", numbers[i]);
}

static void print_cause(const struct stint_sample *sample)
{
	if (sample->object)
		printf("\ton=%u %" PRIu64 " %s", sample->object->kind, sample->object->number, sample->object->name);
	if (!sample->waker)
		return;
	printf("\twaker=%u %d/%d %s", sample->waker->kind, sample->waker->pid, sample->waker->tid, sample->waker->name);
	for (const struct stint_frame *frame = sample->waker->leaf; frame; frame = frame->caller)
		printf(" %s:%" PRIx64, or_dash(frame->file), frame->address);
}

int main(int argc, char **argv)
{
	const struct stint_reader_options options = { sizeof(options), argc > 2 ? strtoul(argv[2], NULL, 10) : 0,
						      argc > 3 ? argv[3] : NULL, print_note, stderr };
	struct stint_reader *reader;
	struct stint_error *error = stint_reader_open(argv[1], &options, &reader);
	const struct stint_sample *sample;
	while (!error && !(error = stint_reader_next(reader, &sample)) && sample) {
		printf("%s\t%d\t%d\t%d\t%" PRIu64 "\t%" PRIu64 "\t%s", or_dash(sample->thread_name), sample->pid,
		       sample->tid, sample->cpu, sample->time_ns, sample->period, sample->event);
		printf("\t%u\t%" PRIu64 "\t%" PRIu64 "\t%d\t%d", sample->state, sample->weight, sample->data_address,
		       sample->machine_pid, sample->vcpu);
		for (const struct stint_field *field = sample->fields; field; field = field->next)
			print_field(field);
		print_cause(sample);
		putchar('\n');
		for (const struct stint_frame *frame = sample->leaf; frame; frame = frame->caller)
			printf("\t%s\t%s\t%" PRIx64 "\t%u\t%s\t%u\n", or_dash(frame->function), or_dash(frame->file),
			       frame->address, frame->flags, or_dash(frame->source_file), frame->line);
	}
	stint_reader_close(reader);
	if (error)
		fprintf(stderr, "error\t%s\n", stint_error_message(error));
	return error != NULL;
}
