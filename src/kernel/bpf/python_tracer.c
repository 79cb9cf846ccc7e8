#include "kernel/bpf/python_tracer.h"

#include "kernel/bpf/maps.h"
#include "kernel/bpf/wait_probe_config.h"
#include "kernel/open_errors.h"
#include "perfdata/sample.h"

#include <errno.h>
#include <sys/ioctl.h>

#ifdef WITHOUT_BPF
struct stint_error *python_tracer_new(struct python_tracer **out)
{
	return error_new(STINT_ERROR_UNSUPPORTED, "this stint was built without BPF: " WITHOUT_BPF);
}

void python_tracer_free(struct python_tracer *tracer)
{
}

struct stint_error *python_tracer_load(struct python_tracer *tracer, const struct target *target,
				       const struct perf_event_attr *model, bool waits, int calls)
{
	return python_tracer_new(&tracer);
}

bool python_tracer_add(const struct python_tracer *tracer, pid_t pid, const struct python_process *process)
{
	return false;
}
#else
#include "kernel/bpf/packed_object.h"
#include <bpf/bpf.h>
#include <sys/syscall.h>

enum {
	MOST_RING_BYTES = 4 << 20,
	LEAST_RING_BYTES = 256 << 10,
	MOST_BYTES_IN_RINGS = 64 << 20,
	/// The fields of /proc/PID/stat that come between the name and `startcode`.
	FIELDS_BEFORE_CODE = 23,
};

static const unsigned char probe_object[] = {
#include "kernel/bpf/python_probe_object.h"
};

/// libbpf's own functions would first try the kernel's features, at a cost to every recording.
static int make_relay(int slot)
{
	const struct bpf_insn code[] = {
		{ BPF_LD | BPF_DW, BPF_REG_2, BPF_PSEUDO_MAP_FD, .imm = slot },
		{ 0 },
		{ BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_3 },
		{ BPF_JMP | BPF_CALL, .imm = BPF_FUNC_tail_call },
		{ BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_0, .imm = 1 },
		{ BPF_JMP | BPF_EXIT },
	};
	union bpf_attr request;
	memset(&request, 0, sizeof(request));
	request.prog_type = BPF_PROG_TYPE_PERF_EVENT;
	request.insn_cnt = COUNT_OF(code);
	request.insns = (uintptr_t)code;
	request.license = (uintptr_t) "Dual MIT/GPL";
	return (int)syscall(SYS_bpf, BPF_PROG_LOAD, &request, sizeof(request));
}

static int make_slot(void)
{
	union bpf_attr request;
	memset(&request, 0, sizeof(request));
	request.map_type = BPF_MAP_TYPE_PROG_ARRAY;
	request.key_size = request.value_size = sizeof(uint32_t);
	request.max_entries = 1;
	return (int)syscall(SYS_bpf, BPF_MAP_CREATE, &request, sizeof(request));
}

struct stint_error *python_tracer_new(struct python_tracer **out)
{
	OWNED(python_tracer) tracer = calloc(1, sizeof(*tracer));
	TRY_ALLOC(tracer);
	tracer->slot = make_slot();
	tracer->relay = tracer->slot < 0 ? -1 : make_relay(tracer->slot);
	if (tracer->relay < 0)
		return error_system(errno, "cannot use BPF");
	*out = TAKE(tracer);
	return NULL;
}

void python_tracer_free(struct python_tracer *tracer)
{
	for (size_t i = 0; i < COUNT_OF(tracer->links); i++)
		bpf_link__destroy(tracer->links[i]);
	auto_close(&tracer->relay);
	auto_close(&tracer->slot);
	bpf_object__close(tracer->object);
	FOR_EACH(ring, &tracer->rings)
		output_ring_close(ring);
	VECTOR_RELEASE(&tracer->rings);
	free(tracer);
}

static int map_fd(const struct python_tracer *tracer, const char *name)
{
	return bpf_object__find_map_fd_by_name(tracer->object, name);
}

static struct stint_error *open_rings(struct python_tracer *tracer, const struct cpu_list *cpus,
				      const struct perf_event_attr *model)
{
	size_t bytes = MOST_RING_BYTES;
	while (bytes > LEAST_RING_BYTES && bytes * cpus->count > MOST_BYTES_IN_RINGS)
		bytes /= 2;
	const struct perf_event_attr attr = { .sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_RAW,
					      .use_clockid = model->use_clockid,
					      .clockid = model->clockid };
	TRY(reserve_descriptors(cpus->count));
	FOR_EACH(cpu, cpus)
		TRY(output_ring_open(attr, *cpu, bytes, map_fd(tracer, "messages"), VECTOR_ADD(&tracer->rings)));
	return NULL;
}

struct stint_error *python_tracer_load(struct python_tracer *tracer, const struct target *target,
				       const struct perf_event_attr *model, bool waits, int calls)
{
	static const char *const hooks[COUNT_OF(tracer->links)] = { "on_switch", "on_waking" };
	libbpf_set_print(NULL);
	struct bpf_object *object = packed_object_open(probe_object, sizeof(probe_object), "stint_python");
	if (!object)
		return error_system(errno, "cannot read the BPF program for Python");
	tracer->object = object;
	for (size_t i = 0; i < COUNT_OF(hooks); i++)
		bpf_program__set_autoload(bpf_object__find_program_by_name(object, hooks[i]), waits);
	struct bpf_program *on_call = bpf_object__find_program_by_name(object, "on_call");
	bpf_program__set_autoload(on_call, calls >= 0);
	int failure = bpf_object__load(object);
	if (failure)
		return error_system(-failure, "cannot load the BPF program for Python");
	TRY(open_rings(tracer, &target->online, model));
	const struct python_settings settings = { own_pid_namespace(), target_is_attached(target) };
	if (bpf_map_update_elem(map_fd(tracer, "settings"), &(uint32_t){ 0 }, &settings, BPF_ANY) ||
	    !map_put(tracer->slot, 0, bpf_program__fd(bpf_object__find_program_by_name(object, "on_sample"))) ||
	    (calls >= 0 && !map_put(calls, 0, bpf_program__fd(on_call))))
		return error_system(errno, "cannot start the BPF program for Python");
	for (size_t i = 0; waits && i < COUNT_OF(hooks); i++) {
		struct bpf_link *link = bpf_program__attach(bpf_object__find_program_by_name(object, hooks[i]));
		if (libbpf_get_error(link))
			return error_system(errno, "cannot attach the BPF program for Python");
		tracer->links[i] = link;
	}
	return NULL;
}

/// False too in the middle of an exec.
static bool read_program(pid_t pid, struct python_program *program)
{
	SCOPED(text) buffer = { 0 };
	char *line = setting_text(&buffer, "/proc/%d/stat", pid), *at = line ? strrchr(line, ')') : NULL;
	for (int field = 0; at && field <= FIELDS_BEFORE_CODE; field++)
		at = strchr(at + 1, ' ');
	if (!at)
		return false;
	program->code_start = strtoull(at, &at, 10);
	program->code_end = strtoull(at, &at, 10);
	program->stack_start = strtoull(at, &at, 10);
	return program->code_end && program->stack_start;
}

bool python_tracer_add(const struct python_tracer *tracer, pid_t pid, const struct python_process *process)
{
	struct python_program program;
	return read_program(pid, &program) && map_put(map_fd(tracer, "recorded"), pid, 0) &&
	       !bpf_map_update_elem(map_fd(tracer, "processes"), &program, process, BPF_ANY);
}
#endif

void python_tracer_relay(const struct python_tracer *tracer, const struct counters *counters)
{
	FOR_EACH(counter, counters) {
		const struct perf_event_attr *attr = &counter->event->attr;
		if (has_stack_copies(attr) && attr->type != PERF_TYPE_TRACEPOINT)
			FOR_EACH(descriptor, &counter->descriptors)
				ioctl(descriptor->fd, PERF_EVENT_IOC_SET_BPF, tracer->relay);
	}
}
