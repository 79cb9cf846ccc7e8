#include "binary/find/kept.h"

#include "binary/find/cache.h"
#include "binary/find/cache_limit.h"

#include <inttypes.h>
#include <stdio.h>
#include <time.h>

enum {
	MOST_DOUBT_BYTES = 1024
};

const struct kept_debug_file kept_debug_files[] = {
	{ ".debug_info", KEPT_DEBUG },
	{ ".symtab", "symtab" },
	{ ".debug_frame", "frames" },
};

/// FNV-1a, which unlike our other hashes never changes.
static uint64_t lasting_hash(uint64_t hash, const char *text)
{
	for (; *text; text++)
		hash = (hash ^ (uint8_t)*text) * 0x100000001b3ULL;
	return hash;
}

/// The hash of the path and nine numbers, each after a space. Those that the recording lacks are 0. Stored archives
/// depend on every byte of this text.
uint64_t kept_key_of(const struct binary_identity *identity)
{
	char numbers[256];
	snprintf(numbers, sizeof(numbers),
		 " %" PRIx32 " %" PRIx32 " %" PRIx64 " %" PRIx64 " %" PRIx64 " %" PRIx64 " %" PRIx64 " %" PRIx64 " %x",
		 identity->device_major, identity->device_minor, identity->inode, identity->inode_generation,
		 identity->size, identity->modified_ns, identity->start, identity->end, identity->guest);
	return lasting_hash(lasting_hash(0xcbf29ce484222325ULL, identity->path), numbers);
}

struct kept_name kept_name_of(const struct binary_identity *identity, const char *leaf)
{
	struct kept_name name;
	char id[BUILD_ID_TEXT_SIZE];
	if (identity->kind == BINARY_JIT)
		snprintf(name.text, sizeof(name.text), "jit/%" PRId32 "-%" PRIx64 "/%s", identity->jit.pid,
			 identity->jit.token, leaf);
	else if (identity->build_id.size)
		snprintf(name.text, sizeof(name.text), "build-id/%s/%s", build_id_text(&identity->build_id, id), leaf);
	else
		snprintf(name.text, sizeof(name.text), "file/%016" PRIx64 "/%s", kept_key_of(identity), leaf);
	return name;
}

struct kept_name kept_name_of_symbols(const struct binary_identity *identity)
{
	char leaf[32];
	snprintf(leaf, sizeof(leaf), "symbols-%" PRIx64, identity->start);
	return kept_name_of(identity, leaf);
}

struct kept_name kept_name_of_unit(uint64_t id)
{
	struct kept_name name;
	snprintf(name.text, sizeof(name.text), "unit/%016" PRIx64 "/dwo", id);
	return name;
}

static bool path_in_cache(const char *cache, struct kept_name name, char path[PATH_MAX])
{
	return snprintf(path, PATH_MAX, "%s/" CACHE_KEPT_FOLDER "/%s", cache, name.text) < PATH_MAX;
}

bool kept_open(const struct finder *finder, struct kept_name name, struct file_part *part, char path[PATH_MAX])
{
	const struct tar *archive = finder->search.archive;
	const struct tar_member *member = archive ? tar_find(archive, name.text) : NULL;
	if (member && !member->cut) {
		snprintf(path, PATH_MAX, "%s(%s)", archive->path, name.text);
		OWNED(stint_error) error = tar_open_member(archive, member, part);
		if (error)
			note(finder->search.notes, NOTE_DAMAGE, "%s", stint_error_message(error));
	} else if (finder->search.cache && path_in_cache(finder->search.cache, name, path)) {
		cache_mark_use(finder->search.cache, path);
		stint_error_free(file_part_open(path, part));
	}
	return part->fd >= 0;
}

struct elf_file *kept_open_elf(const struct finder *finder, struct kept_name name)
{
	struct file_part part = NO_PART;
	struct elf_file *elf = NULL;
	char path[PATH_MAX];
	if (kept_open(finder, name, &part, path))
		stint_error_free(elf_file_adopt_part(part, path, &elf));
	return elf;
}

void kept_doubt(const struct finder *finder, const struct binary_identity *identity, struct verdict *verdict)
{
	SCOPED(file_part) part = NO_PART;
	char path[PATH_MAX], words[MOST_DOUBT_BYTES];
	if (!finder->search.archive || !kept_open(finder, kept_name_of(identity, KEPT_DOUBT), &part, path))
		return;
	size_t size = 0;
	stint_error_free(file_part_read(&part, 0, words, sizeof(words), path, &size));
	verdict_doubt(verdict, "when it was archived, %.*s", (int)size, words);
}

void kept_explain_drop(const struct finder *finder, const struct binary_identity *identity, struct verdict *verdict)
{
	const char *cache = finder->search.cache;
	const char *leaf = identity->kind != BINARY_JIT ? KEPT_RUNTIME
			   : identity->jit.dump		? KEPT_JIT_DUMP
							: KEPT_JIT_MAP;
	char path[PATH_MAX], day[32];
	bool has_path = cache && verdict->trouble.cause &&
			(identity->build_id.size ? cache_leaf_path(cache, &identity->build_id, leaf, path)
						 : path_in_cache(cache, kept_name_of(identity, leaf), path));
	const time_t dropped = has_path ? cache_dropped_at(cache, path) : 0;
	struct tm local;
	if (!dropped || !localtime_r(&dropped, &local))
		return;
	strftime(day, sizeof(day), "%F", &local);
	const char *cause = TAKE(verdict->trouble.cause);
	verdict_cause(verdict, verdict->trouble.cure,
		      "%s, and the cache dropped its copy on %s to stay within its limit", cause, day);
}
