#include "event/describe.h"

#include "event/generic.h"

#include <inttypes.h>
#include <linux/hw_breakpoint.h>

static void name_modifiers(const struct perf_event_attr *attr, struct text *out)
{
	size_t start = out->count;
	text_char(out, ':');
	if (attr->exclude_kernel || attr->exclude_user || attr->exclude_hv)
		text_format(out, "%s%s%s", attr->exclude_kernel ? "" : "k", attr->exclude_user ? "" : "u",
			    attr->exclude_hv ? "" : "h");
	text_repeat(out, 'p', attr->precise_ip);
	if (attr->exclude_host != attr->exclude_guest)
		text_char(out, attr->exclude_host ? 'G' : 'H');
	if (out->count == start + 1)
		out->count = start;
}

static void name_cache_event(uint64_t config, struct text *out)
{
	if ((config & 0xff) >= PERF_COUNT_HW_CACHE_MAX)
		text_put(out, "unknown-ext-hardware-cache-type");
	else if ((config >> 8 & 0xff) >= PERF_COUNT_HW_CACHE_OP_MAX)
		text_put(out, "unknown-ext-hardware-cache-op");
	else if ((config >> 16 & 0xff) >= PERF_COUNT_HW_CACHE_RESULT_MAX)
		text_put(out, "unknown-ext-hardware-cache-result");
	else if (!cache_event_name(config, out))
		text_put(out, "invalid-cache");
}

void event_attr_name(const struct perf_event_attr *attr, struct text *out)
{
	uint64_t config = attr->config;
	const struct generic_event *known;
	switch (attr->type) {
	case PERF_TYPE_HARDWARE:
		known = generic_event_of(attr->type, config & PERF_HW_EVENT_MASK);
		text_format(out, config >> PERF_PMU_TYPE_SHIFT ? "cpu/%s/" : "%s",
			    known ? known->name : "unknown-hardware");
		break;
	case PERF_TYPE_SOFTWARE:
		known = generic_event_of(attr->type, config);
		text_put(out, known ? known->name : "unknown-software");
		break;
	case PERF_TYPE_HW_CACHE:
		name_cache_event(config, out);
		break;
	case PERF_TYPE_RAW:
		text_format(out, "raw 0x%" PRIx64, config);
		break;
	case PERF_TYPE_BREAKPOINT:
		text_format(out, "mem:0x%llx:%s%s%s", attr->bp_addr, attr->bp_type & HW_BREAKPOINT_R ? "r" : "",
			    attr->bp_type & HW_BREAKPOINT_W ? "w" : "", attr->bp_type & HW_BREAKPOINT_X ? "x" : "");
		break;
	case PERF_TYPE_TRACEPOINT:
		text_format(out, "unknown tracepoint id=%#" PRIx64, config);
		return;
	default:
		text_format(out, "unknown event PMU=%u config=%#" PRIx64, attr->type, config);
		return;
	}
	name_modifiers(attr, out);
}

/// The newest attr, whatever the age of the header that we were built with.
union wide_attr {
	struct perf_event_attr attr;
	uint8_t bytes[144];
};

enum field_kind {
	DECIMAL,
	SIGNED,
	HEXADECIMAL,
	/// A name for each bit.
	NAMED_BITS,
	/// One-bit fields, each of which is shown alone.
	FLAGS,
};

static const struct field {
	const char *name;
	uint8_t offset, size;
	enum field_kind kind;
	/// Names from bit 0 up, each with a space after it. "-" skips a bit.
	const char *bits;
} fields[] = {
	{ "{ sample_period, sample_freq }", 16, 8, DECIMAL },
	{ "sample_type", 24, 8, NAMED_BITS,
	  "IP TID TIME ADDR READ CALLCHAIN ID CPU PERIOD STREAM_ID RAW BRANCH_STACK REGS_USER STACK_USER WEIGHT "
	  "DATA_SRC IDENTIFIER TRANSACTION REGS_INTR PHYS_ADDR AUX CGROUP DATA_PAGE_SIZE CODE_PAGE_SIZE "
	  "WEIGHT_STRUCT " },
	{ "read_format", 32, 8, NAMED_BITS, "TOTAL_TIME_ENABLED TOTAL_TIME_RUNNING ID GROUP LOST " },
	{ NULL, 40, 8, FLAGS,
	  "disabled inherit pinned exclusive exclude_user exclude_kernel exclude_hv exclude_idle mmap comm freq "
	  "inherit_stat enable_on_exec task watermark precise_ip - mmap_data sample_id_all exclude_host exclude_guest "
	  "exclude_callchain_kernel exclude_callchain_user mmap2 comm_exec use_clockid context_switch write_backward "
	  "namespaces ksymbol bpf_event aux_output cgroup text_poke build_id inherit_thread remove_on_exec sigtrap "
	  "defer_callchain defer_output " },
	{ "{ wakeup_events, wakeup_watermark }", 48, 4, DECIMAL },
	{ "bp_type", 52, 4, DECIMAL },
	{ "{ bp_addr, config1 }", 56, 8, HEXADECIMAL },
	{ "{ bp_len, config2 }", 64, 8, HEXADECIMAL },
	{ "branch_sample_type", 72, 8, NAMED_BITS,
	  "USER KERNEL HV ANY ANY_CALL ANY_RETURN IND_CALL ABORT_TX IN_TX NO_TX COND CALL_STACK IND_JUMP CALL NO_FLAGS "
	  "NO_CYCLES TYPE_SAVE HW_INDEX PRIV_SAVE COUNTERS " },
	{ "sample_regs_user", 80, 8, HEXADECIMAL },
	{ "sample_stack_user", 88, 4, DECIMAL },
	{ "clockid", 92, 4, SIGNED },
	{ "sample_regs_intr", 96, 8, HEXADECIMAL },
	{ "aux_watermark", 104, 4, DECIMAL },
	{ "sample_max_stack", 108, 2, DECIMAL },
	{ "aux_sample_size", 112, 4, DECIMAL },
	{ "sig_data", 120, 8, DECIMAL },
	{ NULL, 116, 4, FLAGS, "aux_start_paused aux_pause aux_resume " },
	{ "config3", 128, 8, HEXADECIMAL },
	{ "config4", 136, 8, HEXADECIMAL },
};

/// perf lists the bits of a sample type in this order.
static const uint8_t sample_bit_order[] = { 0,	1,  2,	3,  4,	5,  6,	7,  8,	9,  10, 11, 12,
					    13, 16, 18, 15, 14, 19, 20, 21, 22, 23, 24, 17 };

struct listing {
	enum attr_style style;
	bool started;
	struct text *out;
};

static void start_field(struct listing *listing, const char *name, int length)
{
	if (listing->style == ATTR_ON_MANY_LINES)
		text_format(listing->out, "\n  %-32.*s ", length, name);
	else
		text_format(listing->out, "%s%.*s: ", listing->started ? ", " : "", length, name);
	listing->started = true;
}

/// Gives the length of a bit's name, or 0 if it has none.
static int bit_name(const struct field *field, unsigned bit, const char **name)
{
	*name = field->bits;
	for (; bit && **name; bit--)
		*name = strchr(*name, ' ') + 1;
	return **name == '-' ? 0 : (int)strcspn(*name, " ");
}

static void describe_bits(const struct field *field, uint64_t value, struct text *out)
{
	bool is_sample_type = field->offset == offsetof(struct perf_event_attr, sample_type);
	const char *separator = "", *name;
	for (unsigned place = 0; place < 64; place++) {
		unsigned bit = is_sample_type && place < COUNT_OF(sample_bit_order) ? sample_bit_order[place] : place;
		int length = value & BIT(bit) ? bit_name(field, bit, &name) : 0;
		if (length) {
			text_format(out, "%s%.*s", separator, length, name);
			separator = "|";
		}
	}
}

static void describe_flags(struct listing *listing, const struct field *field, uint64_t value)
{
	for (unsigned bit = 0; bit < 64; bit++) {
		const char *name;
		int length = bit_name(field, bit, &name);
		// A skipped bit is the upper half of the field before it.
		uint64_t flag = length ? value >> bit & (name[length + 1] == '-' ? 3 : 1) : 0;
		if (flag) {
			start_field(listing, name, length);
			text_decimal(listing->out, flag, 0, ' ');
		}
	}
}

static void describe_field(struct listing *listing, const union wide_attr *wide, const struct field *field)
{
	uint64_t value = 0;
	_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "fields are widened in place");
	memcpy(&value, wide->bytes + field->offset, field->size);
	if (!value)
		return;
	if (field->kind == FLAGS) {
		describe_flags(listing, field, value);
		return;
	}
	start_field(listing, field->name, INT_MAX);
	if (field->kind == NAMED_BITS)
		describe_bits(field, value, listing->out);
	else if (field->kind == SIGNED)
		text_signed(listing->out, (int32_t)value, 0);
	else
		text_format(listing->out, field->kind == DECIMAL ? "%" PRIu64 : "%#" PRIx64, value);
}

static void describe_type(const struct perf_event_attr *attr, const char *label, struct text *out)
{
	static const char *const types[] = {
		"PERF_TYPE_HARDWARE", "PERF_TYPE_SOFTWARE", "PERF_TYPE_TRACEPOINT",
		"PERF_TYPE_HW_CACHE", "PERF_TYPE_RAW",	    "PERF_TYPE_BREAKPOINT",
	};
	bool fixed = attr->type < COUNT_OF(types) && (attr->type != PERF_TYPE_RAW || !label);
	const char *name = fixed ? types[attr->type] : label;
	text_decimal(out, attr->type, 0, ' ');
	if (name) {
		text_put(out, " (");
		text_name(out, name, 0);
		text_char(out, ')');
	}
}

static void describe_config(const struct perf_event_attr *attr, struct text *out)
{
	text_format(out, "%#llx", attr->config);
	size_t start = out->count;
	text_put(out, " (");
	uint64_t config = attr->type == PERF_TYPE_HARDWARE ? attr->config & PERF_HW_EVENT_MASK : attr->config;
	const struct generic_event *known = generic_event_of(attr->type, config);
	if (known)
		text_put(out, known->constant);
	if (known || (attr->type == PERF_TYPE_HW_CACHE && cache_event_constants(config, out)))
		text_char(out, ')');
	else
		out->count = start;
}

void event_attr_describe(const void *attr, size_t size, const char *label, enum attr_style style, struct text *out)
{
	static const char rule[] = "------------------------------------------------------------";
	union wide_attr wide = { .bytes = { 0 } };
	memcpy(&wide, attr, MIN(size, sizeof(wide)));
	struct listing listing = { .style = style, .out = out };
	if (style == ATTR_ON_MANY_LINES)
		text_format(out, "%s\nperf_event_attr:", rule);
	start_field(&listing, "type", INT_MAX);
	describe_type(&wide.attr, label, out);
	describe_field(&listing, &wide, &(struct field){ "size", 4, 4, DECIMAL });
	start_field(&listing, "config", INT_MAX);
	describe_config(&wide.attr, out);
	if (label && wide.attr.type == PERF_TYPE_TRACEPOINT) {
		text_put(out, " (");
		text_name(out, label, 0);
		text_char(out, ')');
	}
	for (const struct field *field = fields; field < fields + COUNT_OF(fields); field++)
		describe_field(&listing, &wide, field);
	if (style == ATTR_ON_MANY_LINES)
		text_format(out, "\n%s\n", rule);
}
