#include "rewrite/guest_merge.h"

#include "event/describe.h"
#include "machine/catalogue.h"
#include "perfdata/encode.h"
#include "perfdata/id_index.h"
#include "perfdata/ownership.h"
#include "rewrite/guest_clock.h"
#include "rewrite/host_survey.h"

#include <inttypes.h>

enum {
	TOLERATED_PERCENT = 1
};

#define OFFSET_CURE                                                                                              \
	"Add the guest's TSC offset, from /sys/kernel/debug/kvm/%d-*/vcpu0/tsc-offset, to --guest-data. A host " \
	"that is recorded as root with `stint kvm record` stores it."

/// One of a guest's ids, and what it becomes.
struct moved_id {
	uint64_t key;
	struct indexed_id new;
	/// Among the copier's.
	uint32_t event;
};

/// The merge of one guest.
struct merger {
	struct guest_merge *merge;
	struct copier *copier;
	struct additions *additions;
	struct host_survey *survey;
	const struct guest_request *request;
	const struct hypervisor *hypervisor;

	struct reader *reader;
	const struct recording *guest;
	SET(struct moved_id) ids;
	struct cycle_clock cycles;
	struct guest_clock clock;
	bool begun;
	/// On the host's clock.
	uint64_t first_time, last_time;
	uint64_t switches, samples;
};

static void merger_release(struct merger *merger)
{
	reader_free(merger->reader);
	SET_RELEASE(&merger->ids);
}

/// ID_FIELDS are the sample fields of which one must be there.
static struct stint_error *require_fields(const struct recording *recording, uint64_t id_fields)
{
	FOR_EACH(event, &recording->events) {
		uint64_t fields = event->attr.sample_id_all ? event->attr.sample_type : 0;
		if (!(fields & id_fields) || !recording->ids.count)
			return error_cure(error_new(STINT_ERROR_USAGE, "the records in %s have no sample ids%s",
						    recording->path,
						    fields & PERF_SAMPLE_ID ? " in a fixed place" : ""),
					  "Record with --sample-identifier.");
		if (!(fields & PERF_SAMPLE_TIME) || !(fields & PERF_SAMPLE_TID))
			return error_cure(error_new(STINT_ERROR_USAGE, "the records in %s lack times or threads",
						    recording->path),
					  "Record with -T.");
	}
	return NULL;
}

static struct stint_error *require_hypervisor(const struct hypervisor *hypervisor, const char *path)
{
	if (hypervisor->is_merged)
		return error_cure(
			error_new(STINT_ERROR_USAGE, "%s has the guest in process %d already", path, hypervisor->key),
			"Merge into the host's own recording.");
	if (!hypervisor->is_seen)
		return error_cure(
			error_new(STINT_ERROR_USAGE, "%s names no thread of process %d", path, hypervisor->key),
			"Give --guest-data the hypervisor's pid on the host, and record that with -p or -a.");
	if (!hypervisor->vcpus.count)
		return error_cure(error_new(STINT_ERROR_USAGE,
					    "%s has no VCPU thread names, such as 'CPU 0/KVM', in process %d", path,
					    hypervisor->key),
				  "Start QEMU with -name NAME,debug-threads=on.");
	return NULL;
}

static void see_index(struct merger *merger, const uint8_t *record)
{
	struct id_index index = id_index_of(record);
	for (size_t i = 0; i < index.count; i++) {
		struct indexed_id old = id_index_at(&index, i);
		struct moved_id *id = SET_FIND(&merger->ids, old.id);
		if (id && !merger->begun)
			id->new.vcpu = old.cpu;
	}
}

static struct stint_error *seat_id(struct merger *merger, struct moved_id *id)
{
	const char *host = merger->copier->recording->path;
	int64_t number = id->new.vcpu;
	if (number < 0 || number > INT32_MAX)
		return error_cure(error_new(STINT_ERROR_USAGE, "%s does not say which CPU each of its sample ids is on",
					    merger->guest->path),
				  "Record the guest with -a and --sample-identifier.");
	const struct vcpu_thread *thread = SET_FIND(&merger->hypervisor->vcpus, (int32_t)number);
	if (!thread)
		return error_cure(
			error_new(STINT_ERROR_USAGE,
				  "%s has CPU %" PRId64 ", but %s names no thread of process %d for that VCPU",
				  merger->guest->path, number, host, merger->request->pid),
			"Check the pid in --guest-data, and record all the hypervisor's threads, with -p or -a.");
	if (thread->rival)
		return error_new(STINT_ERROR_USAGE, "in %s, both thread %d and thread %d are named as VCPU %" PRId64,
				 host, thread->tid, thread->rival, number);
	if (merger->survey->highest_id == UINT64_MAX)
		return error_new(STINT_ERROR_LIMIT, "%s leaves no sample id free", host);
	id->new = (struct indexed_id){ ++merger->survey->highest_id, 0, -1, thread->tid, merger->request->pid, number };
	return NULL;
}

/// No sample comes along, so all that describes samples goes, or readers would prepare for it.
static struct perf_event_attr attr_on_host(struct perf_event_attr attr, const struct perf_event_attr *host)
{
	// The host has neither the guest's tracepoints nor its PMUs.
	if (attr.type == PERF_TYPE_TRACEPOINT || attr.type >= PERF_TYPE_MAX) {
		attr.type = PERF_TYPE_SOFTWARE;
		attr.config = PERF_COUNT_SW_DUMMY;
	}
	attr.sample_type = (attr.sample_type & (PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD)) |
			   (host->sample_type & PERF_SAMPLE_CPU) | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
			   PERF_SAMPLE_IDENTIFIER;
	attr.branch_sample_type = attr.sample_regs_user = attr.sample_regs_intr = 0;
	attr.sample_stack_user = attr.aux_sample_size = 0;
	attr.exclude_host = 1;
	attr.exclude_guest = 0;
	attr.use_clockid = host->use_clockid;
	attr.clockid = host->clockid;
	return attr;
}

static struct stint_error *add_event(struct merger *merger, const struct recorded_event *event)
{
	struct arena *arena = &merger->merge->arena;
	struct perf_event_attr attr = attr_on_host(event->attr, &merger->copier->recording->events.items->attr);
	SCOPED(text) name = { 0 };
	event_attr_name(&attr, &name);
	uint64_t *ids = arena_zeroed(arena, event->ids.count + 1, sizeof(*ids));
	struct written_event added = { arena_copy(arena, &attr, sizeof(attr)), sizeof(attr),
				       arena_string(arena, text_string(&name), name.count), ids, event->ids.count };
	TRY_ALLOC(added.attr && added.name && ids && VECTOR_PUSH(&merger->copier->events, added));
	for (size_t i = 0; i < event->ids.count; i++) {
		struct moved_id *id = SET_FIND(&merger->ids, event->ids.items[i]);
		TRY(seat_id(merger, id));
		id->event = merger->copier->events.count - 1;
		ids[i] = id->new.id;
	}
	return NULL;
}

/// Call it once the guest's index and clock have been read, which come before its records.
static struct stint_error *begin(struct merger *merger)
{
	merger->begun = true;
	FOR_EACH(event, &merger->guest->events)
		TRY(add_event(merger, event));
	TRY(guest_clock_choose(merger->request, &merger->hypervisor->cycles,
			       (struct recorded_clock){ merger->copier->recording, merger->survey->clock },
			       (struct recorded_clock){ merger->guest, merger->cycles }, &merger->clock));
	AUTO_VECTOR VECTOR(struct indexed_id) index = { 0 };
	FOR_EACH(id, &merger->ids)
		TRY_ALLOC(VECTOR_PUSH(&index, id->new));
	size_t start = merger->additions->bytes.count;
	encode_id_index_with_tail(&merger->additions->bytes, index.items, index.count);
	return additions_list(merger->additions, start, 0);
}

static uint16_t mode_on_host(uint16_t mode)
{
	return mode == PERF_RECORD_MISC_USER ? PERF_RECORD_MISC_GUEST_USER : PERF_RECORD_MISC_GUEST_KERNEL;
}

static struct stint_error *add_record(struct merger *merger, const struct record *record)
{
	const struct recorded_event *event = &merger->guest->events.items[record->event];
	struct cursor body = record_body(record->bytes);
	if (cursor_left(&body) < event->layout.trailer.size)
		return NULL;
	struct record_trailer old = record_trailer(event, record->bytes);
	// The records that a recorder makes up have the id 0.
	const struct moved_id *id = SET_FIND(&merger->ids, old.id);
	id = id ? id : merger->ids.items;
	uint64_t time = guest_clock_to_host(&merger->clock, old.time);
	if (time) {
		merger->first_time = merger->first_time ? MIN(merger->first_time, time) : time;
		merger->last_time = MAX(merger->last_time, time);
	}
	merger->switches += is_switch(record->type);

	struct text *out = &merger->additions->bytes;
	uint16_t mode = record_mode(record->bytes);
	size_t start = encode_record_begin(out, record->type, (record_misc(record->bytes) - mode) | mode_on_host(mode));
	body.end -= event->layout.trailer.size;
	if ((record->type == PERF_RECORD_FORK || record->type == PERF_RECORD_EXIT) &&
	    cursor_left(&body) >= sizeof(struct task_record) + sizeof(time)) {
		text_bytes(out, cursor_take(&body, 1, sizeof(struct task_record)), sizeof(struct task_record));
		encode_u64(out, guest_clock_to_host(&merger->clock, cursor_u64(&body)));
	}
	text_bytes(out, body.at, cursor_left(&body));
	text_repeat(out, '\0', (ptrdiff_t)(-cursor_left(&body) % sizeof(uint64_t)));
	uint32_t cpu = hypervisor_cpu_at(merger->hypervisor, (int32_t)id->new.tid, time);
	encode_trailer(out, merger->copier->events.items[id->event].attr,
		       (struct trailer_values){ old.pid, old.tid, cpu, time, id->new.id });
	encode_record_end(out, start);
	return additions_list(merger->additions, start, time);
}

static bool comes_along(const struct record *record)
{
	const uint64_t types = BIT(PERF_RECORD_MMAP) | BIT(PERF_RECORD_MMAP2) | BIT(PERF_RECORD_COMM) |
			       BIT(PERF_RECORD_FORK) | BIT(PERF_RECORD_EXIT) | BIT(PERF_RECORD_LOST) |
			       BIT(PERF_RECORD_SWITCH) | BIT(PERF_RECORD_SWITCH_CPU_WIDE) | BIT(PERF_RECORD_KSYMBOL) |
			       BIT(PERF_RECORD_TEXT_POKE);
	// A guest's own guests have no place in the index.
	return record->type < RECORD_FIRST_TOOL_TYPE && types & BIT(record->type) &&
	       !is_guest_mode(record_mode(record->bytes));
}

static struct stint_error *read_records(struct merger *merger)
{
	for (size_t events = merger->guest->events.count;;) {
		struct record record;
		TRY(reader_next(merger->reader, &record));
		TRY(require_no_new_events(merger->guest, events));
		if (!record.bytes)
			return merger->begun ? NULL : begin(merger);
		merger->samples += record.type == PERF_RECORD_SAMPLE;
		if (record.type == RECORD_ID_INDEX) {
			see_index(merger, record.bytes);
		} else if (record.type == RECORD_TIME_CONV) {
			decode_cycle_clock(record.bytes, &merger->cycles);
		} else if (comes_along(&record)) {
			if (!merger->begun)
				TRY(begin(merger));
			TRY(add_record(merger, &record));
		}
		reader_release_before(merger->reader, record.block);
	}
}

static struct stint_error *add_build_ids(const struct merger *merger)
{
	int32_t pid = merger->request->pid;
	const char *kernel = arena_format(&merger->merge->arena, GUEST_KERNEL_PATH, pid);
	TRY_ALLOC(kernel);
	FOR_EACH(entry, &merger->guest->build_ids) {
		struct listed_build_id moved = { entry->id,
						 starts_with(entry->path, KERNEL_PATH) ? kernel : entry->path, pid,
						 mode_on_host(entry->mode) };
		if (!is_guest_mode(entry->mode))
			TRY(recording_list_build_id(merger->copier->recording, moved));
	}
	return NULL;
}

/// A wrong offset gives wrong names without any other sign.
static struct stint_error *check_times(const struct merger *merger)
{
	const struct host_survey *host = merger->survey;
	const char *path = merger->guest->path;
	const struct notes *notes = merger->guest->notes;
	uint64_t begins = MAX(merger->first_time, host->first_time), ends = MIN(merger->last_time, host->last_time);
	double gap =
		merger->first_time && host->first_time && begins > ends ? (double)(begins - ends) / NS_PER_SECOND : 0;
	if (merger->clock.is_guessed && gap > 1)
		return error_cure(
			error_new(STINT_ERROR_USAGE,
				  "there is no clock data on how far the cycle counter of %s is from the host's", path),
			OFFSET_CURE, merger->request->pid);
	if (merger->clock.is_guessed)
		note(notes, NOTE_WARNING, "the cycle counter of %s is taken to be the host's. " OFFSET_CURE, path,
		     merger->request->pid);
	else if (gap > 1)
		note(notes, NOTE_WARNING,
		     "%s misses the host's recording by %.1f seconds. Check its offset, and that both were recorded at "
		     "once.",
		     path, gap);
	return NULL;
}

/// Nothing tells what ran after the guest's recording, so each VCPU's task leaves then, and none comes.
static struct stint_error *end_tasks(struct merger *merger)
{
	// Its last record is of the recorder waking up, which then has yet to stop the events.
	uint64_t time = merger->last_time + NS_PER_MS;
	if (!merger->switches || merger->survey->last_time < time)
		return NULL;
	struct text *out = &merger->additions->bytes;
	size_t first = out->count;
	FOR_EACH(id, &merger->ids) {
		if (id->event != merger->ids.items->event)
			continue;
		size_t start = encode_record_begin(out, PERF_RECORD_SWITCH,
						   PERF_RECORD_MISC_GUEST_KERNEL | PERF_RECORD_MISC_SWITCH_OUT);
		uint32_t cpu = hypervisor_cpu_at(merger->hypervisor, (int32_t)id->new.tid, time);
		encode_trailer(out, merger->copier->events.items[id->event].attr,
			       (struct trailer_values){ 0, 0, cpu, time, id->new.id });
		encode_record_end(out, start);
	}
	return additions_list(merger->additions, first, time);
}

static struct stint_error *merge_one(struct merger *merger)
{
	const struct notes *notes = merger->copier->recording->notes;
	TRY(require_hypervisor(merger->hypervisor, merger->copier->recording->path));
	TRY(reader_open(&(struct reader_options){ merger->request->path, notes }, &merger->reader));
	merger->guest = reader_recording(merger->reader);
	TRY(check_opened_owner(merger->guest, merger->request->any_owner));
	TRY(require_fields(merger->guest, PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_ID));
	FOR_EACH(old, &merger->guest->ids) {
		struct moved_id *id = SET_ADD(&merger->ids, old->key);
		TRY_ALLOC(id);
		id->new.vcpu = -1;
	}
	TRY(read_records(merger));
	TRY(check_times(merger));
	TRY(end_tasks(merger));
	if (!merger->switches)
		note(notes, NOTE_WARNING,
		     "%s has no context switches, so only its kernel can be named. Record the guest with "
		     "--switch-events.",
		     merger->guest->path);
	if (merger->samples)
		note(notes, NOTE_INFO, "left out the %" PRIu64 " sample%s of %s itself, which would count twice",
		     merger->samples, plural(merger->samples), merger->guest->path);
	struct merged_guest *merged = SET_ADD(&merger->merge->guests, merger->request->pid);
	TRY_ALLOC(merged);
	merged->path = merger->request->path;
	merged->end = merger->switches ? merger->last_time : UINT64_MAX;
	return add_build_ids(merger);
}

struct stint_error *guest_merge_prepare(struct guest_merge *merge, const struct guest_request *requests, size_t count,
					const char *path, struct copier *copier, struct additions *additions)
{
	TRY(require_fields(copier->recording, PERF_SAMPLE_IDENTIFIER));
	SCOPED(host_survey) survey = { 0 };
	for (size_t i = 0; i < count; i++) {
		TRY_ALLOC(SET_ADD(&survey.hypervisors, requests[i].pid));
		if (survey.hypervisors.count == i)
			return error_new(STINT_ERROR_USAGE, "--guest-data names process %d twice", requests[i].pid);
	}
	TRY(host_survey_take(&survey, path));
	for (size_t i = 0; i < count; i++) {
		SCOPED(merger) merger = {
			merge, copier, additions, &survey, &requests[i], &survey.hypervisors.items[i]
		};
		TRY(merge_one(&merger));
	}
	return NULL;
}

void guest_merge_see_sample(struct guest_merge *merge, const struct recording *host, const struct record *sample)
{
	if (!merge->guests.count || !is_guest_mode(record_mode(sample->bytes)))
		return;
	int32_t pid = (int32_t)load_u32(sample->bytes + host->events.items[sample->event].layout.tid);
	struct merged_guest *guest = SET_FIND(&merge->guests, pid);
	if (guest) {
		guest->samples++;
		guest->late_samples += sample->time > guest->end;
	}
}

void guest_merge_note(const struct guest_merge *merge, const struct notes *notes)
{
	FOR_EACH(guest, &merge->guests) {
		if (!guest->samples)
			note(notes, NOTE_WARNING,
			     "the host has no sample in the guest in process %d. Record it with `stint kvm record`, or "
			     "an event that ends in :HG.",
			     guest->key);
		else if (guest->late_samples * 100 > guest->samples * TOLERATED_PERCENT)
			note(notes, NOTE_WARNING,
			     "%" PRIu64 " of the guest's %" PRIu64 " samples are later than %s, and belong to no known "
			     "task. Read with --time ,%" PRIu64 ".%09" PRIu64 " to leave them out.",
			     guest->late_samples, guest->samples, guest->path, (uint64_t)(guest->end / NS_PER_SECOND),
			     (uint64_t)(guest->end % NS_PER_SECOND));
	}
}

void guest_merge_release(struct guest_merge *merge)
{
	SET_RELEASE(&merge->guests);
	arena_release(&merge->arena);
}
