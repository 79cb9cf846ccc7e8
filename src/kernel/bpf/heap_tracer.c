#include "kernel/bpf/heap_tracer.h"

#include "kernel/bpf/maps.h"
#include "kernel/bpf/wait_probe_config.h"
#include "kernel/open_errors.h"

#include <errno.h>
#include <sys/ioctl.h>

#define CURE_BY_COMMAND "Or start the program with `stint record --heap -- COMMAND`, which anyone may."

enum {
	MOST_RING_BYTES = 16 << 20,
	LEAST_RING_BYTES = 1 << 20,
	MOST_BYTES_IN_RINGS = 128 << 20,
};

#ifdef WITHOUT_BPF
static struct stint_error *load(struct heap_tracer *tracer)
{
	return error_cure(error_new(STINT_ERROR_UNSUPPORTED, "this stint was built without BPF: " WITHOUT_BPF),
			  "Start the program with `stint record --heap -- COMMAND`.");
}

static int map_fd(const struct heap_tracer *tracer, const char *name)
{
	return -1;
}

static void unload(struct heap_tracer *tracer)
{
}
#else
#include "kernel/bpf/packed_object.h"

static const unsigned char probe_object[] = {
#include "kernel/bpf/heap_probe_object.h"
};

static struct stint_error *load(struct heap_tracer *tracer)
{
	libbpf_set_print(NULL);
	struct bpf_object *object = packed_object_open(probe_object, sizeof(probe_object), "stint");
	if (!object)
		return error_system(errno, "cannot read the BPF program");
	tracer->object = object;
	struct bpf_program *on_entry = bpf_object__find_program_by_name(object, "on_entry");
	struct bpf_program *on_return = bpf_object__find_program_by_name(object, "on_return");
	bpf_program__set_expected_attach_type(on_entry, uprobe_attach_type());
	bpf_program__set_expected_attach_type(on_return, uprobe_attach_type());
	int failure = bpf_object__load(object);
	if (failure)
		return error_cure(error_system(-failure, "cannot probe the heap of a running process"),
				  "It needs %s. " CURE_BY_COMMAND,
				  failure == -EPERM || failure == -EACCES ? "root" : "Linux 6.1 or later");
	tracer->on_entry = bpf_program__fd(on_entry);
	tracer->on_return = bpf_program__fd(on_return);
	return NULL;
}

static int map_fd(const struct heap_tracer *tracer, const char *name)
{
	return bpf_object__find_map_fd_by_name(tracer->object, name);
}

static void unload(struct heap_tracer *tracer)
{
	bpf_object__close(tracer->object);
}
#endif

static struct stint_error *open_ring(struct heap_tracer *tracer, struct perf_event_attr attr, int cpu, size_t bytes,
				     const char *map, uint64_t *id)
{
	attr.watermark = 1;
	attr.wakeup_watermark = bytes / 8;
	TRY_ALLOC(id);
	TRY(output_ring_open(attr, cpu, bytes, map_fd(tracer, map), VECTOR_ADD(&tracer->rings)));
	if (ioctl(*VECTOR_LAST(&tracer->rings)->fds.items, PERF_EVENT_IOC_ID, id))
		return error_system(errno, "cannot get the id of the BPF program's output");
	return NULL;
}

struct stint_error *heap_tracer_new(const struct cpu_list *cpus, const struct perf_event_attr *copy_attr,
				    const struct perf_event_attr *message_attr, struct heap_tracer **out)
{
	OWNED(heap_tracer) tracer = calloc(1, sizeof(*tracer));
	TRY_ALLOC(tracer);
	TRY(load(tracer));
	if (!(tracer->shared = map_share(map_fd(tracer, "shared"), sizeof(*tracer->shared))))
		return error_system(errno, "cannot share memory with the BPF program");
	size_t bytes = MOST_RING_BYTES;
	while (bytes > LEAST_RING_BYTES && bytes * cpus->count > MOST_BYTES_IN_RINGS)
		bytes /= 2;
	TRY(reserve_descriptors(2 * cpus->count));
	FOR_EACH(cpu, cpus) {
		TRY(open_ring(tracer, *copy_attr, *cpu, bytes, "copies", VECTOR_ADD(&tracer->copy_ids)));
		TRY(open_ring(tracer, *message_attr, *cpu, bytes / 4, "messages", VECTOR_ADD(&tracer->message_ids)));
	}
	*out = TAKE(tracer);
	return NULL;
}

void heap_tracer_free(struct heap_tracer *tracer)
{
	probe_links_release(&tracer->links);
	unload(tracer);
	map_unshare(tracer->shared, sizeof(*tracer->shared));
	FOR_EACH(ring, &tracer->rings)
		output_ring_close(ring);
	VECTOR_RELEASE(&tracer->rings);
	VECTOR_RELEASE(&tracer->copy_ids);
	VECTOR_RELEASE(&tracer->message_ids);
	free(tracer);
}
