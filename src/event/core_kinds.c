#include "event/core_kinds.h"

static bool has_own_encoding(const struct perf_event_attr *attr)
{
	return attr->type == PERF_TYPE_RAW || attr->type >= PERF_TYPE_MAX;
}

/// Of cpu_core/cycles/u it is /cycles/u.
static const char *after_pmu(const char *name)
{
	return strchr(name, '/') ?: name;
}

/// Intel's and Arm's names for the PMUs of cores. Two other PMUs may well mean different things by the same terms.
static bool names_core(const char *name)
{
	return !strncmp(name, "cpu_", 4) || !strncmp(name, "armv", 4) || !strncmp(name, "apple_", 6);
}

bool events_are_twins(const struct perf_event_attr *a, const char *a_name, const struct perf_event_attr *b,
		      const char *b_name)
{
	if (attr_pmu_type(a) == attr_pmu_type(b) || a->exclude_user != b->exclude_user ||
	    a->exclude_kernel != b->exclude_kernel || a->exclude_host != b->exclude_host)
		return false;
	if (attr_core_kind(a) && attr_core_kind(b))
		return a->type == b->type && (uint32_t)a->config == (uint32_t)b->config;
	if (!has_own_encoding(a) || !has_own_encoding(b))
		return false;
	return names_core(a_name) && names_core(b_name) ? !strcmp(after_pmu(a_name), after_pmu(b_name))
							: !strcmp(a_name, b_name);
}

void text_name_on_any_core(struct text *out, const char *name)
{
	const char *first = strchr(name, '/'), *last = strrchr(name, '/');
	if (first == last) {
		text_put(out, name);
		return;
	}
	// The event's name, and then its terms, if any.
	int length = (int)strcspn(first + 1, ",=/");
	const char *end = first + 1 + length;
	if (!length || *end == '=') {
		text_format(out, "cpu%s", first);
	} else if (end != last) {
		text_format(out, "%.*s/%s", length, first + 1, end + 1);
	} else {
		// perf 6.1 has modifiers inside the slashes.
		bool needs_colon = last[1] && last[1] != ':' && !memchr(first, ':', length + 1);
		text_format(out, "%.*s%s%s", length, first + 1, needs_colon ? ":" : "", last + 1);
	}
}
