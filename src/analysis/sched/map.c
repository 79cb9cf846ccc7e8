// `sched map`: a line for each switch, with a column for each CPU that shows what runs there.
//
// Unlike perf, it gives letters to a thread that got its name late, and goes on from Z9 to A10.
#include "analysis/sched/scheduler.h"

#include <inttypes.h>
#include <stdio.h>

#define PID_COLOUR "\033[34m"
#define CPU_COLOUR "\033[41m"
#define NO_COLOUR "\033[m"

/// How a thread is shown.
struct badge {
	char letters[16];
	/// The name that was last printed beside it.
	const char *explained_as;
};

struct map_column {
	int32_t cpu;
	/// It has no thread if that is not known.
	struct actor running;
};

struct map {
	struct scheduler scheduler;
	struct ranges cpus, coloured_cpus, coloured_pids;
	struct word_list names;
	bool compact, fuzzy;
	VECTOR(struct map_column) columns;
	unsigned badges;
	/// All CPUs' idle tasks share it.
	struct badge idle;
};

static bool is_chosen(const struct map *map, struct actor actor)
{
	FOR_EACH(name, &map->names)
		if (map->fuzzy ? strstr(actor.name->comm, *name) != NULL : !strcmp(actor.name->comm, *name))
			return true;
	return !map->names.count;
}

static struct badge *badge_of(struct map *map, struct actor actor)
{
	return actor.thread->tid ? (struct badge *)actor.thread->tally : &map->idle;
}

static bool lists(const struct ranges *ranges, int32_t number)
{
	return ranges->count && ranges_allow(ranges, (uint32_t)number);
}

static void text_coloured(struct table_sink *tables, const char *colour, bool applies)
{
	if (applies && tables->colour)
		text_put(tables->text, colour);
}

/// OTHERWISE, unless NULL, stands for the thread on the step's own CPU.
static void text_columns(struct map *map, struct table_sink *tables, const struct sched_step *step,
			 const char *otherwise)
{
	enum {
		BADGE_WIDTH = 3,
		SECONDS_WIDTH = 5
	};
	struct text *out = tables->text;
	text_put(out, "  ");
	FOR_EACH(column, &map->columns) {
		bool is_own = column->cpu == step->cpu, marks_cpu = is_own && lists(&map->coloured_cpus, column->cpu);
		text_coloured(tables, CPU_COLOUR, marks_cpu);
		text_char(out, is_own ? '*' : ' ');
		text_coloured(tables, NO_COLOUR, marks_cpu);
		const struct sched_thread *thread = column->running.thread;
		const char *letters = thread ? badge_of(map, column->running)->letters : "";
		letters = is_own && otherwise ? otherwise : thread && !*letters ? "-" : letters;
		bool marks_thread = thread && lists(&map->coloured_pids, thread->tid);
		text_coloured(tables, PID_COLOUR, marks_thread);
		text_name(out, letters, -BADGE_WIDTH);
		text_coloured(tables, NO_COLOUR, marks_thread);
	}
	text_put(out, "  ");
	text_decimal(out, step->time / NS_PER_SECOND, SECONDS_WIDTH, ' ');
	text_char(out, '.');
	text_decimal(out, step->time % NS_PER_SECOND / NS_PER_US, 6, '0');
	text_put(out, " secs ");
}

static void text_explanation(struct map *map, struct table_sink *tables, struct actor actor)
{
	struct badge *badge = badge_of(map, actor);
	if (badge->explained_as == actor.name->comm)
		return;
	badge->explained_as = actor.name->comm;
	bool marks_thread = lists(&map->coloured_pids, actor.thread->tid);
	text_coloured(tables, PID_COLOUR, marks_thread);
	text_format(tables->text, "%-2s => ", badge->letters);
	text_name(tables->text, actor.name->comm, 0);
	text_format(tables->text, ":%" PRId32, actor.thread->tid);
	text_coloured(tables, NO_COLOUR, marks_thread);
}

static struct stint_error *find_column(struct map *map, int32_t cpu, struct map_column **out)
{
	while (!map->compact && map->columns.count <= (size_t)cpu)
		TRY_ALLOC(VECTOR_PUSH(&map->columns, (struct map_column){ (int32_t)map->columns.count }));
	FOR_EACH(column, &map->columns) {
		*out = column;
		if (column->cpu == cpu)
			return NULL;
	}
	TRY_ALLOC(VECTOR_PUSH(&map->columns, (struct map_column){ cpu }));
	*out = VECTOR_LAST(&map->columns);
	return NULL;
}

static const struct table_shape switch_shape = {
	"switch",
	(const struct table_column[]){
		{ "time_ns", CELL_SECONDS },
		{ "cpu", CELL_NUMBER },
		{ "comm", CELL_TEXT },
		{ "tid", CELL_SIGNED },
		{ "next_comm", CELL_TEXT },
		{ "next_tid", CELL_SIGNED },
		{ 0 },
	},
	.only_in_json = true,
};

static struct stint_error *take_step(void *state, struct analysis_run *run, const struct sched_step *step)
{
	enum {
		LETTERS = 'Z' - 'A' + 1
	};
	struct map *map = state;
	struct table_sink *tables = run->tables;
	if (step->kind == STEP_LOSS) {
		FOR_EACH(column, &map->columns)
			if (column->cpu == step->cpu)
				column->running.thread = NULL;
		return NULL;
	}
	size_t columns_before = map->columns.count;
	struct map_column *column;
	TRY(find_column(map, step->cpu, &column));
	column->running = step->other;
	bool comes = is_chosen(map, step->other), goes = map->names.count && is_chosen(map, step->current);
	struct badge *badge = badge_of(map, step->other);
	if (comes && !*badge->letters) {
		snprintf(badge->letters, sizeof(badge->letters), "%c%u", 'A' + map->badges % LETTERS,
			 map->badges / LETTERS);
		map->badges++;
	}
	if (!(comes || goes) || !ranges_allow(&map->cpus, step->cpu))
		return NULL;
	if (tables->text && comes) {
		text_columns(map, tables, step, NULL);
		text_explanation(map, tables, step->other);
		if (map->compact && map->columns.count > columns_before)
			text_format(tables->text, " (CPU %" PRId32 ")", step->cpu);
		text_char(tables->text, '\n');
	}
	if (tables->text && goes) {
		text_columns(map, tables, step, "-");
		text_char(tables->text, '\n');
	}
	TABLE_ROW(tables, &switch_shape, { step->time }, { step->cpu }, { .text = step->current.name->comm },
		  { step->current.thread->tid }, { .text = step->other.name->comm }, { step->other.thread->tid });
	return NULL;
}

static struct stint_error *check(void *state)
{
	const struct map *map = state;
	if (map->fuzzy && !map->names.count)
		return error_cure(error_new(STINT_ERROR_USAGE, "--fuzzy-name has no name to match"),
				  "Add --task-name.");
	return NULL;
}

static struct stint_error *begin(void *state, struct analysis_run *run)
{
	struct map *map = state;
	map->scheduler.take = take_step;
	map->scheduler.kinds = BIT(STEP_LOSS);
	map->scheduler.threads.tally_size = sizeof(struct badge);
	map->idle = (struct badge){ "." };
	return NULL;
}

static struct stint_error *end(void *state, struct analysis_run *run)
{
	TRY(scheduler_finish(state, run));
	scheduler_state_losses(run);
	return NULL;
}

static void release(void *state)
{
	struct map *map = state;
	scheduler_release(&map->scheduler);
	VECTOR_RELEASE(&map->cpus);
	VECTOR_RELEASE(&map->coloured_cpus);
	VECTOR_RELEASE(&map->coloured_pids);
	VECTOR_RELEASE(&map->columns);
	word_list_release(&map->names);
}

#define FIELD(name) offsetof(struct map, name)
const struct analysis_report sched_map = {
	"map",
	.summary = "Draw what ran on each CPU",
	.examples = "stint sched map --compact         # only the CPUs that switched\n"
		    "stint sched map --task-name cc1   # when it came and went\n",
	.flags =
		(const struct flag[]){
			{ 0, "compact", VALUE_NONE, parse_switch, FIELD(compact),
			  "Give a CPU a column once it switches" },
			{ 0, "cpus", VALUE_REQUIRED, sched_parse_list, FIELD(cpus), "Only the switches on these CPUs",
			  "LIST" },
			{ 0, "task-name", VALUE_REQUIRED, parse_words, FIELD(names), "Only threads with these names",
			  "NAMES" },
			{ 0, "fuzzy-name", VALUE_NONE, parse_switch, FIELD(fuzzy), "Let a part of a name match" },
			{ 0, "color-cpus", VALUE_REQUIRED, sched_parse_list, FIELD(coloured_cpus),
			  "Highlight these CPUs", "LIST" },
			{ 0, "color-pids", VALUE_REQUIRED, sched_parse_list, FIELD(coloured_pids),
			  "Highlight these threads", "LIST" },
			{ 0 },
		},
	.everyday = "-i --compact --cpus --task-name --fuzzy-name --color-cpus --color-pids --json",
	.details = "A star marks the CPU that switched, a dot an idle one, and a dash a thread that was not chosen.\n",
	.other_records = SCHEDULER_RECORDS,
	.state_size = sizeof(struct map),
	.check = check,
	.begin = begin,
	.take = scheduler_take,
	.take_record = scheduler_take_record,
	.end = end,
	.release = release,
};
