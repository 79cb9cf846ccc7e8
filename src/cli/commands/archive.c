#include "rewrite/archive.h"
#include "base/squeeze.h"
#include "base/text.h"
#include "cli/cache_folder.h"
#include "cli/commands.h"
#include "cli/flags/input_flags.h"
#include "rewrite/unpack.h"

struct archive_flags {
	struct input_flags input;
	const char *output, *symfs, *kallsyms, *vmlinux, *excluded;
	unsigned level;
	bool unpack;
	struct guest_files guests;
};

#define FIELD(name) offsetof(struct archive_flags, name)
static const struct flag archive_flag_table[] = {
	{ 'o', "output", VALUE_REQUIRED, parse_text, FIELD(output), "Write this file, or - for a pipe (INPUT.tar)",
	  "FILE" },
	{ 0, "symfs", VALUE_REQUIRED, parse_text, FIELD(symfs), "Look for binaries under this folder", "DIR" },
	{ 0, "kallsyms", VALUE_REQUIRED, parse_text, FIELD(kallsyms), "Name the kernel from this list", "FILE" },
	{ 'k', "vmlinux", VALUE_REQUIRED, parse_text, FIELD(vmlinux), "Name the kernel from this image", "FILE" },
	GUEST_FLAGS(FIELD(guests)),
	{ 0, "all", VALUE_NONE, parse_nothing, 0, "Pack the recording too (always)" },
	{ 'z', "compression-level", VALUE_REQUIRED, parse_unsigned, FIELD(level),
	  "Compress at this level of zstd, up to 22; 0 for none (3)", "N" },
	{ 0, "exclude-buildids", VALUE_REQUIRED, parse_text, FIELD(excluded),
	  "Leave out the builds that this file lists", "FILE" },
	{ 0, "unpack", VALUE_NONE, parse_switch, FIELD(unpack),
	  "Take the recording out of an archive, and add its binaries to the cache" },
	{ 0 },
};

static struct stint_error *pack(const struct archive_flags *flags, const char *path)
{
	SCOPED(text) beside = { 0 };
	text_put(&beside, strcmp(path, "-") != 0 ? path : "perf.data");
	while (beside.count && beside.items[beside.count - 1] == '/')
		beside.count--;
	text_put(&beside, ".tar");
	TRY_ALLOC(!beside.failed);
	const struct archive_options options = {
		{ path,
		  { flags->symfs, flags->kallsyms, flags->vmlinux, cache_folder(), .debuginfod = true,
		    .guests = flags->guests },
		  .notes = input_notes(&flags->input) },
		flags->output ?: text_string(&beside),
		flags->excluded,
		flags->level,
		flags->input.force,
	};
	struct archive_summary summary = { 0 };
	TRY(archive_write(&options, &summary));
	note(options.input.notes, NOTE_INFO, "wrote %.1f MB to %s: the recording and %zu file%s",
	     (double)summary.bytes / (1 << 20), strcmp(options.output, "-") != 0 ? options.output : "standard output",
	     summary.files, plural(summary.files));
	return NULL;
}

static struct stint_error *unpack(const struct archive_flags *flags, const char *path)
{
	if (flags->symfs || flags->kallsyms || flags->vmlinux || flags->excluded ||
	    flags->level != USUAL_SQUEEZE_LEVEL ||
	    memcmp(&flags->guests, &(struct guest_files){ 0 }, sizeof(flags->guests)) != 0)
		return error_cure(error_new(STINT_ERROR_USAGE, "--unpack is given a flag that is for packing"),
				  "Give it only the archive, and -o for the recording's name.");
	const struct unpack_options options = { path, flags->output ?: "perf.data", cache_folder(), flags->input.force,
						input_notes(&flags->input) };
	if (!options.cache)
		return error_cure(error_new(STINT_ERROR_NOT_FOUND, "there is no folder for the cache"),
				  "Set HOME or PERF_BUILDID_DIR.");
	size_t files;
	TRY(archive_unpack(&options, &files));
	note(options.notes, NOTE_INFO, "wrote %s, and %s has its %zu file%s", options.output, options.cache, files,
	     plural(files));
	return NULL;
}

static struct stint_error *command_archive(char **argv, int *status)
{
	struct archive_flags flags = { .level = USUAL_SQUEEZE_LEVEL };
	char **operands;
	TRY(flags_parse(&archive_syntax, argv, &flags, &operands));
	if (*operands && (flags.input.path || operands[1]))
		return error_cure(error_new(STINT_ERROR_USAGE, "an archive holds one recording"),
				  "Name it with -i, and the archive with -o.");
	if (flags.level > MOST_SQUEEZE_LEVEL)
		return error_new(STINT_ERROR_USAGE, "-z takes a level from 0 to %d", MOST_SQUEEZE_LEVEL);
	const char *path = *operands	  ? *operands
			   : flags.unpack ? flags.input.path ?: "perf.data.tar"
					  : input_path(&flags.input);
	TRY(check_owner(path, flags.input.force));
	return (flags.unpack ? unpack : pack)(&flags, path);
}

const struct command_syntax archive_syntax = {
	"archive",
	command_archive,
	.summary = "Pack a recording with its binaries, for another machine",
	.usage = "[FLAGS] [RECORDING]",
	.examples = "stint archive                     # perf.data and binaries, into perf.data.tar\n"
		    "stint report -i perf.data.tar     # on any machine\n"
		    "stint archive --unpack            # perf.data again, for perf too\n",
	.groups = (const struct flag_group[]){ { input_flag_table, FIELD(input) }, { archive_flag_table }, { 0 } },
	.operands = OPERANDS_FILES,
	.everyday = "-i -f -o --symfs --kallsyms -k --unpack",
};
