// Finds the functions that we stand in front of, and greets the recorder.
#include "record/instruments/heap/preload/preload.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <string.h>
#include <sys/resource.h>

extern int __register_atfork(void (*prepare)(void), void (*parent)(void), void (*child)(void), void *library)
	__attribute__((weak));

/// Only glibc has it.
#pragma weak dladdr1

struct next_functions next;

/// RANGE comes with an address as its start.
static int find_segment(struct dl_phdr_info *object, size_t size, void *range)
{
	for (const ElfW(Phdr) *part = object->dlpi_phdr; part < object->dlpi_phdr + object->dlpi_phnum; part++) {
		struct code_range segment = { object->dlpi_addr + part->p_vaddr, part->p_memsz };
		if (part->p_type == PT_LOAD && range_has(segment, ((struct code_range *)range)->start)) {
			*(struct code_range *)range = segment;
			return 1;
		}
	}
	return 0;
}

#define FIND(name) (next.name = dlsym(RTLD_NEXT, #name))

void find_next_functions(void)
{
	if (next.is_being_found)
		return;
	next.is_being_found = true;
	int error = errno;
	FIND(malloc), FIND(calloc), FIND(realloc), FIND(free), FIND(mmap), FIND(munmap), FIND(mremap);
	FIND(posix_memalign), FIND(aligned_alloc), FIND(memalign), FIND(valloc), FIND(pvalloc);
	struct code_range code = { (uintptr_t)next.malloc };
	dl_iterate_phdr(find_segment, &code);
	if (!range_has(code, (uintptr_t)dlsym(RTLD_NEXT, "getppid")))
		next.allocator = code;
	errno = error;
	next.is_known = true;
}

/// Or all the children of one parent would sample the same bytes first.
static void draw_again(void)
{
	memset(streams, 0, sizeof(streams));
}

/// A program that only takes malloc's address has an undefined symbol for it.
static bool has_own_malloc(void)
{
	Dl_info found, ours;
	const ElfW(Sym) *symbol = NULL;
	return dladdr1 && dladdr1(dlsym(RTLD_DEFAULT, "malloc"), &found, (void **)&symbol, RTLD_DL_SYMENT) && symbol &&
	       symbol->st_shndx != SHN_UNDEF && dladdr(&next, &ours) && found.dli_fbase != ours.dli_fbase;
}

__attribute__((constructor)) static void greet(void)
{
	int error = errno;
	knows_next();
	if (__register_atfork)
		__register_atfork(NULL, NULL, draw_again, NULL);
	send_plain(MESSAGE_HELLO, has_own_malloc() ? MESSAGE_OWN_MALLOC : 0, 0, 0);
	errno = error;
}

__attribute__((destructor)) static void take_leave(void)
{
	struct rusage usage;
	if (!getrusage(RUSAGE_SELF, &usage))
		send_plain(MESSAGE_GOODBYE, 0, 0, (uint64_t)usage.ru_maxrss << 10);
}
