#include "binary/elf_layout.h"

/// objcopy rewrites the offsets in a debug file. Every linker starts a segment at the first offset that agrees with
/// its address, so they can be worked out again, up to the first segment that may be shorter on disk than in memory.
static void restore_offsets(struct elf_layout *layout)
{
	uint64_t end = 0;
	FOR_EACH(segment, layout) {
		segment->offset = end + ((segment->address - end) & (MAX(segment->alignment, 1) - 1));
		segment->file_size = segment->memory_size;
		end = segment->offset + segment->file_size;
		if (segment->flags & PF_W)
			layout->count = segment + 1 - layout->items;
	}
}

struct stint_error *elf_layout_of(const struct elf_file *elf, struct elf_layout *layout)
{
	bool rewritten = false;
	for (const struct elf_segment *segment = elf->segments; segment && segment < elf->segments + elf->segment_count;
	     segment++) {
		if (segment->type != PT_LOAD)
			continue;
		TRY_ALLOC(VECTOR_PUSH(layout, *segment));
		rewritten |= segment->flags & PF_X && segment->file_size < segment->memory_size;
	}
	if (rewritten && !elf_has_code(elf))
		restore_offsets(layout);
	return NULL;
}

void elf_layout_release(struct elf_layout *layout)
{
	VECTOR_RELEASE(layout);
}

const struct elf_segment *elf_layout_segment_at(const struct elf_layout *layout, uint64_t address)
{
	FOR_EACH(segment, layout)
		if (address - segment->address < segment->memory_size)
			return segment;
	return NULL;
}
