#include "rewrite/archive.h"

#include "base/file.h"
#include "base/squeeze.h"
#include "binary/elf/file_id.h"
#include "binary/find/baggage.h"
#include "binary/lines.h"
#include "perfdata/archive.h"
#include "perfdata/destination.h"
#include "perfdata/ownership.h"
#include "rewrite/distinct.h"
#include "rewrite/hits.h"
#include "rewrite/spool.h"

#include <ctype.h>
#include <stdio.h>

enum {
	MOST_WARNINGS = 10,
	/// Members take whole blocks, so a smaller one would gain little.
	LEAST_SQUEEZED_BYTES = 4 * TAR_BLOCK,
};

struct archiving {
	const struct notes *notes;
	struct archive_summary *summary;
	struct destination output;
	const struct archive_options *options;
	struct spool spool;
	/// Temporary files, for a member that is in memory and for a frame, whose size must come before it.
	int plain_fd, frame_fd;
	SET(struct { struct build_id key; }) excluded;
	uint64_t modified_seconds;
	struct strings names;
};

static void archiving_release(struct archiving *archiving)
{
	destination_release(&archiving->output);
	spool_release(&archiving->spool);
	auto_close(&archiving->plain_fd);
	auto_close(&archiving->frame_fd);
	SET_RELEASE(&archiving->excluded);
	strings_release(&archiving->names);
}

/// Makes the item its own frame, if that is worth while and a reader would take it.
static struct stint_error *squeeze_item(struct archiving *archiving, struct baggage_item *item)
{
	struct file_part plain = item->part;
	if (plain.fd < 0) {
		TRY(archiving->plain_fd < 0 ? file_open_temporary("the archive", &archiving->plain_fd) : NULL);
		plain = (struct file_part){ archiving->plain_fd, 0, item->size };
		TRY(file_write_at(plain.fd, 0, item->bytes, item->size, "a temporary file"));
	}
	TRY(archiving->frame_fd < 0 ? file_open_temporary("the archive", &archiving->frame_fd) : NULL);
	struct file_part frame = { archiving->frame_fd };
	TRY(squeeze_part(&plain, item->path, archiving->options->level, frame.fd, &frame.size));
	if (frame.size > plain.size - plain.size / 16 || plain.size > squeezed_room(frame.size))
		return NULL;
	item->part = frame;
	size_t length = strlen(item->name.text);
	snprintf(item->name.text + length, sizeof(item->name.text) - length, TAR_SQUEEZED_SUFFIX);
	return NULL;
}

static uint64_t size_of(const struct baggage_item *item)
{
	return item->part.fd >= 0 ? item->part.size : item->size;
}

static struct stint_error *put_member(struct archiving *archiving, struct baggage_item item)
{
	int fd = archiving->output.file.fd;
	const char *path = archiving->output.file.path;
	struct stat status;
	if (item.part.fd >= 0 && !fstat(item.part.fd, &status))
		TRY(require_distinct_file(&status, item.path, archiving->options->output));
	OWNED(stint_error) error = archiving->options->level && size_of(&item) >= LEAST_SQUEEZED_BYTES
					   ? squeeze_item(archiving, &item)
					   : NULL;
	if (error)
		return stint_error_code(error) == STINT_ERROR_DAMAGED
			       ? TAKE(error)
			       : error_cure(TAKE(error), "Make room in /tmp, or give -z 0.");
	const struct tar_member member = { item.name.text, .size = size_of(&item),
					   .modified_seconds = archiving->modified_seconds };
	TRY(tar_write_header(fd, path, &member));
	TRY(item.part.fd >= 0 ? file_part_copy(&item.part, item.path, fd, path)
			      : file_write(fd, item.bytes, item.size, path));
	archiving->summary->bytes += TAR_BLOCK + ALIGN_UP(member.size, TAR_BLOCK);
	return tar_write_padding(fd, path, member.size);
}

static struct stint_error *put_recording(struct archiving *archiving, const struct recording *recording)
{
	char version[16];
	size_t length = snprintf(version, sizeof(version), "%d\n",
				 archiving->options->level ? ARCHIVE_VERSION : ARCHIVE_PLAIN_VERSION);
	TRY(put_member(archiving, (struct baggage_item){ { ARCHIVE_MARK }, "", NO_PART, version, length }));
	FOR_EACH(path, &recording->files) {
		SCOPED(file_part) part = NO_PART;
		TRY(file_part_open(*path, &part));
		// It is opened a second time here, and a new recording may have taken its name since the first.
		if (path == recording->files.items && file_birth_ns(part.fd, "") != recording->born_ns)
			return error_new(STINT_ERROR_DAMAGED, "%s was replaced while it was being archived", *path);
		struct baggage_item item = { .path = *path, .part = part };
		snprintf(item.name.text, sizeof(item.name.text), ARCHIVE_RECORDING "%s",
			 path == recording->files.items ? "" : basename(*path) + strlen("data"));
		TRY(put_member(archiving, item));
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
	return put_member(archiving, *item);
}

/// A line is as `buildid-list` prints it: an id, and then anything. One that begins with a path has no id.
static struct stint_error *exclude_line(void *context, struct line line)
{
	struct archiving *archiving = context;
	char word[BUILD_ID_TEXT_SIZE + 1] = { 0 };
	for (size_t i = 0; i < sizeof(word) - 1 && line.at + i < line.end && !is_blank(line.at[i]); i++)
		word[i] = (char)tolower((uint8_t)line.at[i]);
	if (*word == '/' || *word == '[' || *word == '#')
		return NULL;
	struct build_id id;
	if (!build_id_parse(word, &id))
		return error_cure(error_new(STINT_ERROR_USAGE, "%s has '%s', which is no build id",
					    archiving->options->excluded, word),
				  "Give one id a line, as `stint buildid-list` prints them.");
	id.size = 0;
	return SET_ADD(&archiving->excluded, id) ? NULL : error_no_memory();
}

/// Sizes are left out, as build_id_equal() leaves them.
static bool is_excluded(const struct archiving *archiving, struct build_id id)
{
	return id.size && (id.size = 0, SET_FIND(&archiving->excluded, id));
}

static struct stint_error *put_binaries(struct archiving *archiving, const struct hit_binaries *hits)
{
	size_t missing = 0;
	FOR_EACH(hit, hits) {
		if (is_excluded(archiving, binary_identity(hit->key)->build_id))
			continue;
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
	input.search.ignores_carried = true;
	any_owner |= !strcmp(input.path, "-");
	TRY(require_distinct(input.path, archiving->options->output));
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

struct stint_error *archive_write(const struct archive_options *options, struct archive_summary *summary)
{
	SCOPED(archiving) archiving = { options->input.notes, summary, NO_DESTINATION, options, NO_SPOOL, -1, -1 };
	TRY(options->excluded ? lines_read(options->excluded, NULL, exclude_line, &archiving) : NULL);
	OWNED(stream) stream = NULL;
	TRY(open_input(&archiving, options->input, options->any_owner, &stream));
	TRY(destination_open(&(struct output_request){ options->output, OUTPUT_ARCHIVE, .notes = archiving.notes },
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
