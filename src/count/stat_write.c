#include "count/stat_file.h"
#include "kernel/machine_features.h"
#include "kernel/settings.h"
#include "perfdata/encode.h"

enum {
	CPU_SET_AS_LIST = 0,
};

static struct stint_error *too_many(const char *what)
{
	return error_cure(error_new(STINT_ERROR_LIMIT, "a file of counts cannot list so many %s", what),
			  "Write text instead, with -x or -j.");
}

/// The kernel's ids count up from 1, and ours down from the top. An event that is not supported has none.
static struct stint_error *write_events(struct writer *writer, struct tally *tally)
{
	SCOPED(arena) arena = { 0 };
	struct written_event *written = arena_zeroed(&arena, tally->count + 1, sizeof(*written));
	TRY_ALLOC(written);
	uint64_t made_up_id = INT64_MAX;
	for (size_t index = 0; index < tally->count; index++) {
		struct tallied_event *event = &tally->items[index];
		size_t count = event->supported ? event->cells.count : 0;
		uint64_t *ids = arena_zeroed(&arena, count + 1, sizeof(*ids));
		TRY_ALLOC(ids);
		for (size_t i = 0; i < count; i++) {
			if (event->event.tool)
				event->cells.items[i].id = made_up_id--;
			ids[i] = event->cells.items[i].id;
		}
		written[index] = (struct written_event){
			&event->event.attr,	 sizeof(event->event.attr), event->event.name, ids, count,
			event->event.group_size,
		};
	}
	return writer_begin(writer, written, tally->count, NULL);
}

static struct stint_error *encode_cpu_set(const struct cpu_list *cpus, struct text *out)
{
	if (cpus->count > MOST_RECORD_BYTES / sizeof(uint16_t) - 32)
		return too_many("CPUs");
	text_bytes(out, (uint16_t[]){ CPU_SET_AS_LIST, (uint16_t)cpus->count }, 2 * sizeof(uint16_t));
	FOR_EACH(cpu, cpus)
		text_bytes(out, &(uint16_t){ (uint16_t)*cpu }, sizeof(uint16_t));
	return NULL;
}

static struct stint_error *add_cpus_of(const struct tallied_event *event, struct cpu_list *cpus)
{
	FOR_EACH(cell, &event->cells) {
		if (cpu_list_has(cpus, cell->cpu))
			continue;
		TRY_ALLOC(VECTOR_PUSH(cpus, cell->cpu));
		for (int *at = VECTOR_LAST(cpus); at > cpus->items && at[-1] > cell->cpu; at--) {
			at[0] = at[-1];
			at[-1] = cell->cpu;
		}
	}
	return NULL;
}

static struct stint_error *encode_updates(const struct tallied_event *event, struct text *out)
{
	if (!event->supported || !event->cells.count)
		return NULL;
	uint64_t id = event->cells.items[0].id;
	// perf 6.1 takes a pipe's names from these records alone.
	encode_event_update(out, EVENT_UPDATE_NAME, id, event->event.name, strlen(event->event.name) + 1);
	if (*event->event.unit)
		encode_event_update(out, EVENT_UPDATE_UNIT, id, event->event.unit, strlen(event->event.unit) + 1);
	if (event->event.scale != 1)
		encode_event_update(out, EVENT_UPDATE_SCALE, id, &event->event.scale, sizeof(event->event.scale));
	if (!event->event.cpus)
		return NULL;
	SCOPED(cpu_list) cpus = { 0 };
	SCOPED(text) set = { 0 };
	TRY(add_cpus_of(event, &cpus));
	TRY(encode_cpu_set(&cpus, &set));
	TRY_ALLOC(!set.failed);
	encode_event_update(out, EVENT_UPDATE_CPUS, id, set.items, set.count);
	return NULL;
}

/// A STAT record names its thread by its position in tally->threads, so every tid must be there, even -1.
static struct stint_error *encode_places(struct tally *tally, struct text *out)
{
	SCOPED(cpu_list) cpus = { 0 };
	FOR_EACH(event, tally) {
		TRY(add_cpus_of(event, &cpus));
		FOR_EACH(cell, &event->cells)
			TRY_ALLOC(SET_ADD(&tally->threads, cell->tid));
	}
	size_t start = encode_record_begin(out, RECORD_THREAD_MAP, 0);
	encode_u64(out, tally->threads.count);
	FOR_EACH(thread, &tally->threads) {
		encode_u64(out, (uint64_t)(int64_t)thread->key);
		text_bytes(out, thread->name, sizeof(thread->name));
	}
	if (!encode_record_end(out, start))
		return too_many("threads");
	start = encode_record_begin(out, RECORD_CPU_MAP, 0);
	TRY(encode_cpu_set(&cpus, out));
	encode_record_end(out, start);
	return NULL;
}

/// The versions of perf number most aggregations differently. Each obeys the last of a repeated tag, so such an
/// aggregation is followed by "everything summed", which they agree on. stint obeys the first.
static void encode_config(const struct stat_config *config, struct text *out)
{
	uint64_t aggregation = stored_aggregation(config->aggregation);
	const uint64_t pairs[][2] = {
		{ STAT_TAG_AGGREGATION, aggregation },
		{ STAT_TAG_INTERVAL, config->interval_ms },
		{ STAT_TAG_SCALE, !config->unscaled },
		{ STAT_TAG_AGGREGATION, stored_aggregation(BY_NOTHING) },
	};
	size_t count = COUNT_OF(pairs) - (aggregation <= stored_aggregation(BY_DIE));
	size_t start = encode_record_begin(out, RECORD_STAT_CONFIG, 0);
	encode_u64(out, count);
	text_bytes(out, pairs, count * sizeof(*pairs));
	encode_record_end(out, start);
}

struct stint_error *stat_file_begin(struct writer *writer, struct tally *tally, const struct stat_config *config,
				    char *const *command_line)
{
	TRY(write_events(writer, tally));
	TRY(write_machine_features(writer, command_line));
	TRY(write_caches(writer));
	TRY(writer_feature(writer, FEATURE_STAT, "", 0));
	SCOPED(text) records = { 0 };
	FOR_EACH(event, tally)
		TRY(encode_updates(event, &records));
	TRY(encode_places(tally, &records));
	encode_config(config, &records);
	return writer_append_text(writer, &records);
}

struct stint_error *stat_file_add_round(struct writer *writer, const struct tally *tally, bool last)
{
	SCOPED(text) records = { 0 };
	FOR_EACH(event, tally) {
		if (!event->supported)
			continue;
		FOR_EACH(cell, &event->cells) {
			size_t start = encode_record_begin(&records, RECORD_STAT, 0);
			encode_u64(&records, cell->id);
			encode_u32(&records, (uint32_t)cell->cpu);
			encode_u32(&records, (uint32_t)(SET_FIND(&tally->threads, cell->tid) - tally->threads.items));
			text_bytes(&records, &cell->total, sizeof(cell->total));
			encode_record_end(&records, start);
		}
	}
	size_t start = encode_record_begin(&records, RECORD_STAT_ROUND, 0);
	encode_u64(&records, last);
	encode_u64(&records, tally->elapsed_ns);
	encode_record_end(&records, start);
	TRY(writer_append_text(writer, &records));
	// Sealed after every round, so that a file whose writer is killed still has its names and topology.
	return writer_seal(writer);
}
