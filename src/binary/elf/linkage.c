#include "binary/elf/linkage.h"

#include "binary/find/locate.h"
#include "binary/store.h"

static bool imports(const struct elf_file *elf, const struct elf_symbol_table *table, const char *name)
{
	for (size_t i = 0; i < table->count; i++) {
		struct elf_symbol symbol = elf_symbol_at(elf, table, i);
		if (symbol.section == SHN_UNDEF && symbol.name < table->names_size &&
		    !strcmp(table->names + symbol.name, name))
			return true;
	}
	return false;
}

/// With the store's lock held. The entries' strings are among those of the symbols.
static struct stint_error *keep_names(struct binaries *store, const struct elf_file *elf, struct cursor entries,
				      const struct elf_symbol_table *table, struct linkage *linkage)
{
	size_t most = cursor_left(&entries) / sizeof(Elf32_Dyn);
	TRY_ALLOC(linkage->needs = arena_zeroed(&store->memory, most + 1, sizeof(*linkage->needs)));
	for (uint64_t tag; (tag = elf_word(elf, &entries)) != DT_NULL;) {
		uint64_t value = elf_word(elf, &entries);
		if ((tag != DT_NEEDED && tag != DT_SONAME) || value >= table->names_size || entries.overrun)
			continue;
		const char *name = basename(table->names + value);
		TRY_ALLOC(name = strings_intern(&store->strings, name, strnlen(name, NAME_MAX)));
		*(tag == DT_SONAME ? &linkage->name : &linkage->needs[linkage->need_count++]) = name;
	}
	return NULL;
}

static struct stint_error *read_linkage(struct binaries *store, const struct elf_file *elf, struct linkage *linkage)
{
	const struct elf_section *section = elf_section_of_type(elf, SHT_DYNAMIC);
	SCOPED(elf_symbol_table) table = { 0 };
	AUTO_FREE char *entries = NULL;
	OWNED(stint_error) damage = NULL;
	if (!section || (damage = elf_read_symbol_table(elf, SHT_DYNSYM, &table)) ||
	    (damage = elf_read_section(elf, section, &entries)))
		return NULL;
	pthread_mutex_lock(&store->lock);
	struct stint_error *error = keep_names(store, elf, elf_cursor(elf, entries, section->size), &table, linkage);
	pthread_mutex_unlock(&store->lock);
	// Some libraries can be run, the C library among them.
	linkage->is_program = elf_segment_of_type(elf, PT_INTERP) && !linkage->name;
	linkage->calls_dlclose = imports(elf, &table, "dlclose");
	return error;
}

struct stint_error *binary_linkage(struct binary *binary, const struct linkage **out)
{
	*out = &binary->linkage;
	if (binary->has_linkage)
		return NULL;
	binary->has_linkage = true;
	// Most of a process's files have no samples, and are not worth a download.
	struct finder local = *binary->finder;
	local.servers = NULL;
	SCOPED(binary_files) files = { 0 };
	SCOPED(verdict) verdict = { 0 };
	locate_files(&local, &binary->identity, NULL, ".dynamic", &files, &verdict);
	return files.runtime ? read_linkage(binary->store, files.runtime, &binary->linkage) : NULL;
}
