#include "stream/lineage.h"

static struct stint_error *add_kin(struct lineage *lineage, int32_t pid, int32_t tid, uint32_t process, uint32_t *index)
{
	struct latest_kin *latest = SET_ADD(&lineage->latest, tid);
	*index = lineage->count;
	TRY_ALLOC(latest && VECTOR_PUSH(lineage, (struct kin){ pid, tid, .process = pid == tid ? *index : process }));
	latest->index = *index;
	return NULL;
}

/// Adds the thread and its process if they are new. With IS_BORN, one that has exited is another.
static struct stint_error *find_kin(struct lineage *lineage, int32_t pid, int32_t tid, bool is_born, uint32_t *index)
{
	uint32_t process = 0;
	const struct latest_kin *main_thread = SET_FIND(&lineage->latest, pid);
	if (main_thread)
		process = main_thread->index;
	else if (pid != tid)
		TRY(add_kin(lineage, pid, pid, 0, &process));
	const struct latest_kin *latest = SET_FIND(&lineage->latest, tid);
	if (!latest || (is_born && lineage->items[latest->index].has_exited))
		return add_kin(lineage, pid, tid, process, index);
	*index = latest->index;
	return NULL;
}

static bool descends_from(const struct lineage *lineage, uint32_t index, uint32_t ancestor)
{
	while (index && index != ancestor)
		index = lineage->items[index].parent;
	return index == ancestor;
}

static struct stint_error *take_fork(struct lineage *lineage, const struct task_record *fork, bool inherits)
{
	uint32_t parent_index, index;
	TRY(find_kin(lineage, fork->parent_pid, fork->parent_tid, false, &parent_index));
	const size_t known = lineage->count;
	TRY(find_kin(lineage, fork->pid, fork->tid, true, &index));
	if (index < known && descends_from(lineage, parent_index, index))
		return NULL;
	struct kin *child = &lineage->items[index];
	const struct kin *parent = &lineage->items[parent_index], *process = &lineage->items[parent->process];
	child->parent = parent_index;
	child->has_parent = true;
	child->comm = child->comm ?: parent->comm;
	if (inherits && child->process == index && index >= known && process->mappings.count)
		TRY_ALLOC(VECTOR_APPEND(&child->mappings, process->mappings.items, process->mappings.count));
	return NULL;
}

static struct stint_error *take_comm(struct lineage *lineage, const struct comm_record *comm)
{
	uint32_t index;
	TRY(find_kin(lineage, comm->pid, comm->tid, false, &index));
	TRY_ALLOC(lineage->items[index].comm = arena_string(&lineage->strings, comm->name, strlen(comm->name)));
	if (comm->exec)
		lineage->items[lineage->items[index].process].mappings.count = 0;
	return NULL;
}

/// A new mapping covers what was there.
static struct stint_error *take_mapping(struct lineage *lineage, struct mmap_record record)
{
	uint32_t index;
	TRY(find_kin(lineage, record.pid, record.tid, false, &index));
	TRY_ALLOC(record.path = arena_string(&lineage->strings, record.path, strlen(record.path)));
	const struct lineage_mapping added = { record, record.start + MIN(record.length, UINT64_MAX - record.start) };
	__auto_type mappings = &lineage->items[lineage->items[index].process].mappings;
	TRY_ALLOC(VECTOR_RESERVE(mappings, 2));
	struct lineage_mapping *end = mappings->items + mappings->count, *last = end, pieces[3];
	while (last > mappings->items && last[-1].record.start >= added.end)
		last--;
	struct lineage_mapping *first = last;
	while (first > mappings->items && first[-1].end > record.start)
		first--;
	size_t count = 0;
	if (first < last && first->record.start < record.start)
		pieces[count++] = (struct lineage_mapping){ first->record, record.start };
	pieces[count++] = added;
	if (first < last && last[-1].end > added.end) {
		struct lineage_mapping *rest = &pieces[count++];
		*rest = last[-1];
		rest->record.file_offset += added.end - rest->record.start;
		rest->record.start = added.end;
	}
	memmove(first + count, last, (end - last) * sizeof(*last));
	memcpy(first, pieces, count * sizeof(*pieces));
	mappings->count += count - (last - first);
	return NULL;
}

static struct stint_error *take_record(struct lineage *lineage, const uint8_t *record, bool with_mappings)
{
	const uint32_t type = record_type(record);
	struct task_record task;
	struct comm_record comm;
	struct mmap_record mmap;
	if (type == PERF_RECORD_FORK && decode_task(record, &task))
		return take_fork(lineage, &task, !(record_misc(record) & MISC_FORK_FROM_PROC));
	if (type == PERF_RECORD_COMM && decode_comm(record, &comm))
		return take_comm(lineage, &comm);
	if (type == PERF_RECORD_EXIT && decode_task(record, &task) && SET_FIND(&lineage->latest, task.tid))
		lineage->items[SET_FIND(&lineage->latest, task.tid)->index].has_exited = true;
	if (with_mappings && (type == PERF_RECORD_MMAP || type == PERF_RECORD_MMAP2) &&
	    record_mode(record) != PERF_RECORD_MISC_KERNEL && decode_mmap(record, &mmap) && mmap.length)
		return take_mapping(lineage, mmap);
	return NULL;
}

struct stint_error *lineage_read(struct lineage *lineage, struct stream *stream, bool with_mappings)
{
	TRY(take_comm(lineage, &(struct comm_record){ .name = "swapper" }));
	for (;;) {
		const struct window *window;
		TRY(stream_next(stream, &window));
		if (!window)
			return NULL;
		FOR_EACH(change, &window->changes)
			if (change->record && !is_guest_mode(record_mode(change->record)))
				TRY(take_record(lineage, change->record, with_mappings));
	}
}

void lineage_release(struct lineage *lineage)
{
	FOR_EACH(kin, lineage)
		VECTOR_RELEASE(&kin->mappings);
	VECTOR_RELEASE(lineage);
	SET_RELEASE(&lineage->latest);
	arena_release(&lineage->strings);
}
