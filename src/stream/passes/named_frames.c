// Gives the frames that are only names the user's mode; see perfdata/named_frames.h.
#include "perfdata/named_frames.h"

#include "stream/passes/pass.h"

static void make_users(const struct sample *sample, uint8_t *copy)
{
	if (sample->mode == PERF_RECORD_MISC_KERNEL && is_named_address(sample->ip)) {
		uint16_t misc = (record_misc(copy) & ~PERF_RECORD_MISC_CPUMODE_MASK) | PERF_RECORD_MISC_USER;
		memcpy(copy + offsetof(struct perf_event_header, misc), &misc, sizeof(misc));
	}
	const uint64_t marker = PERF_CONTEXT_USER;
	for (size_t i = 0; i + 1 < sample->chain.count; i++)
		if (word_at(sample->chain, i) == (uint64_t)PERF_CONTEXT_KERNEL &&
		    is_named_address(word_at(sample->chain, i + 1)))
			memcpy(copy + (sample->chain.bytes - sample->record) + i * sizeof(marker), &marker,
			       sizeof(marker));
}

static unsigned needs(const void *state, const struct pass_setting *setting)
{
	return recording_has_named_frames(setting->recording) ? PASS_RUNS : 0;
}

static struct stint_error *run(void *state, const struct pass_setting *setting, struct window *window)
{
	struct arena *copies = state;
	arena_release(copies);
	FOR_EACH(entry, &window->entries) {
		struct sample sample;
		if (record_type(entry->record) != PERF_RECORD_SAMPLE ||
		    !sample_decode(&setting->recording->events.items[entry->event], entry->record, &sample))
			continue;
		uint8_t *copy = arena_copy(copies, entry->record, record_size(entry->record));
		TRY_ALLOC(copy);
		make_users(&sample, copy);
		entry->record = copy;
	}
	return NULL;
}

static void release(void *state)
{
	arena_release(state);
}

const struct pass named_frames_pass = { sizeof(struct arena), .needs = needs, .run = run, .release = release };
