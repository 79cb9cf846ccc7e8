// Puts a Python thread's frames among its native ones, each run of them after the frame of the loop that runs it.
//
// The instrument `python` sends stacks as notes. One that was read at the instant of a sample is that sample's. For any
// other sample, loops.h finds the innermost function of each run, and callers.h the rest.
#include "binary/exports.h"
#include "kernel/bpf/python_layouts.h"
#include "record/runtimes/python/callers.h"
#include "record/runtimes/python/interpreter.h"
#include "record/runtimes/python/python_notes.h"

enum {
	/// A thread that has not been heard of for so long is forgotten.
	SILENCE_NS = 5ULL * NS_PER_SECOND
};

struct heard_thread {
	int32_t key;
	struct python_history history;
};

struct heard_process {
	int32_t key;
	struct python_codes codes;
	SET(struct heard_thread) threads;
	uint64_t swept;
};

struct interpreter_file {
	struct binary *key;
	struct python_interpreter interpreter;
	struct loop_lore lore;
};

struct python {
	SET(struct heard_process) processes;
	SET(struct interpreter_file) files;
	struct python_reader *reader;
	uint64_t judged[JUDGED_WORDS];
};

/// One sample's work.
struct splicing {
	struct python *python;
	const struct runtime_sample *sample;
	struct native_frames native;
	struct interpreter_file *file;
	struct heard_process *process;
	struct addresses *out;
};

static bool read_interpreter(struct binary *binary, struct python_interpreter *interpreter)
{
	SCOPED(exports) exports = { 0 };
	stint_error_free(exports_read(binary, &exports));
	return exports.elf && python_interpreter_read(exports.elf, binary_identity(binary)->path, interpreter);
}

static bool is_its_file(struct binary *binary)
{
	return may_be_python(binary_identity(binary)->path) &&
	       read_interpreter(binary, &(struct python_interpreter){ 0 });
}

static void forget_silent_threads(struct heard_process *process, uint64_t now)
{
	if (process->swept + SILENCE_NS > now)
		return;
	process->swept = now;
	for (size_t i = process->threads.count; i--;) {
		struct python_history *history = &process->threads.items[i].history;
		if (history->count && VECTOR_LAST(history)->time + SILENCE_NS > now)
			continue;
		python_history_release(history);
		SET_REMOVE(&process->threads, &process->threads.items[i]);
	}
}

static struct stint_error *take_note(void *state, const uint8_t *record, bool *is_its_own)
{
	struct python *python = state;
	struct cursor body = record_body(record);
	struct python_note note;
	if (cursor_left(&body) < sizeof(note) + sizeof(uint32_t) || load_u64(body.at) != PYTHON_NOTE_MAGIC)
		return NULL;
	*is_its_own = true;
	memcpy(&note, cursor_take(&body, 1, sizeof(note)), sizeof(note));
	struct heard_process *process = SET_ADD(&python->processes, note.pid);
	TRY_ALLOC(process);
	if (load_u32(body.at) == PYTHON_CODE)
		return python_codes_add(&process->codes, body, note.time) ? NULL : error_no_memory();
	forget_silent_threads(process, note.time);
	struct heard_thread *thread = SET_ADD(&process->threads, note.tid);
	const struct sighting *added;
	TRY_ALLOC(thread && python_history_add(&thread->history, body, note.time, &added));
	for (size_t i = 0; added && i < added->depth; i++)
		TRY_ALLOC(python_codes_place(&process->codes, added->frames[i].key, added->frames[i].bytecode,
					     note.time));
	return NULL;
}

/// Its code object is read now if it was not sent, as when BPF found a page of it missing.
static struct stint_error *add_frame(const struct splicing *splicing, const struct python_frame *frame, bool has_line)
{
	struct python_codes *codes = &splicing->process->codes;
	struct frame_names *names = splicing->sample->names;
	size_t size;
	const struct python_code *read = SET_FIND(&codes->known, frame->key) || !frame->code
						 ? NULL
						 : python_reader_code(splicing->python->reader, frame->code, &size);
	TRY_ALLOC(!read || python_codes_add(codes, cursor_over(read, size), splicing->sample->setting->sample->time));
	struct known_python_code unknown = { .function = { .name = "[unknown Python function]", "[python]" } };
	struct known_python_code *code = SET_FIND(&codes->known, frame->key) ?: &unknown;
	uint64_t address;
	TRY_ALLOC(python_code_frame(code, splicing->file->interpreter.minor,
				    has_line && code != &unknown ? frame->offset : NO_OFFSET, names, &address) &&
		  VECTOR_PUSH(splicing->out, address));
	return NULL;
}

static bool is_loop_at(const struct splicing *splicing, size_t index)
{
	return is_loop_frame(&splicing->file->lore, splicing->sample->process, splicing->native.addresses[index]);
}

/// Where the native frame at INDEX ends. The last that is known takes all that lies above it.
static uint64_t end_of_frame(struct native_frames native, size_t index)
{
	return index + 1 < native.count && native.addresses[index + 1] != TRUNCATED_FRAME
		       ? native.stack_pointers[index + 1]
		       : UINT64_MAX;
}

/// How many of the frames from NEXT on belong in the native frame at INDEX or further in.
static size_t count_anchored(const struct splicing *splicing, const struct sighting *stack, size_t next, size_t index)
{
	uint64_t start = splicing->native.stack_pointers[index], end = end_of_frame(splicing->native, index);
	bool has_anchor = false;
	for (size_t i = next; i < stack->depth; i++) {
		uint64_t anchor = stack->frames[i].anchor;
		if (anchor && anchor >= start && anchor < end)
			return i + 1 - next;
		has_anchor |= anchor != 0;
	}
	// The last run of a stack that was cut has lost its anchor.
	return !has_anchor && is_loop_at(splicing, index) ? stack->depth - next : 0;
}

static struct stint_error *splice_whole(const struct splicing *splicing, const struct sighting *stack)
{
	const struct native_frames native = splicing->native;
	bool is_counted = splicing->file->interpreter.minor < 11;
	bool is_truncated = native.addresses[native.count - 1] == TRUNCATED_FRAME;
	// Before 3.11 each frame has a native one, and the innermost of those may be just beginning or ending.
	size_t loops = 0, next = 0;
	for (size_t i = 0; is_counted && i < native.count; i++)
		loops += is_loop_at(splicing, i);
	size_t spare = stack->is_cut || is_truncated ? 0 : loops - MIN(loops, stack->depth);
	for (size_t i = 0; i < native.count - is_truncated; i++) {
		TRY_ALLOC(VECTOR_PUSH(splicing->out, native.addresses[i]));
		size_t count = is_counted ? is_loop_at(splicing, i) && next < stack->depth && !(spare && spare--)
					  : count_anchored(splicing, stack, next, i);
		for (; count; count--)
			TRY(add_frame(splicing, &stack->frames[next++], true));
		// What lies further out would seem to have called the last frame.
		if (stack->is_cut && next == stack->depth)
			break;
	}
	for (; is_truncated && next < stack->depth; next++)
		TRY(add_frame(splicing, &stack->frames[next], true));
	TRY_ALLOC((!is_truncated && !stack->is_cut) || VECTOR_PUSH(splicing->out, TRUNCATED_FRAME));
	return NULL;
}

static struct stint_error *add_callers(const struct splicing *splicing, struct python_callers callers)
{
	for (size_t i = 0; i <= callers.count; i++) {
		TRY_ALLOC(i != callers.first_unsure || VECTOR_PUSH(splicing->out, UNSURE_FRAME));
		if (i < callers.count)
			TRY(add_frame(splicing, &callers.frames[i], i >= 64 || !(callers.without_line & BIT(i))));
	}
	return NULL;
}

static struct stint_error *splice_inferred(const struct splicing *splicing, const struct python_history *history,
					   struct frame_words *words)
{
	const struct native_frames native = splicing->native;
	struct python *python = splicing->python;
	const struct code_search search = { &splicing->process->codes, python->reader,
					    splicing->file->interpreter.minor, splicing->sample->setting->sample->time,
					    python->judged };
	for (size_t i = 0; i < native.count; frame_words_step(words, splicing->sample, native, i++)) {
		TRY_ALLOC(VECTOR_PUSH(splicing->out, native.addresses[i]));
		if (!is_loop_at(splicing, i))
			continue;
		struct python_frame running;
		frame_words_fill(words, splicing->sample, native, i);
		TRY_ALLOC(loop_find_running(&splicing->file->lore, words, &search, &running));
		TRY(add_frame(splicing, &running, true));
		const struct loop_entry entry = { native.stack_pointers[i], end_of_frame(native, i), words,
						  running.key };
		if (search.minor >= 11)
			TRY(add_callers(splicing, python_find_callers(history, search.time, &entry)));
	}
	return NULL;
}

static struct stint_error *find_file(struct python *python, const struct runtime_sample *sample,
				     struct interpreter_file **out)
{
	struct binary *binary = sample->process->binary;
	if ((*out = SET_FIND(&python->files, binary)))
		return NULL;
	struct interpreter_file *file = *out = SET_ADD(&python->files, binary);
	TRY_ALLOC(file);
	read_interpreter(binary, &file->interpreter);
	file->lore.loop = file->interpreter.loop;
	TRY_ALLOC(!file->interpreter.is_known || frame_names_hide(sample->names, binary));
	return NULL;
}

static struct stint_error *splice_python(void *state, const struct runtime_sample *sample, struct native_frames native,
					 struct addresses *out)
{
	static const struct python_history no_history;
	struct python *python = state;
	const struct sample *taken = sample->setting->sample;
	struct splicing splicing = { python, sample, native, .out = out };
	TRY(find_file(python, sample, &splicing.file));
	const struct python_interpreter *interpreter = &splicing.file->interpreter;
	if (!interpreter->is_known || !native.count)
		return NULL;
	TRY_ALLOC(splicing.process = SET_ADD(&python->processes, taken->pid));
	TRY_ALLOC(python->reader || (python->reader = python_reader_new()));
	python_reader_aim(
		python->reader, taken->pid,
		&(struct python_process){ interpreter->runtime + sample->process->bias, interpreter->layout });

	const struct heard_thread *thread = SET_FIND(&splicing.process->threads, taken->tid);
	const struct python_history *history = thread ? &thread->history : &no_history;
	size_t until = python_history_until(history, taken->time);
	if (until && history->items[until - 1].depth)
		loop_lore_search(&splicing.file->lore, sample->process, native);
	struct frame_words words;
	uint64_t pc, stack_pointer;
	frame_words_begin(&words, sample, &pc, &stack_pointer);
	const struct sighting *stack = python_history_at(history, taken->time, pc, stack_pointer);
	if (stack)
		return splice_whole(&splicing, stack);
	// Nothing is known of a process that may not be read.
	return splicing.process->codes.known.count ? splice_inferred(&splicing, history, &words) : NULL;
}

static void conclude(const void *state, const struct notes *notes)
{
	const struct python *python = state;
	FOR_EACH(file, &python->files) {
		SCOPED(text) version = { 0 };
		if (file->interpreter.is_known)
			continue;
		text_name(&version, binary_identity(file->key)->path, 0);
		text_format(&version, file->interpreter.minor ? " is a build of Python 3.%u" : " is a Python",
			    file->interpreter.minor);
		note(notes, NOTE_WARNING,
		     "%s that stint cannot read, so its stacks have only native frames. stint knows the 64-bit "
		     "releases "
		     "of CPython from 3.%d to 3.%d.",
		     text_string(&version), PYTHON_OLDEST, PYTHON_NEWEST);
	}
}

static void heard_process_release(struct heard_process *process)
{
	python_codes_release(&process->codes);
	FOR_EACH(thread, &process->threads)
		python_history_release(&thread->history);
	SET_RELEASE(&process->threads);
}

static void release_process(void *state, struct runtime_process *ended)
{
	struct python *python = state;
	struct heard_process *process = SET_FIND(&python->processes, ended->pid);
	if (!process)
		return;
	heard_process_release(process);
	SET_REMOVE(&python->processes, process);
}

static void release(void *state)
{
	struct python *python = state;
	FOR_EACH(process, &python->processes)
		heard_process_release(process);
	SET_RELEASE(&python->processes);
	SET_RELEASE(&python->files);
	python_reader_drop(&python->reader);
}

const struct runtime python_runtime = {
	.state_size = sizeof(struct python),
	.wants_short_rounds = true,
	.is_its_file = is_its_file,
	.take_note = take_note,
	.splice = splice_python,
	.conclude = conclude,
	.release_process = release_process,
	.release = release,
};
