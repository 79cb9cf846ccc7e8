// Reads the input as a metric's formula. Its value must not depend on a name that is said to be needless.
#include "count/metrics/formula.h"
#include "fuzz/input.h"

#include <math.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	SCOPED(arena) arena = { 0 };
	const char *text = arena_string(&arena, size ? (const char *)bytes : "", size);
	struct formula formula;
	OWNED(stint_error) error = text ? formula_parse(&arena, text, &formula) : error_no_memory();
	if (error)
		return 0;
	double *values = arena_zeroed(&arena, formula.name_count + 1, sizeof(*values));
	bool *needed = arena_zeroed(&arena, formula.name_count + 1, sizeof(*needed));
	if (!values || !needed)
		return 0;
	for (size_t i = 0; i < formula.name_count; i++)
		values[i] = i % 2 ? NAN : (double)(i % 3);
	formula_find_needs(&formula, values, needed);
	for (size_t i = 1; i < formula.name_count; i += 2)
		values[i] = (double)i;
	double whole = formula_value(&formula, values);
	for (size_t i = 0; i < formula.name_count; i++)
		values[i] = needed[i] ? values[i] : NAN;
	double spared = formula_value(&formula, values);
	if (isinf(whole) || (isnan(whole) ? !isnan(spared) : whole != spared))
		abort();
	return 0;
}
