// The keys of who ran, where and when. Filters and other views need these too, so the context has them as members.
#include "base/numbers.h"
#include "perfdata/waits.h"
#include "profile/rows/rows.h"

enum {
	ID_WIDTH = 7,
	THREAD_DETAILS = DETAIL_THREAD | DETAIL_COMM,
};

/// Equal numbers on different machines differ. The host's come first, and -1 before 0.
static uint64_t on_machine(const struct context_key *context, int32_t number)
{
	return (uint64_t)(uint32_t)context->machine_pid << 32 | ((uint32_t)number + 1);
}

static struct key_value comm_value(const struct column *key, const struct subject *subject)
{
	const struct context_key *context = subject->context;
	return (struct key_value){ context->comm ? 0 : on_machine(context, context->tid), (uintptr_t)context->comm };
}

/// A thread without a name is shown as a colon and its tid.
static int compare_comms(const struct column *key, const struct subject *a, const struct subject *b)
{
	const char *first = a->context->comm, *second = b->context->comm;
	int order = strcmp(first ? first : ":", second ? second : ":");
	return order ? order : compare_texts(first, second);
}

static void format_comm(struct text *out, const struct column *key, const struct row *row, struct cell_style style)
{
	char buffer[COMM_BUFFER_SIZE];
	text_name(out, comm_or_tid(row->subject.context->comm, row->subject.context->tid, buffer), 0);
}

const struct column comm_key = {
	"comm",
	"Command",
	.needs = { DETAIL_COMM },
	.value = comm_value,
	.compare = compare_comms,
	.format = format_comm,
};

static int32_t id_of(const struct column *key, const struct context_key *context)
{
	return key == &process_key ? context->pid : context->tid;
}

static struct key_value id_value(const struct column *key, const struct subject *subject)
{
	return (struct key_value){ on_machine(subject->context, id_of(key, subject->context)) };
}

static void format_id(struct text *out, const struct column *key, const struct row *row, struct cell_style style)
{
	text_signed(out, id_of(key, row->subject.context), ID_WIDTH);
	text_char(out, ':');
	format_comm(out, key, row, style);
}

#define ID_KEY .value = id_value, .format = format_id
const struct column pid_key = { "pid", "    Pid:Command", .needs = { THREAD_DETAILS }, ID_KEY };
const struct column tid_key = { "tid", "    Tid:Command", .needs = { THREAD_DETAILS }, ID_KEY };
const struct column process_key = { "tgid", "   Tgid:Command", .needs = { THREAD_DETAILS | DETAIL_PROCESS }, ID_KEY };

static struct key_value cpu_value(const struct column *key, const struct subject *subject)
{
	return (struct key_value){ (uint64_t)subject->context->cpu + 1 };
}

static void format_cpu(struct text *out, const struct column *key, const struct row *row, struct cell_style style)
{
	text_format(out, "%.3d", row->subject.context->cpu);
}

const struct column cpu_key = { "cpu", "CPU", .needs = { DETAIL_CPU }, .value = cpu_value, .format = format_cpu };

static struct key_value time_value(const struct column *key, const struct subject *subject)
{
	return (struct key_value){ subject->context->time };
}

static void format_time(struct text *out, const struct column *key, const struct row *row, struct cell_style style)
{
	text_seconds(out, row->subject.context->time, 0, style.nanoseconds);
}

const struct column time_key = {
	"time",
	"Time",
	.needs = { DETAIL_TIME },
	.value = time_value,
	.format = format_time,
	.least_width = 12,
	.is_ragged = true,
};

static struct key_value state_value(const struct column *key, const struct subject *subject)
{
	return (struct key_value){ subject->context->state };
}

static void format_state(struct text *out, const struct column *key, const struct row *row, struct cell_style style)
{
	text_put(out, thread_state_name(row->subject.context->state));
}

const struct column state_key = {
	"state", "State", .needs = { DETAIL_STATE }, .value = state_value, .format = format_state,
};

static struct key_value machine_value(const struct column *key, const struct subject *subject)
{
	return (struct key_value){ (uint32_t)subject->context->machine_pid };
}

static void format_machine(struct text *out, const struct column *key, const struct row *row, struct cell_style style)
{
	int32_t machine_pid = row->subject.context->machine_pid;
	text_format(out, machine_pid ? "%d" : "host", machine_pid);
}

const struct column machine_key = { "machine_pid", "Machine", .value = machine_value, .format = format_machine };

static struct key_value vcpu_value(const struct column *key, const struct subject *subject)
{
	return (struct key_value){ subject->context->machine_pid ? (uint64_t)subject->context->vcpu + 1 : 0 };
}

static void format_vcpu(struct text *out, const struct column *key, const struct row *row, struct cell_style style)
{
	const struct context_key *context = row->subject.context;
	text_format(out, context->machine_pid && context->vcpu != -1 ? "%.3d" : "-", context->vcpu);
}

const struct column vcpu_key = { "vcpu", "VCPU", .value = vcpu_value, .format = format_vcpu };
