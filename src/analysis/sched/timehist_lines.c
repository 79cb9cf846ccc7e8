#include "analysis/sched/timehist_lines.h"

enum {
	TIME_WIDTH = 15,
	CPU_WIDTH = 4,
	LABEL_WIDTH = 30,
	PRIO_WIDTH = 8,
	LENGTH_WIDTH = 10,
	STATE_WIDTH = 5
};

#define IN_JSON(key, kind)                      \
	{                                       \
		key, kind, .only_in_json = true \
	}
#define LENGTH(key, hidden)                                                                                       \
	{                                                                                                         \
		key, CELL_MILLISECONDS, LENGTH_WIDTH, .only_in_json = (hidden), .before = " ", .unknown = "0.000" \
	}
#define FIRST_COLUMNS(visual, gap)                                                                                 \
	{ "time_ns", CELL_SECONDS, TIME_WIDTH, .before = "" },                                                     \
		{ "cpu", CELL_NUMBER, CPU_WIDTH, .zero_filled = true, .before = " [" },                            \
		{ NULL, CELL_TEXT, .only_in_json = !(visual), .before = "]  " },                                   \
		{ NULL, CELL_TEXT, -LABEL_WIDTH, .before = (visual) ? (gap) : "]  " }, IN_JSON("comm", CELL_TEXT), \
		IN_JSON("tid", CELL_SIGNED), IN_JSON("pid", CELL_SIGNED)
#define FIRST_CELLS(lines, step, time, label)                                              \
	{ time }, { (step)->cpu }, { .text = (lines)->visual.items }, { .text = (label) }, \
		{ .text = (step)->current.name->comm }, { (step)->current.thread->tid },   \
	{                                                                                  \
		(step)->current.name->pid                                                  \
	}
#define NO_LENGTHS "                                   "

static void lay_out(struct timehist_lines *lines)
{
	const struct table_column switches[MOST_LINE_COLUMNS] = {
		FIRST_COLUMNS(lines->cpu_visual, "  "),
		{ NULL, CELL_TEXT, -PRIO_WIDTH, .only_in_json = !lines->shows_prio },
		IN_JSON("prio", CELL_SIGNED),
		LENGTH("wait_ns", false),
		LENGTH("delay_ns", false),
		LENGTH("run_ns", false),
		LENGTH("pre_migration_ns", !lines->shows_before_migration),
		{ "state", CELL_TEXT, STATE_WIDTH, .only_in_json = !lines->shows_state },
		{ NULL, CELL_TEXT, -LABEL_WIDTH, .only_in_json = !lines->shows_next && !lines->shows_wakeups },
		IN_JSON("next_comm", CELL_TEXT),
		IN_JSON("next_tid", CELL_SIGNED),
		{ "stack", CELL_STACK, .before = lines->shows_next ? "   " : "    " },
	};
	const struct table_column others[2][MOST_LINE_COLUMNS] = {
		{ FIRST_COLUMNS(lines->cpu_visual, "  "),
		  { NULL, CELL_TEXT, .before = NO_LENGTHS "awakened: " },
		  IN_JSON("woken_comm", CELL_TEXT),
		  IN_JSON("woken_tid", CELL_SIGNED) },
		{ FIRST_COLUMNS(lines->cpu_visual, "    "),
		  { NULL, CELL_TEXT, .before = NO_LENGTHS "migrated: " },
		  IN_JSON("moved_comm", CELL_TEXT),
		  IN_JSON("moved_tid", CELL_SIGNED),
		  { "from_cpu", CELL_NUMBER, .before = " cpu " },
		  { "to_cpu", CELL_NUMBER, .before = " => " } },
	};
	memcpy(lines->switch_columns, switches, sizeof(switches));
	memcpy(lines->other_columns, others, sizeof(others));
	// These flags' cells are made in buffers that the next line uses again.
	bool can_wait = !lines->cpu_visual && !lines->shows_prio && !lines->shows_next;
	for (int i = 0; i < 2; i++) {
		lines->switch_shapes[i] =
			(struct table_shape){ "switch", lines->switch_columns, i || lines->shows_next ? NULL : " ",
					      .can_wait = can_wait };
		lines->other_shapes[i] = (struct table_shape){ i ? "migration" : "wakeup", lines->other_columns[i],
							       .can_wait = can_wait };
	}
	for (size_t letter = 0; letter < COUNT_OF(lines->states); letter++)
		lines->states[letter][0] = (char)letter;
}

static void text_heading(const struct timehist_lines *lines, struct text *out)
{
	static const char *const parts[][6] = {
		{ "           time    cpu  ", "task name                       ", "prio      ",
		  "wait time  sch delay   run time", "  pre-mig time", "  state" },
		{ "                        ", "[tid/pid]                       ", "          ",
		  "   (msec)     (msec)     (msec)", "     (msec)", "" },
		{ "--------------- ------  ", "------------------------------  ", "--------  ",
		  "---------  ---------  ---------", "  ---------", "  -----" },
	};
	const bool shown[] = { true, true, lines->shows_prio, true, lines->shows_before_migration, lines->shows_state };
	for (size_t line = 0; line < COUNT_OF(parts); line++) {
		text_put(out, parts[line][0]);
		for (size_t cpu = 0; cpu < lines->visual.count; cpu++)
			text_bytes(out, line ? &" -"[line - 1] : &"0123456789abcdef"[cpu % 16], 1);
		text_put(out, lines->cpu_visual ? "  " : "");
		for (size_t part = 1; part < COUNT_OF(shown); part++)
			text_put(out, shown[part] ? parts[line][part] : "");
		text_char(out, '\n');
	}
}

struct stint_error *timehist_lines_begin(struct timehist_lines *lines, struct analysis_run *run)
{
	if (lines->cpu_visual)
		text_repeat(&lines->visual, ' ', (ptrdiff_t)scheduler_stated_cpus(run) + 1);
	text_string(&lines->visual);
	TRY_ALLOC(!lines->visual.failed);
	lay_out(lines);
	if (run->tables->text)
		text_heading(lines, run->tables->text);
	return NULL;
}

static void mark_cpu(struct timehist_lines *lines, int32_t cpu, char letter)
{
	if ((size_t)cpu < lines->visual.count)
		lines->visual.items[cpu] = letter;
}

static const char *prio_text(struct text *out, int before, int after)
{
	out->count = 0;
	if (before != after) {
		text_signed(out, before, 0);
		text_put(out, "->");
	}
	text_signed(out, after, 0);
	return text_string(out);
}

static const char *next_text(struct text *out, const struct sched_step *step)
{
	out->count = 0;
	text_put(out, "next: ");
	text_put(out, step->next_comm);
	text_char(out, '[');
	text_signed(out, step->other.thread->tid, 0);
	text_char(out, ']');
	return text_string(out);
}

void timehist_give_switch(struct timehist_lines *lines, struct table_sink *tables, const struct sched_step *step,
			  const struct switch_in *arrival, uint64_t time, uint64_t length,
			  const struct call_stack *stack)
{
	bool is_idle = !step->current.thread->tid;
	const char *prio = lines->shows_prio ? prio_text(&lines->prio, arrival->prio, step->prio) : "";
	const char *next = lines->shows_next ? next_text(&lines->next, step) : "";
	mark_cpu(lines, step->cpu, is_idle ? 'i' : 's');
	TABLE_ROW(tables, &lines->switch_shapes[stack != NULL],
		  FIRST_CELLS(lines, step, time, is_idle ? "<idle>" : step->current.name->label), { .text = prio },
		  { step->prio }, { arrival->wait }, { arrival->delay }, { length }, { arrival->before_migration },
		  { .text = lines->states[(uint8_t)(is_idle ? 'I' : step->state)] }, { .text = next },
		  { .text = step->other.name->comm }, { step->other.thread->tid }, { .stack = stack });
	mark_cpu(lines, step->cpu, ' ');
}

void timehist_give_other(struct timehist_lines *lines, struct table_sink *tables, const struct sched_step *step)
{
	static const struct table_column loss_columns[] = { { "time_ns", CELL_SECONDS, TIME_WIDTH, .before = "" },
							    { "lost", CELL_NUMBER, .before = " lost " },
							    { "cpu", CELL_SIGNED, .before = " events on cpu " },
							    { 0 } };
	static const struct table_shape loss_shape = { "loss", loss_columns };
	if (step->kind == STEP_LOSS) {
		TABLE_ROW(tables, &loss_shape, { step->time }, { step->amount }, { step->cpu });
		return;
	}
	bool migrates = step->kind == STEP_MIGRATE;
	mark_cpu(lines, step->cpu, migrates ? 'm' : ' ');
	TABLE_ROW(tables, &lines->other_shapes[migrates],
		  FIRST_CELLS(lines, step, step->time, step->current.name->label), { .text = step->other.name->label },
		  { .text = step->other.name->comm }, { step->other.thread->tid }, { step->origin },
		  { step->destination });
	mark_cpu(lines, step->cpu, ' ');
}

void timehist_lines_release(struct timehist_lines *lines)
{
	text_release(&lines->visual);
	text_release(&lines->prio);
	text_release(&lines->next);
}
