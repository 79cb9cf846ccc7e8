#include "machine/jits.h"

#include "binary/jit/jit_live.h"
#include "binary/jit/runtimes.h"
#include "machine/inherited_maps.h"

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

struct stint_error *jits_see_fork(struct jits *jits, const struct task_record *fork, const struct space *parent,
				  struct space *space, uint64_t time, moment_t now)
{
	if (!space || space == parent || !space_bequeaths_maps(parent, now))
		return NULL;
	struct binary *own;
	TRY(jits_map_of(jits, fork->pid, &own));
	binary_describe_start(own, time);
	return space_inherit_maps(space, parent, own, now);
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
	uint64_t time = generated->dump->items[generated->begun].time;
	running->due = generated->untimed ? 0 : jits_recorded_time(jits, generated, time);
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

struct stint_error *jits_advance(struct jits *jits, moment_t now, uint64_t *time)
{
	struct running_dump running = jits->running.items[0];
	*time = running.due;
	size_t change = running.generated->begun;
	running.generated->mappings[change].born = running.space->changed = now;
	if (running.space->followed)
		TRY(space_map(running.space->followed, running.generated->dump->items[change].size,
			      running.generated->mappings[change]));
	running.generated->begun++;
	if (running.generated->begun < running.generated->dump->count) {
		set_due(jits, &running);
	} else {
		space_let_go(running.space);
		running = jits->running.items[--jits->running.count];
	}
	if (jits->running.count)
		settle(jits, 0, running);
	return NULL;
}

static bool is_monotonic(const struct perf_event_attr *attr)
{
	return attr->use_clockid && attr->clockid == CLOCK_MONOTONIC;
}

static const struct perf_event_attr *attr_of(const struct jits *jits)
{
	return jits->attr ?: &jits->recording->events.items[0].attr;
}

static bool can_time(const struct jits *jits, const struct jit_process *process, const struct jit_dump *dump)
{
	const struct perf_event_attr *attr = attr_of(jits);
	if (!attr->sample_id_all || !(attr->sample_type & PERF_SAMPLE_TIME))
		return false;
	if (dump->in_cycles)
		return jits->cycles.multiplier && !attr->use_clockid;
	return is_monotonic(attr) || process->stamp.event_time;
}

/// Lets the changes of a dump, or of a part of one, wait for their times.
static struct stint_error *add_dump(struct jits *jits, const struct jit_process *process, struct binary *binary,
				    struct space *space, moment_t now)
{
	TRY_ALLOC(VECTOR_RESERVE(&jits->dumps, 1) && VECTOR_RESERVE(&jits->running, 1));
	struct generated *generated;
	TRY(generated_new(binary, now, &generated));
	jits->dumps.items[jits->dumps.count++] = generated;
	generated->untimed = !can_time(jits, process, generated->dump);
	if (!jits->is_live) {
		TRY(generated_index(generated));
		generated->earlier = space->generated;
		space->generated = generated;
		space->changed = now;
	}
	if ((generated->untimed && !jits->is_live) || !generated->dump->count)
		return NULL;
	struct running_dump running = { generated, space_hold(space) };
	if (!is_monotonic(attr_of(jits)))
		generated->clock_offset = process->stamp.event_time - process->stamp.monotonic_time;
	set_due(jits, &running);
	settle(jits, jits->running.count++, running);
	return NULL;
}

static struct stint_error *begin_to_follow(struct jits *jits, const struct jit_process *process, struct space *space,
					   moment_t now)
{
	FOR_EACH(followed, &jits->followed)
		if (followed->first == process->dump && followed->space == space)
			return NULL;
	TRY_ALLOC(space->followed || (space->followed = space_new(NULL, space->serial, now)));
	TRY_ALLOC(VECTOR_PUSH(&jits->followed,
			      (struct followed_dump){ process->key, process->dump, process->dump, space }));
	return add_dump(jits, process, process->dump, space_hold(space), now);
}

struct stint_error *jits_follow(struct jits *jits, moment_t now)
{
	for (size_t i = jits->followed.count; i--;) {
		struct followed_dump *followed = &jits->followed.items[i];
		if (followed->space->references == 1) {
			space_let_go(followed->space);
			*followed = jits->followed.items[--jits->followed.count];
			continue;
		}
		struct binary *part;
		TRY(binary_follow_dump(followed->last, &part));
		const struct jit_process *process = SET_FIND(&jits->processes, followed->pid);
		if (part && process)
			TRY(add_dump(jits, process, followed->last = part, followed->space, now));
	}
	return NULL;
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
	if (jits->is_live)
		return begin_to_follow(jits, process, space, now);
	const struct generated *latest = space->generated;
	if (latest && latest->nameless.binary == binary && latest->nameless.born > space_last_exec(space, now))
		return NULL;
	return add_dump(jits, process, binary, space, now);
}

struct stint_error *jits_see_file(struct jits *jits, const struct mmap_record *mmap, struct space *space, moment_t now)
{
	const char *cure = runtime_cure(mmap->path);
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
	FOR_EACH(followed, &jits->followed)
		space_let_go(followed->space);
	VECTOR_RELEASE(&jits->followed);
	VECTOR_RELEASE(&jits->running);
	VECTOR_RELEASE(&jits->dumps);
	SET_RELEASE(&jits->processes);
}
