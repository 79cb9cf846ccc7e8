// The slow ones among the timed calls.
#include "stream/passes/calls_view.h"

const struct view slow_view = VIEW_OF_CALLS;
