#include "event/tracepoints.h"

#include "base/words.h"
#include "event/folder.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>

struct stint_error *tracefs_find(const struct event_roots *roots, const char **tracefs)
{
	static const char *const usual[] = { "/sys/kernel/tracing", "/sys/kernel/debug/tracing" };
	const char *given = roots ? roots->tracefs : NULL, *first = given ?: usual[0];
	bool denied = false;
	for (size_t i = 0; i < (given ? 1 : COUNT_OF(usual)); i++) {
		const char *root = given ?: usual[i];
		char events[PATH_MAX];
		snprintf(events, sizeof(events), "%s/events", root);
		if (!eaccess(events, R_OK | X_OK)) {
			*tracefs = root;
			return NULL;
		}
		// debugfs is closed to plain users whether or not tracefs is under it.
		denied |= errno == EACCES && root == first;
	}
	if (denied)
		return error_cure(error_new(STINT_ERROR_DENIED, "this user may not read the tracepoints in %s", first),
				  "Run as root, or have root run: mount -o remount,mode=750,gid=%u %s", getegid(),
				  first);
	return error_cure(error_new(STINT_ERROR_NOT_FOUND, "tracepoints need tracefs, which is not mounted"),
			  "As root, run: mount -t tracefs nodev %s", first);
}

static struct stint_error *find_in_system(struct arena *arena, const char *tracefs, const char *system,
					  const char *pattern, struct tracepoints *found)
{
	const char *folder = arena_format(arena, "%s/events/%s", tracefs, system);
	TRY_ALLOC(folder);
	struct folder_names names;
	TRY(folder_list(arena, folder, &names));
	FOR_EACH(name, &names) {
		if (fnmatch(pattern, *name, 0))
			continue;
		// Control files, and events that only ftrace can use, have no id.
		char id[PATH_MAX];
		snprintf(id, sizeof(id), "%s/%s/id", folder, *name);
		if (!eaccess(id, F_OK) || errno == EACCES)
			TRY_ALLOC(VECTOR_PUSH(found, (struct tracepoint){ system, *name }));
	}
	return NULL;
}

struct stint_error *tracepoints_find(struct arena *arena, const char *tracefs, const char *systems, const char *names,
				     struct tracepoints *found)
{
	const char *folder = arena_format(arena, "%s/events", tracefs);
	TRY_ALLOC(folder);
	struct folder_names all;
	TRY(folder_list(arena, folder, &all));
	FOR_EACH(system, &all)
		if (!fnmatch(systems, *system, 0))
			TRY(find_in_system(arena, tracefs, *system, names, found));
	return NULL;
}

struct stint_error *tracepoint_is_in_user_space(struct arena *arena, const char *tracefs,
						const struct tracepoint *tracepoint, bool *answer)
{
	*answer = !strcmp(tracepoint->system, "syscalls");
	if (*answer)
		return NULL;
	const char *probes = NULL, *entry = arena_format(arena, ":%s/%s ", tracepoint->system, tracepoint->name);
	TRY_ALLOC(entry);
	OWNED(stint_error) hidden = folder_read(arena, &probes, "%s/uprobe_events", tracefs);
	// Without the list, the names that the kernel and perf give to groups of uprobes must do.
	*answer = hidden ? !strcmp(tracepoint->system, "uprobes") || starts_with(tracepoint->system, "probe_") ||
				   starts_with(tracepoint->system, "sdt_")
			 : probes && strstr(probes, entry);
	return NULL;
}

struct stint_error *tracepoint_read_id(struct arena *arena, const char *tracefs, const struct tracepoint *tracepoint,
				       uint64_t *id)
{
	const char *text;
	TRY(folder_read(arena, &text, "%s/events/%s/%s/id", tracefs, tracepoint->system, tracepoint->name));
	if (!text || !string_to_u64(text, id))
		return error_new(STINT_ERROR_DAMAGED, "%s/events/%s/%s/id does not hold a number", tracefs,
				 tracepoint->system, tracepoint->name);
	return NULL;
}
