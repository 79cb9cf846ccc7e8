#include "probe/fetch.h"

#include "base/spelling.h"
#include "base/text.h"
#include "base/words.h"

#include <inttypes.h>

enum {
	/// Of members without names. Damaged types may hold themselves.
	MOST_INNER_RECORDS = 1000,
	WORD_BYTES = 8,
};

/// How far the steps have come.
struct trail {
	const struct type_reader *types;
	const struct probe_argument *argument;
	struct arena *arena;
	/// The variable's, until a pointer is followed.
	struct whereabouts pieces[MOST_PIECES];
	uint64_t offset;
	struct c_type type;
	unsigned bit_offset, bit_size;
	const char *name;
};

bool variable_is_anywhere(const struct variable *variable)
{
	for (size_t i = 0; i < MOST_PIECES; i++)
		if (variable->pieces[i].kind)
			return true;
	return false;
}

const struct variable *variables_find(const struct variables *variables, const char *name)
{
	const struct variable *found = NULL;
	FOR_EACH(variable, variables)
		if (!strcmp(variable->name, name))
			found = variable;
	return found;
}

const char *place_text(struct arena *arena, const struct whereabouts *place, bool is_user_memory)
{
	if (place->kind == PLACE_VALUE)
		return place->text;
	if (place->kind == PLACE_STATIC)
		return place->text ? arena_format(arena, "@%s%+" PRId64, place->text, place->offset)
				   : arena_format(arena, "@+0x%" PRIx64, (uint64_t)place->offset);
	uint64_t distance = place->offset < 0 ? -(uint64_t)place->offset : (uint64_t)place->offset;
	return arena_format(arena, "%c%s%" PRIu64 "(%s)", place->offset < 0 ? '-' : '+', is_user_memory ? "u" : "",
			    distance, place->text);
}

static struct stint_error *out_of_reach(const struct trail *trail)
{
	return error_cure(error_new(STINT_ERROR_UNSUPPORTED,
				    "the compiler keeps %s nowhere that a probe can read at this place", trail->name),
			  "--vars shows what can be read. Try another line, or build with -Og.");
}

/// The piece that has the trail's bytes. Of a value, the offset then says how far up in it they are.
static struct stint_error *settle(const struct trail *trail, struct whereabouts *place)
{
	uint64_t offset = trail->offset;
	const struct whereabouts *piece = trail->pieces;
	for (; piece < trail->pieces + MOST_PIECES - 1 && piece->size && offset >= piece->size; piece++)
		offset -= piece->size;
	uint64_t room = piece->size ?: piece->kind == PLACE_VALUE ? WORD_BYTES : 0;
	if (!piece->kind || (room && (offset >= room || MIN(trail->type.size, WORD_BYTES) > room - offset)))
		return out_of_reach(trail);
	*place = *piece;
	place->offset = (int64_t)((uint64_t)place->offset + offset);
	return NULL;
}

static struct stint_error *follow_pointer(struct trail *trail)
{
	struct whereabouts pointer = { 0 };
	TRY(settle(trail, &pointer));
	if (pointer.kind == PLACE_VALUE && pointer.offset)
		return out_of_reach(trail);
	trail->pieces[0] = (struct whereabouts){ PLACE_MEMORY,
						 place_text(trail->arena, &pointer, trail->argument->is_user_memory) };
	TRY_ALLOC(trail->pieces[0].text);
	trail->offset = 0;
	trail->type = trail->types->element(trail->types->context, &trail->type);
	return NULL;
}

/// With those of the members that have no name, after the others.
static struct stint_error *list_members(const struct trail *trail, struct c_members *members)
{
	const struct type_reader *types = trail->types;
	TRY_ALLOC(types->members(types->context, &trail->type, members));
	for (size_t i = 0, opened = 0; i < members->count && opened < MOST_INNER_RECORDS; i++) {
		struct c_member outer = members->items[i];
		if (outer.name || outer.type.kind != TYPE_RECORD)
			continue;
		size_t first = members->count;
		TRY_ALLOC(types->members(types->context, &outer.type, members));
		for (opened++; first < members->count; first++)
			members->items[first].bit_offset += outer.bit_offset;
	}
	return NULL;
}

static struct stint_error *take_member(struct trail *trail, const char *name)
{
	AUTO_VECTOR struct c_members members = { 0 };
	SCOPED(near_names) near = { .typed = name };
	SCOPED(text) all = { 0 };
	TRY(list_members(trail, &members));
	FOR_EACH(member, &members) {
		if (!member->name)
			continue;
		if (strcmp(member->name, name) != 0) {
			near_names_offer(&near, member->name);
			text_format(&all, "%s%s", all.count ? ", " : "It has ", member->name);
			continue;
		}
		uint64_t unit = member->bit_size ? MIN(MAX(member->type.size, 1), WORD_BYTES) * 8 : 8;
		// In a packed record, a bit field may lie across its type's bounds.
		uint64_t start = member->bit_offset / unit * unit;
		trail->type = member->type;
		if (member->bit_offset - start + member->bit_size > unit) {
			start = member->bit_offset / 8 * 8;
			trail->type.size = WORD_BYTES;
		}
		trail->offset += start / 8;
		trail->bit_offset = (unsigned)(member->bit_offset - start);
		trail->bit_size = member->bit_size;
		trail->name = name;
		return NULL;
	}
	text_put(&all, all.count ? "." : "Its type is only declared here, and has no members.");
	return near_names_cure(&near, error_new(STINT_ERROR_NOT_FOUND, "%s has no member %s", trail->name, name),
			       text_string(&all));
}

static struct stint_error *take_index(struct trail *trail, int32_t index)
{
	struct c_type outer = trail->type;
	if (outer.kind == TYPE_POINTER)
		TRY(follow_pointer(trail));
	else if (outer.kind == TYPE_ARRAY)
		trail->type = trail->types->element(trail->types->context, &outer);
	else
		return error_new(STINT_ERROR_USAGE, "%s is neither an array nor a pointer", trail->name);
	// An array of one may stand for an open one at a record's end.
	if (outer.kind == TYPE_ARRAY && (index < 0 || (outer.length > 1 && (uint64_t)index >= outer.length)))
		return error_new(STINT_ERROR_USAGE, "%s has %" PRIu64 " elements, so none has the index %d",
				 trail->name, outer.length, index);
	if (!trail->type.size)
		return error_new(STINT_ERROR_USAGE, "the elements of %s have no known size", trail->name);
	trail->offset += (uint64_t)index * trail->type.size;
	return NULL;
}

static struct stint_error *take_step(struct trail *trail, const struct argument_step *step)
{
	if (step->kind == STEP_INDEX)
		return take_index(trail, step->index);
	bool is_pointer = trail->type.kind == TYPE_POINTER;
	if (is_pointer)
		TRY(follow_pointer(trail));
	if (trail->type.kind != TYPE_RECORD)
		return error_new(STINT_ERROR_USAGE, "%s has no members: it is no struct, nor points at one",
				 trail->name);
	if (is_pointer != (step->kind == STEP_ARROW))
		return error_cure(
			error_new(STINT_ERROR_USAGE, "%s is %s pointer", trail->name, is_pointer ? "a" : "no"),
			"Did you mean %s%s%s?", trail->name, is_pointer ? "->" : ".", step->member);
	return take_member(trail, step->member);
}

static struct stint_error *reach_string(struct trail *trail, struct whereabouts *place)
{
	struct c_type type = trail->type, letter = { 0 };
	if (type.kind == TYPE_POINTER || type.kind == TYPE_ARRAY)
		letter = trail->types->element(trail->types->context, &type);
	bool is_bytes = letter.kind == TYPE_NUMBER ? letter.size == 1 : type.kind == TYPE_POINTER && !letter.kind;
	if (!is_bytes)
		return error_new(STINT_ERROR_USAGE, "%s is no string: it is neither a char * nor an array of char",
				 trail->name);
	if (type.kind == TYPE_POINTER)
		TRY(follow_pointer(trail));
	TRY(settle(trail, place));
	return place->kind == PLACE_VALUE ? out_of_reach(trail) : NULL;
}

/// WANTED is what the user wrote, or NULL. The result stays NULL where the kernel's default is to hold.
static struct stint_error *choose_type(const struct trail *trail, const struct whereabouts *place, const char *wanted,
				       const char **type)
{
	uint64_t size = trail->type.size, shift = place->kind == PLACE_VALUE ? (uint64_t)place->offset * 8 : 0;
	bool is_whole = wanted && wanted[1];
	// The kernel extends no sign of a part of a register.
	if (shift && (wanted || trail->type.is_signed))
		return out_of_reach(trail);
	if (trail->bit_size && wanted && *wanted != 'b')
		return error_new(STINT_ERROR_USAGE, "%s is a bit field, and takes no other type", trail->name);
	if (is_whole || (trail->type.kind == TYPE_ARRAY && !wanted)) {
		*type = wanted;
		return NULL;
	}
	if (!size || size > WORD_BYTES || size & (size - 1))
		return error_cure(error_new(STINT_ERROR_LIMIT,
					    "%s has %" PRIu64 " bytes, and a probe reads 1, 2, 4 or 8", trail->name,
					    size),
				  "Name one of its members, or give a type, as in :x64.");
	if (trail->bit_size || shift)
		*type = arena_format(trail->arena, "b%" PRIu64 "@%" PRIu64 "/%" PRIu64, trail->bit_size ?: size * 8,
				     trail->bit_offset + shift, (shift ? WORD_BYTES : size) * 8);
	else
		*type = arena_format(trail->arena, "%c%" PRIu64,
				     wanted		     ? *wanted
				     : trail->type.is_signed ? 's'
							     : 'x',
				     size * 8);
	return *type ? NULL : error_no_memory();
}

struct stint_error *fetch_variable(const struct type_reader *types, const struct variable *variable,
				   const struct probe_argument *argument, struct arena *arena, struct fetch *fetch)
{
	struct trail trail = { types, argument, arena, .type = variable->type, .name = variable->name };
	memcpy(trail.pieces, variable->pieces, sizeof(trail.pieces));
	for (size_t i = 0; i < argument->step_count; i++)
		TRY(take_step(&trail, &argument->steps[i]));
	struct whereabouts place = { 0 };
	bool is_string = argument->type && ends_with(argument->type, "string");
	TRY(is_string ? reach_string(&trail, &place) : settle(&trail, &place));
	TRY(choose_type(&trail, &place, argument->type, &fetch->type));
	TRY_ALLOC(fetch->value = place_text(arena, &place, argument->is_user_memory));

	// perf names a bare variable with its type, and so do the scripts that read its events.
	const char *name = argument->name ?: trail.name + (*trail.name == '$');
	if (!argument->name && !argument->step_count && argument->type)
		TRY_ALLOC(name = arena_format(arena, "%s_%s", name, argument->type));
	TRY_ALLOC(fetch->name = probe_name_of(arena, name, LONGEST_ARGUMENT_NAME));
	return NULL;
}
