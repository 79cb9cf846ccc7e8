/* A workload for `top`. It says that it is ready, and then takes commands, one a line, and answers each:
 *   early | late   burns 150 ms in the function of that name
 *   touch          makes exactly 1000 page faults in touch()
 *   name HEX       renames its thread */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

enum {
	BURN_MS = 150,
	PAGES = 1000
};

__attribute__((always_inline)) static inline void burn(void)
{
	for (clock_t end = clock() + BURN_MS * (CLOCKS_PER_SEC / 1000); clock() < end;)
		for (volatile int i = 0; i < 200000; i++)
			;
}

void early(void)
{
	burn();
}

void late(void)
{
	burn();
}

void touch(volatile char *memory, size_t page)
{
	for (size_t i = 0; i < PAGES; i++)
		memory[i * page] = 1;
}

static void rename_thread(const char *hex)
{
	char name[16] = { 0 };
	for (size_t i = 0; i + 1 < sizeof(name) && hex[2 * i] != '\n'; i++)
		name[i] = (char)strtol((char[]){ hex[2 * i], hex[2 * i + 1], 0 }, NULL, 16);
	prctl(PR_SET_NAME, name);
}

int main(void)
{
	size_t page = sysconf(_SC_PAGESIZE);
	char *memory = mmap(NULL, PAGES * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (memory == MAP_FAILED)
		return 1;
	madvise(memory, PAGES * page, MADV_NOHUGEPAGE);
	for (char line[64]; write(STDOUT_FILENO, "ready\n", 6) > 0 && fgets(line, sizeof(line), stdin);) {
		if (!strcmp(line, "early\n"))
			early();
		else if (!strcmp(line, "late\n"))
			late();
		else if (!strcmp(line, "touch\n"))
			touch(memory, page);
		else
			rename_thread(line + strlen("name "));
	}
	return 0;
}
