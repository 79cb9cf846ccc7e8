// Reads the Python frames of the thread that runs, at the instant of a sample, of a switch, of a wake-up by it, or
// of a traced system call's end.
#include "kernel/bpf/pid_numbers.bpf.h"
#include "kernel/bpf/python_walk.bpf.h"

/// The kernel lets only a program that may be used under the GPL read its tasks.
char licence[] SEC("license") = "Dual MIT/GPL";

struct mm_struct___python {
	unsigned long start_code, end_code, start_stack;
} RELOCATED;

struct thread_struct___python {
	unsigned long fsbase;
} RELOCATED;

struct task_struct___python {
	struct mm_struct___python *mm;
	struct thread_struct___python thread;
	__u64 self_exec_id, start_time;
} RELOCATED;

/// One may interrupt another, so each has its own room.
enum hook {
	HOOK_SAMPLE,
	HOOK_SWITCH,
	HOOK_WAKING,
	HOOK_CALL,
	HOOK_COUNT,
};

enum {
	SENT_BITS = 17,
	KNOWN_THREADS = 1 << 12,
};

/// Both forget by being overwritten.
struct memory {
	__u64 sent_codes[1 << SENT_BITS];
	/// Thread states, by a hash of the task. Each is checked before use.
	__u64 threads[KNOWN_THREADS];
};

MAP(settings, BPF_MAP_TYPE_ARRAY, __u32, struct python_settings, 1, 0);
MAP(processes, BPF_MAP_TYPE_LRU_HASH, struct python_program, struct python_process, PYTHON_MOST_PROCESSES, 0);
MAP(recorded, BPF_MAP_TYPE_LRU_HASH, __s32, __u32, PYTHON_MOST_PROCESSES, 0);
MAP(memories, BPF_MAP_TYPE_ARRAY, __u32, struct memory, 1, 0);
MAP(walks, BPF_MAP_TYPE_PERCPU_ARRAY, __u32, struct python_walk, HOOK_COUNT, 0);
MAP(codes, BPF_MAP_TYPE_PERCPU_ARRAY, __u32, struct python_code, HOOK_COUNT, 0);
MAP(messages, BPF_MAP_TYPE_PERF_EVENT_ARRAY, __u32, __u32, 0, 0);

struct stack_reading {
	void *context;
	struct python_walk *walk;
	struct python_code *code;
	struct memory *memory;
	/// Tells the process, and the program that it runs, from all others.
	__u64 salt;
};

static __always_inline bool python_read(void *source, void *out, __u32 size, __u64 address)
{
	return !bpf_probe_read_user(out, size, (const void *)address); // NOLINT(*-no-int-to-ptr)
}

static long take_frame(__u32 index, const struct stack_reading *reading)
{
	return !python_step(reading->walk);
}

/// A thread has a state in each interpreter that it has entered, and the newest with a frame is the one that runs.
static long seek_thread(__u32 index, const struct stack_reading *reading)
{
	struct python_walk *walk = reading->walk;
	if (!python_next_thread(walk))
		return 1;
	return walk->thread && python_begin_stack(walk) && walk->frame;
}

static long send_code(__u32 index, const struct stack_reading *reading)
{
	const struct python_frame *frame = &reading->walk->stack.frames[index % PYTHON_MOST_FRAMES];
	__u64 name = python_mix(reading->salt, frame->key);
	__u64 *sent = &reading->memory->sent_codes[name % (1 << SENT_BITS)];
	if (*sent == name)
		return 0;
	__u64 bytes =
		python_at_most(python_read_code(reading->walk, frame->code, reading->code), sizeof(*reading->code));
	if (bytes && !bpf_perf_event_output(reading->context, &messages, BPF_F_CURRENT_CPU, reading->code, bytes))
		*sent = name;
	return 0;
}

static __always_inline bool is_recorded(struct task_struct *task)
{
	const struct python_settings *chosen = bpf_map_lookup_elem(&settings, &(__u32){ 0 });
	if (!chosen || !chosen->is_choosy)
		return true;
	__s32 pid = chosen->namespace ? number_in(chosen->namespace, task->group_leader) : task->tgid;
	return bpf_map_lookup_elem(&recorded, &pid);
}

/// A PC of 0 stands for the registers with which the thread entered the kernel.
static __always_inline void send_stack(void *context, __u32 hook, __u64 pc, __u64 stack_pointer)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct task_struct___python *own = (void *)task;
	struct mm_struct___python *space = own->mm;
	if (!space || task->flags & (TASK_IS_KERNEL | TASK_IS_EXITING))
		return;
	const struct python_program program = { space->start_code, space->end_code, space->start_stack };
	const struct python_process *process = bpf_map_lookup_elem(&processes, &program);
	if (!process || (hook != HOOK_SAMPLE && hook != HOOK_CALL && !is_recorded(task)))
		return;
	struct stack_reading reading = {
		context,
		bpf_map_lookup_elem(&walks, &hook),
		bpf_map_lookup_elem(&codes, &hook),
		bpf_map_lookup_elem(&memories, &(__u32){ 0 }),
		python_mix(((struct task_struct___python *)task->group_leader)->start_time + task->tgid,
			   own->self_exec_id),
	};
	struct python_walk *walk = reading.walk;
	if (!walk || !reading.code || !reading.memory)
		return;
	walk->process = *process;
	// On x86-64, glibc and musl both keep the pthread_t there.
	walk->wanted = own->thread.fsbase;
	__u64 *known = &reading.memory->threads[python_mix(reading.salt, task->pid) % KNOWN_THREADS];
	walk->thread = *known;
	if (python_begin_stack(walk))
		bpf_loop(PYTHON_MOST_STEPS, take_frame, &reading, 0);
	if (!walk->stack.depth) {
		python_begin_threads(walk);
		bpf_loop(PYTHON_MOST_THREADS, seek_thread, &reading, 0);
		*known = walk->thread;
		bpf_loop(PYTHON_MOST_STEPS, take_frame, &reading, 0);
	}
	if (walk->is_broken)
		return;
	bpf_loop(walk->stack.depth, send_code, &reading, 0);
	const struct pt_regs *entered = (void *)bpf_task_pt_regs(task); // NOLINT(*-int-to-ptr)
	walk->stack.pc = pc ?: entered->ip;
	walk->stack.stack_pointer = pc ? stack_pointer : entered->sp;
	bpf_perf_event_output(context, &messages, BPF_F_CURRENT_CPU, &walk->stack, python_stack_bytes(&walk->stack));
}

/// The start of the kernel's struct bpf_perf_event_data, on x86-64.
struct sampled_registers {
	__u64 others[16], ip, cs, flags, sp;
};

int on_sample(struct sampled_registers *registers);
int on_switch(void *arguments);
int on_waking(void *arguments);
int on_call(void *arguments);

/// Gives 1, so that the sample is written.
SEC("perf_event")
int on_sample(struct sampled_registers *registers)
{
	send_stack(registers, HOOK_SAMPLE, registers->cs & 3 ? registers->ip : 0, registers->sp);
	return 1;
}

SEC("tp_btf/sched_switch")
int on_switch(void *arguments)
{
	send_stack(arguments, HOOK_SWITCH, 0, 0);
	return 0;
}

SEC("tp_btf/sched_waking")
int on_waking(void *arguments)
{
	send_stack(arguments, HOOK_WAKING, 0, 0);
	return 0;
}

/// It is not attached: syscall_probe.bpf.c goes on to it.
SEC("tp_btf/sys_exit")
int on_call(void *arguments)
{
	send_stack(arguments, HOOK_CALL, 0, 0);
	return 0;
}
