// Keeps the samples from one of the event that switches on until one of the event that switches off, again and again.
#include "stream/passes/pass.h"

struct switches {
	bool has_begun, is_on;
	VECTOR(struct sample_terms) terms;
};

static unsigned needs(const void *state, const struct pass_setting *setting)
{
	return setting->cuts.switches.on || setting->cuts.switches.off ? PASS_RUNS | PASS_NEEDS_TIME_ORDER : 0;
}

static struct stint_error *find_event(const struct recording *recording, const char *name, uint32_t *index)
{
	*index = NO_EVENT;
	if (!name)
		return NULL;
	SCOPED(text) names = { 0 };
	FOR_EACH(event, &recording->events) {
		*index = event - recording->events.items;
		// A plain user's events have gained a modifier.
		if (starts_with(event->name, name) &&
		    (!event->name[strlen(name)] || !strcmp(event->name + strlen(name), ":u")))
			return NULL;
		text_format(&names, "%s%s", names.count ? ", " : "", event->name);
	}
	return error_cure(error_new(STINT_ERROR_USAGE, "%s has no event '%s' to switch at", recording->path, name),
			  "It has %s. Record that one too, with -e.", text_string(&names));
}

static struct stint_error *run(void *context, const struct pass_setting *setting, struct window *window)
{
	struct switches *state = context;
	// A pipe may name its events late.
	if (!window->entries.count && !setting->at_end)
		return NULL;
	uint32_t on, off;
	TRY(error_within(find_event(setting->recording, setting->cuts.switches.on, &on), "--switch-on"));
	TRY(error_within(find_event(setting->recording, setting->cuts.switches.off, &off), "--switch-off"));
	state->is_on |= !state->has_begun && on == NO_EVENT;
	state->has_begun = true;
	state->terms.count = 0;
	size_t kept = 0;
	for (size_t i = 0; i < window->entries.count; i++) {
		const struct entry entry = window->entries.items[i];
		if (record_type(entry.record) == PERF_RECORD_SAMPLE) {
			bool turns = entry.event == (state->is_on ? off : on);
			state->is_on ^= turns;
			if (turns ? !setting->cuts.switches.are_shown : !state->is_on)
				continue;
		}
		window->entries.items[kept++] = entry;
		TRY_ALLOC(!window->terms || VECTOR_PUSH(&state->terms, window->terms[i]));
	}
	window->entries.count = kept;
	window->terms = window->terms ? state->terms.items : NULL;
	return NULL;
}

static void release(void *context)
{
	struct switches *state = context;
	VECTOR_RELEASE(&state->terms);
}

const struct pass switches_pass = { sizeof(struct switches), .needs = needs, .run = run, .release = release };
