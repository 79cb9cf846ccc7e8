#include "machine/jits.h"

#include "binary/jit/runtimes.h"

#include <stdio.h>
#include <time.h>

enum {
	MAP_PATH_SIZE = 32
};

struct stint_error *jits_stamp(struct jits *jits, const struct jit_stamp *stamp)
{
	struct jit_process *process = SET_ADD(&jits->processes, stamp->pid);
	TRY_ALLOC(process);
	process->stamp = *stamp;
	process->map = NULL;
	return NULL;
}

/// Tools know generated code by the path of its map, so that is shown even where the names are from a dump.
static struct binary_identity identity_of(const struct jit_process *process, char path[MAP_PATH_SIZE])
{
	snprintf(path, MAP_PATH_SIZE, "/tmp/perf-%d.map", process->key);
	return (struct binary_identity){
		BINARY_JIT, path,
		.jit = { .pid = process->key, .token = process->stamp.token, .contained = process->stamp.contained }
	};
}

struct stint_error *jits_map_of(struct jits *jits, int32_t pid, struct binary **out)
{
	struct jit_process *process = SET_ADD(&jits->processes, pid);
	TRY_ALLOC(process);
	char path[MAP_PATH_SIZE];
	struct binary_identity identity = identity_of(process, path);
	TRY_ALLOC(*out = process->map = binaries_get(jits->binaries, &identity));
	binary_describe_runtime(process->map, process->cure, process->dump);
	return NULL;
}

uint64_t jits_recorded_time(const struct jits *jits, const struct generated *generated, uint64_t time)
{
	if (generated->dump->in_cycles)
		return cycles_to_time(&jits->cycles, time);
	return (uint64_t)MAX((int64_t)(time + generated->clock_offset), 0);
}

static void set_due(const struct jits *jits, struct running_dump *running)
{
	const struct generated *generated = running->generated;
	running->due = jits_recorded_time(jits, generated, generated->dump->items[generated->begun].time);
}

/// Puts RUNNING into the heap, whose place AT is free.
static void settle(struct jits *jits, size_t at, struct running_dump running)
{
	struct running_dump *heap = jits->running.items;
	for (; at && heap[(at - 1) / 2].due > running.due; at = (at - 1) / 2)
		heap[at] = heap[(at - 1) / 2];
	for (size_t child; (child = 2 * at + 1) < jits->running.count; at = child) {
		child += child + 1 < jits->running.count && heap[child + 1].due < heap[child].due;
		if (heap[child].due >= running.due)
			break;
		heap[at] = heap[child];
	}
	heap[at] = running;
}

uint64_t jits_advance(struct jits *jits, moment_t now)
{
	struct running_dump running = jits->running.items[0];
	uint64_t time = running.due;
	running.generated->mappings[running.generated->begun++].born = running.space->changed = now;
	if (running.generated->begun < running.generated->dump->count) {
		set_due(jits, &running);
	} else {
		space_let_go(running.space);
		running = jits->running.items[--jits->running.count];
	}
	if (jits->running.count)
		settle(jits, 0, running);
	return time;
}

static bool is_monotonic(const struct perf_event_attr *attr)
{
	return attr->use_clockid && attr->clockid == CLOCK_MONOTONIC;
}

static bool can_time(const struct jits *jits, const struct jit_process *process, const struct jit_dump *dump)
{
	const struct perf_event_attr *attr = &jits->recording->events.items[0].attr;
	if (!attr->sample_id_all || !(attr->sample_type & PERF_SAMPLE_TIME))
		return false;
	if (dump->in_cycles)
		return jits->cycles.multiplier && !attr->use_clockid;
	return is_monotonic(attr) || process->stamp.event_time;
}

static struct stint_error *begin_dump(struct jits *jits, struct jit_process *process, const struct mmap_record *mmap,
				      struct space *space, moment_t now)
{
	char path[MAP_PATH_SIZE];
	struct binary_identity identity = identity_of(process, path);
	identity.jit.dump = mmap->path;
	identity.inode = mmap->inode;
	struct binary *binary = process->dump = binaries_get(jits->binaries, &identity);
	TRY_ALLOC(binary);
	const struct generated *latest = space->generated;
	if (latest && latest->nameless.binary == binary && latest->nameless.born > space_last_exec(space, now))
		return NULL;
	TRY_ALLOC(VECTOR_RESERVE(&jits->dumps, 1) && VECTOR_RESERVE(&jits->running, 1));
	struct generated *generated;
	TRY(generated_new(binary, now, &generated));
	jits->dumps.items[jits->dumps.count++] = generated;
	generated->untimed = !can_time(jits, process, generated->dump);
	generated->earlier = latest;
	space->generated = generated;
	space->changed = now;
	if (generated->untimed || !generated->dump->count)
		return NULL;
	struct running_dump running = { generated, space_hold(space) };
	if (!is_monotonic(&jits->recording->events.items[0].attr))
		generated->clock_offset = process->stamp.event_time - process->stamp.monotonic_time;
	set_due(jits, &running);
	settle(jits, jits->running.count++, running);
	return NULL;
}

struct stint_error *jits_see_file(struct jits *jits, const struct mmap_record *mmap, struct space *space, moment_t now)
{
	const char *cure = runtime_cure(mmap->path);
	if (!cure && !jit_dump_pid(mmap->path))
		return NULL;
	struct jit_process *process = SET_ADD(&jits->processes, mmap->pid);
	TRY_ALLOC(process);
	jits->saw_java |= is_java_runtime(mmap->path);
	if (cure)
		process->cure = cure;
	else
		TRY(begin_dump(jits, process, mmap, space, now));
	if (process->map)
		binary_describe_runtime(process->map, process->cure, process->dump);
	return NULL;
}

void jits_release(struct jits *jits)
{
	FOR_EACH(running, &jits->running)
		space_let_go(running->space);
	FOR_EACH(generated, &jits->dumps)
		generated_free(*generated);
	VECTOR_RELEASE(&jits->running);
	VECTOR_RELEASE(&jits->dumps);
	SET_RELEASE(&jits->processes);
}
