// `stint trace`: has the BPF program on system calls write to rings of its own, and adds what it has summed.
//
// The two events are opened as dummies and listed as what they stand for; see perfdata/traced_syscalls.h.
#include "base/clock.h"
#include "machine/losses.h"
#include "perfdata/encode.h"
#include "record/instruments/instrument.h"
#include "record/instruments/syscalls/syscall_notes.h"

#include <inttypes.h>
#include <sys/resource.h>

enum {
	LOOK_EVERY_NS = 100 * NS_PER_MS
};

#define NOTE_FIELDS                                                                                       \
	(PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU | \
	 PERF_SAMPLE_RAW)
#define STACK_FIELDS (PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER)

struct syscalls {
	struct instrument_setting setting;
	struct syscall_tracer *tracer;
	/// The dummy's and then the rings'.
	VECTOR(uint64_t) ids;
	const struct event_layouts *layouts;
	struct backlog *backlog;
	struct syscall_notes notes;
	uint64_t looked_at;
	/// Of lost calls: those that the rings have told of, and those that the file has.
	uint64_t heard_lost, told_lost;
	int usual_nice;
};

static struct stint_error *plan(struct record_options *options, struct instrument_needs *needs)
{
	if (!options->syscalls.sends && !options->syscalls.sums)
		return NULL;
	*needs = (struct instrument_needs){ true, .default_event = "dummy:u" };
	options->sampling.identifiers = options->sampling.cpus = true;
	options->sampling.times = PREFER_YES;
	return NULL;
}

static struct stint_error *add_events(struct event_list *events)
{
	return event_list_parse(events, "dummy/name='" SYSCALLS_EVENT "'/u,dummy/name='" SYSCALL_NOTES_EVENT "'/u");
}

static struct perf_event_attr note_attr(const struct perf_event_attr *dummy)
{
	struct perf_event_attr attr = *dummy;
	attr.config = PERF_COUNT_SW_BPF_OUTPUT;
	attr.sample_type = NOTE_FIELDS;
	attr.freq = attr.exclude_kernel = 0;
	attr.sample_period = 1;
	return attr;
}

/// Calls have stacks as the first event has.
static struct perf_event_attr call_attr(const struct instrument_setting *setting)
{
	const struct perf_event_attr *first = &setting->events->items->attr;
	struct perf_event_attr attr = note_attr(&setting->own->attr);
	attr.sample_type |= first->sample_type & STACK_FIELDS;
	attr.sample_regs_user = first->sample_regs_user;
	attr.sample_stack_user = first->sample_stack_user;
	attr.sample_max_stack = first->sample_max_stack;
	attr.exclude_callchain_user = first->exclude_callchain_user;
	attr.exclude_callchain_kernel = !setting->options->syscalls.has_kernel_frames;
	return attr;
}

static struct stint_error *open_syscalls(const struct instrument_setting *setting, void **state)
{
	struct syscalls *syscalls = *state = calloc(1, sizeof(*syscalls));
	TRY_ALLOC(syscalls);
	syscalls->setting = *setting;
	// Busy threads would leave us too little time to empty the rings. The command is forked already.
	syscalls->usual_nice = getpriority(PRIO_PROCESS, 0);
	setpriority(PRIO_PROCESS, 0, PRIO_MIN);
	// Their trailers are to be what the file says.
	for (struct event *event = setting->own; event < setting->own + 2; event++)
		event->attr.sample_type = NOTE_FIELDS & ~PERF_SAMPLE_RAW;
	const struct perf_event_attr attr = call_attr(setting);
	TRY(syscall_tracer_new(&setting->options->syscalls, setting->target, &attr, setting->options->ring_bytes,
			       &syscalls->tracer));
	*setting->call_frame_readers = syscalls->tracer->frame_readers;
	return NULL;
}

static void close_syscalls(void *state)
{
	struct syscalls *syscalls = state;
	setpriority(PRIO_PROCESS, 0, syscalls->usual_nice);
	syscall_notes_release(&syscalls->notes);
	syscall_tracer_drop(&syscalls->tracer);
	VECTOR_RELEASE(&syscalls->ids);
	free(syscalls);
}

static struct stint_error *describe(void *state, struct written_event *listed, size_t count,
				    struct event_layouts *layouts)
{
	struct syscalls *syscalls = state;
	const struct instrument_setting *setting = &syscalls->setting;
	const struct syscall_tracer *tracer = syscalls->tracer;
	struct written_event *calls = listed + (setting->own - setting->events->items), *notes = calls + 1;
	*(struct perf_event_attr *)calls->attr = call_attr(setting);
	*(struct perf_event_attr *)notes->attr = note_attr(notes->attr);
	TRY(event_layouts_add(layouts, &(struct written_event){ calls->attr, .ids = tracer->ids.items,
								.id_count = tracer->ids.count }));
	TRY_ALLOC(VECTOR_APPEND(&syscalls->ids, calls->ids, calls->id_count) &&
		  VECTOR_APPEND(&syscalls->ids, tracer->ids.items, tracer->ids.count));
	calls->ids = syscalls->ids.items;
	calls->id_count = syscalls->ids.count;
	syscalls->layouts = layouts;
	syscalls->notes = (struct syscall_notes){ &setting->options->syscalls, tracer, notes->attr, *notes->ids,
						  time_namespace_offset(CLOCK_MONOTONIC) };
	return NULL;
}

static struct instrument_rings connect_backlog(void *state, struct backlog *backlog)
{
	struct syscalls *syscalls = state;
	syscalls->backlog = backlog;
	return (struct instrument_rings){ syscalls->tracer->rings.items, syscalls->tracer->rings.count };
}

static struct stint_error *enable(void *state, bool on)
{
	struct syscalls *syscalls = state;
	syscalls->tracer->shared->is_on = on;
	return NULL;
}

static struct stint_error *start(void *state, bool on)
{
	struct syscalls *syscalls = state;
	const struct target *target = syscalls->setting.target;
	if (on && target_is_attached(target))
		syscall_notes_find_blocked(&syscalls->notes, &target->threads, backlog_records(syscalls->backlog));
	return enable(state, on);
}

/// Tells of the lost calls, of so many in all, that the file lacks.
static void tell_lost(struct syscalls *syscalls, uint64_t lost, uint64_t time)
{
	if (lost <= syscalls->told_lost)
		return;
	struct text *out = backlog_records(syscalls->backlog);
	uint64_t id = *syscalls->tracer->ids.items;
	size_t start = encode_record_begin(out, PERF_RECORD_LOST, MISC_LOST_NO_MAPPING);
	encode_u64(out, id);
	encode_u64(out, lost - syscalls->told_lost);
	encode_trailer(out, syscalls->notes.attr, (struct trailer_values){ .time = time, .id = id });
	encode_record_end(out, start);
	syscalls->told_lost = lost;
}

/// A ring tells of a loss only before its next record, by when we may have told of it already.
static struct stint_error *see(void *state, const uint8_t *record, bool *is_kept)
{
	struct syscalls *syscalls = state;
	if (LIKELY(record_type(record) != PERF_RECORD_LOST))
		return NULL;
	const struct recorded_event *event = event_of_record(syscalls->layouts, record);
	const struct record_trailer trailer = record_trailer(event, record);
	FOR_EACH(id, &syscalls->tracer->ids) {
		if (*id == trailer.id) {
			tell_lost(syscalls, syscalls->heard_lost += record_lost_count(record), trailer.time);
			*is_kept = false;
		}
	}
	return NULL;
}

static struct stint_error *end_pass(void *state)
{
	struct syscalls *syscalls = state;
	if (monotonic_ns() - syscalls->looked_at < LOOK_EVERY_NS)
		return NULL;
	syscalls->looked_at = monotonic_ns();
	return syscall_notes_take(&syscalls->notes, false, backlog_records(syscalls->backlog));
}

static struct stint_error *end_file(void *state)
{
	struct syscalls *syscalls = state;
	tell_lost(syscalls, syscalls->tracer->shared->lost, event_clock_now(syscalls->notes.attr));
	return syscall_notes_take(&syscalls->notes, true, backlog_records(syscalls->backlog));
}

static void conclude(const void *state, uint64_t lost)
{
	const struct syscalls *syscalls = state;
	const struct record_options *options = syscalls->setting.options;
	uint64_t skips = syscall_tracer_skips(syscalls->tracer);
	if (syscalls->told_lost && !options->live)
		note(options->notes, NOTE_WARNING,
		     "%" PRIu64
		     " call%s found no room in the rings. Choose fewer with -e or --duration, or give larger "
		     "rings with -m.",
		     syscalls->told_lost, plural(syscalls->told_lost));
	if (skips)
		note(options->notes, NOTE_WARNING,
		     "the kernel did not show us %" PRIu64
		     " start%s or end%s of calls, which came while it was showing "
		     "another",
		     skips, plural(skips), plural(skips));
	if (syscalls->tracer->shared->untracked)
		note(options->notes, NOTE_WARNING,
		     "the calls of some threads are missing: there is room for about %d at once. Name fewer with -p.",
		     SYSCALL_BUCKETS * SYSCALL_BUCKET_THREADS / 8);
}

const struct instrument syscalls_instrument = {
	.flag = "tracing",
	.plan = plan,
	.add_events = add_events,
	.open = open_syscalls,
	.describe = describe,
	.connect = connect_backlog,
	.start = start,
	.enable = enable,
	.see = see,
	.end_pass = end_pass,
	.end_file = end_file,
	.conclude = conclude,
	.close = close_syscalls,
};
