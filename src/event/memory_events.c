#include "event/memory_events.h"

#include "base/words.h"
#include "event/pmu.h"

#define LOADS_NAME "ldlat-loads"
#define STORES_NAME "ldlat-stores"
#define BOTH_NAME "mem-ldst"

enum {
	USUAL_LATENCY = 30,
	LEAST_IBS_LATENCY = 128,
	MOST_IBS_LATENCY = 2048
};

static bool has_alias(const struct pmu *pmu, const char *name)
{
	return pmu_find_name(&pmu->aliases, name);
}

static bool has_term(const struct pmu *pmu, const char *name)
{
	return pmu_find_name(&pmu->formats, name);
}

static const char *comma(const struct text *list)
{
	return list->count ? "," : "";
}

static void text_core_events(struct text *out, const struct pmu *pmu, const struct memory_request *request)
{
	if (request->loads && has_alias(pmu, "mem-loads")) {
		bool needs_leader = has_alias(pmu, "mem-loads-aux");
		text_put(out, comma(out));
		if (needs_leader)
			text_format(out, "{%s/mem-loads-aux/,", pmu->name);
		text_format(out, "%s/mem-loads", pmu->name);
		if (has_term(pmu, "ldlat"))
			text_format(out, ",ldlat=%u", request->least_latency ?: USUAL_LATENCY);
		text_put(out, needs_leader ? "/}:P" : "/P");
	}
	if (request->stores && has_alias(pmu, "mem-stores"))
		text_format(out, "%s%s/mem-stores/P", comma(out), pmu->name);
}

static struct stint_error *text_events_of_cores(struct text *out, struct event_list *list,
						const struct memory_request *request)
{
	TRY(pmus_load(list));
	for (size_t i = 0; i < list->pmus->count; i++) {
		struct pmu *pmu = &list->pmus->items[i];
		if (!pmu->core)
			continue;
		TRY(pmu_load(&list->arena, pmu));
		text_core_events(out, pmu, request);
	}
	TRY_ALLOC(!out->failed);
	return NULL;
}

static struct pmu *find_pmu(const struct event_list *list, const char *prefix)
{
	for (size_t i = 0; i < list->pmus->count; i++)
		if (starts_with(list->pmus->items[i].name, prefix))
			return &list->pmus->items[i];
	return NULL;
}

static struct stint_error *text_ibs_latency(struct text *terms, struct event_list *list, const struct pmu *ibs,
					    const struct memory_request *request)
{
	const char *can_filter;
	TRY(folder_read(&list->arena, &can_filter, "%s/caps/ldlat", ibs->path));
	if (!can_filter || strcmp(can_filter, "1") != 0) {
		note(request->notes, NOTE_WARNING,
		     "--ldlat changes nothing here: AMD's CPUs choose loads by latency only from Zen 5 on");
		return NULL;
	}
	if (request->least_latency < LEAST_IBS_LATENCY || request->least_latency > MOST_IBS_LATENCY)
		return error_cure(error_new(STINT_ERROR_USAGE, "this CPU cannot choose loads by a latency of %u cycles",
					    request->least_latency),
				  "Give --ldlat from %d to %d, or leave it out.", LEAST_IBS_LATENCY, MOST_IBS_LATENCY);
	text_format(terms, "ldlat=%u", request->least_latency);
	return NULL;
}

static struct stint_error *text_ibs_event(struct text *out, struct event_list *list, struct pmu *ibs,
					  const struct memory_request *request)
{
	if (!request->loads || !request->stores)
		return error_cure(error_new(STINT_ERROR_UNSUPPORTED, "AMD's IBS cannot sample %s alone",
					    request->loads ? "loads" : "stores"),
				  "Record both, and tell them apart with `stint mem report -s op`.");
	TRY(pmu_load(&list->arena, ibs));
	SCOPED(text) terms = { 0 };
	if (request->least_latency)
		TRY(text_ibs_latency(&terms, list, ibs, request));
	if (request->is_one_side && !has_term(ibs, "swfilt"))
		return error_cure(error_new(STINT_ERROR_UNSUPPORTED,
					    "on this kernel, AMD's IBS cannot sample user space or the kernel alone"),
				  "Run as root, without --all-user or --all-kernel, or use Linux 6.14 or later.");
	if (request->is_one_side)
		text_format(&terms, "%sswfilt=1", comma(&terms));
	text_format(out, "%s/%s/", ibs->name, text_string(&terms));
	TRY_ALLOC(!terms.failed && !out->failed);
	return NULL;
}

static struct stint_error *explain_absence(const struct event_list *list, const char *what)
{
	if (find_pmu(list, "arm_spe"))
		return error_cure(error_new(STINT_ERROR_UNSUPPORTED,
					    "this machine samples %s only with Arm's SPE, a hardware trace that stint "
					    "does not decode",
					    what),
				  "Record with perf, and give stint the result of `perf inject --itrace=M`.");
	return error_cure(error_new(STINT_ERROR_UNSUPPORTED, "no PMU of this machine can sample %s", what),
			  "That takes Intel's PEBS or AMD's IBS, which most virtual machines hide. Without them, "
			  "`stint mem record -e page-faults` shows which data is touched first.");
}

struct stint_error *memory_events_add(struct event_list *list, const struct memory_request *request)
{
	SCOPED(text) events = { 0 };
	TRY(text_events_of_cores(&events, list, request));
	struct pmu *ibs = find_pmu(list, "ibs_op");
	if (!events.count && ibs)
		TRY(text_ibs_event(&events, list, ibs, request));
	if (!events.count)
		return explain_absence(list, !request->stores  ? "loads"
					     : !request->loads ? "stores"
							       : "loads and stores");
	note(request->notes, NOTE_DETAIL, "sampling %s", text_string(&events));
	return event_list_parse(list, text_string(&events));
}

bool memory_events_named(const char *name, struct memory_request *request)
{
	bool loads = !strcmp(name, LOADS_NAME), stores = !strcmp(name, STORES_NAME), both = !strcmp(name, BOTH_NAME);
	request->loads |= loads || both;
	request->stores |= stores || both;
	return loads || stores || both;
}

static void text_listed(struct text *out, const char *name, const char *events, bool verbose)
{
	if (*events)
		text_format(out, "%-13s%-*s: available\n", name, verbose ? 25 : 0, verbose ? events : "");
}

struct stint_error *text_memory_events(struct text *out, struct event_list *list, bool verbose)
{
	SCOPED(text) loads = { 0 };
	SCOPED(text) stores = { 0 };
	TRY(text_events_of_cores(&loads, list, &(struct memory_request){ .loads = true }));
	TRY(text_events_of_cores(&stores, list, &(struct memory_request){ .stores = true }));
	text_listed(out, LOADS_NAME, text_string(&loads), verbose);
	text_listed(out, STORES_NAME, text_string(&stores), verbose);
	text_listed(out, BOTH_NAME, find_pmu(list, "ibs_op") ? "ibs_op//" : "", verbose);
	return out->count ? NULL : explain_absence(list, "loads and stores");
}
