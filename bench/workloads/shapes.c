// Programs of the shapes that break profilers. Usage: shapes processes|mappings|jit COUNT
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
	PAGE = 4096,
	FUNCTION_BYTES = 64,
	TURNS = 30000
};

typedef uint64_t spinner(uint64_t turns);

// It refers to nothing outside itself, so it runs from any copy.
static __attribute__((noinline, aligned(FUNCTION_BYTES))) uint64_t spin(uint64_t turns)
{
	uint64_t value = turns;
	while (turns--)
		value = value * value + 1;
	return value;
}

extern const char __executable_start[]; // NOLINT(bugprone-reserved-identifier): the linker's name

static int start_processes(long count)
{
	while (count--) {
		pid_t child = vfork(); // NOLINT(clang-analyzer-security.insecureAPI.vfork)
		if (!child) {
			execl("/proc/self/exe", "short", "processes", "0", NULL);
			_exit(1);
		}
		if (child < 0 || waitpid(child, NULL, 0) < 0)
			return 1;
	}
	return 0;
}

static int map_self(long count)
{
	size_t offset = (const char *)spin - __executable_start;
	int fd = open("/proc/self/exe", O_RDONLY);
	while (count--) {
		char *page = mmap(NULL, PAGE, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, (off_t)(offset - offset % PAGE));
		if (page == MAP_FAILED)
			return 1;
		((spinner *)(page + offset % PAGE))(TURNS);
	}
	return 0;
}

static int generate_code(long count)
{
	char path[32];
	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
	char *code = mmap(NULL, count * FUNCTION_BYTES, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS,
			  -1, 0);
	FILE *map = code == MAP_FAILED ? NULL : fopen(path, "w");
	if (!map)
		return 1;
	for (long i = 0; i < count; i++) {
		// A JIT fills the holes of its heap, so its map is in no order.
		char *function = memcpy(code + i * 7919 % count * FUNCTION_BYTES, (const void *)spin, FUNCTION_BYTES);
		__builtin___clear_cache(function, function + FUNCTION_BYTES);
		fprintf(map, "%lx %x JS:*handler%ld /app/module%ld.js\n", (unsigned long)function, FUNCTION_BYTES, i,
			i / 50);
	}
	for (long i = 0; i < count; i++)
		((spinner *)(code + i * FUNCTION_BYTES))(TURNS);
	return fclose(map) != 0;
}

int main(int argc, char **argv)
{
	if (argc != 3)
		return 2;
	long count = strtol(argv[2], NULL, 10);
	return (!strcmp(argv[1], "processes") ? start_processes
		: !strcmp(argv[1], "jit")     ? generate_code
					      : map_self)(count);
}
