/* Workloads for the recorder's tests. Build without PIE, so that `marker` has the address that nm shows.
 *   busy THREADS MS   each thread burns that much CPU time in work()
 *   marks COUNT       writes to `marker` that many times
 *   crowd COUNT       starts that many idle threads
 *   spawn | chain     keeps starting threads: from one thread, or each from the one before
 *   brood             keeps starting processes, which wait for the end too
 *   serve             takes commands, one a line, and answers each: b burns 40 ms, m marks 100 times, l loads libm
 *                     and burns there
 * The last four print "ready", and go on until their input ends. Then each thread or process marks once, and the
 * number of threads is printed. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
	MOST_THREADS = 4000,
	MOST_SPAWNED = 1500
};

volatile long marker;
static pthread_rwlock_t gate = PTHREAD_RWLOCK_INITIALIZER;
static atomic_long started, marked;
static atomic_int closing;

static long cpu_ms(void)
{
	struct timespec now;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static void *work(void *ms)
{
	for (long end = cpu_ms() + *(long *)ms; cpu_ms() < end;)
		for (volatile int i = 0; i < 200000; i++)
			;
	return NULL;
}

__attribute__((always_inline)) static inline void mark(long times)
{
	while (times--)
		marker = 1;
}

static pthread_t start(void *(*function)(void *), void *argument)
{
	pthread_attr_t attributes;
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, 128 << 10);
	pthread_t thread;
	started++;
	if (pthread_create(&thread, &attributes, function, argument))
		_exit(3);
	return thread;
}

static void *idle(void *unused)
{
	pthread_rwlock_rdlock(&gate);
	mark(1);
	marked++;
	return unused;
}

static void *spawn(void *unused)
{
	for (; !closing && started < MOST_SPAWNED; usleep(500))
		start(idle, NULL);
	return idle(unused);
}

static void *chain(void *unused)
{
	usleep(500);
	if (!closing && started < MOST_SPAWNED)
		start(chain, NULL);
	return idle(unused);
}

static void *brood(void *unused)
{
	int ends[2];
	if (pipe(ends))
		_exit(3);
	for (int count = 0; !closing && count < MOST_SPAWNED; count++, usleep(count < 200 ? 200 : 20000)) {
		if (fork())
			continue;
		close(ends[1]);
		mark(read(ends[0], &(char){ 0 }, 1) + 1);
		_exit(0);
	}
	pthread_rwlock_rdlock(&gate);
	close(ends[1]);
	while (wait(NULL) > 0)
		;
	return idle(unused);
}

static void work_in_libm(void)
{
	double (*function)(double) = (double (*)(double))dlsym(dlopen("libm.so.6", RTLD_NOW), "lgamma");
	for (long end = cpu_ms() + 40; cpu_ms() < end;)
		for (int i = 1; i < 10000; i++)
			function(i / 7.0);
}

static void serve(void)
{
	puts("ready");
	for (char line[16]; !fflush(stdout) && fgets(line, sizeof(line), stdin); puts("done")) {
		if (*line == 'b')
			work(&(long){ 40 });
		else if (*line == 'm')
			mark(100);
		else if (*line == 'l')
			work_in_libm();
	}
}

int main(int argc, char **argv)
{
	const char *mode = argc > 1 ? argv[1] : "";
	long count = argc > 2 ? strtol(argv[2], NULL, 10) : 0, ms = argc > 3 ? strtol(argv[3], NULL, 10) : 0;
	if (!strcmp(mode, "marks")) {
		mark(count);
		return 0;
	}
	if (!strcmp(mode, "busy")) {
		static pthread_t threads[MOST_THREADS];
		for (long i = 0; i < count; i++)
			threads[i] = start(work, &ms);
		for (long i = 0; i < count; i++)
			pthread_join(threads[i], NULL);
		return 0;
	}
	pthread_rwlock_wrlock(&gate);
	for (long i = 0; i < count; i++)
		start(idle, NULL);
	if (!strcmp(mode, "spawn") || !strcmp(mode, "chain"))
		start(*mode == 's' ? spawn : chain, NULL);
	if (!strcmp(mode, "brood"))
		start(brood, NULL);
	serve();
	closing = 1;
	pthread_rwlock_unlock(&gate);
	while (marked < started)
		usleep(1000);
	printf("%ld\n", (long)started);
	return 0;
}
