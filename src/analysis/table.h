// The tables that an analysis gives, a row at a time. render/table makes text or JSON of them.
//
//	static const struct table_column columns[] = {
//		{ "comm", CELL_TEXT, -16, "Task" }, { "total_ns", CELL_MILLISECONDS, 10, "Total ms" }, { 0 }
//	};
//	static const struct table_shape shape = { "task", columns };
//	TABLE_ROW(run->tables, &shape, { .text = comm }, { total });
#pragma once

#include "base/error.h"

/// What a cell's number is when it is not known. That, and a NULL text or stack, is null in JSON.
#define TABLE_UNKNOWN UINT64_MAX

union table_cell {
	uint64_t number;
	double percent;
	const char *text;
	const struct call_stack *stack;
};

enum cell_kind {
	CELL_TEXT = 1,
	CELL_NUMBER,
	/// An int64_t, which is always known.
	CELL_SIGNED,
	/// These three are nanoseconds, in the cell and in JSON. Text has them to the microsecond, cut or rounded.
	CELL_MILLISECONDS,
	CELL_ROUNDED_MILLISECONDS,
	CELL_SECONDS,
	CELL_PERCENT,
	CELL_STACK,
};

struct table_column {
	/// Its name in JSON, or NULL if it is only for text.
	const char *key;
	enum cell_kind kind;
	/// The least. Only text can have a negative one, which aligns it to the left.
	int width;
	/// If any column has one, a line of titles comes before the table's first row.
	const char *title;
	bool only_in_json, zero_filled;
	/// For text that has to be as perf's: what comes before the cell (two spaces), what stands for an unknown one
	/// (a dash), and what comes between the frames of a stack (" <- ").
	const char *before, *unknown, *between;
};

struct table_shape {
	/// What JSON calls such a row.
	const char *name;
	/// Ends with a zeroed one.
	const struct table_column *columns;
	/// Put after the last cell of a line. It may be NULL.
	const char *after;
	bool only_in_json;
	/// For a long table: it and the texts of its cells stay as they are until the run ends, so another worker can
	/// format its rows later.
	bool can_wait;
};

/// Failures are kept until the next flush.
struct table_sink {
	/// There is a cell for each column.
	void (*row)(struct table_sink *sink, const struct table_shape *shape, const union table_cell *cells);
	/// Where headings, rules and other lines go that JSON leaves out. NULL for JSON. Put names with text_name().
	struct text *text;
	/// For text: what the terminal takes, and -q and -v.
	bool colour, quiet, verbose;

	/// These two are for analysis/run.c. Rows that a flush lets wait are written by the next, or else by
	/// `write_earlier`, which may run while more rows come.
	struct stint_error *(*flush)(struct table_sink *sink, bool may_wait);
	void (*write_earlier)(struct table_sink *sink);
};

#define TABLE_ROW(sink, shape, ...) (sink)->row(sink, shape, (const union table_cell[]){ __VA_ARGS__ })

/// Appends to the sink's text, if it has one.
PRINTF_LIKE(2, 3) void table_say(struct table_sink *sink, const char *format, ...);

/// Likewise a line of dashes, after INDENT spaces.
void table_rule(struct table_sink *sink, unsigned indent, unsigned length);
