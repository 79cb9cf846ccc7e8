#include "machine/losses.h"

#include "binary/elf/linkage.h"
#include "binary/jit/runtimes.h"

struct loaded_file {
	struct binary *key;
	const struct linkage *linkage;
	/// When it was first mapped.
	moment_t born;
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

/// A forked process runs the program of its parent.
static moment_t start_of_program(const struct space *space, moment_t moment)
{
	for (; space; moment = MIN(moment, space->forked), space = space->parent)
		if (space_last_exec(space, moment))
			return space_last_exec(space, moment);
	return 0;
}

static struct stint_error *list_files(const struct space *space, moment_t now, struct process *process)
{
	moment_t start = start_of_program(space, now);
	for (struct space_span span = { 0 }; span.last != UINT64_MAX;) {
		const struct mapping *mapping = space_find_mapped(space, span.last + 1, now, &span);
		if (!mapping || binary_identity(mapping->binary)->kind != BINARY_FILE)
			continue;
		bool is_left_over = mapping->born < start;
		TRY_ALLOC(VECTOR_PUSH(&process->spans, (struct mapped_span){ span, is_left_over }));
		if (is_left_over)
			continue;
		struct loaded_file *file = SET_ADD(&process->files, mapping->binary);
		TRY_ALLOC(file);
		file->born = file->born ? MIN(file->born, mapping->born) : mapping->born;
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

/// Marks ROOT, and all that it needs.
static struct stint_error *let_stay(struct process *process, struct loaded_file *root, bool *unloads)
{
	size_t first = process->staying.count;
	root->stays = true;
	TRY_ALLOC(VECTOR_PUSH(&process->staying, root));
	for (size_t i = first; i < process->staying.count; i++) {
		const struct linkage *linkage = process->staying.items[i]->linkage;
		*unloads |= linkage->calls_dlclose;
		FOR_EACH(file, &process->files)
			if (!file->stays && (file->stays = needs(linkage, file)))
				TRY_ALLOC(VECTOR_PUSH(&process->staying, file));
	}
	return NULL;
}

/// A library closes what it opened, which came after it. So those up to the first that calls dlclose() stay.
static struct stint_error *find_staying(struct process *process, uint16_t misc)
{
	bool unloads = false;
	FOR_EACH(file, &process->files)
		if (file->linkage->is_program)
			TRY(let_stay(process, file, &unloads));
	if (unloads)
		return NULL;
	moment_t first_unloader = UINT32_MAX;
	// What Python, Java and their like open stays, and most of them have a library such as OpenSSL among it.
	bool keeps_extensions = false;
	FOR_EACH(file, &process->files)
		keeps_extensions |= !(misc & MISC_LOST_SIDE_BAND) && runtime_cure(binary_identity(file->key)->path);
	FOR_EACH(file, &process->files)
		if (file->linkage->calls_dlclose && !keeps_extensions)
			first_unloader = MIN(first_unloader, file->born);
	FOR_EACH(file, &process->files) {
		if (file->born == first_unloader)
			TRY(let_stay(process, file, &unloads));
		file->stays |= file->born < first_unloader;
	}
	return NULL;
}

static struct stint_error *doubt_space(struct space *space, struct binaries *binaries, uint16_t misc, moment_t now)
{
	SCOPED(process) process = { 0 };
	TRY(list_files(space, now, &process));
	TRY(find_staying(&process, misc));
	FOR_EACH(mapped, &process.spans) {
		const struct space_span *span = &mapped->span;
		struct mapping cover = { .start = span->first, .born = now };
		if (!mapped->is_left_over) {
			// Programs that are not moved at random all lie in one place.
			bool may_be_succeeded = misc & MISC_LOST_SIDE_BAND && span->first < FIXED_ADDRESS_LIMIT;
			if (!may_be_succeeded && SET_FIND(&process.files, span->binary)->stays)
				continue;
			TRY_ALLOC(cover.binary = binaries_get(
					  binaries, &(struct binary_identity){ BINARY_ANONYMOUS, LOST_MAPPING_PATH }));
		}
		TRY(space_map(space, span->last - span->first + 1, cover));
	}
	return NULL;
}

struct stint_error *losses_apply(struct tasks *tasks, struct binaries *binaries, uint16_t misc, moment_t now)
{
	FOR_EACH(thread, &tasks->threads) {
		struct space *space =
			thread->exited || !thread->history.count ? NULL : VECTOR_LAST(&thread->history)->space;
		if (!space || space->doubted >= space->changed)
			continue;
		TRY(doubt_space(space, binaries, misc, now));
		space->doubted = now;
	}
	return NULL;
}
