#include "record/early_forks.h"

#include "base/macros.h"

void early_forks_add(struct early_forks *forks, struct early_fork fork)
{
	forks->latest[forks->added++ % COUNT_OF(forks->latest)] = fork;
}

bool early_forks_take(struct early_forks *forks, int32_t parent_pid, uint64_t since, struct early_fork *out)
{
	for (size_t i = 0; i < MIN(forks->added, COUNT_OF(forks->latest)); i++) {
		struct early_fork *fork = &forks->latest[i];
		if (fork->pid && fork->parent_pid == parent_pid && fork->time >= since) {
			*out = *fork;
			fork->pid = 0;
			return true;
		}
	}
	return false;
}
