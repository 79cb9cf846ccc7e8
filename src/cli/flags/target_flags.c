#include "cli/flags/target_flags.h"

#include "base/arena.h"
#include "cli/flags/values.h"

/// A flag that is given again adds to its list.
static struct stint_error *parse_list(const struct flag_use *use, void *field)
{
	// As with the words of the command line, the joined texts last as long as the process.
	static struct arena joined;
	const char **list = field;
	*list = *list ? arena_format(&joined, "%s,%s", *list, use->text) : use->text;
	return *list ? NULL : error_no_memory();
}

#define FIELD(name) offsetof(struct target_options, name)
const struct flag target_flag_table[] = {
	{ 'p', "pid", VALUE_REQUIRED, parse_list, FIELD(pids), "Measure these running processes", "PID,..." },
	{ 't', "tid", VALUE_REQUIRED, parse_list, FIELD(tids), "Measure these running threads", "TID,..." },
	{ 'u', "uid", VALUE_REQUIRED, parse_text, FIELD(user), "Measure this user's processes", "USER" },
	{ 'a', "all-cpus", VALUE_NONE, parse_switch, FIELD(all_cpus), "Measure the whole machine" },
	{ 'C', "cpu", VALUE_REQUIRED, parse_list, FIELD(cpus), "Measure all that runs on these CPUs", "0-3,8" },
	{ 'G', "cgroup", VALUE_REQUIRED, parse_list, FIELD(cgroups), "Measure a cgroup, or one for each event",
	  "NAME,..." },
	{ 0 },
};
