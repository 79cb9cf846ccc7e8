#include "cli/flags/event_flags.h"

#include "base/descriptor_path.h"
#include "base/file.h"
#include "cli/commands.h"
#include "cli/flags/settings.h"
#include "event/tables.h"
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

static struct stint_error *take_folder(void *folder, const struct setting_rule *rule, const char *text)
{
	if (!strcmp(rule->setting, "core.vendor-tables"))
		*(const char **)folder = text;
	return NULL;
}

struct stint_error *add_typed_events(struct event_list *events, const char *text, const char *folder)
{
	// A marker's probes are the run's own, so no one else need see a tracefs.
	if (strstr(text, "sdt_"))
		provide_tracefs(events);
	OWNED(stint_error) error = event_list_parse(events, text);
	if (error && !folder)
		TRY(settings_apply(&list_syntax, take_folder, &folder));
	if (!error || !folder || tables_are_in_use(events))
		return TAKE(error);
	TRY(tables_use(events, folder));
	return event_list_parse(events, text);
}

struct stint_error *parse_events(const struct flag_use *use, void *field)
{
	return add_typed_events(field, use->text, NULL);
}

struct stint_error *parse_filter(const struct flag_use *use, void *field)
{
	return event_list_filter(field, use->text);
}
