// Reading: the stream's windows, handed out a sample at a time on the caller's own thread.
#include "api/caller.h"
#include "api/fields.h"
#include "binary/dwarf/source.h"
#include "binary/find/cache.h"
#include "perfdata/waits.h"
#include "stream/walk_chains.h"

#include <errno.h>

struct stint_reader {
	struct note_relay relay;
	char *path, *symfs;
	char cache[PATH_MAX];
	/// Of enum source_detail.
	unsigned source;
	struct stream *stream;
	struct walk walk;
	bool has_failed;

	struct stint_sample sample;
	/// The sample's, and then its waker's.
	VECTOR(struct stint_frame) frames;
	struct field_list fields;
	struct stint_waker waker;
	struct stint_object object;
	struct strings names;
	struct text name;
};

static void stint_reader_free(struct stint_reader *reader)
{
	walk_release(&reader->walk);
	stream_free(reader->stream);
	VECTOR_RELEASE(&reader->frames);
	field_list_release(&reader->fields);
	strings_release(&reader->names);
	text_release(&reader->name);
	free(reader->path);
	free(reader->symfs);
	free(reader);
}
DEFINE_OWNED(stint_reader)

struct stint_error *stint_reader_open(const char *path, const struct stint_reader_options *given,
				      struct stint_reader **out)
{
	*out = NULL;
	TRY(require_given(path, "the path"));
	struct stint_reader_options options;
	TRY(TAKE_SIZED(given, &options));
	TRY(require_known_flags(options.flags, STINT_READ_INLINES | STINT_READ_LINES));
	if (options.symfs && access(options.symfs, R_OK))
		return error_system(errno, "cannot read %s", options.symfs);
	OWNED(stint_reader) reader = calloc(1, sizeof(*reader));
	TRY_ALLOC(reader);
	note_relay_init(&reader->relay, options.on_note, options.note_context);
	TRY_ALLOC(reader->path = strdup(path));
	TRY_ALLOC(!options.symfs || (reader->symfs = strdup(options.symfs)));
	reader->source = (options.flags & STINT_READ_INLINES ? SOURCE_INLINES : 0) |
			 (options.flags & STINT_READ_LINES ? SOURCE_LINES | SOURCE_FULL_PATHS : 0);
	const struct stream_options opening = {
		.path = reader->path,
		.search = { .symfs = reader->symfs, .cache = cache_usual_folder(reader->cache) },
		.workers = 1,
		.hides_interpreters = true,
		.notes = &reader->relay.notes,
	};
	TRY(stream_open(&opening, &reader->stream));
	// Asking for symbols would start a thread to fetch the kernel's.
	walk_begin(&reader->walk, reader->stream, &(struct walk_options){ { .time_order = true }, MEND_FULLY });
	*out = TAKE(reader);
	return NULL;
}

static const char *file_of(const struct binary *binary)
{
	return binary && !binary_traits(binary)->is_one_function ? binary_identity(binary)->path : NULL;
}

/// Adds the frame of an address, after those of the functions that were inlined there.
static struct stint_error *add_frames(struct stint_reader *reader, const struct task *task, uint16_t mode,
				      uint64_t address, bool at_return)
{
	struct place place =
		place_in(timeline_space(reader->walk.window->timeline, task, mode), address, reader->walk.seen.moment);
	const struct symbol *symbol = place_symbol(&place);
	if (!reader->frames.count)
		TRY(walker_count_name(reader->walk.slice.walker, &reader->walk.seen, place.binary, symbol));
	const struct source_frame *source = NULL;
	if (reader->source && place.binary && binary_has_source(place.binary))
		source = binary_source_at(place.binary, symbol, place.offset, at_return, reader->source);
	bool in_kernel = mode == PERF_RECORD_MISC_KERNEL || mode == PERF_RECORD_MISC_GUEST_KERNEL;
	for (;; source = source->caller) {
		const struct symbol *inlined = source ? source->inlined : NULL, *named = inlined ? inlined : symbol;
		const struct source_line *line = source ? source->line : NULL;
		const struct stint_frame frame = {
			.function = named ? binary_symbol_name(place.binary, named) : NULL,
			.file = file_of(place.binary),
			.source_file = line ? line->file : NULL,
			.address = address,
			.line = line ? line->number : 0,
			.flags = (in_kernel ? STINT_FRAME_KERNEL : 0) | (inlined ? STINT_FRAME_INLINED : 0),
		};
		TRY_ALLOC(VECTOR_PUSH(&reader->frames, frame));
		if (!inlined)
			return NULL;
	}
}

static bool is_broken(struct words chain)
{
	struct chain_walk walk = chain_walk(chain);
	for (uint64_t address; chain_next(&walk, &address);)
		continue;
	return walk.broken;
}

static struct stint_error *add_chain(struct stint_reader *reader, const struct task *task, struct words chain)
{
	struct chain_walk walk = chain_walk(is_broken(chain) ? (struct words){ 0 } : chain);
	for (uint64_t address; chain_next(&walk, &address);)
		TRY(add_frames(reader, task, walk.mode, address, chain_at_return(&walk, reader->walk.seen.format)));
	return NULL;
}

static struct stint_error *name_stacks(struct stint_reader *reader)
{
	const struct observation *seen = &reader->walk.seen;
	struct words chain = seen->sample.chain;
	if (has_chains(&seen->format->attr) || seen->format->is_wait)
		TRY(walker_chain(reader->walk.slice.walker, reader->walk.window, seen, &chain));
	reader->frames.count = 0;
	TRY(add_chain(reader, &seen->task, chain));
	if (!reader->frames.count)
		TRY(add_frames(reader, &seen->task, seen->sample.mode, seen->sample.ip, false));
	size_t own = reader->frames.count;
	const struct wait_cause *woken = window_woken(reader->walk.window, seen);
	if (woken) {
		const struct task waker = waker_task(reader->walk.window, seen, &woken->waker);
		TRY(add_chain(reader, &waker, woken->waker.chain));
		reader->waker.leaf = reader->frames.count > own ? &reader->frames.items[own] : NULL;
	}
	for (size_t i = 1; i < reader->frames.count; i++)
		reader->frames.items[i - 1].caller = i == own ? NULL : &reader->frames.items[i];
	return NULL;
}

_Static_assert((int)STINT_WAKER_INTERRUPT == WAKER_KIND_COUNT - 1 && (int)STINT_OBJECT_GIL == OBJECT_KIND_COUNT - 1,
	       "the kinds of a cause are handed out as they are");

static const char *name_cause(struct stint_reader *reader, cause_namer *name)
{
	reader->name.count = 0;
	name(&reader->name, reader->walk.window, &reader->walk.seen);
	const char *interned = strings_intern(&reader->names, text_string(&reader->name), reader->name.count);
	return reader->name.failed ? NULL : interned;
}

static struct stint_error *describe_cause(struct stint_reader *reader, const struct wait_cause *cause)
{
	if (cause->waker.kind) {
		reader->waker = (struct stint_waker){ reader->waker.leaf, name_cause(reader, text_waker),
						      cause->waker.kind, cause->waker.pid, cause->waker.tid };
		TRY_ALLOC(reader->waker.name);
		reader->sample.waker = &reader->waker;
	}
	if (cause->object.kind) {
		reader->object = (struct stint_object){ name_cause(reader, text_wait_object), cause->object.number,
							cause->object.kind };
		TRY_ALLOC(reader->object.name);
		reader->sample.object = &reader->object;
	}
	return NULL;
}

_Static_assert((int)STINT_THREAD_BLOCKED == STATE_BLOCKED && (int)STINT_THREAD_PREEMPTED == STATE_PREEMPTED,
	       "a thread's state is handed out as it is");

static struct stint_error *describe_sample(struct stint_reader *reader, const struct sample_extras *extras)
{
	const struct observation *seen = &reader->walk.seen;
	TRY(name_stacks(reader));
	reader->sample = (struct stint_sample){
		.leaf = reader->frames.items,
		.event = reader->walk.window->recording->events.items[seen->entry->event].name,
		.thread_name = seen->task.comm,
		.time_ns = seen->sample.time,
		.period = seen->sample.period,
		.pid = seen->sample.pid,
		.tid = seen->sample.tid,
		.cpu = seen->sample.cpu,
		.state = sample_state(seen->format, &seen->sample),
		.weight = extras->weight,
		.data_address = extras->address,
		.machine_pid = seen->task.machine_pid,
		.vcpu = seen->task.machine_pid ? seen->task.vcpu : -1,
	};
	if (window_cause(reader->walk.window, seen))
		TRY(describe_cause(reader, window_cause(reader->walk.window, seen)));
	return field_list_read(&reader->fields, seen->format->trace, sample_raw(seen->format, &seen->sample),
			       &reader->sample.fields);
}

static struct stint_error *find_sample(struct stint_reader *reader)
{
	for (;;) {
		const struct observation *seen;
		TRY(walk_next(&reader->walk, &seen));
		if (!seen)
			return stream_note_missing(reader->stream, MISSING_ANYTHING);
		struct sample_extras extras = { 0 };
		if (!(seen->format->attr.sample_type & (PERF_SAMPLE_ADDR | PERF_SAMPLE_WEIGHT_TYPE)) ||
		    walker_extras(reader->walk.slice.walker, seen, &extras))
			return describe_sample(reader, &extras);
	}
}

struct stint_error *stint_reader_next(struct stint_reader *reader, const struct stint_sample **sample)
{
	*sample = NULL;
	if (reader->has_failed)
		return error_new(STINT_ERROR_USAGE, "the reader of %s has failed already", reader->path);
	struct stint_error *error = find_sample(reader);
	reader->has_failed = error;
	if (!error && !reader->walk.has_ended)
		*sample = &reader->sample;
	return error;
}

void stint_reader_close(struct stint_reader *reader)
{
	stint_reader_drop(&reader);
}
