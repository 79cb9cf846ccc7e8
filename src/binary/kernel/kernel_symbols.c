#include "binary/kernel/kernel_symbols.h"

#include "base/file.h"
#include "binary/elf/elf_symbols.h"
#include "binary/elf/file_id.h"
#include "binary/find/cache.h"
#include "binary/find/locate.h"
#include "binary/kernel/kallsyms.h"

#include <stdio.h>

#define RUNNING_LIST "/proc/kallsyms"
#define KERNEL_CURE                                                                                                    \
	"Give --kallsyms a copy of /proc/kallsyms from the boot that was recorded, or --vmlinux that kernel, or copy " \
	"~/.debug from its machine."

enum {
	MOST_MODULES_BYTES = 16 << 20
};

struct kernel_list {
	struct kernel_list *next;
	struct kallsyms symbols;
	struct stint_error *error;
	char path[];
};

void kernel_lists_init(struct kernel_lists *lists)
{
	pthread_mutex_init(&lists->lock, NULL);
}

void kernel_lists_release(struct kernel_lists *lists)
{
	for (struct kernel_list *list; (list = lists->first); free(list)) {
		lists->first = list->next;
		kallsyms_release(&list->symbols);
		stint_error_free(list->error);
	}
}

/// NULL if it cannot be used, with the cause in VERDICT unless that is NULL.
static const struct kallsyms *list_at(const struct kernel_search *search, const char *path, struct verdict *verdict)
{
	struct kernel_lists *lists = search->lists;
	pthread_mutex_lock(&lists->lock);
	struct kernel_list *list = lists->first;
	while (list && strcmp(list->path, path))
		list = list->next;
	if (!list && (list = calloc(1, sizeof(*list) + strlen(path) + 1))) {
		memcpy(list->path, path, strlen(path));
		list->error = kallsyms_read(path, &search->finder->cancelled, &list->symbols);
		list->next = lists->first;
		lists->first = list;
	}
	pthread_mutex_unlock(&lists->lock);
	if (list && !list->error)
		return &list->symbols;
	if (verdict && list)
		verdict_cause(verdict, stint_error_cure(list->error), "%s", stint_error_message(list->error));
	else if (verdict)
		verdict_failure(verdict, error_no_memory());
	return NULL;
}

static const struct kallsyms *cached_list(const struct kernel_search *search, const struct build_id *id)
{
	char path[PATH_MAX];
	return cache_find(search->finder->search.cache, id, "kallsyms", path) ? list_at(search, path, NULL) : NULL;
}

/// The search's own table, unless filling it failed or found nothing.
static const struct symbols *own_unless(const struct kernel_search *search, struct stint_error *error)
{
	if (!verdict_failure(search->verdict, error) && search->own->count)
		return search->own;
	symbols_release(search->own);
	return NULL;
}

static bool tells_its_place(const struct binary_identity *kernel)
{
	return kernel && kernel->reference_symbol && kernel->reference_address;
}

/// The list was made in the boot that was recorded, or in one that put the kernel at the same address.
static bool is_in_place(const struct kallsyms *list, const struct binary_identity *kernel)
{
	return !tells_its_place(kernel) ||
	       kallsyms_reference(list, kernel->reference_symbol) == kernel->reference_address;
}

static const struct symbols *core_of_list(const struct kernel_search *search, const struct kallsyms *list)
{
	const struct binary_identity *kernel = search->kernel;
	if (!list || is_in_place(list, kernel))
		return list ? &list->core : NULL;
	uint64_t listed = kallsyms_reference(list, kernel->reference_symbol);
	if (!listed) {
		verdict_cause(search->verdict, KERNEL_CURE, "its list of symbols lacks %s, which tells where it was",
			      kernel->reference_symbol);
		return NULL;
	}
	struct stint_error *error = symbols_add_shifted(search->own, &list->core, kernel->reference_address - listed);
	return own_unless(search, error ? error : symbols_seal(search->own));
}

static const struct symbols *core_of_vmlinux(const struct kernel_search *search, const struct elf_file *vmlinux)
{
	const struct binary_identity *kernel = search->kernel;
	return own_unless(search, elf_symbols_of_kernel(vmlinux, kernel->reference_symbol, kernel->reference_address,
							search->own));
}

static const struct symbols *core_of_given_vmlinux(const struct kernel_search *search, const struct build_id *id)
{
	const char *path = search->finder->search.vmlinux;
	OWNED(elf_file) vmlinux = NULL;
	if (verdict_failure(search->verdict, elf_file_open(path, &vmlinux)))
		return NULL;
	if (search->kernel->guest && !tells_its_place(search->kernel))
		verdict_doubt(search->verdict, "the recording does not say where it was loaded, so the names from "
					       "--guestvmlinux hold only if the guest booted with nokaslr");
	char text[BUILD_ID_TEXT_SIZE];
	if (id->size && !build_id_equal(id, &vmlinux->build_id))
		verdict_cause(search->verdict, "Give --vmlinux the kernel that ran, or leave the flag out.",
			      "%s is another build than the one that ran (%s)", path, build_id_text(id, text));
	else if (!elf_section_of_type(vmlinux, SHT_SYMTAB))
		verdict_cause(search->verdict, "Give --vmlinux the file from the kernel's debug package.",
			      "%s is stripped", path);
	else
		return core_of_vmlinux(search, vmlinux);
	return NULL;
}

static const struct symbols *core_of_found_vmlinux(const struct kernel_search *search, const struct build_id *id,
						   bool ask_servers)
{
	OWNED(elf_file) vmlinux = locate_vmlinux(search->finder, id, ".symtab", ask_servers);
	return vmlinux ? core_of_vmlinux(search, vmlinux) : NULL;
}

static const struct symbols *core_of_running_kernel(const struct kernel_search *search, const struct build_id *id)
{
	const struct finder *finder = search->finder;
	const struct binary_identity *kernel = search->kernel;
	if (!finder_runs_kernel(finder, kernel))
		return NULL;
	// Only a known build can be moved, and only from a known place. Otherwise it must be the very same boot.
	bool movable = id->size && tells_its_place(kernel);
	if (!movable && (!finder->since_boot || finder->host == LIKENESS_OTHER))
		return NULL;
	// A copy is several times quicker to read, and is as good if it has the kernel where the recording does.
	if (!id->size && tells_its_place(kernel)) {
		struct build_id running = build_id_of_kernel();
		const struct kallsyms *copy = cached_list(search, &running);
		if (copy && is_in_place(copy, kernel))
			return &copy->core;
	}
	const struct kallsyms *list = list_at(search, RUNNING_LIST, search->verdict);
	return list && (movable || is_in_place(list, kernel)) ? core_of_list(search, list) : NULL;
}

static void explain_no_kernel(const struct kernel_search *search, const struct build_id *id)
{
	const char *release = search->finder->search.kernel_release;
	char text[BUILD_ID_TEXT_SIZE];
	if (search->kernel->guest)
		verdict_cause(search->verdict, NULL, "it is the kernel of a virtual machine");
	else if (!tells_its_place(search->kernel))
		verdict_cause(search->verdict, KERNEL_CURE, "the recording does not say where the kernel was loaded");
	else if (id->size)
		verdict_cause(search->verdict, KERNEL_CURE, "the recording is of another kernel (%s%sbuild id %s)",
			      release ? release : "", release ? ", " : "", build_id_text(id, text));
	else
		verdict_cause(
			search->verdict, KERNEL_CURE,
			"the recording has no build id for it, and is not known to be of this boot of this machine");
}

const struct symbols *kernel_symbols_find(const struct kernel_search *search)
{
	const struct binary_search *given = &search->finder->search;
	const struct binary_identity *kernel = search->kernel;
	struct build_id id = finder_kernel_build_id(search->finder, kernel);
	if (given->kallsyms)
		return core_of_list(search, list_at(search, given->kallsyms, search->verdict));
	if (given->vmlinux)
		return core_of_given_vmlinux(search, &id);

	const struct symbols *found = NULL;
	if (tells_its_place(kernel) && !(found = core_of_found_vmlinux(search, &id, false)))
		found = core_of_list(search, cached_list(search, &id));
	if (!found)
		found = core_of_running_kernel(search, &id);
	if (!found && tells_its_place(kernel) && search->finder->servers)
		found = core_of_found_vmlinux(search, &id, true);
	if (found)
		search->verdict->trouble = (struct binary_trouble){ 0 };
	else
		explain_no_kernel(search, &id);
	return found;
}

static const struct symbols *module_of_list(const struct kernel_search *search, const struct kallsyms *list,
					    const char *name, uint64_t shift)
{
	return own_unless(search, kallsyms_module_symbols(list, name, shift, search->own));
}

static const struct symbols *module_of_given_list(const struct kernel_search *search,
						  const struct binary_identity *module, const char *name)
{
	const struct kallsyms *list = list_at(search, search->finder->search.kallsyms, search->verdict);
	uint64_t listed = list ? kallsyms_module_start(list, name) : 0;
	if (!listed)
		return NULL;
	// Some machines put stubs before a module's code.
	if (listed == module->start ||
	    (listed > module->start && listed < module->end && is_in_place(list, search->kernel)))
		return module_of_list(search, list, name, 0);
	verdict_doubt(search->verdict,
		      "the list of symbols has it at another address, from which its names were moved");
	return module_of_list(search, list, name, module->start - listed);
}

/// Where /proc/modules has a module, or 0.
static uint64_t loaded_address(const char *name)
{
	SCOPED(text) modules = { 0 };
	OWNED(stint_error) error = file_read_all("/proc/modules", MOST_MODULES_BYTES, &modules);
	size_t length = strlen(name);
	for (const char *line = error ? NULL : text_string(&modules); line; line = strchr(line, '\n')) {
		line += *line == '\n';
		const char *address = !strncmp(line, name, length) && line[length] == ' ' ? strstr(line, " 0x") : NULL;
		if (address)
			return strtoull(address, NULL, 16);
	}
	return 0;
}

/// Modules move apart from the kernel and from each other. One of the same build may be anywhere; one without a build
/// id must still be where it was, in the same boot.
static const struct symbols *module_of_running_kernel(const struct kernel_search *search,
						      const struct binary_identity *module, const char *name)
{
	char bare[NAME_MAX + 1];
	snprintf(bare, sizeof(bare), "%.*s", (int)strcspn(name + 1, "]"), name + 1);
	uint64_t address = loaded_address(bare);
	struct build_id id = build_id_of_module(bare);
	bool same_build = module->build_id.size && build_id_equal(&id, &module->build_id);
	bool same_place = !module->build_id.size && address == module->start && search->finder->since_boot &&
			  finder_runs_kernel(search->finder, search->kernel);
	if (!address || (!same_build && !same_place))
		return NULL;
	const struct kallsyms *list = list_at(search, RUNNING_LIST, search->verdict);
	if (!list || (!same_build && !is_in_place(list, search->kernel)))
		return NULL;
	return module_of_list(search, list, name, module->start - address);
}

static const struct symbols *module_of_file(const struct kernel_search *search, const struct binary_identity *module)
{
	SCOPED(binary_files) files = { 0 };
	locate_files(search->finder, module, search->kernel, ".symtab", &files, search->verdict);
	const struct elf_file *elf = files.debug ? files.debug : files.runtime;
	if (!elf || !elf_section_of_type(elf, SHT_SYMTAB))
		return NULL;
	return own_unless(search, elf_symbols_of_module(elf, module->start, search->own));
}

static const struct symbols *module_of_cached_list(const struct kernel_search *search,
						   const struct binary_identity *module, const char *name)
{
	struct build_id id = finder_kernel_build_id(search->finder, search->kernel);
	const struct kallsyms *list = cached_list(search, &id);
	if (!list || !is_in_place(list, search->kernel) || kallsyms_module_start(list, name) != module->start)
		return NULL;
	verdict_doubt(search->verdict, "its names are from the cached kallsyms, which does not say which build ran");
	return module_of_list(search, list, name, 0);
}

const struct symbols *module_symbols_find(const struct kernel_search *search, const struct binary_identity *module,
					  const char *name)
{
	const struct symbols *found = NULL;
	if (search->finder->search.kallsyms)
		found = module_of_given_list(search, module, name);
	if (!found && !module->guest)
		found = module_of_running_kernel(search, module, name);
	if (!found && (module->build_id.size || *module->path == '/'))
		found = module_of_file(search, module);
	if (!found)
		found = module_of_cached_list(search, module, name);
	if (found)
		search->verdict->trouble.cause = search->verdict->trouble.cure = NULL;
	else
		verdict_cause(search->verdict,
			      "Give --kallsyms a copy of /proc/kallsyms from the boot that was recorded.",
			      "no list of the kernel's symbols has this module where it was recorded");
	return found;
}
