#include "kernel/target.h"

#include "base/linkage.h"
#include "base/words.h"
#include "kernel/open_errors.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <mntent.h>
#include <stdio.h>
#include <sys/stat.h>

static struct stint_error *parse_tasks(const char *text, const char *noun, struct pid_list *list)
{
	AUTO_FREE char *copy = text ? strdup(text) : NULL;
	TRY_ALLOC(copy || !text);
	for (char *rest = copy; rest;) {
		const char *word = trim(strsep(&rest, ","));
		uint64_t number;
		if (!*word && list->count)
			continue;
		if (!string_to_u64(word, &number) || !number || number > INT_MAX)
			return error_cure(error_new(STINT_ERROR_USAGE, "'%s' is not a %s id", word, noun),
					  "Put commas between several.");
		if (!task_read_status((pid_t)number, &(struct task_status){ 0 }))
			return error_new(STINT_ERROR_NOT_FOUND, "there is no %s %s", noun, word);
		TRY_ALLOC(VECTOR_PUSH(list, (pid_t)number));
	}
	return NULL;
}

static struct stint_error *parse_user(const char *text, uid_t *user)
{
	if (linkage_find_user(text, user))
		return NULL;
	uint64_t number;
	if (!string_to_u64(text, &number) || number >= UINT32_MAX)
		return error_cure(error_new(STINT_ERROR_NOT_FOUND, "there is no user '%s'", text),
				  "Give the number that `id -u NAME` prints.");
	*user = (uid_t)number;
	return NULL;
}

const char *cgroup_mount_point(struct text *buffer)
{
	FILE *mounts = setmntent("/proc/mounts", "re");
	if (!mounts)
		return NULL;
	buffer->count = 0;
	struct mntent mount;
	char strings[4 * PATH_MAX];
	while (getmntent_r(mounts, &mount, strings, sizeof(strings))) {
		// While a version 1 hierarchy has the controller, version 2 does not.
		bool version_1 = !strcmp(mount.mnt_type, "cgroup") && hasmntopt(&mount, "perf_event");
		if (version_1 || (!buffer->count && !strcmp(mount.mnt_type, "cgroup2"))) {
			buffer->count = 0;
			text_put(buffer, mount.mnt_dir);
		}
	}
	endmntent(mounts);
	return buffer->count ? text_string(buffer) : NULL;
}

static struct stint_error *open_cgroups(struct target *target)
{
	SCOPED(text) buffer = { 0 };
	const char *root = cgroup_mount_point(&buffer);
	if (!root)
		return error_cure(error_new(STINT_ERROR_NOT_FOUND, "no cgroup file system is mounted"),
				  "Run `mount -t cgroup2 none /sys/fs/cgroup`.");
	AUTO_FREE char *copy = strdup(target->options.cgroups);
	TRY_ALLOC(copy);
	for (char *rest = copy; rest;) {
		const char *name = strsep(&rest, ",");
		SCOPED(text) path = { 0 };
		text_format(&path, "%s/%s", root, name);
		TRY_ALLOC(!path.failed && VECTOR_RESERVE(&target->cgroup_fds, 1));
		int fd = *name ? open(text_string(&path), O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
		if (*name && fd < 0)
			return error_cure(error_system(errno, "cannot open the cgroup %s", text_string(&path)),
					  "Give its path below %s.", root);
		target->cgroup_fds.items[target->cgroup_fds.count++] = fd;
	}
	return NULL;
}

static struct stint_error *add_thread(struct target *target, pid_t pid, pid_t tid)
{
	if (tid == target->options.spared_thread)
		return NULL;
	struct target_thread *thread = SET_ADD(&target->threads, tid);
	TRY_ALLOC(thread);
	thread->pid = pid;
	return NULL;
}

static struct stint_error *add_process(struct target *target, pid_t pid)
{
	SCOPED(pid_list) tids = { 0 };
	TRY(tasks_list_threads(pid, &tids));
	FOR_EACH(tid, &tids)
		TRY(add_thread(target, pid, *tid));
	return NULL;
}

static bool belongs_to(pid_t pid, uid_t user)
{
	char path[32];
	snprintf(path, sizeof(path), "/proc/%d", pid);
	struct stat status;
	return !stat(path, &status) && status.st_uid == user;
}

/// A descendant may have become another user's.
static bool is_denied(pid_t pid)
{
	const struct perf_event_attr attr = {
		PERF_TYPE_SOFTWARE, sizeof(attr), PERF_COUNT_SW_DUMMY, .disabled = 1, .exclude_kernel = 1,
	};
	AUTO_CLOSE int fd = open_perf_event(&attr, pid, -1, -1, 0);
	return fd < 0 && (errno == EACCES || errno == EPERM);
}

struct relative {
	pid_t key, parent;
};

struct family {
	SET_OF(struct relative);
};

static void family_release(struct family *family)
{
	SET_RELEASE(family);
}

/// We may be a descendant ourselves, of the shell that is the target. Ids are used again, so parents may form a ring.
static bool is_descendant(const struct target *target, const struct family *family, const struct relative *relative)
{
	for (size_t steps = 0; relative && relative->key != getpid() && steps < family->count; steps++) {
		FOR_EACH(pid, &target->pids)
			if (*pid == relative->parent)
				return true;
		relative = SET_FIND(family, relative->parent);
	}
	return false;
}

static struct stint_error *add_descendants(struct target *target)
{
	SCOPED(pid_list) all = { 0 };
	TRY(tasks_list_processes(&all));
	SCOPED(family) family = { 0 };
	FOR_EACH(pid, &all) {
		struct task_status status;
		struct relative *relative = SET_ADD(&family, *pid);
		TRY_ALLOC(relative);
		relative->parent = task_read_status(*pid, &status) ? status.parent : 0;
	}
	target->denied_descendants = 0;
	FOR_EACH(relative, &family) {
		if (!is_descendant(target, &family, relative))
			continue;
		if (is_denied(relative->key))
			target->denied_descendants++;
		else
			TRY(add_process(target, relative->key));
	}
	return NULL;
}

struct stint_error *target_find_new_threads(struct target *target, size_t *count)
{
	size_t before = target->threads.count;
	struct task_status status;
	FOR_EACH(pid, &target->pids)
		if (task_read_status(*pid, &status))
			TRY(add_process(target, status.pid));
	if (target->options.descendants)
		TRY(add_descendants(target));
	FOR_EACH(tid, &target->tids)
		if (task_read_status(*tid, &status))
			TRY(add_thread(target, status.pid, *tid));
	SCOPED(pid_list) all = { 0 };
	if (target->kind == TARGET_USER || target->kind == TARGET_EVERY_THREAD)
		TRY(tasks_list_processes(&all));
	FOR_EACH(pid, &all)
		if (*pid != getpid() && (target->kind == TARGET_EVERY_THREAD || belongs_to(*pid, target->user)))
			TRY(add_process(target, *pid));
	*count = target->threads.count - before;
	return NULL;
}

static struct stint_error *note_earlier_processes(struct target *target)
{
	SCOPED(pid_list) all = { 0 };
	TRY(tasks_list_processes(&all));
	FOR_EACH(pid, &all)
		TRY_ALLOC(SET_ADD(&target->earlier, *pid));
	return NULL;
}

static bool descends_from_target(const struct target *target, pid_t pid)
{
	struct task_status status;
	for (; !SET_FIND(&target->earlier, pid) && task_read_status(pid, &status); pid = status.parent)
		FOR_EACH(thread, &target->threads)
			if (thread->pid == status.parent)
				return true;
	return false;
}

struct stint_error *target_find_new_children(const struct target *target, struct pid_list *children)
{
	SCOPED(pid_list) all = { 0 };
	TRY(tasks_list_processes(&all));
	FOR_EACH(pid, &all)
		TRY_ALLOC(!descends_from_target(target, *pid) || VECTOR_PUSH(children, *pid));
	return NULL;
}

static enum target_kind choose_kind(const struct target_options *options, pid_t command)
{
	if (options->pids || options->tids)
		return options->pids ? TARGET_PROCESSES : TARGET_THREADS;
	if (options->user)
		return TARGET_USER;
	if (options->all_cpus && options->every_thread)
		return TARGET_EVERY_THREAD;
	return options->all_cpus || options->cpus || options->cgroups || !command ? TARGET_CPUS : TARGET_COMMAND;
}

static struct stint_error *choose_cpus(struct target *target)
{
	TRY(cpu_list_of_machine("online", &target->online));
	if (target->kind != TARGET_CPUS || !target->options.cpus) {
		FOR_EACH(cpu, &target->online)
			TRY_ALLOC(VECTOR_PUSH(&target->cpus, *cpu));
		return NULL;
	}
	TRY(cpu_list_parse(target->options.cpus, &target->cpus));
	FOR_EACH(cpu, &target->cpus)
		if (!cpu_list_has(&target->online, *cpu))
			return error_cure(error_new(STINT_ERROR_NOT_FOUND, "CPU %d is absent or offline", *cpu),
					  "/sys/devices/system/cpu/online lists those that can be measured.");
	return NULL;
}

static struct stint_error *choose_tasks(struct target *target, const struct notes *notes)
{
	const struct target_options *options = &target->options;
	if (options->cgroups)
		return error_cure(error_new(STINT_ERROR_USAGE, "a cgroup is measured on CPUs, not through its tasks"),
				  "Leave out either -G, or -p, -t and -u.");
	if (options->cpus || (options->all_cpus && target->kind != TARGET_EVERY_THREAD))
		note(notes, NOTE_WARNING, "the tasks are measured on every CPU: -p, -t and -u override -a and -C");
	if (options->user && target->kind != TARGET_USER)
		note(notes, NOTE_WARNING, "-p and -t override -u");
	TRY(parse_tasks(options->pids, "process", &target->pids));
	TRY(parse_tasks(options->tids, "thread", &target->tids));
	if (options->user && target->kind == TARGET_USER)
		TRY(parse_user(options->user, &target->user));
	TRY(note_earlier_processes(target));
	size_t count;
	TRY(target_find_new_threads(target, &count));
	if (target->denied_descendants)
		note(notes, NOTE_WARNING,
		     "left out %zu descendant%s that this user may not measure. Run stint as root.",
		     target->denied_descendants, plural(target->denied_descendants));
	return count ? NULL : error_new(STINT_ERROR_NOT_FOUND, "the target has no running threads");
}

struct stint_error *target_new(const struct target_options *options, pid_t command, const struct notes *notes,
			       struct target **out)
{
	OWNED(target) target = calloc(1, sizeof(*target));
	TRY_ALLOC(target);
	target->options = *options;
	target->kind = choose_kind(options, command);
	TRY(choose_cpus(target));
	if (target->kind == TARGET_COMMAND)
		TRY(add_thread(target, command, command));
	else if (target_is_attached(target))
		TRY(choose_tasks(target, notes));
	else if (options->cgroups)
		TRY(open_cgroups(target));
	*out = TAKE(target);
	return NULL;
}

void target_free(struct target *target)
{
	FOR_EACH(fd, &target->cgroup_fds)
		auto_close(fd);
	VECTOR_RELEASE(&target->cgroup_fds);
	cpu_list_release(&target->cpus);
	cpu_list_release(&target->online);
	SET_RELEASE(&target->threads);
	SET_RELEASE(&target->earlier);
	pid_list_release(&target->pids);
	pid_list_release(&target->tids);
	free(target);
}

/// A leader that has ended stays a zombie while other threads of its process run.
static bool is_running(pid_t tid, bool with_siblings)
{
	SCOPED(text) buffer = { 0 };
	const char *status = setting_text(&buffer, "/proc/%d/status", tid);
	return status && (!strstr(status, "\nState:\tZ") || (with_siblings && !strstr(status, "\nThreads:\t1\n")));
}

bool target_has_ended(const struct target *target)
{
	FOR_EACH(pid, &target->pids)
		if (is_running(*pid, true))
			return false;
	FOR_EACH(tid, &target->tids)
		if (is_running(*tid, false))
			return false;
	return target->pids.count || target->tids.count;
}

void target_mind_new_cpus(const struct target *target, const struct notes *notes)
{
	SCOPED(cpu_list) online = { 0 };
	OWNED(stint_error) error = cpu_list_of_machine("online", &online);
	if (error || (target->kind == TARGET_CPUS && target->options.cpus))
		return;
	FOR_EACH(cpu, &online) {
		if (!cpu_list_has(&target->online, *cpu)) {
			note(notes, NOTE_WARNING,
			     "CPU %d came online after the start, so what ran there was not measured", *cpu);
			return;
		}
	}
}

int target_cgroup_fd(const struct target *target, size_t position)
{
	if (target->cgroup_fds.count == 1)
		position = 0;
	return position < target->cgroup_fds.count ? target->cgroup_fds.items[position] : -1;
}
