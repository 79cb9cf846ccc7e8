#include "base/workers.h"
#include "binary/demangle.h"
#include "binary/store.h"

#include <stdio.h>

struct stint_error *binaries_new(const struct binary_search *search, struct binaries **out)
{
	OWNED(binaries) store = calloc(1, sizeof(*store));
	TRY_ALLOC(store);
	pthread_mutex_init(&store->lock, NULL);
	kernel_lists_init(&store->kernel_lists);
	TRY(finder_init(&store->finder, search));
	TRY(stored_files_index(&store->stored, search));
	TRY(search->ignores_carried ? NULL : carried_names_read(&store->carried, search->carried, search->notes));
	*out = TAKE(store);
	return NULL;
}

void binaries_free(struct binaries *store)
{
	if (!store)
		return;
	FOR_EACH(binary, &store->all) {
		symbols_release(&(*binary)->own);
		cfi_file_release(&(*binary)->cfi);
		code_facts_release(&(*binary)->learnt);
		jit_dump_release(&(*binary)->dump);
		live_map_release(&(*binary)->live);
		verdict_release(&(*binary)->verdict);
	}
	FOR_EACH(entry, &store->shared) {
		if (entry->shared) {
			symbols_release(&entry->shared->symbols);
			stint_error_free(entry->shared->error);
			source_free(entry->shared->source);
		}
	}
	FOR_EACH(guest, &store->guests)
		if (guest->machine)
			arena_release(&guest->machine->finder.strings);
	SET_RELEASE(&store->guests);
	SET_RELEASE(&store->all);
	SET_RELEASE(&store->shared);
	SET_RELEASE(&store->lines);
	strings_release(&store->strings);
	arena_release(&store->memory);
	kernel_lists_release(&store->kernel_lists);
	carried_names_release(&store->carried);
	stored_files_release(&store->stored);
	finder_release(&store->finder);
	free(store);
}

void binaries_cancel(struct binaries *store)
{
	store->finder.cancelled = true;
}

/// It is the same for every process, and its names are shown as they are.
static bool is_machine_wide(enum binary_kind kind)
{
	return binary_kind_traits(kind)->is_kernel_part || binary_kind_traits(kind)->is_one_function;
}

/// Forgets where a process mapped it, which differs from one to the next.
static struct binary_identity essence_of(const struct binary_identity *given)
{
	struct binary_identity identity = *given;
	if (!is_machine_wide(identity.kind)) {
		identity.start = 0;
		identity.end = identity.kind == BINARY_VDSO && identity.end && identity.end <= BIT(32) ? BIT(32) : 0;
	}
	return identity;
}

static uint64_t hash_identity(const struct binary_identity *identity)
{
	uint64_t hash = hash_bytes(identity->path, strlen(identity->path));
	if (identity->function)
		hash = hash_mix(hash, hash_bytes(identity->function, strlen(identity->function)));
	hash = hash_mix(hash_mix(hash, identity->inode), identity->inode_generation);
	hash = hash_mix(hash_mix(hash, identity->start), identity->modified_ns + identity->mapped_offset);
	return hash_mix(hash, hash_key(&identity->build_id, sizeof(identity->build_id)));
}

static bool same_text(const char *a, const char *b)
{
	return a && b ? !strcmp(a, b) : a == b;
}

static bool same_identity(const struct binary_identity *a, const struct binary_identity *b)
{
	return a->kind == b->kind && a->guest == b->guest && build_id_equal(&a->build_id, &b->build_id) &&
	       a->device_major == b->device_major && a->device_minor == b->device_minor && a->inode == b->inode &&
	       a->inode_generation == b->inode_generation && a->stamped == b->stamped && a->replaced == b->replaced &&
	       a->size == b->size && a->modified_ns == b->modified_ns && a->start == b->start && a->end == b->end &&
	       a->reference_address == b->reference_address && same_text(a->reference_symbol, b->reference_symbol) &&
	       same_text(a->path, b->path) && a->jit.token == b->jit.token && a->jit.contained == b->jit.contained &&
	       same_text(a->jit.dump, b->jit.dump) && a->mapped_offset == b->mapped_offset &&
	       same_text(a->function, b->function) && a->first_line == b->first_line &&
	       a->by_address == b->by_address && placement_bias(&a->placement) == placement_bias(&b->placement);
}

static const char *intern(struct binaries *store, const char *text)
{
	return strings_intern(&store->strings, text, strlen(text));
}

static const char *module_name(struct binaries *store, const char *file)
{
	char name[NAME_MAX + 3];
	const char *suffix = strstr(file, ".ko");
	if (*file == '[')
		snprintf(name, sizeof(name), "%s", file);
	else
		snprintf(name, sizeof(name), "[%.*s]", (int)MIN(suffix ? suffix - file : NAME_MAX, NAME_MAX), file);
	for (char *dash = name; (dash = strchr(dash, '-'));)
		*dash = '_';
	return intern(store, name);
}

static const char *short_name_of(struct binaries *store, const struct binary_identity *identity)
{
	const char *file = basename(identity->path);
	if (identity->kind == BINARY_MODULE)
		return module_name(store, file);
	if (identity->kind == BINARY_JIT && starts_with(file, "perf-")) {
		char name[32];
		const char *pid = file + strlen("perf-");
		snprintf(name, sizeof(name), "[JIT] tid %.*s", (int)MIN(strcspn(pid, "."), 11), pid);
		return intern(store, name);
	}
	return binary_kind_traits(identity->kind)->is_one_function || !*file ? identity->path : intern(store, file);
}

bool binary_is_overruled(const struct binary *binary)
{
	const struct binary_search *search = &binary->finder->search;
	return binary_traits(binary)->is_kernel_part &&
	       (search->kallsyms || (search->vmlinux && binary->identity.kind == BINARY_KERNEL));
}

static bool is_vouched_for(const struct finder *finder, const char *path)
{
	SCOPED(text) full = { 0 };
	text_format(&full, "%s%s", finder->search.symfs, path);
	return finder->has_symfs && *path == '/' && !access(text_string(&full), R_OK);
}

static struct binary *add_binary(struct binaries *store, struct binary_identity identity, uint64_t hash)
{
	struct binary *binary = arena_zeroed(&store->memory, 1, sizeof(*binary));
	struct searched_machine *guest = identity.guest ? machine_of_guest(store, identity.guest) : NULL;
	if (!binary || (identity.guest && !guest) || !(identity.path = intern(store, identity.path)) ||
	    (identity.reference_symbol && !(identity.reference_symbol = intern(store, identity.reference_symbol))) ||
	    (identity.function && !(identity.function = intern(store, identity.function))) ||
	    (identity.jit.dump && !(identity.jit.dump = intern(store, identity.jit.dump))) ||
	    !(binary->short_name = short_name_of(store, &identity)) || !VECTOR_RESERVE(&store->all, 1) ||
	    !table_insert(&store->all.table, hash, store->all.count))
		return NULL;
	binary->store = store;
	binary->finder = guest ? &guest->finder : &store->finder;
	binary->identity = identity;
	binary->carried = binary_is_overruled(binary) ? NULL : carried_entry_for(&store->carried, &identity);
	if (binary->carried && binary->carried->trouble.doubt && is_vouched_for(binary->finder, identity.path))
		binary->carried = NULL;
	pthread_mutex_init(&binary->lock, NULL);
	pthread_mutex_init(&binary->cfi.lock, NULL);
	pthread_mutex_init(&binary->source_lock, NULL);
	store->all.items[store->all.count++] = binary;
	const struct binary_identity **kernel = guest ? &guest->kernel : &store->kernel;
	if (identity.kind == BINARY_KERNEL && !*kernel)
		*kernel = &binary->identity;
	return binary;
}

struct binary *binaries_get(struct binaries *store, const struct binary_identity *identity)
{
	struct binary_identity essence = essence_of(identity);
	uint64_t hash = hash_identity(&essence);
	pthread_mutex_lock(&store->lock);
	uint32_t found =
		TABLE_FIND(&store->all.table, hash, at, same_identity(&store->all.items[at]->identity, &essence));
	struct binary *binary = found == TABLE_NONE ? add_binary(store, essence, hash) : store->all.items[found];
	// A file's data may be mapped before its code, which tells more.
	if (binary && essence.placement.length && !binary->identity.placement.length)
		binary->identity.placement = essence.placement;
	pthread_mutex_unlock(&store->lock);
	return binary;
}

const struct binary_identity *binary_identity(const struct binary *binary)
{
	return &binary->identity;
}

const char *binary_short_name(const struct binary *binary)
{
	return binary->short_name;
}

static const struct symbols no_symbols;

/// With its lock held. Files that may be another build's add nothing to what the recording carries.
static const struct symbols *seek_symbols(struct binary *binary)
{
	const struct symbols *symbols = binary_load(binary);
	if (binary->identity.guest)
		guest_explain(&binary->identity, &binary->verdict);
	if (!binary->carried || (symbols && !binary->verdict.trouble.doubt))
		return symbols ?: &no_symbols;
	if (binary->identity.jit.dump) {
		jit_dump_release(&binary->dump);
		binary->dump = (struct jit_dump){ 0 };
		OWNED(stint_error) error = carried_dump(binary->carried, &binary->dump);
		if (error)
			note(binary->finder->search.notes, NOTE_DAMAGE, "%s: %s", binary->identity.jit.dump,
			     stint_error_message(error));
	}
	return &no_symbols;
}

const struct symbols *binary_found_symbols(struct binary *binary)
{
	const struct symbols *found = atomic_load_explicit(&binary->found, memory_order_acquire);
	if (found)
		return found;
	pthread_mutex_lock(&binary->lock);
	if (!binary->found)
		binary->found = seek_symbols(binary);
	pthread_mutex_unlock(&binary->lock);
	return binary->found;
}

/// A jitdump that is found comes first, since its code and its tables must fit its changes.
NEVER_INLINE const struct symbols *load_symbols(struct binary *binary)
{
	bool is_carried =
		binary->carried && (!binary->identity.jit.dump || binary_found_symbols(binary) == &no_symbols);
	const struct symbols *symbols = is_carried ? &binary_carried(binary)->symbols : binary_found_symbols(binary);
	binary->symbols = symbols;
	return symbols;
}

static inline const struct symbols *symbols_of(struct binary *binary)
{
	const struct symbols *symbols = atomic_load_explicit(&binary->symbols, memory_order_acquire);
	return LIKELY(symbols) ? symbols : load_symbols(binary);
}

void binary_preload(struct binary *binary)
{
	symbols_of(binary);
}

const struct symbol *binary_symbol_at(struct binary *binary, uint64_t offset)
{
	const struct symbol *symbol = symbols_at(symbols_of(binary), offset);
	return symbol || !binary->carried ? symbol : symbols_at(binary_found_symbols(binary), offset);
}

const struct elf_layout *binary_layout(struct binary *binary)
{
	const struct elf_layout *layout = &symbols_of(binary)->layout;
	return layout->count || !binary_traits(binary)->is_program ? layout : &binary_found_symbols(binary)->layout;
}

bool binary_data_offset(struct binary *binary, uint64_t mapped_offset, uint64_t distance, uint64_t *offset)
{
	const struct elf_layout *layout = binary_layout(binary);
	FOR_EACH(code, layout) {
		// A mapping begins with the page in which its segment does.
		if (!(code->flags & PF_X) || code->offset - mapped_offset >= MAX(code->alignment, 1))
			continue;
		uint64_t address = code->address - (code->offset - mapped_offset) + distance;
		const struct elf_segment *data = elf_layout_segment_at(layout, address);
		if (!data || !(data->flags & PF_W))
			return false;
		*offset = address - data->address + data->offset;
		return true;
	}
	return false;
}

void binaries_find_symbols(struct symbol_query *queries, size_t count)
{
	const struct symbols *tables[MOST_SYMBOL_QUERIES];
	const struct binary *last = NULL;
	for (size_t i = 0; i < count; i++) {
		tables[i] = queries[i].binary ? symbols_of(queries[i].binary) : &no_symbols;
		last = queries[i].binary ?: last;
	}
	if (count)
		symbols_answer(tables, queries, count);
	for (size_t i = 0; last && last->store->carried.entries.count && i < count; i++)
		if (!queries[i].symbol && queries[i].binary)
			queries[i].symbol = binary_symbol_at(queries[i].binary, queries[i].offset);
}

NEVER_INLINE const char *settle_name(struct binary *binary, struct symbol *symbol)
{
	// Modules and kernels written in Rust have mangled names too, but perf shows those as they are.
	if (!looks_mangled(symbol->raw_name) || binary->identity.function ||
	    (is_machine_wide(binary->identity.kind) && !binary->store->finder.search.demangles_kernel)) {
		atomic_store_explicit(&symbol->shown_name, symbol->raw_name, memory_order_release);
		return symbol->raw_name;
	}
	struct binaries *store = binary->store;
	SCOPED(text) demangled = { 0 };
	bool changed = demangle(symbol->raw_name, store->finder.search.names, &demangled);
	pthread_mutex_lock(&store->lock);
	const char *name = symbol->shown_name;
	if (!name) {
		name = changed ? arena_string(&store->memory, demangled.items, demangled.count) : NULL;
		symbol->shown_name = name = name ? name : symbol->raw_name;
	}
	pthread_mutex_unlock(&store->lock);
	return name;
}

const char *binary_symbol_name(struct binary *binary, const struct symbol *symbol)
{
	const char *name = atomic_load_explicit(&symbol->shown_name, memory_order_acquire);
	return LIKELY(name) ? name : settle_name(binary, (struct symbol *)symbol);
}

struct binary_trouble binary_trouble(struct binary *binary)
{
	symbols_of(binary);
	if (!binary->carried)
		return binary->verdict.trouble;
	// Where its files were needed and found, it is they that lack a name.
	const struct symbols *found = binary->found;
	struct binary_trouble trouble =
		found && found != &no_symbols ? binary->verdict.trouble : binary->carried->trouble;
	trouble.doubt = binary->carried->trouble.doubt;
	return trouble;
}
