#include "record/plan.h"

#include "event/registers.h"
#include "kernel/open_errors.h"
#include "kernel/rings.h"
#include "perfdata/format.h"

#include <inttypes.h>
#include <sys/utsname.h>

enum {
	DEFAULT_FREQUENCY = 4000,
	DEFAULT_STACK_BYTES = 8192,
	/// For a ring that mappings must share. The kernel starts to seek a frequency with a burst of samples, just as
	/// a program is being mapped. Nine of these never fit in 512 KiB, and eight leave room for hundreds of
	/// mappings.
	SHARED_RING_STACK_BYTES = 57 << 10,
	X86_STACK_POINTER = 7,
	X86_INSTRUCTION_POINTER = 8,
	ARM64_LINK_REGISTER = 30,
};

/// The fields that a trailer has too.
#define TRAILER_FIELDS                                                                                   \
	(PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | \
	 PERF_SAMPLE_IDENTIFIER)

struct planner {
	struct event_list *events;
	const struct record_options *options;
	const struct sampling_options *sampling;
	enum target_kind target;
	const struct instrument_needs *needs;
	struct utsname system;
	uint64_t frequency;
	bool inherit;
	/// There are descriptors for a dummy that could be done without.
	bool affords_dummy;
	/// How many of the events the user asked for. The others are the instruments', and the tracker.
	size_t asked;
	const struct event *added_dummy;
	/// Some event copies stacks, whose unwinding reads mappings that are not executable.
	bool copies_stacks;
	/// Some event's are to be unwound while recording.
	bool unwinds;
};

static bool prefers(enum preference preference, bool by_default)
{
	return preference == PREFER_DEFAULT ? by_default : preference == PREFER_YES;
}

static uint64_t bit_if(bool wanted, uint64_t bit)
{
	return wanted ? bit : 0;
}

static bool is_ours(const struct planner *planner, const struct event *event)
{
	return event >= planner->events->items + planner->asked;
}

static struct stint_error *choose_frequency(struct planner *planner)
{
	const struct sampling_options *sampling = planner->sampling;
	if (sampling->frequency && sampling->period)
		return error_cure(error_new(STINT_ERROR_USAGE, "samples come at a frequency or at a period, not both"),
				  "Leave out -F or -c.");
	uint64_t most = kernel_setting("perf_event_max_sample_rate", INT32_MAX);
	uint64_t wanted = sampling->frequency ? sampling->frequency : DEFAULT_FREQUENCY;
	planner->frequency = MIN(wanted, most);
	if (wanted <= most || wanted == HIGHEST_FREQUENCY || sampling->period)
		return NULL;
	if (sampling->strict_frequency)
		return error_cure(error_new(STINT_ERROR_LIMIT, "the kernel allows at most %" PRIu64 " Hz", most),
				  "Lower -F, or raise kernel.perf_event_max_sample_rate.");
	note(planner->options->notes, sampling->frequency ? NOTE_WARNING : NOTE_INFO,
	     "sampling at %" PRIu64 " Hz, not %" PRIu64 ": kernel.perf_event_max_sample_rate allows no more", most,
	     wanted);
	return NULL;
}

/// Where a leader has :S, one event samples for the group: the first that can.
static bool is_only_read(const struct event_list *events, const struct event *event)
{
	const struct event *leader = &events->items[event->leader];
	for (const struct event *other = leader; leader->sample_read && other < event; other++)
		if (other->attr.sample_period)
			return true;
	return false;
}

static void set_rate(const struct planner *planner, struct event *event)
{
	const struct sampling_options *sampling = planner->sampling;
	struct perf_event_attr *attr = &event->attr;
	// Each time that one of these happens is worth a sample.
	bool discrete = attr->type == PERF_TYPE_TRACEPOINT || attr->type == PERF_TYPE_BREAKPOINT ||
			event == planner->added_dummy;
	if (!(event->given & GIVEN_RATE)) {
		attr->freq = !sampling->period && (sampling->frequency || !discrete);
		attr->sample_period = attr->freq ? planner->frequency : sampling->period ? sampling->period : 1;
	}
	bool has_period = attr->freq || (attr->type == PERF_TYPE_TRACEPOINT && !(event->given & GIVEN_RATE));
	attr->sample_type |= bit_if(prefers(sampling->periods, has_period), PERF_SAMPLE_PERIOD);
	if (!event->can_sample ||
	    (!(event->given & GIVEN_RATE) && (sampling->no_samples || is_only_read(planner->events, event))))
		attr->sample_period = 0;
	attr->freq &= attr->sample_period || (sampling->no_samples && event->can_sample);
}

static void set_fields(const struct planner *planner, struct event *event)
{
	const struct sampling_options *sampling = planner->sampling;
	struct perf_event_attr *attr = &event->attr;
	bool raw = (sampling->raw && !is_ours(planner, event)) || attr->type == PERF_TYPE_TRACEPOINT;
	// On a hybrid CPU, a thread's events may have to be opened on each CPU all the same.
	bool per_thread =
		sampling->per_thread && planner->target != TARGET_CPUS && !event_list_is_hybrid(planner->events);
	// Only these have events that give a weight in several parts.
	bool weight_parts = strstr(planner->system.machine, "86") || strstr(planner->system.machine, "ppc");
	attr->sample_type |= PERF_SAMPLE_IP | PERF_SAMPLE_TID | bit_if(raw, PERF_SAMPLE_RAW) |
			     bit_if(!(event->given & GIVEN_TIME) && (raw || prefers(sampling->times, !per_thread)),
				    PERF_SAMPLE_TIME) |
			     bit_if(raw || sampling->cpus || planner->target == TARGET_CPUS, PERF_SAMPLE_CPU) |
			     bit_if(sampling->addresses, PERF_SAMPLE_ADDR) |
			     bit_if(sampling->addresses || sampling->data_sources, PERF_SAMPLE_DATA_SRC) |
			     bit_if(sampling->physical_addresses, PERF_SAMPLE_PHYS_ADDR) |
			     bit_if(sampling->data_page_sizes, PERF_SAMPLE_DATA_PAGE_SIZE) |
			     bit_if(sampling->code_page_sizes, PERF_SAMPLE_CODE_PAGE_SIZE) |
			     bit_if(sampling->weights, weight_parts ? PERF_SAMPLE_WEIGHT_STRUCT : PERF_SAMPLE_WEIGHT) |
			     bit_if(sampling->transactions, PERF_SAMPLE_TRANSACTION) |
			     bit_if(sampling->cgroups, PERF_SAMPLE_CGROUP) |
			     bit_if(sampling->identifiers, PERF_SAMPLE_IDENTIFIER) |
			     bit_if(event->sample_read, PERF_SAMPLE_READ);

	bool timed = sampling->running_times || sampling->thread_counts;
	attr->read_format = PERF_FORMAT_ID | PERF_FORMAT_LOST |
			    bit_if(timed, PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING) |
			    bit_if(event->sample_read && event->group_size != 1, PERF_FORMAT_GROUP);
}

static struct stint_error *set_unwinding(struct planner *planner, struct perf_event_attr *attr, uint32_t stack_bytes)
{
	const char *machine = planner->system.machine;
	if (strcmp(machine, "x86_64") != 0 && strcmp(machine, "aarch64") != 0)
		return error_cure(error_new(STINT_ERROR_UNSUPPORTED, "stint cannot unwind stacks on %s", machine),
				  "Use --call-graph fp.");
	// Time tells which mappings a sample saw.
	attr->sample_type |= PERF_SAMPLE_STACK_USER | PERF_SAMPLE_TIME;
	attr->sample_regs_user |= registers_general(machine);
	bool roomy = planner->options->ring_bytes || (planner->affords_dummy && rings_have_room_for_side_band());
	attr->sample_stack_user = stack_bytes ?: roomy ? MOST_STACK_COPY_BYTES : SHARED_RING_STACK_BYTES;
	planner->unwinds = true;
	return NULL;
}

static struct stint_error *set_call_graph(struct planner *planner, struct event *event)
{
	struct call_graph graph = planner->sampling->call_graph;
	if (event->given & GIVEN_MAX_STACK && graph.mode == CALL_GRAPH_NONE)
		graph.mode = CALL_GRAPH_FP;
	if (event->call_graph)
		TRY(call_graph_parse(event->call_graph, &graph));
	if (event->stack_size)
		TRY(stack_size_round(event->stack_size, &graph.stack_bytes));
	if (graph.mode == CALL_GRAPH_NONE)
		return NULL;
	struct perf_event_attr *attr = &event->attr;
	attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
	attr->exclude_callchain_user = planner->sampling->only_kernel_chains || graph.mode == CALL_GRAPH_DWARF;
	attr->exclude_callchain_kernel = planner->sampling->only_user_chains;
	if (!(event->given & GIVEN_MAX_STACK))
		attr->sample_max_stack = graph.most_frames;
	// A leaf function there may keep its return address in a register alone.
	if (graph.mode == CALL_GRAPH_FP && !strcmp(planner->system.machine, "aarch64"))
		attr->sample_regs_user |= BIT(ARM64_LINK_REGISTER);
	if (graph.mode == CALL_GRAPH_DWARF) {
		// The term brings the fields of -d with it, as in perf.
		attr->sample_type |=
			PERF_SAMPLE_STACK_USER | bit_if(event->call_graph, PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_SRC);
		// A choice of the user's gains only what unwinding cannot start without.
		uint64_t needed = registers_general(planner->system.machine);
		if (attr->sample_regs_user && strstr(planner->system.machine, "86"))
			needed = BIT(X86_STACK_POINTER) | BIT(X86_INSTRUCTION_POINTER);
		attr->sample_regs_user |= needed;
		attr->sample_stack_user = graph.stack_bytes ? graph.stack_bytes : DEFAULT_STACK_BYTES;
		planner->copies_stacks = true;
	}
	if (graph.mode == CALL_GRAPH_AUTO && !planner->sampling->only_kernel_chains)
		return set_unwinding(planner, attr, graph.stack_bytes);
	if (graph.mode != CALL_GRAPH_LBR)
		return NULL;
	if (attr->branch_sample_type)
		return error_cure(
			error_new(STINT_ERROR_USAGE, "branch records hold either calls or a filter's branches"),
			"Leave out either --call-graph lbr, or -b and -j.");
	attr->branch_sample_type = PERF_SAMPLE_BRANCH_USER | PERF_SAMPLE_BRANCH_CALL_STACK |
				   PERF_SAMPLE_BRANCH_NO_CYCLES | PERF_SAMPLE_BRANCH_NO_FLAGS |
				   PERF_SAMPLE_BRANCH_HW_INDEX;
	return NULL;
}

/// What describes the code that ran. A dummy gets only the call graph, as in perf.
static struct stint_error *set_machine_state(struct planner *planner, struct event *event)
{
	struct perf_event_attr *attr = &event->attr;
	uint64_t branches = planner->sampling->branches;
	if (event->branch_type && !strcmp(event->branch_type, "no"))
		branches = 0;
	else if (event->branch_type)
		TRY(branch_filter_parse(event->branch_type, &branches));
	attr->branch_sample_type = branches;
	attr->sample_regs_intr = bit_if(!event_is_dummy(event), planner->sampling->interrupt_registers);
	attr->sample_regs_user = bit_if(!event_is_dummy(event), planner->sampling->user_registers);
	TRY(set_call_graph(planner, event));
	// The kernel refuses branch records of a PMU that has none, even if the event only counts.
	const char *leading_pmu = planner->events->items[event->leader].pmu;
	if (event_is_dummy(event) || !event->can_sample ||
	    (!attr->sample_period && strcmp(event->pmu, leading_pmu) != 0))
		attr->branch_sample_type = 0;
	attr->sample_type |= bit_if(attr->branch_sample_type, PERF_SAMPLE_BRANCH_STACK) |
			     bit_if(attr->sample_regs_intr, PERF_SAMPLE_REGS_INTR) |
			     bit_if(attr->sample_regs_user, PERF_SAMPLE_REGS_USER);
	return NULL;
}

static void set_behaviour(const struct planner *planner, struct event *event, bool tracks_alone)
{
	const struct sampling_options *sampling = planner->sampling;
	struct perf_event_attr *attr = &event->attr;
	attr->sample_id_all = 1;
	attr->disabled = event->group_size && !(event == planner->added_dummy && planner->target == TARGET_CPUS);
	if (planner->options->schedule.delayed)
		attr->enable_on_exec = tracks_alone && planner->target != TARGET_CPUS;
	else
		attr->enable_on_exec = attr->disabled && planner->target == TARGET_COMMAND;
	if (!(event->given & GIVEN_INHERIT))
		attr->inherit = planner->inherit;
	attr->inherit_stat = sampling->thread_counts;
	if (!(event->given & GIVEN_OVERWRITE))
		attr->write_backward = sampling->overwrite && !tracks_alone;
	attr->use_clockid = sampling->clock.chosen;
	attr->clockid = sampling->clock.id;
	attr->wakeup_events = sampling->unbuffered;
	if ((sampling->only_host || sampling->only_guests) && !(event->given & GIVEN_GUEST)) {
		attr->exclude_guest = sampling->only_host;
		attr->exclude_host = sampling->only_guests;
	}
	if (sampling->only_user || sampling->only_kernel) {
		attr->exclude_kernel = sampling->only_user;
		attr->exclude_user = sampling->only_kernel;
	}
}

static void set_tracking(const struct planner *planner, struct perf_event_attr *attr)
{
	const struct sampling_options *sampling = planner->sampling;
	attr->mmap = attr->mmap2 = attr->comm = attr->comm_exec = attr->task = attr->ksymbol = 1;
	attr->mmap_data = prefers(sampling->data_mappings, sampling->addresses || planner->copies_stacks);
	attr->build_id = prefers(sampling->build_ids_in_mappings, true);
	attr->bpf_event = !sampling->no_bpf_records;
	attr->context_switch = sampling->switches;
	attr->namespaces = sampling->namespaces;
	attr->cgroup = sampling->cgroups;
}

void copy_tracking_bits(const struct perf_event_attr *from, struct perf_event_attr *to)
{
	to->mmap = from->mmap;
	to->mmap2 = from->mmap2;
	to->mmap_data = from->mmap_data;
	to->comm = from->comm;
	to->comm_exec = from->comm_exec;
	to->task = from->task;
	to->ksymbol = from->ksymbol;
	to->build_id = from->build_id;
	to->bpf_event = from->bpf_event;
	to->namespaces = from->namespaces;
	to->cgroup = from->cgroup;
}

/// A reader must find each record's id in one place, whichever event it is of.
static void set_ids(struct event *events, size_t count)
{
	bool alike = true;
	for (size_t i = 0; i < count; i++)
		alike &= events[i].attr.sample_type == events->attr.sample_type;
	for (size_t i = 0; i < count; i++) {
		struct perf_event_attr *attr = &events[i].attr;
		if (count > 1 && !alike)
			attr->sample_type |= PERF_SAMPLE_IDENTIFIER;
		else if ((count > 1 || events[i].sample_read) && !(attr->sample_type & PERF_SAMPLE_IDENTIFIER))
			attr->sample_type |= PERF_SAMPLE_ID;
	}
}

static struct stint_error *choose_tracker(struct planner *planner, struct plan *plan)
{
	struct event_list *events = planner->events;
	const struct event *first = events->items;
	bool overwritten = first->given & GIVEN_OVERWRITE ? first->attr.write_backward : planner->sampling->overwrite;
	bool narrow = first->cpus || (first->given & GIVEN_INHERIT && !first->attr.inherit && events->count > 1);
	narrow |= planner->needs->follows_threads && planner->options->target.cpus;
	bool listed = planner->options->schedule.delayed || planner->target == TARGET_CPUS ||
		      (narrow && planner->needs->follows_threads) || event_list_is_hybrid(events);
	bool needed = listed || narrow || overwritten || planner->options->control;
	// With a dummy, mappings get rings of their own.
	bool is_timed =
		!(first->given & GIVEN_TIME) && prefers(planner->sampling->times, !planner->sampling->per_thread);
	bool helps = is_timed && planner->affords_dummy;
	if (event_is_dummy(first) && first->group_size == 1) {
		*plan = (struct plan){ events->items, .steady = true };
	} else if (needed || helps) {
		TRY(event_list_parse(events, "dummy:u"));
		*plan = (struct plan){ VECTOR_LAST(events), .steady = true, .unlisted = !listed };
		plan->tracker->attr.exclude_guest = 1;
		planner->added_dummy = plan->tracker;
	} else {
		*plan = (struct plan){ events->items };
	}
	return NULL;
}

static struct stint_error *check_request(const struct planner *planner)
{
	FOR_EACH(event, planner->events)
		if (event->tool)
			return error_cure(error_new(STINT_ERROR_USAGE, "%s cannot be recorded", event->name),
					  "Only `stint stat` measures it.");
	if (planner->sampling->only_user && planner->sampling->only_kernel)
		return error_new(STINT_ERROR_USAGE, "--all-user and --all-kernel exclude each other");
	if (planner->sampling->only_host && planner->sampling->only_guests)
		return error_new(STINT_ERROR_USAGE, "--only-host and --only-guests exclude each other");
	if (planner->sampling->only_user_chains && planner->sampling->only_kernel_chains)
		return error_new(STINT_ERROR_USAGE, "--user-callchains and --kernel-callchains exclude each other");
	return NULL;
}

static const char *default_event(const struct sampling_options *sampling)
{
	// A precise sample has the address of the event, but the registers and the stack of a later interrupt.
	enum call_graph_mode mode = sampling->call_graph.mode;
	return mode == CALL_GRAPH_DWARF || mode == CALL_GRAPH_AUTO ? "cycles" : "cycles:P";
}

struct stint_error *plan_events(struct event_list *events, const struct record_options *options,
				struct instruments *instruments, enum target_kind target, size_t places,
				struct plan *plan)
{
	const struct sampling_options *sampling = &options->sampling;
	struct planner planner = { events, options, sampling, target, &instruments->needs };
	uname(&planner.system);
	// The kernel gives no ring to an inherited event that is on any CPU.
	planner.inherit =
		prefers(sampling->inherit, !options->target.tids) && !sampling->per_thread && target != TARGET_CPUS;
	TRY(check_request(&planner));
	TRY(choose_frequency(&planner));
	if (!events->count)
		TRY(event_list_parse(events, instruments->needs.default_event ?: default_event(sampling)));
	planner.asked = events->count;
	TRY(instruments_add_events(instruments, events));
	// Threads may begin while the events are opened, and a container's files are held open.
	planner.affords_dummy = descriptors_would_fit((events->count + 1) * places + places / 4);
	TRY(choose_tracker(&planner, plan));
	FOR_EACH(event, events) {
		set_rate(&planner, event);
		set_fields(&planner, event);
		if (!is_ours(&planner, event))
			TRY(set_machine_state(&planner, event));
		set_behaviour(&planner, event, plan->steady && event == plan->tracker);
		if (sampling->thread_counts && !event->attr.sample_period && !sampling->no_samples &&
		    !event_is_dummy(event))
			return error_cure(
				error_new(STINT_ERROR_USAGE, "-s cannot count %s, which is not sampled", event->name),
				"Leave out -s, or the :S of its group.");
	}
	if (planner.unwinds && planner.copies_stacks)
		return error_cure(
			error_new(STINT_ERROR_USAGE, "one recording cannot have both auto and dwarf call graphs"),
			"Give every event the same one of the two.");
	plan->unwinds = planner.unwinds;
	plan->tracker->attr.sample_type |= bit_if(plan->unwinds || instruments->count, PERF_SAMPLE_TIME);
	set_tracking(&planner, &plan->tracker->attr);
	set_ids(events->items, events->count - plan->unlisted);
	if (plan->unlisted) {
		struct perf_event_attr *attr = &plan->tracker->attr;
		attr->sample_type = events->items->attr.sample_type & TRAILER_FIELDS;
		attr->inherit_stat = 0;
		// Switches come as fast as samples do, so they go where those go.
		events->items->attr.context_switch = attr->context_switch;
		attr->context_switch = 0;
	}
	return NULL;
}
