// Loads the symbols of each kind of binary, and explains why some are missing.
#include "base/clock.h"
#include "base/linkage.h"
#include "base/text.h"
#include "binary/elf/elf_symbols.h"
#include "binary/elf/go_table.h"
#include "binary/find/kept.h"
#include "binary/find/locate.h"
#include "binary/find/paths.h"
#include "binary/find/same_file.h"
#include "binary/jit/jit_files.h"
#include "binary/jit/jit_map.h"
#include "binary/jit/runtimes.h"
#include "binary/store.h"

const struct binary_identity *host_kernel(struct binaries *store)
{
	pthread_mutex_lock(&store->lock);
	const struct binary_identity *kernel = store->kernel;
	pthread_mutex_unlock(&store->lock);
	return kernel;
}

/// The kernel that a module was loaded into, or NULL.
static const struct binary_identity *kernel_of(struct binary *module)
{
	struct binaries *store = module->store;
	pthread_mutex_lock(&store->lock);
	const struct searched_guest *guest = SET_FIND(&store->guests, module->identity.guest);
	const struct binary_identity *kernel = guest ? guest->machine->kernel : store->kernel;
	pthread_mutex_unlock(&store->lock);
	return kernel;
}

static struct file_key key_of(const struct elf_file *elf)
{
	if (!elf)
		return (struct file_key){ 0 };
	return (struct file_key){ elf->status.st_dev, elf->status.st_ino, elf->size, nanoseconds(elf->status.st_mtim) };
}

struct shared_symbols *shared_for(struct binaries *store, const struct binary_files *files)
{
	SCOPED(elf_layout) layout = { 0 };
	OWNED(stint_error) error = elf_layout_of(files->runtime ? files->runtime : files->debug, &layout);
	if (error)
		return NULL;
	struct files_key key = { key_of(files->runtime), key_of(files->debug), layout.shift };
	pthread_mutex_lock(&store->lock);
	struct shared_entry *entry = SET_ADD(&store->shared, key);
	if (entry && !entry->shared && (entry->shared = arena_zeroed(&store->memory, 1, sizeof(*entry->shared))))
		pthread_mutex_init(&entry->shared->lock, NULL);
	struct shared_symbols *shared = entry ? entry->shared : NULL;
	pthread_mutex_unlock(&store->lock);
	return shared;
}

static void explain_stripped(struct binary *binary, const struct elf_file *elf)
{
	const char *path = binary->identity.path;
	bool packaged = is_packaged(path);
	SCOPED(text) cure = { 0 };
	if (binary->identity.kind == BINARY_VDSO)
		text_put(&cure, "Install the kernel's debug package");
	else if (packaged)
		text_put(&cure,
			 "Install its debug package (NAME-dbgsym or NAME-dbg on Debian and Ubuntu, NAME-debuginfo "
			 "on Fedora)");
	else if (elf_section_named(elf, ".gnu_debuglink"))
		text_put(&cure, "Put the debug file that its .gnu_debuglink names beside it");
	else
		text_put(&cure, "Build it without -s, and do not strip it");
	bool could_ask = elf->build_id.size && !binary->store->finder.servers && !linkage_is_static();
	text_put(&cure, could_ask && packaged ? ", or set DEBUGINFOD_URLS to your distribution's server." : ".");
	if (starts_with(basename(path), "python") || starts_with(basename(path), "libpython"))
		text_put(&cure, " Python's own functions need no package, but --call-graph auto.");
	verdict_cause(&binary->verdict, text_string(&cure), "%s",
		      elf->section_count ? "it is stripped, so only the functions that it exports have names"
					 : "its table of sections is missing or damaged");
}

static const struct symbols *load_program(struct binary *binary)
{
	struct binaries *store = binary->store;
	if (is_precompiled_code(binary->identity.path) && !binary->identity.build_id.size)
		verdict_cause(&binary->verdict, DOTNET_CURE,
			      "no jitdump names this code, which .NET compiled ahead of time");
	SCOPED(binary_files) files = { 0 };
	locate_files(binary->finder, &binary->identity, host_kernel(store), ".symtab", &files, &binary->verdict);
	if (!files.runtime && !files.debug)
		return NULL;
	const struct elf_file *fullest = files.debug ? files.debug : files.runtime;
	note(store->finder.search.notes, NOTE_DETAIL, "the symbols of %s are from %s", binary->identity.path,
	     fullest->path);
	struct shared_symbols *shared = shared_for(store, &files);
	if (!shared) {
		verdict_failure(&binary->verdict, error_no_memory());
		return NULL;
	}
	pthread_mutex_lock(&shared->lock);
	if (!shared->loaded)
		shared->error = elf_symbols_of_program(files.runtime, files.debug, &shared->symbols);
	shared->loaded = true;
	pthread_mutex_unlock(&shared->lock);

	if (shared->error)
		verdict_cause(&binary->verdict, "Replace the file with a sound copy of the same build.", "%s",
			      stint_error_message(shared->error));
	else if (!elf_section_of_type(fullest, SHT_SYMTAB) && !elf_section_named(fullest, ".gnu_debugdata") &&
		 !is_go_program(fullest))
		explain_stripped(binary, fullest);
	return &shared->symbols;
}

static const struct symbols *load_one_function(struct binary *binary)
{
	const struct binary_identity *identity = &binary->identity;
	struct symbol_draft whole = { identity->start, identity->end, identity->path };
	if (identity->function)
		whole = (struct symbol_draft){ 0, identity->size, identity->function };
	struct stint_error *error = symbols_add(&binary->own, whole) ? symbols_seal(&binary->own) : error_no_memory();
	return verdict_failure(&binary->verdict, error) ? NULL : &binary->own;
}

/// NULL unless the archive has the symbols of this kernel or module, or left them in the cache, and the user names no
/// others.
static const struct symbols *load_archived_symbols(struct binary *binary)
{
	const struct finder *finder = binary->finder;
	const struct binary_identity *identity = &binary->identity;
	SCOPED(file_part) part = NO_PART;
	char path[PATH_MAX];
	if ((!finder->search.archive && !identity->build_id.size) || binary_is_overruled(binary) ||
	    !kept_open(finder, kept_name_of_symbols(identity), &part, path))
		return NULL;
	size_t bad_lines;
	if (verdict_failure(&binary->verdict,
			    jit_map_read(&part, path, &finder->cancelled, &binary->own, &bad_lines))) {
		symbols_release(&binary->own);
		return NULL;
	}
	kept_doubt(finder, identity, &binary->verdict);
	return &binary->own;
}

static struct kernel_search search_for(struct binary *binary)
{
	return (struct kernel_search){ binary->finder, &binary->store->kernel_lists, &binary->identity, &binary->own,
				       &binary->verdict };
}

static const struct symbols *load_kernel(struct binary *binary)
{
	struct kernel_search search = search_for(binary);
	return kernel_symbols_find(&search);
}

static const struct symbols *load_module(struct binary *binary)
{
	struct kernel_search search = search_for(binary);
	search.kernel = kernel_of(binary);
	return module_symbols_find(&search, &binary->identity, binary->short_name);
}

/// An archive's own symbols come first, and those that were unpacked from some archive last.
static const struct symbols *load_kernel_part(struct binary *binary)
{
	bool in_archive = binary->finder->search.archive;
	if (in_archive && load_archived_symbols(binary))
		return &binary->own;
	const struct symbols *found = (binary->identity.kind == BINARY_KERNEL ? load_kernel : load_module)(binary);
	if (found || in_archive || !load_archived_symbols(binary))
		return found;
	binary->verdict.trouble = (struct binary_trouble){ 0 };
	return &binary->own;
}

static const struct symbols *explain_anonymous(struct binary *binary)
{
	if (strcmp(binary->identity.path, LOST_MAPPING_PATH) != 0)
		verdict_cause(&binary->verdict, NULL, "it is memory with no file behind it");
	else
		verdict_cause(&binary->verdict, "Record with `stint record`, or with larger rings (-m).",
			      "the program unloads libraries or may have run another, and the records that would "
			      "tell what was here may be among those that the kernel dropped");
	return NULL;
}

const struct binary_traits *binary_kind_traits(enum binary_kind kind)
{
	static const struct binary_traits kinds[BINARY_KINDS] = {
		[BINARY_FILE] = { load_program, .is_program = true },
		[BINARY_VDSO] = { load_program, .is_program = true },
		[BINARY_JIT] = { jit_symbols_load },
		[BINARY_KERNEL] = { load_kernel_part, .is_kernel_part = true },
		[BINARY_MODULE] = { load_kernel_part, .is_kernel_part = true },
		[BINARY_KERNEL_FUNCTION] = { load_one_function, .is_one_function = true },
		[BINARY_ANONYMOUS] = { explain_anonymous },
		[BINARY_MARK] = { load_one_function, .is_one_function = true },
		[BINARY_NAMED_FUNCTION] = { load_one_function, .is_one_function = true },
		[BINARY_RUNTIME_FUNCTION] = { load_one_function },
	};
	return &kinds[kind];
}

/// The recording's own symbols are only those that its samples needed, so a file with all of them comes first.
const struct symbols *binary_load(struct binary *binary)
{
	const struct symbols *found = binary_traits(binary)->load(binary);
	if (!found)
		kept_explain_drop(binary->finder, &binary->identity, &binary->verdict);
	struct binaries *store = binary->store;
	if (LIKELY(!store->stored.count) || (found && !binary->verdict.trouble.cause) || binary->identity.guest)
		return found;
	struct symbols stored = { 0 };
	struct stint_error *error =
		stored_symbols_read(&store->stored, &store->finder.search, &binary->identity, &stored);
	if (verdict_failure(&binary->verdict, error) || !stored.count) {
		symbols_release(&stored);
		return found;
	}
	note(store->finder.search.notes, NOTE_DETAIL, "the symbols of %s are from the recording",
	     binary->identity.path);
	binary->verdict.trouble.doubt = NULL;
	symbols_release(&binary->own);
	binary->own = stored;
	return &binary->own;
}
