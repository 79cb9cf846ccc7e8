#include "machine/losses.h"

#include "binary/linkage.h"

struct loaded_file {
	struct binary *key;
	const struct linkage *linkage;
	bool stays;
};

struct mapped_span {
	struct space_span span;
	/// An earlier program of the process mapped it, so what is there now was never recorded.
	bool is_left_over;
};

/// The files in one address space.
struct process {
	VECTOR(struct mapped_span) spans;
	SET(struct loaded_file) files;
	/// Those that stay, in the order in which that was found.
	VECTOR(struct loaded_file *) staying;
};

static void process_release(struct process *process)
{
	VECTOR_RELEASE(&process->spans);
	SET_RELEASE(&process->files);
	VECTOR_RELEASE(&process->staying);
}

static struct stint_error *list_files(const struct space *space, moment_t now, struct process *process)
{
	for (struct space_span span = { 0 }; span.last != UINT64_MAX;) {
		const struct mapping *mapping = space_find_mapped(space, span.last + 1, now, &span);
		if (!mapping || binary_identity(mapping->binary)->kind != BINARY_FILE)
			continue;
		bool is_left_over = mapping->born < space_last_exec(space, now);
		TRY_ALLOC(VECTOR_PUSH(&process->spans, (struct mapped_span){ span, is_left_over }));
		if (is_left_over)
			continue;
		struct loaded_file *file = SET_ADD(&process->files, mapping->binary);
		TRY_ALLOC(file);
		TRY(binary_linkage(file->key, &file->linkage));
	}
	return NULL;
}

/// Names are interned in the store.
static bool needs(const struct linkage *linkage, const struct loaded_file *file)
{
	for (size_t i = 0; i < linkage->need_count; i++)
		if (linkage->needs[i] == file->linkage->name || linkage->needs[i] == binary_short_name(file->key))
			return true;
	return false;
}

/// Marks the program, and all that it needs.
static struct stint_error *find_staying(struct process *process, bool *unloads)
{
	FOR_EACH(file, &process->files)
		if ((file->stays = file->linkage->is_program))
			TRY_ALLOC(VECTOR_PUSH(&process->staying, file));
	for (size_t i = 0; i < process->staying.count; i++) {
		const struct linkage *linkage = process->staying.items[i]->linkage;
		*unloads |= linkage->calls_dlclose;
		FOR_EACH(file, &process->files)
			if (!file->stays && (file->stays = needs(linkage, file)))
				TRY_ALLOC(VECTOR_PUSH(&process->staying, file));
	}
	return NULL;
}

static struct stint_error *doubt_space(struct space *space, struct binaries *binaries, moment_t now)
{
	SCOPED(process) process = { 0 };
	bool unloads = false;
	TRY(list_files(space, now, &process));
	TRY(find_staying(&process, &unloads));
	FOR_EACH(mapped, &process.spans) {
		const struct space_span *span = &mapped->span;
		struct mapping cover = { .start = span->first, .born = now };
		if (!mapped->is_left_over) {
			if (!unloads || SET_FIND(&process.files, span->binary)->stays)
				continue;
			TRY_ALLOC(cover.binary = binaries_get(
					  binaries, &(struct binary_identity){ BINARY_ANONYMOUS, LOST_MAPPING_PATH }));
		}
		TRY(space_map(space, span->last - span->first + 1, cover));
	}
	return NULL;
}

struct stint_error *losses_apply(struct tasks *tasks, struct binaries *binaries, moment_t now)
{
	FOR_EACH(thread, &tasks->threads) {
		struct space *space =
			thread->exited || !thread->history.count ? NULL : VECTOR_LAST(&thread->history)->space;
		if (!space || space->doubted >= space->changed)
			continue;
		TRY(doubt_space(space, binaries, now));
		space->doubted = now;
	}
	return NULL;
}
