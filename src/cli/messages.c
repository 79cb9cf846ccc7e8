#include "cli/messages.h"

#include "base/clock.h"
#include "base/file.h"
#include "cli/signals.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>

enum {
	BAR_WIDTH = 30,
	BAR_DELAY_MS = 1000,
	BAR_INTERVAL_MS = 100,
	MOST_KEPT_BYTES = 1 << 20
};

static struct {
	pthread_mutex_t lock;
	enum note_level least_level;
	bool bar_allowed, bar_drawn;
	uint64_t next_draw_ns;
	bool keeps;
	atomic_uint damage_notes;
	struct text kept;
	/// Or 0.
	int details_fd;
} state = { .lock = PTHREAD_MUTEX_INITIALIZER };

/// There is nowhere to report that standard error failed.
static void write_to_stderr(struct text *message)
{
	stint_error_free(file_write_or_stop(STDERR_FILENO, message->items, message->count, "standard error",
					    signals_asked_to_stop));
	message->count = 0;
}

/// Writes over the bar, if there is one. Called with the lock held.
static void emit(struct text *message)
{
	static const char erase_line[] = "\r\033[K";
	if (state.bar_drawn && write(STDERR_FILENO, erase_line, strlen(erase_line)) > 0)
		state.bar_drawn = false;
	write_to_stderr(message);
}

static void say(struct text *message)
{
	pthread_mutex_lock(&state.lock);
	if (!state.keeps)
		emit(message);
	else if (state.kept.count < MOST_KEPT_BYTES)
		text_bytes(&state.kept, message->items, message->count);
	pthread_mutex_unlock(&state.lock);
}

void keep_notes(void)
{
	state.keeps = true;
}

void text_kept_notes(struct text *out)
{
	pthread_mutex_lock(&state.lock);
	text_bytes(out, state.kept.items, state.kept.count);
	pthread_mutex_unlock(&state.lock);
}

void print_kept_notes(void)
{
	pthread_mutex_lock(&state.lock);
	state.keeps = false;
	emit(&state.kept);
	text_release(&state.kept);
	pthread_mutex_unlock(&state.lock);
}

void print_error(struct stint_error *error)
{
	print_kept_notes();
	SCOPED(text) message = { 0 };
	text_put(&message, "stint: ");
	text_name(&message, stint_error_message(error), 0);
	if (stint_error_cure(error)) {
		text_put(&message, ". ");
		text_name(&message, stint_error_cure(error), 0);
	}
	text_char(&message, '\n');
	size_t column;
	const char *source = error_source(error, &column);
	AUTO_FREE char *before = source ? strndup(source, column) : NULL;
	if (before) {
		text_put(&message, "  ");
		text_name(&message, source, 0);
		text_format(&message, "\n  %*s^\n", (int)text_name_length(before), "");
	}
	say(&message);
	stint_error_free(error);
}

void print_announcement(const char *words)
{
	SCOPED(text) line = { 0 };
	text_name(&line, words, 0);
	text_char(&line, '\n');
	write_to_stderr(&line);
}

static void tell(void *context, enum note_level level, const char *words)
{
	state.damage_notes += level == NOTE_DAMAGE;
	if (level < state.least_level)
		return;
	SCOPED(text) message = { 0 };
	text_put(&message, level >= NOTE_WARNING ? "stint: warning: " : level >= NOTE_INFO ? "stint: " : "");
	text_name(&message, words, 0);
	text_char(&message, '\n');
	if (level == NOTE_DETAIL && state.details_fd)
		stint_error_free(text_flush(&message, state.details_fd));
	else
		say(&message);
}

struct stint_error *send_details_to(const char *path)
{
	int fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
	state.details_fd = MAX(fd, 0);
	return fd < 0 ? error_system(errno, "cannot write %s", path) : NULL;
}

static void draw_bar(const char *task, uint64_t done, uint64_t total)
{
	SCOPED(text) bar = { 0 };
	text_name(&bar, task, 0);
	if (total) {
		double share = (double)MIN(done, total) / (double)total;
		int filled = (int)(share * BAR_WIDTH);
		text_put(&bar, " [");
		text_repeat(&bar, '#', filled);
		text_format(&bar, "%*s] %3.0f%%", BAR_WIDTH - filled, "", share * 100);
	} else {
		text_format(&bar, " %.1f MB", (double)done / 1e6);
	}
	emit(&bar);
	state.bar_drawn = true;
}

static void show_progress(void *context, const char *task, uint64_t done, uint64_t total)
{
	pthread_mutex_lock(&state.lock);
	if (!task) {
		emit(&(struct text){ 0 });
	} else if (state.bar_allowed && monotonic_ns() >= state.next_draw_ns) {
		draw_bar(task, done, total);
		state.next_draw_ns = monotonic_ns() + BAR_INTERVAL_MS * NS_PER_MS;
	}
	pthread_mutex_unlock(&state.lock);
}

const struct notes *printed_notes(bool quiet, bool verbose)
{
	static const struct notes notes = { tell, show_progress };
	state.least_level = quiet ? NOTE_WARNING : verbose ? NOTE_DETAIL : NOTE_INFO;
	state.bar_allowed = !quiet && isatty(STDERR_FILENO);
	state.next_draw_ns = monotonic_ns() + BAR_DELAY_MS * NS_PER_MS;
	return &notes;
}

unsigned damage_notes(void)
{
	return state.damage_notes;
}

void hide_progress(void)
{
	pthread_mutex_lock(&state.lock);
	state.bar_allowed = false;
	emit(&(struct text){ 0 });
	pthread_mutex_unlock(&state.lock);
}
