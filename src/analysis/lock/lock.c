#include "analysis/lock/lock.h"

static const struct needed_event events[] = {
	[ON_BEGIN] = { "lock:contention_begin", { [FIELD_ADDRESS] = "lock_addr", [FIELD_FLAGS] = "flags" } },
	[ON_END] = { "lock:contention_end", { [FIELD_ADDRESS] = "lock_addr" } },
	{ 0 },
};

const struct analysis lock_analysis = {
	"lock",
	.summary = "See which locks threads waited for, and where",
	.examples = "stint lock record -- ./program             # the kernel's locks; needs root\n"
		    "stint lock contention                      # by caller\n"
		    "stint lock contention --user -- ./program  # the program's own locks\n",
	.details = "`lock record` is `stint record` of the kernel's tracepoints of contention, which came with Linux "
		   "5.19, and takes its flags. `lock script` is `stint script`.\n",
	.events = events,
	.sample_fields = PERF_SAMPLE_TID | PERF_SAMPLE_CPU,
	.record_flags = "-m 1024 -c 1 --call-graph fp,8",
	.reports = (const struct analysis_report *const[]){ &lock_contention, &lock_futexes, NULL },
	.refused =
		(const struct refused_report[]){
			{ "info", "`stint lock contention -t` lists the threads, and -l the locks." },
			{ "report", "Use `stint lock contention`, which needs no kernel with lockdep." },
			{ 0 },
		},
	.shared_flags = (const struct flag_loan[]){ { "kallsyms" }, { "vmlinux" }, { 0 } },
};
