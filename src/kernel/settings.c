#include "kernel/settings.h"

#include "base/file.h"
#include "base/words.h"

#include <ctype.h>

enum {
	MOST_SETTING_BYTES = 16 << 20
};

static int compare_cpus(const void *a, const void *b)
{
	return COMPARE(*(const int *)a, *(const int *)b);
}

static bool take_cpu(const char **at, unsigned long *cpu)
{
	*at += strspn(*at, " ");
	if (!isdigit((unsigned char)**at))
		return false;
	char *end;
	*cpu = strtoul(*at, &end, 10);
	*at = end + strspn(end, " ");
	return *cpu < MOST_CPUS;
}

static bool take_range(const char **at, unsigned long *first, unsigned long *last)
{
	if (!take_cpu(at, first))
		return false;
	*last = *first;
	if (**at != '-')
		return true;
	++*at;
	return take_cpu(at, last) && *last >= *first;
}

struct stint_error *cpu_list_parse(const char *text, struct cpu_list *list)
{
	const char *at = text;
	do {
		unsigned long first, last;
		if (!take_range(&at, &first, &last) || (*at && *at != ','))
			return error_cure(error_new(STINT_ERROR_USAGE, "'%s' is not a list of CPUs", text),
					  "Write it like 0-3,8.");
		size_t sorted = list->count;
		for (int cpu = (int)first; cpu <= (int)last; cpu++)
			if (!cpu_list_has(&(struct cpu_list){ list->items, sorted }, cpu))
				TRY_ALLOC(VECTOR_PUSH(list, cpu));
		qsort(list->items, list->count, sizeof(int), compare_cpus);
	} while (*at++);
	return NULL;
}

struct stint_error *cpu_list_of_machine(const char *state, struct cpu_list *list)
{
	SCOPED(text) buffer = { 0 };
	const char *text = setting_text(&buffer, "/sys/devices/system/cpu/%s", state);
	if (text)
		return cpu_list_parse(text, list);
	// A sandbox may have no /sys.
	text_format(&buffer, "0-%ld", sysconf(_SC_NPROCESSORS_CONF) - 1);
	return cpu_list_parse(text_string(&buffer), list);
}

bool cpu_list_has(const struct cpu_list *list, int cpu)
{
	return list->count && bsearch(&cpu, list->items, list->count, sizeof(int), compare_cpus);
}

void cpu_list_release(struct cpu_list *list)
{
	VECTOR_RELEASE(list);
}

char *setting_text(struct text *buffer, const char *path_format, ...)
{
	SCOPED(text) path = { 0 };
	va_list arguments;
	va_start(arguments, path_format);
	text_vformat(&path, path_format, arguments);
	va_end(arguments);
	buffer->count = 0;
	OWNED(stint_error) error = file_read_all(text_string(&path), MOST_SETTING_BYTES, buffer);
	if (error) {
		buffer->count = 0;
		return NULL;
	}
	text_string(buffer);
	return trim(buffer->items);
}

long kernel_setting(const char *name, long fallback)
{
	SCOPED(text) buffer = { 0 };
	const char *text = setting_text(&buffer, "/proc/sys/kernel/%s", name);
	return text && *text ? strtol(text, NULL, 10) : fallback;
}

uint64_t time_namespace_offset(clockid_t clock)
{
	SCOPED(text) buffer = { 0 };
	const char *name = clock == CLOCK_BOOTTIME				      ? "boottime"
			   : clock == CLOCK_MONOTONIC || clock == CLOCK_MONOTONIC_RAW ? "monotonic"
										      : NULL;
	char *lines = name ? setting_text(&buffer, "/proc/self/timens_offsets") : NULL;
	char *at = lines ? strstr(lines, name) : NULL;
	if (!at)
		return 0;
	uint64_t seconds = strtoll(at + strlen(name), &at, 10);
	return seconds * NS_PER_SECOND + strtoull(at, NULL, 10);
}
