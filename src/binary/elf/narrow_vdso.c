#include "binary/elf/narrow_vdso.h"

#include "base/file.h"
#include "binary/elf/elf_file.h"

#ifdef __x86_64__
#include <asm/prctl.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>

enum {
	MOST_MAPS_BYTES = 64 << 20
};

/// The kernel puts the vdso and its pages of data side by side.
struct vdso_pages {
	uint64_t start, end;
};

static struct vdso_pages find_own_pages(void)
{
	struct vdso_pages pages = { 0 };
	SCOPED(text) maps = { 0 };
	OWNED(stint_error) error = file_read_all("/proc/self/maps", MOST_MAPS_BYTES, &maps);
	char *rest = error ? NULL : (char *)text_string(&maps);
	for (char *line; (line = strsep(&rest, "\n"));) {
		const char *name = strpbrk(line, "[/");
		if (!name || (strncmp(name, "[vvar", strlen("[vvar")) != 0 && strcmp(name, "[vdso]") != 0))
			continue;
		uint64_t start = strtoull(line, &line, 16);
		pages = (struct vdso_pages){ pages.start ?: start, strtoull(line + 1, NULL, 16) };
	}
	return pages;
}

/// A process has one vdso at a time, so a child gives up its own for the other.
static bool swap_and_copy(struct vdso_pages own, int fd)
{
	long size =
		syscall(SYS_munmap, own.start, own.end - own.start) ? -1 : syscall(SYS_arch_prctl, ARCH_MAP_VDSO_32, 0);
	if (size <= 0)
		return false;
	char maps[4 * PATH_MAX];
	long maps_fd = syscall(SYS_openat, AT_FDCWD, "/proc/self/maps", O_RDONLY);
	// Only whole lines are read at a time.
	for (long got; (got = syscall(SYS_read, maps_fd, maps, sizeof(maps) - 1)) > 0;) {
		maps[got] = '\0';
		const char *end = strstr(maps, " [vdso]\n");
		if (!end)
			continue;
		const char *line = memrchr(maps, '\n', end - maps);
		return syscall(SYS_write, fd, strtoull(line ? line + 1 : maps, NULL, 16), size) == size;
	}
	return false;
}

int narrow_vdso_open(void)
{
	const struct vdso_pages own = find_own_pages();
	AUTO_CLOSE int fd = own.start ? memfd_create("vdso", MFD_CLOEXEC) : -1;
	// With no signal at its end, the child is seen by no other part of the program.
	long child = fd < 0 ? -1 : syscall(SYS_clone, 0, 0, 0, 0, 0);
	if (!child)
		syscall(SYS_exit_group, !swap_and_copy(own, fd));
	int status = -1;
	if (child > 0)
		TEMP_FAILURE_RETRY(waitpid((pid_t)child, &status, __WCLONE));
	return status ? -1 : take_fd(&fd);
}
#else
int narrow_vdso_open(void)
{
	return -1;
}
#endif

struct build_id narrow_vdso_build_id(void)
{
	int fd = narrow_vdso_open();
	OWNED(elf_file) elf = NULL;
	if (fd >= 0)
		stint_error_free(elf_file_adopt(fd, NARROW_VDSO_NAME, &elf));
	return elf ? elf->build_id : (struct build_id){ 0 };
}
