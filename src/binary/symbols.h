// A table of symbols, whatever their source. One thread adds drafts, settles them and seals the table; then any number
// may search it. A zeroed one is empty.
#pragma once

#include "base/arena.h"
#include "base/vector.h"
#include "binary/binary.h"
#include "binary/elf/elf_layout.h"

/// What decides between the names of one address.
enum symbol_trait {
	/// It ends where the next symbol starts, but no later than its `end`.
	SYMBOL_SIZELESS = 1 << 0,
	SYMBOL_UNTYPED = 1 << 1,
	SYMBOL_WEAK = 1 << 2,
	SYMBOL_GLOBAL = 1 << 3,
	/// Named by us, for a PLT slot. It beats what a linker called the slot.
	SYMBOL_STUB = 1 << 4,
};

struct symbol_draft {
	uint64_t start, end;
	const char *name;
	unsigned traits;
};

/// A draft that names nothing, and only ends a symbol without a size that comes before it.
static inline struct symbol_draft symbol_bound(uint64_t offset)
{
	return (struct symbol_draft){ offset, offset };
}

/// Sealing turns each draft into a symbol in place, which halves the memory that a load touches.
union symbol_slot {
	struct symbol_draft draft;
	struct symbol symbol;
};

/// A range in which one symbol is the answer.
struct symbol_span {
	uint64_t start, end;
	size_t symbol;
};

/// Cuts the offsets from `first` on into equal stretches, about one for each span or symbol, so that a search begins
/// next to its answer. The two at the ends take all that lies beyond them.
struct symbol_directory {
	/// For each stretch, and after the last, how many start before it.
	uint32_t *before;
	uint64_t first, last_stretch;
	unsigned shift;
};

struct symbols {
	VECTOR_OF(union symbol_slot);
	/// Empty unless symbols overlap or are out of order. Then it is these that are searched.
	VECTOR(struct symbol_span) spans;
	struct symbol_directory directory;
	/// What the names point into: whole string tables from malloc(), and single names.
	VECTOR(char *) string_tables;
	struct arena names;
	/// Of a program: how its segments lie in memory.
	struct elf_layout layout;
};

/// Makes room for MORE drafts.
MUST_USE bool symbols_reserve(struct symbols *symbols, size_t more);

MUST_USE static inline bool symbols_add(struct symbols *symbols, struct symbol_draft draft)
{
	return VECTOR_PUSH(symbols, (union symbol_slot){ .draft = draft });
}

/// Sorts the drafts, fills in their sizes, and keeps one for each address: the one that perf would.
MUST_USE struct stint_error *symbols_settle(struct symbols *symbols);

/// The name of the settled draft that starts at START, or NULL.
const char *symbols_name_starting_at(const struct symbols *symbols, uint64_t start);

/// Where drafts overlap, the later one wins. Among settled drafts, that is the inner one.
MUST_USE struct stint_error *symbols_seal(struct symbols *symbols);

/// Adds drafts for the symbols of a sealed table, moved by SHIFT. Their names stay in that table.
MUST_USE struct stint_error *symbols_add_shifted(struct symbols *symbols, const struct symbols *from, uint64_t shift);

const struct symbol *symbols_at(const struct symbols *symbols, uint64_t offset);

/// Searches a table for each query, whose binary it does not look at.
void symbols_answer(const struct symbols *const *tables, struct symbol_query *queries, size_t count);

void symbols_release(struct symbols *symbols);
