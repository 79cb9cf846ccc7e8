#include "count/metrics/values.h"

#include <math.h>

/// A node may have parts that were not counted, or that the tree lacks. A smaller part does not explain it.
#define LEAST_MAIN_PART 0.25

/// Boxes that were summed have one row, under the first.
static double count_at(const struct sheet *sheet, const struct metric_operand *operand, const struct count_place *place)
{
	double sum = 0;
	bool found = false;
	for (uint32_t event = operand->first; event < operand->first + operand->count; event++) {
		const struct count_row *row = SET_FIND(sheet, (struct row_key){ event, *place });
		if (row && !row->count.count)
			return NAN;
		found |= row != NULL;
		sum += row ? row->count.mean : 0;
	}
	return found ? sum : NAN;
}

/// A thread that never ran has no counts, and adds nothing.
static double count_everywhere(const struct sheet *sheet, const struct metric_operand *operand, double *running_ns)
{
	double sum = 0;
	bool found = false;
	FOR_EACH(row, sheet) {
		if (row->key.event - operand->first >= operand->count || !row->count.count)
			continue;
		found = true;
		sum += row->count.mean;
		*running_ns += row->covered_ns.mean;
	}
	return found ? sum : NAN;
}

/// Without a PLACE it is over all of them.
static double value_at(const struct sheet *sheet, const struct planned_metric *planned, const struct count_place *place)
{
	if (planned->failure)
		return NAN;
	for (size_t i = 0; i < planned->formula.name_count; i++) {
		const struct metric_operand *operand = &planned->operands[i];
		planned->values[i] = operand->factor;
		if (operand->is_time)
			planned->values[i] *= sheet->elapsed_ns.mean / NS_PER_SECOND;
		else if (operand->count)
			planned->values[i] *= place ? count_at(sheet, operand, place)
						    : count_everywhere(sheet, operand, &(double){ 0 });
	}
	return formula_value(&planned->formula, planned->values);
}

/// Useful work is no bottleneck, and neither is the other thread's.
static bool is_loss(const struct metric *metric)
{
	return metric->level == 1 && !strstr(metric->name, "retiring") && !strstr(metric->name, "smt_contention");
}

static bool is_part_of(const struct sheet *sheet, const struct planned_metric *part, const struct planned_metric *whole)
{
	const struct tallied_event *events = sheet->tally->items;
	const char *unit = part->metric.unit;
	return part->metric.parent && part->metric.level > whole->metric.level &&
	       !strcmp(part->metric.parent, whole->metric.name) && part->kind == whole->kind &&
	       (*unit == '%' || strstr(unit, "percent")) &&
	       !strcmp(events[part->carrier].cgroup ?: "", events[whole->carrier].cgroup ?: "");
}

/// The loss that took the most time, so on a hybrid CPU a kind of core weighs as much as it was used.
static void find_largest_loss(struct sheet *sheet)
{
	double most = 0;
	FOR_EACH(planned, sheet->options.metrics) {
		double percent = is_loss(&planned->metric) ? value_at(sheet, planned, NULL) : NAN, running_ns = 0;
		count_everywhere(sheet, &(struct metric_operand){ .first = planned->carrier, .count = 1 }, &running_ns);
		if (percent * running_ns > most) {
			most = percent * running_ns;
			sheet->bottleneck =
				(struct bottleneck){ { planned, percent }, .locator = planned->metric.locator };
		}
	}
}

/// Then its largest part, and that one's, as deep as was counted.
static void find_bottleneck(struct sheet *sheet)
{
	find_largest_loss(sheet);
	for (struct metric_value whole = sheet->bottleneck.loss; whole.planned;) {
		struct metric_value largest = { .value = whole.value * LEAST_MAIN_PART };
		FOR_EACH(part, sheet->options.metrics) {
			double percent = is_part_of(sheet, part, whole.planned) ? value_at(sheet, part, NULL) : NAN;
			if (percent > largest.value)
				largest = (struct metric_value){ part, percent };
		}
		whole = largest;
		if (whole.planned) {
			sheet->bottleneck.part = largest;
			sheet->bottleneck.locator = whole.planned->metric.locator ?: sheet->bottleneck.locator;
		}
	}
}

static void add_values(struct sheet *sheet, const struct count_row *row, bool of_failures)
{
	FOR_EACH(planned, sheet->options.metrics) {
		if (planned->carrier != row->key.event || !planned->failure == of_failures)
			continue;
		struct metric_value metric = { planned, value_at(sheet, planned, &row->key.place) };
		sheet->failed |= !VECTOR_PUSH(&sheet->metrics, metric);
	}
}

void sheet_find_metrics(struct sheet *sheet)
{
	FOR_EACH(row, sheet) {
		row->first_metric = (uint32_t)sheet->metrics.count;
		add_values(sheet, row, false);
		add_values(sheet, row, true);
		row->metric_count = (uint32_t)sheet->metrics.count - row->first_metric;
	}
	if (sheet->options.metrics->is_top_down)
		find_bottleneck(sheet);
}
