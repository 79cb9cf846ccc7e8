// Lists, closes and removes what the cache holds.
#include "base/open_folder.h"
#include "base/words.h"
#include "binary/elf/file_id.h"
#include "binary/find/cache_limit.h"
#include "binary/find/cache_paths.h"

#include <errno.h>
#include <ftw.h>
#include <stdio.h>
#include <unistd.h>

static const char *const leaves[] = { "elf", "debug", "vdso", "kallsyms", "probes" };

void cache_pin(const char *cache, const struct build_id *id)
{
	char path[PATH_MAX];
	for (size_t i = 0; i < COUNT_OF(leaves); i++)
		if (cache_leaf_path(cache, id, leaves[i], path))
			cache_unmark(cache, path);
}

/// Lists the links whose ids start with the two digits of PREFIX.
static struct stint_error *list_links(const char *cache, const char *prefix, struct cache_entries *entries)
{
	char path[PATH_MAX], text[PATH_MAX], place[PATH_MAX];
	TRY(cache_path(path, "%s/.build-id/%s", cache, prefix));
	AUTO_CLOSE_FOLDER DIR *folder = opendir(path);
	if (!folder)
		return errno == ENOENT || errno == ENOTDIR ? NULL : error_system(errno, "cannot read %s", path);
	for (const struct dirent *link; (link = readdir(folder));) {
		struct cache_entry entry;
		TRY(cache_path(text, "%s%s", prefix, link->d_name));
		if (!build_id_parse(text, &entry.id))
			continue;
		TRY(cache_link_path(cache, &entry.id, path));
		if (!cache_read_link(path, place))
			continue;
		*strrchr(place, '/') = '\0';
		TRY_ALLOC(entry.name = arena_format(&entries->names, "%s%s", *place == '[' ? "" : "/", place));
		TRY_ALLOC(VECTOR_PUSH(entries, entry));
	}
	return NULL;
}

static int compare_entries(const void *a, const void *b, void *unused)
{
	return memcmp(&((const struct cache_entry *)a)->id, &((const struct cache_entry *)b)->id,
		      sizeof(struct build_id));
}

struct stint_error *cache_list(const char *cache, struct cache_entries *entries)
{
	for (unsigned first = 0; first <= UINT8_MAX; first++) {
		char prefix[3];
		snprintf(prefix, sizeof(prefix), "%02x", first);
		TRY(list_links(cache, prefix, entries));
	}
	VECTOR_SORT(entries, compare_entries, NULL);
	return NULL;
}

void cache_entries_release(struct cache_entries *entries)
{
	VECTOR_RELEASE(entries);
	arena_release(&entries->names);
}

void cache_close_what_is_private(const char *cache)
{
	struct stat status;
	if (!folder_is_open_to_others(cache, &status) ||
	    (!strcmp(basename(cache), ".debug") && !(status.st_mode & S_ISVTX) && folder_close_to_others(cache)))
		return;
	// Any other folder may be shared on purpose, or hold more than the cache. Our own folder in it is closed last,
	// and so tells that the rest has been done.
	char kept[PATH_MAX], path[PATH_MAX];
	OWNED(stint_error) error = cache_path(kept, "%s/" CACHE_KEPT_FOLDER, cache);
	if (error || (!access(kept, F_OK) && !folder_is_open_to_others(kept, &status)))
		return;
	SCOPED(cache_entries) entries = { 0 };
	if ((error = cache_list(cache, &entries)))
		return;
	FOR_EACH(entry, &entries) {
		if ((error = cache_link_path(cache, &entry->id, path)))
			return;
		if (!cache_source_is_public(entry->name) && !starts_with(entry->name, "[vdso"))
			folder_close_to_others(path);
	}
	if (entries.count)
		mkdir(kept, 0700);
	folder_close_to_others(kept);
}

/// Removes the folders above PATH while they are empty, but not the cache itself.
static void prune(const char *cache, char *path)
{
	for (char *slash; (slash = strrchr(path, '/')) && slash > path + strlen(cache);) {
		*slash = '\0';
		if (rmdir(path))
			return;
	}
}

struct stint_error *cache_remove(const char *cache, const struct build_id *id)
{
	char link[PATH_MAX], place[PATH_MAX], path[PATH_MAX], text[BUILD_ID_TEXT_SIZE];
	TRY(cache_link_path(cache, id, link));
	bool ours = cache_read_link(link, place) && ends_with(place, build_id_text(id, text));
	cache_pin(cache, id);
	if (unlink(link))
		return error_system(errno, "cannot remove %s", link);
	for (size_t i = 0; ours && i <= COUNT_OF(leaves); i++) {
		// The folder itself comes last, and in an old cache is the file.
		TRY(i < COUNT_OF(leaves) ? cache_path(path, "%s/%s/%s", cache, place, leaves[i])
					 : cache_path(path, "%s/%s", cache, place));
		if (remove(path) && errno != ENOENT && errno != ENOTDIR && errno != ENOTEMPTY)
			return error_system(errno, "cannot remove %s", path);
	}
	if (ours)
		prune(cache, path);
	return NULL;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
	return remove(path);
}

static struct stint_error *purge_kept(const char *cache)
{
	enum {
		MOST_OPEN_FOLDERS = 8
	};
	char path[PATH_MAX];
	TRY(cache_path(path, "%s/" CACHE_KEPT_FOLDER, cache));
	bool failed = nftw(path, remove_entry, MOST_OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS | FTW_MOUNT) && errno != ENOENT;
	return failed ? error_system(errno, "cannot remove %s", path) : NULL;
}

struct stint_error *cache_purge(const char *cache, const char *name, struct cache_entries *removed)
{
	TRY(cache_list(cache, removed));
	size_t count = 0;
	FOR_EACH(entry, removed) {
		if (name && strcmp(entry->name, name))
			continue;
		TRY(cache_remove(cache, &entry->id));
		removed->items[count++] = *entry;
	}
	removed->count = count;
	return name ? NULL : purge_kept(cache);
}
