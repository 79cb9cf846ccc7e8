// The functions that samples fell in, each with the places inside it. The sums are those of a report's rows.
#pragma once

#include "base/text.h"
#include "profile/rows/rows.h"

struct sampled_function {
	struct binary *binary;
	const struct symbol *symbol;
	/// Its event, or group of events.
	const struct row_table *table;
	/// One for each sampled offset, rising.
	const struct row *places;
	size_t place_count;
	/// Of the table's main event.
	struct sum sum;
};

/// By table, and then the heaviest first. A zeroed one is empty. It must not move once it is built.
struct sampled_functions {
	VECTOR_OF(struct sampled_function);
	struct rows rows;
	struct rows_request request;
};

/// PROFILE must have DETAIL_ADDRESS. GROUPED gives a group's events one table. Release it even after an error.
MUST_USE struct stint_error *sampled_functions_build(const struct profile *profile, const struct recording *recording,
						     const struct filter *filter, enum grouping grouping,
						     struct sampled_functions *functions);
void sampled_functions_release(struct sampled_functions *functions);

/// The function that holds a frame, even an inlined one, in the table with this event. NULL if no sample fell in it.
const struct sampled_function *sampled_function_of(const struct sampled_functions *functions, const struct frame *frame,
						   uint32_t event);

/// How well a name that the user typed fits a function. The better fit is the greater.
enum name_fit {
	FIT_NONE,
	/// Without its namespaces, template arguments, symbol version or the suffix of a clone.
	FIT_SHORT,
	/// As it is shown, with or without its parameters, or as it is mangled.
	FIT_FULL,
};

enum name_fit sampled_function_fit(const struct sampled_function *function, const char *typed);

/// Appends its name with its parameters, which tells overloads apart. It may hold control characters.
void text_full_name(struct text *out, const struct sampled_function *function);
