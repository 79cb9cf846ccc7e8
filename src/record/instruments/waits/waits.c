#include "record/instruments/waits/waits.h"

#include "base/clock.h"
#include "record/instruments/waits/wait_counts.h"
#include "record/instruments/waits/wait_means.h"
#include "record/instruments/waits/wait_queue.h"
#include "record/instruments/waits/wait_scope.h"
#include "record/instruments/waits/wait_tracing.h"

#include <inttypes.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/syscall.h>

enum {
	/// A wait that outlasts the time between two polls is caught. They slow down while no thread blocks.
	BUSY_POLL_NS = 400 * NS_PER_US,
	QUIET_POLL_NS = 2 * NS_PER_MS,
	QUIET_AFTER_NS = 200 * NS_PER_MS,
	/// The shortest turn on a CPU that a thread can ask for.
	SHORT_SLICE_NS = 100 * NS_PER_US,
	/// Seeding looks again while threads keep appearing, but not for ever.
	MOST_LISTINGS = 8,
	NOTEWORTHY_PERCENT = 5,
	NOTEWORTHY_NS = 10 * NS_PER_MS,
};

struct waits {
	const struct record_options *options;
	struct target *target;
	const struct event *event;
	enum wait_means means;
	struct perf_event_attr copy_attr;
	bool follows_births;
	struct text cgroup_root;
	/// What a time namespace adds to the monotonic clock, and to the recording's.
	uint64_t monotonic_offset, recorded_offset;

	const struct event_layouts *layouts;
	struct backlog *backlog;
	struct wait_ledger *ledger;
	struct wait_poller poller;
	struct wait_counts counts;
	struct wait_tracing tracing;

	int usual_nice;
	bool is_on, has_counts, has_lost, has_short_slice;
	/// On the recording's clock.
	uint64_t now, last_tick, last_blocking;
};

/// The kernel's records know nothing of it.
static uint64_t namespace_offset(clockid_t clock)
{
	SCOPED(text) buffer = { 0 };
	const char *name = clock == CLOCK_BOOTTIME				      ? "boottime"
			   : clock == CLOCK_MONOTONIC || clock == CLOCK_MONOTONIC_RAW ? "monotonic"
										      : NULL;
	char *lines = name ? setting_text(&buffer, "/proc/self/timens_offsets") : NULL;
	char *at = lines ? strstr(lines, name) : NULL;
	if (!at)
		return 0;
	uint64_t seconds = strtoll(at + strlen(name), &at, 10);
	return seconds * NS_PER_SECOND + strtoull(at, NULL, 10);
}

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

struct stint_error *waits_new(const struct record_options *options, struct target *target, const struct plan *plan,
			      struct event_list *events, struct waits **out)
{
	OWNED(waits) waits = malloc(sizeof(*waits));
	TRY_ALLOC(waits);
	*waits = (struct waits){ options, target, plan->waits };
	// Hundreds of busy threads would leave us too little time to empty the rings. The command is forked already.
	waits->usual_nice = getpriority(PRIO_PROCESS, 0);
	setpriority(PRIO_PROCESS, 0, PRIO_MIN);
	waits->follows_births = plan->tracker->attr.inherit || target->kind == TARGET_CPUS;
	waits->monotonic_offset = namespace_offset(CLOCK_MONOTONIC);
	struct chosen_means chosen = { monotonic_time(waits) };
	TRY(choose_wait_means(options, target, plan, events, &chosen));
	waits->means = chosen.means;
	waits->copy_attr = chosen.copy_attr;
	waits->tracing =
		(struct wait_tracing){ chosen.tracer, monotonic_time,
				       chosen.copy_attr.clockid == CLOCK_MONOTONIC ? monotonic_time : recorded_time,
				       waits };
	waits->has_counts = !chosen.tracer && wait_counts_exist();
	waits->counts = (struct wait_counts){ recorded_time, waits, target_is_in_cgroups(target) };
	waits->recorded_offset = namespace_offset(chosen.copy_attr.clockid);
	bool has_cgroups =
		(options->sampling.cgroups || target_is_in_cgroups(target)) && cgroup_mount_point(&waits->cgroup_root);
	waits->poller =
		(struct wait_poller){ polled_attr(&chosen.copy_attr),
				      has_cgroups && options->sampling.cgroups ? waits->cgroup_root.items : NULL,
				      recorded_time, waits };
	*out = TAKE(waits);
	return NULL;
}

void waits_free(struct waits *waits)
{
	if (waits->has_short_slice)
		ask_for_slice(0);
	setpriority(PRIO_PROCESS, 0, waits->usual_nice);
	wait_tracing_release(&waits->tracing);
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

struct stint_error *waits_describe(struct waits *waits, struct written_event *listed, size_t count,
				   struct event_layouts *layouts)
{
	static const uint64_t polled_id = POLLED_EVENT_ID;
	const struct wait_tracer *tracer = waits->tracing.tracer;
	AUTO_FREE struct written_event *all = calloc(count + 2, sizeof(*all));
	TRY_ALLOC(all);
	memcpy(all, listed, count * sizeof(*all));
	all[count] = (struct written_event){ &waits->poller.attr, .ids = &polled_id, .id_count = 1 };
	all[count + 1] = (struct written_event){ &waits->copy_attr, .ids = tracer ? tracer->copy_ids.items : NULL,
						 .id_count = tracer ? tracer->copy_ids.count : 0 };
	TRY(event_layouts_fill(layouts, all, count + 2));
	layouts->events.items[count].is_wait = layouts->events.items[count + 1].is_wait = true;
	waits->layouts = layouts;
	for (size_t i = 0; i < count; i++) {
		struct perf_event_attr *attr = (struct perf_event_attr *)listed[i].attr;
		attr->context_switch &= waits->options->sampling.switches;
		if (listed[i].name != waits->event->name)
			continue;
		layouts->events.items[i].is_wait = true;
		*attr = stored_wait_attr(attr);
		TRY(open_ledger(waits, &listed[i]));
	}
	return NULL;
}

void waits_connect(struct waits *waits, struct backlog *backlog, struct ring **rings, size_t *count)
{
	struct wait_tracer *tracer = waits->tracing.tracer;
	waits->backlog = backlog;
	*rings = tracer ? tracer->copy_rings.items : NULL;
	*count = tracer ? tracer->copy_rings.count : 0;
	if (tracer)
		backlog_observe_waits(backlog, (struct chain_observer){ wait_tracing_teach, tracer });
}

static void add_note(struct waits *waits, enum wait_note_kind kind)
{
	encode_wait_note(backlog_records(waits->backlog), &(struct wait_note){ waits->now, kind }, (struct words){ 0 });
}

struct stint_error *waits_watch(struct waits *waits)
{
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

struct stint_error *waits_start(struct waits *waits, bool on)
{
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

struct stint_error *waits_switch(struct waits *waits, bool on)
{
	TRY(settle(waits, on ? WAIT_NOTE_ON : WAIT_NOTE_OFF));
	waits->is_on = on;
	return NULL;
}

struct stint_error *waits_cut(struct waits *waits)
{
	return settle(waits, WAIT_NOTE_CUT);
}

static bool note_of_record(const struct waits *waits, const uint8_t *record, struct wait_note *note)
{
	if (record_type(record) != PERF_RECORD_SAMPLE)
		return note_of_switch(waits->layouts, record, note) ||
		       (record_type(record) == PERF_RECORD_EXIT && note_of_change(waits->layouts, record, note));
	const struct recorded_event *event = event_of_record(waits->layouts, record);
	struct sample sample;
	if (!event->is_wait || !sample_decode(event, record, &sample))
		return false;
	*note = (struct wait_note){ sample.time, WAIT_NOTE_STACK, .pid = sample.pid, .tid = sample.tid };
	return true;
}

struct stint_error *waits_see(struct waits *waits, const uint8_t *record, bool *is_kept)
{
	bool is_loss = record_type(record) == PERF_RECORD_LOST;
	*is_kept = !is_loss || !event_of_record(waits->layouts, record)->is_wait;
	struct wait_note note;
	waits->has_lost |= is_loss;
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

struct stint_error *waits_end_pass(struct waits *waits)
{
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

uint64_t waits_patience_ns(const struct waits *waits)
{
	bool is_polling = waits->is_on && waits->means == WAITS_BY_POLL;
	if (is_polling && waits->now < waits->last_blocking + QUIET_AFTER_NS)
		return BUSY_POLL_NS;
	if ((waits->is_on && waits->poller.threads.count) || wait_counts_are_due(&waits->counts))
		return BUSY_POLL_NS;
	return is_polling || (waits->is_on && waits->has_counts) ? QUIET_POLL_NS : UINT64_MAX;
}

struct stint_error *waits_take_round(struct waits *waits, const struct text **records)
{
	return wait_ledger_take_round(waits->ledger, records);
}

uint64_t waits_round_start(const struct waits *waits)
{
	return wait_ledger_totals(waits->ledger)->round_start;
}

static void note_denial(const struct waits *waits)
{
	const struct notes *notes = waits->options->notes;
	long scope = kernel_setting("yama/ptrace_scope", 0);
	if (scope > 0)
		note(notes, NOTE_WARNING,
		     "Yama forbids reading the stacks of process %d (kernel.yama.ptrace_scope is %ld), so waits are "
		     "timed but show as [unsampled wait]. %s as root, or after `sysctl kernel.yama.ptrace_scope=0`.",
		     waits->poller.denied, scope, scope == 1 ? "Let stint start the program, or run it" : "Run stint");
	else
		note(notes, NOTE_WARNING,
		     "process %d does not let this user read its stacks, so waits are timed but show as "
		     "[unsampled wait]. That takes root or CAP_SYS_PTRACE.",
		     waits->poller.denied);
}

static void note_probe_losses(const struct probe_shared *shared, const struct notes *notes)
{
	if (shared->unsummed)
		note(notes, NOTE_INFO,
		     "BPF's map of %d sums was full for %" PRIu64 " waits, which were sent one by one", PROBE_MOST_SUMS,
		     (uint64_t)shared->unsummed);
	if (shared->lost)
		note(notes, NOTE_WARNING,
		     "%" PRIu64 " waits found room in neither BPF's map nor its ring, and so lack their stacks. Record "
		     "fewer threads, or give stint priority with -r.",
		     (uint64_t)shared->lost);
	if (shared->unseen)
		note(notes, NOTE_INFO,
		     "the kernel did not report the start of %" PRIu64 " wait%s, whose stacks may be missing",
		     (uint64_t)shared->unseen, plural(shared->unseen));
	if (shared->untracked)
		note(notes, NOTE_WARNING,
		     "BPF's map of threads, which is made for %d, was full, so the waits of some are missing. Use "
		     "--off-cpu=switch.",
		     PROBE_MOST_THREADS);
}

/// PART's share of the blocked time in percent, or 0 if it is too small to mention.
static double share_worth_noting(const struct wait_totals *totals, uint64_t part)
{
	double percent = 100.0 * (double)part / (double)MAX(totals->blocked_ns, 1);
	return percent > NOTEWORTHY_PERCENT && part > NOTEWORTHY_NS ? percent : 0;
}

struct wait_summary waits_conclude(const struct waits *waits, uint64_t lost)
{
	const struct notes *notes = waits->options->notes;
	const struct wait_totals *totals = wait_ledger_totals(waits->ledger);
	bool polls = waits->means == WAITS_BY_POLL;
	if (waits->tracing.tracer)
		note_probe_losses(waits->tracing.tracer->shared, notes);
	else if (lost && (totals->has_lost_switches || !waits->has_counts))
		note(notes, NOTE_WARNING, "the rings overflowed and switches were lost, so %s",
		     waits->has_counts ? "some waits are known only by their sum, and lack their stacks"
				       : "some waits have the wrong length");
	if (!waits->tracing.tracer && !waits->has_counts)
		note(notes, NOTE_WARNING,
		     "this kernel has no /proc/PID/schedstat, so the wait for a CPU after a wake-up counts as blocked");
	if (totals->estimated_ns > NOTEWORTHY_NS &&
	    totals->estimated_ns > totals->preempted_ns / 100 * NOTEWORTHY_PERCENT)
		note(notes, NOTE_INFO,
		     "%.0f%% of the wait for a CPU is estimated: those threads ended before /proc could be read. Root "
		     "sees every wake-up.",
		     100.0 * (double)totals->estimated_ns / (double)totals->preempted_ns);
	double unsampled = share_worth_noting(totals, totals->unsampled_ns);
	double truncated = share_worth_noting(totals, totals->truncated_ns);
	if (waits->poller.denied && unsampled)
		note_denial(waits);
	else if (unsampled)
		note(notes, NOTE_INFO, "%.0f%% of the blocked time shows as [unsampled wait]: %s", unsampled,
		     polls ? "those waits ended before their stacks could be read. Root gets the stack of every wait."
			   : "stacks came faster than they could be copied. A smaller --call-graph auto,BYTES may "
			     "help.");
	if (truncated)
		note(notes, NOTE_INFO, "%.0f%% of the blocked time has stacks that end in " TRUNCATED_NAME ": %s",
		     truncated,
		     polls ? "a blocked thread's frame pointer cannot be read, and generated code and frames of no "
			     "fixed size need it. Root gets every register."
			   : "they are deeper than the copy, have a page that was not in memory, or reach code with "
			     "neither unwind tables nor frame pointers.");
	return (struct wait_summary){ waits->means, *totals };
}
