// The recorder on a thread of its own, writing into a pipe. So `top` and `trace` read live rings as any recording.
#pragma once

#include "base/descriptor_path.h"
#include "binary/binary.h"
#include "cli/flags/record_flags.h"
#include "record/recorder.h"

#include <pthread.h>
#include <stdatomic.h>

/// A zeroed one has not started. It must not move after that.
struct top_recorder {
	/// For the stream to open, and to poll.
	struct descriptor_path path;
	int read_end;
	/// Finds deleted files, and those in containers, until the recorder is released.
	struct binary_search held;
	/// Whole once it has been joined.
	struct record_summary summary;

	/// Private.
	struct record_flags *flags;
	struct recorder_host host;
	const struct measurement_host *listener;
	struct descriptor_path write_path;
	int write_end, saved_streams[3];
	pthread_t thread;
	bool has_thread, has_pipe, has_just_asked;
	atomic_bool must_stop;
	struct stint_error *error;
};

/// With MUTE, the command gets /dev/null in place of the terminal. So do we, until top_recorder_unmute(), which may be
/// called once the stream's header has been read. Unless LISTENER is NULL, the recorder heeds its requests too.
MUST_USE struct stint_error *top_recorder_start(struct top_recorder *recorder, struct record_flags *flags, bool mute,
						const struct measurement_host *listener);
void top_recorder_unmute(struct top_recorder *recorder);

/// Stops it, waits for it, and gives its error. The stream must have ended or been freed.
MUST_USE struct stint_error *top_recorder_join(struct top_recorder *recorder);

void top_recorder_release(struct top_recorder *recorder);
