// Takes each word of a command line for one step of a workload. The word "serve" says "ready", then takes more steps
// from standard input, one a line, and answers each with "done".
#pragma once

#include <stdio.h>
#include <string.h>

static inline void take_steps(char **words, void (*step)(const char *))
{
	for (char line[64]; *words; words++) {
		if (strcmp(*words, "serve") != 0) {
			step(*words);
			continue;
		}
		setvbuf(stdout, NULL, _IOLBF, 0);
		for (puts("ready"); fgets(line, sizeof(line), stdin); puts("done"))
			step(line);
	}
}
