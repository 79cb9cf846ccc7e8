// The keys of where a sample fell: its file, function, address and line.
#include "profile/keys/place.h"

#include "base/numbers.h"
#include "profile/source_text.h"

void extract_frame(const struct key_sample *sample, uint64_t address, struct text *bytes)
{
	uint16_t mode;
	struct place place = window_place_anywhere(sample->window, sample->seen, address, &mode);
	struct frame frame = { { place.binary, place.offset, place.address, mode }, place_symbol(&place) };
	text_bytes(bytes, &frame, sizeof(frame));
}

const struct frame *key_frame(const struct column *key, const struct subject *subject)
{
	return key->of_frame ? subject->frame : key_trait(key, subject->context).bytes;
}

struct key_value file_value(const struct column *key, const struct subject *subject)
{
	const struct binary *binary = key_frame(key, subject)->key.binary;
	return (struct key_value){ 0, binary ? (uintptr_t)subject_file(subject, binary) : 0 };
}

void format_file(struct text *out, const struct column *key, const struct row *row, struct cell_style style)
{
	const struct binary *binary = key_frame(key, &row->subject)->key.binary;
	text_name(out,
		  !binary	     ? UNKNOWN_NAME
		  : style.full_paths ? binary_identity(binary)->path
				     : binary_short_name(binary),
		  0);
}

/// The number is the address that is shown if there is no symbol.
struct key_value symbol_value(const struct column *key, const struct subject *subject)
{
	return function_value(key_frame(key, subject), subject->in_chain);
}

struct key_value symbol_offset_value(const struct column *key, const struct subject *subject)
{
	const struct frame *frame = key_frame(key, subject);
	return frame->symbol ? (struct key_value){ frame->key.offset, (uintptr_t)frame->symbol }
			     : function_value(frame, subject->in_chain);
}

static int compare_binaries(const struct binary *a, const struct binary *b)
{
	const struct binary_identity *first = binary_identity(a), *second = binary_identity(b);
	int order = strcmp(first->path, second->path);
	order = order ? order : memcmp(&first->build_id, &second->build_id, sizeof(first->build_id));
	order = order ? order : COMPARE(first->guest, second->guest);
	order = order ? order : COMPARE(first->inode, second->inode);
	order = order ? order : COMPARE(first->modified_ns, second->modified_ns);
	return order ? order : COMPARE(first->start, second->start);
}

int compare_symbols(const struct column *key, const struct subject *first, const struct subject *second)
{
	const struct frame *a = key_frame(key, first), *b = key_frame(key, second);
	// Without symbols, user addresses come before the kernel's, as they would by their size.
	if (!a->symbol || !b->symbol)
		return a->symbol ? -1 : b->symbol ? 1 : COMPARE(b->key.mode, a->key.mode);
	if (a->symbol == b->symbol)
		return 0;
	int order = strcmp(binary_symbol_name(a->key.binary, a->symbol), binary_symbol_name(b->key.binary, b->symbol));
	order = order ? order : COMPARE(a->key.inlined, b->key.inlined);
	order = order ? order : COMPARE(a->symbol->start, b->symbol->start);
	order = order ? order : COMPARE(a->symbol->end, b->symbol->end);
	return order ? order : compare_binaries(a->key.binary, b->key.binary);
}

void text_mode(struct text *out, uint64_t mode)
{
	static const char letters[PERF_RECORD_MISC_CPUMODE_MASK + 1] = {
		[PERF_RECORD_MISC_KERNEL] = 'k',
		[PERF_RECORD_MISC_USER] = '.',
		[PERF_RECORD_MISC_GUEST_KERNEL] = 'g',
		[PERF_RECORD_MISC_GUEST_USER] = 'u',
	};
	text_bytes(out, (char[]){ '[', letters[mode] ? letters[mode] : 'H', ']', ' ' }, 4);
}

static void text_symbol(struct text *out, const struct column *key, const struct subject *subject, bool with_offset)
{
	const struct frame *frame = key_frame(key, subject);
	text_mode(out, frame->key.mode);
	if (!frame->symbol) {
		text_address(out, key_value(key, subject).number, ADDRESS_DIGITS);
		return;
	}
	text_name(out, binary_symbol_name(frame->key.binary, frame->symbol), 0);
	if (with_offset) {
		text_put(out, "+0x");
		text_hex(out, frame_function_offset(frame), 0, ' ');
	}
	if (frame->key.inlined)
		text_put(out, INLINED_TAG);
}

void format_symbol(struct text *out, const struct column *key, const struct row *row, struct cell_style style)
{
	text_symbol(out, key, &row->subject, false);
}

void format_symbol_offset(struct text *out, const struct column *key, const struct row *row, struct cell_style style)
{
	text_symbol(out, key, &row->subject, true);
}

const struct column file_key = { "dso", "Shared Object", .of_frame = true, FILE_KEY };
const struct column symbol_key = { "symbol", "Symbol", .of_frame = true, SYMBOL_KEY };
const struct column symbol_offset_key = {
	"symoff", "Symbol Offset", .needs = { DETAIL_ADDRESS }, .of_frame = true, SYMBOL_OFFSET_KEY,
};

static struct key_value address_value(const struct column *key, const struct subject *subject)
{
	return (struct key_value){ subject->frame->key.address };
}

static void format_address(struct text *out, const struct column *key, const struct row *row, struct cell_style style)
{
	text_address(out, row->subject.frame->key.address, 0);
}

const struct column address_key = {
	"addr",
	"Address",
	.needs = { DETAIL_ADDRESS },
	.of_frame = true,
	.value = address_value,
	.format = format_address,
	.least_width = 18,
};

static struct key_value line_file_value(const struct column *key, const struct subject *subject)
{
	const struct source_line *line = frame_line(subject->frame);
	return (struct key_value){ 0, line ? (uintptr_t)line->file : 0 };
}

static void format_line_file(struct text *out, const struct column *key, const struct row *row, struct cell_style style)
{
	const struct source_line *line = frame_line(row->subject.frame);
	text_name(out, line ? line->file : "", 0);
}

const struct column line_file_key = {
	"srcfile",
	"Source File",
	.needs.source_lines = true,
	.of_frame = true,
	.value = line_file_value,
	.format = format_line_file,
};

/// Without a line, a frame is known by its place in its function or its binary.
static struct key_value line_value(const struct column *key, const struct subject *subject)
{
	const struct frame *frame = subject->frame;
	const struct source_line *line = frame_line(frame);
	if (line)
		return (struct key_value){ line->number, (uintptr_t)line->file };
	if (!frame->key.binary)
		return (struct key_value){ 0 };
	return (struct key_value){ frame->key.offset, frame->symbol ? (uintptr_t)frame->symbol
								    : (uintptr_t)binary_short_name(frame->key.binary) };
}

static int compare_lines(const struct column *key, const struct subject *a, const struct subject *b)
{
	if (frame_line(a->frame) || frame_line(b->frame))
		return key_compare_names(&line_file_key, a, b);
	return key_compare_names(a->frame->symbol || b->frame->symbol ? &symbol_key : &file_key, a, b);
}

static void format_line(struct text *out, const struct column *key, const struct row *row, struct cell_style style)
{
	text_line_cell(out, row->subject.frame);
}

const struct column line_key = {
	"srcline",
	"Source:Line",
	.needs = { DETAIL_ADDRESS, .source_lines = true },
	.of_frame = true,
	.value = line_value,
	.compare = compare_lines,
	.format = format_line,
};
