// Reading: the stream's windows, handed out a sample at a time on the caller's own thread.
#include "api/caller.h"
#include "binary/dwarf/source.h"
#include "binary/find/cache.h"
#include "stream/shortfall.h"
#include "stream/stream.h"
#include "unwind/unwinder.h"

#include <errno.h>

struct stint_reader {
	struct note_relay relay;
	char *path, *symfs;
	char cache[PATH_MAX];
	/// Of enum source_detail.
	unsigned source;
	struct stream *stream;
	bool has_ended, has_failed;

	/// NULL before the first.
	const struct window *window;
	size_t next_entry;
	struct observation seen;
	struct shortfall shortfall;

	struct stint_sample sample;
	VECTOR(struct stint_frame) frames;
	struct unwinder unwinder;
};

static void stint_reader_free(struct stint_reader *reader)
{
	unwinder_release(&reader->unwinder);
	shortfall_release(&reader->shortfall);
	stream_free(reader->stream);
	VECTOR_RELEASE(&reader->frames);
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
		.notes = &reader->relay.notes,
	};
	TRY(stream_open(&opening, &reader->stream));
	// Asking for symbols would start a thread to fetch the kernel's.
	stream_set_needs(reader->stream, (struct stream_needs){ .time_order = true });
	*out = TAKE(reader);
	return NULL;
}

static const char *file_of(const struct binary *binary)
{
	const struct binary_identity *identity = binary ? binary_identity(binary) : NULL;
	bool has_file = identity && identity->kind != BINARY_MARK && identity->kind != BINARY_KERNEL_FUNCTION;
	return has_file ? identity->path : NULL;
}

/// Adds the frame of an address, after those of the functions that were inlined there.
static struct stint_error *add_frames(struct stint_reader *reader, uint16_t mode, uint64_t address, bool at_return)
{
	struct place place = window_place(reader->window, &reader->seen, mode, address);
	const struct symbol *symbol = place_symbol(&place);
	if (!reader->frames.count)
		TRY(shortfall_count(&reader->shortfall, place.binary, mode, symbol, 1));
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

static struct stint_error *name_stack(struct stint_reader *reader)
{
	const struct observation *seen = &reader->seen;
	struct words chain = seen->sample.chain;
	if (has_chains(&seen->format->attr) || seen->format->is_wait)
		TRY(unwinder_complete_and_mend(&reader->unwinder, window_setting(reader->window, seen), &chain));
	reader->frames.count = 0;
	struct chain_walk walk = chain_walk(is_broken(chain) ? (struct words){ 0 } : chain);
	for (uint64_t address; chain_next(&walk, &address);)
		TRY(add_frames(reader, walk.mode, address, chain_at_return(&walk, seen->format)));
	if (!reader->frames.count)
		TRY(add_frames(reader, seen->sample.mode, seen->sample.ip, false));
	for (size_t i = 1; i < reader->frames.count; i++)
		reader->frames.items[i - 1].caller = &reader->frames.items[i];
	return NULL;
}

static struct stint_error *next_window(struct stint_reader *reader)
{
	TRY(stream_next(reader->stream, &reader->window));
	reader->next_entry = 0;
	reader->seen = (struct observation){ 0 };
	reader->has_ended = !reader->window;
	if (reader->window)
		return NULL;
	census_note_losses(stream_census(reader->stream), &reader->relay.notes);
	stack_ends_add(&reader->shortfall.stacks, &reader->unwinder.ends);
	return shortfall_note(&reader->shortfall, &reader->relay.notes);
}

static struct stint_error *find_sample(struct stint_reader *reader)
{
	while (!reader->has_ended) {
		if (!reader->window || reader->next_entry == reader->window->entries.count)
			TRY(next_window(reader));
		else if (!window_observe(reader->window, reader->next_entry++, &reader->seen))
			reader->shortfall.damaged++;
		else if (record_type(reader->seen.sample.record) == PERF_RECORD_SAMPLE)
			return name_stack(reader);
	}
	return NULL;
}

struct stint_error *stint_reader_next(struct stint_reader *reader, const struct stint_sample **sample)
{
	*sample = NULL;
	if (reader->has_failed)
		return error_new(STINT_ERROR_USAGE, "the reader of %s has failed already", reader->path);
	struct stint_error *error = find_sample(reader);
	reader->has_failed = error;
	if (error || reader->has_ended)
		return error;
	const struct observation *seen = &reader->seen;
	reader->sample = (struct stint_sample){
		.leaf = reader->frames.items,
		.event = reader->window->recording->events.items[seen->entry->event].name,
		.thread_name = seen->task.comm,
		.time_ns = seen->sample.time,
		.period = seen->sample.period,
		.pid = seen->sample.pid,
		.tid = seen->sample.tid,
		.cpu = seen->sample.cpu,
	};
	*sample = &reader->sample;
	return NULL;
}

void stint_reader_close(struct stint_reader *reader)
{
	stint_reader_drop(&reader);
}
