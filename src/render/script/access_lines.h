// `mem report -D`: a line for each access to memory.
#pragma once

#include "stream/walk.h"

struct access_line_style {
	/// NULL for a space.
	const char *separator;
	bool physical_addresses, page_sizes;
};

MUST_USE struct stint_error *write_access_lines(struct stream *stream, const struct filter *filter,
						const struct access_line_style *style, int fd);
