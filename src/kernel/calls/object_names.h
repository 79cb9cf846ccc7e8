// The words for what a thread waits on. They are the same whether /proc or BPF told of it.
#pragma once

#include "kernel/calls/shapes.h"
#include "perfdata/wait_causes.h"

#include <netinet/in.h>
#include <sys/un.h>

struct socket_facts {
	int family, protocol;
	enum socket_role role;
	union {
		struct sockaddr any;
		struct sockaddr_in v4;
		struct sockaddr_in6 v6;
		struct sockaddr_un local;
	} address;
};

/// An object with room for its name. A zeroed one is unknown.
struct found_object {
	enum object_kind kind;
	uint64_t number;
	struct text name;
};

/// Makes it one of this kind, with an empty name.
static inline void found_object_set(struct found_object *object, enum object_kind kind, uint64_t number)
{
	object->kind = kind;
	object->number = number;
	object->name.count = 0;
}

/// Its name lasts until the next change.
static inline struct wait_object found_object_view(struct found_object *object)
{
	return (struct wait_object){ object->kind, object->number, text_string(&object->name) };
}

void name_socket(const struct socket_facts *socket, struct found_object *out);

/// For a file that has no path, given the kernel's word for it, such as [eventfd].
void name_pathless_file(const char *word, struct found_object *out);

/// As it is listed beside others.
void text_descriptor_object(struct text *out, const struct wait_object *part);

void name_call(uint64_t call, struct found_object *out);

/// For a call that waits on COUNT descriptors. PARTS has their objects, unless there are too many to name.
void name_descriptors(uint64_t call, struct found_object *parts, size_t count, struct found_object *out);

/// For a wait on the epoll set with this descriptor, which holds too many to name.
void name_epoll_set(int descriptor, struct found_object *out);
