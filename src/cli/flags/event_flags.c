#include "cli/flags/event_flags.h"

#include "event/event.h"

struct stint_error *parse_events(const struct flag_use *use, void *field)
{
	return event_list_parse(field, use->text);
}

struct stint_error *parse_filter(const struct flag_use *use, void *field)
{
	return event_list_filter(field, use->text);
}
