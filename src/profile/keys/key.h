// The descriptor of a report's column: a key, which tells rows apart, or a measure of what is in a row.
//
// A key needs only a name, a title and `extract`; cgroup.c is a short example, and meson.build lists them all.
// Extracting runs for each sample, on any worker. The rest runs for each distinct value, after the samples were summed.
#pragma once

#include "base/text.h"
#include "profile/keys/list.h"
#include "profile/keys/measures.h"
#include "stream/window.h"

struct row;

/// What a key extracts from.
struct key_sample {
	const struct window *window;
	/// Its `sample` has the usual fields, and its `task` the thread. See stream/window.h.
	const struct observation *seen;
	/// The other fields; see perfdata/sample.h. A key that is `of_payload` may find NULL, and calls sample_raw().
	const struct sample_extras *extras;
	/// With -b, the one that is being counted.
	struct branch branch;
};

/// What a row stands for.
struct subject {
	const struct context_key *context;
	const struct frame *frame;
	/// As in perf, a frame without a symbol is known by its address in a call chain, and by its offset as a leaf.
	bool in_chain;
	/// Its file is shown by its path, so one of the same name in another folder is another.
	bool by_path;
};

/// Subjects with equal values share a row. Rows are in the order of their names, and then of their numbers.
struct key_value {
	uint64_t number;
	uintptr_t name;
};

struct cell_style {
	bool full_paths, nanoseconds;
};

/// Returns the sample's number, and may append its text, or other bytes without padding, to the empty BYTES.
typedef uint64_t key_extractor(const struct column *key, const struct key_sample *sample, struct text *bytes);
typedef struct key_value key_valuer(const struct column *key, const struct subject *subject);
/// The order of two values' names. It must depend on nothing but what the recording says.
typedef int key_comparer(const struct column *key, const struct subject *a, const struct subject *b);
/// Appends the cell without padding. Names from the recording go through text_name().
typedef void key_formatter(struct text *out, const struct column *key, const struct row *row, struct cell_style style);

/// The line of help that lists it.
enum column_topic {
	TOPIC_GENERAL,
	/// These need -b. They and the next cannot be compared between recordings.
	TOPIC_BRANCHES,
	TOPIC_MEMORY,
	TOPIC_MEASURES,
};

struct column {
	const char *name, *title;
	enum column_topic topic;

	struct {
		/// Of enum detail: the members of the context or frame that it reads.
		unsigned details;
		bool source_lines;
		/// Unless 0, a recording is refused if its samples have none of these PERF_SAMPLE_* fields: it "has no
		/// WHAT", and is to be recorded with FLAG.
		uint64_t sample_fields;
		const char *what, *flag;
		/// Of enum wait_need. With any, a recording without waits is refused.
		unsigned of_waits;
	} needs;

	/// Makes the trait that key_trait() gives back. NULL for a key that reads only the context or the frame.
	key_extractor *extract;
	/// In place of `extract`: the key whose trait it shares.
	const struct column *trait_of;
	/// `extract` reads only the event, its raw data and the kernel's names. It then runs once for equal payloads.
	bool of_payload;
	/// It looks at the subject's frame, and so with children each caller has its own. Otherwise, at the context.
	bool of_frame;

	/// Without these: the trait; its text's order; and its text, or else its number.
	key_valuer *value;
	key_comparer *compare;
	key_formatter *format;

	uint8_t least_width;
	/// It is left unpadded at the end of a line.
	bool is_ragged;
	bool is_right_aligned;

	/// Only a measure has this. It need not be a sum: see measures.h.
	uint64_t (*measure)(const struct measures *measures);
	/// It is shown as it is, and not as a share of the event's period.
	bool is_count;
	/// Such a count is nanoseconds, and is shown as milliseconds.
	bool is_duration;

	/// Only the keys of tracepoints' fields have this.
	const struct trace_choice *field;
};

#define DECLARE_COLUMN(name) extern const struct column name;
FOR_EACH_COLUMN(DECLARE_COLUMN)

static inline bool is_measure(const struct column *column)
{
	return column->measure;
}

/// The key whose `extract` serves this one.
static inline const struct column *trait_owner(const struct column *key)
{
	return key->trait_of ? key->trait_of : key;
}

static inline bool needs_parallelism(const struct column *column)
{
	return trait_owner(column) == &parallelism_key;
}

/// What the key extracted from the samples of a context.
static inline struct trait key_trait(const struct column *key, const struct context_key *context)
{
	return trait_in(context->traits, trait_owner(key));
}

static inline const char *subject_file(const struct subject *subject, const struct binary *binary)
{
	return subject->by_path ? binary_identity(binary)->path : binary_short_name(binary);
}

static inline struct key_value function_value(const struct frame *frame, bool in_chain)
{
	return frame->symbol ? (struct key_value){ 0, (uintptr_t)frame->symbol }
			     : (struct key_value){ in_chain ? frame->key.address : frame->key.offset, frame->key.mode };
}

key_valuer trait_value;

static inline struct key_value key_value(const struct column *key, const struct subject *subject)
{
	// The default keys are spared the call.
	if (key == &symbol_key)
		return function_value(subject->frame, subject->in_chain);
	if (key == &file_key && subject->frame->key.binary)
		return (struct key_value){ 0, (uintptr_t)subject_file(subject, subject->frame->key.binary) };
	if (key == &comm_key && subject->context->comm)
		return (struct key_value){ 0, (uintptr_t)subject->context->comm };
	return (key->value ? key->value : trait_value)(key, subject);
}

/// For values whose names are texts. What is absent comes last.
key_comparer compare_value_texts;
int compare_texts(const char *a, const char *b);

static inline int key_compare_names(const struct column *key, const struct subject *a, const struct subject *b)
{
	return (key->compare ? key->compare : compare_value_texts)(key, a, b);
}

/// The value's text, or else its number.
key_formatter format_value;
/// The value's text, or else N/A.
key_formatter format_text;

static inline void text_key_cell(struct text *out, const struct column *key, const struct row *row,
				 struct cell_style style)
{
	(key->format ? key->format : format_value)(out, key, row, style);
}
