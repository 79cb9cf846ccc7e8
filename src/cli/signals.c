#include "cli/signals.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>

/// The last signal taken that asked us to stop, or 0.
static atomic_int taken_stop;

struct stint_error *signals_take_over(struct signals *signals)
{
	sigset_t heard;
	sigemptyset(&heard);
	sigaddset(&heard, SIGINT);
	sigaddset(&heard, SIGTERM);
	sigaddset(&heard, SIGUSR2);
	sigaddset(&heard, SIGCHLD);
	// A blocked signal is queued even if it is ignored, which would defeat nohup.
	struct sigaction hangup;
	if (!sigaction(SIGHUP, NULL, &hangup) && hangup.sa_handler != SIG_IGN)
		sigaddset(&heard, SIGHUP);

	sigset_t blocked = heard;
	sigaddset(&blocked, SIGPIPE);
	sigaddset(&blocked, SIGXFSZ);
	sigprocmask(SIG_BLOCK, &blocked, &signals->heritage.signal_mask);
	getrlimit(RLIMIT_NOFILE, &signals->heritage.descriptor_limit);
	signals->fd = signalfd(-1, &heard, SFD_NONBLOCK | SFD_CLOEXEC);
	return signals->fd < 0 ? error_system(errno, "cannot watch for signals") : NULL;
}

int signals_next(const struct signals *signals)
{
	struct signalfd_siginfo info;
	int number = read(signals->fd, &info, sizeof(info)) == sizeof(info) ? (int)info.ssi_signo : 0;
	if (signal_asks_to_stop(number))
		taken_stop = number;
	return number;
}

static int stop_signal(void)
{
	sigset_t pending;
	sigpending(&pending);
	for (int number = 1; number <= SIGTERM; number++)
		if (signal_asks_to_stop(number) && sigismember(&pending, number))
			return number;
	return taken_stop;
}

bool signals_asked_to_stop(void)
{
	return stop_signal() != 0;
}

void die_if_asked_to_stop(void)
{
	if (signals_asked_to_stop())
		die_by_signal(stop_signal());
}

void signals_give_back(struct signals *signals)
{
	while (signals_next(signals))
		continue;
	auto_close(&signals->fd);
	taken_stop = 0;
	sigset_t mask = signals->heritage.signal_mask;
	sigaddset(&mask, SIGPIPE);
	sigaddset(&mask, SIGXFSZ);
	sigaddset(&mask, SIGUSR2);
	sigprocmask(SIG_SETMASK, &mask, NULL);
}

void die_by_signal(int number)
{
	prctl(PR_SET_DUMPABLE, 0);
	signal(number, SIG_DFL);
	sigset_t only;
	sigemptyset(&only);
	sigaddset(&only, number);
	sigprocmask(SIG_UNBLOCK, &only, NULL);
	raise(number);
	_exit(128 + number);
}

bool interrupt_is_held(void)
{
	static const int interrupts[] = { SIGHUP, SIGINT, SIGQUIT, SIGTERM };
	sigset_t pending;
	sigpending(&pending);
	struct sigaction action;
	// Even one that is ignored waits, as under nohup.
	for (size_t i = 0; i < COUNT_OF(interrupts); i++)
		if (sigismember(&pending, interrupts[i]) && !sigaction(interrupts[i], NULL, &action) &&
		    action.sa_handler != SIG_IGN)
			return true;
	return false;
}
