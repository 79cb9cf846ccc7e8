/* Burns processor time under a known stack, built without frame pointers. Usage: stacks MODE MILLISECONDS [NUMBER]
 *
 * Every function stays a frame of its own, whatever the compiler: none is inlined, and no call is a jump. */
#define _GNU_SOURCE
#include <alloca.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define FRAME __attribute__((noinline, visibility("default")))
#define KEEP(value) __asm__ volatile("" : : "r"(value) : "memory")

// NOLINTBEGIN(misc-no-recursion,bugprone-signal-handler,cert-sig30-c,misc-use-internal-linkage)
static long milliseconds, number;

static inline __attribute__((always_inline)) int has_time(void)
{
	struct timespec now;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000 < milliseconds;
}

/// So short that most of its samples are in its prologue and epilogue.
FRAME void brief(void)
{
#ifdef __x86_64__
	__asm__ volatile("" : : : "rbx", "rbp", "r12", "r13", "r14", "r15");
#else
	__asm__ volatile("" : : : "x19", "x20", "x21", "x22", "x30");
#endif
}

/// Its frame has no fixed size, so its CFA is in the frame pointer, which brief() saves.
FRAME void spin(void)
{
	KEEP(alloca(16 + number % 16));
	do
		for (int i = 0; i < 200000; i++)
			brief();
	while (has_time());
}

/// Aligning its stack takes a DWARF expression, with gcc.
FRAME void mid(int a, int b, int c, int d, int e, int f, int on_stack)
{
	_Alignas(64) char aligned[64];
	KEEP(aligned);
	KEEP(alloca(16 + a % 16));
	spin();
	KEEP(on_stack);
}

FRAME void descend(long depth, size_t bytes)
{
	char *room = memset(alloca(bytes), 1, bytes);
	if (depth > 1)
		descend(depth - 1, bytes);
	else
		spin();
	KEEP(room);
}

FRAME void *in_thread(void *unused)
{
	spin();
	return NULL;
}

FRAME __attribute__((noreturn)) void never_returns(void)
{
	spin();
	_exit(0);
}

/// The address after its call is not its own.
FRAME void ends_with_call(void)
{
	never_returns();
}

FRAME void handler(int signal)
{
	spin();
	_exit(0);
}

/// The signal comes at its very first byte, where subtracting 1 would name another function.
FRAME __attribute__((noreturn)) void faults_at_once(void);
__asm__(".text\n"
	"nop\n"
	".globl faults_at_once\n"
	".type faults_at_once, %function\n"
	"faults_at_once:\n"
	".cfi_startproc\n"
	".long 0x00000b0f\n" // Undefined on both machines.
	".cfi_endproc\n"
	".size faults_at_once, . - faults_at_once\n");

FRAME void take_signal(int flags)
{
	stack_t own = { .ss_sp = malloc(1 << 16), .ss_size = 1 << 16 };
	sigaltstack(&own, NULL);
	sigaction(SIGILL, &(struct sigaction){ .sa_handler = handler, .sa_flags = flags }, NULL);
	faults_at_once();
}

FRAME void ask_time(void)
{
	struct timespec now;
	do
		for (int i = 0; i < 20000; i++)
			clock_gettime(CLOCK_MONOTONIC, &now);
	while (has_time());
}

static size_t no_length(const char *text)
{
	(void)text;
	return 0;
}

/// Some processors never stop at a jump that they foresaw, so the stub is reached by a call that they cannot foresee.
FRAME void call_library(void)
{
	size_t (*targets[])(const char *) = { no_length, no_length };
#ifdef __x86_64__
	__asm__("lea strlen@PLT(%%rip), %0" : "=r"(targets[1]));
#endif
	unsigned long long noise = 1;
	do
		for (int i = 0; i < 20000; i++) {
			noise = noise * 6364136223846793005 + 1;
			KEEP(targets[noise >> 63](""));
		}
	while (has_time());
}

/// Calls spin() from code that has no tables.
FRAME void run_generated(int keeps_frame_pointer)
{
#ifdef __x86_64__
	// push %rbp; mov %rsp, %rbp or xor %ebp, %ebp; call *%rdi; pop %rbp; ret
	const char *code =
		keeps_frame_pointer ? "\x55\x48\x89\xe5\xff\xd7\x5d\xc3" : "\x55\x48\x31\xed\xff\xd7\x5d\xc3";
	void *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	((void (*)(void (*)(void)))memcpy(page, code, 8))(spin);
	KEEP(page);
#endif
}

int main(int argc, char **argv)
{
	const char *mode = argv[1];
	milliseconds = strtol(argv[2], NULL, 10);
	number = argc > 3 ? strtol(argv[3], NULL, 10) : 0;
	pthread_t thread;
	if (getenv("STACKS_WAIT") && (puts("ready"), fflush(stdout), getchar() == EOF))
		return 1;
	if (!strcmp(mode, "plain") || (!strcmp(mode, "fork") && !fork()))
		mid(argc, argc, argc, argc, argc, argc, argc);
	else if (!strcmp(mode, "fork"))
		wait(NULL);
	else if (!strcmp(mode, "deep"))
		descend(number, 16);
	else if (!strcmp(mode, "kilobytes"))
		descend(number, 960);
	else if (!strcmp(mode, "one-frame"))
		descend(1, (number << 10) + 16);
	else if (!strcmp(mode, "thread"))
		return pthread_create(&thread, NULL, in_thread, NULL) || pthread_join(thread, NULL);
	else if (!strcmp(mode, "last-call"))
		ends_with_call();
	else if (!strcmp(mode, "signal") || !strcmp(mode, "own-stack"))
		take_signal(*mode == 'o' ? SA_ONSTACK : 0);
	else if (!strcmp(mode, "vdso"))
		ask_time();
	else if (!strcmp(mode, "plt"))
		call_library();
	else if (!strcmp(mode, "generated"))
		run_generated((int)number);
	else
		return 2;
	return 0;
}
// NOLINTEND(misc-no-recursion,bugprone-signal-handler,cert-sig30-c,misc-use-internal-linkage)
