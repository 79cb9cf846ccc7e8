// What runs inside each process under --heap. It decides which allocations are samples, copies their stacks to the
// recorder, and tells when they are freed. The program's own allocator does the work.
//
// It may be called before any constructor, from a signal handler, and inside the allocator. So it never allocates,
// holds no lock that another thread must have, is no point of cancellation, and leaves errno as it was.
#pragma once

#include "base/macros.h"
#include "record/instruments/heap/channel.h"

#pragma GCC visibility push(hidden)

#define EXPORTED __attribute__((visibility("default")))
#define PER_THREAD __thread __attribute__((tls_model("initial-exec")))
#define CALLER ((uintptr_t)__builtin_return_address(0))

// next.c: the functions that the program would have called without us.

struct code_range {
	uintptr_t start, size;
};

static inline bool range_has(struct code_range range, uintptr_t address)
{
	return address - range.start < range.size;
}

struct next_functions {
	void *(*malloc)(size_t);
	void *(*calloc)(size_t, size_t);
	void *(*realloc)(void *, size_t);
	void (*free)(void *);
	int (*posix_memalign)(void **, size_t, size_t);
	void *(*aligned_alloc)(size_t, size_t);
	void *(*memalign)(size_t, size_t);
	void *(*valloc)(size_t);
	void *(*pvalloc)(size_t);
	/// The allocator may map memory while these are being found.
	void *(*mmap)(void *, size_t, int, int, int, off_t);
	int (*munmap)(void *, size_t);
	void *(*mremap)(void *, size_t, size_t, int, ...);
	/// The allocator's code, unless that is the C library. What it allocates and maps is its own affair.
	struct code_range allocator;
	/// Of an operator new that calls malloc.
	struct code_range plain_new;
	bool is_known, is_being_found;
};

extern struct next_functions next;

void find_next_functions(void);

/// False inside the search, where an allocation must fail.
static inline bool knows_next(void)
{
	if (UNLIKELY(!next.is_known))
		find_next_functions();
	return next.is_known;
}

// sender.c

/// NULL if there is no recorder.
struct channel *find_channel(void);
/// Whether it is too early to look for one.
bool is_too_early(void);
uint64_t channel_time(const struct channel *channel);

void send_plain(enum message_kind kind, uint16_t flags, uintptr_t address, uint64_t bytes);

/// Gives its work as so many bytes to copy, which is 0 if there was no room.
size_t send_with_stack(enum message_kind kind, uint16_t flags, uintptr_t address, uint64_t bytes, uint64_t weight,
		       uintptr_t caller);

// The rest only once the channel is found.

bool send_python(const void *bytes, size_t size);
int32_t process_id(void);
/// Gives how much could be read.
size_t read_carefully(void *to, uintptr_t from, size_t size);

enum {
	LEAST_PAGE_BYTES = 4096,
	BYTES_WORTH_A_CALL = 4096,
};

// python.c

extern _Atomic uint64_t unmappings;

/// For the sample that will have these registers. Gives its work, as send_with_stack() does.
size_t send_python_frames(uint64_t pc, uint64_t stack_pointer);

// sampler.c

/// The bytes that a thread allocates at one group of sites are cut into stretches of `interval`, and one byte of each
/// is drawn at random. So every byte has the same chance, and the error is less than with a Poisson process.
struct byte_stream {
	/// Up to the drawn byte, or else to the end of the stretch.
	int32_t left;
	/// From the drawn byte to the end of the stretch. 0 once it is passed.
	uint32_t after;
	/// A block of this size is always a sample, and is no part of the stream.
	uint32_t interval;
};

extern PER_THREAD struct byte_stream streams[SITE_GROUPS];
/// What is allocated meanwhile is ours, or is counted further out.
extern PER_THREAD bool is_ignoring;

/// The depth of the stack tells apart most of those that allocate through one wrapper.
ALWAYS_INLINE struct byte_stream *stream_of(uintptr_t caller)
{
	uint32_t depth = (uintptr_t)__builtin_dwarf_cfa() % 4096;
	return &streams[((uint32_t)caller + (depth << 12)) * 0x9e3779b1U >> (32 - SITE_GROUP_BITS)];
}

/// Unless this holds, sample() must follow.
ALWAYS_INLINE bool passes(struct byte_stream *stream, size_t size)
{
	return LIKELY(size < stream->interval && (stream->left -= (int32_t)size) >= 0);
}

/// Returns the block, which may be NULL.
void *sample(void *block, struct byte_stream *stream, size_t size, uintptr_t caller);

enum {
	REGION_BITS = 30,
	REGIONS = 1 << (48 - REGION_BITS),
	MARKED_BYTES = 8,
	MARKS = BIT(REGION_BITS) / MARKED_BYTES,
	MARKS_PER_COUNT = 128,
};

/// Where sampled blocks begin, in one region of addresses.
struct marks {
	/// Of the bits that are set. Most frees look only at these, which take less of the program's cache.
	_Atomic uint8_t counts[MARKS / MARKS_PER_COUNT];
	_Atomic uint8_t bits[MARKS / 8];
};

/// NULL for a region in which nothing was sampled.
extern _Atomic(struct marks *) regions[REGIONS];

ALWAYS_INLINE size_t mark_number(const void *block)
{
	return (uintptr_t)block % BIT(REGION_BITS) / MARKED_BYTES;
}

ALWAYS_INLINE struct marks *marks_of(const void *block)
{
	return atomic_load_explicit(&regions[((uintptr_t)block >> REGION_BITS) % REGIONS], memory_order_relaxed);
}

ALWAYS_INLINE bool is_sampled(const void *block)
{
	struct marks *marks = marks_of(block);
	size_t number = mark_number(block);
	return LIKELY(marks) &&
	       UNLIKELY(atomic_load_explicit(&marks->counts[number / MARKS_PER_COUNT], memory_order_relaxed)) &&
	       atomic_load_explicit(&marks->bits[number / 8], memory_order_relaxed) >> number % 8 & 1;
}

/// These are for a block that was sampled.
void tell_freed(const void *block);
/// Around a realloc, which counts as a free and a new allocation unless it fails.
void begin_move(const void *block);
void end_move(const void *block, bool has_failed);

#pragma GCC visibility pop
