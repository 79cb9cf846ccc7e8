#include "rewrite/jit_mappings.h"

#include "binary/jit/jit_elf.h"
#include "binary/jit/jit_images.h"
#include "binary/jit/runtimes.h"
#include "perfdata/destination.h"
#include "perfdata/encode.h"

#include <fcntl.h>
#include <sys/mman.h>

/// The mappings of one dump.
struct mapper {
	struct jit_mappings *mappings;
	struct additions *additions;
	const struct jits *jits;
	const struct generated *generated;
};

static struct stint_error *store_image(void *context, const char *path, const struct text *contents)
{
	struct jit_mappings *mappings = ((struct mapper *)context)->mappings;
	TRY(jit_mappings_check_interrupt(mappings));
	bool is_new = faccessat(AT_FDCWD, path, F_OK, AT_SYMLINK_NOFOLLOW);
	SCOPED(destination) image = NO_DESTINATION;
	// As private as the recording that names it.
	struct stint_error *error =
		destination_open(&(struct output_request){ path, .ignores_links = true, .most_mode = 0600 }, &image);
	if (error)
		return error_cure(error, "Move it away, or read the recording with stint, which needs no --jit.");
	TRY(destination_write(&image, contents->items, contents->count));
	TRY(destination_publish(&image));
	if (is_new)
		TRY_ALLOC(VECTOR_APPEND(&mappings->created, path, strlen(path) + 1));
	return NULL;
}

static struct stint_error *add_mapping(void *context, const struct jit_image *image)
{
	const struct mapper *mapper = context;
	int32_t pid = binary_identity(mapper->generated->nameless.binary)->jit.pid;
	uint64_t time = MAX(jits_recorded_time(mapper->jits, mapper->generated, image->time), 1);
	struct dumped_process *process = SET_ADD(mapper->mappings, pid);
	TRY_ALLOC(process);
	process->time = process->time ? MIN(process->time, time) : time;

	struct text *out = &mapper->additions->bytes;
	const struct mmap_record mmap = {
		pid,
		pid,
		image->address,
		image->length,
		JIT_ELF_CODE_OFFSET,
		.build_id = image->id,
		.protection = PROT_READ | PROT_EXEC,
		.flags = MAP_PRIVATE,
		.path = image->path,
	};
	size_t start = encode_mmap_begin(out, PERF_RECORD_MISC_USER, &mmap);
	encode_trailer(out, &mapper->jits->recording->events.items->attr,
		       (struct trailer_values){ pid, pid, .time = time });
	encode_record_end(out, start);
	return additions_list(mapper->additions, start, time);
}

static struct stint_error *require_times(const struct jits *jits)
{
	FOR_EACH(generated, &jits->dumps)
		if ((*generated)->untimed && (*generated)->dump->count)
			return error_cure(
				error_new(STINT_ERROR_USAGE,
					  "the recording has no clock data that ties its times to those in %s",
					  binary_identity((*generated)->nameless.binary)->jit.dump),
				"Record %s.", (*generated)->dump->in_cycles ? "without -k" : "with -k mono");
	return NULL;
}

struct stint_error *jit_mappings_prepare(struct jit_mappings *mappings, struct stream *stream,
					 struct additions *additions, const struct notes *notes)
{
	TRY(stream_skip_to_end(stream));
	const struct jits *jits = &stream_timeline(stream)->catalogue.jits;
	TRY(require_times(jits));
	if (!jits->dumps.count)
		note(notes, NOTE_WARNING,
		     "no process mapped a jitdump, so --jit changes nothing. Have the runtime write one, as node's "
		     "--perf-prof does.");
	mappings->held = hold_signals();
	mappings->holds = true;
	FOR_EACH(generated, &jits->dumps) {
		struct mapper mapper = { mappings, additions, jits, *generated };
		OWNED(stint_error) error =
			jit_images_write((*generated)->nameless.binary, store_image, add_mapping, &mapper);
		// One process that lost its dump need not cost the others their names.
		if (error && !(*generated)->dump->count && jits->dumps.count > 1)
			note(notes, NOTE_WARNING, "%s", stint_error_message(error));
		else
			TRY(TAKE(error));
	}
	return NULL;
}

struct stint_error *jit_mappings_check_interrupt(const struct jit_mappings *mappings)
{
	return mappings->holds && mappings->interrupt_is_held() ? error_new(STINT_ERROR_CLOSED, "interrupted") : NULL;
}

void jit_mappings_keep(struct jit_mappings *mappings)
{
	mappings->created.count = 0;
	if (mappings->holds)
		held_signals_release(&mappings->held);
	mappings->holds = false;
}

bool jit_mappings_replace(const struct jit_mappings *mappings, const struct record *record)
{
	struct mmap_record mmap;
	if (!mappings->count || (record->type != PERF_RECORD_MMAP && record->type != PERF_RECORD_MMAP2) ||
	    record_mode(record->bytes) != PERF_RECORD_MISC_USER || !decode_mmap(record->bytes, &mmap))
		return false;
	const struct dumped_process *process = SET_FIND(mappings, mmap.pid);
	return process && record->time >= process->time && is_generated_code(mmap.path, mmap.protection, mmap.flags);
}

void jit_mappings_release(struct jit_mappings *mappings)
{
	const struct text *created = &mappings->created;
	for (size_t at = 0; at < created->count; at += strlen(created->items + at) + 1)
		unlink(created->items + at);
	jit_mappings_keep(mappings);
	text_release(&mappings->created);
	SET_RELEASE(mappings);
}
