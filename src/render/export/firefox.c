// The Firefox Profiler's processed format, which unlike Gecko's has weights. The profiler upgrades every earlier
// version as it loads it. In this one each thread has tables of its own, and a table is an object of columns.
#include "render/export/export.h"

#include <inttypes.h>

#define FORMAT_VERSION "55"

/// In the order of enum function_kind.
#define CATEGORY(name, colour) "{\"name\":\"" name "\",\"color\":\"" colour "\",\"subcategories\":[\"Other\"]}"
#define CATEGORIES                 \
	CATEGORY("User", "yellow") \
	"," CATEGORY("Kernel", "orange") "," CATEGORY("JIT", "green") "," CATEGORY("Other", "grey")

struct node {
	struct {
		uint32_t prefix, frame;
	} key;
};

struct numbered {
	uint32_t key;
};

struct sampled {
	const struct weight *weight;
	uint32_t node;
};

/// The tables of one thread. Its frames and functions are the same, and its strings are their names and then files'.
struct tables {
	const struct export *export;
	struct sink *sink;
	SET(struct numbered) functions;
	SET(struct { const char *key; }) files;
	SET(struct node) nodes;
	VECTOR(struct sampled) samples;
	/// The nodes of the last stack.
	VECTOR(uint32_t) path;
};

static void tables_release(struct tables *tables)
{
	SET_RELEASE(&tables->functions);
	SET_RELEASE(&tables->files);
	SET_RELEASE(&tables->nodes);
	VECTOR_RELEASE(&tables->samples);
	VECTOR_RELEASE(&tables->path);
}

static struct stint_error *add_sample(struct tables *tables, const struct weight *weight)
{
	const struct named_profile *named = tables->export->named;
	const struct named_stack *stack = &named->stacks.items[weight->stack];
	if (tables->samples.count)
		tables->path.count =
			stacks_shared_depth(stack, &named->stacks.items[VECTOR_LAST(&tables->samples)->weight->stack]);
	for (size_t i = tables->path.count; i < stack->depth; i++) {
		const struct numbered *function = SET_ADD(&tables->functions, stack->functions[i]);
		TRY_ALLOC(function && SET_ADD(&tables->files, named->functions.items[function->key].key.file));
		const struct node *node = SET_ADD(&tables->nodes, { i ? tables->path.items[i - 1] : NO_INDEX,
								    function - tables->functions.items });
		TRY_ALLOC(node && VECTOR_PUSH(&tables->path, node - tables->nodes.items));
	}
	return VECTOR_PUSH(&tables->samples, (struct sampled){ weight, *VECTOR_LAST(&tables->path) })
		       ? NULL
		       : error_no_memory();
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

static void text_frames(struct text *out, const struct tables *tables)
{
	size_t count = tables->functions.count;
	text_format(out, ",\"frameTable\":{\"length\":%zu", count);
	COLUMN("func", count, text_number(out, i));
	COLUMN("category", count, text_number(out, MIN(function_at(tables, i)->kind, FUNCTION_MARK)));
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
	COLUMN("stringArray", count + files,
	       text_json_string(out, i < count ? function_at(tables, i)->name : tables->files.items[i - count].key));
}

static void text_stacks(struct text *out, const struct tables *tables)
{
	const struct node *nodes = tables->nodes.items;
	text_format(out, ",\"stackTable\":{\"length\":%zu", tables->nodes.count);
	COLUMN("frame", tables->nodes.count, text_number(out, nodes[i].key.frame));
	COLUMN("prefix", tables->nodes.count,
	       nodes[i].key.prefix == NO_INDEX ? text_put(out, "null") : text_number(out, nodes[i].key.prefix));
	text_char(out, '}');
}

static void text_samples(struct text *out, const struct tables *tables)
{
	const struct export *export = tables->export;
	const struct sampled *samples = tables->samples.items;
	size_t count = tables->samples.count;
	const struct named_event *event = &export->named->events.items[samples->weight->event];
	bool is_time = event->is_time;
	text_format(out, ",\"samples\":{\"length\":%zu,\"weightType\":\"%s\"", count,
		    is_time	      ? "tracing-ms"
		    : event->is_bytes ? "bytes"
				      : "samples");
	COLUMN("stack", count, text_number(out, samples[i].node));
	COLUMN("time", count, text_milliseconds(out, export_time(export, samples[i].weight) - export->first_time));
	COLUMN("weight", count, (is_time ? text_milliseconds : text_number)(out, samples[i].weight->sum.period));
	text_char(out, '}');
}

static int compare_times(const void *first, const void *second, void *unused)
{
	const struct weight *a = ((const struct sampled *)first)->weight, *b = ((const struct sampled *)second)->weight;
	return a->time != b->time ? COMPARE(a->time, b->time) : COMPARE(a, b);
}

static struct stint_error *write_thread(struct tables *tables)
{
	VECTOR_SORT(&tables->samples, compare_times, NULL);
	// As in `report`, a thread goes by its last name.
	const struct thread_key *thread =
		&tables->export->named->threads.items[VECTOR_LAST(&tables->samples)->weight->thread].key;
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
		    "\"pausedRanges\":[],\"markers\":{\"length\":0,\"category\":[],\"data\":[],\"endTime\":[],"
		    "\"name\":[],\"phase\":[],\"startTime\":[]},\"nativeSymbols\":{\"length\":0,\"address\":[],"
		    "\"functionSize\":[],\"libIndex\":[],\"name\":[]}",
		    thread->pid, thread->tid, thread->pid == thread->tid ? "true" : "false");
	text_frames(out, tables);
	text_functions(out, tables);
	TRY(sink_drain(tables->sink));
	text_stacks(out, tables);
	TRY(sink_drain(tables->sink));
	text_samples(out, tables);
	text_char(out, '}');
	return sink_drain(tables->sink);
}

static void text_meta(struct text *out, const struct export *export)
{
	const struct named_profile *named = export->named;
	const struct named_event *event =
		named->weights.count ? &named->events.items[named->weights.items->event] : NULL;
	text_put(out, "{\"meta\":{\"version\":24,\"preprocessedProfileVersion\":" FORMAT_VERSION ",\"product\":");
	text_json_string(out, *export->host ? export->host : "stint");
	text_put(out, ",\"importedFrom\":\"stint\",\"interval\":");
	text_milliseconds(out,
			  event && event->is_time ? MAX(event->total.period / event->total.samples, 1) : NS_PER_MS);
	text_put(out, ",\"startTime\":");
	text_milliseconds(out, export->first_time + export->wall_offset);
	text_put(out, ",\"processType\":0,\"stackwalk\":1,\"symbolicated\":true,\"symbolicationNotSupported\":true,"
		      "\"usesOnlyOneStackType\":true,\"sourceCodeIsNotOnSearchfox\":true,\"markerSchema\":[],"
		      "\"categories\":[" CATEGORIES "]},\"libs\":[],\"threads\":[");
}

static int compare_threads(const void *first, const void *second, void *threads)
{
	const struct weight *a = *(const struct weight *const *)first, *b = *(const struct weight *const *)second;
	const struct thread_key *one = &((const struct named_thread *)threads)[a->thread].key,
				*other = &((const struct named_thread *)threads)[b->thread].key;
	return one->pid != other->pid ? COMPARE(one->pid, other->pid) : COMPARE(one->tid, other->tid);
}

static int compare_weights(const void *first, const void *second, void *threads)
{
	int order = compare_threads(first, second, threads);
	return order ? order : COMPARE(*(const struct weight *const *)first, *(const struct weight *const *)second);
}

static struct stint_error *export_firefox(const struct export *export, struct sink *sink)
{
	const struct named_profile *named = export->named;
	AUTO_VECTOR VECTOR(const struct weight *) weights = { 0 };
	FOR_EACH(weight, &named->weights)
		TRY_ALLOC(VECTOR_PUSH(&weights, weight));
	VECTOR_SORT(&weights, compare_weights, named->threads.items);
	text_meta(&sink->out, export);
	for (size_t first = 0, end = 0; first < weights.count; first = end) {
		SCOPED(tables) tables = { export, sink };
		do
			TRY(add_sample(&tables, weights.items[end++]));
		while (end < weights.count &&
		       !compare_threads(&weights.items[first], &weights.items[end], named->threads.items));
		text_put(&sink->out, first ? "," : "");
		TRY(write_thread(&tables));
	}
	text_put(&sink->out, "]}\n");
	return NULL;
}

const struct export_format firefox_format = { export_firefox, BY_FILE, EACH_SAMPLE };
