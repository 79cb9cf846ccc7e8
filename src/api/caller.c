#include "api/caller.h"

#include <stdio.h>

enum {
	/// No struct of ours will be larger, so a size above this was never set.
	MOST_STRUCT_BYTES = 4096
};

#define CURE_BY_UPGRADE "Install the libstint that the program was built for. This one is " STINT_VERSION "."

const char *stint_version(void)
{
	return STINT_VERSION;
}

struct stint_error *take_sized(const void *theirs, size_t our_size, void *ours)
{
	memset(ours, 0, our_size);
	if (!theirs)
		return NULL;
	size_t size = *(const size_t *)theirs;
	if (!size || size % sizeof(size) || size > MOST_STRUCT_BYTES)
		return error_cure(error_new(STINT_ERROR_USAGE, "a struct cannot have the size %zu", size),
				  "Set its member `size` to its sizeof.");
	for (size_t at = our_size; at < size; at++)
		if (((const uint8_t *)theirs)[at])
			return error_cure(error_new(STINT_ERROR_UNSUPPORTED,
						    "a struct has a member at byte %zu that this libstint lacks", at),
					  CURE_BY_UPGRADE);
	memcpy(ours, theirs, MIN(size, our_size));
	return NULL;
}

struct stint_error *require_known_flags(unsigned flags, unsigned known)
{
	if (!(flags & ~known))
		return NULL;
	return error_cure(error_new(STINT_ERROR_UNSUPPORTED, "this libstint lacks the flags %#x", flags & ~known),
			  CURE_BY_UPGRADE);
}

static void relay_note(void *context, enum note_level level, const char *message)
{
	struct note_relay *relay = context;
	if (level == NOTE_DETAIL)
		return;
	pthread_mutex_lock(&relay->lock);
	relay->handler(relay->context, level >= NOTE_GAP ? STINT_NOTE_WARNING : STINT_NOTE_INFO, message);
	pthread_mutex_unlock(&relay->lock);
}

void note_relay_init(struct note_relay *relay, stint_note_handler *handler, void *context)
{
	*relay = (struct note_relay){
		{ .tell = handler ? relay_note : NULL, .context = relay }, handler, context, PTHREAD_MUTEX_INITIALIZER
	};
}

struct stint_error *own_target_init(struct own_target *target, unsigned flags)
{
	TRY(require_known_flags(flags, STINT_ALL_THREADS));
	bool all = flags & STINT_ALL_THREADS;
	snprintf(target->id, sizeof(target->id), "%d", all ? getpid() : gettid());
	target->options = (struct target_options){ .pids = all ? target->id : NULL,
						   .tids = all ? NULL : target->id,
						   .is_caller = true };
	return NULL;
}
