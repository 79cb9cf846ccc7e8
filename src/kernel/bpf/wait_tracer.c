#include "kernel/bpf/wait_tracer.h"

#include "base/clock.h"
#include "kernel/bpf/maps.h"
#include "kernel/bpf/wait_probe_config.h"
#include "kernel/open_errors.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/random.h>
#include <sys/utsname.h>

enum {
	/// Rings of copies have a size between these, and those of messages a quarter of that.
	MOST_RING_BYTES = 8 << 20,
	USUAL_RING_BYTES = 1 << 20,
	MOST_BYTES_IN_RINGS = 128 << 20,
	/// The program has long finished with a sum this long after it chose its table.
	SETTLING_NS = 5 * NS_PER_US,
};

#define SUMS_BYTES (2 * sizeof(struct probe_sums))
#define BUCKETS_BYTES (PROBE_BUCKETS * sizeof(struct probe_bucket))

#ifdef WITHOUT_BPF
static struct stint_error *load(struct wait_tracer *tracer)
{
	return error_cure(error_new(STINT_ERROR_UNSUPPORTED, "this stint was built without BPF: " WITHOUT_BPF),
			  "Use --off-cpu=switch or --off-cpu=poll.");
}

static struct stint_error *attach(struct wait_tracer *tracer)
{
	return load(tracer);
}

static int map_fd(const struct wait_tracer *tracer, const char *name)
{
	return -1;
}

static void unload(struct wait_tracer *tracer)
{
}
#else
#include "kernel/bpf/packed_object.h"

static const unsigned char probe_object[] = {
#include "kernel/bpf/wait_probe_object.h"
};

static struct stint_error *explain(int number, const char *action)
{
	return error_cure(error_system(number, "cannot %s the BPF program", action),
			  number == EPERM ? "It needs root, or CAP_BPF and CAP_PERFMON. --off-cpu=poll needs neither."
					  : "It needs Linux 5.17 or later, with BTF. Use --off-cpu=switch.");
}

static struct stint_error *load_without(struct wait_tracer *tracer, const char *program)
{
	bpf_object__close(TAKE(tracer->object));
	struct bpf_object *object = packed_object_open(probe_object, sizeof(probe_object), "stint");
	if (!object)
		return explain(errno, "read");
	tracer->object = object;
	bpf_program__set_autoload(bpf_object__find_program_by_name(object, program), false);
	int failure = bpf_object__load(object);
	return failure ? explain(-failure, "load") : NULL;
}

static struct stint_error *load(struct wait_tracer *tracer)
{
	libbpf_set_print(NULL);
	struct utsname system = { 0 };
	uname(&system);
	if (strverscmp(system.release, "6.16") < 0) {
		// Not every kernel lets a program into its functions. Exits then lack their stacks.
		OWNED(stint_error) error = load_without(tracer, "on_exit");
		if (!error)
			return NULL;
	}
	return load_without(tracer, "on_early_exit");
}

/// Interrupts are seen to end before they are seen to begin, and a thread that is tracked must be seen to end.
static const struct {
	/// Without a tracepoint, the program names its own.
	const char *program, *tracepoint;
	/// A kernel may have no such interrupt, or no way into its functions.
	bool is_optional;
} hooks[] = {
	{ "after_hard", "irq_handler_exit" },
	{ "after_hard", "hrtimer_expire_exit" },
	{ "after_hard", "irq_work_exit", .is_optional = true },
	{ "after_hard", "call_function_single_exit", .is_optional = true },
	{ "after_soft" },
	{ "on_device" },
	{ "on_timer", "hrtimer_expire_entry" },
	{ "on_other_cpu", "irq_work_entry", .is_optional = true },
	{ "on_other_cpu", "call_function_single_entry", .is_optional = true },
	{ "on_soft" },
	{ "on_raise" },
	{ "on_exit" },
	{ "on_early_exit", .is_optional = true },
	{ "on_waking" },
	{ "on_wakeup" },
	{ "on_switch" },
	{ "on_fork" },
};

static struct stint_error *attach(struct wait_tracer *tracer)
{
	TRY_ALLOC(VECTOR_RESERVE(&tracer->links, COUNT_OF(hooks)));
	for (size_t i = 0; i < COUNT_OF(hooks); i++) {
		struct bpf_program *program = bpf_object__find_program_by_name(tracer->object, hooks[i].program);
		if (!bpf_program__autoload(program))
			continue;
		struct bpf_link *link = hooks[i].tracepoint
						? bpf_program__attach_raw_tracepoint(program, hooks[i].tracepoint)
						: bpf_program__attach(program);
		if (!libbpf_get_error(link))
			tracer->links.items[tracer->links.count++] = link;
		else if (!hooks[i].is_optional)
			return explain(errno, "attach");
	}
	return NULL;
}

static int map_fd(const struct wait_tracer *tracer, const char *name)
{
	return bpf_object__find_map_fd_by_name(tracer->object, name);
}

static void unload(struct wait_tracer *tracer)
{
	FOR_EACH(link, &tracer->links)
		bpf_link__destroy(*link);
	VECTOR_RELEASE(&tracer->links);
	bpf_object__close(tracer->object);
}
#endif

static struct stint_error *open_rings(struct wait_tracer *tracer, const struct cpu_list *cpus,
				      const struct perf_event_attr *copy_attr)
{
	size_t bytes = MOST_RING_BYTES;
	while (bytes > USUAL_RING_BYTES && bytes * cpus->count > MOST_BYTES_IN_RINGS)
		bytes /= 2;
	TRY(reserve_descriptors(2 * cpus->count));
	FOR_EACH(cpu, cpus) {
		TRY(output_ring_open((struct perf_event_attr){ .sample_type = PERF_SAMPLE_RAW }, *cpu, bytes / 4,
				     map_fd(tracer, "messages"), VECTOR_ADD(&tracer->message_rings)));
		TRY(output_ring_open(*copy_attr, *cpu, bytes, map_fd(tracer, "copies"),
				     VECTOR_ADD(&tracer->copy_rings)));
		uint64_t *id = VECTOR_ADD(&tracer->copy_ids);
		TRY_ALLOC(id);
		if (ioctl(*VECTOR_LAST(&tracer->copy_rings)->fds.items, PERF_EVENT_IOC_ID, id))
			return error_system(errno, "cannot get the id of the BPF program's output");
	}
	return NULL;
}

static struct stint_error *set_filters(struct wait_tracer *tracer, const struct target *target)
{
	struct probe_shared *shared = tracer->shared;
	shared->namespace = own_pid_namespace();
	shared->watches_all = target->kind == TARGET_CPUS;
	shared->own_pid = shared->watches_all ? getpid() : 0;
	shared->has_cpu_filter = target_has_some_cpus(target);
	FOR_EACH(cpu, &target->cpus)
		if (*cpu < PROBE_MOST_CPUS)
			shared->cpus[*cpu / 8] |= BIT(*cpu % 8);
	for (size_t i = 0; target_is_in_cgroups(target) && i < target->cgroup_fds.count; i++)
		if (!map_put(map_fd(tracer, "cgroups"), (int32_t)shared->cgroups++, target->cgroup_fds.items[i]))
			return error_cure(
				error_system(errno, "BPF cannot watch the cgroups %s", target->options.cgroups),
				"It takes up to %d, of version 2. Use --off-cpu=switch.", PROBE_MOST_CGROUPS);
	return NULL;
}

struct stint_error *wait_tracer_new(const struct target *target, const struct perf_event_attr *copy_attr,
				    struct wait_tracer_times times, struct wait_tracer **out)
{
	OWNED(wait_tracer) tracer = calloc(1, sizeof(*tracer));
	TRY_ALLOC(tracer);
	TRY(load(tracer));
	tracer->seeds_fd = map_fd(tracer, "seeds");
	tracer->namer.descriptions_fd = map_fd(tracer, "descriptions");
	if (!give_call_shapes(map_fd(tracer, "call_shapes")))
		return error_system(errno, "cannot describe the system calls to the BPF program");
	struct probe_shared *shared = tracer->shared = map_share(map_fd(tracer, "shared"), sizeof(*shared));
	if (!shared || !(tracer->buckets = map_share(map_fd(tracer, "buckets"), BUCKETS_BYTES)) ||
	    !(tracer->sum_tables = map_share(map_fd(tracer, "sums"), SUMS_BYTES)))
		return error_system(errno, "cannot share memory with the BPF program");
	shared->least_ns_apart = times.least_ns_apart;
	shared->epoch_ns = times.epoch_ns;
	shared->start = times.start;
	if (getrandom(&shared->secret, sizeof(shared->secret), GRND_INSECURE) < 0)
		return error_system(errno, "cannot get a random number");
	shared->follows_births = copy_attr->inherit || target->kind == TARGET_CPUS;
	shared->records_cpus = (copy_attr->sample_type & PERF_SAMPLE_CPU) != 0;
	shared->records_cgroups = (copy_attr->sample_type & PERF_SAMPLE_CGROUP) != 0;
	shared->records_kernel = !copy_attr->exclude_kernel;
	TRY(set_filters(tracer, target));
	TRY(open_rings(tracer, &target->online, copy_attr));
	TRY(attach(tracer));
	*out = TAKE(tracer);
	return NULL;
}

void wait_tracer_free(struct wait_tracer *tracer)
{
	unload(tracer);
	map_unshare(tracer->shared, sizeof(*tracer->shared));
	map_unshare(tracer->buckets, BUCKETS_BYTES);
	map_unshare(tracer->sum_tables, SUMS_BYTES);
	FOR_EACH(ring, &tracer->message_rings)
		output_ring_close(ring);
	FOR_EACH(ring, &tracer->copy_rings)
		output_ring_close(ring);
	VECTOR_RELEASE(&tracer->message_rings);
	VECTOR_RELEASE(&tracer->copy_rings);
	VECTOR_RELEASE(&tracer->copy_ids);
	subject_namer_release(&tracer->namer);
	VECTOR_RELEASE(&tracer->sums);
	VECTOR_RELEASE(&tracer->threads);
	VECTOR_RELEASE(&tracer->ended_threads);
	free(tracer);
}

struct stint_error *wait_tracer_seed(struct wait_tracer *tracer, pid_t tid)
{
	__atomic_fetch_add(&tracer->shared->seeds, 1, __ATOMIC_SEQ_CST);
	if (map_put(tracer->seeds_fd, tid, 0))
		return NULL;
	return error_cure(error_system(errno, "BPF cannot watch thread %d", tid),
			  "Use --off-cpu=switch for so many threads.");
}

struct stint_error *wait_tracer_take_sums(struct wait_tracer *tracer)
{
	struct probe_sums *table =
		&tracer->sum_tables[__atomic_fetch_xor(&tracer->shared->open_sums, 1, __ATOMIC_SEQ_CST)];
	for (uint64_t settled = monotonic_ns() + SETTLING_NS; monotonic_ns() < settled;)
		continue;
	tracer->sums.count = 0;
	for (size_t i = 0; i < PROBE_MOST_SUMS; i++) {
		// One that is only half made stays for the next time.
		if (!table->keys[i] || !__atomic_load_n(&table->items[i].sum.count, __ATOMIC_ACQUIRE))
			continue;
		TRY_ALLOC(VECTOR_PUSH(&tracer->sums, table->items[i]));
		table->keys[i] = table->items[i].sum.count = 0;
	}
	return NULL;
}

/// Each change of state moves its time, so a copy is of one state if that has stayed the same. If not, the state that
/// it has now is too new to matter.
static struct probe_thread copy_thread(const struct probe_thread *live)
{
	uint64_t since = __atomic_load_n(&live->since, __ATOMIC_ACQUIRE);
	struct probe_thread thread = *live;
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	if (since != __atomic_load_n(&live->since, __ATOMIC_ACQUIRE))
		thread.wait.state = PROBE_RUNNING;
	return thread;
}

struct stint_error *wait_tracer_read_threads(struct wait_tracer *tracer)
{
	tracer->threads.count = tracer->ended_threads.count = 0;
	for (struct probe_bucket *bucket = tracer->buckets; bucket < tracer->buckets + PROBE_BUCKETS; bucket++) {
		for (size_t place = 0; place < PROBE_BUCKET_THREADS; place++) {
			uint64_t task = __atomic_load_n(&bucket->tasks[place], __ATOMIC_ACQUIRE);
			if (task == PROBE_TASK_ENDED) {
				TRY_ALLOC(VECTOR_PUSH(&tracer->ended_threads, bucket->threads[place]));
				__atomic_store_n(&bucket->tasks[place], 0, __ATOMIC_RELEASE);
			} else if (task) {
				TRY_ALLOC(VECTOR_PUSH(&tracer->threads, copy_thread(&bucket->threads[place])));
			}
		}
	}
	return NULL;
}
