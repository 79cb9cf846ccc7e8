#include "cli/flags/report_flags.h"

#include "count/topology.h"
#include "perfdata/features.h"
#include "stream/passes/parallelism.h"

/// perf's own, which matches the system calls of old kernels.
#define DEFAULT_PARENTS "^sys_|^do_page_fault"

/// As in perf, even the dummy event of a recording of whole CPUs is another kind.
static bool only_tracepoints(const struct recording *recording)
{
	FOR_EACH(event, &recording->events)
		if (event->attr.type != PERF_TYPE_TRACEPOINT || !(event->attr.sample_type & PERF_SAMPLE_RAW))
			return false;
	return recording->events.count;
}

/// Branches that are a call stack are not a trace of what ran.
static bool has_branch_traces(const struct recording *recording)
{
	FOR_EACH(event, &recording->events)
		if (event->attr.sample_type & PERF_SAMPLE_BRANCH_STACK &&
		    !(event->attr.branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK))
			return has_feature(recording, FEATURE_BRANCH_STACK);
	return false;
}

static const char *default_keys(const struct report_flags *flags, const struct recording *recording, bool branches,
				bool children)
{
	if (branches)
		return "comm,dso_from,symbol_from,symbol_to,cycles";
	if (flags->samples.branch_history)
		return "srcline,symbol,dso";
	if (flags->memory)
		return "local_weight,mem,sym,dso,symbol_daddr,dso_daddr,snoop,tlb,locked,blocked,local_ins_lat,"
		       "local_p_stage_cyc";
	// With children, the row of [waiting] and the trees tell the two kinds of time apart.
	if (view_mixes_states(flags->samples.view) && !children)
		return "state,comm,dso,symbol";
	// A weight asks where it comes from, and is itself a part of the trace.
	if (only_tracepoints(recording) && !flags->samples.weight)
		return "trace";
	return flags->default_keys ? flags->default_keys : "comm,dso,symbol";
}

static void add_all(struct columns *columns, const struct columns *more)
{
	for (size_t i = 0; i < more->count; i++)
		columns_add(columns, more->items[i]);
}

/// A list that starts with + adds to the defaults.
static struct stint_error *parse_keys(const char *given, const char *defaults, struct field_keys *fields,
				      struct columns *columns)
{
	if (!given || *given == '+')
		TRY(columns_parse(columns, defaults, fields));
	return given ? columns_parse(columns, given + (*given == '+'), fields) : NULL;
}

/// The shares that are shown and sorted by unless --fields is given. As in perf, a --sort that names any has only
/// those.
static struct columns default_shares(const struct report_flags *flags, const struct columns *keys,
				     const struct report_plan *plan)
{
	struct columns shares = { 0 };
	if (columns_have(keys, &latency_measure) || columns_have(keys, &children_latency_measure))
		return shares;
	const struct column *const pairs[][2] = { { &children_measure, &children_latency_measure },
						  { &overhead_measure, &latency_measure } };
	const bool names_any = columns_have(keys, &overhead_measure) || columns_have(keys, &children_measure);
	const bool has_latency =
		flags->by_latency || (recording_tells_parallelism(plan->fields.recording) && !names_any);
	for (size_t i = !plan->rows.children; i < COUNT_OF(pairs); i++) {
		if (names_any && plan->rows.children && !columns_have(keys, pairs[i][0]))
			continue;
		columns_add(&shares, pairs[i][flags->by_latency]);
		if (has_latency)
			columns_add(&shares, pairs[i][!flags->by_latency]);
	}
	return shares;
}

static void add_asked_measures(struct columns *columns, const struct report_flags *flags)
{
	if (flags->show_modes) {
		columns_add(columns, &kernel_overhead_measure);
		columns_add(columns, &user_overhead_measure);
	}
	if (flags->show_samples)
		columns_add(columns, &samples_measure);
	if (flags->show_period)
		columns_add(columns, &period_measure);
}

/// Text for programs keeps perf's columns, and so do perf's recordings, which do not count their waits.
static void add_spread(struct columns *columns, const struct report_flags *flags, const struct recording *recording)
{
	if (flags->samples.view != &wait_view || flags->separator || flags->input.quiet ||
	    !(recording->events.items[recording_wait_event(recording)].attr.sample_type & PERF_SAMPLE_WEIGHT))
		return;
	columns_add(columns, &waits_measure);
	columns_add(columns, &longest_wait_measure);
	columns_add(columns, &wait_p99_measure);
}

/// A key that a filter holds to one value is not shown, unless that would leave none.
static void hide_constant_keys(struct columns *columns, const struct filter *filter)
{
	struct columns kept = { 0 };
	bool any_key = false;
	for (size_t i = 0; i < columns->count; i++) {
		const struct column *column = columns->items[i];
		if ((column == &comm_key && name_list_is_one(&filter->comms)) ||
		    (column == &file_key && filter->files.count == 1) ||
		    (column == &symbol_key && filter->symbols.count == 1))
			continue;
		columns_add(&kept, column);
		any_key |= !is_measure(column);
	}
	if (any_key)
		*columns = kept;
}

static struct stint_error *plan_columns(const struct report_flags *flags, const char *defaults,
					struct report_plan *plan)
{
	struct columns keys = { 0 }, fields = { 0 }, *shown = &plan->style.columns, *order = &plan->rows.order;
	bool own_fields = flags->fields && *flags->fields != '+';
	TRY(error_within(parse_keys(flags->sort, own_fields ? "" : defaults, &plan->fields, &keys), "--sort"));
	if (!own_fields) {
		const struct columns shares = default_shares(flags, &keys, plan);
		add_all(shown, &shares);
		plan->style.says_self = plan->rows.children;
		add_asked_measures(shown, flags);
		add_spread(shown, flags, plan->fields.recording);
		for (size_t i = 0; i < shares.count; i++)
			if (!columns_have(&keys, shares.items[i]))
				columns_add(order, shares.items[i]);
	}
	if (flags->fields)
		TRY(error_within(parse_keys(flags->fields, "", &plan->fields, &fields), "--fields"));
	if (flags->name_part && !columns_have(&fields, &symbol_key))
		columns_add(&keys, &symbol_key);
	if (flags->callers.parent || flags->samples.filter.only_with_parent)
		columns_add(&keys, &parent_key);
	add_all(shown, &fields);
	add_all(shown, &keys);
	add_all(order, &keys);
	add_all(order, shown);
	const bool asks_latency = flags->by_latency || flags->samples.filter.parallelisms.count;
	if (asks_latency)
		columns_add(order, &latency_measure);
	plan->offers_latency = !asks_latency && !columns_need_parallelism(&keys) &&
			       !columns_need_parallelism(&fields) && columns_need_parallelism(order);
	if (!shown->count || (flags->hierarchy && !columns_keys(shown).count))
		return error_new(STINT_ERROR_USAGE, "no key is named");
	if (!flags->hierarchy)
		hide_constant_keys(shown, &flags->samples.filter);
	plan->style.graph.skip_first_frame =
		!flags->fields && keys.count && keys.items[0] == &symbol_key && !input_cause_frames(&flags->samples);
	return NULL;
}

static struct stint_error *plan_details(const struct report_flags *flags, const struct recording *recording,
					bool branches, struct report_plan *plan)
{
	const struct filter *filter = &flags->samples.filter;
	unsigned details = columns_details(&plan->rows.order);
	if (details & DETAIL_BRANCH && !branches)
		return error_cure(error_new(STINT_ERROR_USAGE, "the keys of branches need -b"), "Record with -b too.");
	plan->collect.details = details | (branches ? DETAIL_BRANCH : 0) | filter_details(filter);
	if (branches)
		TRY(require_sample_fields(recording, PERF_SAMPLE_BRANCH_STACK, "branch stacks", "-b"));
	if (flags->memory)
		TRY(require_sample_fields(recording, PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_ADDR, "memory accesses",
					  "-d, or with `stint mem record`"));
	return columns_check(&plan->rows.order, recording);
}

static void plan_graphs(const struct report_flags *flags, bool chains, struct report_plan *plan)
{
	struct graph_options *graph = &plan->style.graph;
	if (flags->least_percent >= 0 && !flags->graph.has_threshold)
		graph->least_percent = flags->least_percent;
	graph->colour = plan->style.colour;
	plan->rows.chains = chains && graph->style != GRAPH_NONE;
	plan->rows.least_chain_percent = graph->style == GRAPH_FRACTAL ? 0 : graph->least_percent;
	// From its innermost frame, a wait's chain would begin in the depths of its waker.
	bool from_root =
		flags->inverted || (plan->rows.children && !flags->samples.branch_history) || flags->samples.wakers;
	if (flags->inverted || !flags->graph.has_order)
		plan->rows.chain_order = from_root ? CALLER_FIRST : CALLEE_FIRST;
	else
		plan->rows.chain_order = flags->graph.order;
	plan->collect.most_frames = plan->rows.chains || plan->rows.children ? input_most_frames(&flags->samples) : 0;
}

static struct stint_error *plan_callers(const struct report_flags *flags, const struct recording *recording,
					bool branches, struct report_plan *plan)
{
	struct caller_patterns *callers = &plan->collect.callers;
	*callers = flags->callers;
	callers->from_root = plan->rows.chain_order == CALLER_FIRST;
	if (columns_have(&plan->rows.order, &parent_key) && !callers->parent)
		callers->parent = DEFAULT_PARENTS;
	if (!callers->parent && !callers->ignored_callees)
		return NULL;
	if (branches)
		return error_cure(error_new(STINT_ERROR_USAGE, "branches have no callers to match"),
				  "Add --no-branch-stack.");
	plan->collect.most_frames = input_most_frames(&flags->samples);
	plan->collect.ignores_names = false;
	return require_sample_fields(recording, PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_STACK_USER, "call chains", "-g");
}

static struct stint_error *check_history(const struct recording *recording)
{
	TRY(require_sample_fields(recording, PERF_SAMPLE_BRANCH_STACK, "branch stacks", "-b -g"));
	FOR_EACH(event, &recording->events)
		if (has_stack_copies(&event->attr) || has_call_branches(&event->attr))
			return error_cure(
				error_new(STINT_ERROR_USAGE, "--branch-history needs chains that are in the samples"),
				"Record with -b, and --call-graph fp or auto.");
	return require_sample_fields(recording, PERF_SAMPLE_CALLCHAIN, "call chains", "-b -g");
}

static struct stint_error *pick_socket(const char *socket, const struct recording *recording, struct ranges *cpus)
{
	AUTO_VECTOR struct topology topology = { 0 };
	struct stint_error *error = topology_of_recording(recording, &topology);
	if (error)
		return error_cure(error, "Give the socket's CPUs to -C.");
	uint64_t number = 0;
	for (size_t cpu = 0; cpu < topology.count; cpu++)
		if (string_to_u64(socket, &number) && topology.items[cpu].socket == (int)number)
			TRY_ALLOC(VECTOR_PUSH(cpus, (struct range){ cpu, cpu }));
	if (!cpus->count)
		return error_new(STINT_ERROR_USAGE, "%s has no socket %s", recording->path, socket);
	return require_sample_fields(recording, PERF_SAMPLE_CPU, "CPUs", "--sample-cpu");
}

static void plan_source(const struct report_flags *flags, struct report_plan *plan)
{
	enum tree_key key = plan->rows.tree_key = !plan->rows.chains		  ? TREE_BY_FUNCTION
						  : flags->samples.branch_history ? TREE_BY_ADDRESS
										  : flags->graph.key;
	bool lines = key != TREE_BY_FUNCTION || columns_need_lines(&plan->rows.order);
	plan->collect.source = input_source(&flags->samples, plan->collect.most_frames, lines);
	plan->collect.details |= key == TREE_BY_ADDRESS ? DETAIL_ADDRESS : 0;
}

struct stint_error *report_plan_make(struct report_flags *flags, const struct recording *recording,
				     struct report_plan *plan)
{
	const bool history = flags->samples.branch_history;
	TRY(history ? check_history(recording) : NULL);
	TRY(flags->socket ? pick_socket(flags->socket, recording, &flags->samples.filter.shown_cpus) : NULL);
	bool branches =
		flags->branches == CHOICE_YES || (flags->branches == CHOICE_UNSAID && !flags->memory && !history &&
						  !flags->samples.weight && has_branch_traces(recording));
	bool chains = !branches && recording_has_chains(recording);
	double least_percent = MAX(flags->least_percent, 0);
	*plan = (struct report_plan){
		.collect = {
			.time_slot_ns = flags->time_slot_ns,
			.columns = &plan->rows.order,
			.weight_field = input_weight(&flags->samples),
			.by_weight = flags->memory,
			.mending = MEND_SPARINGLY,
			.filter = &flags->samples.filter,
			.whole = flags->relative ? WHOLE_IS_SHOWN : WHOLE_IS_ALL,
		},
		.rows = {
			.children = chains && !flags->hierarchy && !flags->memory &&
				    (history ? flags->children == CHOICE_YES : flags->children != CHOICE_NO),
			.grouping = grouping_for(flags->group, recording),
			.relative = flags->relative,
			.by_path = flags->input.verbosity,
			.filter = &flags->samples.filter,
			.least_percent = flags->hierarchy ? 0 : least_percent,
			.least_samples = flags->least_samples,
			.name_part = flags->name_part,
			.leading_member = flags->leading_member,
		},
		.style = {
			.separator = flags->separator,
			.cells = { flags->input.verbosity, flags->samples.nanoseconds },
			.graph = flags->graph.options,
			.colour = stdout_wants_colour(&flags->output),
			.quiet = flags->input.quiet,
			.hierarchy = flags->hierarchy,
			.least_percent = least_percent,
			.by_weight = flags->memory,
			.weight_field = flags->samples.weight_field.name,
			.times = flags->samples.times,
			.socket = flags->socket,
			.widths = flags->widths,
		},
		.fields = { recording, flags->raw_fields },
	};
	TRY(plan_columns(flags, default_keys(flags, recording, branches, plan->rows.children), plan));
	plan_graphs(flags, chains, plan);
	TRY(plan_details(flags, recording, branches, plan));
	plan_source(flags, plan);
	plan->collect.ignores_names = !plan->rows.chains && !columns_show_places(&plan->rows.order) &&
				      !filter_picks_places(&flags->samples.filter);
	return plan_callers(flags, recording, branches, plan);
}

static void drop_latency(struct columns *columns)
{
	struct columns kept = { 0 };
	for (size_t i = 0; i < columns->count; i++)
		if (!needs_parallelism(columns->items[i]))
			columns_add(&kept, columns->items[i]);
	*columns = kept;
}

/// As in perf, latency is not offered if threads hardly ever ran at once, or for whole CPUs.
void report_plan_settle(struct report_plan *plan, const struct profile *profile, const struct census *census)
{
	if (!plan->offers_latency)
		return;
	uint64_t all = 0, parallel = 0;
	FOR_EACH(pile, &profile->piles) {
		all += pile->sum.samples;
		if (key_trait(&parallelism_key, &profile->contexts.items[pile->key.context].key).number > 1)
			parallel += pile->sum.samples;
	}
	if (parallel * 100 <= all || census->by_type[PERF_RECORD_SWITCH_CPU_WIDE]) {
		drop_latency(&plan->style.columns);
		drop_latency(&plan->rows.order);
	}
}

void report_plan_release(struct report_plan *plan)
{
	field_keys_release(&plan->fields);
}

struct browser_options report_browser_options(struct report_flags *flags, const struct recording *recording,
					      struct report_plan *plan)
{
	plan->collect.details |= BROWSER_DETAILS;
	plan->collect.ignores_names = false;
	flags->listing.full_paths = flags->samples.full_source_paths;
	return (struct browser_options){ recording,
					 &plan->rows,
					 &plan->style,
					 .threshold_of_row = !flags->graph.has_threshold && flags->least_percent < 0,
					 .annotator = &flags->annotator,
					 .listing = flags->listing };
}
