/* A small JIT for x86-64. `generator MEMORY LIST [fork|protect|exec|'bare exec']` puts functions in that kind of
 * memory, lists them in a map or a jitdump, and calls spin() through them. Without arguments it waits for its child. */
#define _GNU_SOURCE
#include "recorder_seen.h"

#include <sched.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>

#define APART __attribute__((noinline))
#define WORD(n) (n) & 255, (n) >> 8 & 255, (n) >> 16 & 255, (n) >> 24 & 255
#define PAGE 4096

/* push %rbp; mov %rsp, %rbp; call *%rdi; pop %rbp; ret */
static const uint8_t with_pointer[] = { 0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3 };
/* sub $8, %rsp; call *%rdi; add $8, %rsp; ret */
static const uint8_t frameless[] = { 0x48, 0x83, 0xec, 8, 0xff, 0xd7, 0x48, 0x83, 0xc4, 8, 0xc3 };
/* The same, but for pop %rcx; pop %rcx; jmp *%rcx at its end, which only a table explains. */
static const uint8_t obscure[] = { 0x48, 0x83, 0xec, 8, 0xff, 0xd7, 0x59, 0x59, 0xff, 0xe1, 0xcc };
/* clang-format off */
static const uint8_t tables[] = {
	WORD(20), WORD(0), 1, 'z', 'R', 0, 1, 0x78, 16, 1, 0x1b, 0x0c, 7, 8, 0x90, 1, 0, 0,
	WORD(20), WORD(28), WORD(-48), WORD(11), 0, 0x44, 0x0e, 16, 0x43, 0x0e, 8, 0, WORD(0),
	1, 0x1b, 3, 0x3b, WORD(-56), WORD(1), WORD(-68), WORD(-28),
};
/* clang-format on */

static volatile long sink;
static const char *list;
static FILE *dump;
static char *writable, *runnable;
static int backing = -1;

static uint64_t now(clockid_t clock)
{
	struct timespec time;
	clock_gettime(clock, &time);
	return time.tv_sec * 1000000000ULL + time.tv_nsec;
}

APART void spin(void)
{
	for (uint64_t end = now(CLOCK_THREAD_CPUTIME_ID) + 30000000; now(CLOCK_THREAD_CPUTIME_ID) < end;)
		for (int i = 0; i < 200000; i++)
			sink += i;
}

APART void caller(int slot)
{
	((void (*)(void (*)(void)))(runnable + 64 * slot))(spin);
	sink++;
}

static void get_memory(const char *kind)
{
	if (!strcmp(kind, "anonymous")) {
		writable = runnable =
			mmap(0, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
		return;
	}
	backing = strstr(kind, "memfd") ? memfd_create("code", 0) : open("code", O_RDWR | O_CREAT, 0600);
	if (strstr(kind, "deleted"))
		unlink("code");
	if (ftruncate(backing, PAGE))
		_exit(9);
	writable = mmap(0, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, backing, 0);
	runnable = mmap(0, PAGE, PROT_READ | PROT_EXEC, strstr(kind, "private") ? MAP_PRIVATE : MAP_SHARED, backing, 0);
}

/* CPython 3.13.0 leaves the machine 0, and so does this for a table. */
static void open_dump(void)
{
	char path[32];
	sprintf(path, "jit-%d.dump", getpid());
	dump = fopen(path, "w+");
	if (mmap(0, PAGE, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(dump), 0) == MAP_FAILED)
		_exit(9);
	await_recorder();
	const uint32_t header[10] = { 0x4a695444, 1, sizeof(header), strcmp(list, "table") ? 62 : 0, 0, getpid() };
	fwrite(header, sizeof(header), 1, dump);
}

static void add_to_dump(const char *name, uintptr_t address, const uint8_t *code, size_t size)
{
	static uint64_t index;
	const uint64_t unwinding[] = { (40 + sizeof(tables)) << 32 | 4, now(CLOCK_MONOTONIC), sizeof(tables), 20, 0 };
	if (code == obscure) {
		fwrite(unwinding, sizeof(unwinding), 1, dump);
		fwrite(tables, sizeof(tables), 1, dump);
	}
	const uint64_t load[] = { (56 + strlen(name) + 1 + size) << 32,
				  now(CLOCK_MONOTONIC),
				  getpid() * 0x100000001ULL,
				  address,
				  address,
				  size,
				  ++index };
	fwrite(load, sizeof(load), 1, dump);
	fwrite(name, strlen(name) + 1, 1, dump);
	fwrite(code, size, 1, dump);
	fflush(dump);
}

static void generate(int slot, const char *name)
{
	const uint8_t *code = !strcmp(list, "map") ? with_pointer : !strcmp(list, "table") ? obscure : frameless;
	size_t size = code == with_pointer ? sizeof(with_pointer) : sizeof(frameless);
	uintptr_t address = (uintptr_t)runnable + 64 * slot;
	memcpy(writable + 64 * slot, code, size);
	if (dump) {
		add_to_dump(name, address, code, size);
		return;
	}
	char path[32];
	sprintf(path, "/tmp/perf-%d.map", getpid());
	FILE *map = fopen(path, "a");
	fprintf(map, "%lx %zx %s\n", address, size, name);
	fclose(map);
	printf("%s\n", path);
	fflush(stdout);
}

/* What follows goes into the first ring, or the last. */
static void use_ring(const cpu_set_t *allowed, int is_last)
{
	int cpu = is_last ? CPU_SETSIZE - 1 : 0;
	while (!CPU_ISSET(cpu, allowed))
		cpu += is_last ? -1 : 1;
	cpu_set_t one;
	CPU_ZERO(&one);
	CPU_SET(cpu, &one);
	sched_setaffinity(0, sizeof(one), &one);
}

/* Only the child returns, from both. */
static void become_child(const cpu_set_t *allowed, int in_last_ring)
{
	use_ring(allowed, in_last_ring);
	if (fork())
		_exit(wait(0) < 0);
}

/* The recorder meets the exec before the fork. */
static void become_child_of_other_program(const cpu_set_t *allowed)
{
	await_recorder();
	use_ring(allowed, 1);
	if (!fork())
		return;
	use_ring(allowed, 0);
	_exit(execl("/proc/self/exe", "generator", NULL));
}

int main(int argc, char **argv)
{
	if (argc == 1)
		return wait(0) < 0;
	list = argv[2];
	get_memory(argv[1]);
	if (strcmp(list, "map") != 0)
		open_dump();
	await_recorder();
	generate(0, "first");
	if (argc == 3) {
		caller(0);
		await_recorder();
		generate(0, "second");
		caller(0);
		return 0;
	}
	/* The recorder meets the second fork first. */
	cpu_set_t allowed;
	sched_getaffinity(0, sizeof(allowed), &allowed);
	become_child(&allowed, 1);
	if (!strcmp(argv[3], "protect"))
		mprotect(runnable, PAGE, PROT_READ | PROT_WRITE);
	if (strcmp(argv[3], "bare exec") != 0)
		generate(1, "childs");
	mprotect(runnable, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC);
	if (strstr(argv[3], "exec"))
		become_child_of_other_program(&allowed);
	else
		become_child(&allowed, 0);
	generate(2, "grandchilds");
	for (int slot = 0; slot < 3; slot++)
		if (runnable[64 * slot])
			caller(slot);
	return 0;
}
