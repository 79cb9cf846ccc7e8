// C++'s new and delete. The C++ library's call malloc and free, and are seen there. jemalloc's and tcmalloc's do not.
// An exception passes through these functions, and leaves nothing half done.
#include "record/instruments/heap/preload/preload.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>

#pragma weak dladdr1

// Plain and for arrays; each with nothrow, an alignment or both; and delete with a size, too.
#define EACH_NEW(DO, form) \
	DO(form##m) DO(form##mRKSt9nothrow_t) DO(form##mSt11align_val_t) DO(form##mSt11align_val_tRKSt9nothrow_t)
#define EACH_DELETE(DO, form)      \
	DO(form##Pv)               \
	DO(form##Pvm)              \
	DO(form##PvRKSt9nothrow_t) \
	DO(form##PvSt11align_val_t) DO(form##PvmSt11align_val_t) DO(form##PvSt11align_val_tRKSt9nothrow_t)
#define EACH_OPERATOR(NEW, DELETE) \
	EACH_NEW(NEW, _Znw) EACH_NEW(NEW, _Zna) EACH_DELETE(DELETE, _Zdl) EACH_DELETE(DELETE, _Zda)

// None has more than three arguments, which all pass in registers.
typedef void *new_function(size_t size, uintptr_t second, uintptr_t third);
typedef void delete_function(void *block, uintptr_t second, uintptr_t third);

static void *find_in_library(const char *path, const char *name)
{
	void *library = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
	return library ? dlsym(library, name) : NULL;
}

/// A program in C may load a plug-in in C++, whose library RTLD_NEXT does not see.
static void *find_operator(const char *name, uintptr_t caller)
{
	Dl_info place;
	void *found = dlsym(RTLD_NEXT, name);
	if (found)
		return found;
	found = find_in_library("libstdc++.so.6", name) ?: find_in_library("libc++.so.1", name);
	// The program's own scope, which has no name, would lead back to us.
	if (!found && dladdr((void *)caller, &place) && *place.dli_fname)
		found = find_in_library(place.dli_fname, name);
	dlerror();
	return found;
}

// A library with operators that nothing here can find gets what the standard says they do.
static void *new_by_malloc(size_t size, uintptr_t second, uintptr_t third)
{
	enum {
		MOST_ALIGNMENT = 4096
	};
	// Whether the second argument is an alignment is not known, but more of that does no harm.
	bool may_align = second > sizeof(void *) && second <= MOST_ALIGNMENT && !(second & (second - 1));
	return aligned_alloc(may_align ? second : 2 * sizeof(void *), size ?: 1);
}

static void delete_by_free(void *block, uintptr_t second, uintptr_t third)
{
	free(block);
}

#define DECLARE_NEW(name) static new_function *next##name;
#define DECLARE_DELETE(name) static delete_function *next##name;
EACH_OPERATOR(DECLARE_NEW, DECLARE_DELETE)

#define FIND_NEW(name) next##name = find_operator(#name, caller) ?: (void *)new_by_malloc;
#define FIND_DELETE(name) next##name = find_operator(#name, caller) ?: (void *)delete_by_free;

NEVER_INLINE void find_operators(uintptr_t caller)
{
	int error = errno;
	knows_next();
	is_ignoring = true;
	EACH_OPERATOR(FIND_NEW, FIND_DELETE)
	is_ignoring = false;
	Dl_info place;
	const ElfW(Sym) *symbol = NULL;
	if (dladdr1 && dladdr1(next_Znwm, &place, (void **)&symbol, RTLD_DL_SYMENT) && symbol)
		next.plain_new = (struct code_range){ (uintptr_t)next_Znwm, symbol->st_size };
	errno = error;
}

/// std::nothrow, which tells that the C++ library is there.
extern const char _ZSt7nothrow __attribute__((weak));

/// A later search would free the text of dlerror(), which the program may just be copying.
__attribute__((constructor)) static void find_operators_early(void)
{
	if (&_ZSt7nothrow)
		find_operators(0);
}

#define DEFINE_NEW(name)                                                  \
	EXPORTED new_function name;                                       \
	void *name(size_t size, uintptr_t second, uintptr_t third)        \
	{                                                                 \
		if (UNLIKELY(!next##name))                                \
			find_operators(CALLER);                           \
		return allocate(next##name, size, second, third, CALLER); \
	}

#define DEFINE_DELETE(name)                                       \
	EXPORTED delete_function name;                            \
	void name(void *block, uintptr_t second, uintptr_t third) \
	{                                                         \
		if (UNLIKELY(!next##name))                        \
			find_operators(CALLER);                   \
		if (is_sampled(block))                            \
			tell_freed(block);                        \
		next##name(block, second, third);                 \
	}

/// The stream is left alone until the call has returned, since it may throw.
NEVER_INLINE void *allocate_and_count(size_t size, uintptr_t second, uintptr_t third, new_function *real,
				      struct byte_stream *stream, uintptr_t caller)
{
	void *block = real(size, second, third);
	return passes(stream, size) ? block : sample(block, stream, size, caller);
}

ALWAYS_INLINE void *allocate(new_function *real, size_t size, uintptr_t second, uintptr_t third, uintptr_t caller)
{
	if (!range_has(next.allocator, (uintptr_t)real))
		return real(size, second, third);
	return allocate_and_count(size, second, third, real, stream_of(caller), caller);
}

EACH_OPERATOR(DEFINE_NEW, DEFINE_DELETE)
