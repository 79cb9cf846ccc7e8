// Sends the Python frames of the thread that allocates. A moment later they would be gone.
#include "kernel/bpf/python_layouts.h"
#include "kernel/bpf/python_walk.bpf.h"
#include "record/instruments/heap/preload/preload.h"

#include <pthread.h>
#include <string.h>

enum {
	/// So many threads can read at once.
	DESKS = 4,
	SENT_CODES = 1 << 13,
	CHECKED_PAGES = 1 << 10,
};

extern const __u64 _PyRuntime[] __attribute__((weak));
extern void *PyGILState_GetThisThreadState(void) __attribute__((weak));
extern const char *Py_GetVersion(void) __attribute__((weak));

static struct python_process process;
static struct python_desk {
	_Atomic bool is_taken;
	size_t work;
	struct python_walk walk;
	struct python_code code;
} desks[DESKS];

/// Both forget by being overwritten.
static uint64_t sent_codes[SENT_CODES], checked_pages[CHECKED_PAGES];
_Atomic uint64_t unmappings;

__attribute__((constructor)) static void find_python(void)
{
	if (_PyRuntime && PyGILState_GetThisThreadState && Py_GetVersion && !strncmp(Py_GetVersion(), "3.", 2) &&
	    python_find_layout(strtoul(Py_GetVersion() + 2, NULL, 10), _PyRuntime, &process.layout))
		process.runtime = (uintptr_t)_PyRuntime;
}

/// The interpreter may be halfway through a change, so the kernel reads any page that is new to us.
static bool python_read(void *source, void *out, __u32 size, __u64 address)
{
	uint64_t page = address / LEAST_PAGE_BYTES, *checked = &checked_pages[page % CHECKED_PAGES];
	uint64_t stamp = page + ((unmappings + 1) << 40);
	if (*checked == stamp && page < BIT(40) && address % LEAST_PAGE_BYTES + size <= LEAST_PAGE_BYTES) {
		memcpy(out, (void *)address, size);
		return true;
	}
	*(size_t *)source += BYTES_WORTH_A_CALL;
	if (read_carefully(out, address, size) != size)
		return false;
	*checked = size ? stamp : *checked;
	return true;
}

static void send_frames(struct python_desk *desk, void *state, uint64_t pc, uint64_t stack_pointer)
{
	desk->work = 0;
	struct python_walk *walk = &desk->walk;
	walk->source = &desk->work;
	walk->process = process;
	walk->thread = (uintptr_t)state;
	walk->wanted = pthread_self();
	if (!python_begin_stack(walk))
		return;
	for (size_t steps = 0; steps < PYTHON_MOST_STEPS && python_step(walk);)
		steps++;
	if (walk->is_broken)
		return;
	for (const struct python_frame *frame = walk->stack.frames; frame < walk->stack.frames + walk->stack.depth;
	     frame++) {
		uint64_t name = python_mix(process_id(), frame->key), *sent = &sent_codes[name % SENT_CODES];
		size_t bytes = *sent == name ? 0 : python_read_code(walk, frame->code, &desk->code);
		if (bytes && send_python(&desk->code, bytes))
			*sent = name;
	}
	walk->stack.pc = pc;
	walk->stack.stack_pointer = stack_pointer;
	send_python(&walk->stack, python_stack_bytes(&walk->stack));
	desk->work += python_stack_bytes(&walk->stack);
}

size_t send_python_frames(uint64_t pc, uint64_t stack_pointer)
{
	void *state = process.runtime ? PyGILState_GetThisThreadState() : NULL;
	for (struct python_desk *desk = desks; state && desk < desks + DESKS; desk++) {
		if (atomic_exchange(&desk->is_taken, true))
			continue;
		send_frames(desk, state, pc, stack_pointer);
		size_t work = desk->work;
		desk->is_taken = false;
		return work;
	}
	return 0;
}
