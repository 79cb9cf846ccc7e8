#include "record/instruments/python/watched.h"

#include "binary/find/paths.h"

#include <sys/mman.h>

static void thread_release(struct watched_python_thread *thread)
{
	free(thread->holders);
	text_release(&thread->chain);
}

static void process_release(struct watched_python *process)
{
	FOR_EACH(thread, &process->threads)
		thread_release(thread);
	SET_RELEASE(&process->threads);
	SET_RELEASE(&process->sent);
}

void watched_pythons_release(struct watched_pythons *pythons)
{
	FOR_EACH(process, pythons)
		process_release(process);
	SET_RELEASE(pythons);
	SET_RELEASE(&pythons->files);
}

/// The first way takes privilege. The second finds a container's files, and the last a program that was deleted.
static struct elf_file *open_mapped(const struct mmap_record *mmap)
{
	for (int way = 0; way < 3; way++) {
		SCOPED(text) path = { 0 };
		if (way == 0)
			text_put(&path, mapping_path(mmap->pid, mmap->start, mmap->start + mmap->length).text);
		else if (way == 1)
			text_format(&path, "/proc/%d/root%s", mmap->pid, mmap->path);
		else if (!strstr(mmap->path, ".so"))
			text_format(&path, "/proc/%d/exe", mmap->pid);
		struct elf_file *elf = NULL;
		stint_error_free(elf_file_open(text_string(&path), &elf));
		if (elf)
			return elf;
	}
	return NULL;
}

static struct stint_error *add_process(struct watched_pythons *pythons, int32_t pid, struct python_process python,
				       uint64_t time)
{
	struct watched_python *process = SET_ADD(pythons, pid);
	TRY_ALLOC(process);
	if (process->process.runtime == python.runtime && !process->ended)
		return NULL;
	process_release(process);
	*process = (struct watched_python){ pid, python, time, .is_new = true };
	pythons->has_new = true;
	for (struct early_fork fork; early_forks_take(&pythons->forks, pid, time, &fork);)
		TRY(add_process(pythons, fork.pid, python, fork.time));
	return NULL;
}

static struct stint_error *see_mapping(struct watched_pythons *pythons, const struct mmap_record *mmap, uint64_t time)
{
	if (!(mmap->protection & PROT_EXEC) || mmap->pid <= 0 || !may_be_python(mmap->path))
		return NULL;
	uint64_t key = hash_mix(hash_bytes(mmap->path, strlen(mmap->path)), mmap->inode);
	key = hash_mix(key, hash_bytes(mmap->build_id.bytes, mmap->build_id.size));
	struct examined_file *file = SET_FIND(&pythons->files, key);
	if (!file) {
		OWNED(elf_file) elf = open_mapped(mmap);
		if (!elf)
			return NULL;
		TRY_ALLOC(file = SET_ADD(&pythons->files, key));
		if (!python_interpreter_read(elf, mmap->path, &file->interpreter))
			file->interpreter.is_known = false;
	}
	const struct python_process python = { file->interpreter.runtime + mmap->start - mmap->file_offset,
					       file->interpreter.layout };
	return file->interpreter.is_known ? add_process(pythons, mmap->pid, python, time) : NULL;
}

static struct stint_error *see_fork(struct watched_pythons *pythons, const struct early_fork *fork)
{
	const struct watched_python *parent = SET_FIND(pythons, fork->parent_pid);
	const struct watched_python *child = SET_FIND(pythons, fork->pid);
	if (fork->pid == fork->parent_pid || (child && child->since > fork->time))
		return NULL;
	if (parent && (!parent->ended || parent->ended > fork->time))
		return add_process(pythons, fork->pid, parent->process, fork->time);
	early_forks_add(&pythons->forks, *fork);
	return NULL;
}

struct stint_error *watched_pythons_see(struct watched_pythons *pythons, const uint8_t *record, uint64_t time)
{
	uint32_t type = record_type(record);
	struct mmap_record mmap;
	struct comm_record comm;
	struct task_record task;
	if (type == PERF_RECORD_MMAP2 && decode_mmap(record, &mmap))
		return see_mapping(pythons, &mmap, time);
	if (type == PERF_RECORD_FORK && !(record_misc(record) & MISC_FORK_FROM_PROC) && decode_task(record, &task))
		return see_fork(pythons, &(struct early_fork){ task.pid, task.parent_pid, time });
	if (type == PERF_RECORD_COMM && decode_comm(record, &comm) && comm.exec)
		task = (struct task_record){ .pid = comm.pid, .tid = comm.pid };
	else if (type != PERF_RECORD_EXIT || !decode_task(record, &task))
		return NULL;
	struct watched_python *process = SET_FIND(pythons, task.pid);
	struct watched_python_thread *thread = process ? SET_FIND(&process->threads, task.tid) : NULL;
	if (thread && time > process->since)
		thread->ended = time;
	if (process && task.tid == task.pid && time > process->since)
		process->ended = time;
	return NULL;
}

void watched_pythons_forget(struct watched_pythons *pythons, uint64_t time)
{
	for (size_t i = pythons->count; i--;) {
		struct watched_python *process = &pythons->items[i];
		for (size_t place = process->threads.count; place--;) {
			struct watched_python_thread *thread = &process->threads.items[place];
			if (thread->ended && thread->ended < time) {
				thread_release(thread);
				SET_REMOVE(&process->threads, thread);
			}
		}
		if (process->ended && process->ended < time) {
			process_release(process);
			SET_REMOVE(pythons, process);
		}
	}
}
