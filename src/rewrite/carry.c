#include "rewrite/carry.h"

#include "perfdata/encode.h"
#include "perfdata/features.h"
#include "perfdata/names_feature.h"
#include "perfdata/trace/tracing_data.h"

#include <inttypes.h>

static void encode_sized(struct text *out, struct text *part)
{
	encode_u64(out, part->count);
	text_bytes(out, part->items, part->count);
	out->failed |= part->failed;
	part->count = 0;
}

static void encode_bare_format(struct text *out, const struct recorded_event *event)
{
	const char *colon = strchrnul(event->name, ':');
	text_bytes(out, event->name, colon - event->name);
	text_char(out, '\0');
	encode_u32(out, 1);
	SCOPED(text) format = { 0 };
	const char *name = *colon ? colon + 1 : event->name;
	text_format(&format,
		    "name: %s%.*s\nID: %" PRIu64 "\nformat:\n"
		    "\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n\n\nprint fmt: \"\"\n",
		    *name > '9' ? "" : "_", (int)strcspn(name, ":\n"), name, (uint64_t)event->attr.config);
	encode_sized(out, &format);
}

/// perf refuses a tracepoint without a format, so each gets one that has no fields.
static void encode_bare_tracing_data(struct text *out, const struct recording *recording, uint32_t tracepoints)
{
	static const char opening[] = TRACING_DATA_MAGIC "0.5";
	text_bytes(out, opening, sizeof(opening));
	text_char(out, BYTE_ORDER == BIG_ENDIAN);
	text_char(out, sizeof(uint64_t));
	encode_u32(out, getpagesize());
	SCOPED(text) header = { 0 };
	text_bytes(out, "header_page", sizeof("header_page"));
	text_put(&header, "\tfield: u64 timestamp;\toffset:0;\tsize:8;\tsigned:0;\n"
			  "\tfield: local_t commit;\toffset:8;\tsize:8;\tsigned:1;\n");
	encode_sized(out, &header);
	text_bytes(out, "header_event", sizeof("header_event"));
	text_put(&header, "\n");
	encode_sized(out, &header);
	encode_u32(out, 0);
	encode_u32(out, tracepoints);
	FOR_EACH(event, &recording->events)
		if (event->attr.type == PERF_TYPE_TRACEPOINT)
			encode_bare_format(out, event);
	// No kernel symbols, and no printk formats.
	encode_u32(out, 0);
	encode_u32(out, 0);
}

static void encode_formats(struct text *out, const struct recording *recording)
{
	uint32_t tracepoints = 0, described = 0;
	SCOPED(text) name = { 0 };
	FOR_EACH(event, &recording->events) {
		tracepoints += event->attr.type == PERF_TYPE_TRACEPOINT;
		described += event->attr.type == PERF_TYPE_TRACEPOINT &&
			     tracepoint_name(recording, event->attr.config, &name);
	}
	struct cursor data = feature_body(recording, FEATURE_TRACING_DATA);
	if (described == tracepoints) {
		text_bytes(out, data.at, cursor_left(&data));
		return;
	}
	note(recording->notes, NOTE_WARNING,
	     "%s lacks the formats of its tracepoints: their samples are kept, but their fields cannot be shown",
	     recording->path);
	encode_bare_tracing_data(out, recording, tracepoints);
}

struct stint_error *carry_list_events(const struct recording *recording, struct written_events *events)
{
	FOR_EACH(event, &recording->events)
		TRY_ALLOC(VECTOR_PUSH(events,
				      (struct written_event){ event->whole_attr, MIN(event->attr_size, KNOWN_ATTR_SIZE),
							      event->name, event->ids.items, event->ids.count,
							      event->group_size, event->group_name }));
	return NULL;
}

struct stint_error *carry_begin(const struct recording *recording, const struct written_events *events,
				struct writer *writer)
{
	SCOPED(text) formats = { 0 };
	encode_formats(&formats, recording);
	return writer_begin(writer, events->items, events->count, formats.count || formats.failed ? &formats : NULL);
}

static bool is_text(unsigned feature)
{
	return (feature >= FEATURE_HOSTNAME && feature <= FEATURE_ARCH) || feature == FEATURE_CPUDESC ||
	       feature == FEATURE_CPUID;
}

/// Those that are written anew, or describe a layout that the new file does not have.
static bool is_superseded(unsigned feature)
{
	const uint64_t superseded = BIT(FEATURE_TRACING_DATA) | BIT(FEATURE_BUILD_ID) | BIT(FEATURE_EVENT_DESC) |
				    BIT(FEATURE_GROUP_DESC) | BIT(FEATURE_AUXTRACE) | BIT(FEATURE_DIR_FORMAT) |
				    BIT(FEATURE_COMPRESSED) | BIT(FEATURE_NRCPUS);
	return feature < FEATURE_END && superseded & BIT(feature);
}

struct stint_error *carry_feature(const struct recording *recording, unsigned feature, struct writer *writer)
{
	if (!has_feature(recording, feature) || is_superseded(feature))
		return NULL;
	struct cursor old = feature_body(recording, feature);
	if (is_text(feature)) {
		SCOPED(text) body = { 0 };
		encode_feature_string(&body, feature_string(&old));
		return writer_feature_text(writer, feature, &body);
	}
	return recording->swapped && cursor_left(&old) && feature != FEATURE_NAMES
		       ? NULL
		       : writer_feature(writer, feature, old.at, cursor_left(&old));
}

struct stint_error *carry_features(const struct recording *recording, uint32_t cpus, struct writer *writer)
{
	SCOPED(text) body = { 0 };
	struct cursor counts = feature_body(recording, FEATURE_NRCPUS);
	uint32_t available = cursor_u32(&counts), online = cursor_u32(&counts);
	cpus = MAX(cpus, MAX(available, online));
	if (cpus) {
		encode_u32(&body, cpus);
		encode_u32(&body, online ? online : cpus);
		TRY(writer_feature_text(writer, FEATURE_NRCPUS, &body));
	}

	FOR_EACH(entry, &recording->build_ids)
		encode_build_id_entry(&body, entry->mode, entry->machine_pid, &entry->id, entry->path);
	if (recording->build_ids.count)
		TRY(writer_feature_text(writer, FEATURE_BUILD_ID, &body));

	// The topology has an entry for each CPU that the old count allowed.
	for (unsigned feature = 1; feature < FEATURE_BITS; feature++)
		if (feature != FEATURE_CPU_TOPOLOGY || cpus == available)
			TRY(carry_feature(recording, feature, writer));
	return NULL;
}
