// What stands between the slashes: settings for any event, and a PMU's formats and aliases.
#include "base/spelling.h"
#include "base/words.h"
#include "event/generic.h"
#include "event/syntax.h"
#include "event/vendor.h"

#include <inttypes.h>

static struct stint_error *split_term(struct arena *arena, const char *source, size_t column, size_t length,
				      struct term *term)
{
	char *copy = arena_string(arena, source + column, length);
	TRY_ALLOC(copy);
	char *value = copy, *name = trim(strsep(&value, "="));
	*term = (struct term){ .name = name, .column = column + (size_t)(name - copy) };
	term->value_column = term->column;
	if (!*name)
		return syntax_error(source, column, "a term is missing");
	if (!value)
		return NULL;
	value = trim(value);
	size_t size = strlen(value);
	if (size >= 2 && value[0] == '\'' && value[size - 1] == '\'') {
		value[size - 1] = '\0';
		value++;
	}
	term->value = value;
	term->value_column = column + (size_t)(value - copy);
	return *value ? NULL : syntax_error(source, term->value_column, "%s lacks its value", name);
}

struct stint_error *terms_split(struct arena *arena, const char *source, size_t column, size_t length,
				struct terms *terms)
{
	if (strspn(source + column, " \t") >= length)
		return NULL;
	bool quoted = false;
	for (size_t start = column, at = column, end = column + length; at <= end; at++) {
		if (at < end && source[at] == '\'')
			quoted = !quoted;
		if (at < end && (quoted || source[at] != ','))
			continue;
		struct term *term = VECTOR_ADD(terms);
		TRY_ALLOC(term);
		TRY(split_term(arena, source, start, at - start, term));
		start = at + 1;
	}
	return NULL;
}

enum term_setting {
	SET_CONFIG,
	SET_CONFIG1,
	SET_CONFIG2,
	SET_PERIOD,
	SET_FREQ,
	SET_TIME,
	SET_STACK_SIZE,
	SET_MAX_STACK,
	SET_INHERIT,
	SET_NO_INHERIT,
	SET_OVERWRITE,
	SET_NO_OVERWRITE,
	SET_PER_CORE,
	SET_NAME,
	SET_CALL_GRAPH,
	SET_BRANCH_TYPE,
	SET_CPU,
	SETTING_COUNT,
};

static const struct {
	const char *name;
	/// The largest value: 1 for a switch, which needs none, and 0 for text.
	uint64_t most;
} settings[SETTING_COUNT] = {
	[SET_CONFIG] = { "config", UINT64_MAX },
	[SET_CONFIG1] = { "config1", UINT64_MAX },
	[SET_CONFIG2] = { "config2", UINT64_MAX },
	[SET_PERIOD] = { "period", INT64_MAX },
	[SET_FREQ] = { "freq", INT32_MAX },
	[SET_TIME] = { "time", 1 },
	[SET_STACK_SIZE] = { "stack-size", 65528 },
	[SET_MAX_STACK] = { "max-stack", UINT16_MAX },
	[SET_INHERIT] = { "inherit", 1 },
	[SET_NO_INHERIT] = { "no-inherit", 1 },
	[SET_OVERWRITE] = { "overwrite", 1 },
	[SET_NO_OVERWRITE] = { "no-overwrite", 1 },
	[SET_PER_CORE] = { "percore", 1 },
	[SET_NAME] = { "name" },
	[SET_CALL_GRAPH] = { "call-graph" },
	[SET_BRANCH_TYPE] = { "branch_type" },
	[SET_CPU] = { "cpu" },
};

static const char *const lacking_terms[] = {
	"config3", "config4", "aux-output", "aux-action", "aux-sample-size", "metric-id", "nr", "ratio-to-prev",
};

static enum term_setting find_setting(const char *name)
{
	enum term_setting setting = 0;
	while (setting < SETTING_COUNT && strcasecmp(settings[setting].name, name) != 0)
		setting++;
	return setting;
}

/// The terms of one text, on their way into one event.
struct applying {
	struct event_list *list;
	const char *source;
	const struct pmu *pmu;
	struct event *event;
};

static __u64 *config_word(struct perf_event_attr *attr, unsigned word)
{
	return word == 0 ? &attr->config : word == 1 ? &attr->config1 : &attr->config2;
}

static struct stint_error *read_number(const char *source, const struct term *term, uint64_t most, uint64_t *number)
{
	if (!string_to_u64(term->value ?: "1", number))
		return syntax_error(source, term->value_column, "%s needs a number, not '%s'", term->name, term->value);
	if (*number > most)
		return syntax_error(source, term->value_column, "%s is at most %" PRIu64 " (%#" PRIx64 ")", term->name,
				    most, most);
	return NULL;
}

static void set_number(struct event *event, enum term_setting setting, uint64_t number)
{
	struct perf_event_attr *attr = &event->attr;
	switch (setting) {
	case SET_PERIOD:
	case SET_FREQ:
		attr->freq = setting == SET_FREQ && number;
		attr->sample_period = number;
		event->given |= GIVEN_RATE;
		break;
	case SET_TIME:
		attr->sample_type = number ? PERF_SAMPLE_TIME : 0;
		event->given |= GIVEN_TIME;
		break;
	case SET_STACK_SIZE:
		event->stack_size = (uint32_t)ALIGN_UP(number, 8);
		break;
	case SET_MAX_STACK:
		attr->sample_max_stack = (uint16_t)number;
		event->given |= GIVEN_MAX_STACK;
		break;
	case SET_INHERIT:
	case SET_NO_INHERIT:
		attr->inherit = number == (setting == SET_INHERIT);
		event->given |= GIVEN_INHERIT;
		break;
	case SET_OVERWRITE:
	case SET_NO_OVERWRITE:
		attr->write_backward = number == (setting == SET_OVERWRITE);
		event->given |= GIVEN_OVERWRITE;
		break;
	case SET_PER_CORE:
		event->per_core = number;
		break;
	default:
		*config_word(attr, setting - SET_CONFIG) = number;
	}
}

static struct stint_error *set_text(const struct applying *applying, const struct term *term, enum term_setting setting)
{
	static const char *const graphs[] = { "fp", "dwarf", "lbr", "auto", "no" };
	struct event *event = applying->event;
	switch (setting) {
	case SET_NAME:
		event->name = term->value;
		event->given |= GIVEN_NAME;
		return NULL;
	case SET_CALL_GRAPH:
		for (size_t i = 0; i < COUNT_OF(graphs); i++) {
			if (!strcasecmp(graphs[i], term->value)) {
				event->call_graph = graphs[i];
				return NULL;
			}
		}
		return syntax_error(applying->source, term->value_column, "call-graph is fp, dwarf, lbr, auto or no");
	case SET_CPU:
		if (term->value[strspn(term->value, "0123456789-,")])
			return syntax_error(applying->source, term->value_column, "cpu needs a number or a range");
		event->cpus = term->value;
		event->given |= GIVEN_CPUS;
		return NULL;
	default:
		event->branch_type = term->value;
		return NULL;
	}
}

static struct stint_error *apply_setting(const struct applying *applying, const struct term *term,
					 enum term_setting setting)
{
	if (!term->value && settings[setting].most != 1)
		return syntax_error(applying->source, term->column, "%s lacks its value", term->name);
	if (!settings[setting].most)
		return set_text(applying, term, setting);
	uint64_t number;
	TRY(read_number(applying->source, term, settings[setting].most, &number));
	set_number(applying->event, setting, number);
	return NULL;
}

static struct stint_error *apply_format(const struct applying *applying, const struct term *term, const char *name)
{
	struct pmu_format format;
	TRY(pmu_read_format(&applying->list->arena, applying->pmu, name, &format));
	uint64_t value;
	TRY(read_number(applying->source, term, UINT64_MAX >> (64 - __builtin_popcountll(format.mask)), &value));
	if (format.word > 2)
		return value ? syntax_error(applying->source, term->column, "%s needs config%u, which stint lacks",
					    name, format.word)
			     : NULL;
	__u64 *word = config_word(&applying->event->attr, format.word);
	*word &= ~format.mask;
	for (uint64_t left = format.mask; left; left &= left - 1, value >>= 1)
		*word |= value & 1 ? left & -left : 0;
	return NULL;
}

static struct stint_error *unknown_term(const struct applying *applying, const struct term *term)
{
	for (size_t i = 0; i < COUNT_OF(lacking_terms); i++)
		if (!strcmp(term->name, lacking_terms[i]))
			return syntax_error(applying->source, term->column, "stint lacks perf's term %s", term->name);
	struct spelling near = { .typed = term->name };
	for (enum term_setting setting = 0; setting < SETTING_COUNT; setting++)
		spelling_offer(&near, settings[setting].name);
	const struct pmu *pmu = applying->pmu;
	SCOPED(text) valid = { 0 };
	if (pmu) {
		FOR_EACH(name, &pmu->aliases)
			spelling_offer(&near, *name);
		FOR_EACH(name, &pmu->formats) {
			spelling_offer(&near, *name);
			text_format(&valid, "%s, ", *name);
		}
	}
	struct stint_error *error =
		pmu ? syntax_error(applying->source, term->column, "%s has no term or event '%s'", pmu->name,
				   term->name)
		    : syntax_error(applying->source, term->column, "there is no term '%s'", term->name);
	if (near.nearest)
		return error_cure(error, "Did you mean %s?", near.nearest);
	return error_cure(error, "Its terms include %sname, period, freq and call-graph.", text_string(&valid));
}

static const char *find_format(const struct pmu *pmu, const struct term *term)
{
	return pmu ? pmu_find_name(&pmu->formats, term->name) : NULL;
}

static struct stint_error *apply_term(const struct applying *applying, const struct term *term)
{
	const char *format = find_format(applying->pmu, term);
	if (format)
		return apply_format(applying, term, format);
	enum term_setting setting = find_setting(term->name);
	return setting < SETTING_COUNT ? apply_setting(applying, term, setting) : unknown_term(applying, term);
}

static bool has_term(const struct terms *terms, const char *name)
{
	FOR_EACH(term, terms)
		if (!strcasecmp(term->name, name))
			return true;
	return false;
}

static struct stint_error *apply_alias(const struct phrase *phrase, const struct pmu *pmu, const char *name,
				       struct event *event)
{
	struct pmu_alias alias;
	TRY(pmu_read_alias(&phrase->list->arena, pmu, name, &alias));
	event->scale = alias.scale;
	event->unit = alias.unit;
	event->snapshot = alias.snapshot;
	AUTO_VECTOR struct terms terms = { 0 };
	const struct applying applying = { phrase->list, alias.terms, pmu, event };
	TRY(error_within(terms_split(&phrase->list->arena, alias.terms, 0, strlen(alias.terms), &terms), "%s/events/%s",
			 pmu->path, name));
	FOR_EACH(term, &terms) {
		if (!term->value || strcmp(term->value, "?") != 0)
			TRY(error_within(apply_term(&applying, term), "%s/events/%s", pmu->path, name));
		else if (!has_term(&phrase->terms, term->name))
			return error_cure(syntax_error(phrase->source, phrase->column, "%s needs a value for %s", name,
						       term->name),
					  "Write %s/%s,%s=NUMBER/.", pmu->name, name, term->name);
	}
	return NULL;
}

/// A generic event has no bits for formats to change, so it is taken only where the terms hold none.
static bool apply_generic(const struct phrase *phrase, const struct pmu *pmu, const char *name, struct event *event)
{
	struct generic_event generic;
	if (!generic_event_find(name, &generic) || generic.tool)
		return false;
	if (generic.type == PERF_TYPE_RAW || generic.type == pmu->type) {
		event->attr.config = generic.config;
		return true;
	}
	if (!pmu->core || generic.type == PERF_TYPE_SOFTWARE)
		return false;
	FOR_EACH(term, &phrase->terms)
		if (find_format(pmu, term))
			return false;
	event->attr.type = generic.type;
	event->attr.config = generic.config;
	if (phrase->list->pmus->core_count > 1)
		event->attr.config |= (uint64_t)pmu->type << PERF_PMU_TYPE_SHIFT;
	return true;
}

/// Applies a term if it names an event of the PMU, alone or as event=NAME.
static struct stint_error *apply_event_name(const struct phrase *phrase, const struct pmu *pmu, const struct term *term,
					    struct event *event, bool *applied)
{
	uint64_t number;
	const char *name = term->name;
	*applied = false;
	if (term->value && !strcmp(term->name, "event") && !string_to_u64(term->value, &number))
		name = term->value;
	else if (term->value || find_format(pmu, term) || find_setting(name) < SETTING_COUNT)
		return NULL;
	*applied = true;
	const char *alias = pmu_find_alias(pmu, name);
	if ((pmu->core || !alias) && apply_generic(phrase, pmu, name, event))
		return NULL;
	if (alias)
		return apply_alias(phrase, pmu, alias, event);
	struct vendor_encoding vendor;
	*applied = pmu->core && vendor_encode(name, &vendor) && vendor.type == PERF_TYPE_RAW;
	if (*applied) {
		event->attr.config = vendor.config;
		event->attr.config1 = vendor.config1;
	}
	return NULL;
}

struct stint_error *terms_apply(const struct phrase *phrase, const struct pmu *pmu, const char *alias,
				struct event *event)
{
	// The named event goes first, wherever it stands, so that the other terms change it.
	const struct term *naming = NULL;
	if (alias)
		TRY(apply_alias(phrase, pmu, alias, event));
	FOR_EACH(term, &phrase->terms) {
		bool applied = false;
		if (pmu)
			TRY(apply_event_name(phrase, pmu, term, event, &applied));
		if (applied && (naming || alias))
			return error_cure(syntax_error(phrase->source, term->column, "this names a second event"),
					  "Give each its own slashes: %s/a/,%s/b/.", pmu->name, pmu->name);
		if (applied)
			naming = term;
	}
	const struct applying applying = { phrase->list, phrase->source, pmu, event };
	FOR_EACH(term, &phrase->terms)
		if (term != naming)
			TRY(apply_term(&applying, term));
	return NULL;
}
