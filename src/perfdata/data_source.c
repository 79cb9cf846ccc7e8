#include "perfdata/data_source.h"

#include <linux/perf_event.h>

enum {
	HOPS_SHIFT = 43,
	NAME_SIZE = 24
};

static unsigned field(uint64_t source, unsigned shift, unsigned width)
{
	return source >> shift & (BIT(width) - 1);
}

/// Appends the name of each bit that is set, or N/A if none is.
static void list_bits(struct text *out, unsigned bits, const char names[][NAME_SIZE])
{
	if (!bits)
		text_put(out, "N/A");
	for (bool first = true; bits; bits &= bits - 1, first = false)
		text_format(out, "%s%s", first ? "" : " or ", names[__builtin_ctz(bits)]);
}

static const char *outcome(unsigned bits)
{
	return bits & PERF_MEM_LVL_HIT ? " hit" : bits & PERF_MEM_LVL_MISS ? " miss" : " ";
}

void text_memory_level(struct text *out, uint64_t source)
{
	static const char by_number[][NAME_SIZE] = {
		"",    "L1",	    "L2",      "L3",  "L4",   "L2 MHB", "Memory-side Cache", "L0", "Uncached", "CXL",
		"I/O", "Any cache", "LFB/MAB", "RAM", "PMEM", "",
	};
	static const char by_bit[][NAME_SIZE] = {
		"L1",
		"LFB/MAB",
		"L2",
		"L3",
		"Local RAM",
		"Remote RAM (1 hop)",
		"Remote RAM (2 hops)",
		"Remote Cache (1 hop)",
		"Remote Cache (2 hops)",
		"I/O",
		"Uncached",
	};
	static const char distances[8][NAME_SIZE] = { "", "core, same node ", "node, same socket ",
						      "socket, same board ", "board " };
	unsigned bits = field(source, PERF_MEM_LVL_SHIFT, 14);
	const char *level = by_number[field(source, PERF_MEM_LVLNUM_SHIFT, 4)];
	if (*level)
		text_format(out, "%s%s%s", field(source, PERF_MEM_REMOTE_SHIFT, 1) ? "Remote " : "",
			    distances[field(source, HOPS_SHIFT, 3)], level);
	else
		list_bits(out, bits >> 3, by_bit);
	if (*level || bits >> 3)
		text_put(out, outcome(bits));
}

void text_snoop(struct text *out, uint64_t source)
{
	static const char names[][NAME_SIZE] = { "N/A", "None", "Hit", "Miss", "HitM", "Fwd", "Peer" };
	list_bits(out, field(source, PERF_MEM_SNOOP_SHIFT, 5) | field(source, PERF_MEM_SNOOPX_SHIFT, 2) << 5, names);
}

void text_tlb(struct text *out, uint64_t source)
{
	static const char names[][NAME_SIZE] = { "N/A", "", "", "L1", "L2", "Walker", "Fault" };
	unsigned bits = field(source, PERF_MEM_TLB_SHIFT, 7);
	list_bits(out, bits & ~(PERF_MEM_TLB_HIT | PERF_MEM_TLB_MISS), names);
	text_format(out, "%s%s", bits & PERF_MEM_TLB_HIT ? " hit" : "", bits & PERF_MEM_TLB_MISS ? " miss" : "");
}

void text_locked(struct text *out, uint64_t source)
{
	unsigned bits = field(source, PERF_MEM_LOCK_SHIFT, 2);
	text_put(out, bits & PERF_MEM_LOCK_NA ? "N/A" : bits & PERF_MEM_LOCK_LOCKED ? "Yes" : "No");
}

void text_blocked(struct text *out, uint64_t source)
{
	unsigned bits = field(source, PERF_MEM_BLK_SHIFT, 3);
	if (!bits || bits & PERF_MEM_BLK_NA)
		text_put(out, " N/A");
	else
		text_format(out, "%s%s", bits & PERF_MEM_BLK_DATA ? " Data" : "",
			    bits & PERF_MEM_BLK_ADDR ? " Addr" : "");
}

void text_operation(struct text *out, uint64_t source)
{
	static const char operations[][8] = { "N/A", "LOAD", "STORE", "PFETCH", "EXEC", "No" };
	text_put(out, operations[__builtin_ctz(field(source, PERF_MEM_OP_SHIFT, 5) | 1U << 5)]);
}

void text_data_source(struct text *out, uint64_t source)
{
	text_put(out, "|OP ");
	text_operation(out, source);
	text_put(out, "|LVL ");
	text_memory_level(out, source);
	text_put(out, "|SNP ");
	text_snoop(out, source);
	text_put(out, "|TLB ");
	text_tlb(out, source);
	text_put(out, "|LCK ");
	text_locked(out, source);
	text_put(out, "|BLK ");
	text_blocked(out, source);
}
