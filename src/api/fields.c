#include "api/fields.h"

/// Room is made for all at once, so that no value moves after its field points to it.
static struct stint_error *make_room(struct field_list *list, const struct trace_format *format, struct cursor raw)
{
	size_t elements = 0, letters = 0;
	FOR_EACH(field, &format->fields) {
		struct cursor bytes = trace_bytes(field, raw);
		elements += field->kind == TRACE_ARRAY ? trace_element_count(field, raw) : 0;
		letters += field->kind == TRACE_STRING ? cursor_left(&bytes) + 1 : 0;
	}
	list->fields.count = list->elements.count = list->letters.count = 0;
	TRY_ALLOC(VECTOR_RESERVE(&list->fields, format->fields.count) &&
		  VECTOR_RESERVE(&list->elements, elements + 1) && VECTOR_RESERVE(&list->letters, letters + 1));
	return NULL;
}

static struct stint_field public_field(struct field_list *list, const struct trace_field *field, struct cursor raw)
{
	if (field->kind == TRACE_STRING) {
		struct cursor letters = trace_string(field, raw);
		char *string = list->letters.items + list->letters.count;
		*(char *)mempcpy(string, letters.at, cursor_left(&letters)) = '\0';
		list->letters.count += cursor_left(&letters) + 1;
		return (struct stint_field){ .name = field->name, .kind = STINT_FIELD_STRING, .string = string };
	}
	struct stint_field made = { .name = field->name, .flags = field->is_signed ? STINT_FIELD_SIGNED : 0 };
	if (trace_field_is_number(field)) {
		made.number = trace_number(field, raw);
		return made;
	}
	made.kind = STINT_FIELD_ARRAY;
	made.elements = list->elements.items + list->elements.count;
	made.element_count = trace_element_count(field, raw);
	for (size_t i = 0; i < made.element_count; i++)
		list->elements.items[list->elements.count++] = trace_element(field, raw, i);
	return made;
}

struct stint_error *field_list_read(struct field_list *list, const struct trace_format *format, struct cursor raw,
				    const struct stint_field **first)
{
	*first = NULL;
	if (!trace_format_describes(format, raw))
		return NULL;
	TRY(make_room(list, format, raw));
	const struct stint_field **link = first;
	FOR_EACH(field, &format->fields) {
		struct stint_field *added = &list->fields.items[list->fields.count++];
		*added = public_field(list, field, raw);
		*link = added;
		link = &added->next;
	}
	return NULL;
}

void field_list_release(struct field_list *list)
{
	VECTOR_RELEASE(&list->fields);
	VECTOR_RELEASE(&list->elements);
	VECTOR_RELEASE(&list->letters);
}
