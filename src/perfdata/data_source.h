// The parts of a sample's data_src word, in perf's words.
#pragma once

#include "base/text.h"

void text_operation(struct text *out, uint64_t source);
void text_memory_level(struct text *out, uint64_t source);
void text_snoop(struct text *out, uint64_t source);
void text_tlb(struct text *out, uint64_t source);
void text_locked(struct text *out, uint64_t source);
void text_blocked(struct text *out, uint64_t source);

/// All of them: "|OP LOAD|LVL L1 hit|SNP None|TLB L1 hit|LCK No|BLK  N/A".
void text_data_source(struct text *out, uint64_t source);
