// The part of our BPF program that finds what the running thread is about to wait on, from its system call.
#pragma once

#include "kernel/bpf/files.bpf.h"

enum {
	/// Stopped or traced.
	TASK_STATE_STOPPED = 0x4 | 0x8,
	/// From Linux 6.1, a thread that can be frozen or is.
	TASK_STATE_FREEZES = 0x2000 | 0x8000,
	CLONES_AS_VFORK = 0x4000,
	WAITS_FOR_PID = 1,
};

struct pt_regs___call {
	unsigned long orig_ax, di, si, dx, r10, r8, ip, sp;
} RELOCATED;

struct rb_node {
	struct rb_node *rb_left, *rb_right;
} RELOCATED;

struct rb_root {
	struct rb_node *rb_node;
} RELOCATED;

struct rb_root_cached {
	struct rb_root rb_root;
} RELOCATED;

struct eventpoll {
	struct rb_root_cached rbr;
} RELOCATED;

struct epoll_filefd {
	struct file *file;
} RELOCATED;

struct epitem {
	struct rb_node rbn;
	struct epoll_filefd ffd;
} RELOCATED;

MAP(call_shapes, BPF_MAP_TYPE_ARRAY, __u32, struct call_shapes, 1, 0);

// NOLINTBEGIN(*-no-int-to-ptr)
static __always_inline void add_file(struct desk *desk, __u64 file)
{
	__u64 count = desk->count;
	if (count > MOST_NAMED_DESCRIPTORS)
		return;
	desk->files[count] = file;
	desk->count = count + 1;
}

static __always_inline __u64 file_of(const struct desk *desk, __u32 descriptor)
{
	return descriptor < desk->table_size ? kernel_word((__u64 *)desk->table + descriptor) : 0;
}

static long add_if_selected(__u32 descriptor, void *unused)
{
	struct desk *desk = own_desk();
	__u32 byte = descriptor % MOST_SELECTED / 8;
	if (desk && (desk->selected[0][byte] | desk->selected[1][byte] | desk->selected[2][byte]) >> descriptor % 8 & 1)
		add_file(desk, file_of(desk, descriptor));
	return !desk || desk->count > MOST_NAMED_DESCRIPTORS;
}

static __always_inline bool add_selected(struct desk *desk, const __u64 *arguments)
{
	const __u64 sets[] = { arguments[1], arguments[2], arguments[3] };
	__u64 count = (__u32)arguments[0], bytes = (count + 7) / 8;
	__asm__("" : "+r"(bytes));
	if (bytes > MOST_SELECTED / 8)
		return false;
	__builtin_memset(desk->selected, 0, sizeof(desk->selected));
	long failed = 0;
#pragma unroll
	for (int i = 0; i < 3; i++)
		failed |= sets[i] ? bpf_probe_read_user(desk->selected[i], bytes, (void *)sets[i]) : 0;
	return !failed && bpf_loop(count, add_if_selected, NULL, 0) >= 0;
}

static long add_if_polled(__u32 index, void *unused)
{
	struct desk *desk = own_desk();
	__s32 descriptor = desk ? ((__s32 *)desk->selected)[index % MOST_POLLED * 2] : -1;
	if (desk && descriptor >= 0)
		add_file(desk, file_of(desk, descriptor));
	return 0;
}

static __always_inline bool add_polled(struct desk *desk, const __u64 *arguments)
{
	__u64 count = (__u32)arguments[1];
	__asm__("" : "+r"(count));
	if (count > MOST_POLLED) {
		desk->count = MOST_NAMED_DESCRIPTORS + 1;
		return true;
	}
	return !bpf_probe_read_user(desk->selected, count * 2 * sizeof(__s32), (void *)arguments[0]) &&
	       bpf_loop(count, add_if_polled, NULL, 0) >= 0;
}

static __always_inline bool has_children(struct rb_node *node)
{
	return node && (READ_FIELD(node, rb_left) || READ_FIELD(node, rb_right));
}

/// They are in a balanced tree, which holds more than three if it has a third level.
static __always_inline void add_epoll_members(struct desk *desk, __u32 descriptor)
{
	struct file *file = (void *)file_of(desk, descriptor);
	struct eventpoll *set = READ_FIELD(file, private_data);
	struct rb_node *root = READ_FIELD(set, rbr.rb_root.rb_node);
	struct rb_node *nodes[] = { root, READ_FIELD(root, rb_left), READ_FIELD(root, rb_right) };
	if (!bpf_core_field_exists(((struct epitem *)0)->ffd.file) || has_children(nodes[1]) || has_children(nodes[2]))
		return;
#pragma unroll
	for (int i = 0; i < 3; i++) {
		struct epitem *item = (void *)((char *)nodes[i] - bpf_core_field_offset(((struct epitem *)0)->rbn));
		if (nodes[i])
			add_file(desk, (__u64)READ_FIELD(item, ffd.file));
	}
}

/// A unix socket does not know its peer until that has room for it. Returns the key of a description, or 0.
static __always_inline __u64 describe_unix_connection(struct desk *desk, const __u64 *arguments)
{
	struct description *description = begin_description(desk, DESCRIBES_SOCKET);
	__u64 length = (__u32)arguments[2] - sizeof(__u16);
	__asm__("" : "+r"(length));
	bpf_probe_read_user(&description->family, sizeof(__u16), (void *)arguments[1]);
	if (description->family != FAMILY_UNIX || length > UNIX_PATH_BYTES ||
	    bpf_probe_read_user(description->text, length, (char *)arguments[1] + sizeof(__u16)))
		return 0;
	description->role = SOCKET_PEER;
	description->length = length;
	return keep_description(desk, probe_mix(arguments[1], bpf_ktime_get_ns()));
}

static __always_inline void set_subject(struct desk *desk, enum subject_kind kind, __u64 word)
{
	desk->subject.kind = kind;
	desk->subject.word = word;
}

int describe_files(void);

__noinline int describe_files(void)
{
	struct desk *desk = own_desk();
	if (!desk || !desk->count)
		return 0;
	__u64 count = desk->count, keys[MOST_NAMED_DESCRIPTORS] = { 0 }, key = 0;
	if (count > MOST_NAMED_DESCRIPTORS) {
		set_subject(desk, SUBJECT_MANY, 0);
		return 0;
	}
#pragma unroll
	for (__u32 i = 0; i < MOST_NAMED_DESCRIPTORS; i++)
		key += keys[i] = i < count ? describe_file(desk->files[i]) : 0;
	key += count - 1;
	if (count > 1 && !bpf_map_lookup_elem(&descriptions, &key)) {
		struct description *description = begin_description(desk, DESCRIBES_LIST);
		description->length = count;
		__builtin_memcpy(description->words, keys, sizeof(keys));
		key = keep_description(desk, key);
	}
	set_subject(desk, SUBJECT_DESCRIBED, key);
	return 0;
}

static __always_inline void find_descriptors(struct desk *desk, enum call_shape shape, struct task_struct *task,
					     const __u64 *arguments)
{
	struct fdtable *table = ((struct task_struct___files *)task)->files->fdt;
	desk->table = (__u64)table->fd;
	desk->table_size = table->max_fds;
	desk->count = 0;
	__u64 key = shape == SHAPE_CONNECT ? describe_unix_connection(desk, arguments) : 0;
	if (key) {
		set_subject(desk, SUBJECT_DESCRIBED, key);
	} else if (shape == SHAPE_EPOLL) {
		set_subject(desk, SUBJECT_EPOLL_SET, (__u32)arguments[0]);
		add_epoll_members(desk, arguments[0]);
	} else if (shape == SHAPE_POLL || shape == SHAPE_SELECT) {
		if (!(shape == SHAPE_POLL ? add_polled(desk, arguments) : add_selected(desk, arguments)))
			return;
		if (!desk->count && (shape == SHAPE_POLL ? polls_for_a_time(arguments[2]) : arguments[4]))
			set_subject(desk, SUBJECT_TIMER, 0);
	} else {
		add_file(desk, file_of(desk, arguments[0]));
		if (shape == SHAPE_COPY || shape == SHAPE_SPLICE)
			add_file(desk, file_of(desk, shape == SHAPE_COPY ? arguments[1] : arguments[2]));
	}
	if (desk->count == 1 && (key = pipe_number(desk, (void *)desk->files[0])))
		set_subject(desk, SUBJECT_PIPE, key);
	else
		describe_files();
}

/// Otherwise, the pids in its arguments are not those of the recording.
static __always_inline bool shares_pids(__u32 namespace, struct task_struct *task)
{
	struct pid *pid = task->thread_pid;
	const struct upid *deepest =
		(const void *)((const char *)BPF_CORE_READ(task, thread_pid) + bpf_core_field_offset(pid->numbers) +
			       (size_t)pid->level * bpf_core_type_size(struct upid));
	return namespace ? BPF_CORE_READ(deepest, ns, ns.inum) == namespace : !pid->level;
}

static __always_inline __u64 loaded(__u64 value)
{
	__asm__ volatile("" : "+r"(value));
	return value;
}

int find_subject(__u32 namespace);

/// Leaves it on the desk. NAMESPACE is as in struct probe_shared.
__noinline int find_subject(__u32 namespace)
{
	struct task_struct *task = bpf_get_current_task_btf();
	const struct pt_regs___call *at = (void *)bpf_task_pt_regs(task);
	const struct call_shapes *shapes = bpf_map_lookup_elem(&call_shapes, &(__u32){ 0 });
	struct desk *desk = own_desk();
	if (!desk || !shapes)
		return 0;
	__u64 call = at->orig_ax;
	// Or the compiler chooses among their addresses, which the verifier can follow only with much work.
	const __u64 arguments[] = { loaded(at->di), loaded(at->si), loaded(at->dx), loaded(at->r10), loaded(at->r8) };
	__u64 flags = arguments[0];
	desk->subject = (struct call_subject){
		call == -1ULL && !(task->__state & (TASK_STATE_STOPPED | TASK_STATE_FREEZES)) ? SUBJECT_PAGE_FAULT : 0
	};
	if (call >= CALL_NUMBERS || task->__state & TASK_STATE_STOPPED || may_be_32_bit(at->sp, at->ip))
		return 0;
	desk->subject = (struct call_subject){ SUBJECT_CALL, call };
	enum call_shape shape = shapes->of[call];
	if (shape == SHAPE_CLONE3)
		bpf_probe_read_user(&flags, sizeof(flags), (void *)arguments[0]);
	if (shape == SHAPE_FUTEX) {
		set_subject(desk, SUBJECT_FUTEX, arguments[0]);
		desk->subject.joined =
			may_be_join(arguments[1], arguments[2]) && shares_pids(namespace, task) ? arguments[2] : 0;
	} else if (shape == SHAPE_WAIT4 || shape == SHAPE_WAITID) {
		__s32 child = shape == SHAPE_WAIT4		     ? (__s32)arguments[0]
			      : (__u32)arguments[0] == WAITS_FOR_PID ? (__s32)arguments[1]
								     : 0;
		set_subject(desk, SUBJECT_CHILD, child > 0 && shares_pids(namespace, task) ? child : 0);
	} else if (shape == SHAPE_VFORK || shape == SHAPE_CLONE || shape == SHAPE_CLONE3) {
		if (shape == SHAPE_VFORK || flags & CLONES_AS_VFORK)
			set_subject(desk, SUBJECT_CHILD, 0);
	} else if (shape == SHAPE_SLEEP || shape == SHAPE_CLOCK_SLEEP) {
		set_subject(desk, SUBJECT_TIMER, 0);
	} else if (shape != SHAPE_PLAIN && shape != SHAPE_SIGNAL) {
		find_descriptors(desk, shape, task, arguments);
	}
	return 0;
}
// NOLINTEND(*-no-int-to-ptr)

/// Only for the thread that runs.
static __always_inline void read_call_subject(__u32 namespace, struct call_subject *subject)
{
	find_subject(namespace);
	struct desk *desk = own_desk();
	if (desk)
		*subject = desk->subject;
}
