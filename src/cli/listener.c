#include "cli/listener.h"

#include "cli/messages.h"

static enum host_request next_request(void *context)
{
	struct listener *listener = context;
	for (int signal; (signal = signals_next(&listener->signals));) {
		if (signal == SIGUSR2)
			return REQUEST_DUMP;
		if (signal_asks_to_stop(signal)) {
			listener->stopped_by = signal;
			return signal == SIGINT ? REQUEST_INTERRUPT : REQUEST_STOP;
		}
	}
	return REQUEST_NONE;
}

void listener_announce(const struct listener *listener, const char *line)
{
	if (!listener->quiet)
		print_announcement(line);
}

static void announce(void *context, const char *line)
{
	listener_announce(context, line);
}

struct stint_error *listener_start(struct listener *listener, struct measurement_host *host)
{
	TRY(signals_take_over(&listener->signals));
	*host = (struct measurement_host){
		listener->signals.fd,	    next_request,	   announce, listener,
		listener->signals.heritage, signals_asked_to_stop,
	};
	return NULL;
}
