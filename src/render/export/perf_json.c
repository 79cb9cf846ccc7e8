#include "render/export/perf_json.h"

#include "base/clock.h"
#include "perfdata/features.h"
#include "perfdata/trace/format.h"
#include "stream/walk_chains.h"

#include <inttypes.h>

enum {
	FLUSH_SIZE = 1 << 18
};

struct converter {
	const struct perf_json_options *options;
	/// For one field of a tracepoint at a time.
	struct text value;
	struct walk walk;
	struct text out;
	bool any_sample;
};

static void converter_release(struct converter *converter)
{
	text_release(&converter->value);
	walk_release(&converter->walk);
	text_release(&converter->out);
}

/// Begins a member that is not the first of its object.
static void text_key(struct text *out, int depth, const char *key)
{
	text_put(out, ",\n");
	text_repeat(out, '\t', depth);
	text_json_string(out, key);
	text_put(out, ": ");
}

static void text_feature(struct text *out, const struct recording *recording, const char *key, unsigned feature)
{
	const char *text = feature_text(recording, feature);
	text_key(out, 2, key);
	text_json_string(out, text ? text : "");
}

static void text_headers(struct text *out, const struct recording *recording)
{
	time_t seconds =
		(time_t)((recording->modified_ns ? recording->modified_ns : clock_ns(CLOCK_REALTIME)) / NS_PER_SECOND);
	char date[64] = "";
	struct tm parts;
	if (gmtime_r(&seconds, &parts))
		strftime(date, sizeof(date), "%FT%TZ", &parts);
	struct file_section data = recording->header.data;
	text_format(out,
		    "{\n\t\"linux-perf-json-version\": 1,\n\t\"headers\": {\n\t\t\"header-version\": 1,\n"
		    "\t\t\"captured-on\": \"%s\",\n\t\t\"data-offset\": %" PRIu64 ",\n\t\t\"data-size\": %" PRIu64
		    ",\n\t\t\"feat-offset\": %" PRIu64,
		    date, data.offset, data.size, data.offset + data.size);
	text_feature(out, recording, "hostname", FEATURE_HOSTNAME);
	text_feature(out, recording, "os-release", FEATURE_OSRELEASE);
	text_feature(out, recording, "arch", FEATURE_ARCH);
	text_feature(out, recording, "cpu-desc", FEATURE_CPUDESC);
	text_feature(out, recording, "cpuid", FEATURE_CPUID);
	struct cursor body = feature_body(recording, FEATURE_NRCPUS);
	uint32_t available = cursor_u32(&body), online = cursor_u32(&body);
	text_format(out, ",\n\t\t\"nrcpus-online\": %u,\n\t\t\"nrcpus-avail\": %u", online, available);
	if (has_feature(recording, FEATURE_CLOCK_DATA)) {
		body = feature_body(recording, FEATURE_CLOCK_DATA);
		cursor_u32(&body);
		uint32_t clock = cursor_u32(&body);
		uint64_t wall = cursor_u64(&body), own = cursor_u64(&body);
		text_format(out,
			    ",\n\t\t\"clockid\": %u,\n\t\t\"clock-time\": %" PRIu64 ",\n\t\t\"real-time\": %" PRIu64,
			    clock, own, wall);
	}
	text_feature(out, recording, "perf-version", FEATURE_VERSION);
	text_put(out, ",\n\t\t\"cmdline\": [");
	body = feature_body(recording, FEATURE_CMDLINE);
	for (uint32_t count = cursor_u32(&body), i = 0; i < count && cursor_left(&body); i++) {
		text_put(out, i ? ",\n\t\t\t" : "\n\t\t\t");
		text_json_string(out, feature_string(&body));
	}
	text_put(out, "\n\t\t]\n\t},\n\t\"samples\": [");
}

static void text_frame(struct text *out, struct place place, bool first)
{
	text_put(out, first ? "\n\t\t\t\t{\n\t\t\t\t\t\"ip\": \"0x" : ",\n\t\t\t\t{\n\t\t\t\t\t\"ip\": \"0x");
	text_hex(out, true_address(place.binary, place.address), 0, ' ');
	text_char(out, '"');
	const struct symbol *symbol = place_symbol(&place);
	if (symbol) {
		text_put(out, ",\n\t\t\t\t\t\"symbol\": ");
		text_json_string(out, binary_symbol_name(place.binary, symbol));
		text_put(out, ",\n\t\t\t\t\t\"dso\": ");
		text_json_string(out, binary_short_name(place.binary));
	}
	text_put(out, "\n\t\t\t\t}");
}

static struct stint_error *text_chain(struct converter *converter, const struct window *window,
				      const struct observation *seen, struct place leaf)
{
	struct words chain;
	TRY(walker_chain(converter->walk.slice.walker, window, seen, &chain));
	text_put(&converter->out, ",\n\t\t\t\"callchain\": [");
	struct chain_walk walk = chain_walk(chain);
	uint64_t innermost;
	// The leaf of a wait with a cause is further down its chain.
	if (window_cause(window, seen) && chain_next(&walk, &innermost))
		leaf = window_place(window, seen, walk.mode, innermost);
	text_frame(&converter->out, leaf, true);
	size_t depth = 1, start = converter->out.count;
	bool first = true;
	for (uint64_t address; depth < converter->options->most_frames && chain_next(&walk, &address); first = false) {
		if (first && address == leaf.address)
			continue;
		text_frame(&converter->out, window_place(window, seen, walk.mode, address), false);
		depth++;
	}
	converter->out.count = walk.broken ? start : converter->out.count;
	text_put(&converter->out, "\n\t\t\t]");
	return NULL;
}

static void text_trace_fields(struct converter *converter, const struct trace_format *format, struct cursor raw)
{
	if (!trace_format_describes(format, raw))
		return;
	FOR_EACH(field, &format->fields) {
		converter->value.count = 0;
		trace_field_raw_text(format, field, raw, &converter->value);
		text_key(&converter->out, 3, field->name);
		text_json_string(&converter->out, text_string(&converter->value));
	}
	converter->out.failed |= converter->value.failed;
}

static struct stint_error *convert_sample(struct converter *converter, const struct window *window,
					  const struct observation *seen)
{
	const struct sample *sample = &seen->sample;
	struct place leaf = window_place(window, seen, sample->mode, sample->ip);
	TRY(walker_count_name(converter->walk.slice.walker, seen, leaf.binary, place_symbol(&leaf)));
	struct text *out = &converter->out;
	text_format(out, "%s\n\t\t{\n\t\t\t\"timestamp\": %" PRIu64 ",\n\t\t\t\"pid\": %d,\n\t\t\t\"tid\": %d",
		    converter->any_sample ? "," : "", sample->time, sample->pid, sample->tid);
	converter->any_sample = true;
	if (sample->cpu >= 0)
		text_format(out, ",\n\t\t\t\"cpu\": %d", sample->cpu);
	char buffer[COMM_BUFFER_SIZE];
	text_key(out, 3, "comm");
	text_json_string(out, comm_or_tid(seen->task.comm, sample->tid, buffer));
	TRY(text_chain(converter, window, seen, leaf));
	text_trace_fields(converter, seen->format->trace, sample_raw(seen->format, sample));
	text_put(out, "\n\t\t}");
	return NULL;
}

struct stint_error *write_perf_json(struct stream *stream, const struct perf_json_options *options, int fd)
{
	SCOPED(converter) converter = { options };
	walk_begin(&converter.walk, stream,
		   &(struct walk_options){ { .time_order = true, .symbols = true }, MEND_NOTHING, options->filter });
	text_headers(&converter.out, stream_recording(stream));
	for (;;) {
		const struct observation *seen;
		TRY(walk_next(&converter.walk, &seen));
		if (!seen)
			break;
		TRY(convert_sample(&converter, converter.walk.window, seen));
		if (converter.out.count >= FLUSH_SIZE)
			TRY(text_flush(&converter.out, fd));
	}
	text_put(&converter.out, "\n\t]\n}\n");
	return text_flush(&converter.out, fd);
}
