#include "probe/marker_events.h"

#include "base/words.h"
#include "binary/sites/libraries.h"
#include "event/tracepoints.h"
#include "probe/registry.h"

#include <errno.h>
#include <signal.h>

#define GROUP_PREFIX "stint_"

static void delete_leftovers(const char *tracefs)
{
	SCOPED(probe_definitions) present = { 0 };
	stint_error_free(probe_registry_read(tracefs, &present));
	FOR_EACH(definition, &present) {
		uint64_t pid;
		// The kernel keeps one that a run in another pid namespace is using.
		if (starts_with(definition->group, GROUP_PREFIX) && starts_with(definition->event, "sdt_") &&
		    string_to_u64(definition->group + strlen(GROUP_PREFIX), &pid) && kill((pid_t)pid, 0) &&
		    errno == ESRCH)
			stint_error_free(probe_registry_delete(tracefs, definition));
	}
}

static struct stint_error *read_targets(char *const *command, const char *pids, struct markers *markers)
{
	SCOPED(strings) paths = { 0 };
	if (command && *command && !pids)
		TRY(list_files_of_command(*command, &paths));
	// Choosing the target says what is wrong with a pid.
	for (const char *at = pids; at && *at; at = strchr(at + 1, ','))
		stint_error_free(list_files_of_process((pid_t)strtol(at + (*at == ','), NULL, 10), &paths));
	FOR_EACH(path, &paths)
		TRY(markers_read_path(*path, markers));
	return NULL;
}

/// Where markers are looked for. The cache is read only if it is needed.
struct haystack {
	struct markers markers;
	const char *cache;
};

static void haystack_release(struct haystack *haystack)
{
	markers_release(&haystack->markers);
}

static struct stint_error *find(struct haystack *haystack, const struct event *event, const struct notes *notes,
				struct probe_definitions *found)
{
	const char *provider = event->trace_system + strlen("sdt_");
	size_t first = found->count, known = haystack->markers.count;
	TRY(probe_define_markers(&haystack->markers, provider, event->trace_name, notes, found));
	if (found->count > first)
		return NULL;
	OWNED(stint_error) error =
		markers_read_cache(haystack->cache, &haystack->markers)
			?: probe_define_markers(&haystack->markers, provider, event->trace_name, notes, found);
	if (!error && found->count == first)
		error = probe_unknown_marker(&haystack->markers, provider, event->trace_name,
					     "the program, its libraries or the build-id cache");
	haystack->markers.count = known;
	return TAKE(error);
}

/// All the places of a marker are one event, which can have only the arguments that they agree on.
static void keep_common_arguments(struct probe_definitions *found, size_t first, struct probe_definition *head,
				  const struct notes *notes)
{
	size_t common = head->arguments.count, most = common;
	for (int pass = 0; pass < 2; pass++) {
		for (struct probe_definition *other = found->items + first; other <= VECTOR_LAST(found); other++) {
			if (strcmp(other->typed, head->typed) != 0)
				continue;
			most = MAX(most, other->arguments.count);
			if (pass)
				other->arguments.count = common;
			else
				common = MIN(common, probe_common_arguments(head, other));
		}
	}
	if (common < most)
		note(notes, NOTE_WARNING,
		     "%s keeps %zu of its %zu arguments, since their types differ between its places. `stint probe %s` "
		     "makes an event for each kind.",
		     head->typed, common, most, head->typed);
}

/// Puts a copy of an event after it, in the same group if it is in one.
static struct stint_error *repeat_event(struct event_list *events, size_t index)
{
	TRY_ALLOC(VECTOR_ADD(events));
	struct event *event = &events->items[index], *copy = event + 1;
	memmove(copy, event, (events->count - index - 1) * sizeof(*event));
	FOR_EACH(other, events)
		other->leader += other->leader > index;
	copy->origin = ++events->origins;
	if (event->group_size == 1) {
		copy->leader = index + 1;
		return NULL;
	}
	events->items[event->leader].group_size++;
	copy->group_size = 0;
	copy->group_name = NULL;
	copy->attr.pinned = copy->attr.exclusive = false;
	return NULL;
}

/// Gives the event at INDEX, and a copy of it for each further marker that fits, the name of its marker. Each one's
/// config says which definition is its first.
static struct stint_error *expand(struct marker_events *markers, struct haystack *haystack, struct event_list *events,
				  size_t *index)
{
	struct probe_definitions *added = &markers->added;
	size_t first = added->count;
	TRY(find(haystack, &events->items[*index], events->notes, added));
	for (size_t i = first; i < added->count; i++) {
		struct probe_definition *definition = &added->items[i];
		TRY_ALLOC(definition->typed =
				  arena_format(&events->arena, "%s:%s", definition->group, definition->event));
		TRY_ALLOC(definition->event = probe_name_of(&events->arena, definition->typed, LONGEST_EVENT_NAME));
		TRY_ALLOC(definition->group = arena_format(&events->arena, GROUP_PREFIX "%d", getpid()));
		definition->request = added->requests;
	}
	added->requests++;
	const struct probe_definitions own = { added->items + first, added->count - first };
	FOR_EACH(head, &own) {
		if (!probe_starts_event(&own, head))
			continue;
		keep_common_arguments(added, first, head, events->notes);
		if (head > own.items)
			TRY(repeat_event(events, (*index)++));
		struct event *event = &events->items[*index];
		event->attr.config = head - added->items;
		event->name = event->given & GIVEN_NAME ? event->name : head->typed;
	}
	return NULL;
}

struct stint_error *marker_events_define(struct marker_events *markers, struct event_list *events, char *const *command,
					 const char *pids, const char *cache)
{
	bool has_any = false;
	FOR_EACH(event, events)
		has_any |= event->is_marker;
	if (!has_any)
		return NULL;
	SCOPED(haystack) haystack = { .cache = cache };
	TRY(read_targets(command, pids, &haystack.markers));
	for (size_t index = 0; index < events->count; index++)
		if (events->items[index].is_marker)
			TRY(expand(markers, &haystack, events, &index));
	delete_leftovers(events->tracefs);
	TRY(probe_registry_name(events->tracefs, &markers->added, true));
	TRY(probe_registry_add(events->tracefs, &markers->added));
	markers->tracefs = events->tracefs;
	FOR_EACH(event, events) {
		if (!event->is_marker)
			continue;
		const struct probe_definition *head = &markers->added.items[event->attr.config];
		const struct tracepoint tracepoint = { head->group, arena_format(&events->arena, "%s", head->event) };
		uint64_t id;
		TRY_ALLOC(tracepoint.name);
		TRY(tracepoint_read_id(&events->arena, events->tracefs, &tracepoint, &id));
		event->attr.config = id;
		event->trace_system = tracepoint.system;
		event->trace_name = tracepoint.name;
		event->is_marker = false;
	}
	return NULL;
}

void marker_events_release(struct marker_events *markers)
{
	FOR_EACH(definition, &markers->added)
		if (markers->tracefs && probe_starts_event(&markers->added, definition))
			stint_error_free(probe_registry_delete(markers->tracefs, definition));
	probe_definitions_release(&markers->added);
	*markers = (struct marker_events){ 0 };
}
