#include "render/script/script_extras.h"

#include "base/numbers.h"
#include "event/registers.h"
#include "perfdata/data_source.h"
#include "perfdata/features.h"
#include "render/script/frame_text.h"
#include "stream/causes.h"

enum {
	NUMBER_WIDTH = 16
};

bool is_page_fault(const struct perf_event_attr *attr)
{
	return attr->type == PERF_TYPE_SOFTWARE &&
	       (attr->config == PERF_COUNT_SW_PAGE_FAULTS || attr->config == PERF_COUNT_SW_PAGE_FAULTS_MIN ||
		attr->config == PERF_COUNT_SW_PAGE_FAULTS_MAJ);
}

static struct place place_of(const struct extra_fields *line, uint64_t address)
{
	uint16_t mode;
	return window_place_anywhere(line->window, line->seen, address, &mode);
}

static void text_data_address(struct text *out, const struct extra_fields *line)
{
	text_hex(out, line->extras.address, NUMBER_WIDTH, ' ');
	if (!is_page_fault(&line->seen->format->attr))
		return;
	struct place place = place_of(line, line->extras.address);
	if (line->fields & FIELD_SYMBOL) {
		text_char(out, ' ');
		text_place_symbol(out, &place, line->fields);
	}
	text_place_file(out, &place, line->fields);
}

/// Its name may have spaces, so brackets end it. What is not known is left out.
static bool text_cause_part(struct text *out, const struct extra_fields *line, const char *opening, cause_namer *name)
{
	SCOPED(text) part = { 0 };
	if (!name(&part, line->window, line->seen))
		return false;
	text_put(out, opening);
	text_name(out, text_string(&part), 0);
	out->failed |= part.failed;
	return true;
}

static void text_cause(struct text *out, const struct extra_fields *line)
{
	if (line->fields & FIELD_OBJECT && text_cause_part(out, line, " " WAITED_ON_PREFIX, text_wait_object))
		text_char(out, ']');
	if (line->fields & FIELD_WAKER && text_cause_part(out, line, " " WOKEN_BY_PREFIX, text_waker)) {
		const struct waker *waker = &window_cause(line->window, line->seen)->waker;
		text_format(out, waker->kind == WAKER_THREAD ? " %d/%d]" : "]", waker->pid, waker->tid);
	}
}

void text_fields_before_ip(struct text *out, const struct extra_fields *line)
{
	const struct sample_extras *extras = &line->extras;
	if (line->fields & FIELD_ADDR)
		text_data_address(out, line);
	if (line->fields & FIELD_DATA_SOURCE) {
		text_hex(out, extras->data_source, NUMBER_WIDTH, ' ');
		text_char(out, ' ');
		text_data_source(out, extras->data_source);
	}
	if (line->fields & FIELD_WEIGHT)
		text_decimal(out, extras->weight, NUMBER_WIDTH, ' ');
	if (line->fields & FIELD_INSTRUCTION_LATENCY)
		text_decimal(out, extras->instruction_latency, NUMBER_WIDTH, ' ');
	if (line->fields & FIELD_RETIRE_LATENCY)
		text_decimal(out, extras->retire_latency, NUMBER_WIDTH, ' ');
	if (line->fields & FIELD_CGROUP) {
		const char *path = timeline_cgroup(line->window->timeline, extras->cgroup);
		text_char(out, ' ');
		text_name(out, path ? path : "unknown", 0);
	}
	if (line->fields & (FIELD_OBJECT | FIELD_WAKER))
		text_cause(out, line);
}

void text_register_name(struct text *out, const struct recording *recording, unsigned bit, int width)
{
	const char *machine = feature_text(recording, FEATURE_ARCH);
	const char *name = machine ? register_name(machine, bit) : NULL;
	if (name)
		text_name(out, name, width);
	else
		text_format(out, "#%u", bit);
}

void text_register_values(struct text *out, const struct recording *recording, const struct registers *registers)
{
	size_t index = 0;
	for (uint64_t mask = registers->mask; mask; mask &= mask - 1) {
		text_register_name(out, recording, __builtin_ctzll(mask), 5);
		text_put(out, ":0x");
		text_hex(out, word_at(registers->values, index++), 0, ' ');
		text_char(out, ' ');
	}
}

static void text_registers(struct text *out, const struct recording *recording, const struct registers *registers)
{
	if (!registers->mask)
		return;
	text_put(out, " ABI:");
	text_decimal(out, registers->abi, 0, ' ');
	text_char(out, ' ');
	text_register_values(out, recording, registers);
}

static void text_branch_end(struct text *out, const struct extra_fields *line, uint64_t address)
{
	struct place place = { address };
	if (line->fields & (FIELD_FILE | FIELD_BRANCH_SYMBOLS | FIELD_BRANCH_OFFSETS))
		place = place_of(line, address);
	if (line->fields & FIELD_BRANCHES) {
		text_put(out, "0x");
		text_hex(out, address, 0, ' ');
	} else if (line->fields & FIELD_BRANCH_SYMBOLS) {
		text_place_symbol(out, &place, FIELD_SYMBOL_OFFSET);
	} else {
		text_put(out, "0x");
		text_hex(out, place.offset - (place.binary ? binary_identity(place.binary)->start : 0), 0, ' ');
	}
	text_place_file(out, &place, line->fields);
}

static void text_branch_flags(struct text *out, const struct branch *branch)
{
	static const char kinds[32][16] = {
		"",	      "COND",	    "UNCOND",	  "IND",    "CALL",   "IND_CALL", "RET",    "SYSCALL",
		"SYSRET",     "COND_CALL",  "COND_RET",	  "ERET",   "IRQ",    "SERROR",	  "NO_TX",  "",
		"FAULT_ALGN", "FAULT_DATA", "FAULT_INST", "ARCH_1", "ARCH_2", "ARCH_3",	  "ARCH_4", "ARCH_5",
	};
	static const char speculations[][24] = { "-", "SPEC_WRONG_PATH", "NON_SPEC_CORRECT_PATH", "SPEC_CORRECT_PATH" };
	text_put(out, branch->mispredicted ? "/M" : branch->predicted ? "/P" : "/-");
	text_put(out, branch->in_transaction ? "/X" : "/-");
	text_put(out, branch->aborted ? "/A/" : "/-/");
	text_decimal(out, branch->cycles, 0, ' ');
	text_char(out, '/');
	text_put(out, kinds[branch->kind]);
	text_char(out, '/');
	text_put(out, speculations[branch->speculation]);
	text_char(out, ' ');
}

static void text_branches(struct text *out, const struct extra_fields *line)
{
	for (size_t i = 0; i < branch_count(&line->extras); i++) {
		struct branch branch = branch_at(&line->extras, i);
		// perf runs the first symbol into the field before it; a space keeps them two words.
		bool by_symbol = !(line->fields & FIELD_BRANCHES) && line->fields & FIELD_BRANCH_SYMBOLS;
		if (!by_symbol || (!i && line->fields & FIELD_IP))
			text_char(out, ' ');
		text_branch_end(out, line, branch.from);
		text_char(out, '/');
		text_branch_end(out, line, branch.to);
		text_branch_flags(out, &branch);
	}
}

void text_fields_after_ip(struct text *out, const struct extra_fields *line)
{
	const struct sample_extras *extras = &line->extras;
	if (line->fields & FIELD_INTERRUPT_REGISTERS)
		text_registers(out, line->window->recording, &extras->interrupt_registers);
	if (line->fields & FIELD_USER_REGISTERS)
		text_registers(out, line->window->recording, &extras->user_registers);
	if (line->fields & (FIELD_BRANCHES | FIELD_BRANCH_SYMBOLS | FIELD_BRANCH_OFFSETS))
		text_branches(out, line);
	if (line->fields & FIELD_PHYSICAL_ADDRESS)
		text_hex(out, extras->physical_address, NUMBER_WIDTH, ' ');
	if (line->fields & FIELD_DATA_PAGE_SIZE) {
		text_char(out, ' ');
		text_page_size(out, extras->data_page_size);
	}
	if (line->fields & FIELD_CODE_PAGE_SIZE) {
		text_char(out, ' ');
		text_page_size(out, extras->code_page_size);
	}
}
