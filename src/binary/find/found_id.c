#include "binary/find/found_id.h"

#include "binary/elf/file_id.h"
#include "binary/find/locate.h"
#include "binary/store.h"

#include <stdio.h>

static struct build_id id_of_files(struct binary *binary)
{
	SCOPED(binary_files) files = { 0 };
	// Why a file is missing is told with its symbols.
	SCOPED(verdict) verdict = { 0 };
	locate_files(binary->finder, &binary->identity, host_kernel(binary->store), ".text", &files, &verdict);
	// Of a pipe, which has no date, every file is in doubt.
	const struct binary_search *search = &binary->finder->search;
	if (verdict.trouble.doubt && search->recorded_ns)
		note(search->notes, NOTE_WARNING, "%s: %s", binary->identity.path, verdict.trouble.doubt);
	const struct elf_file *elf = files.runtime ? files.runtime : files.debug;
	return elf ? elf->build_id : (struct build_id){ 0 };
}

/// A module may have been replaced since, unless its symbols are still where they were.
static struct build_id id_of_module(struct binary *module)
{
	struct build_id id = id_of_files(module);
	if (id.size || !finder_runs_kernel(module->finder, host_kernel(module->store)) || binary_trouble(module).cause)
		return id;
	char name[NAME_MAX + 1];
	snprintf(name, sizeof(name), "%.*s", (int)strcspn(module->short_name + 1, "]"), module->short_name + 1);
	return build_id_of_module(name);
}

struct build_id binary_find_build_id(struct binary *binary)
{
	const struct binary_identity *identity = &binary->identity;
	if (identity->build_id.size)
		return identity->build_id;
	if (binary_traits(binary)->is_program)
		return id_of_files(binary);
	if (identity->kind == BINARY_MODULE)
		return id_of_module(binary);
	bool is_running = identity->kind == BINARY_KERNEL && finder_runs_kernel(binary->finder, identity);
	return is_running ? build_id_of_kernel() : identity->build_id;
}

struct binary *binaries_at(struct binaries *store, size_t position)
{
	pthread_mutex_lock(&store->lock);
	struct binary *binary = position < store->all.count ? store->all.items[position] : NULL;
	pthread_mutex_unlock(&store->lock);
	return binary;
}
