#include "kernel/machine_features.h"

#include "base/file.h"
#include "base/words.h"
#include "kernel/settings.h"
#include "perfdata/encode.h"

#include <endian.h>
#include <fcntl.h>
#include <glob.h>
#include <sys/sysinfo.h>
#include <sys/utsname.h>

#define CPU_FOLDER "/sys/devices/system/cpu"
#define PMU_FOLDER "/sys/bus/event_source/devices"

enum {
	MOST_TRACEFS_BYTES = 16 << 20,
	/// Enough for the first CPU's entry. The kernel makes the others only if they are read.
	CPUINFO_BYTES = 1024,
};

/// A list in a feature, which starts with its length.
struct counted {
	struct text items;
	uint32_t count;
};

static void counted_release(struct counted *list)
{
	text_release(&list->items);
}

static void put_counted(struct text *out, const struct counted *list)
{
	encode_u32(out, list->count);
	text_bytes(out, list->items.items, list->items.count);
	out->failed |= list->items.failed;
}

static struct stint_error *write_counted(struct writer *writer, enum feature feature, const struct counted *list)
{
	SCOPED(text) body = { 0 };
	put_counted(&body, list);
	return list->count ? writer_feature_text(writer, feature, &body) : NULL;
}

static struct stint_error *write_string(struct writer *writer, enum feature feature, const char *string)
{
	SCOPED(text) body = { 0 };
	encode_feature_string(&body, string);
	return writer_feature_text(writer, feature, &body);
}

/// Appends the value of the first line "LABEL : value".
static bool put_labelled(struct text *out, const char *lines, const char *label)
{
	for (const char *line = lines; *line; line += strcspn(line, "\n"), line += *line == '\n') {
		if (!starts_with(line, label))
			continue;
		const char *value = line + strlen(label);
		value += strspn(value, " \t");
		if (*value != ':')
			continue;
		value += 1 + strspn(value + 1, " ");
		text_bytes(out, value, strcspn(value, "\n"));
		return true;
	}
	return false;
}

static struct stint_error *write_cpu_model(struct writer *writer)
{
	char lines[CPUINFO_BYTES] = "";
	AUTO_CLOSE int fd = open("/proc/cpuinfo", O_RDONLY | O_CLOEXEC);
	if (fd < 0 || read(fd, lines, sizeof(lines) - 1) < 0)
		return NULL;
	SCOPED(text) value = { 0 };
	if (put_labelled(&value, lines, "model name"))
		TRY(write_string(writer, FEATURE_CPUDESC, text_string(&value)));
	value.count = 0;
	static const char *const x86_parts[] = { "vendor_id", "cpu family", "model", "stepping" };
	bool x86 = true;
	for (size_t i = 0; x86 && i < COUNT_OF(x86_parts); i++) {
		text_put(&value, i ? "," : "");
		x86 = put_labelled(&value, lines, x86_parts[i]);
	}
	const char *id =
		x86 ? text_string(&value) : setting_text(&value, CPU_FOLDER "/cpu0/regs/identification/midr_el1");
	return id ? write_string(writer, FEATURE_CPUID, id) : NULL;
}

/// Each set of siblings is listed for its first CPU.
static void put_siblings(struct text *out, const struct cpu_list *online, const char *file)
{
	SCOPED(counted) sets = { 0 };
	SCOPED(text) buffer = { 0 };
	FOR_EACH(cpu, online) {
		const char *siblings = setting_text(&buffer, CPU_FOLDER "/cpu%d/topology/%s", *cpu, file);
		if (siblings && strtol(siblings, NULL, 10) == *cpu) {
			encode_feature_string(&sets.items, siblings);
			sets.count++;
		}
	}
	put_counted(out, &sets);
}

static uint32_t topology_number(uint32_t cpu, const char *file)
{
	SCOPED(text) buffer = { 0 };
	const char *number = setting_text(&buffer, CPU_FOLDER "/cpu%u/topology/%s", cpu, file);
	return number ? (uint32_t)strtol(number, NULL, 10) : UINT32_MAX;
}

static struct stint_error *write_cpus(struct writer *writer)
{
	SCOPED(cpu_list) present = { 0 };
	SCOPED(cpu_list) online = { 0 };
	TRY(cpu_list_of_machine("present", &present));
	TRY(cpu_list_of_machine("online", &online));
	const uint32_t counts[] = { *VECTOR_LAST(&present) + 1, online.count };
	TRY(writer_feature(writer, FEATURE_NRCPUS, counts, sizeof(counts)));
	SCOPED(text) body = { 0 };
	put_siblings(&body, &online, "core_siblings_list");
	put_siblings(&body, &online, "thread_siblings_list");
	for (uint32_t cpu = 0; cpu < counts[0]; cpu++) {
		encode_u32(&body, topology_number(cpu, "core_id"));
		encode_u32(&body, topology_number(cpu, "physical_package_id"));
	}
	// Dies are written even where there are none, or a record's padding would be taken for them.
	put_siblings(&body, &online, "die_cpus_list");
	for (uint32_t cpu = 0; cpu < counts[0]; cpu++)
		encode_u32(&body, topology_number(cpu, "die_id"));
	return writer_feature_text(writer, FEATURE_CPU_TOPOLOGY, &body);
}

struct paths {
	glob_t found;
};

static void paths_release(struct paths *paths)
{
	globfree(&paths->found);
}

static size_t find_paths(struct paths *paths, const char *pattern)
{
	return glob(pattern, 0, NULL, &paths->found) ? 0 : paths->found.gl_pathc;
}

static uint64_t node_kilobytes(const char *lines, const char *label)
{
	const char *found = lines ? strstr(lines, label) : NULL;
	return found ? strtoull(found + strlen(label), NULL, 10) : 0;
}

static struct stint_error *write_memory(struct writer *writer)
{
	struct sysinfo system;
	if (!sysinfo(&system))
		TRY(writer_feature(writer, FEATURE_TOTAL_MEM,
				   &(uint64_t){ (uint64_t)system.totalram * system.mem_unit / 1024 },
				   sizeof(uint64_t)));
	SCOPED(paths) paths = { 0 };
	SCOPED(counted) nodes = { .count = find_paths(&paths, "/sys/devices/system/node/node[0-9]*") };
	SCOPED(text) buffer = { 0 };
	for (size_t i = 0; i < nodes.count; i++) {
		const char *folder = paths.found.gl_pathv[i];
		encode_u32(&nodes.items, strtoul(strrchr(folder, '/') + strlen("/node"), NULL, 10));
		const char *lines = setting_text(&buffer, "%s/meminfo", folder);
		encode_u64(&nodes.items, node_kilobytes(lines, "MemTotal:"));
		encode_u64(&nodes.items, node_kilobytes(lines, "MemFree:"));
		const char *cpus = setting_text(&buffer, "%s/cpulist", folder);
		encode_feature_string(&nodes.items, cpus ? cpus : "");
	}
	return write_counted(writer, FEATURE_NUMA_TOPOLOGY, &nodes);
}

static struct stint_error *encode_node_blocks(struct text *out, const char *folder)
{
	enum {
		WORD_BITS = 64
	};
	SCOPED(text) pattern = { 0 };
	text_format(&pattern, "%s/memory[0-9]*", folder);
	SCOPED(paths) paths = { 0 };
	AUTO_VECTOR VECTOR(uint64_t) bitmap = { 0 };
	for (size_t i = find_paths(&paths, text_string(&pattern)); i--;) {
		uint64_t block = strtoull(strrchr(paths.found.gl_pathv[i], '/') + strlen("/memory"), NULL, 10);
		while (bitmap.count <= block / WORD_BITS)
			TRY_ALLOC(VECTOR_ADD(&bitmap));
		bitmap.items[block / WORD_BITS] |= BIT(block % WORD_BITS);
	}
	encode_u64(out, strtoul(strrchr(folder, '/') + strlen("/node"), NULL, 10));
	// The format has the number of blocks twice.
	encode_u64(out, bitmap.count * WORD_BITS);
	encode_u64(out, bitmap.count * WORD_BITS);
	text_bytes(out, bitmap.items, bitmap.count * sizeof(*bitmap.items));
	return NULL;
}

struct stint_error *write_memory_blocks(struct writer *writer)
{
	SCOPED(text) buffer = { 0 };
	SCOPED(paths) nodes = { 0 };
	const char *block_bytes = setting_text(&buffer, "/sys/devices/system/memory/block_size_bytes");
	size_t count = block_bytes ? find_paths(&nodes, "/sys/devices/system/node/node[0-9]*") : 0;
	if (!count)
		return NULL;
	SCOPED(text) body = { 0 };
	// Its version.
	encode_u64(&body, 1);
	encode_u64(&body, strtoull(block_bytes, NULL, 16));
	encode_u64(&body, count);
	for (size_t i = 0; i < count; i++)
		TRY(encode_node_blocks(&body, nodes.found.gl_pathv[i]));
	return writer_feature_text(writer, FEATURE_MEM_TOPOLOGY, &body);
}

struct stint_error *write_caches(struct writer *writer)
{
	static const char *const numbers[] = { "level", "coherency_line_size", "number_of_sets",
					       "ways_of_associativity" };
	static const char *const strings[] = { "type", "size", "shared_cpu_list" };
	SCOPED(paths) paths = { 0 };
	SCOPED(counted) caches = { 0 };
	SCOPED(text) buffer = { 0 };
	size_t count = find_paths(&paths, CPU_FOLDER "/cpu[0-9]*/cache/index[0-9]*");
	for (size_t i = 0; i < count; i++) {
		const char *folder = paths.found.gl_pathv[i];
		const char *sharers = setting_text(&buffer, "%s/shared_cpu_list", folder);
		// Only the first of its CPUs describes it.
		if (!sharers || strtol(sharers, NULL, 10) != strtol(folder + strlen(CPU_FOLDER "/cpu"), NULL, 10))
			continue;
		for (size_t at = 0; at < COUNT_OF(numbers); at++)
			encode_u32(&caches.items,
				   strtoul(setting_text(&buffer, "%s/%s", folder, numbers[at]) ?: "", NULL, 10));
		for (size_t at = 0; at < COUNT_OF(strings); at++)
			encode_feature_string(&caches.items, setting_text(&buffer, "%s/%s", folder, strings[at]) ?: "");
		caches.count++;
	}
	SCOPED(text) body = { 0 };
	// Its version.
	encode_u32(&body, 1);
	put_counted(&body, &caches);
	return caches.count ? writer_feature_text(writer, FEATURE_CACHE, &body) : NULL;
}

static void list_capabilities(const char *pmu_folder, struct counted *list)
{
	SCOPED(text) buffer = { 0 };
	SCOPED(paths) paths = { 0 };
	text_format(&buffer, "%s/caps/*", pmu_folder);
	list->count = find_paths(&paths, text_string(&buffer));
	for (size_t i = 0; i < list->count; i++) {
		const char *value = setting_text(&buffer, "%s", paths.found.gl_pathv[i]);
		encode_feature_string(&list->items, strrchr(paths.found.gl_pathv[i], '/') + 1);
		encode_feature_string(&list->items, value ? value : "");
	}
}

static struct stint_error *write_pmus(struct writer *writer)
{
	SCOPED(paths) paths = { 0 };
	SCOPED(counted) types = { .count = find_paths(&paths, PMU_FOLDER "/*") };
	SCOPED(counted) cores = { 0 };
	SCOPED(counted) capable = { 0 };
	SCOPED(text) buffer = { 0 };
	for (size_t i = 0; i < types.count; i++) {
		const char *folder = paths.found.gl_pathv[i], *name = strrchr(folder, '/') + 1;
		const char *type = setting_text(&buffer, "%s/type", folder);
		encode_u32(&types.items, type ? strtoul(type, NULL, 10) : UINT32_MAX);
		encode_feature_string(&types.items, name);
		const char *cpus = setting_text(&buffer, "%s/cpus", folder);
		if (cpus) {
			encode_feature_string(&cores.items, name);
			encode_feature_string(&cores.items, cpus);
			cores.count++;
		}
		SCOPED(counted) capabilities = { 0 };
		list_capabilities(folder, &capabilities);
		if (!strcmp(name, "cpu")) {
			TRY(write_counted(writer, FEATURE_CPU_PMU_CAPS, &capabilities));
		} else if (capabilities.count) {
			put_counted(&capable.items, &capabilities);
			encode_feature_string(&capable.items, name);
			capable.count++;
		}
	}
	if (cores.count > 1)
		TRY(write_counted(writer, FEATURE_HYBRID_TOPOLOGY, &cores));
	TRY(write_counted(writer, FEATURE_PMU_MAPPINGS, &types));
	return write_counted(writer, FEATURE_PMU_CAPS, &capable);
}

static struct stint_error *write_command_line(struct writer *writer, char *const *words)
{
	SCOPED(counted) line = { .count = 1 };
	AUTO_FREE char *self = realpath("/proc/self/exe", NULL);
	encode_feature_string(&line.items, self ? self : "stint");
	for (; words && *words; words++, line.count++)
		encode_feature_string(&line.items, *words);
	return write_counted(writer, FEATURE_CMDLINE, &line);
}

struct stint_error *write_machine_features(struct writer *writer, char *const *command_line)
{
	struct utsname system = { 0 };
	uname(&system);
	TRY(write_string(writer, FEATURE_HOSTNAME, system.nodename));
	TRY(write_string(writer, FEATURE_OSRELEASE, system.release));
	TRY(write_string(writer, FEATURE_VERSION, "stint " STINT_VERSION));
	TRY(write_string(writer, FEATURE_ARCH, system.machine));
	TRY(write_cpus(writer));
	TRY(write_cpu_model(writer));
	TRY(write_memory(writer));
	TRY(write_command_line(writer, command_line));
	return write_pmus(writer);
}

/// Appends a file of tracefs, after its size.
PRINTF_LIKE(2, 3) static struct stint_error *put_file(struct text *out, const char *path_format, ...)
{
	SCOPED(text) path = { 0 };
	va_list arguments;
	va_start(arguments, path_format);
	text_vformat(&path, path_format, arguments);
	va_end(arguments);
	SCOPED(text) contents = { 0 };
	TRY(file_read_all(text_string(&path), MOST_TRACEFS_BYTES, &contents));
	encode_u64(out, contents.count);
	text_bytes(out, contents.items, contents.count);
	return NULL;
}

static void put_with_nul(struct text *out, const char *string)
{
	text_bytes(out, string, strlen(string) + 1);
}

/// Whether no tracepoint before EVENT is of its system and, if BY_NAME, has its name too.
static bool is_first(const struct event_list *events, const struct event *event, bool by_name)
{
	for (const struct event *other = events->items; other < event; other++)
		if (other->trace_name && !strcmp(other->trace_system, event->trace_system) &&
		    (!by_name || !strcmp(other->trace_name, event->trace_name)))
			return false;
	return true;
}

static struct stint_error *put_formats(struct text *out, const struct event_list *events, const char *system)
{
	SCOPED(counted) formats = { 0 };
	FOR_EACH(event, events) {
		if (!event->trace_name || strcmp(event->trace_system, system) != 0 || !is_first(events, event, true))
			continue;
		TRY(put_file(&formats.items, "%s/events/%s/%s/format", events->tracefs, system, event->trace_name));
		formats.count++;
	}
	put_counted(out, &formats);
	return NULL;
}

struct stint_error *encode_tracing_data(const struct event_list *events, struct text *out)
{
	if (!events->tracefs)
		return NULL;
	put_with_nul(out, TRACING_DATA_MAGIC "0.6");
	text_char(out, BYTE_ORDER == BIG_ENDIAN);
	text_char(out, sizeof(long));
	encode_u32(out, sysconf(_SC_PAGESIZE));
	put_with_nul(out, "header_page");
	TRY(put_file(out, "%s/events/header_page", events->tracefs));
	put_with_nul(out, "header_event");
	TRY(put_file(out, "%s/events/header_event", events->tracefs));
	TRY(put_formats(out, events, "ftrace"));
	SCOPED(counted) systems = { 0 };
	FOR_EACH(event, events) {
		if (!event->trace_name || !strcmp(event->trace_system, "ftrace") || !is_first(events, event, false))
			continue;
		put_with_nul(&systems.items, event->trace_system);
		TRY(put_formats(&systems.items, events, event->trace_system));
		systems.count++;
	}
	put_counted(out, &systems);
	encode_u32(out, 0); // No kallsyms.
	SCOPED(text) buffer = { 0 };
	const char *strings = setting_text(&buffer, "%s/printk_formats", events->tracefs);
	encode_u32(out, strings ? strlen(strings) : 0);
	text_put(out, strings ? strings : "");
	encode_u64(out, 0); // No saved command lines: COMM records have them.
	return out->failed ? error_no_memory() : NULL;
}
