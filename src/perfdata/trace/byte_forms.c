#include "perfdata/trace/byte_forms.h"

#include <ctype.h>

enum {
	MAC_SIZE = 6,
	IPV4_SIZE = 4,
	IPV6_SIZE = 16,
	IPV6_GROUPS = 8,
	UUID_SIZE = 16,
	/// Linux's, on every architecture.
	FAMILY_IPV4 = 2,
	FAMILY_IPV6 = 10,
};

void text_hex_bytes(struct text *out, struct cursor bytes, const char *between)
{
	while (cursor_left(&bytes)) {
		text_hex(out, cursor_u8(&bytes), 2, '0');
		text_put(out, cursor_left(&bytes) ? between : "");
	}
}

static uint8_t byte_from_lowest(struct cursor bytes, size_t index, bool big_endian)
{
	return bytes.at[big_endian ? cursor_left(&bytes) - 1 - index : index];
}

void text_bitmask(struct text *out, struct cursor bytes, bool big_endian)
{
	for (size_t i = cursor_left(&bytes); i--;) {
		text_hex(out, byte_from_lowest(bytes, i, big_endian), 2, '0');
		text_put(out, i && i % 4 == 0 ? "," : "");
	}
}

static bool has_bit(struct cursor bytes, size_t bit, bool big_endian)
{
	return bit / 8 < cursor_left(&bytes) && byte_from_lowest(bytes, bit / 8, big_endian) & BIT(bit % 8);
}

void text_bit_list(struct text *out, struct cursor bytes, bool big_endian)
{
	const char *comma = "";
	for (size_t bit = 0; bit < cursor_left(&bytes) * 8; bit++) {
		if (!has_bit(bytes, bit, big_endian))
			continue;
		text_put(out, comma);
		comma = ",";
		text_decimal(out, bit, 0, 0);
		size_t first = bit;
		while (has_bit(bytes, bit + 1, big_endian))
			bit++;
		if (bit > first) {
			text_char(out, '-');
			text_decimal(out, bit, 0, 0);
		}
	}
}

static void text_mac(struct text *out, const uint8_t *mac, const char *form)
{
	const char *between = form[0] == 'm' ? "" : form[1] == 'F' ? "-" : ":";
	for (size_t i = 0; i < MAC_SIZE; i++) {
		text_put(out, i ? between : "");
		text_hex(out, mac[form[1] == 'R' ? MAC_SIZE - 1 - i : i], 2, '0');
	}
}

static void text_ipv4(struct text *out, const uint8_t *address, const char *form, bool big_endian)
{
	bool reversed = strchr(form, 'l') || (strchr(form, 'h') && !big_endian);
	for (size_t i = 0; i < IPV4_SIZE; i++) {
		text_put(out, i ? "." : "");
		text_decimal(out, address[reversed ? IPV4_SIZE - 1 - i : i], form[0] == 'i' ? 3 : 0, '0');
	}
}

static unsigned network_u16(const uint8_t *at)
{
	return be16toh(load_u16(at));
}

/// Whether it is a mapped address, or one of ISATAP.
static bool ends_in_ipv4(const uint8_t *address)
{
	return (!load_u64(address) && !memcmp(address + 8, "\0\0\xff\xff", 4)) ||
	       ((address[8] | 2) == 2 && !memcmp(address + 9, "\0\x5e\xfe", 3));
}

/// As RFC 5952 has it: the first of the longest runs of two or more empty groups is left out.
static void text_short_ipv6(struct text *out, const uint8_t *address)
{
	size_t groups = ends_in_ipv4(address) ? IPV6_GROUPS - 2 : IPV6_GROUPS, gap_end = 0, gap_length = 0;
	for (size_t i = 0, run = 0; i < groups; i++) {
		run = network_u16(address + 2 * i) ? 0 : run + 1;
		if (run > MAX(gap_length, 1)) {
			gap_length = run;
			gap_end = i + 1;
		}
	}
	for (size_t i = 0; i < groups; i++) {
		if (gap_length && i == gap_end - gap_length) {
			text_put(out, "::");
			i = gap_end - 1;
			continue;
		}
		text_put(out, i && i != gap_end ? ":" : "");
		text_hex(out, network_u16(address + 2 * i), 0, 0);
	}
	if (groups < IPV6_GROUPS) {
		text_put(out, gap_end == groups ? "" : ":");
		text_ipv4(out, address + IPV6_SIZE - IPV4_SIZE, "I4", false);
	}
}

static void text_ipv6(struct text *out, const uint8_t *address, const char *form)
{
	if (form[0] == 'I' && strchr(form, 'c')) {
		text_short_ipv6(out, address);
		return;
	}
	for (size_t i = 0; i < IPV6_GROUPS; i++) {
		text_put(out, i && form[0] == 'I' ? ":" : "");
		text_hex(out, network_u16(address + 2 * i), 4, '0');
	}
}

/// Takes SIZE bytes, or says in libtraceevent's words that they are not there.
static const uint8_t *take_whole(struct text *out, struct cursor *bytes, size_t size, const char *what)
{
	const uint8_t *start = cursor_take(bytes, 1, size);
	if (!start)
		text_format(out, "INVALID%s", what);
	return start;
}

static void text_socket_address(struct text *out, struct cursor bytes, const char *form, bool big_endian)
{
	unsigned family = cursor_u16(&bytes);
	const uint8_t *port = cursor_take(&bytes, 1, sizeof(uint16_t)), *address = NULL;
	bool has_port = strchr(form, 'p');
	if (family == FAMILY_IPV4 && (address = take_whole(out, &bytes, IPV4_SIZE, "IPv4")))
		text_ipv4(out, address, form, big_endian);
	cursor_u32(&bytes); // The flow.
	if (family == FAMILY_IPV6 && (address = take_whole(out, &bytes, IPV6_SIZE, "IPv6"))) {
		text_put(out, has_port ? "[" : "");
		text_ipv6(out, address, form);
		text_put(out, has_port ? "]" : "");
	}
	if (address && has_port) {
		text_char(out, ':');
		text_decimal(out, network_u16(port), 0, 0);
	}
}

static bool text_ip_address(struct text *out, struct cursor bytes, const char *form, bool big_endian)
{
	const uint8_t *address;
	if (form[1] == '4' && (address = take_whole(out, &bytes, IPV4_SIZE, "IPv4")))
		text_ipv4(out, address, form, big_endian);
	if (form[1] == '6' && (address = take_whole(out, &bytes, IPV6_SIZE, "IPv6")))
		text_ipv6(out, address, form);
	if (form[1] == 'S')
		text_socket_address(out, bytes, form, big_endian);
	return form[1] && strchr("46S", form[1]);
}

static void text_uuid(struct text *out, const uint8_t *uuid, char style)
{
	static const uint8_t little_endian_order[] = { 3, 2, 1, 0, 5, 4, 7, 6 };
	const char *digits = style == 'B' || style == 'L' ? "0123456789ABCDEF" : "0123456789abcdef";
	for (size_t i = 0; i < UUID_SIZE; i++) {
		uint8_t byte =
			uuid[tolower(style) == 'l' && i < COUNT_OF(little_endian_order) ? little_endian_order[i] : i];
		text_put(out, i >= 4 && i <= 10 && i % 2 == 0 ? "-" : "");
		text_char(out, digits[byte >> 4]);
		text_char(out, digits[byte & 15]);
	}
}

static struct cursor first_bytes(struct cursor bytes, size_t most)
{
	return cursor_part(&bytes, MIN(cursor_left(&bytes), most));
}

bool text_pointed_bytes(struct text *out, const char *form, struct cursor bytes, int width, bool big_endian)
{
	const uint8_t *whole;
	switch (form[0]) {
	case 'M':
	case 'm':
		if ((whole = take_whole(out, &bytes, MAC_SIZE, "MAC")))
			text_mac(out, whole, form);
		return true;
	case 'I':
	case 'i':
		return text_ip_address(out, bytes, form, big_endian);
	case 'U':
		if ((whole = take_whole(out, &bytes, UUID_SIZE, "UUID")))
			text_uuid(out, whole, form[1]);
		return true;
	case 'h':
		text_hex_bytes(out, first_bytes(bytes, width),
			       form[1] == 'C'	? ":"
			       : form[1] == 'D' ? "-"
			       : form[1] == 'N' ? ""
						: " ");
		return true;
	case 'b':
		(form[1] == 'l' ? text_bit_list : text_bitmask)(out, first_bytes(bytes, howmany(width, 8)), big_endian);
		return true;
	default:
		return false;
	}
}
