// Groups. The kernel schedules a group on one hardware PMU, which software events of any kind may join.
#include "base/text.h"
#include "event/syntax.h"

bool event_joins_any_group(const struct event *event)
{
	static const char *const pmus[] = { "software", "tracepoint", "breakpoint", "kprobe", "uprobe", "msr" };
	for (size_t i = 0; i < COUNT_OF(pmus); i++)
		if (!strcmp(event->pmu, pmus[i]))
			return true;
	return false;
}

/// The PMU whose group an event is in.
static const char *home_of(const struct event *event, const char *first_hardware)
{
	return event_joins_any_group(event) ? first_hardware : event->pmu;
}

static struct stint_error *link_group(struct event_list *list, size_t leader, size_t end, const char *name)
{
	const char *cpus = NULL;
	for (size_t index = leader; index < end; index++)
		cpus = cpus ?: list->items[index].cpus;
	for (size_t index = leader; index < end; index++) {
		struct event *event = &list->items[index];
		if (index > leader && (event->attr.pinned || event->attr.exclusive))
			return error_cure(error_new(STINT_ERROR_USAGE, "%s is pinned or exclusive, but not a leader",
						    event->name),
					  "Put the modifier after the group's brace.");
		event->leader = leader;
		event->group_size = index == leader ? end - leader : 0;
		event->group_name = index == leader ? name : NULL;
		event->cpus = cpus;
	}
	return NULL;
}

/// Brings the events that share the home of the one at LEADER up behind it, in order, and gives where they end.
static size_t gather(struct event_list *list, size_t leader, const char *first_hardware)
{
	const char *home = home_of(&list->items[leader], first_hardware);
	size_t end = leader + 1;
	for (size_t index = end; index < list->count && !list->items[leader].tool; index++) {
		struct event event = list->items[index];
		if (strcmp(home_of(&event, first_hardware), home) != 0)
			continue;
		memmove(&list->items[end + 1], &list->items[end], (index - end) * sizeof(event));
		list->items[end++] = event;
	}
	return end;
}

struct stint_error *group_form(struct event_list *list, size_t first, const char *name, const char *typed)
{
	const char *first_hardware = "";
	for (size_t index = first; index < list->count && !*first_hardware; index++)
		if (!event_joins_any_group(&list->items[index]) && !list->items[index].tool)
			first_hardware = list->items[index].pmu;
	SCOPED(text) parts = { 0 };
	size_t part_count = 0;
	for (size_t leader = first, end; leader < list->count; leader = end, part_count++) {
		end = gather(list, leader, first_hardware);
		TRY(link_group(list, leader, end, name));
		const char *home = home_of(&list->items[leader], first_hardware);
		text_format(&parts, "%s%s", part_count ? ", " : "", *home ? home : "software");
	}
	if (part_count > 1)
		note(list->notes, NOTE_WARNING, "%s is split into %zu groups, since a group cannot span these PMUs: %s",
		     typed, part_count, text_string(&parts));
	return NULL;
}
