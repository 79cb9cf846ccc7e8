#include "perfdata/destination.h"

#include "base/output_name.h"
#include "base/privacy.h"
#include "perfdata/aside.h"
#include "perfdata/recognise.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>

enum {
	/// A result that is written at one go waits so long for another run to be done with its name.
	TURN_MS = 5000,
	READER_POLL_US = 20000,
	COMPARED_BYTES = 64 << 10,
};

static struct stint_error *cannot_create(const char *path)
{
	return error_system(errno, "cannot create %s", path);
}

static struct stint_error *require_no_loss(const struct destination *destination, enum occupant occupant)
{
	const struct output_request *request = &destination->request;
	const char *path = request->path;
	if (occupant == OCCUPANT_OTHER_FOLDER || (occupant == OCCUPANT_EMPTY_FOLDER && !request->directory))
		return error_new(STINT_ERROR_USAGE, "%s is a directory%s", path,
				 occupant == OCCUPANT_OTHER_FOLDER ? " that holds more than a recording" : "");
	if (occupant == OCCUPANT_OTHER && is_part_of_recording(destination->file.path))
		return error_new(STINT_ERROR_USAGE, "%s is a part of a recording, which would be damaged", path);
	bool is_precious =
		occupant == OCCUPANT_RECORDING || (occupant == OCCUPANT_ARCHIVE && request->kind != OUTPUT_ARCHIVE);
	if (is_precious && request->kind != OUTPUT_RECORDING)
		return error_cure(error_new(STINT_ERROR_USAGE, "%s is a recording, which would be lost", path),
				  "Name the recording to read with -i, and write to another file.");
	return NULL;
}

/// Takes away what a result's sources do not allow. OLDER is the file whose permissions it carries on, or NULL.
static void restrict_mode(const struct destination *destination, const struct stat *older)
{
	const struct output_request *request = &destination->request;
	const char *path = destination->file.path;
	struct stat status;
	if (fstat(destination->file.fd, &status))
		return;
	bool is_private = request->kind == OUTPUT_RECORDING || request->kind == OUTPUT_ARCHIVE;
	mode_t mode = (older ? older : &status)->st_mode & (is_private ? 0600 : request->most_mode ?: ACCESSPERMS);
	if (older && older->st_gid != status.st_gid && !(mode & S_IROTH))
		mode &= ~S_IRWXG;
	SCOPED(text) folder = { 0 };
	text_format(&folder, "%.*s.", (int)file_folder_length(path), path);
	for (size_t i = 0; i < COUNT_OF(request->sources); i++)
		if (request->sources[i])
			mode &= privacy_allowed_mode(request->sources[i], text_string(&folder), status.st_gid);
	if (mode != (status.st_mode & ACCESSPERMS))
		fchmod(destination->file.fd, mode);
}

/// Opening a FIFO waits for its reader.
static int open_when_ready(const struct destination *destination, int flags, bool is_fifo)
{
	stop_check *asked_to_stop = destination->request.asked_to_stop;
	flags |= O_WRONLY | O_CLOEXEC | O_NOCTTY | (destination->by_descriptor ? 0 : O_NOFOLLOW);
	if (!is_fifo || !asked_to_stop)
		return open(destination->file.path, flags, DEFFILEMODE);
	int fd;
	while ((fd = open(destination->file.path, flags | O_NONBLOCK)) < 0 && errno == ENXIO) {
		if (asked_to_stop()) {
			errno = EINTR;
			return -1;
		}
		usleep(READER_POLL_US);
	}
	if (fd >= 0)
		fcntl(fd, F_SETFL, flags);
	return fd;
}

/// SEEN is what had the name, or NULL if that is to be created.
static struct stint_error *open_in_place(struct destination *destination, const struct stat *seen)
{
	const struct output_request *request = &destination->request;
	const char *path = destination->file.path;
	if (seen && S_ISBLK(seen->st_mode))
		return error_new(STINT_ERROR_USAGE, "%s is a disk, whose contents would be lost", path);
	bool is_log = request->append || (destination->by_descriptor && request->kind != OUTPUT_RECORDING);
	struct stat status = seen ? *seen : (struct stat){ .st_uid = geteuid() };
	if (!name_is_planted(path, &status)) {
		destination->file.fd = open_when_ready(destination, (is_log ? O_APPEND : 0) | (seen ? 0 : O_CREAT),
						       S_ISFIFO(status.st_mode));
		if (destination->file.fd < 0 || fstat(destination->file.fd, &status))
			return cannot_create(path);
	}
	if (name_is_planted(path, &status))
		return error_new(STINT_ERROR_DENIED, "%s is another user's file in a shared folder", path);
	if (seen && (status.st_dev != seen->st_dev || status.st_ino != seen->st_ino))
		return error_new(STINT_ERROR_DENIED, "%s was replaced while it was being opened", path);
	destination->borrowed = S_ISREG(status.st_mode);
	destination->special = !destination->borrowed;
	destination->stream = lseek(destination->file.fd, 0, SEEK_CUR) < 0;
	if (destination->borrowed)
		restrict_mode(destination, NULL);
	return NULL;
}

static bool is_open_as(int fd, const struct stat *file)
{
	struct stat status;
	return !fstat(fd, &status) && status.st_dev == file->st_dev && status.st_ino == file->st_ino;
}

/// Opened anew, a file would have an offset of its own, and what is printed next would overwrite the result. A socket
/// cannot be opened at all.
static struct stint_error *share_standard(struct destination *destination, int standard, const struct stat *status)
{
	destination->file.fd = fcntl(standard, F_DUPFD_CLOEXEC, 0);
	if (destination->file.fd < 0)
		return cannot_create(destination->file.path);
	destination->borrowed = S_ISREG(status->st_mode);
	destination->special = destination->stream = !destination->borrowed;
	if (destination->borrowed) {
		lseek(destination->file.fd, 0, SEEK_END);
		restrict_mode(destination, NULL);
	}
	return NULL;
}

/// A file that the caller's own caller opened is added to, as the shell's >> would.
static struct stint_error *open_descriptor(struct destination *destination, const struct stat *status)
{
	const char *path = destination->request.path;
	bool has_contents = S_ISREG(status->st_mode) && status->st_size;
	if (has_contents && (destination->request.kind != OUTPUT_RESULT || file_is_recording(path)))
		return error_new(STINT_ERROR_USAGE, "%s leads to a file whose contents would be lost", path);
	if (S_ISSOCK(status->st_mode) || (S_ISREG(status->st_mode) && destination->request.kind == OUTPUT_RESULT))
		for (int standard = STDOUT_FILENO; standard <= STDERR_FILENO; standard++)
			if (is_open_as(standard, status))
				return share_standard(destination, standard, status);
	return open_in_place(destination, status);
}

static struct stint_error *create_in(const char *folder, const char *name, int *fd)
{
	SCOPED(text) path = { 0 };
	text_format(&path, "%s/%s", folder, name);
	TRY_ALLOC(!path.failed);
	*fd = open(text_string(&path), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	return *fd < 0 ? cannot_create(text_string(&path)) : NULL;
}

static struct stint_error *open_draft_folder(struct destination *destination)
{
	struct text *draft = &destination->draft_folder;
	text_draft_pattern(draft, destination->file.path);
	if (!draft->failed && mkdtemp((char *)text_string(draft)))
		return create_in(draft->items, "data", &destination->file.fd);
	draft->count = 0;
	return cannot_create(destination->file.path);
}

static struct stint_error *open_draft(struct destination *destination, const struct stat *older)
{
	enum output_kind kind = destination->request.kind;
	AUTO_FREE char *path = TAKE(destination->file.path);
	TRY(whole_file_create(path, kind == OUTPUT_RESULT || kind == OUTPUT_EDIT ? DEFFILEMODE : 0600,
			      &destination->file));
	// Renaming asks only the folder for leave. Under sudo, the file must stay its user's.
	if (kind == OUTPUT_EDIT && older && access(path, W_OK))
		return error_system(errno, "cannot write %s", path);
	if (kind == OUTPUT_EDIT && older && fchown(destination->file.fd, older->st_uid, older->st_gid) &&
	    older->st_uid != geteuid())
		return error_system(errno, "cannot keep the owner of %s", path);
	restrict_mode(destination, kind == OUTPUT_RESULT || kind == OUTPUT_EDIT ? older : NULL);
	return NULL;
}

/// The number goes before the ending, since NAME.* is how scripts find the files that a recorder has finished.
static struct stint_error *claim_new_name(struct destination *destination)
{
	const char *path = destination->file.path, *dot = strrchr(path + file_folder_length(path) + 1, '.');
	int stem = (int)(dot ? (size_t)(dot - path) : strlen(path));
	struct text *name = &destination->name;
	for (unsigned number = 2;; number++) {
		name->count = 0;
		text_format(name, "%.*s-%u%s", stem, path, number, path + stem);
		TRY_ALLOC(!name->failed);
		AUTO_CLOSE int claim = -1;
		if (name_claim(text_string(name), 0, &claim) && lstat(name->items, &(struct stat){ 0 })) {
			destination->claim = take_fd(&claim);
			break;
		}
	}
	free(destination->file.path);
	TRY_ALLOC(destination->file.path = strdup(name->items));
	return NULL;
}

static struct stint_error *claim_name(struct destination *destination)
{
	const struct output_request *request = &destination->request;
	enum occupant occupant = request->passing ? recognise(destination->file.path) : OCCUPANT_NONE;
	if (occupant != OCCUPANT_NONE && occupant != OCCUPANT_EMPTY_FILE && occupant != OCCUPANT_EMPTY_FOLDER)
		return claim_new_name(destination);
	// Recordings that took turns would push each other out.
	bool waits = !request->live && request->kind != OUTPUT_RECORDING;
	if (name_claim(destination->file.path, waits ? TURN_MS : 0, &destination->claim))
		return NULL;
	return request->yields || request->passing
		       ? claim_new_name(destination)
		       : error_new(STINT_ERROR_DENIED, "another run is writing %s", request->path);
}

static struct stint_error *open_stored(struct destination *destination)
{
	const struct output_request *request = &destination->request;
	if (!request->append)
		TRY(claim_name(destination));
	const char *path = destination->file.path;
	enum occupant occupant = recognise(path);
	TRY(require_no_loss(destination, occupant));
	struct stat status;
	bool exists = !lstat(path, &status), is_trusted = exists && !name_is_planted(path, &status);
	bool is_spent =
		occupant == OCCUPANT_EMPTY_FILE || (occupant == OCCUPANT_RESULT && request->kind == OUTPUT_RESULT);
	destination->is_marked = request->kind == OUTPUT_RESULT && (!request->append || !exists || is_spent);
	if (request->append)
		return open_in_place(destination, exists ? &status : NULL);
	if (request->live && is_trusted && is_spent && !request->directory)
		return open_in_place(destination, &status);
	TRY(aside_require_movable(path));
	if (request->directory)
		return open_draft_folder(destination);
	return open_draft(destination, is_trusted && S_ISREG(status.st_mode) ? &status : NULL);
}

static struct stint_error *open_any(struct destination *destination)
{
	const struct output_request *request = &destination->request;
	if (!*request->path)
		return error_new(STINT_ERROR_USAGE, "the name of the output is empty");
	bool standard = !strcmp(request->path, "-");
	SCOPED(text) end = { 0 };
	if (standard || request->ignores_links)
		text_put(&end, standard ? "standard output" : request->path);
	else
		TRY(name_follow_links(request->path, &end, &destination->by_descriptor));
	TRY_ALLOC(!end.failed && (destination->file.path = strdup(text_string(&end))));
	struct stat status;
	bool exists = !standard && !request->ignores_links &&
		      !fstatat(AT_FDCWD, end.items, &status, destination->by_descriptor ? 0 : AT_SYMLINK_NOFOLLOW);
	if (!standard &&
	    !(exists && (destination->by_descriptor || !(S_ISREG(status.st_mode) || S_ISDIR(status.st_mode)))))
		return open_stored(destination);
	if (request->directory)
		return error_new(STINT_ERROR_USAGE, "a directory cannot be written to %s", request->path);
	if (!standard)
		return destination->by_descriptor ? open_descriptor(destination, &status)
						  : open_in_place(destination, &status);
	destination->special = destination->stream = true;
	destination->file.fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
	return destination->file.fd < 0 ? cannot_create(destination->file.path) : NULL;
}

struct stint_error *destination_open(const struct output_request *request, struct destination *destination)
{
	*destination = NO_DESTINATION;
	destination->request = *request;
	text_put(&destination->name, request->path);
	struct stint_error *error = open_any(destination);
	// The caller's copy need not last.
	destination->request.path = text_string(&destination->name);
	if (error)
		return stint_error_cure(error) ? error : error_cure(error, "Choose another name with -o.");
	return destination->name.failed ? error_no_memory() : NULL;
}

static bool has_same_bytes(const struct whole_file *file)
{
	AUTO_CLOSE int fd = -1;
	AUTO_FREE char *bytes = malloc((size_t)2 * COMPARED_BYTES);
	stint_error_free(file_open_regular(file->path, NULL, &fd));
	for (off_t done = 0; bytes;) {
		ssize_t got = pread(fd, bytes, COMPARED_BYTES, done);
		if (got < 0 || got != pread(file->fd, bytes + COMPARED_BYTES, COMPARED_BYTES, done))
			break;
		if (!got)
			return true;
		if (memcmp(bytes, bytes + COMPARED_BYTES, got) != 0)
			break;
		done += got;
	}
	return false;
}

/// It looks again, since another program may have used the name meanwhile.
static struct stint_error *make_room(struct destination *destination)
{
	const struct output_request *request = &destination->request;
	const char *path = destination->file.path;
	enum occupant occupant = recognise(path);
	TRY(require_no_loss(destination, occupant));
	if (occupant == OCCUPANT_EMPTY_FILE && request->directory)
		return unlink(path) ? cannot_create(path) : NULL;
	if (occupant == OCCUPANT_NONE || occupant == OCCUPANT_EMPTY_FILE || occupant == OCCUPANT_EMPTY_FOLDER ||
	    request->kind == OUTPUT_EDIT || (occupant == OCCUPANT_RESULT && request->kind == OUTPUT_RESULT))
		return NULL;
	if (request->kind != OUTPUT_RECORDING && has_same_bytes(&destination->file))
		return NULL;
	return aside_move(path, occupant == OCCUPANT_RECORDING, request->notes);
}

static struct stint_error *publish_draft(struct destination *destination)
{
	struct whole_file *file = &destination->file;
	SCOPED(held_signals) held = hold_signals();
	if (!destination->request.directory)
		TRY(whole_file_stage(file));
	struct stint_error *error = make_room(destination);
	if (error) {
		whole_file_unstage(file);
		return error;
	}
	if (!destination->request.directory)
		return whole_file_publish(file);
	if (rename(destination->draft_folder.items, file->path))
		return cannot_create(file->path);
	destination->draft_folder.count = 0;
	return NULL;
}

/// The command that is being recorded may clean its folder, or be a recorder that knows nothing of claims.
static struct stint_error *restore_if_deleted(struct destination *destination)
{
	struct stat status;
	if (destination->special || destination->borrowed || fstat(destination->file.fd, &status) || status.st_nlink)
		return NULL;
	if (destination->request.directory)
		return error_new(STINT_ERROR_NOT_FOUND, "%s was deleted while it was being written",
				 destination->file.path);
	TRY(publish_draft(destination));
	note(destination->request.notes, NOTE_INFO, "%s was deleted while it was being written, and has been put back",
	     destination->file.path);
	return NULL;
}

struct stint_error *destination_publish(struct destination *destination)
{
	if (destination->published)
		return restore_if_deleted(destination);
	if (!destination->special && !destination->borrowed)
		TRY(publish_draft(destination));
	else if (destination->is_marked && !destination->request.append && ftruncate(destination->file.fd, 0))
		return error_system(errno, "cannot write %s", destination->file.path);
	if (destination->is_marked)
		mark_as_result(destination->file.fd);
	if (destination->request.kind == OUTPUT_RECORDING && !destination->special)
		aside_protect(destination->file.fd);
	destination->published = true;
	return NULL;
}

struct stint_error *destination_write(const struct destination *destination, const void *bytes, size_t size)
{
	const struct whole_file *file = &destination->file;
	TRY(file_write_or_stop(file->fd, bytes, size, file->path, destination->request.asked_to_stop));
	if (destination->published && destination->is_marked)
		mark_as_result(file->fd);
	return NULL;
}

struct stint_error *destination_move(const struct destination *destination, const char *path, bool *moved)
{
	AUTO_CLOSE int claim = -1;
	*moved = name_claim(path, 0, &claim) && lstat(path, &(struct stat){ 0 });
	if (*moved && rename(destination->file.path, path))
		return error_system(errno, "cannot rename %s to %s", destination->file.path, path);
	return NULL;
}

struct stint_error *destination_add_part(struct destination *destination, size_t number, int *fd)
{
	char name[32];
	snprintf(name, sizeof(name), "data.%zu", number);
	return create_in(destination->published ? destination->file.path : destination->draft_folder.items, name, fd);
}

void destination_release(struct destination *destination)
{
	if (destination->draft_folder.count)
		remove_recording(destination->draft_folder.items);
	// It was empty when it was borrowed.
	if (destination->borrowed && !destination->published && destination->request.kind == OUTPUT_RECORDING)
		(void)!ftruncate(destination->file.fd, 0);
	whole_file_release(&destination->file);
	name_unclaim(destination->claim);
	text_release(&destination->name);
	text_release(&destination->draft_folder);
}
