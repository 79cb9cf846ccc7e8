// What the report opens with: for each of the worst lines, whether its sharing is false, and the code on each side.
//
// A contended load shares truly if another thread was seen to write at its offset, and falsely if others were seen to
// write only elsewhere in the line. A locked load is a write too. Samples do not tell an access's size, so two that
// overlap without starting together count as apart.
#include "analysis/c2c/sharing.h"

#include <inttypes.h>

enum {
	MOST_VERDICTS = 5,
	MOST_SIDES = 8,
	/// A kind of sharing with under a tenth of a line's contention is not mentioned.
	MINOR_PART = 10
};

#define WRITES (BIT(STORE_ANY) | BIT(ACCESS_LOCKED))

/// The threads that wrote somewhere, as far as it matters: none, one or several.
struct writer_set {
	unsigned count;
	int32_t tid;
};

static struct writer_set writers_of(struct touch_run touches)
{
	struct writer_set writers = { 0 };
	FOR_EACH(touch, &touches)
		if (touch->key.outcomes & WRITES && (!writers.count || touch->key.tid != writers.tid))
			writers = (struct writer_set){ MIN(writers.count + 1, 2), touch->key.tid };
	return writers;
}

static bool has_other(struct writer_set writers, int32_t tid)
{
	return writers.count > 1 || (writers.count && writers.tid != tid);
}

static struct touch_run next_offset(struct touch_run *rest)
{
	struct touch_run run = { rest->items, 1 };
	while (run.count < rest->count && run.items[run.count].key.offset == run.items->key.offset)
		run.count++;
	*rest = (struct touch_run){ rest->items + run.count, rest->count - run.count };
	return run;
}

static const char *verdict_of(const struct sharing *sharing, const struct cache_line *line)
{
	struct writer_set anywhere = writers_of(line->touches);
	uint64_t truly = 0, falsely = 0;
	for (struct touch_run rest = line->touches; rest.items && rest.count;) {
		struct touch_run offset = next_offset(&rest);
		struct writer_set here = writers_of(offset);
		FOR_EACH(touch, &offset) {
			uint64_t loads = touch->key.outcomes & sharing->contention->outcomes ? touch->samples : 0;
			if (has_other(here, touch->key.tid))
				truly += loads;
			else if (has_other(anywhere, touch->key.tid))
				falsely += loads;
		}
	}
	return !truly && !falsely	      ? "no other thread's store was sampled"
	       : truly * MINOR_PART < falsely ? "false sharing"
	       : falsely * MINOR_PART < truly ? "true sharing"
					      : "false and true sharing";
}

/// One instruction at one offset.
struct line_side {
	struct {
		uint64_t offset, code_offset;
		const char *file;
	} key;
	const struct touch *touch;
	uint64_t contended, writes, threads;
};

struct side_thread {
	struct {
		int32_t side, tid;
	} key;
};

struct line_sides {
	SET_OF(struct line_side);
	SET(struct side_thread) threads;
};

static void line_sides_release(struct line_sides *sides)
{
	SET_RELEASE(sides);
	SET_RELEASE(&sides->threads);
}

static struct stint_error *find_sides(const struct sharing *sharing, const struct cache_line *line,
				      struct line_sides *sides)
{
	FOR_EACH(touch, &line->touches) {
		if (!(touch->key.outcomes & (WRITES | sharing->contention->outcomes)))
			continue;
		const char *file = touch->key.binary ? binary_short_name(touch->key.binary) : NULL;
		struct line_side *side = SET_ADD(sides, { touch->key.offset, touch->code_offset, file });
		size_t known = sides->threads.count;
		TRY_ALLOC(side && SET_ADD(&sides->threads, { (int32_t)(side - sides->items), touch->key.tid }));
		side->touch = touch;
		side->threads += sides->threads.count - known;
		side->contended += touch->key.outcomes & sharing->contention->outcomes ? touch->samples : 0;
		side->writes += touch->key.outcomes & WRITES ? touch->samples : 0;
	}
	return NULL;
}

static int compare_places(const void *first, const void *second, void *unused)
{
	const struct line_side *a = first, *b = second;
	return COMPARE(a->key.offset, b->key.offset) ?: COMPARE(a->touch->key.ip, b->touch->key.ip);
}

static int compare_waits(const void *first, const void *second, void *unused)
{
	const struct line_side *a = first, *b = second;
	return COMPARE(b->contended, a->contended) ?: compare_places(a, b, NULL);
}

static int compare_writes(const void *first, const void *second, void *unused)
{
	const struct line_side *a = first, *b = second;
	return COMPARE(b->writes, a->writes) ?: compare_waits(a, b, NULL);
}

/// Half of the room is for those that wait and half for those that write, since their samples differ in number.
static void keep_main_sides(struct line_sides *sides)
{
	if (sides->count > MOST_SIDES) {
		VECTOR_SORT(sides, compare_waits, NULL);
		struct {
			VECTOR_OF(struct line_side);
		} rest = { sides->items + MOST_SIDES / 2, sides->count - MOST_SIDES / 2 };
		VECTOR_SORT(&rest, compare_writes, NULL);
		sides->count = MOST_SIDES;
	}
	VECTOR_SORT(sides, compare_places, NULL);
}

static struct stint_error *show_sides(const struct sharing *sharing, const struct cache_line *line,
				      struct table_sink *tables)
{
	SCOPED(line_sides) sides = { 0 };
	TRY(find_sides(sharing, line, &sides));
	size_t all = sides.count;
	keep_main_sides(&sides);
	static const struct table_column columns[] = {
		{ "line", CELL_NUMBER, .only_in_json = true },
		{ "offset", CELL_TEXT, 8 },
		{ "contended", CELL_NUMBER, 7 },
		{ "writes", CELL_NUMBER, 7 },
		{ "threads", CELL_NUMBER, 7 },
		{ "variable", CELL_TEXT, -20 },
		{ "function", CELL_TEXT },
		{ "source", CELL_TEXT, .unknown = "" },
		{ 0 },
	};
	static const struct table_shape shape = { "side", columns };
	table_say(tables, "    Offset  %7s   Writes  Threads  %-20s  Code\n", sharing->contention->noun, "Variable");
	FOR_EACH(side, &sides) {
		SCOPED(text) offset = { 0 };
		SCOPED(text) variable = { 0 };
		SCOPED(text) function = { 0 };
		SCOPED(text) source = { 0 };
		text_format(&offset, "0x%" PRIx64, side->key.offset);
		text_variable(&variable, line, side->key.offset);
		text_touch_function(&function, side->touch);
		if (!sharing->hides_source)
			text_touch_source(&source, side->touch);
		TRY_ALLOC(!offset.failed && !variable.failed && !function.failed && !source.failed);
		TABLE_ROW(tables, &shape, { line - sharing->lines.items }, { .text = text_string(&offset) },
			  { side->contended }, { side->writes }, { side->threads },
			  { .text = variable.count ? text_string(&variable) : NULL },
			  { .text = text_string(&function) },
			  { .text = source.count ? text_string(&source) : side->key.file });
	}
	if (all > sides.count)
		table_say(tables, "  and %zu more, below\n", all - sides.count);
	return NULL;
}

static void explain_silence(const struct sharing *sharing, struct table_sink *tables)
{
	const struct outcome_counts *totals = &sharing->totals;
	if (!totals->of[LOAD_ANY])
		table_say(tables,
			  "No sample is of a load, so contention cannot be seen. Record with `stint c2c record`.\n");
	else
		table_say(tables, "No cache line was contended: there are no %s among the %" PRIu64 " loads.%s\n",
			  sharing->contention->noun, totals->of[LOAD_ANY],
			  outcome_sum(totals, HITM_OUTCOMES)   ? " Try -d tot."
			  : outcome_sum(totals, PEER_OUTCOMES) ? " Try -d peer."
							       : "");
	table_say(tables, "\n");
}

struct stint_error *show_verdicts(const struct sharing *sharing, size_t count, struct analysis_run *run)
{
	static const struct table_column columns[] = {
		{ "line", CELL_NUMBER }, { "address", CELL_TEXT }, { "verdict", CELL_TEXT }, { 0 }
	};
	static const struct table_shape shape = { "verdict", columns, .only_in_json = true };
	struct table_sink *tables = run->tables;
	uint64_t all = contended_loads(sharing, &sharing->totals);
	if (!all)
		explain_silence(sharing, tables);
	for (size_t i = 0; i < (tables->text ? MIN(count, (size_t)MOST_VERDICTS) : count); i++) {
		const struct cache_line *line = &sharing->lines.items[i];
		uint64_t loads = contended_loads(sharing, &line->counts);
		if (!loads)
			break;
		SCOPED(text) address = { 0 };
		text_format(&address, "0x%" PRIx64, line->place.address);
		TRY_ALLOC(!address.failed);
		const char *verdict = verdict_of(sharing, line);
		table_say(tables, "Cache line %s has %.1f%% of the %s: %s\n", text_string(&address),
			  percent_of(loads, all), sharing->contention->noun, verdict);
		TABLE_ROW(tables, &shape, { i }, { .text = text_string(&address) }, { .text = verdict });
		TRY(show_sides(sharing, line, tables));
		table_say(tables, "\n");
	}
	return NULL;
}
