#include "event/json_file.h"

#include "base/file.h"
#include "base/words.h"

#include <ctype.h>

enum {
	/// Several times those of the largest published table. json-c takes some 100 bytes a value and 800 an object.
	MOST_JSON_BYTES = 32 << 20,
	MOST_JSON_COMMAS = 1 << 20,
	MOST_JSON_OBJECTS = 1 << 17,
};

#define CURE "Fetch the maker's file again."

static size_t count_of(const char *text, size_t size, char sign)
{
	size_t count = 0;
	for (size_t at = 0; at < size; at++)
		count += text[at] == sign;
	return count;
}

struct stint_error *json_read_file(const char *path, struct json_object **root)
{
	SCOPED(text) contents = { 0 };
	TRY(file_read_all(path, MOST_JSON_BYTES, &contents));
	const char *text = text_string(&contents);
	size_t mark = byte_order_mark_length(text, contents.count), size = contents.count - mark;
	text += mark;
	if (count_of(text, size, ',') > MOST_JSON_COMMAS ||
	    count_of(text, size, '{') + count_of(text, size, '[') > MOST_JSON_OBJECTS)
		return error_cure(error_new(STINT_ERROR_LIMIT, "%s has too many values to be a CPU's table", path),
				  CURE);
	struct json_tokener *reader = json_tokener_new();
	TRY_ALLOC(reader);
	OWNED(json_object) read = json_tokener_parse_ex(reader, text, (int)size + 1);
	enum json_tokener_error problem = json_tokener_get_error(reader);
	size_t end = MIN(json_tokener_get_parse_end(reader), size);
	json_tokener_free(reader);
	if (problem != json_tokener_success || end < size)
		return error_cure(error_new(STINT_ERROR_DAMAGED, "%s:%zu: this is not JSON: %s", path,
					    count_of(text, end, '\n') + 1,
					    end == size ? "it ends too early"
					    : problem	? json_tokener_error_desc(problem)
							: "something follows its end"),
				  CURE);
	*root = TAKE(read);
	return NULL;
}

struct json_object *json_member_of(const struct json_object *object, const char *key, enum json_type type)
{
	struct json_object *member;
	return json_object_object_get_ex(object, key, &member) && json_object_is_type(member, type) ? member : NULL;
}

const char *json_string_of(const struct json_object *object, const char *key)
{
	return json_object_get_string(json_member_of(object, key, json_type_string));
}

bool json_number_of(const struct json_object *object, const char *key, uint64_t *number)
{
	const char *text = json_object_get_string(json_object_object_get(object, key)) ?: "0";
	char *end;
	text += strspn(text, " ");
	*number = strtoull(text, &end, strncasecmp(text, "0x", 2) ? 10 : 16);
	return isdigit((unsigned char)*text) && strchr(", ", *end);
}

const char *json_string_at(const struct json_object *array, size_t index)
{
	struct json_object *item = array ? json_object_array_get_idx(array, index) : NULL;
	return json_object_is_type(item, json_type_string) ? json_object_get_string(item) : "";
}
