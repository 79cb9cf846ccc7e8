// The letters after an event or a group.
#include "event/syntax.h"

static const char valid_letters[] = "ukhGHIpPSDWe";

bool modifiers_are_valid(const char *letters)
{
	return *letters && !letters[strspn(letters, valid_letters)];
}

/// Each letter of a kind lets one thing be counted; the first of its kind shuts the others out.
static void apply_letter(struct event *event, char letter)
{
	struct perf_event_attr *attr = &event->attr;
	if (strchr("ukh", letter) && !(event->given & GIVEN_PRIVILEGE)) {
		attr->exclude_user = attr->exclude_kernel = attr->exclude_hv = 1;
		event->given |= GIVEN_PRIVILEGE;
	}
	if (strchr("GH", letter) && !(event->given & GIVEN_GUEST)) {
		attr->exclude_guest = attr->exclude_host = 1;
		event->given |= GIVEN_GUEST;
	}
	attr->exclude_user &= letter != 'u';
	attr->exclude_kernel &= letter != 'k';
	attr->exclude_hv &= letter != 'h';
	attr->exclude_guest &= letter != 'G';
	attr->exclude_host &= letter != 'H';
	attr->exclude_idle |= letter == 'I';
	attr->pinned |= letter == 'D';
	attr->exclusive |= letter == 'e';
	event->sample_read |= letter == 'S';
	event->weak_group |= letter == 'W';
	event->most_precise |= letter == 'P';
	if (strchr("pP", letter)) {
		attr->precise_ip = event->most_precise ? 3 : attr->precise_ip + 1;
		event->given |= GIVEN_PRECISE;
	}
}

struct stint_error *modifiers_apply(struct event_list *list, size_t first, bool is_group, const char *source,
				    size_t column, const char *letters)
{
	if (!*letters)
		return syntax_error(source, column, "a modifier is missing after the colon");
	for (const char *letter = letters; *letter; letter++, column++) {
		if (strchr("bRX", *letter))
			return syntax_error(source, column, "stint lacks perf's modifier %c", *letter);
		if (!strchr(valid_letters, *letter))
			return error_cure(syntax_error(source, column, "this is not a modifier"),
					  "The modifiers are the letters %s.", valid_letters);
		for (size_t index = first; index < list->count; index++) {
			struct event *event = &list->items[index];
			if (*letter == 'p' && event->attr.precise_ip == 3 && !event->most_precise)
				return syntax_error(source, column, "ppp is the most precise");
			// The kernel takes these two from a leader only.
			if (!is_group || event->leader == index || !strchr("De", *letter))
				apply_letter(event, *letter);
		}
	}
	return NULL;
}
