#include "rewrite/archive.h"
#include "base/text.h"
#include "cli/cache_folder.h"
#include "cli/commands.h"
#include "cli/input_flags.h"

struct archive_flags {
	struct input_flags input;
	const char *output, *symfs, *kallsyms, *vmlinux;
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
	{ 0, "all", .refusal = "The recording is always in the archive." },
	{ 0, "unpack", .refusal = "Give the archive to -i as it is, or unpack it with tar." },
	{ 0, "exclude-buildids", .refusal = "Remove members with `tar --delete`." },
	{ 0 },
};

static const struct command_syntax syntax = {
	"archive",
	"usage: stint archive [FLAGS] [RECORDING]\n\n"
	"  stint archive                     # perf.data and its binaries, into perf.data.tar\n"
	"  stint report -i perf.data.tar     # on any machine\n",
	(const struct flag_group[]){ { input_flag_table, FIELD(input) }, { archive_flag_table }, { 0 } },
	.takes_operands = true,
};

struct stint_error *command_archive(char **argv, int *status)
{
	struct archive_flags flags = { 0 };
	char **operands;
	TRY(flags_parse(&syntax, argv, &flags, &operands));
	if (*operands && (flags.input.path || operands[1]))
		return error_cure(error_new(STINT_ERROR_USAGE, "an archive holds one recording"),
				  "Name it with -i, and the archive with -o.");
	const struct stream_options input = {
		.path = *operands ? *operands : input_path(&flags.input),
		.search = { flags.symfs, flags.kallsyms, flags.vmlinux, cache_folder(), .debuginfod = true,
			    .guests = flags.guests },
		.notes = input_notes(&flags.input),
	};
	SCOPED(text) beside = { 0 };
	text_put(&beside, strcmp(input.path, "-") != 0 ? input.path : "perf.data");
	while (beside.count && beside.items[beside.count - 1] == '/')
		beside.count--;
	text_put(&beside, ".tar");
	TRY_ALLOC(!beside.failed);
	const char *output = flags.output ? flags.output : text_string(&beside);
	struct archive_summary summary = { 0 };
	TRY(archive_write(&input, output, &summary));
	note(input.notes, NOTE_INFO, "wrote %.1f MB to %s: the recording and %zu file%s",
	     (double)summary.bytes / (1 << 20), strcmp(output, "-") != 0 ? output : "standard output", summary.files,
	     plural(summary.files));
	return NULL;
}
