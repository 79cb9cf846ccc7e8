// Heaps whose every size is known. The first argument names one, and each site is a function of its own.
#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#define SITE __attribute__((noipa))
#define REQUIRE(condition) ((condition) ? (void)0 : abort())

enum {
	MOST_BLOCKS = 1 << 20,
	PAGE = 4096,
	MIB = 1 << 20
};

static void *blocks[MOST_BLOCKS];
static void *volatile kept;

#define ALLOCATES(name, call)         \
	SITE static void *name(void)  \
	{                             \
		return kept = (call); \
	}

static void *map(size_t size, int protection)
{
	return mmap(NULL, size, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

ALLOCATES(temporary, malloc(200))
ALLOCATES(leak_small, malloc(24))
ALLOCATES(leak_large, calloc(10, 10))
ALLOCATES(cache, malloc(300))
ALLOCATES(late, malloc(50))

/// For each of COUNT: 600 bytes are freed at once, 124 leak, and 300 are held until `late` leaks 50 more.
static void phases(long count)
{
	for (long i = 0; i < count; i++) {
		for (int again = 0; again < 3; again++)
			free(temporary());
		leak_small();
		leak_large();
		blocks[i] = cache();
	}
	for (long i = 0; i < count; i++)
		free(blocks[i]);
	for (long i = 0; i < count; i++)
		late();
}

ALLOCATES(by_aligned_alloc, aligned_alloc(64, 1024))
ALLOCATES(by_memalign, memalign(128, 1001))
ALLOCATES(by_valloc, valloc(1002))
ALLOCATES(by_posix_memalign, posix_memalign(blocks, 256, 1003) ? NULL : blocks[0])
ALLOCATES(before_realloc, malloc(1004))
ALLOCATES(by_realloc, realloc(blocks[0], 100005))
ALLOCATES(by_reallocarray, reallocarray(NULL, 2, 503))
ALLOCATES(survives_realloc, malloc(1007))
ALLOCATES(freed_after_failure, malloc(1008))
ALLOCATES(by_mmap, map(100 * PAGE, PROT_READ | PROT_WRITE))
ALLOCATES(only_reserved, map(1000 * PAGE, PROT_NONE))
ALLOCATES(before_mremap, map(10 * PAGE, PROT_READ | PROT_WRITE))
ALLOCATES(by_mremap, mremap(blocks[0], 10 * PAGE, 30 * PAGE, MREMAP_MAYMOVE))
ALLOCATES(survives_mremap, map(7 * PAGE, PROT_READ | PROT_WRITE))

static void family(long unused)
{
	volatile size_t too_much = (size_t)1 << 60;
	by_aligned_alloc();
	by_memalign();
	by_valloc();
	by_posix_memalign();
	blocks[0] = before_realloc();
	by_realloc();
	by_reallocarray();
	REQUIRE(!realloc(survives_realloc(), too_much) && errno == ENOMEM);
	void *volatile block = freed_after_failure();
	REQUIRE(!realloc(block, too_much) && !(kept = malloc(too_much)) && !(kept = calloc(too_much, 64)));
	errno = EDOM;
	free(block);
	REQUIRE(errno == EDOM);

	char *pages = by_mmap();
	munmap(pages + 10 * PAGE, 20 * PAGE);
	munmap(pages + 90 * PAGE, 10 * PAGE);
	(void)mmap(pages, 5 * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
	only_reserved();
	blocks[0] = before_mremap();
	by_mremap();
	REQUIRE(mremap(survives_mremap(), 7 * PAGE, too_much, MREMAP_MAYMOVE) == MAP_FAILED);
}

ALLOCATES(handed_over, malloc(1000))
ALLOCATES(left_by_thread, malloc(3000))
static void *_Atomic in_transit;

static void *trade(void *unused)
{
	for (int i = 0; i < 40; i++) {
		void *theirs = __atomic_exchange_n((void **)&in_transit, handed_over(), __ATOMIC_SEQ_CST);
		free(theirs);
	}
	return left_by_thread();
}

static void threads(long count)
{
	pthread_attr_t small;
	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 1 << 17);
	for (long i = 0; i < count; i++)
		REQUIRE(!pthread_create((pthread_t *)&blocks[i], &small, trade, NULL));
	for (long i = 0; i < count; i++)
		pthread_join((pthread_t)blocks[i], NULL);
	free(in_transit);
}

ALLOCATES(in_parent, malloc(MIB))
ALLOCATES(in_child, malloc(2 * MIB))
ALLOCATES(after_exec, malloc(3 * MIB))

/// The children live one after the other. Each frees its copy of the parent's block, and the last begins a program.
static void children(long count)
{
	void *inherited = in_parent();
	for (long i = 1; i <= count; i++) {
		if (!fork()) {
			free(inherited);
			in_child();
			closefrom(3);
			if (i == count)
				execl("/proc/self/exe", "heap", "executed", NULL);
			_exit(0);
		}
		wait(NULL);
	}
}

static void executed(long unused)
{
	after_exec();
}

static void plugin(long unused)
{
	void *library = dlopen("./plugin.so", RTLD_NOW);
	REQUIRE(library);
	((void (*)(void))dlsym(library, "run_operators"))();
	dlclose(library);
}

ALLOCATES(on_fibre, malloc(4001))

/// Nothing can be read past the top of its stack.
static void fibre(long unused)
{
	static ucontext_t ours, theirs;
	char *stack = map(17 * PAGE, PROT_READ | PROT_WRITE);
	mprotect(stack + 16 * PAGE, PAGE, PROT_NONE);
	getcontext(&theirs);
	theirs.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = 16 * PAGE };
	theirs.uc_link = &ours;
	makecontext(&theirs, (void (*)(void))on_fibre, 0);
	swapcontext(&ours, &theirs);
}

static void killed(long count)
{
	for (long i = 0; i < count; i++)
		leak_large();
	raise(SIGKILL);
}

static void say(const char *line)
{
	REQUIRE(write(STDOUT_FILENO, line, strlen(line)) > 0);
}

static void await_line(void)
{
	char letter;
	while (read(STDIN_FILENO, &letter, 1) == 1 && letter != '\n')
		;
}

/// Does nothing but between lines of its input.
static void obedient(long count)
{
	say("ready\n");
	await_line();
	(count ? phases : family)(count);
	say("done\n");
	await_line();
}

ALLOCATES(load_table, malloc(64 * MIB))
ALLOCATES(read_request, malloc(20000))
ALLOCATES(fill_cache, malloc(9000))
ALLOCATES(remember_session, malloc(5000))

static long milliseconds(void)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/// A request is due each millisecond. The leak is smaller than the table, and the requests allocate more.
static void service(long requests)
{
	enum {
		CACHED = 1000
	};
	load_table();
	for (long i = 0; i < CACHED; i++)
		blocks[i] = fill_cache();
	long start = milliseconds(), latest = 0;
	for (long i = 0; i < requests; i++) {
		long late = milliseconds() - start - i;
		latest = late > latest ? late : latest;
		void *request = read_request();
		long slot = random() % CACHED;
		free(blocks[slot]);
		blocks[slot] = fill_cache();
		remember_session();
		free(request);
		if (late <= 0)
			usleep(1000);
	}
	fprintf(stderr, "at worst %ld ms late\n", latest);
}

int main(int count, char **words)
{
#define MODE(name)          \
	{                   \
#name, name \
	}
	static const struct {
		const char *name;
		void (*run)(long count);
	} modes[] = { MODE(phases), MODE(family), MODE(threads), MODE(children), MODE(executed),
		      MODE(plugin), MODE(fibre),  MODE(killed),	 MODE(obedient), MODE(service) };
	for (size_t i = 0; i < sizeof(modes) / sizeof(*modes); i++)
		if (!strcmp(words[1], modes[i].name))
			modes[i].run(count > 2 ? strtol(words[2], NULL, 10) : 0);
	return 0;
}
