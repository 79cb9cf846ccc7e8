// The latest forks whose parents were of no interest. Rings are not in order with each other, so what a parent did
// before its fork may be learnt after it.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct early_fork {
	int32_t pid, parent_pid;
	uint64_t time;
};

/// A zeroed one is empty.
struct early_forks {
	struct early_fork latest[1024];
	size_t added;
};

void early_forks_add(struct early_forks *forks, struct early_fork fork);

/// Takes out a fork that a parent made at or after a time. False if there is none.
bool early_forks_take(struct early_forks *forks, int32_t parent_pid, uint64_t since, struct early_fork *out);
