// Runs in the kernel at each switch: takes the stack of the thread that leaves, and ends the wait of the one that
// comes. A wake-up divides that wait into its blocked and its runnable part.
#include "kernel/bpf/call_subject.bpf.h"
#include "kernel/bpf/wakers.bpf.h"

/// The kernel lets only a program that may be used under the GPL read its tasks.
char licence[] SEC("license") = "Dual MIT/GPL";

enum {
	/// A switch sets this flag of a thread's, and only a return to user space clears it: its floating-point
	/// registers are to be loaded. Linux 6.18 moved it from the first of these bits to the second.
	THREAD_STAYED_IN_KERNEL = 1 << 14 | 1 << 19,
	/// The kernel's count of CPU time may part from the times of switches by this much before it is told.
	NOISE_NS = 100000,
	MOST_OWED_NS = 1000000,
	/// A sum is in one of so many places that follow one another.
	PLACES_FOR_A_SUM = 8,
};

MAP(sums, BPF_MAP_TYPE_ARRAY, __u32, struct probe_sums, 2, BPF_F_MMAPABLE);

static __always_inline bool send(void *context, const struct probe_thread *thread, enum probe_message_kind kind,
				 __u64 start, const struct probe_sum *sum)
{
	struct room *room = own_room();
	if (!room)
		return false;
	struct probe_message *message = &room->message;
	message->kind = kind;
	message->wait = thread->wait;
	message->wait.epoch = start;
	message->sum = *sum;
	message->sum.count = !thread->is_early;
	message->untold[0] = thread->untold[0];
	message->untold[1] = thread->untold[1];
	return !bpf_perf_event_output(context, &messages, BPF_F_CURRENT_CPU, message, sizeof(*message));
}

/// Each word has a factor of its own, so that the products need not wait for one another.
static __always_inline __u64 hash_of_wait(const struct probe_shared *state, const struct probe_wait *wait)
{
	const __u64 *words = (const __u64 *)wait;
	__u64 hash = 0;
#pragma unroll
	for (__u32 i = 0; i < sizeof(*wait) / sizeof(*words); i++)
		hash += probe_mix(state->secret + i * 0x632be59bU, words[i]);
	return hash;
}

static __always_inline void count_length(struct probe_lengths *classes, __u64 length)
{
	// No instruction finds the highest bit, and each branch would double the verifier's work.
	__u64 rest = length >> PROBE_LEAST_LENGTH_BIT, class = 0;
#pragma unroll
	for (__u32 bits = 8; bits; bits /= 2) {
		__u64 above = -(rest >> bits);
		__asm__("" : "+r"(above));
		__u64 shift = (above >> 63) * bits;
		class += shift;
		rest >>= shift;
	}
	__asm__("" : "+r"(class));
	if (!length || class >= PROBE_LENGTH_CLASSES)
		return;
	classes[class].count++;
	if (length > classes[class].longest_ns)
		classes[class].longest_ns = length;
}

/// NULL if there is no room. A new one has a count of 0.
static __always_inline struct probe_summed *sum_of(const struct probe_shared *state, const struct probe_wait *wait)
{
	struct probe_sums *table = bpf_map_lookup_elem(&sums, &(__u32){ state->open_sums });
	__u64 hash = hash_of_wait(state, wait), key = hash | 1;
	for (__u32 i = 0; table && i < PLACES_FOR_A_SUM; i++) {
		__u32 place = (hash + i) % PROBE_MOST_SUMS;
		if (table->keys[place] == key)
			return &table->items[place];
		if (!table->keys[place] && !__sync_val_compare_and_swap(&table->keys[place], 0, key)) {
			__builtin_memset(&table->items[place], 0, sizeof(*table->items));
			return &table->items[place];
		}
	}
	return NULL;
}

/// A thread is on one CPU at a time, so no other adds to its sums.
static __always_inline bool add_to_sum(const struct probe_shared *state, const struct probe_thread *thread,
				       const struct probe_sum *wait)
{
	struct probe_summed *summed = sum_of(state, &thread->wait);
	if (!summed)
		return false;
	if (!summed->sum.count) {
		summed->wait = thread->wait;
		summed->sum.earlier_ns = wait->earlier_ns;
	}
	summed->sum.blocked_ns += wait->blocked_ns;
	summed->sum.runnable_ns += wait->runnable_ns;
	summed->sum.last_end = wait->last_end;
	summed->sum.last_waking = wait->last_waking;
	count_length(summed->blocked, wait->blocked_ns);
	count_length(summed->runnable, wait->runnable_ns);
	// We believe the rest once this is set.
	__asm__ volatile("" ::: "memory");
	summed->sum.count++;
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
	bool was_blocked = thread->wait.state == PROBE_BLOCKED;
	const struct probe_sum wait = {
		woken - since, end - woken, 1, arrival, thread->waking, was_blocked ? thread->call.blocked_ns : 0,
	};
	bool is_apart = since < state->cut || end - since >= state->least_ns_apart ||
			thread->wait.stack == PROBE_STACK_COPIED || thread->is_early || wait.earlier_ns ||
			(__s64)thread->wait.waker.stack > PROBE_STACK_LOST;
	if (is_apart || thread->wait.epoch < state->cut || since - thread->wait.epoch >= state->epoch_ns)
		thread->wait.epoch = since;
	// Each way is tried if the other has no room.
	bool is_kept =
		(is_apart && send(context, thread, PROBE_WAIT_ENDED, since, &wait)) || add_to_sum(state, thread, &wait);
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
	if (was_blocked) {
		thread->call.blocked_ns += wait.blocked_ns;
		thread->call.end = arrival;
	}
	thread->wait.state = PROBE_RUNNING;
	thread->wait.kernel_stack = 0;
	thread->wait.subject = (struct call_subject){ 0 };
	thread->wait.waker = (struct probe_waker){ 0 };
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

/// Code in the kernel that uses vector registers sets THREAD_STAYED_IN_KERNEL too, so calls are also told apart by
/// this.
static __always_inline __u64 signature_of_call(struct task_struct *task, const struct pt_regs *at)
{
	__u64 transfers = bpf_core_field_exists(task->ioac.syscw) ? task->ioac.syscr + task->ioac.syscw : 0;
	return at->ip + 3 * at->sp + 5 * at->orig_ax + 7 * at->di + 11 * at->si + 13 * at->dx + 17 * at->bx +
	       19 * at->bp + 23 * transfers;
}

/// A system call that blocks again is still one wait, so the count of the one before is taken back.
static __always_inline void follow_call(void *context, struct probe_thread *thread, struct task_struct *task,
					const struct pt_regs *registers, bool blocks)
{
	struct probe_call *call = &thread->call;
	__u64 signature = signature_of_call(task, registers);
	if (!(task->thread_info.flags & THREAD_STAYED_IN_KERNEL) || signature != call->signature) {
		*call = (struct probe_call){ signature };
	} else if (blocks && call->end) {
		const struct probe_sum so_far = { call->blocked_ns, .last_end = call->end };
		if (!send(context, thread, PROBE_CALL_GOES_ON, 0, &so_far))
			call->blocked_ns = 0;
		// That wait is to stay the last of its sum.
		call->end = thread->wait.epoch = 0;
	}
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
	struct room *room = own_room();
	bool blocks = !is_preempted && task->__state;
	const struct pt_regs *registers = user_registers(task);
	follow_call(context, thread, task, registers, blocks);
	thread->since = *now;
	thread->woken = thread->is_early = 0;
	thread->run_time = task->se.sum_exec_runtime;
	thread->wait.stack = task->flags & TASK_IS_EXITING || !room
				     ? PROBE_STACK_NONE
				     : take_stack(context, state, room, registers, thread->wait.pid, false);
	if (blocks && !(task->flags & TASK_IS_EXITING))
		read_call_subject(state->namespace, &thread->wait.subject);
	thread->wait.cpu = state->records_cpus ? (__s32)bpf_get_smp_processor_id() : 0;
	thread->wait.cgroup = state->records_cgroups ? bpf_get_current_cgroup_id() : 0;
	__asm__ volatile("" ::: "memory");
	thread->wait.state = blocks ? PROBE_BLOCKED : PROBE_PREEMPTED;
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
		thread->call = (struct probe_call){ 0 };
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
	struct probe_shared *state = shared_state();
	__u64 now = 0;
	if (!state)
		return 0;
	leave_all_interrupts();
	begin_wait(arguments, state, (struct task_struct *)arguments[1], (bool)arguments[0], &now);
	end_wait(arguments, state, (struct task_struct *)arguments[2], now);
	return 0;
}

/// The task is put in a queue under the lock that its switches hold, so this never comes in the middle of one.
SEC("tp_btf/sched_wakeup")
int on_wakeup(__u64 *arguments)
{
	struct probe_shared *state = shared_state();
	struct probe_thread *thread = state ? find(state, (struct task_struct *)arguments[0], PROBE_BLOCKED) : NULL;
	if (thread && (!thread->woken || thread->wait.state == PROBE_RUNNING))
		thread->woken = time_of_wakeup(thread);
	return 0;
}

/// A new thread waits for a CPU from its birth.
SEC("tp_btf/sched_process_fork")
int on_fork(__u64 *arguments)
{
	struct probe_shared *state = shared_state();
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
