#include "binary/jit/jit_files.h"

#include "base/file.h"
#include "binary/find/kept.h"
#include "binary/jit/jit_map.h"
#include "binary/jit/jit_owner.h"
#include "binary/jit/runtimes.h"
#include "binary/store.h"

#include <inttypes.h>
#include <stdio.h>

#define NO_SUCH_MAP "this is generated code, and there is no such map of its names"
#define NONE_KEPT "this is code generated in a container, and no list of its names was kept"

static bool adopt(int fd, struct file_part *part)
{
	struct stat status;
	*part = (struct file_part){ fd, 0, fd >= 0 && !fstat(fd, &status) ? status.st_size : 0 };
	return fd >= 0;
}

static bool open_through_process(const struct jit_origin *origin, const struct process_view *view,
				 struct file_part *part)
{
	return adopt(origin->dump ? open_as_process(origin->pid, origin->dump) : process_view_open_map(view), part);
}

static bool open_held(const struct binary_search *search, const struct binary_identity *identity,
		      struct file_part *part)
{
	return search->open_held && adopt(search->open_held(search->holder, identity), part);
}

/// Process ids are used again, and nothing in a map says whose it is.
static void doubt_owner(const struct finder *finder, const struct file_part *part, struct verdict *verdict)
{
	if (finder->has_symfs)
		return;
	if (finder->host == LIKENESS_OTHER)
		verdict_doubt(verdict, "the recording is from another machine, so this map may be another process's");
	else if (finder->search.recorded_ns && file_birth_ns(part->fd, "") > finder->search.recorded_ns)
		verdict_doubt(verdict, "the map was made after the recording, so it may be another process's");
}

/// A dump is mapped, so the recording knows its inode.
static bool is_other_dump(const struct finder *finder, const struct binary_identity *identity,
			  const struct file_part *part)
{
	struct stat status;
	return identity->inode && !finder->has_symfs && finder->host != LIKENESS_OTHER && !fstat(part->fd, &status) &&
	       (uint32_t)status.st_ino != (uint32_t)identity->inode;
}

static bool open_at_path(const struct finder *finder, const struct binary_identity *identity, const char *cure,
			 struct verdict *verdict, struct file_part *part, const char *path)
{
	const char *dump = identity->jit.dump;
	struct stint_error *error = file_part_open(path, part);
	if (error && stint_error_code(error) == STINT_ERROR_NOT_FOUND && dump)
		verdict_cause(verdict, "Put the file back, or give --symfs a folder that has it at the same path.",
			      "its names were in %s, and there is no such file", dump);
	else if (error && stint_error_code(error) == STINT_ERROR_NOT_FOUND)
		verdict_cause(verdict, cure, NO_SUCH_MAP);
	if (verdict_failure(verdict, error))
		return false;
	if (dump && is_other_dump(finder, identity, part)) {
		verdict_cause(verdict, "Give --symfs a folder that has that one at the same path.",
			      "%s is not the jitdump that was recorded", dump);
		return false;
	}
	doubt_owner(finder, part, verdict);
	return true;
}

static bool open_original(const struct finder *finder, const struct binary_identity *identity, const char *cure,
			  struct verdict *verdict, struct file_part *part, char path[PATH_MAX])
{
	const struct jit_origin *origin = &identity->jit;
	snprintf(path, PATH_MAX, "%s%s", finder->search.symfs, origin->dump ? origin->dump : identity->path);
	SCOPED(process_view) view = NO_PROCESS_VIEW;
	bool runs = jit_process_runs(finder, origin->pid, &view);
	if (runs && open_through_process(origin, &view, part))
		return true;
	if (!finder->has_symfs && finder->guest)
		verdict_cause(verdict, NULL, "it is generated code that ran in a virtual machine");
	else if (!finder->has_symfs && (origin->contained || (runs && view.contained)))
		verdict_cause(verdict, cure, NONE_KEPT);
	else if (!finder->has_symfs && finder->search.archive)
		verdict_cause(verdict, cure, "this is generated code, and the archive has no list of its names");
	else
		return open_at_path(finder, identity, cure, verdict, part, path);
	return false;
}

bool jit_file_open(const struct finder *finder, const struct binary_identity *identity, const char *cure,
		   struct verdict *verdict, struct file_part *part, char path[PATH_MAX])
{
	const struct jit_origin *origin = &identity->jit;
	if (origin->dump && open_held(&finder->search, identity, part)) {
		snprintf(path, PATH_MAX, "%s", origin->dump);
		return true;
	}
	if (kept_open(finder, kept_name_of(identity, origin->dump ? KEPT_JIT_DUMP : KEPT_JIT_MAP), part, path)) {
		kept_doubt(finder, identity, verdict);
		if (!origin->dump && verdict_failure(verdict, jit_map_refresh(finder, identity, part, path)))
			return false;
		if (origin->dump || part->size)
			return true;
		// The recorder saw that the process had none, so what is at its path now is another's.
		if (!finder->has_symfs) {
			verdict_cause(verdict, cure, origin->contained ? NONE_KEPT : NO_SUCH_MAP);
			return false;
		}
		file_part_release(part);
		*part = NO_PART;
	}
	return open_original(finder, identity, cure, verdict, part, path) &&
	       (origin->dump || jit_map_may_be_own(finder, identity, part, verdict));
}

static struct stint_error *read_map(struct binary *binary, const struct file_part *part, const char *path)
{
	size_t bad_lines = 0;
	TRY(jit_map_read(part, path, &binary->store->finder.cancelled, &binary->own, &bad_lines));
	if (bad_lines)
		verdict_cause(&binary->verdict, "Write each line as plain text, with both numbers in hexadecimal.",
			      "it has %zu line%s not of the form START SIZE NAME", bad_lines, plural(bad_lines));
	return NULL;
}

static struct stint_error *read_dump(struct binary *binary, const struct file_part *part, const char *path)
{
	binary->dump.from = binary->identity.mapped_offset;
	TRY(jit_dump_read(part, path, &binary->own, &binary->dump));
	if (binary->dump.damaged_at)
		verdict_doubt(&binary->verdict, "%s is damaged at byte %" PRIu64 ", so later functions are missing",
			      path, binary->dump.damaged_at);
	// Any other place in a dump has a symbol.
	if (binary->dump.count)
		verdict_cause(&binary->verdict, "Record with -k mono.",
			      "these addresses held several functions in turn, and the recording's clock is not the "
			      "jitdump's");
	return NULL;
}

/// A process that writes a dump needs no map.
static void blame_dump(struct binary *dump, struct verdict *verdict)
{
	verdict->trouble = binary_trouble(dump);
	if (!dump->dump.count)
		return;
	verdict->trouble = (struct binary_trouble){ 0 };
	verdict_cause(verdict, NULL, "the runtime did not list all its generated code in %s", dump->identity.jit.dump);
}

const struct symbols *jit_symbols_load(struct binary *binary)
{
	const struct binary_identity *identity = &binary->identity;
	const struct finder *finder = binary->finder;
	struct verdict *verdict = &binary->verdict;
	const char *cure = binary->runtime_cure ? binary->runtime_cure : ANY_RUNTIME_CURE;
	SCOPED(file_part) part = NO_PART;
	char path[PATH_MAX];
	if (!jit_file_open(finder, identity, cure, verdict, &part, path)) {
		if (binary->runtime_dump)
			blame_dump(binary->runtime_dump, verdict);
		return NULL;
	}
	note(finder->search.notes, NOTE_DETAIL, "the symbols of %s are from %s", identity->path, path);
	if (verdict_failure(verdict, (identity->jit.dump ? read_dump : read_map)(binary, &part, path))) {
		jit_dump_release(&binary->dump);
		return NULL;
	}
	verdict_cause(verdict, NULL, "the runtime did not list all its generated code there");
	return &binary->own;
}

const struct jit_dump *binary_jit_dump(struct binary *binary)
{
	binary_symbol_at(binary, 0);
	return &binary->dump;
}

bool jit_dump_open(const struct binary *binary, struct file_part *part)
{
	SCOPED(verdict) verdict = { 0 };
	char path[PATH_MAX];
	return jit_file_open(binary->finder, &binary->identity, NULL, &verdict, part, path);
}

uint16_t jit_dump_machine(const struct binary *binary, const struct jit_dump *dump)
{
	const char *name = binary->finder->search.architecture ?: "";
	bool is_arm64 = starts_with(name, "aarch64") || !strcmp(name, "arm64");
	return dump->machine ?: is_arm64 ? EM_AARCH64 : !strcmp(name, "x86_64") ? EM_X86_64 : EM_NONE;
}
