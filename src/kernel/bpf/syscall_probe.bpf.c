// Runs in the kernel at both ends of each system call. It adds the call to its thread's sums, sends it, or both.
//
// Its filters run before the sample is made, so only slow calls pay for a stack. The recorder takes a thread's sums
// once that has ended, so neither side needs a lock.
#include "kernel/bpf/syscall_details.bpf.h"

/// The kernel lets only a program that may be used under the GPL read its tasks.
char licence[] SEC("license") = "Dual MIT/GPL";

enum {
	THREAD_IS_IN_32_BIT_CALL = 0x2,
	/// 32-bit calls have no plans of their own.
	COMPAT_EXIT = SYSCALL_IS_COMPAT | 1,
	COMPAT_EXIT_GROUP = SYSCALL_IS_COMPAT | 252,
	/// No description has this key, so the descriptor is looked at when the call ends.
	UNDESCRIBED = 1,
	PLACES_FOR_A_SUM = 8,
	/// A class's count must not wrap.
	FULL_SUM = 1U << 31,
};

struct pt_regs___arguments {
	unsigned long orig_ax, di, si, dx, r10, r8, r9, bx, cx, bp;
} RELOCATED;

struct thread_info___status {
	__u32 status;
} RELOCATED;

MAP(sums, BPF_MAP_TYPE_ARRAY, __u32, struct syscall_sum, SYSCALL_SUMS, BPF_F_MMAPABLE);
MAP(rings, BPF_MAP_TYPE_PERF_EVENT_ARRAY, __u32, __u32, 0, 0);
/// May hold a program that reads a runtime's frames, at the instant of the call's own stack.
MAP(frame_readers, BPF_MAP_TYPE_PROG_ARRAY, __u32, __u32, 1, 0);

static __always_inline const struct syscall_plan *plan_of(const struct syscall_shared *state, __u64 number)
{
	number = number < OTHER_SYSCALLS ? number : OTHER_SYSCALLS;
	PIN(number);
	return &state->plans[number % CALL_NUMBERS];
}

static __always_inline __u32 number_of(struct task_struct *task, __u64 number)
{
	bool is_compat = ((struct thread_info___status *)&task->thread_info)->status & THREAD_IS_IN_32_BIT_CALL;
	return (number < SYSCALL_IS_COMPAT ? number : SYSCALL_IS_COMPAT - 1) | (is_compat ? SYSCALL_IS_COMPAT : 0);
}

static __always_inline bool counts(const struct syscall_shared *state, const struct syscall_plan *plan)
{
	return state->is_on && plan->is_wanted && (!(state->has_cpu_filter || state->cgroups) || passes_filters());
}

static __always_inline void take_arguments(struct syscall_thread *thread, const struct pt_regs___arguments *registers)
{
	__u64 *arguments = thread->arguments;
	arguments[2] = registers->dx;
	if (thread->number & SYSCALL_IS_COMPAT) {
		arguments[0] = (__u32)registers->bx;
		arguments[1] = (__u32)registers->cx;
		arguments[3] = (__u32)registers->si;
		arguments[4] = (__u32)registers->di;
		arguments[5] = (__u32)registers->bp;
	} else {
		arguments[0] = registers->di;
		arguments[1] = registers->si;
		arguments[3] = registers->r10;
		arguments[4] = registers->r8;
		arguments[5] = registers->r9;
	}
}

static __always_inline __u64 described_argument(const struct syscall_plan *plan, __u32 index)
{
	__u64 argument = plan->described[index] - 1;
	PIN(argument);
	argument = argument < SYSCALL_ARGUMENTS ? argument : 0;
	PIN(argument);
	return argument;
}

static __always_inline union message *begin_message(__u32 side, const struct syscall_plan *plan,
						    const struct syscall_thread *thread, enum syscall_state state)
{
	union message *message = bpf_map_lookup_elem(&messages, &side);
	if (!message)
		return NULL;
	message->call = (struct stored_syscall){
		state,
		plan->argument_count,
		thread->number,
		offsetof(struct stored_syscall, arguments) + plan->argument_count * sizeof(__u64),
	};
	__builtin_memcpy(message->call.arguments, thread->arguments, sizeof(thread->arguments));
	return message;
}

static __always_inline void send(void *context, struct syscall_shared *state, union message *message)
{
	__u64 size = message->call.size;
	PIN(size);
	if (size > sizeof(*message) || bpf_perf_event_output(context, &rings, BPF_F_CURRENT_CPU, message, size))
		__sync_fetch_and_add(&state->lost, 1);
}

static __always_inline __u64 class_of(__u64 duration)
{
	// No instruction finds the highest bit, and each branch would double the verifier's work.
	__u64 steps = duration >> DURATION_STEP_BITS, rest = steps >> DURATION_CLASS_BITS, octave = 0;
#pragma unroll
	for (__u32 bits = 16; bits; bits /= 2) {
		__u64 above = -(rest >> bits);
		PIN(above);
		__u64 shift = (above >> 63) * bits;
		octave += shift;
		rest >>= shift;
	}
	__u64 class = (octave << DURATION_CLASS_BITS) + (steps >> octave);
	PIN(class);
	return class < DURATION_CLASSES ? class : DURATION_CLASSES - 1;
}

/// NULL if there is no room. We free places, so a key may come to have two.
static __always_inline struct syscall_sum *sum_of(struct syscall_shared *state, __u64 key)
{
	__u32 first = probe_mix(0, key) % (SYSCALL_SUMS / PLACES_FOR_A_SUM) * PLACES_FOR_A_SUM;
	for (__u32 i = 0; i < PLACES_FOR_A_SUM; i++) {
		__u64 *place = &state->sum_keys[first + i];
		if (*place == key || (!*place && !__sync_val_compare_and_swap(place, 0, key)))
			return bpf_map_lookup_elem(&sums, &(__u32){ first + i });
	}
	return NULL;
}

int add_to_sum(struct syscall_thread *thread, __u64 duration, __u32 error);

/// False if there is no room. A global function is verified once, and not for each way to it.
__noinline int add_to_sum(struct syscall_thread *thread, __u64 duration, __u32 error)
{
	struct syscall_shared *state = shared_state();
	if (!state || !thread)
		return false;
	struct syscall_sum *sum =
		sum_of(state, (__u64)thread->serial << SUM_SERIAL_SHIFT | state->generation << SUM_GENERATION_SHIFT |
				      thread->number << SUM_NUMBER_SHIFT | error);
	if (!sum)
		return false;
	if (!sum->count) {
		sum->pid = thread->pid;
		sum->tid = thread->tid;
		sum->least_ns = duration;
	}
	sum->total_ns += duration;
	sum->least_ns = duration < sum->least_ns ? duration : sum->least_ns;
	sum->most_ns = duration > sum->most_ns ? duration : sum->most_ns;
	__u64 square = duration * duration;
	if (duration >> 32) {
		square = (duration >> 16) * (duration >> 16);
		sum->squares[1] += square >> 32;
		square <<= 32;
	}
	sum->squares[0] += square;
	sum->squares[1] += sum->squares[0] < square;
	sum->classes[class_of(duration)]++;
	if (++sum->count == FULL_SUM)
		thread->serial = __sync_fetch_and_add(&state->serials, 1) + 1;
	return true;
}

int add_all_details(const struct syscall_thread *thread, __u32 has_execed);

__noinline int add_all_details(const struct syscall_thread *thread, __u32 has_execed)
{
	struct task_struct *task = bpf_get_current_task_btf();
	const struct syscall_shared *state = shared_state();
	if (!state || !thread)
		return 0;
	const struct syscall_plan *plan = plan_of(state, thread->number);
#pragma unroll
	for (__u32 i = 0; i < MOST_DESCRIBED_ARGUMENTS; i++) {
		if (!plan->described[i] || !thread->files[i])
			continue;
		__u64 argument = described_argument(plan, i);
		if (!add_description(argument, thread->files[i]))
			add_description(argument, describe_descriptor(task, thread->arguments[argument]));
	}
	if (plan->has_details)
		add_details(plan, thread, task, has_execed);
	return 0;
}

int on_enter(__u64 *context);
int on_exit(__u64 *context);
int on_fork(__u64 *context);
int on_end(__u64 *context);

// NOLINTBEGIN(*-no-int-to-ptr)
SEC("tp_btf/sys_enter")
int on_enter(__u64 *context)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct syscall_shared *state = shared_state();
	struct syscall_thread *thread = state ? running_thread(state, task) : NULL;
	if (!thread)
		return 0;
	thread->phase = PHASE_IN_OTHER;
	thread->number = number_of(task, context[1]);
	const struct syscall_plan *plan = plan_of(state, thread->number);
	if (!counts(state, plan) || (state->awaits_exec && !plan->execs))
		return 0;
	if (state->sends) {
		take_arguments(thread, (void *)context[0]);
#pragma unroll
		for (__u32 i = 0; i < MOST_DESCRIBED_ARGUMENTS; i++)
			thread->files[i] =
				plan->described[i]
					? describe_descriptor(task, thread->arguments[described_argument(plan, i)])
					: 0;
	}
	if (plan->never_returns || thread->number == COMPAT_EXIT || thread->number == COMPAT_EXIT_GROUP) {
		union message *message = begin_message(AT_ENTRY, plan, thread, SYSCALL_NEVER_RETURNS);
		if (message && state->sends && !state->least_ns && !state->only_failures)
			send(context, state, message);
		return 0;
	}
	thread->start = bpf_ktime_get_ns();
	// We read meanwhile, and believe the rest once this is set.
	__asm__ volatile("" ::: "memory");
	thread->phase = PHASE_IN_CALL;
	return 0;
}

SEC("tp_btf/sys_exit")
int on_exit(__u64 *context)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct syscall_shared *state = shared_state();
	struct syscall_thread *thread = state ? running_thread(state, task) : NULL;
	if (!thread)
		return 0;
	const struct pt_regs___arguments *registers = (void *)context[0];
	__s64 result = (__s64)context[1];
	__u32 phase = thread->phase;
	__u64 duration = phase == PHASE_IN_CALL ? bpf_ktime_get_ns() - thread->start : 0;
	thread->phase = PHASE_OUTSIDE;
	// It began before we came, or seccomp turned it away before its tracepoint.
	if (phase == PHASE_UNSEEN || phase == PHASE_OUTSIDE) {
		thread->number = number_of(task, registers->orig_ax);
		take_arguments(thread, registers);
		thread->files[0] = thread->files[1] = UNDESCRIBED;
		if (!counts(state, plan_of(state, thread->number)))
			return 0;
	}
	const struct syscall_plan *plan = plan_of(state, thread->number);
	bool has_execed = plan->execs && !result;
	if (has_execed) {
		thread->tid = thread->pid;
		if (state->awaits_exec)
			state->awaits_exec = state->has_seeds = false;
	}
	if (phase == PHASE_IN_OTHER || state->awaits_exec)
		return 0;
	__u32 error = syscall_error(result);
	bool is_to_be_summed = state->sums && phase != PHASE_UNSEEN;
	bool is_summed = is_to_be_summed && add_to_sum(thread, duration, error);
	bool is_shown = state->sends && duration >= state->least_ns && (error || !state->only_failures);
	if (!is_shown && is_summed == is_to_be_summed)
		return 0;
	union message *message =
		begin_message(AT_EXIT, plan, thread, phase == PHASE_UNSEEN ? SYSCALL_BEGAN_EARLIER : SYSCALL_RETURNED);
	if (!message)
		return 0;
	message->call.is_summed = is_summed;
	message->call.duration_ns = duration;
	message->call.result = result;
	if (is_shown)
		add_all_details(thread, has_execed);
	send(context, state, message);
	if (is_shown)
		bpf_tail_call(context, &frame_readers, 0);
	return 0;
}

SEC("tp_btf/sched_process_fork")
int on_fork(__u64 *context)
{
	struct syscall_shared *state = shared_state();
	struct task_struct *parent = (void *)context[0], *child = (void *)context[1];
	forget(child);
	__u64 address = 0;
	bpf_probe_read_kernel(&address, sizeof(address), &context[1]);
	if (state && state->follows_births && !(parent->flags & TASK_IS_KERNEL) &&
	    (state->watches_all || running_thread(state, parent)))
		track(address, PHASE_IN_OTHER);
	return 0;
}

SEC("tp_btf/sched_process_exit")
int on_end(__u64 *context)
{
	forget((struct task_struct *)context[0]);
	return 0;
}
// NOLINTEND(*-no-int-to-ptr)
