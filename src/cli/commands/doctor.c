// `doctor`: what this user can measure here, what is in the way, and the least change that cures it.
//
// It opens events on its own process only. What concerns the whole machine is worked out from the kernel's rules.
#include "base/linkage.h"
#include "cli/commands.h"
#include "cli/flags/flags.h"
#include "event/tracepoints.h"
#include "event/vendor.h"
#include "kernel/bpf/wait_probe_config.h"
#include "kernel/open_errors.h"
#include "kernel/settings.h"

#include <errno.h>
#include <linux/capability.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/utsname.h>

enum {
	SUBJECT_WIDTH = 26,
	DEFAULT_PARANOID = 2,
	/// A ring of the default size, with its first page.
	RING_KB = 516,
};

#define OR_GRANT ", or grant CAP_PERFMON: setcap cap_perfmon+ep $(command -v stint)"

struct examination {
	struct text report;
	long paranoid;
	/// Capabilities that hold for the whole machine.
	uint64_t capabilities;
	/// Why the simplest event cannot be opened, as an errno value, or 0.
	int basic_failure;
};

static void examination_release(struct examination *exam)
{
	text_release(&exam->report);
}

static void passes(struct examination *exam, const char *subject)
{
	text_format(&exam->report, "  yes  %s\n", subject);
}

/// CAUSE is followed by the cure, which is a format.
PRINTF_LIKE(4, 5)
static void fails(struct examination *exam, const char *subject, const char *cause, const char *cure, ...)
{
	text_format(&exam->report, "  NO   %-*s %s\n%*s", SUBJECT_WIDTH, subject, cause, SUBJECT_WIDTH + 8, "");
	va_list arguments;
	va_start(arguments, cure);
	text_vformat(&exam->report, cure, arguments);
	va_end(arguments);
	text_char(&exam->report, '\n');
}

static uint64_t machine_wide_capabilities(void)
{
	// Root in a user namespace has every capability, and none that perf events accept.
	SCOPED(text) buffer = { 0 };
	const char *map = setting_text(&buffer, "/proc/self/uid_map");
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { 0 };
	if ((map && !strstr(map, "4294967295")) || syscall(SYS_capget, &header, sets))
		return 0;
	return sets[0].effective | (uint64_t)sets[1].effective << 32;
}

/// Whether perf_event_paranoid lets us do what needs LEVEL or less.
static bool is_allowed(const struct examination *exam, long level)
{
	return exam->paranoid <= level || exam->capabilities & (BIT(CAP_PERFMON) | BIT(CAP_SYS_ADMIN));
}

static void blame_paranoia(struct examination *exam, const char *subject, long level)
{
	char cause[64];
	snprintf(cause, sizeof(cause), "perf_event_paranoid is %ld", exam->paranoid);
	fails(exam, subject, cause, "As root: sysctl kernel.perf_event_paranoid=%ld" OR_GRANT, level);
}

/// Gives the errno value with which an event fails on this process, or 0.
static int probe(uint32_t type, uint64_t config, bool in_kernel, uint64_t period)
{
	struct perf_event_attr attr = {
		.type = type,
		.size = sizeof(attr),
		.config = config,
		.sample_period = period,
		.disabled = 1,
		.exclude_kernel = !in_kernel,
		.exclude_hv = 1,
		.exclude_guest = 1,
	};
	AUTO_CLOSE int fd = open_perf_event(&attr, 0, -1, -1, 0);
	return fd < 0 ? errno : 0;
}

static void examine_basics(struct examination *exam)
{
	static const char subject[] = "your own programs";
	int failure = exam->basic_failure = probe(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK, false, NS_PER_MS);
	if (!failure)
		passes(exam, subject);
	else if (failure == EACCES && !is_allowed(exam, DEFAULT_PARANOID))
		blame_paranoia(exam, subject, DEFAULT_PARANOID);
	else if (prctl(PR_GET_SECCOMP) > 0 && (failure == EPERM || failure == ENOSYS))
		fails(exam, subject, "a seccomp filter forbids perf_event_open",
		      "Allow that call in the filter. For Docker or Podman: --cap-add PERFMON");
	else if (failure == ENOSYS)
		fails(exam, subject, "the kernel has no perf_event_open", "Use a kernel with CONFIG_PERF_EVENTS.");
	else
		fails(exam, subject, strerror(failure),
		      "A security module or a sandbox refuses perf_event_open: see the audit log.");
}

static void examine_scope(struct examination *exam)
{
	static const char kernel[] = "their time in the kernel", machine[] = "whole CPUs (-a, -C)";
	int failure = probe(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK, true, NS_PER_MS);
	if (!failure)
		passes(exam, kernel);
	else if (!is_allowed(exam, 1))
		blame_paranoia(exam, kernel, 1);
	else
		fails(exam, kernel, strerror(failure), "A security module refuses it: see the audit log.");
	if (is_allowed(exam, 0))
		passes(exam, machine);
	else
		blame_paranoia(exam, machine, 0);
}

static void examine_kernel_names(struct examination *exam)
{
	static const char subject[] = "kernel function names";
	long restricted = kernel_setting("kptr_restrict", 0);
	if (access("/proc/kallsyms", R_OK))
		fails(exam, subject, "/proc/kallsyms cannot be read",
		      "Use a kernel with CONFIG_KALLSYMS, and unmask the file.");
	else if (restricted > 1)
		fails(exam, subject, "kptr_restrict hides addresses from everyone",
		      "As root: sysctl kernel.kptr_restrict=%d", exam->capabilities & BIT(CAP_SYSLOG) ? 1 : 0);
	else if (exam->capabilities & BIT(CAP_SYSLOG) || (!restricted && exam->paranoid <= 1))
		passes(exam, subject);
	else
		fails(exam, subject, "/proc/kallsyms shows this user no addresses",
		      "As root: sysctl%s%s, or grant CAP_SYSLOG", restricted ? " kernel.kptr_restrict=0" : "",
		      exam->paranoid > 1 ? " kernel.perf_event_paranoid=1" : "");
}

static void examine_hardware(struct examination *exam)
{
	static const char subject[] = "hardware counters", names[] = "the CPU maker's events";
	int failure = probe(PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES, false, 0);
	if (failure == EBUSY) {
		fails(exam, subject, "another user holds the PMU", "End the other profiler.");
	} else if (failure) {
		fails(exam, subject, "the kernel has no PMU; record uses cpu-clock instead",
		      "In a virtual machine, expose the PMU (QEMU: -cpu host,pmu=on), or use bare metal.");
	} else if (probe(PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES, false, NS_PER_MS)) {
		fails(exam, "sampling by hardware", "the PMU counts, but has no interrupt",
		      "Record with -e cpu-clock.");
	} else {
		passes(exam, subject);
	}
	if (failure)
		return;
	if (vendor_names_available())
		passes(exam, names);
	else
		fails(exam, names, "libpfm cannot be loaded", "Install libpfm4.");
}

static void examine_tracepoints(struct examination *exam)
{
	static const char subject[] = "tracepoints";
	const char *tracefs;
	OWNED(stint_error) error = tracefs_find(NULL, &tracefs);
	if (error)
		fails(exam, subject, stint_error_message(error), "%s", stint_error_cure(error));
	else if (!is_allowed(exam, -1))
		blame_paranoia(exam, "recording tracepoints", -1);
	else
		passes(exam, subject);
}

static void examine_rings(struct examination *exam)
{
	static const char subject[] = "rings of the full size";
	struct rlimit limit = { 0 };
	getrlimit(RLIMIT_MEMLOCK, &limit);
	uint64_t cpus = (uint64_t)MAX(sysconf(_SC_NPROCESSORS_ONLN), 1);
	uint64_t allowed_kb = (uint64_t)kernel_setting("perf_event_mlock_kb", RING_KB) * cpus + limit.rlim_cur / 1024;
	if (exam->paranoid < 0 || exam->capabilities & BIT(CAP_IPC_LOCK) || allowed_kb >= RING_KB * cpus)
		passes(exam, subject);
	else
		fails(exam, subject, "too little memory may be locked, so rings shrink",
		      "As root: sysctl kernel.perf_event_mlock_kb=%d", RING_KB);
}

/// What this file lacks, on any machine.
static void examine_build(struct examination *exam)
{
#if defined(WITHOUT_BPF)
	fails(exam, "BPF", "left out: " WITHOUT_BPF,
	      "--off-cpu uses other means. Only a build with BPF has `calls` and --heap with -p.");
#elif defined(NO_BPF_UNWINDER)
	fails(exam, "walking stacks in BPF", "left out: built with bpf_unwinder=false",
	      "The stack of each wait is copied instead, which costs more.");
#endif
	if (!linkage_is_static())
		return;
#ifdef __x86_64__
	fails(exam, "libpfm's uncore events", "left out of the static file",
	      "Use the kernel's names, from `stint list pmu`.");
#else
	fails(exam, "built-in disassembly", "left out: it is for x86 code only",
	      "annotate runs objdump: install binutils.");
#endif
	fails(exam, "downloads from debuginfod", "left out of the static file",
	      "Run `debuginfod-find debuginfo BUILD-ID`; stint reads its cache.");
	fails(exam, "users not in /etc/passwd", "left out of the static file", "Give --uid a number.");
}

static struct stint_error *command_doctor(char **argv, int *status)
{
	TRY(flags_parse(&doctor_syntax, argv, NULL, NULL));
	SCOPED(examination) exam = {
		.paranoid = kernel_setting("perf_event_paranoid", DEFAULT_PARANOID),
		.capabilities = machine_wide_capabilities(),
	};
	struct utsname system = { 0 };
	uname(&system);
	text_format(&exam.report, "Linux %s on %s, user %u, perf_event_paranoid %ld, up to %ld samples a second\n\n",
		    system.release, system.machine, geteuid(), exam.paranoid,
		    kernel_setting("perf_event_max_sample_rate", 0));
	examine_basics(&exam);
	if (exam.basic_failure) {
		*status = EXIT_FAILURE;
	} else {
		examine_scope(&exam);
		examine_kernel_names(&exam);
		examine_hardware(&exam);
		examine_tracepoints(&exam);
		examine_rings(&exam);
	}
	examine_build(&exam);
	return text_flush(&exam.report, STDOUT_FILENO);
}

const struct command_syntax doctor_syntax = {
	"doctor",
	command_doctor,
	.summary = "Say what can be measured here, and what is in the way",
	.usage = "",
	.examples = "stint doctor\n",
	.details = "It says what cures each obstacle for this user. It changes nothing, and fails only if nothing can "
		   "be measured.\n",
};
