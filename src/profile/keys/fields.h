// The fields of tracepoints, as keys and as weights. Users name one as [EVENT.]FIELD, where EVENT is a tracepoint's
// name, a part of it, or %N for the Nth event. A choice goes by names, so it serves other recordings too.
#pragma once

#include "base/spelling.h"
#include "perfdata/trace/format.h"
#include "profile/keys/columns.h"

#define ALL_FIELDS_KEY "trace_fields"

enum {
	MOST_FIELD_KEYS = 180
};

struct trace_choice {
	/// Of the tracepoint. NULL for any that has the field.
	const char *system, *event;
	const char *name;
	/// Its value is shown as it is stored, not as the tracepoint prints it.
	bool raw;
};

/// NULL unless the event is a chosen one and has the field. FORMAT may be NULL.
const struct trace_field *chosen_field(const struct trace_choice *choice, const struct trace_format *format);

/// Reads [EVENT.]FIELD, which OUT then points into. Fails only for an EVENT that names none of the recording's, or
/// several.
MUST_USE struct stint_error *trace_choice_parse(const char *text, const struct recording *recording,
						struct trace_choice *out);

/// Fails, with the nearest names, unless an event of the recording has the field, and as a number if that is needed.
MUST_USE struct stint_error *trace_choice_check(const struct trace_choice *choice, const struct recording *recording,
						bool needs_number);

/// Offers the fields of the events that CHOICE allows, or of all if it is NULL, and lists the first ones in NAMES.
void offer_fields(const struct recording *recording, const struct trace_choice *choice, bool only_numbers,
		  struct spelling *near, struct text *names);

/// Makes and owns keys. Set the first two members and zero the rest. The keys outlive the recording.
struct field_keys {
	const struct recording *recording;
	/// Every field is raw.
	bool raw;
	struct columns made;
	struct arena arena;
};

/// Adds the keys that NAME stands for. FOUND stays false if it is no field's name.
MUST_USE struct stint_error *field_keys_add(struct field_keys *keys, const char *name, struct columns *columns,
					    bool *found);
void field_keys_release(struct field_keys *keys);
