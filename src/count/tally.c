#include "count/tally.h"

struct stint_error *tally_add_event(struct tally *tally, const struct event *event, bool supported)
{
	struct event copy = {
		.name = event->name,
		.attr = event->attr,
		.tool = event->tool,
		.leader = event->leader,
		.group_size = event->group_size,
		.origin = event->origin,
		.pmu = event->pmu,
		.cpus = event->cpus,
		.uncore = event->uncore,
		.scale = event->scale,
		.unit = event->unit,
		.snapshot = event->snapshot,
		.per_core = event->per_core,
	};
	const char **strings[] = { &copy.name, &copy.pmu, &copy.unit, &copy.cpus };
	for (size_t i = 0; i < COUNT_OF(strings); i++)
		if (*strings[i])
			TRY_ALLOC(*strings[i] = arena_format(&tally->arena, "%s", *strings[i]));
	TRY_ALLOC(VECTOR_PUSH(tally, (struct tallied_event){ .event = copy, .supported = supported }));
	return NULL;
}

struct stint_error *tally_name_thread(struct tally *tally, pid_t tid, const char *name, size_t length)
{
	struct thread_name *thread = SET_ADD(&tally->threads, tid);
	TRY_ALLOC(thread);
	length = MIN(length, sizeof(thread->name) - 1);
	memcpy(thread->name, name, length);
	thread->name[length] = '\0';
	return NULL;
}

void tally_end_interval(struct tally *tally)
{
	FOR_EACH(event, tally)
		FOR_EACH(cell, &event->cells)
			cell->previous = cell->total;
	tally->previous_ns = tally->elapsed_ns;
}

void tally_release(struct tally *tally)
{
	FOR_EACH(event, tally)
		VECTOR_RELEASE(&event->cells);
	VECTOR_RELEASE(tally);
	SET_RELEASE(&tally->threads);
	VECTOR_RELEASE(&tally->topology);
	arena_release(&tally->arena);
	*tally = (struct tally){ 0 };
}
