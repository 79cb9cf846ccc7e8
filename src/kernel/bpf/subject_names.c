#include "kernel/bpf/subject_names.h"

#include "kernel/calls/blocked_call.h"
#include "kernel/calls/calls.h"

#include <linux/bpf.h>
#include <sys/syscall.h>

enum {
	MOST_KNOWN = 1 << 16
};

static void forget_known(struct subject_namer *namer)
{
	SET_RELEASE(&namer->known);
	strings_release(&namer->names);
}

void subject_namer_release(struct subject_namer *namer)
{
	forget_known(namer);
	text_release(&namer->found.name);
	for (size_t i = 0; i < COUNT_OF(namer->parts); i++)
		text_release(&namer->parts[i].name);
}

static bool map_request(enum bpf_cmd command, int map, const void *key, void *value)
{
	union bpf_attr request;
	memset(&request, 0, sizeof(request));
	request.map_fd = map;
	request.key = (uintptr_t)key;
	request.value = (uintptr_t)value;
	return !syscall(SYS_bpf, command, &request, sizeof(request));
}

bool give_call_shapes(int map)
{
	struct call_shapes shapes;
	for (size_t i = 0; i < COUNT_OF(shapes.of); i++)
		shapes.of[i] = call_shape(i);
	return map_request(BPF_MAP_UPDATE_ELEM, map, &(uint32_t){ 0 }, &shapes);
}

static void name_path(const struct description *description, struct found_object *out)
{
	const char *text = description->text;
	found_object_set(out, OBJECT_FILE, 0);
	text_put(&out->name, !description->is_whole ? "..." : description->length ? "" : "/");
	for (const char *end = text + description->length; end > text;) {
		const char *before = memrchr(text, '\0', end - 1 - text);
		end = before ? before + 1 : text;
		text_format(&out->name, "/%s", end);
	}
	text_put(&out->name, description->is_deleted ? " (deleted)" : "");
}

static void name_described_socket(const struct description *description, struct found_object *out)
{
	struct socket_facts facts = { description->family, description->protocol, description->role };
	if (facts.family == AF_UNIX) {
		memcpy(facts.address.local.sun_path, description->text,
		       MIN(description->length, sizeof(facts.address.local.sun_path)));
	} else if (facts.family == AF_INET) {
		facts.address.v4.sin_port = description->port;
		memcpy(&facts.address.v4.sin_addr, description->text, sizeof(struct in_addr));
	} else {
		facts.address.v6.sin6_port = description->port;
		memcpy(&facts.address.v6.sin6_addr, description->text, sizeof(struct in6_addr));
	}
	name_socket(&facts, out);
}

void name_description(const struct description *description, struct found_object *out)
{
	found_object_set(out, OBJECT_UNKNOWN, 0);
	if (description->kind == DESCRIBES_PATH)
		name_path(description, out);
	else if (description->kind == DESCRIBES_PATHLESS)
		name_pathless_file(description->text, out);
	else if (description->kind == DESCRIBES_PIPE)
		found_object_set(out, OBJECT_PIPE, description->words[0]);
	else if (description->kind == DESCRIBES_SOCKET)
		name_described_socket(description, out);
}

static struct wait_object described_object(struct subject_namer *namer, const struct call_subject *subject)
{
	// The name of a list has that of its call.
	uint64_t key = subject->word + subject->call;
	const struct known_description *found = SET_FIND(&namer->known, key);
	if (found)
		return found->object;
	struct description description, part;
	if (!map_request(BPF_MAP_LOOKUP_ELEM, namer->descriptions_fd, &subject->word, &description))
		return found_object_view(&namer->found);
	bool is_list = description.kind == DESCRIBES_LIST;
	if (!is_list)
		name_description(&description, namer->parts);
	for (size_t i = 0; is_list && i < description.length; i++)
		if (map_request(BPF_MAP_LOOKUP_ELEM, namer->descriptions_fd, &description.words[i], &part))
			name_description(&part, &namer->parts[i]);
		else
			found_object_set(&namer->parts[i], OBJECT_UNKNOWN, 0);
	name_descriptors(subject->call, namer->parts, is_list ? description.length : 1, &namer->found);

	if (namer->known.count >= MOST_KNOWN)
		forget_known(namer);
	struct wait_object object = found_object_view(&namer->found);
	const char *kept = strings_intern(&namer->names, object.name, strlen(object.name));
	struct known_description *known = kept ? SET_ADD(&namer->known, key) : NULL;
	if (known)
		known->object = (struct wait_object){ object.kind, object.number, kept };
	return object;
}

struct wait_object subject_object(struct subject_namer *namer, const struct call_subject *subject, pid_t pid,
				  pid_t waker)
{
	pid_t joined = (pid_t)subject->joined;
	switch (subject->kind) {
	case SUBJECT_PAGE_FAULT:
		return (struct wait_object){ OBJECT_PAGE_FAULT, 0, "" };
	case SUBJECT_TIMER:
		return (struct wait_object){ OBJECT_TIMER, 0, "" };
	case SUBJECT_PIPE:
		return (struct wait_object){ OBJECT_PIPE, subject->word, "" };
	case SUBJECT_CHILD:
		return (struct wait_object){ OBJECT_CHILD, subject->word, "" };
	case SUBJECT_FUTEX:
		if (joined && (joined == waker || has_thread(pid, joined)))
			return (struct wait_object){ OBJECT_CHILD, joined, "" };
		return (struct wait_object){ OBJECT_LOCK, subject->word, "" };
	case SUBJECT_EPOLL_SET:
		name_epoll_set((int)subject->word, &namer->found);
		return found_object_view(&namer->found);
	case SUBJECT_MANY:
		name_descriptors(subject->call, NULL, MOST_NAMED_DESCRIPTORS + 1, &namer->found);
		return found_object_view(&namer->found);
	case SUBJECT_CALL:
	case SUBJECT_DESCRIBED:
		name_call(subject->call, &namer->found);
		return subject->kind == SUBJECT_CALL ? found_object_view(&namer->found)
						     : described_object(namer, subject);
	default:
		return (struct wait_object){ .name = "" };
	}
}
