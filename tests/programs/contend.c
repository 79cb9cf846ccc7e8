// Threads that contend for the kernel's locks: the address space's semaphore, and a pipe's mutex.
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
	THREADS = 4,
	SIZE = 16 << 12
};

static int ends[2], rounds;

static void *contend(void *unused)
{
	for (int i = 0; i < rounds; i++) {
		char *memory =
			mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
		if (memory == MAP_FAILED || write(ends[1], memory, SIZE / THREADS) < 0 ||
		    read(ends[0], memory, SIZE / THREADS) < 0 || munmap(memory, SIZE))
			exit(1);
	}
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t threads[THREADS];
	if (argc != 2 || pipe(ends))
		return 1;
	rounds = (int)strtol(argv[1], NULL, 10);
	for (int i = 0; i < THREADS; i++)
		if (pthread_create(&threads[i], NULL, contend, NULL))
			return 1;
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	return 0;
}
