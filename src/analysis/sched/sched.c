#include "analysis/sched/sched.h"

struct stint_error *sched_parse_list(const struct flag_use *use, void *field)
{
	return ranges_parse(field, use->text);
}

static const struct needed_event events[] = {
	[ON_SWITCH] = { "sched:sched_switch",
			{ "prev_comm", "prev_pid", "prev_prio", "prev_state", "next_comm", "next_pid", "next_prio" } },
	[ON_RUNTIME] = { "sched:sched_stat_runtime", { "comm", "pid", "runtime" }, EVENT_OPTIONAL },
	// Only for `sched script`, and for perf's `sched replay`.
	[ON_FORK] = { "sched:sched_process_fork", .need = EVENT_OPTIONAL },
	[ON_WAKEUP_NEW] = { "sched:sched_wakeup_new", { "comm", "pid", "target_cpu" }, EVENT_OPTIONAL },
	[ON_MIGRATE] = { "sched:sched_migrate_task", { "comm", "pid", "dest_cpu", "orig_cpu" }, EVENT_OPTIONAL },
	[ON_WAKING] = { "sched:sched_waking", { "comm", "pid", "target_cpu" }, EVENT_OPTIONAL },
	[ON_WAKEUP] = { "sched:sched_wakeup", { "comm", "pid", "target_cpu" }, EVENT_UNRECORDED },
	{ 0 },
};

const struct analysis sched_analysis = {
	"sched",
	.summary = "See how long threads waited for a CPU, and what ran instead",
	.examples = "stint sched record -- sleep 5    # the whole machine; needs root\n"
		    "stint sched latency              # each task's delays\n"
		    "stint sched timehist             # each switch\n",
	.details = "`sched record` is `stint record` of the scheduler's tracepoints on all CPUs, and takes its flags. "
		   "`sched script` is `stint script`.\n",
	.events = events,
	.sample_fields = PERF_SAMPLE_CPU,
	.record_flags = "-a -m 1024 -c 1",
	.reports = (const struct analysis_report *const[]){ &sched_latency, &sched_timehist, &sched_map, NULL },
	.refused =
		(const struct refused_report[]){
			{ "replay", "stint only reads a schedule. perf's `sched replay` takes its recordings." },
			{ "stats", "Read /proc/schedstat, or use `stint sched timehist -s`." },
			{ 0 },
		},
};
