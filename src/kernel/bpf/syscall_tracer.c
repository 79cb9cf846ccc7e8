#include "kernel/bpf/syscall_tracer.h"

#include "kernel/bpf/maps.h"
#include "kernel/bpf/wait_probe_config.h"
#include "kernel/open_errors.h"

#include <errno.h>
#include <sys/ioctl.h>

enum {
	/// Where every call is sent, a ring holds a tenth of a second of one busy thread's.
	BUSY_RING_BYTES = 32 << 20,
	QUIET_RING_BYTES = 4 << 20,
	LEAST_USUAL_RING_BYTES = 1 << 20,
	MOST_BYTES_IN_RINGS = 256 << 20,
	/// We are woken while the records are still in the processor's caches.
	WAKING_BYTES = 512 << 10,
};

#define BUCKETS_BYTES (SYSCALL_BUCKETS * sizeof(struct syscall_bucket))
#define SUMS_BYTES (SYSCALL_SUMS * sizeof(struct syscall_sum))
#define USE_TRACEFS \
	"Or mount tracefs, which gives calls without their paths: mount -t tracefs nodev /sys/kernel/tracing"

#ifdef WITHOUT_BPF
struct stint_error *syscall_tracer_check(void)
{
	return error_cure(error_new(STINT_ERROR_UNSUPPORTED, "this stint was built without BPF: " WITHOUT_BPF),
			  "Use one that has it. " USE_TRACEFS);
}

static struct stint_error *load(struct syscall_tracer *tracer, bool sums)
{
	return syscall_tracer_check();
}

static struct stint_error *attach(struct syscall_tracer *tracer)
{
	return syscall_tracer_check();
}

static int map_fd(const struct syscall_tracer *tracer, const char *name)
{
	return -1;
}

static void unload(struct syscall_tracer *tracer)
{
}

uint64_t syscall_tracer_skips(const struct syscall_tracer *tracer)
{
	return 0;
}
#else
#include "kernel/bpf/packed_object.h"
#include <bpf/bpf.h>

static const unsigned char probe_object[] = {
#include "kernel/bpf/syscall_probe_object.h"
};

static struct stint_error *explain(int number)
{
	if (number != EPERM)
		return error_cure(
			error_system(number, "this kernel cannot run the BPF program that traces system calls"),
			"It takes Linux 5.17 or later, with BTF. " USE_TRACEFS);
	return error_cure(
		error_new(STINT_ERROR_DENIED, "this user may not trace system calls"),
		"Run it with sudo, or with CAP_BPF and CAP_PERFMON. `stint profile` needs neither, and shows what "
		"a program waits on.");
}

struct stint_error *syscall_tracer_check(void)
{
	static const struct bpf_insn nothing[] = { { BPF_ALU64 | BPF_MOV | BPF_K }, { BPF_JMP | BPF_EXIT } };
	libbpf_set_print(NULL);
	AUTO_CLOSE int program = bpf_prog_load(BPF_PROG_TYPE_RAW_TRACEPOINT, NULL, "MIT", nothing, 2, NULL);
	if (program < 0 || access("/sys/kernel/btf/vmlinux", R_OK))
		return explain(errno);
	return libbpf_probe_bpf_helper(BPF_PROG_TYPE_RAW_TRACEPOINT, BPF_FUNC_loop, NULL) > 0 ? NULL : explain(ENOSYS);
}

static struct stint_error *load(struct syscall_tracer *tracer, bool sums)
{
	libbpf_set_print(NULL);
	struct bpf_object *object = packed_object_open(probe_object, sizeof(probe_object), "stint");
	if (!object)
		return explain(errno);
	tracer->object = object;
	if (!sums)
		bpf_map__set_max_entries(bpf_object__find_map_by_name(object, "sums"), 1);
	int failure = bpf_object__load(object);
	return failure ? explain(-failure) : NULL;
}

static struct stint_error *attach(struct syscall_tracer *tracer)
{
	// A thread that is tracked must be seen to end, and a call that is seen to begin likewise.
	static const char *const programs[] = { "on_end", "on_fork", "on_exit", "on_enter" };
	TRY_ALLOC(VECTOR_RESERVE(&tracer->links, COUNT_OF(programs)));
	for (size_t i = 0; i < COUNT_OF(programs); i++) {
		struct bpf_link *link =
			bpf_program__attach(bpf_object__find_program_by_name(tracer->object, programs[i]));
		if (libbpf_get_error(link))
			return explain(errno);
		tracer->links.items[tracer->links.count++] = link;
	}
	return NULL;
}

static int map_fd(const struct syscall_tracer *tracer, const char *name)
{
	return bpf_object__find_map_fd_by_name(tracer->object, name);
}

static void unload(struct syscall_tracer *tracer)
{
	while (tracer->links.count)
		bpf_link__destroy(tracer->links.items[--tracer->links.count]);
	VECTOR_RELEASE(&tracer->links);
	bpf_object__close(tracer->object);
}

uint64_t syscall_tracer_skips(const struct syscall_tracer *tracer)
{
	uint64_t skips = 0;
	struct bpf_program *program;
	bpf_object__for_each_program(program, tracer->object)
	{
		struct bpf_prog_info info = { 0 };
		if (!bpf_obj_get_info_by_fd(bpf_program__fd(program), &info, &(__u32){ sizeof(info) }))
			skips += info.recursion_misses;
	}
	return skips;
}
#endif

static struct syscall_plan plan_for(const struct syscall *call, const struct syscall_options *options)
{
	struct syscall_plan plan = {
		syscall_is_chosen(&options->choice, call),
		call->never_returns,
		!strcmp(call->name, "execve") || !strcmp(call->name, "execveat"),
		call->argument_count,
	};
	for (size_t i = 0, described = 0; i < call->argument_count; i++) {
		enum syscall_detail_kind detail = call->arguments[i].detail;
		if (detail == DETAIL_OF_DESCRIPTOR && described < MOST_DESCRIBED_ARGUMENTS)
			plan.described[described++] = i + 1;
		else if (detail != DETAIL_OF_DESCRIPTOR && (detail != DETAIL_OF_BYTES || options->most_bytes))
			plan.has_details |= plan.details[i] = detail;
	}
	return plan;
}

static struct stint_error *seed(const struct syscall_tracer *tracer, pid_t number, enum seed_kind kind)
{
	if (map_put(map_fd(tracer, "seeds"), number, kind))
		return NULL;
	return error_cure(error_system(errno, "BPF cannot watch task %d", number), "Name fewer, or use -a.");
}

static struct stint_error *spare(const struct syscall_tracer *tracer, const struct pid_list *pids)
{
	FOR_EACH(pid, pids)
		TRY(seed(tracer, *pid, SEED_SPARED));
	// Each line that we print would be a call to print.
	return seed(tracer, getpid(), SEED_SPARED);
}

static struct stint_error *set_target(const struct syscall_tracer *tracer, const struct target *target)
{
	struct syscall_shared *shared = tracer->shared;
	shared->namespace = own_pid_namespace();
	shared->watches_all = target->kind == TARGET_CPUS;
	shared->has_seeds = !shared->watches_all;
	shared->awaits_exec = target->kind == TARGET_COMMAND;
	shared->has_cpu_filter = target_has_some_cpus(target);
	FOR_EACH(cpu, &target->cpus)
		if (*cpu < PROBE_MOST_CPUS)
			shared->cpus[*cpu / 8] |= BIT(*cpu % 8);
	for (size_t i = 0; target_is_in_cgroups(target) && i < target->cgroup_fds.count; i++)
		if (!map_put(map_fd(tracer, "cgroups"), (int32_t)shared->cgroups++, target->cgroup_fds.items[i]))
			return error_cure(
				error_system(errno, "BPF cannot watch the cgroups %s", target->options.cgroups),
				"It takes up to %d, of version 2.", PROBE_MOST_CGROUPS);
	FOR_EACH(thread, &target->threads)
		TRY(seed(tracer, thread->key, SEED_THREAD));
	// So is any thread that they begin before we see births.
	FOR_EACH(pid, &target->pids)
		TRY(seed(tracer, *pid, SEED_PROCESS));
	return NULL;
}

static struct stint_error *open_rings(struct syscall_tracer *tracer, const struct cpu_list *cpus,
				      struct perf_event_attr attr, size_t bytes)
{
	attr.watermark = 1;
	attr.wakeup_watermark = MIN(bytes / 4, WAKING_BYTES);
	TRY(reserve_descriptors(cpus->count));
	FOR_EACH(cpu, cpus) {
		TRY(output_ring_open(attr, *cpu, bytes, map_fd(tracer, "rings"), VECTOR_ADD(&tracer->rings)));
		uint64_t *id = VECTOR_ADD(&tracer->ids);
		TRY_ALLOC(id);
		if (ioctl(*VECTOR_LAST(&tracer->rings)->fds.items, PERF_EVENT_IOC_ID, id))
			return error_system(errno, "cannot get the id of the BPF program's output");
	}
	return NULL;
}

static size_t usual_ring_bytes(const struct syscall_options *options, const struct perf_event_attr *attr, size_t cpus)
{
	bool is_busy = options->sends && (!options->least_ns || attr->sample_stack_user);
	size_t bytes = is_busy ? BUSY_RING_BYTES : QUIET_RING_BYTES;
	while (bytes > LEAST_USUAL_RING_BYTES && bytes * cpus > (is_busy ? MOST_BYTES_IN_RINGS : BUSY_RING_BYTES))
		bytes /= 2;
	return bytes;
}

struct stint_error *syscall_tracer_new(const struct syscall_options *options, const struct target *target,
				       const struct perf_event_attr *attr, size_t ring_bytes,
				       struct syscall_tracer **out)
{
	OWNED(syscall_tracer) tracer = calloc(1, sizeof(*tracer));
	TRY_ALLOC(tracer);
	TRY(syscall_table_new(NULL, &tracer->table));
	TRY(syscall_choice_check(&options->choice, tracer->table));
	TRY(load(tracer, options->sums));
	struct syscall_shared *shared = tracer->shared = map_share(map_fd(tracer, "shared"), sizeof(*shared));
	if (!shared || !(tracer->buckets = map_share(map_fd(tracer, "buckets"), BUCKETS_BYTES)) ||
	    (options->sums && !(tracer->sums = map_share(map_fd(tracer, "sums"), SUMS_BYTES))))
		return error_system(errno, "cannot share memory with the BPF program");
	tracer->frame_readers = map_fd(tracer, "frame_readers");
	shared->sends = options->sends;
	shared->sums = options->sums;
	shared->only_failures = options->only_failures;
	shared->least_ns = options->least_ns;
	shared->most_bytes = options->most_bytes;
	shared->follows_births = attr->inherit || target->kind == TARGET_CPUS;
	for (size_t i = 0; i < CALL_NUMBERS; i++)
		shared->plans[i] = plan_for(&tracer->table->calls[i], options);
	TRY(set_target(tracer, target));
	TRY(spare(tracer, &options->spared));
	TRY(open_rings(tracer, &target->online, *attr,
		       ring_bytes ?: usual_ring_bytes(options, attr, target->online.count)));
	TRY(attach(tracer));
	shared->seeded_at = 1;
	*out = TAKE(tracer);
	return NULL;
}

void syscall_tracer_free(struct syscall_tracer *tracer)
{
	unload(tracer);
	map_unshare(tracer->shared, sizeof(*tracer->shared));
	map_unshare(tracer->buckets, BUCKETS_BYTES);
	map_unshare(tracer->sums, SUMS_BYTES);
	FOR_EACH(ring, &tracer->rings)
		output_ring_close(ring);
	VECTOR_RELEASE(&tracer->rings);
	VECTOR_RELEASE(&tracer->ids);
	free(tracer->table);
	free(tracer);
}
