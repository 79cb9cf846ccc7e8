#include "unwind/lost_pointer.h"

void frame_find_pointer(struct stack_frame *frame, const struct code_scene *code, uint64_t address)
{
	uint64_t stack, bytes, returned;
	if (frame_register(frame, X86_64_STACK_POINTER, &stack) && frame_bytes_at(code, address, &bytes) &&
	    frame_read(frame, stack + bytes + sizeof(uint64_t), &returned) && is_read_code(code, returned - 1) &&
	    link_between(code, returned, address) != LINK_NONE) {
		frame->registers[X86_64_FRAME_POINTER] = stack + bytes;
		frame->known |= BIT(X86_64_FRAME_POINTER);
	}
}
