// The packets that Perfetto's own sampler writes. The field numbers are those of its perfetto_trace.proto.
#include "base/protobuf.h"
#include "render/export/export.h"

enum {
	TRACE_PACKET = 1
};
enum {
	PACKET_PROCESS_TREE = 2,
	PACKET_TIME = 8,
	PACKET_SEQUENCE = 10,
	PACKET_INTERNED = 12,
	PACKET_FLAGS,
	PACKET_DEFAULTS = 59,
	PACKET_SAMPLE = 66,
};
enum {
	STATE_CLEARED = 1,
	NEEDS_STATE
};
enum {
	DEFAULTS_OF_SAMPLES = 12,
	SAMPLES_TIMEBASE = 1,
	TIMEBASE_NAME = 10
};
enum {
	TREE_PROCESS = 1,
	TREE_THREAD,
	PROCESS_PID = 1,
	PROCESS_COMMAND = 3,
	THREAD_TID = 1,
	THREAD_NAME,
	THREAD_PID
};
enum {
	INTERNED_NAME = 5,
	INTERNED_FRAME,
	INTERNED_STACK,
	INTERNED_BUILD_ID = 16,
	INTERNED_PATH,
	INTERNED_MAPPING = 19
};
/// Every interned thing begins with its id.
enum {
	ID = 1,
	STRING_TEXT,
	STACK_FRAME = 2,
	FRAME_NAME = 2,
	FRAME_MAPPING,
	FRAME_OFFSET,
	MAPPING_BUILD_ID = 2,
	MAPPING_PATH = 7
};
enum {
	SAMPLE_CPU = 1,
	SAMPLE_PID,
	SAMPLE_TID,
	SAMPLE_STACK,
	SAMPLE_MODE,
	SAMPLE_COUNT
};
enum {
	MODE_KERNEL = 1,
	MODE_USER
};

struct nest {
	size_t packet, body;
};

static struct nest open_packet(struct text *out, uint64_t field, uint64_t flags, uint64_t time)
{
	size_t packet = proto_open(out, TRACE_PACKET);
	proto_number(out, PACKET_TIME, time);
	proto_number(out, PACKET_SEQUENCE, 1);
	proto_number(out, PACKET_FLAGS, flags);
	return (struct nest){ packet, proto_open(out, field) };
}

static struct stint_error *close_packet(struct sink *sink, struct nest nest)
{
	proto_close(&sink->out, nest.body);
	proto_close(&sink->out, nest.packet);
	return sink_drain(sink);
}

static size_t open_interned(struct text *out, uint64_t field, uint64_t id)
{
	size_t start = proto_open(out, field);
	proto_number(out, ID, id);
	return start;
}

static void put_string(struct text *out, uint64_t field, uint64_t id, const char *text)
{
	size_t start = open_interned(out, field, id);
	proto_name(out, STRING_TEXT, text);
	proto_close(out, start);
}

static struct stint_error *put_opening(const struct export *export, struct sink *sink)
{
	const struct named_profile *named = export->named;
	struct text *out = &sink->out;
	struct nest nest = open_packet(out, PACKET_DEFAULTS, STATE_CLEARED, export->first_time);
	size_t defaults = proto_open(out, DEFAULTS_OF_SAMPLES), timebase = proto_open(out, SAMPLES_TIMEBASE);
	if (named->weights.count)
		proto_name(out, TIMEBASE_NAME, named->events.items[named->weights.items->event].name);
	proto_close(out, timebase);
	proto_close(out, defaults);
	return close_packet(sink, nest);
}

static struct stint_error *put_thread(const struct thread_key *thread, uint64_t time, struct sink *sink)
{
	struct text *out = &sink->out;
	struct nest nest = open_packet(out, PACKET_PROCESS_TREE, 0, time);
	if (thread->pid == thread->tid) {
		size_t process = proto_open(out, TREE_PROCESS);
		proto_number(out, PROCESS_PID, (uint64_t)thread->pid);
		proto_name(out, PROCESS_COMMAND, thread->name);
		proto_close(out, process);
	}
	size_t start = proto_open(out, TREE_THREAD);
	proto_number(out, THREAD_TID, (uint64_t)thread->tid);
	proto_name(out, THREAD_NAME, thread->name);
	proto_number(out, THREAD_PID, (uint64_t)thread->pid);
	proto_close(out, start);
	return close_packet(sink, nest);
}

static void put_mapping(struct text *out, uint64_t id, const struct function_key *key)
{
	// Perfetto puts a slash before each part of a path, and takes a build id as bytes.
	put_string(out, INTERNED_PATH, id, *key->path ? key->path + (*key->path == '/') : key->file);
	size_t start = open_interned(out, INTERNED_BUILD_ID, id), bytes = proto_open(out, STRING_TEXT);
	for (const char *at = key->build_id; *at; at += 2)
		text_char(out, (char)strtoul((char[]){ at[0], at[1], '\0' }, NULL, 16));
	proto_close(out, bytes);
	proto_close(out, start);
	start = open_interned(out, INTERNED_MAPPING, id);
	proto_number(out, MAPPING_BUILD_ID, id);
	proto_number(out, MAPPING_PATH, id);
	proto_close(out, start);
}

struct known_mapping {
	struct {
		const char *path, *build_id;
	} key;
};

struct tracer {
	SET(struct known_mapping) mappings;
	VECTOR(const struct weight *) by_time;
	/// The name that each thread was last given.
	SET(struct {
		int32_t key;
		const struct thread_key *thread;
	}) threads;
};

static void tracer_release(struct tracer *tracer)
{
	SET_RELEASE(&tracer->mappings);
	VECTOR_RELEASE(&tracer->by_time);
	SET_RELEASE(&tracer->threads);
}

static struct stint_error *put_frames(struct tracer *tracer, const struct export *export, struct sink *sink)
{
	struct text *out = &sink->out;
	FOR_EACH(function, &export->named->functions) {
		struct nest nest = open_packet(out, PACKET_INTERNED, NEEDS_STATE, export->first_time);
		size_t known = tracer->mappings.count, id = function - export->named->functions.items + 1;
		const struct known_mapping *mapping =
			SET_ADD(&tracer->mappings, { function->key.path, function->key.build_id });
		TRY_ALLOC(mapping);
		if (tracer->mappings.count > known)
			put_mapping(out, tracer->mappings.count, &function->key);
		put_string(out, INTERNED_NAME, id, function->key.name);
		size_t start = open_interned(out, INTERNED_FRAME, id);
		proto_number(out, FRAME_NAME, id);
		proto_number(out, FRAME_MAPPING, mapping - tracer->mappings.items + 1);
		proto_number(out, FRAME_OFFSET, 0);
		proto_close(out, start);
		TRY(close_packet(sink, nest));
	}
	FOR_EACH(stack, &export->named->stacks) {
		struct nest nest = open_packet(out, PACKET_INTERNED, NEEDS_STATE, export->first_time);
		size_t start = open_interned(out, INTERNED_STACK, stack - export->named->stacks.items + 1);
		for (size_t i = 0; i < stack->depth; i++)
			proto_number(out, STACK_FRAME, stack->functions[i] + 1);
		proto_close(out, start);
		TRY(close_packet(sink, nest));
	}
	return NULL;
}

static int compare_times(const void *first, const void *second, void *unused)
{
	const struct weight *a = *(const struct weight *const *)first, *b = *(const struct weight *const *)second;
	return a->time != b->time ? COMPARE(a->time, b->time) : COMPARE(a, b);
}

static struct stint_error *put_samples(struct tracer *tracer, const struct export *export, const struct weight *weight,
				       uint64_t count, struct sink *sink)
{
	const struct named_profile *named = export->named;
	const struct thread_key *thread = &named->threads.items[weight->thread].key;
	__auto_type known = SET_ADD(&tracer->threads, thread->tid);
	TRY_ALLOC(known);
	if (known->thread != thread)
		TRY(put_thread(known->thread = thread, export_time(export, weight), sink));
	const struct named_stack *stack = &named->stacks.items[weight->stack];
	bool in_kernel = named->functions.items[stack->functions[stack->depth - 1]].key.kind == FUNCTION_KERNEL;
	for (uint64_t left = weight->sum.samples; left--;) {
		struct nest nest = open_packet(&sink->out, PACKET_SAMPLE, NEEDS_STATE, export_time(export, weight));
		proto_number(&sink->out, SAMPLE_CPU, 0);
		proto_number(&sink->out, SAMPLE_PID, (uint32_t)thread->pid);
		proto_number(&sink->out, SAMPLE_TID, (uint32_t)thread->tid);
		proto_number(&sink->out, SAMPLE_STACK, weight->stack + 1);
		proto_number(&sink->out, SAMPLE_MODE, in_kernel ? MODE_KERNEL : MODE_USER);
		proto_number(&sink->out, SAMPLE_COUNT, count - left * (weight->sum.period / weight->sum.samples));
		TRY(close_packet(sink, nest));
	}
	return NULL;
}

static struct stint_error *export_perfetto(const struct export *export, struct sink *sink)
{
	SCOPED(tracer) tracer = { 0 };
	TRY(put_opening(export, sink));
	TRY(put_frames(&tracer, export, sink));
	FOR_EACH(weight, &export->named->weights)
		TRY_ALLOC(VECTOR_PUSH(&tracer.by_time, weight));
	VECTOR_SORT(&tracer.by_time, compare_times, NULL);
	uint64_t count = 0;
	FOR_EACH(weight, &tracer.by_time)
		TRY(put_samples(&tracer, export, *weight, count += (*weight)->sum.period, sink));
	return NULL;
}

const struct export_format perfetto_format = { export_perfetto, BY_BUILD, EACH_SAMPLE, .binary = true,
					       .unweighted = true };
