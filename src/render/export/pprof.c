// The field numbers are those of pprof's profile.proto.
#include "base/protobuf.h"
#include "render/export/export.h"

enum {
	PROFILE_SAMPLE_TYPE = 1,
	PROFILE_SAMPLE,
	PROFILE_MAPPING,
	PROFILE_LOCATION,
	PROFILE_FUNCTION,
	PROFILE_STRING,
	PROFILE_TIME = 9,
	PROFILE_DURATION,
	PROFILE_PERIOD_TYPE,
	PROFILE_PERIOD,
	PROFILE_DEFAULT_TYPE = 14,
};
enum {
	SAMPLE_LOCATIONS = 1,
	SAMPLE_VALUES,
	SAMPLE_LABEL
};
enum {
	MAPPING_ID = 1,
	MAPPING_PATH = 5,
	MAPPING_BUILD_ID,
	MAPPING_HAS_FUNCTIONS,
	MAPPING_HAS_INLINES = 10
};
enum {
	LOCATION_ID = 1,
	LOCATION_MAPPING,
	LOCATION_LINE = 4
};
enum {
	LINE_FUNCTION = 1
};
enum {
	FUNCTION_ID = 1,
	FUNCTION_NAME
};

/// A real function, or one that is inlined into another location.
struct location {
	struct {
		uint32_t function, outer;
	} key;
	bool used;
};

struct pprof_mapping {
	struct {
		const char *path, *build_id;
	} key;
	uint64_t period;
};

struct writer {
	const struct export *export;
	struct text *out;
	struct strings strings;
	SET(struct { const char *key; }) string_table;
	SET(struct location) locations;
	SET(struct pprof_mapping) mappings;
	/// The events that have samples.
	VECTOR(uint32_t) events;
	/// The present stack's locations, from the root.
	VECTOR(uint32_t) chain;
};

static void writer_release(struct writer *writer)
{
	strings_release(&writer->strings);
	SET_RELEASE(&writer->string_table);
	SET_RELEASE(&writer->locations);
	SET_RELEASE(&writer->mappings);
	VECTOR_RELEASE(&writer->events);
	VECTOR_RELEASE(&writer->chain);
}

static void put_string(struct writer *writer, uint64_t field, const char *text)
{
	const char *interned = strings_intern(&writer->strings, text, strlen(text));
	__auto_type known = interned ? SET_ADD(&writer->string_table, interned) : NULL;
	writer->out->failed |= !known;
	proto_number(writer->out, field, known ? known - writer->string_table.items : 0);
}

/// A type and its unit, or a label and its text.
static void put_pair(struct writer *writer, uint64_t field, const char *first, const char *second)
{
	size_t start = proto_open(writer->out, field);
	put_string(writer, 1, first);
	put_string(writer, 2, second);
	proto_close(writer->out, start);
}

static const char *unit_of(const struct named_event *event)
{
	return event->is_time ? "nanoseconds" : event->is_bytes ? "bytes" : "count";
}

static struct stint_error *put_types(struct writer *writer)
{
	const struct named_profile *named = writer->export->named;
	FOR_EACH(event, &named->events)
		if (event->total.samples || (event == VECTOR_LAST(&named->events) && !writer->events.count))
			TRY_ALLOC(VECTOR_PUSH(&writer->events, event - named->events.items));
	SCOPED(text) name = { 0 };
	FOR_EACH(index, &writer->events) {
		const struct named_event *event = &named->events.items[*index];
		bool first = index == writer->events.items;
		name.count = 0;
		text_format(&name, "%s%ssamples", first ? "" : event->name, first ? "" : "_");
		put_pair(writer, PROFILE_SAMPLE_TYPE, text_string(&name), "count");
		put_pair(writer, PROFILE_SAMPLE_TYPE, event->name, unit_of(event));
		if (!first)
			continue;
		put_string(writer, PROFILE_DEFAULT_TYPE, event->name);
		put_pair(writer, PROFILE_PERIOD_TYPE, event->name, unit_of(event));
		proto_number(writer->out, PROFILE_PERIOD, event->total.period / MAX(event->total.samples, 1));
	}
	return name.failed ? error_no_memory() : NULL;
}

static struct stint_error *find_locations(struct writer *writer, const struct named_stack *stack)
{
	const struct named_function *functions = writer->export->named->functions.items;
	writer->chain.count = 0;
	for (size_t i = 0; i < stack->depth; i++) {
		bool joins = i && is_within_caller(&functions[stack->functions[i]].key);
		uint32_t outer = joins ? writer->chain.items[--writer->chain.count] : NO_INDEX;
		const struct location *location = SET_ADD(&writer->locations, { stack->functions[i], outer });
		TRY_ALLOC(location && VECTOR_PUSH(&writer->chain, location - writer->locations.items));
	}
	return NULL;
}

static struct pprof_mapping *mapping_of(struct writer *writer, uint32_t function)
{
	const struct function_key *key = &writer->export->named->functions.items[function].key;
	return SET_ADD(&writer->mappings, { key->path, key->build_id });
}

static struct stint_error *put_sample(struct writer *writer, const struct weight *weight)
{
	const struct export *export = writer->export;
	struct text *out = writer->out;
	size_t sample = proto_open(out, PROFILE_SAMPLE), list = proto_open(out, SAMPLE_LOCATIONS);
	for (size_t i = writer->chain.count; i--;) {
		writer->locations.items[writer->chain.items[i]].used = true;
		proto_varint(out, writer->chain.items[i] + 1);
	}
	proto_close(out, list);
	list = proto_open(out, SAMPLE_VALUES);
	FOR_EACH(event, &writer->events) {
		proto_varint(out, *event == weight->event ? weight->sum.samples : 0);
		proto_varint(out, *event == weight->event ? weight->sum.period : 0);
	}
	proto_close(out, list);
	put_pair(writer, SAMPLE_LABEL, "thread", export->named->threads.items[weight->thread].key.name);
	for (size_t i = 0; i < export->label_count; i++)
		put_pair(writer, SAMPLE_LABEL, export->labels[i].key, export->labels[i].value);
	proto_close(out, sample);
	const struct named_stack *stack = &export->named->stacks.items[weight->stack];
	struct pprof_mapping *mapping = mapping_of(writer, stack->functions[stack->depth - 1]);
	TRY_ALLOC(mapping);
	mapping->period += weight->sum.period;
	return NULL;
}

static struct stint_error *put_location(struct writer *writer, const struct location *location)
{
	struct text *out = writer->out;
	const struct pprof_mapping *mapping = mapping_of(writer, location->key.function);
	TRY_ALLOC(mapping);
	size_t start = proto_open(out, PROFILE_LOCATION);
	proto_number(out, LOCATION_ID, location - writer->locations.items + 1);
	proto_number(out, LOCATION_MAPPING, mapping - writer->mappings.items + 1);
	for (uint32_t at = location - writer->locations.items; at != NO_INDEX;
	     at = writer->locations.items[at].key.outer) {
		size_t line = proto_open(out, LOCATION_LINE);
		proto_number(out, LINE_FUNCTION, writer->locations.items[at].key.function + 1);
		proto_close(out, line);
	}
	proto_close(out, start);
	return NULL;
}

static void put_mapping(struct writer *writer, const struct pprof_mapping *mapping)
{
	size_t start = proto_open(writer->out, PROFILE_MAPPING);
	proto_number(writer->out, MAPPING_ID, mapping - writer->mappings.items + 1);
	put_string(writer, MAPPING_PATH, mapping->key.path);
	put_string(writer, MAPPING_BUILD_ID, mapping->key.build_id);
	// These keep pprof from looking for the file, to name it again.
	for (uint64_t field = MAPPING_HAS_FUNCTIONS; field <= MAPPING_HAS_INLINES; field++)
		proto_number(writer->out, field, true);
	proto_close(writer->out, start);
}

/// pprof calls a profile after its first mapping.
static void put_mappings(struct writer *writer)
{
	const struct pprof_mapping *busiest = NULL;
	FOR_EACH(mapping, &writer->mappings)
		if (*mapping->key.path == '/' && (!busiest || mapping->period > busiest->period))
			busiest = mapping;
	if (busiest)
		put_mapping(writer, busiest);
	FOR_EACH(mapping, &writer->mappings)
		if (mapping != busiest)
			put_mapping(writer, mapping);
}

static struct stint_error *export_pprof(const struct export *export, struct sink *sink)
{
	const struct named_profile *named = export->named;
	SCOPED(writer) writer = { export, &sink->out };
	// The first string must be the empty one.
	put_string(&writer, PROFILE_DEFAULT_TYPE, "");
	sink->out.count = 0;
	TRY(put_types(&writer));
	FOR_EACH(weight, &named->weights) {
		if (weight == named->weights.items || weight[-1].stack != weight->stack)
			TRY(find_locations(&writer, &named->stacks.items[weight->stack]));
		TRY(put_sample(&writer, weight));
		TRY(sink_drain(sink));
	}
	FOR_EACH(location, &writer.locations)
		if (location->used)
			TRY(put_location(&writer, location));
	put_mappings(&writer);
	FOR_EACH(function, &named->functions) {
		size_t start = proto_open(&sink->out, PROFILE_FUNCTION);
		proto_number(&sink->out, FUNCTION_ID, function - named->functions.items + 1);
		put_string(&writer, FUNCTION_NAME, function->key.name);
		proto_close(&sink->out, start);
	}
	if (export->last_time) {
		proto_number(&sink->out, PROFILE_TIME, export->first_time + export->wall_offset);
		proto_number(&sink->out, PROFILE_DURATION, export->last_time - export->first_time);
	}
	FOR_EACH(string, &writer.string_table)
		proto_name(&sink->out, PROFILE_STRING, string->key);
	return NULL;
}

const struct export_format pprof_format = { export_pprof, BY_BUILD, .binary = true, .always_gzip = true,
					    .labels = true };
