#include "perfdata/aside.h"

#include "base/file.h"
#include "base/output_name.h"
#include "perfdata/recognise.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>

struct stint_error *aside_require_movable(const char *path)
{
	struct statx status;
	if (statx(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW, STATX_TYPE, &status))
		return NULL;
	if (strlen(path + file_folder_length(path)) + strlen(".old") > NAME_MAX)
		return error_system(ENAMETOOLONG, "cannot create %s.old", path);
	// Neither call can remove this kind of file, but the kernel first checks the right to, as in a sticky folder.
	bool denied = (S_ISDIR(status.stx_mode) ? unlink(path) : rmdir(path)) && errno == EPERM;
	if (denied || status.stx_attributes & STATX_ATTR_MOUNT_ROOT)
		return error_new(STINT_ERROR_DENIED, "cannot replace %s: it is %s", path,
				 denied ? "another user's, or protected" : "a mount point");
	return NULL;
}

void aside_protect(int fd)
{
	flock(fd, LOCK_SH | LOCK_NB);
}

static bool is_protected(const char *path)
{
	SCOPED(text) header = { 0 };
	text_format(&header, "%s/data", path);
	AUTO_CLOSE int fd = -1;
	stint_error_free(file_open_regular(access(text_string(&header), F_OK) ? path : header.items, NULL, &fd));
	return flock(fd, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK;
}

static bool make_free(const char *path, bool rotates)
{
	enum occupant occupant = recognise(path);
	if (occupant == OCCUPANT_NONE)
		return true;
	bool is_spent = occupant == OCCUPANT_RECORDING || occupant == OCCUPANT_EMPTY_FILE;
	return rotates && is_spent && !is_protected(path) && remove_recording(path);
}

struct stint_error *aside_move(const char *path, bool rotates, const struct notes *notes)
{
	for (unsigned number = 0;; number++) {
		SCOPED(text) name = { 0 };
		text_format(&name, number ? "%s.old.%u" : "%s.old", path, number);
		TRY_ALLOC(!name.failed);
		const char *old = text_string(&name);
		AUTO_CLOSE int claim = -1;
		bool can_exist = !lstat(old, &(struct stat){ 0 }) || errno == ENOENT;
		if (can_exist && (!name_claim(old, 0, &claim) || !make_free(old, rotates)))
			continue;
		if (!can_exist || rename(path, old))
			return error_system(errno, "cannot rename %s to %s", path, old);
		if (number || !rotates)
			note(notes, NOTE_INFO, "the earlier %s is now %s", path, old);
		return NULL;
	}
}
