#include "render/report/arrows.h"

/// The lines that the jumps to one target cover.
struct span {
	uint32_t key;
	uint32_t first, last;
	/// Plus one, or 0 if it has none.
	uint32_t lane;
};

struct spans {
	SET_OF(struct span);
	VECTOR(struct span *) by_length;
};

static void spans_release(struct spans *spans)
{
	SET_RELEASE(spans);
	VECTOR_RELEASE(&spans->by_length);
}

static int compare_lengths(const void *first, const void *second, void *unused)
{
	const struct span *a = *(struct span *const *)first, *b = *(struct span *const *)second;
	int order = COMPARE(a->last - a->first, b->last - b->first);
	return order ? order : COMPARE(a->key, b->key);
}

static void take_lane(struct arrows *arrows, struct span *span)
{
	for (uint32_t lane = 0; lane < MOST_LANES && !span->lane; lane++) {
		uint32_t line = span->first;
		while (line <= span->last && !arrows->cells[line][lane])
			line++;
		span->lane = line > span->last ? lane + 1 : 0;
	}
	if (!span->lane)
		return;
	for (uint32_t line = span->first; line <= span->last; line++)
		arrows->cells[line][span->lane - 1] = '|';
	arrows->cells[span->key][span->lane - 1] = '+';
	arrows->cells[span->first][span->lane - 1] = ',';
	arrows->cells[span->last][span->lane - 1] = '\'';
	arrows->lane_count = MAX(arrows->lane_count, span->lane);
}

struct stint_error *arrows_lay_out(const struct annotation *annotation, struct arrows *arrows)
{
	TRY_ALLOC(arrows->cells = calloc(annotation->lines.count, sizeof(*arrows->cells)));
	SCOPED(spans) spans = { 0 };
	for (uint32_t line = 0; line < annotation->lines.count; line++) {
		uint32_t target = annotation->lines.items[line].jump;
		if (target == NO_INDEX)
			continue;
		if (!SET_FIND(&spans, target)) {
			TRY_ALLOC(SET_ADD(&spans, target));
			VECTOR_LAST(&spans)->first = MIN(line, target);
		}
		SET_FIND(&spans, target)->last = MAX(line, target);
	}
	FOR_EACH(span, &spans)
		TRY_ALLOC(VECTOR_PUSH(&spans.by_length, span));
	VECTOR_SORT(&spans.by_length, compare_lengths, NULL);
	FOR_EACH(span, &spans.by_length)
		take_lane(arrows, *span);
	for (uint32_t line = 0; line < annotation->lines.count; line++) {
		const struct span *span = SET_FIND(&spans, annotation->lines.items[line].jump);
		if (span && span->lane && arrows->cells[line][span->lane - 1] == '|')
			arrows->cells[line][span->lane - 1] = '+';
	}
	return NULL;
}

void arrows_release(struct arrows *arrows)
{
	free(TAKE(arrows->cells));
}

void text_arrows(struct text *out, const struct arrows *arrows, const struct annotation *annotation, size_t line)
{
	if (!arrows->lane_count)
		return;
	char across = ' ';
	for (size_t lane = arrows->lane_count; lane--;) {
		char cell = arrows->cells[line][lane];
		text_char(out, (char)(cell ? cell : across));
		if (cell && cell != '|')
			across = '-';
	}
	text_char(out, (char)(annotation->lines.items[line].is_target ? '>' : across));
	text_char(out, ' ');
}
