// How a row of a comparison changed, and whether the chance of sampling explains it.
//
// The test is of the figure that is shown. Waits count as the samples that running for so long would have given, or as
// one a millisecond.
#pragma once

#include "profile/compare/comparison.h"

struct change_method {
	enum change_kind {
		/// Of its share. The first sorts by size, and the second from rises to falls.
		CHANGE_DELTA_ABS,
		CHANGE_DELTA,
		/// The rest are of its period.
		CHANGE_RATIO,
		CHANGE_WEIGHTED,
		CHANGE_TIME,
	} kind;
	/// For CHANGE_WEIGHTED: of the baseline's period, and of the other's.
	uint64_t weights[2];
	/// Shares are of the samples that the filter shows, not of all.
	bool relative;
};

/// SUMS has one for each profile, as a row has. PROFILE counts from the baseline's 0.
double change_share(const struct change_method *method, const struct compared_table *table, const struct sum *sums,
		    size_t profile);
double change_value(const struct change_method *method, const struct compared_table *table, const struct sum *sums,
		    size_t profile);

/// Whether chance alone would make such a change in any row of the table in under one comparison in a hundred.
bool change_is_real(const struct change_method *method, const struct compared_table *table, const struct sum *sums,
		    size_t profile);

/// The two halves of that test, for a period that went from OLD to NEW. The evidence is chi-squared.
double period_evidence(const struct compared_table *table, size_t profile, double old, double new);
bool evidence_is_enough(const struct compared_table *table, double evidence);

struct ranked_row {
	const struct compared_row *row;
	/// Private: what it is sorted by, falling.
	double rank[3];
};

struct ranking {
	VECTOR_OF(struct ranked_row);
};

/// Fills an empty ranking with a table's rows, by their change in one profile, or by their share of the baseline.
MUST_USE struct stint_error *changes_rank(const struct comparison *comparison, const struct compared_table *table,
					  const struct change_method *method, size_t profile, struct ranking *ranking);
