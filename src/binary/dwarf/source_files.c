#include "binary/dwarf/source_files.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/words.h"

enum {
	TAB_WIDTH = 8,
	/// The rest of a longer line, as in generated tables, is left out.
	MOST_SHOWN_BYTES = 1024
};

/// Leaves in OUT the folder, with its slash, that is the nearest at or above those in OUT to have PATH.
static bool climb_to(struct text *out, const char *path, size_t most_folders)
{
	for (; most_folders && out->count && !out->failed; most_folders--) {
		size_t folder = out->count;
		text_put(out, path);
		bool is_there = !access(text_string(out), F_OK);
		out->count = folder;
		if (is_there)
			return true;
		for (out->count--; out->count && out->items[out->count - 1] != '/';)
			out->count--;
	}
	out->count = 0;
	return false;
}

/// A relative path is from the top of the tree that was built. Appends nothing if that is the working folder, or
/// unknown.
static void text_top_of_tree(struct text *out, const struct source_search *search, const char *program,
			     const char *path)
{
	if (search->prefix) {
		text_format(out, "%s/", search->prefix);
		if (climb_to(out, path, 1))
			return;
	}
	if (!access(path, F_OK))
		return;
	text_bytes(out, program, *program == '/' ? (size_t)(strrchr(program, '/') + 1 - program) : 0);
	if (climb_to(out, path, SIZE_MAX))
		return;
	// A path that goes through the build folder is known by that, wherever in the tree we are.
	AUTO_FREE char *here = strstr(path, "/../") ? getcwd(NULL, 0) : NULL;
	if (here)
		text_format(out, "%s/", here);
	climb_to(out, path, SIZE_MAX);
}

static void text_moved_path(struct text *out, const struct source_search *search, const char *program, const char *path)
{
	if (*path != '/') {
		text_top_of_tree(out, search, program, path);
	} else if (search->prefix) {
		for (unsigned i = 0; i < search->strip && strchr(path + 1, '/'); i++)
			path = strchr(path + 1, '/');
		text_put(out, search->prefix);
	}
	text_put(out, path);
}

/// Lines end as compilers see them: with LF, CRLF or CR.
static struct stint_error *read_lines(struct source_file *file, const char *path)
{
	TRY(file_read_all(path, MOST_SOURCE_BYTES, &file->contents));
	struct stat status;
	file->modified_ns = stat(path, &status) ? 0 : nanoseconds(status.st_mtim);
	const char *text = text_string(&file->contents);
	if (strlen(text) != file->contents.count)
		return error_new(STINT_ERROR_UNSUPPORTED, "%s is not UTF-8 text", path);
	for (size_t at = byte_order_mark_length(text, file->contents.count); text[at];) {
		TRY_ALLOC(VECTOR_PUSH(&file->line_starts, at));
		at += strcspn(text + at, "\r\n");
		at += text[at] == '\r';
		at += text[at] == '\n';
	}
	return NULL;
}

const struct source_file *source_files_get(struct source_files *files, const struct source_search *search,
					   const char *program, const char *path)
{
	size_t known = files->count;
	struct source_file *file = SET_ADD(files, path);
	if (files->count > known) {
		SCOPED(text) moved = { 0 };
		text_moved_path(&moved, search, program, path);
		file->error = moved.failed ? error_no_memory() : NULL;
		if (!file->error && search->check)
			file->error = search->check(search->context, text_string(&moved));
		if (!file->error)
			file->error = read_lines(file, text_string(&moved));
	}
	return file;
}

void source_files_release(struct source_files *files)
{
	FOR_EACH(file, files) {
		stint_error_free(file->error);
		text_release(&file->contents);
		VECTOR_RELEASE(&file->line_starts);
	}
	SET_RELEASE(files);
}

bool text_source_file_line(struct text *out, const struct source_file *file, uint64_t number)
{
	if (number - 1 >= file->line_starts.count)
		return false;
	const char *line = file->contents.items + file->line_starts.items[number - 1];
	size_t length = strcspn(line, "\r\n"), start = out->count;
	for (length = MIN(length, MOST_SHOWN_BYTES); length && strchr(" \t", line[length - 1]);)
		length--;
	for (size_t i = 0; i < length; i++) {
		if (line[i] == '\t')
			text_repeat(out, ' ', (ptrdiff_t)(TAB_WIDTH - (out->count - start) % TAB_WIDTH));
		else
			text_char(out, line[i]);
	}
	return true;
}
