#include "binary/sites/libraries.h"

#include "base/descriptor_path.h"
#include "base/file.h"
#include "binary/find/paths.h"
#include "binary/sites/program.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>

enum {
	MOST_LIST_BYTES = 64 << 20
};

struct code_mapping {
	uint64_t start, end, offset;
	const char *path;
};

/// Takes the lines of /proc/PID/maps up to the next one that has a file's code.
static bool next_mapping(char **lines, struct code_mapping *mapping)
{
	for (char *line; (line = strsep(lines, "\n"));) {
		mapping->path = strchr(line, '/');
		if (!mapping->path)
			continue;
		mapping->start = strtoull(line, &line, 16);
		mapping->end = strtoull(line + 1, &line, 16);
		mapping->offset = strtoull(line + strlen(" r-xp"), NULL, 16);
		if (line[strlen(" r-")] == 'x')
			return true;
	}
	return false;
}

static struct stint_error *read_mappings(pid_t pid, struct text *lines)
{
	char path[32];
	snprintf(path, sizeof(path), "/proc/%d/maps", pid);
	return file_read_all(path, MOST_LIST_BYTES, lines);
}

/// The path as the process has it leads to a debug file too, so that is preferred while the file is still there.
static const char *path_of_mapping(pid_t pid, const struct code_mapping *mapping, struct text *path)
{
	path->count = 0;
	if (ends_with(mapping->path, " (deleted)"))
		text_put(path, mapping_path(pid, mapping->start, mapping->end).text);
	else
		text_format(path, "/proc/%d/root%s", pid, mapping->path);
	return text_string(path);
}

struct stint_error *list_files_of_process(pid_t pid, struct strings *paths)
{
	SCOPED(text) lines = { 0 };
	SCOPED(text) path = { 0 };
	TRY(read_mappings(pid, &lines));
	struct code_mapping mapping;
	for (char *rest = (char *)text_string(&lines); next_mapping(&rest, &mapping);) {
		const char *name = path_of_mapping(pid, &mapping, &path);
		TRY_ALLOC(strings_intern(paths, name, strlen(name)));
	}
	return NULL;
}

bool find_code_in_process(pid_t pid, uint64_t address, struct text *path, uint64_t *offset)
{
	SCOPED(text) lines = { 0 };
	OWNED(stint_error) error = read_mappings(pid, &lines);
	struct code_mapping mapping;
	for (char *rest = (char *)text_string(&lines); !error && next_mapping(&rest, &mapping);) {
		if (address - mapping.start >= mapping.end - mapping.start)
			continue;
		*offset = address - mapping.start + mapping.offset;
		return *path_of_mapping(pid, &mapping, path);
	}
	return false;
}

/// Leaves LOADER empty for a script or a static program.
static struct stint_error *read_loader(const char *program, char loader[static PATH_MAX])
{
	OWNED(elf_file) elf = NULL;
	OWNED(stint_error) is_no_program = elf_file_open(program, &elf);
	for (size_t i = 0; !is_no_program && i < elf->segment_count; i++)
		if (elf->segments[i].type == PT_INTERP && elf->segments[i].file_size < PATH_MAX)
			return elf_read(elf, elf->segments[i].offset, loader, elf->segments[i].file_size);
	return NULL;
}

/// As ldd does. A loader that fails lists nothing, and the command itself will then say why.
static struct stint_error *ask_loader(const char *loader, const char *program, struct text *lines)
{
	AUTO_CLOSE int output = -1;
	TRY(file_open_temporary("the list of libraries", &output));
	posix_spawn_file_actions_t actions;
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
	posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
	const char *argv[] = { loader, "--list", program, NULL };
	pid_t pid;
	if (!posix_spawn(&pid, loader, &actions, NULL, (char **)argv, environ))
		TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
	posix_spawn_file_actions_destroy(&actions);
	return file_read_all(descriptor_path(output).text, MOST_LIST_BYTES, lines);
}

struct stint_error *list_files_of_command(const char *command, struct strings *paths)
{
	AUTO_FREE char *program = NULL;
	TRY(program_locate_command(command, &program));
	TRY_ALLOC(strings_intern(paths, program, strlen(program)));
	char loader[PATH_MAX] = "";
	SCOPED(text) lines = { 0 };
	TRY(read_loader(program, loader));
	TRY(*loader ? ask_loader(loader, program, &lines) : NULL);
	// "NAME => PATH (ADDRESS)", or without the name.
	for (char *rest = (char *)text_string(&lines), *line; (line = strsep(&rest, "\n"));) {
		const char *arrow = strstr(line, " => "), *path = arrow ? arrow + strlen(" => ") : trim(line);
		const char *address = strrchr(path, '(');
		if (address && address > path && strchr(path, '/'))
			TRY_ALLOC(strings_intern(paths, path, address - 1 - path));
	}
	return NULL;
}
