#include "cli/output.h"

#include "base/file.h"
#include "cli/messages.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>

static struct {
	pid_t pid;
	int terminal, errors;
	bool is_forgone;
} pager;

static struct stint_error *parse_colour(const struct flag_use *use, void *field)
{
	static const char *const words[] = { [CHOICE_UNSAID] = "auto", [CHOICE_YES] = "always", [CHOICE_NO] = "never" };
	int index = index_of_word(use->text, words, COUNT_OF(words));
	if (index < 0)
		return error_new(STINT_ERROR_USAGE, "'%s' is not always, never or auto", use->text);
	*(enum choice *)field = index;
	return NULL;
}

const struct flag output_flag_table[] = {
	{ 0, "no-pager", VALUE_NONE, parse_switch, offsetof(struct output_flags, no_pager),
	  "Print straight to the terminal" },
	{ 0, "stdio-color", VALUE_UNLESS_DASH, parse_colour, offsetof(struct output_flags, colour),
	  "When to use colour", "always|never|auto", .implied = "always" },
	{ 0 },
};

bool stdout_wants_colour(const struct output_flags *flags)
{
	if (flags->colour != CHOICE_UNSAID)
		return flags->colour == CHOICE_YES;
	const char *refusal = getenv("NO_COLOR"), *terminal = getenv("TERM");
	return isatty(STDOUT_FILENO) && !(refusal && *refusal) && !(terminal && !strcmp(terminal, "dumb"));
}

static const char *pager_command(void)
{
	const char *command = getenv("PERF_PAGER");
	command = command ? command : getenv("PAGER");
	if (!command)
		return "command -v less >/dev/null && exec less; exec cat";
	return *command && strcmp(command, "cat") != 0 ? command : NULL;
}

/// Without a pager the output is still right, so a failure here is no error.
static void start_pager(const char *command)
{
	int ends[2];
	if (pipe2(ends, O_CLOEXEC))
		return;
	// Leave at once if it fits the screen, keep colours, do not fold lines, and leave the text there.
	setenv("LESS", "FRSX", false);
	posix_spawn_file_actions_t actions;
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, ends[0], STDIN_FILENO);
	if (!posix_spawn(&pager.pid, "/bin/sh", &actions, NULL, (char *[]){ "sh", "-c", (char *)command, NULL },
			 environ)) {
		pager.terminal = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
		pager.errors = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
		dup2(ends[1], STDOUT_FILENO);
		if (isatty(STDERR_FILENO))
			dup2(ends[1], STDERR_FILENO);
		// Ctrl-C is the pager's. Were we to die of it, the shell would take the terminal from under the pager.
		signal(SIGINT, SIG_IGN);
	}
	posix_spawn_file_actions_destroy(&actions);
	close(ends[0]);
	close(ends[1]);
}

void forgo_pager(void)
{
	pager.is_forgone = true;
}

void stdout_begin(const struct output_flags *flags)
{
	if (isatty(STDOUT_FILENO)) {
		hide_progress();
		if (!flags->no_pager && !pager.is_forgone && pager_command())
			start_pager(pager_command());
	} else {
		file_enlarge_pipe(STDOUT_FILENO);
	}
	signal(SIGPIPE, SIG_IGN);
}

struct stint_error *stdout_end(struct stint_error *error)
{
	hide_progress();
	if (pager.pid) {
		dup2(pager.terminal, STDOUT_FILENO);
		dup2(pager.errors, STDERR_FILENO);
		waitpid(pager.pid, NULL, 0);
	}
	if (error && stint_error_code(error) == STINT_ERROR_CLOSED)
		stint_error_free(TAKE(error));
	return error;
}

struct stint_error *print_text(struct text *text)
{
	stdout_begin(&(struct output_flags){ .no_pager = true });
	return stdout_end(text_flush(text, STDOUT_FILENO));
}
