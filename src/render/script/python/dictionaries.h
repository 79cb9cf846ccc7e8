// A sample as the dictionaries that perf gives to a script, with its keys in its order.
//
// What samples have in common goes once into a template. Each gets copies, which the script may change.
#pragma once

#include "base/set.h"
#include "binary/dwarf/source.h"
#include "render/script/python/pickle.h"
#include "render/script/script.h"

struct frame_template {
	struct frame_template_key {
		struct binary *binary;
		uint64_t address, offset, at_return;
	} key;
	/// Each function there has two slots: its frame, and that frame's `sym`.
	uint32_t slot, functions;
	bool is_named;
};

struct leaf_template {
	struct leaf_template_key {
		const struct symbol *symbol;
		struct binary *binary;
		uint64_t first, last, bias, event;
	} key;
	uint32_t slot;
};

struct event_template {
	uint32_t key, attr_slot, sample_slot;
};

/// Set the first two members, and zero the rest.
struct dictionaries {
	struct pickler *out;
	const struct script_options *options;
	SET(struct frame_template) frames;
	SET(struct leaf_template) leaves;
	SET(struct event_template) events;
	struct text scratch;
};

void dictionaries_release(struct dictionaries *known);

/// Between calls: bounds the memory that the templates take on both sides.
void dictionaries_forget_if_full(struct dictionaries *known);

/// The list of a sample's frames, which is also left in SLOT_SCRATCH.
MUST_USE struct stint_error *pickle_chain(struct dictionaries *known, struct walk *walk,
					  const struct observation *seen);

/// If it HAS_CHAIN already, that is taken from SLOT_SCRATCH.
MUST_USE struct stint_error *pickle_sample(struct dictionaries *known, struct walk *walk,
					   const struct observation *seen, const struct sample_extras *extras,
					   bool has_chain);

void pickle_comm(struct pickler *out, const struct observation *seen);
