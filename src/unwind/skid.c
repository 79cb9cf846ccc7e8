#include "unwind/skid.h"

#include "perfdata/runtime_frames.h"

#include <elf.h>

enum {
	MOST_CALLS_IN_SKID = 4
};

/// The registers were all of the later instant, so the frames are true. One of the first is the event's, or called it.
static bool graft_event(const struct code_scene *code, size_t leaf, struct addresses *chain)
{
	uint64_t event = code->setting->sample->ip, *frames = chain->items + leaf;
	size_t count = chain->count - leaf, most = MIN(count, MOST_CALLS_IN_SKID), caller = 0;
	while (caller < most && !share_function(code, frames[caller], event))
		caller++;
	if (caller++ == most) {
		uint64_t returned = 0;
		for (caller = 0; caller < most && !(returned = return_from_call_to(code, frames[caller], event));)
			caller++;
		if (!returned)
			return false;
		frames[caller] = returned - 1;
	}
	memmove(frames + 1, frames + caller, (count - caller) * sizeof(*frames));
	frames[0] = event;
	chain->count = leaf + 1 + count - caller;
	return true;
}

static bool is_borne_out(const struct code_scene *code, uint64_t callee, uint64_t caller)
{
	// These two are exact, and follow no call.
	const struct cfi_row *row = code_at(code, caller).row;
	if ((row && row->is_signal) || is_planted_return(code, caller, false))
		return true;
	enum call_link link = link_between(code, caller + 1, callee);
	if (link != LINK_POSSIBLE || !is_read_code(code, callee))
		return link != LINK_NONE;
	// A call through a pointer may lead anywhere. But it is another if the function made it, or if it entered
	// `main`.
	uint64_t entered = main_called_before(code, caller + 1, callee);
	return !share_function(code, caller, callee) &&
	       (!entered || share_function(code, entered, callee) || may_jump_away(code, entered));
}

/// How many frames are true, if the pc was the event's and the other registers were not. The first step depends on the
/// stack pointer and the first by frame pointer on that, while all others depend on the stack alone.
static size_t count_borne_out(const struct code_scene *code, const uint64_t *frames, size_t count)
{
	uint8_t pointer = code->machine == EM_X86_64 ? X86_64_FRAME_POINTER
			  : code->machine == EM_386  ? I386_FRAME_POINTER
						     : ARM64_FRAME_POINTER;
	for (size_t at = 0; at + 1 < count; at++) {
		const struct cfi_row *row = code_at(code, frames[at]).row;
		// A runtime checks the callers that it names.
		if ((row && row->is_signal) || is_runtime_frame(frames[at + 1]))
			break;
		bool by_pointer = !row || row->cfa.kind != CFI_IS_OFFSET || row->cfa.number == pointer;
		if ((!at || by_pointer) && !is_borne_out(code, frames[at], frames[at + 1]))
			return at + 1;
		if (by_pointer)
			break;
	}
	return count;
}

enum stack_end allow_for_skid(const struct code_scene *code, enum stack_end end, size_t leaf, struct addresses *chain)
{
	uint64_t event = code->setting->sample->ip, *frames = chain->items + leaf;
	size_t count = chain->count - leaf, kept = 1;
	if (frames[0] != event) {
		if (graft_event(code, leaf, chain))
			return end;
		frames[0] = event;
		end = code_at(code, event).kind == CODE_UNKNOWN ? STACK_FILE_MISSING : STACK_SKIDDED;
	} else if ((kept = count_borne_out(code, frames, count)) < count) {
		end = STACK_SKIDDED;
	} else if (count == 1 && (end == STACK_WHOLE || end == STACK_UNDESCRIBED)) {
		// The word that was taken for the return address was 0, or no address.
		const struct cfi_row *row = code_at(code, event).row;
		end = row && !row->is_root ? STACK_SKIDDED : end;
	}
	chain->count = leaf + kept;
	return end;
}
