// The command as the host of a measurement: signals become requests, and announcements are printed.
#pragma once

#include "cli/signals.h"
#include "kernel/measurement.h"

/// The owner fills in the first member of a zeroed one.
struct listener {
	bool quiet;
	struct signals signals;
	/// The signal that asked us to stop, or 0.
	int stopped_by;
};

/// Calls signals_take_over(). The listener must outlive HOST.
MUST_USE struct stint_error *listener_start(struct listener *listener, struct measurement_host *host);
void listener_announce(const struct listener *listener, const char *line);
