// stint buildid-cache: keeps binaries by build id, so that a recording has names after they are rebuilt.
#include "base/descriptor_path.h"
#include "base/text.h"
#include "binary/elf/file_id.h"
#include "binary/find/cache.h"
#include "binary/find/cache_limit.h"
#include "binary/find/debuginfod.h"
#include "binary/find/process_view.h"
#include "cli/cache_folder.h"
#include "cli/commands.h"
#include "cli/flags/input_flags.h"
#include "cli/flags/record_flags.h"
#include "cli/flags/values.h"
#include "cli/messages.h"
#include "profile/build_ids.h"

#include <errno.h>

struct cache_flags {
	struct word_list add, remove, purge, update;
	/// `servers` is "" for those of the environment.
	const char *missing, *servers;
	bool list, purge_all, force;
	unsigned target, verbose;
	uint64_t trim;
};

static void cache_flags_release(struct cache_flags *flags)
{
	word_list_release(&flags->add);
	word_list_release(&flags->remove);
	word_list_release(&flags->purge);
	word_list_release(&flags->update);
}

static struct stint_error *parse_servers(const struct flag_use *use, void *field)
{
	*(const char **)field = use->text ?: "";
	return NULL;
}

#define FIELD(name) offsetof(struct cache_flags, name)
static const struct flag cache_flag_table[] = {
	{ 'a', "add", VALUE_REQUIRED, parse_words, FIELD(add), "Add these files", "FILE,..." },
	{ 'u', "update", VALUE_REQUIRED, parse_words, FIELD(update), "Add them, replacing the same build", "FILE,..." },
	{ 'r', "remove", VALUE_REQUIRED, parse_words, FIELD(remove), "Remove the builds that they are", "FILE,..." },
	{ 'p', "purge", VALUE_REQUIRED, parse_words, FIELD(purge), "Remove every build of these paths", "FILE,..." },
	{ 'P', "purge-all", VALUE_NONE, parse_switch, FIELD(purge_all), "Remove everything" },
	{ 0, "trim", VALUE_REQUIRED, parse_size, FIELD(trim),
	  "Drop what recorders added, least recently used first, down to this", "SIZE" },
	{ 'l', "list", VALUE_NONE, parse_switch, FIELD(list), "List the build ids and their paths" },
	{ 'M', "missing", VALUE_REQUIRED, parse_text, FIELD(missing),
	  "List this recording's builds that the cache lacks", "FILE" },
	{ 0, "target-ns", VALUE_REQUIRED, parse_unsigned, FIELD(target), "Take paths as this process sees them",
	  "PID" },
	{ 0, "debuginfod", VALUE_ATTACHED, parse_servers, FIELD(servers),
	  "Add debug files too, from these servers or DEBUGINFOD_URLS", "URLS" },
	{ 'v', "verbose", VALUE_NONE, parse_level, FIELD(verbose), "Say what is added and removed" },
	{ 'f', "force", VALUE_NONE, parse_switch, FIELD(force), "With -M, read a recording of any owner" },
	{ 'k', "kcore", .refusal = "Kernel code is not cached. `stint record` keeps the kernel's symbols." },
	{ 0 },
};

struct job {
	const char *cache;
	const struct notes *notes;
	/// The process whose paths are meant, or 0.
	unsigned target;
	struct debuginfod *servers;
};

static void job_release(struct job *job)
{
	debuginfod_free(job->servers);
}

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

/// A file that the user named.
struct given_file {
	/// As a recording has it, and as we can open it.
	struct text name, source;
	int fd;
	struct build_id id;
};

static void given_file_release(struct given_file *file)
{
	text_release(&file->name);
	text_release(&file->source);
	auto_close(&file->fd);
}

static struct stint_error *name_of(const struct job *job, const char *path, struct text *name)
{
	if (!job->target)
		return absolute_name(path, name);
	if (*path != '/')
		return error_new(STINT_ERROR_USAGE, "with --target-ns, %s must be an absolute path", path);
	text_put(name, path);
	return name->failed ? error_no_memory() : NULL;
}

static struct stint_error *find_file(const struct job *job, const char *path, struct given_file *file)
{
	if (!job->target) {
		TRY(build_id_of_path(path, &file->id));
		text_put(&file->source, path);
		return name_of(job, path, &file->name);
	}
	TRY(name_of(job, path, &file->name));
	if ((file->fd = open_as_process((int32_t)job->target, path)) < 0)
		return error_cure(
			error_new(STINT_ERROR_NOT_FOUND, "cannot open %s as process %u sees it", path, job->target),
			"Check the pid and the path, and run as that process's user or as root.");
	text_put(&file->source, descriptor_path(file->fd).text);
	return error_within(build_id_of_path(text_string(&file->source), &file->id), "cannot use %s", path);
}

static struct stint_error *keep_file(const struct job *job, const char *path, bool replace)
{
	SCOPED(given_file) file = { .fd = -1 };
	TRY(find_file(job, path, &file));
	const char *source = text_string(&file.source), *name = text_string(&file.name);
	cache_close_what_is_private(job->cache);
	TRY(replace ? cache_update_file(job->cache, source, name) : cache_add_file(job->cache, source, name, NULL));
	tell(job, replace ? "updated" : "added", &file.id, path);
	AUTO_FREE char *debug = debuginfod_fetch(job->servers, DEBUGINFOD_DEBUG_FILE, &file.id, basename(path));
	if (job->servers && !debug)
		note(job->notes, NOTE_WARNING, "no server gave a debug file for %s", path);
	TRY(debug ? cache_add_file(job->cache, debug, name, &file.id) : NULL);
	cache_pin(job->cache, &file.id);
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
	SCOPED(given_file) file = { .fd = -1 };
	TRY(find_file(job, path, &file));
	const struct build_id id = file.id;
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
		TRY(name_of(job, path, &name));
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

static void text_build(struct text *out, const struct build_id *id, const char *name)
{
	char text[BUILD_ID_TEXT_SIZE];
	text_format(out, "%s ", build_id_text(id, text));
	text_name(out, name, 0);
	text_char(out, '\n');
}

static struct stint_error *print_missing(const struct job *job, const char *recording, bool any_owner)
{
	OWNED(reader) reader = NULL;
	SCOPED(build_ids) ids = { 0 };
	SCOPED(text) out = { 0 };
	TRY(input_open_reader(&(struct input_flags){ .path = recording, .force = any_owner, .notes = job->notes },
			      &reader));
	TRY(build_ids_recorded(reader, &ids));
	FOR_EACH(entry, &ids) {
		const struct build_id *id = &entry->key.id;
		char path[PATH_MAX];
		if (id->size && !cache_find(job->cache, id, "elf", path) && !cache_find(job->cache, id, "vdso", path) &&
		    !cache_find(job->cache, id, "kallsyms", path))
			text_build(&out, id, entry->key.path);
	}
	return text_flush(&out, STDOUT_FILENO);
}

static struct stint_error *ask_servers(struct job *job, const char *urls)
{
	static const atomic_bool never;
	TRY_ALLOC(!*urls || !setenv("DEBUGINFOD_URLS", urls, true));
	TRY(debuginfod_new(job->notes, &never, servers_given_up(), &job->servers));
	return job->servers ? NULL
			    : error_cure(error_new(STINT_ERROR_USAGE, "--debuginfod has no server to ask"),
					 "Give --debuginfod=URL, or set DEBUGINFOD_URLS.");
}

static struct stint_error *print_list(const char *cache)
{
	SCOPED(cache_entries) entries = { 0 };
	SCOPED(text) out = { 0 };
	TRY(cache_list(cache, &entries));
	FOR_EACH(entry, &entries)
		text_build(&out, &entry->id, entry->name);
	return text_flush(&out, STDOUT_FILENO);
}

static struct stint_error *command_buildid_cache(char **argv, int *status)
{
	SCOPED(cache_flags) flags = { .trim = UINT64_MAX };
	TRY(flags_parse(&buildid_cache_syntax, argv, &flags, NULL));
	if (!flags.add.count && !flags.update.count && !flags.remove.count && !flags.purge.count && !flags.purge_all &&
	    !flags.list && !flags.missing && flags.trim == UINT64_MAX)
		return error_cure(error_new(STINT_ERROR_USAGE, "buildid-cache has nothing to do"),
				  "Give one of -a, -u, -r, -p, -P, -M, -l and --trim.");
	SCOPED(job) job = { cache_folder(), printed_notes(false, flags.verbose), flags.target };
	if (!job.cache)
		return error_cure(error_new(STINT_ERROR_NOT_FOUND, "there is no folder for the cache"),
				  "Set HOME or PERF_BUILDID_DIR.");
	TRY(flags.servers && (flags.add.count || flags.update.count) ? ask_servers(&job, flags.servers) : NULL);
	for_each_file(&job, &flags.add, add_file, status);
	for_each_file(&job, &flags.remove, remove_file, status);
	for_each_file(&job, &flags.purge, purge_file, status);
	if (flags.purge_all)
		TRY(purge_file(&job, NULL));
	for_each_file(&job, &flags.update, update_file, status);
	if (flags.trim != UINT64_MAX)
		TRY(cache_trim(job.cache, flags.trim, &(struct cache_hold){ -1, UINT64_MAX }, job.notes));
	TRY(flags.missing ? print_missing(&job, flags.missing, flags.force) : NULL);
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
	.everyday = "-a -u -r -p -P -l -M --trim -v",
	.details = "The cache is the folder $PERF_BUILDID_DIR, or else ~/.debug. perf shares it. Recorders keep what "
		   "they add within the setting buildid.max-size (10G; 0 for no limit). Nothing that you or perf added "
		   "is ever dropped.\n",
};
