#include "binary/find/debuginfod.h"

#include "base/clock.h"
#include "base/linkage.h"

#include <elfutils/debuginfod.h>
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/stat.h>

#define LIBRARY_NAME "libdebuginfod.so.1"
#define FIND(name) ((__typeof__(name) *)linkage_find(LIBRARY_NAME, #name))

enum {
	SHORT_TRIES = 4
};

struct debuginfod {
	const struct notes *notes;
	const atomic_bool *cancelled;
	uint64_t patience_ns;

	/// Guards the rest. Downloads take turns, so that they share one connection and one progress bar.
	pthread_mutex_t lock;
	atomic_bool *given_up, own_given_up;
	/// Of several servers one may be silent while the others have files, so they get a few short tries more.
	unsigned tries_left;
	bool has_stalled;
	debuginfod_client *client;
	__typeof__(debuginfod_end) *end;
	__typeof__(debuginfod_set_user_data) *set_data;
	__typeof__(debuginfod_get_url) *get_url;
	__typeof__(debuginfod_find_debuginfo) *find[2];
};

struct download {
	struct debuginfod *servers;
	char task[128];
	long done;
	uint64_t last_news_ns;
	bool stalled;
};

static struct download *download_of(debuginfod_client *client)
{
	// The callback is given only the client, so it must look up the function that gives the rest.
	__typeof__(debuginfod_get_user_data) *get_data = FIND(debuginfod_get_user_data);
	return get_data ? get_data(client) : NULL;
}

static int on_progress(debuginfod_client *client, long done, long total)
{
	struct download *download = download_of(client);
	if (!download)
		return 0;
	// Until a server has sent a byte, and so has been chosen, DONE only counts the library's turns of waiting.
	if (!download->servers->get_url(client))
		done = total = 0;
	if (done != download->done) {
		download->done = done;
		download->last_news_ns = monotonic_ns();
	}
	note_progress(download->servers->notes, download->task, MAX(done, 0), MAX(total, 0));
	download->stalled = monotonic_ns() - download->last_news_ns >
			    (download->servers->has_stalled ? NS_PER_SECOND / 2 : download->servers->patience_ns);
	return download->stalled || *download->servers->cancelled;
}

static bool connect_client(struct debuginfod *servers)
{
	__typeof__(debuginfod_begin) *begin = FIND(debuginfod_begin);
	__typeof__(debuginfod_set_progressfn) *set_progress = FIND(debuginfod_set_progressfn);
	servers->set_data = FIND(debuginfod_set_user_data);
	servers->get_url = FIND(debuginfod_get_url);
	servers->end = FIND(debuginfod_end);
	servers->find[DEBUGINFOD_DEBUG_FILE] = FIND(debuginfod_find_debuginfo);
	servers->find[DEBUGINFOD_EXECUTABLE] = FIND(debuginfod_find_executable);
	if (!begin || !set_progress || !servers->set_data || !servers->get_url || !servers->end || !servers->find[0] ||
	    !servers->find[1] || !(servers->client = begin()))
		return false;
	set_progress(servers->client, on_progress);
	return true;
}

/// What an earlier run fetched needs no server. The library looks there too, but cannot be kept from going on to ask.
static char *find_fetched(enum debuginfod_file file, const struct build_id *id)
{
	const char *chosen = getenv("DEBUGINFOD_CACHE_PATH"), *caches = getenv("XDG_CACHE_HOME"),
		   *home = getenv("HOME");
	char digits[BUILD_ID_TEXT_SIZE], *path;
	if (asprintf(&path, "%s%s%s/%s/%s", chosen ?: caches ?: home ?: "", chosen || caches ? "" : "/.cache", chosen ? "" : "/debuginfod_client",
		     build_id_text(id, digits), file == DEBUGINFOD_EXECUTABLE ? "executable" : "debuginfo") < 0)
		return NULL;
	// An empty file stands for one that the servers lacked.
	struct stat status;
	if (!stat(path, &status) && status.st_size)
		return path;
	free(path);
	return NULL;
}

static char *download_file(struct debuginfod *servers, enum debuginfod_file file, const struct build_id *id,
			   const char *name)
{
	if (!servers->client && !connect_client(servers)) {
		*servers->given_up = true;
		note(servers->notes, NOTE_WARNING,
		     linkage_is_static() ? "DEBUGINFOD_URLS is set, but the static stint cannot download. It reads "
					   "what `debuginfod-find debuginfo BUILD-ID` has fetched."
					 : "DEBUGINFOD_URLS is set, but " LIBRARY_NAME
					   " cannot be loaded. Install libdebuginfod1.");
		return find_fetched(file, id);
	}
	struct download download = { servers, .last_news_ns = monotonic_ns() };
	snprintf(download.task, sizeof(download.task), "Fetching the symbols of %s", name);
	char *path = NULL;
	servers->set_data(servers->client, &download);
	AUTO_CLOSE int result = servers->find[file](servers->client, id->bytes, (int)id->size, &path);
	servers->set_data(servers->client, NULL);
	note_progress(servers->notes, NULL, 0, 0);
	if (result >= 0)
		return path;
	if (download.stalled || result == -ETIME) {
		servers->has_stalled = true;
		*servers->given_up = !servers->tries_left--;
		if (!*servers->given_up) {
			note(servers->notes, NOTE_WARNING,
			     "cannot fetch the symbols of %s: a debuginfod server sent nothing", name);
			return NULL;
		}
		note(servers->notes, NOTE_WARNING,
		     "the debuginfod servers sent nothing for %llu s, and are not asked again. "
		     "DEBUGINFOD_TIMEOUT sets how long to wait.",
		     servers->patience_ns / NS_PER_SECOND);
	} else if (result != -ENOENT && !*servers->cancelled) {
		*servers->given_up = result == -ECONNREFUSED || result == -EHOSTUNREACH;
		note(servers->notes, NOTE_WARNING, "cannot fetch the symbols of %s from the debuginfod servers: %s",
		     name, strerror(-result));
	}
	return NULL;
}

char *debuginfod_fetch(struct debuginfod *servers, enum debuginfod_file file, const struct build_id *id,
		       const char *name)
{
	if (!servers || !id->size)
		return NULL;
	pthread_mutex_lock(&servers->lock);
	char *path = *servers->cancelled  ? NULL
		     : *servers->given_up ? find_fetched(file, id)
					  : download_file(servers, file, id, name);
	pthread_mutex_unlock(&servers->lock);
	return path;
}

struct stint_error *debuginfod_new(const struct notes *notes, const atomic_bool *cancelled, atomic_bool *given_up,
				   struct debuginfod **out)
{
	*out = NULL;
	const char *urls = getenv("DEBUGINFOD_URLS"), *timeout = getenv("DEBUGINFOD_TIMEOUT");
	if (!urls || !urls[strspn(urls, " ")])
		return NULL;
	struct debuginfod *servers = calloc(1, sizeof(*servers));
	TRY_ALLOC(servers);
	servers->notes = notes;
	servers->cancelled = cancelled;
	servers->given_up = given_up ?: &servers->own_given_up;
	const char *first = urls + strspn(urls, " "), *rest = first + strcspn(first, " ");
	servers->tries_left = rest[strspn(rest, " ")] ? SHORT_TRIES : 0;
	// As for the library, a time of zero means no limit.
	long seconds = timeout && *timeout ? strtol(timeout, NULL, 10) : DEBUGINFOD_PATIENCE_SECONDS;
	servers->patience_ns = seconds > 0 ? MIN(seconds, INT32_MAX) * NS_PER_SECOND : UINT64_MAX;
	pthread_mutex_init(&servers->lock, NULL);
	*out = servers;
	return NULL;
}

void debuginfod_free(struct debuginfod *servers)
{
	if (servers && servers->client)
		servers->end(servers->client);
	free(servers);
}
