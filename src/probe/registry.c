#include "probe/registry.h"

#include "base/file.h"
#include "base/words.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>

enum {
	MOST_LIST_BYTES = 64 << 20
};

static const char *list_name(bool of_programs)
{
	return of_programs ? "uprobe_events" : "kprobe_events";
}

static struct stint_error *unopened(int number, const char *path, bool of_programs)
{
	if (number == ENOENT)
		return error_cure(error_new(STINT_ERROR_UNSUPPORTED, "this kernel has no probes for %s: %s is missing",
					    of_programs ? "programs" : "its own functions", path),
				  "It needs CONFIG_%s_EVENTS.", of_programs ? "UPROBE" : "KPROBE");
	struct stint_error *error = error_system(number, "cannot open %s", path);
	if (number == EPERM)
		return error_cure(error, "Run as root, on a kernel that is not locked down.");
	return number == EACCES ? error_cure(error, "Run as root. -D, -F, -L and -V need no privilege.") : error;
}

/// "p:GROUP/EVENT PATH:PLACE NAME=VALUE...", with no path for the kernel.
static struct stint_error *read_line(char *line, bool of_programs, struct probe_definitions *present)
{
	struct probe_definition read = { .is_return = *strsep(&line, ":") == 'r' };
	read.group = strsep(&line, "/");
	read.event = strsep(&line, " ");
	char *place = strsep(&line, " "), *colon = place && of_programs ? strrchr(place, ':') : NULL;
	if (!place || (of_programs && !colon))
		return NULL;
	if (colon)
		*colon = '\0';
	read.path = colon ? place : NULL;
	read.place = colon ? colon + 1 : place;
	TRY_ALLOC(VECTOR_PUSH(present, read));
	for (char *argument; (argument = strsep(&line, " "));) {
		const char *name = strsep(&argument, "=");
		if (argument)
			TRY_ALLOC(VECTOR_PUSH(&VECTOR_LAST(present)->arguments, (struct fetch){ name, argument }));
	}
	return NULL;
}

struct stint_error *probe_registry_read(const char *tracefs, struct probe_definitions *present)
{
	for (int of_programs = 0; of_programs < 2; of_programs++) {
		const char *path = arena_format(&present->arena, "%s/%s", tracefs, list_name(of_programs));
		TRY_ALLOC(path);
		if (eaccess(path, R_OK)) {
			if (errno == ENOENT)
				continue;
			return unopened(errno, path, of_programs);
		}
		SCOPED(text) list = { 0 };
		TRY(file_read_all(path, MOST_LIST_BYTES, &list));
		char *rest = arena_string(&present->arena, text_string(&list), list.count);
		TRY_ALLOC(rest);
		for (char *line; (line = strsep(&rest, "\n"));)
			TRY(read_line(line, of_programs, present));
	}
	return NULL;
}

static bool is_same_event(const struct probe_definition *a, const struct probe_definition *b)
{
	return !strcmp(a->group, b->group) && !strcmp(a->event, b->event);
}

bool probe_starts_event(const struct probe_definitions *definitions, const struct probe_definition *definition)
{
	for (const struct probe_definition *other = definitions->items; other < definition; other++)
		if (is_same_event(other, definition))
			return false;
	return true;
}

/// Whether an earlier definition has its name and cannot share it, or else the kernel has it.
static bool is_taken(const char *tracefs, const struct probe_definitions *definitions,
		     const struct probe_definition *definition, bool *by_own_probe)
{
	*by_own_probe = false;
	for (const struct probe_definition *other = definitions->items; other < definition; other++) {
		if (!is_same_event(other, definition))
			continue;
		size_t common = probe_common_arguments(other, definition);
		*by_own_probe = other->request == definition->request;
		return !*by_own_probe || common < other->arguments.count || common < definition->arguments.count;
	}
	if (!tracefs)
		return false;
	char path[PATH_MAX];
	snprintf(path, sizeof(path), "%s/events/%s/%s", tracefs, definition->group, definition->event);
	return !access(path, F_OK);
}

struct stint_error *probe_registry_name(const char *tracefs, struct probe_definitions *definitions, bool force)
{
	FOR_EACH(definition, definitions) {
		const char *stem = definition->event;
		bool by_own_probe;
		for (unsigned number = 1; is_taken(tracefs, definitions, definition, &by_own_probe); number++) {
			if (number == 1 && !by_own_probe && !force)
				return error_cure(error_new(STINT_ERROR_USAGE, "the event %s:%s exists already",
							    definition->group, stem),
						  "Delete it with --del, name the new one with NAME=, or give -f.");
			int room = LONGEST_EVENT_NAME - snprintf(NULL, 0, "_%u", number);
			TRY_ALLOC(definition->event = arena_format(&definitions->arena, "%.*s_%u", room, stem, number));
		}
	}
	return NULL;
}

/// NUMBER gets the kernel's objection to the line, or 0.
static struct stint_error *write_line(const char *tracefs, bool of_programs, struct text *line, int *number)
{
	char path[PATH_MAX];
	snprintf(path, sizeof(path), "%s/%s", tracefs, list_name(of_programs));
	// Without O_APPEND or with O_TRUNC, every probe of the machine could go.
	AUTO_CLOSE int fd = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
	if (fd < 0)
		return unopened(errno, path, of_programs);
	TRY_ALLOC(!line->failed);
	*number = write(fd, line->items, line->count) < 0 ? errno : 0;
	return NULL;
}

/// The kernel logs "[TIME] WHO: error: CAUSE", and "  Command: LINE" on the next line.
static const char *logged_cause(const char *tracefs, const char *line, struct text *log)
{
	char path[PATH_MAX];
	snprintf(path, sizeof(path), "%s/error_log", tracefs);
	stint_error_free(file_read_all(path, MOST_LIST_BYTES, log));
	text_string(log);
	const char *cause = NULL, *previous = "";
	for (char *rest = log->failed ? NULL : log->items, *entry; (entry = strsep(&rest, "\n")); previous = entry)
		if (strstr(entry, line) && strstr(previous, "error: "))
			cause = strstr(previous, "error: ") + strlen("error: ");
	return cause;
}

static struct stint_error *refused(const char *tracefs, const struct probe_definition *definition, const char *line,
				   int number)
{
	if (number == EILSEQ)
		return error_cure(error_new(STINT_ERROR_USAGE, "%s is inside an instruction, which a probe would break",
					    definition->typed),
				  "`stint annotate` shows where a function's instructions start.");
	SCOPED(text) log = { 0 };
	const char *cause = logged_cause(tracefs, line, &log);
	struct stint_error *error =
		cause ? error_new(STINT_ERROR_UNSUPPORTED, "the kernel refuses '%s': %s", line, cause)
		      : error_system(number, "the kernel refuses '%s'", line);
	if (!definition->path && (!cause || starts_with(cause, "Failed to register")))
		return error_cure(error, "The code that probes themselves need cannot be probed. Try a caller.");
	return error;
}

bool probe_can_spell_path(const char *path)
{
	for (; *path; path++)
		if ((uint8_t)*path <= ' ' || *path == '#' ||
		    (uint8_t)*path == 0xa0) // The kernel's spaces are Latin-1's.
			return false;
	return true;
}

static struct stint_error *add_one(const char *tracefs, const struct probe_definition *definition)
{
	const char *path = definition->path;
	AUTO_CLOSE int fd = -1;
	char by_descriptor[64];
	if (path && !probe_can_spell_path(path)) {
		TRY(file_open_regular(path, NULL, &fd));
		snprintf(by_descriptor, sizeof(by_descriptor), "/proc/%d/fd/%d", getpid(), fd);
		path = by_descriptor;
	}
	SCOPED(text) line = { 0 };
	text_probe_definition(&line, definition, path);
	int number = 0;
	TRY(write_line(tracefs, path, &line, &number));
	return number ? refused(tracefs, definition, text_string(&line), number) : NULL;
}

struct stint_error *probe_registry_add(const char *tracefs, const struct probe_definitions *definitions)
{
	FOR_EACH(definition, definitions) {
		struct stint_error *error = add_one(tracefs, definition);
		for (const struct probe_definition *added = definitions->items; error && added < definition; added++)
			if (probe_starts_event(definitions, added))
				stint_error_free(probe_registry_delete(tracefs, added));
		TRY(error);
	}
	return NULL;
}

struct stint_error *probe_registry_delete(const char *tracefs, const struct probe_definition *definition)
{
	SCOPED(text) line = { 0 };
	text_format(&line, "-:%s/%s", definition->group, definition->event);
	int number = 0;
	TRY(write_line(tracefs, definition->path, &line, &number));
	if (number == EBUSY)
		return error_cure(
			error_new(STINT_ERROR_DENIED, "%s:%s is in use", definition->group, definition->event),
			"End what records or counts it, and delete it then.");
	return number ? error_system(number, "cannot delete %s:%s", definition->group, definition->event) : NULL;
}
