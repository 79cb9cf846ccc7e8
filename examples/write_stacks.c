// Turns folded stacks, as many profilers print them ("main;work;leaf NANOSECONDS"), into a recording.
// cc write_stacks.c $(pkg-config --cflags --libs libstint) && ./a.out perf.data <stacks.txt
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <stint/stint.h>
#include <string.h>

enum {
	MOST_FRAMES = 1000
};

static void check(struct stint_error *error)
{
	if (error) {
		fprintf(stderr, "%s\n", stint_error_message(error));
		exit(1);
	}
}

/// Fills FRAMES from its end, since a sample has the innermost first. Gives 0 if the line is not a stack and a number.
static size_t split(char *line, const char *frames[MOST_FRAMES], uint64_t *period)
{
	char *space = strrchr(line, ' '), *end;
	if (!space || !isdigit((unsigned char)space[1]) || !(*period = strtoull(space + 1, &end, 10)) || *end)
		return 0;
	while (space > line && space[-1] == ' ')
		space--;
	*space = '\0';
	size_t depth = 0;
	while (line && depth < MOST_FRAMES)
		frames[MOST_FRAMES - ++depth] = strsep(&line, ";");
	return line ? 0 : depth;
}

int main(int argc, char **argv)
{
	struct stint_writer *writer;
	check(stint_writer_open(argc > 1 ? argv[1] : "perf.data", NULL, &writer));
	struct stint_new_sample sample = { .size = sizeof(sample), .pid = 1, .thread_name = "folded" };
	char *line = NULL;
	size_t capacity = 0;
	for (int number = 1; getline(&line, &capacity, stdin) > 0; number++) {
		for (char *end = strchr(line, '\0'); end > line && isspace((unsigned char)end[-1]);)
			*--end = '\0';
		if (!*line)
			continue;
		const char *frames[MOST_FRAMES];
		if (!(sample.depth = split(line + strspn(line, " \t"), frames, &sample.period))) {
			fprintf(stderr, "line %d is not up to %d frames and a positive number\n", number, MOST_FRAMES);
			exit(1);
		}
		sample.functions = frames + MOST_FRAMES - sample.depth;
		sample.time_ns += sample.period;
		check(stint_writer_add_sample(writer, &sample));
	}
	free(line);
	check(stint_writer_close(writer));
	return 0;
}
