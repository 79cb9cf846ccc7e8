#include "unwind/known_code.h"

#include "base/pages.h"
#include "binary/cfi/cfi_file.h"
#include "binary/code/prologue.h"
#include "binary/jit/jit_live.h"

#include <elf.h>

enum {
	MOST_FACTS = 1 << 18
};

enum question {
	ASK_ROW,
	ASK_ROW_AT_RETURN,
	ASK_FRAME_BYTES,
	ASK_CALL_TARGET,
	ASK_LINK,
	ASK_NEVER_RETURNS,
	ASK_STARTS_THREADS,
	ASK_MAIN,
	ASK_RETURN,
	ASK_JUMPS_AWAY,
	ASK_SETS_POINTER,
};

#define NO_OFFSET UINT64_MAX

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
		uint16_t machine = scene->machine == ANY_MACHINE ? binary_cfi_machine(place.binary) : scene->machine;
		facts->kind = binary_cfi_at(place.binary, machine, place.offset, &facts->row);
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

static bool is_first_frame(struct known_place place, const struct cfi_row *row)
{
	if (!row && binary_call_before(place.binary, place.offset + 1).kind != CALL_NONE)
		row = binary_inferred_row(place.binary, place.offset, true);
	const struct symbol *symbol = binary_symbol_at(place.binary, place.offset);
	return (row && row->is_root) || (symbol && !strcmp(symbol->raw_name, "main")) ||
	       binary_starts_threads_at(place.binary, place.offset);
}

static uint64_t find_out(enum question question, struct known_place place, struct known_place other)
{
	uint64_t bytes, offset = 0;
	const struct symbol *symbol;
	size_t calls;
	switch (question) {
	case ASK_ROW:
	case ASK_ROW_AT_RETURN:
		return (uintptr_t)binary_inferred_row(place.binary, place.offset, question == ASK_ROW_AT_RETURN);
	case ASK_FRAME_BYTES:
		return binary_frame_bytes(place.binary, place.offset, &bytes) ? bytes : NO_OFFSET;
	case ASK_CALL_TARGET:
		return binary_call_before(place.binary, place.offset + 1).target;
	case ASK_LINK:
		return binary_call_leads_to(place.binary, place.offset + 1, other.binary, other.offset);
	case ASK_NEVER_RETURNS:
		return binary_never_returns_from(place.binary, place.offset);
	case ASK_STARTS_THREADS:
		return binary_starts_threads_at(place.binary, place.offset);
	case ASK_MAIN:
		return (symbol = binary_main(place.binary)) ? symbol->start : NO_OFFSET;
	case ASK_RETURN:
		calls = binary_calls_between(place.binary, place.offset, other.binary, other.offset, &offset);
		return !calls ? NO_OFFSET : calls == 1 ? offset : place.offset + 1;
	case ASK_SETS_POINTER:
		return binary_sets_pointer_after(place.binary, place.offset);
	case ASK_JUMPS_AWAY:
		return binary_may_jump_away(place.binary, place.offset);
	}
	return 0;
}

/// The places have binaries, but for OTHER in a question about one.
static uint64_t ask_of(const struct code_scene *scene, enum question question, struct known_place place,
		       struct known_place other)
{
	__auto_type facts = &scene->memory->facts;
	if (facts->count == MOST_FACTS)
		SET_CLEAR(facts);
	size_t known = facts->count;
	struct code_fact *fact = SET_ADD(facts, { question, { place, other } });
	if (fact && facts->count == known)
		return fact->answer;
	uint64_t answer = find_out(question, place, other);
	if (fact)
		fact->answer = answer;
	return answer;
}

/// ADDRESS is in code that can be read.
static uint64_t ask(const struct code_scene *scene, enum question question, uint64_t address)
{
	return ask_of(scene, question, code_place_of(scene, address), (struct known_place){ 0 });
}

bool is_read_code(const struct code_scene *scene, uint64_t address)
{
	if (UNLIKELY(scene->machine == EM_386))
		return false;
	enum code_kind kind = code_at(scene, address).kind;
	return kind == CODE_UNDESCRIBED ? binary_cfi_machine(code_place_of(scene, address).binary) != EM_NONE
					: kind != CODE_NONE && kind != CODE_UNKNOWN && kind != CODE_DUMPED;
}

/// So that what is asked about a function is asked once. The place stays as it is if no function is known there.
static struct known_place function_at(const struct code_scene *scene, uint64_t address)
{
	struct known_place place = code_place_of(scene, address);
	uint64_t start, end;
	if (place.binary && binary_function_around(place.binary, place.offset, &start, &end))
		place.offset = start;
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
	uint64_t start, end;
	return place.binary && binary_function_around(place.binary, place.offset, &start, &end) &&
	       start == place.offset;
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
	return is_read_code(scene, address) && (*bytes = ask(scene, ASK_FRAME_BYTES, address)) != NO_OFFSET;
}

enum call_kind call_before(const struct code_scene *scene, uint64_t return_address)
{
	if (code_at(scene, return_address - 1).kind == CODE_NONE)
		return CALL_NONE;
	if (!is_read_code(scene, return_address - 1))
		return CALL_UNREAD;
	struct place_facts *facts = facts_of(scene, code_place_of(scene, return_address - 1));
	if (!facts->call)
		facts->call = 1 + binary_call_before(facts->place.binary, facts->place.offset + 1).kind;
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
		facts->begins_stack = 1 + is_first_frame(facts->place, facts->row);
	return facts->begins_stack - 1;
}

/// The address of OFFSET in the file that has ADDRESS, or 0 for no offset.
static uint64_t address_beside(const struct code_scene *scene, uint64_t address, uint64_t offset)
{
	return offset == NO_OFFSET ? 0 : address - code_place_of(scene, address).offset + offset;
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
