#include "rewrite/archive.h"
#include "base/text.h"
#include "cli/cache_folder.h"
#include "cli/commands.h"
#include "cli/flags/input_flags.h"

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
	{ 0, "all", VALUE_NONE, parse_nothing, 0, "Pack the recording too (always)" },
	{ 0, "unpack", .refusal = "Give the archive to -i as it is, or unpack it with tar." },
	{ 0, "exclude-buildids", .refusal = "Remove members with `tar --delete`." },
	{ 0 },
};

static struct stint_error *command_archive(char **argv, int *status)
{
	struct archive_flags flags = { 0 };
	char **operands;
	TRY(flags_parse(&archive_syntax, argv, &flags, &operands));
	if (*operands && (flags.input.path || operands[1]))
		return error_cure(error_new(STINT_ERROR_USAGE, "an archive holds one recording"),
				  "Name it with -i, and the archive with -o.");
	const struct stream_options input = {
		.path = *operands ? *operands : input_path(&flags.input),
		.search = { flags.symfs, flags.kallsyms, flags.vmlinux, cache_folder(), .debuginfod = true,
			    .guests = flags.guests },
		.notes = input_notes(&flags.input),
	};
	TRY(check_owner(input.path, flags.input.force));
	SCOPED(text) beside = { 0 };
	text_put(&beside, strcmp(input.path, "-") != 0 ? input.path : "perf.data");
	while (beside.count && beside.items[beside.count - 1] == '/')
		beside.count--;
	text_put(&beside, ".tar");
	TRY_ALLOC(!beside.failed);
	const char *output = flags.output ? flags.output : text_string(&beside);
	struct archive_summary summary = { 0 };
	TRY(archive_write(&input, flags.input.force, output, &summary));
	note(input.notes, NOTE_INFO, "wrote %.1f MB to %s: the recording and %zu file%s",
	     (double)summary.bytes / (1 << 20), strcmp(output, "-") != 0 ? output : "standard output", summary.files,
	     plural(summary.files));
	return NULL;
}

const struct command_syntax archive_syntax = {
	"archive",
	command_archive,
	.summary = "Pack a recording with its binaries, for another machine",
	.usage = "[FLAGS] [RECORDING]",
	.examples = "stint archive                     # perf.data and binaries, into perf.data.tar\n"
		    "stint report -i perf.data.tar     # on any machine\n",
	.groups = (const struct flag_group[]){ { input_flag_table, FIELD(input) }, { archive_flag_table }, { 0 } },
	.operands = OPERANDS_FILES,
	.everyday = "-i -f -o --symfs --kallsyms -k",
};
