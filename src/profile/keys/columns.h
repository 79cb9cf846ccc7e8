// Lists of columns, and the names by which users ask for them.
#pragma once

#include "profile/keys/key.h"

enum {
	/// `trace_fields` makes a key of each field of each event.
	MOST_COLUMNS = 255
};

/// Each column at most once.
struct columns {
	const struct column *items[MOST_COLUMNS];
	size_t count;
};

bool columns_have(const struct columns *columns, const struct column *column);

/// There is room for every listed column and every key of one struct field_keys.
void columns_add(struct columns *columns, const struct column *column);

struct field_keys;

/// Adds the columns that a list of perf's names, or their beginnings, stands for. FIELDS may be NULL.
MUST_USE struct stint_error *columns_parse(struct columns *columns, const char *names, struct field_keys *fields);

/// Those that are no measures.
struct columns columns_keys(const struct columns *columns);

/// What a profile must tell apart to have these columns, besides their traits; of enum detail.
unsigned columns_details(const struct columns *columns);
bool columns_need_lines(const struct columns *columns);
/// Whether one of them shows code or data by its place.
bool columns_show_places(const struct columns *columns);
/// COLUMNS may be NULL.
bool columns_need_parallelism(const struct columns *columns);
/// Of enum wait_need. COLUMNS may be NULL.
unsigned columns_need_of_waits(const struct columns *columns);

/// Fails if the recording's samples lack what a column needs.
MUST_USE struct stint_error *columns_check(const struct columns *columns, const struct recording *recording);

/// Fails unless the recording's samples have one of these PERF_SAMPLE_* fields, which FLAG would have recorded.
MUST_USE struct stint_error *require_sample_fields(const struct recording *recording, uint64_t fields, const char *what,
						   const char *flag);

/// For help: a line of names for each topic.
void text_column_topics(struct text *out);
/// For completion: every name, with spaces between them.
void text_column_names(struct text *out);
