#include "record/instruments/heap/heap_lanes.h"

#include "base/file.h"
#include "record/instruments/heap/preload_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <sys/random.h>

static struct stint_error *share_memory(struct heap_lanes *lanes)
{
	struct stat namespace;
	uint64_t token;
	void *memory = MAP_FAILED;
	lanes->fd = memfd_create("stint-heap", MFD_CLOEXEC | MFD_ALLOW_SEALING);
	if (lanes->fd < 0 || ftruncate(lanes->fd, sizeof(struct channel)) ||
	    fcntl(lanes->fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW) || stat("/proc/self/ns/pid", &namespace) ||
	    getentropy(&token, sizeof(token)) ||
	    (memory = mmap(NULL, sizeof(struct channel), PROT_READ | PROT_WRITE, MAP_SHARED, lanes->fd, 0)) ==
		    MAP_FAILED)
		return error_system(errno, "cannot share memory with the command");
	lanes->channel = memory;
	lanes->channel->token = token;
	lanes->channel->pid_namespace = namespace.st_ino;
	lanes->channel->pulse = 1;
	return NULL;
}

struct stint_error *heap_lanes_new(struct environment *environment, struct heap_lanes **out)
{
	OWNED(heap_lanes) lanes = calloc(1, sizeof(*lanes));
	TRY_ALLOC(lanes);
	TRY(share_memory(lanes));
	SCOPED(text) path = { 0 };
	TRY(store_preload(&path));
	TRY(environment_prepend(environment, "LD_PRELOAD", text_string(&path), ':'));
	// By a path, since programs close the descriptors that they do not know.
	path.count = 0;
	text_format(&path, "%" PRIx64 "/proc/%d/fd/%d", lanes->channel->token, getpid(), lanes->fd);
	TRY(environment_set(environment, CHANNEL_VARIABLE, text_string(&path)));
	// Or a program with AddressSanitizer would refuse to start.
	TRY(environment_prepend(environment, "ASAN_OPTIONS", "verify_asan_link_order=0", ':'));
	*out = TAKE(lanes);
	return NULL;
}

void heap_lanes_free(struct heap_lanes *lanes)
{
	if (lanes->channel) {
		lanes->channel->is_closed = true;
		munmap(lanes->channel, sizeof(struct channel));
	}
	auto_close(&lanes->fd);
	free(lanes);
}

void heap_lanes_cut(struct heap_lanes *lanes)
{
	lanes->channel->pulse++;
	lanes->cut = lanes->channel->next_number;
}

bool read_message(const uint8_t *bytes, size_t room, struct heap_arrival *out)
{
	*out = (struct heap_arrival){ 0 };
	struct heap_message *message = &out->message;
	memcpy(message, bytes, MIN(room, sizeof(*message)));
	size_t least = message->kind == MESSAGE_PADDING
			       ? sizeof(uint64_t)
			       : sizeof(*message) + has_stack(message) * sizeof(struct message_stack);
	if (message->size < least || message->size > room || message->size % sizeof(uint64_t))
		return false;
	out->stack = has_stack(message) ? (const struct message_stack *)(bytes + sizeof(*message)) : NULL;
	out->python = message->kind == MESSAGE_PYTHON ? bytes + sizeof(*message) : NULL;
	out->copied = MIN(message->size - least, MOST_COPIED_BYTES);
	return true;
}

struct stint_error *heap_lanes_read(struct heap_lanes *lanes, struct arrivals *arrivals)
{
	for (size_t i = 0; i < LANES; i++) {
		uint64_t head = lanes->channel->lanes[i].head & ~7ULL, *at = &lanes->positions[i];
		for (struct heap_arrival arrival; *at != head; *at += arrival.message.size) {
			size_t offset = *at % LANE_BYTES;
			if (head - *at > LANE_BYTES || !read_message(&lanes->channel->data[i][offset],
								     MIN(head - *at, LANE_BYTES - offset), &arrival)) {
				lanes->damaged++;
				*at = head;
				break;
			}
			if (arrival.message.kind == MESSAGE_PADDING)
				continue;
			if (arrival.message.number >= lanes->cut)
				break;
			TRY_ALLOC(VECTOR_PUSH(arrivals, arrival));
		}
	}
	return NULL;
}

void heap_lanes_make_room(struct heap_lanes *lanes)
{
	for (size_t i = 0; i < LANES; i++)
		if (lanes->channel->lanes[i].tail != lanes->positions[i])
			lanes->channel->lanes[i].tail = lanes->positions[i];
}

void heap_lanes_see_exit(struct heap_lanes *lanes, int32_t tid)
{
	for (size_t i = 0; i < LANES; i++)
		if (lanes->channel->lanes[i].writer == tid)
			lanes->channel->lanes[i].writer = 0;
}
