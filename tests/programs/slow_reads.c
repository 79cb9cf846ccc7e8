/* Preloaded, it makes every thread but the first wait in pread() until there is a file named `go`. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <unistd.h>

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): those of libc are reserved.
ssize_t pread64(int fd, void *bytes, size_t size, off64_t offset)
{
	while (gettid() != getpid() && access("go", F_OK))
		usleep(1000);
	return ((__typeof__(pread64) *)dlsym(RTLD_NEXT, "pread64"))(fd, bytes, size, offset);
}
