// Runs a plug-in, and then another in its place while its parent, the recorder, is stopped. Each has one function.
// With an argument, it first makes that many mappings. Work is in page faults, so every count is exact.
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static void wait_until_stopped(pid_t pid)
{
	char path[64], status[512] = "";
	snprintf(path, sizeof(path), "/proc/%d/stat", pid);
	while (!strstr(status, ") T ")) {
		FILE *file = fopen(path, "r");
		if (!file || !fgets(status, sizeof(status), file))
			exit(1);
		fclose(file);
		usleep(1000);
	}
}

static void run(void *library, const char *name, int pages)
{
	size_t page = sysconf(_SC_PAGESIZE);
	char *memory = mmap(NULL, page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	void (*touch)(char *) = (void (*)(char *))dlsym(library, name);
	for (int i = 0; i < pages; i++) {
		touch(memory);
		madvise(memory, page, MADV_DONTNEED);
	}
	munmap(memory, page);
}

int main(int argc, char **argv)
{
	void *library = dlopen("./first.so", RTLD_NOW);
	kill(getppid(), SIGSTOP);
	wait_until_stopped(getppid());
	run(library, "in_first", 1000);
	for (long left = argc > 1 ? strtol(argv[1], NULL, 10) : 0; left; left--)
		munmap(mmap(NULL, 1, PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1);
	dlclose(library);
	library = dlopen("./second.so", RTLD_NOW);
	kill(getppid(), SIGCONT);
	// One round for each line of input.
	for (char line[8]; fgets(line, sizeof(line), stdin);)
		run(library, "in_second", 10);
	return 0;
}
