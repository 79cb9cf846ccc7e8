// Works out a plan's metrics from a sheet's counts.
#pragma once

#include "count/metrics/plan.h"
#include "count/sheet.h"

/// Gives each row the values of the metrics that stand beside it, and finds the bottleneck if the plan wants that.
void sheet_find_metrics(struct sheet *sheet);
