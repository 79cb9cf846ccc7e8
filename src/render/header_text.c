#include "render/header_text.h"

#include "base/numbers.h"
#include "event/describe.h"
#include "perfdata/features.h"

#include <inttypes.h>
#include <time.h>

static void text_line(struct text *out, const char *label, const char *value)
{
	text_format(out, "# %s", label);
	text_name(out, value, 0);
	text_char(out, '\n');
}

static void text_lines(struct text *out, const char *label, struct cursor *body)
{
	for (uint32_t left = cursor_u32(body); left && cursor_left(body); left--)
		text_line(out, label, feature_string(body));
}

const char *attr_label(const struct recording *recording, const struct recorded_event *event)
{
	return event->attr.type == PERF_TYPE_TRACEPOINT ? event->name : feature_pmu_name(recording, event->attr.type);
}

static void text_event(struct text *out, const struct recording *recording, const struct recorded_event *event)
{
	text_put(out, "# event : name = ");
	text_name(out, event->name, 0);
	text_put(out, ", ");
	FOR_EACH(id, &event->ids)
		text_format(out, "%s %" PRIu64, id == event->ids.items ? ", id = {" : ",", *id);
	text_put(out, event->ids.count ? " }, " : ", ");
	SCOPED(text) attr = { 0 };
	event_attr_describe(event->whole_attr, event->attr_size, attr_label(recording, event), ATTR_ON_ONE_LINE, &attr);
	for (const char *at = text_string(&attr); *at; at++)
		text_name(out, *at == ':' ? " =" : (char[]){ *at, '\0' }, 0);
	text_char(out, '\n');
}

static void text_groups(struct text *out, const struct recording *recording)
{
	FOR_EACH(leader, &recording->events) {
		if (leader->group_size < 2)
			continue;
		text_put(out, "# group: ");
		text_group(out, leader);
		text_char(out, '\n');
	}
}

static void text_command_line(struct text *out, struct cursor body)
{
	text_put(out, "# cmdline : ");
	for (uint32_t left = cursor_u32(&body); left && cursor_left(&body); left--) {
		text_name(out, feature_string(&body), 0);
		text_char(out, ' ');
	}
	text_char(out, '\n');
}

static void text_pmus(struct text *out, struct cursor body)
{
	text_put(out, "# pmu mappings:");
	for (uint32_t count = cursor_u32(&body), i = 0; i < count && cursor_left(&body); i++) {
		uint32_t type = cursor_u32(&body);
		text_put(out, i ? ", " : " ");
		text_name(out, feature_string(&body), 0);
		text_format(out, " = %u", type);
	}
	text_char(out, '\n');
}

static void text_sample_times(struct text *out, struct cursor body)
{
	uint64_t first = cursor_u64(&body), last = cursor_u64(&body);
	text_put(out, "# time of first sample : ");
	text_seconds(out, first, 0, false);
	text_put(out, "\n# time of last sample : ");
	text_seconds(out, last, 0, false);
	text_format(out, "\n# sample duration : %10.3f ms\n", (double)(last - first) / NS_PER_MS);
}

static void text_nodes(struct text *out, struct cursor body)
{
	for (uint32_t left = cursor_u32(&body); left && cursor_left(&body); left--) {
		uint32_t node = cursor_u32(&body);
		uint64_t total = cursor_u64(&body), available = cursor_u64(&body);
		text_format(out,
			    "# node%u meminfo  : total = %" PRIu64 " kB, free = %" PRIu64 " kB\n# node%u cpu list : ",
			    node, total, available, node);
		text_name(out, feature_string(&body), 0);
		text_char(out, '\n');
	}
}

static void text_caches(struct text *out, struct cursor body)
{
	text_put(out, "# CPU cache info:\n");
	cursor_u32(&body);
	for (uint32_t left = cursor_u32(&body); left && cursor_left(&body); left--) {
		text_format(out, "#  L%u ", cursor_u32(&body));
		cursor_take(&body, 3, sizeof(uint32_t));
		text_name(out, feature_string(&body), -15);
		text_name(out, feature_string(&body), 9);
		text_put(out, " [");
		text_name(out, feature_string(&body), 0);
		text_put(out, "]\n");
	}
}

static void text_topology(struct text *out, unsigned feature, struct cursor body, bool in_full)
{
	if (!in_full) {
		text_format(out, "# %s info available, use -I to display\n", feature_name(feature));
	} else if (feature == FEATURE_CPU_TOPOLOGY) {
		text_lines(out, "sibling sockets : ", &body);
		text_lines(out, "sibling threads : ", &body);
	} else {
		(feature == FEATURE_CACHE ? text_caches : text_nodes)(out, body);
	}
}

static void text_numbers(struct text *out, unsigned feature, struct cursor body)
{
	if (feature == FEATURE_NRCPUS) {
		uint32_t available = cursor_u32(&body), online = cursor_u32(&body);
		text_format(out, "# nrcpus online : %u\n# nrcpus avail : %u\n", online, available);
	} else if (feature == FEATURE_TOTAL_MEM) {
		text_format(out, "# total memory : %" PRIu64 " kB\n", cursor_u64(&body));
	} else if (feature == FEATURE_COMPRESSED) {
		cursor_take(&body, 2, sizeof(uint32_t));
		uint32_t level = cursor_u32(&body), ratio = cursor_u32(&body);
		text_format(out, "# compressed : Zstd, level = %u, ratio = %u\n", level, ratio);
	} else if (feature == FEATURE_CLOCK_DATA) {
		cursor_u32(&body);
		text_format(out, "# clockid: %u\n# reference time: ", cursor_u32(&body));
		text_seconds(out, cursor_u64(&body), 0, false);
		text_put(out, " (TOD) = ");
		text_seconds(out, cursor_u64(&body), 0, true);
		text_char(out, '\n');
	}
}

static void text_feature(struct text *out, const struct recording *recording, unsigned feature, bool topology)
{
	static const char labels[FEATURE_END][16] = {
		[FEATURE_HOSTNAME] = "hostname : ",    [FEATURE_OSRELEASE] = "os release : ",
		[FEATURE_VERSION] = "perf version : ", [FEATURE_ARCH] = "arch : ",
		[FEATURE_CPUDESC] = "cpudesc : ",      [FEATURE_CPUID] = "cpuid : ",
	};
	struct cursor body = feature_body(recording, feature);
	switch (feature) {
	case FEATURE_CMDLINE:
		text_command_line(out, body);
		break;
	case FEATURE_CPU_TOPOLOGY:
	case FEATURE_NUMA_TOPOLOGY:
	case FEATURE_CACHE:
		text_topology(out, feature, body, topology);
		break;
	case FEATURE_BRANCH_STACK:
		text_put(out, "# contains samples with branch stack\n");
		break;
	case FEATURE_PMU_MAPPINGS:
		text_pmus(out, body);
		break;
	case FEATURE_GROUP_DESC:
		text_groups(out, recording);
		break;
	case FEATURE_AUXTRACE:
		text_put(out, "# contains AUX area data (e.g. instruction trace)\n");
		break;
	case FEATURE_STAT:
		text_put(out, "# contains stat data\n");
		break;
	case FEATURE_SAMPLE_TIME:
		text_sample_times(out, body);
		break;
	default:
		if (labels[feature][0])
			text_line(out, labels[feature], feature_string(&body));
		else
			text_numbers(out, feature, body);
	}
}

void text_header(struct text *out, const struct recording *recording, bool topology)
{
	text_put(out, "# ========\n");
	// As in perf, a pipe is taken to be written as it is read.
	time_t seconds = recording->modified_ns ? (time_t)(recording->modified_ns / NS_PER_SECOND) : time(NULL);
	char date[64];
	if (ctime_r(&seconds, date))
		text_format(out, "# captured on    : %s", date);
	struct file_section data = recording->header.data;
	text_format(out,
		    "# header version : 1\n# data offset    : %" PRIu64 "\n# data size      : %" PRIu64
		    "\n# feat offset    : %" PRIu64 "\n",
		    data.offset, data.size, data.offset + data.size);
	for (unsigned feature = 1; feature < FEATURE_END; feature++) {
		if (feature == FEATURE_EVENT_DESC) {
			FOR_EACH(event, &recording->events)
				text_event(out, recording, event);
		} else if (has_feature(recording, feature)) {
			text_feature(out, recording, feature, topology);
		}
	}
	text_put(out, "# missing features: ");
	for (unsigned feature = 1; feature < FEATURE_END; feature++)
		if (!has_feature(recording, feature))
			text_format(out, "%s ", feature_name(feature));
	text_put(out, "\n# ========\n");
}

void text_group(struct text *out, const struct recorded_event *leader)
{
	text_name(out, leader->group_name ? leader->group_name : "", 0);
	for (size_t i = 0; i < leader->group_size; i++) {
		text_char(out, i ? ',' : '{');
		text_name(out, leader[i].name, 0);
	}
	text_char(out, '}');
}
