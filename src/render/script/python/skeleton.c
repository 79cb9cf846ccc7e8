// `script -g python`. A name from the recording enters the script as a quoted string, or as an identifier that has been
// checked.
#include "base/words.h"
#include "render/script/python/labels.h"
#include "render/script/python/python.h"

#define OPENING                                                                                                  \
	"# Handlers for `stint script -s`. They print what they are given: change or delete them.\n"             \
	"# `stint help script` lists the others that a script may have.\n"                                       \
	"\n"                                                                                                     \
	"import os\n"                                                                                            \
	"import sys\n"                                                                                           \
	"\n"                                                                                                     \
	"# Only perf needs this line.\n"                                                                         \
	"sys.path.append(os.environ[\"PERF_EXEC_PATH\"] + \"/scripts/python/Perf-Trace-Util/lib/Perf/Trace\")\n" \
	"\n"                                                                                                     \
	"from perf_trace_context import *\n"                                                                     \
	"from Core import *\n"                                                                                   \
	"\n\n"                                                                                                   \
	"def trace_begin():\n"                                                                                   \
	"    print(\"in trace_begin\")\n"                                                                        \
	"\n\n"                                                                                                   \
	"def trace_end():\n"                                                                                     \
	"    print(\"in trace_end\")\n"

#define SAMPLE_HANDLER                                                                                           \
	"\n\n"                                                                                                   \
	"def process_event(event):\n"                                                                            \
	"    sample = event[\"sample\"]\n"                                                                       \
	"    secs, nsecs = divmod(sample[\"time\"], 10**9)\n"                                                    \
	"    print_header(event[\"ev_name\"], sample[\"cpu\"], secs, nsecs, sample[\"tid\"], event[\"comm\"])\n" \
	"    print_items([(\"symbol\", event.get(\"symbol\")), (\"dso\", event.get(\"dso\"))])\n"                \
	"    print_sample(event)\n"

#define CLOSING                                                                                                     \
	"\n\n"                                                                                                      \
	"def trace_unhandled(event_name, context, fields, perf_sample_dict):\n"                                     \
	"    print_items(sorted(fields.items()))\n"                                                                 \
	"    print_sample(perf_sample_dict)\n"                                                                      \
	"\n\n"                                                                                                      \
	"def shown(value):\n"                                                                                       \
	"    \"\"\"Text that cannot command a terminal.\"\"\"\n"                                                    \
	"    text = str(value)\n"                                                                                   \
	"    return text if text.isprintable() else ascii(text)[1:-1]\n"                                            \
	"\n\n"                                                                                                      \
	"def print_header(event_name, cpu, secs, nsecs, pid, comm):\n"                                              \
	"    print(f\"{shown(event_name):20} {cpu:5} {secs:05}.{nsecs:09} {pid:8} {shown(comm):20} \", end=\"\")\n" \
	"\n\n"                                                                                                      \
	"def print_items(items, opening=\"\", closing=\"\"):\n"                                                     \
	"    print(opening + \", \".join(shown(f\"{key}={value}\") for key, value in items) + closing)\n"           \
	"\n\n"                                                                                                      \
	"def print_sample(event):\n"                                                                                \
	"    print_items(sorted(event[\"sample\"].items()), \"Sample: {\", \"}\")\n"                                \
	"    for frame in event[\"callchain\"]:\n"                                                                  \
	"        words = [f\"[{frame['ip']:x}]\"]\n"                                                                \
	"        if \"sym\" in frame:\n"                                                                            \
	"            words += [f\"{frame['sym']['name']}+{frame['sym_off']:#x}\", f\"({frame['dso']})\"]\n"         \
	"        if \"sym_srcline\" in frame:\n"                                                                    \
	"            words.append(frame[\"sym_srcline\"])\n"                                                        \
	"        print(\"\\t\" + shown(\" \".join(words)))\n"                                                       \
	"    print()\n"

/// Python's keywords, and the names that a handler uses.
#define TAKEN_NAMES                                                                                                  \
	" False None True and as assert async await break class continue def del elif else except finally for from " \
	"global if import in is lambda nonlocal not or pass raise return try while with yield __debug__ event_name " \
	"context perf_sample_dict print_header print_items print_sample flag_str symbol_str "

static bool is_free_identifier(const char *name)
{
	size_t length = strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_");
	if (!length || name[length] || (*name >= '0' && *name <= '9'))
		return false;
	for (const char *at = TAKEN_NAMES; (at = strstr(at, name)); at++)
		if (at[-1] == ' ' && at[length] == ' ')
			return false;
	return true;
}

static void text_parameter(struct text *out, const struct trace_format *format, const struct trace_field *field)
{
	const char *name = field->name;
	if (is_free_identifier(name) && !starts_with(name, "common_") && !starts_with(name, "field_") &&
	    trace_field_named(format, name) == field)
		text_put(out, name);
	else
		text_format(out, "field_%td", field - format->fields.items);
}

static void text_item(struct text *out, const struct trace_format *format, const struct trace_field *field)
{
	const struct print_term *labels = labels_of_field(format, field);
	text_put(out, "        (");
	text_json_string(out, field->name);
	text_put(out, ", ");
	if (labels) {
		text_put(out, labels->kind == TERM_FLAGS ? "flag_str(event_name, " : "symbol_str(event_name, ");
		text_json_string(out, field->name);
		text_put(out, ", ");
	}
	text_parameter(out, format, field);
	text_put(out, labels ? ")),\n" : "),\n");
}

static void text_handler(struct text *out, const struct trace_format *format)
{
	SCOPED(text) name = { 0 };
	text_format(&name, "%s__%s", format->system, format->name);
	out->failed |= name.failed;
	bool is_plain = is_free_identifier(text_string(&name)) && !starts_with(text_string(&name), "__");
	text_format(out, "\n\ndef %s(\n", is_plain ? text_string(&name) : "handler");
	text_put(out, "    event_name, context, common_cpu, common_secs, common_nsecs, common_pid, common_comm, "
		      "common_callchain,\n    ");
	FOR_EACH(field, &format->fields) {
		text_parameter(out, format, field);
		text_put(out, ", ");
	}
	text_put(out, "perf_sample_dict,\n):\n"
		      "    print_header(event_name, common_cpu, common_secs, common_nsecs, common_pid, common_comm)\n"
		      "    print_items([\n");
	FOR_EACH(field, &format->fields)
		text_item(out, format, field);
	text_put(out, "    ])\n    print_sample(perf_sample_dict)\n");
	if (is_plain)
		return;
	text_put(out, "\n\nglobals()[");
	text_json_string(out, text_string(&name));
	text_put(out, "] = handler\n");
}

void text_python_skeleton(struct text *out, const struct recording *recording)
{
	text_put(out, OPENING);
	bool any_samples = false;
	FOR_EACH(event, &recording->events) {
		const struct recorded_event *first = recording->events.items;
		while (first->trace != event->trace)
			first++;
		if (event->trace && first == event)
			text_handler(out, event->trace);
		any_samples |= !event->trace &&
			       !(event->attr.type == PERF_TYPE_SOFTWARE && event->attr.config == PERF_COUNT_SW_DUMMY);
	}
	if (any_samples)
		text_put(out, SAMPLE_HANDLER);
	text_put(out, CLOSING);
}
