#include "cli/interrupts.h"

#include "cli/signals.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>

static const int waking[] = { SIGINT, SIGTERM, SIGHUP, SIGWINCH, SIGTSTP, SIGCONT };
static const int deadly[] = { SIGQUIT, SIGILL,	SIGTRAP, SIGABRT, SIGBUS,  SIGFPE,  SIGSEGV,
			      SIGUSR1, SIGUSR2, SIGPIPE, SIGALRM, SIGXCPU, SIGXFSZ, SIGSYS };

static struct {
	int ends[2];
	struct screen *_Atomic screen;
	atomic_int ended_by;
	/// A sanitizer may have had some.
	struct sigaction before[NSIG];
} state;

static void rescue_and_die(int number)
{
	const struct screen *screen = atomic_exchange(&state.screen, NULL);
	if (screen)
		screen_rescue(screen);
	sigaction(number, &state.before[number], NULL);
	raise(number);
}

static void wake(int number)
{
	int saved = errno;
	if (signal_asks_to_stop(number) && atomic_exchange(&state.ended_by, number))
		rescue_and_die(number);
	// A full pipe is awake already.
	(void)!write(state.ends[1], &(uint8_t){ number }, 1);
	errno = saved;
}

/// A signal that is ignored stays so, as under nohup.
static void handle(int number, void (*handler)(int))
{
	if (!sigaction(number, NULL, &state.before[number]) && state.before[number].sa_handler != SIG_IGN)
		sigaction(number, &(struct sigaction){ .sa_handler = handler, .sa_flags = SA_RESTART }, NULL);
}

struct stint_error *interrupts_begin(int *fd)
{
	if (pipe2(state.ends, O_CLOEXEC | O_NONBLOCK))
		return error_system(errno, "cannot watch for signals");
	for (size_t i = 0; i < COUNT_OF(waking); i++)
		handle(waking[i], wake);
	for (size_t i = 0; i < COUNT_OF(deadly); i++)
		handle(deadly[i], rescue_and_die);
	*fd = state.ends[0];
	return NULL;
}

void interrupts_guard(struct screen *screen)
{
	state.screen = screen;
}

bool interrupts_serve(void)
{
	for (uint8_t number; read(state.ends[0], &number, 1) == 1;) {
		// The shell has had the terminal while we were stopped, so the next picture must take it over anew.
		if (state.screen && (number == SIGTSTP || number == SIGCONT))
			screen_suspend(state.screen);
		if (number == SIGTSTP) {
			signal(SIGTSTP, SIG_DFL);
			raise(SIGTSTP);
			handle(SIGTSTP, wake);
		}
	}
	return state.ended_by;
}

void interrupts_end(void)
{
	for (size_t i = 0; i < COUNT_OF(waking); i++)
		sigaction(waking[i], &state.before[waking[i]], NULL);
	if (state.ended_by)
		die_by_signal(state.ended_by);
}
