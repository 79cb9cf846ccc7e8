// `annotate --stdio`: a function's hottest lines, and then its listing.
#pragma once

#include "profile/annotation.h"

struct listing_style {
	enum listing_measure {
		LISTING_PERCENT,
		LISTING_SAMPLES,
		LISTING_PERIOD,
	} measure;
	/// Shares are of the whole recording, not of the function.
	bool global;
	/// Shares go by samples, not by their periods.
	bool by_samples;
	/// List every line that costs something first, not only the hottest few.
	bool all_hot_lines;
	bool encodings, full_paths, colour;
};

MUST_USE struct stint_error *text_listing(struct text *out, const struct annotation *annotation,
					  const struct sampled_function *function, const struct rows *rows,
					  const struct recording *recording, const struct listing_style *style);
