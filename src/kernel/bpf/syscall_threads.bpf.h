// The part of the BPF program on system calls that knows which threads we watch.
#pragma once

#include "kernel/bpf/pid_numbers.bpf.h"
#include "kernel/bpf/syscall_probe.h"

struct task_struct___birth {
	__u64 start_time;
} RELOCATED;

MAP(shared, BPF_MAP_TYPE_ARRAY, __u32, struct syscall_shared, 1, BPF_F_MMAPABLE);
MAP(buckets, BPF_MAP_TYPE_ARRAY, __u32, struct syscall_bucket, SYSCALL_BUCKETS, BPF_F_MMAPABLE);
MAP(seeds, BPF_MAP_TYPE_HASH, __s32, __u32, PROBE_MOST_THREADS, BPF_F_NO_PREALLOC);
MAP(cgroups, BPF_MAP_TYPE_CGROUP_ARRAY, __u32, __u32, PROBE_MOST_CGROUPS, 0);

static __always_inline struct syscall_shared *shared_state(void)
{
	return bpf_map_lookup_elem(&shared, &(__u32){ 0 });
}

/// A task's name is the address of its kernel stack.
static __always_inline struct syscall_bucket *bucket_of(__u64 name)
{
	return bpf_map_lookup_elem(&buckets, &(__u32){ probe_mix(0, name) % SYSCALL_BUCKETS });
}

/// It hides the place from the verifier, which would go through all that follows once for each.
static __always_inline struct syscall_thread *thread_at(struct syscall_bucket *bucket, __u32 place)
{
	return &bucket->threads[(place + *(volatile __u32 *)&bucket->zero) % SYSCALL_BUCKET_THREADS];
}

static __always_inline struct syscall_thread *tracked(struct task_struct *task)
{
	__u64 name = (__u64)task->stack;
	struct syscall_bucket *bucket = bucket_of(name);
	for (__u32 place = 0; bucket && place < SYSCALL_BUCKET_THREADS; place++)
		if (bucket->tasks[place] == name)
			return thread_at(bucket, place);
	return NULL;
}

static __always_inline void forget(struct task_struct *task)
{
	__u64 name = (__u64)task->stack;
	struct syscall_bucket *bucket = bucket_of(name);
	for (__u32 place = 0; bucket && place < SYSCALL_BUCKET_THREADS; place++)
		if (bucket->tasks[place] == name)
			bucket->tasks[place] = 0;
}

static __always_inline __s32 own_number(const struct syscall_shared *state, struct task_struct *task)
{
	return state->namespace ? number_in(state->namespace, task) : BPF_CORE_READ(task, pid);
}

// NOLINTBEGIN(*-no-int-to-ptr)
int track(__u64 address, __u32 phase);

/// ADDRESS is the task's, as a plain number.
__noinline int track(__u64 address, __u32 phase)
{
	struct task_struct *task = (void *)address;
	__u64 name = (__u64)BPF_CORE_READ(task, stack);
	struct syscall_shared *state = shared_state();
	struct syscall_bucket *bucket = bucket_of(name);
	if (!state || !bucket)
		return 0;
	__s32 tid = own_number(state, task), pid = own_number(state, BPF_CORE_READ(task, group_leader));
	__u32 *seed = bpf_map_lookup_elem(&seeds, &pid);
	if (!tid || (seed && *seed == SEED_SPARED))
		return 0;
	for (__u32 place = 0; place < SYSCALL_BUCKET_THREADS; place++) {
		if (__sync_val_compare_and_swap(&bucket->tasks[place], 0, name))
			continue;
		struct syscall_thread *thread = thread_at(bucket, place);
		thread->phase = phase;
		thread->pid = pid;
		thread->tid = tid;
		thread->serial = __sync_fetch_and_add(&state->serials, 1) + 1;
		return 1;
	}
	__sync_fetch_and_add(&state->untracked, 1);
	return 0;
}

int track_if_watched(void);

/// For the running thread.
__noinline int track_if_watched(void)
{
	__u64 address = bpf_get_current_task();
	struct task_struct *task = (void *)address;
	struct syscall_shared *state = shared_state();
	if (!state)
		return 0;
	if (!state->watches_all) {
		if (state->seeded_at == 1)
			state->seeded_at = bpf_ktime_get_ns();
		if (state->seeded_at &&
		    BPF_CORE_READ((struct task_struct___birth *)task, start_time) > state->seeded_at)
			return 0;
		__s32 tid = own_number(state, task), pid = own_number(state, BPF_CORE_READ(task, group_leader));
		__u32 *seed = bpf_map_lookup_elem(&seeds, &pid);
		if (!(seed && *seed == SEED_PROCESS) && !bpf_map_lookup_elem(&seeds, &tid))
			return 0;
	}
	return track(address, PHASE_UNSEEN);
}
// NOLINTEND(*-no-int-to-ptr)

static __always_inline struct syscall_thread *running_thread(const struct syscall_shared *state,
							     struct task_struct *task)
{
	struct syscall_thread *thread = tracked(task);
	if (thread || !(state->watches_all || state->has_seeds) || !track_if_watched())
		return thread;
	return tracked(task);
}

int passes_filters(void);

/// Whether a call counts that the running thread begins here.
__noinline int passes_filters(void)
{
	const struct syscall_shared *state = shared_state();
	__u32 cpu = bpf_get_smp_processor_id() % PROBE_MOST_CPUS;
	if (!state || (state->has_cpu_filter && !(state->cpus[cpu / 8] >> cpu % 8 & 1)))
		return false;
	for (__u32 i = 0; i < state->cgroups && i < PROBE_MOST_CGROUPS; i++)
		if (bpf_current_task_under_cgroup(&cgroups, i) == 1)
			return true;
	return !state->cgroups;
}
