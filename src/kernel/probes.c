#include "kernel/probes.h"

#include "kernel/open_errors.h"
#include "kernel/settings.h"

#include <errno.h>
#include <linux/bpf.h>
#include <sys/syscall.h>
#include <sys/utsname.h>

enum {
	/// Of the config, as the PMU's `format` folder has always had them.
	RETURN_BIT = 0,
	SEMAPHORE_SHIFT = 32,
	/// The kernel's own ENOTSUPP, which has no name out here.
	UNSUPPORTED_INSTRUCTION = 524,
	/// BPF_TRACE_UPROBE_MULTI, which older headers lack.
	ATTACH_MANY = 48,
};

struct stint_error *uprobe_describe(const struct uprobe *probe, struct perf_event_attr *attr)
{
	SCOPED(text) buffer = { 0 };
	const char *type = setting_text(&buffer, "/sys/bus/event_source/devices/uprobe/type");
	if (!type)
		return error_cure(error_new(STINT_ERROR_UNSUPPORTED, "this kernel has no uprobes"),
				  "It needs CONFIG_UPROBE_EVENTS, and /sys must be mounted.");
	attr->type = strtoul(type, NULL, 10);
	attr->size = sizeof(*attr);
	attr->config = (uint64_t)probe->is_return << RETURN_BIT | probe->semaphore_offset << SEMAPHORE_SHIFT;
	attr->uprobe_path = (uintptr_t)probe->path;
	attr->probe_offset = probe->offset;
	return NULL;
}

void probe_links_release(struct probe_links *links)
{
	FOR_EACH(link, links)
		close(*link);
	VECTOR_RELEASE(links);
}

/// One link for many places closes in a few milliseconds, where each event takes a hundred. Before Linux 6.10 such a
/// link saw only the first thread of its process.
int uprobe_attach_type(void)
{
	struct utsname system = { 0 };
	uname(&system);
	return strverscmp(system.release, "6.10") >= 0 ? ATTACH_MANY : 0;
}

/// Both give the link, or -1 with errno.
static int link_all(const struct uprobe_set *set, pid_t pid, int program)
{
	const struct {
		uint32_t program, target, type, link_flags;
		uint64_t path, offsets, semaphores, cookies;
		uint32_t count, flags, pid, unused;
	} request = { program,
		      .type = ATTACH_MANY,
		      .path = (uintptr_t)set->path,
		      (uintptr_t)set->offsets,
		      .cookies = (uintptr_t)set->cookies,
		      set->count,
		      set->is_return,
		      pid };
	return (int)syscall(SYS_bpf, BPF_LINK_CREATE, &request, sizeof(request));
}

static int link_one(const struct perf_event_attr *attr, pid_t pid, int program, uint64_t cookie)
{
	AUTO_CLOSE int event = open_perf_event(attr, pid, -1, -1, 0);
	if (event < 0)
		return -1;
	union bpf_attr request;
	memset(&request, 0, sizeof(request));
	request.link_create.prog_fd = program;
	request.link_create.target_fd = event;
	request.link_create.attach_type = BPF_PERF_EVENT;
	request.link_create.perf_event.bpf_cookie = cookie;
	return (int)syscall(SYS_bpf, BPF_LINK_CREATE, &request, sizeof(request));
}

static struct stint_error *explain(const char *path, int number)
{
	bool is_refused = number == UNSUPPORTED_INSTRUCTION;
	struct stint_error *error = error_system(is_refused ? ENOTSUP : number, "cannot put a probe in %s", path);
	if (number == EACCES || number == EPERM)
		return error_cure(error, "It needs root, or CAP_SYS_ADMIN. Run it with sudo.");
	return is_refused ? error_cure(error, "The kernel cannot probe the instruction that is there.") : error;
}

struct stint_error *uprobes_attach(const struct uprobe_set *set, pid_t pid, int program, struct probe_links *links)
{
	bool takes_all = uprobe_attach_type() == ATTACH_MANY;
	size_t count = takes_all ? MIN(set->count, 1) : set->count;
	TRY(reserve_descriptors(count + 1));
	TRY_ALLOC(VECTOR_RESERVE(links, count));
	for (size_t i = 0; i < count; i++) {
		struct perf_event_attr attr = { 0 };
		TRY(uprobe_describe(&(struct uprobe){ set->path, set->offsets[i], .is_return = set->is_return },
				    &attr));
		int link = takes_all ? link_all(set, pid, program) : link_one(&attr, pid, program, set->cookies[i]);
		if (link < 0)
			return errno == ESRCH ? NULL : explain(set->path, errno);
		links->items[links->count++] = link;
	}
	return NULL;
}
