// What a program's DWARF says of an address. Only the unit that covers it is read. One thread at a time.
//
// Nothing here fails: what is damaged or missing is left out, and the first such loss is told in a note.
#pragma once

#include "binary/dwarf/dwarf_lines.h"
#include "binary/find/finder.h"

struct debug_frame {
	/// Of an inlined function, perhaps mangled. The last frame is the real function's, and has none.
	const char *name;
	/// The line that is running in that function. The file has no name if it is unknown or was not asked for.
	uint32_t line;
	struct dwarf_path file;
};

/// From the innermost outwards. Their texts live as long as the debug_info.
struct debug_frames {
	VECTOR_OF(struct debug_frame);
};

struct debug_info;

/// Takes over ELF. PROGRAM_PATH is as recorded. FINDER may be NULL. Gives NULL if there is no memory.
struct debug_info *debug_info_new(struct elf_file *elf, const char *program_path, const struct finder *finder);
void debug_info_free(struct debug_info *info);
DEFINE_OWNED(debug_info)

const struct dwarf_links *debug_info_links(const struct debug_info *info);

/// Replaces FRAMES with those at a link-time address. There are none if no unit covers it. WANTED is of enum
/// source_detail.
void debug_info_at(struct debug_info *info, uint64_t address, unsigned wanted, struct debug_frames *frames);
