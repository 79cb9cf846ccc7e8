#include "binary/find/guest_files.h"

#include "binary/lines.h"
#include "binary/store.h"

#include <stdio.h>

enum {
	MOST_MODULE_LINE_BYTES = 4096,
	/// NAME SIZE USERS DEPENDANTS STATE ADDRESS
	MODULE_FIELDS = 6,
};

/// The file under a guest's root, or else the one that was given for all guests.
static const char *file_of_guest(struct finder *finder, const char *within, const char *given)
{
	const char *path =
		finder->has_symfs ? arena_format(&finder->strings, "%s%s", finder->search.symfs, within) : NULL;
	return path && !access(path, F_OK) ? path : given;
}

static struct stint_error *set_up_finder(struct finder *finder, const struct finder *host, int32_t guest)
{
	const struct binary_search *given = &host->search;
	finder->guest = guest;
	finder->host = finder->release = LIKENESS_OTHER;
	finder->servers = host->servers;
	finder->search = (struct binary_search){ "",
						 .cache = given->cache,
						 .archive = given->archive,
						 .architecture = given->architecture,
						 .names = given->names,
						 .ignores_vmlinux = given->ignores_vmlinux,
						 .notes = given->notes };
	if (given->guests.mount) {
		const char *root = arena_format(&finder->strings, "%s/%d", given->guests.mount, guest);
		TRY_ALLOC(root);
		finder->has_symfs = !access(root, F_OK);
		finder->search.symfs = finder->has_symfs ? root : "";
		if (!finder->has_symfs)
			note(given->notes, NOTE_WARNING, "--guestmount has no folder %s for the guest in process %d",
			     root, guest);
	}
	finder->search.kallsyms = file_of_guest(finder, "/proc/kallsyms", given->guests.kallsyms);
	finder->search.guests.modules = file_of_guest(finder, "/proc/modules", given->guests.modules);
	finder->search.vmlinux = given->guests.vmlinux;
	return NULL;
}

struct searched_machine *machine_of_guest(struct binaries *store, int32_t guest)
{
	struct searched_guest *known = SET_ADD(&store->guests, guest);
	if (!known || known->machine)
		return known ? known->machine : NULL;
	struct searched_machine *machine = arena_zeroed(&store->memory, 1, sizeof(*machine));
	OWNED(stint_error) error = machine ? set_up_finder(&machine->finder, &store->finder, guest) : error_no_memory();
	return error ? NULL : (known->machine = machine);
}

static const struct finder *finder_of_guest(struct binaries *store, int32_t guest)
{
	pthread_mutex_lock(&store->lock);
	const struct searched_machine *machine = machine_of_guest(store, guest);
	pthread_mutex_unlock(&store->lock);
	return machine ? &machine->finder : NULL;
}

bool binaries_guest_is_mounted(struct binaries *store, int32_t guest)
{
	const struct finder *finder = finder_of_guest(store, guest);
	return finder && finder->has_symfs;
}

struct module_reading {
	const char *path;
	guest_module_taker *take;
	void *context;
};

static struct stint_error *read_module(void *context, struct line line)
{
	const struct module_reading *reading = context;
	char text[MOST_MODULE_LINE_BYTES], name[NAME_MAX], *fields[MODULE_FIELDS], *rest;
	snprintf(text, sizeof(text), "%.*s", (int)(line.end - line.at), line.at);
	for (size_t i = 0; i < MODULE_FIELDS; i++)
		fields[i] = strtok_r(i ? NULL : text, " \t", &rest);
	struct guest_module module = { name };
	const char *address = fields[MODULE_FIELDS - 1];
	if (!address || !string_to_u64(fields[1], &module.length) || !string_to_u64(address, &module.start))
		return error_cure(error_new(STINT_ERROR_USAGE, "%s is not a list of modules", reading->path),
				  "Give --guestmodules a copy of the guest's /proc/modules, as plain text.");
	snprintf(name, sizeof(name), "[%s]", fields[0]);
	// The kernel shows zeros to a user who may not know its addresses.
	return module.start ? reading->take(reading->context, &module) : NULL;
}

struct stint_error *binaries_guest_modules(struct binaries *store, int32_t guest, guest_module_taker *take,
					   void *context)
{
	const struct finder *finder = finder_of_guest(store, guest);
	TRY_ALLOC(finder);
	struct module_reading reading = { finder->search.guests.modules, take, context };
	return reading.path ? lines_read(reading.path, NULL, read_module, &reading) : NULL;
}

void guest_explain(const struct binary_identity *identity, struct verdict *verdict)
{
	const char *cure = verdict->trouble.cure;
	if (!verdict->trouble.cause || (cure && !strstr(cure, "--") && !strstr(cure, "~/.debug")))
		return;
	if (binary_kind_traits(identity->kind)->is_kernel_part)
		verdict->trouble.cure = "Give --guestkallsyms a copy of the guest's /proc/kallsyms, or --guestmount a "
					"folder that has the guest's root under its hypervisor's pid.";
	else if (identity->kind == BINARY_FILE || identity->kind == BINARY_JIT)
		verdict->trouble.cure =
			"Give --guestmount a folder that has the guest's root under its hypervisor's pid.";
}
