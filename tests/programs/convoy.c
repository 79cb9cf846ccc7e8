// Two threads wait 50 ms or more for a lock that a third holds, while eight more idle on a condition throughout.
#include <pthread.h>
#include <unistd.h>

enum {
	READERS = 2,
	THREADS = READERS + 8
};

static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER, queue_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t has_work = PTHREAD_COND_INITIALIZER;
static pthread_barrier_t started;

static void *look_up(void *unused)
{
	pthread_barrier_wait(&started);
	pthread_mutex_lock(&table_lock);
	pthread_mutex_unlock(&table_lock);
	return NULL;
}

static void *idle(void *unused)
{
	pthread_mutex_lock(&queue_lock);
	for (;;)
		pthread_cond_wait(&has_work, &queue_lock);
	return NULL;
}

static __attribute__((noinline)) void rebuild(void)
{
	pthread_mutex_lock(&table_lock);
	pthread_barrier_wait(&started);
	usleep(200000);
	pthread_mutex_unlock(&table_lock);
}

int main(void)
{
	pthread_t threads[THREADS];
	pthread_barrier_init(&started, NULL, READERS + 1);
	for (int i = 0; i < THREADS; i++)
		pthread_create(&threads[i], NULL, i < READERS ? look_up : idle, NULL);
	rebuild();
	for (int i = 0; i < READERS; i++)
		pthread_join(threads[i], NULL);
}
