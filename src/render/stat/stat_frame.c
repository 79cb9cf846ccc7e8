// What stands above and below the counts, in text for people.
#include "render/stat/stat.h"

#include "count/metrics/plan.h"

#include <ctype.h>
#include <math.h>

enum {
	PERCENT_PER_BAR_MARK = 5,
	MOST_BAR_MARKS = 40,
	/// The makers describe a metric in a paragraph, which `list` shows.
	LONGEST_GLOSS = 60,
};

void stat_render_title(const struct sheet *sheet, const char *subject, struct text *out)
{
	text_put(out, "\n Performance counter stats for ");
	text_name(out, subject, 0);
	if (sheet->elapsed_ns.count > 1)
		text_format(out, " (%u runs)", sheet->elapsed_ns.count);
	text_put(out, ":\n\n");
}

static void render_runs(const struct average *elapsed, const uint64_t *runs_ns, struct text *out)
{
	text_put(out, "       # Table of individual measurements:\n");
	for (uint32_t run = 0; run < elapsed->count; run++) {
		double time = (double)MAX(runs_ns[run], 1), distance = time - elapsed->mean;
		text_format(out, "%18.9f (%+.9f) ", time / NS_PER_SECOND, distance / NS_PER_SECOND);
		text_repeat(out, '#',
			    1 + (ptrdiff_t)fmin(100 * fabs(distance) / time / PERCENT_PER_BAR_MARK, MOST_BAR_MARKS));
		text_char(out, '\n');
	}
	text_put(out, "\n       # Final result:\n");
}

static double seconds(struct timeval time)
{
	return (double)time.tv_sec + (double)time.tv_usec / 1e6;
}

void stat_render_times(const struct sheet *sheet, const struct rusage *usage, const uint64_t *runs_ns, struct text *out)
{
	const struct average *elapsed = &sheet->elapsed_ns;
	if (sheet->count)
		text_char(out, '\n');
	if (elapsed->count > 1) {
		if (runs_ns)
			render_runs(elapsed, runs_ns, out);
		double error = average_error(elapsed);
		text_format(out, "%18.9f +- %.9f seconds time elapsed  ( +-%6.2f%% )\n\n",
			    elapsed->mean / NS_PER_SECOND, error / NS_PER_SECOND,
			    elapsed->mean > 0 ? 100 * error / elapsed->mean : 0);
		return;
	}
	text_format(out, "%18.9f seconds time elapsed\n\n", elapsed->mean / NS_PER_SECOND);
	if (usage)
		text_format(out, "%18.9f seconds user\n%18.9f seconds sys\n\n\n", seconds(usage->ru_utime),
			    seconds(usage->ru_stime));
}

static void render_share(const struct metric_value *share, struct text *out)
{
	text_name(out, share->planned->metric.name, 0);
	text_format(out, " (%.1f%%)", share->value);
}

void stat_render_bottleneck(const struct sheet *sheet, const char *target, struct text *out)
{
	const struct bottleneck *bottleneck = &sheet->bottleneck;
	const struct planned_metric *loss = bottleneck->loss.planned;
	text_put(out, "The largest bottleneck is ");
	render_share(&bottleneck->loss, out);
	if (loss->kind)
		text_format(out, " on %s", loss->kind);
	if (bottleneck->part.planned) {
		text_put(out, ", above all ");
		render_share(&bottleneck->part, out);
	}
	const char *gloss = (bottleneck->part.planned ?: loss)->metric.meaning;
	if (isalpha((unsigned char)*gloss) && strlen(gloss) <= LONGEST_GLOSS) {
		text_format(out, ": %c", tolower((unsigned char)*gloss));
		text_name(out, gloss + 1, 0);
	}
	text_format(out, "; to find it in the code, run:\n  stint record -e %s/%s/%s && stint report\n",
		    loss->metric.pmu->name, bottleneck->locator ?: "cycles", target);
}
