// Turns what the BPF program told of a wait into its object.
#pragma once

#include "base/words.h"
#include "kernel/bpf/call_subject.h"
#include "kernel/calls/object_names.h"

/// Set `descriptions_fd`, and zero the rest.
struct subject_namer {
	int descriptions_fd;
	/// What the descriptions said that were read lately.
	SET(struct known_description {
		uint64_t key;
		struct wait_object object;
	}) known;
	struct strings names;
	struct found_object found, parts[MOST_NAMED_DESCRIPTORS];
};

void subject_namer_release(struct subject_namer *namer);

/// For any but a list.
void name_description(const struct description *description, struct found_object *out);

/// Tells the program which calls have which shapes. Leaves errno for the caller.
MUST_USE bool give_call_shapes(int map);

/// Its name lasts until the next call. WAKER is the thread that ended the wait, or 0.
struct wait_object subject_object(struct subject_namer *namer, const struct call_subject *subject, pid_t pid,
				  pid_t waker);
