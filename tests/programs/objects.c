// Blocks on one thing after another, each until a second thread ends that. It prints what each wait was on, in the
// words that stint should use, after the wait's length in nanoseconds.
#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <poll.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
	WAIT_US = 50000,
	PAGE_BYTES = 4096,
};

pthread_mutex_t gate = PTHREAD_MUTEX_INITIALIZER;
static char folder[4096], byte;
static long began;
static pthread_t helper;
static void (*relief)(int);
static int helper_tid, own_status;

static long now(void)
{
	struct timespec time;
	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000000000 + time.tv_nsec;
}

static long must(long result)
{
	if (result < 0) {
		perror("objects");
		exit(1);
	}
	return result;
}

static bool is_asleep(void)
{
	char line[256] = { 0 };
	must(pread(own_status, line, sizeof(line) - 1, 0));
	return !strstr(line, ") R ");
}

static void *help(void *fd)
{
	prctl(PR_SET_NAME, "helper");
	__atomic_store_n(&helper_tid, gettid(), __ATOMIC_RELAXED);
	while (!is_asleep())
		usleep(1000);
	usleep(WAIT_US);
	relief((int)(long)fd);
	return NULL;
}

static void begin(void (*action)(int), int fd)
{
	relief = action;
	pthread_create(&helper, NULL, help, (void *)(long)fd); // NOLINT(*-no-int-to-ptr)
	began = now();
}

__attribute__((format(printf, 1, 2))) static void end(const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	printf("%ld ", now() - began);
	vprintf(format, arguments);
	putchar('\n');
	va_end(arguments);
	if (relief)
		pthread_join(helper, NULL);
	relief = NULL;
}

static void feed(int fd)
{
	must(write(fd, &(long){ 1 }, sizeof(long)));
}

static void hang_up(int fd)
{
	close(fd);
}

static void take_one(int listener)
{
	close((int)must(accept(listener, NULL, NULL)));
}

static void take_all(int fd)
{
	static char bytes[1 << 20];
	must(read(fd, bytes, sizeof(bytes)));
}

static int port_of(int fd)
{
	struct sockaddr_in6 address = { 0 };
	getsockname(fd, (struct sockaddr *)&address, &(socklen_t){ sizeof(address) });
	return ntohs(address.sin6_port);
}

static long inode_of(int fd)
{
	struct stat status;
	fstat(fd, &status);
	return (long)status.st_ino;
}

static int bound(int type)
{
	int fd = (int)must(socket(AF_INET, type, 0));
	must(bind(fd, (struct sockaddr *)&(struct sockaddr_in){ AF_INET, 0, { htonl(INADDR_LOOPBACK) } },
		  sizeof(struct sockaddr_in)));
	listen(fd, 8);
	return fd;
}

static int aim(int fd, int server)
{
	struct sockaddr_storage address;
	socklen_t length = sizeof(address);
	getsockname(server, (struct sockaddr *)&address, &length);
	must(connect(fd, (struct sockaddr *)&address, length));
	return fd;
}

static void call(int listener)
{
	close(aim(socket(AF_INET, SOCK_STREAM, 0), listener));
}

/// One call site, and one descriptor that is closed as soon as the answer has come.
static void ask(int listener, int how)
{
	int fd = aim(socket(AF_INET, SOCK_STREAM, 0), listener), set = epoll_create1(0);
	struct epoll_event event = { EPOLLIN };
	fd_set wanted;
	FD_ZERO(&wanted);
	FD_SET(fd, &wanted);
	epoll_ctl(set, EPOLL_CTL_ADD, fd, &event);
	begin(take_one, listener);
	must(how == 0	? recv(fd, &byte, 1, 0)
	     : how == 1 ? poll((struct pollfd[]){ { -1 }, { fd, POLLIN } }, 2, 9000)
	     : how == 2 ? select(fd + 1, &wanted, NULL, NULL, NULL)
			: epoll_wait(set, &event, 1, -1));
	close(fd);
	close(set);
	end("TCP 127.0.0.1:%d", port_of(listener));
}

static void internet(void)
{
	for (int i = 0; i < 5; i++)
		ask(bound(SOCK_STREAM), i % 4);
	int listener = bound(SOCK_STREAM);
	begin(call, listener);
	take_one(listener);
	end("TCP listening on 127.0.0.1:%d", port_of(listener));

	// One socket, with one peer after another.
	int own = bound(SOCK_DGRAM);
	for (int i = 0; i < 3; i++) {
		int peer = aim(bound(SOCK_DGRAM), own);
		begin(feed, peer);
		must(recv(i ? aim(own, peer) : own, &byte, 1, 0));
		end("UDP %s127.0.0.1:%d", i ? "" : "at ", port_of(i ? peer : own));
	}

	// A machine may lack version 6.
	const struct sockaddr_in6 any = { AF_INET6, .sin6_addr = IN6ADDR_LOOPBACK_INIT };
	listener = socket(AF_INET6, SOCK_STREAM, 0);
	if (bind(listener, (struct sockaddr *)&any, sizeof(any)) || listen(listener, 1))
		return;
	own = aim(socket(AF_INET6, SOCK_STREAM, 0), listener);
	begin(take_one, listener);
	must(read(own, &byte, 1));
	end("TCP [::1]:%d", port_of(listener));
}

static int unix_listener(const char *name)
{
	struct sockaddr_un address = { AF_UNIX };
	strncpy(address.sun_path, name, sizeof(address.sun_path) - 1);
	int fd = socket(AF_UNIX, SOCK_STREAM, 0);
	must(bind(fd, (struct sockaddr *)&address, sizeof(address)));
	must(listen(fd, 0));
	return fd;
}

static void local(void)
{
	int listener = unix_listener("answers"), fd = aim(socket(AF_UNIX, SOCK_STREAM, 0), listener);
	begin(take_one, listener);
	must(read(fd, &byte, 1));
	end("unix answers");

	listener = unix_listener("full");
	aim(socket(AF_UNIX, SOCK_STREAM, 0), listener);
	begin(take_one, listener);
	aim(socket(AF_UNIX, SOCK_STREAM, 0), listener);
	end("unix full");
}

static void several(void)
{
	int ends[2], counter = eventfd(0, 0), listener = bound(SOCK_STREAM), set = epoll_create1(0);
	must(pipe(ends));
	begin(feed, ends[1]);
	take_all(ends[0]);
	end("pipe:[%ld]", inode_of(ends[0]));

	begin(feed, counter);
	take_all(counter);
	end("eventfd");

	struct epoll_event event = { EPOLLIN };
	for (int i = 0; i < 3; i++)
		epoll_ctl(set, EPOLL_CTL_ADD, (int[]){ counter, ends[0], listener }[i], &event);
	begin(feed, counter);
	must(epoll_pwait(set, &event, 1, -1, NULL));
	end("epoll_pwait: TCP listening on 127.0.0.1:%d, pipe:[%ld], eventfd", port_of(listener), inode_of(ends[0]));
	take_all(counter);

	struct pollfd all[5] = { { counter, POLLIN } };
	for (int i = 1; i < 5; i++)
		epoll_ctl(set, EPOLL_CTL_ADD, all[i].fd = eventfd(0, 0), &event);
	begin(feed, counter);
	must(epoll_wait(set, &event, 1, -1));
	end("epoll set %d", set);
	take_all(counter);

	begin(feed, counter);
	must(ppoll(all, 5, NULL, NULL));
	end("ppoll: many descriptors");
}

static int create(const char *name)
{
	return (int)must(open(name, O_RDWR | O_CREAT, 0600));
}

static void files(void)
{
	// Each has the descriptor of the one before, and on many file systems its inode too.
	for (int i = 0; i < 2; i++) {
		const char *name = i ? "second" : "first";
		int held = create(name), fd = create(name);
		const struct flock whole = { F_WRLCK };
		must(i ? fcntl(held, F_OFD_SETLK, &whole) : flock(held, LOCK_EX));
		begin(hang_up, held);
		must(i ? fcntl(fd, F_SETLKW, &whole) : flock(fd, LOCK_EX));
		close(fd);
		unlink(name);
		end("%s/%s", folder, name);
	}

	int ends[2], source = create("source");
	must(pipe(ends) | ftruncate(source, 1 << 20) | unlink("source"));
	must(sendfile(ends[1], source, NULL, fcntl(ends[1], F_GETPIPE_SZ)));
	begin(take_all, ends[0]);
	must(sendfile(ends[1], source, NULL, 1));
	end("sendfile: %s/source (deleted), pipe:[%ld]", folder, inode_of(ends[0]));
}

static void unlock(int unused)
{
	pthread_mutex_unlock(&gate);
}

static void leave(int unused)
{
}

static void tasks(void)
{
	pthread_mutex_lock(&gate);
	begin(unlock, 0);
	pthread_mutex_lock(&gate);
	end("lock gate");

	begin(leave, 0);
	pthread_join(helper, NULL);
	relief = NULL;
	end("thread %d (helper)", helper_tid);

	fflush(stdout);
	pid_t child = fork();
	if (!child) {
		prctl(PR_SET_NAME, "sleeper");
		while (!is_asleep())
			usleep(1000);
		_exit(usleep(WAIT_US));
	}
	began = now();
	waitpid(child, NULL, 0);
	end("child %d (sleeper)", child);

	began = now();
	usleep(WAIT_US);
	end("timer");
}

/// The kernel may forbid a plain user these.
static void fault(void)
{
	int fd = (int)syscall(SYS_userfaultfd, UFFD_USER_MODE_ONLY);
	char *page = mmap(NULL, PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct uffdio_register range = { { (long)page, PAGE_BYTES }, UFFDIO_REGISTER_MODE_MISSING };
	if (fd < 0 || ioctl(fd, UFFDIO_API, &(struct uffdio_api){ UFFD_API }) || ioctl(fd, UFFDIO_REGISTER, &range))
		return;
	begin(hang_up, fd);
	*(volatile char *)page = 1;
	end("page fault");
}

/// Too short to be seen from outside.
static void naps(void)
{
	prctl(PR_SET_TIMERSLACK, 1);
	for (int i = 0; i < 200; i++)
		usleep(20);
	// The recorder must find its code.
	poll(NULL, 0, 200);
}

int main(int count, char **words)
{
	if (count > 1) {
		naps();
		return 0;
	}
	if (!getcwd(folder, sizeof(folder)))
		return 1;
	own_status = (int)must(open("/proc/thread-self/stat", O_RDONLY));
	internet();
	local();
	several();
	files();
	tasks();
	fault();
}
