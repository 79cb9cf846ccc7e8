#include "kernel/calls/descriptors.h"

#include "kernel/settings.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>

enum {
	MOST_KNOWN_SOCKETS = 1 << 16,
	PATH_BYTES = 64,
};

void socket_cache_release(struct socket_cache *cache)
{
	SET_RELEASE(&cache->sockets);
	strings_release(&cache->names);
	*cache = (struct socket_cache){ 0 };
}

/// A socket takes the version 1 net_cls and net_prio groups of whoever copies its descriptor.
static bool shares_network_groups(pid_t pid)
{
	SCOPED(text) ours = { 0 };
	SCOPED(text) theirs = { 0 };
	char *rest = setting_text(&ours, "/proc/self/cgroup");
	if (!rest || !strstr(rest, "net_"))
		return true;
	text_char(&theirs, '\n');
	SCOPED(text) buffer = { 0 };
	text_format(&theirs, "%s\n", setting_text(&buffer, "/proc/%d/cgroup", pid) ?: "");
	for (const char *line; (line = strsep(&rest, "\n"));) {
		const char *same = strstr(text_string(&theirs), line);
		if ((strstr(line, "net_cls") || strstr(line, "net_prio")) && (!same || same[strlen(line)] != '\n'))
			return false;
	}
	return true;
}

static int socket_option(int socket, int name)
{
	int value = 0;
	getsockopt(socket, SOL_SOCKET, name, &value, &(socklen_t){ sizeof(value) });
	return value;
}

static bool has_peer(int socket, struct socket_facts *facts)
{
	socklen_t length = sizeof(facts->address);
	if (facts->family == AF_UNIX)
		return !getpeername(socket, &facts->address.any, &length) && length > sizeof(sa_family_t);
	// Unlike getpeername(), this answers while the socket is still connecting. It wants the exact length.
	length = facts->family == AF_INET ? sizeof(facts->address.v4) : sizeof(facts->address.v6);
	return !getsockopt(socket, SOL_SOCKET, SO_PEERNAME, &facts->address, &length);
}

static bool has_own_address(int socket, struct socket_facts *facts)
{
	socklen_t length = sizeof(facts->address);
	return !getsockname(socket, &facts->address.any, &length) &&
	       (facts->family == AF_UNIX ? length > sizeof(sa_family_t) : facts->address.v4.sin_port);
}

static void remember(struct socket_cache *cache, uint64_t inode, const struct text *name)
{
	if (cache->sockets.count >= MOST_KNOWN_SOCKETS)
		socket_cache_release(cache);
	const char *kept = name->failed ? NULL : strings_intern(&cache->names, name->items, name->count);
	struct known_socket *known = kept ? SET_ADD(&cache->sockets, inode) : NULL;
	if (known)
		known->name = kept;
}

static void socket_object(struct socket_cache *cache, struct foreign_descriptor descriptor, uint64_t inode,
			  struct found_object *out)
{
	const struct known_socket *known = SET_FIND(&cache->sockets, inode);
	found_object_set(out, OBJECT_SOCKET, 0);
	text_put(&out->name, known ? known->name : "socket");
	if (known || !shares_network_groups(descriptor.pid))
		return;
	AUTO_CLOSE int process = (int)syscall(SYS_pidfd_open, descriptor.pid, 0);
	AUTO_CLOSE int socket = process < 0 ? -1 : (int)syscall(SYS_pidfd_getfd, process, descriptor.number, 0);
	struct stat status;
	if (socket < 0 || fstat(socket, &status) || status.st_ino != inode)
		return;
	struct socket_facts facts = { socket_option(socket, SO_DOMAIN), socket_option(socket, SO_PROTOCOL) };
	if (has_peer(socket, &facts))
		facts.role = SOCKET_PEER;
	else if (has_own_address(socket, &facts))
		facts.role = socket_option(socket, SO_ACCEPTCONN) ? SOCKET_LISTENS : SOCKET_BOUND;
	name_socket(&facts, out);
	// A datagram socket can be given another peer, and so can one that is still connecting.
	bool is_connected = !getpeername(socket, &facts.address.any, &(socklen_t){ sizeof(facts.address) });
	if (facts.role == SOCKET_LISTENS || (is_connected && socket_option(socket, SO_TYPE) != SOCK_DGRAM))
		remember(cache, inode, &out->name);
}

/// The inode of a link such as pipe:[123], or 0.
static uint64_t inode_after(const char *prefix, const char *link)
{
	return starts_with(link, prefix) ? strtoull(link + strlen(prefix), NULL, 10) : 0;
}

static bool read_link(const char *path, char *link, size_t size)
{
	ssize_t length = readlink(path, link, size - 1);
	link[MAX(length, 0)] = '\0';
	return length > 0;
}

/// It does not ask the file system, which may be the very thing that hangs.
static bool has_inode(const char *path, uint64_t inode)
{
	struct statx status;
	return !statx(AT_FDCWD, path, AT_STATX_DONT_SYNC, STATX_INO, &status) && status.stx_ino == inode;
}

void descriptor_object(struct socket_cache *cache, struct foreign_descriptor descriptor, struct found_object *out)
{
	char path[PATH_BYTES], link[PATH_MAX];
	snprintf(path, sizeof(path), "/proc/%d/task/%d/fd/%d", descriptor.pid, descriptor.tid, descriptor.number);
	found_object_set(out, OBJECT_UNKNOWN, 0);
	if (!read_link(path, link, sizeof(link)) || (descriptor.inode && !has_inode(path, descriptor.inode)))
		return;
	uint64_t inode;
	if ((inode = inode_after("socket:[", link))) {
		socket_object(cache, descriptor, inode, out);
	} else if ((inode = inode_after("pipe:[", link))) {
		found_object_set(out, OBJECT_PIPE, inode);
	} else if (*link == '/') {
		found_object_set(out, OBJECT_FILE, 0);
		text_put(&out->name, link);
	} else if (starts_with(link, "anon_inode:")) {
		name_pathless_file(link + strlen("anon_inode:"), out);
	}
}

uint64_t output_pipe_of(pid_t pid)
{
	char path[PATH_BYTES], link[PATH_BYTES];
	snprintf(path, sizeof(path), "/proc/%d/fd/%d", pid, STDOUT_FILENO);
	return read_link(path, link, sizeof(link)) ? inode_after("pipe:[", link) : 0;
}

int epoll_members(struct foreign_descriptor set, struct foreign_descriptor *members, int most)
{
	char path[PATH_BYTES], lines[1024];
	snprintf(path, sizeof(path), "/proc/%d/task/%d/fdinfo/%d", set.pid, set.tid, set.number);
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t length = fd < 0 ? -1 : read(fd, lines, sizeof(lines) - 1);
	if (length < 0)
		return -1;
	lines[length] = '\0';
	int count = 0;
	// Each is a line: tfd: NUMBER events: ... ino:HEX ...
	for (char *at = lines; count < most && (at = strstr(at, "\ntfd:")); count++) {
		members[count] =
			(struct foreign_descriptor){ set.pid, set.tid, (int)strtol(at + strlen("\ntfd:"), &at, 10) };
		if (!(at = strstr(at, " ino:")))
			return -1;
		members[count].inode = strtoull(at + strlen(" ino:"), &at, 16);
	}
	return count;
}
