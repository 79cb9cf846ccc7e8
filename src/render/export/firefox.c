// The Firefox Profiler's processed format, which unlike Gecko's has weights. The profiler upgrades every earlier
// version as it loads it. In this one each thread has tables of its own, and a table is an object of columns.
#include "render/export/export.h"

#include <inttypes.h>

#define FORMAT_VERSION "55"

/// In the order of enum function_kind, and then that of waiting.
#define CATEGORY(name, colour) "{\"name\":\"" name "\",\"color\":\"" colour "\",\"subcategories\":[\"Other\"]}"
#define CATEGORIES                                                                                                \
	CATEGORY("User", "yellow")                                                                                \
	"," CATEGORY("Kernel", "orange") "," CATEGORY("JIT", "green") "," CATEGORY("Other", "grey") "," CATEGORY( \
		"Waiting", "blue")

enum {
	WAITING_CATEGORY = FUNCTION_MARK + 1
};

#define WAIT_SCHEMA \
	"{\"name\":\"Wait\",\"display\":[\"marker-chart\",\"marker-table\",\"timeline-overview\"],\"fields\":[]}"

struct numbered {
	uint32_t key;
};

/// One of the profile's stacks.
struct used_stack {
	uint32_t key, node;
};

/// The tables of one thread. Its frames and functions are the same. Its strings are their names, then files', and then
/// those of the states of waiting.
struct tables {
	const struct export *export;
	struct sink *sink;
	/// Its part of the export's samples.
	size_t first, end;
	size_t sample_count, wait_count;
	/// As in `report`, a thread goes by its last name.
	const struct thread_key *thread;
	SET(struct numbered) functions;
	SET(struct { const char *key; }) files;
	SET(struct used_stack) stacks;
	/// Their indexes in the profile, in order. Each then adds a node for each function that the one before lacks.
	VECTOR(uint32_t) ordered;
	size_t node_count;
};

static void tables_release(struct tables *tables)
{
	SET_RELEASE(&tables->functions);
	SET_RELEASE(&tables->files);
	SET_RELEASE(&tables->stacks);
	VECTOR_RELEASE(&tables->ordered);
}

static bool is_of_event(const struct export *export, const struct timed_sample *sample)
{
	return export_event(export) == &export->named->events.items[sample->event];
}

static struct stint_error *survey_samples(struct tables *tables)
{
	const struct export *export = tables->export;
	for (tables->end = tables->first; tables->end < export->samples->count; tables->end++) {
		struct timed_sample sample;
		TRY(timed_samples_get(export->samples, tables->end, &sample));
		const struct thread_key *thread = &export->named->threads.items[sample.thread].key;
		if (tables->thread && (thread->pid != tables->thread->pid || thread->tid != tables->thread->tid))
			break;
		tables->thread = thread;
		tables->sample_count += is_of_event(export, &sample);
		tables->wait_count += is_timed_wait(&sample);
		TRY_ALLOC(SET_ADD(&tables->stacks, sample.stack));
	}
	return NULL;
}

static int compare_indexes(const void *a, const void *b, void *unused)
{
	return COMPARE(*(const uint32_t *)a, *(const uint32_t *)b);
}

static const struct named_stack *stack_at(const struct tables *tables, size_t position)
{
	return &tables->export->named->stacks.items[tables->ordered.items[position]];
}

static size_t first_new_depth(const struct tables *tables, size_t position)
{
	return position ? stacks_shared_depth(stack_at(tables, position - 1), stack_at(tables, position)) : 0;
}

static struct stint_error *number_nodes(struct tables *tables)
{
	FOR_EACH(used, &tables->stacks)
		TRY_ALLOC(VECTOR_PUSH(&tables->ordered, used->key));
	VECTOR_SORT(&tables->ordered, compare_indexes, NULL);
	for (size_t at = 0; at < tables->ordered.count; at++) {
		const struct named_stack *stack = stack_at(tables, at);
		for (size_t i = first_new_depth(tables, at); i < stack->depth; i++, tables->node_count++)
			TRY_ALLOC(SET_ADD(&tables->functions, stack->functions[i]) &&
				  SET_ADD(&tables->files,
					  tables->export->named->functions.items[stack->functions[i]].key.file));
		SET_FIND(&tables->stacks, tables->ordered.items[at])->node = tables->node_count - 1;
	}
	return NULL;
}

static void text_milliseconds(struct text *out, uint64_t ns)
{
	text_decimal(out, ns / NS_PER_MS, 0, ' ');
	text_char(out, '.');
	text_decimal(out, ns % NS_PER_MS, 6, '0');
}

/// Appends ,"NAME":[...] with what the statement appends for each I below COUNT.
#define COLUMN(name, count, ...)                       \
	do {                                           \
		text_put(out, ",\"" name "\":[");      \
		for (size_t i = 0; i < (count); i++) { \
			text_put(out, i ? "," : "");   \
			__VA_ARGS__;                   \
		}                                      \
		text_char(out, ']');                   \
	} while (0)

static void text_number(struct text *out, uint64_t value)
{
	text_decimal(out, value, 0, ' ');
}

static void text_constant_column(struct text *out, const char *name, size_t count, const char *value)
{
	text_format(out, ",\"%s\":[", name);
	for (size_t i = 0; i < count; i++) {
		text_put(out, i ? "," : "");
		text_put(out, value);
	}
	text_char(out, ']');
}

static const struct function_key *function_at(const struct tables *tables, size_t index)
{
	return &tables->export->named->functions.items[tables->functions.items[index].key].key;
}

static unsigned category_of(const struct function_key *function)
{
	bool waits = function->kind == FUNCTION_MARK &&
		     (!strcmp(function->name, "[waiting]") || !strcmp(function->name, "[preempted]"));
	return waits ? WAITING_CATEGORY : MIN(function->kind, FUNCTION_MARK);
}

static void text_frames(struct text *out, const struct tables *tables)
{
	size_t count = tables->functions.count;
	text_format(out, ",\"frameTable\":{\"length\":%zu", count);
	COLUMN("func", count, text_number(out, i));
	COLUMN("category", count, text_number(out, category_of(function_at(tables, i))));
	COLUMN("inlineDepth", count, text_number(out, function_at(tables, i)->inlined));
	static const char constants[][2][16] = { { "address", "-1" },	   { "subcategory", "0" },
						 { "innerWindowID", "0" }, { "nativeSymbol", "null" },
						 { "line", "null" },	   { "column", "null" } };
	for (size_t i = 0; i < COUNT_OF(constants); i++)
		text_constant_column(out, constants[i][0], count, constants[i][1]);
	text_char(out, '}');
}

static void text_functions(struct text *out, const struct tables *tables)
{
	size_t count = tables->functions.count, files = tables->files.count;
	text_format(out, ",\"funcTable\":{\"length\":%zu", count);
	COLUMN("name", count, text_number(out, i));
	COLUMN("resource", count,
	       text_number(out, SET_FIND(&tables->files, function_at(tables, i)->file) - tables->files.items));
	static const char constants[][2][16] = { { "isJS", "false" },
						 { "relevantForJS", "false" },
						 { "fileName", "null" },
						 { "lineNumber", "null" },
						 { "columnNumber", "null" } };
	for (size_t i = 0; i < COUNT_OF(constants); i++)
		text_constant_column(out, constants[i][0], count, constants[i][1]);
	text_format(out, "},\"resourceTable\":{\"length\":%zu", files);
	COLUMN("name", files, text_number(out, count + i));
	text_constant_column(out, "type", files, "1");
	text_constant_column(out, "lib", files, "null");
	text_constant_column(out, "host", files, "null");
	text_char(out, '}');
	COLUMN("stringArray", count + files + (tables->wait_count ? STATE_PREEMPTED : 0),
	       text_json_string(out, i < count		 ? function_at(tables, i)->name
				     : i < count + files ? tables->files.items[i - count].key
							 : thread_state_name(i - count - files + STATE_BLOCKED)));
}

static struct stint_error *write_node_frames(const struct tables *tables)
{
	struct text *out = &tables->sink->out;
	for (size_t at = 0; at < tables->ordered.count; at++) {
		const struct named_stack *stack = stack_at(tables, at);
		for (size_t i = first_new_depth(tables, at); i < stack->depth; i++) {
			text_put(out, at || i ? "," : "");
			text_number(out, SET_FIND(&tables->functions, stack->functions[i]) - tables->functions.items);
		}
		TRY(sink_drain(tables->sink));
	}
	return NULL;
}

static struct stint_error *write_node_prefixes(const struct tables *tables)
{
	struct text *out = &tables->sink->out;
	AUTO_VECTOR VECTOR(size_t) path = { 0 };
	for (size_t at = 0, node = 0; at < tables->ordered.count; at++) {
		for (path.count = first_new_depth(tables, at); path.count < stack_at(tables, at)->depth; node++) {
			text_put(out, node ? "," : "");
			path.count ? text_number(out, *VECTOR_LAST(&path)) : text_put(out, "null");
			TRY_ALLOC(VECTOR_PUSH(&path, node));
		}
		TRY(sink_drain(tables->sink));
	}
	return NULL;
}

static struct stint_error *write_stacks(const struct tables *tables)
{
	struct text *out = &tables->sink->out;
	text_format(out, ",\"stackTable\":{\"length\":%zu,\"frame\":[", tables->node_count);
	TRY(write_node_frames(tables));
	text_put(out, "],\"prefix\":[");
	TRY(write_node_prefixes(tables));
	text_put(out, "]}");
	return NULL;
}

static void text_stack(struct text *out, const struct tables *tables, const struct timed_sample *sample)
{
	text_number(out, SET_FIND(&tables->stacks, sample->stack)->node);
}

static void text_time(struct text *out, const struct tables *tables, const struct timed_sample *sample)
{
	text_milliseconds(out, export_time(tables->export, sample->time) - tables->export->first_time);
}

static double mean_period(const struct named_event *event)
{
	return event->total.period ? (double)event->total.period / (double)event->total.samples : 1;
}

/// The profiler knows milliseconds, bytes and samples. Any other unit is given in samples of the mean period.
static const char *weight_type(const struct named_event *event)
{
	return event && event->is_time ? "tracing-ms" : event && event->is_bytes ? "bytes" : "samples";
}

/// Without printf, whose decimal point follows the locale.
static void text_fraction(struct text *out, double value)
{
	text_number(out, (uint64_t)value);
	uint64_t billionths = (uint64_t)((value - (double)(uint64_t)value) * NS_PER_SECOND);
	if (billionths) {
		text_char(out, '.');
		text_decimal(out, billionths, 9, '0');
	}
}

static void text_weight(struct text *out, const struct tables *tables, const struct timed_sample *sample)
{
	const struct named_event *event = export_event(tables->export);
	if (event->is_time)
		text_milliseconds(out, sample->period);
	else if (event->is_bytes)
		text_number(out, sample->period);
	else
		text_fraction(out, (double)sample->period / mean_period(event));
}

static void text_wait_name(struct text *out, const struct tables *tables, const struct timed_sample *wait)
{
	text_number(out, tables->functions.count + tables->files.count + wait->state - STATE_BLOCKED);
}

static void text_wait_start(struct text *out, const struct tables *tables, const struct timed_sample *wait)
{
	text_milliseconds(out, wait_start(wait) - tables->export->first_time);
}

static void text_wait_end(struct text *out, const struct tables *tables, const struct timed_sample *wait)
{
	text_milliseconds(out, wait->time + 1 - tables->export->first_time);
}

static void text_wait_phase(struct text *out, const struct tables *tables, const struct timed_sample *wait)
{
	enum {
		INTERVAL = 1
	};
	text_number(out, INTERVAL);
}

static void text_wait_category(struct text *out, const struct tables *tables, const struct timed_sample *wait)
{
	text_number(out, WAITING_CATEGORY);
}

static void text_wait_data(struct text *out, const struct tables *tables, const struct timed_sample *wait)
{
	text_put(out, "{\"type\":\"Wait\",\"cause\":{\"stack\":");
	text_stack(out, tables, wait);
	text_put(out, "}}");
}

/// A column with a cell for each of the thread's samples, or for each of its waits.
struct sample_column {
	const char *name;
	void (*text_cell)(struct text *out, const struct tables *tables, const struct timed_sample *sample);
};

static const struct sample_column sample_columns[] = {
	{ "stack", text_stack },
	{ "time", text_time },
	{ "weight", text_weight },
	{ 0 },
};

static const struct sample_column wait_columns[] = {
	{ "name", text_wait_name },
	{ "startTime", text_wait_start },
	{ "endTime", text_wait_end },
	{ "phase", text_wait_phase },
	{ "category", text_wait_category },
	{ "data", text_wait_data },
	{ 0 },
};

static struct stint_error *write_columns(const struct tables *tables, bool of_waits)
{
	struct text *out = &tables->sink->out;
	const size_t count = of_waits ? tables->wait_count : tables->sample_count;
	text_format(out, "\"length\":%zu", count);
	for (const struct sample_column *column = of_waits ? wait_columns : sample_columns; column->name; column++) {
		text_format(out, ",\"%s\":[", column->name);
		for (size_t i = tables->first, written = 0; written < count; i++) {
			struct timed_sample sample;
			TRY(timed_samples_get(tables->export->samples, i, &sample));
			if (of_waits ? !is_timed_wait(&sample) : !is_of_event(tables->export, &sample))
				continue;
			text_put(out, written++ ? "," : "");
			column->text_cell(out, tables, &sample);
			TRY(sink_drain(tables->sink));
		}
		text_char(out, ']');
	}
	return NULL;
}

static struct stint_error *write_thread(const struct tables *tables)
{
	const struct thread_key *thread = tables->thread;
	struct text *out = &tables->sink->out;
	text_put(out, "{\"name\":");
	text_json_string(out, thread->name);
	if (thread->pid == thread->tid) {
		text_put(out, ",\"processName\":");
		text_json_string(out, thread->name);
	}
	text_format(out,
		    ",\"pid\":\"%d\",\"tid\":%d,\"isMainThread\":%s,\"processType\":\"default\","
		    "\"processStartupTime\":0,\"processShutdownTime\":null,\"registerTime\":0,\"unregisterTime\":null,"
		    "\"pausedRanges\":[],\"nativeSymbols\":{\"length\":0,\"address\":[],"
		    "\"functionSize\":[],\"libIndex\":[],\"name\":[]}",
		    thread->pid, thread->tid, thread->pid == thread->tid ? "true" : "false");
	text_frames(out, tables);
	text_functions(out, tables);
	TRY(write_stacks(tables));
	text_format(out, ",\"samples\":{\"weightType\":\"%s\",", weight_type(export_event(tables->export)));
	TRY(write_columns(tables, false));
	text_put(out, "},\"markers\":{");
	TRY(write_columns(tables, true));
	text_put(out, "}}");
	return sink_drain(tables->sink);
}

/// The profiler shows this among the profile's information.
static void text_event(struct text *out, const struct named_event *event)
{
	text_put(out, ",\"extra\":[{\"label\":\"Weights\",\"entries\":[{\"label\":\"Event\",\"format\":\"string\","
		      "\"value\":");
	text_json_string(out, event->name);
	if (!event->is_time && !event->is_bytes) {
		text_put(out, "},{\"label\":\"Period of a sample\",\"format\":\"decimal\",\"value\":");
		text_fraction(out, mean_period(event));
	}
	text_put(out, "}]}]");
}

static void text_meta(struct text *out, const struct export *export)
{
	const struct named_event *event = export_event(export);
	text_put(out, "{\"meta\":{\"version\":24,\"preprocessedProfileVersion\":" FORMAT_VERSION ",\"product\":");
	text_json_string(out, *export->host ? export->host : "stint");
	text_put(out, ",\"importedFrom\":\"stint\",\"interval\":");
	text_milliseconds(out,
			  event && event->is_time ? MAX(event->total.period / event->total.samples, 1) : NS_PER_MS);
	text_put(out, ",\"startTime\":");
	text_milliseconds(out, export->first_time + export->wall_offset);
	if (event)
		text_event(out, event);
	text_put(out,
		 ",\"processType\":0,\"stackwalk\":1,\"symbolicated\":true,\"symbolicationNotSupported\":true,"
		 "\"usesOnlyOneStackType\":true,\"sourceCodeIsNotOnSearchfox\":true,\"markerSchema\":[" WAIT_SCHEMA "],"
		 "\"categories\":[" CATEGORIES "]},\"libs\":[],\"threads\":[");
}

static struct stint_error *export_firefox(const struct export *export, struct sink *sink)
{
	text_meta(&sink->out, export);
	for (size_t first = 0; first < export->samples->count;) {
		SCOPED(tables) tables = { export, sink, first };
		TRY(survey_samples(&tables));
		TRY(number_nodes(&tables));
		text_put(&sink->out, first ? "," : "");
		TRY(write_thread(&tables));
		first = tables.end;
	}
	text_put(&sink->out, "]}\n");
	return NULL;
}

const struct export_format firefox_format = { export_firefox, BY_FILE, EACH_SAMPLE, SAMPLES_BY_THREAD };
