#include "perfdata/archive.h"

#include "base/file.h"

#include <inttypes.h>

static struct stint_error *check_version(const struct tar *archive)
{
	const struct tar_member *mark = tar_find(archive, ARCHIVE_MARK);
	if (!mark)
		return error_cure(error_new(STINT_ERROR_DAMAGED,
					    "%s is a tar file, but `stint archive` did not make it", archive->path),
				  "Unpack it, and give -i the recording.");
	char text[32] = { 0 };
	size_t size;
	uint64_t version;
	TRY(file_read_at(archive->fd, mark->offset, text, MIN(mark->size, sizeof(text) - 1), archive->path, &size));
	if (!string_to_u64(trim(text), &version) || !version)
		return error_new(STINT_ERROR_DAMAGED, "%s is a damaged archive, which has no version", archive->path);
	if (version > ARCHIVE_VERSION)
		return error_cure(error_new(STINT_ERROR_UNSUPPORTED,
					    "%s is an archive of version %" PRIu64 ", and this stint reads up to %d",
					    archive->path, version, ARCHIVE_VERSION),
				  "Use a newer stint.");
	return NULL;
}

struct stint_error *archive_open(struct recording *recording, int fd, const struct tar_member **first)
{
	*first = NULL;
	uint8_t head[TAR_BLOCK];
	size_t size;
	TRY(file_read_at(fd, 0, head, sizeof(head), recording->path, &size));
	if (!tar_begins(head, size))
		return NULL;
	TRY(tar_open(fd, recording->path, &recording->archive));
	const struct tar *archive = recording->archive;
	TRY(check_version(archive));
	if (!(*first = tar_find(archive, ARCHIVE_RECORDING)))
		return error_new(STINT_ERROR_DAMAGED, "%s is a damaged archive, which holds no recording",
				 archive->path);
	if (archive->damaged_at)
		note(recording->notes, NOTE_DAMAGE,
		     "%s is cut off or damaged at byte %" PRIu64
		     ", so the files that it held from there on are missing",
		     archive->path, archive->damaged_at);
	return NULL;
}
