#include "count/metrics/plan.h"

#include "base/spelling.h"
#include "base/text.h"
#include "count/metrics/constants.h"
#include "count/metrics/packing.h"
#include "kernel/old_kernels.h"
#include "kernel/open_errors.h"

#include <math.h>

/// An event of a metric, until the packs are in the list.
struct metric_binding {
	uint32_t metric, wish, pack;
	/// NULL for the clock of the metric's kind of core.
	struct metric_operand *operand;
	/// No earlier metric has it.
	bool is_new;
};

struct metric_planner {
	struct metric_plan *plan;
	const struct metric_request *request;
	struct event_list *list;
	struct counter_packing packing;
	struct machine_constants machine;
	VECTOR(struct metric_binding) bindings;
};

static void metric_planner_release(struct metric_planner *planner)
{
	packing_release(&planner->packing);
	VECTOR_RELEASE(&planner->bindings);
}

static struct stint_error *lacking(const char *name)
{
	return error_new(STINT_ERROR_UNSUPPORTED, "this machine lacks the event %s", name);
}

/// For an event that cannot be narrowed to user space. Its refusal would end the run, and the other metrics with it.
static struct stint_error *require_kernel(const struct metric_planner *planner, const char *name)
{
	if (planner->request->only_user)
		return error_new(STINT_ERROR_USAGE, "%s counts in the kernel, which --all-user leaves out", name);
	if (!may_measure_kernel())
		return error_new(STINT_ERROR_DENIED,
				 "%s counts in the kernel, which takes CAP_PERFMON or perf_event_paranoid 1", name);
	return NULL;
}

static struct stint_error *wish_core_event(struct metric_planner *planner, const struct planned_metric *planned,
					   const struct metric_input *input, uint32_t *wish)
{
	struct event_list *list = planner->list;
	const struct pmu *core = planned->metric.pmu;
	if (!core)
		return error_new(STINT_ERROR_UNSUPPORTED, "this machine has no hardware counters");
	const char *text =
		arena_format(&list->arena, "%s/%s/%s", core->name, input->terms ?: input->name, input->modifiers ?: "");
	TRY_ALLOC(text);
	size_t first = list->count;
	OWNED(stint_error) unknown = event_list_parse(list, text);
	if (unknown || list->count != first + 1) {
		list->count = first;
		return lacking(input->name);
	}
	mind_kinds_of_core(list);
	TRY_ALLOC(list->items[first].name =
			  planned->kind ? arena_format(&list->arena, "%s/%s/", core->name, input->name) : input->name);
	struct perf_event_attr attr = list->items[first].attr;
	TRY(packing_wish(&planner->packing, first, core, wish));
	if (input->modifiers && attr.exclude_user)
		TRY(require_kernel(planner, input->name));
	else if (input->modifiers && planner->request->only_kernel)
		return error_new(STINT_ERROR_USAGE, "%s counts in user space, which --all-kernel leaves out",
				 input->name);
	bool can;
	TRY(packing_can_count(&planner->packing, *wish, &can));
	return can ? NULL : lacking(input->name);
}

static struct stint_error *wish_other_event(struct metric_planner *planner, const struct metric_input *input,
					    uint32_t *wish)
{
	struct event_list *list = planner->list;
	size_t first = list->count;
	OWNED(stint_error) unknown = event_list_parse(list, input->terms ?: input->name);
	if (unknown)
		return lacking(input->name);
	if (input->kind == INPUT_EVENT_OF_ONE_BOX)
		list->count = first + 1;
	bool needs_cpus = list->items[first].uncore && !planner->request->for_cpus;
	bool is_software = list->items[first].attr.type == PERF_TYPE_SOFTWARE;
	TRY(packing_wish(&planner->packing, first, NULL, wish));
	if (needs_cpus)
		return error_new(STINT_ERROR_UNSUPPORTED, "%s counts for a whole package, so it needs -a", input->name);
	return is_software ? NULL : require_kernel(planner, input->name);
}

/// On a hybrid CPU it is opened only on the CPUs of the metric's kind.
static struct stint_error *wish_clock(struct metric_planner *planner, const struct planned_metric *planned,
				      uint32_t *wish)
{
	struct event_list *list = planner->list;
	TRY(event_list_parse(list, planner->request->for_cpus ? "cpu-clock" : "task-clock"));
	struct event *clock = VECTOR_LAST(list);
	if (planned->kind) {
		clock->cpus = planned->metric.pmu->cpus;
		clock->finds_pmu_by_cpu = true;
		TRY_ALLOC(clock->name = arena_format(&list->arena, "%s/%s/", planned->kind, clock->name));
	}
	return packing_wish(&planner->packing, list->latest, NULL, wish);
}

static struct stint_error *bind_time(struct metric_planner *planner, const struct metric_input *input,
				     struct metric_operand *operand, uint32_t *wish)
{
	operand->is_time = true;
	operand->factor = input->kind == INPUT_MILLISECONDS ? 1000 : 1;
	if (input->kind == INPUT_TICKS)
		TRY(machine_constant(&planner->machine, input->name, &operand->factor));
	TRY(event_list_parse(planner->list, "duration_time"));
	return packing_wish(&planner->packing, planner->list->latest, NULL, wish);
}

static struct stint_error *bind_input(struct metric_planner *planner, const struct planned_metric *planned,
				      const struct metric_input *input, struct metric_operand *operand)
{
	struct metric_binding binding = { (uint32_t)(planned - planner->plan->items), .operand = operand };
	operand->factor = 1;
	switch (input->kind) {
	case INPUT_CORE_EVENT:
		TRY(wish_core_event(planner, planned, input, &binding.wish));
		break;
	case INPUT_EVENT:
	case INPUT_EVENT_OF_ONE_BOX:
		TRY(wish_other_event(planner, input, &binding.wish));
		break;
	case INPUT_CPU_TIME:
		operand->factor = 1.0 / NS_PER_SECOND;
		TRY(wish_clock(planner, planned, &binding.wish));
		break;
	case INPUT_CONSTANT:
		return error_new(STINT_ERROR_UNSUPPORTED, "%s is not known of this machine, or of these parts of it",
				 input->name);
	case INPUT_LACKING:
		return error_new(STINT_ERROR_UNSUPPORTED, "stint cannot count in the way that %s asks for",
				 input->name);
	default:
		TRY(bind_time(planner, input, operand, &binding.wish));
	}
	TRY_ALLOC(VECTOR_PUSH(&planner->bindings, binding));
	return NULL;
}

/// Constants come first, since they may choose a branch, and so spare the events of the other.
static struct stint_error *bind_metric(struct metric_planner *planner, struct planned_metric *planned)
{
	struct arena *arena = &planner->list->arena;
	TRY(formula_parse(arena, planned->metric.formula, &planned->formula));
	size_t count = planned->formula.name_count;
	planned->operands = arena_zeroed(arena, count + 1, sizeof(*planned->operands));
	planned->values = arena_zeroed(arena, count + 1, sizeof(*planned->values));
	bool *needed = arena_zeroed(arena, count + 1, sizeof(*needed));
	TRY_ALLOC(planned->operands && planned->values && needed);
	for (size_t i = 0; i < count; i++) {
		const struct metric_input *input = metric_input_of(&planned->metric, planned->formula.names[i]);
		if (!input)
			return error_new(STINT_ERROR_DAMAGED, "its formula does not say what %s is",
					 planned->formula.names[i]);
		planned->values[i] = NAN;
		if (input->kind == INPUT_CONSTANT)
			TRY(machine_constant(&planner->machine, input->name, &planned->values[i]));
		planned->operands[i].factor = planned->values[i];
	}
	formula_find_needs(&planned->formula, planned->values, needed);
	for (size_t i = 0; i < count; i++)
		if (needed[i] && isnan(planned->values[i]))
			TRY(bind_input(planner, planned, metric_input_of(&planned->metric, planned->formula.names[i]),
				       &planned->operands[i]));
	if (!planned->kind || planner->request->for_cpus)
		return NULL;
	struct metric_binding clock = { (uint32_t)(planned - planner->plan->items) };
	TRY(wish_clock(planner, planned, &clock.wish));
	TRY_ALLOC(VECTOR_PUSH(&planner->bindings, clock));
	return NULL;
}

/// Finds packs for the bindings from FIRST on, which are one metric's.
static struct stint_error *place_bindings(struct metric_planner *planner, struct planned_metric *planned, size_t first)
{
	struct metric_binding *bindings = planner->bindings.items;
	size_t count = planner->bindings.count - first;
	AUTO_FREE uint32_t *wishes = calloc(2 * count + 1, sizeof(*wishes));
	TRY_ALLOC(wishes);
	uint32_t *packs = wishes + count, core_pack = UINT32_MAX;
	for (size_t i = 0; i < count; i++)
		wishes[i] = bindings[first + i].wish;
	TRY(packing_place(&planner->packing, wishes, count, packs));
	for (size_t i = 0; i < count; i++) {
		struct metric_binding *binding = &bindings[first + i];
		binding->pack = packs[i];
		binding->is_new = true;
		for (const struct metric_binding *earlier = bindings; earlier < bindings + first; earlier++)
			binding->is_new &= earlier->pack != binding->pack || earlier->wish != binding->wish;
		if (!planner->packing.packs.items[packs[i]].core)
			continue;
		planned->is_split |= core_pack != UINT32_MAX && core_pack != packs[i] && !planner->request->no_groups;
		core_pack = packs[i];
	}
	return NULL;
}

static struct stint_error *plan_on(struct metric_planner *planner, const struct metric *metric, const struct pmu *core)
{
	struct arena *arena = &planner->list->arena;
	struct planned_metric *planned = VECTOR_ADD(planner->plan);
	TRY_ALLOC(planned);
	*planned = (struct planned_metric){
		.metric = *metric,
		.label = arena_format(arena, "%s%s%s", metric->unit, *metric->unit ? "  " : "", metric->name),
		.kind = core && planner->list->pmus->core_count > 1 ? core->name : NULL,
		.carrier = NO_EVENT,
	};
	planned->metric.pmu = core;
	TRY_ALLOC(planned->label);
	size_t first = planner->bindings.count;
	OWNED(stint_error) failure = bind_metric(planner, planned);
	if (!failure)
		return place_bindings(planner, planned, first);
	planner->bindings.count = first;
	if (stint_error_code(failure) == STINT_ERROR_NO_MEMORY)
		return TAKE(failure);
	TRY_ALLOC(planned->failure = arena_format(arena, "%s", stint_error_message(failure)));
	return NULL;
}

/// A generic metric of hardware events is worked out for each kind of core.
static struct stint_error *plan_metric(struct metric_planner *planner, const struct metric *metric)
{
	const struct pmu_catalog *pmus = planner->list->pmus;
	if (metric->pmu || !pmus->core_count)
		return plan_on(planner, metric, metric->pmu);
	struct formula formula;
	TRY(formula_parse(&planner->list->arena, metric->formula, &formula));
	bool uses_core = false;
	for (size_t i = 0; i < formula.name_count; i++)
		uses_core |= metric_input_of(metric, formula.names[i])->kind == INPUT_CORE_EVENT;
	FOR_EACH(pmu, pmus)
		if (uses_core && pmu->core && !pmu->passed_over)
			TRY(plan_on(planner, metric, pmu));
	return uses_core ? NULL : plan_on(planner, metric, NULL);
}

static struct stint_error *note_clock(struct metric_planner *planner, const struct metric_binding *clock)
{
	const struct counter_packing *packing = &planner->packing;
	struct metric_plan *plan = planner->plan;
	uint32_t position = packing_position(packing, clock->pack, clock->wish);
	while (plan->clocks.count < planner->list->count)
		TRY_ALLOC(VECTOR_PUSH(&plan->clocks, NO_EVENT));
	plan->clocks.items[position] = position;
	FOR_EACH(pack, &packing->packs)
		for (size_t i = 0; pack->core == plan->items[clock->metric].metric.pmu && i < pack->count; i++)
			plan->clocks.items[pack->start + i] = position;
	return NULL;
}

/// As in perf, a metric stands beside the first event that it brought, or else beside its first.
static struct stint_error *settle_positions(struct metric_planner *planner, size_t first_metric)
{
	TRY(packing_finish(&planner->packing));
	for (int takes_shared = 0; takes_shared < 2; takes_shared++) {
		FOR_EACH(binding, &planner->bindings) {
			struct metric_operand *operand = binding->operand;
			struct planned_metric *planned = &planner->plan->items[binding->metric];
			if (!operand) {
				TRY(takes_shared ? note_clock(planner, binding) : NULL);
				continue;
			}
			operand->first = packing_position(&planner->packing, binding->pack, binding->wish);
			operand->count = planner->packing.wishes.items[binding->wish].count;
			// The time that passed has a row only in the first place.
			bool is_everywhere = !operand->is_time || !planner->request->by_place;
			if (planned->carrier == NO_EVENT && is_everywhere && (binding->is_new || takes_shared))
				planned->carrier = operand->first;
		}
	}
	// Those without events come last, or else beside an event that every place has.
	const struct pack *pack =
		planner->request->by_place ? planner->packing.packs.items : VECTOR_LAST(&planner->packing.packs);
	for (size_t index = first_metric; index < planner->plan->count; index++)
		if (planner->plan->items[index].carrier == NO_EVENT)
			planner->plan->items[index].carrier = pack->start + (uint32_t)pack->count - 1;
	return NULL;
}

static struct stint_error *check_word(const struct metric_table *table, const char *word)
{
	struct spelling near = { .typed = word };
	FOR_EACH(metric, table) {
		if (metric_is_called(metric, word))
			return NULL;
		spelling_offer(&near, metric->name);
	}
	struct stint_error *error = error_new(STINT_ERROR_NOT_FOUND, "this machine has no metric or group '%s'", word);
	if (near.nearest)
		return error_cure(error, "Did you mean %s?", near.nearest);
	return error_cure(error, "`stint list metric metricgroup` shows them, and --vendor-tables adds the maker's.");
}

static struct stint_error *check_levels(const struct metric_table *table, unsigned levels, struct event_list *list)
{
	unsigned deepest = 0;
	FOR_EACH(metric, table)
		deepest = MAX(deepest, metric->level);
	if (deepest && levels > deepest && levels != UINT_MAX)
		return error_cure(error_new(STINT_ERROR_NOT_FOUND, "top-down has %u level%s here, not %u", deepest,
					    plural(deepest), levels),
				  "Intel's tables have more: see --vendor-tables.");
	if (deepest)
		return NULL;
	if (!list->pmus->core_count)
		return error_cure(error_new(STINT_ERROR_UNSUPPORTED,
					    "top-down needs hardware counters, and this machine has none"),
				  "`stint profile` finds where the time goes without them.");
	const struct cpu_model cpu = cpu_model_of(list, NULL);
	return error_cure(
		error_new(STINT_ERROR_UNSUPPORTED, "there is no top-down for this CPU, %s", cpu.id),
		"It is built in for Intel from Ice Lake, where a hypervisor shows the slots, for Zen 4 and 5, "
		"and for Neoverse. --vendor-tables adds others.");
}

struct stint_error *metric_plan_add(struct metric_plan *plan, const struct metric_table *table,
				    const struct metric_request *request, struct event_list *list)
{
	TRY(pmus_load(list));
	for (size_t i = 0; i < request->word_count; i++)
		TRY(check_word(table, request->words[i]));
	if (request->levels)
		TRY(check_levels(table, request->levels, list));
	plan->is_top_down = request->levels;
	size_t first = plan->count;
	SCOPED(metric_planner) planner = {
		plan,
		request,
		list,
		{ list, request->no_groups, request->no_merging },
		{ list->pmus, request->by_place, request->by_socket },
	};
	FOR_EACH(metric, table) {
		bool wanted = metric->level && metric->level <= request->levels;
		for (size_t i = 0; i < request->word_count; i++)
			wanted |= metric_is_called(metric, request->words[i]);
		if (wanted)
			TRY(plan_metric(&planner, metric));
	}
	if (planner.packing.packs.count)
		return settle_positions(&planner, first);
	const struct planned_metric *example = plan->count > first ? &plan->items[first] : NULL;
	return error_new(STINT_ERROR_UNSUPPORTED, "No supported events found. %s cannot be counted: %s",
			 example ? example->metric.name : "A metric",
			 example && example->failure ? example->failure : "it has no events");
}

static bool fails_alike(const struct planned_metric *a, const struct planned_metric *b)
{
	return a->failure && b->failure ? !strcmp(a->failure, b->failure) : a->is_split && b->is_split;
}

/// One line for each cause. A name comes once, however many cgroups and kinds of core have it.
static void explain_cause(const struct metric_plan *plan, const struct planned_metric *first, const struct notes *notes,
			  enum note_level level)
{
	SCOPED(text) names = { 0 };
	FOR_EACH(other, plan) {
		bool is_new = fails_alike(first, other);
		if (is_new && other < first)
			return;
		for (const struct planned_metric *earlier = first; earlier < other; earlier++)
			is_new &= !fails_alike(first, earlier) || strcmp(earlier->metric.name, other->metric.name) != 0;
		if (is_new)
			text_format(&names, "%s%s", names.count ? ", " : "", other->metric.name);
	}
	if (first->failure)
		note(notes, level, "%s cannot be counted: %s", text_string(&names), first->failure);
	else
		note(notes, level, "the events of %s take turns on the counters, which is right only for steady work",
		     text_string(&names));
}

void metric_plan_explain(const struct metric_plan *plan, const struct notes *notes, enum note_level level)
{
	FOR_EACH(planned, plan)
		if (planned->failure || planned->is_split)
			explain_cause(plan, planned, notes, level);
}

void metric_plan_release(struct metric_plan *plan)
{
	VECTOR_RELEASE(plan);
	VECTOR_RELEASE(&plan->clocks);
}
