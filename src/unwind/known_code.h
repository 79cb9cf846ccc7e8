// What one thread has learnt of the code at addresses, which is slow to find out.
#pragma once

#include "base/set.h"
#include "binary/code/calls.h"
#include "machine/timeline.h"
#include "perfdata/sample.h"
#include "unwind/code_questions.h"
#include "unwind/frame.h"

enum {
	CODE_SLOT_BITS = 14,
	CODE_SLOTS = 1 << CODE_SLOT_BITS,
	CODE_SPANS = 64,
};

struct addresses {
	VECTOR_OF(uint64_t);
};

struct known_code {
	uint64_t address, view;
	const struct cfi_row *row;
	struct plain_step step;
	/// An enum code_kind.
	uint8_t kind;
};

/// What holds for a place in every process.
struct place_facts {
	struct known_place place;
	const struct cfi_row *row;
	/// An enum code_kind.
	uint8_t kind;
	/// The answers that every chain needs, + 1, or 0 until they are asked for.
	uint8_t call, begins_stack;
};

/// Each part forgets on a collision.
struct code_cache {
	struct known_code slots[CODE_SLOTS];
	/// What each slot's address led to. Any mapping makes a new view, and few of them move any code.
	struct known_place places[CODE_SLOTS];
	struct place_facts by_place[CODE_SLOTS / 2];
	struct viewed_span {
		uint64_t view;
		struct space_span span;
	} spans[CODE_SPANS];
};

/// A zeroed one is empty.
struct code_memory {
	struct code_cache *cache;
	SET(struct code_fact {
		struct {
			uint64_t question;
			struct known_place places[2];
		} key;
		uint64_t answer;
	}) facts;
};

void code_memory_release(struct code_memory *memory);

/// The code of one sample's process, at that moment.
struct code_scene {
	struct code_memory *memory;
	struct code_cache *cache;
	const struct sample_setting *setting;
	uint64_t view;
	uint16_t machine;
};

MUST_USE struct stint_error *code_scene_init(struct code_scene *scene, struct code_memory *memory,
					     const struct sample_setting *setting, uint16_t machine);

/// Where an address leads. It reads nothing of the file.
static inline struct known_place code_place_in_space(const struct code_scene *scene, uint64_t address)
{
	struct viewed_span *last = &scene->cache->spans[((address >> 21) + (scene->view >> 32)) % CODE_SPANS];
	if (last->view != scene->view || address < last->span.first || address > last->span.last)
		*last = (struct viewed_span){ scene->view,
					      space_find_span(scene->setting->space, address, scene->setting->moment) };
	return (struct known_place){ last->span.binary, address - last->span.bias };
}

static inline size_t code_slot_for(uint64_t word)
{
	return word * 0x9e3779b97f4a7c15ULL >> (64 - CODE_SLOT_BITS);
}

void code_look_up(const struct code_scene *scene, size_t slot, uint64_t address);

static inline size_t code_slot_of(const struct code_scene *scene, uint64_t address)
{
	size_t slot = code_slot_for(address);
	const struct known_code *known = &scene->cache->slots[slot];
	if (UNLIKELY(known->address != address || known->view != scene->view))
		code_look_up(scene, slot, address);
	return slot;
}

static inline struct known_code code_at(const struct code_scene *scene, uint64_t address)
{
	return scene->cache->slots[code_slot_of(scene, address)];
}

static inline struct known_place code_place_of(const struct code_scene *scene, uint64_t address)
{
	return scene->cache->places[code_slot_of(scene, address)];
}

/// Whether the instructions at ADDRESS can be read.
bool is_read_code(const struct code_scene *scene, uint64_t address);

/// Whether the two are in one function.
bool share_function(const struct code_scene *scene, uint64_t address, uint64_t other);

/// As binary_inferred_row(), binary_frame_bytes() and binary_call_leads_to().
const struct cfi_row *inferred_row(const struct code_scene *scene, uint64_t address, bool at_return);
MUST_USE bool frame_bytes_at(const struct code_scene *scene, uint64_t address, uint64_t *bytes);
enum call_link link_between(const struct code_scene *scene, uint64_t return_address, uint64_t callee);

/// As inferred_row(), from the copy of a generated function that its jitdump has.
const struct cfi_row *dumped_row(const struct code_scene *scene, uint64_t address, bool at_return);

enum call_kind call_before(const struct code_scene *scene, uint64_t return_address);
bool is_function_start(const struct code_scene *scene, uint64_t address);

/// Whether a return address is one that whoever made a fibre put at the bottom of its stack: no call ends there, and
/// the code has no way back. IS_TRUSTED says that it is no stray pointer, and then any function's start will do.
bool is_planted_return(const struct code_scene *scene, uint64_t return_address, bool is_trusted);

/// Whether nothing of the program's lies beyond a frame at ADDRESS: it is a root, `main`, or the C library's start of a
/// thread.
bool begins_stack(const struct code_scene *scene, uint64_t address);

/// A return address in the function at CALLER from a call to the one at CALLEE, or 0 if it makes none. If it makes
/// several, this is just after its start.
uint64_t return_from_call_to(const struct code_scene *scene, uint64_t caller, uint64_t callee);

/// The address of `main` if RETURN_ADDRESS is where the C library starts a program, and BESIDE is in that. Otherwise 0.
uint64_t main_called_before(const struct code_scene *scene, uint64_t return_address, uint64_t beside);

/// The function that the call before RETURN_ADDRESS entered on the way to CALLEE, or 0 if that cannot be told.
uint64_t function_called_before(const struct code_scene *scene, uint64_t return_address, uint64_t callee);

/// As binary_sets_pointer_after().
bool is_before_frame_record(const struct code_scene *scene, uint64_t address);

/// Whether the function at ADDRESS may pass its caller on to another.
bool may_jump_away(const struct code_scene *scene, uint64_t address);
