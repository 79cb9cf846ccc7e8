// The part of the BPF program on system calls that reads what arguments stand for.
//
// Memory is read at the call's end. The kernel has then paged it in, which we cannot do.
#pragma once

#include "kernel/bpf/files.bpf.h"
#include "kernel/bpf/syscall_threads.bpf.h"

enum {
	/// No detail starts beyond this.
	LAST_DETAIL = 3 * MOST_DETAIL_BYTES,
	/// One program may preempt the other, so each has a message of its own.
	AT_ENTRY = 0,
	AT_EXIT = 1,
};

_Static_assert(offsetof(struct description, protocol) + sizeof(__u16) == DESCRIPTOR_HEAD_BYTES, "files hold this head");

struct mm_struct {
	unsigned long arg_start, arg_end, env_end;
} RELOCATED;

union message {
	struct stored_syscall call;
	char bytes[LAST_DETAIL + sizeof(struct stored_detail) + DESCRIPTOR_HEAD_BYTES + MOST_DETAIL_BYTES];
};

MAP(messages, BPF_MAP_TYPE_PERCPU_ARRAY, __u32, union message, 2, 0);

/// Keeps the compiler from checking a copy of a value, of which the verifier would learn nothing.
#define PIN(value) __asm__("" : "+r"(value))

// NOLINTBEGIN(*-no-int-to-ptr)
/// The key of the description of one of the running thread's descriptors, or 0.
static __always_inline __u64 describe_descriptor(struct task_struct *task, __u32 descriptor)
{
	struct fdtable *table = ((struct task_struct___files *)task)->files->fdt;
	__u64 file = descriptor < table->max_fds ? kernel_word((__u64 *)READ_FIELD(table, fd) + descriptor) : 0;
	return file ? describe_file(file) : 0;
}

int add_description(__u32 argument, __u64 key);

/// False if it has been pushed out of the map.
__noinline int add_description(__u32 argument, __u64 key)
{
	union message *message = bpf_map_lookup_elem(&messages, &(__u32){ AT_EXIT });
	const struct description *description = bpf_map_lookup_elem(&descriptions, &key);
	if (!message || !description)
		return false;
	bool is_internet = description->kind == DESCRIBES_SOCKET && description->family != FAMILY_UNIX;
	__u64 used = message->call.size, size = is_internet ? sizeof(struct in6_addr) : description->length;
	PIN(used);
	PIN(size);
	if (used > LAST_DETAIL)
		return true;
	struct stored_detail *detail = (void *)(message->bytes + used);
	char *head = (char *)(detail + 1), *text = head + DESCRIPTOR_HEAD_BYTES;
	__builtin_memcpy(__builtin_assume_aligned(head, 4), description, DESCRIPTOR_HEAD_BYTES);
	if (description->kind == DESCRIBES_PIPE) {
		*(__u64 *)text = description->words[0];
		size = sizeof(__u64);
	} else if (size <= 2 * sizeof(__u64)) {
		((__u64 *)text)[0] = ((const __u64 *)description->text)[0];
		((__u64 *)text)[1] = ((const __u64 *)description->text)[1];
	} else if (size > PROBE_PATH_BYTES || bpf_probe_read_kernel(text, size, description->text)) {
		size = 0;
	}
	*detail = (struct stored_detail){ DETAIL_OF_DESCRIPTOR, argument, DESCRIPTOR_HEAD_BYTES + size };
	message->call.size = used + sizeof(*detail) + DESCRIPTOR_HEAD_BYTES + size;
	return true;
}

/// How many bytes there are at the argument, which for a string is the most. NEXT is the argument after it.
static __always_inline __u64 size_of_detail(__u32 kind, __u64 next, __s64 result)
{
	const struct syscall_shared *state = shared_state();
	__u32 length = next;
	switch (kind) {
	case DETAIL_OF_RETURNED_ADDRESS:
		if (result < 0 || bpf_probe_read_user(&length, sizeof(length), (void *)next))
			return 0;
		__attribute__((fallthrough));
	case DETAIL_OF_ADDRESS:
		return length < MOST_ADDRESS_BYTES ? length : MOST_ADDRESS_BYTES;
	case DETAIL_OF_BYTES:
		return result < 0 || !state ? 0 : (__u64)result < state->most_bytes ? result : state->most_bytes;
	case DETAIL_OF_RETURNED_PATH:
		return result < 0 ? 0 : result;
	case DETAIL_OF_TIME:
		return 2 * sizeof(__u64);
	case DETAIL_OF_TWO_INTS:
		return result ? 0 : 2 * sizeof(int);
	case DETAIL_OF_STATUS:
		return result > 0 ? sizeof(int) : 0;
	default:
		return MOST_DETAIL_BYTES;
	}
}

int add_detail(__u32 kind, __u32 argument, __u64 address, __u64 next);

__noinline int add_detail(__u32 kind, __u32 argument, __u64 address, __u64 next)
{
	union message *message = bpf_map_lookup_elem(&messages, &(__u32){ AT_EXIT });
	if (!message || !address)
		return 0;
	__u64 used = message->call.size;
	__u64 size = kind == DETAIL_OF_COMMAND_LINE ? next : size_of_detail(kind, next, message->call.result);
	size = size < MOST_DETAIL_BYTES ? size : MOST_DETAIL_BYTES;
	PIN(used);
	PIN(size);
	if (used > LAST_DETAIL || !size || size > MOST_DETAIL_BYTES)
		return 0;
	struct stored_detail *detail = (void *)(message->bytes + used);
	long read = kind == DETAIL_OF_STRING ? bpf_probe_read_user_str(detail + 1, size, (void *)address)
					     : bpf_probe_read_user(detail + 1, size, (void *)address) ?: (long)size;
	if (read <= 0)
		return 0;
	*detail = (struct stored_detail){ kind, argument, read };
	message->call.size = used + sizeof(*detail) + read;
	return 0;
}
// NOLINTEND(*-no-int-to-ptr)

/// After an exec the arguments point into memory that is gone. The new stack has the command line, and then the path.
static __always_inline void add_details(const struct syscall_plan *plan, const struct syscall_thread *thread,
					struct task_struct *task, bool has_execed)
{
	__u64 words = task->mm->arg_start, end_of_words = task->mm->arg_end, path = task->mm->env_end;
#pragma unroll
	for (__u32 i = 0; i < SYSCALL_ARGUMENTS; i++) {
		__u32 kind = plan->details[i];
		if (!kind || (kind == DETAIL_OF_COMMAND_LINE && !has_execed))
			continue;
		__u64 address = thread->arguments[i], next = thread->arguments[(i + 1) % SYSCALL_ARGUMENTS];
		if (has_execed) {
			address = kind == DETAIL_OF_STRING ? path : words;
			next = end_of_words - words;
		}
		add_detail(kind, i, address, next);
	}
}
