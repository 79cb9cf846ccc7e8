#include "cli/flags/event_flags.h"

#include "base/descriptor_path.h"
#include "base/file.h"
#include "event/tracepoints.h"

#include <sys/mount.h>

void provide_tracefs(struct event_list *events)
{
	static struct descriptor_path own;
	OWNED(stint_error) missing = tracefs_find(&events->roots, &(const char *){ NULL });
	AUTO_CLOSE int context = missing ? fsopen("tracefs", FSOPEN_CLOEXEC) : -1;
	int mount = context < 0 || fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0)
			    ? -1
			    : fsmount(context, FSMOUNT_CLOEXEC, 0);
	if (mount >= 0) {
		own = descriptor_path(mount);
		events->roots.tracefs = own.text;
	}
}

struct stint_error *parse_events(const struct flag_use *use, void *field)
{
	// A marker's probes are the run's own, so no one else need see a tracefs.
	if (strstr(use->text, "sdt_"))
		provide_tracefs(field);
	return event_list_parse(field, use->text);
}

struct stint_error *parse_filter(const struct flag_use *use, void *field)
{
	return event_list_filter(field, use->text);
}
