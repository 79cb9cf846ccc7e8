#include "stream/passes/view.h"

#include <strings.h>

#define NAMED(name, help) { #name, &name##_view },
#define BEFORE_NEXT(name, help) ", " #name
#define AS_LAST(name, help) " or " #name

static const struct {
	const char *name;
	const struct view *view;
} views[] = { VIEWS(NAMED, NAMED) };

const struct view *view_at(size_t index)
{
	return index < COUNT_OF(views) ? views[index].view : NULL;
}

const char *view_name(const struct view *view)
{
	for (size_t i = 0; i < COUNT_OF(views); i++)
		if (views[i].view == view)
			return views[i].name;
	return "";
}

struct stint_error *view_find(const char *name, const struct view **out)
{
	for (size_t i = 0; i < COUNT_OF(views); i++) {
		if (!strcasecmp(name, views[i].name)) {
			*out = views[i].view;
			return NULL;
		}
	}
	return error_cure(error_new(STINT_ERROR_USAGE, "there is no view '%s'", name), "Use %s.",
			  &VIEWS(BEFORE_NEXT, AS_LAST)[strlen(", ")]);
}
