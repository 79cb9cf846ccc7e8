// One function as a listing: its instructions in order, a source line before each run of them, and what each cost.
#pragma once

#include "binary/code/disassemble.h"
#include "binary/dwarf/source_files.h"
#include "profile/functions.h"

/// Holds what serves several functions. A zeroed one is ready. One thread at a time.
struct annotator {
	struct disassembly_options disassembly;
	struct source_search search;
	/// Leave source lines out of listings.
	bool instructions_only;

	/// Private.
	struct code_reader reader;
	struct source_files files;
};

void annotator_release(struct annotator *annotator);

/// A line of source, with all that its instructions cost, wherever in the function they are.
struct annotated_source {
	struct {
		/// Its file has its full path.
		const struct source_line *line;
		/// The innermost inlined function that it belongs to, or NULL.
		const struct symbol *inlined;
	} key;
	/// NULL if the file or the line is missing. It has no tabs, but may hold other control characters.
	const char *text;
	/// One for each event of the function's table.
	struct sum *sums;
	/// The index among the listing's lines of its hottest instruction.
	uint32_t hottest;
};

struct annotated_line {
	enum annotated_kind {
		ANNOTATED_INSTRUCTION,
		/// Heads a run of instructions that have one source line.
		ANNOTATED_SOURCE,
	} kind;
	/// An index into `sources`, or NO_INDEX for an instruction without one.
	uint32_t source;
	/// One for each event of the function's table. A source line has the sums of its run.
	struct sum *sums;

	/// The rest is for instructions. The address is as objdump shows it.
	uint64_t address;
	/// With the name of what it refers to, so it may hold control characters. Without code, its offset.
	const char *text;
	/// Its encoding.
	const uint8_t *bytes;
	uint32_t size;
	/// The index of the line that it jumps to within the function, or NO_INDEX.
	uint32_t jump;
	bool is_target;
	/// The other function of this binary that it calls or jumps to, or NULL.
	const struct symbol *callee;
};

/// A zeroed one is empty. It keeps no pointer to the profile or to the function's places.
struct annotation {
	VECTOR(struct annotated_line) lines;
	SET(struct annotated_source) sources;
	/// How many sums there are of each thing, and which of them decides what is hottest.
	uint32_t event_count, main_event;
	/// Of the whole function. Its instructions add up to these exactly.
	struct sum *totals;
	/// The index of the hottest instruction's line.
	uint32_t hottest;

	/// Why there are no instructions, or NULL. The listing then has a line for each sampled offset.
	struct stint_error *no_code;
	/// Why the first source line without text has none, or why the text is in doubt, or NULL.
	const char *source_trouble;

	/// If it `is_source`, each instruction is a line of source, and its address is the line's number.
	struct code code;

	/// Private.
	struct arena arena;
};

/// Fills an empty annotation, which needs releasing even after an error. It then has at least one line.
MUST_USE struct stint_error *annotation_build(struct annotator *annotator, const struct sampled_function *function,
					      struct annotation *annotation);
void annotation_release(struct annotation *annotation);

/// How many digits the addresses of its lines take, when they count from FIRST.
static inline unsigned annotation_address_width(const struct annotation *annotation, uint64_t first)
{
	unsigned base = annotation->code.is_source ? 10 : 16, digits = 1;
	for (uint64_t last = VECTOR_LAST(&annotation->lines)->address - first; last >= base; last /= base)
		digits++;
	return digits;
}

/// The share of the function that some sums are, by the main event's period.
static inline double annotation_percent(const struct annotation *annotation, const struct sum *sums)
{
	return percent_of(sums[annotation->main_event].period, annotation->totals[annotation->main_event].period);
}
