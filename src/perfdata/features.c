#include "perfdata/features.h"

#include "base/words.h"
#include "perfdata/names_feature.h"

const char *feature_name(unsigned feature)
{
#define NAME(name) [FEATURE_##name] = #name
	static const char names[FEATURE_END][16] = {
		NAME(TRACING_DATA),  NAME(BUILD_ID),	    NAME(HOSTNAME),
		NAME(OSRELEASE),     NAME(VERSION),	    NAME(ARCH),
		NAME(NRCPUS),	     NAME(CPUDESC),	    NAME(CPUID),
		NAME(TOTAL_MEM),     NAME(CMDLINE),	    NAME(EVENT_DESC),
		NAME(CPU_TOPOLOGY),  NAME(NUMA_TOPOLOGY),   NAME(BRANCH_STACK),
		NAME(PMU_MAPPINGS),  NAME(GROUP_DESC),	    NAME(AUXTRACE),
		NAME(STAT),	     NAME(CACHE),	    NAME(SAMPLE_TIME),
		NAME(MEM_TOPOLOGY),  NAME(CLOCKID),	    NAME(DIR_FORMAT),
		NAME(BPF_PROG_INFO), NAME(BPF_BTF),	    NAME(COMPRESSED),
		NAME(CPU_PMU_CAPS),  NAME(CLOCK_DATA),	    NAME(HYBRID_TOPOLOGY),
		NAME(PMU_CAPS),	     NAME(CPU_DOMAIN_INFO), NAME(E_MACHINE),
		NAME(CLN_SIZE),
	};
#undef NAME
	return feature && feature < FEATURE_END ? names[feature] : NULL;
}

const char *feature_string(struct cursor *body)
{
	struct cursor field = cursor_part(body, cursor_u32(body));
	if (!cursor_left(&field))
		return "";
	const char *text = cursor_string(&field);
	body->overrun |= field.overrun;
	return text;
}

const char *feature_text(const struct recording *recording, unsigned feature)
{
	struct cursor body = feature_body(recording, feature);
	const char *text = feature_string(&body);
	return body.overrun ? NULL : text;
}

const char *feature_pmu_name(const struct recording *recording, uint32_t type)
{
	struct cursor body = feature_body(recording, FEATURE_PMU_MAPPINGS);
	for (uint32_t left = cursor_u32(&body); left && cursor_left(&body); left--) {
		uint32_t its_type = cursor_u32(&body);
		const char *name = feature_string(&body);
		if (its_type == type)
			return name;
	}
	return NULL;
}

static struct stint_error *list_build_ids(struct recording *recording, struct cursor table)
{
	while (cursor_left(&table)) {
		cursor_u32(&table);
		uint16_t misc = cursor_u16(&table);
		// A size below the header's own wraps, and so is an overrun.
		uint64_t size = (uint64_t)cursor_u16(&table) - sizeof(struct perf_event_header);
		TRY(recording_add_build_id(recording, misc, cursor_part(&table, size)));
	}
	return NULL;
}

static bool is_known(unsigned feature)
{
	return feature < FEATURE_END || feature == FEATURE_NAMES ||
	       (feature >= SIMPLEPERF_FILES && feature <= SIMPLEPERF_LAST_FEATURE) ||
	       (feature >= HIPERF_FILES && feature <= HIPERF_LAST_FEATURE);
}

struct stint_error *features_add(struct recording *recording, unsigned feature, const void *body, size_t size)
{
	if (!is_known(feature) && !has_feature(recording, feature))
		note(recording->notes, NOTE_INFO, "skipped the unknown feature %u, of %zu bytes", feature, size);
	// hiperf's command line is one string, where perf's is a count of them.
	size_t prefix =
		feature == FEATURE_CMDLINE && size > sizeof(uint32_t) && load_u32(body) == size - sizeof(uint32_t)
			? sizeof(uint32_t)
			: 0;
	uint8_t *copy = arena_alloc(&recording->arena, prefix + size);
	TRY_ALLOC(copy);
	if (prefix)
		store_u32(copy, 1);
	if (size)
		memcpy(copy + prefix, body, size);
	size += prefix;
	recording->features[feature] = cursor_over(copy, size);
	recording->features[feature].swapped = recording->swapped;
	return feature == FEATURE_BUILD_ID ? list_build_ids(recording, recording->features[feature]) : NULL;
}

static void name_events(struct recording *recording)
{
	struct cursor body = feature_body(recording, FEATURE_EVENT_DESC);
	uint32_t count = cursor_u32(&body), attr_size = cursor_u32(&body);
	for (size_t i = 0; i < MIN(count, recording->events.count); i++) {
		cursor_take(&body, attr_size, 1);
		uint32_t id_count = cursor_u32(&body);
		const char *name = feature_string(&body);
		cursor_take(&body, id_count, sizeof(uint64_t));
		if (!body.overrun && *name && !recording->events.items[i].name)
			recording->events.items[i].name = name;
	}
}

/// simpleperf has pairs of strings. One holds a line "NAME,TYPE,CONFIG" for each event.
static struct stint_error *name_simpleperf_events(struct recording *recording)
{
	struct cursor body = feature_body(recording, SIMPLEPERF_META);
	const char *lines = "";
	while (cursor_left(&body)) {
		const char *key = cursor_string(&body), *value = cursor_string(&body);
		if (!strcmp(key, "event_type_info"))
			lines = value;
	}
	FOR_EACH(event, &recording->events) {
		size_t length = strcspn(lines, ",\n");
		if (length && !event->name)
			TRY_ALLOC(event->name = arena_string(&recording->arena, lines, length));
		lines = strchrnul(lines, '\n');
		lines += *lines == '\n';
	}
	return NULL;
}

static void group_events(struct recording *recording)
{
	struct cursor body = feature_body(recording, FEATURE_GROUP_DESC);
	uint64_t first_free = 0;
	for (uint32_t left = cursor_u32(&body); left; left--) {
		const char *name = feature_string(&body);
		uint64_t leader = cursor_u32(&body), size = cursor_u32(&body);
		if (body.overrun || !size || leader < first_free || leader + size > recording->events.count)
			return;
		struct recorded_event *events = &recording->events.items[leader];
		events->group_size = size;
		events->group_name = strcmp(name, "{anon_group}") ? name : NULL;
		for (size_t i = 0; i < size; i++)
			events[i].leader = leader;
		first_free = leader + size;
	}
}

struct stint_error *features_describe_events(struct recording *recording)
{
	name_events(recording);
	group_events(recording);
	return name_simpleperf_events(recording);
}

uint64_t feature_line_bytes(const struct recording *recording)
{
	enum {
		USUAL_LINE_BYTES = 64,
		MOST_LINE_BYTES = 1024
	};
	struct cursor body = feature_body(recording, FEATURE_CACHE);
	// Its version, the number of caches, and the first one's level.
	cursor_take(&body, 3, sizeof(uint32_t));
	uint32_t bytes = cursor_u32(&body);
	return __builtin_popcount(bytes) == 1 && bytes <= MOST_LINE_BYTES ? bytes : USUAL_LINE_BYTES;
}
