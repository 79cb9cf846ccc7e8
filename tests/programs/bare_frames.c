/* Work under code that has no unwind tables, and in fibres. Usage: bare_frames MODE MILLISECONDS
 * Every mode runs as main > outer > mid > the mode's function. */
#define _GNU_SOURCE
#include <alloca.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <ucontext.h>

#define APART __attribute__((noinline, noclone))
#define FUNCTION(name, code)                                                                              \
	void name(long, void (*)(long));                                                                  \
	__asm__(".text\n.globl " #name "\n.type " #name ", %function\n" #name ":\n" code "\n.size " #name \
		", . - " #name)

enum {
	ROUNDS = 1000000,
	FIBRE_BYTES = 1 << 15,
};

static volatile long sink;
static clock_t deadline;

#ifdef __x86_64__
#define LOOP "1: dec %rdi; jnz 1b\n"
FUNCTION(bare, LOOP "ret");
FUNCTION(pushes, "push %rbx; push %rbp; sub $40, %rsp; mov %rsp, %rbp\n" LOOP "add $40, %rsp; pop %rbp; pop %rbx; ret");
FUNCTION(realigns, "mov %rsp, %rax; sub $64, %rsp; and $-64, %rsp; mov %rax, 8(%rsp)\n" LOOP "mov 8(%rsp), %rsp; ret");
FUNCTION(calls, "push %r12; sub $16, %rsp; call *%rsi; add $16, %rsp; pop %r12; ret");
FUNCTION(hides_its_return, LOOP "lea 2f(%rip), %rax; jmp *%rax; 2: ret");
#else
#define LOOP "1: subs x0, x0, #1; b.ne 1b\n"
FUNCTION(bare, LOOP "ret");
FUNCTION(pushes, "stp x30, x29, [sp, #-32]!; sub sp, sp, #48; mov x29, #8; mov x30, #0\n" LOOP
		 "add sp, sp, #48; ldp x30, x29, [sp], #32; ret");
FUNCTION(realigns, "mov x9, sp; sub x10, x9, #64; and sp, x10, #-64; str x9, [sp, #8]\n" LOOP
		   "ldr x9, [sp, #8]; mov sp, x9; ret");
FUNCTION(calls, "str x30, [sp, #-32]!; blr x1; ldr x30, [sp], #32; ret");
FUNCTION(hides_its_return, LOOP "adr x9, 2f; br x9; 2: ret");
#endif

/// It needs no stack, so compilers give it no frame.
APART void spin(long rounds)
{
	while (rounds--)
		sink += rounds;
}

/// Its callers in the C library have no frame pointers.
static int compare(const void *a, const void *b)
{
	spin(ROUNDS);
	return (int)sink++;
}

static void (*volatile unknown)(void);

APART static void by_pointer(void)
{
	spin(ROUNDS);
	sink++;
}

APART void mid(const char *mode)
{
	for (int turns = 0; clock() < deadline;) {
		if (!strcmp(mode, "bare"))
			bare(ROUNDS, NULL);
		else if (!strcmp(mode, "pushes"))
			pushes(ROUNDS, NULL);
		else if (!strcmp(mode, "realigns"))
			realigns(ROUNDS, NULL);
		else if (!strcmp(mode, "calls"))
			calls(ROUNDS, spin);
		else if (!strcmp(mode, "hides_its_return"))
			hides_its_return(ROUNDS, NULL);
		else if (!strcmp(mode, "by_pointer"))
			(unknown = by_pointer, unknown)();
		else if (!strcmp(mode, "sort") || (!strcmp(mode, "sort-a-quarter") && ++turns % 4 == 0))
			qsort((int[2]){ 0 }, 2, sizeof(int), compare);
		else
			spin(ROUNDS);
	}
}

APART void outer(const char *mode)
{
	mid(mode);
	sink++;
}

APART void *begin(void *unused)
{
	outer("spin");
	sink++;
	return NULL;
}

int main(int argc, char **argv)
{
	static ucontext_t home, fibre;
	pthread_t thread;
	deadline = strtol(argv[2], NULL, 10) * (CLOCKS_PER_SEC / 1000);
	if (!strcmp(argv[1], "fibre")) {
		getcontext(&fibre);
		fibre.uc_stack = (stack_t){ .ss_sp = alloca(FIBRE_BYTES), .ss_size = FIBRE_BYTES };
		fibre.uc_link = &home;
		makecontext(&fibre, (void (*)(void))begin, 0);
		swapcontext(&home, &fibre);
	} else if (!strcmp(argv[1], "thread")) {
		pthread_create(&thread, NULL, begin, NULL);
		pthread_join(thread, NULL);
	} else if (!strcmp(argv[1], "main")) {
		while (clock() < deadline)
			spin(ROUNDS);
	} else {
		outer(argv[1]);
	}
	return 0;
}
