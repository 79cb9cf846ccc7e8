// What the forms of `diff`'s table share: its columns, its rows in order, and the text of its figures.
#pragma once

#include "render/report/diff.h"

enum {
	DIFF_FLUSH_SIZE = 1 << 16
};

#define MARK '*'
#define MARK_MEANING "a change that sampling noise does not explain."

enum figure {
	FIGURE_BASELINE,
	FIGURE_PERIOD,
	FIGURE_TIME,
	/// What the method computes.
	FIGURE_CHANGE,
	FIGURE_GROWTH,
	FIGURE_FORMULA,
};

struct figure_column {
	enum figure figure;
	size_t profile;
	int width;
	char title[40];
};

struct diff_printer {
	const struct comparison *comparison;
	const struct diff_style *style;
	const struct compared_table *table;
	/// Unless 0, the Baseline column's shares are of this.
	uint64_t matched_period;
	struct ranking ranking;
	VECTOR(struct figure_column) figures;
	size_t key_widths[MOST_COLUMNS];
	struct text cell;
};

/// Only `write_table` is required.
struct diff_form {
	void (*begin)(struct text *out, const struct comparison *comparison, const struct diff_style *style);
	/// It may flush OUT to FD.
	struct stint_error *(*write_table)(struct diff_printer *printer, struct text *out, int fd);
	const char *end;
};

extern const struct diff_form diff_json_form, diff_markdown_form;

bool is_shown_key(const struct diff_printer *printer, size_t index);
bool is_shown_row(const struct diff_printer *printer, const struct compared_row *row);
void text_figure(struct text *out, const struct diff_printer *printer, const struct figure_column *column,
		 const struct sum *sums);
void text_diff_totals(struct text *out, const struct diff_printer *printer);

/// A key's cell without its padding, in the printer's `cell`. A symbol loses its [.] or [k], which MODE gets; else 0.
const char *bare_cell(struct diff_printer *printer, const struct compared_row *row, size_t index, char *mode);
