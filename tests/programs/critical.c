// Programs with a planted critical path. Each prints "NAME NANOSECONDS" for the CPU time of the functions on it.
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define APART __attribute__((noinline, noclone, no_icf))
#define US 1000L
#define MS 1000000L

static long clock_ns(clockid_t clock)
{
	struct timespec now;
	clock_gettime(clock, &now);
	return now.tv_sec * 1000 * MS + now.tv_nsec;
}

/// A hypervisor may stop the CPU and not say so. The thread's clock then runs on, but no sample can be taken.
static long without_stalls(long look_ns)
{
	return look_ns < 2 * MS ? look_ns : 2 * MS;
}

/// Defines a function that computes for at least so long, and returns how long that was.
#define WORK(name)                                                                                        \
	APART static long name(long nanoseconds)                                                          \
	{                                                                                                 \
		long ran = 0;                                                                             \
		for (long last = clock_ns(CLOCK_THREAD_CPUTIME_ID), now; ran < nanoseconds; last = now) { \
			for (volatile long i = STEPS_PER_LOOK(nanoseconds); i--;)                         \
				;                                                                         \
			now = clock_ns(CLOCK_THREAD_CPUTIME_ID);                                          \
			ran += without_stalls(now - last);                                                \
		}                                                                                         \
		return ran;                                                                               \
	}
#define STEPS_PER_LOOK(nanoseconds) ((nanoseconds) < 400 * US ? (nanoseconds) / 4 : 100 * US)

WORK(planted)
WORK(lesser)
WORK(off_path)
WORK(linger)

static void check(int holds)
{
	if (!holds)
		abort();
}

static pthread_t spawn(void *(*function)(void *), long argument)
{
	pthread_t thread;
	check(!pthread_create(&thread, NULL, function, (void *)argument));
	return thread;
}

static int there[2], back[2];
static _Atomic long planted_ns, off_path_ns, lingered_ns;
static _Atomic int is_ending;

static void *burn(void *unused)
{
	while (!is_ending)
		off_path_ns += off_path(MS);
	// The thread that dies last is on the path for a moment.
	for (;;)
		lingered_ns += linger(MS);
}

static void *produce(void *unused)
{
	for (int item = 0; item < 150; item++) {
		planted_ns += planted(3 * MS);
		check(write(there[1], "", 1) == 1);
	}
	close(there[1]);
	return NULL;
}

/// The hottest thread is still running when the process exits.
static void pipeline(void)
{
	spawn(burn, 0);
	spawn(produce, 0);
	for (char item; read(there[0], &item, 1) == 1;)
		lesser(100 * US);
	while (off_path_ns <= planted_ns)
		usleep(1000);
	for (is_ending = 1; lingered_ns < 3 * MS;)
		usleep(1000);
}

enum {
	DRIVERS = 4,
	TURNS = 160
};

static sem_t turn_of[DRIVERS];
static struct {
	long held_ns;
	int has_waited;
} turns[TURNS];

static void *drive(void *driver)
{
	for (long turn = (long)driver; turn < TURNS; turn += DRIVERS) {
		if ((turns[turn].has_waited = sem_trywait(&turn_of[turn % DRIVERS])))
			sem_wait(&turn_of[turn % DRIVERS]);
		turns[turn].held_ns = planted(2 * MS);
		sem_post(&turn_of[(turn + 1) % DRIVERS]);
		if (turn < TURNS - DRIVERS)
			lesser(500 * US);
	}
	return NULL;
}

/// A fair lock. A thread that came too late to wait for it was held up by its own work instead.
static void convoy(void)
{
	pthread_t drivers[DRIVERS];
	for (long i = 0; i < DRIVERS; i++)
		sem_init(&turn_of[i], 0, !i);
	for (long i = 0; i < DRIVERS; i++)
		drivers[i] = spawn(drive, i);
	for (long i = DRIVERS; i--;)
		pthread_join(drivers[i], NULL);
	for (int turn = TURNS - 1; turn >= 0; turn -= turns[turn].has_waited ? 1 : DRIVERS)
		planted_ns += turns[turn].held_ns;
}

/// Two processes take turns, and the child has three quarters of the work.
static void rally(long rounds, long turn_ns)
{
	long lesser_ns = 0, ran;
	if (!fork()) {
		close(there[1]);
		for (char ball; read(there[0], &ball, 1) == 1; check(write(back[1], &ran, sizeof(ran)) > 0))
			ran = planted(3 * turn_ns);
		_exit(0);
	}
	while (rounds--) {
		lesser_ns += lesser(turn_ns);
		check(write(there[1], "", 1) == 1 && read(back[0], &ran, sizeof(ran)) > 0);
		planted_ns += ran;
	}
	close(there[1]);
	wait(NULL);
	printf("lesser %ld\n", lesser_ns);
}

static _Atomic int server_goes_on;

static void *tidy_up(void *unused)
{
	sem_wait(&turn_of[0]);
	planted_ns = planted(150 * MS);
	sem_post(&turn_of[1]);
	// A wake-up can take a while to reach another CPU, and until then this thread is still on the path.
	while (!server_goes_on)
		sched_yield();
	off_path(20 * MS);
	return NULL;
}

static void *serve(void *unused)
{
	for (unsigned char request; read(there[0], &request, 1) == 1; check(write(back[1], "", 1) == 1)) {
		if (request == 137) {
			sem_post(&turn_of[0]);
			sem_wait(&turn_of[1]);
			server_goes_on = 1;
		}
		lesser(MS);
	}
	return NULL;
}

/// For one of them, the server waits for a third thread.
static void requests(void)
{
	sem_init(&turn_of[0], 0, 0);
	sem_init(&turn_of[1], 0, 0);
	spawn(tidy_up, 0);
	spawn(serve, 0);
	for (unsigned char request = 0, reply; request < 200; request++) {
		long from = clock_ns(CLOCK_MONOTONIC);
		check(write(there[1], &request, 1) == 1 && read(back[0], &reply, 1) == 1);
		if (request == 137)
			printf("from %ld\nto %ld\ntid %d\n", from, clock_ns(CLOCK_MONOTONIC), gettid());
	}
}

static void await_file(const char *name)
{
	while (access(name, F_OK))
		usleep(2000);
}

/// The steps of a build. However they are scheduled, "aside" ends while "second" runs.
static void build(const char *step)
{
	if (!strcmp(step, "aside")) {
		off_path(350 * MS);
		await_file("second began");
		close(creat("aside ended", 0600));
	} else if (!strcmp(step, "second")) {
		close(creat("second began", 0600));
		await_file("aside ended");
		printf("lesser %ld\n", lesser(120 * MS));
	} else {
		printf("planted %ld\n", planted(300 * MS));
	}
}

int main(int count, char **words)
{
	// A thread that is woken does not take the CPU from its waker, which would then not have to block.
	sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){ 0 });
	check(count > 1 && !pipe(there) && !pipe(back));
	if (!strcmp(words[1], "pipeline"))
		pipeline();
	else if (!strcmp(words[1], "convoy"))
		convoy();
	else if (!strcmp(words[1], "rally"))
		rally(strtol(words[2], NULL, 10), strtol(words[3], NULL, 10) * US);
	else if (!strcmp(words[1], "requests"))
		requests();
	else
		return build(words[1]), 0;
	printf("planted %ld\n", planted_ns);
}
