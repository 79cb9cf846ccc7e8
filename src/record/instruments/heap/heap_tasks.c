#include "record/instruments/heap/heap_tasks.h"

#include "base/file.h"
#include "binary/jit/runtimes.h"
#include "kernel/settings.h"
#include "perfdata/records.h"

struct stint_error *heap_tasks_see(struct heap_tasks *tasks, const uint8_t *record, uint64_t time)
{
	struct task_change change = { time, tasks->seen++, record_type(record) };
	struct task_record task;
	struct comm_record comm;
	struct mmap_record mapping;
	if ((change.type == PERF_RECORD_FORK || change.type == PERF_RECORD_EXIT) && decode_task(record, &task)) {
		change.pid = task.pid;
		change.tid = task.tid;
	} else if (change.type == PERF_RECORD_COMM && decode_comm(record, &comm) && comm.exec) {
		change.pid = comm.pid;
	} else if (change.type == PERF_RECORD_MMAP2 && decode_mmap(record, &mapping) && *mapping.path == '/' &&
		   mapping.path[1] != '/') {
		change.pid = mapping.pid;
		TRY_ALLOC(change.path = strings_intern(&tasks->programs.paths, mapping.path, strlen(mapping.path)));
	} else {
		return NULL;
	}
	TRY_ALLOC(VECTOR_PUSH(&tasks->changes, change));
	return NULL;
}

static int compare_changes(const void *a, const void *b, void *unused)
{
	const struct task_change *first = a, *second = b;
	return COMPARE(first->time, second->time) ?: COMPARE(first->sequence, second->sequence);
}

void heap_tasks_sort(struct heap_tasks *tasks)
{
	tasks->changes.count -= tasks->applied;
	if (tasks->applied)
		memmove(tasks->changes.items, tasks->changes.items + tasks->applied,
			tasks->changes.count * sizeof(*tasks->changes.items));
	tasks->applied = 0;
	VECTOR_SORT(&tasks->changes, compare_changes, NULL);
}

static struct stint_error *mind_silence(struct heap_tasks *tasks, const struct heap_process *process)
{
	if (!tasks->has_preload || !process->program || process->has_greeted)
		return NULL;
	return heap_programs_judge(&tasks->programs, process->program, true, tasks->books.out);
}

static struct stint_error *take_mapping(struct heap_tasks *tasks, struct heap_process *process, const char *path)
{
	// The kernel maps the program before anything else.
	if (process->has_begun_program && !process->program)
		return heap_programs_judge(&tasks->programs, process->program = path, false, tasks->books.out);
	if (process->program && is_java_runtime(path + file_folder_length(path)))
		return heap_programs_tell(&tasks->programs, process->program, CAVEAT_JVM, tasks->books.out);
	return NULL;
}

static struct stint_error *apply(struct heap_tasks *tasks, const struct task_change *change)
{
	struct heap_books *books = &tasks->books;
	struct heap_process *process = SET_FIND(&books->processes, change->pid);
	bool is_birth = change->type == PERF_RECORD_FORK && change->pid == change->tid;
	if (process && change->type == PERF_RECORD_MMAP2)
		return take_mapping(tasks, process, change->path);
	if (process && (change->type == PERF_RECORD_FORK || change->type == PERF_RECORD_EXIT))
		process->threads = is_birth ? 0 : process->threads + (change->type == PERF_RECORD_FORK ? 1 : -1);
	if (process && (!process->threads || change->type == PERF_RECORD_COMM)) {
		TRY(mind_silence(tasks, process));
		heap_books_end_program(books, process, change->time);
		heap_books_forget(books, process);
	}
	if (is_birth || change->type == PERF_RECORD_COMM) {
		TRY_ALLOC(process = heap_books_process(books, change->pid));
		process->has_begun_program = !is_birth;
	}
	return NULL;
}

struct stint_error *heap_tasks_apply_until(struct heap_tasks *tasks, uint64_t time)
{
	while (tasks->applied < tasks->changes.count && tasks->changes.items[tasks->applied].time < time)
		TRY(apply(tasks, &tasks->changes.items[tasks->applied++]));
	return NULL;
}

struct stint_error *heap_tasks_greet(struct heap_tasks *tasks, const struct heap_message *hello)
{
	struct heap_process *process = heap_books_process(&tasks->books, hello->pid);
	TRY_ALLOC(process);
	process->has_greeted = true;
	if (!(hello->flags & MESSAGE_OWN_MALLOC) || !process->program)
		return NULL;
	return heap_programs_tell(&tasks->programs, process->program, CAVEAT_OWN_MALLOC, tasks->books.out);
}

struct stint_error *heap_tasks_finish(struct heap_tasks *tasks)
{
	FOR_EACH(process, &tasks->books.processes)
		TRY(mind_silence(tasks, process));
	return NULL;
}

uint64_t heap_tasks_resident_bytes(const struct heap_tasks *tasks)
{
	SCOPED(text) buffer = { 0 };
	uint64_t pages = 0;
	FOR_EACH(process, &tasks->books.processes) {
		bool holds = process->blocks.count || process->mappings.count;
		const char *sizes = holds ? setting_text(&buffer, "/proc/%d/statm", process->key) : NULL;
		if (sizes)
			pages += strtoull(sizes + strcspn(sizes, " "), NULL, 10);
	}
	return pages * getpagesize();
}

void heap_tasks_release(struct heap_tasks *tasks)
{
	heap_books_release(&tasks->books);
	heap_programs_release(&tasks->programs);
	VECTOR_RELEASE(&tasks->changes);
}
