#include "record/instruments/heap/preload/preload.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <time.h>

enum {
	/// The kernel maps nothing else this near to the top of the first thread's stack.
	MAIN_STACK_BYTES = 8 << 20,
	/// Naps grow, or hundreds of threads that wait would leave the recorder no time.
	FIRST_NAP_NS = 200 * NS_PER_US,
	LONGEST_NAP_NS = 50 * NS_PER_MS,
};

extern void *__libc_stack_end __attribute__((weak));

static struct channel *_Atomic shared;
static _Atomic bool was_sought;
/// In a page that the kernel clears for a child, however that is forked.
static int32_t *own_pid;

static PER_THREAD struct {
	int32_t pid, tid;
	/// Its stack is known to be readable from here to its top, unless this is 0.
	uintptr_t readable;
} thread;

static void *map(size_t size, int flags, long fd)
{
	void *memory = (void *)syscall(SYS_mmap, NULL, size, PROT_READ | PROT_WRITE, flags, fd, 0L);
	return memory == MAP_FAILED ? NULL : memory;
}

/// A shell has a getenv of its own, which allocates.
static const char *channel_variable(void)
{
	for (char **entry = environ; *entry; entry++)
		if (!strncmp(*entry, CHANNEL_VARIABLE "=", sizeof(CHANNEL_VARIABLE)))
			return *entry + sizeof(CHANNEL_VARIABLE);
	return "";
}

static bool stat_path(const char *path, struct stat *status)
{
	return !syscall(SYS_newfstatat, AT_FDCWD, path, status, 0);
}

/// The path may lead anywhere once the recorder has gone.
static struct channel *open_channel(void)
{
	char *path;
	uint64_t token = strtoull(channel_variable(), &path, 16);
	struct stat status, namespace;
	if (!stat_path(path, &status) || !S_ISREG(status.st_mode) || status.st_size != sizeof(struct channel) ||
	    !stat_path("/proc/self/ns/pid", &namespace))
		return NULL;
	long fd = syscall(SYS_openat, AT_FDCWD, path, O_RDWR | O_CLOEXEC);
	struct channel *channel = map(sizeof(*channel), MAP_SHARED, fd);
	syscall(SYS_close, fd);
	if (channel && channel->token == token && channel->pid_namespace == namespace.st_ino &&
	    (own_pid = map(LEAST_PAGE_BYTES, MAP_PRIVATE | MAP_ANONYMOUS, -1))) {
		madvise(own_pid, LEAST_PAGE_BYTES, MADV_WIPEONFORK);
		// It has parts of the stacks of other processes.
		madvise(channel, sizeof(*channel), MADV_DONTDUMP);
		return channel;
	}
	if (channel)
		syscall(SYS_munmap, channel, sizeof(*channel));
	return NULL;
}

bool is_too_early(void)
{
	return !was_sought && !environ;
}

static void find_pid(void)
{
	*own_pid = (int32_t)syscall(SYS_getpid);
	// The first process of a new namespace, whose numbers mean nothing to the recorder.
	if (*own_pid == 1)
		shared = NULL;
}

struct channel *find_channel(void)
{
	if (UNLIKELY(!was_sought) && environ && !atomic_exchange(&was_sought, true))
		shared = open_channel();
	if (shared && UNLIKELY(!*own_pid))
		find_pid();
	struct channel *channel = shared;
	return channel && !channel->is_closed ? channel : NULL;
}

uint64_t channel_time(const struct channel *channel)
{
	struct timespec now = { 0 };
	clock_gettime(channel->clock, &now);
	return (uint64_t)now.tv_sec * NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

/// A lane that this thread holds, and where its message goes.
struct claim {
	struct lane_state *lane;
	struct heap_message *message;
	uint64_t start;
};

/// A message is never split at the end of its lane.
static uint64_t start_for(uint64_t head, size_t size)
{
	return head % LANE_BYTES + size > LANE_BYTES ? ALIGN_UP(head, LANE_BYTES) : head;
}

static bool has_room(const struct lane_state *lane, size_t size, size_t limit)
{
	return start_for(lane->head, size) + size - lane->tail <= limit;
}

static bool try_lanes(struct channel *channel, size_t size, size_t limit, struct claim *claim)
{
	for (size_t i = 0; i < LANES; i++) {
		struct lane_state *lane = &channel->lanes[i];
		int32_t nobody = 0;
		if (!has_room(lane, size, limit) || !atomic_compare_exchange_strong(&lane->writer, &nobody, thread.tid))
			continue;
		if (!has_room(lane, size, limit)) {
			lane->writer = 0;
			continue;
		}
		uint64_t head = lane->head, start = start_for(head, size);
		struct heap_message *padding = (struct heap_message *)&channel->data[i][head % LANE_BYTES];
		padding->size = start - head;
		padding->kind = MESSAGE_PADDING;
		*claim = (struct claim){ lane, (struct heap_message *)&channel->data[i][start % LANE_BYTES], start };
		return true;
	}
	return false;
}

/// Waits for room only while the recorder is seen to work, and only once for one that has stopped.
static bool claim_room(struct channel *channel, size_t size, size_t limit, struct claim *claim)
{
	if (thread.pid != *own_pid) {
		thread.pid = *own_pid;
		thread.tid = (int32_t)syscall(SYS_gettid);
	}
	long nap = FIRST_NAP_NS;
	for (uint64_t last_pulse = 0, deadline = 0; !try_lanes(channel, size, limit, claim);
	     nap = MIN(2 * nap, LONGEST_NAP_NS)) {
		uint64_t pulse = channel->pulse, now = channel_time(channel);
		if (pulse != last_pulse)
			deadline = now + channel->patience_ms * NS_PER_MS;
		last_pulse = pulse;
		if (now > deadline)
			channel->stalled_pulse = pulse;
		if (channel->stalled_pulse == pulse || channel->is_closed)
			return false;
		syscall(SYS_nanosleep, &(struct timespec){ 0, nap }, NULL);
	}
	return true;
}

static void commit(struct channel *channel, struct claim claim, struct heap_message message)
{
	message.pid = thread.pid;
	message.tid = thread.tid;
	message.number = channel->next_number++;
	message.time = channel_time(channel);
	*claim.message = message;
	atomic_store_explicit(&claim.lane->head, claim.start + message.size, memory_order_release);
	atomic_store_explicit(&claim.lane->writer, 0, memory_order_release);
}

void send_plain(enum message_kind kind, uint16_t flags, uintptr_t address, uint64_t bytes)
{
	int error = errno;
	struct channel *channel = find_channel();
	struct claim claim;
	if (channel && claim_room(channel, sizeof(struct heap_message), LANE_BYTES, &claim))
		commit(channel, claim,
		       (struct heap_message){ sizeof(struct heap_message), kind, flags, .address = address,
					      .bytes = bytes });
	else if (channel)
		channel->lost_frees++;
	errno = error;
}

bool send_python(const void *bytes, size_t size)
{
	struct channel *channel = find_channel();
	const size_t whole = sizeof(struct heap_message) + ALIGN_UP(size, sizeof(uint64_t));
	struct claim claim;
	if (!channel || !claim_room(channel, whole, LANE_BYTES_FOR_STACKS, &claim))
		return false;
	memcpy(claim.message + 1, bytes, size);
	commit(channel, claim, (struct heap_message){ whole, MESSAGE_PYTHON });
	return true;
}

int32_t process_id(void)
{
	return *own_pid;
}

size_t read_carefully(void *to, uintptr_t from, size_t size)
{
	long copied = syscall(SYS_process_vm_readv, (long)*own_pid, &(struct iovec){ to, size }, 1L,
			      &(struct iovec){ (void *)from, size }, 1L, 0L);
	return MAX(copied, 0);
}

ALWAYS_INLINE void save_registers(uint64_t (*registers)[SAVED_REGISTERS])
{
#ifdef __aarch64__
	__asm__ volatile("stp x19, x20, [%1]; stp x21, x22, [%1, 16]; stp x23, x24, [%1, 32]\n"
			 "stp x25, x26, [%1, 48]; stp x27, x28, [%1, 64]; stp x29, x30, [%1, 80]\n"
			 "mov x9, sp; adr x10, .; stp x9, x10, [%1, 96]"
			 : "=m"(*registers)
			 : "r"(registers)
			 : "x9", "x10");
#else
	__asm__ volatile("mov %%rbx, (%1); mov %%rbp, 8(%1); mov %%rsp, 16(%1); lea (%%rip), %%rax; mov %%rax, 24(%1)\n"
			 "mov %%r12, 32(%1); mov %%r13, 40(%1); mov %%r14, 48(%1); mov %%r15, 56(%1)"
			 : "=m"(*registers)
			 : "r"(registers)
			 : "rax");
#endif
}

/// A fibre's or a signal's stack ends nobody knows where, so the kernel copies what is not known to be readable.
static size_t copy_stack(void *to, uintptr_t from, size_t size, uintptr_t top, bool is_main)
{
	if (is_main || (thread.readable && from >= thread.readable && from < top)) {
		memcpy(to, (void *)from, size);
		return size;
	}
	size_t copied = read_carefully(to, from, size);
	if (!copied) {
		copied = MIN(size, LEAST_PAGE_BYTES - from % LEAST_PAGE_BYTES);
		memcpy(to, (void *)from, copied);
	}
	// A guard page keeps the copy of a fibre from reaching the thread's own stack.
	if (thread.tid != thread.pid && from < top && from + copied >= (thread.readable ?: top))
		thread.readable = from;
	return copied;
}

size_t send_with_stack(enum message_kind kind, uint16_t flags, uintptr_t address, uint64_t bytes, uint64_t weight,
		       uintptr_t caller)
{
	struct channel *channel = find_channel();
	if (!channel)
		return 0;
	uint64_t registers[SAVED_REGISTERS];
	save_registers(&registers);
	uintptr_t pointer = registers[SAVED_STACK_POINTER];
	size_t work = send_python_frames(registers[SAVED_PC], pointer);
	// A thread's descriptor lies just above its stack.
	uintptr_t top = &__libc_stack_end ? (uintptr_t)__libc_stack_end + 2 * sizeof(uint64_t) : 0;
	bool is_main = top - pointer < MAIN_STACK_BYTES;
	top = is_main ? top : (uintptr_t)pthread_self();
	size_t size = MIN(top - pointer, MIN(channel->most_copied, MOST_COPIED_BYTES)) / 8 * 8;
	const size_t head = sizeof(struct heap_message) + sizeof(struct message_stack);
	struct claim claim;
	if (!claim_room(channel, head + size, LANE_BYTES_FOR_STACKS, &claim)) {
		channel->lost_allocations++;
		return 0;
	}
	struct message_stack *stack = (struct message_stack *)(claim.message + 1);
	stack->weight = weight;
	stack->caller = caller;
	memcpy(stack->registers, registers, sizeof(registers));
	size_t copied = copy_stack(stack->copy, pointer, size, top, is_main);
	flags |= copied == size && top - pointer >= size + 8 ? MESSAGE_STACK_IS_CUT : 0;
	commit(channel, claim, (struct heap_message){ head + copied, kind, flags, .address = address, .bytes = bytes });
	return work + head + copied;
}
