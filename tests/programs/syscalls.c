// Makes system calls whose arguments and numbers are known. The first argument chooses which.
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

// The calls are what matters, and many are meant to fail.
// NOLINTBEGIN(bugprone-unused-return-value)
static long count;

/// It is in a page that only the kernel touches.
static const char untouched[1 << 20] __attribute__((aligned(1 << 16))) = { [1 << 19] = 'c', 'o', 'l', 'd' };

static void arguments(void)
{
	int fd = open("odd\"\n\033name", O_WRONLY | O_CREAT | O_EXCL, 0640), ends[2];
	write(fd, "a secret\n\0\377", 11);
	lseek(fd, -2, SEEK_END);
	close(fd);
	access(untouched + (1 << 19), R_OK | X_OK);
	char long_path[3000] = { 0 }, link[16];
	for (size_t i = 0; i < sizeof(long_path) - 1; i++)
		long_path[i] = "d/"[i % 2];
	rmdir(long_path);
	symlink("there", "link");
	readlink("link", link, sizeof(link));
	pipe2(ends, O_CLOEXEC);
	fsync(eventfd(0, 0));
	struct sockaddr_un name = { AF_UNIX, "no.socket" };
	connect(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0), (void *)&name, sizeof(name));
	syscall(SYS_membarrier, 0, 0, 0);
	syscall(1000, 1, 2, 0, 0, 0, 0);
	struct sock_filter steps[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_umask, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EDOM),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
	prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ 4, steps });
	umask(027);
}

/// It is its own server, on the port `count`, or on any.
static void client(void)
{
	struct sockaddr_in address = { AF_INET, htons(count), { htonl(INADDR_LOOPBACK) } };
	socklen_t size = sizeof(address);
	int listener = socket(AF_INET, SOCK_STREAM, 0), ours = socket(AF_INET, SOCK_STREAM, 0);
	setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int));
	if (bind(listener, (void *)&address, size) || listen(listener, 1) ||
	    getsockname(listener, (void *)&address, &size))
		exit(1);
	printf("%d\n", ntohs(address.sin_port));
	connect(ours, (void *)&address, size);
	int theirs = accept(listener, NULL, NULL);
	char answer[8];
	send(ours, "ping", 4, MSG_NOSIGNAL);
	recv(theirs, answer, sizeof(answer), 0);
	close(listener);
	connect(socket(AF_INET, SOCK_STREAM, 0), (void *)&address, size);
}

static void *repeat(void *barrier)
{
	for (long i = 0; i < count; i++) {
		getppid();
		fchdir(-1);
	}
	// Each number is one more sum that the kernel must keep while the thread lives.
	for (long i = 0; barrier && i < 40; i++)
		syscall(600 + i);
	if (barrier)
		pthread_barrier_wait(barrier);
	return NULL;
}

static void threads(void)
{
	pthread_t all[300];
	pthread_barrier_t barrier;
	pthread_barrier_init(&barrier, NULL, 300);
	for (int i = 0; i < 300; i++)
		pthread_create(&all[i], NULL, repeat, &barrier);
	for (int i = 0; i < 300; i++)
		pthread_join(all[i], NULL);
}

__attribute__((noinline)) static void slow_part(void)
{
	usleep(150000);
	getppid();
}

/// For each line, so many calls.
static void serve(void)
{
	puts("ready");
	for (char line[32]; !fflush(stdout) && fgets(line, sizeof(line), stdin); puts("done")) {
		count = strtol(line, NULL, 10);
		repeat(NULL);
	}
}

int main(int argc, char **argv)
{
	count = argc > 2 ? strtol(argv[2], NULL, 10) : 0;
	if (!strcmp(argv[1], "arguments"))
		arguments();
	else if (!strcmp(argv[1], "client"))
		client();
	else if (!strcmp(argv[1], "threads"))
		threads();
	else if (!strcmp(argv[1], "serve"))
		serve();
	else
		repeat(NULL);
	if (!strcmp(argv[1], "slow"))
		slow_part();
	return 0;
}
// NOLINTEND(bugprone-unused-return-value)
