// HotSpot as a runtime: opens each JVM when its code is first met, and gives its frames their numbers.
#include "base/clock.h"
#include "binary/exports.h"
#include "binary/jit/runtimes.h"
#include "record/runtimes/jvm/frames.h"
#include "record/runtimes/runtime.h"
#include "record/runtimes/target.h"

#include <assert.h>
#include <errno.h>

enum {
	NOTEWORTHY_PERCENT = 2
};

static_assert(MOST_INLINED <= COUNT_OF(((struct guided_frames *)0)->items), "a frame's methods must fit");

struct jvm_process {
	enum {
		UNOPENED,
		STARTING,
		READABLE,
		/// Its trouble has been kept.
		UNREADABLE,
		ENDED_UNREAD,
	} state;
	int memory;
	bool has_memory;
	/// When it was last found to be starting.
	uint64_t tried;
	struct jvm jvm;
};

struct numbered_method {
	struct method_names {
		const char *function, *file;
	} key;
	uint64_t number;
};

struct jvm_state {
	struct strings names;
	SET(struct numbered_method) methods;
	struct java_places places;

	/// Why the first JVM that could not be read could not, and how many there were.
	struct stint_error *trouble;
	size_t troubled;
	/// Stacks that met code with no table. Of these, those that met a JVM's code after it was gone.
	uint64_t stacks, too_late, cut_virtual;
	uint64_t last_time;
	bool is_late, ran_out_of_memory;
};

static bool is_libjvm(struct binary *binary)
{
	return is_java_runtime(binary_identity(binary)->path);
}

static bool read_memory(void *fd, uint64_t address, void *bytes, size_t size)
{
	return target_memory_read(*(int *)fd, address, bytes, size);
}

struct mapped_exports {
	struct exports exports;
	uint64_t bias;
};

static void mapped_exports_release(struct mapped_exports *mapped)
{
	exports_release(&mapped->exports);
}

static uint64_t find_symbol(void *context, const char *name)
{
	const struct mapped_exports *mapped = context;
	uint64_t place;
	return exports_find(&mapped->exports, name, &place) ? place + mapped->bias : 0;
}

/// A process that has ended is no error.
static struct stint_error *open_jvm(struct jvm_state *state, const struct runtime_process *process,
				    const struct stack_frame *frame)
{
	struct jvm_process *own = process->state;
	own->state = ENDED_UNREAD;
	if (frame->architecture->machine != EM_X86_64)
		return error_cure(error_new(STINT_ERROR_UNSUPPORTED, "stint reads a JVM only on x86-64"),
				  JAVA_FLAGS_CURE);
	if ((own->memory = target_memory_open(process->pid)) < 0) {
		if (errno == ENOENT || errno == ESRCH)
			return NULL;
		bool is_denied = errno == EACCES || errno == EPERM;
		struct stint_error *error = error_system(errno, "cannot read its memory");
		return is_denied ? error_cure(error, "%s", target_memory_cure()) : error;
	}
	own->has_memory = true;
	struct jvm *jvm = &own->jvm;
	jvm->reader = (struct jvm_reader){ { read_memory, &own->memory }, .now = monotonic_ns, .names = &state->names };
	SCOPED(mapped_exports) mapped = { .bias = process->bias };
	TRY(exports_read(process->binary, &mapped.exports));
	jvm->library_start = mapped.exports.code_start + process->bias;
	jvm->library_end = mapped.exports.code_end + process->bias;
	OWNED(stint_error) error = jvm_layout_read(&jvm->reader.memory, find_symbol, &mapped, &jvm->reader.layout);
	uint8_t byte;
	if (error)
		return target_memory_read(own->memory, process->start, &byte, 1)
			       ? error_cure(TAKE(error), JAVA_FLAGS_CURE)
			       : NULL;
	own->state = STARTING;
	return NULL;
}

static bool is_readable(struct jvm_state *state, const struct runtime_sample *sample, const struct stack_frame *frame)
{
	const struct runtime_process *process = sample->process;
	struct jvm_process *own = process->state;
	OWNED(stint_error) error = own->state == UNOPENED ? open_jvm(state, process, frame) : NULL;
	if (error) {
		own->state = UNREADABLE;
		if (!state->troubled++)
			state->trouble =
				error_within(TAKE(error), "Java's frames in process %d are unknown", process->pid);
	}
	if (own->state == STARTING && own->tried < sample->time.latest) {
		own->tried = monotonic_ns();
		uint8_t byte;
		if (jvm_locate(&own->jvm, !binary_identity(process->binary)->since))
			own->state = READABLE;
		else if (!target_memory_read(own->memory, process->start, &byte, 1))
			own->state = ENDED_UNREAD;
	}
	return own->state == READABLE;
}

static bool number_place(struct jvm_state *state, struct frame_names *names, struct java_place place, uint64_t *frame)
{
	const struct method_names key = { place.function, place.file };
	struct numbered_method *method = SET_FIND(&state->methods, key);
	if (!method) {
		struct runtime_function function = { .name = place.function, .file = place.file ?: JVM_STUBS };
		if (!frame_names_number(names, &function) || !(method = SET_ADD(&state->methods, key)))
			return false;
		method->number = function.number;
	}
	*frame = runtime_frame(method->number, place.line);
	return true;
}

static void count_stack(struct jvm_state *state, const struct runtime_sample *sample, bool is_late)
{
	if (sample->setting->sample->time != state->last_time) {
		state->last_time = sample->setting->sample->time;
		state->stacks++;
		state->is_late = false;
	}
	state->too_late += is_late && !state->is_late;
	state->is_late |= is_late;
}

static enum guided_step step(void *context, const struct runtime_sample *sample, struct stack_frame *frame,
			     struct guided_frames *named)
{
	struct jvm_state *state = context;
	struct jvm_process *own = sample->process->state;
	if (!is_readable(state, sample, frame)) {
		count_stack(state, sample, own->state == ENDED_UNREAD);
		return STEP_DECLINED;
	}
	struct java_places *places = &state->places;
	enum guided_step result = jvm_step(&own->jvm, sample->time, frame, places);
	if (result == STEP_DECLINED)
		return result;
	count_stack(state, sample, !strcmp(places->items[0].function, UNKNOWN_JAVA));
	state->cut_virtual += own->jvm.cut_virtual_stacks;
	own->jvm.cut_virtual_stacks = 0;
	state->ran_out_of_memory |= own->jvm.reader.failed;
	for (size_t i = 0; i < places->count; i++)
		if (!number_place(state, sample->names, places->items[i], &named->items[i])) {
			state->ran_out_of_memory = true;
			return STEP_FAILED;
		}
	named->count = places->count;
	return result;
}

static void note_share(const struct jvm_state *state, uint64_t count, const struct notes *notes, const char *words)
{
	if (count && count * 100 >= state->stacks * NOTEWORTHY_PERCENT)
		note(notes, NOTE_GAP, "%.0f%% of Java's stacks %s.", 100.0 * (double)count / (double)state->stacks,
		     words);
}

static void conclude(const void *context, const struct notes *notes)
{
	const struct jvm_state *state = context;
	if (state->trouble) {
		const char *cure = stint_error_cure(state->trouble);
		note(notes, NOTE_WARNING, "%s.%s%s%s", stint_error_message(state->trouble),
		     state->troubled > 1 ? " It is not the only JVM that could not be read." : "", cure ? " " : "",
		     cure ?: "");
	}
	note_share(state, state->too_late, notes,
		   "have code that was gone before it could be read: the JVM had ended, or had replaced it");
	note_share(state, state->cut_virtual, notes,
		   "are of resumed virtual threads, whose outer callers the JVM keeps off the stack");
	if (state->ran_out_of_memory)
		note(notes, NOTE_WARNING, "some of Java's frames are unknown, for want of memory.");
}

static void release_process(void *state, struct runtime_process *process)
{
	struct jvm_process *own = process->state;
	jvm_release(&own->jvm);
	if (own->has_memory)
		close(own->memory);
}

static void release(void *context)
{
	struct jvm_state *state = context;
	strings_release(&state->names);
	SET_RELEASE(&state->methods);
	stint_error_free(state->trouble);
}

const struct runtime jvm_runtime = {
	.state_size = sizeof(struct jvm_state),
	.process_size = sizeof(struct jvm_process),
	.wants_short_rounds = true,
	.is_its_file = is_libjvm,
	.step = step,
	.conclude = conclude,
	.release_process = release_process,
	.release = release,
};
