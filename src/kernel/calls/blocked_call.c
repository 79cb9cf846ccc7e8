#include "kernel/calls/blocked_call.h"

#include "base/clock.h"
#include "kernel/calls/calls.h"
#include "kernel/settings.h"

#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/wait.h>

enum {
	FORGET_LARGE_SETS_NS = NS_PER_SECOND,
	TOO_MANY = MOST_NAMED_DESCRIPTORS + 1,
};

struct inquiry {
	struct object_finder *finder;
	pid_t pid, tid;
	uint64_t call;
	const uint64_t *arguments;
	struct found_object *object;
	struct wait_outlook *outlook;
	struct foreign_descriptor descriptors[TOO_MANY];
	int count;
};

void object_finder_release(struct object_finder *finder)
{
	text_release(&finder->found.name);
	for (size_t i = 0; i < COUNT_OF(finder->parts); i++)
		text_release(&finder->parts[i].name);
	socket_cache_release(&finder->sockets);
	SET_RELEASE(&finder->large_sets);
}

static void add_descriptor(struct inquiry *inquiry, uint64_t number)
{
	if (inquiry->count < TOO_MANY)
		inquiry->descriptors[inquiry->count++] =
			(struct foreign_descriptor){ inquiry->pid, inquiry->tid, (int)number };
}

static bool add_polled(struct inquiry *inquiry)
{
	struct pollfd polled[MOST_POLLED];
	uint32_t count = inquiry->arguments[1];
	if (count > MOST_POLLED) {
		inquiry->count = TOO_MANY;
		return true;
	}
	if (!read_foreign_memory(inquiry->tid, inquiry->arguments[0], polled, count * sizeof(*polled)))
		return false;
	for (uint32_t i = 0; i < count; i++)
		if (polled[i].fd >= 0)
			add_descriptor(inquiry, polled[i].fd);
	return true;
}

static bool add_selected(struct inquiry *inquiry)
{
	uint8_t sets[3][MOST_SELECTED / 8] = { 0 };
	uint32_t count = inquiry->arguments[0];
	if (count > MOST_SELECTED)
		return false;
	for (size_t i = 0; i < COUNT_OF(sets); i++)
		if (inquiry->arguments[i + 1] &&
		    !read_foreign_memory(inquiry->tid, inquiry->arguments[i + 1], sets[i], (count + 7) / 8))
			return false;
	for (uint32_t fd = 0; fd < count; fd++)
		if ((sets[0][fd / 8] | sets[1][fd / 8] | sets[2][fd / 8]) >> fd % 8 & 1)
			add_descriptor(inquiry, fd);
	return true;
}

static void find_descriptors(struct inquiry *inquiry)
{
	struct object_finder *finder = inquiry->finder;
	for (int i = 0; inquiry->count < TOO_MANY && i < inquiry->count; i++)
		descriptor_object(&finder->sockets, inquiry->descriptors[i], &finder->parts[i]);
	name_descriptors(inquiry->call, finder->parts, inquiry->count, inquiry->object);
}

static void find_epoll_set(struct inquiry *inquiry)
{
	struct object_finder *finder = inquiry->finder;
	const struct foreign_descriptor set = { inquiry->pid, inquiry->tid, (int)inquiry->arguments[0] };
	uint64_t key = (uint64_t)set.pid << 32 | (uint32_t)set.number, now = monotonic_ns();
	if (now - finder->large_since > FORGET_LARGE_SETS_NS) {
		SET_CLEAR(&finder->large_sets);
		finder->large_since = now;
	}
	inquiry->count =
		SET_FIND(&finder->large_sets, key) ? TOO_MANY : epoll_members(set, inquiry->descriptors, TOO_MANY);
	if (inquiry->count == TOO_MANY)
		(void)SET_ADD(&finder->large_sets, key);
	if (inquiry->count > 0 && inquiry->count < TOO_MANY)
		find_descriptors(inquiry);
	else
		name_epoll_set(set.number, inquiry->object);
}

/// A unix socket does not know its peer until that has room for it.
static void find_connection(struct inquiry *inquiry)
{
	struct socket_facts facts = { AF_UNIX, .role = SOCKET_PEER };
	size_t size = MIN((uint32_t)inquiry->arguments[2], sizeof(facts.address));
	add_descriptor(inquiry, inquiry->arguments[0]);
	if (read_foreign_memory(inquiry->tid, inquiry->arguments[1], &facts.address, size) &&
	    facts.address.any.sa_family == AF_UNIX)
		name_socket(&facts, inquiry->object);
	else
		find_descriptors(inquiry);
}

/// Otherwise, the pids in its arguments are not those of the recording.
static bool shares_pids(pid_t pid)
{
	char path[32];
	snprintf(path, sizeof(path), "/proc/%d/ns/pid", pid);
	struct stat ours, theirs;
	return !stat("/proc/self/ns/pid", &ours) && !stat(path, &theirs) && ours.st_ino == theirs.st_ino;
}

bool has_thread(pid_t pid, pid_t tid)
{
	char path[48];
	snprintf(path, sizeof(path), "/proc/%d/task/%d", pid, tid);
	return !access(path, F_OK);
}

static void find_futex(struct inquiry *inquiry)
{
	uint32_t value = inquiry->arguments[2];
	found_object_set(inquiry->object, OBJECT_LOCK, inquiry->arguments[0]);
	if (!may_be_join(inquiry->arguments[1], value) || !has_thread(inquiry->pid, (pid_t)value) ||
	    !shares_pids(inquiry->pid))
		return;
	found_object_set(inquiry->object, OBJECT_CHILD, value);
	*inquiry->outlook = (struct wait_outlook){ ENDS_WITH_THREAD, value };
}

static void find_child(struct inquiry *inquiry, pid_t child)
{
	child = child > 0 && shares_pids(inquiry->pid) ? child : 0;
	found_object_set(inquiry->object, OBJECT_CHILD, child);
	*inquiry->outlook = (struct wait_outlook){ ENDS_WITH_CHILD, child };
}

static void find_vfork(struct inquiry *inquiry, uint64_t flags)
{
	if (!(flags & CLONE_VFORK))
		return;
	found_object_set(inquiry->object, OBJECT_CHILD, 0);
	inquiry->outlook->ending = ENDS_WITH_VFORK;
}

static void find_timer(struct inquiry *inquiry, clockid_t clock, bool is_absolute, uint64_t address)
{
	struct timespec time;
	found_object_set(inquiry->object, OBJECT_TIMER, 0);
	if (clock < 0 || clock == CLOCK_PROCESS_CPUTIME_ID ||
	    !read_foreign_memory(inquiry->tid, address, &time, sizeof(time)) || time.tv_sec > UINT32_MAX)
		return;
	uint64_t now = is_absolute ? clock_ns(clock) : 0;
	if (nanoseconds(time) >= now)
		*inquiry->outlook = (struct wait_outlook){ is_absolute ? ENDS_AFTER_REST : ENDS_AFTER_LENGTH,
							   nanoseconds(time) - now };
}

static bool is_in_mask(const char *status, const char *label, int signal)
{
	const char *line = strstr(status, label);
	return line && strtoull(line + strlen(label), NULL, 16) & BIT(signal - 1);
}

/// A handler of SIGCHLD ends the call. The status shows the mask that the call itself has set.
static void mind_children(struct inquiry *inquiry)
{
	SCOPED(text) buffer = { 0 };
	const char *status = setting_text(&buffer, "/proc/%d/task/%d/status", inquiry->pid, inquiry->tid);
	if (status && strstr(status, "\nThreads:\t1\n") && is_in_mask(status, "\nSigCgt:", SIGCHLD) &&
	    !is_in_mask(status, "\nSigBlk:", SIGCHLD))
		*inquiry->outlook = (struct wait_outlook){ ENDS_WITH_CHILD };
}

/// For poll and select, which with no descriptor are a way to sleep.
static void find_list(struct inquiry *inquiry, bool is_read, bool has_timeout)
{
	if (is_read && inquiry->count)
		find_descriptors(inquiry);
	else if (is_read && has_timeout)
		found_object_set(inquiry->object, OBJECT_TIMER, 0);
	if (inquiry->object->kind != OBJECT_SOCKET)
		mind_children(inquiry);
}

static void find_by_shape(struct inquiry *inquiry)
{
	const uint64_t *arguments = inquiry->arguments;
	enum call_shape shape = call_shape(inquiry->call);
	uint64_t flags = 0;
	switch (shape) {
	case SHAPE_READ:
	case SHAPE_DESCRIPTOR:
	case SHAPE_COPY:
	case SHAPE_SPLICE:
		add_descriptor(inquiry, arguments[0]);
		if (shape == SHAPE_COPY || shape == SHAPE_SPLICE)
			add_descriptor(inquiry, arguments[shape == SHAPE_COPY ? 1 : 2]);
		find_descriptors(inquiry);
		if (shape == SHAPE_READ && inquiry->object->kind == OBJECT_PIPE)
			*inquiry->outlook = (struct wait_outlook){ ENDS_WITH_WRITER, inquiry->object->number };
		break;
	case SHAPE_CONNECT:
		find_connection(inquiry);
		break;
	case SHAPE_POLL:
		find_list(inquiry, add_polled(inquiry), polls_for_a_time(arguments[2]));
		break;
	case SHAPE_SELECT:
		find_list(inquiry, add_selected(inquiry), arguments[4]);
		break;
	case SHAPE_EPOLL:
		find_epoll_set(inquiry);
		break;
	case SHAPE_FUTEX:
		find_futex(inquiry);
		break;
	case SHAPE_WAIT4:
		find_child(inquiry, (pid_t)arguments[0]);
		break;
	case SHAPE_WAITID:
		find_child(inquiry, (uint32_t)arguments[0] == P_PID ? (pid_t)arguments[1] : 0);
		break;
	case SHAPE_VFORK:
	case SHAPE_CLONE:
		find_vfork(inquiry, shape == SHAPE_VFORK ? CLONE_VFORK : arguments[0]);
		break;
	case SHAPE_CLONE3:
		if (read_foreign_memory(inquiry->tid, arguments[0], &flags, sizeof(flags)))
			find_vfork(inquiry, flags);
		break;
	case SHAPE_SLEEP:
		find_timer(inquiry, CLOCK_MONOTONIC, false, arguments[0]);
		break;
	case SHAPE_CLOCK_SLEEP:
		find_timer(inquiry, (clockid_t)arguments[0], arguments[1] & TIMER_ABSTIME, arguments[2]);
		break;
	case SHAPE_SIGNAL:
		mind_children(inquiry);
		break;
	case SHAPE_PLAIN:
		break;
	}
}

/// Outside any call, a thread may also be stopped or frozen.
static bool is_in_page_fault(pid_t pid, pid_t tid)
{
	SCOPED(text) buffer = { 0 };
	const char *line = setting_text(&buffer, "/proc/%d/task/%d/stat", pid, tid);
	const char *state = line ? strrchr(line, ')') : NULL;
	if (state && starts_with(state, ") D"))
		return true;
	line = setting_text(&buffer, "/proc/%d/task/%d/wchan", pid, tid);
	return line && starts_with(line, "handle_userfault");
}

void find_wait_object(struct object_finder *finder, pid_t pid, pid_t tid, const struct sleeper *sleeper,
		      struct wait_object *object, struct wait_outlook *outlook)
{
	struct inquiry inquiry = { finder, pid, tid, sleeper->call, sleeper->arguments, &finder->found, outlook };
	*outlook = (struct wait_outlook){ ENDS_SOMEHOW };
	found_object_set(&finder->found, OBJECT_UNKNOWN, 0);
	if (sleeper->call < 0 && is_in_page_fault(pid, tid))
		finder->found.kind = OBJECT_PAGE_FAULT;
	if (sleeper->call >= 0 && !may_be_32_bit(sleeper->stack_pointer, sleeper->pc)) {
		name_call(sleeper->call, &finder->found);
		find_by_shape(&inquiry);
	}
	*object = found_object_view(&finder->found);
}
