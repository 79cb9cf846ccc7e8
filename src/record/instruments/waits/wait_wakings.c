#include "record/instruments/waits/wait_wakings.h"

#include "base/words.h"
#include "event/folder.h"
#include "record/instruments/waits/wait_notes.h"

enum {
	WORD = sizeof(uint64_t),
	/// Of the flags that are the third byte of every tracepoint's data.
	FLAGS_AT = 2,
	IN_HARD_INTERRUPT = 0x08 | 0x40,
	IN_SOFT_INTERRUPT = 0x10,
	/// Then they are read again, since threads change their names and numbers are reused.
	NAMES_LAST_NS = 100 * NS_PER_MS,
};

void wait_wakings_release(struct wait_wakings *wakings)
{
	rings_release(&wakings->rings);
	counters_drop(&wakings->counters);
	event_list_release(&wakings->events);
	VECTOR_RELEASE(&wakings->ids);
	kallsyms_release(&wakings->kallsyms);
	SET_RELEASE(&wakings->names);
	text_release(&wakings->chain);
	*wakings = (struct wait_wakings){ 0 };
}

static struct stint_error *find_field(struct wait_wakings *wakings)
{
	static const char field[] = " pid;\toffset:";
	const char *format;
	TRY(folder_read(&wakings->events.arena, &format, "%s/events/sched/sched_waking/format",
			wakings->events.tracefs));
	const char *found = format ? strstr(format, field) : NULL;
	if (!found)
		return error_new(STINT_ERROR_UNSUPPORTED, "sched:sched_waking has no field pid");
	wakings->woken_at = strtoul(found + strlen(field), NULL, 10);
	return NULL;
}

static struct stint_error *open_event(struct wait_wakings *wakings, struct target *target,
				      const struct perf_event_attr *copy_attr)
{
	if (own_pid_namespace())
		return error_new(STINT_ERROR_UNSUPPORTED,
				 "sched:sched_waking does not know the pids of this namespace");
	TRY(event_list_parse(&wakings->events, "sched:sched_waking"));
	TRY(find_field(wakings));
	struct perf_event_attr *attr = &wakings->events.items->attr, parsed = *attr;
	*attr = *copy_attr;
	attr->type = parsed.type;
	attr->config = parsed.config;
	attr->sample_type |= PERF_SAMPLE_RAW;
	attr->exclude_callchain_kernel = 0;
	TRY(counters_open(&wakings->events, target, &(struct counters_options){ .on_each_cpu = true },
			  &wakings->counters));
	FOR_EACH(descriptor, &wakings->counters->items->descriptors)
		TRY_ALLOC(VECTOR_PUSH(&wakings->ids, descriptor->id));
	TRY(rings_map(wakings->counters, 0, NULL, &wakings->rings));
	return kallsyms_read("/proc/kallsyms", NULL, &wakings->kallsyms);
}

struct stint_error *wait_wakings_open(struct wait_wakings *wakings, struct target *target,
				      const struct perf_event_attr *copy_attr, bool has_kernel_frames)
{
	wakings->has_kernel_frames = has_kernel_frames;
	struct stint_error *error = open_event(wakings, target, copy_attr);
	if (error)
		wait_wakings_release(wakings);
	return error;
}

/// The functions from the leaf tell what the interrupt is doing, as far as where it began.
static enum waker_kind kind_of_interrupt(const struct wait_wakings *wakings, struct words chain, bool is_soft)
{
	bool is_loopback = false;
	for (size_t i = 1; i < chain.count; i++) {
		const struct symbol *symbol = symbols_at(&wakings->kallsyms.core, word_at(chain, i) - 1);
		const char *name = symbol ? symbol->raw_name : "";
		if (strstr(name, "hrtimer_run_queues") || starts_with(name, "hrtimer_interrupt") ||
		    strstr(name, "run_timer"))
			return WAKER_TIMER;
		is_loopback |= starts_with(name, "process_backlog");
		if (is_soft && is_loopback && strstr(name, "local_bh_enable"))
			return WAKER_THREAD;
		if (strstr(name, "irq_exit") || starts_with(name, "asm_") || starts_with(name, "run_ksoftirqd"))
			break;
	}
	return WAKER_INTERRUPT;
}

/// NULL if there is no memory.
static const char *name_of(struct wait_wakings *wakings, const struct sample *sample)
{
	if (sample->time > wakings->named_since + NAMES_LAST_NS) {
		SET_CLEAR(&wakings->names);
		wakings->named_since = sample->time;
	}
	size_t known = wakings->names.count;
	struct named_waker *named = SET_ADD(&wakings->names, sample->tid);
	if (wakings->names.count > known && !task_read_status(sample->tid, &named->status))
		*named->status.name = '\0';
	return named ? named->status.name : NULL;
}

struct stint_error *wait_wakings_see(struct wait_wakings *wakings, const struct recorded_event *event,
				     const uint8_t *record, struct text *notes, bool *needs_stack)
{
	struct sample sample;
	*needs_stack = false;
	if (!sample_decode(event, record, &sample))
		return NULL;
	struct cursor raw = cursor_part(&sample.rest, cursor_u32(&sample.rest));
	if (cursor_left(&raw) < wakings->woken_at + sizeof(int32_t))
		return NULL;
	const struct wait_note note = { sample.time, WAIT_NOTE_WOKEN,
					.tid = (int32_t)load_u32(raw.at + wakings->woken_at), .since = sample.time };
	uint8_t flags = raw.at[FLAGS_AT];
	struct cause cause = { { WAKER_THREAD }, .waking = sample.time };
	if (flags & (IN_HARD_INTERRUPT | IN_SOFT_INTERRUPT) || !sample.tid)
		cause.waker.kind = kind_of_interrupt(wakings, sample.chain, sample.tid && !(flags & IN_HARD_INTERRUPT));
	*needs_stack = cause.waker.kind == WAKER_THREAD;
	// A thread that is reaped already has no number.
	if (*needs_stack && (sample.tid < 0 || sample.tid == note.tid))
		return NULL;
	if (*needs_stack) {
		wakings->chain.count = 0;
		text_bytes(&wakings->chain, sample.chain.bytes,
			   wakings->has_kernel_frames ? sample.chain.count * WORD : 0);
		encode_u64(&wakings->chain, PERF_CONTEXT_USER);
		cause.waker = (struct waker){ WAKER_THREAD, sample.pid, sample.tid, name_of(wakings, &sample),
					      text_words(&wakings->chain) };
		cause.waker_copy = number_of_waking(&sample);
		TRY_ALLOC(cause.waker.name && !wakings->chain.failed);
	}
	encode_detailed_note(notes, &note, &(struct wait_details){ .cause = cause });
	return NULL;
}
