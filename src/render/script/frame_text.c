#include "render/script/frame_text.h"

#include "base/digits.h"
#include "profile/source_text.h"
#include "render/script/script_fields.h"

_Static_assert((int)FRAME_AT_RETURN < (int)FIELD_IP, "a frame's own flags lie below its fields");

/// As in perf, an inlined function has the offset in the real one.
ALWAYS_INLINE void text_function(struct text *out, const struct place *place, const struct symbol *symbol,
				 const struct symbol *inlined, unsigned fields)
{
	if (!symbol) {
		text_put(out, UNKNOWN_NAME);
		return;
	}
	text_name(out, binary_symbol_name(place->binary, inlined ? inlined : symbol), 0);
	char *at = text_room(out, strlen("+0x") + MOST_HEX_DIGITS + DIGITS_SLACK);
	if (at && fields & FIELD_SYMBOL_OFFSET && !is_mark(place->address))
		text_end_at(out, put_hex(mempcpy(at, "+0x", strlen("+0x")), place->offset - symbol->start, 0, ' '));
}

void text_place_symbol(struct text *out, const struct place *place, unsigned fields)
{
	text_function(out, place, place_symbol(place), NULL, fields);
}

void text_place_file(struct text *out, const struct place *place, unsigned fields)
{
	if (!(fields & FIELD_FILE))
		return;
	text_put(out, " (");
	const struct binary_identity *identity = place->binary ? binary_identity(place->binary) : NULL;
	// Flame-graph tools trip on a space in the file, which the names of some marks have.
	bool unnamed = !identity || (identity->kind == BINARY_MARK && strchr(identity->path, ' '));
	// perf shows the path of a module only if the recording has a build id for it.
	bool is_short = identity && identity->kind == BINARY_MODULE && !identity->build_id.size;
	text_name(out, unnamed ? UNKNOWN_NAME : is_short ? binary_short_name(place->binary) : identity->path, 0);
	if (identity && (identity->kind == BINARY_FILE || identity->kind == BINARY_VDSO) &&
	    fields & FIELD_FILE_OFFSET) {
		text_put(out, "+0x");
		text_hex(out, place->offset, 0, ' ');
	}
	text_char(out, ')');
}

static void text_line_below(struct text *out, const struct place *place, const struct source_frame *source)
{
	if (!place->binary)
		return;
	text_put(out, "\n  ");
	text_source_line(out, source ? source->line : NULL, place->binary, place->offset);
}

static const struct source_frame *source_of(const struct place *place, unsigned fields)
{
	if (!(fields & FRAME_SOURCE) || !place->binary || !binary_has_source(place->binary))
		return NULL;
	return binary_source_at(place->binary, place_symbol(place), place->offset, fields & FRAME_AT_RETURN,
				fields & FRAME_SOURCE);
}

void text_place_line(struct text *out, const struct place *place, unsigned source)
{
	text_line_below(out, place, source_of(place, source));
}

void text_chain_frame(struct text *out, const struct place *place, const struct symbol *symbol, unsigned fields)
{
	for (const struct source_frame *source = source_of(place, fields);; source = source->caller) {
		const struct symbol *inlined = source ? source->inlined : NULL;
		text_char(out, '\t');
		text_hex(out, place->address, 16, ' ');
		if (fields & FIELD_SYMBOL) {
			text_char(out, ' ');
			text_function(out, place, symbol, inlined, fields);
		}
		if (!inlined)
			text_place_file(out, place, fields);
		if (fields & SOURCE_LINES)
			text_line_below(out, place, source);
		if (!inlined)
			break;
		text_put(out, INLINED_TAG "\n");
	}
	text_char(out, '\n');
}

static inline void text_known_file(struct text *out, struct file_texts *files, const struct place *place)
{
	struct file_text *known = &files->slots[hash_mix(0, (uintptr_t)place->binary) % FILE_TEXT_SLOTS];
	if (UNLIKELY(known->binary != place->binary || !known->text.count)) {
		known->binary = place->binary;
		known->text.count = 0;
		text_place_file(&known->text, place, FIELD_FILE);
		text_pad(&known->text);
	}
	text_padded(out, &known->text);
}

void text_plain_frame(struct text *out, struct file_texts *files, const struct place *place,
		      const struct symbol *symbol, unsigned fields)
{
	char *at = text_room(out, 1 + MOST_HEX_DIGITS + DIGITS_SLACK);
	if (!at)
		return;
	at = put_hex(at, place->address, MOST_HEX_DIGITS, ' ');
	*at = ' ';
	text_end_at(out, at + !!(fields & FIELD_SYMBOL));
	if (fields & FIELD_SYMBOL)
		text_function(out, place, symbol, NULL, fields);
	if ((fields & (FIELD_FILE | FIELD_FILE_OFFSET)) == FIELD_FILE)
		text_known_file(out, files, place);
	else
		text_place_file(out, place, fields);
}

void file_texts_release(struct file_texts *files)
{
	for (size_t i = 0; i < FILE_TEXT_SLOTS; i++)
		text_release(&files->slots[i].text);
}
