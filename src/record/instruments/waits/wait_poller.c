#include "record/instruments/waits/wait_poller.h"

#include <sys/stat.h>

enum {
	WORD = sizeof(uint64_t),
	/// A wait that is younger is likely to end before it is read.
	LEAST_AGE_NS = 50 * NS_PER_US,
	MOST_WORK_NS = NS_PER_MS,
	/// Room in a record for the fields beside the copy.
	OTHER_FIELDS_BYTES = 256,
};

#ifdef __x86_64__
/// perf's DI, SP and IP. vfork() keeps its return address in the first.
#define POLLED_REGISTERS (BIT(5) | BIT(7) | BIT(8))
#else
/// arm64's x0, SP and PC.
#define POLLED_REGISTERS (BIT(0) | BIT(31) | BIT(32))
#endif

void wait_poller_release(struct wait_poller *poller)
{
	SET_RELEASE(&poller->threads);
	SET_RELEASE(&poller->sites);
	object_finder_release(&poller->finder);
	text_release(&poller->sample);
}

struct perf_event_attr polled_attr(const struct perf_event_attr *model)
{
	return (struct perf_event_attr){
		.sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
			       PERF_SAMPLE_ADDR | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER |
			       PERF_SAMPLE_STACK_USER | (model->sample_type & PERF_SAMPLE_CGROUP),
		.sample_regs_user = POLLED_REGISTERS,
		.sample_stack_user = MIN(model->sample_stack_user, MOST_STACK_COPY_BYTES - OTHER_FIELDS_BYTES),
		.exclude_callchain_user = 1,
	};
}

bool wait_poller_hear(struct wait_poller *poller, const struct wait_note *note)
{
	if (note->tid <= 0 || note->state == STATE_PREEMPTED)
		return true;
	struct watched_thread *thread = SET_ADD(&poller->threads, note->tid);
	if (!thread)
		return false;
	thread->pid = note->pid;
	uint64_t *time = note->kind == WAIT_NOTE_STACK	? &thread->sampled
			 : note->state == STATE_BLOCKED ? &thread->blocked
							: &thread->returned;
	*time = MAX(*time, note->time);
	return true;
}

uint64_t wait_poller_cgroup(const struct wait_poller *poller, pid_t tid)
{
	SCOPED(text) buffer = { 0 };
	const char *folder = poller->cgroup_root ? thread_cgroup_folder(poller->cgroup_root, tid, &buffer) : NULL;
	struct stat status;
	return folder && !stat(folder, &status) ? status.st_ino : 0;
}

static void read_output(const struct wait_poller *poller, pid_t pid, struct backlog *backlog)
{
	struct wait_note note = { .kind = WAIT_NOTE_OUTPUT, .pid = pid, .tid = pid, .subject = output_pipe_of(pid) };
	note.time = poller->clock(poller->context);
	encode_wait_note(backlog_records(backlog), &note, (struct words){ 0 });
}

void wait_poller_see_exec(struct wait_poller *poller, pid_t pid, struct backlog *backlog)
{
	SET_CLEAR(&poller->sites);
	read_output(poller, pid, backlog);
}

void wait_poller_see_registers(struct wait_poller *poller, const struct recorded_event *event,
			       const struct sample *sample, struct backlog *backlog)
{
	struct sample_extras extras;
	if (!sample_decode_extras(event, sample, &extras))
		return;
	struct wait_object object = object_of_registers(&poller->sites, sample->pid, &extras.user_registers);
	const struct wait_note note = { sample->time,	    WAIT_NOTE_CALLED,	  .pid = sample->pid,
					.tid = sample->tid, .count = object.kind, .subject = object.number };
	if (object.kind)
		encode_wait_note(backlog_records(backlog), &note, (struct words){ 0 });
}

static void add_object(struct wait_poller *poller, const struct watched_thread *thread, const struct sleeper *sleeper,
		       uint64_t began, struct backlog *backlog)
{
	struct wait_details details = { 0 };
	struct wait_outlook outlook;
	find_wait_object(&poller->finder, thread->pid, thread->key, sleeper, &details.cause.object, &outlook);
	const struct wait_note note = {
		poller->clock(poller->context), WAIT_NOTE_CAUSE, .pid = thread->pid,	     .tid = thread->key,
		.count = outlook.ending,	.since = began,	 .subject = outlook.subject,
	};
	encode_detailed_note(backlog_records(backlog), &note, &details);
	// A subshell has no exec at which to read this.
	if (outlook.ending == ENDS_WITH_CHILD && thread->key == thread->pid)
		read_output(poller, thread->pid, backlog);
}

static struct stint_error *poll_thread(struct wait_poller *poller, const struct watched_thread *thread,
				       struct backlog *backlog)
{
	struct {
		struct perf_event_header header;
		uint64_t id, ip;
		int32_t pid, tid;
		uint64_t time, began, depth, abi, registers[3], stack_size;
	} head = { .id = POLLED_EVENT_ID, .pid = thread->pid, .tid = thread->key, .abi = PERF_SAMPLE_REGS_ABI_64 };
	struct text *sample = &poller->sample;
	sample->count = 0;
	char *room = text_room(sample, MOST_RECORD_BYTES);
	TRY_ALLOC(room);
	bool has_stack = thread->sampled > thread->returned;
	head.stack_size = has_stack ? 0 : poller->attr.sample_stack_user;
	head.began = poller->clock(poller->context);
	struct sleeper sleeper;
	enum sleeper_outcome outcome =
		sleeper_read(thread->pid, thread->key, room + sizeof(head), head.stack_size, &sleeper);
	head.time = poller->clock(poller->context);
	if (outcome == SLEEPER_DENIED)
		poller->denied = thread->pid;
	if (outcome != SLEEPER_READ)
		return NULL;
	add_object(poller, thread, &sleeper, head.began, backlog);
	if (has_stack)
		return NULL;
	head.header = (struct perf_event_header){ PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER };
	head.registers[0] = sleeper.arguments[0];
	head.registers[1] = sleeper.stack_pointer;
	head.registers[2] = head.ip = sleeper.pc;
	memcpy(room, &head, sizeof(head));
	sample->count = sizeof(head) + head.stack_size;
	encode_u64(sample, sleeper.stack_bytes / WORD * WORD);
	if (poller->attr.sample_type & PERF_SAMPLE_CGROUP)
		encode_u64(sample, wait_poller_cgroup(poller, thread->key));
	TRY_ALLOC(encode_record_end(sample, 0));
	return backlog_add_sample(backlog, (const uint8_t *)sample->items);
}

struct stint_error *wait_poller_poll(struct wait_poller *poller, struct backlog *backlog, bool is_last)
{
	uint64_t start = poller->clock(poller->context), now = start;
	// From the end, since the latest waits are the likeliest to be short.
	for (size_t i = poller->threads.count; i-- && (is_last || now - start < MOST_WORK_NS);) {
		struct watched_thread *thread = &poller->threads.items[i];
		if (thread->blocked > thread->returned) {
			if (!is_last && thread->blocked + LEAST_AGE_NS > now)
				continue;
			TRY(poll_thread(poller, thread, backlog));
			now = poller->clock(poller->context);
		}
		SET_REMOVE(&poller->threads, thread);
	}
	return NULL;
}
