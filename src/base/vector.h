// Typed growing arrays. A zeroed one is empty. Growth moves the items.
#pragma once

#include "base/macros.h"

#include <string.h>

/// The members of a vector, for a named type: struct numbers { VECTOR_OF(int); };
#define VECTOR_OF(type) \
	type *items;    \
	size_t count, capacity

#define VECTOR(type)             \
	struct {                 \
		VECTOR_OF(type); \
	}

/// Marks a vector on the stack that ends with its scope. Its items are its first member.
#define AUTO_VECTOR AUTO_FREE

/// Makes room for MORE items after the last. False if there is no memory.
#define VECTOR_RESERVE(vector, more)                               \
	(LIKELY((vector)->capacity - (vector)->count >= (more)) || \
	 vector_grow(&(vector)->items, &(vector)->capacity, (vector)->count, (more), sizeof(*(vector)->items)))

/// Appends a value. False if there is no memory.
#define VECTOR_PUSH(vector, ...) \
	(VECTOR_RESERVE(vector, 1) && ((vector)->items[(vector)->count] = (__VA_ARGS__), ++(vector)->count))

/// Appends LENGTH items of an array. False if there is no memory.
#define VECTOR_APPEND(vector, array, length)                                                                   \
	(!(length) || (VECTOR_RESERVE(vector, length) &&                                                       \
		       (memcpy((vector)->items + (vector)->count, array, (length) * sizeof(*(vector)->items)), \
			(vector)->count += (length))))

/// Appends a zeroed item and gives its address, or NULL.
#define VECTOR_ADD(vector)                                                                                       \
	(VECTOR_RESERVE(vector, 1) ? (__typeof__((vector)->items))memset(&(vector)->items[(vector)->count++], 0, \
									 sizeof(*(vector)->items))               \
				   : NULL)

#define VECTOR_LAST(vector) (&(vector)->items[(vector)->count - 1])

/// COMPARE takes two items' addresses and CONTEXT.
#define VECTOR_SORT(vector, compare, context)                                                        \
	do {                                                                                         \
		if ((vector)->count > 1)                                                             \
			qsort_r((vector)->items, (vector)->count, sizeof(*(vector)->items), compare, \
				(void *)(context));                                                  \
	} while (0)

#define VECTOR_RELEASE(vector) (free((vector)->items), (vector)->items = NULL, (vector)->count = (vector)->capacity = 0)

/// Points ITEM at each item of a vector or set in turn.
#define FOR_EACH(item, vector) \
	for (__auto_type item = (vector)->items; item && item < (vector)->items + (vector)->count; item++)

MUST_USE bool vector_grow(void *items_address, size_t *capacity, size_t count, size_t more, size_t item_size);
