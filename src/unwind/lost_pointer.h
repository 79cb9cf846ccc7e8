// Finds x86-64's frame pointer where a sample lacks it, as one of a blocked thread that was read from outside does.
//
// The function's code tells how far above the stack pointer its frame record is. That is believed only if the return
// address in the record follows a call which can have led to the function.
//
// It fails for a frame that uses alloca, realigns the stack, is a signal handler's or is generated code.
#pragma once

#include "unwind/known_code.h"

/// Gives the frame its frame pointer if it can. ADDRESS is in the instruction at which the frame stands.
void frame_find_pointer(struct stack_frame *frame, const struct code_scene *code, uint64_t address);
