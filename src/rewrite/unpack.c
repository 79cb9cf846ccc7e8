#include "rewrite/unpack.h"

#include "binary/elf/file_id.h"
#include "binary/find/cache.h"
#include "binary/find/kept.h"
#include "perfdata/archive.h"
#include "perfdata/destination.h"
#include "perfdata/ownership.h"
#include "perfdata/reader.h"
#include "perfdata/recognise.h"
#include "rewrite/distinct.h"

#include <stdio.h>

struct unpacking {
	const struct unpack_options *options;
	const struct recording *recording;
	size_t files, unvouched;
};

/// KIND/OWNER/LEAF. No part can hold a dot or a slash, so the name cannot leave a folder.
struct member_name {
	char kind[16], owner[48], leaf[32];
};

static bool split_name(const char *name, struct member_name *parts)
{
	int end = 0;
	sscanf(name, "%15[a-z-]/%47[0-9a-f-]/%31[0-9a-z-]%n", parts->kind, parts->owner, parts->leaf, &end);
	return end && !name[end];
}

/// perf's layout has a path for each build. The recording's is taken if it leads into none of the cache's own folders.
static const char *path_of_build(const struct recording *recording, const struct build_id *id)
{
	FOR_EACH(entry, &recording->build_ids) {
		const char *path = entry->path;
		bool is_plain = *path == '/' ? !strstr(path, "/.") : *path == '[' && !strchr(path, '/');
		if (build_id_equal(&entry->id, id) && is_plain && strlen(path) <= NAME_MAX)
			return path;
	}
	return "/unpacked";
}

static struct stint_error *add_build(struct unpacking *unpacking, const struct tar_member *member,
				     const struct build_id *id)
{
	struct file_part part;
	OWNED(elf_file) elf = NULL;
	TRY(tar_open_member(unpacking->recording->archive, member, &part));
	TRY(elf_file_adopt_part(part, member->name, &elf));
	if (!elf->build_id.size || !build_id_equal(id, &elf->build_id))
		return error_new(STINT_ERROR_DAMAGED, "%s is of another build", member->name);
	return cache_add_member(unpacking->options->cache, elf, path_of_build(unpacking->recording, id));
}

static struct stint_error *add_other(struct unpacking *unpacking, const struct tar_member *member)
{
	SCOPED(file_part) part = NO_PART;
	TRY(tar_open_member(unpacking->recording->archive, member, &part));
	return cache_keep_member(unpacking->options->cache, member->name, &part);
}

static bool is_program_leaf(const char *leaf)
{
	for (size_t i = 0; i < COUNT_OF(kept_debug_files); i++)
		if (!strcmp(leaf, kept_debug_files[i].leaf))
			return true;
	return !strcmp(leaf, KEPT_RUNTIME);
}

static bool is_doubted(const struct tar *archive, const struct member_name *name)
{
	char doubt[sizeof(*name)];
	snprintf(doubt, sizeof(doubt), "%s/%s/" KEPT_DOUBT, name->kind, name->owner);
	return tar_find(archive, doubt);
}

static struct stint_error *add_member(struct unpacking *unpacking, const struct tar_member *member)
{
	struct member_name name;
	struct build_id id;
	if (member->cut || !split_name(member->name, &name) || !strcmp(name.leaf, KEPT_DOUBT))
		return NULL;
	bool is_build = !strcmp(name.kind, "build-id") && build_id_parse(name.owner, &id);
	bool is_jit = !strcmp(name.kind, "jit"), is_file = !strcmp(name.kind, "file");
	if (!is_build && !is_jit && !is_file && strcmp(name.kind, "unit") != 0)
		return NULL;
	// Without a token of the recorder's, it would name the code of any recording's process with that pid.
	bool is_anyones = is_jit && strlen(strchrnul(name.owner, '-')) <= strlen("-3fffff");
	// The cache holds no warnings, so from there doubtful names would pass for sure ones.
	bool has_own_id = is_build && is_program_leaf(name.leaf);
	bool is_left_out = is_anyones || (!has_own_id && is_doubted(unpacking->recording->archive, &name));
	unpacking->unvouched += is_left_out || is_file;
	if (is_left_out)
		return NULL;
	OWNED(stint_error) error = has_own_id ? add_build(unpacking, member, &id) : add_other(unpacking, member);
	if (cache_is_at_fault(error))
		return TAKE(error);
	if (error)
		note(unpacking->options->notes, NOTE_DAMAGE, "left out a file: %s", stint_error_message(error));
	unpacking->files += !error;
	return NULL;
}

static struct stint_error *copy_member(const struct tar *archive, const char *name, int fd, const char *path)
{
	SCOPED(file_part) part = NO_PART;
	TRY(tar_open_member(archive, tar_find(archive, name), &part));
	return file_part_copy(&part, archive->path, fd, path);
}

/// Its files are numbered anew, in the order in which they are read.
static struct stint_error *write_recording(const struct recording *recording, struct destination *output)
{
	TRY(copy_member(recording->archive, ARCHIVE_RECORDING, output->file.fd, output->file.path));
	for (size_t i = 1; i < recording->files.count; i++) {
		AUTO_CLOSE int fd = -1;
		TRY(destination_add_part(output, i - 1, &fd));
		TRY(copy_member(recording->archive, recording->files.items[i], fd, output->file.path));
	}
	return NULL;
}

/// A recorder moves an older recording aside, and deletes the one before that. Here nothing is worth it.
static struct stint_error *require_free(const char *output)
{
	struct stat status;
	if (!strcmp(output, "-") || stat(output, &status) || (!S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode)) ||
	    recognise(output) == OCCUPANT_EMPTY_FILE)
		return NULL;
	return error_cure(error_new(STINT_ERROR_USAGE, "%s is there already", output), "Choose another name with -o.");
}

struct stint_error *archive_unpack(const struct unpack_options *options, size_t *files)
{
	TRY(require_distinct(options->archive, options->output));
	OWNED(reader) reader = NULL;
	struct stint_error *error = reader_open(&(struct reader_options){ options->archive, options->notes }, &reader);
	if (error && strstr(options->archive, ".tar.bz2") && stint_error_code(error) == STINT_ERROR_DAMAGED)
		return error_cure(error, "If perf made it, unpack it with `tar xf FILE -C ~/.debug`.");
	if (error && stint_error_code(error) == STINT_ERROR_NOT_FOUND)
		return error_cure(error, "Name a file that `stint archive` made.");
	TRY(error);
	const struct recording *recording = reader_recording(reader);
	TRY(check_opened_owner(recording, options->any_owner));
	if (!recording->archive)
		return error_cure(error_new(STINT_ERROR_USAGE, "%s is a recording, and no archive", recording->path),
				  "Leave out --unpack to make one.");
	TRY(require_free(options->output));
	SCOPED(destination) output = NO_DESTINATION;
	TRY(destination_open(&(struct output_request){ options->output, OUTPUT_RECORDING,
						       .directory = recording->files.count > 1,
						       .notes = options->notes },
			     &output));
	if (isatty(output.file.fd))
		return error_cure(error_new(STINT_ERROR_USAGE, "%s is a terminal", output.file.path),
				  "Name a file with -o.");
	TRY(write_recording(recording, &output));
	cache_close_what_is_private(options->cache);
	struct unpacking unpacking = { options, recording };
	FOR_EACH(member, recording->archive)
		TRY(add_member(&unpacking, member));
	if (unpacking.unvouched)
		note(options->notes, NOTE_INFO,
		     "no build id ties %zu of the files to the recording. If names are missing, give -i the archive "
		     "itself.",
		     unpacking.unvouched);
	*files = unpacking.files;
	TRY(require_free(options->output));
	return destination_publish(&output);
}
