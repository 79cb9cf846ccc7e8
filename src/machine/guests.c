#include "machine/guests.h"

#include "base/bisect.h"
#include "binary/find/guest_files.h"
#include "perfdata/id_index.h"

#include <ctype.h>

enum {
	MOST_GUESTS = 4096
};

/// A guest's thread, on a VCPU from one moment on.
struct guest_occupant {
	moment_t since;
	int32_t pid, tid;
};

struct vcpu {
	int32_t key;
	VECTOR(struct guest_occupant) history;
};

struct guest {
	int32_t pid;
	struct timeline timeline;
	SET(struct vcpu) vcpus;
	/// Unless a record maps its kernel: what the user's files say of that. NULL until it has been sampled.
	struct space *assumed_kernel;
	/// When a record first mapped its kernel, or 0.
	moment_t kernel_since;
};

/// Whose an event's id, or a thread of the host, is.
struct seat {
	uint64_t key;
	struct guest *guest;
	int32_t vcpu;
};

struct guests {
	SET(struct known_guest {
		int32_t key;
		struct guest *guest;
	}) all;
	SET(struct seat) ids, threads;
};

static void guest_free(struct guest *guest)
{
	FOR_EACH(vcpu, &guest->vcpus)
		VECTOR_RELEASE(&vcpu->history);
	SET_RELEASE(&guest->vcpus);
	space_let_go(guest->assumed_kernel);
	timeline_release(&guest->timeline);
	free(guest);
}
DEFINE_OWNED(guest)

void guests_free(struct guests *guests)
{
	if (!guests)
		return;
	FOR_EACH(known, &guests->all)
		guest_free(known->guest);
	SET_RELEASE(&guests->all);
	SET_RELEASE(&guests->ids);
	SET_RELEASE(&guests->threads);
	free(guests);
}

/// 0 stands for the host, so a hypervisor that is hidden by a pid namespace counts as unknown.
static int32_t guest_of_process(int32_t pid)
{
	return pid ? pid : -1;
}

static struct guest *find_guest(const struct guests *guests, int32_t pid)
{
	const struct known_guest *known = guests ? SET_FIND(&guests->all, pid) : NULL;
	return known ? known->guest : NULL;
}

static struct stint_error *get_guest(struct timeline *host, int32_t pid, struct guest **out)
{
	if ((*out = find_guest(host->guests, pid)))
		return NULL;
	if (!host->guests)
		TRY_ALLOC(host->guests = calloc(1, sizeof(*host->guests)));
	if (host->guests->all.count == MOST_GUESTS)
		return error_new(STINT_ERROR_LIMIT, "%s has more than the limit of %d virtual machines",
				 host->catalogue.recording->path, MOST_GUESTS);
	OWNED(guest) guest = calloc(1, sizeof(*guest));
	TRY_ALLOC(guest);
	guest->pid = pid;
	TRY(timeline_init_guest(&guest->timeline, host, pid));
	struct known_guest *known = SET_ADD(&host->guests->all, pid);
	TRY_ALLOC(known);
	*out = known->guest = TAKE(guest);
	return NULL;
}

static struct stint_error *assume_mapping(struct guest *guest, struct binary_identity identity, uint64_t length)
{
	identity.guest = guest->pid;
	struct mapping mapping = { binaries_get(guest->timeline.catalogue.binaries, &identity),
				   .start = identity.start };
	TRY_ALLOC(mapping.binary);
	return space_map(guest->assumed_kernel, length, mapping);
}

static struct stint_error *assume_module(void *guest, const struct guest_module *module)
{
	uint64_t end = module->start + MIN(module->length, UINT64_MAX - module->start);
	return assume_mapping(
		guest, (struct binary_identity){ BINARY_MODULE, module->name, .start = module->start, .end = end },
		module->length);
}

struct stint_error *guests_meet(struct timeline *host, int32_t pid)
{
	struct guest *guest;
	TRY(get_guest(host, guest_of_process(pid), &guest));
	if (guest->assumed_kernel)
		return NULL;
	TRY_ALLOC(guest->assumed_kernel = space_new(NULL, ++host->spaces_made, 0));
	struct catalogue *catalogue = &guest->timeline.catalogue;
	// As in perf, a kernel that is not told apart by its own records or its own folder has no pid in its name.
	bool is_mounted = binaries_guest_is_mounted(catalogue->binaries, guest->pid);
	TRY(assume_mapping(guest,
			   (struct binary_identity){ BINARY_KERNEL,
						     is_mounted ? catalogue->kernel_path : GUEST_KERNEL_PREFIX "]" },
			   UINT64_MAX));
	return binaries_guest_modules(catalogue->binaries, guest->pid, assume_module, guest);
}

static struct stint_error *apply_index(struct timeline *host, const uint8_t *record)
{
	struct id_index index = id_index_of(record);
	for (size_t i = 0; i < index.count; i++) {
		struct indexed_id id = id_index_at(&index, i);
		if (id.machine_pid <= 0 || id.machine_pid > INT32_MAX)
			continue;
		struct guest *guest;
		TRY(get_guest(host, (int32_t)id.machine_pid, &guest));
		struct seat *by_id = SET_ADD(&host->guests->ids, id.id);
		struct seat *by_thread = SET_ADD(&host->guests->threads, id.tid);
		TRY_ALLOC(by_id && by_thread);
		*by_id = (struct seat){ id.id, guest, (int32_t)id.vcpu };
		*by_thread = (struct seat){ id.tid, guest, (int32_t)id.vcpu };
	}
	return NULL;
}

/// Of the history: how many began by this moment.
static size_t count_begun(const struct vcpu *vcpu, moment_t moment)
{
	return BISECT(vcpu->history.count, at, vcpu->history.items[at].since <= moment);
}

static struct stint_error *apply_switch(const struct seat *seat, const uint8_t *record, struct record_trailer trailer)
{
	struct guest_occupant next = { seat->guest->timeline.now, trailer.pid, trailer.tid };
	if (record_misc(record) & PERF_RECORD_MISC_SWITCH_OUT) {
		// Only a record that watches the whole CPU says who comes next.
		struct cursor body = record_body(record);
		next.pid = (int32_t)cursor_u32(&body);
		next.tid = (int32_t)cursor_u32(&body);
		if (record_type(record) == PERF_RECORD_SWITCH || body.overrun)
			next.pid = next.tid = -1;
	}
	struct vcpu *vcpu = SET_ADD(&seat->guest->vcpus, seat->vcpu);
	TRY_ALLOC(vcpu && VECTOR_PUSH(&vcpu->history, next));
	return NULL;
}

static struct record_trailer trailer_of(const struct recording *recording, const uint8_t *record)
{
	uint32_t event = recording_event_of_id(recording, record_trailer(recording->events.items, record).id);
	return record_trailer(&recording->events.items[event == NO_EVENT ? 0 : event], record);
}

struct stint_error *guests_apply(struct timeline *host, const uint8_t *record, uint64_t time)
{
	uint32_t type = record_type(record);
	if (type == RECORD_ID_INDEX)
		return apply_index(host, record);
	struct record_trailer trailer = trailer_of(host->catalogue.recording, record);
	const struct seat *seat = host->guests ? SET_FIND(&host->guests->ids, trailer.id) : NULL;
	struct guest *guest = seat ? seat->guest : NULL;
	// `perf kvm record` maps a guest's kernel under the pid of its hypervisor.
	struct mmap_record mmap;
	if (!guest && (type == PERF_RECORD_MMAP || type == PERF_RECORD_MMAP2) &&
	    record_mode(record) == PERF_RECORD_MISC_GUEST_KERNEL && decode_mmap(record, &mmap) && mmap.pid > 0)
		TRY(get_guest(host, mmap.pid, &guest));
	if (!guest)
		return NULL;
	guest->timeline.now = host->now;
	if (is_switch(type))
		return apply_switch(seat, record, trailer);
	TRY(timeline_change(&guest->timeline, record, time));
	if (guest->timeline.kernel_binary && !guest->kernel_since)
		guest->kernel_since = host->now;
	return NULL;
}

struct stint_error *guests_retire_threads(struct guests *guests, uint64_t time, moment_t now)
{
	FOR_EACH(known, &guests->all)
		TRY(tasks_retire(&known->guest->timeline.tasks, time, now));
	return NULL;
}

void guests_advance_horizon(struct guests *guests, uint64_t time)
{
	FOR_EACH(known, &guests->all) {
		timeline_advance_horizon(&known->guest->timeline, time);
		FOR_EACH(vcpu, &known->guest->vcpus) {
			if (vcpu->history.count > 1) {
				vcpu->history.items[0] = *VECTOR_LAST(&vcpu->history);
				vcpu->history.count = 1;
			}
		}
	}
}

static bool has_mapped_kernel(const struct guest *guest, moment_t moment)
{
	return guest && guest->kernel_since && guest->kernel_since <= moment;
}

static struct task task_in_guest(const struct seat *seat, int32_t pid, int32_t tid, moment_t moment)
{
	struct task task = tasks_find(&seat->guest->timeline.tasks, pid, tid, moment);
	task.machine_pid = seat->guest->pid;
	task.vcpu = seat->vcpu;
	task.has_mapped_kernel = has_mapped_kernel(seat->guest, moment);
	return task;
}

struct task guests_task(const struct timeline *host, uint64_t id, int32_t pid, int32_t tid, moment_t moment)
{
	const struct guests *guests = host->guests;
	const struct seat *seat = guests ? SET_FIND(&guests->ids, id) : NULL;
	if (seat)
		return task_in_guest(seat, pid, tid, moment);
	seat = guests && tid != -1 ? SET_FIND(&guests->threads, tid) : NULL;
	seat = seat && seat->guest->pid == pid ? seat : NULL;
	const struct vcpu *vcpu = seat ? SET_FIND(&seat->guest->vcpus, seat->vcpu) : NULL;
	size_t begun = vcpu ? count_begun(vcpu, moment) : 0;
	const struct guest_occupant *occupant = begun ? &vcpu->history.items[begun - 1] : NULL;
	if (occupant && occupant->tid != -1)
		return task_in_guest(seat, occupant->pid, occupant->tid, moment);
	const char *name = tasks_find(&host->tasks, pid, tid, moment).comm;
	return (struct task){ pid,
			      tid,
			      name,
			      .machine_pid = guest_of_process(pid),
			      .vcpu = seat ? seat->vcpu : vcpu_of_thread_name(name ? name : ""),
			      .has_mapped_kernel =
				      has_mapped_kernel(find_guest(guests, guest_of_process(pid)), moment) };
}

struct task timeline_guest_task(const struct timeline *host, const struct task *beside, int32_t pid, int32_t tid,
				moment_t moment)
{
	struct guest *guest = find_guest(host->guests, beside->machine_pid);
	return guest ? task_in_guest(&(struct seat){ .guest = guest, .vcpu = beside->vcpu }, pid, tid, moment)
		     : *beside;
}

const struct space *timeline_guest_space(const struct timeline *host, const struct task *task, uint16_t mode)
{
	if (mode == PERF_RECORD_MISC_GUEST_USER)
		return task->space;
	const struct guest *guest = find_guest(host->guests, task->machine_pid);
	if (!guest || mode != PERF_RECORD_MISC_GUEST_KERNEL)
		return NULL;
	return task->has_mapped_kernel ? guest->timeline.kernel : guest->assumed_kernel;
}

int32_t vcpu_of_thread_name(const char *name)
{
	// QEMU, Firecracker, Cloud Hypervisor, crosvm and kvmtool.
	static const struct {
		char before[12], after[8];
	} customs[] = { { "CPU ", "/KVM" }, { "fc_vcpu " }, { "vcpu" }, { "crosvm_vcpu" }, { "kvm-vcpu-" } };
	for (size_t i = 0; i < COUNT_OF(customs); i++) {
		if (!starts_with(name, customs[i].before))
			continue;
		const char *digits = name + strlen(customs[i].before);
		char *rest;
		unsigned long number = strtoul(digits, &rest, 10);
		if (isdigit((unsigned char)*digits) && number <= INT32_MAX && !strcmp(rest, customs[i].after))
			return (int32_t)number;
	}
	return -1;
}
