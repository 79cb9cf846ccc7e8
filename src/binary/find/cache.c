#include "binary/find/cache.h"

#include "base/descriptor_path.h"
#include "base/file.h"
#include "base/privacy.h"
#include "base/whole_file.h"
#include "base/words.h"
#include "binary/elf/elf_file.h"
#include "binary/elf/file_id.h"
#include "binary/elf/narrow_vdso.h"
#include "binary/find/cache_limit.h"
#include "binary/find/cache_paths.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/sendfile.h>

enum {
	/// A larger file is hard-linked if it cannot be cloned, since a copy would hold up a recorder.
	MOST_COPIED_BYTES = 64 << 20,
	MOST_KALLSYMS_BYTES = 1 << 30,
	/// Holds the first line of kallsyms that has an address, after the per-CPU symbols.
	KALLSYMS_HEAD_BYTES = 64 << 10,
};

#define CURE "Name a folder that you can write in with --buildid-dir or PERF_BUILDID_DIR."

/// From a link to the top of the cache.
#define LINK_TO_TOP "../../"

struct stint_error *cache_path(char path[PATH_MAX], const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	int length = vsnprintf(path, PATH_MAX, format, arguments);
	va_end(arguments);
	return length < PATH_MAX ? NULL : error_system(ENAMETOOLONG, "cannot use the build-id cache");
}

struct stint_error *cache_link_path(const char *cache, const struct build_id *id, char path[PATH_MAX])
{
	char text[BUILD_ID_TEXT_SIZE] = { 0 };
	build_id_text(id, text);
	return cache_path(path, "%s/.build-id/%.2s/%s", cache, text, text + 2);
}

bool cache_leaf_path(const char *cache, const struct build_id *id, const char *leaf, char path[PATH_MAX])
{
	char link[PATH_MAX];
	OWNED(stint_error) error = cache_link_path(cache, id, link) ?: cache_path(path, "%s/%s", link, leaf);
	return !error;
}

static bool climbs(const char *path)
{
	return strstr(path, "/../") || starts_with(path, "../") || ends_with(path, "/..") || !strcmp(path, "..");
}

bool cache_read_link(const char *link, char place[PATH_MAX])
{
	ssize_t length = readlink(link, place, PATH_MAX - 1);
	place[MAX(length, 0)] = '\0';
	if (!starts_with(place, LINK_TO_TOP))
		return false;
	memmove(place, place + strlen(LINK_TO_TOP), length + 1 - strlen(LINK_TO_TOP));
	return !climbs(place) && strchr(place, '/');
}

static bool find_exactly(const char *cache, const struct build_id *id, const char *leaf, char path[PATH_MAX])
{
	struct stat status;
	if (!cache_leaf_path(cache, id, leaf, path))
		return false;
	cache_mark_use(cache, path);
	if (!stat(path, &status))
		return true;
	path[file_folder_length(path) - 1] = '\0';
	return errno == ENOTDIR && strcmp(leaf, "debug") && !stat(path, &status);
}

bool cache_find(const char *cache, const struct build_id *id, const char *leaf, char path[PATH_MAX])
{
	if (!cache || !id->size)
		return false;
	// Old recordings fill a shorter id with zeros.
	struct build_id shorter = *id;
	while (!find_exactly(cache, &shorter, leaf, path)) {
		if (shorter.size <= 8 || load_u32(shorter.bytes + shorter.size - 4))
			return false;
		shorter.size -= 4;
	}
	return true;
}

struct stint_error *cache_make_parents(const char *cache, char *path)
{
	for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
		*slash = '\0';
		bool is_top = starts_with(cache, path) && !cache[strlen(path) + strspn(cache + strlen(path), "/")];
		if (mkdir(path, is_top ? 0700 : 0755) && errno != EEXIST)
			return error_system(errno, "cannot make the folder %s", path);
		*slash = '/';
	}
	return NULL;
}

bool folder_is_open_to_others(const char *folder, struct stat *status)
{
	return !stat(folder, status) && S_ISDIR(status->st_mode) && status->st_mode & (S_IRWXG | S_IRWXO);
}

bool folder_close_to_others(const char *folder)
{
	struct stat status;
	return !folder_is_open_to_others(folder, &status) ||
	       (status.st_uid == geteuid() && !chmod(folder, status.st_mode & S_IRWXU));
}

bool cache_source_is_public(const char *source)
{
	return !starts_with(source, "/proc/") && privacy_allowed_mode(source, "/", (gid_t)-1) & S_IROTH;
}

/// What goes into a file of the cache: an open file, or else bytes.
struct contents {
	const struct elf_file *file;
	const void *bytes;
	size_t size;
	mode_t mode;
	/// Anyone can read it where it comes from.
	bool is_public;
	/// No build id will tell if it changes, so it is never linked; and it may be a log that is still being written.
	bool may_grow;
	/// No limit drops it: the user asked for it, or perf may come to count on it and leave no sign of that.
	bool is_pinned;
};

static struct stint_error *copy_file(const struct contents *contents, int fd, const char *path)
{
	const struct elf_file *source = contents->file;
	for (off_t at = (off_t)source->base, end = at + (off_t)source->size; at < end;) {
		ssize_t step = TEMP_FAILURE_RETRY(sendfile(fd, source->fd, &at, end - at));
		if (step < 0)
			return error_system(errno, "cannot write %s", path);
		if (!step)
			break;
	}
	struct stat now;
	if (contents->may_grow || source->base)
		return NULL;
	if (fstat(source->fd, &now) || now.st_size != source->status.st_size ||
	    memcmp(&now.st_mtim, &source->status.st_mtim, sizeof(now.st_mtim)))
		return error_new(STINT_ERROR_DAMAGED, "%s changed while it was being copied", source->path);
	return NULL;
}

static bool link_file(const struct elf_file *source, const char *path)
{
	unlink(path);
	return !linkat(AT_FDCWD, descriptor_path(source->fd).text, AT_FDCWD, path, AT_SYMLINK_FOLLOW);
}

static struct stint_error *write_whole(const char *cache, const struct contents *contents, char *path)
{
	TRY(cache_make_parents(cache, path));
	char folder[PATH_MAX];
	TRY(cache_path(folder, "%.*s", (int)file_folder_length(path), path));
	bool is_closed = !contents->is_public && folder_close_to_others(folder);
	SCOPED(whole_file) file = NO_WHOLE_FILE;
	TRY(whole_file_create(path, 0600, &file));
	if (!contents->file) {
		TRY(file_write(file.fd, contents->bytes, contents->size, path));
	} else if (contents->file->base) {
		TRY(copy_file(contents, file.fd, path));
	} else if (ioctl(file.fd, FICLONE, contents->file->fd)) {
		if (contents->file->size > MOST_COPIED_BYTES && !contents->may_grow &&
		    (contents->is_public || is_closed) && link_file(contents->file, path))
			return NULL;
		TRY(copy_file(contents, file.fd, path));
	}
	return fchmod(file.fd, contents->mode & (contents->is_public ? ACCESSPERMS : S_IRWXU))
		       ? error_system(errno, "cannot write %s", path)
		       : whole_file_publish(&file);
}

/// A source that changes under the copy is no fault of the cache's.
static struct stint_error *blame_cache(struct stint_error *error)
{
	return error && stint_error_code(error) != STINT_ERROR_DAMAGED ? error_cure(error, CURE) : error;
}

bool cache_is_at_fault(const struct stint_error *error)
{
	return error && stint_error_cure(error) && !strcmp(stint_error_cure(error), CURE);
}

/// A build that the cache knows keeps its folder, under whatever name it came.
static struct stint_error *write_leaf(const char *cache, const char *name, const struct build_id *id, const char *leaf,
				      const struct contents *contents)
{
	char link[PATH_MAX], place[PATH_MAX], path[PATH_MAX], text[BUILD_ID_TEXT_SIZE];
	struct stat status;
	TRY(cache_link_path(cache, id, link));
	// A link that appears after this look is another run's, and must stay.
	bool has_link = !lstat(link, &status);
	bool known = has_link && cache_read_link(link, place) && !stat(link, &status) && S_ISDIR(status.st_mode);
	if (!known) {
		if (climbs(name))
			return error_new(STINT_ERROR_USAGE, "cannot cache %s, whose path has '..' in it", name);
		if (has_link)
			stint_error_free(cache_remove(cache, id));
		TRY(cache_path(place, "%s/%s", name + strspn(name, "/"), build_id_text(id, text)));
	}
	TRY(cache_path(path, "%s/%s/%s", cache, place, leaf));
	TRY(blame_cache(write_whole(cache, contents, path)));
	if (known)
		return NULL;
	TRY(blame_cache(cache_make_parents(cache, link)));
	TRY(cache_path(path, LINK_TO_TOP "%s", place));
	return symlink(path, link) && errno != EEXIST ? blame_cache(error_system(errno, "cannot write %s", link))
						      : NULL;
}

/// A file that takes the place of perf's or the user's stays theirs.
static struct stint_error *add_leaf(const char *cache, const char *name, const struct build_id *id, const char *leaf,
				    const struct contents *contents)
{
	char path[PATH_MAX];
	bool is_ours = cache_leaf_path(cache, id, leaf, path) &&
		       (cache_mark_use(cache, path) || (access(path, F_OK) && errno == ENOENT));
	TRY(write_leaf(cache, name, id, leaf, contents));
	if (is_ours && !contents->is_pinned)
		cache_mark(cache, path);
	return NULL;
}

/// The cache has the same build, with no less in it.
static bool holds_as_much(const char *cache, const struct elf_file *elf, const char *leaf)
{
	char path[PATH_MAX];
	OWNED(elf_file) kept = NULL;
	if (cache_find(cache, &elf->build_id, leaf, path))
		stint_error_free(elf_file_open(path, &kept));
	return kept && build_id_equal(&kept->build_id, &elf->build_id) && kept->size >= elf->size &&
	       elf_has_code(kept) == elf_has_code(elf);
}

static struct stint_error *add_file(const char *cache, const char *source, const char *name,
				    const struct build_id *expected, bool replace)
{
	OWNED(elf_file) elf = NULL;
	TRY(elf_file_open(source, &elf));
	if (!elf->build_id.size)
		return error_cure(error_new(STINT_ERROR_UNSUPPORTED, "%s has no build id", source),
				  "Link it with -Wl,--build-id.");
	if (expected && !build_id_equal(expected, &elf->build_id))
		return error_new(STINT_ERROR_NOT_FOUND, "%s is now another build", source);
	const char *leaf = elf_has_code(elf) ? "elf" : "debug";
	if (!expected)
		cache_pin(cache, &elf->build_id);
	if (!replace && holds_as_much(cache, elf, leaf))
		return NULL;
	struct contents contents = { .file = elf,
				     .mode = (elf->status.st_mode & 0755) | 0600,
				     .is_public = cache_source_is_public(source),
				     .is_pinned = !expected };
	return add_leaf(cache, name, &elf->build_id, leaf, &contents);
}

struct stint_error *cache_add_file(const char *cache, const char *source, const char *name,
				   const struct build_id *expected)
{
	return add_file(cache, source, name, expected, false);
}

struct stint_error *cache_update_file(const char *cache, const char *source, const char *name)
{
	return add_file(cache, source, name, NULL, true);
}

struct stint_error *cache_add_member(const char *cache, const struct elf_file *elf, const char *name)
{
	const char *leaf = starts_with(name, "[vdso") ? "vdso" : elf_has_code(elf) ? "elf" : "debug";
	char path[PATH_MAX];
	cache_pin(cache, &elf->build_id);
	if (cache_find(cache, &elf->build_id, leaf, path))
		return NULL;
	return add_leaf(cache, name, &elf->build_id, leaf, &(struct contents){ elf, .mode = 0600, .is_pinned = true });
}

static struct stint_error *keep_part(const char *cache, const char *name, const struct file_part *part, bool is_pinned)
{
	char path[PATH_MAX];
	TRY(cache_path(path, "%s/" CACHE_KEPT_FOLDER "/%s", cache, name));
	if (cache_mark_use(cache, path) && is_pinned)
		cache_unmark(cache, path);
	if (!access(path, F_OK))
		return NULL;
	const struct elf_file file = { path, part->fd, .base = part->offset, .size = part->size };
	TRY(blame_cache(write_whole(cache, &(struct contents){ &file, .mode = 0600, .may_grow = true }, path)));
	if (!is_pinned)
		cache_mark(cache, path);
	return NULL;
}

struct stint_error *cache_keep(const char *cache, const char *name, int fd)
{
	struct stat status;
	if (fstat(fd, &status))
		return error_system(errno, "cannot keep %s", name);
	return keep_part(cache, name, &(struct file_part){ fd, 0, status.st_size }, false);
}

struct stint_error *cache_keep_member(const char *cache, const char *name, const struct file_part *part)
{
	return keep_part(cache, name, part, true);
}

static bool shows_addresses(const char *kallsyms)
{
	AUTO_CLOSE int fd = -1;
	AUTO_FREE char *head = calloc(1, KALLSYMS_HEAD_BYTES + 1);
	size_t got;
	OWNED(stint_error) error = file_open_regular(kallsyms, NULL, &fd);
	if (error || !head || (error = file_read_at(fd, 0, head, KALLSYMS_HEAD_BYTES, kallsyms, &got)))
		return false;
	for (const char *line = head; line; line = strchr(line, '\n')) {
		line += strspn(line, "\n0");
		if (*line && *line != ' ')
			return true;
	}
	return false;
}

struct stint_error *cache_add_kallsyms(const char *cache)
{
	struct build_id id = build_id_of_kernel();
	char path[PATH_MAX];
	if (!id.size)
		return error_new(STINT_ERROR_UNSUPPORTED, "the running kernel shows no build id");
	if (cache_find(cache, &id, "kallsyms", path) && shows_addresses(path))
		return NULL;
	if (!shows_addresses("/proc/kallsyms"))
		return error_new(STINT_ERROR_DENIED, "/proc/kallsyms hides its addresses from this user");
	SCOPED(text) symbols = { 0 };
	TRY(file_read_all("/proc/kallsyms", MOST_KALLSYMS_BYTES, &symbols));
	// The kernel's addresses are not for every user to see.
	struct contents contents = { .bytes = symbols.items, .size = symbols.count, .mode = 0600, .is_pinned = true };
	return add_leaf(cache, "[kernel.kallsyms]", &id, "kallsyms", &contents);
}

struct stint_error *cache_add_vdso(const char *cache)
{
	struct build_id id = build_id_of_vdso();
	char path[PATH_MAX];
	if (!id.size)
		return error_new(STINT_ERROR_UNSUPPORTED, "there is no vdso with a build id");
	if (cache_find(cache, &id, "vdso", path))
		return NULL;
	struct contents contents = { .mode = 0644, .is_public = true, .is_pinned = true };
	contents.bytes = vdso_image(&contents.size);
	return add_leaf(cache, "[vdso]", &id, "vdso", &contents);
}

struct stint_error *cache_add_narrow_vdso(const char *cache)
{
	int fd = narrow_vdso_open();
	if (fd < 0)
		return error_new(STINT_ERROR_UNSUPPORTED, "the kernel does not hand out its 32-bit vdso");
	OWNED(elf_file) elf = NULL;
	TRY(elf_file_adopt(fd, NARROW_VDSO_NAME, &elf));
	char path[PATH_MAX];
	if (!elf->build_id.size || cache_find(cache, &elf->build_id, "vdso", path))
		return NULL;
	return add_leaf(cache, NARROW_VDSO_NAME, &elf->build_id, "vdso",
			&(struct contents){ elf, .mode = 0644, .is_public = true, .is_pinned = true });
}

const char *cache_usual_folder(char buffer[PATH_MAX])
{
	const char *chosen = getenv("PERF_BUILDID_DIR"), *home = getenv("HOME");
	if (chosen && *chosen)
		return chosen;
	return home && *home && snprintf(buffer, PATH_MAX, "%s/.debug", home) < PATH_MAX ? buffer : NULL;
}
