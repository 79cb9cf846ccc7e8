// Attr features that older kernels lack.
#pragma once

#include "event/event.h"

/// Tries each newer feature that the events use, and takes those that the kernel refuses out of every attr. A feature
/// that the user asked for is an error instead. CHANGED says whether opening is worth another try.
MUST_USE struct stint_error *give_up_missing_features(struct event_list *events, const struct notes *notes,
						      bool *changed);
