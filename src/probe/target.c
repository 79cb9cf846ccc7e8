#include "probe/target.h"

#include "binary/elf/file_id.h"
#include "probe/registers.h"

#include <sys/utsname.h>

/// One with DWARF, of the kernel that runs, or NULL.
static struct stint_error *find_vmlinux(const struct probe_options *options, struct elf_file **found)
{
	struct utsname machine = { 0 };
	uname(&machine);
	struct binary_search search = options->search;
	search.kernel_release = machine.release;
	SCOPED(finder) finder = { 0 };
	TRY(finder_init(&finder, &search));
	struct build_id running = build_id_of_kernel();
	*found = locate_vmlinux(&finder, &running, ".debug_info", false);
	return NULL;
}

static struct stint_error *open_vmlinux(struct probe_target *target, const char *path)
{
	TRY(program_open(path, &target->options->search, &target->program));
	target->program->is_kernel = true;
	if (!target->program->text)
		return error_cure(error_new(STINT_ERROR_USAGE, "%s is no kernel: it lacks the symbol _text", path),
				  "Name a program with -x.");
	struct build_id running = build_id_of_kernel();
	if (!target->options->is_offline && !build_id_equal(&running, &target->program->files.runtime->build_id))
		return error_cure(error_new(STINT_ERROR_USAGE, "%s is not the kernel that runs", path),
				  "Give -k that one's vmlinux, or only print the definition with -D.");
	return NULL;
}

struct stint_error *probe_target_open(struct probe_target *target)
{
	const struct probe_options *options = target->options;
	if (target->program)
		return NULL;
	if (options->file)
		return program_open(options->file, &options->search, &target->program);
	OWNED(elf_file) found = NULL;
	if (!options->module && !options->vmlinux)
		TRY(find_vmlinux(options, &found));
	if (found || (options->vmlinux && !options->module))
		return open_vmlinux(target, found ? found->path : options->vmlinux);
	return program_open_kernel(options->module, &target->program);
}

void probe_target_release(struct probe_target *target)
{
	dwarf_drop(&target->dwarf);
	program_drop(&target->program);
	stint_error_drop(&target->no_dwarf);
	if (target->kernel_types)
		kernel_types_free(target->kernel_types);
	source_files_release(&target->sources);
	arena_release(&target->arena);
}

struct stint_error *probe_target_read_dwarf(struct probe_target *target, const char *wanted)
{
	const struct program *program = target->program;
	if (!target->dwarf && !target->no_dwarf) {
		target->no_dwarf = dwarf_open(program, &target->dwarf);
		if (target->no_dwarf && !wanted)
			note(target->options->search.notes, NOTE_WARNING, "inlined copies are not probed: %s",
			     stint_error_message(target->no_dwarf));
	}
	if (target->dwarf || !wanted)
		return NULL;
	if (target->no_dwarf)
		return error_copy(target->no_dwarf);
	return error_cure(
		error_new(STINT_ERROR_NOT_FOUND, "%s has no debug information, which %s need", program->path, wanted),
		"%s",
		target->options->module ? "Probe a function's entry, where its arguments have names."
		: program->is_kernel	? "Install the kernel's debug package, or give -k its vmlinux."
					: "Build it with -g, or install its debug package.");
}

struct stint_error *probe_target_source(struct probe_target *target, const char *path, const struct source_file **out)
{
	// A folder that was given stands for as much of the path as is needed.
	const char *folder = target->options->sources;
	SCOPED(text) moved = { 0 };
	for (const char *rest = path; folder && rest; rest = strchr(rest + 1, '/')) {
		moved.count = 0;
		text_format(&moved, "%s/%s", folder, rest + (*rest == '/'));
		if (!access(text_string(&moved), R_OK)) {
			TRY_ALLOC(path = arena_string(&target->arena, text_string(&moved), moved.count));
			break;
		}
	}
	TRY_ALLOC(*out = source_files_get(&target->sources, &(struct source_search){ 0 }, target->program->path, path));
	return (*out)->error ? error_cure(error_copy((*out)->error), "Give -s the folder that has the source.") : NULL;
}

uint16_t probe_target_machine(const struct probe_target *target)
{
	const struct elf_file *elf = target->program->files.runtime;
	return elf ? elf->machine : OWN_MACHINE;
}
