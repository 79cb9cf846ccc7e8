#include "cli/terminal.h"

#include "base/linkage.h"
#include "cli/interrupts.h"
#include "cli/messages.h"

#include <errno.h>
#include <fcntl.h>
#include <langinfo.h>
#include <locale.h>
#include <poll.h>

struct stint_error *parse_stdio(const struct flag_use *use, void *field)
{
	*(enum choice *)field = use->negated ? CHOICE_UNSAID : CHOICE_NO;
	return NULL;
}

const struct flag browser_flag_table[] = {
	{ 0, "tui", VALUE_NONE, parse_choice, .help = "Open the browser (the default on a terminal)" },
	{ 0, "stdio", VALUE_NONE, parse_stdio, .help = "Print text" },
	{ 0, "gtk", .refusal = "There is no GTK browser. Use --tui, or `stint flame`." },
	{ 0 },
};

struct stint_error *browser_decide(enum choice choice, const char *text_flag, bool *wanted)
{
	if (choice == CHOICE_YES && text_flag)
		return error_cure(error_new(STINT_ERROR_USAGE, "--tui does not work with %s", text_flag),
				  "Leave out one of them.");
	if (choice == CHOICE_YES && !isatty(STDOUT_FILENO))
		return error_cure(error_new(STINT_ERROR_USAGE, "--tui needs a terminal for its output"),
				  "Use --stdio for a file or a pipe.");
	const char *kind = getenv("TERM");
	bool off = text_flag || !isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO) || !kind || !strcmp(kind, "dumb");
	*wanted = choice == CHOICE_YES || (choice == CHOICE_UNSAID && !off);
	if (!*wanted)
		return NULL;
	// Now, while there is one thread.
	setlocale(LC_CTYPE, "");
	// For another encoding the C library loads a module, which may not be of the version that the static file has.
	if (linkage_is_static() && strcmp(nl_langinfo(CODESET), "UTF-8") != 0)
		setlocale(LC_CTYPE, "C");
	keep_notes();
	return NULL;
}

static struct stint_error *open_screen(struct terminal *terminal, const struct output_flags *output)
{
	// Standard input may be a recording, and standard output may be open only for writing.
	bool is_shared = (fcntl(STDOUT_FILENO, F_GETFL) & O_ACCMODE) == O_RDWR;
	AUTO_CLOSE int fd = is_shared ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0) : open("/dev/tty", O_RDWR | O_CLOEXEC);
	if (fd < 0)
		return error_system(errno, "cannot open the terminal");
	hide_progress();
	TRY(screen_open(fd, stdout_wants_colour(output), &terminal->screen));
	terminal->fd = take_fd(&fd);
	interrupts_guard(terminal->screen);
	return NULL;
}

struct stint_error *terminal_open(struct terminal *terminal, const struct browser_options *options,
				  const struct output_flags *output, enum choice choice)
{
	OWNED(stint_error) error = open_screen(terminal, output);
	if (!error)
		return browser_new(options, terminal->screen, &terminal->browser);
	if (choice == CHOICE_YES)
		return TAKE(error);
	note(options->recording->notes, NOTE_INFO, "%s, so this is text. %s", stint_error_message(error),
	     stint_error_cure(error) ? stint_error_cure(error) : "");
	print_kept_notes();
	return NULL;
}

struct stint_error *terminal_draw(struct terminal *terminal)
{
	if (!terminal->browser || terminal->is_done)
		return NULL;
	SCOPED(text) notes = { 0 };
	text_kept_notes(&notes);
	browser_set_messages(terminal->browser, text_string(&notes));
	return browser_draw(terminal->browser);
}

struct stint_error *terminal_wait(struct terminal *terminal, int fd)
{
	while (!terminal->is_done) {
		struct pollfd polled[] = { { terminal->browser ? terminal->fd : -1, POLLIN },
					   { terminal->interrupts, POLLIN },
					   { fd, POLLIN } };
		if (poll(polled, COUNT_OF(polled), -1) < 0 && errno != EINTR)
			return error_system(errno, "cannot wait for keys");
		terminal->is_done = (polled[1].revents && interrupts_serve()) || polled[0].revents & ~POLLIN;
		// Keys that came in a burst get one picture.
		for (int key; polled[0].revents && !terminal->is_done && (key = screen_key(terminal->screen));) {
			TRY(browser_press(terminal->browser, key));
			terminal->is_done = browser_is_done(terminal->browser);
		}
		if (polled[0].revents || polled[1].revents)
			TRY(terminal_draw(terminal));
		if (polled[2].revents)
			break;
	}
	return NULL;
}

void terminal_release(struct terminal *terminal)
{
	if (terminal->screen) {
		screen_suspend(terminal->screen);
		interrupts_guard(NULL);
		screen_free(TAKE(terminal->screen));
		close(terminal->fd);
	}
	if (terminal->browser)
		browser_free(TAKE(terminal->browser));
	print_kept_notes();
}

static struct stint_error *browse_in(struct terminal *terminal, const struct profile *profile,
				     const struct sampled_function *first)
{
	TRY(browser_set_profile(terminal->browser, profile));
	if (first)
		TRY(browser_annotate(terminal->browser, first));
	TRY(terminal_draw(terminal));
	return terminal_wait(terminal, -1);
}

struct stint_error *browse(const struct browser_options *options, const struct profile *profile,
			   const struct sampled_function *first, const struct output_flags *output, enum choice choice,
			   bool *shown)
{
	struct terminal terminal = { 0 };
	TRY(interrupts_begin(&terminal.interrupts));
	struct stint_error *error = terminal_open(&terminal, options, output, choice);
	*shown = terminal.browser;
	if (*shown)
		error = browse_in(&terminal, profile, first);
	terminal_release(&terminal);
	interrupts_end();
	return error;
}
