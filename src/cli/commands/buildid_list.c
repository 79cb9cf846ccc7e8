#include "base/text.h"
#include "binary/elf/file_id.h"
#include "binary/kernel/kallsyms.h"
#include "cli/commands.h"
#include "cli/flags/input_flags.h"
#include "cli/output.h"
#include "kernel/existing.h"
#include "machine/catalogue.h"
#include "profile/build_ids.h"

#include <inttypes.h>

struct buildid_list_flags {
	struct input_flags input;
	bool with_hits, kernel, kernel_maps;
};

#define FIELD(name) offsetof(struct buildid_list_flags, name)
static const struct flag buildid_list_flag_table[] = {
	{ 'H', "with-hits", VALUE_NONE, parse_switch, FIELD(with_hits), "Only the binaries that samples fell in" },
	{ 'k', "kernel", VALUE_NONE, parse_switch, FIELD(kernel), "Only the running kernel's" },
	{ 'm', "kernel-maps", VALUE_NONE, parse_switch, FIELD(kernel_maps),
	  "The running kernel's and its modules', with their addresses" },
	{ 0 },
};

static struct stint_error *list_recording(const struct buildid_list_flags *flags, struct text *out)
{
	SCOPED(build_ids) ids = { 0 };
	struct sample_flags every_sample = { 0 };
	OWNED(stream) stream = NULL;
	OWNED(reader) reader = NULL;
	if (flags->with_hits) {
		TRY(input_open_stream(&flags->input, &every_sample, &stream));
		TRY(build_ids_hit(stream, &ids));
	} else {
		TRY(input_open_reader(&flags->input, &reader));
		TRY(build_ids_recorded(reader, &ids));
	}
	FOR_EACH(entry, &ids) {
		char id[BUILD_ID_TEXT_SIZE];
		text_format(out, "%-40s ", build_id_text(&entry->key.id, id));
		text_name(out, entry->key.path, 0);
		text_char(out, '\n');
	}
	return NULL;
}

static struct stint_error *list_kernel_maps(struct text *out)
{
	SCOPED(kallsyms) symbols = { 0 };
	TRY(kallsyms_read_drafts("/proc/kallsyms", NULL, &symbols));
	SCOPED(text) records = { 0 };
	encode_existing_kernel(&(struct existing_state){ &(struct perf_event_attr){ 0 } }, &records);
	TRY_ALLOC(!records.failed);
	const uint8_t *first = (const uint8_t *)records.items;
	struct mmap_record map;
	for (const uint8_t *at = first; at < first + records.count && decode_mmap(at, &map); at += record_size(at)) {
		uint64_t end = map.start + map.length;
		FOR_EACH(slot, &symbols.core)
			if (at == first && !strcmp(slot->draft.name, "_etext"))
				end = slot->draft.start;
		char id[BUILD_ID_TEXT_SIZE];
		text_format(out, "%-40s %16" PRIx64 " %16" PRIx64 " ", build_id_text(&map.build_id, id), map.start,
			    end);
		text_name(out, at == first ? KERNEL_PATH : map.path, 0);
		text_char(out, '\n');
	}
	return NULL;
}

static struct stint_error *list(const struct buildid_list_flags *flags, struct text *out)
{
	const char *path = flags->kernel ? NULL : input_path(&flags->input);
	struct build_id id = build_id_of_kernel();
	OWNED(stint_error) not_elf = flags->kernel ? NULL : build_id_of_path(path, &id);
	if (not_elf)
		return list_recording(flags, out);
	if (!id.size)
		return error_new(STINT_ERROR_NOT_FOUND, "%s has no build id",
				 flags->kernel ? "the running kernel" : path);
	char text[BUILD_ID_TEXT_SIZE];
	text_format(out, "%s\n", build_id_text(&id, text));
	return NULL;
}

static struct stint_error *command_buildid_list(char **argv, int *status)
{
	struct buildid_list_flags flags = { 0 };
	TRY(flags_parse(&buildid_list_syntax, argv, &flags, NULL));
	SCOPED(text) out = { 0 };
	TRY(flags.kernel_maps ? list_kernel_maps(&out) : list(&flags, &out));
	return print_text(&out);
}

const struct command_syntax buildid_list_syntax = {
	"buildid-list",
	command_buildid_list,
	.summary = "List a recording's binaries",
	.usage = "[FLAGS]",
	.examples = "stint buildid-list               # the binaries of perf.data\n"
		    "stint buildid-list -i ./program  # one ELF file's id\n",
	.groups = (const struct flag_group[]){ { input_flag_table, FIELD(input) }, { buildid_list_flag_table }, { 0 } },
};
