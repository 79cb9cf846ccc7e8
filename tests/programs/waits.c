// A program whose waits are known. It times each itself, and prints "FUNCTION NANOSECONDS" for them and
// "thread TID NANOSECONDS" for each thread's life. It waits through the C library, as programs do.
#include <dlfcn.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define APART __attribute__((noinline, noclone, no_icf))
#define MS 1000000L

static volatile long sink;

static long clock_ns(clockid_t clock)
{
	struct timespec now;
	clock_gettime(clock, &now);
	return now.tv_sec * 1000 * MS + now.tv_nsec;
}

/// Grows while the thread is off the CPU.
static long time_away(void)
{
	return clock_ns(CLOCK_MONOTONIC) - clock_ns(CLOCK_THREAD_CPUTIME_ID);
}

#define TIMED(function, ...)                                         \
	do {                                                         \
		long before = time_away();                           \
		function(__VA_ARGS__);                               \
		printf("%s %ld\n", #function, time_away() - before); \
	} while (0)

static inline __attribute__((always_inline)) void nap(long milliseconds)
{
	sink += nanosleep(&(struct timespec){ milliseconds / 1000, milliseconds % 1000 * MS }, NULL);
}

static void check(int holds)
{
	if (!holds)
		abort();
}

static void tell_life(long born)
{
	printf("thread %d %ld\n", gettid(), clock_ns(CLOCK_MONOTONIC) - born);
}

APART static void compute(long milliseconds)
{
	for (long end = clock_ns(CLOCK_THREAD_CPUTIME_ID) + milliseconds * MS; clock_ns(CLOCK_THREAD_CPUTIME_ID) < end;)
		for (int i = 0; i < 20000; i++)
			sink += i;
}

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int channel[2];

APART static void long_sleep(void)
{
	nap(600);
}

APART static void short_sleeps(void)
{
	for (int i = 0; i < 10; i++)
		nap(40);
}

APART static void wait_for_lock(void)
{
	sink += pthread_mutex_lock(&lock);
}

APART static void wait_for_pipe(void)
{
	char byte;
	check(read(channel[0], &byte, 1) == 1);
}

static void *second_thread(void *born)
{
	TIMED(wait_for_lock);
	TIMED(wait_for_pipe);
	compute(50);
	tell_life(*(long *)born);
	return NULL;
}

static void known(long born)
{
	pthread_t thread;
	check(!pipe(channel));
	pthread_mutex_lock(&lock);
	long created = clock_ns(CLOCK_MONOTONIC);
	pthread_create(&thread, NULL, second_thread, &created);
	TIMED(long_sleep);
	pthread_mutex_unlock(&lock);
	TIMED(short_sleeps);
	check(write(channel[1], "", 1) == 1);
	compute(100);
	pthread_join(thread, NULL);
	tell_life(born);
}

static void use_one_cpu(void)
{
	cpu_set_t cpus;
	CPU_ZERO(&cpus);
	CPU_SET(sched_getcpu(), &cpus);
	check(!sched_setaffinity(0, sizeof(cpus), &cpus));
}

static void *rival(void *unused)
{
	compute(200);
	return NULL;
}

/// Two threads that never block share a CPU.
static void contend(void)
{
	pthread_t thread;
	use_one_cpu();
	pthread_create(&thread, NULL, rival, NULL);
	TIMED(compute, 200);
	printf("main %d\n", gettid());
	pthread_join(thread, NULL);
}

APART static void ping(int in, int out, long rounds)
{
	for (char byte = 0; rounds--;)
		check(write(out, &byte, 1) == 1 && read(in, &byte, 1) == 1);
}

APART static void pong(int in, int out, long rounds)
{
	for (char byte; rounds--;)
		check(read(in, &byte, 1) == 1 && write(out, &byte, 1) == 1);
}

/// Two processes on one CPU, so that each comes back in the very switch in which the other leaves.
static void rally(long rounds)
{
	int there[2], back[2];
	use_one_cpu();
	check(!pipe(there) && !pipe(back));
	if (!fork()) {
		prctl(PR_SET_NAME, "ponger");
		TIMED(pong, there[0], back[1], rounds);
		return;
	}
	prctl(PR_SET_NAME, "pinger");
	TIMED(ping, back[0], there[1], rounds);
	wait(NULL);
}

APART static void wait_for_input(void)
{
	struct epoll_event event = { EPOLLIN };
	int set = epoll_create1(0);
	// It fails with EINTR if anyone stops the thread.
	check(!epoll_ctl(set, EPOLL_CTL_ADD, STDIN_FILENO, &event) && epoll_wait(set, &event, 1, -1) == 1);
}

APART static void *wait_for_ever(void *unused)
{
	sink += pause();
	return NULL;
}

/// Waits until its input is closed or written to.
static void idle(void)
{
	pthread_t thread;
	pthread_create(&thread, NULL, wait_for_ever, NULL);
	puts("ready");
	fflush(stdout);
	wait_for_input();
}

/// Its frame has no fixed size.
APART static void sleep_in_growing_frame(long bytes)
{
	volatile char *room = __builtin_alloca(bytes);
	room[0] = 1;
	sink += poll(NULL, 0, 100) + room[0];
}

APART static void sleep_in_large_frame(void)
{
	volatile char room[9000];
	room[0] = 1;
	sink += poll(NULL, 0, 100) + room[0];
}

APART static void sleep_in_tail_call(void)
{
	sleep_in_large_frame();
}

APART static void sleep_through_pointer(void)
{
	sink += poll(NULL, 0, 100);
}

APART static void frames(void)
{
	void (*volatile pointer)(void) = sleep_through_pointer;
	sleep_in_tail_call();
	pointer();
	// The first call leaves a return address where a frame of the second's fixed size would have its own.
	sleep_in_growing_frame(sink & 1);
	sleep_in_growing_frame(256 + (sink & 1));
	sink++;
}

static void branch_right(int depth);

/// Yields the CPU under 2 to the power of DEPTH different stacks.
APART static void branch_left(int depth)
{
	if (depth) {
		branch_left(depth - 1);
		branch_right(depth - 1);
	} else {
		sink += nanosleep(&(struct timespec){ .tv_nsec = 20000 }, NULL);
	}
	sink++;
}

APART static void branch_right(int depth)
{
	branch_left(depth);
	sink++;
}

/// For each line of input, which is a depth.
static void branches(void)
{
	prctl(PR_SET_TIMERSLACK, 1);
	puts("ready");
	for (char line[16]; !fflush(stdout) && fgets(line, sizeof(line), stdin); puts("done"))
		branch_left((int)strtol(line, NULL, 10));
}

static void *exec_from_thread(void *unused)
{
	nap(100);
	execlp("sleep", "sleep", "0.3", NULL);
	abort();
}

/// Prints what the kernel has counted of this thread: its time running, and waiting for a CPU.
static void tell_counts(void)
{
	char line[80];
	FILE *file = fopen("/proc/thread-self/schedstat", "r");
	check(file && fgets(line, sizeof(line), file) && !fclose(file));
	printf("counts %d %ld %ld\n", gettid(), clock_ns(CLOCK_THREAD_CPUTIME_ID), strtol(strchr(line, ' '), NULL, 10));
}

static pthread_barrier_t counted;

static void *member(void *number)
{
	unsigned seed = (uintptr_t)number;
	int most_steps = 1 << (12 + rand_r(&seed) % 8), most_ns = 1 << (15 + rand_r(&seed) % 10);
	for (int round = 0; round < 15; round++) {
		for (int step = rand_r(&seed) % most_steps; step--;)
			sink += step;
		nanosleep(&(struct timespec){ .tv_nsec = rand_r(&seed) % most_ns }, NULL);
	}
	tell_counts();
	pthread_barrier_wait(&counted);
	return wait_for_ever(NULL);
}

/// Threads of many habits share a CPU. They are still there when the program says that it is done.
static void crowd(long seed, long threads)
{
	pthread_t thread;
	use_one_cpu();
	pthread_barrier_init(&counted, NULL, threads + 1);
	puts("ready");
	fflush(stdout);
	for (long i = 0; i < threads; i++)
		check(!pthread_create(&thread, NULL, member, (void *)(seed * threads + i))); // NOLINT(*-no-int-to-ptr)
	pthread_barrier_wait(&counted);
	puts("done");
	fflush(stdout);
	wait_for_input();
}

static void *hog(void *unused)
{
	for (;;)
		sink++;
}

APART static void doze(void)
{
	for (int i = 0; i < 60; i++)
		sink += nanosleep(&(struct timespec){ .tv_nsec = 200000 }, NULL);
}

/// A thread that may not push others aside when it wakes shares a CPU with four that never sleep.
static void starve(void)
{
	pthread_t thread;
	use_one_cpu();
	for (int i = 0; i < 4; i++)
		pthread_create(&thread, NULL, hog, NULL);
	check(!sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){ 0 }));
	// With an equal share, one that runs so little may be owed the CPU whenever it wakes.
	check(nice(19) != -1);
	tell_counts();
	doze();
	tell_counts();
}

APART static void rotate_log(long milliseconds)
{
	nap(milliseconds);
}

/// Prints when each slow request began and ended, and how long it was off the CPU.
static void requests(void)
{
	for (int i = 0; i < 12; i++) {
		compute(5);
		long start = clock_ns(CLOCK_MONOTONIC), before = time_away();
		rotate_log(i % 2 ? 30 : 2);
		long away = time_away() - before;
		printf("%ld %ld %ld\n", start, clock_ns(CLOCK_MONOTONIC), away);
	}
}

static void *second_leg(void *unused)
{
	nap(200);
	return NULL;
}

/// No thread lives as long as the program.
static void relay(void)
{
	pthread_t thread;
	nap(200);
	pthread_create(&thread, NULL, second_leg, NULL);
	pthread_exit(NULL);
}

/// Sleeps in one library, and at once loads another where that was.
static void swap_libraries(char **paths)
{
	for (; *paths; paths++) {
		void *library = dlopen(*paths, RTLD_NOW);
		check(library != NULL);
		((void (*)(void))dlsym(library, "enter"))();
		dlclose(library);
	}
}

APART static void last_sleep(void)
{
	nap(100);
}

static void *keep_busy(void *is_done)
{
	while (!*(volatile int *)is_done)
		;
	return NULL;
}

static void *sleep_when_calm(void *is_done)
{
	check(!sched_setscheduler(0, SCHED_IDLE, &(struct sched_param){ 0 }));
	for (int i = 0; i < 5; i++)
		nap(20), compute(1);
	*(volatile int *)is_done = 1;
	last_sleep();
	return NULL;
}

/// A thread's wake-ups wait long for the CPU, all but the last, after which it ends at once.
static void calm_down(void)
{
	static int is_done;
	cpu_set_t one;
	CPU_ZERO(&one);
	CPU_SET(sched_getcpu(), &one);
	pthread_t busy, sleeper;
	check(!sched_setaffinity(0, sizeof(one), &one) && !pthread_create(&busy, NULL, keep_busy, &is_done));
	check(!pthread_create(&sleeper, NULL, sleep_when_calm, &is_done) && !pthread_join(sleeper, NULL));
}

int main(int argc, char **argv)
{
	// The thread has lived for as long as it has run already.
	long born = time_away();
	const char *mode = argc > 1 ? argv[1] : "";
	pthread_t thread;
	if (!strcmp(mode, "known"))
		known(born);
	else if (!strcmp(mode, "naps"))
		TIMED(short_sleeps);
	else if (!strcmp(mode, "contend"))
		contend();
	else if (!strcmp(mode, "rally") && argc > 2)
		rally(strtol(argv[2], NULL, 10));
	else if (!strcmp(mode, "idle"))
		idle();
	else if (!strcmp(mode, "secret") && !prctl(PR_SET_DUMPABLE, 0))
		short_sleeps();
	else if (!strcmp(mode, "frames"))
		frames();
	else if (!strcmp(mode, "branches"))
		branches();
	else if (!strcmp(mode, "crowd") && argc > 3)
		crowd(strtol(argv[2], NULL, 10), strtol(argv[3], NULL, 10));
	else if (!strcmp(mode, "starve"))
		starve();
	else if (!strcmp(mode, "calm"))
		calm_down();
	else if (!strcmp(mode, "requests"))
		requests();
	else if (!strcmp(mode, "relay"))
		relay();
	else if (!strcmp(mode, "swap"))
		swap_libraries(argv + 2);
	else if (!strcmp(mode, "exec") && !pthread_create(&thread, NULL, exec_from_thread, NULL))
		wait_for_ever(NULL);
	else
		return 2;
	return 0;
}
