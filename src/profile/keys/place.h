// What the keys of a file, a function or a place in one share. Such a key is about the subject's frame, or about one
// that it extracts, as a branch's source is.
#pragma once

#include "profile/rows/rows.h"

enum {
	ADDRESS_DIGITS = 16
};

/// For `extract`: appends the frame of an address that comes without a mode.
void extract_frame(const struct key_sample *sample, uint64_t address, struct text *bytes);
const struct frame *key_frame(const struct column *key, const struct subject *subject);

key_valuer file_value, symbol_value, symbol_offset_value;
key_comparer compare_symbols;
key_formatter format_file, format_symbol, format_symbol_offset;

/// "[k] ", "[.] " and so on, for a PERF_RECORD_MISC_* mode.
void text_mode(struct text *out, uint64_t mode);

/// Members of a descriptor.
#define FILE_KEY .value = file_value, .format = format_file
#define SYMBOL_KEY .value = symbol_value, .compare = compare_symbols, .format = format_symbol, .is_ragged = true
#define SYMBOL_OFFSET_KEY \
	.value = symbol_offset_value, .compare = compare_symbols, .format = format_symbol_offset, .is_ragged = true
