#include "record/runtimes/python/reader.h"

#include "kernel/bpf/python_walk.bpf.h"
#include "kernel/sleepers.h"

#include <errno.h>
#include <string.h>

enum {
	/// A system call costs more than copying so much, and a thread's frames lie side by side.
	BLOCK_BYTES = 4096,
	BLOCKS = 16,
	/// How far before an instruction the head of its code object is sought.
	SOUGHT_BYTES = 4096,
	OBJECT_ALIGNMENT = 8,
	POOL_BYTES = 16 << 10,
	LEAST_ADDRESS = 1 << 16,
	MOST_ADDRESS_BITS = 56,
};

struct python_reader {
	pid_t tid;
	bool was_denied;
	/// The address of PyCode_Type, which a file need not tell, in the process that last had a code object read.
	uint64_t code_type;
	/// The number of the block that each holds, or 0.
	uint64_t held[BLOCKS];
	uint8_t blocks[BLOCKS][BLOCK_BYTES];
	struct python_walk walk;
	struct python_stack earlier;
	struct python_code code;
};

struct python_reader *python_reader_new(void)
{
	return calloc(1, sizeof(struct python_reader));
}

void python_reader_free(struct python_reader *reader)
{
	free(reader);
}

static void forget(struct python_reader *reader)
{
	memset(reader->held, 0, sizeof(reader->held));
}

void python_reader_aim(struct python_reader *reader, pid_t tid, const struct python_process *process)
{
	if (process->runtime != reader->walk.process.runtime)
		reader->code_type = 0;
	reader->tid = tid;
	reader->walk.source = reader;
	reader->walk.process = *process;
	forget(reader);
}

bool python_reader_was_denied(const struct python_reader *reader)
{
	return reader->was_denied;
}

static bool python_read(void *source, void *out, __u32 size, __u64 address)
{
	struct python_reader *reader = source;
	if (address < LEAST_ADDRESS || address >> MOST_ADDRESS_BITS)
		return false;
	for (uint8_t *to = out; size;) {
		uint64_t number = address / BLOCK_BYTES, into = address % BLOCK_BYTES;
		size_t place = number % BLOCKS, bytes = MIN(size, BLOCK_BYTES - into);
		if (reader->held[place] != number) {
			reader->held[place] = errno = 0;
			if (!read_foreign_memory(reader->tid, address - into, reader->blocks[place], BLOCK_BYTES)) {
				reader->was_denied |= errno == EPERM;
				return false;
			}
			reader->held[place] = number;
		}
		to = mempcpy(to, reader->blocks[place] + into, bytes);
		address += bytes;
		size -= bytes;
	}
	return true;
}

bool python_reader_is_gone(struct python_reader *reader)
{
	return !python_word(&reader->walk,
			    reader->walk.process.runtime + reader->walk.process.layout.first_interpreter);
}

struct python_thread python_reader_find_thread(struct python_reader *reader, uint64_t stack_pointer, uint64_t stack_end,
					       bool is_first)
{
	struct python_walk *walk = &reader->walk;
	struct python_thread nearest = { 0 }, oldest = { 0 };
	python_begin_threads(walk);
	for (size_t i = 0; i < PYTHON_MOST_THREADS && python_next_thread(walk); i++) {
		if (!walk->thread)
			continue;
		oldest = (struct python_thread){ walk->thread,
						 python_word(walk, walk->thread + walk->process.layout.thread_id) };
		if (oldest.id > stack_pointer && oldest.id < (nearest.id ?: stack_end))
			nearest = oldest;
	}
	return nearest.id || !is_first ? nearest : oldest;
}

static bool walk_stack(struct python_reader *reader, struct python_thread thread)
{
	struct python_walk *walk = &reader->walk;
	forget(reader);
	walk->thread = thread.state;
	walk->wanted = thread.id;
	if (!python_begin_stack(walk))
		return false;
	for (size_t i = 0; i < PYTHON_MOST_STEPS && python_step(walk); i++)
		continue;
	return !walk->is_broken;
}

struct python_stack *python_reader_stack(struct python_reader *reader, struct python_thread thread)
{
	struct python_stack *earlier = &reader->earlier, *later = &reader->walk.stack;
	if (!walk_stack(reader, thread))
		return NULL;
	memcpy(earlier, later, python_stack_bytes(later));
	if (!walk_stack(reader, thread))
		return NULL;
	// A frame that has moved on may have called something else, so it is the last.
	size_t agreed = 0;
	for (bool has_moved = false; !has_moved && agreed < MIN(earlier->depth, later->depth); agreed++) {
		const struct python_frame *one = &earlier->frames[earlier->depth - 1 - agreed];
		const struct python_frame *other = &later->frames[later->depth - 1 - agreed];
		if (one->address != other->address || one->key != other->key)
			break;
		has_moved = one->offset != other->offset;
	}
	memmove(earlier->frames, earlier->frames + earlier->depth - agreed, agreed * sizeof(*earlier->frames));
	earlier->depth = agreed;
	earlier->pc = earlier->stack_pointer = 0;
	return earlier;
}

static bool is_code(struct python_reader *reader, uint64_t address)
{
	static const char wanted[] = "code";
	struct python_walk *walk = &reader->walk;
	uint32_t type_offset = walk->process.layout.type;
	uint64_t type = python_word(walk, address + type_offset);
	char name[sizeof(wanted)];
	// A type has its size after its own type, and then its name.
	if (!reader->code_type && python_read(reader, name, sizeof(name), python_word(walk, type + type_offset + 16)) &&
	    !memcmp(name, wanted, sizeof(name)))
		reader->code_type = type;
	if (!type || type != reader->code_type)
		return false;
	// A freed object keeps its type. Its count of references becomes 0, or a pointer to the next free one of its
	// pool.
	uint64_t count = python_word(walk, address);
	return type_offset != sizeof(count) || (count && count / POOL_BYTES != address / POOL_BYTES);
}

const struct python_code *python_reader_code(struct python_reader *reader, uint64_t address, size_t *size)
{
	*size = is_code(reader, address) ? python_read_code(&reader->walk, address, &reader->code) : 0;
	return *size ? &reader->code : NULL;
}

void python_reader_show_code(struct python_reader *reader, uint64_t address)
{
	if (!reader->code_type)
		is_code(reader, address);
}

uint64_t python_reader_find_code(struct python_reader *reader, uint64_t pointer)
{
	struct python_walk *walk = &reader->walk;
	const struct python_layout *layout = &walk->process.layout;
	uint64_t word;
	if (!reader->code_type || !python_read(reader, &word, sizeof(word), pointer))
		return 0;
	if (layout->minor < 11) {
		uint64_t code = is_code(reader, pointer) ? pointer : python_word(walk, pointer + layout->code);
		return is_code(reader, code) ? code : 0;
	}
	uint64_t last = (pointer - layout->bytecode) / OBJECT_ALIGNMENT * OBJECT_ALIGNMENT;
	for (uint64_t code = last; last - code < SOUGHT_BYTES; code -= OBJECT_ALIGNMENT) {
		if (!python_read(reader, &word, sizeof(word), code + layout->type))
			break;
		if (word == reader->code_type)
			return pointer - code - layout->bytecode <= 2 * python_word(walk, code + layout->type + 8)
				       ? code
				       : 0;
	}
	return 0;
}
