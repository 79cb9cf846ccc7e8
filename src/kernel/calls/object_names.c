#include "kernel/calls/object_names.h"

#include "kernel/calls/calls.h"

#include <arpa/inet.h>
#include <inttypes.h>

static void text_protocol(struct text *out, const struct socket_facts *socket)
{
	bool is_internet = socket->family == AF_INET || socket->family == AF_INET6;
	if (is_internet && (socket->protocol == IPPROTO_TCP || socket->protocol == IPPROTO_MPTCP))
		text_put(out, "TCP");
	else if (is_internet && socket->protocol == IPPROTO_UDP)
		text_put(out, "UDP");
	else if (is_internet)
		text_format(out, "IP protocol %d", socket->protocol);
	else if (socket->family == AF_UNIX || socket->family == AF_NETLINK)
		text_put(out, socket->family == AF_UNIX ? "unix" : "netlink");
	else
		text_format(out, "family %d", socket->family);
}

static void text_address(struct text *out, const struct socket_facts *socket)
{
	char host[INET6_ADDRSTRLEN];
	const struct in6_addr *v6 = &socket->address.v6.sin6_addr;
	const char *path = socket->address.local.sun_path;
	const int most = sizeof(socket->address.local.sun_path);
	// The port has the same place in both versions.
	unsigned port = ntohs(socket->address.v4.sin_port);
	if (socket->family == AF_UNIX && *path)
		text_format(out, "%.*s", most, path);
	else if (socket->family == AF_UNIX)
		text_format(out, "@%.*s", most - 1, path + 1);
	else if (socket->family == AF_INET)
		text_format(out, "%s:%u", inet_ntop(AF_INET, &socket->address.v4.sin_addr, host, sizeof(host)), port);
	else if (IN6_IS_ADDR_V4MAPPED(v6))
		text_format(out, "%s:%u", inet_ntop(AF_INET, &v6->s6_addr32[3], host, sizeof(host)), port);
	else
		text_format(out, "[%s]:%u", inet_ntop(AF_INET6, v6, host, sizeof(host)), port);
}

void name_socket(const struct socket_facts *socket, struct found_object *out)
{
	found_object_set(out, OBJECT_SOCKET, 0);
	text_protocol(&out->name, socket);
	if (socket->role == SOCKET_UNNAMED ||
	    (socket->family != AF_UNIX && socket->family != AF_INET && socket->family != AF_INET6)) {
		text_put(&out->name, " socket");
		return;
	}
	text_put(&out->name, socket->role == SOCKET_PEER      ? " "
			     : socket->role == SOCKET_LISTENS ? " listening on "
							      : " at ");
	text_address(&out->name, socket);
}

void name_pathless_file(const char *word, struct found_object *out)
{
	word += *word == '[';
	found_object_set(out, strcmp(word, "timerfd]") ? OBJECT_CALL : OBJECT_TIMER, 0);
	if (out->kind == OBJECT_CALL)
		text_bytes(&out->name, word, strcspn(word, "]"));
}

void name_call(uint64_t call, struct found_object *out)
{
	found_object_set(out, OBJECT_CALL, 0);
	text_call_name(&out->name, call);
}

static int compare_parts(const void *a, const void *b)
{
	const struct wait_object *first = a, *second = b;
	return COMPARE(first->kind, second->kind) ?: strcmp(first->name, second->name) ?: COMPARE(first->number, second->number);
}

void text_descriptor_object(struct text *out, const struct wait_object *part)
{
	if (part->kind == OBJECT_PIPE)
		text_format(out, "pipe:[%" PRIu64 "]", part->number);
	else
		text_put(out, part->kind == OBJECT_TIMER ? "timer" : part->kind ? part->name : "?");
}

void name_descriptors(uint64_t call, struct found_object *parts, size_t count, struct found_object *out)
{
	if (count == 1 && parts->kind) {
		found_object_set(out, parts->kind, parts->number);
		text_bytes(&out->name, parts->name.items, parts->name.count);
		return;
	}
	name_call(call, out);
	if (count > MOST_NAMED_DESCRIPTORS)
		text_put(&out->name, ": many descriptors");
	if (count < 2 || count > MOST_NAMED_DESCRIPTORS)
		return;
	struct wait_object sorted[MOST_NAMED_DESCRIPTORS];
	for (size_t i = 0; i < count; i++)
		sorted[i] = found_object_view(&parts[i]);
	qsort(sorted, count, sizeof(*sorted), compare_parts);
	for (size_t i = 0; i < count; i++) {
		text_put(&out->name, i ? ", " : ": ");
		text_descriptor_object(&out->name, &sorted[i]);
	}
}

void name_epoll_set(int descriptor, struct found_object *out)
{
	found_object_set(out, OBJECT_CALL, 0);
	text_format(&out->name, "epoll set %d", descriptor);
}
