// Programs whose cause of delay is known, for the screen of `stint profile`. Each server says "ready", and serves until
// it is killed. Build it without inlining or sibling calls.
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define NS_PER_MS 1000000L

static void need(int condition)
{
	if (!condition)
		abort();
}

static long cpu_ns(void)
{
	struct timespec now;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000 * NS_PER_MS + now.tv_nsec;
}

static inline __attribute__((always_inline)) void spin(long milliseconds)
{
	for (long end = cpu_ns() + milliseconds * NS_PER_MS; cpu_ns() < end;)
		for (volatile int i = 0; i < 50000; i++)
			;
}

static pthread_t start(void *(*function)(void *), const char *name, long number)
{
	pthread_t thread;
	char numbered[16];
	need(!pthread_create(&thread, NULL, function, (void *)number));
	snprintf(numbered, sizeof(numbered), name, number);
	pthread_setname_np(thread, numbered);
	return thread;
}

static int is_new_child(void)
{
	return !fork() && !prctl(PR_SET_PDEATHSIG, SIGKILL);
}

static void serve(void)
{
	puts("ready");
	fflush(stdout);
	for (;;)
		pause();
}

void old_grandchild(void)
{
	spin(10);
}

void new_child(void)
{
	spin(10);
}

/// One descendant is there from the start, and others come and go.
static void prefork(void)
{
	if (is_new_child()) {
		if (is_new_child())
			for (;;)
				old_grandchild();
		for (;; wait(NULL))
			if (is_new_child())
				new_child(), _exit(0);
	}
	serve();
}

/// Its child does not let itself be watched.
static void secretive(void)
{
	if (is_new_child() && !prctl(PR_SET_DUMPABLE, 0))
		serve();
	wait(NULL);
}

void *stay_idle(void *unused)
{
	for (;;)
		pause();
}

void call_backend(void)
{
	usleep(20000);
}

void *off_the_path(void *unused)
{
	for (;;)
		spin(10);
}

/// Only the main thread decides when it ends.
static void pool(void)
{
	for (long i = 0; i < 6; i++)
		start(stay_idle, "pool-%ld", i);
	start(off_the_path, "hot", 0);
	for (int i = 0; i < 20; i++)
		call_backend();
}

static int peers[2];

/// A process that answers each byte after a delay. Its port is printed.
static int connect_to_peer(int delay_us)
{
	struct sockaddr_in address = { AF_INET, .sin_addr = { htonl(INADDR_LOOPBACK) } };
	int listener = socket(AF_INET, SOCK_STREAM, 0), ours = socket(AF_INET, SOCK_STREAM, 0);
	need(!bind(listener, &address, sizeof(address)) && !listen(listener, 1));
	need(!getsockname(listener, &address, &(socklen_t){ sizeof(address) }));
	need(!connect(ours, &address, sizeof(address)));
	if (is_new_child()) {
		char byte;
		prctl(PR_SET_NAME, "peer");
		for (int theirs = accept(listener, NULL, NULL); read(theirs, &byte, 1) == 1;)
			need(!usleep(delay_us) && write(theirs, &byte, 1) == 1);
		_exit(0);
	}
	printf("%d ", ntohs(address.sin_port));
	return ours;
}

void ask_peer(int peer)
{
	char byte = 0;
	need(write(peer, &byte, 1) == 1 && read(peer, &byte, 1) == 1);
}

void handle_request(void)
{
	for (volatile int i = 0; i < 2; i++)
		ask_peer(peers[i]);
}

void next_request(void)
{
	need(read(STDIN_FILENO, &(char){ 0 }, 1) == 1);
}

void *work(void *unused)
{
	for (;;) {
		next_request();
		handle_request();
	}
}

/// The worker mostly waits for a request, which is a byte on standard input. The second peer is the slow one.
static void two_peers(void)
{
	peers[0] = connect_to_peer(8000);
	peers[1] = connect_to_peer(30000);
	start(work, "worker", 0);
	for (long i = 0; i < 6; i++)
		start(stay_idle, "pool-%ld", i);
	serve();
}

static pthread_mutex_t cache = PTHREAD_MUTEX_INITIALIZER;

void look_up(void)
{
	pthread_mutex_lock(&cache);
	pthread_mutex_unlock(&cache);
}

void *read_cache(void *unused)
{
	for (;; usleep(1000))
		look_up();
}

void refresh_cache(void)
{
	pthread_mutex_lock(&cache);
	usleep(40000);
	pthread_mutex_unlock(&cache);
}

void *write_cache(void *unused)
{
	for (;; usleep(5000))
		refresh_cache();
}

static void convoy(void)
{
	start(write_cache, "refresher", 0);
	for (long i = 0; i < 3; i++)
		start(read_cache, "reader-%ld", i);
	serve();
}

static pthread_mutex_t order_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t order_placed = PTHREAD_COND_INITIALIZER;
static int orders;

void *place_orders(void *unused)
{
	for (;;) {
		call_backend();
		pthread_mutex_lock(&order_lock);
		orders++;
		pthread_mutex_unlock(&order_lock);
		pthread_cond_signal(&order_placed);
	}
}

/// The main thread takes what another, which only sleeps, hands it.
static void pipeline(void)
{
	start(place_orders, "producer", 0);
	pthread_mutex_lock(&order_lock);
	while (orders < 20)
		pthread_cond_wait(&order_placed, &order_lock);
}

void *take_turns(void *unused)
{
	for (int i = 0; i < 3; i++, usleep(1000))
		refresh_cache();
	return NULL;
}

static void queue(void)
{
	pthread_t threads[3];
	for (long i = 0; i < 3; i++)
		threads[i] = start(take_turns, "teller-%ld", i);
	for (long i = 0; i < 3; i++)
		pthread_join(threads[i], NULL);
}

int main(int argc, char **argv)
{
	need(argc > 1);
	if (!strcmp(argv[1], "prefork"))
		prefork();
	else if (!strcmp(argv[1], "secretive"))
		secretive();
	else if (!strcmp(argv[1], "pool"))
		pool();
	else if (!strcmp(argv[1], "peers"))
		two_peers();
	else if (!strcmp(argv[1], "pipeline"))
		pipeline();
	else if (!strcmp(argv[1], "queue"))
		queue();
	else if (!strcmp(argv[1], "convoy"))
		convoy();
	else
		spin(strtol(argv[1], NULL, 10));
	return 0;
}
