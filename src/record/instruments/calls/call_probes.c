#include "record/instruments/calls/call_probes.h"

#include "base/descriptor_path.h"
#include "binary/cfi/cfi.h"
#include "binary/code/calls.h"
#include "binary/sites/libraries.h"

#include <errno.h>
#include <signal.h>

enum {
	/// A function with more callers than this keeps finding new ones.
	MOST_CALLERS = 32,
	/// With more than these between two looks, probes in the callers cost more than they save.
	MOST_HITS_OF_CALL = 6,
	SPARE_HITS = 500,
};

static void release_process(struct probed_process *process)
{
	FOR_EACH(own, &process->functions) {
		probe_links_release(&own->lasting);
		probe_links_release(&own->at_returns);
		probe_links_release(&own->in_callers);
		VECTOR_RELEASE(&own->return_addresses);
	}
	VECTOR_RELEASE(&process->functions);
}

void call_probes_release(struct call_probes *probes)
{
	FOR_EACH(process, &probes->processes)
		release_process(process);
	SET_RELEASE(&probes->processes);
}

void call_probes_forget_ended(struct call_probes *probes)
{
	for (size_t i = probes->processes.count; i--;) {
		struct probed_process *process = &probes->processes.items[i];
		if (!kill(process->key, 0) || errno != ESRCH)
			continue;
		release_process(process);
		SET_REMOVE(&probes->processes, process);
	}
}

static struct stint_error *attach(struct call_probes *probes, const struct planned_function *function,
				  const struct planned_sites *sites, pid_t pid, struct probe_links *links)
{
	if (!sites->offsets.count)
		return NULL;
	const struct descriptor_path path = descriptor_path(function->program->files.runtime->fd);
	const struct uprobe_set set = { path.text, sites->offsets.items, sites->cookies.items, sites->offsets.count };
	return error_within(function_timer_attach(probes->timer, &set, pid, links), "cannot time %s in %s",
			    function->described.name, function->described.file);
}

struct stint_error *call_probes_add_process(struct call_probes *probes, pid_t pid, bool has_code)
{
	struct probed_process *process = SET_ADD(&probes->processes, pid);
	TRY_ALLOC(process);
	process->has_code = has_code;
	release_process(process);
	FOR_EACH(function, &probes->plan->functions) {
		struct function_probes *own = VECTOR_ADD(&process->functions);
		TRY_ALLOC(own);
		// In this order, so that no call begins that cannot end.
		TRY(attach(probes, function, &function->exits, pid, &own->at_returns));
		TRY(attach(probes, function, &function->entries, pid, &own->lasting));
	}
	return NULL;
}

struct caller {
	struct text path;
	struct binary *binary;
	/// Of the return address.
	uint64_t offset;
	struct call_site call;
};

static void caller_release(struct caller *caller)
{
	text_release(&caller->path);
}

/// False for generated code, and if no call is there, as when the process has run another program meanwhile.
static bool find_caller(const struct call_probes *probes, pid_t pid, uint64_t address, struct caller *caller)
{
	if (!find_code_in_process(pid, address, &caller->path, &caller->offset))
		return false;
	const struct binary_identity identity = { BINARY_FILE, text_string(&caller->path) };
	if ((caller->binary = binaries_get(probes->plan->binaries, &identity)))
		caller->call = binary_call_before(caller->binary, caller->offset);
	return caller->call.kind == CALL_DIRECT || caller->call.kind == CALL_INDIRECT;
}

/// KINDS are added to the boundary's.
static bool attach_in_caller(struct call_probes *probes, const struct planned_function *function, struct caller *caller,
			     unsigned kinds, pid_t pid, struct probe_links *links)
{
	struct boundary end = boundary_in_caller(caller->binary, caller->offset);
	end.kinds |= kinds;
	const struct uprobe_set site = { text_string(&caller->path), &end.key,
					 &(uint64_t){ cookie_of_boundary(function, &end) }, 1 };
	OWNED(stint_error) error = function_timer_attach(probes->timer, &site, pid, links);
	return !error;
}

struct stint_error *call_probes_hear(struct call_probes *probes, const struct function_message *message)
{
	struct probed_process *process = SET_FIND(&probes->processes, message->task);
	if (!process || message->function >= process->functions.count)
		return NULL;
	struct function_probes *own = &process->functions.items[message->function];
	if (message->seen_at == SITE_ENTERS) {
		TRY_ALLOC(own->return_addresses.count > MOST_CALLERS ||
			  VECTOR_PUSH(&own->return_addresses, message->return_address));
		return NULL;
	}
	// Without this probe, the calls that return there only count as unfinished.
	probes->functions[message->function].needs_callers = true;
	SCOPED(caller) caller = { 0 };
	if (!find_caller(probes, process->key, message->return_address, &caller))
		return NULL;
	attach_in_caller(probes, &probes->plan->functions.items[message->function], &caller, BOUNDARY_IN_CALLEE,
			 process->key, &own->lasting);
	return NULL;
}

/// Where other functions are called too, the return of one of those could be taken for that of a call that had thrown.
static bool calls_only(const struct caller *caller, const struct planned_function *function)
{
	const struct call_site call = caller->call;
	bool is_own = call.kind == CALL_DIRECT && binary_has_stub_at(caller->binary, call.target);
	FOR_EACH(start, &function->starts)
		is_own |= call.kind == CALL_DIRECT && call.target == *start;
	return is_own;
}

static bool probe_new_callers(struct call_probes *probes, const struct planned_function *function, pid_t pid,
			      struct function_probes *own)
{
	for (; own->probed < own->return_addresses.count; own->probed++) {
		SCOPED(caller) caller = { 0 };
		if (own->return_addresses.count > MOST_CALLERS ||
		    !find_caller(probes, pid, own->return_addresses.items[own->probed], &caller) ||
		    !calls_only(&caller, function) ||
		    !attach_in_caller(probes, function, &caller, 0, pid, &own->in_callers))
			return false;
	}
	return true;
}

/// A place in a caller may be on other paths too, which are taken far more often than the call.
static struct stint_error *mind_idle_hits(struct call_probes *probes, uint32_t number, bool *has_too_many)
{
	struct function_counts counts;
	TRY(function_timer_count(probes->timer, number, &counts));
	struct probed_function *function = &probes->functions[number];
	uint64_t hits = counts.hits[0] + counts.hits[1];
	*has_too_many = hits - function->hits > MOST_HITS_OF_CALL * (counts.entered - function->calls) + SPARE_HITS;
	function->hits = hits;
	function->calls = counts.entered;
	return NULL;
}

struct stint_error *call_probes_hasten(struct call_probes *probes, uint32_t number)
{
	const struct planned_function *function = &probes->plan->functions.items[number];
	// An older kernel takes so long to remove probes that the rings would overflow meanwhile.
	if (!function->exits.offsets.count || !uprobe_attach_type())
		return NULL;
	bool is_in_vain;
	TRY(mind_idle_hits(probes, number, &is_in_vain));
	FOR_EACH(process, &probes->processes) {
		struct function_probes *own =
			number < process->functions.count ? &process->functions.items[number] : NULL;
		if (!own || own->ends == ENDS_AT_RETURNS_FOR_GOOD || !own->return_addresses.count)
			continue;
		if (!is_in_vain && probe_new_callers(probes, function, process->key, own)) {
			own->ends = ENDS_IN_CALLERS;
			probes->functions[number].needs_callers = true;
			probe_links_release(&own->at_returns);
			continue;
		}
		if (own->ends == ENDS_IN_CALLERS)
			TRY(attach(probes, function, &function->exits, process->key, &own->at_returns));
		own->ends = ENDS_AT_RETURNS_FOR_GOOD;
		probe_links_release(&own->in_callers);
	}
	return NULL;
}
