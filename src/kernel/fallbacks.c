#include "kernel/fallbacks.h"

#include "event/describe.h"
#include "kernel/open_errors.h"
#include "kernel/settings.h"

#include <errno.h>

static bool is_cycles(const struct perf_event_attr *attr)
{
	return attr->type == PERF_TYPE_HARDWARE && attr->config == PERF_COUNT_HW_CPU_CYCLES;
}

static bool give_up_kernel(struct perf_event_attr *attr)
{
	if (attr->exclude_user || kernel_setting("perf_event_paranoid", 2) < 2)
		return false;
	bool kernel_chains = attr->sample_type & PERF_SAMPLE_CALLCHAIN && !attr->exclude_callchain_kernel;
	if (attr->exclude_kernel && !kernel_chains)
		return false;
	attr->exclude_hv |= !attr->exclude_kernel;
	attr->exclude_kernel = 1;
	attr->exclude_callchain_kernel |= kernel_chains;
	return true;
}

bool fall_back(struct event *event, const struct perf_event_attr *asked, int number, bool clock_for_cycles)
{
	struct perf_event_attr *attr = &event->attr;
	bool absent = number == ENOENT || number == ENXIO || number == ENODEV;
	bool rejected = number == EINVAL || number == EOPNOTSUPP;
	if ((number == EACCES || number == EPERM) && give_up_kernel(attr))
		return true;
	if (!absent && !rejected)
		return false;
	if (event->most_precise && attr->precise_ip) {
		attr->precise_ip--;
		return true;
	}
	// Some PMUs, such as Apple's, count only if guests are left out; others cannot leave them out.
	if (rejected && !(event->given & GIVEN_GUEST) && attr->exclude_guest == asked->exclude_guest &&
	    (attr->exclude_guest || number == EOPNOTSUPP)) {
		attr->exclude_guest ^= 1;
		return true;
	}
	bool plain = !(attr->sample_type & PERF_SAMPLE_BRANCH_STACK) && (!attr->precise_ip || absent);
	if (clock_for_cycles && is_cycles(attr) && number != EINVAL && plain) {
		attr->type = PERF_TYPE_SOFTWARE;
		attr->config = PERF_COUNT_SW_CPU_CLOCK;
		attr->precise_ip = asked->precise_ip;
		attr->exclude_guest = asked->exclude_guest;
		return true;
	}
	// Only the kernel knows whether a PMU from sysfs can sample.
	if (rejected && plain && attr->type >= PERF_TYPE_MAX && attr->sample_period && !(event->given & GIVEN_RATE)) {
		attr->sample_period = attr->freq = 0;
		attr->exclude_guest = asked->exclude_guest;
		return true;
	}
	return false;
}

bool cycles_can_be_sampled(void)
{
	const struct perf_event_attr asked = { .type = PERF_TYPE_HARDWARE,
					       .config = PERF_COUNT_HW_CPU_CYCLES,
					       .sample_period = INT32_MAX,
					       .disabled = 1,
					       .exclude_kernel = 1,
					       .exclude_hv = 1 };
	struct event event = { .attr = asked };
	while (is_cycles(&event.attr)) {
		AUTO_CLOSE int fd = open_perf_event(&event.attr, 0, -1, -1, 0);
		// Any other refusal is explained when the real event meets it.
		if (fd >= 0 || !fall_back(&event, &asked, errno, true))
			return true;
	}
	return false;
}

void split_group(struct event *leader, const char *reason, const struct notes *notes)
{
	note(notes, NOTE_WARNING, "the group of %s is split into single events: %s", leader->name, reason);
	for (size_t i = leader->group_size; i--;) {
		leader[i].leader = leader->leader + i;
		leader[i].group_size = 1;
		struct perf_event_attr *attr = &leader[i].attr;
		attr->disabled = leader->attr.disabled;
		attr->enable_on_exec = leader->attr.enable_on_exec;
		attr->read_format &= ~(uint64_t)PERF_FORMAT_GROUP;
		// A member that was only read by its leader's samples must now take its own.
		if (leader[i].sample_read && leader[i].can_sample && !attr->sample_period &&
		    !(leader[i].given & GIVEN_RATE)) {
			attr->freq = leader->attr.freq;
			attr->sample_period = leader->attr.sample_period;
		}
	}
}

struct stint_error *settle_fallbacks(struct event_list *events, struct event *event,
				     const struct perf_event_attr *asked, const struct notes *notes)
{
	if (asked->sample_period && !event->attr.sample_period)
		event->can_sample = false;
	if (event->attr.type != asked->type) {
		note(notes, NOTE_DETAIL, "this machine cannot sample cycles, so cpu-clock takes its place");
		SCOPED(text) name = { 0 };
		event_attr_name(&event->attr, &name);
		event->pmu = "software";
		TRY_ALLOC(!name.failed && (event->name = arena_string(&events->arena, name.items, name.count)));
	} else if (gave_up_kernel(event, asked)) {
		TRY(event_list_mark(events, event, "u"));
	}
	return NULL;
}
