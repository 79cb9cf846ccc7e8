// From a name to the events that it stands for.
#include "base/spelling.h"
#include "base/words.h"
#include "event/catalog.h"
#include "event/generic.h"
#include "event/syntax.h"
#include "event/tracepoints.h"
#include "event/vendor.h"

#include <linux/hw_breakpoint.h>

/// Adds an event that stands alone. It is valid until the next is added. NULL if there is no memory.
static struct event *add_event(const struct phrase *phrase, const char *pmu, uint32_t type, uint64_t config)
{
	struct event_list *list = phrase->list;
	const struct event event = {
		.name = phrase->typed,
		.attr = { .type = type, .size = sizeof(event.attr), .config = config },
		.leader = list->count,
		.group_size = 1,
		.origin = list->origins,
		.pmu = pmu,
		// The msr driver has no interrupt.
		.can_sample = strcmp(pmu, "msr") != 0,
		.scale = 1,
		.unit = "",
	};
	return VECTOR_PUSH(list, event) ? VECTOR_LAST(list) : NULL;
}

static struct event *add_on_pmu(const struct phrase *phrase, const struct pmu *pmu)
{
	struct event *event = add_event(phrase, pmu->name, pmu->type, 0);
	if (event) {
		event->cpus = pmu->core && phrase->list->pmus->core_count == 1 ? NULL : pmu->cpus;
		event->uncore = pmu->uncore;
		event->can_sample &= !pmu->uncore;
	}
	return event;
}

/// On a hybrid machine, cycles:u becomes cpu_core/cycles/u.
static struct stint_error *name_by_core(const struct phrase *phrase, const struct pmu *pmu, struct event *event)
{
	if (!pmu->core || phrase->list->pmus->core_count == 1 || event->given & GIVEN_NAME)
		return NULL;
	bool has_terms = phrase->terms.count;
	event->name = arena_format(&phrase->list->arena, "%s/%s%s%s/%s", pmu->name, phrase->word, has_terms ? "," : "",
				   has_terms ? phrase->term_text : "", phrase->modifiers ?: "");
	return event->name ? NULL : error_no_memory();
}

static struct stint_error *add_hardware(const struct phrase *phrase, uint32_t type, uint64_t config, uint64_t config1)
{
	struct event_list *list = phrase->list;
	struct event *event;
	TRY(pmus_load(list));
	if (!list->pmus->core_count) {
		TRY_ALLOC(event = add_event(phrase, "cpu", type, config));
		event->attr.config1 = config1;
		return terms_apply(phrase, NULL, NULL, event);
	}
	bool hybrid = list->pmus->core_count > 1, raw = type == PERF_TYPE_RAW;
	FOR_EACH(pmu, list->pmus) {
		if (!pmu->core || pmu->passed_over)
			continue;
		TRY_ALLOC(event = add_on_pmu(phrase, pmu));
		event->attr.type = hybrid && raw ? pmu->type : type;
		event->attr.config = config | (hybrid && !raw ? (uint64_t)pmu->type << PERF_PMU_TYPE_SHIFT : 0);
		event->attr.config1 = config1;
		if (raw)
			TRY(pmu_load(&list->arena, pmu));
		TRY(terms_apply(phrase, raw ? pmu : NULL, NULL, event));
		TRY(name_by_core(phrase, pmu, event));
	}
	return NULL;
}

static struct stint_error *add_generic(const struct phrase *phrase, const struct generic_event *generic)
{
	if (generic->type != PERF_TYPE_SOFTWARE)
		return add_hardware(phrase, generic->type, generic->config, 0);
	struct event *event = add_event(phrase, generic->tool ? "tool" : "software", generic->type, generic->config);
	TRY_ALLOC(event);
	if (generic->tool) {
		event->tool = generic->tool;
		event->can_sample = false;
		event->unit = "ns";
	}
	return terms_apply(phrase, NULL, NULL, event);
}

static struct stint_error *add_vendor(const struct phrase *phrase, const struct vendor_encoding *vendor)
{
	const struct pmu_catalog *pmus = phrase->list->pmus;
	if (vendor->type == PERF_TYPE_RAW && (pmus->core_count < 2 || vendor_means_any_core(vendor->model)))
		return add_hardware(phrase, vendor->type, vendor->config, vendor->config1);
	const struct pmu *pmu = pmu_of_vendor(pmus, vendor->type, vendor->model);
	if (!pmu)
		return syntax_error(phrase->source, phrase->column, "this machine lacks the PMU of %s", phrase->word);
	struct event *event = add_on_pmu(phrase, pmu);
	TRY_ALLOC(event);
	event->attr.config = vendor->config;
	event->attr.config1 = vendor->config1;
	event->attr.config2 = vendor->config2;
	TRY(terms_apply(phrase, NULL, NULL, event));
	return name_by_core(phrase, pmu, event);
}

/// Whether any PMU has an alias of this name. It loads them all.
static struct stint_error *is_alias(struct event_list *list, const char *name, bool *found)
{
	*found = false;
	TRY(pmus_load(list));
	FOR_EACH(pmu, list->pmus) {
		TRY(pmu_load(&list->arena, pmu));
		*found |= !pmu->passed_over && pmu_find_alias(pmu, name);
	}
	return NULL;
}

static struct stint_error *add_aliases(const struct phrase *phrase)
{
	FOR_EACH(pmu, phrase->list->pmus) {
		const char *alias = pmu_find_alias(pmu, phrase->word);
		if (!alias || pmu->passed_over)
			continue;
		struct event *event = add_on_pmu(phrase, pmu);
		TRY_ALLOC(event);
		TRY(terms_apply(phrase, pmu, alias, event));
		TRY(name_by_core(phrase, pmu, event));
	}
	return NULL;
}

/// PMU/TERMS/. Adds nothing if no PMU has the name. On a hybrid machine, cpu stands for every kind of core.
static struct stint_error *add_by_pmu(const struct phrase *phrase)
{
	struct event_list *list = phrase->list;
	TRY(pmus_load(list));
	bool exact = false;
	FOR_EACH(pmu, list->pmus)
		exact |= !strcmp(pmu->name, phrase->word);
	FOR_EACH(pmu, list->pmus) {
		bool any_core = pmu->core && !strcmp(phrase->word, "cpu");
		bool fits = !pmu->passed_over && (any_core || pmu_matches(pmu, phrase->word));
		if (exact ? strcmp(pmu->name, phrase->word) != 0 : !fits)
			continue;
		struct event *event;
		TRY(pmu_load(&list->arena, pmu));
		TRY_ALLOC(event = add_on_pmu(phrase, pmu));
		if (!exact && pmu->core && list->pmus->core_count > 1)
			TRY_ALLOC(event->name =
					  arena_format(&list->arena, "%s%s", pmu->name, strchr(phrase->typed, '/')));
		TRY(terms_apply(phrase, pmu, NULL, event));
	}
	return NULL;
}

/// Ends the word at COLON, which is in it, and takes what follows for modifiers.
static struct stint_error *cut_modifiers(struct phrase *phrase, const char *colon)
{
	if (!colon)
		return NULL;
	size_t length = (size_t)(colon - phrase->word);
	if (phrase->term_text)
		return syntax_error(phrase->source, phrase->column + length, "modifiers go after the last slash");
	phrase->modifiers = colon + 1;
	phrase->modifiers_column = phrase->column + length + 1;
	TRY_ALLOC(phrase->word = arena_string(&phrase->list->arena, phrase->word, length));
	return NULL;
}

static struct stint_error *read_access(struct phrase *phrase, const char **at, uint32_t *access)
{
	static const char letters[] = "rwx";
	*access = HW_BREAKPOINT_RW;
	if (**at != ':' || !strspn(*at + 1, letters))
		return NULL;
	size_t column = phrase->column + (size_t)(++*at - phrase->word);
	for (*access = 0; **at && strchr(letters, **at); ++*at)
		*access |= **at == 'r' ? HW_BREAKPOINT_R : **at == 'w' ? HW_BREAKPOINT_W : HW_BREAKPOINT_X;
	if (*access & HW_BREAKPOINT_X && *access != HW_BREAKPOINT_X)
		return syntax_error(phrase->source, column, "a breakpoint watches either code (x) or data (r, w)");
	return NULL;
}

/// Reads the number after the sign at AT, and moves past both.
static struct stint_error *read_breakpoint_number(struct phrase *phrase, const char **at, const char *what,
						  uint64_t *number)
{
	size_t length = strcspn(++*at, ":/");
	const char *digits = arena_string(&phrase->list->arena, *at, length);
	TRY_ALLOC(digits);
	if (!string_to_u64(digits, number))
		return error_cure(syntax_error(phrase->source, phrase->column + (size_t)(*at - phrase->word),
					       "a breakpoint needs its %s here", what),
				  "Write mem:ADDRESS[/LENGTH][:rwx], as in mem:0x404028/8:w.");
	*at += length;
	return NULL;
}

static struct stint_error *add_breakpoint(struct phrase *phrase)
{
	const char *at = strchr(phrase->word, ':');
	uint64_t address, length = 0;
	uint32_t access;
	TRY(read_breakpoint_number(phrase, &at, "address", &address));
	if (*at == '/') {
		size_t column = phrase->column + (size_t)(at + 1 - phrase->word);
		TRY(read_breakpoint_number(phrase, &at, "length", &length));
		if (!length)
			return syntax_error(phrase->source, column, "a breakpoint watches at least one byte");
	}
	TRY(read_access(phrase, &at, &access));
	if (*at && *at != ':')
		return syntax_error(phrase->source, phrase->column + (size_t)(at - phrase->word),
				    "a breakpoint's access is made of r, w and x");
	TRY(cut_modifiers(phrase, *at ? at : NULL));
	struct event *event = add_event(phrase, "breakpoint", PERF_TYPE_BREAKPOINT, 0);
	TRY_ALLOC(event);
	event->attr.bp_type = access;
	event->attr.bp_addr = address;
	event->attr.bp_len = length ?: HW_BREAKPOINT_LEN_4;
#ifdef __x86_64__
	if (!length && access == HW_BREAKPOINT_X)
		event->attr.bp_len = sizeof(long);
#endif
	return terms_apply(phrase, NULL, NULL, event);
}

/// Adds nothing if none matches.
static struct stint_error *add_tracepoints(struct phrase *phrase, const char *tracefs, const char *systems)
{
	struct event_list *list = phrase->list;
	const char *start = strchr(phrase->word, ':') + 1, *end = strchrnul(start, ':');
	const char *names = arena_string(&list->arena, start, (size_t)(end - start));
	TRY_ALLOC(names);
	AUTO_VECTOR struct tracepoints found = { 0 };
	TRY(tracepoints_find(&list->arena, tracefs, systems, names, &found));
	bool is_marker = !found.count && list->takes_markers && starts_with(systems, "sdt_");
	if (is_marker)
		TRY_ALLOC(VECTOR_PUSH(&found, (struct tracepoint){ systems, names }));
	if (found.count && *end)
		TRY(cut_modifiers(phrase, end));
	FOR_EACH(tracepoint, &found) {
		uint64_t id = 0;
		struct event *event;
		if (!is_marker)
			TRY(tracepoint_read_id(&list->arena, tracefs, tracepoint, &id));
		list->origins++;
		TRY_ALLOC(event = add_event(phrase, "tracepoint", PERF_TYPE_TRACEPOINT, id));
		bool in_user_space;
		TRY(tracepoint_is_in_user_space(&list->arena, tracefs, tracepoint, &in_user_space));
		event->only_in_kernel = !in_user_space && !is_marker;
		event->is_marker = is_marker;
		event->trace_system = tracepoint->system;
		event->trace_name = tracepoint->name;
		TRY_ALLOC(event->name = arena_format(&list->arena, "%s:%s", tracepoint->system, tracepoint->name));
		TRY(terms_apply(phrase, NULL, NULL, event));
		list->tracefs = tracefs;
	}
	return NULL;
}

static struct stint_error *unknown_event(const struct phrase *phrase, bool is_tracepoint)
{
	struct event_list *list = phrase->list;
	SCOPED(catalog) catalog = { 0 };
	TRY(catalog_fill(&catalog, &list->roots, is_tracepoint ? BIT(KIND_TRACEPOINT) : ~BIT(KIND_TRACEPOINT)));
	struct spelling near = { .typed = phrase->word };
	FOR_EACH(entry, &catalog) {
		spelling_offer(&near, entry->name);
		if (entry->alias)
			spelling_offer(&near, entry->alias);
	}
	if (list->pmus)
		FOR_EACH(pmu, list->pmus)
			FOR_EACH(event, &pmu->table)
				spelling_offer(&near, event->name);
	bool may_be_pmu = phrase->term_text && !is_tracepoint;
	if (may_be_pmu)
		FOR_EACH(pmu, list->pmus)
			spelling_offer(&near, pmu->name);
	const char *what = is_tracepoint ? "tracepoint" : may_be_pmu ? "PMU or event" : "event";
	struct stint_error *error =
		syntax_error(phrase->source, phrase->column, "there is no %s '%s'", what, phrase->word);
	if (may_be_pmu && !strcmp(phrase->word, "cpu"))
		return error_cure(error, "This machine has no hardware counters: see `stint doctor`.");
	if (near.nearest)
		return error_cure(error, "Did you mean %s?", near.nearest);
	return error_cure(error, "`stint list` shows what this machine has.%s",
			  is_tracepoint || vendor_names_available() ? "" : " The CPU maker's names need libpfm4.");
}

/// A tracepoint, or a vendor's name, both of which may hold colons of their own. HEAD is what precedes the first.
static struct stint_error *add_other(struct phrase *phrase, const char *head)
{
	size_t before = phrase->list->count;
	const char *tracefs = NULL;
	OWNED(stint_error) no_tracefs = NULL;
	if (strchr(phrase->word, ':'))
		no_tracefs = tracefs_find(&phrase->list->roots, &tracefs);
	if (tracefs)
		TRY(add_tracepoints(phrase, tracefs, head));
	if (phrase->list->count > before)
		return NULL;
	const char *last = strrchr(phrase->word, ':');
	if (last && !phrase->term_text && modifiers_are_valid(last + 1))
		TRY(cut_modifiers(phrase, last));
	struct vendor_encoding vendor;
	if (vendor_encode(phrase->word, &vendor))
		return add_vendor(phrase, &vendor);
	bool is_tracepoint = strchr(phrase->word, ':') && !strstr(phrase->word, "::");
	if (is_tracepoint && no_tracefs)
		return error_point_at(TAKE(no_tracefs), phrase->source, phrase->column);
	return unknown_event(phrase, is_tracepoint);
}

struct stint_error *phrase_resolve(struct phrase *phrase)
{
	struct event_list *list = phrase->list;
	size_t before = list->count;
	list->origins++;
	if (starts_with(phrase->word, "mem:"))
		return add_breakpoint(phrase);
	if (phrase->term_text)
		TRY(add_by_pmu(phrase));
	if (list->count > before)
		return NULL;

	const char *colon = strchr(phrase->word, ':');
	const char *head = arena_string(&list->arena, phrase->word, strcspn(phrase->word, ":"));
	TRY_ALLOC(head);
	struct generic_event generic;
	if (generic_event_find(head, &generic)) {
		TRY(cut_modifiers(phrase, colon));
		return add_generic(phrase, &generic);
	}
	bool found;
	TRY(is_alias(list, head, &found));
	if (!found)
		return add_other(phrase, head);
	TRY(cut_modifiers(phrase, colon));
	return add_aliases(phrase);
}
