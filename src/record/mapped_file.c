#include "record/mapped_file.h"

#include "base/clock.h"
#include "base/descriptor_path.h"
#include "base/file.h"
#include "base/open_folder.h"
#include "base/words.h"
#include "binary/elf/file_id.h"
#include "binary/elf/narrow_vdso.h"
#include "binary/find/cache.h"
#include "binary/find/locate.h"
#include "binary/find/paths.h"
#include "binary/find/same_file.h"

static void path_of_way(const struct mmap_record *mapping, enum way way, char path[PATH_MAX])
{
	if (way == BY_PATH)
		snprintf(path, PATH_MAX, "%s", mapping->path);
	else if (way == BY_ROOT)
		snprintf(path, PATH_MAX, "/proc/%d/root%s", mapping->pid, mapping->path);
	else if (way == BY_PROGRAM)
		snprintf(path, PATH_MAX, "/proc/%d/exe", mapping->pid);
	else
		snprintf(path, PATH_MAX, "%s",
			 mapping_path(mapping->pid, mapping->start, mapping->start + mapping->length).text);
}

typedef bool file_test(const void *context, const char *path);

/// A library that was loaded from memory or from a deleted file is often still open.
static bool find_descriptor(const struct mmap_record *mapping, file_test *is_it, const void *context,
			    char path[PATH_MAX])
{
	snprintf(path, PATH_MAX, "/proc/%d/fd", mapping->pid);
	AUTO_CLOSE_FOLDER DIR *folder = opendir(path);
	for (const struct dirent *entry; folder && (entry = readdir(folder));) {
		ssize_t length = readlinkat(dirfd(folder), entry->d_name, path, PATH_MAX - 1);
		path[MAX(length, 0)] = '\0';
		if (!starts_with(path, mapping->path))
			continue;
		snprintf(path, PATH_MAX, "/proc/%d/fd/%s", mapping->pid, entry->d_name);
		if (is_it(context, path))
			return true;
	}
	return false;
}

static enum way find_way(const struct mmap_record *mapping, file_test *is_it, const void *context, char path[PATH_MAX])
{
	for (enum way way = BY_PATH; way < BY_DESCRIPTOR; way++) {
		path_of_way(mapping, way, path);
		if (is_it(context, path))
			return way;
	}
	return find_descriptor(mapping, is_it, context, path) ? BY_DESCRIPTOR : NO_WAY;
}

struct inode_search {
	const struct mmap_record *mapping;
	struct stat *status;
};

static bool is_inode_at(const void *context, const char *path)
{
	const struct inode_search *search = context;
	const struct mmap_record *mapping = search->mapping;
	return !stat(path, search->status) &&
	       has_mapped_inode(path, search->status, mapping->device_major, mapping->device_minor, mapping->inode);
}

enum way way_to_inode(const struct mmap_record *mapping, char path[PATH_MAX], struct stat *status)
{
	return find_way(mapping, is_inode_at, &(struct inode_search){ mapping, status }, path);
}

bool may_be_elf_at(const char *path)
{
	AUTO_CLOSE int fd = -1;
	char magic[SELFMAG] = "";
	OWNED(stint_error) error = file_open_regular(path, NULL, &fd);
	return error || pread(fd, magic, SELFMAG, 0) < 0 || !memcmp(magic, ELFMAG, SELFMAG);
}

struct build_id build_id_at(const char *path)
{
	struct build_id id = { 0 };
	OWNED(stint_error) error = build_id_of_path(path, &id);
	return error ? (struct build_id){ 0 } : id;
}

static bool is_file_at(const void *context, const char *path)
{
	const struct mapped_file *file = context;
	struct stat now;
	if (file->key.kept_name)
		return !stat(path, &now) && now.st_dev == file->status.st_dev && now.st_ino == file->status.st_ino &&
		       now.st_size == file->status.st_size &&
		       nanoseconds(now.st_mtim) == nanoseconds(file->status.st_mtim);
	struct build_id id = build_id_at(path);
	return build_id_equal(&id, &file->key.id);
}

enum way mapped_file_find(const struct mapped_file *file, char path[PATH_MAX])
{
	return find_way(&file->mapping, is_file_at, file, path);
}

bool mapped_file_has_spare(const struct mapped_file *file)
{
	return file->spare_fd >= 0 && (file->spare_is_copy || is_file_at(file, descriptor_path(file->spare_fd).text));
}

/// The debug file that the process would find for a build, or -1.
static int open_debug_file_inside(const struct mmap_record *mapping)
{
	char root[32];
	snprintf(root, sizeof(root), "/proc/%d/root", mapping->pid);
	SCOPED(finder) finder = { 0 };
	OWNED(stint_error) error = finder_init(&finder, &(struct binary_search){ root });
	static const char *const wanted[] = { ".debug_info", ".symtab" };
	for (size_t i = 0; i < COUNT_OF(wanted) && !error; i++) {
		SCOPED(binary_files) files = { 0 };
		SCOPED(verdict) verdict = { 0 };
		locate_files(&finder, &(struct binary_identity){ BINARY_FILE, mapping->path, mapping->build_id }, NULL,
			     wanted[i], &files, &verdict);
		if (files.debug)
			return take_fd(&files.debug->fd);
	}
	return -1;
}

size_t mapped_file_hold(struct mapped_file *file, const char *path)
{
	stint_error_free(file_open_regular(path, NULL, &file->held_fd));
	if (file->key.id.size)
		file->held_debug_fd = open_debug_file_inside(&file->mapping);
	return (file->held_fd >= 0) + (file->held_debug_fd >= 0);
}

static struct stint_error *keep_at(const struct mapped_file *file, const char *source, const char *cache)
{
	if (file->key.id.size)
		return cache_add_file(cache, source, file->key.path, &file->key.id);
	OWNED(elf_file) elf = NULL;
	TRY(elf_file_open(source, &elf));
	return is_file_at(file, source) ? cache_keep(cache, file->key.kept_name, elf->fd)
					: error_new(STINT_ERROR_NOT_FOUND, "it has changed");
}

static struct stint_error *keep_held(const struct mapped_file *file, int fd, const char *cache)
{
	return fd < 0 ? NULL : keep_at(file, descriptor_path(fd).text, cache);
}

struct stint_error *mapped_file_keep(const struct mapped_file *file, const char *cache, bool with_kernel)
{
	const char *path = file->key.path;
	if (!strcmp(path, KERNEL_NAME))
		return with_kernel ? cache_add_kallsyms(cache) : NULL;
	if (!strcmp(path, NARROW_VDSO_NAME))
		return cache_add_narrow_vdso(cache);
	if (*path != '/')
		return strcmp(path, VDSO_NAME) != 0 ? NULL : cache_add_vdso(cache);
	if (file->held_fd >= 0) {
		TRY(keep_held(file, file->held_fd, cache));
		return keep_held(file, file->held_debug_fd, cache);
	}
	char source[PATH_MAX];
	if (mapped_file_find(file, source) != NO_WAY)
		return keep_at(file, source, cache);
	if (!mapped_file_has_spare(file))
		return keep_at(file, path, cache);
	return file->key.id.size ? keep_held(file, file->spare_fd, cache)
				 : cache_keep(cache, file->key.kept_name, file->spare_fd);
}
