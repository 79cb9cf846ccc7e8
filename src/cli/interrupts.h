// Signals, for the commands that keep the terminal. Threads may be running already, so these have handlers, which wake
// the main loop. Whatever signal ends the process, the terminal is given back first.
#pragma once

#include "tui/screen.h"

/// FD becomes readable when interrupts_serve() has work.
MUST_USE struct stint_error *interrupts_begin(int *fd);

/// Sets the screen that is in use, or NULL.
void interrupts_guard(struct screen *screen);

/// Stops for Ctrl-Z, without the screen. True once a signal has asked us to end; a second one ends us at once.
bool interrupts_serve(void);

/// If a signal has asked us to end, dies by it. From here on, one does so at once.
void interrupts_end(void);
