// Runs in the kernel at each switch: takes the stack of the thread that leaves, and ends the wait of the one that
// comes. A wake-up divides that wait into its blocked and its runnable part.
#include "kernel/bpf/stack_walk.bpf.h"

/// The kernel lets only a program that may be used under the GPL read its tasks.
char licence[] SEC("license") = "Dual MIT/GPL";

enum {
	TASK_IS_EXITING = 0x4,
	TASK_IS_KERNEL = 0x00200000,
	TASK_STATE_DEAD = 0x80,
	/// The kernel's count of CPU time may part from the times of switches by this much before it is told.
	NOISE_NS = 100000,
	MOST_OWED_NS = 1000000,
	MOST_NAMESPACE_LEVELS = 32,
};

MAP(shared, BPF_MAP_TYPE_ARRAY, __u32, struct probe_shared, 1, BPF_F_MMAPABLE);
MAP(buckets, BPF_MAP_TYPE_ARRAY, __u32, struct probe_bucket, PROBE_BUCKETS, BPF_F_MMAPABLE);
/// The tids of the threads that were there before us, each until it is first seen.
MAP(seeds, BPF_MAP_TYPE_HASH, __s32, __u32, 2 * PROBE_MOST_THREADS, BPF_F_NO_PREALLOC);
MAP(sums, BPF_MAP_TYPE_HASH, struct probe_wait, struct probe_sum, PROBE_MOST_SUMS, 0);
MAP(cgroups, BPF_MAP_TYPE_CGROUP_ARRAY, __u32, __u32, PROBE_MOST_CGROUPS, 0);

/// 0 if the task is outside the namespace.
static __s32 number_in(__u32 namespace, struct task_struct *task)
{
	struct pid *pid = BPF_CORE_READ(task, thread_pid);
	unsigned deepest = BPF_CORE_READ(pid, level);
	const char *numbers = (const char *)pid + bpf_core_field_offset(pid->numbers);
	for (unsigned level = 0; level <= deepest && level <= MOST_NAMESPACE_LEVELS; level++) {
		const struct upid *number = (const void *)(numbers + (size_t)level * bpf_core_type_size(struct upid));
		if (BPF_CORE_READ(number, ns, ns.inum) == namespace)
			return BPF_CORE_READ(number, nr);
	}
	return 0;
}

static __always_inline __s32 tid_of(const struct probe_shared *state, struct task_struct *task)
{
	return state->namespace ? number_in(state->namespace, task) : task->pid;
}

static __always_inline void identify(const struct probe_shared *state, struct task_struct *task,
				     struct probe_thread *thread)
{
	thread->global_tid = task->pid;
	thread->wait.tid = tid_of(state, task);
	thread->wait.pid = state->namespace ? number_in(state->namespace, task->group_leader) : task->tgid;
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

static __always_inline struct probe_thread *track(struct probe_shared *state, struct task_struct *task,
						  enum probe_state as)
{
	struct probe_thread thread = {
		.wait.state = as, state->start, .run_time = task->se.sum_exec_runtime, .is_early = true
	};
	struct probe_bucket *bucket = bucket_of(task);
	identify(state, task, &thread);
	if (!thread.wait.tid || !bucket)
		return NULL;
	for (__u32 place = 0; place < PROBE_BUCKET_THREADS; place++) {
		if (!__sync_val_compare_and_swap(&bucket->tasks[place], 0, name_of(task))) {
			bucket->threads[place] = thread;
			return &bucket->threads[place];
		}
	}
	__sync_fetch_and_add(&state->untracked, 1);
	return NULL;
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
			return &bucket->threads[place];
	__s32 tid = state->seeds ? tid_of(state, task) : 0;
	if (!tid || !bpf_map_lookup_elem(&seeds, &tid))
		return NULL;
	bpf_map_delete_elem(&seeds, &tid);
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

static __always_inline bool send(void *context, const struct probe_thread *thread, enum probe_message_kind kind,
				 __u64 start, const struct probe_sum *sum)
{
	struct probe_message message = { kind, .wait = thread->wait, *sum, { thread->untold[0], thread->untold[1] } };
	message.wait.epoch = start;
	message.sum.count = !thread->is_early;
	return !bpf_perf_event_output(context, &messages, BPF_F_CURRENT_CPU, &message, sizeof(message));
}

/// A thread is on one CPU at a time, so no other adds to its sums.
static __always_inline bool add_to_sum(const struct probe_thread *thread, const struct probe_sum *wait)
{
	struct probe_sum *sum = bpf_map_lookup_elem(&sums, &thread->wait);
	if (!sum)
		return !bpf_map_update_elem(&sums, &thread->wait, wait, BPF_NOEXIST);
	*sum = (struct probe_sum){ sum->blocked_ns + wait->blocked_ns, sum->runnable_ns + wait->runnable_ns,
				   sum->count + 1, wait->last_end };
	return true;
}

static __always_inline __u64 least(__u64 a, __u64 b)
{
	return a < b ? a : b;
}

/// The thread came to a CPU at ARRIVAL. The kernel charges it for the switch to it too, and so do we.
static __always_inline void keep_wait(void *context, struct probe_shared *state, struct probe_thread *thread,
				      __u64 arrival)
{
	__u64 since = thread->since, woken = thread->wait.state == PROBE_PREEMPTED ? since
					     : thread->woken			   ? least(thread->woken, arrival)
										   : arrival;
	__u64 end = arrival - (thread->run_time_owed > 0 ? least(thread->run_time_owed, arrival - woken) : 0);
	const struct probe_sum wait = { woken - since, end - woken, 1, arrival };
	bool is_apart = since < state->cut || end - since >= state->least_ns_apart ||
			thread->wait.stack == PROBE_STACK_COPIED || thread->is_early;
	if (is_apart || thread->wait.epoch < state->cut || since - thread->wait.epoch >= state->epoch_ns)
		thread->wait.epoch = since;
	// Each way is tried if the other has no room.
	bool is_kept = is_apart ? send(context, thread, PROBE_WAIT_ENDED, since, &wait) || add_to_sum(thread, &wait)
				: add_to_sum(thread, &wait);
	if (!is_kept && !is_apart) {
		__sync_fetch_and_add(&state->unsummed, 1);
		is_kept = send(context, thread, PROBE_WAIT_ENDED, since, &wait);
	}
	if (!is_kept) {
		__sync_fetch_and_add(&state->lost, 1);
		thread->untold[0] += wait.blocked_ns;
		thread->untold[1] += wait.runnable_ns;
	}
	if (end - since >= state->least_ns_apart)
		thread->wait.epoch = 0;
	thread->wait.state = PROBE_RUNNING;
	// We read meanwhile, and must not take this for the start of a wait.
	__asm__ volatile("" ::: "memory");
	thread->since = end;
	thread->is_early = false;
}

/// A kernel may skip our program at a switch. The time that the thread has run since the last one tells when that was.
static __always_inline __u64 ran_lately(const struct probe_thread *thread, struct task_struct *task, __u64 now)
{
	return least(task->se.sum_exec_runtime - thread->run_time, now - thread->since);
}

/// Time on a CPU that the kernel does not count as the thread's went to a hypervisor, or to interrupts.
static __always_inline void end_run(struct probe_thread *thread, struct task_struct *task, __u64 now)
{
	__s64 owed =
		thread->run_time_owed + (__s64)(task->se.sum_exec_runtime - thread->run_time - (now - thread->since));
	thread->run_time_owed = owed < -NOISE_NS ? 0 : owed > MOST_OWED_NS ? MOST_OWED_NS : owed;
	if (owed < -NOISE_NS)
		thread->untold[1] -= owed;
}

static __always_inline void end_thread(void *context, struct probe_shared *state, struct task_struct *task,
				       struct probe_thread *thread, __u64 now)
{
	// It may have been seeded as well as seen at its birth, and its number will be used again.
	if (state->seeds)
		bpf_map_delete_elem(&seeds, &(__s32){ thread->wait.tid });
	thread->since = now;
	bool is_told =
		send(context, thread, PROBE_THREAD_ENDED, thread->last_arrival, &(struct probe_sum){ .last_end = now });
	forget(task, is_told ? 0 : PROBE_TASK_ENDED);
	if (!is_told)
		__sync_fetch_and_add(&state->untold_ends, 1);
}

static __always_inline void begin_wait(void *context, struct probe_shared *state, struct task_struct *task,
				       bool is_preempted, __u64 *now)
{
	struct probe_thread *thread = find(state, task, PROBE_RUNNING);
	if (!thread && (!state->watches_all || task->flags & TASK_IS_KERNEL))
		return;
	*now = bpf_ktime_get_ns();
	if (thread && thread->wait.state != PROBE_RUNNING && !thread->is_early)
		keep_wait(context, state, thread, *now - ran_lately(thread, task, *now));
	if (thread && !thread->is_early && !probe_is_filtered(state))
		end_run(thread, task, *now);
	if (!is_preempted && task->__state & TASK_STATE_DEAD) {
		if (thread)
			end_thread(context, state, task, thread, *now);
		return;
	}
	// Once it is reaped, it has no number.
	if (!passes_filters(state) ||
	    (!thread && (task->flags & TASK_IS_EXITING || !(thread = track(state, task, PROBE_RUNNING)))))
		return;
	if (thread->global_tid != task->pid && !(task->flags & TASK_IS_EXITING))
		identify(state, task, thread);
	thread->since = *now;
	thread->woken = thread->is_early = 0;
	thread->run_time = task->se.sum_exec_runtime;
	thread->wait.stack =
		task->flags & TASK_IS_EXITING ? PROBE_STACK_NONE : take_stack(context, state, task, thread->wait.pid);
	thread->wait.cpu = state->records_cpus ? (__s32)bpf_get_smp_processor_id() : 0;
	thread->wait.cgroup = state->records_cgroups ? bpf_get_current_cgroup_id() : 0;
	__asm__ volatile("" ::: "memory");
	thread->wait.state = is_preempted || !task->__state ? PROBE_PREEMPTED : PROBE_BLOCKED;
}

static __always_inline void end_wait(void *context, struct probe_shared *state, struct task_struct *task, __u64 now)
{
	struct probe_thread *thread = find(state, task, PROBE_BLOCKED);
	if (!thread)
		return;
	now = now ? now : bpf_ktime_get_ns();
	// Under a filter, a wait that we did not see begin may be one that does not count.
	if (thread->wait.state == PROBE_RUNNING && !thread->is_early && !probe_is_filtered(state)) {
		thread->since += ran_lately(thread, task, now);
		thread->woken = thread->woken > thread->since ? thread->woken : 0;
		thread->wait.stack = PROBE_STACK_NONE;
		thread->wait.state = thread->woken ? PROBE_BLOCKED : PROBE_PREEMPTED;
		__sync_fetch_and_add(&state->unseen, 1);
	}
	if (thread->wait.state != PROBE_RUNNING)
		keep_wait(context, state, thread, now);
	thread->run_time = task->se.sum_exec_runtime;
	if (!(task->flags & TASK_IS_EXITING))
		thread->last_arrival = now;
}

int on_switch(__u64 *arguments);
int on_wakeup(__u64 *arguments);
int on_fork(__u64 *arguments);

// NOLINTBEGIN(*-no-int-to-ptr)
SEC("tp_btf/sched_switch")
int on_switch(__u64 *arguments)
{
	struct probe_shared *state = bpf_map_lookup_elem(&shared, &(__u32){ 0 });
	__u64 now = 0;
	if (!state)
		return 0;
	begin_wait(arguments, state, (struct task_struct *)arguments[1], (bool)arguments[0], &now);
	end_wait(arguments, state, (struct task_struct *)arguments[2], now);
	return 0;
}

/// The task is put in a queue under the lock that its switches hold, so this never comes in the middle of one.
SEC("tp_btf/sched_wakeup")
int on_wakeup(__u64 *arguments)
{
	struct probe_shared *state = bpf_map_lookup_elem(&shared, &(__u32){ 0 });
	struct probe_thread *thread = state ? find(state, (struct task_struct *)arguments[0], PROBE_BLOCKED) : NULL;
	if (thread && (!thread->woken || thread->wait.state == PROBE_RUNNING))
		thread->woken = bpf_ktime_get_ns();
	return 0;
}

/// A new thread waits for a CPU from its birth.
SEC("tp_btf/sched_process_fork")
int on_fork(__u64 *arguments)
{
	struct probe_shared *state = bpf_map_lookup_elem(&shared, &(__u32){ 0 });
	struct task_struct *parent = (struct task_struct *)arguments[0];
	// The name may have been that of a task whose last switch we were not shown.
	forget((struct task_struct *)arguments[1], 0);
	if (!state || !state->follows_births || parent->flags & TASK_IS_KERNEL ||
	    (!state->watches_all && !find(state, parent, PROBE_RUNNING)))
		return 0;
	struct probe_thread *child = track(state, (struct task_struct *)arguments[1], PROBE_RUNNING);
	if (child && passes_filters(state)) {
		child->since = child->last_arrival = bpf_ktime_get_ns();
		child->is_early = false;
		child->wait.cgroup = state->records_cgroups ? bpf_get_current_cgroup_id() : 0;
		child->wait.state = PROBE_PREEMPTED;
	}
	return 0;
}
// NOLINTEND(*-no-int-to-ptr)
