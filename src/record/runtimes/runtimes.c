#include "record/runtimes/runtimes.h"

#include "record/runtimes/list.h"

#include <sys/mman.h>

#define DECLARE(name) extern const struct runtime name##_runtime;
#define ADDRESS(name) &name##_runtime,
FOR_EACH_RUNTIME(DECLARE)
static const struct runtime *const all[] = { FOR_EACH_RUNTIME(ADDRESS) NULL };

#define FOR_EACH_INDEX(i) for (size_t i = 0; all[i]; i++)

/// One program that a process runs or ran. An exec's samples may share a round with those before it.
struct hosting {
	struct hosting_key {
		uint32_t space;
		moment_t exec;
	} key;
	/// That of a runtime which it lacks has no binary.
	struct runtime_process processes[COUNT_OF(all)];
	/// Held, so that it is known when the timeline has let go of it.
	struct space *space;
};

struct runtimes {
	void *states[COUNT_OF(all)];
	/// A bit for each runtime whose file it is.
	SET(struct judged_file {
		struct binary *key;
		unsigned runtimes;
	}) files;
	SET(struct hosting) hostings;
	struct frame_names names;
	struct round_time time;
	struct addresses stack_pointers, spliced[2];
};

struct stint_error *runtimes_new(struct runtimes **out)
{
	OWNED(runtimes) runtimes = calloc(1, sizeof(*runtimes));
	TRY_ALLOC(runtimes);
	FOR_EACH_INDEX(i)
		TRY_ALLOC(runtimes->states[i] = calloc(1, MAX(all[i]->state_size, 1)));
	*out = TAKE(runtimes);
	return NULL;
}

static void hosting_release(struct runtimes *runtimes, struct hosting *hosting)
{
	FOR_EACH_INDEX(i) {
		struct runtime_process *process = &hosting->processes[i];
		if (process->state && all[i]->release_process)
			all[i]->release_process(runtimes->states[i], process);
		free(process->state);
	}
	space_let_go(hosting->space);
}

void runtimes_free(struct runtimes *runtimes)
{
	FOR_EACH(hosting, &runtimes->hostings)
		hosting_release(runtimes, hosting);
	FOR_EACH_INDEX(i) {
		if (runtimes->states[i] && all[i]->release)
			all[i]->release(runtimes->states[i]);
		free(runtimes->states[i]);
	}
	SET_RELEASE(&runtimes->files);
	SET_RELEASE(&runtimes->hostings);
	frame_names_release(&runtimes->names);
	VECTOR_RELEASE(&runtimes->stack_pointers);
	VECTOR_RELEASE(&runtimes->spliced[0]);
	VECTOR_RELEASE(&runtimes->spliced[1]);
	free(runtimes);
}

static struct hosting_key key_of(const struct space *space, moment_t moment)
{
	return space ? (struct hosting_key){ space->serial, space_last_exec(space, moment) }
		     : (struct hosting_key){ 0 };
}

static struct space *present_space(const struct timeline *timeline, int32_t pid, int32_t tid)
{
	return tasks_find(&timeline->tasks, pid, tid, timeline->now).space;
}

static struct stint_error *add_process(struct runtimes *runtimes, struct space *space, moment_t now, size_t index,
				       struct runtime_process process)
{
	struct hosting *hosting = SET_ADD(&runtimes->hostings, key_of(space, now));
	TRY_ALLOC(hosting);
	hosting->space = hosting->space ?: space_hold(space);
	if (hosting->processes[index].binary)
		return NULL;
	TRY_ALLOC(process.state = calloc(1, MAX(all[index]->process_size, 1)));
	hosting->processes[index] = process;
	return NULL;
}

static struct stint_error *see_mapping(struct runtimes *runtimes, const struct timeline *timeline,
				       const struct mmap_record *mmap)
{
	struct space *space = present_space(timeline, mmap->pid, mmap->tid);
	const struct mapping *mapping = space_find(space, mmap->start, timeline->now);
	if (!mapping || !(mmap->protection & PROT_EXEC) || binary_identity(mapping->binary)->kind != BINARY_FILE)
		return NULL;
	size_t known = runtimes->files.count;
	struct judged_file *file = SET_ADD(&runtimes->files, mapping->binary);
	TRY_ALLOC(file);
	FOR_EACH_INDEX(i) {
		if (runtimes->files.count > known && all[i]->is_its_file(file->key))
			file->runtimes |= BIT(i);
		if (file->runtimes & BIT(i))
			TRY(add_process(runtimes, space, timeline->now, i,
					(struct runtime_process){ mmap->pid, file->key, mmap->start, mapping->bias }));
	}
	return NULL;
}

static struct stint_error *see_fork(struct runtimes *runtimes, const struct timeline *timeline,
				    const struct task_record *fork)
{
	const struct hosting *found =
		SET_FIND(&runtimes->hostings,
			 key_of(present_space(timeline, fork->parent_pid, fork->parent_tid), timeline->now));
	struct space *space = present_space(timeline, fork->pid, fork->tid);
	if (!found || !space)
		return NULL;
	struct hosting parent = *found;
	FOR_EACH_INDEX(i) {
		parent.processes[i].pid = fork->pid;
		if (parent.processes[i].binary)
			TRY(add_process(runtimes, space, timeline->now, i, parent.processes[i]));
	}
	return NULL;
}

struct stint_error *runtimes_see_change(struct runtimes *runtimes, const struct timeline *timeline,
					const uint8_t *record)
{
	struct mmap_record mmap;
	struct task_record fork;
	if (record_type(record) == PERF_RECORD_MMAP2 && decode_mmap(record, &mmap))
		return see_mapping(runtimes, timeline, &mmap);
	bool is_fork = record_type(record) == PERF_RECORD_FORK && !(record_misc(record) & MISC_FORK_FROM_PROC) &&
		       decode_task(record, &fork) && fork.pid != fork.parent_pid;
	return is_fork ? see_fork(runtimes, timeline, &fork) : NULL;
}

void runtimes_forget(struct runtimes *runtimes)
{
	for (size_t i = runtimes->hostings.count; i--;) {
		struct hosting *hosting = &runtimes->hostings.items[i];
		if (hosting->space->references > 1)
			continue;
		hosting_release(runtimes, hosting);
		SET_REMOVE(&runtimes->hostings, hosting);
	}
}

void runtimes_begin_round(struct runtimes *runtimes, struct round_time time)
{
	runtimes->time = time;
}

bool runtimes_want_short_rounds(const struct runtimes *runtimes)
{
	FOR_EACH(hosting, &runtimes->hostings)
		FOR_EACH_INDEX(i)
			if (all[i]->wants_short_rounds && hosting->processes[i].binary)
				return true;
	return false;
}

struct stint_error *runtimes_take_note(struct runtimes *runtimes, const uint8_t *record, bool *is_a_note)
{
	*is_a_note = false;
	FOR_EACH_INDEX(i)
		if (all[i]->take_note && !*is_a_note)
			TRY(all[i]->take_note(runtimes->states[i], record, is_a_note));
	return NULL;
}

struct guiding {
	struct runtimes *runtimes;
	struct hosting *hosting;
	struct runtime_sample sample;
};

static const struct runtime_sample *sample_for(struct guiding *guiding, size_t index)
{
	guiding->sample.process = &guiding->hosting->processes[index];
	return guiding->sample.process->binary ? &guiding->sample : NULL;
}

static enum guided_step step(void *context, struct stack_frame *frame, struct guided_frames *named)
{
	struct guiding *guiding = context;
	enum guided_step result = STEP_DECLINED;
	FOR_EACH_INDEX(i)
		if (result == STEP_DECLINED && all[i]->step && sample_for(guiding, i))
			result = all[i]->step(guiding->runtimes->states[i], &guiding->sample, frame, named);
	return result;
}

/// Only one runtime splices a chain, since the frames that it adds have no stack pointers.
static struct stint_error *splice_frames(struct guiding *guiding, struct words *chain)
{
	struct runtimes *runtimes = guiding->runtimes;
	const uint64_t *words = (const uint64_t *)chain->bytes;
	size_t first = user_part_of(*chain) + 1;
	const struct native_frames native = { words + first, runtimes->stack_pointers.items + first,
					      chain->count - first };
	struct addresses *frames = &runtimes->spliced[0], *whole = &runtimes->spliced[1];
	frames->count = whole->count = 0;
	FOR_EACH_INDEX(i)
		if (!frames->count && all[i]->splice && sample_for(guiding, i))
			TRY(all[i]->splice(runtimes->states[i], &guiding->sample, native, frames));
	if (!frames->count)
		return NULL;
	TRY_ALLOC(VECTOR_RESERVE(whole, first + frames->count));
	memcpy(mempcpy(whole->items, words, first * sizeof(*words)), frames->items, frames->count * sizeof(*words));
	*chain = (struct words){ (const uint8_t *)whole->items, first + frames->count };
	return NULL;
}

static struct hosting *hosting_of(const struct runtimes *runtimes, const struct sample_setting *setting)
{
	return runtimes->hostings.count ? SET_FIND(&runtimes->hostings, key_of(setting->space, setting->moment)) : NULL;
}

bool runtimes_are_in(const struct runtimes *runtimes, const struct sample_setting *setting)
{
	return hosting_of(runtimes, setting);
}

struct stint_error *runtimes_unwind(struct runtimes *runtimes, struct unwinder *unwinder,
				    const struct sample_setting *setting, const struct sample_extras *extras,
				    enum stack_end cut, struct words *chain, struct text *out)
{
	struct hosting *hosting = hosting_of(runtimes, setting);
	if (!hosting)
		return unwind_copy(unwinder, setting, extras, cut, NULL, chain);
	struct guiding guiding = { runtimes, hosting, { NULL, setting, extras, &runtimes->names, runtimes->time } };
	const struct walk_guide guide = { step, &guiding, &runtimes->stack_pointers };
	const uint8_t *before = chain->bytes;
	TRY(unwind_copy(unwinder, setting, extras, cut, &guide, chain));
	if (chain->bytes != before)
		TRY(splice_frames(&guiding, chain));
	text_bytes(out, runtimes->names.records.items, runtimes->names.records.count);
	runtimes->names.records.count = 0;
	return runtimes->names.records.failed ? error_no_memory() : NULL;
}

void runtimes_conclude(const struct runtimes *runtimes, const struct notes *notes)
{
	FOR_EACH_INDEX(i)
		if (all[i]->conclude)
			all[i]->conclude(runtimes->states[i], notes);
}
