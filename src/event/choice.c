#include "event/choice.h"

#include "base/text.h"
#include "base/words.h"
#include "event/syntax.h"

struct stint_error *event_list_prefer_pmu(struct event_list *list, const char *pattern, bool cores_only)
{
	TRY(pmus_load(list));
	bool of_cores = false, of_others = false;
	SCOPED(text) kinds = { 0 };
	FOR_EACH(pmu, list->pmus) {
		bool named = pmu_matches(pmu, pattern) ||
			     (starts_with(pmu->name, "cpu_") && !strcmp(pmu->name + strlen("cpu_"), pattern));
		pmu->passed_over = !named;
		*(pmu->core ? &of_cores : &of_others) |= named;
		if (pmu->core)
			text_format(&kinds, "%s%s", kinds.count ? ", " : "", pmu->name);
	}
	FOR_EACH(pmu, list->pmus)
		pmu->passed_over &= pmu->core ? of_cores : of_others && pmu->uncore;
	if (of_cores || (of_others && !cores_only))
		return NULL;
	if (!cores_only)
		return error_cure(error_new(STINT_ERROR_NOT_FOUND, "there is no PMU '%s'", pattern),
				  "They are in /sys/bus/event_source/devices.");
	return error_cure(error_new(STINT_ERROR_NOT_FOUND, "there is no kind of core '%s'", pattern),
			  "This machine has %s.", kinds.count ? text_string(&kinds) : "no hardware counters");
}

struct stint_error *event_list_group(struct event_list *list, size_t first)
{
	return group_form(list, first, NULL, "the group of all events");
}

struct stint_error *event_list_repeat(struct event_list *list, size_t count)
{
	size_t start = list->count;
	for (size_t index = 0; index < count; index++) {
		struct event event = list->items[index];
		event.leader += start;
		event.origin += list->origins;
		TRY_ALLOC(VECTOR_PUSH(list, event));
	}
	for (size_t index = start; index < list->count; index++)
		list->origins = MAX(list->origins, list->items[index].origin);
	return NULL;
}
