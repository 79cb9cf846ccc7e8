#include "stream/causes.h"

#include "stream/passes/time_events.h"

#include <ctype.h>
#include <inttypes.h>

enum {
	/// Between a program's code and its data there are its constants, and gaps.
	MOST_SPANS_TO_CODE = 8
};

struct stint_error *require_waits(const struct recording *recording)
{
	if (recording_wait_event(recording) != NO_EVENT)
		return NULL;
	return error_cure(error_new(STINT_ERROR_USAGE, "%s holds no waits", recording->path),
			  "Record with --off-cpu, or use `stint profile`.");
}

struct task waker_task(const struct window *window, const struct observation *seen, const struct waker *waker)
{
	if (waker->kind != WAKER_THREAD || !waker->tid)
		return (struct task){ 0 };
	return timeline_task_beside(window->timeline, &seen->task, waker->pid, waker->tid, seen->moment);
}

bool text_waker(struct text *out, const struct window *window, const struct observation *seen)
{
	const struct wait_cause *cause = window_woken(window, seen);
	if (!cause)
		return false;
	const struct waker *waker = &cause->waker;
	char buffer[COMM_BUFFER_SIZE];
	if (waker->kind == WAKER_TIMER)
		text_put(out, "timer");
	else if (waker->kind == WAKER_INTERRUPT)
		text_format(out, "interrupt%s%s", *waker->name ? " " : "", waker->name);
	else
		text_put(out, *waker->name ? waker->name
					   : comm_or_tid(waker_task(window, seen, waker).comm, waker->tid, buffer));
	return true;
}

void text_name_pattern(struct text *out, const char *name)
{
	for (const char *at = name; *at;) {
		// The number in "C1 Compiler" is part of a word.
		size_t digits = strspn(at, "0123456789");
		bool counts = digits && (!at[digits] || at == name || !isalpha((uint8_t)at[-1]));
		text_bytes(out, counts ? "N" : at, counts ? 1 : MAX(digits, 1));
		at += MAX(digits, 1);
	}
}

struct data_place window_data_place(const struct window *window, const struct observation *seen, uint64_t address)
{
	const struct space *space = seen->task.space;
	struct place place = place_in(space, address, seen->moment);
	struct space_span span = { .first = address + 1 };
	// A .bss is mapped as anonymous memory, if at all, so its place follows from that of the code below it.
	for (int i = 0; i < MOST_SPANS_TO_CODE && span.first; i++) {
		const struct mapping *code = space_find_mapped(space, span.first - 1, seen->moment, &span);
		uint64_t offset;
		if (code && binary_identity(code->binary)->kind == BINARY_FILE &&
		    binary_data_offset(code->binary, code->start - code->bias, address - code->start, &offset)) {
			place = (struct place){ address, code->binary, offset };
			break;
		}
	}
	if (!place.binary || binary_identity(place.binary)->kind != BINARY_FILE)
		return (struct data_place){ 0 };
	const struct symbol *symbol = place_symbol(&place);
	return (struct data_place){ place.binary, symbol, place.offset - (symbol ? symbol->start : 0) };
}

void text_lock(struct text *out, const struct window *window, const struct observation *seen, uint64_t address)
{
	struct data_place place = window_data_place(window, seen, address);
	if (!place.binary) {
		text_format(out, "0x%" PRIx64, address);
		return;
	}
	text_put(out, place.symbol ? binary_symbol_name(place.binary, place.symbol) : binary_short_name(place.binary));
	if (place.offset || !place.symbol)
		text_format(out, "+0x%" PRIx64, place.offset);
}

static void text_child(struct text *out, const struct window *window, const struct observation *seen, int32_t tid)
{
	if (!tid) {
		text_put(out, "any child");
		return;
	}
	struct task child = timeline_task_beside(window->timeline, &seen->task, -1, tid, seen->moment);
	text_format(out, "%s %d", child.pid == seen->sample.pid ? "thread" : "child", tid);
	if (child.comm)
		text_format(out, " (%s)", child.comm);
}

bool text_wait_object(struct text *out, const struct window *window, const struct observation *seen)
{
	const struct wait_cause *cause = window_cause(window, seen);
	if (!cause || cause->object.kind == OBJECT_UNKNOWN)
		return false;
	const struct wait_object *object = &cause->object;
	switch (object->kind) {
	case OBJECT_PIPE:
		text_format(out, "pipe:[%" PRIu64 "]", object->number);
		break;
	case OBJECT_LOCK:
		text_put(out, "lock ");
		text_lock(out, window, seen, object->number);
		break;
	case OBJECT_CHILD:
		text_child(out, window, seen, (int32_t)object->number);
		break;
	case OBJECT_TIMER:
		text_put(out, "timer");
		break;
	case OBJECT_GIL:
		text_put(out, "the GIL");
		break;
	case OBJECT_PAGE_FAULT:
		text_put(out, "page fault");
		break;
	case OBJECT_FILE:
		text_put(out, *object->name ? object->name : "a file");
		break;
	case OBJECT_SOCKET:
		text_put(out, *object->name ? object->name : "a socket");
		break;
	default:
		text_put(out, *object->name ? object->name : "a system call");
	}
	return true;
}

void note_untold_causes(const struct recording *recording, unsigned untold)
{
	if (untold & NEEDS_WAKERS)
		note(recording->notes, NOTE_WARNING,
		     "%s does not say who woke its threads. That takes `stint record --off-cpu` as root, or with "
		     "CAP_BPF and CAP_PERFMON.",
		     recording->path);
	if (untold & NEEDS_OBJECTS)
		note(recording->notes, NOTE_WARNING,
		     "%s does not say what its threads waited on. `stint record --off-cpu` records that.",
		     recording->path);
}
