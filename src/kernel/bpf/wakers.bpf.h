// The part of our BPF program that finds who ends a wait.
//
// sched_waking runs in the waker's context, which may be an interrupt that has nothing to do with the thread under it.
// Not every kernel lets a program read whether that is so, so we follow each CPU into and out of its interrupts.
//
// A packet on the loopback is received in a soft interrupt, but within the call that sent it, so the sender is the
// waker. If the kernel mixes several senders' packets, it is the interrupt `network`. Before Linux 6.16, the stack of a
// thread that exits takes a kernel with function tracing.
#pragma once

#include "kernel/bpf/stack_walk.bpf.h"
#include "kernel/bpf/threads.bpf.h"

enum {
	SOFT_TIMER = 1,
	SOFT_RECEIVE = 3,
	SOFT_FINE_TIMER = 8,
	/// The kernel takes microseconds to walk its own stack, so a CPU does that only so often, after a burst.
	KERNEL_STACK_EVERY_NS = 200000,
	KERNEL_STACK_BURST_NS = 2000 * KERNEL_STACK_EVERY_NS,
};

/// "ksoftirq"
#define SOFT_THREAD_NAME 0x71726974666f736bULL

struct cpu_context {
	/// The enum probe_waker_kind of the hard interrupt that runs, and the number of the soft one plus 1; or 0.
	__u32 hard, soft;
	/// Of the hard one, in the kernel's memory.
	const char *name;
	/// The task that has sent itself all the packets which are to be received, and whether a device has added any.
	__u64 sender;
	bool has_foreign_packets;
	/// More are to be received than those that are at the moment.
	bool is_raised;
	/// The address of the CPU's ksoftirqd, once it was seen. If that is to receive the packets, their sender as it
	/// was at the time in `sent`, or 0.
	struct task_struct *soft_thread;
	struct probe_waker sender_then;
	__u64 sent;
	/// A bit for each device that has been seen to bring packets.
	__u64 network_devices;
	/// When it last began a wake-up, unless that has taken long.
	__u64 waking;
	/// Kernel stacks are paid for up to this time.
	__u64 paid_until;
};

MAP(contexts, BPF_MAP_TYPE_PERCPU_ARRAY, __u32, struct cpu_context, 1, 0);

static __always_inline struct cpu_context *own_context(void)
{
	return bpf_map_lookup_elem(&contexts, &(__u32){ 0 });
}

/// No switch happens within an interrupt, so this mends an exit that we were not shown.
static __always_inline void leave_all_interrupts(void)
{
	struct cpu_context *cpu = own_context();
	if (cpu)
		cpu->hard = cpu->soft = 0;
}

static __always_inline __u64 bit_of_device(const char *name)
{
	return name ? 1ULL << probe_mix(0, (__u64)name) % 64 : 0;
}

static __always_inline int enter_hard(enum probe_waker_kind kind, const char *name)
{
	struct cpu_context *cpu = own_context();
	if (!cpu)
		return 0;
	cpu->hard = kind;
	cpu->name = name;
	// A device can add to packets that are being received without raising anything.
	cpu->has_foreign_packets |= cpu->soft == SOFT_RECEIVE + 1 && cpu->network_devices & bit_of_device(name);
	return 0;
}

/// A loopback's packets are received in a soft interrupt, but on behalf of the system call that sent them.
static __always_inline bool is_own_work(const struct cpu_context *cpu, struct task_struct *task)
{
	return !cpu->hard && task->pid &&
	       (!cpu->soft ||
		(cpu->soft == SOFT_RECEIVE + 1 && cpu->sender == name_of(task) && !cpu->has_foreign_packets));
}

static __always_inline void describe_interrupt(const struct cpu_context *cpu, struct probe_waker *waker)
{
	bool is_timer = cpu->hard ? cpu->hard == PROBE_WAKER_TIMER
				  : cpu->soft == SOFT_TIMER + 1 || cpu->soft == SOFT_FINE_TIMER + 1;
	waker->kind = is_timer ? PROBE_WAKER_TIMER : PROBE_WAKER_INTERRUPT;
	if (cpu->hard && cpu->name)
		bpf_probe_read_kernel_str(waker->name, sizeof(waker->name), cpu->name);
	else if (!cpu->hard && !is_timer)
		waker->soft_interrupt = cpu->soft;
}

/// An exit wakes others when the thread's memory is gone.
static __always_inline int take_last_stack(void *context)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct probe_shared *state = shared_state();
	struct probe_thread *own = state && task->mm ? find(state, task, PROBE_RUNNING) : NULL;
	// Interrupts are on, and one that wakes a thread would use the usual room.
	struct room *room = bpf_map_lookup_elem(&rooms, &(__u32){ 1 });
	if (own && room && passes_filters(state))
		own->last_stack = take_stack(context, state, room, user_registers(task), own->wait.pid, true);
	return 0;
}

static __always_inline void describe_thread(void *context, struct probe_shared *state, struct room *room,
					    struct task_struct *task, struct probe_waker *waker)
{
	struct probe_thread *own = find(state, task, PROBE_RUNNING);
	// Once it is reaped, it has no number.
	bool is_known = own && own->global_tid == task->pid;
	waker->kind = PROBE_WAKER_THREAD;
	waker->pid = is_known ? own->wait.pid : pid_of(state, task);
	waker->tid = is_known ? own->wait.tid : tid_of(state, task);
	waker->name[0] = ((const __u64 *)task->comm)[0];
	waker->name[1] = ((const __u64 *)task->comm)[1];
	bool is_watched = own || (state->watches_all && waker->tid && !(task->flags & TASK_IS_KERNEL));
	if (!is_watched || !passes_filters(state))
		return;
	__u64 stack = own ? own->last_stack : PROBE_STACK_NONE;
	if (!stack && task->mm)
		stack = take_stack(context, state, room, user_registers(task), waker->pid, true);
	waker->stack = stack ? stack : PROBE_STACK_LOST;
}

/// While ksoftirqd has work, Linux before 6.5 leaves it the packets that a system call sends too.
static __always_inline void keep_sender(void *context, struct cpu_context *cpu, struct task_struct *task)
{
	struct task_struct *soft_thread = cpu->soft_thread;
	struct probe_shared *state = shared_state();
	struct room *room = own_room();
	if (!state || !room || cpu->soft || !soft_thread || READ_FIELD(soft_thread, __state))
		return;
	__u64 earlier = cpu->sent ? cpu->sender_then.stack : 0;
	cpu->sender_then = (struct probe_waker){ 0 };
	describe_thread(context, state, room, task, &cpu->sender_then);
	// There is no telling which of two packets wakes whom.
	if (earlier && earlier != cpu->sender_then.stack)
		cpu->sender_then.stack = PROBE_STACK_LOST;
	cpu->sent = bpf_ktime_get_ns();
}

static __always_inline bool receives_for_sender(const struct cpu_context *cpu)
{
	return !cpu->hard && cpu->soft == SOFT_RECEIVE + 1 && cpu->sent && !cpu->has_foreign_packets;
}

/// They are for waits that are long, or for a device or a lock in the kernel.
static __always_inline bool takes_kernel_stacks(const struct probe_shared *state, struct cpu_context *cpu,
						const struct probe_thread *thread, struct task_struct *task)
{
	__u64 now = cpu->waking;
	if (!state->records_kernel || thread->wait.state != PROBE_BLOCKED ||
	    cpu->paid_until > now + KERNEL_STACK_BURST_NS ||
	    (now - thread->since < state->least_ns_apart && !(task->__state & TASK_STATE_UNINTERRUPTIBLE)))
		return false;
	cpu->paid_until = (cpu->paid_until > now ? cpu->paid_until : now) + KERNEL_STACK_EVERY_NS;
	return true;
}

/// The time of a wake-up. One that this CPU has only just begun needs no second look at the clock.
static __always_inline __u64 time_of_wakeup(const struct probe_thread *thread)
{
	struct cpu_context *cpu = own_context();
	__u64 waking = thread->waking;
	bool is_fresh = cpu && cpu->waking == waking && waking > thread->since && thread->wait.state == PROBE_BLOCKED;
	return is_fresh ? waking : bpf_ktime_get_ns();
}

int on_waking(__u64 *arguments);
int on_exit(__u64 *arguments);
int on_early_exit(__u64 *arguments);
int on_device(__u64 *arguments);
int on_timer(void *arguments);
int on_other_cpu(void *arguments);
int after_hard(void *arguments);
int on_raise(__u64 *arguments);
int on_soft(__u64 *arguments);
int after_soft(__u64 *arguments);

// NOLINTBEGIN(*-no-int-to-ptr)
/// The task may still be on its way off another CPU, and so seem to run.
SEC("tp_btf/sched_waking")
int on_waking(__u64 *arguments)
{
	struct task_struct *task = (struct task_struct *)arguments[0], *current = bpf_get_current_task_btf();
	struct probe_shared *state = shared_state();
	struct probe_thread *thread = state ? find(state, task, PROBE_BLOCKED) : NULL;
	if (!thread || thread->wait.state == PROBE_PREEMPTED || name_of(task) == name_of(current))
		return 0;
	struct cpu_context *cpu = own_context();
	struct room *room = own_room();
	if (!cpu || !room)
		return 0;
	struct probe_waker *waker = &thread->wait.waker;
	*waker = (struct probe_waker){ 0 };
	bool is_own = is_own_work(cpu, current), is_late = !is_own && receives_for_sender(cpu);
	if (is_own)
		describe_thread(arguments, state, room, current, waker);
	else if (is_late)
		*waker = cpu->sender_then;
	else
		describe_interrupt(cpu, waker);
	cpu->waking = bpf_ktime_get_ns();
	thread->waking = is_late ? cpu->sent : cpu->waking;
	if (!takes_kernel_stacks(state, cpu, thread, task))
		return 0;
	cpu->waking = 0;
	thread->wait.kernel_stack = take_kernel_stack(arguments, state, room, task);
	if (is_own && waker->stack)
		waker->kernel_stack = take_kernel_stack(arguments, state, room, NULL);
	return 0;
}

SEC("tp_btf/sched_process_exit")
int on_exit(__u64 *arguments)
{
	return take_last_stack(arguments);
}

/// Before Linux 6.16, that tracepoint comes when the memory is gone.
SEC("fentry/exit_signals")
int on_early_exit(__u64 *arguments)
{
	return take_last_stack(arguments);
}

SEC("tp_btf/irq_handler_entry")
int on_device(__u64 *arguments)
{
	return enter_hard(PROBE_WAKER_INTERRUPT, BPF_CORE_READ((struct irqaction *)arguments[1], name));
}
// NOLINTEND(*-no-int-to-ptr)

// wait_tracer.c attaches these three by name, the last two in several places.
SEC("raw_tp")
int on_timer(void *arguments)
{
	return enter_hard(PROBE_WAKER_TIMER, NULL);
}

SEC("raw_tp")
int on_other_cpu(void *arguments)
{
	return enter_hard(PROBE_WAKER_INTERRUPT, NULL);
}

SEC("raw_tp")
int after_hard(void *arguments)
{
	return enter_hard(PROBE_WAKER_UNKNOWN, NULL);
}

SEC("tp_btf/softirq_raise")
int on_raise(__u64 *arguments)
{
	struct cpu_context *cpu = (__u32)arguments[0] == SOFT_RECEIVE ? own_context() : NULL;
	if (!cpu)
		return 0;
	struct task_struct *task = bpf_get_current_task_btf();
	if (is_own_work(cpu, task) && (!cpu->sender || cpu->sender == name_of(task))) {
		cpu->sender = name_of(task);
		keep_sender(arguments, cpu, task);
	} else if (!receives_for_sender(cpu)) {
		cpu->has_foreign_packets = true;
	}
	cpu->network_devices |= cpu->hard ? bit_of_device(cpu->name) : 0;
	cpu->is_raised = true;
	return 0;
}

SEC("tp_btf/softirq_entry")
int on_soft(__u64 *arguments)
{
	struct cpu_context *cpu = own_context();
	if (!cpu)
		return 0;
	struct task_struct *task = cpu->soft_thread ? NULL : bpf_get_current_task_btf();
	if (task && task->flags & TASK_IS_KERNEL && *(const __u64 *)task->comm == SOFT_THREAD_NAME)
		cpu->soft_thread = task;
	cpu->hard = 0;
	cpu->soft = (__u32)arguments[0] + 1;
	cpu->is_raised &= cpu->soft != SOFT_RECEIVE + 1;
	return 0;
}

SEC("tp_btf/softirq_exit")
int after_soft(__u64 *arguments)
{
	struct cpu_context *cpu = own_context();
	if (!cpu)
		return 0;
	if (cpu->soft == SOFT_RECEIVE + 1 && !cpu->is_raised)
		cpu->sender = cpu->sent = cpu->has_foreign_packets = 0;
	cpu->soft = 0;
	return 0;
}
