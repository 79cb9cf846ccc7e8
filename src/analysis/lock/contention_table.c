#include "analysis/lock/contention_table.h"

#include "base/cell.h"

#include <inttypes.h>
#include <stdio.h>

enum {
	COUNT_WIDTH = 10,
	TIME_WIDTH = 12
};

static const char *const measure_names[] = { "wait_total", "contended", "wait_max", "wait_min", "avg_wait" };
static const char *const measure_titles[] = { "total wait", "contended", "max wait", "min wait", "avg wait" };

struct stint_error *parse_wait_measure(const struct flag_use *use, void *field)
{
	int measure = index_of_word(use->text, measure_names, WAIT_MEASURES);
	if (measure < 0)
		return error_cure(error_new(STINT_ERROR_USAGE, "there is no key '%s'", use->text),
				  "Use contended, wait_total, wait_max, wait_min or avg_wait.");
	*(enum wait_measure *)field = measure;
	return NULL;
}

static void add_measure(struct wait_measures *measures, enum wait_measure measure)
{
	for (size_t i = 0; i < measures->count; i++)
		if (measures->items[i] == measure)
			return;
	measures->items[measures->count++] = measure;
}

struct stint_error *parse_wait_measures(const struct flag_use *use, void *field)
{
	SCOPED(word_list) words = { 0 };
	TRY(parse_words(use, &words));
	*(struct wait_measures *)field = (struct wait_measures){ 0 };
	FOR_EACH(word, &words) {
		enum wait_measure measure = WAIT_TOTAL;
		TRY(parse_wait_measure(&(struct flag_use){ .text = *word }, &measure));
		add_measure(field, measure);
	}
	return words.count ? NULL : error_new(STINT_ERROR_USAGE, "the list is empty");
}

static uint64_t value_of(const struct lock_waits *waits, enum wait_measure measure)
{
	const uint64_t values[] = { waits->total, waits->count, waits->longest, waits->shortest,
				    waits->total / MAX(waits->timed, 1) };
	return values[measure];
}

static int compare_rows(const void *a, const void *b, void *context)
{
	const enum wait_measure *order = context;
	const struct lock_waits *first = &((const struct contention_row *)a)->waits,
				*second = &((const struct contention_row *)b)->waits;
	return COMPARE(value_of(second, *order), value_of(first, *order)) ?: COMPARE(second->total, first->total);
}

/// In single precision, so that a last digit is rounded as perf's is.
static void text_time(struct text *out, uint64_t ns)
{
	static const struct {
		float ns;
		const char *name;
	} units[] = { { 3600e9, "h" }, { 60e9, "m" }, { 1e9, "s" }, { 1e6, "ms" }, { 1e3, "us" } };
	const int width = TIME_WIDTH - (int)strlen(" ms");
	for (size_t i = 0; i < COUNT_OF(units); i++) {
		if ((float)ns >= units[i].ns) {
			text_format(out, "%*.2f %-2s", width, (double)((float)ns / units[i].ns), units[i].name);
			return;
		}
	}
	text_format(out, "%*" PRIu64 " ns", width, ns);
}

static const char *caller_of(const struct contention_row *row)
{
	return row->stack ? row->stack->frames->function : "Unknown";
}

static void text_titles(struct text *out, const struct contention_style *style)
{
	for (size_t i = 0; i < style->fields.count; i++)
		text_format(out, "%*s ", style->fields.items[i] == WAIT_COUNT ? COUNT_WIDTH : TIME_WIDTH,
			    measure_titles[style->fields.items[i]]);
	text_put(out, style->rows == ROWS_OF_CALLERS   ? "        type   caller\n\n"
		      : style->rows == ROWS_OF_THREADS ? "         pid   comm\n\n"
						       : "           address   symbol\n\n");
}

static void text_row(struct text *out, const struct contention_style *style, const struct contention_row *row)
{
	for (size_t i = 0; i < style->fields.count; i++) {
		uint64_t value = value_of(&row->waits, style->fields.items[i]);
		if (style->fields.items[i] == WAIT_COUNT)
			text_decimal(out, value, COUNT_WIDTH, ' ');
		else
			text_time(out, value);
		text_char(out, ' ');
	}
	if (style->rows == ROWS_OF_CALLERS)
		text_format(out, "  %10s   ", row->type.name);
	else if (style->rows == ROWS_OF_THREADS)
		text_format(out, "  %10" PRId32 "   ", (int32_t)row->key.number);
	else
		text_format(out, "  %016" PRIx64 "   ", row->key.number);
	text_name(out, style->rows == ROWS_OF_CALLERS ? caller_of(row) : row->name ?: "", 0);
	if (style->rows == ROWS_OF_LOCKS)
		text_format(out, " (%s)", row->type.lock_name);
	text_char(out, '\n');
}

static void text_stack(struct text *out, const struct call_stack *stack)
{
	for (size_t i = 1; stack && i < stack->count; i++) {
		text_put(out, "\t\t\t");
		text_name(out, stack->frames[i].function, 0);
		text_char(out, '\n');
	}
}

static void text_separated_titles(struct text *out, const struct contention_style *style)
{
	static const char *const titles[][4] = {
		[ROWS_OF_CALLERS] = { "type", "caller" },
		[ROWS_OF_THREADS] = { "pid", "comm" },
		[ROWS_OF_LOCKS] = { "address", "symbol", "type" },
	};
	text_put(out, "# output: ");
	for (size_t i = 0; i < style->fields.count; i++)
		text_format(out, "%s%s ", measure_titles[style->fields.items[i]], style->separator);
	for (const char *const *title = titles[style->rows]; *title; title++)
		text_format(out, "%s%s%s", *title, title[1] ? style->separator : "", title[1] ? " " : "\n");
}

static void text_separated_row(struct text *out, const struct contention_style *style, const struct contention_row *row)
{
	for (size_t i = 0; i < style->fields.count; i++)
		text_format(out, "%" PRIu64 "%s ", value_of(&row->waits, style->fields.items[i]), style->separator);
	if (style->rows == ROWS_OF_CALLERS)
		text_put(out, row->type.name);
	else if (style->rows == ROWS_OF_THREADS)
		text_signed(out, (int32_t)row->key.number, 0);
	else
		text_hex(out, row->key.number, 0, ' ');
	text_format(out, "%s ", style->separator);
	size_t start = out->count;
	text_name(out, style->rows == ROWS_OF_CALLERS ? caller_of(row) : row->name ?: "", 0);
	cell_seal(out, start, style->separator);
	if (style->rows == ROWS_OF_LOCKS)
		text_format(out, "%s %s", style->separator, row->type.lock_name);
	text_char(out, '\n');
}

#define MEASURE_COLUMNS                                                                       \
	{ "contended", CELL_NUMBER }, { "total_ns", CELL_NUMBER }, { "max_ns", CELL_NUMBER }, \
		{ "min_ns", CELL_NUMBER },                                                    \
	{                                                                                     \
		"avg_ns", CELL_NUMBER                                                         \
	}

static const struct table_shape json_shapes[] = {
	[ROWS_OF_CALLERS] = { "caller", (const struct table_column[]){ MEASURE_COLUMNS,
								       { "type", CELL_TEXT },
								       { "caller", CELL_TEXT },
								       { "stack", CELL_STACK },
								       { 0 } } },
	[ROWS_OF_THREADS] = { "thread",
			      (const struct table_column[]){
				      MEASURE_COLUMNS, { "tid", CELL_SIGNED }, { "comm", CELL_TEXT }, { 0 } } },
	[ROWS_OF_LOCKS] = { "lock", (const struct table_column[]){ MEASURE_COLUMNS,
								   { "type", CELL_TEXT },
								   { "address", CELL_TEXT },
								   { "symbol", CELL_TEXT },
								   { 0 } } },
};

static void give_json_row(struct table_sink *tables, enum contention_rows kind, const struct contention_row *row)
{
	const struct lock_waits *waits = &row->waits;
	// As a number, a kernel's address would lose digits in JavaScript.
	char address[sizeof("0x0123456789abcdef")];
	snprintf(address, sizeof(address), "%#" PRIx64, row->key.number);
#define MEASURE_CELLS                                                                \
	{ waits->count }, { waits->total }, { waits->longest }, { waits->shortest }, \
	{                                                                            \
		value_of(waits, WAIT_AVERAGE)                                        \
	}
	if (kind == ROWS_OF_CALLERS)
		TABLE_ROW(tables, &json_shapes[kind], MEASURE_CELLS, { .text = row->type.name },
			  { .text = row->stack ? caller_of(row) : NULL }, { .stack = row->stack });
	else if (kind == ROWS_OF_THREADS)
		TABLE_ROW(tables, &json_shapes[kind], MEASURE_CELLS, { row->key.number }, { .text = row->name });
	else
		TABLE_ROW(tables, &json_shapes[kind], MEASURE_CELLS, { .text = row->type.lock_name },
			  { .text = address }, { .text = row->name });
}

void give_contention(struct table_sink *tables, const struct contention_style *style, struct contention_row *rows,
		     size_t count)
{
	struct contention_style shown = *style;
	if (!shown.fields.count)
		shown.fields = (struct wait_measures){ { WAIT_COUNT, WAIT_TOTAL, WAIT_LONGEST, WAIT_AVERAGE }, 4 };
	add_measure(&shown.fields, shown.order);
	if (count)
		qsort_r(rows, count, sizeof(*rows), compare_rows, &shown.order);
	if (tables->text && !tables->quiet)
		(shown.separator ? text_separated_titles : text_titles)(tables->text, &shown);
	uint64_t left = shown.most_rows ?: UINT64_MAX;
	for (size_t i = 0; i < count && left; i++) {
		if (!rows[i].waits.timed)
			continue;
		left--;
		if (!tables->text)
			give_json_row(tables, shown.rows, &rows[i]);
		else
			(shown.separator ? text_separated_row : text_row)(tables->text, &shown, &rows[i]);
		if (tables->text && tables->verbose && !shown.separator)
			text_stack(tables->text, rows[i].stack);
	}
}
