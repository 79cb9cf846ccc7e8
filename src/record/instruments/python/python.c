// Reads the stacks of Python threads, and leaves them as notes for record/runtimes/python.
//
// BPF reads each at the instant of its sample. Where it may not, or has yet to be told of the process, a thread is read
// from outside as its samples are taken from the rings, once a pass. One that was found blocked is read as it is.
#include "base/clock.h"
#include "base/words.h"
#include "kernel/bpf/python_tracer.h"
#include "kernel/sleepers.h"
#include "record/instruments/instrument.h"
#include "record/instruments/python/gil.h"
#include "record/instruments/waits/wait_poller.h"
#include "record/runtimes/python/python_notes.h"
#include "record/runtimes/target.h"
#include "unwind/copy_walk.h"

enum {
	/// Threads that are read from outside are read about so often while they run.
	READING_NS = 2 * NS_PER_MS,
	ACTIVE_FOR_NS = 100 * NS_PER_MS,
	SEEK_AGAIN_NS = 10 * NS_PER_MS,
	/// A thread that BPF has read so lately is left to it.
	TRACED_FOR_NS = 100 * NS_PER_MS,
	MOST_TRIES = 500,
	REMEMBERED_NS = 2ULL * NS_PER_SECOND,
};

struct pythons {
	struct instrument_setting setting;
	struct backlog *backlog;
	struct watched_pythons watched;
	struct python_reader *reader;

	struct python_tracer *tracer;
	bool has_tried_tracer, is_tracing;

	uint64_t pass;
	/// On the recording's clock: the latest record, and when what had ended was last forgotten.
	uint64_t latest, swept;
	/// On ours.
	uint64_t last_reading;
	struct text messages, round;
};

static struct stint_error *plan(struct record_options *options, struct instrument_needs *needs)
{
	const struct sampling_options *sampling = &options->sampling;
	needs->is_wanted =
		(sampling->call_graph.mode == CALL_GRAPH_AUTO || sampling->waits.means) && !sampling->overwrite;
	return NULL;
}

/// Such a command is worth being ready for.
static bool seems_to_run_python(const struct instrument_setting *setting)
{
	const char *program = setting->target->kind == TARGET_COMMAND ? *setting->options->command : "";
	return strstr(strrchr(program, '/') ?: program, "python") || ends_with(program, ".py");
}

static struct stint_error *open_pythons(const struct instrument_setting *setting, void **state)
{
	struct pythons *pythons = *state = malloc(sizeof(*pythons));
	TRY_ALLOC(pythons);
	*pythons = (struct pythons){ *setting, .pass = 1 };
	if (seems_to_run_python(setting))
		instrument_hear_tasks_at_once(setting);
	return NULL;
}

static void close_pythons(void *state)
{
	struct pythons *pythons = state;
	python_tracer_drop(&pythons->tracer);
	python_reader_drop(&pythons->reader);
	watched_pythons_release(&pythons->watched);
	text_release(&pythons->messages);
	text_release(&pythons->round);
	free(pythons);
}

static bool succeeds(const struct pythons *pythons, struct stint_error *failure)
{
	OWNED(stint_error) error = failure;
	if (error)
		note(pythons->setting.options->notes, NOTE_DETAIL, "%s, so Python would be read after its samples",
		     stint_error_message(error));
	return !error;
}

static void make_tracer(struct pythons *pythons)
{
	if (!pythons->has_tried_tracer && succeeds(pythons, python_tracer_new(&pythons->tracer)))
		python_tracer_relay(pythons->tracer, *pythons->setting.counters);
	pythons->has_tried_tracer = true;
}

static void load_tracer(struct pythons *pythons)
{
	make_tracer(pythons);
	if (!pythons->tracer || pythons->is_tracing)
		return;
	const struct instrument_setting *setting = &pythons->setting;
	enum wait_means means = setting->options->sampling.waits.means;
	pythons->is_tracing =
		succeeds(pythons, python_tracer_load(pythons->tracer, setting->target, &setting->tracker->attr,
						     means && means != WAITS_BY_POLL, *setting->call_frame_readers));
	if (!pythons->is_tracing)
		python_tracer_drop(&pythons->tracer);
}

/// Only the events of a command can be inherited by a Python before we hear of one.
static struct stint_error *attach(void *state)
{
	struct pythons *pythons = state;
	if (seems_to_run_python(&pythons->setting))
		load_tracer(pythons);
	else if (pythons->setting.target->kind == TARGET_COMMAND)
		make_tracer(pythons);
	return NULL;
}

static void trace_new_processes(struct pythons *pythons)
{
	if (!pythons->watched.has_new)
		return;
	pythons->watched.has_new = false;
	load_tracer(pythons);
	FOR_EACH(process, &pythons->watched) {
		if (!pythons->is_tracing || !process->is_new || process->ended)
			continue;
		// A mapping is told of before its exec is complete.
		process->is_new = !python_tracer_add(pythons->tracer, process->key, &process->process) &&
				  ++process->failures < MOST_TRIES;
		pythons->watched.has_new |= process->is_new;
	}
}

static struct stint_error *send_codes(struct pythons *pythons, struct watched_python *process,
				      const struct python_stack *stack, const struct sample *sample)
{
	for (size_t i = 0, size; i < stack->depth; i++) {
		if (SET_FIND(&process->sent, stack->frames[i].key))
			continue;
		const struct python_code *code = python_reader_code(pythons->reader, stack->frames[i].code, &size);
		if (!code)
			continue;
		TRY_ALLOC(SET_ADD(&process->sent, code->key));
		encode_python_note(backlog_records(pythons->backlog), sample->pid, sample->tid, sample->time, code,
				   size);
	}
	return NULL;
}

/// Whether a thread that was found blocked with these registers still is.
static bool has_stayed(const struct sample *sample, uint64_t pc, uint64_t stack_pointer)
{
	struct sleeper sleeper;
	return sleeper_read(sample->pid, sample->tid, NULL, 0, &sleeper) == SLEEPER_READ && sleeper.pc == pc &&
	       sleeper.stack_pointer == stack_pointer;
}

static struct stint_error *read_thread(struct pythons *pythons, struct watched_python *process,
				       struct watched_python_thread *thread, const struct sample *sample,
				       const struct sample_extras *extras)
{
	struct stack_frame frame = { architecture_of(OWN_MACHINE) };
	if (!frame_load_registers(&frame, &extras->user_registers))
		return NULL;
	uint64_t pc = frame.registers[frame.architecture->pc], stack_pointer = frame.stack_start;
	TRY_ALLOC(pythons->reader || (pythons->reader = python_reader_new()));
	python_reader_aim(pythons->reader, sample->tid, &process->process);
	struct python_stack *stack = thread->thread.id ? python_reader_stack(pythons->reader, thread->thread) : NULL;
	bool is_polled = extras->id == POLLED_EVENT_ID;
	if ((!stack || !stack->depth) && (is_polled || thread->sought + SEEK_AGAIN_NS <= sample->time)) {
		uint64_t end =
			extras->user_stack_is_full ? UINT64_MAX : stack_pointer + cursor_left(&extras->user_stack);
		thread->sought = sample->time;
		thread->thread =
			python_reader_find_thread(pythons->reader, stack_pointer, end, sample->tid == sample->pid);
		stack = thread->thread.id ? python_reader_stack(pythons->reader, thread->thread) : NULL;
	}
	if (!stack)
		return NULL;
	if (is_polled && has_stayed(sample, pc, stack_pointer)) {
		stack->pc = pc;
		stack->stack_pointer = stack_pointer;
	}
	TRY_ALLOC(gil_see_stack(thread, stack, sample->time));
	TRY(send_codes(pythons, process, stack, sample));
	encode_python_note(backlog_records(pythons->backlog), sample->pid, sample->tid, sample->time, stack,
			   offsetof(struct python_stack, frames) + stack->depth * sizeof(*stack->frames));
	return NULL;
}

static struct stint_error *hear_sample(void *context, const struct sample *sample, const struct sample_extras *extras)
{
	struct pythons *pythons = context;
	struct watched_python *process = SET_FIND(&pythons->watched, sample->pid);
	if (!process)
		return NULL;
	pythons->latest = MAX(pythons->latest, sample->time);
	struct watched_python_thread *thread = SET_ADD(&process->threads, sample->tid);
	TRY_ALLOC(thread);
	bool is_traced = thread->traced && thread->traced + TRACED_FOR_NS > sample->time;
	if (extras->id != POLLED_EVENT_ID && (is_traced || thread->pass == pythons->pass))
		return NULL;
	thread->pass = pythons->pass;
	pythons->last_reading = monotonic_ns();
	return read_thread(pythons, process, thread, sample, extras);
}

/// These come before the events are enabled, so BPF has the first sample of a process that was there.
static struct stint_error *hear_written(void *context, const uint8_t *record)
{
	TRY(watched_pythons_see(&((struct pythons *)context)->watched, record, 0));
	if (record_type(record) == PERF_RECORD_MMAP2)
		trace_new_processes(context);
	return NULL;
}

static struct instrument_rings connect_backlog(void *state, struct backlog *backlog)
{
	((struct pythons *)state)->backlog = backlog;
	backlog_listen(backlog, (struct backlog_listener){ hear_sample, hear_written, state });
	return (struct instrument_rings){ 0 };
}

static struct stint_error *see(void *state, const uint8_t *record, bool *is_kept)
{
	struct pythons *pythons = state;
	uint32_t type = record_type(record);
	if (type != PERF_RECORD_MMAP2 && type != PERF_RECORD_COMM && type != PERF_RECORD_FORK &&
	    type != PERF_RECORD_EXIT)
		return NULL;
	uint64_t time = side_band_time(pythons->setting.layouts, record);
	pythons->latest = MAX(pythons->latest, time);
	return watched_pythons_see(&pythons->watched, record, time);
}

static struct stint_error *take_message(struct pythons *pythons, const uint8_t *record)
{
	struct cursor body = record_body(record);
	int32_t pid = (int32_t)cursor_u32(&body), tid = (int32_t)cursor_u32(&body);
	uint64_t time = cursor_u64(&body);
	struct cursor raw = cursor_part(&body, cursor_u32(&body));
	struct python_stack stack;
	if (cursor_left(&raw) < offsetof(struct python_stack, frames) || pid <= 0)
		return NULL;
	encode_python_note(backlog_records(pythons->backlog), pid, tid, time, raw.at, cursor_left(&raw));
	memcpy(&stack, raw.at, offsetof(struct python_stack, frames));
	struct watched_python *process = stack.kind == PYTHON_STACK ? SET_FIND(&pythons->watched, pid) : NULL;
	if (!process)
		return NULL;
	struct watched_python_thread *thread = SET_ADD(&process->threads, tid);
	TRY_ALLOC(thread && gil_see_stack(thread, &stack, time));
	thread->traced = MAX(thread->traced, time);
	return NULL;
}

static struct stint_error *end_pass(void *state)
{
	struct pythons *pythons = state;
	pythons->pass++;
	trace_new_processes(pythons);
	for (size_t i = 0; pythons->is_tracing && i < pythons->tracer->rings.count; i++) {
		struct ring *ring = &pythons->tracer->rings.items[i];
		pythons->messages.count = 0;
		ring_take(ring, ring->size, &pythons->messages);
		TRY_ALLOC(!pythons->messages.failed);
		FOR_EACH_RECORD(record, &pythons->messages)
			if (record_type(record) == PERF_RECORD_SAMPLE)
				TRY(take_message(pythons, record));
	}
	if (pythons->swept + REMEMBERED_NS < pythons->latest) {
		watched_pythons_forget(&pythons->watched, pythons->swept);
		pythons->swept = pythons->latest;
	}
	return NULL;
}

static uint64_t patience_ns(const void *state)
{
	const struct pythons *pythons = state;
	bool is_reading = pythons->last_reading && monotonic_ns() - pythons->last_reading < ACTIVE_FOR_NS;
	return is_reading || pythons->watched.has_new ? READING_NS : UINT64_MAX;
}

static struct stint_error *end_round(void *state, const struct text **records, uint64_t *earliest)
{
	struct pythons *pythons = state;
	if (!pythons->watched.count || !pythons->setting.options->sampling.waits.means)
		return NULL;
	pythons->round.count = 0;
	TRY(gil_rewrite_round(&pythons->watched, pythons->setting.layouts, *records, &pythons->round));
	*records = &pythons->round;
	return NULL;
}

static void conclude(const void *state, uint64_t lost)
{
	const struct pythons *pythons = state;
	if (!pythons->is_tracing && pythons->reader && python_reader_was_denied(pythons->reader))
		note(pythons->setting.options->notes, NOTE_WARNING,
		     "a Python process may not be read, so its stacks have only native frames. %s",
		     target_memory_cure());
}

const struct instrument python_instrument = {
	.flag = "--call-graph auto",
	.plan = plan,
	.open = open_pythons,
	.connect = connect_backlog,
	.attach = attach,
	.see = see,
	.end_pass = end_pass,
	.patience_ns = patience_ns,
	.end_round = end_round,
	.conclude = conclude,
	.close = close_pythons,
};
