// The comment lines around a report's tables.
#pragma once

#include "render/report/report.h"

/// Which single names were picked, and how many samples were lost.
void text_report_opening(struct text *out, const struct filter *filter, const struct census *census);

/// Which events a table is of, and their totals.
void text_table_title(struct text *out, const struct rows *rows, const struct row_table *table,
		      const struct recording *recording, const struct report_style *style);

/// The totals of events that were counted but not sampled.
void text_counted_events(struct text *out, const struct rows *rows, const struct recording *recording,
			 const struct census *census);
