#include "binary/elf/plt.h"

#include "base/set.h"

#include <endian.h>

enum {
	RELOCATIONS_A_READ = 1024,
	MOST_STUB_NAME_BYTES = 16 << 10,
	USUAL_STUB_BYTES = 16,
};

struct stub {
	uint64_t start, end;
	/// The address of its GOT slot, or 0.
	uint64_t slot;
	const struct elf_section *section;
};

struct slot {
	uint64_t key;
	bool found;
	const char *name;
};

struct plt {
	const struct elf_file *elf;
	const struct elf_symbol_table *exported;
	const struct elf_layout *layout;
	struct symbols *symbols;
	VECTOR(struct stub) stubs;
	SET(struct slot) slots;
	size_t found;
	uint64_t got_base;
};

static void plt_release(struct plt *plt)
{
	VECTOR_RELEASE(&plt->stubs);
	SET_RELEASE(&plt->slots);
}

static struct stint_error *add_stub(struct plt *plt, const struct elf_section *section, uint64_t at, uint64_t slot)
{
	uint64_t offset = section->offset + plt->layout->shift;
	if (plt->stubs.count && VECTOR_LAST(&plt->stubs)->section == section)
		VECTOR_LAST(&plt->stubs)->end = offset + at;
	TRY_ALLOC(VECTOR_PUSH(&plt->stubs, (struct stub){ offset + at, offset + section->size, slot, section }));
	TRY_ALLOC(!slot || SET_ADD(&plt->slots, slot));
	return NULL;
}

static bool skip_code(struct cursor *code, const char *bytes, size_t size)
{
	return cursor_left(code) >= size && !memcmp(code->at, bytes, size) && cursor_take(code, size, 1);
}

static uint64_t x86_slot(const struct elf_file *elf, const char *bytes, size_t size, uint64_t address, uint64_t got)
{
	struct cursor code = elf_cursor(elf, bytes, size);
	if (!skip_code(&code, "\xf3\x0f\x1e\xfa", 4)) // endbr64
		skip_code(&code, "\xf3\x0f\x1e\xfb", 4); // endbr32
	if (skip_code(&code, "\x41\xbb", 2) || skip_code(&code, "\xb9", 1)) // mold moves an index to a register
		cursor_u32(&code);
	skip_code(&code, "\xf2", 1); // bnd
	bool from_got = elf->machine == EM_386 && skip_code(&code, "\xff\xa3", 2); // jmp *N(%ebx)
	// A retpoline loads the slot instead: mov N(%rip), %r11; or push %eax, and mov N(%ebx), %eax or mov N, %eax.
	from_got = from_got || (elf->machine == EM_386 && skip_code(&code, "\x50\x8b\x83", 3));
	if (!from_got && !skip_code(&code, "\xff\x25", 2) && // jmp *N(%rip), or jmp *N
	    !(elf->machine == EM_386 ? skip_code(&code, "\x50\xa1", 2) : skip_code(&code, "\x4c\x8b\x1d", 3)))
		return 0;
	int32_t operand = (int32_t)cursor_u32(&code);
	if (code.overrun)
		return 0;
	if (elf->machine == EM_386)
		return (uint32_t)((from_got ? got : 0) + operand);
	return address + ((const char *)code.at - bytes) + operand;
}

/// What an i386 stub expects in %ebx. It is .got.plt, unless the PLT's header says otherwise, as mold's does.
static uint64_t x86_got_base(const struct elf_file *elf, const char *first_code, size_t size)
{
	const struct elf_section *got = elf_section_named(elf, ".got.plt");
	if (!got)
		got = elf_section_named(elf, ".got");
	// push %ecx; lea N(%ebx), %ecx, which is the second word of .got.plt
	const char *lea = size >= 16 ? memmem(first_code, 12, "\x51\x8d\x8b", 3) : NULL;
	return !got ? 0 : lea ? got->address + 4 - le32toh(load_u32(lea + 3)) : got->address;
}

static struct stint_error *find_x86_stubs(struct plt *plt, const struct elf_section *section, const char *code)
{
	if (!plt->stubs.count)
		plt->got_base = x86_got_base(plt->elf, code, section->size);
	// A stub that cannot bind lazily may be just a jump and two bytes of padding: a nop, or traps before the next.
	bool is_short = section->size == 8 || section->entry_size == 8 ||
			(section->size > 8 && code[0] == '\xff' &&
			 (!memcmp(code + 6, "\x66\x90", 2) || !memcmp(code + 6, "\xcc\xcc\xff", 3)));
	size_t step = is_short ? 8 : USUAL_STUB_BYTES;
	for (uint64_t at = 0; at + step <= section->size; at += step) {
		uint64_t slot = x86_slot(plt->elf, code + at, step, section->address + at, plt->got_base);
		TRY(add_stub(plt, section, at, slot));
		// A retpoline's stub that binds lazily goes on with a call, and is twice as long.
		if (slot && (code[at] == '\x50' || (code[at] == '\x4c' && code[at + 7] == '\xe8')))
			at += step;
	}
	return NULL;
}

static struct stint_error *find_arm64_stubs(struct plt *plt, const struct elf_section *section, const char *code)
{
	const uint32_t bti_c = 0xd503245f;
	TRY(add_stub(plt, section, 0, 0));
	for (uint64_t at = 0; at + 8 <= section->size; at += 4) {
		// adrp x16, PAGE; ldr x17, [x16, OFFSET]
		uint32_t adrp = le32toh(load_u32(code + at)), ldr = le32toh(load_u32(code + at + 4));
		if ((adrp & 0x9f00001f) != 0x90000010 || (ldr & 0xffc003ff) != 0xf9400211)
			continue;
		uint64_t pages = (adrp >> 5 & 0x7ffff) << 2 | (adrp >> 29 & 3), sign = 1 << 20;
		uint64_t page = ((section->address + at) >> 12) + ((pages ^ sign) - sign);
		bool guarded = at && le32toh(load_u32(code + at - 4)) == bti_c;
		TRY(add_stub(plt, section, guarded ? at - 4 : at, (page << 12) + (ldr >> 10 & 0xfff) * 8ULL));
	}
	return NULL;
}

static struct stint_error *find_stubs(struct plt *plt, const struct elf_section *section)
{
	if (!section)
		return NULL;
	AUTO_FREE char *code = NULL;
	TRY(elf_read_section(plt->elf, section, &code));
	return (plt->elf->machine == EM_AARCH64 ? find_arm64_stubs : find_x86_stubs)(plt, section, code);
}

static const char *relocation_name(const struct plt *plt, uint64_t symbol_index, uint64_t addend)
{
	if (symbol_index) {
		if (symbol_index >= plt->exported->count)
			return NULL;
		uint32_t name = elf_symbol_at(plt->elf, plt->exported, symbol_index).name;
		return name < plt->exported->names_size ? plt->exported->names + name : NULL;
	}
	// An IFUNC of this file: the addend is its resolver, which bears its name.
	const struct elf_segment *segment = addend ? elf_layout_segment_at(plt->layout, addend) : NULL;
	return segment ? symbols_name_starting_at(plt->symbols, addend - segment->address + segment->offset) : NULL;
}

/// Reads backwards, because the relocations with names follow the relative ones, of which there may be millions.
static struct stint_error *name_slots(struct plt *plt, const struct elf_section *section)
{
	const struct elf_file *elf = plt->elf;
	bool has_addends = section->type == SHT_RELA;
	size_t entry_size = (size_t)(elf->wide ? 8 : 4) * (has_addends ? 3 : 2);
	char bytes[RELOCATIONS_A_READ * sizeof(Elf64_Rela)];
	for (uint64_t left = section->size / entry_size; left && plt->found < plt->slots.count;) {
		size_t count = MIN(left, RELOCATIONS_A_READ);
		left -= count;
		TRY(elf_read(elf, section->offset + left * entry_size, bytes, count * entry_size));
		for (struct cursor entries = elf_cursor(elf, bytes, count * entry_size); cursor_left(&entries);) {
			uint64_t address = elf_word(elf, &entries), info = elf_word(elf, &entries);
			uint64_t addend = has_addends ? elf_word(elf, &entries) : 0;
			struct slot *slot = SET_FIND(&plt->slots, address);
			if (!slot || slot->found)
				continue;
			slot->found = true;
			slot->name = relocation_name(plt, info >> (elf->wide ? 32 : 8), addend);
			plt->found++;
		}
	}
	return NULL;
}

static const char *stub_name(struct plt *plt, const struct stub *stub, const struct slot *slot)
{
	struct arena *names = &plt->symbols->names;
	if (!slot || !slot->found)
		return arena_string(names, stub->section->name, strlen(stub->section->name));
	size_t length = slot->name ? strnlen(slot->name, MOST_STUB_NAME_BYTES) : 0;
	if (!length || length == MOST_STUB_NAME_BYTES)
		return arena_format(names, "offset_%#llx@plt", (unsigned long long)stub->start);
	char *name = arena_alloc(names, length + sizeof("@plt"));
	if (name)
		memcpy(mempcpy(name, slot->name, length), "@plt", sizeof("@plt"));
	return name;
}

static struct stint_error *add_drafts(struct plt *plt)
{
	// What is no stub, such as the header, takes the name of its section.
	const struct elf_section *unnamed_run = NULL;
	FOR_EACH(stub, &plt->stubs) {
		const struct slot *slot = SET_FIND(&plt->slots, stub->slot);
		bool named = slot && slot->found;
		if (!named && unnamed_run == stub->section) {
			VECTOR_LAST(plt->symbols)->draft.end = stub->end;
			continue;
		}
		unnamed_run = named ? NULL : stub->section;
		struct symbol_draft draft = { stub->start, stub->end, stub_name(plt, stub, slot), SYMBOL_STUB };
		TRY_ALLOC(draft.name && symbols_add(plt->symbols, draft));
	}
	return symbols_settle(plt->symbols);
}

static bool has_known_stubs(const struct elf_file *elf)
{
	return elf->machine == EM_X86_64 || elf->machine == EM_386 || elf->machine == EM_AARCH64;
}

struct stint_error *plt_add_stubs(const struct elf_file *elf, const struct elf_symbol_table *exported,
				  const struct elf_layout *layout, struct symbols *symbols)
{
	static const char *const code[] = { ".plt", ".plt.sec", ".plt.got", ".iplt" };
	static const char *const relocations[] = { ".rela.plt", ".rel.plt", ".rela.iplt", ".rela.dyn", ".rel.dyn" };
	if (!has_known_stubs(elf))
		return NULL;
	SCOPED(plt) plt = { elf, exported, layout, symbols };
	for (size_t i = 0; i < COUNT_OF(code); i++)
		TRY(find_stubs(&plt, elf_section_named(elf, code[i])));
	for (size_t i = 0; i < COUNT_OF(relocations); i++) {
		const struct elf_section *section = elf_section_named(elf, relocations[i]);
		if (section && (section->type == SHT_RELA || section->type == SHT_REL))
			TRY(name_slots(&plt, section));
	}
	return add_drafts(&plt);
}

struct stint_error *plt_add_loaded_stubs(const struct elf_file *elf, const struct elf_symbol_table *exported,
					 const struct elf_section *relocations, const struct elf_layout *layout,
					 struct symbols *symbols)
{
	for (size_t i = 0; i < elf->segment_count && has_known_stubs(elf); i++) {
		const struct elf_segment *segment = &elf->segments[i];
		if (segment->type != PT_LOAD || !(segment->flags & PF_X) || !relocations->size)
			continue;
		const struct elf_section code = elf_loaded_from(elf, ALIGN_UP(segment->address, USUAL_STUB_BYTES));
		SCOPED(plt) plt = { elf, exported, layout, symbols };
		TRY(find_stubs(&plt, &code));
		TRY(name_slots(&plt, relocations));
		FOR_EACH(stub, &plt.stubs) {
			const struct slot *slot = SET_FIND(&plt.slots, stub->slot);
			if (!slot || !slot->found)
				continue;
			uint64_t end =
				elf->machine == EM_AARCH64 ? MIN(stub->end, stub->start + USUAL_STUB_BYTES) : stub->end;
			struct symbol_draft draft = { stub->start, end, stub_name(&plt, stub, slot), SYMBOL_STUB };
			TRY_ALLOC(draft.name && symbols_add(symbols, draft));
		}
	}
	return symbols_settle(symbols);
}
