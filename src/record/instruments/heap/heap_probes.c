#include "record/instruments/heap/heap_probes.h"

#include "base/file.h"
#include "binary/find/paths.h"
#include "binary/jit/runtimes.h"
#include "binary/sites/boundaries.h"
#include "binary/sites/program.h"
#include "kernel/existing.h"

enum {
	/// The kernel takes room for all of it with each sample, however short the stack.
	USUAL_COPY_BYTES = 32 << 10
};

static const struct allocator_function {
	/// One that ends with * is the start of several names.
	const char *name;
	enum heap_call call;
} functions[] = {
	{ "malloc", HEAP_CALL_MALLOC },
	{ "valloc", HEAP_CALL_MALLOC },
	{ "pvalloc", HEAP_CALL_MALLOC },
	{ "calloc", HEAP_CALL_CALLOC },
	{ "memalign", HEAP_CALL_MEMALIGN },
	{ "aligned_alloc", HEAP_CALL_MEMALIGN },
	{ "posix_memalign", HEAP_CALL_POSIX_MEMALIGN },
	{ "realloc", HEAP_CALL_REALLOC },
	{ "free", HEAP_CALL_FREE },
	{ "mmap", HEAP_CALL_MMAP },
	{ "mremap", HEAP_CALL_MREMAP },
	{ "munmap", HEAP_CALL_MUNMAP },
	{ "_Znwm*", HEAP_CALL_NEW },
	{ "_Znam*", HEAP_CALL_NEW },
	{ "_ZdlPv*", HEAP_CALL_FREE },
	{ "_ZdaPv*", HEAP_CALL_FREE },
};

struct stint_error *heap_probes_open(struct heap_probes *probes, const struct target *target,
				     const struct perf_event_attr *opened, uint32_t most_copied,
				     struct event_layouts *layouts)
{
	const struct perf_event_attr plain = {
		.sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_RAW,
		.sample_id_all = 1,
		.use_clockid = opened->use_clockid,
		.clockid = opened->clockid,
	};
	struct perf_event_attr copy = plain;
	copy.sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
	copy.sample_regs_user = SAVED_REGISTER_MASK;
	copy.sample_stack_user = MIN(most_copied ?: USUAL_COPY_BYTES, MOST_COPIED_BYTES);
	TRY(heap_tracer_new(&target->online, &copy, &plain, &probes->tracer));
	const struct heap_tracer *tracer = probes->tracer;
	probes->first_layout = layouts->events.count;
	TRY(event_layouts_add(layouts, &(struct written_event){ &copy, .ids = tracer->copy_ids.items,
								.id_count = tracer->copy_ids.count }));
	return event_layouts_add(layouts, &(struct written_event){ &plain, .ids = tracer->message_ids.items,
								   .id_count = tracer->message_ids.count });
}

static const struct program_symbol *function_named(const struct program *program, const char *name)
{
	FOR_EACH(function, &program->functions)
		if (!strcmp(function->name, name))
			return function;
	return NULL;
}

struct offsets {
	VECTOR_OF(uint64_t);
};

/// Where the probes of one file go.
struct places {
	/// With the cookie of each.
	struct offsets entries, calls;
	/// The entries that get a return probe, and the return instructions of the others.
	struct offsets returning, returns;
	struct binaries *binaries;
};

static void places_release(struct places *places)
{
	VECTOR_RELEASE(&places->entries);
	VECTOR_RELEASE(&places->calls);
	VECTOR_RELEASE(&places->returning);
	VECTOR_RELEASE(&places->returns);
	if (places->binaries)
		binaries_free(places->binaries);
}

static bool has(const struct offsets *offsets, uint64_t offset)
{
	FOR_EACH(known, offsets)
		if (*known == offset)
			return true;
	return false;
}

static struct stint_error *add_returns(struct places *places, const struct program *program,
				       const struct program_symbol *function)
{
	if (!places->binaries)
		TRY(binaries_new(&(struct binary_search){ 0 }, &places->binaries));
	struct binary *binary =
		binaries_get(places->binaries,
			     &(struct binary_identity){ BINARY_FILE, program->path, program->files.runtime->build_id });
	TRY_ALLOC(binary);
	SCOPED(boundaries) boundaries = { 0 };
	TRY(boundaries_find(binary, function->offset, function->size, &boundaries));
	FOR_EACH(boundary, &boundaries)
		if (boundary->kinds & BOUNDARY_RETURN && !has(&places->returns, boundary->key))
			TRY_ALLOC(VECTOR_PUSH(&places->returns, boundary->key));
	return NULL;
}

/// tcmalloc's new jumps to these through stubs, which hide where it returns.
static bool ends_new(const char *name)
{
	return starts_with(name, "_ZN8tcmalloc") && !strchr(name, '.') &&
	       (strstr(name, "allocate_full_cpp") || strstr(name, "memalign_pages") ||
		strstr(name, "FetchFromCentralCache"));
}

static struct stint_error *find_places(const struct program *program, struct places *places)
{
	// Any other new calls malloc.
	bool has_own_new = function_named(program, "mallocx") || function_named(program, "tc_malloc") ||
			   function_named(program, "mi_malloc");
	FOR_EACH(function, &program->functions) {
		TRY(has_own_new && ends_new(function->name) ? add_returns(places, program, function) : NULL);
		for (const struct allocator_function *known = functions; known < functions + COUNT_OF(functions);
		     known++) {
			bool is_operator = *known->name == '_';
			bool fits = is_operator
					    ? has_own_new &&
						      !strncmp(function->name, known->name, strlen(known->name) - 1) &&
						      !strchr(function->name, '.')
					    : !strcmp(function->name, known->name);
			if (!fits || function->is_indirect || has(&places->entries, function->offset))
				continue;
			TRY_ALLOC(VECTOR_PUSH(&places->entries, function->offset) &&
				  VECTOR_PUSH(&places->calls, known->call));
			TRY_ALLOC(known->call >= HEAP_CALL_NEW || VECTOR_PUSH(&places->returning, function->offset));
			TRY(known->call == HEAP_CALL_NEW ? add_returns(places, program, function) : NULL);
		}
	}
	return NULL;
}

/// Returns come first, or a call might never be seen to end.
static struct stint_error *probe_file(struct heap_tracer *tracer, const struct program *program, pid_t pid)
{
	SCOPED(places) places = { 0 };
	TRY(find_places(program, &places));
	const struct uprobe_set returning = { program->path, places.returning.items, places.returning.items,
					      places.returning.count, true };
	const struct uprobe_set returns = { program->path, places.returns.items, places.returns.items,
					    places.returns.count };
	const struct uprobe_set entries = { program->path, places.entries.items, places.calls.items,
					    places.entries.count };
	TRY(uprobes_attach(&returning, pid, tracer->on_return, &tracer->links));
	TRY(uprobes_attach(&returns, pid, tracer->on_return, &tracer->links));
	return uprobes_attach(&entries, pid, tracer->on_entry, &tracer->links);
}

static struct stint_error *take_file(struct heap_probes *probes, const struct mmap_record *mapping, bool *has_malloc)
{
	SCOPED(text) path = { 0 };
	text_format(&path, "/proc/self/root%s",
		    mapping_path(mapping->pid, mapping->start, mapping->start + mapping->length).text);
	OWNED(program) program = NULL;
	TRY(error_within(program_open(text_string(&path), NULL, &program), "%s", mapping->path));
	const struct program_symbol *plain = function_named(program, "_Znwm");
	if (plain)
		TRY_ALLOC(VECTOR_PUSH(&probes->plain_news,
				      (struct plain_new){ mapping->pid,
							  mapping->start + plain->offset - mapping->file_offset,
							  plain->size }));
	if (!function_named(program, "malloc"))
		return NULL;
	*has_malloc = true;
	return error_within(probe_file(probes->tracer, program, mapping->pid), "%s", mapping->path);
}

static bool may_allocate(const char *name)
{
	return strstr(name, "malloc") || starts_with(name, "libc.so") || starts_with(name, "libc-") ||
	       starts_with(name, "ld-musl") || starts_with(name, "libstdc++") || starts_with(name, "libc++");
}

static struct stint_error *attach_to(struct heap_probes *probes, pid_t pid, struct heap_tasks *tasks)
{
	SCOPED(text) records = { 0 };
	TRY(encode_existing_process(&(struct existing_state){ &(struct perf_event_attr){ 0 }, .mappings = true }, pid,
				    &records));
	SCOPED(text) link = { 0 };
	text_format(&link, "/proc/%d/exe", pid);
	char own[PATH_MAX] = "";
	if (readlink(text_string(&link), own, sizeof(own) - 1) < 0)
		return NULL;
	struct heap_programs *programs = &tasks->programs;
	struct text *out = tasks->books.out;
	const char *program = strings_intern(&programs->paths, own, strlen(own));
	TRY_ALLOC(program);
	bool has_malloc = false;
	SCOPED(strings) taken = { 0 };
	FOR_EACH_RECORD(record, &records) {
		struct mmap_record mapping;
		if (record_type(record) != PERF_RECORD_MMAP2 || !decode_mmap(record, &mapping))
			continue;
		const char *name = mapping.path + file_folder_length(mapping.path);
		if (is_java_runtime(name))
			TRY(heap_programs_tell(programs, program, CAVEAT_JVM, out));
		if (!may_allocate(name) && strcmp(mapping.path, own) != 0)
			continue;
		size_t before = taken.count;
		TRY_ALLOC(strings_intern(&taken, mapping.path, strlen(mapping.path)));
		TRY(taken.count > before ? take_file(probes, &mapping, &has_malloc) : NULL);
	}
	TRY(heap_programs_judge(programs, program, false, out));
	struct heap_process *process = heap_books_process(&tasks->books, pid);
	TRY_ALLOC(process);
	// Threads begin and end while they are counted, so what it holds at its exit stays in the books.
	process->threads = INT32_MAX / 2;
	return heap_programs_tell(programs, program, has_malloc ? CAVEAT_ATTACHED : CAVEAT_NO_MALLOC, out);
}

struct stint_error *heap_probes_attach(struct heap_probes *probes, const struct target *target,
				       struct heap_tasks *tasks)
{
	FOR_EACH(thread, &target->threads)
		TRY(SET_FIND(&tasks->books.processes, thread->pid) ? NULL : attach_to(probes, thread->pid, tasks));
	return NULL;
}

static bool is_in_plain_new(const struct heap_probes *probes, int32_t pid, uint64_t address)
{
	FOR_EACH(plain, &probes->plain_news)
		if (plain->pid == pid && address - plain->start < plain->size)
			return true;
	return false;
}

struct stint_error *heap_probes_see(struct heap_probes *probes, const struct event_layouts *layouts,
				    const uint8_t *record, bool *is_kept)
{
	const struct recorded_event *event = event_of_record(layouts, record);
	// The program counts its losses itself.
	*is_kept = (size_t)(event - layouts->events.items) - probes->first_layout > 1;
	if (*is_kept || record_type(record) != PERF_RECORD_SAMPLE)
		return NULL;
	struct sample sample;
	struct sample_extras extras;
	struct heap_probe_message told = { 0 };
	TRY(decode_whole_sample(event, record, &sample, &extras));
	memcpy(&told, extras.raw.at, MIN(sizeof(told), cursor_left(&extras.raw)));
	struct heap_message message = { sizeof(message), told.kind,    0,	  sample.pid, sample.tid, sample.time,
					sample.time,	 told.address, told.bytes };
	struct message_stack stack = { told.weight, told.caller };
	size_t copied = cursor_left(&extras.user_stack) / sizeof(uint64_t) * sizeof(uint64_t);
	if (has_stack(&message)) {
		message.size += sizeof(stack) + copied;
		message.flags = (extras.user_stack_is_full ? MESSAGE_STACK_IS_CUT : 0) |
				(is_in_plain_new(probes, sample.pid, told.caller) ? MESSAGE_THROUGH_NEW : 0);
		for (size_t i = 0; i < MIN(extras.user_registers.values.count, SAVED_REGISTERS); i++)
			stack.registers[i] = word_at(extras.user_registers.values, i);
	}
	text_bytes(&probes->queue, &message, sizeof(message));
	if (has_stack(&message)) {
		text_bytes(&probes->queue, &stack, sizeof(stack));
		text_bytes(&probes->queue, extras.user_stack.at, copied);
	}
	return probes->queue.failed ? error_no_memory() : NULL;
}

struct stint_error *heap_probes_read(struct heap_probes *probes, uint64_t horizon, struct arrivals *arrivals)
{
	struct text spare = probes->taken;
	probes->taken = probes->queue;
	probes->queue = spare;
	probes->queue.count = 0;
	struct heap_arrival arrival;
	for (size_t at = 0; at < probes->taken.count &&
			    read_message((const uint8_t *)probes->taken.items + at, probes->taken.count - at, &arrival);
	     at += arrival.message.size) {
		if (arrival.message.time >= horizon)
			text_bytes(&probes->queue, probes->taken.items + at, arrival.message.size);
		else
			TRY_ALLOC(VECTOR_PUSH(arrivals, arrival));
	}
	return probes->queue.failed ? error_no_memory() : NULL;
}

void heap_probes_release(struct heap_probes *probes)
{
	heap_tracer_drop(&probes->tracer);
	VECTOR_RELEASE(&probes->plain_news);
	text_release(&probes->queue);
	text_release(&probes->taken);
}
