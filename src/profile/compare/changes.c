#include "profile/compare/changes.h"

#include <math.h>

#define FALSE_ALARM_RATE 0.01

static const struct sum *wholes_of(const struct change_method *method, const struct compared_table *table)
{
	return method->relative ? table->shown : table->totals;
}

double change_share(const struct change_method *method, const struct compared_table *table, const struct sum *sums,
		    size_t profile)
{
	return percent_of(sums[profile].period, wholes_of(method, table)[profile].period);
}

double change_value(const struct change_method *method, const struct compared_table *table, const struct sum *sums,
		    size_t profile)
{
	double old = (double)sums[0].period, new = (double)sums[profile].period;
	switch (method->kind) {
	case CHANGE_RATIO:
		return old ? new / old : 0;
	case CHANGE_WEIGHTED:
		return new *(double)method->weights[1] - old *(double)method->weights[0];
	case CHANGE_TIME:
		return new - old;
	default:
		return change_share(method, table, sums, profile) - change_share(method, table, sums, 0);
	}
}

/// The G statistic, with Yates's correction, of OLD and NEW samples where ODDS old ones were expected for each new one.
static double deviance(double old, double new, double odds)
{
	double expected = (old + new) * odds / (1 + odds), all = old + new;
	if (!(fabs(old - expected) > 0.5 && expected > 0 && expected < all))
		return 0;
	old += old > expected ? -0.5 : 0.5;
	return 2 * (old * log(old / expected) + (all - old) * log((all - old) / (all - expected)));
}

static double sample_worth(const struct compared_table *table, size_t profile)
{
	if (table->grains[profile])
		return (double)table->grains[profile];
	struct sum sum = table->totals[profile];
	return sum.period ? (double)sum.period / (double)sum.samples : 1;
}

double period_evidence(const struct compared_table *table, size_t profile, double old, double new)
{
	double new_unit = sample_worth(table, profile);
	double old_unit = table->totals[0].samples ? sample_worth(table, 0) : new_unit;
	return deviance(old / old_unit, new / new_unit, new_unit / old_unit);
}

/// How unlikely the change is to be chance, as chi-squared with one degree of freedom. A row counts as so many samples
/// of its recording's mean period, which allows for different frequencies.
static double evidence(const struct change_method *method, const struct compared_table *table, const struct sum *sums,
		       size_t profile)
{
	if (!table->totals[profile].samples)
		return 0;
	if (method->kind == CHANGE_RATIO || method->kind == CHANGE_TIME)
		return period_evidence(table, profile, (double)sums[0].period, (double)sums[profile].period);
	double old_unit = sample_worth(table, 0), new_unit = sample_worth(table, profile);
	double old = (double)sums[0].period / old_unit, new = (double)sums[profile].period / new_unit;
	if (method->kind == CHANGE_WEIGHTED)
		return deviance(old, new,
				new_unit * (double)method->weights[1] / (old_unit * (double)method->weights[0]));
	const struct sum *wholes = wholes_of(method, table);
	double all_old = (double)wholes[0].period / old_unit, all_new = (double)wholes[profile].period / new_unit;
	if (!all_new)
		return 0;
	return deviance(old, new, all_old / all_new) + deviance(all_old - old, all_new - new, all_old / all_new);
}

bool evidence_is_enough(const struct compared_table *table, double evidence)
{
	return erfc(sqrt(MAX(evidence, 0) / 2)) * (double)(table->count + 1) < FALSE_ALARM_RATE;
}

bool change_is_real(const struct change_method *method, const struct compared_table *table, const struct sum *sums,
		    size_t profile)
{
	return evidence_is_enough(table, evidence(method, table, sums, profile));
}

static int compare_ranks(const void *first, const void *second, void *context)
{
	const struct ranked_row *a = first, *b = second;
	const struct comparison *comparison = context;
	int order = 0;
	for (size_t i = 0; i < COUNT_OF(a->rank) && !order; i++)
		order = COMPARE(b->rank[i], a->rank[i]);
	for (size_t i = 0; i < comparison->keys.count && !order; i++)
		order = strcmp(compared_cell(comparison, a->row, i), compared_cell(comparison, b->row, i));
	return order;
}

static struct ranked_row rank_row(const struct comparison *comparison, const struct compared_table *table,
				  const struct change_method *method, const struct compared_row *row, size_t profile)
{
	const struct sum *sums = row->sums;
	double value = change_value(method, table, sums, profile);
	// All that calls a function, or is called by it, changes by as much as it does. Evidence favours the one in
	// which the change is the greatest part of its own time.
	if (profile && method->kind == CHANGE_TIME)
		return (struct ranked_row){ row,
					    { comparison->children ? evidence(method, table, sums, profile) : 0,
					      fabs(value), (double)sums[0].period } };
	// As in perf, what a profile lacks comes last.
	if (!profile || !sums[profile].samples)
		return (struct ranked_row){ row, { 0, (double)sums[0].period } };
	if (!sums[0].samples && (method->kind == CHANGE_RATIO || method->kind == CHANGE_WEIGHTED))
		return (struct ranked_row){ row, { 1, (double)sums[profile].period } };
	return (struct ranked_row){
		row, { 2, method->kind == CHANGE_DELTA_ABS ? fabs(value) : value, (double)sums[0].period }
	};
}

struct stint_error *changes_rank(const struct comparison *comparison, const struct compared_table *table,
				 const struct change_method *method, size_t profile, struct ranking *ranking)
{
	FOR_EACH(row, table)
		TRY_ALLOC(VECTOR_PUSH(ranking, rank_row(comparison, table, method, row, profile)));
	VECTOR_SORT(ranking, compare_ranks, comparison);
	return NULL;
}
