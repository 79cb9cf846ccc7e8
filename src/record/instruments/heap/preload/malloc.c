// The functions of C. Each of the frequent ones ends in a jump to the next, unless it has a sample to deal with.
#include "record/instruments/heap/preload/preload.h"

#include <errno.h>
#include <malloc.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/syscall.h>

// A stream has no interval until the next functions are known, so only the slow ways ask.

NEVER_INLINE void *sampled_malloc(size_t size, struct byte_stream *stream, uintptr_t caller)
{
	return knows_next() ? sample(next.malloc(size), stream, size, caller) : NULL;
}

EXPORTED void *malloc(size_t size)
{
	struct byte_stream *stream = stream_of(CALLER);
	return passes(stream, size) ? next.malloc(size) : sampled_malloc(size, stream, CALLER);
}

NEVER_INLINE void sampled_free(void *block)
{
	if (is_sampled(block))
		tell_freed(block);
	if (knows_next() && next.free)
		next.free(block);
}

EXPORTED void free(void *block)
{
	if (is_sampled(block) || UNLIKELY(!next.free))
		sampled_free(block);
	else
		next.free(block);
}

#define ALLOCATE(size, call)                            \
	struct byte_stream *stream = stream_of(CALLER); \
	return passes(stream, size) ? next.call : knows_next() ? sample(next.call, stream, size, CALLER) : NULL

EXPORTED void *calloc(size_t count, size_t size)
{
	// If this wraps, the call fails.
	ALLOCATE(count * size, calloc(count, size));
}

EXPORTED void *aligned_alloc(size_t alignment, size_t size)
{
	ALLOCATE(size, aligned_alloc(alignment, size));
}

EXPORTED void *memalign(size_t alignment, size_t size)
{
	ALLOCATE(size, memalign(alignment, size));
}

EXPORTED void *valloc(size_t size)
{
	ALLOCATE(size, valloc(size));
}

EXPORTED void *pvalloc(size_t size)
{
	ALLOCATE(size, pvalloc(size));
}

EXPORTED int posix_memalign(void **block, size_t alignment, size_t size)
{
	if (!knows_next())
		return ENOMEM;
	int error = next.posix_memalign(block, alignment, size);
	struct byte_stream *stream = stream_of(CALLER);
	if (!passes(stream, size))
		sample(error ? NULL : *block, stream, size, CALLER);
	return error;
}

EXPORTED void *realloc(void *old, size_t size)
{
	if (!is_sampled(old)) {
		ALLOCATE(size, realloc(old, size));
	}
	begin_move(old);
	void *block = next.realloc(old, size);
	end_move(old, !block && size);
	struct byte_stream *stream = stream_of(CALLER);
	return passes(stream, size) ? block : sample(block, stream, size, CALLER);
}

// A mapping costs a system call anyway, so each is a sample. Those that are only reserved are none.

static bool is_followed(uintptr_t caller)
{
	return knows_next() && !range_has(next.allocator, caller);
}

static void tell_mapped(enum message_kind kind, void *start, size_t size, uintptr_t caller)
{
	int error = errno;
	const struct channel *channel = find_channel();
	if (channel && channel->is_sampling && !is_ignoring)
		send_with_stack(kind, 0, (uintptr_t)start, size, size, caller);
	errno = error;
}

EXPORTED void *mmap(void *wanted, size_t size, int protection, int flags, int fd, off_t offset)
{
	bool follows = is_followed(CALLER);
	void *start =
		next.mmap ? next.mmap(wanted, size, protection, flags, fd, offset)
			  : (void *)syscall(SYS_mmap, wanted, size, (long)protection, (long)flags, (long)fd, offset);
	if (start == MAP_FAILED || !follows)
		return start;
	if (flags & MAP_FIXED)
		send_plain(MESSAGE_FREED, 0, (uintptr_t)start, size);
	if (flags & MAP_ANONYMOUS && protection != PROT_NONE)
		tell_mapped(MESSAGE_MAPPED, start, size, CALLER);
	return start;
}

EXPORTED void *mmap64(void *wanted, size_t size, int protection, int flags, int fd, off_t offset)
	__attribute__((alias("mmap")));

EXPORTED int munmap(void *start, size_t size)
{
	unmappings++;
	if (is_followed(CALLER) && size && (uintptr_t)start % getpagesize() == 0)
		send_plain(MESSAGE_FREED, 0, (uintptr_t)start, size);
	return next.munmap ? next.munmap(start, size) : (int)syscall(SYS_munmap, start, size);
}

EXPORTED void *mremap(void *old, size_t old_size, size_t size, int flags, ...)
{
	va_list rest;
	va_start(rest, flags);
	void *wanted = flags & (MREMAP_FIXED | MREMAP_DONTUNMAP) ? va_arg(rest, void *) : NULL;
	va_end(rest);
	bool follows = is_followed(CALLER) && old_size;
	if (follows)
		send_plain(MESSAGE_MOVING, 0, (uintptr_t)old, old_size);
	void *start = next.mremap ? next.mremap(old, old_size, size, flags, wanted)
				  : (void *)syscall(SYS_mremap, old, old_size, size, (long)flags, wanted);
	if (follows && start != MAP_FAILED)
		tell_mapped(MESSAGE_REMAPPED, start, size, CALLER);
	if (follows)
		send_plain(start == MAP_FAILED ? MESSAGE_STAYED : MESSAGE_MOVED, 0, 0, 0);
	return start;
}
