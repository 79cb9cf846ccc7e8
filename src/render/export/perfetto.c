// The packets that Perfetto's own sampler writes, and each thread's states as slices of its track. The field numbers
// are those of perfetto_trace.proto.
//
// States are not rows of its table thread_state, which needs every switch of every CPU. `running` is the time between
// waits, and is left out if a filter could hide one. Samples have no weight but a running total, all on CPU 0.
#include "base/protobuf.h"
#include "render/export/export.h"

enum {
	TRACE_PACKET = 1
};
enum {
	PACKET_PROCESS_TREE = 2,
	PACKET_TIME = 8,
	PACKET_SEQUENCE = 10,
	PACKET_EVENT,
	PACKET_INTERNED,
	PACKET_FLAGS,
	PACKET_DEFAULTS = 59,
	PACKET_TRACK,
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

enum {
	TRACK_ID = 1,
	TRACK_THREAD = 4,
	TRACK_THREAD_PID = 1,
	TRACK_THREAD_TID
};
enum {
	EVENT_ARGUMENT = 4,
	EVENT_TYPE = 9,
	EVENT_TRACK = 11,
	EVENT_NAME = 23,
	SLICE_BEGINS = 1,
	SLICE_ENDS,
	ARGUMENT_TEXT = 6,
	ARGUMENT_NAME = 10
};

/// A thread that runs is sampled. After a longer silence its number may be another's, so its state is left open.
#define LONGEST_SILENCE_NS (2 * NS_PER_SECOND)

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
	struct text *out = &sink->out;
	struct nest nest = open_packet(out, PACKET_DEFAULTS, STATE_CLEARED, export->first_time);
	size_t defaults = proto_open(out, DEFAULTS_OF_SAMPLES), timebase = proto_open(out, SAMPLES_TIMEBASE);
	if (export_event(export))
		proto_name(out, TIMEBASE_NAME, export_event(export)->name);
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

struct traced_thread {
	struct {
		int32_t pid, tid;
	} key;
	/// The name that it was last given.
	const char *name;
	/// Its states are written up to here, or it was first seen here.
	uint64_t told_until;
	uint64_t last_seen;
	bool has_track;
};

struct tracer {
	const struct export *export;
	struct sink *sink;
	SET(struct known_mapping) mappings;
	SET(struct traced_thread) threads;
	/// The periods so far.
	uint64_t count;
};

static void tracer_release(struct tracer *tracer)
{
	SET_RELEASE(&tracer->mappings);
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
	FOR_EACH(weight, &export->named->weights) {
		if (weight != export->named->weights.items && weight[-1].stack == weight->stack)
			continue;
		const struct named_stack *stack = &export->named->stacks.items[weight->stack];
		struct nest nest = open_packet(out, PACKET_INTERNED, NEEDS_STATE, export->first_time);
		size_t start = open_interned(out, INTERNED_STACK, weight->stack + 1);
		for (size_t i = 0; i < stack->depth; i++)
			proto_number(out, STACK_FRAME, stack->functions[i] + 1);
		proto_close(out, start);
		TRY(close_packet(sink, nest));
	}
	return NULL;
}

static struct stint_error *put_samples(struct tracer *tracer, const struct timed_sample *sample)
{
	const struct named_profile *named = tracer->export->named;
	const struct thread_key *thread = &named->threads.items[sample->thread].key;
	const struct named_stack *stack = &named->stacks.items[sample->stack];
	bool in_kernel = named->functions.items[stack->functions[stack->depth - 1]].key.kind == FUNCTION_KERNEL;
	struct text *out = &tracer->sink->out;
	tracer->count += sample->period;
	for (uint64_t left = sample->count; left--;) {
		struct nest nest =
			open_packet(out, PACKET_SAMPLE, NEEDS_STATE, export_time(tracer->export, sample->time));
		proto_number(out, SAMPLE_CPU, 0);
		proto_number(out, SAMPLE_PID, (uint32_t)thread->pid);
		proto_number(out, SAMPLE_TID, (uint32_t)thread->tid);
		proto_number(out, SAMPLE_STACK, sample->stack + 1);
		proto_number(out, SAMPLE_MODE, in_kernel ? MODE_KERNEL : MODE_USER);
		proto_number(out, SAMPLE_COUNT, tracer->count - left * (sample->period / sample->count));
		TRY(close_packet(tracer->sink, nest));
	}
	return NULL;
}

static struct stint_error *put_track(struct tracer *tracer, struct traced_thread *thread, uint64_t track)
{
	struct text *out = &tracer->sink->out;
	struct nest nest = open_packet(out, PACKET_TRACK, 0, thread->told_until);
	proto_number(out, TRACK_ID, track);
	size_t start = proto_open(out, TRACK_THREAD);
	proto_number(out, TRACK_THREAD_PID, (uint64_t)thread->key.pid);
	proto_number(out, TRACK_THREAD_TID, (uint64_t)thread->key.tid);
	proto_close(out, start);
	thread->has_track = true;
	return close_packet(tracer->sink, nest);
}

/// It begins where the thread's last state ended. FUNCTION may be NULL.
static struct stint_error *put_state(struct tracer *tracer, struct traced_thread *thread, enum thread_state state,
				     uint64_t length, const char *function)
{
	struct text *out = &tracer->sink->out;
	const uint64_t track = thread - tracer->threads.items + 1;
	if (!thread->has_track)
		TRY(put_track(tracer, thread, track));
	struct nest nest = open_packet(out, PACKET_EVENT, 0, thread->told_until);
	proto_number(out, EVENT_TYPE, SLICE_BEGINS);
	proto_number(out, EVENT_TRACK, track);
	proto_name(out, EVENT_NAME, thread_state_name(state));
	if (function) {
		size_t start = proto_open(out, EVENT_ARGUMENT);
		proto_name(out, ARGUMENT_NAME, "function");
		proto_name(out, ARGUMENT_TEXT, function);
		proto_close(out, start);
	}
	TRY(close_packet(tracer->sink, nest));
	nest = open_packet(out, PACKET_EVENT, 0, thread->told_until += length);
	proto_number(out, EVENT_TYPE, SLICE_ENDS);
	proto_number(out, EVENT_TRACK, track);
	return close_packet(tracer->sink, nest);
}

static struct stint_error *run_until(struct tracer *tracer, struct traced_thread *thread, uint64_t time)
{
	if (time > thread->told_until && tracer->export->has_every_wait)
		return put_state(tracer, thread, STATE_RUNNING, time - thread->told_until, NULL);
	thread->told_until = MAX(thread->told_until, time);
	return NULL;
}

/// The innermost that is the program's own, or NULL.
static const char *waiting_function(const struct named_profile *named, const struct named_stack *stack)
{
	const char *name = NULL;
	for (size_t i = 0; i < stack->depth; i++) {
		const struct function_key *function = &named->functions.items[stack->functions[i]].key;
		if (begins_cause(function))
			break;
		if (function->kind == FUNCTION_USER || function->kind == FUNCTION_GENERATED)
			name = function->name;
	}
	return name;
}

static struct stint_error *take_sample(struct tracer *tracer, const struct timed_sample *sample)
{
	const struct named_profile *named = tracer->export->named;
	const struct thread_key *key = &named->threads.items[sample->thread].key;
	const uint64_t time = export_time(tracer->export, sample->time);
	struct traced_thread *thread = SET_ADD(&tracer->threads, { key->pid, key->tid });
	TRY_ALLOC(thread);
	const uint64_t start = is_timed_wait(sample) ? wait_start(sample) : time;
	if (!thread->name || start > MAX(thread->told_until, thread->last_seen) + LONGEST_SILENCE_NS) {
		TRY(run_until(tracer, thread, thread->last_seen));
		thread->told_until = start;
	}
	if (thread->name != key->name)
		TRY(put_thread(key, time, tracer->sink));
	thread->name = key->name;
	if (sample->state == STATE_RUNNING) {
		thread->last_seen = time;
		return put_samples(tracer, sample);
	}
	if (!is_timed_wait(sample))
		return NULL;
	// Sums of short waits took turns. Slices must not overlap, so they follow one another at their full length.
	TRY(run_until(tracer, thread, start));
	return put_state(tracer, thread, sample->state, sample->period,
			 waiting_function(named, &named->stacks.items[sample->stack]));
}

static struct stint_error *export_perfetto(const struct export *export, struct sink *sink)
{
	SCOPED(tracer) tracer = { export, sink };
	TRY(put_opening(export, sink));
	TRY(put_frames(&tracer, export, sink));
	for (size_t i = 0; i < export->samples->count; i++) {
		struct timed_sample sample;
		TRY(timed_samples_get(export->samples, i, &sample));
		TRY(take_sample(&tracer, &sample));
	}
	FOR_EACH(thread, &tracer.threads)
		TRY(run_until(&tracer, thread, thread->last_seen));
	return NULL;
}

const struct export_format perfetto_format = { export_perfetto, BY_BUILD,	EACH_SAMPLE,
					       SAMPLES_BY_TIME, .binary = true, .unweighted = true };
