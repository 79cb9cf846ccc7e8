#include "binary/find/finder.h"

#include "base/clock.h"
#include "base/file.h"
#include "binary/elf/file_id.h"

#include <errno.h>
#include <sys/utsname.h>
#include <time.h>

static enum likeness likeness_of(const char *recorded, const char *own)
{
	return !recorded || !*recorded ? LIKENESS_UNKNOWN : strcmp(recorded, own) ? LIKENESS_OTHER : LIKENESS_SAME;
}

/// A file that the user named must be there, whether or not it comes to be needed.
static struct stint_error *require_file(const char *path)
{
	AUTO_CLOSE int fd = -1;
	return path ? file_open_regular(path, NULL, &fd) : NULL;
}

static struct stint_error *adopt_symfs(struct finder *finder)
{
	struct binary_search *search = &finder->search;
	const char *given = search->symfs ? search->symfs : "";
	size_t length = strlen(given);
	finder->has_symfs = length;
	struct stat status;
	if (length && stat(given, &status))
		return error_system(errno, "cannot use the folder %s", given);
	if (length && !S_ISDIR(status.st_mode))
		return error_system(ENOTDIR, "cannot use the folder %s", given);
	while (length && given[length - 1] == '/')
		length--;
	TRY_ALLOC(search->symfs = arena_string(&finder->strings, given, length));
	if (length)
		TRY_ALLOC(search->cache = arena_format(&finder->strings, "%s/.debug", search->symfs));
	return NULL;
}

struct stint_error *finder_init(struct finder *finder, const struct binary_search *search)
{
	struct binary_search *own = &finder->search;
	*own = *search;
	const char **strings[] = { &own->kallsyms, &own->vmlinux,	 &own->cache,
				   &own->hostname, &own->kernel_release, &own->architecture };
	for (size_t i = 0; i < COUNT_OF(strings); i++)
		if (*strings[i])
			TRY_ALLOC(*strings[i] = arena_string(&finder->strings, *strings[i], strlen(*strings[i])));
	TRY(adopt_symfs(finder));
	TRY(require_file(own->kallsyms));
	TRY(require_file(own->vmlinux));

	struct utsname machine = { 0 };
	uname(&machine);
	finder->host = likeness_of(own->hostname, machine.nodename);
	finder->release = likeness_of(own->kernel_release, machine.release);
	finder->since_boot =
		!own->recorded_ns || own->recorded_ns + clock_ns(CLOCK_BOOTTIME) >= clock_ns(CLOCK_REALTIME);
	return own->debuginfod ? debuginfod_new(own->notes, &finder->cancelled, own->servers_given_up, &finder->servers)
			       : NULL;
}

void finder_release(struct finder *finder)
{
	debuginfod_free(finder->servers);
	arena_release(&finder->strings);
}

struct build_id finder_kernel_build_id(const struct finder *finder, const struct binary_identity *kernel)
{
	return kernel && kernel->build_id.size ? kernel->build_id : finder->search.kernel_build_id;
}

bool finder_runs_kernel(const struct finder *finder, const struct binary_identity *kernel)
{
	if (finder->guest)
		return false;
	struct build_id recorded = finder_kernel_build_id(finder, kernel);
	struct build_id running = recorded.size ? build_id_of_kernel() : recorded;
	if (running.size)
		return build_id_equal(&recorded, &running);
	// A distribution may update a kernel and keep its release, so these tell only within one boot.
	return finder->host == LIKENESS_SAME && finder->release == LIKENESS_SAME && finder->since_boot;
}

PRINTF_LIKE(2, 0) static const char *keep_words(struct verdict *verdict, const char *format, va_list arguments)
{
	SCOPED(text) words = { 0 };
	text_vformat(&words, format, arguments);
	const char *kept = words.failed ? NULL : arena_string(&verdict->words, text_string(&words), words.count);
	return kept ? kept : "out of memory";
}

void verdict_cause(struct verdict *verdict, const char *cure, const char *format, ...)
{
	if (verdict->trouble.cause)
		return;
	va_list arguments;
	va_start(arguments, format);
	verdict->trouble.cause = keep_words(verdict, format, arguments);
	va_end(arguments);
	verdict->trouble.cure = cure ? arena_string(&verdict->words, cure, strlen(cure)) : NULL;
}

void verdict_doubt(struct verdict *verdict, const char *format, ...)
{
	if (verdict->trouble.doubt)
		return;
	va_list arguments;
	va_start(arguments, format);
	verdict->trouble.doubt = keep_words(verdict, format, arguments);
	va_end(arguments);
}

bool verdict_failure(struct verdict *verdict, struct stint_error *error)
{
	if (!error)
		return false;
	verdict_cause(verdict, stint_error_cure(error), "%s", stint_error_message(error));
	stint_error_free(error);
	return true;
}
