#include "rewrite/names.h"

#include "perfdata/names_feature.h"
#include "rewrite/hits.h"

enum {
	MOST_WARNINGS = 10
};

struct stint_error *names_gather(struct stream *stream, const struct notes *notes, struct text *section)
{
	SCOPED(hit_binaries) hits = { .without_source = true, .with_places = true };
	TRY(hit_binaries_find(stream, &hits));
	size_t missing = 0;
	FOR_EACH(hit, &hits) {
		struct binary_trouble trouble = binary_trouble(hit->key);
		if (hit->ran && trouble.cause && binary_lacks_all_names(hit->key))
			note(notes, ++missing > MOST_WARNINGS ? NOTE_DETAIL : NOTE_WARNING,
			     "%s gives no names: %s.%s%s", binary_identity(hit->key)->path, trouble.cause,
			     trouble.cure ? " " : "", trouble.cure ?: "");
	}
	return carried_write(hits.places.items, hits.places.count, section);
}

struct stint_error *names_add_in_place(const char *path, const struct binary_search *search, const struct notes *notes)
{
	// The recorder has told of losses, and any reader will again.
	static const struct notes silence;
	struct stream_options options = { path, for_carrying(*search), .notes = &silence };
	OWNED(stream) stream = NULL;
	TRY(stream_open(&options, &stream));
	// An event's own terms may have asked for them. Carried rows have no expressions, so they must never unwind.
	if (recording_samples_have(stream_recording(stream), PERF_SAMPLE_STACK_USER))
		return error_new(STINT_ERROR_UNSUPPORTED, "it holds copies of stacks");
	SCOPED(text) section = { 0 };
	TRY(names_gather(stream, notes, &section));
	return names_feature_fill(stream_recording(stream), section.items, section.count);
}
