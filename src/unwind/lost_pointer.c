#include "unwind/lost_pointer.h"

#include "binary/prologue.h"

/// Of the place at ADDRESS, after those in HASH.
static uint64_t hash_place(uint64_t hash, const struct mapping *mapping, uint64_t address)
{
	return hash_mix(hash_mix(hash, (uintptr_t)mapping->binary), address - mapping->bias);
}

void frame_find_pointer(struct stack_frame *frame, uint64_t address, const struct sample_setting *setting,
			struct frame_memory *memory)
{
	const struct mapping *own = space_find(setting->space, address, setting->moment);
	uint64_t pointer, returned;
	if (!own || !frame_register(frame, X86_64_STACK_POINTER, &pointer))
		return;
	size_t known = memory->facts.count;
	uint64_t key = hash_place(0, own, address);
	struct remembered_frame *fact = SET_ADD(&memory->facts, key);
	if (fact && memory->facts.count > known)
		fact->holds = binary_frame_bytes(own->binary, address - own->bias, &fact->bytes);
	if (!fact || !fact->holds)
		return;
	pointer += fact->bytes;

	if (!frame_read(frame, pointer + sizeof(uint64_t), &returned))
		return;
	const struct mapping *caller = space_find(setting->space, returned - 1, setting->moment);
	known = memory->facts.count;
	fact = caller ? SET_ADD(&memory->facts, hash_place(key, caller, returned)) : NULL;
	if (fact && memory->facts.count > known)
		fact->holds =
			binary_call_leads_to(caller->binary, returned - caller->bias, own->binary, address - own->bias);
	if (fact && fact->holds) {
		frame->registers[X86_64_FRAME_POINTER] = pointer;
		frame->known |= BIT(X86_64_FRAME_POINTER);
	}
}
