#include "rewrite/guest_request.h"

#include "base/words.h"

#include <math.h>

/// debugfs shows the offset with a sign, and perf's manual without.
static bool parse_offset(const char *text, uint64_t *offset)
{
	if (!string_to_u64(text + (*text == '-'), offset))
		return false;
	*offset = *text == '-' ? -*offset : *offset;
	return true;
}

static bool parse_scale(const char *text, long double *scale)
{
	char *end;
	*scale = strtold(text, &end);
	return !*end && *scale > 0 && isfinite(*scale);
}

struct stint_error *guest_request_parse(const char *text, struct guest_request *request)
{
	*request = (struct guest_request){ strdup(text), .scale = 1 };
	TRY_ALLOC(request->path);
	char *rest = request->path;
	strsep(&rest, ",");
	char *pid = strsep(&rest, ","), *offset = strsep(&rest, ",");
	uint64_t number;
	if (!*request->path || !pid)
		return error_cure(error_new(STINT_ERROR_USAGE, "'%s' is not PATH,PID[,OFFSET[,SCALE]]", text),
				  "Give the guest's recording, and the pid of its hypervisor on the host.");
	if (!string_to_u64(trim(pid), &number) || !number || number > INT32_MAX)
		return error_new(STINT_ERROR_USAGE, "'%s' is not the pid of a hypervisor", pid);
	request->pid = (int32_t)number;
	request->has_offset = offset;
	request->has_scale = rest;
	if (offset && !parse_offset(trim(offset), &request->offset))
		return error_new(STINT_ERROR_USAGE, "the offset '%s' is not a whole number", offset);
	if (rest && !parse_scale(trim(rest), &request->scale))
		return error_new(STINT_ERROR_USAGE, "the scale '%s' is not a number above 0", rest);
	return NULL;
}
