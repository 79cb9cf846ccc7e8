// The key `cgroup`: the path of the group that the thread was in.
#include "profile/keys/key.h"

static uint64_t extract_cgroup(const struct column *key, const struct key_sample *sample, struct text *bytes)
{
	const char *path = timeline_cgroup(sample->window->timeline, sample->extras->cgroup);
	if (path)
		text_put(bytes, path);
	return 0;
}

const struct column cgroup_key = {
	"cgroup",
	"Cgroup",
	.needs = { .sample_fields = PERF_SAMPLE_CGROUP, .what = "cgroups", .flag = "--all-cgroups" },
	.extract = extract_cgroup,
	.format = format_text,
};
