// A precise sample has the address of its event, with the stack of an interrupt that came some instructions later.
// By then the function may have moved the stack pointer, called another or returned.
#pragma once

#include "unwind/known_code.h"

/// CHAIN has such a sample's user frames from LEAF on, which ended in END, and room for one more. Makes them the stack
/// of the event, or leaves those that the code bears out, and tells how they end now.
enum stack_end allow_for_skid(const struct code_scene *code, enum stack_end end, size_t leaf, struct addresses *chain);
