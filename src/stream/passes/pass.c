#include "stream/passes/pass.h"

/// In the order in which they run.
static const struct pass *const all[] = {
	&named_frames_pass, &completion_pass,	      &twins_pass,	    &switches_pass,    &view_pass,
	&cause_frames_pass, &interpreter_frames_pass, &branch_history_pass, &parallelism_pass,
};

struct stint_error *passes_describe(struct passes *passes)
{
	while (passes->states.count < COUNT_OF(all)) {
		TRY_ALLOC(VECTOR_RESERVE(&passes->states, 1));
		void *state = calloc(1, all[passes->states.count]->state_size);
		TRY_ALLOC(state);
		passes->states.items[passes->states.count++] = state;
	}
	for (size_t i = 0; i < COUNT_OF(all); i++)
		if (all[i]->describe)
			TRY(all[i]->describe(passes->states.items[i], &passes->setting));
	return NULL;
}

unsigned passes_need(const struct passes *passes)
{
	unsigned needs = 0;
	for (size_t i = 0; i < COUNT_OF(all); i++)
		needs |= all[i]->needs(passes->states.items[i], &passes->setting);
	return needs;
}

void passes_take_over(struct passes *passes, struct passes *surveyed)
{
	for (size_t i = 0; i < COUNT_OF(all); i++)
		if (all[i]->take_over)
			all[i]->take_over(passes->states.items[i], surveyed->states.items[i]);
}

struct stint_error *passes_run(struct passes *passes, struct window *window)
{
	window->terms = NULL;
	for (size_t i = 0; i < COUNT_OF(all); i++)
		if (all[i]->needs(passes->states.items[i], &passes->setting) & PASS_RUNS)
			TRY(all[i]->run(passes->states.items[i], &passes->setting, window));
	return NULL;
}

void passes_release(struct passes *passes)
{
	for (size_t i = 0; i < MIN(passes->states.count, COUNT_OF(all)); i++) {
		all[i]->release(passes->states.items[i]);
		free(passes->states.items[i]);
	}
	VECTOR_RELEASE(&passes->states);
}
