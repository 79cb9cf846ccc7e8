#include "binary/elf/elf_layout.h"

/// The recording does not say how large its machine's pages were.
enum {
	SMALLEST_PAGE = 4 << 10,
	LARGEST_PAGE = 64 << 10
};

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

static uint64_t page_start(uint64_t place, uint64_t page)
{
	return place & ~(page - 1);
}

/// The address of a program that cannot be moved tells what was mapped there.
static uint64_t shift_by_address(const struct elf_layout *layout, const struct code_placement *mapped)
{
	const struct elf_segment *found = NULL;
	for (uint64_t page = SMALLEST_PAGE; !found && page <= LARGEST_PAGE; page *= 4)
		FOR_EACH(segment, layout)
			if (mapped->address >= page_start(segment->address, page) &&
			    mapped->address < segment->address + segment->memory_size &&
			    (!mapped->length || segment->flags & PF_X))
				found = segment;
	return found ? found->address - found->offset - placement_bias(mapped) : 0;
}

/// The loader maps the pages of a segment, so one that has as many as the mapping is the one that was mapped.
static uint64_t shift_by_length(const struct elf_layout *layout, const struct code_placement *mapped)
{
	uint64_t shift = 0;
	size_t matches = 0;
	for (uint64_t page = SMALLEST_PAGE; page <= LARGEST_PAGE; page *= 4) {
		FOR_EACH(segment, layout) {
			if (!(segment->flags & PF_X) || (mapped->offset | mapped->length) % page)
				continue;
			uint64_t first = page_start(segment->offset, page);
			uint64_t end = ALIGN_UP(segment->offset + segment->file_size, page);
			if (mapped->offset >= first && mapped->offset + mapped->length <= end)
				return 0;
			if (end - first == mapped->length && (!matches || shift != mapped->offset - first)) {
				shift = mapped->offset - first;
				matches++;
			}
		}
	}
	return matches == 1 ? shift : 0;
}

static bool has_code_as_mapped(const struct elf_layout *layout, const struct code_placement *mapped)
{
	for (uint64_t page = SMALLEST_PAGE; page <= LARGEST_PAGE; page *= 4)
		FOR_EACH(segment, layout)
			if (segment->flags & PF_X && page_start(segment->offset, page) == mapped->offset &&
			    ALIGN_UP(segment->offset + segment->file_size, page) == mapped->offset + mapped->length)
				return true;
	return false;
}

static void move_as_mapped(const struct elf_file *elf, struct elf_layout *layout)
{
	// It may be the addresses that were changed, and not the offsets.
	if (has_code_as_mapped(layout, &elf->placement))
		return;
	if (elf->type == ET_EXEC && elf->placement.address)
		layout->shift = shift_by_address(layout, &elf->placement);
	else if (elf->placement.length)
		layout->shift = shift_by_length(layout, &elf->placement);
	FOR_EACH(segment, layout)
		segment->offset += layout->shift;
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
	move_as_mapped(elf, layout);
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
