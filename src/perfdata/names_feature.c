#include "perfdata/names_feature.h"

#include "base/file.h"
#include "perfdata/features.h"

#include <errno.h>
#include <fcntl.h>

static uint64_t place_in_table(const struct file_header *header)
{
	uint64_t before = 0;
	for (unsigned feature = 0; feature < FEATURE_NAMES; feature++)
		before += header->features[feature / 64] >> feature % 64 & 1;
	return header->data.offset + header->data.size + before * sizeof(struct file_section);
}

struct stint_error *names_feature_fill(const struct recording *recording, const void *body, size_t size)
{
	const char *path = recording->files.items[0];
	AUTO_CLOSE int fd = open(path, O_RDWR | O_CLOEXEC | O_NOCTTY);
	struct stat status;
	if (fd < 0 || fstat(fd, &status))
		return error_system(errno, "cannot write %s", path);
	struct file_header header = { 0 };
	struct file_section section = { 0 };
	size_t got;
	TRY(file_read_at(fd, 0, &header, sizeof(header), path, &got));
	TRY(file_read_at(fd, place_in_table(&recording->header), &section, sizeof(section), path, &got));
	if (!has_feature(recording, FEATURE_NAMES) || memcmp(&header, &recording->header, sizeof(header)) != 0 ||
	    file_birth_ns(fd, "") != recording->born_ns || section.size || section.offset != (uint64_t)status.st_size)
		return error_new(STINT_ERROR_DAMAGED, "%s was changed after it was recorded", path);
	section.size = size;
	OWNED(stint_error) error = file_write_at(fd, section.offset, body, size, path);
	error = error ?: file_write_at(fd, place_in_table(&header), &section, sizeof(section), path);
	if (error)
		(void)!ftruncate(fd, status.st_size);
	// Readers take the time of change for the end of the recording.
	futimens(fd, (struct timespec[]){ { .tv_nsec = UTIME_OMIT }, status.st_mtim });
	return TAKE(error);
}
