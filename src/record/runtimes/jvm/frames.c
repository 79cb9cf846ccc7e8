#include "record/runtimes/jvm/frames.h"

enum {
	/// DWARF's numbers.
	RAX = 0,
	RDX = 1,
	RCX = 2,
	RBX = 3,
	RDI = 5,
	R11 = 11,
	R13 = 13,

	WORD = 8,
	/// How far below its frame pointer an interpreted frame keeps these.
	CALLER_STACK_SLOT = 1 * WORD,
	METHOD_SLOT = 3 * WORD,
	BYTECODE_SLOT = 8 * WORD,

	MOST_PROLOGUE_BYTES = 128,
	MOST_EXIT_BYTES = 48,
	MOST_FRAME_BYTES = 1 << 20,
};

void jvm_release(struct jvm *jvm)
{
	jvm_cache_release(&jvm->cache);
	jvm_reader_release(&jvm->reader);
}

bool jvm_locate(struct jvm *jvm, bool was_running)
{
	const struct jvm_reader *reader = &jvm->reader;
	jvm->call_stub_return = jvm_word(&reader->memory, reader->layout.of[JVM_CALL_STUB_RETURN]);
	if (!jvm->call_stub_return || !jvm_cache_locate(&jvm->cache, reader))
		return false;
	struct unloadings *unloadings = &jvm->reader.unloadings;
	unloadings->counter = jvm_find_counter(&reader->memory, &reader->layout, "java.cls.unloadedClasses");
	// Nothing tells when those were. Doubting them would lose the stack of every thread that was waiting already.
	if (was_running)
		unloadings->count = jvm_word(&reader->memory, unloadings->counter);
	jvm->inlining.is_dense = jvm_flag_is_on(&reader->memory, &reader->layout, "DebugNonSafepoints");
	return true;
}

/// A way in which the frame may lie on the stack. What is not known is 0.
struct caller {
	uint64_t pc, stack, pointer;
};

struct step {
	struct jvm *jvm;
	struct round_time time;
	struct stack_frame *frame;
	uint64_t pc, stack, pointer;
	/// The likeliest first.
	struct caller callers[6];
	size_t count;
	/// The first follows from the layout, and needs less proof.
	bool is_certain;
	/// Native code may have called this.
	bool may_leave_java;
};

static uint64_t register_of(const struct step *step, unsigned number)
{
	uint64_t value;
	return frame_register(step->frame, number, &value) ? value : 0;
}

static bool is_past_copy(const struct step *step, uint64_t address)
{
	return address + WORD - (step->frame->stack_start + step->frame->stack_size) - 1 < MOST_FRAME_BYTES;
}

/// 0 if it is not in the copy.
static uint64_t word_on_stack(const struct step *step, uint64_t address)
{
	const struct stack_frame *frame = step->frame;
	uint64_t into = address - frame->stack_start;
	return into < frame->stack_size && frame->stack_size - into >= WORD ? load_u64(frame->stack + into) : 0;
}

static void suggest(struct step *step, uint64_t pc, uint64_t stack)
{
	step->callers[step->count++] = (struct caller){ pc, stack, step->pointer };
}

/// The frame ends at END with the return address. Below that is the caller's frame pointer, if there is room.
static void suggest_end(struct step *step, uint64_t end)
{
	step->frame->left_copy |= !step->count && is_past_copy(step, end - WORD);
	suggest(step, word_on_stack(step, end - WORD), end);
	if (end - step->stack > WORD)
		step->callers[step->count - 1].pointer = word_on_stack(step, end - 2 * WORD);
}

static void suggest_size(struct step *step, uint64_t size)
{
	suggest_end(step, step->stack + size);
}

static bool follows_call(const struct jvm_code *code, uint64_t pc)
{
	// A far call goes through a register.
	return CODE_HAS(code, pc - 5, "\xe8") ||
	       (CODE_HAS(code, pc - 2, "\xff") && (code->bytes[pc - 1 - code->start] & 0xf8) == 0xd0);
}

static bool is_deoptimised(const struct jvm_code *code, uint64_t pc)
{
	return pc == code->deopt_handlers[0] || pc == code->deopt_handlers[1];
}

static bool can_return_to(const struct jvm_code *code, uint64_t pc)
{
	return code->kind == JVM_INTERPRETED || site_at(code, pc) || is_deoptimised(code, pc) || follows_call(code, pc);
}

static struct jvm_code *find_code(const struct step *step, uint64_t pc)
{
	return jvm_cache_find(&step->jvm->cache, &step->jvm->reader, pc, step->time);
}

static bool is_interpreted_frame(const struct step *step, uint64_t stack, uint64_t pointer)
{
	return pointer >= stack && word_on_stack(step, pointer - CALLER_STACK_SLOT) - pointer < MOST_FRAME_BYTES &&
	       jvm_cache_heap(&step->jvm->cache, word_on_stack(step, pointer + WORD));
}

/// Dead words of a stack are often return addresses. So unless the caller IS_CERTAIN, its own frame must fit too.
static bool is_believable(const struct step *step, struct caller caller, bool is_certain)
{
	const struct jvm *jvm = step->jvm;
	if (!caller.pc || caller.stack < step->stack || caller.stack - step->stack > MOST_FRAME_BYTES ||
	    (caller.stack == step->stack && !step->frame->was_interrupted))
		return false;
	if (!jvm_cache_heap(&jvm->cache, caller.pc))
		return step->may_leave_java &&
		       (is_certain || (caller.pc >= jvm->library_start && caller.pc < jvm->library_end));
	const struct jvm_code *code = find_code(step, caller.pc);
	if (!code || !can_return_to(code, caller.pc)) {
		// A virtual thread that is resumed gets its callers back one by one, by returning to a stub.
		step->jvm->cut_virtual_stacks +=
			code && is_certain && starts_with(code->place.function, "StubRoutines");
		return false;
	}
	if (is_certain)
		return true;
	if (code->kind == JVM_INTERPRETED)
		return is_interpreted_frame(step, caller.stack, caller.pointer);
	if (code->kind != JVM_COMPILED && code->kind != JVM_WRAPPER)
		return true;
	uint64_t slot = caller.stack + code->frame_bytes - WORD, next = word_on_stack(step, slot);
	return is_past_copy(step, slot) || ((code = find_code(step, next)) && can_return_to(code, next));
}

static enum guided_step take_step(struct step *step)
{
	struct stack_frame *frame = step->frame;
	for (size_t i = 0; i < step->count; i++) {
		const struct caller caller = step->callers[i];
		if (!is_believable(step, caller, step->is_certain && !i))
			continue;
		frame->registers[X86_64_PC] = caller.pc;
		frame->registers[X86_64_STACK_POINTER] = caller.stack;
		frame->registers[X86_64_FRAME_POINTER] = caller.pointer;
		// Java's code saves no other register.
		frame->known = BIT(X86_64_PC) | BIT(X86_64_STACK_POINTER) | BIT(X86_64_FRAME_POINTER);
		frame->was_interrupted = frame->is_guessed = false;
		return STEP_TAKEN;
	}
	return STEP_FAILED;
}

/// The size of the instruction at PC if that is sub $BYTES,%rsp, or else 0.
static size_t lowers_stack(const struct jvm_code *code, uint64_t pc, uint32_t bytes)
{
	char near[] = { '\x48', '\x83', '\xec', (char)bytes }, far[7] = { '\x48', '\x81', '\xec' };
	store_u32(far + 3, bytes);
	if (bytes <= INT8_MAX && jvm_code_has(code, pc, near, sizeof(near)))
		return sizeof(near);
	return jvm_code_has(code, pc, far, sizeof(far)) ? sizeof(far) : 0;
}

/// How much of its frame the code has, if the instruction at PC is one that makes or leaves a frame; or else 0.
static size_t size_by_instruction(const struct jvm_code *code, uint64_t pc)
{
	// push %rbp, or ret
	if (CODE_HAS(code, pc, "\x55") || CODE_HAS(code, pc, "\xc3"))
		return WORD;
	// mov %rsp,%rbp in both its forms, or pop %rbp
	if (CODE_HAS(code, pc, "\x48\x8b\xec") || CODE_HAS(code, pc, "\x48\x89\xe5") || CODE_HAS(code, pc, "\x5d"))
		return 2 * WORD;
	if (!code->frame_bytes)
		return 0;
	if (lowers_stack(code, pc, code->frame_bytes - WORD))
		return WORD;
	return lowers_stack(code, pc, code->frame_bytes - 2 * WORD) ? 2 * WORD : 0;
}

/// Whether PC is before the first instruction of a method that moves the stack pointer.
static bool is_before_frame(const struct jvm_code *code, uint64_t pc)
{
	if (pc <= code->entry)
		return true;
	for (uint64_t at = code->entry;
	     pc - code->entry < MOST_PROLOGUE_BYTES && at < code->entry + MOST_PROLOGUE_BYTES; at++)
		if (lowers_stack(code, at, code->frame_bytes - WORD) ||
		    lowers_stack(code, at, code->frame_bytes - 2 * WORD))
			return pc < at;
	return false;
}

/// After pop %rbp, a method polls with cmp N(%r15),%rsp and ja, or else jumps to the code that throws.
static bool is_after_frame(const struct jvm_code *code, uint64_t pc)
{
	return CODE_HAS(code, pc - 1, "\x5d\x49\x3b") || CODE_HAS(code, pc - 8, "\x5d\x49\x3b\xa7") ||
	       CODE_HAS(code, pc - 5, "\x5d\x49\x3b\x67");
}

static void step_compiled(struct step *step, struct jvm_code *code, struct java_places *places)
{
	uint64_t pc = step->pc;
	size_t size = 0;
	if (step->frame->was_interrupted) {
		size = size_by_instruction(code, pc);
		// A wrapper keeps its frame pointer until it leaves.
		if (!size &&
		    (is_before_frame(code, pc) || is_after_frame(code, pc) ||
		     (code->kind == JVM_WRAPPER && step->pointer != step->stack + code->frame_bytes - 2 * WORD)))
			size = WORD;
	} else if (is_deoptimised(code, pc)) {
		pc = word_on_stack(step, step->stack + code->saved_pc_offset);
	}
	if (!size && pc >= code->start && pc < code->end)
		list_inlined(&step->jvm->inlining, code, pc, places);
	suggest_size(step, size ?: code->frame_bytes);
	// Elsewhere than at a site, the code may have pushed something.
	step->is_certain = size || site_at(code, pc) || (code->kind == JVM_WRAPPER && !step->frame->was_interrupted);
	if (!step->frame->was_interrupted)
		return;
	// mov %rbp,N(%rsp) ends the prologue of a method that calls nothing.
	if (CODE_HAS(code, pc, "\x48\x89\x6c\x24") || CODE_HAS(code, pc, "\x48\x89\xac\x24"))
		if (lowers_stack(code, pc - 4, code->frame_bytes - WORD) == 4 ||
		    lowers_stack(code, pc - 7, code->frame_bytes - WORD) == 7)
			step->callers[0].pointer = step->pointer;
	// C2 may have jumped to the code that throws, and C1 moves a word by way of the stack.
	suggest_size(step, size					? code->frame_bytes
			   : CODE_HAS(code, pc - 1, "\x5d\xe9") ? WORD
								: code->frame_bytes + WORD);
}

/// The address of some instructions in the code, or 0.
static uint64_t find_instructions(const struct jvm_code *code, const char *bytes)
{
	const uint8_t *found = memmem(code->bytes, code->end - code->start, bytes, strlen(bytes));
	return found ? code->start + (found - code->bytes) : 0;
}

/// An adapter ends with the way from compiled code to the interpreter. That keeps the caller's stack pointer in %r13,
/// and has the return address in %rax while it makes room for the arguments.
static bool is_making_room(struct step *step, const struct jvm_code *code)
{
	// lea 8(%rsp),%r13; pop %rax. Java 17 has pop %rax; mov %rsp,%r13.
	uint64_t lea = find_instructions(code, "\x4c\x8d\x6c\x24\x08\x58");
	uint64_t pop = lea ? lea + 5 : find_instructions(code, "\x58\x4c\x8b\xec");
	if (!pop || step->pc <= pop)
		return false;
	uint64_t stack = step->pc == pop + 1 ? step->stack : register_of(step, R13);
	suggest(step, register_of(step, RAX), stack);
	suggest(step, word_on_stack(step, step->stack), stack);
	return true;
}

static void step_adapter(struct step *step, const struct jvm_code *code)
{
	if (step->frame->was_interrupted && strstr(code->place.function, "C2I") && is_making_room(step, code))
		return;
	if (step->frame->was_interrupted) {
		suggest_size(step, WORD);
		suggest(step, register_of(step, RAX), step->stack);
	}
	// It has called the JVM to patch the call.
	uint64_t kept = register_of(step, R13);
	suggest(step, word_on_stack(step, kept), kept + WORD);
}

/// Whether the call before PC, unless its target is computed, leads to the instructions from START to END.
static bool may_call_into(const struct step *step, uint64_t pc, uint64_t start, uint64_t end)
{
	const struct jvm_code *code = find_code(step, pc);
	// call TARGET, or else movabs $TARGET,%r10; call *%r10
	if (code && CODE_HAS(code, pc - 5, "\xe8"))
		return pc + (int32_t)load_u32(code->bytes + (pc - 4 - code->start)) - start < end - start;
	if (code && CODE_HAS(code, pc - 13, "\x49\xba") && CODE_HAS(code, pc - 3, "\x41\xff\xd2"))
		return load_u64(code->bytes + (pc - 11 - code->start)) - start < end - start;
	return true;
}

static void step_stub(struct step *step, const struct jvm_code *code, struct java_places *places)
{
	bool was_interrupted = step->frame->was_interrupted;
	size_t size = was_interrupted ? size_by_instruction(code, step->pc) : 0;
	step->may_leave_java = !code->frame_bytes;
	step->is_certain = !was_interrupted;
	if (step->pc == step->jvm->call_stub_return)
		places->items[0].function = "call_stub";
	if (size) {
		suggest_size(step, size);
		return;
	}
	if (code->frame_bytes)
		suggest_size(step, code->frame_bytes);
	// If it has no frame, the frame pointer is that of some caller.
	if (was_interrupted && may_call_into(step, word_on_stack(step, step->stack), code->start, code->end))
		suggest_size(step, WORD);
	if (step->pointer < step->stack)
		return;
	// The barrier at a method's entry leaves a word of -1 under its return address.
	bool has_gap = word_on_stack(step, step->pointer + WORD) == UINT64_MAX;
	suggest_end(step, step->pointer + (has_gap ? 3 : 2) * WORD);
	step->callers[step->count - 1].pointer = word_on_stack(step, step->pointer);
}

/// Each of the interpreter's ways out of a frame has leave, pops the return address, sets the stack pointer, and jumps.
static bool is_leaving_interpreter(struct step *step, const struct jvm_code *code)
{
	static const struct {
		const char *pop_and_move, *jump;
		uint8_t address, stack;
	} exits[] = {
		{ "\x41\x5d\x48\x8b\xe3", "\x41\xff\xe5", R13, RBX }, // A return.
		{ "\x5f\x49\x8b\xe3", "\xff\xe7", RDI, R11 }, // That of a native method.
		{ "\x59\x48\x8b\xe2", "\xff\xa3", RCX, RDX }, // Into a loop that has been compiled.
	};
	uint64_t from = MAX(step->pc - MOST_EXIT_BYTES, code->start), to = MIN(step->pc + MOST_EXIT_BYTES, code->end);
	const uint8_t *near = code->bytes + (from - code->start), *end = near + (to - from);
	for (size_t i = 0; i < COUNT_OF(exits); i++) {
		const uint8_t *pop = memmem(near, end - near, exits[i].pop_and_move, strlen(exits[i].pop_and_move));
		const uint8_t *jump = pop ? memmem(pop, end - pop, exits[i].jump, strlen(exits[i].jump)) : NULL;
		if (!jump)
			continue;
		uint64_t pop_at = from + (pop - near);
		// From Java 25, a flag of the thread is cleared between leave and pop.
		uint64_t left_at = CODE_HAS(code, pop_at - 9, "\xc9\x41\xc6\x87") ? pop_at - 8 : pop_at;
		if (step->pc < left_at || step->pc > from + (jump - near))
			continue;
		suggest(step,
			step->pc <= pop_at ? word_on_stack(step, step->stack) : register_of(step, exits[i].address),
			register_of(step, exits[i].stack));
		return true;
	}
	return false;
}

/// Until its frame is made, a method is in %rbx and its caller's stack pointer in %r13.
static bool is_entering_interpreter(struct step *step, const struct jvm_code *code)
{
	uint64_t offset = step->pc - code->start, kept = register_of(step, R13);
	FOR_EACH(entry, &code->entries) {
		if (offset < entry->start || offset >= entry->end)
			continue;
		if (!entry->push) {
			// An intrinsic, which may have made room for a call.
			for (size_t room = 0; room <= 2 * WORD; room += WORD)
				suggest(step, word_on_stack(step, step->stack + room),
					kept ?: step->stack + room + WORD);
			return true;
		}
		// The two pushes take a byte each, and setting the frame pointer three.
		if (offset > entry->push + 5)
			return false;
		bool is_popped = offset > entry->pop && offset <= entry->push;
		uint64_t slot = step->stack + (offset > entry->push + 1 ? WORD : 0);
		suggest(step, is_popped ? register_of(step, RAX) : word_on_stack(step, slot), kept);
		if (offset > entry->push + 1)
			step->callers[0].pointer = word_on_stack(step, step->stack);
		return true;
	}
	return false;
}

static void step_interpreted(struct step *step, const struct jvm_code *code, struct java_places *places)
{
	bool was_interrupted = step->frame->was_interrupted;
	if (was_interrupted && is_leaving_interpreter(step, code))
		return;
	struct jvm_reader *reader = &step->jvm->reader;
	if (is_entering_interpreter(step, code)) {
		const struct java_method *method = java_method_at(reader, register_of(step, RBX), step->time);
		if (method)
			places->items[0] = (struct java_place){ method->function, method->file };
		return;
	}
	uint64_t pointer = step->pointer;
	step->frame->left_copy = is_past_copy(step, pointer + WORD);
	if (!is_interpreted_frame(step, step->stack, pointer))
		return;
	suggest_end(step, pointer + 2 * WORD);
	// An adapter may have made room for the arguments above the return address.
	step->callers[0].stack = word_on_stack(step, pointer - CALLER_STACK_SLOT);
	step->is_certain = true;
	uint64_t address = pointer - METHOD_SLOT < step->stack ? register_of(step, RBX)
							       : word_on_stack(step, pointer - METHOD_SLOT);
	const struct java_method *method = java_method_at(reader, address, step->time);
	if (!method) {
		places->items[0].function = UNKNOWN_JAVA;
		return;
	}
	// The slot is written only before a call.
	uint64_t index = register_of(step, R13) - method->bytecode;
	if (index >= method->bytecode_size)
		index = word_on_stack(step, pointer - BYTECODE_SLOT) - method->bytecode;
	places->items[0] = java_method_place(reader, method, MIN(index, UINT32_MAX));
}

enum guided_step jvm_step(struct jvm *jvm, struct round_time time, struct stack_frame *frame,
			  struct java_places *places)
{
	struct step step = { jvm, time, frame, frame->registers[X86_64_PC] };
	if (!jvm_cache_heap(&jvm->cache, step.pc) || !frame_register(frame, X86_64_STACK_POINTER, &step.stack))
		return STEP_DECLINED;
	if (jvm->reader.unloadings.checked < time.latest)
		jvm_last_unloading(&jvm->reader);
	step.pointer = register_of(&step, X86_64_FRAME_POINTER);
	places->items[0] = (struct java_place){ UNKNOWN_JAVA, JVM_STUBS };
	places->count = 1;
	struct jvm_code *code = find_code(&step, step.pc);
	if (!code || (!frame->was_interrupted && !can_return_to(code, step.pc)))
		return STEP_FAILED;
	places->items[0] = code->place;
	switch (code->kind) {
	case JVM_COMPILED:
	case JVM_WRAPPER:
		step_compiled(&step, code, places);
		break;
	case JVM_INTERPRETED:
		step_interpreted(&step, code, places);
		break;
	case JVM_ADAPTER:
		step_adapter(&step, code);
		break;
	case JVM_STUB:
		step_stub(&step, code, places);
		break;
	}
	return take_step(&step);
}
