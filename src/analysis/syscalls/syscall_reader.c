#include "analysis/syscalls/syscall_reader.h"

#include "event/event.h"

static bool is_raw_tracepoint(const struct recorded_event *event, const char *name)
{
	return event->trace && !strcmp(event->trace->system, "raw_syscalls") && !strcmp(event->trace->name, name);
}

static struct syscall_binding binding_of(const struct recording *recording, const struct recorded_event *event)
{
	if (attr_is_software(&event->attr, PERF_COUNT_SW_BPF_OUTPUT) && event->name && !recording->swapped)
		return (struct syscall_binding){ !strcmp(event->name, SYSCALLS_EVENT)	     ? SOURCE_OF_CALLS
						 : !strcmp(event->name, SYSCALL_NOTES_EVENT) ? SOURCE_OF_NOTES
											     : SOURCE_OF_NO_CALLS };
	// One of the two alone is a tracepoint like any other.
	bool is_entry = is_raw_tracepoint(event, "sys_enter"), has_partner = false;
	FOR_EACH(other, &recording->events)
		has_partner |= is_raw_tracepoint(other, is_entry ? "sys_exit" : "sys_enter");
	const struct syscall_binding binding = { is_entry ? SOURCE_OF_ENTRIES : SOURCE_OF_EXITS,
						 trace_field_named(event->trace, "id"),
						 trace_field_named(event->trace, is_entry ? "args" : "ret") };
	bool is_usable = binding.number && binding.values && binding.values->element_size;
	return is_usable && has_partner && (is_entry || is_raw_tracepoint(event, "sys_exit"))
		       ? binding
		       : (struct syscall_binding){ 0 };
}

struct stint_error *syscall_reader_bind(struct syscall_reader *reader, const struct recording *recording)
{
	for (size_t i = reader->bindings.count; i < recording->events.count; i++)
		TRY_ALLOC(VECTOR_PUSH(&reader->bindings, binding_of(recording, &recording->events.items[i])));
	return NULL;
}

static enum syscall_reading read_stored(struct cursor raw, uint64_t time, struct traced_syscall *call)
{
	const size_t head = offsetof(struct stored_syscall, arguments), size = cursor_left(&raw);
	struct stored_syscall *stored = &call->stored;
	if (size < head)
		return READ_DAMAGE;
	memcpy(stored, raw.at, head);
	call->details = raw;
	if (stored->state == SYSCALL_SUM)
		return READ_SUM;
	size_t end = head + stored->argument_count * sizeof(uint64_t);
	if (stored->state > SYSCALL_SUM || stored->argument_count > SYSCALL_ARGUMENTS || stored->size < end ||
	    stored->size > size)
		return READ_DAMAGE;
	for (size_t i = 0; i < SYSCALL_ARGUMENTS; i++)
		stored->arguments[i] = i < stored->argument_count ? load_u64(raw.at + head + i * sizeof(uint64_t)) : 0;
	call->details = cursor_over(raw.at + end, stored->size - end);
	bool began_earlier =
		stored->state == SYSCALL_BEGAN_EARLIER || (stored->state == SYSCALL_UNFINISHED && !stored->duration_ns);
	call->start = began_earlier ? 0 : time - MIN(time, stored->duration_ns);
	return READ_CALL;
}

static enum syscall_reading read_pair(struct syscall_reader *reader, const struct syscall_binding *binding,
				      struct cursor raw, uint64_t time, struct traced_syscall *call)
{
	if (!trace_has(binding->number, raw) || !trace_has(binding->values, raw))
		return READ_DAMAGE;
	struct open_syscall *open = SET_ADD(&reader->open, call->tid);
	if (!open)
		return READ_NO_MEMORY;
	int64_t id = (int64_t)trace_number(binding->number, raw);
	uint16_t number = MIN((uint64_t)id, SYSCALL_IS_COMPAT - 1);
	call->details = cursor_over(NULL, 0);
	if (binding->source == SOURCE_OF_ENTRIES) {
		call->stored = (struct stored_syscall){ SYSCALL_UNFINISHED, SYSCALL_ARGUMENTS, number };
		for (size_t i = 0; i < SYSCALL_ARGUMENTS; i++)
			call->stored.arguments[i] = trace_element(binding->values, raw, i);
		call->start = time;
		*open = (struct open_syscall){ call->tid, true, *call };
		return READ_ENTRY;
	}
	// rt_sigreturn ends with no number.
	bool is_paired = open->is_open && (id == -1 || number == open->call.stored.number);
	open->is_open = false;
	call->stored = is_paired ? open->call.stored : (struct stored_syscall){ .number = number };
	call->stored.state = is_paired ? SYSCALL_RETURNED : SYSCALL_BEGAN_EARLIER;
	call->stored.result = (int64_t)trace_number(binding->values, raw);
	call->start = is_paired ? open->call.start : 0;
	call->stored.duration_ns = is_paired ? time - MIN(time, call->start) : 0;
	return is_paired || id != -1 ? READ_CALL : READ_NOTHING;
}

enum syscall_reading syscall_reader_take(struct syscall_reader *reader, const struct observation *seen,
					 struct traced_syscall *call)
{
	const struct syscall_binding *binding = &reader->bindings.items[seen->entry->event];
	if (!binding->source)
		return READ_OTHER_EVENT;
	call->tid = seen->sample.tid;
	call->cpu = binding->source == SOURCE_OF_NOTES ? -1 : seen->sample.cpu;
	call->comm = seen->task.comm;
	struct cursor raw = sample_raw(seen->format, &seen->sample);
	return binding->source <= SOURCE_OF_NOTES ? read_stored(raw, seen->sample.time, call)
						  : read_pair(reader, binding, raw, seen->sample.time, call);
}

void syscall_reader_release(struct syscall_reader *reader)
{
	VECTOR_RELEASE(&reader->bindings);
	SET_RELEASE(&reader->open);
}
