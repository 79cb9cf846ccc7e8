#include "base/numbers.h"

#include <math.h>

void text_percent(struct text *out, double percent, unsigned width, bool colour)
{
	const double large = 5, notable = 0.5;
	colour &= percent > notable;
	if (colour)
		text_put(out, percent >= large ? "\033[31m" : "\033[32m");
	double scaled = percent * 100, rounded = scaled < 1e9 ? (double)(int64_t)(scaled + 0.5) : 0;
	// Only a value that is next to a tie needs printf's exact arithmetic.
	if (scaled < 1e9 && fabs(scaled - rounded) < 0.4999) {
		text_decimal(out, (uint64_t)rounded / 100, MAX(width, 3) - 3, ' ');
		text_char(out, '.');
		text_decimal(out, (uint64_t)rounded % 100, 2, '0');
	} else {
		text_format(out, "%*.2f", (int)width, percent);
	}
	text_char(out, '%');
	if (colour)
		text_put(out, "\033[m");
}

void text_seconds(struct text *out, uint64_t ns, unsigned width, bool nanoseconds)
{
	text_decimal(out, ns / NS_PER_SECOND, width, ' ');
	text_char(out, '.');
	char *room = text_room(out, DIGITS_SLACK);
	if (room)
		text_end_at(out, put_fraction(room, ns % NS_PER_SECOND, nanoseconds));
}

void text_milliseconds(struct text *out, uint64_t ns, unsigned width)
{
	text_format(out, "%*.3f", (int)width, (double)ns / NS_PER_MS);
}

void text_address(struct text *out, uint64_t address, unsigned digits)
{
	if (address)
		text_put(out, "0x");
	text_hex(out, address, digits, '0');
}

void text_size(struct text *out, uint64_t bytes, int width)
{
	static const char *const units[] = { "B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB" };
	double value = (double)bytes;
	size_t unit = 0;
	for (; value >= 999.5; unit++)
		value /= 1024;
	text_format(out, "%*.*f %s", MAX(width - 1 - (int)strlen(units[unit]), 0),
		    unit ? (value < 99.95) + (value < 9.995) : 0, value, units[unit]);
}

void text_page_size(struct text *out, uint64_t size)
{
	if (!size) {
		text_put(out, "N/A");
		return;
	}
	const char *unit = "BKMG";
	for (; size >= 1024 && unit[1]; unit++)
		size /= 1024;
	text_decimal(out, size, 0, ' ');
	text_char(out, *unit);
}
