#include "cli/result_file.h"

#include "cli/output.h"

static bool is_standard(const char *path)
{
	return !path || !strcmp(path, "-");
}

struct stint_error *result_begin(struct output_request request, struct destination *result)
{
	if (is_standard(request.path)) {
		stdout_begin(&(struct output_flags){ .no_pager = true });
		request.path = "-";
	}
	return destination_open(&request, result);
}

struct stint_error *result_end(struct destination *result, struct stint_error *error)
{
	if (is_standard(result->request.path))
		return stdout_end(error);
	return error ? error_within(error, "%s", result->request.path) : destination_publish(result);
}
