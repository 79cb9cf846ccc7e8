#include "record/mapped_file.h"

#include "base/clock.h"
#include "base/descriptor_path.h"
#include "base/file.h"
#include "binary/elf/file_id.h"
#include "binary/elf/narrow_vdso.h"
#include "binary/find/cache.h"
#include "binary/find/locate.h"
#include "binary/find/same_file.h"

#include <inttypes.h>

static void path_of_way(const struct mmap_record *mapping, enum way way, char path[PATH_MAX])
{
	if (way == BY_PATH)
		snprintf(path, PATH_MAX, "%s", mapping->path);
	else if (way == BY_ROOT)
		snprintf(path, PATH_MAX, "/proc/%d/root%s", mapping->pid, mapping->path);
	else if (way == BY_PROGRAM)
		snprintf(path, PATH_MAX, "/proc/%d/exe", mapping->pid);
	else
		snprintf(path, PATH_MAX, "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, mapping->pid, mapping->start,
			 mapping->start + mapping->length);
}

enum way way_to_inode(const struct mmap_record *mapping, char path[PATH_MAX], struct stat *status)
{
	for (enum way way = BY_PATH; way < NO_WAY; way++) {
		path_of_way(mapping, way, path);
		if (!stat(path, status) &&
		    has_mapped_inode(path, status, mapping->device_major, mapping->device_minor, mapping->inode))
			return way;
	}
	return NO_WAY;
}

struct build_id build_id_at(const char *path)
{
	struct build_id id = { 0 };
	OWNED(stint_error) error = build_id_of_path(path, &id);
	return error ? (struct build_id){ 0 } : id;
}

static bool is_file_at(const struct mapped_file *file, const char *path)
{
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
	for (enum way way = BY_PATH; way < NO_WAY; way++) {
		path_of_way(&file->mapping, way, path);
		if (is_file_at(file, path))
			return way;
	}
	return NO_WAY;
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
	return keep_at(file, mapped_file_find(file, source) == NO_WAY ? path : source, cache);
}
