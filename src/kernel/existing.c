#include "kernel/existing.h"

#include "base/words.h"
#include "binary/elf/file_id.h"
#include "kernel/target.h"
#include "perfdata/command_lines.h"
#include "perfdata/encode.h"

#include <fts.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>

/// No kernel's text is longer. Its true end is at the far end of /proc/kallsyms, which takes 30 ms or more to reach.
#define MOST_KERNEL_TEXT_BYTES (128ULL << 20)

/// A file that is read a line at a time.
struct lines {
	FILE *file;
	char *line;
	size_t capacity;
};

static void lines_release(struct lines *lines)
{
	if (lines->file)
		fclose(lines->file);
	free(lines->line);
}

static char *next_line(struct lines *lines)
{
	if (!lines->file || getline(&lines->line, &lines->capacity, lines->file) <= 0)
		return NULL;
	*strchrnul(lines->line, '\n') = '\0';
	return lines->line;
}

static void end_record(const struct existing_state *state, size_t start, struct text *out)
{
	encode_trailer(out, state->attr, (struct trailer_values){ .time = state->time });
	encode_record_end(out, start);
}

static void encode_mapping(const struct existing_state *state, uint16_t misc, const struct mmap_record *mapping,
			   struct text *out)
{
	end_record(state, encode_mmap_begin(out, misc, mapping), out);
}

/// Gives the name of the kernel's map, which tells the symbol that START is the address of.
static const char *find_kernel_start(uint64_t *start)
{
	SCOPED(lines) symbols = { fopen("/proc/kallsyms", "re") };
	uint64_t stext = 0;
	for (char *line; (line = next_line(&symbols));) {
		uint64_t address = strtoull(line, &line, 16);
		if (ends_with(line, " _text")) {
			*start = address;
			return "[kernel.kallsyms]_text";
		}
		// They are sorted, and _text is not above _stext.
		if (stext && address > stext)
			break;
		if (ends_with(line, " _stext"))
			stext = address;
	}
	*start = stext;
	return "[kernel.kallsyms]_stext";
}

bool kernel_addresses_are_shown(void)
{
	uint64_t start;
	find_kernel_start(&start);
	return start;
}

/// Each line is: name size users dependencies state address.
static void encode_modules(const struct existing_state *state, struct mmap_record *kernel, struct text *out)
{
	SCOPED(lines) modules = { fopen("/proc/modules", "re") };
	for (char *line; (line = next_line(&modules));) {
		const char *name = strsep(&line, " "), *address = line ? strstr(line, " 0x") : NULL;
		struct mmap_record module = { .pid = -1 };
		if (!address || !(module.start = strtoull(address, NULL, 16)))
			continue;
		char bracketed[128];
		snprintf(bracketed, sizeof(bracketed), "[%s]", name);
		module.path = bracketed;
		module.length = strtoull(line, NULL, 10);
		module.build_id = build_id_of_module(name);
		encode_mapping(state, PERF_RECORD_MISC_KERNEL, &module, out);
		if (module.start > kernel->start)
			kernel->length = MIN(kernel->length, module.start - kernel->start);
	}
}

bool encode_existing_kernel(const struct existing_state *state, struct text *out)
{
	struct mmap_record kernel = { .pid = -1, .build_id = build_id_of_kernel() };
	kernel.path = find_kernel_start(&kernel.start);
	kernel.file_offset = kernel.start;
	kernel.length = kernel.start ? MIN(MOST_KERNEL_TEXT_BYTES, ~kernel.start) : 0;
	SCOPED(text) modules = { 0 };
	encode_modules(state, &kernel, &modules);
	encode_mapping(state, PERF_RECORD_MISC_KERNEL, &kernel, out);
	text_bytes(out, modules.items, modules.count);
	out->failed |= modules.failed;
	return kernel.start;
}

/// The line is: start-end rwxp offset major:minor inode name.
static bool parse_mapping(char *line, struct mmap_record *mapping)
{
	mapping->start = strtoull(line, &line, 16);
	if (*line++ != '-')
		return false;
	mapping->length = strtoull(line, &line, 16) - mapping->start;
	if (strnlen(line, 6) < 6)
		return false;
	mapping->protection =
		(line[1] == 'r' ? PROT_READ : 0) | (line[2] == 'w' ? PROT_WRITE : 0) | (line[3] == 'x' ? PROT_EXEC : 0);
	mapping->flags = line[4] == 's' ? MAP_SHARED : MAP_PRIVATE;
	mapping->file_offset = strtoull(line + 5, &line, 16);
	mapping->device_major = strtoul(line, &line, 16);
	mapping->device_minor = strtoul(line + (*line == ':'), &line, 16);
	mapping->inode = strtoull(line, &line, 10);
	line += strspn(line, " ");
	mapping->path = !*line || starts_with(line, "/anon_hugepage") ? "//anon" : line;
	return true;
}

/// False if the thread shows none, as a leader does that has ended before the others.
static bool encode_mappings(const struct existing_state *state, pid_t pid, pid_t tid, struct text *out)
{
	char path[64];
	snprintf(path, sizeof(path), "/proc/%d/task/%d/maps", pid, tid);
	SCOPED(lines) maps = { fopen(path, "re") };
	bool any = false;
	for (char *line; (line = next_line(&maps)); any = true) {
		struct mmap_record mapping = { .pid = pid, .tid = pid };
		if (!parse_mapping(line, &mapping))
			continue;
		if (mapping.protection & PROT_EXEC)
			encode_mapping(state, PERF_RECORD_MISC_USER, &mapping, out);
		else if (mapping.protection & PROT_READ && state->data_mappings)
			encode_mapping(state, PERF_RECORD_MISC_USER | PERF_RECORD_MISC_MMAP_DATA, &mapping, out);
	}
	return any;
}

void encode_comm(const struct existing_state *state, pid_t pid, pid_t tid, const char *name, struct text *out)
{
	end_record(state, encode_comm_begin(out, pid, tid, name), out);
}

static void encode_fork(const struct existing_state *state, pid_t pid, pid_t tid, pid_t parent, struct text *out)
{
	size_t start = encode_record_begin(out, PERF_RECORD_FORK, MISC_FORK_FROM_PROC);
	const uint32_t ids[] = { pid, parent, tid, parent };
	text_bytes(out, ids, sizeof(ids));
	encode_u64(out, 0);
	end_record(state, start, out);
}

static void encode_namespaces(const struct existing_state *state, pid_t pid, pid_t tid, struct text *out)
{
	static const char *const kinds[NR_NAMESPACES] = { "net", "uts", "ipc", "pid", "user", "mnt", "cgroup" };
	size_t start = encode_record_begin(out, PERF_RECORD_NAMESPACES, 0);
	encode_u32(out, pid);
	encode_u32(out, tid);
	encode_u64(out, COUNT_OF(kinds));
	for (size_t i = 0; i < COUNT_OF(kinds); i++) {
		char path[64];
		snprintf(path, sizeof(path), "/proc/%d/ns/%s", tid, kinds[i]);
		struct stat status;
		bool known = !stat(path, &status);
		encode_u64(out, known ? status.st_dev : 0);
		encode_u64(out, known ? status.st_ino : 0);
	}
	end_record(state, start, out);
}

struct stint_error *encode_existing_process(const struct existing_state *state, pid_t pid, struct text *out)
{
	SCOPED(pid_list) tids = { 0 };
	TRY(tasks_list_threads(pid, &tids));
	bool mapped = !state->mappings;
	FOR_EACH(tid, &tids) {
		struct task_status status;
		if (!task_read_status(*tid, &status) || status.pid != pid)
			continue;
		if (state->names && state->forks)
			encode_fork(state, pid, *tid, *tid == pid ? status.parent : pid, out);
		if (state->names)
			encode_comm(state, pid, *tid, status.name, out);
		if (state->namespaces)
			encode_namespaces(state, pid, *tid, out);
		mapped = mapped || encode_mappings(state, pid, *tid, out);
	}
	SCOPED(text) line = { 0 };
	if (state->command_lines && task_read_command_line(pid, &line) && line.count)
		encode_command_line(out, &(struct command_line_record){ state->time, pid, text_string(&line) });
	return out->failed ? error_no_memory() : NULL;
}

static void encode_cgroups_below(const struct existing_state *state, const char *root, struct text *out)
{
	FTS *walk = fts_open((char *[]){ (char *)root, NULL }, FTS_PHYSICAL | FTS_NOCHDIR | FTS_XDEV, NULL);
	if (!walk)
		return;
	for (const FTSENT *entry; (entry = fts_read(walk));) {
		if (entry->fts_info != FTS_D)
			continue;
		size_t start = encode_record_begin(out, PERF_RECORD_CGROUP, 0);
		// A cgroup's id is the number of its folder's inode.
		encode_u64(out, entry->fts_statp->st_ino);
		encode_padded_string(out, entry->fts_level ? entry->fts_path + strlen(root) : "/");
		end_record(state, start, out);
	}
	fts_close(walk);
}

void encode_existing_cgroups(const struct existing_state *state, struct text *out)
{
	SCOPED(text) buffer = { 0 };
	const char *root = cgroup_mount_point(&buffer);
	if (root)
		encode_cgroups_below(state, root, out);
}
