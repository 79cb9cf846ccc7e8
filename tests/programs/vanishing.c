/* `vanishing HOW` spends its time in spin(), and its file or its library's meets that fate. */
#define _GNU_SOURCE
#include "recorder_seen.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <time.h>

static volatile long sink;

__attribute__((noinline)) void spin(void)
{
	for (clock_t end = clock() + CLOCKS_PER_SEC / 20; clock() < end;)
		for (int i = 0; i < 200000; i++)
			sink += i;
}

#ifndef LIBRARY
static int copy_to_memory(const char *path)
{
	int memory = memfd_create("copy", 0);
	sendfile(memory, open(path, O_RDONLY), NULL, 1 << 24);
	return memory;
}

int main(int argc, char **argv)
{
	char path[32] = "./library.so";
	void (*work)(void) = spin;
	if (!strcmp(argv[1], "memory-program"))
		fexecve(copy_to_memory(argv[0]), (char *[]){ argv[0], "run", NULL }, environ);
	if (!strcmp(argv[1], "deletes-itself"))
		unlink(argv[0]);
	if (!strcmp(argv[1], "memory-library"))
		sprintf(path, "/proc/self/fd/%d", copy_to_memory(path));
	if (!strcmp(argv[1], "deleted-library")) {
		/* It is gone before the recorder can hear of it. */
		int file = open(path, O_RDONLY);
		unlink(path);
		sprintf(path, "/proc/self/fd/%d", file);
	}
	if (strstr(argv[1], "library"))
		work = dlsym(dlopen(path, RTLD_NOW), "spin");
	if (!strcmp(argv[1], "deleted-library"))
		closefrom(3);
	await_recorder();
	work();
	return sink == 1;
}
#endif
