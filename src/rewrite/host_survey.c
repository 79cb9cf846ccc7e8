#include "rewrite/host_survey.h"

#include "base/bisect.h"
#include "machine/guests.h"
#include "perfdata/id_index.h"
#include "perfdata/waits.h"

static struct stint_error *see_name(struct host_survey *survey, const uint8_t *record)
{
	struct comm_record comm;
	struct hypervisor *hypervisor = decode_comm(record, &comm) ? SET_FIND(&survey->hypervisors, comm.pid) : NULL;
	if (!hypervisor)
		return NULL;
	hypervisor->is_seen = true;
	int32_t number = vcpu_of_thread_name(comm.name);
	if (number < 0)
		return NULL;
	struct vcpu_thread *vcpu = SET_ADD(&hypervisor->vcpus, number);
	TRY_ALLOC(vcpu);
	*(vcpu->tid && vcpu->tid != comm.tid ? &vcpu->rival : &vcpu->tid) = comm.tid;
	return NULL;
}

static struct stint_error *see_switch(struct host_survey *survey, const struct recorded_event *event,
				      const uint8_t *record)
{
	struct record_trailer trailer = record_trailer(event, record);
	struct hypervisor *hypervisor = SET_FIND(&survey->hypervisors, trailer.pid);
	if (!hypervisor || trailer.cpu < 0 || record_misc(record) & PERF_RECORD_MISC_SWITCH_OUT)
		return NULL;
	struct host_thread *thread = SET_ADD(&hypervisor->threads, trailer.tid);
	TRY_ALLOC(thread && VECTOR_PUSH(&thread->arrivals, (struct arrival){ trailer.time, trailer.cpu }));
	return NULL;
}

static void see_index(struct host_survey *survey, const uint8_t *record)
{
	struct id_index index = id_index_of(record);
	for (size_t i = 0; i < index.count; i++) {
		struct indexed_id id = id_index_at(&index, i);
		survey->highest_id = MAX(survey->highest_id, id.id);
		struct hypervisor *hypervisor = SET_FIND(&survey->hypervisors, (int32_t)id.machine_pid);
		if (hypervisor)
			hypervisor->is_merged = true;
	}
}

static struct stint_error *see(struct host_survey *survey, const struct recording *recording,
			       const struct record *record)
{
	if (record->time && record->time < FIRST_FALSE_TIME) {
		survey->first_time = survey->first_time ? MIN(survey->first_time, record->time) : record->time;
		survey->last_time = MAX(survey->last_time, record->time);
	}
	if (record->event != NO_EVENT && is_guest_mode(record_mode(record->bytes)))
		return NULL;
	if (record->type == PERF_RECORD_COMM)
		return see_name(survey, record->bytes);
	if (is_switch(record->type))
		return see_switch(survey, &recording->events.items[record->event], record->bytes);
	if (record->type == RECORD_ID_INDEX)
		see_index(survey, record->bytes);
	if (record->type == RECORD_TIME_CONV)
		decode_cycle_clock(record->bytes, &survey->clock);
	struct guest_cycles cycles;
	if (decode_guest_cycles(record->bytes, &cycles)) {
		struct hypervisor *hypervisor = SET_FIND(&survey->hypervisors, (int32_t)cycles.machine_pid);
		if (hypervisor)
			hypervisor->cycles = cycles;
	}
	return NULL;
}

static int compare_arrivals(const void *a, const void *b, void *unused)
{
	return COMPARE(((const struct arrival *)a)->time, ((const struct arrival *)b)->time);
}

struct stint_error *host_survey_take(struct host_survey *survey, const char *path)
{
	OWNED(reader) reader = NULL;
	TRY(reader_open(&(struct reader_options){ path }, &reader));
	const struct recording *recording = reader_recording(reader);
	for (uint32_t block = 0;;) {
		struct record record;
		TRY(reader_next(reader, &record));
		if (!record.bytes)
			break;
		TRY(see(survey, recording, &record));
		if (record.block > block)
			reader_release_before(reader, block = record.block);
	}
	FOR_EACH(id, &recording->ids)
		survey->highest_id = MAX(survey->highest_id, id->key);
	FOR_EACH(hypervisor, &survey->hypervisors)
		FOR_EACH(thread, &hypervisor->threads)
			VECTOR_SORT(&thread->arrivals, compare_arrivals, NULL);
	return NULL;
}

uint32_t hypervisor_cpu_at(const struct hypervisor *hypervisor, int32_t tid, uint64_t time)
{
	const struct host_thread *thread = SET_FIND(&hypervisor->threads, tid);
	size_t begun = thread ? BISECT(thread->arrivals.count, at, thread->arrivals.items[at].time <= time) : 0;
	return begun ? thread->arrivals.items[begun - 1].cpu : 0;
}

void host_survey_release(struct host_survey *survey)
{
	FOR_EACH(hypervisor, &survey->hypervisors) {
		FOR_EACH(thread, &hypervisor->threads)
			VECTOR_RELEASE(&thread->arrivals);
		SET_RELEASE(&hypervisor->threads);
		SET_RELEASE(&hypervisor->vcpus);
	}
	SET_RELEASE(&survey->hypervisors);
}
