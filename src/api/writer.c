// Writing: the caller's samples as records, which need no file beside them to be named (perfdata/named_frames.h).
#include "perfdata/writer.h"

#include "api/caller.h"
#include "base/words.h"
#include "binary/elf/file_id.h"
#include "kernel/machine_features.h"
#include "perfdata/encode.h"
#include "perfdata/named_frames.h"

#include <inttypes.h>
#include <limits.h>
#include <sys/mman.h>

enum {
	/// With a marker before each, so many frames still fit a record.
	MOST_FRAMES = 4000,
	MOST_NAME_BYTES = 4000,
	SAMPLES_PER_ROUND = 4096,
	EVENT_ID = 1,
};

struct written_thread {
	struct {
		int32_t pid, tid;
	} key;
	const char *name;
};

struct stint_writer {
	struct writer *file;
	struct perf_event_attr attr;
	struct strings names;
	/// By their interned names. A function's position gives its address.
	SET(struct written_function { const char *key; }) functions;
	SET(struct written_thread) threads;
	uint64_t samples, first_time, last_time;
	struct text records, chain;
	/// The first failure to write, after which the file takes no more. It is kept for the close.
	struct stint_error *failure;
};

static void stint_writer_free(struct stint_writer *writer)
{
	writer_drop(&writer->file);
	strings_release(&writer->names);
	SET_RELEASE(&writer->functions);
	SET_RELEASE(&writer->threads);
	text_release(&writer->records);
	text_release(&writer->chain);
	stint_error_free(writer->failure);
	free(writer);
}
DEFINE_OWNED(stint_writer)

static struct stint_error *check_name(const char *name, const char *of_what)
{
	if (!*name)
		return error_new(STINT_ERROR_USAGE, "the name of %s is empty", of_what);
	if (strnlen(name, MOST_NAME_BYTES + 1) > MOST_NAME_BYTES)
		return error_new(STINT_ERROR_LIMIT, "the name of %s has over %d bytes", of_what, MOST_NAME_BYTES);
	return NULL;
}

/// EVENT may have modifiers or terms.
static bool is_called(const char *event, const char *name)
{
	return strcspn(event, ":/") == strlen(name) && starts_with(event, name);
}

static struct perf_event_attr attr_for(const char *event)
{
	bool task_clock = is_called(event, "task-clock"), clock = task_clock || is_called(event, "cpu-clock");
	return (struct perf_event_attr){
		.type = clock ? PERF_TYPE_SOFTWARE : PERF_TYPE_RAW,
		.config = task_clock ? PERF_COUNT_SW_TASK_CLOCK : 0,
		.sample_period = 1,
		.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_PERIOD |
			       PERF_SAMPLE_CALLCHAIN,
		// The real kernel is not in it. Without this, perf warns that it cannot name the frames that it names.
		.exclude_kernel = 1,
		.sample_id_all = 1,
		.mmap = 1,
		.mmap2 = 1,
		.comm = 1,
		.ksymbol = 1,
	};
}

static struct stint_error *begin(struct stint_writer *writer, const char *event)
{
	writer->attr = attr_for(event);
	const uint64_t id = EVENT_ID;
	const struct written_event listed = { &writer->attr, sizeof(writer->attr), event, &id, 1 };
	TRY(writer_begin(writer->file, &listed, 1, NULL));
	TRY(write_machine_features(writer->file, NULL));
	// A file that is never completed has no features to name its event.
	encode_event_update(&writer->records, EVENT_UPDATE_NAME, id, event, strlen(event) + 1);
	TRY(writer_append_text(writer->file, &writer->records));
	TRY(writer_flush(writer->file));
	return writer_publish(writer->file);
}

struct stint_error *stint_writer_open(const char *path, const struct stint_writer_options *given,
				      struct stint_writer **out)
{
	*out = NULL;
	TRY(require_given(path, "the path"));
	struct stint_writer_options options;
	TRY(TAKE_SIZED(given, &options));
	const char *event = options.event ? options.event : "cpu-clock";
	TRY(check_name(event, "the event"));
	OWNED(stint_writer) writer = calloc(1, sizeof(*writer));
	TRY_ALLOC(writer);
	TRY(writer_open(path, WRITE_AS_FITS, &writer->file));
	TRY(begin(writer, event));
	*out = TAKE(writer);
	return NULL;
}

static void end_side_band(struct stint_writer *writer, size_t start, int32_t pid, int32_t tid)
{
	encode_trailer(&writer->records, &writer->attr, (struct trailer_values){ pid, tid, .time = writer->last_time });
	encode_record_end(&writer->records, start);
}

static struct stint_error *copy_of_failure(const struct stint_writer *writer)
{
	return writer->failure ? error_copy(writer->failure) : NULL;
}

struct stint_error *stint_writer_add_mapping(struct stint_writer *writer, const struct stint_mapping *given)
{
	TRY(copy_of_failure(writer));
	struct stint_mapping mapping;
	TRY(TAKE_SIZED(given, &mapping));
	if (!mapping.path || *mapping.path != '/' || strnlen(mapping.path, PATH_MAX) == PATH_MAX)
		return error_new(STINT_ERROR_USAGE, "a mapping needs an absolute path of under %d bytes", PATH_MAX);
	if (!mapping.length || mapping.length > UINT64_MAX - mapping.address)
		return error_new(STINT_ERROR_USAGE, "%s cannot be mapped for %#" PRIx64 " bytes at %#" PRIx64,
				 mapping.path, mapping.length, mapping.address);
	struct mmap_record mmap = {
		mapping.pid,	      mapping.pid,	    mapping.address,
		mapping.length,	      mapping.file_offset,  .protection = PROT_READ | PROT_EXEC,
		.flags = MAP_PRIVATE, .path = mapping.path,
	};
	// The file may be on another machine.
	stint_error_free(build_id_of_path(mapping.path, &mmap.build_id));
	end_side_band(writer, encode_mmap_begin(&writer->records, PERF_RECORD_MISC_USER, &mmap), mmap.pid, mmap.tid);
	writer->failure = writer_append_text(writer->file, &writer->records);
	return copy_of_failure(writer);
}

static const char *function_at(const struct stint_new_sample *sample, size_t index)
{
	return sample->functions ? sample->functions[index] : NULL;
}

static struct stint_error *check_sample(const struct stint_writer *writer, const struct stint_new_sample *sample)
{
	if (!sample->depth || sample->depth > MOST_FRAMES)
		return error_new(sample->depth ? STINT_ERROR_LIMIT : STINT_ERROR_USAGE,
				 "a sample has from 1 to %d frames, not %zu", MOST_FRAMES, sample->depth);
	if (sample->time_ns < writer->last_time)
		return error_cure(error_new(STINT_ERROR_USAGE, "a sample at %" PRIu64 " ns follows one at %" PRIu64,
					    sample->time_ns, writer->last_time),
				  "Sort the samples by time.");
	for (size_t i = 0; i < sample->depth; i++) {
		if (function_at(sample, i))
			TRY(check_name(function_at(sample, i), "a function"));
		else if (!sample->addresses || sample->addresses[i] >= (uint64_t)PERF_CONTEXT_MAX)
			return error_new(STINT_ERROR_USAGE, "frame %zu has neither a function nor a possible address",
					 i);
	}
	return sample->thread_name ? check_name(sample->thread_name, "a thread") : NULL;
}

static struct stint_error *name_thread(struct stint_writer *writer, const struct stint_new_sample *sample)
{
	const char *name = strings_intern(&writer->names, sample->thread_name, strlen(sample->thread_name));
	struct written_thread *thread = SET_ADD(&writer->threads, { sample->pid, sample->tid });
	TRY_ALLOC(name && thread);
	if (thread->name == name)
		return NULL;
	thread->name = name;
	size_t start = encode_comm_begin(&writer->records, sample->pid, sample->tid, name);
	end_side_band(writer, start, sample->pid, sample->tid);
	return NULL;
}

/// Announces the function if it is new.
static struct stint_error *address_of(struct stint_writer *writer, const char *name, uint64_t *address)
{
	size_t known = writer->functions.count;
	const char *key = strings_intern(&writer->names, name, strlen(name));
	const struct written_function *function = key ? SET_ADD(&writer->functions, key) : NULL;
	TRY_ALLOC(function);
	*address = FIRST_NAMED_ADDRESS + (function - writer->functions.items) * BYTES_PER_NAMED_FUNCTION;
	if (writer->functions.count == known)
		return NULL;
	struct text *out = &writer->records;
	size_t start = encode_record_begin(out, PERF_RECORD_KSYMBOL, 0);
	encode_u64(out, *address);
	encode_u32(out, BYTES_PER_NAMED_FUNCTION);
	const uint16_t kind_and_flags[] = { PERF_RECORD_KSYMBOL_TYPE_OOL, 0 };
	text_bytes(out, kind_and_flags, sizeof(kind_and_flags));
	encode_padded_string(out, name);
	end_side_band(writer, start, -1, -1);
	return NULL;
}

static struct stint_error *encode_chain(struct stint_writer *writer, const struct stint_new_sample *sample)
{
	writer->chain.count = 0;
	for (size_t i = 0; i < sample->depth; i++) {
		const char *function = function_at(sample, i);
		bool begins_context = !i || !function != !function_at(sample, i - 1);
		if (begins_context)
			encode_u64(&writer->chain, function ? PERF_CONTEXT_KERNEL : PERF_CONTEXT_USER);
		uint64_t address = function ? 0 : sample->addresses[i];
		if (function)
			TRY(address_of(writer, function, &address));
		// Readers take the first address of a context as exact, so a caller's must lie in its call.
		else if (begins_context && i && address)
			address--;
		encode_u64(&writer->chain, address);
	}
	return writer->chain.failed ? error_no_memory() : NULL;
}

static struct stint_error *write_sample(struct stint_writer *writer, const struct stint_new_sample *sample)
{
	writer->last_time = sample->time_ns;
	if (!writer->samples++)
		writer->first_time = sample->time_ns;
	if (sample->thread_name)
		TRY(name_thread(writer, sample));
	TRY(encode_chain(writer, sample));
	struct text *out = &writer->records;
	size_t start = encode_record_begin(out, PERF_RECORD_SAMPLE,
					   function_at(sample, 0) ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER);
	encode_u64(out, load_u64(writer->chain.items + sizeof(uint64_t)));
	encode_u32(out, sample->pid);
	encode_u32(out, sample->tid);
	encode_u64(out, sample->time_ns);
	encode_u64(out, sample->period);
	encode_u64(out, writer->chain.count / sizeof(uint64_t));
	text_bytes(out, writer->chain.items, writer->chain.count);
	encode_record_end(out, start);
	// Rounds let a reader go on without holding the whole file.
	if (writer->samples % SAMPLES_PER_ROUND == 0)
		encode_record_end(out, encode_record_begin(out, RECORD_FINISHED_ROUND, 0));
	return writer_append_text(writer->file, out);
}

struct stint_error *stint_writer_add_sample(struct stint_writer *writer, const struct stint_new_sample *given)
{
	TRY(copy_of_failure(writer));
	struct stint_new_sample sample;
	TRY(TAKE_SIZED(given, &sample));
	TRY(check_sample(writer, &sample));
	sample.tid = sample.tid ? sample.tid : sample.pid;
	sample.period = MAX(sample.period, 1);
	writer->failure = write_sample(writer, &sample);
	return copy_of_failure(writer);
}

struct stint_error *stint_writer_close(struct stint_writer *closing)
{
	OWNED(stint_writer) writer = closing;
	if (!writer)
		return NULL;
	TRY(TAKE(writer->failure));
	const uint64_t times[] = { writer->first_time, writer->last_time };
	if (!writer_is_pipe(writer->file))
		TRY(writer_feature(writer->file, FEATURE_SAMPLE_TIME, times, sizeof(times)));
	return writer_finish(writer->file);
}
