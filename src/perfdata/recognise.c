#include "perfdata/recognise.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/open_folder.h"
#include "base/output_name.h"
#include "base/words.h"
#include "perfdata/archive.h"
#include "perfdata/header.h"

#include <errno.h>
#include <fcntl.h>

/// Text and exports have no room for a signature, and not every file system has extended attributes. So the mark is in
/// the time of change, which any later write replaces: its digits below a millisecond are a checksum, here by FNV-1a,
/// of the others and of the size.
static long marked_nanoseconds(const struct stat *status)
{
	uint64_t milliseconds = status->st_mtim.tv_nsec / NS_PER_MS, sum = 0xcbf29ce484222325;
	const uint64_t facts[] = { status->st_size, status->st_mtim.tv_sec, milliseconds };
	for (size_t i = 0; i < COUNT_OF(facts); i++)
		sum = (sum ^ facts[i]) * 0x100000001b3;
	// Never round, as the times of a coarse file system are.
	uint64_t digits = sum % NS_PER_MS;
	return (long)(milliseconds * NS_PER_MS + digits + (digits % 10 == 0));
}

void mark_as_result(int fd)
{
	struct stat status;
	if (fstat(fd, &status))
		return;
	// The next millisecond, so that make never finds it older than its input.
	uint64_t next = nanoseconds(status.st_mtim) + NS_PER_MS;
	status.st_mtim = (struct timespec){ (time_t)(next / NS_PER_SECOND), (long)(next % NS_PER_SECOND) };
	status.st_mtim.tv_nsec = marked_nanoseconds(&status);
	futimens(fd, (struct timespec[]){ { .tv_nsec = UTIME_OMIT }, status.st_mtim });
}

bool begins_as_recording(const uint8_t *head, size_t size)
{
	static const char *const beginnings[] = { "PERFILE2", "2ELIFREP", ARCHIVE_MARK };
	for (size_t i = 0; size && i < COUNT_OF(beginnings); i++)
		if (!memcmp(head, beginnings[i], MIN(size, strlen(beginnings[i]))))
			return true;
	return header_has_magic(head, size) || tar_begins(head, size);
}

static struct stint_error *examine(const char *path, enum occupant *occupant)
{
	AUTO_CLOSE int fd = -1;
	uint8_t head[TAR_BLOCK];
	size_t size;
	TRY(file_open_regular(path, NULL, &fd));
	TRY(file_read_at(fd, 0, head, sizeof(head), path, &size));
	if (header_has_magic(head, size))
		*occupant = OCCUPANT_RECORDING;
	if (*occupant == OCCUPANT_RECORDING || !tar_begins(head, size))
		return NULL;
	OWNED(tar) archive = NULL;
	TRY(tar_open(fd, path, &archive));
	if (tar_find(archive, ARCHIVE_MARK))
		*occupant = OCCUPANT_ARCHIVE;
	return NULL;
}

static enum occupant recognise_contents(const char *path)
{
	enum occupant occupant = OCCUPANT_OTHER;
	stint_error_free(examine(path, &occupant));
	return occupant;
}

bool file_is_recording(const char *path)
{
	return recognise_contents(path) != OCCUPANT_OTHER;
}

static bool is_part_name(const char *name)
{
	uint64_t number;
	return !strcmp(name, "data") || (starts_with(name, "data.") && string_to_u64(name + strlen("data."), &number));
}

static enum occupant recognise_folder(const char *path)
{
	AUTO_CLOSE_FOLDER DIR *folder = opendir(path);
	if (!folder)
		return OCCUPANT_OTHER_FOLDER;
	bool is_empty = true;
	for (const struct dirent *entry; (entry = readdir(folder));) {
		if (!strcmp(entry->d_name, ".") || !strcmp(entry->d_name, ".."))
			continue;
		if (!is_part_name(entry->d_name) || entry->d_type == DT_DIR)
			return OCCUPANT_OTHER_FOLDER;
		is_empty = false;
	}
	SCOPED(text) header = { 0 };
	text_format(&header, "%s/data", path);
	if (is_empty)
		return OCCUPANT_EMPTY_FOLDER;
	return recognise_contents(text_string(&header)) == OCCUPANT_RECORDING ? OCCUPANT_RECORDING
									      : OCCUPANT_OTHER_FOLDER;
}

bool is_part_of_recording(const char *path)
{
	SCOPED(text) folder = { 0 };
	text_format(&folder, "%.*s.", (int)file_folder_length(path), path);
	return is_part_name(path + file_folder_length(path)) &&
	       recognise_folder(text_string(&folder)) == OCCUPANT_RECORDING;
}

enum occupant recognise(const char *path)
{
	struct stat status;
	if (lstat(path, &status))
		return errno == ENOENT ? OCCUPANT_NONE : OCCUPANT_OTHER;
	if (!S_ISREG(status.st_mode))
		return S_ISDIR(status.st_mode) ? recognise_folder(path) : OCCUPANT_OTHER;
	if (!status.st_size)
		return OCCUPANT_EMPTY_FILE;
	enum occupant occupant = recognise_contents(path);
	// Under sudo, a result that was written in place is still its user's.
	bool is_ours = status.st_uid == geteuid() || (!geteuid() && !name_is_planted(path, &status));
	bool is_marked = is_ours && status.st_mtim.tv_nsec == marked_nanoseconds(&status);
	return occupant == OCCUPANT_OTHER && is_marked ? OCCUPANT_RESULT : occupant;
}

bool remove_recording(const char *path)
{
	if (!unlink(path))
		return true;
	// Not through a link, which may have taken the directory's place.
	int fd = errno == EISDIR ? open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC) : -1;
	AUTO_CLOSE_FOLDER DIR *folder = fd < 0 ? NULL : fdopendir(fd);
	if (!folder) {
		auto_close(&fd);
		return false;
	}
	for (const struct dirent *entry; (entry = readdir(folder));)
		if (is_part_name(entry->d_name))
			unlinkat(fd, entry->d_name, 0);
	return !rmdir(path);
}
