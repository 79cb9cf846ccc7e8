// The keys of branches. Each branch counts as a sample whose leaf is its target.
#include "profile/keys/place.h"

const struct column target_file_key = { "dso_to", "Target Shared Object", TOPIC_BRANCHES, .of_frame = true, FILE_KEY };
const struct column target_symbol_key = { "symbol_to", "Target Symbol", TOPIC_BRANCHES, .of_frame = true, SYMBOL_KEY };
const struct column target_address_key = {
	"addr_to", "Target Address", TOPIC_BRANCHES, .needs = { DETAIL_ADDRESS }, .of_frame = true, SYMBOL_OFFSET_KEY,
};

static uint64_t extract_source(const struct column *key, const struct key_sample *sample, struct text *bytes)
{
	extract_frame(sample, sample->branch.from, bytes);
	return 0;
}

const struct column source_symbol_key = {
	"symbol_from", "Source Symbol", TOPIC_BRANCHES, .extract = extract_source, SYMBOL_KEY,
};
const struct column source_file_key = {
	"dso_from", "Source Shared Object", TOPIC_BRANCHES, .trait_of = &source_symbol_key, FILE_KEY,
};
const struct column source_address_key = {
	"addr_from", "Source Address", TOPIC_BRANCHES, .trait_of = &source_symbol_key, SYMBOL_OFFSET_KEY,
};

enum {
	PREDICTED = 1,
	MISPREDICTED = 2
};

static uint64_t extract_prediction(const struct column *key, const struct key_sample *sample, struct text *bytes)
{
	return sample->branch.predicted * PREDICTED | sample->branch.mispredicted * MISPREDICTED;
}

static void format_prediction(struct text *out, const struct column *key, const struct row *row,
			      struct cell_style style)
{
	uint64_t flags = key_value(key, &row->subject).number;
	text_put(out, flags & PREDICTED ? "N" : flags & MISPREDICTED ? "Y" : "N/A");
}

const struct column mispredicted_key = {
	"mispredict", "Branch Mispredicted", TOPIC_BRANCHES, .extract = extract_prediction, .format = format_prediction,
};

static uint64_t extract_abort(const struct column *key, const struct key_sample *sample, struct text *bytes)
{
	return sample->branch.aborted ? 'A' : '.';
}

static uint64_t extract_transaction(const struct column *key, const struct key_sample *sample, struct text *bytes)
{
	return sample->branch.in_transaction ? 'T' : '.';
}

static void format_letter(struct text *out, const struct column *key, const struct row *row, struct cell_style style)
{
	text_char(out, (char)key_value(key, &row->subject).number);
}

const struct column aborted_key = {
	"abort", "Transaction abort", TOPIC_BRANCHES, .extract = extract_abort, .format = format_letter,
};
const struct column in_transaction_key = {
	"in_tx", "Branch in transaction", TOPIC_BRANCHES, .extract = extract_transaction, .format = format_letter,
};

static uint64_t extract_cycles(const struct column *key, const struct key_sample *sample, struct text *bytes)
{
	return sample->branch.cycles;
}

static void format_cycles(struct text *out, const struct column *key, const struct row *row, struct cell_style style)
{
	if (key_value(key, &row->subject).number)
		format_value(out, key, row, style);
	else
		text_put(out, "-");
}

const struct column branch_cycles_key = {
	"cycles", "Basic Block Cycles", TOPIC_BRANCHES, .extract = extract_cycles, .format = format_cycles,
};
