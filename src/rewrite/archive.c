#include "rewrite/archive.h"

#include "base/file.h"
#include "binary/find/baggage.h"
#include "perfdata/archive.h"
#include "perfdata/destination.h"
#include "perfdata/ownership.h"
#include "rewrite/distinct.h"
#include "rewrite/hits.h"
#include "rewrite/spool.h"

#include <stdio.h>

enum {
	MOST_WARNINGS = 10,
};

struct archiving {
	const struct notes *notes;
	struct archive_summary *summary;
	struct destination output;
	/// As it was given.
	const char *output_path;
	struct spool spool;
	uint64_t modified_seconds;
	struct strings names;
};

static void archiving_release(struct archiving *archiving)
{
	destination_release(&archiving->output);
	spool_release(&archiving->spool);
	strings_release(&archiving->names);
}

static struct stint_error *put_member(struct archiving *archiving, const struct baggage_item *item)
{
	int fd = archiving->output.file.fd;
	const char *path = archiving->output.file.path;
	bool is_file = item->part.fd >= 0;
	struct stat status;
	if (is_file && !fstat(item->part.fd, &status))
		TRY(require_distinct_file(&status, item->path, archiving->output_path));
	const struct tar_member member = { item->name.text, .size = is_file ? item->part.size : item->size,
					   .modified_seconds = archiving->modified_seconds };
	TRY(tar_write_header(fd, path, &member));
	TRY(is_file ? file_part_copy(&item->part, item->path, fd, path)
		    : file_write(fd, item->bytes, item->size, path));
	archiving->summary->bytes += TAR_BLOCK + ALIGN_UP(member.size, TAR_BLOCK);
	return tar_write_padding(fd, path, member.size);
}

static struct stint_error *put_recording(struct archiving *archiving, const struct recording *recording)
{
	char version[16];
	size_t length = snprintf(version, sizeof(version), "%d\n", ARCHIVE_VERSION);
	TRY(put_member(archiving, &(struct baggage_item){ { ARCHIVE_MARK }, "", NO_PART, version, length }));
	FOR_EACH(path, &recording->files) {
		SCOPED(file_part) part = NO_PART;
		TRY(file_part_open(*path, &part));
		// It is opened a second time here, and a new recording may have taken its name since the first.
		if (path == recording->files.items && file_birth_ns(part.fd, "") != recording->born_ns)
			return error_new(STINT_ERROR_DAMAGED, "%s was replaced while it was being archived", *path);
		struct baggage_item item = { .path = *path, .part = part };
		snprintf(item.name.text, sizeof(item.name.text), ARCHIVE_RECORDING "%s",
			 path == recording->files.items ? "" : basename(*path) + strlen("data"));
		TRY(put_member(archiving, &item));
	}
	return NULL;
}

static struct stint_error *take_item(void *context, const struct baggage_item *item)
{
	struct archiving *archiving = context;
	size_t known = archiving->names.count;
	TRY_ALLOC(strings_intern(&archiving->names, item->name.text, strlen(item->name.text)));
	if (archiving->names.count == known)
		return NULL;
	note(archiving->notes, NOTE_DETAIL, "%s is %s", item->name.text, item->path);
	archiving->summary->files++;
	return put_member(archiving, item);
}

static struct stint_error *put_binaries(struct archiving *archiving, const struct hit_binaries *hits)
{
	size_t missing = 0;
	FOR_EACH(hit, hits) {
		bool found;
		TRY(binary_baggage(hit->key, &(struct baggage_taker){ take_item, archiving }, &found));
		struct binary_trouble trouble = binary_trouble(hit->key);
		if (!found && hit->ran && trouble.cause)
			note(archiving->notes, ++missing > MOST_WARNINGS ? NOTE_DETAIL : NOTE_WARNING,
			     "%s is not in the archive: %s.%s%s", binary_identity(hit->key)->path, trouble.cause,
			     trouble.cure ? " " : "", trouble.cure ? trouble.cure : "");
	}
	if (missing > MOST_WARNINGS)
		note(archiving->notes, NOTE_WARNING, "%zu binaries in all are not in the archive; -v lists them",
		     missing);
	return NULL;
}

static struct stint_error *open_input(struct archiving *archiving, struct stream_options input, bool any_owner,
				      struct stream **stream)
{
	any_owner |= !strcmp(input.path, "-");
	TRY(require_distinct(input.path, archiving->output_path));
	TRY(spool_input(&archiving->spool, &input.path, any_owner));
	TRY(error_within(stream_open(&input, stream), "cannot archive%s", archiving->spool.fd < 0 ? "" : " the pipe"));
	const struct recording *recording = stream_recording(*stream);
	TRY(check_opened_owner(recording, any_owner));
	archiving->modified_seconds = recording->modified_ns / NS_PER_SECOND;
	if (recording->archive)
		return error_cure(error_new(STINT_ERROR_USAGE, "%s is an archive already", recording->path),
				  "Give it to -i of any command that reads a recording.");
	return NULL;
}

struct stint_error *archive_write(const struct stream_options *input, bool any_owner, const char *output,
				  struct archive_summary *summary)
{
	SCOPED(archiving) archiving = { input->notes, summary, NO_DESTINATION, output, NO_SPOOL };
	OWNED(stream) stream = NULL;
	TRY(open_input(&archiving, *input, any_owner, &stream));
	TRY(destination_open(&(struct output_request){ output, OUTPUT_ARCHIVE, .notes = input->notes },
			     &archiving.output));
	if (isatty(archiving.output.file.fd))
		return error_cure(error_new(STINT_ERROR_USAGE, "%s is a terminal", archiving.output.file.path),
				  "Name a file with -o.");
	SCOPED(hit_binaries) hits = { 0 };
	TRY(hit_binaries_find(stream, &hits));
	TRY(put_recording(&archiving, stream_recording(stream)));
	TRY(put_binaries(&archiving, &hits));
	TRY(tar_write_end(archiving.output.file.fd, archiving.output.file.path));
	summary->bytes += 2ULL * TAR_BLOCK;
	return destination_publish(&archiving.output);
}
