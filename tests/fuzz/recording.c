// Any bytes, as a recording, through every reader: the dump, the header, report, script and repair.
#include "fuzz/input.h"
#include "profile/collect/collect.h"
#include "render/evlist.h"
#include "render/header_text.h"
#include "render/report/report.h"
#include "render/script/dump.h"
#include "render/script/script.h"
#include "rewrite/repair.h"
#include "stream/event_names.h"

#include <fcntl.h>

static const struct filter everything;

static struct stint_error *dump(const char *path, int sink)
{
	OWNED(reader) reader = NULL;
	TRY(reader_open_named(&(struct reader_options){ path }, &reader));
	SCOPED(text) out = { 0 };
	text_header(&out, reader_recording(reader), true);
	text_evlist(&out, reader_recording(reader), (struct evlist_style){ true, .trace_fields = true });
	SCOPED(census) census = { 0 };
	return write_dump(reader, &census, sink);
}

static struct stint_error *open_stream(const char *path, const struct view *view, struct stream **out)
{
	// No path in the input is to reach a real file.
	struct binary_search nowhere = { .symfs = "/proc/self/fdinfo", .kallsyms = "/proc/self/comm" };
	return stream_open(&(struct stream_options){ path, nowhere, 1, .view = view }, out);
}

static struct stint_error *report(const char *path, int sink, size_t variant)
{
	static const char *const keys[] = { "comm,dso,symbol", "tgid,cpu,time,symoff,cgroup,trace",
					    "mem,snoop,tlb,locked,blocked,weight,symbol_daddr,data_page_size",
					    "symbol_from,symbol_to,cycles,mispredict" };
	OWNED(stream) stream = NULL;
	TRY(open_stream(path, NULL, &stream));
	struct rows_request request = { .children = true,
					.grouping = GROUPING_RECORDED,
					.filter = &everything,
					.chains = true,
					.chain_order = variant % 2 };
	TRY(columns_parse(&request.order, "overhead_children,overhead", NULL));
	TRY(columns_parse(&request.order, keys[variant % COUNT_OF(keys)], NULL));
	if (recording_wait_event(stream_recording(stream)) != NO_EVENT) {
		TRY(columns_parse(&request.order, "waker_tid,on,wait_p99", NULL));
		stream_add_cause_frames(stream, NEEDS_WAKERS | NEEDS_OBJECTS, true);
	}
	struct collect_options options = { columns_details(&request.order), 200, .time_slot_ns = NS_PER_MS,
					   .columns = &request.order, .filter = &everything };
	SCOPED(profile) profile = { 0 };
	TRY(profile_collect(stream, &options, &profile));
	TRY(stream_note_missing(stream, MISSING_ANYTHING));
	SCOPED(rows) rows = { 0 };
	TRY(rows_build(&profile, stream_recording(stream), &request, &rows));
	struct report_style style = { request.order, .graph = { GRAPH_TREE + variant / 4 % 4, 0.5 },
				      .hierarchy = variant % 5 == 0 };
	return write_report(&rows, stream_recording(stream), stream_census(stream), &style, stream_workers(stream),
			    sink);
}

/// Asks for each field that some event has.
static struct stint_error *script(const char *path, const struct view *view, int sink)
{
	OWNED(stream) stream = NULL;
	TRY(open_stream(path, view, &stream));
	struct script_options options = { .most_frames = SIZE_MAX,
					  .other_records = ~BIT(PERF_RECORD_SAMPLE),
					  .filter = &everything };
	const struct recording *recording = stream_recording(stream);
	for (unsigned field = 1; field <= FIELD_CODE_PAGE_SIZE; field <<= 1) {
		struct field_choice more = options.fields;
		for (size_t i = 0; i < CLASS_END; i++)
			more.classes[i].added |= field;
		uint64_t fields;
		OWNED(stint_error) lacking = fields_for_event(&more, recording, recording->events.items, true, &fields);
		if (!lacking)
			options.fields = more;
	}
	return write_script(stream, &options, sink);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	char path[32], repaired[32];
	AUTO_CLOSE int fd = file_with(bytes, size, path);
	AUTO_CLOSE int output = file_with(bytes, 0, repaired);
	AUTO_CLOSE int sink = open("/dev/null", O_WRONLY | O_CLOEXEC);
	OWNED(stint_error) unreadable = dump(path, sink);
	if (unreadable)
		return 0;
	stint_error_free(report(path, sink, size));
	stint_error_free(script(path, NULL, sink));
	stint_error_free(script(path, &wall_view, sink));
	stint_error_free(script(path, &critical_view, sink));
	stint_error_free(repair(path, false, repaired, NULL, &(struct repair_result){ 0 }));
	return 0;
}
