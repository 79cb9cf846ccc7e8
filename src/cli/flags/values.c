#include "cli/flags/values.h"

struct stint_error *check_separator(const char *separator)
{
	if (!separator || (*separator && *separator != '.'))
		return NULL;
	return error_cure(error_new(STINT_ERROR_USAGE, "-t cannot be '%s'", separator),
			  "A dot stands in for the separator inside names, so choose another.");
}
