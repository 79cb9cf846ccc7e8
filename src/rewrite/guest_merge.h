// Brings the side-band records of guests into their host's recording. Their samples stay behind: the host's own
// samples in a guest's mode are what the records are to explain.
//
// A guest's events get new ids and exclude_host, and an ID_INDEX ties each id to its VCPU. Its records get a guest's
// mode, the host's time, and the CPU that the VCPU's thread last came to. They are held in memory, some 70 bytes for a
// switch. Its build ids go under the hypervisor's pid.
#pragma once

#include "rewrite/additions.h"
#include "rewrite/copy.h"
#include "rewrite/guest_request.h"

struct merged_guest {
	int32_t key;
	const char *path;
	/// On the host's clock: the time of its last record.
	uint64_t end;
	/// The host's samples in it, and those of them after that time.
	uint64_t samples, late_samples;
};

/// A zeroed one is empty. It must outlive the copier's begin.
struct guest_merge {
	SET(struct merged_guest) guests;
	/// Holds what the copier's new events point to.
	struct arena arena;
};

/// Reads the host's recording at PATH once more, and each guest's. Adds their events and build ids to the copier, and
/// their index and records to ADDITIONS.
MUST_USE struct stint_error *guest_merge_prepare(struct guest_merge *merge, const struct guest_request *requests,
						 size_t count, const char *path, struct copier *copier,
						 struct additions *additions);

/// Counts one of the host's samples.
void guest_merge_see_sample(struct guest_merge *merge, const struct recording *host, const struct record *sample);

/// Warns of samples that the guests' records cannot explain.
void guest_merge_note(const struct guest_merge *merge, const struct notes *notes);

void guest_merge_release(struct guest_merge *merge);
