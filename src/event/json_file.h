// Reading a maker's JSON, through json-c. A member that is missing or of another type reads as NULL or as empty.
#pragma once

#include "base/error.h"

#include <json-c/json.h>

static inline void json_object_free(struct json_object *object)
{
	json_object_put(object);
}
DEFINE_OWNED(json_object)

/// A file that is damaged, or too large to be a table, is an error.
MUST_USE struct stint_error *json_read_file(const char *path, struct json_object **root);

/// OBJECT may be NULL, or no object.
struct json_object *json_member_of(const struct json_object *object, const char *key, enum json_type type);
const char *json_string_of(const struct json_object *object, const char *key);

/// The makers write numbers in strings, and some as lists like "0x2A, 0x2B", whose first this gives. 0 if it is
/// missing, and false if it is no number.
bool json_number_of(const struct json_object *object, const char *key, uint64_t *number);

/// 0 for NULL.
static inline size_t json_length(const struct json_object *array)
{
	return array ? json_object_array_length(array) : 0;
}

/// The text of an array's item, or "".
const char *json_string_at(const struct json_object *array, size_t index);
