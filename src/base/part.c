#include "base/part.h"

#include "base/file.h"

enum {
	COPY_STEP = 256 << 10
};

struct stint_error *file_part_open(const char *path, struct file_part *part)
{
	struct stat status;
	TRY(file_open_regular(path, &status, &part->fd));
	part->offset = 0;
	part->size = status.st_size;
	return NULL;
}

void file_part_release(struct file_part *part)
{
	auto_close(&part->fd);
	*part = NO_PART;
}

struct stint_error *file_part_read(const struct file_part *part, uint64_t offset, void *bytes, size_t size,
				   const char *name, size_t *got)
{
	uint64_t left = part->size - MIN(offset, part->size);
	return file_read_at(part->fd, part->offset + offset, bytes, MIN(size, left), name, got);
}

struct stint_error *file_part_copy(const struct file_part *part, const char *name, int fd, const char *fd_name)
{
	AUTO_FREE char *buffer = malloc(COPY_STEP);
	TRY_ALLOC(buffer);
	size_t got = 0;
	for (uint64_t done = 0; done < part->size; done += got) {
		TRY(file_part_read(part, done, buffer, COPY_STEP, name, &got));
		if (!got)
			return error_new(STINT_ERROR_DAMAGED, "%s changed while it was being copied", name);
		TRY(file_write(fd, buffer, got, fd_name));
	}
	return NULL;
}
