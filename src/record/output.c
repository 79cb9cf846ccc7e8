// What the recorder itself puts into a file, around the records that come from the rings.
#include "base/clock.h"
#include "binary/find/cache.h"
#include "kernel/existing.h"
#include "kernel/machine_features.h"
#include "perfdata/bookends.h"
#include "perfdata/encode.h"
#include "perfdata/names_feature.h"
#include "perfdata/origin.h"
#include "perfdata/recognise.h"
#include "perfdata/stack_copy.h"
#include "record/run.h"

#include <stdio.h>

enum {
	MOST_IDS_IN_A_RECORD = 1024,
	CLOCK_DATA_VERSION = 1,
};

static void put_ids(const struct counter *counter, uint64_t *ids, size_t *count)
{
	FOR_EACH(descriptor, &counter->descriptors)
		ids[(*count)++] = descriptor->id;
}

static struct stint_error *list_event(struct run *run, const struct counter *counter)
{
	const struct event *event = counter->event;
	const struct counter *adopted = run->plan.unlisted && !run->listed.count ? VECTOR_LAST(run->counters) : NULL;
	size_t count = 0, most = counter->descriptors.count + (adopted ? adopted->descriptors.count : 0);
	uint64_t *ids = arena_zeroed(&run->arena, most + 1, sizeof(*ids));
	struct perf_event_attr *attr = arena_copy(&run->arena, &event->attr, sizeof(*attr));
	TRY_ALLOC(ids && attr);
	put_ids(counter, ids, &count);
	if (adopted) {
		put_ids(adopted, ids, &count);
		copy_tracking_bits(&adopted->event->attr, attr);
	}
	TRY_ALLOC(VECTOR_PUSH(&run->listed, (struct written_event){ attr, sizeof(*attr), event->name, ids, count,
								    event->group_size, event->group_name }));
	return NULL;
}

struct stint_error *output_prepare(struct run *run)
{
	for (size_t i = 0; i < run->counters->count - run->plan.unlisted; i++)
		TRY(list_event(run, &run->counters->items[i]));
	run->layouts.keeps_copies = !run->plan.unwinds;
	FOR_EACH(listed, &run->listed)
		TRY(event_layouts_add(&run->layouts, listed));
	TRY(instruments_describe(&run->instruments, run->listed.items, run->listed.count, &run->layouts));
	// The layouts are those of the rings. In the file, the copies of stacks have become call chains.
	if (run->plan.unwinds)
		FOR_EACH(listed, &run->listed)
			attr_drop_stack_copies((struct perf_event_attr *)listed->attr,
					       run->options->sampling.user_registers);
	return encode_tracing_data(run->events, &run->tracing_data);
}

static bool is_timestamped(const struct record_options *options)
{
	return options->timestamp_in_name || switches_files(&options->switching);
}

struct stint_error *output_open(struct run *run)
{
	const struct record_options *options = run->options;
	const struct output_request request = {
		options->path,
		.directory = options->threads,
		.live = true,
		// A file that ends with a timestamp can have any name meanwhile.
		.passing = is_timestamped(options),
		.yields = run->host->reads_back,
		.notes = options->notes,
		.asked_to_stop = run->host->common.asked_to_stop,
	};
	TRY(writer_open_as(request, &run->drain.writer));
	const struct destination *destination = writer_destination(run->drain.writer);
	if (!destination->special)
		origin_mark(destination->file.fd);
	return NULL;
}

static struct stint_error *write_clock_features(struct writer *writer, clockid_t clock)
{
	struct timespec resolution;
	if (clock_getres(clock, &resolution))
		return NULL;
	SCOPED(text) body = { 0 };
	encode_u64(&body, nanoseconds(resolution));
	TRY(writer_feature_text(writer, FEATURE_CLOCKID, &body));
	encode_u32(&body, CLOCK_DATA_VERSION);
	encode_u32(&body, clock);
	encode_u64(&body, clock_ns(CLOCK_REALTIME));
	encode_u64(&body, clock_ns(clock));
	return writer_feature_text(writer, FEATURE_CLOCK_DATA, &body);
}

static struct stint_error *write_compression_feature(const struct run *run)
{
	const struct drain_tally *tally = &run->drain.tally;
	uint64_t packed = tally->bytes_after_compression;
	SCOPED(text) body = { 0 };
	encode_compression_feature(&body, run->options->compression_level,
				   packed ? (tally->bytes_before_compression + packed / 2) / packed : 0);
	return writer_feature_text(run->drain.writer, FEATURE_COMPRESSED, &body);
}

static struct stint_error *write_opening_features(const struct run *run)
{
	const struct record_options *options = run->options;
	struct writer *writer = run->drain.writer;
	TRY(write_machine_features(writer, options->command_line));
	if (options->sampling.physical_addresses)
		TRY(write_memory_blocks(writer));
	if (options->sampling.clock.chosen)
		TRY(write_clock_features(writer, options->sampling.clock.id));
	if (options->compression_level)
		TRY(write_compression_feature(run));
	if (options->sampling.branches)
		TRY(writer_feature(writer, FEATURE_BRANCH_STACK, NULL, 0));
	// A directory's header is whole while the rings are drained, and a file's is not.
	static const enum feature needed_if_killed[] = {
		FEATURE_HOSTNAME, FEATURE_OSRELEASE, FEATURE_ARCH, FEATURE_NRCPUS, FEATURE_COMPRESSED,
	};
	for (size_t i = 0; i < COUNT_OF(needed_if_killed) && !options->threads; i++)
		TRY(writer_send_early(writer, needed_if_killed[i]));
	return NULL;
}

/// How to turn the CPU's cycle counter into the time of records.
static void encode_time_conversion(const struct perf_event_mmap_page *page, struct text *out)
{
	if (!page->cap_user_time_zero)
		return;
	size_t start = encode_record_begin(out, RECORD_TIME_CONV, 0);
	const uint64_t words[] = { page->time_shift, page->time_mult, page->time_zero, page->time_cycles,
				   page->time_mask };
	text_bytes(out, words, sizeof(words));
	text_char(out, 1);
	text_char(out, page->cap_user_time_short);
	encode_record_end(out, start);
}

static void encode_id_index(const struct run *run, const struct counter *counter, struct text *out)
{
	for (size_t first = 0; first < counter->descriptors.count; first += MOST_IDS_IN_A_RECORD) {
		size_t count = MIN(counter->descriptors.count - first, MOST_IDS_IN_A_RECORD);
		size_t start = encode_record_begin(out, RECORD_ID_INDEX, 0);
		encode_u64(out, count);
		for (size_t i = first; i < first + count; i++) {
			const struct descriptor *descriptor = &counter->descriptors.items[i];
			const struct ring *ring = rings_find(&run->rings, counter, descriptor);
			const int64_t entry[] = { (int64_t)descriptor->id, ring ? ring - run->rings.items : 0,
						  descriptor->cpu, descriptor->tid };
			text_bytes(out, entry, sizeof(entry));
		}
		encode_record_end(out, start);
	}
}

static void encode_event_updates(const struct counter *counter, struct text *out)
{
	const struct event *event = counter->event;
	if (!counter->descriptors.count)
		return;
	uint64_t id = counter->descriptors.items->id;
	encode_event_update(out, EVENT_UPDATE_NAME, id, event->name, strlen(event->name) + 1);
	// The unit of a clock is for `stat`; its periods are nanoseconds.
	if (event_is_clock(event))
		return;
	if (event->unit && *event->unit)
		encode_event_update(out, EVENT_UPDATE_UNIT, id, event->unit, strlen(event->unit) + 1);
	if (event->scale && event->scale != 1)
		encode_event_update(out, EVENT_UPDATE_SCALE, id, &event->scale, sizeof(event->scale));
}

/// Only a recording with ids in a fixed place can be merged with a guest's, so no other looks.
static struct stint_error *encode_guests(struct run *run, struct text *out)
{
	const struct perf_event_attr *attr = run->listed.items->attr;
	return attr->sample_type & PERF_SAMPLE_IDENTIFIER ? guest_watch_encode(&run->guests, out) : NULL;
}

/// A guest may start, and end, while we record.
static struct stint_error *write_new_guests(struct run *run)
{
	SCOPED(text) records = { 0 };
	TRY(encode_guests(run, &records));
	if (!records.count)
		return NULL;
	TRY(writer_append_text(run->drain.writer, &records));
	return run->options->threads ? writer_seal(run->drain.writer) : NULL;
}

struct stint_error *output_begin(struct run *run)
{
	struct writer *writer = run->drain.writer;
	TRY(writer_begin(writer, run->listed.items, run->listed.count,
			 run->tracing_data.count ? &run->tracing_data : NULL));
	TRY(write_opening_features(run));
	SCOPED(text) records = { 0 };
	encode_opening(&records, run->options->threads && run->drain.backlog);
	if (run->rings.count)
		encode_time_conversion(run->rings.items->page, &records);
	FOR_EACH(counter, run->counters)
		encode_id_index(run, counter, &records);
	for (size_t i = 0; i < run->listed.count; i++)
		encode_event_updates(&run->counters->items[i], &records);
	SET_CLEAR(&run->guests);
	TRY(encode_guests(run, &records));
	text_bytes(&records, run->drain.runtime_names.items, run->drain.runtime_names.count);
	return writer_append_text(writer, &records);
}

static bool sees_kernel(const struct run *run)
{
	FOR_EACH(event, run->events)
		if (!event->attr.exclude_kernel && !instruments_own(&run->instruments, event - run->events->items))
			return true;
	// An instrument's event may be opened as one thing, and listed as another.
	FOR_EACH(listed, &run->listed)
		if (!((const struct perf_event_attr *)listed->attr)->exclude_kernel)
			return true;
	return false;
}

static struct stint_error *list_processes(struct run *run, struct pid_list *pids)
{
	if (run->measurement.target->kind == TARGET_CPUS)
		return tasks_list_processes(pids);
	FOR_EACH(thread, &run->measurement.target->threads)
		TRY_ALLOC(SET_ADD(&run->processes, thread->pid));
	// A child that was born after the events were opened has them, but its birth was not recorded until they were
	// on.
	SCOPED(pid_list) children = { 0 };
	if (target_is_attached(run->measurement.target) && run->plan.tracker->attr.inherit && !run->summary->files)
		TRY(target_find_new_children(run->measurement.target, &children));
	FOR_EACH(child, &children)
		TRY_ALLOC(SET_ADD(&run->processes, *child));
	for (size_t i = run->processes.count; i--;)
		if (!task_read_status(run->processes.items[i].key, &(struct task_status){ 0 }))
			SET_REMOVE(&run->processes, &run->processes.items[i]);
	FOR_EACH(process, &run->processes)
		TRY_ALLOC(VECTOR_PUSH(pids, process->key));
	return NULL;
}

struct stint_error *output_existing(struct run *run)
{
	const struct perf_event_attr *tracker = &run->plan.tracker->attr;
	unsigned omitted = run->options->omitted;
	const struct existing_state state = {
		.attr = run->listed.items->attr,
		.names = !(omitted & OMIT_EXISTING_TASKS),
		.forks = run->measurement.target->kind == TARGET_CPUS,
		.mappings = !(omitted & OMIT_EXISTING_MAPPINGS),
		.data_mappings = tracker->mmap_data,
		.namespaces = tracker->namespaces,
		.command_lines = run->options->sampling.command_lines == PREFER_YES,
	};
	SCOPED(text) records = { 0 };
	if (sees_kernel(run) && !encode_existing_kernel(&state, &records) && !run->summary->files)
		note(run->options->notes, NOTE_WARNING,
		     "the kernel's addresses are hidden from this user (kernel.kptr_restrict), so its functions get no "
		     "names");
	if (tracker->cgroup && !(omitted & OMIT_EXISTING_CGROUPS))
		encode_existing_cgroups(&state, &records);
	SCOPED(pid_list) pids = { 0 };
	// Until its exec, the workload is only a copy of us.
	if (run->measurement.target->kind == TARGET_COMMAND && !run->summary->files)
		encode_comm(&state, run->measurement.workload->pid, run->measurement.workload->pid, "perf-exec",
			    &records);
	else
		TRY(list_processes(run, &pids));
	FOR_EACH(pid, &pids) {
		TRY(encode_existing_process(&state, *pid, &records));
		TRY(drain_made_up(&run->drain, &records));
	}
	encode_record_end(&records, encode_record_begin(&records, RECORD_FINISHED_INIT, 0));
	TRY(drain_made_up(&run->drain, &records));
	return run->options->threads ? writer_seal(run->drain.writer) : writer_flush(run->drain.writer);
}

/// An empty round says that all before the last one has been written, so it waits for stacks that are being unwound.
static struct stint_error *end_idle_round(struct run *run, uint64_t size_before)
{
	bool is_idle = writer_size(run->drain.writer) == size_before;
	if (is_idle && monotonic_ns() - run->written_ns < 2 * NS_PER_MS * ROUND_MS)
		return NULL;
	run->written_ns = monotonic_ns();
	return is_idle ? drain_end_round(&run->drain) : NULL;
}

struct stint_error *output_round(struct run *run, bool dump)
{
	struct writer *writer = run->drain.writer;
	TRY(write_new_guests(run));
	uint64_t before = writer_size(writer);
	TRY(drain_rings(&run->drain, dump));
	mapped_files_end_pass(run->mapped);
	if (writer_size(writer) > before && !run->overwrites && !run->drain.backlog)
		TRY(drain_end_round(&run->drain));
	if (run->options->live) {
		TRY(end_idle_round(run, before));
		mapped_files_forget_places(run->mapped, &run->drain.hit_pages);
	}
	return writer_flush(writer);
}

static bool hides_frames(const struct run *run)
{
	FOR_EACH(listed, &run->listed)
		if (((const struct perf_event_attr *)listed->attr)->sample_type &
		    (PERF_SAMPLE_STACK_USER | PERF_SAMPLE_BRANCH_STACK))
			return true;
	return false;
}

static struct stint_error *write_closing_features(struct run *run)
{
	struct writer *writer = run->drain.writer;
	mapped_files_mark_hits(run->mapped, &run->drain.hit_pages);
	if (run->options->all_build_ids || hides_frames(run))
		mapped_files_mark_all(run->mapped);
	SCOPED(text) body = { 0 };
	mapped_files_take_list(run->mapped, &body);
	if (writer_is_pipe(writer))
		return NULL;
	if (body.count && !run->options->no_build_id_list)
		TRY(writer_feature_text(writer, FEATURE_BUILD_ID, &body));
	TRY(run->host->adds_names ? writer_feature(writer, FEATURE_NAMES, NULL, 0) : NULL);
	const uint64_t times[] = { run->drain.tally.first_time, run->drain.tally.last_time };
	TRY(writer_feature(writer, FEATURE_SAMPLE_TIME, times, sizeof(times)));
	return run->options->compression_level ? write_compression_feature(run) : NULL;
}

/// PATH.YYYYmmddHHMMSScc, or the next such name that is free.
static struct stint_error *move_to_timestamp(struct run *run, struct text *name)
{
	uint64_t hundredths = clock_ns(CLOCK_REALTIME) / (10 * NS_PER_MS);
	for (bool moved = false; !moved;) {
		struct tm local;
		char stamp[32];
		strftime(stamp, sizeof(stamp), "%Y%m%d%H%M%S",
			 localtime_r(&(time_t){ (time_t)(hundredths / 100) }, &local));
		name->count = 0;
		text_format(name, "%s.%s%02u", run->options->path, stamp, (unsigned)(hundredths++ % 100));
		TRY_ALLOC(!name->failed);
		TRY(destination_move(writer_destination(run->drain.writer), text_string(name), &moved));
	}
	return NULL;
}

static struct stint_error *put_away(struct run *run)
{
	struct text *name = &run->summary->path;
	TRY(move_to_timestamp(run, name));
	SCOPED(text) line = { 0 };
	text_format(&line, "[ stint record: Dump %s ]", text_string(name));
	measurement_announce(&run->measurement, text_string(&line));
	if (!run->options->most_files)
		return NULL;
	AUTO_FREE char *kept = strdup(text_string(name));
	TRY_ALLOC(kept && VECTOR_PUSH(&run->earlier_files, TAKE(kept)));
	if (run->earlier_files.count > run->options->most_files) {
		char **files = run->earlier_files.items;
		// Its user may have put something else there, such as a compressed copy.
		if (recognise(files[0]) == OCCUPANT_RECORDING)
			unlink(files[0]);
		free(files[0]);
		memmove(files, files + 1, --run->earlier_files.count * sizeof(*files));
	}
	return NULL;
}

static uint64_t part_bytes(const struct run *run)
{
	return run->drain.part_bytes + (run->crew ? crew_bytes(run->crew) : 0);
}

struct stint_error *output_close(struct run *run)
{
	SCOPED(text) closing = { 0 };
	if (output_is_full(run))
		encode_full(&closing);
	if (run->was_stopped)
		encode_stopped(&closing);
	encode_closing(&closing, part_bytes(run));
	TRY(writer_append_text(run->drain.writer, &closing));
	TRY(write_closing_features(run));
	TRY(writer_finish(run->drain.writer));
	struct record_summary *summary = run->summary;
	const struct drain_tally *tally = &run->drain.tally;
	summary->files++;
	summary->bytes += output_size(run);
	summary->samples += tally->samples;
	summary->lost += tally->lost;
	summary->throttles += tally->throttles;
	summary->bytes_before_compression += tally->bytes_before_compression;
	summary->bytes_after_compression += tally->bytes_after_compression;
	run->drain.tally = (struct drain_tally){ 0 };
	if (switches_files(&run->options->switching) && run->options->cache) {
		// Such a recorder may never end, and its files are read meanwhile.
		cache_close_what_is_private(run->options->cache);
		mapped_files_fill_cache(run->mapped, run->options->cache, false, NULL);
	}
	if (is_timestamped(run->options)) {
		TRY(put_away(run));
		writer_free(TAKE(run->drain.writer));
		return NULL;
	}
	text_put(&summary->path, writer_destination(run->drain.writer)->request.path);
	if (run->host->reads_back)
		summary->finished = TAKE(run->drain.writer);
	else
		writer_free(TAKE(run->drain.writer));
	return NULL;
}

bool output_is_full(const struct run *run)
{
	return run->options->most_bytes && run->summary->bytes + output_size(run) >= run->options->most_bytes;
}

uint64_t output_size(const struct run *run)
{
	return writer_size(run->drain.writer) + part_bytes(run);
}
