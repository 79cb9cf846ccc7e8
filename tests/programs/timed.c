// Functions whose calls have known counts and least lengths. The first argument chooses the scene.
#include <pthread.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#define FUNCTION __attribute__((noipa))

enum {
	MS = 1000,
	REQUESTS = 1000,
	SLOW_ONE_IN = 200,
};

static volatile long sink;

static long cpu_us(void)
{
	struct timespec now;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * MS * MS + now.tv_nsec / MS;
}

__attribute__((always_inline)) static inline void work(long microseconds)
{
	for (long end = cpu_us() + microseconds; cpu_us() < end;)
		for (int i = 0; i < 3000; i++)
			sink++;
}

FUNCTION static void parse(void)
{
	work(30);
}

FUNCTION static void rebuild_index(void)
{
	work(105L * MS);
}

FUNCTION static void reload_settings(void)
{
	sink += usleep(200 * MS);
}

FUNCTION static void handle(int request, void (*cause)(void))
{
	parse();
	if (request % SLOW_ONE_IN == SLOW_ONE_IN - 1)
		cause();
	sink++;
}

static void *ask(void *socket)
{
	for (int request = 0, answer; request < REQUESTS; request++)
		if (write(*(int *)socket, &request, sizeof(request)) < 0 ||
		    read(*(int *)socket, &answer, sizeof(answer)) < 0)
			abort();
	close(*(int *)socket);
	return NULL;
}

static void serve(void (*cause)(void))
{
	int ends[2];
	pthread_t client;
	if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) || pthread_create(&client, NULL, ask, &ends[1]))
		abort();
	for (int request; read(ends[0], &request, sizeof(request)) > 0;) {
		handle(request, cause);
		sink += write(ends[0], &request, sizeof(request));
	}
	pthread_join(client, NULL);
}

/// A call of depth N takes at least N times 2 ms.
FUNCTION static void descend(int depth)
{
	usleep(2 * MS);
	if (depth > 1)
		descend(depth - 1);
	sink++;
}

static void *descend_in_thread(void *unused)
{
	descend(5);
	return NULL;
}

static void recurse(void)
{
	pthread_t threads[8];
	for (size_t i = 0; i < 8; i++)
		pthread_create(&threads[i], NULL, descend_in_thread, NULL);
	for (size_t i = 0; i < 8; i++)
		pthread_join(threads[i], NULL);
}

static jmp_buf escape;

FUNCTION static void attempt(int fails)
{
	if (fails)
		longjmp(escape, 1);
	sink++;
}

static long wall_ns(void)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * MS * MS * MS + now.tv_nsec;
}

/// It prints the longest that a call which returned can have taken.
static void jump(void)
{
	static long longest;
	while (sink < 10) {
		static int fails;
		long start = wall_ns();
		if (setjmp(escape)) {
			usleep(20 * MS);
			continue;
		}
		attempt(fails = !fails);
		long took = wall_ns() - start;
		longest = took > longest ? took : longest;
	}
	printf("%ld\n", longest);
}

static ucontext_t scheduler, fibres[3];

FUNCTION static void yield_once(ucontext_t *own)
{
	swapcontext(own, &scheduler);
	sink++;
}

static void run_fibre(int number)
{
	yield_once(&fibres[number]);
}

/// The calls end in the order in which they began, which no stack of calls would allow.
static void interleave(void)
{
	static char stacks[3][1 << 16];
	for (int i = 0; i < 3; i++) {
		getcontext(&fibres[i]);
		fibres[i].uc_stack = (stack_t){ .ss_sp = stacks[i], .ss_size = sizeof(stacks[i]) };
		fibres[i].uc_link = &scheduler;
		makecontext(&fibres[i], (void (*)(void))run_fibre, 1, i);
	}
	for (int turn = 0; turn < 6; turn++) {
		swapcontext(&scheduler, &fibres[turn % 3]);
		usleep(2 * MS);
	}
}

FUNCTION static void nap(void)
{
	sink += usleep(3 * MS);
}

FUNCTION static void jumps_within(void)
{
	nap();
}

FUNCTION static void jumps_out(void)
{
	usleep(3 * MS);
}

/// Its loop begins at its first instruction.
FUNCTION static void counts_down(volatile int *left)
{
	while (--*left)
		continue;
}

FUNCTION static void leave_each_way(void)
{
	jumps_within();
	jumps_out();
	nap();
	counts_down(&(int){ 5 });
	sink++;
}

static int links_of_recorder(void)
{
	int count = 0;
	for (int fd = 0; fd < 256; fd++) {
		char path[64], target[64] = "";
		snprintf(path, sizeof(path), "/proc/%d/fd/%d", getppid(), fd);
		count += readlink(path, target, sizeof(target) - 1) > 0 && strstr(target, "bpf_link");
	}
	return count;
}

/// After the first round it waits for the probe that jumps_out() needs in its caller. An older kernel changes the code
/// before the probe has its program, so only the link tells.
static void leave(void)
{
	int before = links_of_recorder();
	for (int round = 0; round < 10; round++) {
		leave_each_way();
		for (int waited = 0; !round && waited < 6000 && links_of_recorder() == before; waited++)
			usleep(10 * MS);
	}
}

FUNCTION static long tiny(long number)
{
	return 3 * number + 1;
}

FUNCTION static long small(long number)
{
	return tiny(number) + number;
}

/// It prints their sum.
static void hammer(long calls)
{
	long sum = 0;
	for (long i = 0; i < calls; i++)
		sum += small(i);
	printf("%ld\n", sum);
}

/// Each line of input makes 100 calls, through a pointer for `pointer`. After `fork`, a child takes the later lines.
static void obey(void)
{
	long (*volatile pointer)(long) = small;
	puts("ready");
	for (char line[16]; !fflush(stdout) && fgets(line, sizeof(line), stdin);) {
		if (*line == 'f' && fork())
			exit(wait(NULL) < 0);
		for (long i = 0; i < 100 && *line != 'f'; i++)
			sink += *line == 'p' ? pointer(i) : small(i);
		printf("%d %lu\n", getpid(), (unsigned long)small);
	}
}

int main(int count, char **words)
{
	const char *scene = count > 1 ? words[1] : "";
	if (!strcmp(scene, "server"))
		serve(!strcmp(words[2], "waits") ? reload_settings : rebuild_index);
	else if (!strcmp(scene, "recursion"))
		recurse();
	else if (!strcmp(scene, "longjmp"))
		jump();
	else if (!strcmp(scene, "fibres"))
		interleave();
	else if (!strcmp(scene, "tail-calls"))
		leave();
	else if (!strcmp(scene, "hammer"))
		hammer(strtol(words[2], NULL, 10));
	else
		obey();
	return 0;
}
