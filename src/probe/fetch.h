// From a variable, its type and the steps that the user wrote, to what the kernel is told to fetch. It is the same work
// for DWARF and BTF, each of which gives a `struct type_reader`.
#pragma once

#include "probe/request.h"

/// Without its qualifiers and typedefs.
struct c_type {
	enum {
		/// void, or a function.
		TYPE_NOTHING,
		TYPE_NUMBER,
		TYPE_POINTER,
		TYPE_ARRAY,
		TYPE_RECORD,
	} kind;
	bool is_signed;
	/// 0 if it is not known.
	uint64_t size;
	/// Of an array, or 0 if that is open.
	uint64_t length;
	/// The reader's own: which type it is, and which of an array's dimensions.
	uintptr_t id;
	unsigned dimension;
};

struct c_member {
	/// NULL if its own members stand in its place.
	const char *name;
	struct c_type type;
	uint64_t bit_offset;
	/// 0 unless it is a bit field.
	unsigned bit_size;
};

struct c_members {
	VECTOR_OF(struct c_member);
};

struct type_reader {
	/// What a pointer points at, or an array holds.
	struct c_type (*element)(void *context, const struct c_type *type);
	/// False if there is no memory.
	bool (*members)(void *context, const struct c_type *type, struct c_members *members);
	void *context;
};

/// Where some bytes are, in the kernel's syntax.
struct whereabouts {
	enum {
		PLACE_NOWHERE,
		/// The text gives the bytes themselves: %di, \5.
		PLACE_VALUE,
		/// The text gives an address, to which `offset` is added.
		PLACE_MEMORY,
		/// At `offset` from the kernel's symbol in the text or, without one, as a uprobe counts in its file.
		PLACE_STATIC,
	} kind;
	const char *text;
	int64_t offset;
	/// How many bytes of the variable it has, or 0 for all the rest.
	uint64_t size;
};

enum {
	MOST_PIECES = 8
};

struct variable {
	const char *name, *type_name;
	struct c_type type;
	struct whereabouts pieces[MOST_PIECES];
	bool is_parameter, is_global;
};

/// The inner scopes come last.
struct variables {
	VECTOR_OF(struct variable);
	struct type_reader types;
};

/// An argument as the kernel takes it: NAME=VALUE:TYPE. The name and the type may be NULL.
struct fetch {
	const char *name, *value, *type;
};

bool variable_is_anywhere(const struct variable *variable);

/// NULL if there is none.
const struct variable *variables_find(const struct variables *variables, const char *name);

/// Fails with STINT_ERROR_UNSUPPORTED if the value cannot be had at this place, though it may be at another.
MUST_USE struct stint_error *fetch_variable(const struct type_reader *types, const struct variable *variable,
					    const struct probe_argument *argument, struct arena *arena,
					    struct fetch *fetch);

/// What gives the bytes at a place. NULL if there is no memory.
const char *place_text(struct arena *arena, const struct whereabouts *place, bool is_user_memory);
