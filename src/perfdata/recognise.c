#include "perfdata/recognise.h"

#include "base/file.h"
#include "perfdata/archive.h"
#include "perfdata/header.h"

static struct stint_error *examine(const char *path, bool *is_recording)
{
	AUTO_CLOSE int fd = -1;
	uint8_t head[TAR_BLOCK];
	size_t size;
	TRY(file_open_regular(path, NULL, &fd));
	TRY(file_read_at(fd, 0, head, sizeof(head), path, &size));
	*is_recording = header_has_magic(head, size);
	if (*is_recording || !tar_begins(head, size))
		return NULL;
	OWNED(tar) archive = NULL;
	TRY(tar_open(fd, path, &archive));
	*is_recording = tar_find(archive, ARCHIVE_MARK) != NULL;
	return NULL;
}

bool file_is_recording(const char *path)
{
	bool is_recording = false;
	stint_error_free(examine(path, &is_recording));
	return is_recording;
}
