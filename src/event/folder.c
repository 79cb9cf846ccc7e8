#include "event/folder.h"

#include "base/file.h"
#include "base/open_folder.h"
#include "base/words.h"

#include <errno.h>

enum {
	MOST_FILE_BYTES = 64 * 1024
};

struct stint_error *folder_list(struct arena *arena, const char *path, struct folder_names *names)
{
	*names = (struct folder_names){ 0 };
	AUTO_CLOSE_FOLDER DIR *folder = opendir(path);
	if (!folder)
		return errno == ENOENT || errno == ENOTDIR ? NULL : error_system(errno, "cannot list %s", path);
	AUTO_VECTOR VECTOR(const char *) found = { 0 };
	for (const struct dirent *entry; (entry = readdir(folder));) {
		if (entry->d_name[0] == '.')
			continue;
		const char *name = arena_string(arena, entry->d_name, strlen(entry->d_name));
		TRY_ALLOC(name && VECTOR_PUSH(&found, name));
	}
	if (found.count)
		TRY_ALLOC(names->items = arena_copy(arena, found.items, found.count * sizeof(*found.items)));
	names->count = found.count;
	return NULL;
}

static int compare_names(const void *a, const void *b, void *context)
{
	return strverscmp(*(const char *const *)a, *(const char *const *)b);
}

void folder_sort(struct folder_names *names)
{
	VECTOR_SORT(names, compare_names, NULL);
}

struct stint_error *folder_read(struct arena *arena, const char **contents, const char *path_format, ...)
{
	SCOPED(text) path = { 0 };
	va_list arguments;
	va_start(arguments, path_format);
	text_vformat(&path, path_format, arguments);
	va_end(arguments);
	TRY_ALLOC(!path.failed);
	*contents = NULL;
	if (access(text_string(&path), F_OK) && (errno == ENOENT || errno == ENOTDIR))
		return NULL;
	SCOPED(text) text = { 0 };
	TRY(file_read_all(text_string(&path), MOST_FILE_BYTES, &text));
	char *copy = arena_string(arena, text_string(&text), text.count);
	TRY_ALLOC(copy);
	*contents = trim(copy);
	return NULL;
}
