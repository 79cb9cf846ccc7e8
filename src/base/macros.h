// Small helpers that every folder uses: arithmetic, and scopes that own what they open.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/param.h> // MIN and MAX
#include <unistd.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define BIT(number) (1ULL << (number))
#define ALIGN_UP(value, unit) (((value) + (unit)-1) / (unit) * (unit))
/// -1, 0 or 1, for a sort in rising order.
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define PRINTF_LIKE(pattern, first) __attribute__((format(printf, pattern, first)))
#define MUST_USE __attribute__((warn_unused_result))
/// For static functions on the hottest paths, and for the rare cases that would crowd those.
#define ALWAYS_INLINE static inline __attribute__((always_inline))
#define NEVER_INLINE static __attribute__((noinline))

#define NS_PER_US 1000ULL
#define NS_PER_MS 1000000ULL
#define NS_PER_SECOND 1000000000ULL

/// A pointer that is passed to TYPE_free() when its scope ends. DEFINE_OWNED(TYPE) follows that function.
#define OWNED(type) __attribute__((cleanup(type##_drop))) struct type *
#define DEFINE_OWNED(type)                                  \
	static inline void type##_drop(struct type **owner) \
	{                                                   \
		if (*owner)                                 \
			type##_free(*owner);                \
	}

/// A struct on the stack that is passed to TYPE_release() when its scope ends. That may be its only use.
#define SCOPED(type) __attribute__((cleanup(type##_release), unused)) struct type

/// Marks a pointer from malloc(), or a descriptor, that ends with its scope.
#define AUTO_FREE __attribute__((cleanup(auto_free)))
#define AUTO_CLOSE __attribute__((cleanup(auto_close), unused))

/// Hands on what a scope owned.
#define TAKE(owner)                           \
	({                                    \
		__auto_type taken_ = (owner); \
		(owner) = NULL;               \
		taken_;                       \
	})

static inline int take_fd(int *owner)
{
	int fd = *owner;
	*owner = -1;
	return fd;
}

static inline void auto_free(void *owner)
{
	void *pointer;
	__builtin_memcpy(&pointer, owner, sizeof(pointer));
	free(pointer);
}

static inline void auto_close(const int *fd)
{
	if (*fd >= 0)
		close(*fd);
}
