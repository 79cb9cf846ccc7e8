// The units of .debug_info and their entries, as far as inlined frames and lines need them.
//
// Everything is parsed when it is first wanted, so one thread at a time may use a file and the files linked to it.
#pragma once

#include "base/set.h"
#include "binary/dwarf/debug_sections.h"
#include "binary/dwarf/dwarf_forms.h"

/// The attributes that are kept.
enum dwarf_slot {
	SLOT_IGNORED,
	SLOT_NAME,
	SLOT_LINKAGE_NAME,
	/// The abstract origin or the specification: an entry that says more of the same function.
	SLOT_ORIGIN,
	SLOT_LOW_PC,
	SLOT_HIGH_PC,
	SLOT_RANGES,
	SLOT_CALL_FILE,
	SLOT_CALL_LINE,
	SLOT_LINES,
	SLOT_FOLDER,
	SLOT_SPLIT_NAME,
	SLOT_SPLIT_ID,
	SLOT_STRINGS_BASE,
	SLOT_ADDRESSES_BASE,
	SLOT_RNGLISTS_BASE,
	SLOT_RANGES_BASE,
	SLOT_END,
};

/// The value of an absent attribute is zeroed.
struct dwarf_entry {
	struct dwarf_value values[SLOT_END];
};

struct dwarf_attribute {
	uint32_t form;
	enum dwarf_slot slot;
	int64_t constant;
};

/// An abbreviation: the shape of some entries.
struct dwarf_shape {
	/// Its code.
	uint64_t key;
	uint32_t tag, first_attribute, attribute_count;
	/// Of its attributes together, or VARIABLE_SIZE.
	int size;
	bool has_children, has_code;
};

/// Where a unit's share of each section starts. It is 0, but in a .dwp.
struct dwarf_shares {
	uint64_t info, abbrev, str_offsets, rnglists;
};

struct dwarf_unit {
	struct dwarf_file *file;
	/// In .debug_info.
	uint64_t offset, first_entry, end;
	struct dwarf_format format;
	struct dwarf_entry root;
	/// Where its tables start in their sections, and the address from which its ranges count.
	uint64_t strings_base, addresses_base, rnglists_base, ranges_base, base_address;
	/// For a split unit, the one in the program that stands for it. Otherwise the unit itself.
	struct dwarf_unit *skeleton;

	/// The shapes that have been parsed, and where the next one is.
	SET(struct dwarf_shape) shapes;
	VECTOR(struct dwarf_attribute) attributes;
	uint64_t next_shape;
};

struct dwarf_file {
	struct debug_sections sections;
	/// What dwz moved out of this file, or NULL.
	struct dwarf_file *supplement;
	SET(struct dwarf_unit_slot {
		/// Its offset.
		uint64_t key;
		/// NULL if it is damaged.
		struct dwarf_unit *unit;
	}) units;
	/// Where the first units end, as far as that has been needed.
	VECTOR(uint64_t) ends;
};

/// Takes over ELF. NULL if there is no memory.
struct dwarf_file *dwarf_file_new(struct elf_file *elf);
void dwarf_file_free(struct dwarf_file *file);
DEFINE_OWNED(dwarf_file)

/// Where the unit with this number starts. False if there are not so many.
MUST_USE bool dwarf_unit_offset(struct dwarf_file *file, size_t number, uint64_t *offset);

/// The unit that starts at OFFSET. NULL if it is damaged.
struct dwarf_unit *dwarf_unit_at(struct dwarf_file *file, uint64_t offset);

/// The unit of a .dwo or .dwp that has these shares, if it is the one that SKELETON stands for. Otherwise NULL.
struct dwarf_unit *dwarf_split_unit_at(struct dwarf_file *file, struct dwarf_shares shares,
				       struct dwarf_unit *skeleton);

/// A cursor from the entry at OFFSET to the end of its unit.
struct cursor dwarf_entries_from(const struct dwarf_unit *unit, uint64_t offset);

/// Takes the code that opens an entry. NULL at the end of a list of siblings, and after an overrun. The shape is valid
/// until the next call for this unit.
const struct dwarf_shape *dwarf_next_shape(struct dwarf_unit *unit, struct cursor *entries);

/// Each takes the rest of that entry.
void dwarf_read_entry(const struct dwarf_unit *unit, const struct dwarf_shape *shape, struct cursor *entries,
		      struct dwarf_entry *entry);
void dwarf_skip_entry(const struct dwarf_unit *unit, const struct dwarf_shape *shape, struct cursor *entries);

/// The text that a value stands for, or NULL.
const char *dwarf_text(const struct dwarf_unit *unit, struct dwarf_value value);

/// The address that a value stands for, or 0.
uint64_t dwarf_address(const struct dwarf_unit *unit, struct dwarf_value value);

/// Reads the entry that a value refers to, and gives its unit. NULL if there is none.
struct dwarf_unit *dwarf_follow(struct dwarf_unit *unit, struct dwarf_value reference, struct dwarf_entry *entry);
