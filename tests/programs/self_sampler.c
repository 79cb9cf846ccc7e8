/* Linked into an arm64 program, it takes the samples that an emulator cannot: on each tick it writes the registers and
 * the stack to the file `snapshots`. It also sends the program's other signals back through the code in vdso.so. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <unistd.h>

#ifdef __aarch64__
#define VDSO_START 0x7000000000
#define SA_RESTORER 0x04000000

static int snapshots;
static char *top_of_stack;

/// x0 to x30, sp and pc, the size of the stack, and the stack.
static void tick(int signal, siginfo_t *info, void *context)
{
	const mcontext_t *machine = &((ucontext_t *)context)->uc_mcontext;
	uint64_t size = (uint64_t)top_of_stack - machine->sp;
	if (write(snapshots, machine->regs, 33 * sizeof(uint64_t)) < 0 || write(snapshots, &size, sizeof(size)) < 0 ||
	    write(snapshots, (void *)machine->sp, size) < 0)
		_exit(3);
}

int __wrap_sigaction(int signal, const struct sigaction *action, struct sigaction *old)
{
	uint64_t restorer = VDSO_START + strtoul(getenv("SIGNAL_RETURN"), NULL, 10);
	uint64_t raw[] = { (uint64_t)action->sa_handler, action->sa_flags | SA_RESTORER, restorer, 0 };
	return (int)syscall(SYS_rt_sigaction, signal, raw, NULL, sizeof(uint64_t));
}

__attribute__((constructor)) static void start_sampling(int argc, char **argv)
{
	top_of_stack = (char *)argv;
	snapshots = creat("snapshots", 0666);
	if (mmap((void *)VDSO_START, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_FIXED, open("vdso.so", O_RDONLY),
		 0) == MAP_FAILED)
		_exit(4);
	__wrap_sigaction(SIGPROF, &(struct sigaction){ .sa_sigaction = tick, .sa_flags = SA_SIGINFO | SA_RESTART },
			 NULL);
	setitimer(ITIMER_PROF, &(struct itimerval){ { 0, 1000 }, { 0, 1000 } }, NULL);
}
#endif
