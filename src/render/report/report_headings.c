#include "render/report/report_headings.h"

#include "base/numbers.h"

#include <inttypes.h>

static void text_picked(struct text *out, const char *what, const struct name_list *list)
{
	if (list->count != 1)
		return;
	text_format(out, "# %s: ", what);
	text_name(out, list->names[0], 0);
	text_char(out, '\n');
}

void text_report_opening(struct text *out, const struct filter *filter, const struct census *census)
{
	text_picked(out, "comm", &filter->comms);
	text_picked(out, "dso", &filter->files);
	text_picked(out, "symbol", &filter->symbols);
	text_format(out, "#\n# Total Lost Samples: %" PRIu64 "\n#\n", census->lost_samples);
}

static void text_event_names(struct text *out, const struct recorded_event *events, size_t count)
{
	bool is_group = count > 1 && events->group_size > 1;
	if (is_group) {
		text_name(out, events->group_name ? events->group_name : "anon group", 0);
		text_put(out, " { ");
	}
	for (size_t i = 0; i < count; i++) {
		text_put(out, i ? ", " : "");
		text_name(out, events[i].name, 0);
	}
	text_put(out, is_group ? " }" : "");
}

void text_table_title(struct text *out, const struct rows *rows, const struct row_table *table,
		      const struct recording *recording, const struct report_style *style)
{
	struct sum total = { 0 };
	for (size_t i = 0; i < table->event_count; i++)
		sum_add(&total, rows->totals[table->first_event + i]);
	const char *unit = " KMG";
	for (; total.samples > 1000 && unit[1]; unit++)
		total.samples /= 1000;
	const struct recorded_event *events = &recording->events.items[table->first_event];
	text_format(out, "# Samples: %" PRIu64 "%c of event%s '", total.samples, *unit,
		    plural(MAX(events->group_size, table->event_count)));
	text_event_names(out, events, table->event_count);
	text_char(out, '\'');
	if (style->times) {
		text_put(out, " (time slices: ");
		text_name(out, style->times, 0);
		text_char(out, ')');
	}
	if (style->weight_field) {
		text_format(out, "\n# Total weight : %" PRIu64 " (", total.period);
		text_name(out, style->weight_field, 0);
		text_put(out, ")\n#\n");
		return;
	}
	if (events->is_heap && !style->by_weight) {
		text_format(out, "\n# Event count (approx.): %" PRIu64 " bytes (", total.period);
		text_size(out, total.period, 0);
		text_put(out, ")\n#\n");
		return;
	}
	if (!style->by_weight) {
		text_format(out, "\n# Event count (approx.): %" PRIu64 "\n", total.period);
		if (style->socket)
			text_format(out, "# Processor Socket: %s\n", style->socket);
		text_put(out, "#\n");
		return;
	}
	text_format(out, "\n# Total weight : %" PRIu64 "\n# Sort order   :", total.period);
	for (size_t i = 0, keys = 0; i < style->columns.count; i++)
		if (!is_measure(style->columns.items[i]))
			text_format(out, "%c%s", keys++ ? ',' : ' ', style->columns.items[i]->name);
	text_put(out, "\n#\n");
}

void text_counted_events(struct text *out, const struct rows *rows, const struct recording *recording,
			 const struct census *census)
{
	for (size_t i = 0; i < census->events.count; i++) {
		const struct event_census *event = &census->events.items[i];
		const struct perf_event_attr *attr = &recording->events.items[i].attr;
		// The counts of heirs lack the first thread's.
		if (!event->was_read || event->samples || rows->totals[i].samples ||
		    (attr->inherit_stat && attr->inherit))
			continue;
		text_put(out, "# Counted, not sampled: '");
		text_name(out, recording->events.items[i].name, 0);
		text_format(out, "'\n# Event count: %" PRIu64 "\n#\n", event->counted);
	}
}
