// Binary search, over anything that has positions.
#pragma once

#include <stddef.h>

/// For how many of the POSITIONs below COUNT the condition holds. Those must all come before the others.
#define BISECT(count, position, condition)                            \
	({                                                            \
		size_t held_ = 0;                                     \
		for (size_t end_ = (count); held_ < end_;) {          \
			size_t position = held_ + (end_ - held_) / 2; \
			if (condition)                                \
				held_ = (position) + 1;               \
			else                                          \
				end_ = (position);                    \
		}                                                     \
		held_;                                                \
	})
