// A program whose waits have known wakers: a function wait_X is always woken by wake_X, unless its comment names
// another.
#include <arpa/inet.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define APART __attribute__((noinline, noclone, no_icf))
#define US 1000L
#define MS (1000 * US)

static volatile long sink;
static int ends[2], back[2];
static long rounds;
static sem_t turn;

static void check(int holds)
{
	if (!holds)
		abort();
}

static long now(void)
{
	struct timespec time;
	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000 * MS + time.tv_nsec;
}

/// By a timer.
APART static void wait_nap(long nanoseconds)
{
	sink += nanosleep(&(struct timespec){ 0, nanoseconds }, NULL);
}

/// So that what follows wakes it from a wait of 2 ms or more, however busy the machine is.
static void until_asleep(pid_t tid)
{
	char path[64], line[256] = "";
	snprintf(path, sizeof(path), "/proc/%d/stat", tid);
	while (!strstr(line, ") S ") && !strstr(line, ") D ")) {
		int fd = open(path, O_RDONLY);
		check(read(fd, line, sizeof(line) - 1) > 0 && !close(fd));
		wait_nap(2 * MS);
	}
}

#define PAIR(name)                                     \
	APART static void wait_##name(int fd)          \
	{                                              \
		check(read(fd, &(char){ 0 }, 1) == 1); \
	}                                              \
	APART static void wake_##name(int fd)          \
	{                                              \
		check(write(fd, "x", 1) == 1);         \
	}
PAIR(pipe)
PAIR(tcp)
PAIR(unix)
PAIR(ping)
PAIR(pong)
PAIR(exec)

APART static void wait_semaphore(void)
{
	check(!sem_wait(&turn));
}

APART static void wake_semaphore(void)
{
	check(!sem_post(&turn));
}

APART static void wait_join(pthread_t thread)
{
	check(!pthread_join(thread, NULL));
}

APART static void wait_exit(void)
{
	check(wait(NULL) > 0);
}

APART static void wake_exit(void)
{
	_exit((int)(sink * 0));
}

APART static void wake_vfork(void)
{
	sink += execl("/bin/true", "true", NULL);
}

APART static void wait_vfork(void)
{
	if (!vfork()) // NOLINT(*.vfork)
		wake_vfork(); // NOLINT(*.Vfork)
	sink++;
}

static void connect_by_tcp(int pair[2])
{
	struct sockaddr_in address = { AF_INET, 0, { htonl(INADDR_LOOPBACK) } };
	socklen_t size = sizeof(address);
	int listener = socket(AF_INET, SOCK_STREAM, 0);
	check(!bind(listener, &address, size) && !listen(listener, 1) && !getsockname(listener, &address, &size));
	pair[1] = socket(AF_INET, SOCK_STREAM, 0);
	check(!setsockopt(pair[1], IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int)) &&
	      !connect(pair[1], &address, size));
	pair[0] = accept(listener, NULL, NULL);
}

static int by_tcp[2], by_unix[2];

static void *helper(void *unused)
{
	prctl(PR_SET_NAME, "helper");
	for (long i = 0; i < rounds; i++) {
		until_asleep(getpid());
		wake_pipe(ends[1]);
		until_asleep(getpid());
		wake_tcp(by_tcp[1]);
		until_asleep(getpid());
		wake_unix(by_unix[1]);
		until_asleep(getpid());
		wake_semaphore();
	}
	until_asleep(getpid());
	return unused;
}

APART static void every_kind(void)
{
	pthread_t thread;
	connect_by_tcp(by_tcp);
	check(!socketpair(AF_UNIX, SOCK_STREAM, 0, by_unix) && !sem_init(&turn, 0, 0));
	check(!pthread_create(&thread, NULL, helper, NULL));
	for (long i = 0; i < rounds; i++) {
		wait_pipe(ends[0]);
		wait_tcp(by_tcp[0]);
		wait_unix(by_unix[0]);
		wait_semaphore();
	}
	wait_join(thread);
	if (!fork()) {
		prctl(PR_SET_NAME, "child");
		until_asleep(getppid());
		wake_exit();
	}
	wait_exit();
}

/// Each waker replaces its code at once.
APART static void execs(void)
{
	for (long i = 0; i < rounds; i++) {
		wait_vfork();
		wait(NULL);
		if (!fork()) {
			until_asleep(getppid());
			wake_exec(ends[1]);
			wait_nap(5 * MS);
			execl("/bin/true", "true", NULL);
		}
		wait_exec(ends[0]);
		wait(NULL);
	}
}

static void stay_on_this_cpu(void)
{
	cpu_set_t cpus;
	CPU_ZERO(&cpus);
	CPU_SET(sched_getcpu(), &cpus);
	check(!sched_setaffinity(0, sizeof(cpus), &cpus));
}

/// The timers of the naps land on a thread that never stops.
APART static void naps_beside_work(void)
{
	stay_on_this_cpu();
	pid_t child = fork();
	if (!child)
		for (;;)
			sink++;
	for (long i = 0; i < rounds; i++)
		wait_nap(i % 50 == 49 ? 30 * MS : i % 2 ? 3 * MS : 100 * US);
	check(!kill(child, SIGKILL) && wait(NULL) == child);
}

APART static void rally(void)
{
	pid_t child = fork();
	for (long i = 0; i < rounds; i++) {
		if (child) {
			wake_ping(ends[1]);
			wait_pong(back[0]);
		} else {
			wait_ping(ends[0]);
			wake_pong(back[1]);
		}
	}
	if (child)
		wait(NULL);
}

/// Each of these calls blocks four times, and is woken by a reader that is slow.
APART static void wait_long_writes(long bytes)
{
	char *block = calloc(5, bytes);
	for (long i = 0; i < rounds; i++) {
		long before = now();
		check(write(ends[1], block, 5 * bytes) == 5 * bytes);
		printf("%ld\n", now() - before);
		wait_pong(back[0]);
	}
}

APART static void long_writes(void)
{
	long bytes = fcntl(ends[1], F_SETPIPE_SZ, 4096);
	if (fork()) {
		wait_long_writes(bytes);
		wait(NULL);
		return;
	}
	char *block = malloc(bytes);
	for (long i = 0; i < 5 * rounds; i++) {
		until_asleep(getppid());
		check(read(ends[0], block, bytes) == bytes);
		if (i % 5 == 4)
			wake_pong(back[1]);
	}
}

int main(int argc, char **argv)
{
	check(argc == 3 && !pipe(ends) && !pipe(back));
	rounds = strtol(argv[2], NULL, 10);
	if (!strcmp(argv[1], "kinds"))
		every_kind();
	else if (!strcmp(argv[1], "execs"))
		execs();
	else if (!strcmp(argv[1], "naps"))
		naps_beside_work();
	else if (!strcmp(argv[1], "rally"))
		rally();
	else if (!strcmp(argv[1], "writes"))
		long_writes();
	else if (!strcmp(argv[1], "quit"))
		wake_exit();
	else if (write(STDOUT_FILENO, "ready\n", 6) > 0)
		wait_pipe(STDIN_FILENO);
	return 0;
}
