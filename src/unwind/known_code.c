#include "unwind/known_code.h"

#include "base/pages.h"
#include "binary/cfi/cfi_file.h"
#include "binary/jit/jit_live.h"

#include <elf.h>

enum {
	MOST_FACTS = 1 << 18
};

void code_memory_release(struct code_memory *memory)
{
	free(TAKE(memory->cache));
	SET_RELEASE(&memory->facts);
}

struct stint_error *code_scene_init(struct code_scene *scene, struct code_memory *memory,
				    const struct sample_setting *setting, uint16_t machine)
{
	if (UNLIKELY(!memory->cache))
		TRY_ALLOC(memory->cache = cache_alloc(sizeof(*memory->cache)));
	*scene = (struct code_scene){ memory, memory->cache, setting, space_view(setting->space, setting->moment),
				      machine };
	return NULL;
}

/// PLACE has a binary.
static struct place_facts *facts_of(const struct code_scene *scene, struct known_place place)
{
	struct place_facts *facts = &scene->cache->by_place[code_slot_for(place.offset + (uintptr_t)place.binary) / 2];
	if (facts->place.binary != place.binary || facts->place.offset != place.offset) {
		*facts = (struct place_facts){ place };
		uint16_t machine = scene->machine == ANY_MACHINE ? code_machine_of(place.binary) : scene->machine;
		struct code_answer answer = code_answer_to(ASK_TABLE, place, (struct known_place){ NULL, machine });
		facts->kind = answer.number;
		facts->row = answer.row;
	}
	return facts;
}

void code_look_up(const struct code_scene *scene, size_t slot, uint64_t address)
{
	struct known_code *known = &scene->cache->slots[slot];
	struct known_place *last = &scene->cache->places[slot], place = code_place_in_space(scene, address);
	if (last->binary != place.binary || last->offset != place.offset) {
		*last = place;
		*known = (struct known_code){ 0 };
		if (place.binary) {
			const struct place_facts *facts = facts_of(scene, place);
			known->kind = facts->kind;
			known->row = facts->row;
		}
		if (known->row)
			known->step = plain_step_of(known->row);
	}
	known->address = address;
	known->view = scene->view;
}

/// The places have binaries, but for OTHER in a question about one.
static uint64_t ask_of(const struct code_scene *scene, enum code_asked question, struct known_place place,
		       struct known_place other)
{
	__auto_type facts = &scene->memory->facts;
	if (facts->count == MOST_FACTS)
		SET_CLEAR(facts);
	size_t known = facts->count;
	struct code_fact *fact = SET_ADD(facts, { question, { place, other } });
	if (fact && facts->count == known)
		return fact->answer;
	struct code_answer found = code_answer_to(question, place, other);
	uint64_t answer = question == ASK_ROW || question == ASK_ROW_AT_RETURN ? (uintptr_t)found.row : found.number;
	if (fact)
		fact->answer = answer;
	return answer;
}

/// ADDRESS is in code that can be read.
static uint64_t ask(const struct code_scene *scene, enum code_asked question, uint64_t address)
{
	return ask_of(scene, question, code_place_of(scene, address), (struct known_place){ 0 });
}

bool is_read_code(const struct code_scene *scene, uint64_t address)
{
	if (UNLIKELY(scene->machine == EM_386))
		return false;
	enum code_kind kind = code_at(scene, address).kind;
	return kind == CODE_UNDESCRIBED ? code_machine_of(code_place_of(scene, address).binary) != EM_NONE
					: kind != CODE_NONE && kind != CODE_UNKNOWN && kind != CODE_DUMPED;
}

/// So that what is asked about a function is asked once. The place stays as it is if no function is known there.
static struct known_place function_at(const struct code_scene *scene, uint64_t address)
{
	struct known_place place = code_place_of(scene, address);
	uint64_t start = place.binary ? code_number_for(ASK_FUNCTION, place) : NO_CODE_OFFSET;
	place.offset = start == NO_CODE_OFFSET ? place.offset : start;
	return place;
}

bool share_function(const struct code_scene *scene, uint64_t address, uint64_t other)
{
	struct known_place first = function_at(scene, address), second = function_at(scene, other);
	return first.binary == second.binary && first.offset == second.offset;
}

bool is_function_start(const struct code_scene *scene, uint64_t address)
{
	struct known_place place = code_place_of(scene, address);
	return place.binary && code_number_for(ASK_FUNCTION, place) == place.offset;
}

const struct cfi_row *inferred_row(const struct code_scene *scene, uint64_t address, bool at_return)
{
	uintptr_t row = is_read_code(scene, address) ? ask(scene, at_return ? ASK_ROW_AT_RETURN : ASK_ROW, address) : 0;
	return (const struct cfi_row *)row;
}

const struct cfi_row *dumped_row(const struct code_scene *scene, uint64_t address, bool at_return)
{
	struct binary *binary = code_place_of(scene, address).binary;
	bool can_read = binary && binary_is_jit_dump(binary) && binary_code_machine(binary) == scene->machine;
	uintptr_t row = can_read ? ask(scene, at_return ? ASK_ROW_AT_RETURN : ASK_ROW, address) : 0;
	return (const struct cfi_row *)row;
}

bool frame_bytes_at(const struct code_scene *scene, uint64_t address, uint64_t *bytes)
{
	return is_read_code(scene, address) && (*bytes = ask(scene, ASK_FRAME_BYTES, address)) != NO_CODE_OFFSET;
}

enum call_kind call_before(const struct code_scene *scene, uint64_t return_address)
{
	if (code_at(scene, return_address - 1).kind == CODE_NONE)
		return CALL_NONE;
	if (!is_read_code(scene, return_address - 1))
		return CALL_UNREAD;
	struct place_facts *facts = facts_of(scene, code_place_of(scene, return_address - 1));
	if (!facts->call)
		facts->call = 1 + code_number_for(ASK_CALL_KIND, facts->place);
	return facts->call - 1;
}

enum call_link link_between(const struct code_scene *scene, uint64_t return_address, uint64_t callee)
{
	enum call_kind kind = call_before(scene, return_address);
	struct known_place function = kind == CALL_DIRECT ? function_at(scene, callee) : (struct known_place){ 0 };
	if (!function.binary)
		return kind == CALL_NONE ? LINK_NONE : LINK_POSSIBLE;
	return ask_of(scene, ASK_LINK, code_place_of(scene, return_address - 1), function);
}

bool is_planted_return(const struct code_scene *scene, uint64_t return_address, bool is_trusted)
{
	if (!is_read_code(scene, return_address) || call_before(scene, return_address) != CALL_NONE)
		return false;
	return (is_trusted && is_function_start(scene, return_address)) ||
	       ask(scene, ASK_NEVER_RETURNS, return_address);
}

bool begins_stack(const struct code_scene *scene, uint64_t address)
{
	if (!is_read_code(scene, address))
		return false;
	struct place_facts *facts = facts_of(scene, code_place_of(scene, address));
	if (!facts->begins_stack)
		facts->begins_stack = 1 + !!code_answer_to(ASK_BEGINS_STACK, facts->place,
							   (struct known_place){ NULL, scene->machine })
						    .number;
	return facts->begins_stack - 1;
}

/// The address of OFFSET in the file that has ADDRESS, or 0 for no offset.
static uint64_t address_beside(const struct code_scene *scene, uint64_t address, uint64_t offset)
{
	return offset == NO_CODE_OFFSET ? 0 : address - code_place_of(scene, address).offset + offset;
}

uint64_t return_from_call_to(const struct code_scene *scene, uint64_t caller, uint64_t callee)
{
	if (!is_read_code(scene, caller) || !is_read_code(scene, callee))
		return 0;
	return address_beside(scene, caller,
			      ask_of(scene, ASK_RETURN, function_at(scene, caller), function_at(scene, callee)));
}

uint64_t main_called_before(const struct code_scene *scene, uint64_t return_address, uint64_t beside)
{
	const struct sample *sample = scene->setting->sample;
	if (sample->pid != sample->tid || call_before(scene, return_address) != CALL_INDIRECT ||
	    !is_read_code(scene, beside) || !ask(scene, ASK_STARTS_THREADS, return_address - 1))
		return 0;
	struct known_place file = { code_place_of(scene, beside).binary };
	return address_beside(scene, beside, ask_of(scene, ASK_MAIN, file, (struct known_place){ 0 }));
}

uint64_t function_called_before(const struct code_scene *scene, uint64_t return_address, uint64_t callee)
{
	if (call_before(scene, return_address) == CALL_DIRECT)
		return address_beside(scene, return_address - 1, ask(scene, ASK_CALL_TARGET, return_address - 1));
	uint64_t entered = main_called_before(scene, return_address, callee);
	// The library also calls constructors.
	return entered && return_from_call_to(scene, entered, callee) ? entered : 0;
}

bool is_before_frame_record(const struct code_scene *scene, uint64_t address)
{
	return is_read_code(scene, address) && ask(scene, ASK_SETS_POINTER, address);
}

bool may_jump_away(const struct code_scene *scene, uint64_t address)
{
	return !is_read_code(scene, address) || ask(scene, ASK_JUMPS_AWAY, address);
}
