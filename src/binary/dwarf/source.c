#include "binary/dwarf/source.h"

#include "binary/demangle.h"
#include "binary/dwarf/debug_info.h"
#include "binary/dwarf/debug_sections.h"
#include "binary/dwarf/dwarf_links.h"
#include "binary/elf/elf_layout.h"
#include "binary/find/locate.h"
#include "binary/store.h"

enum {
	RECENT_SLOTS = 1 << 14
};

struct question {
	uint64_t address, wanted;
};

/// It never changes once it is made.
struct answer {
	struct question question;
	const struct source_frame *frame;
};

/// The debug information of one pair of files or of a recording's entry, and all that it has answered.
struct source {
	struct binaries *store;
	/// Empty for a kernel, whose offsets are addresses.
	struct elf_layout layout;
	/// Unless NULL, it answers in place of `info`, and questions have offsets.
	const struct carried_entry *carried;
	/// Processes share code but not addresses, so the same questions come often. These need no lock.
	const struct answer *_Atomic recent[RECENT_SLOTS];

	/// Guards the rest.
	pthread_mutex_t lock;
	struct debug_info *info;
	SET(struct {
		struct question key;
		const struct answer *answer;
	}) answers;
	SET(struct {
		struct source_frame key;
		const struct source_frame *frame;
	}) frames;
	/// By the address of a name, either as the DWARF has it or as it is shown.
	SET(struct {
		const char *key;
		const struct symbol *symbol;
	}) functions;
	struct strings names;
	struct debug_frames found;
	struct text scratch;
	struct arena memory;
};

void source_free(struct source *source)
{
	if (!source)
		return;
	elf_layout_release(&source->layout);
	debug_info_free(source->info);
	SET_RELEASE(&source->answers);
	SET_RELEASE(&source->frames);
	SET_RELEASE(&source->functions);
	strings_release(&source->names);
	VECTOR_RELEASE(&source->found);
	text_release(&source->scratch);
	arena_release(&source->memory);
	free(source);
}
DEFINE_OWNED(source)

static bool has_dwarf(const struct elf_file *elf)
{
	return elf && debug_section_named(elf, ".debug_info");
}

struct source *source_begin(struct binaries *store, const struct carried_entry *entry)
{
	struct source *source = calloc(1, sizeof(*source));
	if (!source)
		return NULL;
	source->store = store;
	source->carried = entry;
	pthread_mutex_init(&source->lock, NULL);
	return source;
}

/// Takes over DESCRIBED, which is the one of the files that has the DWARF.
static struct source *source_new(struct binary *binary, struct binary_files *files, struct elf_file **described)
{
	OWNED(source) source = source_begin(binary->store, NULL);
	if (!source)
		return NULL;
	OWNED(stint_error) error = NULL;
	if (binary->identity.kind != BINARY_KERNEL)
		error = elf_layout_of(files->runtime ? files->runtime : files->debug, &source->layout);
	struct elf_file *elf = TAKE(*described);
	note(binary->store->finder.search.notes, NOTE_DETAIL, "the debug information of %s is from %s",
	     binary->identity.path, elf->path);
	source->info = debug_info_new(elf, binary->identity.path, binary->finder);
	return source->info && !error ? TAKE(source) : NULL;
}

/// How far the kernel was moved from where it was linked. False if that cannot be told.
static bool find_kernel_shift(const struct binary_identity *kernel, const struct elf_file *vmlinux, uint64_t *shift)
{
	if (!kernel->reference_symbol || !kernel->reference_address)
		return true;
	SCOPED(elf_symbol_table) table = { 0 };
	stint_error_free(elf_read_symbol_table(vmlinux, SHT_SYMTAB, &table));
	for (size_t i = 0; table.names && i < table.count; i++) {
		struct elf_symbol symbol = elf_symbol_at(vmlinux, &table, i);
		if (symbol.name < table.names_size && !strcmp(table.names + symbol.name, kernel->reference_symbol)) {
			*shift = kernel->reference_address - symbol.value;
			return true;
		}
	}
	return false;
}

/// A kernel's debug file is hundreds of megabytes, so no server is asked for it.
struct elf_file *binary_open_vmlinux(struct binary *binary, const char *wanted, uint64_t *shift)
{
	const struct finder *finder = binary->finder;
	struct build_id id = finder_kernel_build_id(finder, &binary->identity);
	OWNED(elf_file) vmlinux = NULL;
	if (finder->search.vmlinux)
		stint_error_free(elf_file_open(finder->search.vmlinux, &vmlinux));
	else if (binary->identity.reference_address)
		vmlinux = locate_vmlinux(finder, &id, wanted, false);
	bool usable = vmlinux && (!id.size || build_id_equal(&id, &vmlinux->build_id)) &&
		      find_kernel_shift(&binary->identity, vmlinux, shift);
	return usable ? TAKE(vmlinux) : NULL;
}

static struct source *find_source(struct binary *binary)
{
	struct binaries *store = binary->store;
	SCOPED(binary_files) files = { 0 };
	// Why a file is missing is told with its symbols.
	SCOPED(verdict) verdict = { 0 };
	if (binary->identity.kind == BINARY_KERNEL)
		files.debug = binary_open_vmlinux(binary, ".debug_info", &binary->source_shift);
	else if (binary_traits(binary)->is_program)
		locate_files(binary->finder, &binary->identity, host_kernel(store), ".debug_info", &files, &verdict);
	struct elf_file **described = has_dwarf(files.debug) ? &files.debug : &files.runtime;
	struct shared_symbols *shared = has_dwarf(*described) ? shared_for(store, &files) : NULL;
	if (!shared)
		return NULL;
	pthread_mutex_lock(&shared->lock);
	struct source *source = shared->source =
		shared->source ? shared->source : source_new(binary, &files, described);
	pthread_mutex_unlock(&shared->lock);
	return source;
}

static struct source *found_source(struct binary *binary)
{
	if (UNLIKELY(!atomic_load_explicit(&binary->sought_source, memory_order_acquire))) {
		pthread_mutex_lock(&binary->source_lock);
		if (!binary->sought_source)
			binary->source = find_source(binary);
		binary->sought_source = true;
		pthread_mutex_unlock(&binary->source_lock);
	}
	return binary->source;
}

bool binary_has_source(struct binary *binary)
{
	return binary->identity.function || (binary->carried && binary_carried(binary)->source) || found_source(binary);
}

const struct dwarf_links *binary_dwarf_links(struct binary *binary)
{
	return found_source(binary) ? debug_info_links(binary->source->info) : NULL;
}

static const struct symbol *function_shown_as(struct source *source, const char *text)
{
	const char *name = strings_intern(&source->names, text, strlen(text));
	__auto_type known = name ? SET_ADD(&source->functions, name) : NULL;
	if (known && !known->symbol)
		known->symbol =
			arena_copy(&source->memory, &(struct symbol){ .raw_name = name }, sizeof(struct symbol));
	return known ? known->symbol : NULL;
}

static const struct symbol *function_named(struct source *source, const char *name)
{
	__auto_type known = SET_FIND(&source->functions, name);
	if (known)
		return known->symbol;
	bool changed = demangle(name, source->store->finder.search.names, &source->scratch);
	const struct symbol *symbol = function_shown_as(source, changed ? text_string(&source->scratch) : name);
	if ((known = SET_ADD(&source->functions, name)))
		known->symbol = symbol;
	return symbol;
}

/// The base is relative in a reproducible build, and then the path is from the top of the tree.
static void text_full_path(struct text *out, struct dwarf_path path)
{
	bool in_folder = *path.name != '/' && path.folder && *path.folder;
	// -ffile-prefix-map=TOP=. has made a folder that starts with ./ from an absolute one.
	if (in_folder && *path.folder != '/' && path.base &&
	    (*path.base == '/' || (*path.base && strcmp(path.base, ".") != 0 && !starts_with(path.folder, "./"))))
		text_format(out, "%s/", path.base);
	text_format(out, "%s%s%s", in_folder ? path.folder : "", in_folder ? "/" : "", path.name);
}

/// A real function at an interned line, or NULL if there is no memory.
static const struct source_frame *frame_of_line(struct binaries *store, const char *file, uint64_t number)
{
	pthread_mutex_lock(&store->lock);
	struct source_line line = { strings_intern(&store->strings, file, strlen(file)), number };
	struct known_line *known = line.file ? SET_ADD(&store->lines, line) : NULL;
	if (known && !known->frame) {
		struct source_frame frame = { .line = arena_copy(&store->memory, &line, sizeof(line)) };
		known->frame = frame.line ? arena_copy(&store->memory, &frame, sizeof(frame)) : NULL;
	}
	const struct source_frame *interned = known ? known->frame : NULL;
	pthread_mutex_unlock(&store->lock);
	return interned;
}

static const struct source_line *line_of(struct source *source, const struct debug_frame *frame, unsigned wanted)
{
	if (!frame->file.name)
		return NULL;
	struct text *path = &source->scratch;
	path->count = 0;
	if (wanted & SOURCE_FULL_PATHS)
		text_full_path(path, frame->file);
	else
		text_put(path, basename(frame->file.name));
	const char *file = text_string(path);
	const struct source_frame *plain = path->failed ? NULL : frame_of_line(source->store, file, frame->line);
	return plain ? plain->line : NULL;
}

/// What there is no memory for is left out.
static const struct source_frame *work_out(struct source *source, struct question question)
{
	if (source->carried)
		carried_frames_at(source->carried, question.address, question.wanted, &source->found);
	else
		debug_info_at(source->info, question.address, question.wanted, &source->found);
	const struct source_frame *caller = NULL;
	for (size_t i = source->found.count; i--;) {
		const struct debug_frame *found = &source->found.items[i];
		struct source_frame frame = { found->name ? function_named(source, found->name) : NULL,
					      line_of(source, found, question.wanted), caller };
		bool says_something = found->name ? !!frame.inlined : !!frame.line;
		__auto_type known = says_something ? SET_ADD(&source->frames, frame) : NULL;
		if (known && !known->frame)
			known->frame = arena_copy(&source->memory, &frame, sizeof(frame));
		caller = known && known->frame ? known->frame : caller;
	}
	return caller;
}

static const struct source_frame *ask(struct source *source, struct question question)
{
	__auto_type slot = &source->recent[hash_key(&question, sizeof(question)) % RECENT_SLOTS];
	const struct answer *answer = atomic_load_explicit(slot, memory_order_acquire);
	if (answer && !memcmp(&answer->question, &question, sizeof(question)))
		return answer->frame;
	pthread_mutex_lock(&source->lock);
	__auto_type known = SET_ADD(&source->answers, question);
	if (known && !known->answer)
		known->answer = arena_copy(&source->memory, &(struct answer){ question, work_out(source, question) },
					   sizeof(*answer));
	answer = known ? known->answer : NULL;
	pthread_mutex_unlock(&source->lock);
	atomic_store_explicit(slot, answer, memory_order_release);
	return answer ? answer->frame : NULL;
}

const struct source_frame *binary_source_at(struct binary *binary, const struct symbol *symbol, uint64_t offset,
					    bool return_address, unsigned wanted)
{
	// After a call that ends a function, the return address is in the next, of which the call says nothing.
	if (!(wanted & (SOURCE_INLINES | SOURCE_LINES)) || !symbol || (return_address && offset == symbol->start) ||
	    !binary_has_source(binary))
		return NULL;
	offset -= return_address;
	const char *path = binary->identity.path;
	if (binary->identity.function)
		return wanted & SOURCE_LINES && offset / 2
			       ? frame_of_line(binary->store, wanted & SOURCE_FULL_PATHS ? path : basename(path),
					       offset / 2)
			       : NULL;
	const struct carried_entry *carried = binary->carried ? binary_carried(binary) : NULL;
	if (carried && SET_FIND(&carried->places, offset))
		return ask(carried->source, (struct question){ offset, wanted });
	struct source *source = found_source(binary);
	if (!source)
		return NULL;
	if (binary->identity.kind == BINARY_KERNEL)
		return ask(source, (struct question){ offset - binary->source_shift, wanted });
	// No unit covers a stub, and making sure of that would read them all.
	if (ends_with(symbol->raw_name, "@plt"))
		return NULL;
	FOR_EACH(segment, &source->layout)
		if (segment->flags & PF_X && offset - segment->offset < segment->file_size)
			return ask(source, (struct question){ offset - segment->offset + segment->address, wanted });
	return NULL;
}
