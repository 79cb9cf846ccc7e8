#include "perfdata/origin.h"

#include "base/file.h"

#include <fcntl.h>
#include <sys/xattr.h>

#define ORIGIN_ATTRIBUTE "user.stint.origin"

struct origin {
	uint64_t inode, born_ns;
};

static struct origin origin_of(int fd)
{
	struct stat status;
	return (struct origin){ fstat(fd, &status) ? 0 : status.st_ino, file_birth_ns(fd, "") };
}

void origin_mark(int fd)
{
	const struct origin origin = origin_of(fd);
	fsetxattr(fd, ORIGIN_ATTRIBUTE, &origin, sizeof(origin), 0);
}

bool origin_is_here(const struct recording *recording)
{
	struct stat status;
	if (recording->stranger || stat(recording->path, &status) ||
	    !(S_ISREG(status.st_mode) || S_ISDIR(status.st_mode)))
		return false;
	AUTO_CLOSE int outer = open(recording->path, O_RDONLY | O_CLOEXEC);
	AUTO_CLOSE int inner = openat(outer, "data", O_RDONLY | O_CLOEXEC);
	int fd = inner < 0 ? outer : inner;
	struct origin marked, real = origin_of(fd);
	return fgetxattr(fd, ORIGIN_ATTRIBUTE, &marked, sizeof(marked)) == sizeof(marked) &&
	       marked.inode == real.inode && marked.born_ns == real.born_ns && real.born_ns == recording->born_ns;
}
