// What the recorder finds of a mapped file whose build id the kernel did not give, and the stamp that tells of it.
//
// A stamp has the file's size and time of change, or says that it had been replaced, or that it is not ELF.
#pragma once

#include "base/text.h"
#include "binary/find/kept.h"
#include "record/mapped_file.h"

struct recording_clock {
	/// The attr whose clock the records' times are of.
	const struct perf_event_attr *tracker;
	/// The time of day at which the recording began.
	uint64_t started_ns;
};

/// Start with an `image_fd` of -1.
struct found_file {
	/// As a stamp has them.
	uint64_t size, modified_ns;
	/// It is the program that was mapped. Only then do the rest count.
	bool is_reached;
	struct kept_name kept_name;
	struct stat status;
	/// Its image, if no way leads to it. Otherwise -1.
	int image_fd;
};

static inline void found_file_release(struct found_file *found)
{
	auto_close(&found->image_fd);
}

/// Fills in the mapping's build id too, if the file has one. TIME is 0 if it was mapped before the recording.
void find_file_without_id(const struct recording_clock *clock, struct mmap_record *mapping, uint64_t time,
			  struct found_file *found);

void encode_file_stamp(const char *path, uint64_t time, const struct found_file *found, struct text *out);
