// The readers of a Python process, on made-up structures in our own memory: first sound ones, then damaged ones.
#include "kernel/bpf/python_layouts.h"
#include "record/runtimes/python/callers.h"
#include "record/runtimes/python/lines.h"
#include "unit.h"

#include <sys/mman.h>
#include <unistd.h>

enum {
	PAGE = 4096,
	HEAP_BYTES = 4 * PAGE,
	DEPTH = 3,
	THREAD_ID = 0x7000000,
	FIRST_LINE = 10,
	BYTECODE_BYTES = 16,
	TRIALS = 1500,
};

/// The page after it may not be read.
struct heap {
	uint8_t *bytes;
	size_t used;
	struct python_process process;
	/// Where something was stored.
	uint8_t *members[256];
	size_t member_count;
	uint64_t thread;
};

static uint64_t make(struct heap *heap, size_t size)
{
	heap->used += size;
	return (uintptr_t)heap->bytes + heap->used - size;
}

static void put_bytes(struct heap *heap, uint64_t address, const void *bytes, size_t size)
{
	uint8_t *at = heap->bytes + (address - (uintptr_t)heap->bytes);
	memcpy(at, bytes, size);
	heap->members[heap->member_count++] = at;
}

static uint64_t put(struct heap *heap, uint64_t address, uint64_t word)
{
	put_bytes(heap, address, &word, sizeof(word));
	return word;
}

static uint64_t make_string(struct heap *heap, const char *text)
{
	const struct python_layout *layout = &heap->process.layout;
	uint64_t string = make(heap, 96);
	put(heap, string + layout->type + 8, strlen(text));
	// One byte a letter, compact, ASCII.
	put(heap, string + layout->state, (1 | 8 | 16) << layout->kind_shift);
	put_bytes(heap, string + layout->ascii_letters, text, strlen(text));
	return string;
}

static uint64_t make_bytes(struct heap *heap, const char *contents, size_t size)
{
	uint64_t bytes = make(heap, 64);
	put(heap, bytes + 16, size);
	put_bytes(heap, bytes + 32, contents, size);
	return bytes;
}

/// Its code's first two bytes are on its first line, and the rest on the next.
static uint64_t make_frame(struct heap *heap, uint64_t type, const char *name, uint64_t previous)
{
	const struct python_layout *layout = &heap->process.layout;
	uint64_t code = make(heap, 256), frame = make(heap, 128);
	put(heap, code, 1);
	put(heap, code + layout->type, type);
	put(heap, code + layout->type + 8, BYTECODE_BYTES / 2);
	put(heap, code + layout->first_line, FIRST_LINE);
	put(heap, code + layout->name, make_string(heap, name));
	put(heap, code + layout->file, make_string(heap, "app.py"));
	put(heap, code + layout->table,
	    layout->minor == 9	  ? make_bytes(heap, "\x02\x01", 2)
	    : layout->minor == 10 ? make_bytes(heap, "\x02\x00\x0e\x01", 4)
				  : make_bytes(heap, "\xd0\x00\x00\xde\x00\x00", 6));
	if (layout->minor < 11)
		put(heap, code + layout->bytecode, make_bytes(heap, "0123456789abcdef", BYTECODE_BYTES));
	put(heap, frame + layout->previous, previous);
	put(heap, frame + layout->code, code);
	put(heap, frame + layout->instruction, layout->minor < 11 ? 4 : code + layout->bytecode + 4);
	return frame;
}

static void fill(struct heap *heap, unsigned minor)
{
	static const char *const names[DEPTH] = { "leaf", "middle", "root" };
	static const __u64 unpublished[PYTHON_PUBLISHED_WORDS];
	*heap = (struct heap){ memset(heap->bytes, 0, HEAP_BYTES) };
	const struct python_layout *layout = &heap->process.layout;
	assert_true(python_find_layout(minor, unpublished, &heap->process.layout));
	heap->process.runtime = make(heap, 1024);
	uint64_t interpreter = put(heap, heap->process.runtime + layout->first_interpreter, make(heap, 512));
	heap->thread = put(heap, interpreter + layout->first_thread, make(heap, 256));
	put(heap, heap->thread + layout->thread_id, THREAD_ID);
	put(heap, heap->thread + layout->thread_interpreter, interpreter);
	uint64_t type = make(heap, 32), frame = 0;
	put_bytes(heap, put(heap, type + 24, make(heap, 8)), "code", 5);
	for (size_t i = DEPTH; i--;)
		frame = make_frame(heap, type, names[i], frame);
	uint64_t holder = layout->c_frame ? put(heap, heap->thread + layout->c_frame, make(heap, 32)) : heap->thread;
	put(heap, holder + layout->current_frame, frame);
}

static int set_up(void **state)
{
	struct heap *heap = *state = calloc(1, sizeof(*heap));
	if (!heap)
		return -1;
	heap->bytes = mmap(NULL, HEAP_BYTES + PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	return heap->bytes == MAP_FAILED ? -1 : mprotect(heap->bytes + HEAP_BYTES, PAGE, PROT_NONE);
}

static int tear_down(void **state)
{
	struct heap *heap = *state;
	munmap(heap->bytes, HEAP_BYTES + PAGE);
	free(heap);
	return 0;
}

/// Takes the stack the whole way, and appends each frame's name and line. Gives how many frames there were.
static size_t read_all(struct heap *heap, struct python_reader *reader, struct text *out)
{
	SCOPED(python_codes) codes = { 0 };
	SCOPED(python_history) history = { 0 };
	SCOPED(frame_names) names = { 0 };
	python_reader_aim(reader, getpid(), &heap->process);
	struct python_thread thread = python_reader_find_thread(reader, THREAD_ID - PAGE, THREAD_ID + PAGE, true);
	const struct python_stack *stack = python_reader_stack(reader, thread);
	if (!stack)
		return 0;
	assert_in_range(stack->depth, 0, PYTHON_MOST_FRAMES);
	const struct sighting *added;
	assert_true(python_history_add(&history, cursor_over(stack, sizeof(*stack)), 1, &added));
	for (size_t i = 0, size; i < MIN(added->depth, 2 * DEPTH); i++) {
		const struct python_frame *frame = &added->frames[i];
		const struct python_code *code = python_reader_code(reader, frame->code, &size);
		assert_in_range(size, 0, sizeof(*code));
		assert_true(!code || python_codes_add(&codes, cursor_over(code, size), 1));
		assert_true(python_codes_place(&codes, frame->key, frame->bytecode, 1));
		python_reader_find_code(reader, frame->bytecode + frame->offset);
		const struct loop_entry entry = { 0, UINT64_MAX, &(struct frame_words){ { frame->address } },
						  frame->key };
		assert_in_range(python_find_callers(&history, 1, &entry).count, 0, added->depth);
		struct known_python_code *known = SET_FIND(&codes.known, frame->key);
		uint64_t address;
		if (!known)
			continue;
		assert_true(python_code_frame(known, heap->process.layout.minor, frame->offset, &names, &address));
		assert_true(is_runtime_frame(address));
		text_format(out, "%s %s:%u;", known->function.name, known->function.file, known->last_line);
	}
	for (size_t i = 1; i < codes.ranges.count; i++)
		assert_true(codes.ranges.items[i - 1].end <= codes.ranges.items[i].start);
	return added->depth;
}

static void sound_structures_give_each_frame_with_its_line(void **state)
{
	OWNED(python_reader) reader = python_reader_new();
	for (unsigned minor = PYTHON_OLDEST; minor < PYTHON_FIRST_PUBLISHED; minor++) {
		SCOPED(text) text = { 0 };
		fill(*state, minor);
		assert_int_equal(read_all(*state, reader, &text), DEPTH);
		assert_string_equal(text_string(&text), "leaf app.py:11;middle app.py:11;root app.py:11;");
	}
}

/// Pointers that make circles, that lead to the edge of the memory, and that lead nowhere; and any length.
static uint64_t damage(const struct heap *heap, uint64_t *seed)
{
	uint64_t choice = next_random(seed) % 6, number = next_random(seed);
	return choice == 0   ? (uintptr_t)heap->bytes + number % heap->used
	       : choice == 1 ? (uintptr_t)heap->bytes + HEAP_BYTES - number % 300
	       : choice == 2 ? number % 70000
	       : choice == 3 ? -(number % 300)
			     : load_u64(heap->members[number % heap->member_count]);
}

static void damaged_structures_are_read_within_bounds_and_to_an_end(void **state)
{
	struct heap *heap = *state;
	OWNED(python_reader) reader = python_reader_new();
	size_t whole = 0, endless = 0, refused = 0;
	for (uint64_t trial = 0, seed = 16; trial < TRIALS; trial++) {
		SCOPED(text) text = { 0 };
		fill(heap, PYTHON_OLDEST + trial % (PYTHON_FIRST_PUBLISHED - PYTHON_OLDEST));
		for (uint64_t left = 1 + next_random(&seed) % 6; left--;) {
			uint8_t *member = heap->members[next_random(&seed) % heap->member_count];
			store_u64(member, damage(heap, &seed));
		}
		size_t depth = read_all(heap, reader, &text);
		whole += depth == DEPTH;
		endless += depth == PYTHON_MOST_FRAMES;
		refused += !depth;
	}
	assert_true(whole && endless && refused);
}

static void damaged_published_offsets_lead_nowhere_outside(void **state)
{
	struct heap *heap = *state;
	OWNED(python_reader) reader = python_reader_new();
	for (uint64_t trial = 0, seed = 13; trial < TRIALS; trial++) {
		SCOPED(text) text = { 0 };
		unsigned minor = PYTHON_FIRST_PUBLISHED + trial % (PYTHON_NEWEST - PYTHON_FIRST_PUBLISHED + 1);
		__u64 published[PYTHON_PUBLISHED_WORDS] = { PYTHON_COOKIE, 3 << 24 | minor << 16 | 0xf0, trial % 2 };
		for (size_t i = 3; i < COUNT_OF(published); i++)
			published[i] = next_random(&seed) % (next_random(&seed) % 16 ? 32 : UINT32_MAX) * 8;
		fill(heap, PYTHON_OLDEST);
		for (size_t at = 0; at < HEAP_BYTES; at += sizeof(uint64_t))
			store_u64(heap->bytes + at,
				  at % 24 ? (uintptr_t)heap->bytes + next_random(&seed) % 2000 * 8 : at % 5);
		assert_true(python_find_layout(minor, published, &heap->process.layout));
		// A circle of threads is followed to its limit, which the other test has shown.
		heap->process.layout.next_interpreter = heap->process.layout.next_thread = 2 * HEAP_BYTES * PAGE;
		assert_in_range(read_all(heap, reader, &text), 0, PYTHON_MOST_FRAMES);
	}
}

static void any_table_gives_a_line_or_none(void **state)
{
	for (uint64_t trial = 0, seed = 9; trial < TRIALS; trial++) {
		size_t size = 1 + next_random(&seed) % 40;
		AUTO_FREE uint8_t *table = malloc(size);
		for (size_t i = 0; table && i < size; i++)
			table[i] = next_random(&seed);
		assert_in_range(
			python_line_at(9 + trial % 3, cursor_over(table, size), trial, next_random(&seed) % 600), 0,
			UINT32_MAX);
		assert_int_equal(python_line_at(10 + trial % 2, cursor_over(table, size), trial, 1 << 20), 0);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(sound_structures_give_each_frame_with_its_line),
		cmocka_unit_test(damaged_structures_are_read_within_bounds_and_to_an_end),
		cmocka_unit_test(damaged_published_offsets_lead_nowhere_outside),
		cmocka_unit_test(any_table_gives_a_line_or_none),
	};
	return cmocka_run_group_tests(tests, set_up, tear_down);
}
