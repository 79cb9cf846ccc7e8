#include "rewrite/repair.h"

#include "rewrite/copy.h"
#include "rewrite/distinct.h"

/// Any other RECORD_EVENT_TYPE is padding, or obsolete.
static bool is_stints_own(const uint8_t *record)
{
	// Each magic number is "stint" and three more letters, from its low byte up.
	const uint64_t stem = BIT(40) - 1;
	struct cursor body = record_body(record);
	return (cursor_u64(&body) & stem) == (FILE_STAMP_MAGIC & stem);
}

struct stint_error *repair(const char *input, bool any_owner, const char *output, const struct notes *notes,
			   struct repair_result *result)
{
	*result = (struct repair_result){ 0 };
	TRY(require_distinct_recording(input, output));
	SCOPED(copier) copier = { 0 };
	TRY(copier_open(&copier, (struct reader_options){ input, notes }, any_owner, output));
	if (writer_is_pipe(copier.writer))
		return error_cure(error_new(STINT_ERROR_USAGE, "repair cannot write to a pipe"), "Give -o a file.");
	TRY(copier_begin(&copier));
	for (;;) {
		struct record record;
		TRY(copier_next(&copier, &record));
		if (!record.bytes)
			break;
		if (!record_type_name(record.type) || record.type == RECORD_BPF_METADATA)
			result->dropped++;
		else if (record.type != RECORD_EVENT_TYPE || is_stints_own(record.bytes))
			TRY(copier_write(&copier, &record, record.bytes));
	}
	result->records = copier.records;
	result->samples = copier.samples;
	return copier_finish(&copier);
}
