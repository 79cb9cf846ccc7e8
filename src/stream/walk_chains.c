#include "stream/walk_chains.h"

struct stint_error *walker_judge(struct walker *walker, const struct sample_setting *setting, struct words chain,
				 struct judged_chain *judged)
{
	TRY(code_scene_init(&judged->code, &walker->unwinder.code, setting, ANY_MACHINE));
	judged->words = chain;
	judged->verdict = judge_walked_chain(&judged->code, chain);
	bool is_spared = walker->mending == MEND_SPARINGLY &&
			 (is_truncation(judged->verdict.end) || judged->verdict.is_in_loader);
	judged->mends_gaps = judged->verdict.code_frames > 1 && !is_spared;
	return NULL;
}

struct stint_error *walker_mend(struct walker *walker, struct judged_chain *judged, size_t sound)
{
	TRY(mend_walked_chain(&judged->code, &judged->verdict, judged->mends_gaps ? sound : judged->words.count,
			      &walker->mended, &judged->words));
	judged->unchanged = walker->mended.unchanged;
	return NULL;
}

static struct stint_error *mend_whole(struct walker *walker, const struct window *window,
				      const struct observation *seen, struct words *chain, enum stack_end *end)
{
	const struct sample_setting setting = window_setting(window, seen);
	struct judged_chain judged;
	TRY(walker_judge(walker, &setting, *chain, &judged));
	TRY(walker_mend(walker, &judged, 0));
	*chain = judged.words;
	*end = judged.verdict.end;
	return NULL;
}

struct stint_error *walker_mend_chain(struct walker *walker, const struct window *window,
				      const struct observation *seen, struct words *chain)
{
	if (!has_walked_chains(seen->format))
		return NULL;
	enum stack_end end;
	TRY(mend_whole(walker, window, seen, chain, &end));
	walker_count_end(walker, seen->format, end, seen->sample.period);
	return NULL;
}

struct stint_error *walker_survey_chain(struct walker *walker, const struct window *window,
					const struct observation *seen, struct words chain)
{
	unsigned stands_for = MIN(1 + seen->entry->sequence / SURVEY_STEP, SURVEY_ONE_IN);
	if (seen->entry->sequence % stands_for || !has_walked_chains(seen->format))
		return NULL;
	enum stack_end end;
	TRY(mend_whole(walker, window, seen, &chain, &end));
	if (end == STACK_WHOLE && walker->mended.has_more_callers)
		end = STACK_SKIPS;
	walker->shortfall.stacks.unmarked[end] += stands_for;
	return NULL;
}
