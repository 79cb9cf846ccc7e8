#include "analysis/c2c/sharing.h"

#include "base/words.h"
#include "binary/dwarf/source.h"
#include "stream/causes.h"

#include <inttypes.h>
#include <sys/mman.h>

enum {
	MOST_CALLER_FRAMES = 8
};

#define FIRST_SHARED_OWNER BIT(63)

/// The timeline does not keep which mappings are shared.
struct stint_error *sharing_take_mapping(void *state, struct analysis_run *run, const struct observation *seen)
{
	struct sharing *sharing = state;
	struct mmap_record mmap;
	if (!decode_mmap(seen->entry->record, &mmap) || !(mmap.flags & MAP_SHARED))
		return NULL;
	struct task task = tasks_find(&run->slice.window->timeline->tasks, mmap.pid, mmap.tid, seen->moment);
	const struct mapping *mapping = space_find(task.space, mmap.start, seen->moment);
	if (!mapping || mapping->start != mmap.start)
		return NULL;
	// A file may have several names, so its path counts only where a build id took the inode's place. So does a
	// System V segment's, whose id stands for an inode on the device where other shared memory has real ones.
	bool by_path = !mmap.inode || starts_with(mmap.path, "/SYSV");
	const char *path = by_path ? strings_intern(&run->strings, mmap.path, strlen(mmap.path)) : "";
	struct shared_object *object =
		SET_ADD(&sharing->objects, { (uint64_t)mmap.device_major << 32 | mmap.device_minor, mmap.inode, path });
	struct shared_mapping *shared = SET_ADD(&sharing->mappings, mapping->born);
	TRY_ALLOC(path && object && shared);
	shared->owner = FIRST_SHARED_OWNER + (object - sharing->objects.items);
	shared->file_offset = mmap.file_offset;
	return NULL;
}

static bool is_kernel_address(uint64_t address)
{
	return address >> 63;
}

static struct cache_line_key line_of(const struct sharing *sharing, const struct observation *seen,
				     const struct mapping *mapping, uint64_t address)
{
	const struct shared_mapping *shared = mapping ? SET_FIND(&sharing->mappings, mapping->born) : NULL;
	uint64_t machine = (uint64_t)(seen->task.machine_pid & INT32_MAX) << 32;
	uint64_t owner =
		shared ? shared->owner : machine | (is_kernel_address(address) ? 0 : (uint32_t)seen->sample.pid);
	uint64_t start = shared ? address - mapping->start + shared->file_offset : address;
	return (struct cache_line_key){ owner, start & -sharing->line_bytes };
}

static struct place place_of_data(const struct window *window, const struct observation *seen, uint64_t address)
{
	if (is_kernel_address(address))
		return window_place_anywhere(window, seen, address, &(uint16_t){ 0 });
	struct data_place data = window_data_place(window, seen, address);
	return (struct place){ address, data.binary, data.offset + (data.symbol ? data.symbol->start : 0) };
}

static struct stint_error *note_line(struct sharing *sharing, struct analysis_run *run, const struct observation *seen,
				     const struct touch *touch, uint64_t address)
{
	if (SET_FIND(&sharing->lines, touch->key.line))
		return NULL;
	struct cache_line *line = SET_ADD(&sharing->lines, touch->key.line);
	TRY_ALLOC(line);
	line->place = place_of_data(run->slice.window, seen, address);
	line->place.address -= touch->key.offset;
	line->place.offset -= touch->key.offset;
	return NULL;
}

struct stint_error *sharing_take(void *state, struct analysis_run *run, const struct occurrence *occurrence)
{
	struct sharing *sharing = state;
	const struct observation *seen = occurrence->seen;
	const struct sample *sample = &seen->sample;
	struct sample_extras extras;
	if (!(seen->format->attr.sample_type & PERF_SAMPLE_DATA_SRC) ||
	    !filter_shows_record(run->filter, run->slice.window, seen) ||
	    !walker_extras(run->slice.walker, seen, &extras))
		return NULL;
	uint32_t outcomes = outcomes_of(extras.data_source, extras.address);
	if (!extras.address || outcomes & BIT(ACCESS_OTHER)) {
		outcome_counts_add(&sharing->totals, outcomes, 1);
		return NULL;
	}
	const struct window *window = run->slice.window;
	const struct mapping *data = space_find(seen->task.space, extras.address, seen->moment);
	struct place code = window_place(window, seen, sample->mode, sample->ip);
	// Only the kernel's code and variables are ever described.
	outcomes |= !code.binary || (!data && !is_kernel_address(extras.address)) ? BIT(ACCESS_UNMAPPED) : 0;
	outcome_counts_add(&sharing->totals, outcomes, 1);

	bool is_contended = outcomes & (HITM_OUTCOMES | PEER_OUTCOMES);
	const struct call_stack *stack = NULL;
	if (!sharing->hides_callers && (is_contended || outcomes & BIT(STORE_ANY)))
		TRY(occurrence_stack(run, occurrence, MOST_CALLER_FRAMES, &stack));
	if (is_contended && !stack)
		TRY(walker_count_name(run->slice.walker, seen, code.binary, place_symbol(&code)));
	struct touch *touch = SET_ADD(
		&sharing->touches,
		{ line_of(sharing, seen, data, extras.address), sample->ip,
		  extras.physical_address ? extras.physical_address | (sharing->line_bytes - 1) : 0, code.binary, stack,
		  sample->pid, sample->tid, sample->cpu, outcomes, extras.address & (sharing->line_bytes - 1) });
	TRY_ALLOC(touch);
	touch->cycles += extras.weight;
	touch->code_offset = code.offset;
	touch->comm = seen->task.comm;
	return !touch->samples++ && (is_contended || sharing->shows_all)
		       ? note_line(sharing, run, seen, touch, extras.address)
		       : NULL;
}

bool coalesces_by(const struct sharing *sharing, enum coalesce_field field)
{
	for (size_t i = 0; i < sharing->coalescing.count; i++)
		if (sharing->coalescing.fields[i] == field)
			return true;
	return false;
}

static const char *file_of(const struct touch *touch)
{
	return touch->key.binary ? binary_identity(touch->key.binary)->path : "";
}

static int compare_field(const struct touch *a, const struct touch *b, enum coalesce_field field)
{
	if (field == COALESCE_PID)
		return COMPARE(a->key.pid, b->key.pid);
	if (field == COALESCE_TID)
		return COMPARE(a->key.tid, b->key.tid);
	// Two programs may have code at one address.
	int order = field == COALESCE_CODE ? COMPARE(a->key.ip, b->key.ip) : 0;
	return order || a->key.binary == b->key.binary ? order : strcmp(file_of(a), file_of(b));
}

static int compare_rows(const struct sharing *sharing, const struct touch *a, const struct touch *b)
{
	int order = COMPARE(a->key.offset, b->key.offset);
	for (size_t i = 0; !order && i < sharing->coalescing.count; i++)
		order = compare_field(a, b, sharing->coalescing.fields[i]);
	return order;
}

static int compare_line_keys(struct cache_line_key a, struct cache_line_key b)
{
	return COMPARE(a.start, b.start) ?: COMPARE(a.owner, b.owner);
}

static int compare_touches(const void *first, const void *second, void *sharing)
{
	const struct touch *a = first, *b = second;
	return compare_line_keys(a->key.line, b->key.line) ?: compare_rows(sharing, a, b);
}

static int compare_lines(const void *first, const void *second, void *sharing)
{
	const struct cache_line *a = first, *b = second;
	return compare_contention(sharing, &a->counts, &b->counts)
		       ?: COMPARE(a->place.address, b->place.address) ?: compare_line_keys(a->key, b->key);
}

void sharing_conclude(struct sharing *sharing)
{
	size_t kept = 0;
	FOR_EACH(touch, &sharing->touches)
		if (SET_FIND(&sharing->lines, touch->key.line))
			sharing->touches.items[kept++] = *touch;
	sharing->touches.count = kept;
	VECTOR_SORT(&sharing->touches, compare_touches, sharing);
	FOR_EACH(touch, &sharing->touches) {
		struct cache_line *line = SET_FIND(&sharing->lines, touch->key.line);
		if (!line->touches.count++)
			line->touches.items = touch;
		outcome_counts_add(&line->counts, touch->key.outcomes, touch->samples);
	}
	VECTOR_SORT(&sharing->lines, compare_lines, sharing);
}

struct touch_run sharing_next_row(const struct sharing *sharing, struct touch_run *rest)
{
	struct touch_run row = { rest->items, 1 };
	while (row.count < rest->count && !compare_rows(sharing, row.items, row.items + row.count))
		row.count++;
	*rest = (struct touch_run){ rest->items + row.count, rest->count - row.count };
	return row;
}

static const struct symbol *function_of(const struct touch *touch)
{
	return touch->key.binary ? binary_symbol_at(touch->key.binary, touch->code_offset) : NULL;
}

void text_touch_function(struct text *out, const struct touch *touch)
{
	const struct symbol *symbol = function_of(touch);
	if (symbol)
		text_put(out, binary_symbol_name(touch->key.binary, symbol));
	else
		text_format(out, "0x%016" PRIx64, touch->code_offset);
}

void text_touch_source(struct text *out, const struct touch *touch)
{
	const struct symbol *symbol = function_of(touch);
	const struct source_frame *frame =
		symbol ? binary_source_at(touch->key.binary, symbol, touch->code_offset, false, SOURCE_LINES) : NULL;
	if (frame && frame->line)
		text_format(out, "%s:%" PRIu64, frame->line->file, frame->line->number);
}

void text_variable(struct text *out, const struct cache_line *line, uint64_t offset)
{
	struct place place = { 0, line->place.binary, line->place.offset + offset };
	const struct symbol *symbol = place_symbol(&place);
	if (symbol)
		text_format(out, "%s+0x%" PRIx64, binary_symbol_name(place.binary, symbol),
			    place.offset - symbol->start);
}

void sharing_release(void *state)
{
	struct sharing *sharing = state;
	SET_RELEASE(&sharing->touches);
	SET_RELEASE(&sharing->lines);
	SET_RELEASE(&sharing->objects);
	SET_RELEASE(&sharing->mappings);
	memory_nodes_release(&sharing->nodes);
}
