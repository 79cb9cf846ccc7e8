// Makes a recording, from opening the events to the last byte of the file.
#pragma once

#include "event/event.h"
#include "kernel/counters.h"
#include "machine/stack_ends.h"
#include "perfdata/writer.h"
#include "record/mapped_files.h"
#include "record/options.h"

struct cache_hold;

struct recorder_host {
	struct measurement_host common;
	/// Unless NULL, it is given the counters once the recording has begun, to switch them from any thread, and then
	/// NULL before they are closed.
	void (*lend_counters)(void *context, struct counters *counters);
	/// The host will read the recording by the summary's path. So that may be another than was asked for, if
	/// another run has that one, and stays claimed until the summary is released.
	bool reads_back;
	/// The host will fill in the section of perfdata/names_feature.h.
	bool adds_names;
	/// Unless NULL, it is made firm once the recording has begun. A run that cannot begin leaves no folder behind.
	struct cache_hold *hold;
};

struct counted_total {
	const struct event *event;
	uint64_t value;
};

struct record_summary {
	/// Of the last file.
	struct text path;
	/// Holds the claim, for a host that reads back.
	struct writer *finished;
	size_t files;
	uint64_t bytes, samples, lost, throttles;
	/// Some kernels count samples as lost although every ring had room for them. Then this is false.
	bool overflowed;
	/// The rings held switches too, so `lost` is not of samples alone.
	bool has_switches;
	/// Rings that overwrite take nothing while they are dumped.
	bool paused;
	/// Of what came from the rings.
	uint64_t bytes_before_compression, bytes_after_compression;
	/// Of the stacks that were unwound while recording.
	struct stack_ends stacks;
	/// Of the events that took no samples of their own.
	VECTOR(struct counted_total) totals;
	/// The workload's, if it ended by itself. Otherwise 0.
	int wait_status;
	/// Only if the recording is live: set before its first byte, so that its reader can open the files that are
	/// held.
	struct mapped_files *_Atomic mapped;
};

void record_summary_release(struct record_summary *summary);

/// Records until the workload or the target ends, a limit is reached, or the host asks. A workload that still runs then
/// gets SIGTERM. EVENTS may be empty, and is changed to what was opened. SUMMARY starts zeroed.
MUST_USE struct stint_error *record(struct event_list *events, const struct record_options *options,
				    const struct recorder_host *host, struct record_summary *summary);
