#include "rewrite/inject.h"
#include "binary/elf/file_id.h"
#include "cli/cache_folder.h"
#include "cli/commands.h"
#include "cli/flags/input_flags.h"
#include "cli/flags/refusals.h"
#include "cli/signals.h"

#include <inttypes.h>

struct inject_flags {
	struct input_flags input;
	struct inject_options options;
};

static void inject_flags_release(struct inject_flags *flags)
{
	FOR_EACH(guest, &flags->options.guests)
		free(guest->path);
	VECTOR_RELEASE(&flags->options.guests);
	FOR_EACH(known, &flags->options.known_ids)
		free(known->path);
	VECTOR_RELEASE(&flags->options.known_ids);
}

static struct stint_error *parse_guest(const struct flag_use *use, void *field)
{
	struct inject_options *options = field;
	struct guest_request *guest = VECTOR_ADD(&options->guests);
	TRY_ALLOC(guest);
	return guest_request_parse(use->text, guest);
}

/// Each is a line as `buildid-list` prints it.
static struct stint_error *parse_known_ids(const struct flag_use *use, void *field)
{
	struct inject_options *options = field;
	SCOPED(word_list) lines = { 0 };
	TRY(parse_names(use, &lines));
	FOR_EACH(line, &lines) {
		size_t length = strcspn(*line, " \t");
		const char *path = *line + length + strspn(*line + length, " \t");
		// That of a file without an id.
		if (**line == '/' || **line == '[')
			continue;
		AUTO_FREE char *digits = strndup(*line, length);
		struct known_id *known = VECTOR_ADD(&options->known_ids);
		TRY_ALLOC(digits && known && (known->path = strdup(path)));
		if (!*path || !build_id_parse(digits, &known->id))
			return error_new(STINT_ERROR_USAGE, "'%s' is not a build id and a path", *line);
	}
	return NULL;
}

#define FIELD(name) offsetof(struct inject_flags, options.name)
#define NO_KERNEL_FILES "The kernel's build id is listed only if it is the running one. Give this flag to the reader."
static const struct flag inject_flag_table[] = {
	{ 'o', "output", VALUE_REQUIRED, parse_text, FIELD(output), "Write this file (-, a pipe)", "FILE" },
	{ 0, "guest-data", VALUE_REQUIRED, parse_guest, offsetof(struct inject_flags, options),
	  "Merge a guest's recording; once for each guest", "PATH,PID[,OFFSET[,SCALE]]" },
	{ 'b', "build-ids", VALUE_NONE, parse_switch, FIELD(build_ids), "List the build ids of binaries with samples" },
	{ 0, "buildid-all", VALUE_NONE, parse_switch, FIELD(all_build_ids), "List those of all binaries" },
	{ 'j', "jit", VALUE_NONE, parse_switch, FIELD(jit), "Make an ELF file of each function in a jitdump" },
	{ 0, "convert-callchain", VALUE_NONE, parse_switch, FIELD(unwind), "Turn copies of stacks into call chains" },
	{ 0, "names", VALUE_NONE, parse_switch, FIELD(names), "Carry the names and lines that the samples need" },
	{ 0, "symfs", VALUE_REQUIRED, parse_existing_path, FIELD(input.search.symfs),
	  "Look for binaries under this folder", "DIR" },
	GUEST_FLAG(FIELD(input.search.guests), mount, "Look for each guest's files under DIR/PID", "DIR"),
	{ 0, "workers", VALUE_REQUIRED, parse_unsigned, FIELD(input.workers),
	  "Use this many threads (one for each CPU)", "N" },
	{ 's', "sched-stat", VALUE_NONE, parse_switch, FIELD(sleeps),
	  "Give each sched_switch the length of its sleep, from sched_stat_*" },
	{ 'B', "mmap2-buildids", VALUE_NONE, parse_switch, FIELD(used_mapping_ids),
	  "Put build ids into mappings, and drop those of unused files" },
	{ 0, "mmap2-buildid-all", VALUE_NONE, parse_switch, FIELD(all_mapping_ids), "Put them into all mappings" },
	{ 0, "known-build-ids", VALUE_REQUIRED, parse_known_ids, offsetof(struct inject_flags, options),
	  "Take these for those files; file://LIST has one a line", "'ID PATH',..." },
	{ 'k', "vmlinux", .refusal = NO_KERNEL_FILES },
	{ 0, "ignore-vmlinux", .refusal = NO_KERNEL_FILES },
	{ 0, "kallsyms", .refusal = NO_KERNEL_FILES },
	{ 0, "itrace", .refusal = NO_HARDWARE_TRACES },
	{ 0, "aslr", .refusal = "Addresses are not rewritten. `stint export` shares a profile by names alone." },
	{ 0, "unwind-style", .refusal = OWN_UNWINDER },
	{ 0, "strip", .refusal = NO_HARDWARE_TRACES },
	{ 0, "vm-time-correlation", .refusal = NO_HARDWARE_TRACES },
	{ 0 },
};

static struct stint_error *command_inject(char **argv, int *status)
{
	SCOPED(inject_flags) flags = { .options.output = "-" };
	TRY(flags_parse(&inject_syntax, argv, &flags, NULL));
	if (flags.options.known_ids.count && !inject_finds_ids(&flags.options))
		return error_cure(error_new(STINT_ERROR_USAGE, "--known-build-ids changes nothing by itself"),
				  "Add -b.");
	struct stream_options *input = &flags.options.input;
	FOR_EACH(guest, &flags.options.guests)
		flags.input.stdin_is_taken |= !strcmp(guest->path, "-");
	input->path = input_path(&flags.input);
	flags.options.any_owner = flags.input.force;
	TRY(check_owner(input->path, flags.input.force));
	FOR_EACH(guest, &flags.options.guests) {
		guest->any_owner = flags.input.force;
		TRY(check_owner(guest->path, guest->any_owner));
	}
	input->notes = input_notes(&flags.input);
	input->search.cache = cache_folder();
	input->search.debuginfod = flags.options.unwind || flags.options.names;
	flags.options.interrupt_is_held = interrupt_is_held;
	struct inject_result result;
	TRY(inject(&flags.options, &result));
	if (strcmp(flags.options.output, "-") != 0)
		note(input->notes, NOTE_INFO, "wrote %s: %" PRIu64 " record%s, with %" PRIu64 " sample%s",
		     flags.options.output, result.records, plural(result.records), result.samples,
		     plural(result.samples));
	return NULL;
}

const struct command_syntax inject_syntax = {
	"inject",
	command_inject,
	.summary = "Add guests' records, build ids, chains or names to a recording",
	.usage = "[-i IN] [-o OUT] [FLAGS]",
	.examples = "stint inject -i host.data -o merged.data --guest-data=guest.data,PID\n"
		    "stint inject -i perf.data -o small.data --convert-callchain\n"
		    "stint inject -i perf.data -o anywhere.data --names\n"
		    "perf record -o - ./program | stint inject -b >perf.data\n",
	.groups = (const struct flag_group[]){ { input_flag_table, offsetof(struct inject_flags, input) },
					       { inject_flag_table },
					       { 0 } },
	.everyday = "-i -o --guest-data -b -j --names --convert-callchain",
};
