// The part of our BPF program that knows which threads we watch.
#pragma once

#include "kernel/bpf/pid_numbers.bpf.h"
#include "kernel/bpf/wait_probe.h"

MAP(shared, BPF_MAP_TYPE_ARRAY, __u32, struct probe_shared, 1, BPF_F_MMAPABLE);
MAP(buckets, BPF_MAP_TYPE_ARRAY, __u32, struct probe_bucket, PROBE_BUCKETS, BPF_F_MMAPABLE);
/// The tids of the threads that were there before us, each until it is first seen.
MAP(seeds, BPF_MAP_TYPE_HASH, __s32, __u32, 2 * PROBE_MOST_THREADS, BPF_F_NO_PREALLOC);
MAP(cgroups, BPF_MAP_TYPE_CGROUP_ARRAY, __u32, __u32, PROBE_MOST_CGROUPS, 0);

static __always_inline struct probe_shared *shared_state(void)
{
	return bpf_map_lookup_elem(&shared, &(__u32){ 0 });
}

static __always_inline __s32 tid_of(const struct probe_shared *state, struct task_struct *task)
{
	return state->namespace ? number_in(state->namespace, task) : task->pid;
}

static __always_inline __s32 pid_of(const struct probe_shared *state, struct task_struct *task)
{
	return state->namespace ? number_in(state->namespace, task->group_leader) : task->tgid;
}

static __always_inline void identify(const struct probe_shared *state, struct task_struct *task,
				     struct probe_thread *thread)
{
	thread->global_tid = task->pid;
	thread->wait.tid = tid_of(state, task);
	thread->wait.pid = pid_of(state, task);
}

/// The address of its kernel stack, which is its own for life. The verifier allows no arithmetic on that of the task.
static __always_inline __u64 name_of(struct task_struct *task)
{
	return (__u64)task->stack;
}

static __always_inline struct probe_bucket *bucket_of(struct task_struct *task)
{
	return bpf_map_lookup_elem(&buckets, &(__u32){ probe_mix(0, name_of(task)) % PROBE_BUCKETS });
}

/// The verifier goes through all that follows once for each place that it can tell apart, so this one hides it.
static __always_inline struct probe_thread *thread_at(struct probe_bucket *bucket, __u32 place)
{
	if (place >= PROBE_BUCKET_THREADS)
		return NULL;
	return &bucket->threads[(place + *(volatile __u32 *)&bucket->zero) % PROBE_BUCKET_THREADS];
}

static __always_inline struct probe_thread *track(struct probe_shared *state, struct task_struct *task,
						  enum probe_state as)
{
	struct probe_bucket *bucket = bucket_of(task);
	if (!bucket || !tid_of(state, task))
		return NULL;
	__u32 place = 0;
	while (place < PROBE_BUCKET_THREADS && __sync_val_compare_and_swap(&bucket->tasks[place], 0, name_of(task)))
		place++;
	struct probe_thread *thread = thread_at(bucket, place);
	if (!thread) {
		__sync_fetch_and_add(&state->untracked, 1);
		return NULL;
	}
	__builtin_memset(thread, 0, sizeof(*thread));
	thread->since = state->start;
	thread->run_time = task->se.sum_exec_runtime;
	thread->is_early = true;
	identify(state, task, thread);
	thread->wait.state = as;
	return thread;
}

/// LEFT is what stands in place of its name.
static __always_inline void forget(struct task_struct *task, __u64 left)
{
	struct probe_bucket *bucket = bucket_of(task);
	for (__u32 place = 0; bucket && place < PROBE_BUCKET_THREADS; place++)
		if (bucket->tasks[place] == name_of(task))
			bucket->tasks[place] = left;
}

/// A seeded thread is tracked from here on, and is taken to be in the state AS.
static __always_inline struct probe_thread *find(struct probe_shared *state, struct task_struct *task,
						 enum probe_state as)
{
	struct probe_bucket *bucket = bucket_of(task);
	if (!bucket || task->flags & TASK_IS_KERNEL)
		return NULL;
	for (__u32 place = 0; place < PROBE_BUCKET_THREADS; place++)
		if (bucket->tasks[place] == name_of(task))
			return thread_at(bucket, place);
	__s32 tid = state->seeds ? tid_of(state, task) : 0;
	// Its waker may look at the same moment, and only one is to track it.
	if (!tid || !bpf_map_lookup_elem(&seeds, &tid) || bpf_map_delete_elem(&seeds, &tid))
		return NULL;
	__sync_fetch_and_add(&state->seeds, -1);
	return track(state, task, as);
}

/// Whether a wait counts that the running thread begins here.
static __always_inline bool passes_filters(const struct probe_shared *state)
{
	__u32 cpu = state->has_cpu_filter ? bpf_get_smp_processor_id() % PROBE_MOST_CPUS : 0;
	if (state->has_cpu_filter && !(state->cpus[cpu / 8] >> cpu % 8 & 1))
		return false;
	for (__u32 i = 0; i < state->cgroups && i < PROBE_MOST_CGROUPS; i++)
		if (bpf_current_task_under_cgroup(&cgroups, i) == 1)
			return true;
	return !state->cgroups;
}
