// What another process's descriptors stand for at this moment.
//
// A socket is asked itself, through a copy of the descriptor. That costs the same with any number of sockets, and is
// right in any network namespace.
//
// The copy is not taken if that would move the socket to another net_cls group. A thread that closes and reuses a
// descriptor on which another is still blocked misleads us.
#pragma once

#include "base/words.h"
#include "kernel/calls/object_names.h"

/// Remembers the sockets whose names can no longer change. A zeroed one is empty.
struct socket_cache {
	SET(struct known_socket {
		/// Its inode.
		uint64_t key;
		const char *name;
	}) sockets;
	struct strings names;
};

void socket_cache_release(struct socket_cache *cache);

struct foreign_descriptor {
	pid_t pid, tid;
	int number;
	/// Unless 0, it is unknown if it stands for another file by now.
	uint64_t inode;
};

void descriptor_object(struct socket_cache *cache, struct foreign_descriptor descriptor, struct found_object *out);

/// The inode of the pipe that is a process's standard output, or 0.
uint64_t output_pipe_of(pid_t pid);

/// Lists up to MOST of the descriptors in an epoll set, and returns how many that is, or -1.
int epoll_members(struct foreign_descriptor set, struct foreign_descriptor *members, int most);
