#include "render/script/script_fields.h"

#include "base/spelling.h"
#include "base/words.h"
#include "perfdata/features.h"
#include "stream/causes.h"

#define WEIGHTS (PERF_SAMPLE_WEIGHT | PERF_SAMPLE_WEIGHT_STRUCT)

static const struct field_name {
	char name[16];
	uint64_t field;
	/// One of these sample bits must be there, and perf's word for them.
	uint64_t needs;
	char bit_name[16];
} field_names[] = {
	{ "machine_pid", FIELD_MACHINE },
	{ "vcpu", FIELD_VCPU },
	{ "comm", FIELD_COMM },
	{ "pid", FIELD_PID, PERF_SAMPLE_TID, "TID" },
	{ "tid", FIELD_TID, PERF_SAMPLE_TID, "TID" },
	{ "cpu", FIELD_CPU, PERF_SAMPLE_CPU, "CPU" },
	{ "misc", FIELD_MISC },
	{ "time", FIELD_TIME, PERF_SAMPLE_TIME, "TIME" },
	{ "period", FIELD_PERIOD },
	{ "event", FIELD_EVENT },
	{ "trace", FIELD_TRACE },
	{ "addr", FIELD_ADDR, PERF_SAMPLE_ADDR, "ADDR" },
	{ "data_src", FIELD_DATA_SOURCE, PERF_SAMPLE_DATA_SRC, "DATA_SRC" },
	{ "weight", FIELD_WEIGHT, WEIGHTS, "WEIGHT" },
	{ "ins_lat", FIELD_INSTRUCTION_LATENCY, PERF_SAMPLE_WEIGHT_STRUCT, "WEIGHT_STRUCT" },
	{ "retire_lat", FIELD_RETIRE_LATENCY, PERF_SAMPLE_WEIGHT_STRUCT, "WEIGHT_STRUCT" },
	{ "cgroup", FIELD_CGROUP, PERF_SAMPLE_CGROUP, "CGROUP" },
	{ "on", FIELD_OBJECT },
	{ "waker", FIELD_WAKER },
	{ "ip", FIELD_IP, PERF_SAMPLE_IP, "IP" },
	{ "sym", FIELD_SYMBOL },
	{ "symoff", FIELD_SYMBOL_OFFSET },
	{ "dso", FIELD_FILE },
	{ "dsoff", FIELD_FILE_OFFSET },
	{ "srcline", FIELD_LINE },
	{ "iregs", FIELD_INTERRUPT_REGISTERS, PERF_SAMPLE_REGS_INTR, "IREGS" },
	{ "uregs", FIELD_USER_REGISTERS, PERF_SAMPLE_REGS_USER, "UREGS" },
	{ "brstack", FIELD_BRANCHES, PERF_SAMPLE_BRANCH_STACK, "BRANCH_STACK" },
	{ "brstacksym", FIELD_BRANCH_SYMBOLS, PERF_SAMPLE_BRANCH_STACK, "BRANCH_STACK" },
	{ "brstackoff", FIELD_BRANCH_OFFSETS, PERF_SAMPLE_BRANCH_STACK, "BRANCH_STACK" },
	{ "phys_addr", FIELD_PHYSICAL_ADDRESS, PERF_SAMPLE_PHYS_ADDR, "PHYS_ADDR" },
	{ "data_page_size", FIELD_DATA_PAGE_SIZE, PERF_SAMPLE_DATA_PAGE_SIZE, "DATA_PAGE_SIZE" },
	{ "code_page_size", FIELD_CODE_PAGE_SIZE, PERF_SAMPLE_CODE_PAGE_SIZE, "CODE_PAGE_SIZE" },
	{ "flags", FIELD_FLAGS },
	{ "insnlen", FIELD_INSTRUCTION_LENGTH, PERF_SAMPLE_IP, "IP" },
	{ "insn", FIELD_INSTRUCTION, PERF_SAMPLE_IP, "IP" },
	{ "srccode", FIELD_SOURCE_CODE, PERF_SAMPLE_IP, "IP" },
	{ "metric", FIELD_METRIC, PERF_SAMPLE_READ, "READ" },
};

static struct stint_error *find_field(const char *name, uint64_t *field)
{
	struct spelling near = { .typed = name };
	for (size_t i = 0; i < COUNT_OF(field_names); i++) {
		if (!strcasecmp(name, field_names[i].name)) {
			*field = field_names[i].field;
			return NULL;
		}
		spelling_offer(&near, field_names[i].name);
	}
	struct stint_error *error = error_new(STINT_ERROR_USAGE, "there is no field '%s'", name);
	return near.nearest ? error_cure(error, "Did you mean %s?", near.nearest)
			    : error_cure(error, "`stint script --help` lists them.");
}

static struct stint_error *find_class(const char *name, enum event_class *class)
{
	static const char names[][8] = { "hw", "sw", "trace", "raw", "break" };
	for (*class = 0; *class < COUNT_OF(names); ++*class)
		if (!strcasecmp(name, names[*class]))
			return NULL;
	return error_cure(error_new(STINT_ERROR_USAGE, "there is no event type '%s'", name),
			  "The types are hw, sw, trace, raw and break.");
}

struct stint_error *field_choice_parse(struct field_choice *choice, const char *text)
{
	AUTO_FREE char *copy = strdup(text);
	TRY_ALLOC(copy);
	char *rest = copy;
	enum event_class only = CLASS_END;
	if (strchr(rest, ':'))
		TRY(find_class(trim(strsep(&rest, ":")), &only));
	uint64_t listed = 0, added = 0, removed = 0;
	for (char *word; (word = strsep(&rest, ", "));) {
		uint64_t field = 0;
		if (*word)
			TRY(find_field(word + (*word == '+' || *word == '-'), &field));
		*(*word == '+' ? &added : *word == '-' ? &removed : &listed) |= field;
	}
	if (listed && (added || removed))
		return error_cure(error_new(STINT_ERROR_USAGE, "'%s' both lists fields and changes the defaults", text),
				  "Put + or - before every field, or before none.");
	if (!listed && !added && !removed && only == CLASS_END)
		return error_new(STINT_ERROR_USAGE, "no field is named");
	for (enum event_class class = 0; class < CLASS_END; class ++) {
		if (only != CLASS_END && class != only)
			continue;
		__auto_type chosen = &choice->classes[class];
		if (!added && !removed)
			*chosen = (__typeof__(*chosen)){ .replaced = true, .added = listed };
		chosen->added = (chosen->added | added) & ~removed;
		chosen->removed = (chosen->removed | removed) & ~added;
	}
	return NULL;
}

static bool is_core_pmu(const struct recording *recording, uint32_t type)
{
	const char *name = feature_pmu_name(recording, type);
	return name && (starts_with(name, "cpu") || starts_with(name, "armv"));
}

static enum event_class class_of(const struct recording *recording, const struct recorded_event *event)
{
	switch (event->attr.type) {
	case PERF_TYPE_HARDWARE:
	case PERF_TYPE_HW_CACHE:
		return CLASS_HARDWARE;
	case PERF_TYPE_SOFTWARE:
		return CLASS_SOFTWARE;
	case PERF_TYPE_TRACEPOINT:
		return CLASS_TRACEPOINT;
	case PERF_TYPE_RAW:
		return CLASS_RAW;
	case PERF_TYPE_BREAKPOINT:
		return CLASS_BREAKPOINT;
	default:
		return is_core_pmu(recording, event->attr.type) ? CLASS_RAW : CLASS_OTHER;
	}
}

static unsigned default_fields(const struct recording *recording, enum event_class class, bool chains)
{
	const unsigned head = FIELD_COMM | FIELD_TID | FIELD_CPU | FIELD_TIME | FIELD_EVENT;
	const unsigned place = FIELD_IP | FIELD_SYMBOL | FIELD_SYMBOL_OFFSET | FIELD_FILE;
	if (class == CLASS_RAW)
		return head | FIELD_PERIOD | place | FIELD_ADDR | FIELD_DATA_SOURCE | FIELD_WEIGHT |
		       FIELD_INSTRUCTION_LATENCY | FIELD_RETIRE_LATENCY | FIELD_PHYSICAL_ADDRESS |
		       FIELD_DATA_PAGE_SIZE | FIELD_CODE_PAGE_SIZE;
	if (class != CLASS_TRACEPOINT)
		return head | FIELD_PERIOD | place;
	FOR_EACH(event, &recording->events)
		if (chains && event->attr.type == PERF_TYPE_TRACEPOINT && has_chains(&event->attr))
			return head | FIELD_TRACE | place;
	return head | FIELD_TRACE;
}

unsigned field_choice_needs_of_waits(const struct field_choice *choice)
{
	uint64_t added = choice->classes[CLASS_SOFTWARE].added;
	return (added & FIELD_WAKER ? NEEDS_WAKERS : 0) | (added & FIELD_OBJECT ? NEEDS_OBJECTS : 0);
}

struct stint_error *fields_for_event(const struct field_choice *choice, const struct recording *recording,
				     const struct recorded_event *event, bool chains, uint64_t *fields)
{
	enum event_class class = class_of(recording, event);
	__auto_type chosen = &choice->classes[class];
	*fields =
		((chosen->replaced ? 0 : default_fields(recording, class, chains)) | chosen->added) & ~chosen->removed;
	if (class != CLASS_TRACEPOINT || !(event->attr.sample_type & PERF_SAMPLE_RAW))
		*fields &= ~FIELD_TRACE;
	for (const struct field_name *name = field_names; name < field_names + COUNT_OF(field_names); name++) {
		if (!(*fields & name->field) || !name->needs || event->attr.sample_type & name->needs)
			continue;
		*fields &= ~name->field;
		// Programs match this sentence, so it is perf's. Where another event has the field, this one goes
		// without.
		if (chosen->added & name->field && !recording_samples_have(recording, name->needs))
			return error_new(
				STINT_ERROR_USAGE,
				"Samples for '%s' event do not have %s attribute set. Cannot print '%s' field.",
				event->name, name->bit_name, name->name);
	}
	if (*fields & (FIELD_OBJECT | FIELD_WAKER))
		TRY(require_waits(recording));
	if (*fields & FIELD_LINE && !(*fields & FIELD_IP) && chosen->replaced)
		return error_cure(error_new(STINT_ERROR_USAGE, "the field srcline needs an address"),
				  "Add the field ip.");
	if (!(*fields & FIELD_IP))
		*fields &= ~FIELD_LINE;
	return NULL;
}
