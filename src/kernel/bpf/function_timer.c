#include "kernel/bpf/function_timer.h"

#include "base/clock.h"
#include "base/descriptor_path.h"
#include "base/file.h"
#include "kernel/bpf/wait_probe_config.h"
#include "kernel/tasks.h"

#include <errno.h>
#include <sys/mman.h>

#ifdef WITHOUT_BPF
static struct stint_error *refuse(void)
{
	return error_cure(error_new(STINT_ERROR_UNSUPPORTED, "this stint was built without BPF: " WITHOUT_BPF),
			  "`stint profile` shows where all calls together spend their time.");
}

struct stint_error *function_timer_new(struct function_timer **out)
{
	return refuse();
}

void function_timer_free(struct function_timer *timer)
{
}

struct stint_error *function_timer_attach(struct function_timer *timer, const struct uprobe_set *sites, pid_t pid,
					  struct probe_links *links)
{
	return refuse();
}

struct stint_error *function_timer_attach_kernel(struct function_timer *timer, const char *name, uint32_t number)
{
	return refuse();
}

struct stint_error *function_timer_follow(struct function_timer *timer, pid_t pid)
{
	return refuse();
}

struct stint_error *function_timer_switch(struct function_timer *timer, bool on)
{
	return refuse();
}

struct stint_error *function_timer_take(struct function_timer *timer, const struct function_messages **out)
{
	return refuse();
}

struct stint_error *function_timer_count(struct function_timer *timer, uint32_t number, struct function_counts *sum)
{
	return refuse();
}

struct stint_error *function_timer_measure(struct function_timer *timer, bool is_stepped, uint64_t *hit_ns)
{
	return refuse();
}
#else
#include "kernel/bpf/packed_object.h"
#include <bpf/bpf.h>

enum {
	TRIAL_ROUNDS = 8,
	TRIAL_CALLS = 100,
};

static const unsigned char probe_object[] = {
#include "kernel/bpf/function_probe_object.h"
};

struct function_timer {
	/// The first has the maps and the program for user code. Each of the others is for one function of the kernel.
	VECTOR(struct bpf_object *) objects;
	VECTOR(struct bpf_link *) links;
	struct ring_buffer *ring;
	struct function_messages messages;
};

static struct stint_error *explain(int number, const char *action)
{
	return error_cure(error_system(number, "cannot %s the BPF program that times calls", action),
			  number == EPERM ? "It needs root: run it with sudo. `stint profile` needs no privilege."
					  : "It needs Linux 5.17 or later, with BTF.");
}

static int map_fd(const struct function_timer *timer, const char *name)
{
	return bpf_object__find_map_fd_by_name(*timer->objects.items, name);
}

static struct bpf_program *latest_program(const struct function_timer *timer, const char *name)
{
	return bpf_object__find_program_by_name(*VECTOR_LAST(&timer->objects), name);
}

/// Adds an object of which no program is to be loaded yet.
static struct stint_error *open_object(struct function_timer *timer, struct function_settings settings)
{
	TRY_ALLOC(VECTOR_RESERVE(&timer->objects, 1));
	struct bpf_object *object = packed_object_open(probe_object, sizeof(probe_object), "stint");
	if (!object)
		return explain(errno, "read");
	timer->objects.items[timer->objects.count++] = object;
	settings.namespace = own_pid_namespace();
	struct bpf_map *map;
	bpf_object__for_each_map(map, object)
	{
		int failure = bpf_map__is_internal(map)	 ? bpf_map__set_initial_value(map, &settings, sizeof(settings))
			      : timer->objects.count > 1 ? bpf_map__reuse_fd(map, map_fd(timer, bpf_map__name(map)))
							 : 0;
		if (failure)
			return explain(-failure, "prepare");
	}
	struct bpf_program *program;
	bpf_object__for_each_program(program, object) bpf_program__set_autoload(program, false);
	return NULL;
}

static int keep_message(void *context, void *message, size_t size)
{
	struct function_messages *messages = context;
	return VECTOR_PUSH(messages, *(struct function_message *)message) ? 0 : -ENOMEM;
}

struct stint_error *function_timer_new(struct function_timer **out)
{
	libbpf_set_print(NULL);
	OWNED(function_timer) timer = calloc(1, sizeof(*timer));
	TRY_ALLOC(timer);
	TRY(open_object(timer, (struct function_settings){ 0 }));
	bpf_program__set_autoload(latest_program(timer, "on_site"), true);
	bpf_program__set_expected_attach_type(latest_program(timer, "on_site"), uprobe_attach_type());
	int failure = bpf_object__load(*timer->objects.items);
	if (failure)
		return explain(-failure, "load");
	struct ring_buffer *ring = ring_buffer__new(map_fd(timer, "messages"), keep_message, &timer->messages, NULL);
	if (libbpf_get_error(ring))
		return explain(errno, "listen to");
	timer->ring = ring;
	*out = TAKE(timer);
	return NULL;
}

void function_timer_free(struct function_timer *timer)
{
	FOR_EACH(link, &timer->links)
		bpf_link__destroy(*link);
	ring_buffer__free(timer->ring);
	FOR_EACH(object, &timer->objects)
		bpf_object__close(*object);
	VECTOR_RELEASE(&timer->links);
	VECTOR_RELEASE(&timer->objects);
	VECTOR_RELEASE(&timer->messages);
	free(timer);
}

struct stint_error *function_timer_attach(struct function_timer *timer, const struct uprobe_set *sites, pid_t pid,
					  struct probe_links *links)
{
	const struct bpf_program *program = bpf_object__find_program_by_name(*timer->objects.items, "on_site");
	return uprobes_attach(sites, pid, bpf_program__fd(program), links);
}

static struct stint_error *explain_kernel(int number, const char *name)
{
	return error_cure(error_system(number, "cannot time the kernel's %s", name),
			  "It takes a kernel with function tracing, and a function that its BTF describes and that is "
			  "not marked notrace. Try one that it calls, or its caller.");
}

/// A kretprobe would miss calls whenever a few threads of any process slept in the function. These programs miss none.
struct stint_error *function_timer_attach_kernel(struct function_timer *timer, const char *name, uint32_t number)
{
	// Returns are seen before entries are.
	static const char *const programs[] = { "on_return", "on_entry", "on_fork" };
	size_t count = COUNT_OF(programs) - (timer->objects.count > 1);
	TRY(open_object(timer, (struct function_settings){ .kernel_function = number }));
	TRY_ALLOC(VECTOR_RESERVE(&timer->links, count));
	for (size_t i = 0; i < count; i++)
		bpf_program__set_autoload(latest_program(timer, programs[i]), true);
	int failure = bpf_program__set_attach_target(latest_program(timer, "on_return"), 0, name)
			      ?: bpf_program__set_attach_target(latest_program(timer, "on_entry"), 0, name)
				 ?: bpf_object__load(*VECTOR_LAST(&timer->objects));
	if (failure)
		return explain_kernel(failure == -ESRCH ? ENOENT : -failure, name);
	for (size_t i = 0; i < count; i++) {
		struct bpf_link *link = bpf_program__attach(latest_program(timer, programs[i]));
		if (libbpf_get_error(link))
			return explain_kernel(errno, name);
		timer->links.items[timer->links.count++] = link;
	}
	return NULL;
}

static struct stint_error *put(struct function_timer *timer, const char *map, int32_t key, uint32_t value)
{
	return bpf_map_update_elem(map_fd(timer, map), &key, &value, BPF_ANY) ? explain(errno, "instruct") : NULL;
}

struct stint_error *function_timer_follow(struct function_timer *timer, pid_t pid)
{
	return put(timer, "processes", pid, 0);
}

struct stint_error *function_timer_switch(struct function_timer *timer, bool on)
{
	return put(timer, "is_on", 0, on);
}

struct stint_error *function_timer_take(struct function_timer *timer, const struct function_messages **out)
{
	timer->messages.count = 0;
	TRY_ALLOC(ring_buffer__consume(timer->ring) >= 0);
	*out = &timer->messages;
	return NULL;
}

struct stint_error *function_timer_count(struct function_timer *timer, uint32_t number, struct function_counts *sum)
{
	int cpus = libbpf_num_possible_cpus();
	AUTO_FREE struct function_counts *each = calloc(MAX(cpus, 1), sizeof(*each));
	TRY_ALLOC(each);
	if (cpus < 0 || bpf_map_lookup_elem(map_fd(timer, "counts"), &number, each))
		return explain(errno, "get the counts of");
	*sum = (struct function_counts){ 0 };
	for (const struct function_counts *counts = each; counts < each + cpus; counts++) {
		sum->entered += counts->entered;
		sum->returned += counts->returned;
		sum->lost += counts->lost;
		sum->hits[0] += counts->hits[0];
		sum->hits[1] += counts->hits[1];
		sum->spent_ns += counts->spent_ns;
	}
	return NULL;
}

static uint64_t least_time_of_round(void (*function)(void))
{
	uint64_t least = UINT64_MAX;
	for (size_t round = 0; round < TRIAL_ROUNDS; round++) {
		uint64_t start = monotonic_ns();
		for (size_t i = 0; i < TRIAL_CALLS; i++)
			function();
		uint64_t took = monotonic_ns() - start;
		least = MIN(least, took);
	}
	return least;
}

struct stint_error *function_timer_measure(struct function_timer *timer, bool is_stepped, uint64_t *hit_ns)
{
	// A jump to the next instruction, which the kernel emulates, and a return, which it steps.
	static const uint8_t function[] = { 0xeb, 0, 0xc3 };
	const uint64_t offset = is_stepped ? sizeof(function) - 1 : 0;
	const union site_cookie cookie = { .function = TRIAL_FUNCTION, SITE_ENTERS | SITE_RETURNS };
	AUTO_CLOSE int file = memfd_create("stint-trial", MFD_CLOEXEC);
	if (file < 0)
		return error_system(errno, "cannot make a function to try the probes on");
	TRY(file_write(file, function, sizeof(function), "a file in memory"));
	const struct descriptor_path path = descriptor_path(file);
	const struct uprobe_set site = { path.text, &offset, &(uint64_t){ cookie.word }, 1 };
	SCOPED(probe_links) links = { 0 };
	TRY(function_timer_attach(timer, &site, getpid(), &links));
	void *code = mmap(NULL, sizeof(function), PROT_READ | PROT_EXEC, MAP_PRIVATE, file, 0);
	if (code == MAP_FAILED)
		return error_system(errno, "cannot map a function to try the probes on");
	*hit_ns = least_time_of_round((void (*)(void))code) / TRIAL_CALLS;
	munmap(code, sizeof(function));
	return NULL;
}
#endif
