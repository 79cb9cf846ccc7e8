// --off-cpu: chooses a means of seeing waits, and drives it.
//
//   bpf      a program on the scheduler times each wait and takes its stack
//   switch   SWITCH records time it, and a sample of context-switches has its stack
//   poll     SWITCH records time it, and its stack is read through /proc while it lasts
//
// Each leaves notes and copies of stacks in the backlog, and the ledger makes samples of those once they are unwound.
// The last two read the kernel's counts of each thread, for its time in a CPU's queue.
// The first two also poll, for the waits that were under way when we came or whose copy found no room.
#include "base/clock.h"
#include "kernel/bpf/wait_probe_config.h"
#include "record/instruments/waits/wait_counts.h"
#include "record/instruments/waits/wait_ledger.h"
#include "record/instruments/waits/wait_means.h"
#include "record/instruments/waits/wait_queue.h"
#include "record/instruments/waits/wait_scope.h"
#include "record/instruments/waits/wait_shortfall.h"
#include "record/instruments/waits/wait_tracing.h"
#include "record/instruments/waits/wait_wakings.h"

#include <sched.h>
#include <sys/resource.h>
#include <sys/syscall.h>

enum {
	/// A wait that outlasts the time between two polls is caught. They slow down while no thread blocks.
	BUSY_POLL_NS = 400 * NS_PER_US,
	QUIET_POLL_NS = 2 * NS_PER_MS,
	QUIET_AFTER_NS = 200 * NS_PER_MS,
	/// BPF's maps are not emptied more often, however often other records wake us.
	LEAST_COLLECTION_NS = 2 * NS_PER_MS,
	/// The shortest turn on a CPU that a thread can ask for.
	SHORT_SLICE_NS = 100 * NS_PER_US,
	/// Seeding looks again while threads keep appearing, but not for ever.
	MOST_LISTINGS = 8,
};

struct waits {
	const struct record_options *options;
	struct target *target;
	const struct event *event;
	enum wait_means means;
	struct perf_event_attr copy_attr;
	bool follows_births, has_kernel_frames;
	struct text cgroup_root;
	/// What a time namespace adds to the monotonic clock, and to the recording's.
	uint64_t monotonic_offset, recorded_offset;

	const struct event_layouts *layouts;
	struct backlog *backlog;
	struct wait_ledger *ledger;
	struct wait_poller poller;
	struct wait_counts counts;
	struct wait_tracing tracing;
	struct wait_wakings wakings;

	int usual_nice;
	bool is_on, has_counts, has_lost, has_short_slice;
	/// On the recording's clock.
	uint64_t now, last_tick, last_blocking;
};

static uint64_t recorded_time(const void *context)
{
	const struct waits *waits = context;
	return clock_ns(waits->copy_attr.clockid) - waits->recorded_offset;
}

static uint64_t monotonic_time(const void *context)
{
	const struct waits *waits = context;
	return monotonic_ns() - waits->monotonic_offset;
}

/// From Linux 6.12, a thread that asks for short turns gets the CPU as soon as it wakes. 0 is the default length.
static bool ask_for_slice(uint64_t nanoseconds)
{
	struct {
		uint32_t size, policy;
		uint64_t flags;
		int32_t nice;
		uint32_t priority;
		uint64_t runtime, deadline, period;
	} attr = { 0 };
	if (syscall(SYS_sched_getattr, 0, &attr, sizeof(attr), 0) || attr.policy != SCHED_OTHER)
		return false;
	attr.runtime = nanoseconds;
	return !syscall(SYS_sched_setattr, 0, &attr, 0);
}

static struct stint_error *open_waits(const struct instrument_setting *setting, void **state)
{
	const struct record_options *options = setting->options;
	struct target *target = setting->target;
	struct waits *waits = *state = malloc(sizeof(*waits));
	TRY_ALLOC(waits);
	*waits = (struct waits){ options, target, setting->own };
	// Hundreds of busy threads would leave us too little time to empty the rings. The command is forked already.
	waits->usual_nice = getpriority(PRIO_PROCESS, 0);
	setpriority(PRIO_PROCESS, 0, PRIO_MIN);
	waits->follows_births = setting->tracker->attr.inherit || target->kind == TARGET_CPUS;
	waits->monotonic_offset = time_namespace_offset(CLOCK_MONOTONIC);
	struct chosen_means chosen = { monotonic_time(waits) };
	TRY(choose_wait_means(setting, &chosen));
	waits->means = chosen.means;
	waits->copy_attr = chosen.copy_attr;
	waits->has_kernel_frames = chosen.has_kernel_frames;
	waits->tracing =
		(struct wait_tracing){ chosen.tracer, monotonic_time,
				       chosen.copy_attr.clockid == CLOCK_MONOTONIC ? monotonic_time : recorded_time,
				       waits };
	waits->has_counts = !chosen.tracer && wait_counts_exist();
	waits->counts = (struct wait_counts){ recorded_time, waits, target_is_in_cgroups(target) };
	waits->recorded_offset = time_namespace_offset(chosen.copy_attr.clockid);
	bool has_cgroups =
		(options->sampling.cgroups || target_is_in_cgroups(target)) && cgroup_mount_point(&waits->cgroup_root);
	waits->poller =
		(struct wait_poller){ polled_attr(&chosen.copy_attr),
				      has_cgroups && options->sampling.cgroups ? waits->cgroup_root.items : NULL,
				      recorded_time, waits };
	return NULL;
}

static void close_waits(void *state)
{
	struct waits *waits = state;
	if (waits->has_short_slice)
		ask_for_slice(0);
	setpriority(PRIO_PROCESS, 0, waits->usual_nice);
	wait_tracing_release(&waits->tracing);
	wait_wakings_release(&waits->wakings);
	wait_poller_release(&waits->poller);
	wait_counts_release(&waits->counts);
	wait_ledger_drop(&waits->ledger);
	text_release(&waits->cgroup_root);
	free(waits);
}

static struct stint_error *open_ledger(struct waits *waits, const struct written_event *listed)
{
	const struct target *target = waits->target;
	bool is_traced = waits->means == WAITS_BY_BPF;
	const struct ledger_rules rules = {
		.sample_type = ((const struct perf_event_attr *)listed->attr)->sample_type,
		.id = *listed->ids,
		.least_ns_apart = waits->options->sampling.waits.least_ns_apart,
		.is_traced = is_traced,
		.has_counts = waits->has_counts,
		.keeps_switches = waits->options->sampling.switches,
		.follows_births = waits->follows_births,
		.awaits_exec = target->kind == TARGET_COMMAND,
		.is_partial = target_has_some_cpus(target) || target_is_in_cgroups(target),
		.cpus = target_has_some_cpus(target) ? &target->cpus : NULL,
		.needs_samples = target_is_in_cgroups(target),
	};
	return wait_ledger_new(waits->layouts, &rules, &waits->ledger);
}

static struct stint_error *add_layout(struct event_layouts *layouts, struct written_event event)
{
	TRY(event_layouts_add(layouts, &event));
	VECTOR_LAST(&layouts->events)->is_wait = true;
	return NULL;
}

/// The other events are open by now, so this one takes none of their descriptors or locked memory.
static struct stint_error *open_wakings(struct waits *waits, struct event_layouts *layouts)
{
	struct wait_wakings *wakings = &waits->wakings;
	OWNED(stint_error) error =
		wait_wakings_open(wakings, waits->target, &waits->copy_attr, waits->has_kernel_frames);
	if (!error)
		return add_layout(layouts,
				  (struct written_event){ &wakings->events.items->attr, .ids = wakings->ids.items,
							  .id_count = wakings->ids.count });
	note(waits->options->notes, NOTE_DETAIL, "%s", stint_error_message(error));
	waits->has_kernel_frames = false;
	return NULL;
}

static struct stint_error *describe(void *state, struct written_event *listed, size_t count,
				    struct event_layouts *layouts)
{
	static const uint64_t polled_id = POLLED_EVENT_ID;
	struct waits *waits = state;
	const struct wait_tracer *tracer = waits->tracing.tracer;
	TRY(add_layout(layouts, (struct written_event){ &waits->poller.attr, .ids = &polled_id, .id_count = 1 }));
	TRY(add_layout(layouts,
		       (struct written_event){ &waits->copy_attr, .ids = tracer ? tracer->copy_ids.items : NULL,
					       .id_count = tracer ? tracer->copy_ids.count : 0 }));
	TRY(waits->means == WAITS_BY_SWITCH ? open_wakings(waits, layouts) : NULL);
	if (!tracer && !waits->wakings.counters)
		note(waits->options->notes, NOTE_INFO,
		     "most waits will not say who ended them. That takes root, or CAP_BPF and CAP_PERFMON, or else "
		     "--off-cpu=switch with a tracefs that this user can read.");
	waits->layouts = layouts;
	for (size_t i = 0; i < count; i++) {
		struct perf_event_attr *attr = (struct perf_event_attr *)listed[i].attr;
		attr->context_switch &= waits->options->sampling.switches;
		if (listed[i].name != waits->event->name)
			continue;
		layouts->events.items[i].is_wait = true;
		*attr = stored_wait_attr(attr, waits->has_kernel_frames);
		TRY(open_ledger(waits, &listed[i]));
	}
	return NULL;
}

static struct instrument_rings connect_backlog(void *state, struct backlog *backlog)
{
	struct waits *waits = state;
	struct wait_tracer *tracer = waits->tracing.tracer;
	waits->backlog = backlog;
	if (!tracer)
		return (struct instrument_rings){ waits->wakings.rings.items, waits->wakings.rings.count };
#ifndef NO_BPF_UNWINDER
	backlog_observe_waits(backlog, (struct chain_observer){ wait_tracing_teach, tracer });
#endif
	return (struct instrument_rings){ tracer->copy_rings.items, tracer->copy_rings.count };
}

static void add_note(struct waits *waits, enum wait_note_kind kind)
{
	encode_wait_note(backlog_records(waits->backlog), &(struct wait_note){ waits->now, kind }, (struct words){ 0 });
}

static struct stint_error *attach(void *state)
{
	struct waits *waits = state;
	SCOPED(target_threads) threads = { 0 };
	for (size_t listings = 0, seeded = 0; waits->tracing.tracer && listings < MOST_LISTINGS; listings++) {
		TRY(list_waiting_threads(waits->target, waits->follows_births, &threads));
		if (seeded == threads.count)
			break;
		for (; seeded < threads.count; seeded++)
			TRY(wait_tracer_seed(waits->tracing.tracer, threads.items[seeded].key));
	}
	return NULL;
}

static struct stint_error *tell_counts(struct waits *waits, const struct wait_note *note)
{
	TRY_ALLOC(!waits->has_counts || wait_counts_hear(&waits->counts, note, backlog_records(waits->backlog)));
	return NULL;
}

static struct stint_error *start(void *state, bool on)
{
	struct waits *waits = state;
	SCOPED(target_threads) threads = { 0 };
	waits->now = waits->last_tick = waits->last_blocking = recorded_time(waits);
	if (waits->target->kind != TARGET_COMMAND)
		TRY(list_waiting_threads(waits->target, waits->follows_births, &threads));
	FOR_EACH(thread, &threads) {
		struct wait_note found;
		if (!describe_found_thread(waits->target, waits->cgroup_root.items, thread, &found))
			continue;
		found.time = waits->now;
		found.cgroup = wait_poller_cgroup(&waits->poller, thread->key);
		encode_wait_note(backlog_records(waits->backlog), &found, (struct words){ 0 });
		TRY_ALLOC(found.state != STATE_BLOCKED || wait_poller_hear(&waits->poller, &found));
		TRY(found.kind == WAIT_NOTE_FOUND ? tell_counts(waits, &found) : NULL);
	}
	// A command's counts go on from those of the process that is held for it.
	for (size_t i = 0; waits->target->kind == TARGET_COMMAND && i < waits->target->threads.count; i++) {
		const struct target_thread *held = &waits->target->threads.items[i];
		TRY(tell_counts(waits, &(struct wait_note){ .kind = WAIT_NOTE_FOUND, .pid = held->pid, held->key }));
	}
	wait_counts_read(&waits->counts, true, backlog_records(waits->backlog));
	TRY(on && waits->wakings.counters ? counters_start(waits->wakings.counters) : NULL);
	waits->is_on = on;
	add_note(waits, on ? WAIT_NOTE_ON : WAIT_NOTE_OFF);
	waits->has_short_slice = waits->means != WAITS_BY_BPF && ask_for_slice(SHORT_SLICE_NS);
	return NULL;
}

/// Sets `now` to a time up to which the notes are complete.
static struct stint_error *collect(struct waits *waits, enum wait_collection what)
{
	if (waits->tracing.tracer)
		return wait_tracing_collect(&waits->tracing, what, &waits->poller, backlog_records(waits->backlog),
					    &waits->now);
	bool is_last = what == COLLECT_OPEN_WITH_STACKS;
	TRY_ALLOC(what == COLLECT_ENDED || wait_counts_doubt(&waits->counts, is_last));
	wait_counts_read(&waits->counts, is_last, backlog_records(waits->backlog));
	waits->now = recorded_time(waits);
	return NULL;
}

/// The waits that are under way are about to be written, so those without a stack get one first.
static struct stint_error *settle(struct waits *waits, enum wait_note_kind kind)
{
	if (waits->is_on && waits->tracing.tracer)
		TRY(collect(waits, COLLECT_OPEN));
	if (waits->is_on)
		TRY(wait_poller_poll(&waits->poller, waits->backlog, true));
	TRY(collect(waits, COLLECT_OPEN_WITH_STACKS));
	add_note(waits, kind);
	return NULL;
}

static struct stint_error *enable(void *state, bool on)
{
	struct waits *waits = state;
	TRY(settle(waits, on ? WAIT_NOTE_ON : WAIT_NOTE_OFF));
	waits->is_on = on;
	return waits->wakings.counters ? counters_switch(waits->wakings.counters, on) : NULL;
}

static struct stint_error *end_file(void *state)
{
	return settle(state, WAIT_NOTE_CUT);
}

static bool note_of_record(struct waits *waits, const uint8_t *record, struct wait_note *note)
{
	if (record_type(record) != PERF_RECORD_SAMPLE)
		return note_of_switch(waits->layouts, record, note) ||
		       (record_type(record) == PERF_RECORD_EXIT && note_of_change(waits->layouts, record, note));
	const struct recorded_event *event = event_of_record(waits->layouts, record);
	struct sample sample;
	if (!event->is_wait || !sample_decode(event, record, &sample))
		return false;
	wait_poller_see_registers(&waits->poller, event, &sample, waits->backlog);
	*note = (struct wait_note){ sample.time, WAIT_NOTE_STACK, .pid = sample.pid, .tid = sample.tid };
	return true;
}

static struct stint_error *see(void *state, const uint8_t *record, bool *is_kept)
{
	struct waits *waits = state;
	bool is_loss = record_type(record) == PERF_RECORD_LOST;
	*is_kept = !is_loss || !event_of_record(waits->layouts, record)->is_wait;
	struct wait_note note;
	waits->has_lost |= is_loss;
	if (waits->wakings.counters && record_type(record) == PERF_RECORD_SAMPLE) {
		const struct recorded_event *event = event_of_record(waits->layouts, record);
		if (event->is_wait && event->attr.type == PERF_TYPE_TRACEPOINT)
			return wait_wakings_see(&waits->wakings, event, record, backlog_records(waits->backlog),
						is_kept);
	}
	struct comm_record comm;
	if (waits->means != WAITS_BY_BPF && record_type(record) == PERF_RECORD_COMM && decode_comm(record, &comm) &&
	    comm.exec)
		wait_poller_see_exec(&waits->poller, comm.pid, waits->backlog);
	if (waits->means == WAITS_BY_BPF || !note_of_record(waits, record, &note))
		return NULL;
	TRY(tell_counts(waits, &note));
	// SWITCH records do not say which cgroup a thread is in.
	if (note.kind == WAIT_NOTE_ENDED || target_is_in_cgroups(waits->target))
		return NULL;
	if (note.state == STATE_BLOCKED)
		waits->last_blocking = MAX(waits->last_blocking, note.time);
	return wait_poller_hear(&waits->poller, &note) ? NULL : error_no_memory();
}

static struct stint_error *end_pass(void *state)
{
	struct waits *waits = state;
	if (waits->tracing.tracer && !waits->poller.threads.count &&
	    recorded_time(waits) - waits->now < LEAST_COLLECTION_NS)
		return NULL;
	bool ticks = recorded_time(waits) - waits->last_tick >= WAIT_TICK_NS;
	if (ticks && waits->has_lost) {
		TRY_ALLOC(wait_counts_doubt(&waits->counts, true));
		waits->has_lost = false;
	}
	TRY(collect(waits, ticks ? COLLECT_OPEN : COLLECT_ENDED));
	if (ticks) {
		add_note(waits, WAIT_NOTE_TICK);
		waits->last_tick = waits->now;
	}
	if (waits->is_on)
		TRY(wait_poller_poll(&waits->poller, waits->backlog, false));
	waits->now = recorded_time(waits);
	add_note(waits, WAIT_NOTE_DRAINED);
	return NULL;
}

static uint64_t patience_ns(const void *state)
{
	const struct waits *waits = state;
	bool is_polling = waits->is_on && waits->means != WAITS_BY_BPF;
	if (is_polling && waits->now < waits->last_blocking + QUIET_AFTER_NS)
		return BUSY_POLL_NS;
	if ((waits->is_on && waits->poller.threads.count) || wait_counts_are_due(&waits->counts))
		return BUSY_POLL_NS;
	return is_polling ? QUIET_POLL_NS : UINT64_MAX;
}

static struct stint_error *end_round(void *state, const struct text **records, uint64_t *earliest)
{
	struct waits *waits = state;
	TRY(wait_ledger_take_round(waits->ledger, records));
	// A wait began before its sample.
	*earliest = wait_ledger_totals(waits->ledger)->round_start;
	return NULL;
}

static void conclude(const void *state, uint64_t lost)
{
	const struct waits *waits = state;
	const struct wait_tracer *tracer = waits->tracing.tracer;
	const struct wait_outcome outcome = {
		.means = waits->means,
		.totals = wait_ledger_totals(waits->ledger),
		.probe = tracer ? tracer->shared : NULL,
		.lost = lost,
		.denied = waits->poller.denied,
		.has_counts = waits->has_counts,
	};
	note_wait_shortfall(&outcome, waits->options->notes);
}

const struct instrument waits_instrument = {
	.flag = "--off-cpu",
	.plan = plan_waits,
	.add_events = add_wait_event,
	.open = open_waits,
	.describe = describe,
	.connect = connect_backlog,
	.attach = attach,
	.start = start,
	.enable = enable,
	.see = see,
	.end_pass = end_pass,
	.patience_ns = patience_ns,
	.end_round = end_round,
	.end_file = end_file,
	.conclude = conclude,
	.close = close_waits,
};
