// Times calls. An open call is known by where its return address is and what that is, not by its thread. So recursion
// and fibres need no care, and a call that never returns is only replaced by the next one in its place.
#include "kernel/bpf/function_probe.h"
#include "kernel/bpf/pid_numbers.bpf.h"

char licence[] SEC("license") = "Dual MIT/GPL";

const volatile struct function_settings settings;

// NOLINTBEGIN(*-reserved-identifier,cert-dcl*)
struct pt_regs___go {
	unsigned long r14;
} RELOCATED;

// NOLINTEND(*-reserved-identifier,cert-dcl*)

struct call_key {
	__u32 process, function;
	/// Go moves its stacks, so there the place counts from the top of the goroutine's.
	__u64 goroutine, place;
	__u64 return_address;
};

struct open_call {
	/// 0 once it has ended.
	__u64 start;
	__u32 thread;
	/// Those of the sites that it has passed.
	__u16 actions;
	/// It stays in the map for the next call in its place, since adding and deleting cost more than all the rest.
	bool is_kept;
};

MAP(is_on, BPF_MAP_TYPE_ARRAY, __u32, __u32, 1, 0);
MAP(open_calls, BPF_MAP_TYPE_LRU_HASH, struct call_key, struct open_call, MOST_OPEN_CALLS, 0);
MAP(counts, BPF_MAP_TYPE_PERCPU_ARRAY, __u32, struct function_counts, MOST_TIMED_FUNCTIONS + 1, 0);
/// The return addresses that were told of.
MAP(told, BPF_MAP_TYPE_HASH, struct call_key, __u32, MOST_RETURN_ADDRESSES, BPF_F_NO_PREALLOC);
/// For the kernel's functions: the pids whose calls count, and whether the CPU is in one of our programs.
MAP(processes, BPF_MAP_TYPE_HASH, __s32, __u32, MOST_TIMED_PROCESSES, BPF_F_NO_PREALLOC);
MAP(is_busy, BPF_MAP_TYPE_PERCPU_ARRAY, __u32, __u64, 1, 0);

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, FUNCTION_RING_BYTES);
} messages SEC(".maps");

/// NULL while calls do not count.
static __always_inline struct function_counts *counts_of(__u32 function)
{
	const __u32 *on = bpf_map_lookup_elem(&is_on, &(__u32){ 0 });
	return (on && *on) || function == TRIAL_FUNCTION ? bpf_map_lookup_elem(&counts, &function) : NULL;
}

static __always_inline __s32 pid_of(struct task_struct *task)
{
	return settings.namespace ? number_in(settings.namespace, task->group_leader) : task->tgid;
}

static __always_inline bool send(struct function_message *message)
{
	return !bpf_ringbuf_output(&messages, message, sizeof(*message), BPF_RB_NO_WAKEUP);
}

static __always_inline struct open_call *find_call(const struct call_key *key)
{
	struct open_call *open = bpf_map_lookup_elem(&open_calls, key);
	return open && open->start ? open : NULL;
}

/// False if an earlier call had the same key.
static __always_inline bool begin_call(struct function_counts *sums, const struct call_key *key)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct open_call *open = bpf_map_lookup_elem(&open_calls, key);
	if (open && open->start && open->actions & SITE_RESTARTS) {
		open->actions &= ~SITE_RESTARTS;
		return false;
	}
	__sync_fetch_and_add(&sums->entered, 1);
	bool is_kept = open ? open->is_kept : sums->added++ < MOST_KEPT_CALLS;
	const struct open_call call = { bpf_ktime_get_ns(), task->pid, .is_kept = is_kept };
	if (open)
		*open = call;
	else
		bpf_map_update_elem(&open_calls, key, &call, BPF_ANY);
	return !open;
}

static __always_inline void end_call(struct function_counts *sums, const struct call_key *key, struct open_call *open,
				     __u64 now)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct function_message message = {
		.start = open->start,
		now - open->start,
		settings.namespace ? number_in(settings.namespace, task) : task->pid,
		key->function,
		open->thread != task->pid,
	};
	open->start = 0;
	if (!open->is_kept)
		bpf_map_delete_elem(&open_calls, key);
	__sync_fetch_and_add(&sums->returned, 1);
	if (!send(&message))
		__sync_fetch_and_add(&sums->lost, 1);
}

static __always_inline void tell_return_address(struct call_key key, enum site_action site)
{
	key.goroutine = 0;
	key.place = site;
	if (bpf_map_lookup_elem(&told, &key) || bpf_map_update_elem(&told, &key, &(__u32){ 0 }, BPF_NOEXIST))
		return;
	struct function_message message = {
		.return_address = key.return_address,
		.task = pid_of(bpf_get_current_task_btf()),
		.function = key.function,
		.seen_at = site,
	};
	if (!send(&message))
		bpf_map_delete_elem(&told, &key);
}

/// After a return, its address is still on the stack, unless the code came there by another way.
static __always_inline struct call_key key_at(struct pt_regs *registers, union site_cookie site)
{
	struct call_key key = { bpf_get_current_pid_tgid() >> 32, site.function, .place = registers->sp + site.depth };
	bpf_probe_read_user(&key.return_address, sizeof(__u64), (void *)key.place);
	if (site.actions & SITE_IS_GO) {
		// The bounds of its stack are the first two words of a goroutine.
		__u64 top;
		key.goroutine = BPF_CORE_READ((struct pt_regs___go *)registers, r14);
		bpf_probe_read_user(&top, sizeof(top), (__u64 *)key.goroutine + 1);
		key.place -= top;
	}
	return key;
}

SEC("uprobe")
int on_site(struct pt_regs *registers)
{
	const union site_cookie site = { bpf_get_attach_cookie(registers) };
	__u64 now = site.actions & SITE_RETURNS ? bpf_ktime_get_ns() : 0;
	struct function_counts *sums = counts_of(site.function);
	if (!sums)
		return 0;
	__sync_fetch_and_add(site.actions & SITE_IS_STEPPED ? &sums->hits[1] : &sums->hits[0], 1);
	const struct call_key key = key_at(registers, site);
	if (site.actions & SITE_ENTERS && begin_call(sums, &key))
		tell_return_address(key, SITE_ENTERS);
	__u32 marks = site.actions & (SITE_RESTARTS | SITE_JUMPS);
	struct open_call *open = marks || now ? find_call(&key) : NULL;
	if (!open || (site.actions & SITE_IS_SHARED && !(open->actions & SITE_JUMPS)))
		return 0;
	open->actions |= marks;
	if (site.actions & SITE_STRAYS)
		tell_return_address(key, SITE_STRAYS);
	if (now)
		end_call(sums, &key, open, now > open->start ? now : open->start);
	return 0;
}

/// A call's two programs get their arguments at the same place in its stack.
static __always_inline int pass_kernel_site(void *arguments, bool returns)
{
	__s32 pid = pid_of(bpf_get_current_task_btf());
	struct function_counts *sums =
		bpf_map_lookup_elem(&processes, &pid) ? counts_of(settings.kernel_function) : NULL;
	__u64 *busy = bpf_map_lookup_elem(&is_busy, &(__u32){ 0 });
	if (!sums || !busy)
		return 0;
	// The function may be one that our own maps call, with their locks held.
	if (__sync_lock_test_and_set(busy, 1)) {
		__sync_fetch_and_add(&sums->entered, !returns);
		return 0;
	}
	__u64 now = bpf_ktime_get_ns();
	const struct call_key key = { pid, settings.kernel_function, .place = (__u64)arguments };
	struct open_call *open = returns ? find_call(&key) : NULL;
	if (!returns)
		begin_call(sums, &key);
	else if (open)
		end_call(sums, &key, open, now);
	sums->spent_ns += bpf_ktime_get_ns() - now;
	*busy = 0;
	return 0;
}

SEC("fentry")
int on_entry(void *arguments)
{
	return pass_kernel_site(arguments, false);
}

SEC("fexit")
int on_return(void *arguments)
{
	return pass_kernel_site(arguments, true);
}

SEC("tp_btf/sched_process_fork")
int on_fork(struct task_struct **tasks)
{
	__s32 parent = pid_of(tasks[0]), child = pid_of(tasks[1]);
	if (bpf_map_lookup_elem(&processes, &parent))
		bpf_map_update_elem(&processes, &child, &(__u32){ 0 }, BPF_ANY);
	else
		bpf_map_delete_elem(&processes, &child);
	return 0;
}
