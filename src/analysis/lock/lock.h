// `stint lock`: who waited for the kernel's locks, or for a program's own.
#pragma once

#include "analysis/analysis.h"

enum lock_event {
	ON_BEGIN,
	ON_END
};

enum lock_field {
	FIELD_ADDRESS,
	/// Only the beginning has them.
	FIELD_FLAGS
};

extern const struct analysis_report lock_contention, lock_futexes;
