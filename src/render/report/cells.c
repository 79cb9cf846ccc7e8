#include "render/report/cells.h"

#include "machine/timeline.h"
#include "perfdata/waits.h"
#include "render/numbers.h"
#include "render/script/data_source.h"
#include "render/source_text.h"

enum {
	ADDRESS_DIGITS = 16,
	ID_WIDTH = 7
};

static void text_mode(struct text *out, uint64_t mode)
{
	static const char letters[PERF_RECORD_MISC_CPUMODE_MASK + 1] = {
		[PERF_RECORD_MISC_KERNEL] = 'k',
		[PERF_RECORD_MISC_USER] = '.',
		[PERF_RECORD_MISC_GUEST_KERNEL] = 'g',
		[PERF_RECORD_MISC_GUEST_USER] = 'u',
	};
	text_bytes(out, (char[]){ '[', letters[mode] ? letters[mode] : 'H', ']', ' ' }, 4);
}

void text_frame_name(struct text *out, const struct frame *frame, enum tree_key key)
{
	if (frame->symbol)
		text_name(out, binary_symbol_name(frame->key.binary, frame->symbol), 0);
	else
		text_address(out, frame->key.address, 0);
	text_tree_place(out, frame, key);
	if (frame->key.inlined)
		text_put(out, INLINED_TAG);
}

static void text_symbol(struct text *out, enum column key, const struct subject *subject, bool with_offset)
{
	const struct frame *frame = subject_frame(subject, key);
	text_mode(out, frame->key.mode);
	if (!frame->symbol) {
		text_address(out, key_value(key, subject).number, ADDRESS_DIGITS);
		return;
	}
	text_name(out, binary_symbol_name(frame->key.binary, frame->symbol), 0);
	if (with_offset) {
		text_put(out, "+0x");
		text_hex(out, frame_function_offset(frame), 0, ' ');
	}
	if (frame->key.inlined)
		text_put(out, INLINED_TAG);
}

static void text_file(struct text *out, const struct frame *frame, bool full_path)
{
	const struct binary *binary = frame->key.binary;
	text_name(out,
		  !binary     ? UNKNOWN_NAME
		  : full_path ? binary_identity(binary)->path
			      : binary_short_name(binary),
		  0);
}

static void text_task(struct text *out, enum column key, const struct context_key *context)
{
	if (key != COLUMN_COMM) {
		text_signed(out, key == COLUMN_PROCESS ? context->pid : context->tid, ID_WIDTH);
		text_char(out, ':');
	}
	char buffer[COMM_BUFFER_SIZE];
	text_name(out, comm_or_tid(context->comm, context->tid, buffer), 0);
}

static void text_branch(struct text *out, enum column key, const struct context_key *context)
{
	unsigned flags = context->branch_flags;
	if (key == COLUMN_MISPREDICTED)
		text_put(out, flags & BRANCH_PREDICTED ? "N" : flags & BRANCH_MISPREDICTED ? "Y" : "N/A");
	else if (key == COLUMN_ABORTED)
		text_put(out, flags & BRANCH_ABORTED ? "A" : ".");
	else if (key == COLUMN_IN_TRANSACTION)
		text_put(out, flags & BRANCH_IN_TRANSACTION ? "T" : ".");
	else if (context->branch_cycles)
		text_decimal(out, context->branch_cycles, 0, ' ');
	else
		text_put(out, "-");
}

static void text_memory(struct text *out, enum column key, const struct row *row)
{
	uint64_t value = key_value(key, &row->subject).number;
	switch (key) {
	case COLUMN_MEMORY_LEVEL:
		text_memory_level(out, value);
		break;
	case COLUMN_SNOOP:
		text_snoop(out, value);
		break;
	case COLUMN_TLB:
		text_tlb(out, value);
		break;
	case COLUMN_LOCKED:
		text_locked(out, value);
		break;
	case COLUMN_BLOCKED:
		text_blocked(out, value);
		break;
	case COLUMN_PHYSICAL_ADDRESS:
		text_mode(out, PERF_RECORD_MISC_USER);
		text_address(out, value, ADDRESS_DIGITS);
		break;
	case COLUMN_DATA_PAGE_SIZE:
	case COLUMN_CODE_PAGE_SIZE:
		text_page_size(out, value);
		break;
	case COLUMN_WEIGHT:
	case COLUMN_INSTRUCTION_LATENCY:
	case COLUMN_RETIRE_LATENCY:
		text_decimal(out, value * row->measures->self.samples, 0, ' ');
		break;
	default:
		text_decimal(out, value, 0, ' ');
	}
}

void text_key_cell(struct text *out, enum column key, const struct row *row, struct cell_style style)
{
	const struct subject *subject = &row->subject;
	const struct context_key *context = subject->context;
	switch (key) {
	case COLUMN_FILE:
	case COLUMN_TARGET_FILE:
	case COLUMN_SOURCE_FILE:
	case COLUMN_DATA_FILE:
		text_file(out, subject_frame(subject, key), style.full_paths);
		break;
	case COLUMN_SYMBOL:
	case COLUMN_TARGET_SYMBOL:
	case COLUMN_SOURCE_SYMBOL:
		text_symbol(out, key, subject, false);
		break;
	case COLUMN_SYMBOL_OFFSET:
	case COLUMN_TARGET_ADDRESS:
	case COLUMN_SOURCE_ADDRESS:
	case COLUMN_DATA_SYMBOL:
		text_symbol(out, key, subject, true);
		break;
	case COLUMN_ADDRESS:
		text_address(out, subject->frame->key.address, 0);
		break;
	case COLUMN_LINE:
		text_line_cell(out, subject->frame);
		break;
	case COLUMN_LINE_FILE:
		text_name(out, frame_line(subject->frame) ? frame_line(subject->frame)->file : "", 0);
		break;
	case COLUMN_COMM:
	case COLUMN_PID:
	case COLUMN_TID:
	case COLUMN_PROCESS:
		text_task(out, key, context);
		break;
	case COLUMN_CPU:
		text_format(out, "%.3d", context->cpu);
		break;
	case COLUMN_MACHINE:
		text_format(out, context->machine_pid ? "%d" : "host", context->machine_pid);
		break;
	case COLUMN_VCPU:
		text_format(out, context->machine_pid && context->vcpu != -1 ? "%.3d" : "-", context->vcpu);
		break;
	case COLUMN_TIME:
		text_seconds(out, context->time, 0, style.nanoseconds);
		break;
	case COLUMN_STATE:
		text_put(out, thread_state_name(context->state));
		break;
	case COLUMN_CGROUP:
	case COLUMN_TRACE: {
		const char *text = key == COLUMN_CGROUP ? context->cgroup : context->trace;
		text_name(out, text ? text : "N/A", 0);
		break;
	}
	case COLUMN_MISPREDICTED:
	case COLUMN_ABORTED:
	case COLUMN_IN_TRANSACTION:
	case COLUMN_BRANCH_CYCLES:
		text_branch(out, key, context);
		break;
	default:
		text_memory(out, key, row);
	}
}

size_t key_cell_width(enum column key, const struct row *row, size_t length)
{
	static const uint8_t least[COLUMN_END] = {
		[COLUMN_TIME] = 12, [COLUMN_ADDRESS] = 18, [COLUMN_MEMORY_LEVEL] = 39, [COLUMN_SNOOP] = 12,
		[COLUMN_TLB] = 22,  [COLUMN_BLOCKED] = 10, [COLUMN_WEIGHT] = 12,       [COLUMN_PHYSICAL_ADDRESS] = 22,
	};
	if (key == COLUMN_FILE && !row->subject.frame->key.binary)
		return ADDRESS_DIGITS;
	if (key == COLUMN_SYMBOL && !row->subject.frame->symbol)
		return strlen("[.] 0x") + ADDRESS_DIGITS;
	return MAX(length, least[key]);
}

bool key_is_ragged(enum column key)
{
	return key == COLUMN_SYMBOL || key == COLUMN_SYMBOL_OFFSET || key == COLUMN_TIME || key == COLUMN_TRACE ||
	       key == COLUMN_TARGET_SYMBOL || key == COLUMN_SOURCE_SYMBOL || key == COLUMN_DATA_SYMBOL ||
	       key == COLUMN_TARGET_ADDRESS || key == COLUMN_SOURCE_ADDRESS;
}
