#include "profile/rows/keys.h"

#include "base/spelling.h"
#include "machine/timeline.h"

static const struct {
	char name[20], title[28];
	unsigned details;
} descriptions[COLUMN_END] = {
	[COLUMN_CHILDREN] = { "overhead_children", "Children" },
	[COLUMN_OVERHEAD] = { "overhead", "Overhead" },
	[COLUMN_KERNEL_OVERHEAD] = { "overhead_sys", "sys" },
	[COLUMN_USER_OVERHEAD] = { "overhead_us", "usr" },
	[COLUMN_SAMPLES] = { "sample", "Samples" },
	[COLUMN_PERIOD] = { "period", "Period" },
	[COLUMN_FILE] = { "dso", "Shared Object" },
	[COLUMN_SYMBOL] = { "symbol", "Symbol" },
	[COLUMN_SYMBOL_OFFSET] = { "symoff", "Symbol Offset", DETAIL_ADDRESS },
	[COLUMN_ADDRESS] = { "addr", "Address", DETAIL_ADDRESS },
	[COLUMN_LINE] = { "srcline", "Source:Line", DETAIL_ADDRESS },
	[COLUMN_LINE_FILE] = { "srcfile", "Source File" },
	[COLUMN_TARGET_FILE] = { "dso_to", "Target Shared Object", DETAIL_BRANCH },
	[COLUMN_TARGET_SYMBOL] = { "symbol_to", "Target Symbol", DETAIL_BRANCH },
	[COLUMN_TARGET_ADDRESS] = { "addr_to", "Target Address", DETAIL_BRANCH | DETAIL_ADDRESS },
	[COLUMN_COMM] = { "comm", "Command", DETAIL_COMM },
	[COLUMN_PID] = { "pid", "    Pid:Command", DETAIL_THREAD | DETAIL_COMM },
	[COLUMN_TID] = { "tid", "    Tid:Command", DETAIL_THREAD | DETAIL_COMM },
	[COLUMN_PROCESS] = { "tgid", "   Tgid:Command", DETAIL_PROCESS | DETAIL_THREAD | DETAIL_COMM },
	[COLUMN_CPU] = { "cpu", "CPU", DETAIL_CPU },
	[COLUMN_TIME] = { "time", "Time", DETAIL_TIME },
	[COLUMN_STATE] = { "state", "State", DETAIL_STATE },
	[COLUMN_CGROUP] = { "cgroup", "Cgroup", DETAIL_CGROUP },
	[COLUMN_TRACE] = { "trace", "Trace output", DETAIL_TRACE },
	[COLUMN_SOURCE_FILE] = { "dso_from", "Source Shared Object", DETAIL_BRANCH },
	[COLUMN_SOURCE_SYMBOL] = { "symbol_from", "Source Symbol", DETAIL_BRANCH },
	[COLUMN_SOURCE_ADDRESS] = { "addr_from", "Source Address", DETAIL_BRANCH },
	[COLUMN_MISPREDICTED] = { "mispredict", "Branch Mispredicted", DETAIL_BRANCH },
	[COLUMN_ABORTED] = { "abort", "Transaction abort", DETAIL_BRANCH },
	[COLUMN_IN_TRANSACTION] = { "in_tx", "Branch in transaction", DETAIL_BRANCH },
	[COLUMN_BRANCH_CYCLES] = { "cycles", "Basic Block Cycles", DETAIL_BRANCH },
	[COLUMN_DATA_FILE] = { "dso_daddr", "Data Object", DETAIL_DATA_ADDRESS },
	[COLUMN_DATA_SYMBOL] = { "symbol_daddr", "Data Symbol", DETAIL_DATA_ADDRESS },
	[COLUMN_PHYSICAL_ADDRESS] = { "phys_daddr", "Data Physical Address", DETAIL_PHYSICAL_ADDRESS },
	[COLUMN_DATA_PAGE_SIZE] = { "data_page_size", "Data Page Size", DETAIL_PAGE_SIZES },
	[COLUMN_CODE_PAGE_SIZE] = { "code_page_size", "Code Page Size", DETAIL_PAGE_SIZES },
	[COLUMN_MEMORY_LEVEL] = { "mem", "Memory access", DETAIL_DATA_SOURCE },
	[COLUMN_SNOOP] = { "snoop", "Snoop", DETAIL_DATA_SOURCE },
	[COLUMN_TLB] = { "tlb", "TLB access", DETAIL_DATA_SOURCE },
	[COLUMN_LOCKED] = { "locked", "Locked", DETAIL_DATA_SOURCE },
	[COLUMN_BLOCKED] = { "blocked", "Blocked", DETAIL_DATA_SOURCE },
	[COLUMN_LOCAL_WEIGHT] = { "local_weight", "Local Weight", DETAIL_WEIGHT },
	[COLUMN_WEIGHT] = { "weight", "Weight", DETAIL_WEIGHT },
	[COLUMN_LOCAL_INSTRUCTION_LATENCY] = { "local_ins_lat", "Local INSTR Latency", DETAIL_WEIGHT },
	[COLUMN_INSTRUCTION_LATENCY] = { "ins_lat", "INSTR Latency", DETAIL_WEIGHT },
	[COLUMN_LOCAL_RETIRE_LATENCY] = { "local_p_stage_cyc", "Local Retire Latency", DETAIL_WEIGHT },
	[COLUMN_RETIRE_LATENCY] = { "p_stage_cyc", "Retire Latency", DETAIL_WEIGHT },
	[COLUMN_MACHINE] = { "machine_pid", "Machine" },
	[COLUMN_VCPU] = { "vcpu", "VCPU" },
};

const char *column_name(enum column column)
{
	return descriptions[column].name;
}

const char *column_title(enum column column)
{
	return descriptions[column].title;
}

bool columns_have(const struct columns *columns, enum column column)
{
	for (size_t i = 0; i < columns->count; i++)
		if (columns->items[i] == column)
			return true;
	return false;
}

void columns_add(struct columns *columns, enum column column)
{
	if (!columns_have(columns, column))
		columns->items[columns->count++] = column;
}

/// A whole name wins; of those that it only begins, the first.
static struct stint_error *find_column(const char *name, enum column *out)
{
	struct spelling near = { .typed = name };
	*out = COLUMN_END;
	for (enum column column = 0; column < COLUMN_END; column++) {
		if (!strcasecmp(name, column_name(column)) ||
		    (*out == COLUMN_END && !strncasecmp(name, column_name(column), strlen(name))))
			*out = column;
		spelling_offer(&near, column_name(column));
	}
	if (*out != COLUMN_END)
		return NULL;
	struct stint_error *error = error_new(STINT_ERROR_USAGE, "there is no key '%s'", name);
	return near.nearest ? error_cure(error, "Did you mean %s?", near.nearest)
			    : error_cure(error, "`stint report --help` lists them.");
}

struct stint_error *columns_parse(struct columns *columns, const char *names)
{
	AUTO_FREE char *copy = strdup(names);
	TRY_ALLOC(copy);
	for (char *rest = copy, *name; (name = strsep(&rest, ", "));) {
		enum column column;
		if (!*name)
			continue;
		TRY(find_column(name, &column));
		columns_add(columns, column);
	}
	return NULL;
}

unsigned columns_details(const struct columns *columns)
{
	unsigned details = 0;
	for (size_t i = 0; i < columns->count; i++)
		details |= descriptions[columns->items[i]].details;
	return details;
}

static bool is_file_key(enum column key)
{
	return key == COLUMN_FILE || key == COLUMN_TARGET_FILE || key == COLUMN_SOURCE_FILE || key == COLUMN_DATA_FILE;
}

static bool is_symbol_key(enum column key)
{
	return key == COLUMN_SYMBOL || key == COLUMN_TARGET_SYMBOL || key == COLUMN_SOURCE_SYMBOL ||
	       key == COLUMN_SYMBOL_OFFSET || key == COLUMN_TARGET_ADDRESS || key == COLUMN_SOURCE_ADDRESS;
}

static struct key_value symbol_value(enum column key, const struct subject *subject)
{
	const struct frame *frame = subject_frame(subject, key);
	struct key_value value = function_value(frame, subject->in_chain);
	if (frame->symbol && key != COLUMN_SYMBOL && key != COLUMN_TARGET_SYMBOL && key != COLUMN_SOURCE_SYMBOL)
		value.number = frame->key.offset;
	return value;
}

/// Without a line, a frame is known by its place in its function or its binary.
static struct key_value line_value(const struct frame *frame)
{
	const struct source_line *line = frame_line(frame);
	if (line)
		return (struct key_value){ line->number, (uintptr_t)line->file };
	if (!frame->key.binary)
		return (struct key_value){ 0 };
	return (struct key_value){ frame->key.offset, frame->symbol ? (uintptr_t)frame->symbol
								    : (uintptr_t)binary_short_name(frame->key.binary) };
}

static uint64_t data_source_bits(uint64_t source, unsigned first, unsigned count)
{
	return source & (BIT(count) - 1) << first;
}

/// Equal numbers on different machines differ. The host's come first, and -1 before 0.
static uint64_t on_machine(const struct context_key *context, int32_t number)
{
	return (uint64_t)(uint32_t)context->machine_pid << 32 | ((uint32_t)number + 1);
}

static uint64_t key_number(enum column key, const struct subject *subject)
{
	const struct context_key *context = subject->context;
	switch (key) {
	case COLUMN_ADDRESS:
		return subject->frame->key.address;
	case COLUMN_PID:
	case COLUMN_TID:
		return on_machine(context, context->tid);
	case COLUMN_PROCESS:
		return on_machine(context, context->pid);
	case COLUMN_MACHINE:
		return (uint32_t)context->machine_pid;
	case COLUMN_VCPU:
		return context->machine_pid ? (uint64_t)context->vcpu + 1 : 0;
	case COLUMN_CPU:
		return (uint64_t)context->cpu + 1;
	case COLUMN_TIME:
		return context->time;
	case COLUMN_STATE:
		return context->state;
	case COLUMN_MISPREDICTED:
		return context->branch_flags & (BRANCH_PREDICTED | BRANCH_MISPREDICTED);
	case COLUMN_ABORTED:
		return context->branch_flags & BRANCH_ABORTED;
	case COLUMN_IN_TRANSACTION:
		return context->branch_flags & BRANCH_IN_TRANSACTION;
	case COLUMN_BRANCH_CYCLES:
		return context->branch_cycles;
	case COLUMN_PHYSICAL_ADDRESS:
		return context->physical_address;
	case COLUMN_DATA_PAGE_SIZE:
		return context->data_page_size;
	case COLUMN_CODE_PAGE_SIZE:
		return context->code_page_size;
	case COLUMN_MEMORY_LEVEL:
		return data_source_bits(context->data_source, PERF_MEM_LVL_SHIFT, 14) |
		       data_source_bits(context->data_source, PERF_MEM_LVLNUM_SHIFT, 5) |
		       data_source_bits(context->data_source, PERF_MEM_BLK_SHIFT + 3, 3);
	case COLUMN_SNOOP:
		return data_source_bits(context->data_source, PERF_MEM_SNOOP_SHIFT, 5) |
		       data_source_bits(context->data_source, PERF_MEM_SNOOPX_SHIFT, 2);
	case COLUMN_TLB:
		return data_source_bits(context->data_source, PERF_MEM_TLB_SHIFT, 7);
	case COLUMN_LOCKED:
		return data_source_bits(context->data_source, PERF_MEM_LOCK_SHIFT, 2);
	case COLUMN_BLOCKED:
		return data_source_bits(context->data_source, PERF_MEM_BLK_SHIFT, 3);
	case COLUMN_LOCAL_WEIGHT:
	case COLUMN_WEIGHT:
		return context->weight;
	case COLUMN_LOCAL_INSTRUCTION_LATENCY:
	case COLUMN_INSTRUCTION_LATENCY:
		return context->instruction_latency;
	case COLUMN_LOCAL_RETIRE_LATENCY:
	case COLUMN_RETIRE_LATENCY:
		return context->retire_latency;
	default:
		return 0;
	}
}

/// The text of a key that is one, which is interned; NULL if it is absent.
static const char *key_text(enum column key, const struct subject *subject)
{
	if (key == COLUMN_LINE || key == COLUMN_LINE_FILE)
		return frame_line(subject->frame) ? frame_line(subject->frame)->file : NULL;
	if (is_file_key(key)) {
		const struct binary *binary = subject_frame(subject, key)->key.binary;
		return binary ? subject_file(subject, binary) : NULL;
	}
	return key == COLUMN_CGROUP ? subject->context->cgroup : key == COLUMN_TRACE ? subject->context->trace : NULL;
}

struct key_value rare_key_value(enum column key, const struct subject *subject)
{
	const struct context_key *context = subject->context;
	if (is_symbol_key(key))
		return symbol_value(key, subject);
	if (key == COLUMN_LINE)
		return line_value(subject->frame);
	if (key == COLUMN_COMM)
		return (struct key_value){ context->comm ? 0 : on_machine(context, context->tid),
					   (uintptr_t)context->comm };
	if (key == COLUMN_DATA_SYMBOL) {
		const struct frame *data = &context->other;
		return (struct key_value){ data->key.address, data->symbol ? (uintptr_t)data->symbol : data->key.mode };
	}
	return (struct key_value){ key_number(key, subject), (uintptr_t)key_text(key, subject) };
}

/// What is absent comes last.
static int compare_texts(const char *a, const char *b)
{
	return a == b ? 0 : a && b ? strcmp(a, b) : a ? -1 : 1;
}

static int compare_binaries(const struct binary *a, const struct binary *b)
{
	const struct binary_identity *first = binary_identity(a), *second = binary_identity(b);
	int order = strcmp(first->path, second->path);
	order = order ? order : memcmp(&first->build_id, &second->build_id, sizeof(first->build_id));
	order = order ? order : COMPARE(first->guest, second->guest);
	order = order ? order : COMPARE(first->inode, second->inode);
	order = order ? order : COMPARE(first->modified_ns, second->modified_ns);
	return order ? order : COMPARE(first->start, second->start);
}

static int compare_symbols(const struct frame *a, const struct frame *b)
{
	if (a->symbol == b->symbol)
		return 0;
	if (!a->symbol || !b->symbol)
		return a->symbol ? -1 : 1;
	int order = strcmp(binary_symbol_name(a->key.binary, a->symbol), binary_symbol_name(b->key.binary, b->symbol));
	order = order ? order : COMPARE(a->key.inlined, b->key.inlined);
	order = order ? order : COMPARE(a->symbol->start, b->symbol->start);
	order = order ? order : COMPARE(a->symbol->end, b->symbol->end);
	return order ? order : compare_binaries(a->key.binary, b->key.binary);
}

int key_compare_names(enum column key, const struct subject *a, const struct subject *b)
{
	if (key == COLUMN_COMM) {
		// A thread without a name is shown as a colon and its tid.
		const char *first = a->context->comm, *second = b->context->comm;
		int order = strcmp(first ? first : ":", second ? second : ":");
		return order ? order : compare_texts(first, second);
	}
	if (key == COLUMN_LINE && !frame_line(a->frame) && !frame_line(b->frame))
		return key_compare_names(a->frame->symbol || b->frame->symbol ? COLUMN_SYMBOL : COLUMN_FILE, a, b);
	if (!is_symbol_key(key) && key != COLUMN_DATA_SYMBOL)
		return compare_texts(key_text(key, a), key_text(key, b));
	const struct frame *first = subject_frame(a, key), *second = subject_frame(b, key);
	// Without symbols, user addresses come before the kernel's, as they would by their size.
	return first->symbol || second->symbol ? compare_symbols(first, second)
					       : COMPARE(second->key.mode, first->key.mode);
}
