#include "binary/find/baggage.h"

#include "base/text.h"
#include "binary/dwarf/dwarf_links.h"
#include "binary/find/locate.h"
#include "binary/jit/jit_files.h"
#include "binary/store.h"

struct packing {
	struct binary *binary;
	const struct baggage_taker *taker;
	bool found;
	/// The ELF files that were handed over for it.
	struct stat taken[COUNT_OF(kept_debug_files) + 1];
	size_t taken_count;
};

static struct stint_error *hand_over(struct packing *packing, struct baggage_item item)
{
	packing->found = true;
	return packing->taker->take(packing->taker->context, &item);
}

static struct stint_error *hand_text(struct packing *packing, struct kept_name name, const char *text, size_t size)
{
	return hand_over(packing, (struct baggage_item){ name, packing->binary->identity.path, NO_PART, text, size });
}

/// ELF may be NULL.
static struct stint_error *hand_elf(struct packing *packing, const char *leaf, const struct elf_file *elf)
{
	if (!elf)
		return NULL;
	for (size_t i = 0; i < packing->taken_count; i++)
		if (packing->taken[i].st_dev == elf->status.st_dev && packing->taken[i].st_ino == elf->status.st_ino)
			return NULL;
	packing->taken[packing->taken_count++] = elf->status;
	return hand_over(packing, (struct baggage_item){ kept_name_of(&packing->binary->identity, leaf),
							 elf->path,
							 { elf->fd, elf->base, elf->size },
							 elf->bytes,
							 elf->size });
}

static struct stint_error *pack_program(struct packing *packing)
{
	struct binary *binary = packing->binary;
	for (size_t i = 0; i < COUNT_OF(kept_debug_files); i++) {
		SCOPED(binary_files) files = { 0 };
		SCOPED(verdict) verdict = { 0 };
		locate_files(binary->finder, &binary->identity, host_kernel(binary->store), kept_debug_files[i].section,
			     &files, &verdict);
		TRY(hand_elf(packing, KEPT_RUNTIME, i ? NULL : files.runtime));
		TRY(hand_elf(packing, kept_debug_files[i].leaf, files.debug));
	}
	return NULL;
}

static struct stint_error *pack_jit_file(struct packing *packing)
{
	const struct binary_identity *identity = &packing->binary->identity;
	SCOPED(file_part) part = NO_PART;
	SCOPED(verdict) verdict = { 0 };
	char path[PATH_MAX];
	bool found = jit_file_open(packing->binary->finder, identity, NULL, &verdict, &part, path);
	struct kept_name name = kept_name_of(identity, identity->jit.dump ? KEPT_JIT_DUMP : KEPT_JIT_MAP);
	return found ? hand_over(packing, (struct baggage_item){ name, path, part }) : NULL;
}

/// They come from many kinds of source, by rules that depend on the machine, so it is the outcome that travels.
static struct stint_error *pack_kernel_symbols(struct packing *packing)
{
	const struct symbols *symbols = binary_found_symbols(packing->binary);
	SCOPED(text) map = { 0 };
	FOR_EACH(slot, symbols) {
		text_hex(&map, slot->symbol.start, 0, ' ');
		text_char(&map, ' ');
		text_hex(&map, slot->symbol.end - slot->symbol.start, 0, ' ');
		text_char(&map, ' ');
		text_name(&map, slot->symbol.raw_name, 0);
		text_char(&map, '\n');
	}
	TRY_ALLOC(!map.failed);
	return map.count ? hand_text(packing, kept_name_of_symbols(&packing->binary->identity), map.items, map.count)
			 : NULL;
}

static struct stint_error *pack_companions(struct packing *packing)
{
	const struct dwarf_links *links = binary_dwarf_links(packing->binary);
	if (!links)
		return NULL;
	if (packing->binary->identity.kind == BINARY_KERNEL) {
		OWNED(elf_file) vmlinux = NULL;
		TRY(elf_file_open(links->debug_path, &vmlinux));
		TRY(hand_elf(packing, KEPT_RUNTIME, vmlinux));
	}
	FOR_EACH(companion, &links->companions) {
		SCOPED(file_part) part = NO_PART;
		TRY(file_part_open(companion->path, &part));
		TRY(hand_over(packing, (struct baggage_item){ companion->name, companion->path, part }));
	}
	return NULL;
}

struct stint_error *binary_baggage(struct binary *binary, const struct baggage_taker *taker, bool *found)
{
	struct packing packing = { binary, taker };
	const char *doubt = binary_trouble(binary).doubt;
	enum binary_kind kind = binary->identity.kind;
	if (binary_kind_traits(kind)->is_program)
		TRY(pack_program(&packing));
	else if (binary_kind_traits(kind)->is_kernel_part)
		TRY(pack_kernel_symbols(&packing));
	else if (kind == BINARY_JIT)
		TRY(pack_jit_file(&packing));
	TRY(pack_companions(&packing));
	// The recording itself names a kernel function.
	*found = packing.found || kind == BINARY_KERNEL_FUNCTION;
	if (!doubt || !packing.found)
		return NULL;
	return hand_text(&packing, kept_name_of(&binary->identity, KEPT_DOUBT), doubt, strlen(doubt));
}
