// From a maker's description of an event to terms for the kernel's formats.
#include "base/text.h"
#include "base/words.h"
#include "event/json_file.h"
#include "event/tables.h"

#include <ctype.h>
#include <inttypes.h>

static char *in_small_letters(char *text)
{
	for (char *at = text; at && *at; at++)
		*at = (char)tolower((unsigned char)*at);
	return text;
}

static struct stint_error *add_event(struct arena *arena, struct table_event event, struct table_events *events)
{
	event.name = in_small_letters(arena_format(arena, "%s", event.name));
	event.terms = arena_format(arena, "%s", event.terms);
	event.meaning = arena_format(arena, "%s", event.meaning ?: "");
	TRY_ALLOC(event.pmu && event.name && event.terms && event.meaning && VECTOR_PUSH(events, event));
	return NULL;
}

enum intel_field {
	INTEL_CODE,
	INTEL_CODE_EXTENSION,
	INTEL_MASK_EXTENSION,
	INTEL_FILTER,
	/// From here on each is a term.
	INTEL_MASK,
	INTEL_PORTS,
	INTEL_FLOWS,
	INTEL_FIELD_COUNT = INTEL_FLOWS + 7,
};

static const struct {
	const char *key, *term;
} intel_fields[INTEL_FIELD_COUNT] = {
	{ "EventCode" },
	{ "ExtSel" },
	{ "UMaskExt" },
	{ "FILTER_VALUE" },
	{ "UMask", "umask" },
	{ "PortMask", "ch_mask" },
	{ "FCMask", "fc_mask" },
	{ "CounterMask", "cmask" },
	{ "Invert", "inv" },
	{ "EdgeDetect", "edge" },
	{ "AnyThread", "any" },
	{ "Equal", "eq" },
	{ "MSRValue", "config1" },
};

/// "UPI LL" is the kernel's uncore_upi_0, uncore_upi_1 and so on.
static const char *uncore_pmu_of(struct arena *arena, const char *unit)
{
	unit = !strcmp(unit, "CBO") ? "cbox" : !strcmp(unit, "SBO") ? "sbox" : !strcmp(unit, "NCU") ? "clock" : unit;
	return in_small_letters(arena_format(arena, "uncore_%.*s", (int)strcspn(unit, " "), unit));
}

/// The kernel wants the first two fixed counters asked for by the codes of their programmable twins.
static void mind_fixed_counter(const char *name, uint64_t *values)
{
	uint64_t mask = values[INTEL_MASK];
	if (values[INTEL_CODE] || (mask != 1 && mask != 2) || ends_with(name, "PREC_DIST"))
		return;
	values[INTEL_CODE] = mask == 1 ? 0xc0 : 0x3c;
	values[INTEL_MASK] = 0;
}

static struct stint_error *read_intel_event(struct arena *arena, const struct json_object *entry, const char *core,
					    struct table_events *events)
{
	const char *name = json_string_of(entry, "EventName"), *unit = json_string_of(entry, "Unit");
	const char *counter = json_string_of(entry, "CounterType") ?: "";
	if (!name || !json_string_of(entry, "EventCode"))
		return error_new(STINT_ERROR_DAMAGED, "an event lacks its EventName or its EventCode");
	uint64_t values[INTEL_FIELD_COUNT];
	for (size_t i = 0; i < INTEL_FIELD_COUNT; i++)
		if (!json_number_of(entry, intel_fields[i].key, &values[i]))
			return error_new(STINT_ERROR_DAMAGED, "the %s of %s is not a number", intel_fields[i].key,
					 name);
	// The kernel has PMUs and terms of its own for these, which the table does not tell.
	if (values[INTEL_FILTER] || !strcmp(counter, "FREERUN"))
		return NULL;
	if (!unit)
		mind_fixed_counter(name, values);
	else if (!strcmp(counter, "FIXED"))
		values[INTEL_CODE] = 0xff, values[INTEL_MASK] = 0;
	// Where there are ports or flows, the extension only repeats them.
	if (!values[INTEL_PORTS] && !values[INTEL_FLOWS])
		values[INTEL_MASK] |= values[INTEL_MASK_EXTENSION] << 8;
	SCOPED(text) terms = { 0 };
	text_format(&terms, "event=%#" PRIx64, values[INTEL_CODE] | values[INTEL_CODE_EXTENSION] << 8);
	for (size_t i = INTEL_MASK; i < INTEL_FIELD_COUNT; i++)
		if (values[i])
			text_format(&terms, ",%s=%#" PRIx64, intel_fields[i].term, values[i]);
	TRY_ALLOC(!terms.failed);
	return add_event(arena,
			 (struct table_event){ unit ? uncore_pmu_of(arena, unit) : core, name, text_string(&terms),
					       json_string_of(entry, "BriefDescription") },
			 events);
}

struct stint_error *intel_events_read(struct arena *arena, const struct json_object *root, const char *core,
				      struct table_events *events)
{
	const struct json_object *entries = json_member_of(root, "Events", json_type_array);
	if (!entries)
		return error_new(STINT_ERROR_DAMAGED, "it has no list called Events");
	for (size_t i = 0; i < json_length(entries); i++)
		TRY(read_intel_event(arena, json_object_array_get_idx(entries, i), core, events));
	return NULL;
}

struct stint_error *arm_events_read(struct arena *arena, const struct json_object *root, const char *core,
				    struct table_events *events)
{
	struct json_object *entries = json_member_of(root, "events", json_type_object);
	if (!entries)
		return error_new(STINT_ERROR_DAMAGED, "it has no object called events");
	struct json_object_iter entry;
	json_object_object_foreachC(entries, entry)
	{
		uint64_t code;
		if (!json_string_of(entry.val, "code") || !json_number_of(entry.val, "code", &code))
			return error_new(STINT_ERROR_DAMAGED, "the code of %s is not a number", entry.key);
		const char *terms = arena_format(arena, "event=%#" PRIx64, code);
		TRY_ALLOC(terms);
		TRY(add_event(arena, (struct table_event){ core, entry.key, terms, json_string_of(entry.val, "title") },
			      events));
	}
	return NULL;
}
