#include "binary/code/calls.h"

#include "binary/code/rehearsal.h"
#include "binary/store.h"

enum {
	MOST_FUNCTION_BYTES = 1 << 20,
	MOST_PROLOGUE_BYTES = 256,
	/// How many functions are searched for a run of tail calls.
	MOST_SEARCHED = 32,
	/// x86-64's opcode, which a distance follows.
	DIRECT_CALL = 0xe8,
	DIRECT_CALL_BYTES = 5,
};

/// The size of an indirect call that has these two bytes after its opcode, without prefixes.
static size_t indirect_call_size(uint8_t operand, uint8_t index)
{
	unsigned mode = operand >> 6, base = operand & 7;
	if (mode == 3)
		return 2;
	bool has_index = base == 4, is_absolute = !mode && (has_index ? index & 7 : base) == 5;
	return 2 + has_index + (mode == 1 ? 1 : mode == 2 || is_absolute ? 4 : 0);
}

/// x86's instructions cannot be decoded backwards, but calls have few forms.
static struct call_site x86_64_call_before(struct effect_reader *reader, uint64_t offset)
{
	enum {
		MOST_SIZE = 7
	};
	struct cursor code = effect_reader_bytes(reader, offset - DIRECT_CALL_BYTES);
	if (cursor_left(&code) >= DIRECT_CALL_BYTES && code.at[0] == DIRECT_CALL) {
		uint64_t target = offset + (int32_t)load_u32(code.at + 1);
		const struct cfi_row *row;
		if (binary_cfi_at(reader->binary, EM_X86_64, target, &row) != CODE_NONE)
			return (struct call_site){ CALL_DIRECT, target };
		// A file that was made of one generated function calls others that it does not have.
		if (starts_with(binary_short_name(reader->binary), "jitted-"))
			return (struct call_site){ CALL_INDIRECT };
	}
	for (size_t size = 2; size <= MOST_SIZE; size++) {
		code = effect_reader_bytes(reader, offset - size);
		if (cursor_left(&code) >= size && code.at[0] == 0xff && (code.at[1] >> 3 & 7) == 2 &&
		    indirect_call_size(code.at[1], size > 2 ? code.at[2] : 0) == size)
			return (struct call_site){ CALL_INDIRECT };
	}
	return (struct call_site){ CALL_NONE };
}

struct call_site binary_call_before(struct binary *binary, uint64_t return_offset)
{
	struct effect_reader reader = { binary };
	struct cursor last = effect_reader_bytes(&reader, return_offset - 1);
	struct effect effect;
	if (!cursor_left(&last))
		return (struct call_site){ CALL_UNREAD };
	if (binary_cfi_machine(binary) == EM_X86_64)
		return x86_64_call_before(&reader, return_offset);
	if (!effect_at(&reader, return_offset - sizeof(uint32_t), &effect) ||
	    (effect.flow != CALLS && effect.flow != CALLS_ANYWHERE))
		return (struct call_site){ CALL_NONE };
	return (struct call_site){ effect.flow == CALLS ? CALL_DIRECT : CALL_INDIRECT, effect.target };
}

bool binary_function_around(struct binary *binary, uint64_t offset, uint64_t *start, uint64_t *end)
{
	// One entry of the table covers all stubs.
	if (!binary_has_stub_at(binary, offset) && binary_cfi_function(binary, offset, start, end))
		return true;
	const struct symbol *symbol = binary_cfi_machine(binary) ? binary_symbol_at(binary, offset) : NULL;
	*start = symbol ? symbol->start : 0;
	*end = symbol ? symbol->end : 0;
	return symbol;
}

/// Goes through a function's instructions in the order of their places.
struct scan {
	struct effect_reader reader;
	uint64_t start, end, next;
	struct effect effect;
};

static bool scan_begin(struct scan *scan, uint64_t offset)
{
	bool is_known = binary_function_around(scan->reader.binary, offset, &scan->start, &scan->end);
	scan->next = scan->start;
	return is_known && scan->end - scan->start <= MOST_FUNCTION_BYTES;
}

static bool scan_next(struct scan *scan)
{
	if (scan->next >= scan->end || !effect_at(&scan->reader, scan->next, &scan->effect))
		return false;
	scan->next += scan->effect.size;
	return true;
}

static bool jumps_out(const struct scan *scan)
{
	return (scan->effect.flow == JUMPS || scan->effect.flow == BRANCHES) &&
	       scan->effect.target - scan->start >= scan->end - scan->start;
}

/// A jump with the frame still in place is to a case of a switch, or to a part of the function that lies apart.
static bool is_tail_call(const struct scan *scan)
{
	if (!jumps_out(scan) && scan->effect.flow != JUMPS_ANYWHERE && scan->effect.flow != JUMPS_TO_FUNCTION)
		return false;
	struct binary *binary = scan->reader.binary;
	uint16_t machine = binary_cfi_machine(binary);
	const struct cfi_row *row;
	binary_cfi_at(binary, machine, scan->next - 1, &row);
	return !row || (row->cfa.kind == CFI_IS_OFFSET && row->cfa.operand == (machine == EM_X86_64 ? 8 : 0));
}

struct callee {
	struct binary *binary;
	uint64_t start, end;
	bool is_known;
};

static struct callee callee_at(struct binary *binary, uint64_t offset)
{
	struct callee callee = { binary };
	callee.is_known = binary_function_around(binary, offset, &callee.start, &callee.end);
	return callee;
}

/// The C library's functions go by longer names inside it, as __strlen_avx2 and __libc_read do. memcpy is
/// memmove there.
static bool is_stub_for(const char *stub, const char *function)
{
	size_t length = strcspn(stub, "@");
	if (!strncmp(function, stub, length) && (!function[length] || function[length] == '@'))
		return true;
	if (starts_with(stub, "memcpy@") && starts_with(function, "__memmove_"))
		return true;
	for (const char *at = function; starts_with(function, "__") && (at = strchr(at, '_'));)
		if (!strncmp(++at, stub, length) && (!at[length] || at[length] == '_'))
			return true;
	return false;
}

static bool is_callee(struct binary *binary, uint64_t target, const struct callee *callee)
{
	if (binary == callee->binary && target - callee->start < callee->end - callee->start)
		return true;
	if (!callee->is_known || !binary_has_stub_at(binary, target))
		return false;
	const struct symbol *stub = binary_symbol_at(binary, target);
	const struct symbol *function = binary_symbol_at(callee->binary, callee->start);
	return stub && function && is_stub_for(stub->raw_name, function->raw_name);
}

static enum call_link link_from(struct binary *binary, uint64_t target, const struct callee *callee)
{
	struct scan scan = { { binary } };
	AUTO_VECTOR VECTOR(uint64_t) targets = { 0 };
	enum call_link link = VECTOR_PUSH(&targets, target) ? LINK_NONE : LINK_POSSIBLE;
	for (size_t i = 0; i < targets.count; i++) {
		if (is_callee(binary, targets.items[i], callee))
			return LINK_CERTAIN;
		if (i >= MOST_SEARCHED || binary_has_stub_at(binary, targets.items[i]) ||
		    !scan_begin(&scan, targets.items[i])) {
			link = LINK_POSSIBLE;
			continue;
		}
		while (scan_next(&scan)) {
			if (!jumps_out(&scan))
				link = is_tail_call(&scan) ? LINK_POSSIBLE : link;
			else if (is_callee(binary, scan.effect.target, callee))
				return LINK_CERTAIN;
			else if (is_tail_call(&scan) && !VECTOR_PUSH(&targets, scan.effect.target))
				link = LINK_POSSIBLE;
		}
		// Assembly may run on into the next function.
		bool runs_on = scan.effect.flow == GOES_ON && !scan.effect.is_padding;
		if (scan.next < scan.end || (runs_on && !VECTOR_PUSH(&targets, scan.end)))
			link = LINK_POSSIBLE;
	}
	return link;
}

enum call_link binary_call_leads_to(struct binary *caller, uint64_t return_offset, struct binary *callee,
				    uint64_t offset)
{
	struct call_site call = binary_call_before(caller, return_offset);
	if (call.kind != CALL_DIRECT)
		return call.kind == CALL_NONE ? LINK_NONE : LINK_POSSIBLE;
	struct callee function = callee_at(callee, offset);
	return link_from(caller, call.target, &function);
}

/// Goes on to the next direct call. On x86-64 that may be bytes that only look like one, and whose target is then
/// nothing. Decoding each instruction would take far longer.
static bool scan_to_call(struct scan *scan)
{
	if (binary_cfi_machine(scan->reader.binary) != EM_X86_64) {
		while (scan_next(scan))
			if (scan->effect.flow == CALLS)
				return true;
		return false;
	}
	while (scan->next < scan->end) {
		struct cursor code = effect_reader_bytes(&scan->reader, scan->next);
		if (cursor_left(&code) < DIRECT_CALL_BYTES)
			return false;
		size_t size = MIN(cursor_left(&code) - DIRECT_CALL_BYTES + 1, scan->end - scan->next);
		const uint8_t *call = memchr(code.at, DIRECT_CALL, size);
		scan->next += call ? (size_t)(call - code.at) + 1 : size;
		if (call) {
			scan->effect.target = scan->next + sizeof(int32_t) + (int32_t)load_u32(call + 1);
			return true;
		}
	}
	return false;
}

size_t binary_calls_between(struct binary *caller, uint64_t start, struct binary *callee, uint64_t offset,
			    uint64_t *return_offset)
{
	struct scan scan = { { caller } };
	struct callee function = callee_at(callee, offset);
	size_t count = 0;
	if (binary_has_stub_at(caller, start) || !scan_begin(&scan, start))
		return 0;
	while (scan_to_call(&scan)) {
		if (is_callee(caller, scan.effect.target, &function)) {
			count++;
			*return_offset = scan.next + (binary_cfi_machine(caller) == EM_X86_64 ? sizeof(int32_t) : 0);
		}
	}
	return count;
}

bool binary_may_jump_away(struct binary *binary, uint64_t offset)
{
	struct scan scan = { { binary } };
	if (binary_has_stub_at(binary, offset) || !scan_begin(&scan, offset))
		return true;
	while (scan_next(&scan))
		if (is_tail_call(&scan))
			return true;
	return scan.next < scan.end;
}

bool binary_sets_pointer_after(struct binary *binary, uint64_t offset)
{
	const struct convention *convention = convention_of(binary);
	struct scan scan = { { binary }, .next = offset, .end = offset + MOST_PROLOGUE_BYTES };
	while (scan_next(&scan) && scan.effect.flow == GOES_ON)
		for (const struct move *move = scan.effect.moves; move < scan.effect.moves + scan.effect.move_count;
		     move++)
			if (move->kind != MOVE_STORE && move->value == convention->frame_pointer)
				return move->kind == MOVE_ADD && move->base == convention->stack_pointer;
	return false;
}

bool binary_is_c_library(const struct binary *binary)
{
	const char *file = binary_short_name(binary);
	return starts_with(file, "libc.so") || starts_with(file, "libpthread") || starts_with(file, "ld-musl");
}

/// Reads the rest of the function. CALLS_BACK gets whether that calls through a pointer.
static bool has_no_way_back(struct scan *scan, bool *calls_back)
{
	*calls_back = false;
	while (scan_next(scan)) {
		if (scan->effect.flow == RETURNS || is_tail_call(scan))
			return false;
		*calls_back |= scan->effect.flow == CALLS_ANYWHERE;
	}
	return scan->next >= scan->end;
}

bool binary_never_returns_from(struct binary *binary, uint64_t offset)
{
	struct scan scan = { { binary } };
	struct rehearsal state;
	bool calls_back;
	if (scan_begin(&scan, offset) && scan.start == offset)
		return has_no_way_back(&scan, &calls_back);
	return rehearse_to_return(binary, offset, false, &state) == REHEARSAL_NEVER;
}

bool binary_starts_threads_at(struct binary *binary, uint64_t offset)
{
	if (!binary_cfi_machine(binary))
		return false;
	const struct symbol *symbol = binary_symbol_at(binary, offset);
	if (symbol)
		return strstr(symbol->raw_name, "libc_start_") || !strcmp(symbol->raw_name, "start_thread");
	// Where they have no names, they are the library's functions that call back and never return.
	struct scan scan = { { binary } };
	bool calls_back;
	return (binary_is_c_library(binary) || binary->cfi.is_static) && scan_begin(&scan, offset) &&
	       has_no_way_back(&scan, &calls_back) && calls_back;
}

const struct symbol *binary_main(struct binary *binary)
{
	const struct symbols *symbols = binary_found_symbols(binary);
	for (size_t i = 0; i < symbols->count; i++)
		if (!strcmp(symbols->items[i].symbol.raw_name, "main"))
			return &symbols->items[i].symbol;
	return NULL;
}
