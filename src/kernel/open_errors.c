#include "kernel/open_errors.h"

#include "kernel/settings.h"
#include "kernel/tasks.h"

#include <errno.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>

int open_perf_event(const struct perf_event_attr *attr, pid_t pid, int cpu, int group_fd, unsigned long flags)
{
	// The kernel writes to an attr that it finds too large.
	struct perf_event_attr copy = *attr;
	return (int)syscall(SYS_perf_event_open, &copy, pid, cpu, group_fd, flags | PERF_FLAG_FD_CLOEXEC);
}

/// Capabilities, sysctls and security modules all have a say, so the kernel is asked.
bool may_measure_kernel(void)
{
	const struct perf_event_attr attr = { PERF_TYPE_SOFTWARE, sizeof(attr), PERF_COUNT_SW_DUMMY,
					      .sample_type = PERF_SAMPLE_PHYS_ADDR, .disabled = 1 };
	AUTO_CLOSE int fd = open_perf_event(&attr, 0, -1, -1, 0);
	return fd >= 0;
}

static struct stint_error *explain_denial(const struct event *event, int number, pid_t tid, bool attached)
{
	long paranoid = kernel_setting("perf_event_paranoid", 2);
	struct task_status owner;
	if (attached && geteuid() && task_read_status(tid, &owner) && owner.user != getuid())
		return error_cure(error_new(STINT_ERROR_DENIED, "cannot open %s: task %d belongs to another user",
					    event->name, tid),
				  "Run as that user, or with CAP_PERFMON.");
	if (number == EPERM && prctl(PR_GET_SECCOMP) > 0)
		return error_cure(
			error_new(STINT_ERROR_DENIED, "cannot open %s: a seccomp filter may forbid it", event->name),
			"In a container, add CAP_PERFMON or allow perf_event_open. See `stint doctor`.");
	if (event->attr.namespaces && number == EACCES && geteuid())
		return error_cure(
			error_new(STINT_ERROR_DENIED, "cannot open %s: --namespaces needs CAP_PERFMON", event->name),
			"Leave it out, or run as root.");
	bool raw_trace = event->trace_name && event->attr.sample_type & PERF_SAMPLE_RAW;
	bool sees_kernel = !event->attr.exclude_kernel || event->attr.sample_type & PERF_SAMPLE_PHYS_ADDR ||
			   event->attr.branch_sample_type & PERF_SAMPLE_BRANCH_KERNEL;
	long allowed = number == EPERM && raw_trace ? -1 : tid < 0 ? 0 : sees_kernel ? 1 : 2;
	if (paranoid <= allowed)
		return error_cure(error_system(number, "cannot open %s", event->name),
				  "This needs CAP_PERFMON or CAP_SYS_ADMIN, unless a security module forbids it. "
				  "See `stint doctor`.");
	return error_cure(error_new(STINT_ERROR_DENIED, "cannot open %s%s: perf_event_paranoid is %ld", event->name,
				    tid < 0 ? " for whole CPUs" : "", paranoid),
			  "Run `sysctl kernel.perf_event_paranoid=%ld` as root, or grant CAP_PERFMON.", allowed);
}

static struct stint_error *lacking(const struct event *event, const char *cause, const char *cure)
{
	return error_cure(error_new(STINT_ERROR_UNSUPPORTED, "cannot open %s: %s", event->name, cause), "%s", cure);
}

struct stint_error *explain_silence(const struct event *event)
{
	return lacking(event, "it happens only in the kernel, which perf_event_paranoid hides from this user",
		       "Run `sysctl kernel.perf_event_paranoid=1` as root, or grant CAP_PERFMON.");
}

static struct stint_error *explain_rejection(const struct event *event, int number)
{
	const struct perf_event_attr *attr = &event->attr;
	if (attr->sample_type & PERF_SAMPLE_BRANCH_STACK)
		return lacking(event, "it has no branch records of this kind",
			       "-b, -j and --call-graph lbr need a hardware event on a CPU that records branches.");
	if (attr->use_clockid && attr->clockid != CLOCK_MONOTONIC && attr->clockid != CLOCK_MONOTONIC_RAW)
		return lacking(event, "its PMU cannot read that clock", "Use -k monotonic or -k monotonic_raw.");
	if (attr->type == PERF_TYPE_BREAKPOINT)
		return lacking(event, "the CPU has no such breakpoint",
			       "Align the address to the length. x86 has no read-only breakpoints: use rw.");
	if (attr->freq && attr->sample_freq > (uint64_t)kernel_setting("perf_event_max_sample_rate", INT32_MAX))
		return lacking(event, "its frequency is above kernel.perf_event_max_sample_rate",
			       "Lower the frequency, or raise that setting.");
	if (attr->precise_ip)
		return lacking(event, "its PMU is not that precise", "Use fewer p modifiers, or P.");
	if ((attr->sample_regs_intr | attr->sample_regs_user) >> 32 && number == EOPNOTSUPP)
		return lacking(event, "its PMU cannot sample those registers", "Ask for general registers only.");
	if (event->given & (GIVEN_PRIVILEGE | GIVEN_GUEST) || attr->exclude_kernel || attr->exclude_user)
		return lacking(
			event, "the kernel rejects its settings",
			"Some PMUs cannot tell user from kernel or guest from host: try it with no modifiers, and "
			"without --all-user or --all-kernel.");
	return lacking(event, "the kernel rejects its settings", "Check its terms; -vv shows what was asked for.");
}

struct stint_error *explain_open_failure(const struct event *event, int number, pid_t tid, bool attached)
{
	switch (number) {
	case EACCES:
	case EPERM:
		return explain_denial(event, number, tid, attached);
	case ENOENT:
	case ENXIO:
	case ENODEV:
		return lacking(event, "this machine has no PMU that counts it",
			       "`stint list` shows the events it has.");
	case EINVAL:
	case EOPNOTSUPP:
		return explain_rejection(event, number);
	case ENOSYS:
		return error_cure(error_system(number, "cannot open %s", event->name),
				  "The kernel lacks CONFIG_PERF_EVENTS, or a sandbox hides it. See `stint doctor`.");
	case EBUSY:
		return lacking(event, "another user holds its PMU", "End the other profiler, and try again.");
	case ENOSPC:
		return lacking(event, "no debug register or counter is free", "Use fewer such events at once.");
	case EOVERFLOW:
		return error_cure(
			error_new(STINT_ERROR_LIMIT, "cannot open %s: its call chains may be too deep", event->name),
			"Lower max-stack, or raise kernel.perf_event_max_stack.");
	default:
		return error_system(number, "cannot open %s", event->name);
	}
}

struct stint_error *explain_group_failure(const struct event *leader, const struct event *member, int number)
{
	// The parser has already parted events of different hardware PMUs.
	const char *reason = number == E2BIG ? "the group is too large to read"
					     : "the kernel cannot schedule them all at once, as with too few counters";
	return error_cure(error_new(STINT_ERROR_UNSUPPORTED, "%s cannot join the group of %s: %s", member->name,
				    leader->name, reason),
			  "Split the group, or let it be split with the modifier W.");
}

/// For the files that are opened later, and the ones that we were given.
enum {
	SPARE = 24
};

bool descriptors_would_fit(size_t count)
{
	struct rlimit limit;
	return getrlimit(RLIMIT_NOFILE, &limit) || count + SPARE <= limit.rlim_max;
}

struct stint_error *reserve_descriptors(size_t count)
{
	struct rlimit limit;
	if (getrlimit(RLIMIT_NOFILE, &limit))
		return error_system(errno, "cannot read the limit on open files");
	if (limit.rlim_cur < limit.rlim_max) {
		limit.rlim_cur = limit.rlim_max;
		setrlimit(RLIMIT_NOFILE, &limit);
	}
	if (count + SPARE <= limit.rlim_cur)
		return NULL;
	return error_cure(error_new(STINT_ERROR_LIMIT, "%zu open files are needed, and the hard limit is %llu",
				    count + SPARE, (unsigned long long)limit.rlim_max),
			  "Raise it with `ulimit -n %zu`, or measure fewer threads or events.", count + SPARE);
}
