#include "binary/find/locate.h"

#include "base/text.h"
#include "base/words.h"
#include "binary/dwarf/debug_sections.h"
#include "binary/elf/file_id.h"
#include "binary/elf/narrow_vdso.h"
#include "binary/elf/unpack.h"
#include "binary/find/cache.h"
#include "binary/find/kept.h"
#include "binary/find/same_file.h"

#include <stdio.h>
#include <zlib.h>

#define DEBUG_ROOT "/usr/lib/debug"

enum {
	CHECKSUM_STEP = 32 << 10
};

struct hunt {
	const struct finder *finder;
	const char *wanted;
	/// As recorded, or else as the file that ran has it.
	struct build_id id;
	/// From the debug link, which is all that ties a debug file to a program without a build id.
	bool has_checksum;
	uint32_t checksum;
	struct binary_files files;
};

void binary_files_release(struct binary_files *files)
{
	elf_file_free(TAKE(files->runtime));
	elf_file_free(TAKE(files->debug));
}

static uint64_t richness(const struct hunt *hunt, const struct elf_file *elf)
{
	const struct elf_section *section = elf ? debug_section_named(elf, hunt->wanted) : NULL;
	return section && elf_holds(elf, section->offset, section->size) ? section->size : 0;
}

static bool has_checksum(const struct elf_file *elf, uint32_t expected)
{
	uint8_t bytes[CHECKSUM_STEP];
	uLong checksum = 0;
	for (uint64_t at = 0; at < elf->size; at += sizeof(bytes)) {
		size_t size = MIN(sizeof(bytes), elf->size - at);
		OWNED(stint_error) error = elf_read(elf, at, bytes, size);
		if (error)
			return false;
		checksum = crc32(checksum, bytes, size);
	}
	return checksum == expected;
}

/// Keeps the file at PATH if it is of the right build, and adds to what was found.
static void consider(struct hunt *hunt, const char *path)
{
	OWNED(elf_file) elf = NULL;
	stint_error_free(elf_file_open(path, &elf));
	if (!elf)
		return;
	struct binary_files *files = &hunt->files;
	bool as_runtime = !files->runtime && elf_has_code(elf);
	if (!as_runtime && (files->debug || richness(hunt, elf) <= richness(hunt, files->runtime)))
		return;
	if (hunt->id.size ? !build_id_equal(&hunt->id, &elf->build_id)
			  : !hunt->has_checksum || !has_checksum(elf, hunt->checksum)) {
		note(hunt->finder->search.notes, NOTE_DETAIL, "%s is passed over: it is of another build", path);
		return;
	}
	*(as_runtime ? &files->runtime : &files->debug) = TAKE(elf);
}

/// A file with a debug link may have been stripped only in part.
static bool is_over(const struct hunt *hunt)
{
	const struct elf_file *runtime = hunt->files.runtime;
	return hunt->files.debug || (richness(hunt, runtime) && !elf_section_named(runtime, ".gnu_debuglink"));
}

PRINTF_LIKE(2, 3) static void try_path(struct hunt *hunt, const char *format, ...)
{
	if (is_over(hunt))
		return;
	char path[PATH_MAX];
	va_list arguments;
	va_start(arguments, format);
	int length = vsnprintf(path, sizeof(path), format, arguments);
	va_end(arguments);
	if (length < PATH_MAX)
		consider(hunt, path);
}

static void try_cache(struct hunt *hunt, const char *leaf)
{
	char path[PATH_MAX];
	if (!is_over(hunt) && cache_find(hunt->finder->search.cache, &hunt->id, leaf, path))
		consider(hunt, path);
}

static void try_held(struct hunt *hunt, const struct binary_identity *identity)
{
	const struct binary_search *search = &hunt->finder->search;
	int fd = search->open_held && !hunt->files.runtime ? search->open_held(search->holder, identity) : -1;
	if (fd >= 0)
		stint_error_free(elf_file_adopt(fd, identity->path, &hunt->files.runtime));
}

static void try_build_id_folder(struct hunt *hunt)
{
	char id[BUILD_ID_TEXT_SIZE];
	build_id_text(hunt->files.runtime ? &hunt->files.runtime->build_id : &hunt->id, id);
	if (*id)
		try_path(hunt, "%s" DEBUG_ROOT "/.build-id/%.2s/%s.debug", hunt->finder->search.symfs, id, id + 2);
}

static void try_debug_link(struct hunt *hunt, const char *path)
{
	const struct elf_file *runtime = hunt->files.runtime;
	const struct elf_section *section = runtime ? elf_section_named(runtime, ".gnu_debuglink") : NULL;
	AUTO_FREE char *contents = NULL;
	if (section && section->size < PATH_MAX && !is_over(hunt))
		stint_error_free(elf_read_section(runtime, section, &contents));
	if (!contents)
		return;
	struct cursor link = elf_cursor(runtime, contents, section->size);
	const char *name = cursor_string(&link), *root = hunt->finder->search.symfs;
	cursor_take(&link, 3 - strlen(name) % 4, 1);
	hunt->checksum = cursor_u32(&link);
	hunt->has_checksum = !link.overrun;
	int folder = (int)(strrchr(path, '/') - path);
	try_path(hunt, "%s%.*s/%s", root, folder, path, name);
	try_path(hunt, "%s%.*s/.debug/%s", root, folder, path, name);
	try_path(hunt, "%s" DEBUG_ROOT "%.*s/%s", root, folder, path, name);
	try_path(hunt, "./%s", name);
}

static void try_debug_folders(struct hunt *hunt, const char *path)
{
	const char *root = hunt->finder->search.symfs, *name = strrchr(path, '/');
	try_path(hunt, "%s" DEBUG_ROOT "%s.debug", root, path);
	try_path(hunt, "%s" DEBUG_ROOT "%s", root, path);
	try_path(hunt, "%s%.*s/.debug%s", root, (int)(name - path), path, name);
	if (starts_with(path, "/usr/lib/"))
		try_path(hunt, "%s" DEBUG_ROOT "%s", root, path + strlen("/usr"));
}

static void try_server(struct hunt *hunt, enum debuginfod_file file, const char *name)
{
	const struct build_id *id = hunt->files.runtime ? &hunt->files.runtime->build_id : &hunt->id;
	AUTO_FREE char *path = debuginfod_fetch(hunt->finder->servers, file, id, name);
	if (path)
		consider(hunt, path);
}

static const char *cure_for_missing(const struct hunt *hunt)
{
	return hunt->id.size ? "Add a copy of the build that ran with `stint buildid-cache -a FILE`, or give --symfs a "
			       "folder that has it at the same path."
			     : "Give --symfs a folder that has the file that ran at the same path.";
}

static void explain_unopened(const struct hunt *hunt, const struct binary_identity *identity, struct stint_error *error,
			     struct verdict *verdict)
{
	const char *cure = cure_for_missing(hunt);
	if (stint_error_code(error) == STINT_ERROR_DENIED)
		verdict_cause(verdict, "Run as a user who may read it.", "this user may not read it");
	else if (stint_error_code(error) != STINT_ERROR_NOT_FOUND)
		verdict_cause(verdict, cure, "%s", stint_error_message(error));
	else if (ends_with(identity->path, DELETED_SUFFIX))
		verdict_cause(verdict, cure, "it was deleted while it ran");
	else
		verdict_cause(verdict, cure, "there is no such file%s%s%s", hunt->finder->has_symfs ? " under " : "",
			      hunt->finder->has_symfs ? finder_root_flag(hunt->finder) : "",
			      hunt->finder->search.archive ? ", and the archive has no copy" : "");
}

/// Looks at the recorded path, and says what is wrong with it.
static void try_recorded_path(struct hunt *hunt, const struct binary_identity *identity, const char *path,
			      struct verdict *verdict)
{
	SCOPED(text) full = { 0 };
	text_format(&full, "%s%s", hunt->finder->search.symfs, path);
	OWNED(elf_file) elf = NULL;
	OWNED(stint_error) error = full.failed ? error_no_memory() : unpack_open_elf(text_string(&full), &elf);
	if (error) {
		explain_unopened(hunt, identity, error, verdict);
		return;
	}
	if (elf->fd < 0)
		stat(elf->path, &elf->status);
	char recorded[BUILD_ID_TEXT_SIZE], found[BUILD_ID_TEXT_SIZE];
	if (hunt->id.size && !build_id_equal(&hunt->id, &elf->build_id)) {
		verdict_cause(verdict, cure_for_missing(hunt), "the file is now another build (%s, and %s ran)",
			      elf->build_id.size ? build_id_text(&elf->build_id, found) : "one without an id",
			      build_id_text(&hunt->id, recorded));
	} else if (hunt->id.size && has_id_of_successor(hunt->finder, identity, elf, verdict)) {
		hunt->id = (struct build_id){ 0 };
	} else if (hunt->id.size || may_be_same_file(hunt->finder, identity, elf, verdict)) {
		hunt->id = elf->build_id;
		struct elf_file **role = elf_has_code(elf) ? &hunt->files.runtime : &hunt->files.debug;
		*role = TAKE(elf);
	}
}

static void try_own_vdso(struct hunt *hunt, const struct binary_identity *identity,
			 const struct binary_identity *kernel, struct verdict *verdict)
{
	size_t size;
	const void *image = vdso_image(&size);
	OWNED(elf_file) elf = NULL;
	stint_error_free(elf_file_over(image, size, identity->path, &elf));
	bool is_narrow = strcmp(identity->path, "[vdso]") || (identity->end && is_narrow_address(identity->end));
	if (is_narrow && elf && elf->wide) {
		// A recorder may give every vdso the id of its own.
		if (build_id_equal(&hunt->id, &elf->build_id))
			hunt->id = (struct build_id){ 0 };
		elf_file_free(TAKE(elf));
		int fd = strcmp(identity->path, "[vdsox32]") ? narrow_vdso_open() : -1;
		if (fd >= 0)
			stint_error_free(elf_file_adopt(fd, identity->path, &elf));
	}
	if (is_narrow && !elf) {
		verdict_cause(verdict, NULL, "it is the vdso of a 32-bit task, of which there is no copy");
	} else if (elf && (hunt->id.size ? build_id_equal(&hunt->id, &elf->build_id)
					 : finder_runs_kernel(hunt->finder, kernel))) {
		hunt->id = elf->build_id;
		hunt->files.runtime = TAKE(elf);
	} else {
		verdict_cause(verdict, "Copy ~/.debug from the machine that made the recording.",
			      "it is not known to be the vdso of the running kernel");
	}
}

/// Their names vouch for them, with or without a build id.
static void try_kept(struct hunt *hunt, const struct binary_identity *identity)
{
	const struct finder *finder = hunt->finder;
	if (!finder->search.archive && (identity->build_id.size || !identity->stamped))
		return;
	struct binary_files *files = &hunt->files;
	files->runtime = kept_open_elf(finder, kept_name_of(identity, KEPT_RUNTIME));
	for (size_t i = 0; i < COUNT_OF(kept_debug_files); i++) {
		OWNED(elf_file) elf = kept_open_elf(finder, kept_name_of(identity, kept_debug_files[i].leaf));
		const struct elf_file *best = files->debug ? files->debug : files->runtime;
		if (elf && (!best || richness(hunt, elf) > richness(hunt, best))) {
			elf_file_free(files->debug);
			files->debug = TAKE(elf);
		}
	}
	if (files->runtime || files->debug)
		hunt->id = (files->runtime ? files->runtime : files->debug)->build_id;
}

/// 0 if there is none. A debug file has the section, but not its contents.
static uint64_t text_address(const struct elf_file *elf)
{
	for (size_t i = 0; elf && i < elf->section_count; i++)
		if (!strcmp(elf->sections[i].name, ".text"))
			return elf->sections[i].address;
	return 0;
}

/// prelink and objcopy can give one copy of a build other addresses.
static bool have_other_addresses(const struct binary_files *files)
{
	uint64_t ours = text_address(files->runtime), theirs = text_address(files->debug);
	return ours && theirs && ours != theirs;
}

void locate_files(const struct finder *finder, const struct binary_identity *identity,
		  const struct binary_identity *kernel, const char *wanted, struct binary_files *files,
		  struct verdict *verdict)
{
	struct hunt hunt = { finder, wanted, identity->build_id };
	char path[PATH_MAX];
	size_t length =
		strlen(identity->path) - (ends_with(identity->path, DELETED_SUFFIX) ? strlen(DELETED_SUFFIX) : 0);
	snprintf(path, sizeof(path), "%.*s", (int)MIN(length, PATH_MAX), identity->path);
	bool has_path = *path == '/' && length < PATH_MAX;

	const char *earlier_cause = verdict->trouble.cause;
	try_kept(&hunt, identity);
	if (hunt.files.runtime || hunt.files.debug)
		kept_doubt(finder, identity, verdict);
	else if (identity->guest && !finder->has_symfs)
		verdict_cause(verdict, NULL, "it ran in a virtual machine, and %s",
			      hunt.id.size ? "the cache lacks its build" : "the recording has no build id for it");
	else if (identity->kind == BINARY_VDSO)
		try_own_vdso(&hunt, identity, kernel, verdict);
	else if (has_path)
		try_recorded_path(&hunt, identity, path, verdict);
	else
		verdict_cause(verdict, hunt.id.size ? cure_for_missing(&hunt) : NULL,
			      "the recording has no path for it");
	try_held(&hunt, identity);
	if (!hunt.id.size && !hunt.files.runtime && !hunt.files.debug)
		return;

	try_cache(&hunt, identity->kind == BINARY_VDSO ? "vdso" : "elf");
	try_cache(&hunt, "debug");
	try_build_id_folder(&hunt);
	if (has_path) {
		try_debug_link(&hunt, path);
		try_debug_folders(&hunt, path);
	}
	if (!richness(&hunt, hunt.files.runtime) && !hunt.files.debug)
		try_server(&hunt, DEBUGINFOD_DEBUG_FILE, basename(path));
	if (!hunt.files.runtime && identity->kind == BINARY_FILE)
		try_server(&hunt, DEBUGINFOD_EXECUTABLE, basename(path));
	if ((hunt.files.runtime || hunt.files.debug) && !earlier_cause)
		verdict->trouble.cause = verdict->trouble.cure = NULL;
	// The debug file alone leads from offsets to its own addresses.
	if (have_other_addresses(&hunt.files))
		elf_file_free(TAKE(hunt.files.runtime));
	*files = hunt.files;
	struct elf_file *laid_out = files->runtime ? files->runtime : files->debug;
	if (laid_out)
		laid_out->placement = identity->placement;
}

struct elf_file *locate_vmlinux(const struct finder *finder, const struct build_id *id, const char *wanted,
				bool ask_servers)
{
	if (!id->size || finder->search.ignores_vmlinux)
		return NULL;
	struct hunt hunt = { finder, wanted, *id };
	const char *root = finder->search.symfs, *release = finder->search.kernel_release;
	try_kept(&hunt, &(struct binary_identity){ BINARY_KERNEL, .build_id = *id });
	try_cache(&hunt, "elf");
	try_cache(&hunt, "debug");
	try_path(&hunt, "vmlinux");
	try_path(&hunt, "%s/boot/vmlinux", root);
	if (release) {
		try_path(&hunt, "%s/boot/vmlinux-%s", root, release);
		try_path(&hunt, "%s" DEBUG_ROOT "/boot/vmlinux-%s", root, release);
		try_path(&hunt, "%s/lib/modules/%s/build/vmlinux", root, release);
		try_path(&hunt, "%s" DEBUG_ROOT "/lib/modules/%s/vmlinux", root, release);
	}
	try_build_id_folder(&hunt);
	if (ask_servers && !is_over(&hunt))
		try_server(&hunt, DEBUGINFOD_DEBUG_FILE, "the kernel");
	struct elf_file *found = hunt.files.debug		       ? TAKE(hunt.files.debug)
				 : richness(&hunt, hunt.files.runtime) ? TAKE(hunt.files.runtime)
								       : NULL;
	binary_files_release(&hunt.files);
	return found;
}
