// stint buildid-cache: keeps binaries by build id, so that a recording has names after they are rebuilt.
#include "base/text.h"
#include "binary/elf/file_id.h"
#include "binary/find/cache.h"
#include "cli/cache_folder.h"
#include "cli/commands.h"
#include "cli/flags/values.h"
#include "cli/messages.h"

#include <errno.h>

struct cache_flags {
	struct word_list add, remove, purge, update;
	bool list, purge_all;
	unsigned verbose;
};

static void cache_flags_release(struct cache_flags *flags)
{
	word_list_release(&flags->add);
	word_list_release(&flags->remove);
	word_list_release(&flags->purge);
	word_list_release(&flags->update);
}

#define FIELD(name) offsetof(struct cache_flags, name)
static const struct flag cache_flag_table[] = {
	{ 'a', "add", VALUE_REQUIRED, parse_words, FIELD(add), "Add these files", "FILE,..." },
	{ 'u', "update", VALUE_REQUIRED, parse_words, FIELD(update), "Add them, replacing the same build", "FILE,..." },
	{ 'r', "remove", VALUE_REQUIRED, parse_words, FIELD(remove), "Remove the builds that they are", "FILE,..." },
	{ 'p', "purge", VALUE_REQUIRED, parse_words, FIELD(purge), "Remove every build of these paths", "FILE,..." },
	{ 'P', "purge-all", VALUE_NONE, parse_switch, FIELD(purge_all), "Remove everything" },
	{ 'l', "list", VALUE_NONE, parse_switch, FIELD(list), "List the build ids and their paths" },
	{ 'v', "verbose", VALUE_NONE, parse_level, FIELD(verbose), "Say what is added and removed" },
	{ 'f', "force", VALUE_NONE, parse_nothing, 0, "Take files of any owner (always)" },
	{ 'k', "kcore", .refusal = "Kernel code is not cached. `stint record` keeps the kernel's symbols." },
	{ 'M', "missing", .refusal = "`stint report` names the files that it misses." },
	{ 0, "debuginfod", .refusal = "Set DEBUGINFOD_URLS when you read the recording." },
	{ 0, "target-ns", .refusal = "Name the file through its process: /proc/PID/root/PATH." },
	{ 0 },
};

struct job {
	const char *cache;
	const struct notes *notes;
};

typedef struct stint_error *file_action(const struct job *job, const char *path);

static void tell(const struct job *job, const char *deed, const struct build_id *id, const char *name)
{
	char text[BUILD_ID_TEXT_SIZE];
	note(job->notes, NOTE_DETAIL, "%s %s %s", deed, build_id_text(id, text), name);
}

/// The name that a recording would have for a file, which need not exist any more.
static struct stint_error *absolute_name(const char *path, struct text *name)
{
	AUTO_FREE char *real = realpath(path, NULL);
	if (real || *path == '/' || *path == '[') {
		text_put(name, real ? real : path);
	} else {
		const char *file = basename(path);
		text_format(name, "./%.*s", (int)(file - path), path);
		real = realpath(text_string(name), NULL);
		if (!real)
			return error_system(errno, "cannot find the folder of %s", path);
		name->count = 0;
		text_format(name, "%s/%s", real[1] ? real : "", file);
	}
	return name->failed ? error_no_memory() : NULL;
}

static struct stint_error *keep_file(const struct job *job, const char *path, bool replace)
{
	SCOPED(text) name = { 0 };
	struct build_id id;
	TRY(build_id_of_path(path, &id));
	TRY(absolute_name(path, &name));
	cache_close_what_is_private(job->cache);
	TRY(replace ? cache_update_file(job->cache, path, text_string(&name))
		    : cache_add_file(job->cache, path, text_string(&name), NULL));
	tell(job, replace ? "updated" : "added", &id, path);
	return NULL;
}

static struct stint_error *add_file(const struct job *job, const char *path)
{
	return keep_file(job, path, false);
}

static struct stint_error *update_file(const struct job *job, const char *path)
{
	return keep_file(job, path, true);
}

static struct stint_error *not_cached(const char *path)
{
	return error_cure(error_new(STINT_ERROR_NOT_FOUND, "%s is not in the cache", path),
			  "`stint buildid-cache -l` lists what is.");
}

static struct stint_error *remove_file(const struct job *job, const char *path)
{
	struct build_id id;
	TRY(build_id_of_path(path, &id));
	if (!id.size)
		return not_cached(path);
	OWNED(stint_error) error = cache_remove(job->cache, &id);
	if (error)
		return stint_error_code(error) == STINT_ERROR_NOT_FOUND ? not_cached(path) : TAKE(error);
	tell(job, "removed", &id, path);
	return NULL;
}

/// A NULL path means every file.
static struct stint_error *purge_file(const struct job *job, const char *path)
{
	SCOPED(text) name = { 0 };
	SCOPED(cache_entries) removed = { 0 };
	if (path)
		TRY(absolute_name(path, &name));
	TRY(cache_purge(job->cache, path ? text_string(&name) : NULL, &removed));
	FOR_EACH(entry, &removed)
		tell(job, "removed", &entry->id, entry->name);
	return removed.count || !path ? NULL : not_cached(path);
}

/// One bad file does not hold up the others.
static void for_each_file(const struct job *job, const struct word_list *paths, file_action *act, int *status)
{
	FOR_EACH(path, paths) {
		struct stint_error *error = act(job, *path);
		if (error) {
			print_error(error);
			*status = EXIT_FAILURE;
		}
	}
}

static struct stint_error *print_list(const char *cache)
{
	SCOPED(cache_entries) entries = { 0 };
	SCOPED(text) out = { 0 };
	TRY(cache_list(cache, &entries));
	FOR_EACH(entry, &entries) {
		char id[BUILD_ID_TEXT_SIZE];
		text_format(&out, "%s ", build_id_text(&entry->id, id));
		text_name(&out, entry->name, 0);
		text_char(&out, '\n');
	}
	return text_flush(&out, STDOUT_FILENO);
}

static struct stint_error *command_buildid_cache(char **argv, int *status)
{
	SCOPED(cache_flags) flags = { 0 };
	TRY(flags_parse(&buildid_cache_syntax, argv, &flags, NULL));
	if (!flags.add.count && !flags.update.count && !flags.remove.count && !flags.purge.count && !flags.purge_all &&
	    !flags.list)
		return error_cure(error_new(STINT_ERROR_USAGE, "buildid-cache has nothing to do"),
				  "Give one of -a, -u, -r, -p, -P and -l.");
	struct job job = { cache_folder(), printed_notes(false, flags.verbose) };
	if (!job.cache)
		return error_cure(error_new(STINT_ERROR_NOT_FOUND, "there is no folder for the cache"),
				  "Set HOME or PERF_BUILDID_DIR.");
	for_each_file(&job, &flags.add, add_file, status);
	for_each_file(&job, &flags.remove, remove_file, status);
	for_each_file(&job, &flags.purge, purge_file, status);
	if (flags.purge_all)
		TRY(purge_file(&job, NULL));
	for_each_file(&job, &flags.update, update_file, status);
	return flags.list ? print_list(job.cache) : NULL;
}

const struct command_syntax buildid_cache_syntax = {
	"buildid-cache",
	command_buildid_cache,
	.summary = "Keep binaries, so that old recordings keep their names",
	.usage = "FLAGS",
	.examples = "stint buildid-cache -a ./program    # keeps its names once it is rebuilt\n"
		    "stint buildid-cache -l\n",
	.groups = (const struct flag_group[]){ { cache_flag_table }, { 0 } },
	.details = "The cache is the folder $PERF_BUILDID_DIR, or else ~/.debug. perf shares it.\n",
};
