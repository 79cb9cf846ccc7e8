// Samples the allocations of a process that is running, from uprobes on its allocator. For x86-64.
#include "kernel/bpf/heap_probe.h"
#include "kernel/bpf/kernel_types.bpf.h"

#include <linux/mman.h>

/// The kernel lets only a program that may be used under the GPL write to a ring.
char licence[] SEC("license") = "Dual MIT/GPL";

enum {
	MOST_THREADS = 1 << 16,
	MOST_BLOCKS = 1 << 21,
	/// It settles at 4,000 samples a second.
	SAMPLE_DEBT_NS = 250 * 1000,
	/// An allocator's own calls are no deeper than this.
	MOST_NESTED_BYTES = 64 << 10,
};

/// The kernel's struct pt_regs.
struct probed_registers {
	__u64 r15, r14, r13, r12, bp, bx, r11, r10, r9, r8, ax, cx, dx, si, di, orig_ax, ip, cs, flags, sp;
};

/// The outermost call of a thread, while it lasts.
struct open_call {
	/// Where its return address is, and that address.
	__u64 stack_pointer, caller;
	__u64 kind, size, result_place, is_moving, is_counted;
};

struct sampled_block {
	__u64 pid, address;
};

MAP(shared, BPF_MAP_TYPE_ARRAY, __u32, struct heap_probe_shared, 1, BPF_F_MMAPABLE);
MAP(calls, BPF_MAP_TYPE_HASH, __u32, struct open_call, MOST_THREADS, BPF_F_NO_PREALLOC);
MAP(blocks, BPF_MAP_TYPE_HASH, struct sampled_block, __u8, MOST_BLOCKS, BPF_F_NO_PREALLOC);
MAP(copies, BPF_MAP_TYPE_PERF_EVENT_ARRAY, __u32, __u32, 0, 0);
MAP(messages, BPF_MAP_TYPE_PERF_EVENT_ARRAY, __u32, __u32, 0, 0);

static __always_inline struct sampled_block block_at(__u64 address)
{
	return (struct sampled_block){ bpf_get_current_pid_tgid() >> 32, address };
}

static __always_inline void tell(struct probed_registers *registers, struct heap_probe_shared *common, __u64 kind,
				 __u64 address, __u64 bytes)
{
	struct heap_probe_message message = { kind, address, bytes };
	if (bpf_perf_event_output(registers, &messages, BPF_F_CURRENT_CPU, &message, sizeof(message)))
		common->lost_frees++;
}

/// Whether it was sampled.
static __always_inline bool forget(__u64 address)
{
	const struct sampled_block block = block_at(address);
	return bpf_map_lookup_elem(&blocks, &block) && !bpf_map_delete_elem(&blocks, &block);
}

static __always_inline bool remember(__u64 address)
{
	const struct sampled_block block = block_at(address);
	return !bpf_map_update_elem(&blocks, &block, &(__u8){ 0 }, BPF_ANY);
}

static __always_inline __u64 user_word(__u64 address)
{
	__u64 word = 0;
	bpf_probe_read_user(&word, sizeof(word), (void *)address); // NOLINT(*-no-int-to-ptr)
	return word;
}

/// Whether the allocator itself makes this call. Only new can be left by an exception, and so have no return.
static __always_inline bool is_within(const struct open_call *outer, const struct open_call *call)
{
	__u64 depth = outer->stack_pointer - call->stack_pointer;
	if (depth >= MOST_NESTED_BYTES || outer->kind != HEAP_CALL_NEW)
		return depth < MOST_NESTED_BYTES;
	return depth && user_word(outer->stack_pointer) == outer->caller;
}

int on_entry(struct probed_registers *registers);
int on_return(struct probed_registers *registers);

SEC("uprobe")
int on_entry(struct probed_registers *registers)
{
	struct heap_probe_shared *common = bpf_map_lookup_elem(&shared, &(__u32){ 0 });
	const __u32 tid = bpf_get_current_pid_tgid();
	const struct open_call *outer = bpf_map_lookup_elem(&calls, &tid);
	const __u64 first = registers->di, second = registers->si, third = registers->dx, fourth = registers->cx;
	struct open_call call = { registers->sp, .kind = bpf_get_attach_cookie(registers), first, .is_counted = true };
	if (!common)
		return 0;
	common->hits++;
	if (outer && is_within(outer, &call))
		return 0;
	switch (call.kind) {
	case HEAP_CALL_FREE:
		if (forget(first))
			tell(registers, common, MESSAGE_FREED, first, 0);
		return 0;
	case HEAP_CALL_MUNMAP:
		if (second)
			tell(registers, common, MESSAGE_FREED, first, second);
		return 0;
	case HEAP_CALL_CALLOC:
		call.size = first * second;
		break;
	case HEAP_CALL_MEMALIGN:
		call.size = second;
		break;
	case HEAP_CALL_POSIX_MEMALIGN:
		call.size = third;
		call.result_place = first;
		break;
	case HEAP_CALL_REALLOC:
		call.size = second;
		call.is_moving = forget(first) ? first : 0;
		if (call.is_moving)
			tell(registers, common, MESSAGE_MOVING, first, 0);
		break;
	case HEAP_CALL_MMAP:
		call.size = second;
		call.is_counted = fourth & MAP_ANONYMOUS && third != PROT_NONE;
		if (fourth & MAP_FIXED && second)
			tell(registers, common, MESSAGE_FREED, first, second);
		break;
	case HEAP_CALL_MREMAP:
		call.size = third;
		call.is_counted = call.is_moving = second != 0;
		if (second)
			tell(registers, common, MESSAGE_MOVING, first, second);
		break;
	default:
		break;
	}
	call.caller = user_word(call.stack_pointer);
	bpf_map_update_elem(&calls, &tid, &call, BPF_ANY);
	return 0;
}

/// The bytes that a block stands for, or 0. Each is drawn by itself, with a chance that follows its size.
static __always_inline __u64 weigh(struct heap_probe_shared *common, __u64 size)
{
	__u64 now = bpf_ktime_get_ns(), paid_at = common->paid_at > now ? common->paid_at : now;
	__u64 doublings = (paid_at - now) / HEAP_DEBT_STEP_NS;
	__u64 interval = common->interval
				 ?: (__u64)LEAST_HEAP_INTERVAL
					    << (doublings < MOST_HEAP_DOUBLINGS ? doublings : MOST_HEAP_DOUBLINGS);
	if (bpf_get_prandom_u32() * interval >> 32 >= size)
		return 0;
	if (doublings <= MOST_HEAP_DOUBLINGS)
		common->paid_at = paid_at + SAMPLE_DEBT_NS;
	return size > interval ? size : interval;
}

static __always_inline void tell_allocated(struct probed_registers *registers, struct heap_probe_shared *common,
					   struct heap_probe_message *message)
{
	if (!message->weight || !common->is_sampling)
		return;
	bool is_block = message->kind == MESSAGE_ALLOCATED;
	if ((is_block && !remember(message->address)) ||
	    bpf_perf_event_output(registers, &copies, BPF_F_CURRENT_CPU, message, sizeof(*message)))
		common->lost_allocations++;
}

/// It is a return probe, or else a probe on a return instruction.
SEC("uprobe")
int on_return(struct probed_registers *registers)
{
	struct heap_probe_shared *common = bpf_map_lookup_elem(&shared, &(__u32){ 0 });
	const __u32 tid = bpf_get_current_pid_tgid();
	const struct open_call *open = bpf_map_lookup_elem(&calls, &tid);
	if (!common)
		return 0;
	common->hits++;
	if (!open || registers->sp - open->stack_pointer > sizeof(__u64))
		return 0;
	const struct open_call call = *open;
	bpf_map_delete_elem(&calls, &tid);
	struct heap_probe_message message = { MESSAGE_ALLOCATED, registers->ax, call.size, call.size, call.caller };
	// The kernel may have put its own return address there before the entry's probe ran.
	if (registers->sp != call.stack_pointer)
		message.caller = registers->ip;
	bool has_failed = !message.address && call.size;
	if (call.kind == HEAP_CALL_POSIX_MEMALIGN) {
		has_failed = (int)message.address != 0;
		message.address = user_word(call.result_place);
	}
	if (call.kind == HEAP_CALL_MMAP || call.kind == HEAP_CALL_MREMAP) {
		has_failed = message.address == (__u64)-1;
		message.kind = call.kind == HEAP_CALL_MMAP ? MESSAGE_MAPPED : MESSAGE_REMAPPED;
	} else {
		message.weight = has_failed ? 0 : weigh(common, call.size);
	}
	// A mapping counts only while its old place is being moved, and a block only after that.
	if (!has_failed && call.is_counted && message.kind != MESSAGE_ALLOCATED)
		tell_allocated(registers, common, &message);
	if (call.is_moving)
		tell(registers, common, has_failed ? MESSAGE_STAYED : MESSAGE_MOVED, 0, 0);
	if (has_failed && call.is_moving && call.kind == HEAP_CALL_REALLOC)
		remember(call.is_moving);
	if (message.kind == MESSAGE_ALLOCATED)
		tell_allocated(registers, common, &message);
	return 0;
}
