#include "render/frame_text.h"

#include "render/script_fields.h"
#include "render/source_text.h"

/// As in perf, an inlined function has the offset in the real one.
static void text_function(struct text *out, const struct place *place, const struct symbol *symbol,
			  const struct symbol *inlined, unsigned fields)
{
	text_name(out, symbol ? binary_symbol_name(place->binary, inlined ? inlined : symbol) : UNKNOWN_NAME, 0);
	if (symbol && fields & FIELD_SYMBOL_OFFSET && !is_mark(place->address)) {
		text_put(out, "+0x");
		text_hex(out, place->offset - symbol->start, 0, ' ');
	}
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

/// SYMBOL is the place's, if the fields show it.
static void text_frames_at(struct text *out, const struct place *place, const struct symbol *symbol, unsigned fields)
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

/// The store never grows while a slot points into it.
static char *store_room(struct frame_texts *texts, size_t length)
{
	struct text *store = &texts->store;
	if (store->capacity - store->count > length + FRAME_TEXT_SLACK)
		return store->items + store->count;
	if (store->count)
		memset(texts->slots, 0, sizeof(texts->slots));
	store->count = 0;
	return text_room(store, MAX(length + FRAME_TEXT_SLACK, FRAME_TEXT_STORE));
}

const struct frame_text *frame_text_make(struct frame_texts *texts, struct frame_text *slot, const struct space *space,
					 moment_t moment, uint64_t address, unsigned fields)
{
	struct place place = place_in(space, address, moment);
	if (slot->address == address && slot->binary == place.binary && slot->offset == place.offset &&
	    slot->fields == fields && slot->text) {
		slot->view = space_view(space, moment);
		return slot;
	}
	struct text *line = &texts->scratch;
	line->count = 0;
	const struct symbol *symbol = fields & FIELD_SYMBOL ? place_symbol(&place) : NULL;
	text_frames_at(line, &place, symbol, fields);
	char *room = line->failed ? NULL : store_room(texts, line->count);
	if (!room)
		return NULL;
	texts->store.count += line->count;
	if (slot == frame_text_slot(texts, fields & FRAME_AT_RETURN, address) && slot->address != address)
		slot[1] = slot[0];
	*slot = (struct frame_text){
		.address = address,
		.view = space_view(space, moment),
		.text = memcpy(room, line->items, line->count),
		.binary = place.binary,
		.offset = place.offset,
		.length = line->count,
		.fields = fields,
		.named = !!symbol,
	};
	return slot;
}

void frame_texts_release(struct frame_texts *texts)
{
	text_release(&texts->store);
	text_release(&texts->scratch);
}
