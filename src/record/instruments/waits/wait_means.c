#include "record/instruments/waits/wait_means.h"

#include "event/registers.h"
#include "kernel/existing.h"
#include "kernel/open_errors.h"
#include "perfdata/format.h"
#include "perfdata/waits.h"
#include "record/instruments/waits/wait_ledger.h"

#include <errno.h>
#include <sys/utsname.h>
#include <time.h>

#define HEAD_FIELDS (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME)
/// Waits have these if the other events do.
#define OPTIONAL_FIELDS (PERF_SAMPLE_CPU | PERF_SAMPLE_CGROUP)

struct stint_error *plan_waits(struct record_options *options, struct instrument_needs *needs)
{
	struct sampling_options *sampling = &options->sampling;
	if (!sampling->waits.means)
		return sampling->waits.least_ns_apart ? error_new(STINT_ERROR_USAGE, "--off-cpu-thresh needs --off-cpu")
						      : NULL;
	if (!sampling->waits.least_ns_apart)
		sampling->waits.least_ns_apart = 500 * NS_PER_MS;
	sampling->times = PREFER_YES;
	sampling->identifiers = true;
	// No system call reads the kernel's default clock.
	if (!sampling->clock.chosen)
		sampling->clock = (struct event_clock){ true, CLOCK_MONOTONIC };
	needs->is_wanted = true;
	// Running and waiting add up only if both are time, and a cycle has no fixed length.
	needs->default_event = "cpu-clock";
	// A wait can end on any CPU.
	needs->follows_threads = true;
	return NULL;
}

struct stint_error *add_wait_event(struct event_list *events)
{
	TRY(event_list_parse(events, "dummy:u"));
	VECTOR_LAST(events)->name = WAIT_EVENT_NAME;
	return NULL;
}

/// What every form of the event of waits takes from the plan.
static struct perf_event_attr software_attr(const struct perf_event_attr *planned, uint64_t config, uint64_t fields)
{
	return (struct perf_event_attr){
		.type = PERF_TYPE_SOFTWARE,
		.size = planned->size,
		.config = config,
		.sample_period = config != PERF_COUNT_SW_DUMMY,
		.sample_type = HEAD_FIELDS | fields | (planned->sample_type & OPTIONAL_FIELDS),
		.read_format = planned->read_format,
		.disabled = planned->disabled,
		.inherit = planned->inherit,
		.enable_on_exec = planned->enable_on_exec,
		.sample_id_all = 1,
		.exclude_callchain_kernel = fields != 0,
		.exclude_callchain_user = fields != 0,
		.use_clockid = planned->use_clockid,
		.clockid = planned->clockid,
	};
}

struct perf_event_attr stored_wait_attr(const struct perf_event_attr *opened, bool has_kernel_frames)
{
	struct perf_event_attr attr = software_attr(opened, PERF_COUNT_SW_BPF_OUTPUT,
						    PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_WEIGHT);
	// Or perf would miss the kernel's symbols in a plain user's file.
	attr.exclude_kernel = attr.exclude_hv = attr.exclude_callchain_kernel = !has_kernel_frames;
	return attr;
}

static struct stint_error *check_switch(const struct target *target, const struct perf_event_attr *copy_attr)
{
	if (target_is_in_cgroups(target) && target->cgroup_fds.count > 1)
		return error_cure(error_new(STINT_ERROR_USAGE, "--off-cpu=switch takes only one cgroup"),
				  "Name one that holds them all, or use --off-cpu=bpf.");
	struct perf_event_attr attr = *copy_attr;
	attr.disabled = 1;
	attr.inherit = attr.enable_on_exec = 0;
	AUTO_CLOSE int fd = open_perf_event(&attr, 0, -1, -1, 0);
	// Any other failure is explained when the events are opened.
	if (fd >= 0 || (errno != EACCES && errno != EPERM))
		return NULL;
	return error_cure(error_new(STINT_ERROR_DENIED,
				    "--off-cpu=switch needs events in the kernel, and perf_event_paranoid is %ld",
				    kernel_setting("perf_event_paranoid", 2)),
			  "Use --off-cpu=poll, or allow them with `sysctl kernel.perf_event_paranoid=1`.");
}

static struct stint_error *try_bpf(const struct wait_options *options, const struct target *target,
				   struct chosen_means *chosen)
{
	struct perf_event_attr attr = chosen->copy_attr;
	// It tells a waker's copy from a waiter's.
	attr.sample_type |= PERF_SAMPLE_RAW;
	attr.exclude_kernel = !chosen->has_kernel_frames;
	const struct wait_tracer_times times = { chosen->start, exact_wait_ns(options->least_ns_apart), EPOCH_NS };
	TRY(wait_tracer_new(target, &attr, times, &chosen->tracer));
	chosen->copy_attr = attr;
	return NULL;
}

static struct stint_error *try_means(const struct wait_options *options, const struct target *target,
				     struct chosen_means *chosen)
{
	if (chosen->means == WAITS_BY_BPF)
		return try_bpf(options, target, chosen);
	if (chosen->means == WAITS_BY_SWITCH)
		return check_switch(target, &chosen->copy_attr);
	if (!target_is_in_cgroups(target))
		return NULL;
	return error_cure(error_new(STINT_ERROR_USAGE, "--off-cpu=poll cannot tell the waits of a cgroup"),
			  "Use --off-cpu=bpf or --off-cpu=switch.");
}

static struct stint_error *find_means(const struct record_options *options, const struct target *target,
				      struct chosen_means *chosen)
{
	const struct wait_options *wanted = &options->sampling.waits;
	if (wanted->means != WAITS_BEST) {
		chosen->means = wanted->means;
		return try_means(wanted, target, chosen);
	}
	// What stands in the way of a cgroup's waits is what stops the last means that can see them.
	enum wait_means last = target_is_in_cgroups(target) ? WAITS_BY_SWITCH : WAITS_BY_POLL;
	for (chosen->means = WAITS_BY_BPF; chosen->means < last; chosen->means++) {
		OWNED(stint_error) error = try_means(wanted, target, chosen);
		if (!error)
			return NULL;
		note(options->notes, NOTE_DETAIL, "%s", stint_error_message(error));
	}
	return try_means(wanted, target, chosen);
}

struct stint_error *choose_wait_means(const struct instrument_setting *setting, struct chosen_means *chosen)
{
	const struct record_options *options = setting->options;
	struct utsname system = { 0 };
	uname(&system);
	if (strcmp(system.machine, "x86_64") != 0 && strcmp(system.machine, "aarch64") != 0)
		return error_cure(error_new(STINT_ERROR_UNSUPPORTED, "stint cannot record waits on %s", system.machine),
				  "Use -e context-switches -c 1 -g --switch-events.");
	struct event *event = setting->own;
	const struct call_graph *graph = &options->sampling.call_graph;
	chosen->copy_attr = software_attr(&event->attr, PERF_COUNT_SW_CONTEXT_SWITCHES,
					  PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER);
	chosen->copy_attr.sample_regs_user = registers_general(system.machine);
	chosen->copy_attr.sample_stack_user = graph->stack_bytes ? graph->stack_bytes : MOST_STACK_COPY_BYTES;
	chosen->has_kernel_frames = !options->sampling.only_user && !options->sampling.only_user_chains &&
				    options->sampling.waits.means != WAITS_BY_POLL && kernel_addresses_are_shown();
	TRY(find_means(options, setting->target, chosen));
	chosen->has_kernel_frames &= chosen->means != WAITS_BY_POLL;

	event->attr = software_attr(&event->attr, PERF_COUNT_SW_DUMMY, 0);
	event->attr.exclude_kernel = event->attr.exclude_hv = 1;
	if (chosen->means == WAITS_BY_SWITCH)
		event->attr = chosen->copy_attr;
	// Copies come as fast as switches do. Where they overflow, only stacks must be lost, and no times.
	event->has_own_rings = true;
	if (chosen->means != WAITS_BY_BPF) {
		setting->events->items->attr.context_switch = 0;
		setting->tracker->attr.context_switch = 1;
		// A recorder that a switch woke would preempt the thread, and so cause the next. An instrument that was
		// opened earlier may have asked to hear of each record.
		setting->tracker->attr.watermark = 0;
		setting->tracker->attr.wakeup_watermark = 0;
	}
	static const char *const descriptions[] = {
		[WAITS_BY_BPF] = "a BPF program on the scheduler",
		[WAITS_BY_SWITCH] = "sampling each context switch",
		[WAITS_BY_POLL] = "timing each context switch, and reading the stacks of blocked threads",
	};
	note(options->notes, NOTE_INFO, "recording waits by %s (--off-cpu=%s)", descriptions[chosen->means],
	     wait_means_name(chosen->means));
	return NULL;
}
