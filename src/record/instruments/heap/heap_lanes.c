#include "record/instruments/heap/heap_lanes.h"

#include "base/file.h"
#include "base/hash.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/statvfs.h>

static const uint8_t preload[] = {
#if defined(__x86_64__) || defined(__aarch64__)
#include "record/instruments/heap/preload/heap_preload_object.h"
#endif
};

/// LD_PRELOAD is split at spaces and colons, and a file on a noexec mount cannot be loaded.
static const char *choose_parent(void)
{
	const char *const folders[] = { getenv("TMPDIR"), "/var/tmp", "/tmp", getenv("HOME") };
	for (size_t i = 0; i < COUNT_OF(folders); i++) {
		struct statvfs mount;
		if (folders[i] && *folders[i] == '/' && !strpbrk(folders[i], " :$") && !access(folders[i], W_OK) &&
		    !statvfs(folders[i], &mount) && !(mount.f_flag & ST_NOEXEC))
			return folders[i];
	}
	return NULL;
}

static bool is_stored(const char *path)
{
	struct stat status;
	return !stat(path, &status) && status.st_size == sizeof(preload);
}

/// The file stays, under a name that its contents give it: a process that outlives us still starts others with it.
static struct stint_error *store_preload(struct text *path)
{
	const char *cure = "Name a folder of your own, from which programs may be run, with TMPDIR.";
	const char *parent = choose_parent();
	if (!parent)
		return error_cure(error_new(STINT_ERROR_DENIED, "--heap found no place for its preload"), "%s", cure);
	text_format(path, "%s/stint-%u", parent, geteuid());
	// A service may start programs as another user.
	if (!mkdir(text_string(path), 0755))
		chmod(text_string(path), 0755);
	struct stat status;
	if (lstat(text_string(path), &status) || !S_ISDIR(status.st_mode) || status.st_uid != geteuid() ||
	    status.st_mode & (S_IWGRP | S_IWOTH))
		return error_cure(error_new(STINT_ERROR_DENIED, "%s is not a folder that only this user can write to",
					    text_string(path)),
				  "%s", cure);
	text_format(path, "/heap-%016" PRIx64 ".so", hash_bytes(preload, sizeof(preload)));
	if (is_stored(text_string(path)))
		return NULL;
	SCOPED(text) draft = { 0 };
	text_format(&draft, "%s.XXXXXX", text_string(path));
	TRY_ALLOC(!path->failed && !draft.failed);
	AUTO_CLOSE int fd = mkostemp((char *)text_string(&draft), O_CLOEXEC);
	if (fd < 0)
		return error_cure(error_system(errno, "cannot create %s", path->items), "%s", cure);
	struct stint_error *error = file_write(fd, preload, sizeof(preload), path->items);
	// Where another run was first, its file may be mapped already.
	if (!error && (fchmod(fd, 0644) ||
		       (link(draft.items, path->items) && !is_stored(path->items) && rename(draft.items, path->items))))
		error = error_system(errno, "cannot create %s", path->items);
	unlink(draft.items);
	return error;
}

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
