// Rows for query engines. docs/fleet.md defines the columns and the stack's id, which stored exports depend on.
#include "render/export/export.h"

/// What a function adds to a row, made once.
struct quoted_function {
	const char *name, *file, *build_id;
	uint64_t hash;
};

struct bucket {
	struct {
		const char *thread;
		uint64_t event, start;
	} key;
	struct sum sum;
};

struct writer {
	const struct export *export;
	struct strings strings;
	VECTOR(struct quoted_function) functions;
	/// Of the present stack.
	SET(struct bucket) buckets;
	VECTOR(const struct quoted_function *) files;
	/// What every row begins with, and what those of the present stack end with.
	struct text head, tail;
};

static void writer_release(struct writer *writer)
{
	strings_release(&writer->strings);
	VECTOR_RELEASE(&writer->functions);
	SET_RELEASE(&writer->buckets);
	VECTOR_RELEASE(&writer->files);
	text_release(&writer->head);
	text_release(&writer->tail);
}

static const char *quote(struct writer *writer, const char *text)
{
	writer->tail.count = 0;
	text_json_string(&writer->tail, text);
	return strings_intern(&writer->strings, text_string(&writer->tail), writer->tail.count);
}

static struct stint_error *quote_functions(struct writer *writer)
{
	FOR_EACH(function, &writer->export->named->functions) {
		struct function_key key = function->key;
		// The file of generated code is called after its process, which would tell machines apart.
		if (key.kind == FUNCTION_GENERATED) {
			key.name = strstr(key.name, key.file) ? "[JIT]" : key.name;
			key.file = "[JIT]";
		}
		struct quoted_function quoted = {
			quote(writer, key.name), quote(writer, key.file), quote(writer, key.build_id),
			XXH64(key.name, strlen(key.name), XXH64(key.file, strlen(key.file), 0))
		};
		TRY_ALLOC(quoted.name && quoted.file && quoted.build_id && VECTOR_PUSH(&writer->functions, quoted));
	}
	return NULL;
}

static void text_head(struct text *out, const struct export *export)
{
	text_put(out, "{\"host\":");
	text_json_string(out, export->host);
	text_put(out, ",\"labels\":{");
	for (size_t i = 0; i < export->label_count; i++) {
		text_put(out, i ? "," : "");
		text_json_string(out, export->labels[i].key);
		text_char(out, ':');
		text_json_string(out, export->labels[i].value);
	}
	text_put(out, "},\"seconds\":");
	text_decimal(out, export->bucket_seconds, 0, ' ');
}

static struct stint_error *text_files(struct writer *writer, const struct named_stack *stack)
{
	struct text *out = &writer->tail;
	writer->files.count = 0;
	for (size_t i = 0; i < stack->depth; i++) {
		const struct quoted_function *function = &writer->functions.items[stack->functions[i]];
		size_t at = 0;
		while (at < writer->files.count && (writer->files.items[at]->file != function->file ||
						    writer->files.items[at]->build_id != function->build_id))
			at++;
		TRY_ALLOC(at < writer->files.count || VECTOR_PUSH(&writer->files, function));
		text_put(out, i ? "," : ",\"stack_files\":[");
		text_decimal(out, at, 0, ' ');
	}
	FOR_EACH(file, &writer->files) {
		text_put(out, file == writer->files.items ? "],\"files\":[" : ",");
		text_put(out, (*file)->file);
	}
	FOR_EACH(file, &writer->files) {
		text_put(out, file == writer->files.items ? "],\"build_ids\":[" : ",");
		text_put(out, (*file)->build_id);
	}
	text_put(out, "]}\n");
	return out->failed ? error_no_memory() : NULL;
}

static struct stint_error *describe_stack(struct writer *writer, const struct named_stack *stack)
{
	const struct quoted_function *functions = writer->functions.items, *self = &functions[stack->functions[0]];
	uint64_t id = 0;
	bool is_own = true;
	for (size_t i = 0; i < stack->depth; i++) {
		uint64_t word = htole64(functions[stack->functions[i]].hash);
		id = XXH64(&word, sizeof(word), id);
		const struct function_key *key = &writer->export->named->functions.items[stack->functions[i]].key;
		is_own &= !begins_cause(key);
		if (is_own && !is_within_caller(key))
			self = &functions[stack->functions[i]];
	}
	struct text *out = &writer->tail;
	out->count = 0;
	text_put(out, ",\"stack_id\":\"");
	text_hex(out, id, 16, '0');
	text_put(out, "\",\"function\":");
	text_put(out, self->name);
	text_put(out, ",\"file\":");
	text_put(out, self->file);
	for (size_t i = 0; i < stack->depth; i++) {
		text_put(out, i ? "," : ",\"stack\":[");
		text_put(out, functions[stack->functions[i]].name);
	}
	text_char(out, ']');
	return text_files(writer, stack);
}

static struct stint_error *write_rows(struct writer *writer, struct sink *sink)
{
	struct text *out = &sink->out;
	FOR_EACH(bucket, &writer->buckets) {
		const struct named_event *event = &writer->export->named->events.items[bucket->key.event];
		text_bytes(out, writer->head.items, writer->head.count);
		text_put(out, ",\"time\":");
		text_decimal(out, bucket->key.start, 0, ' ');
		text_put(out, ",\"event\":");
		text_json_string(out, event->name);
		text_format(out, ",\"unit\":\"%s\",\"thread\":",
			    event->is_time    ? "ns"
			    : event->is_bytes ? "bytes"
					      : "count");
		text_json_string(out, bucket->key.thread);
		text_put(out, ",\"samples\":");
		text_decimal(out, bucket->sum.samples, 0, ' ');
		text_put(out, ",\"period\":");
		text_decimal(out, bucket->sum.period, 0, ' ');
		text_bytes(out, writer->tail.items, writer->tail.count);
		TRY(sink_drain(sink));
	}
	while (writer->buckets.count)
		SET_REMOVE(&writer->buckets, VECTOR_LAST(&writer->buckets));
	return NULL;
}

static struct stint_error *export_jsonl(const struct export *export, struct sink *sink)
{
	const struct named_profile *named = export->named;
	SCOPED(writer) writer = { export };
	TRY(quote_functions(&writer));
	text_head(&writer.head, export);
	TRY_ALLOC(!writer.head.failed);
	FOR_EACH(weight, &named->weights) {
		uint64_t second = (export_time(export, weight->time) + export->wall_offset) / NS_PER_SECOND;
		struct bucket *bucket =
			SET_ADD(&writer.buckets, { named->threads.items[weight->thread].key.name, weight->event,
						   second - second % export->bucket_seconds });
		TRY_ALLOC(bucket);
		sum_add(&bucket->sum, weight->sum);
		if (weight != VECTOR_LAST(&named->weights) && weight[1].stack == weight->stack)
			continue;
		TRY(describe_stack(&writer, &named->stacks.items[weight->stack]));
		TRY(write_rows(&writer, sink));
	}
	return NULL;
}

const struct export_format jsonl_format = { export_jsonl, BY_BUILD, { DETAIL_TIME }, .labels = true, .buckets = true };
