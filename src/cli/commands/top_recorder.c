#include "cli/commands/top_recorder.h"

#include "base/file.h"
#include "record/mapped_files.h"

#include <errno.h>
#include <fcntl.h>

/// The recorder asks until there is no request. Asked again later, it leaves a command that ignores SIGTERM behind.
static enum host_request next_request(void *context)
{
	struct top_recorder *recorder = context;
	enum host_request request =
		recorder->listener ? recorder->listener->next_request(recorder->listener->context) : REQUEST_NONE;
	if (request)
		return request;
	recorder->has_just_asked = recorder->must_stop && !recorder->has_just_asked;
	return recorder->has_just_asked ? REQUEST_STOP : REQUEST_NONE;
}

static void announce(void *context, const char *line)
{
}

static int open_held(void *context, const struct binary_identity *identity)
{
	struct top_recorder *recorder = context;
	return mapped_files_open(recorder->summary.mapped, identity);
}

static void *run(void *context)
{
	struct top_recorder *recorder = context;
	// A reader that has left shows as a failed write.
	sigset_t broken_pipe;
	sigemptyset(&broken_pipe);
	sigaddset(&broken_pipe, SIGPIPE);
	pthread_sigmask(SIG_BLOCK, &broken_pipe,
			recorder->listener ? NULL : &recorder->host.common.heritage.signal_mask);
	recorder->error =
		record(&recorder->flags->events, &recorder->flags->options, &recorder->host, &recorder->summary);
	close(recorder->write_end);
	return NULL;
}

static struct stint_error *mute_terminal(struct top_recorder *recorder)
{
	AUTO_CLOSE int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
	if (nothing < 0)
		return error_system(errno, "cannot open /dev/null");
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
		int saved = isatty(fd) ? fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1) : -1;
		if (saved >= 0 && dup2(nothing, fd) >= 0)
			recorder->saved_streams[fd] = saved;
	}
	return NULL;
}

void top_recorder_unmute(struct top_recorder *recorder)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
		if (recorder->saved_streams[fd]) {
			dup2(recorder->saved_streams[fd], fd);
			close(recorder->saved_streams[fd]);
		}
		recorder->saved_streams[fd] = 0;
	}
}

struct stint_error *top_recorder_start(struct top_recorder *recorder, struct record_flags *flags, bool mute,
				       const struct measurement_host *listener)
{
	int ends[2];
	if (pipe2(ends, O_CLOEXEC))
		return error_system(errno, "cannot make a pipe");
	// Samples wait here while symbols are loaded or a picture is made.
	file_enlarge_pipe(ends[0]);
	// The recorder looks for requests ten times a second, so it needs no waking.
	*recorder = (struct top_recorder){ .read_end = ends[0],
					   .held = { .open_held = open_held, .holder = recorder },
					   .flags = flags,
					   .host = { { -1, next_request, announce, recorder } },
					   .write_end = ends[1],
					   .has_pipe = true };
	recorder->path = descriptor_path(ends[0]);
	recorder->write_path = descriptor_path(ends[1]);
	flags->options.path = recorder->write_path.text;
	flags->options.live = true;
	getrlimit(RLIMIT_NOFILE, &recorder->host.common.heritage.descriptor_limit);
	if (listener) {
		recorder->listener = listener;
		recorder->host.common.wake_fd = listener->wake_fd;
		recorder->host.common.heritage = listener->heritage;
	}
	if (mute)
		TRY(mute_terminal(recorder));
	int failure = pthread_create(&recorder->thread, NULL, run, recorder);
	recorder->has_thread = !failure;
	return failure ? error_system(failure, "cannot start a thread") : NULL;
}

struct stint_error *top_recorder_join(struct top_recorder *recorder)
{
	recorder->must_stop = true;
	if (recorder->has_pipe)
		close(recorder->read_end);
	if (recorder->has_thread)
		pthread_join(recorder->thread, NULL);
	recorder->has_pipe = recorder->has_thread = false;
	top_recorder_unmute(recorder);
	if (recorder->error && stint_error_code(recorder->error) == STINT_ERROR_CLOSED)
		stint_error_free(TAKE(recorder->error));
	return TAKE(recorder->error);
}

void top_recorder_release(struct top_recorder *recorder)
{
	stint_error_free(top_recorder_join(recorder));
	record_summary_release(&recorder->summary);
}
