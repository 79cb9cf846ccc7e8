// The page's source (see page_part.h): JSON alone, which is `Listings` in page/listings.js. It has the sums of the
// functions that are not tiny, the text around their sampled lines, and where there is none, around their instructions.
#include "profile/annotation.h"
#include "render/flame/page_part.h"

#include <inttypes.h>

enum {
	LINES_AROUND = 3,
	INSTRUCTIONS_AROUND = 5,
	/// A function is listed if it is in one stack in so many, and disassembled if one sample in so many fell in it.
	LISTED_ONE_IN = 2000,
	DISASSEMBLED_ONE_IN = 500
};

/// In the order in which a function's come.
enum sum_kind {
	OF_FUNCTION,
	OF_LINE,
	OF_INSTRUCTION
};

struct source_packer {
	const struct flame *flame;
	const uint32_t *events;
	struct page_part part;
	struct annotator annotator;
	/// With settled functions, and in order.
	VECTOR(struct line_sum) sums;
	/// The lines whose text is wanted, perhaps several times.
	VECTOR(struct source_line) wanted;
	size_t quoted_files;
	struct text line;
};

static void source_packer_release(struct source_packer *packer)
{
	page_part_release(&packer->part);
	annotator_release(&packer->annotator);
	VECTOR_RELEASE(&packer->sums);
	VECTOR_RELEASE(&packer->wanted);
	text_release(&packer->line);
}

static enum sum_kind kind_of(const struct line_sum *sum)
{
	return sum->key.binary ? OF_INSTRUCTION : sum->key.line ? OF_LINE : OF_FUNCTION;
}

static int compare_lines(const void *first, const void *second, void *unused)
{
	const struct source_line *a = first, *b = second;
	return (a->file == b->file ? 0 : strcmp(a->file, b->file)) ?: COMPARE(a->number, b->number);
}

static const char *inlined_name(const struct line_sum *sum)
{
	return sum->key.inlined ? sum->key.inlined->raw_name : "";
}

static int compare_binaries(const struct binary *first, const struct binary *second)
{
	const struct binary_identity *a = binary_identity(first), *b = binary_identity(second);
	return strcmp(a->path, b->path) ?: memcmp(a->build_id.bytes, b->build_id.bytes, a->build_id.size);
}

static int compare_sums(const void *first, const void *second, void *unused)
{
	const struct line_sum *a = first, *b = second;
	int order = COMPARE(a->key.function, b->key.function) ?: COMPARE(kind_of(a), kind_of(b));
	if (!order && a->key.line)
		order = compare_lines(a->key.line, b->key.line, NULL) ?: strcmp(inlined_name(a), inlined_name(b));
	if (!order && a->key.binary)
		order = compare_binaries(a->key.binary, b->key.binary) ?: COMPARE(a->key.offset, b->key.offset);
	return order ?: COMPARE(a->key.event, b->key.event) ?: COMPARE(a->self, b->self);
}

static void put_sum(struct source_packer *packer, const struct line_sum *sum)
{
	text_format(&packer->part.json, "%u,%" PRIu64 ",%" PRIu64 "]", packer->events[sum->key.event], sum->self,
		    sum->total);
}

static struct stint_error *pack_line(struct source_packer *packer, const struct line_sum *sum, bool *has_text)
{
	const struct source_line *line = sum->key.line;
	put_comma(&packer->part.json);
	page_part_name(&packer->part, "[", line->file);
	text_format(&packer->part.json, ",%" PRIu64, line->number);
	page_part_name(&packer->part, ",", sum->key.inlined ? binary_symbol_name(sum->owner, sum->key.inlined) : "");
	text_char(&packer->part.json, ',');
	put_sum(packer, sum);
	const struct source_file *file = source_files_get(&packer->annotator.files, &packer->annotator.search,
							  binary_identity(sum->owner)->path, line->file);
	TRY_ALLOC(file);
	*has_text |= !file->error && !sum->key.inlined;
	for (uint64_t number = line->number - MIN(line->number, LINES_AROUND); number <= line->number + LINES_AROUND;
	     number++)
		TRY_ALLOC(VECTOR_PUSH(&packer->wanted, (struct source_line){ line->file, number }));
	return NULL;
}

/// The sums from SUM up to END are those of one symbol.
static struct stint_error *pack_instructions(struct source_packer *packer, const struct symbol *symbol,
					     const struct line_sum *sum, const struct line_sum *end)
{
	struct text *json = &packer->part.json;
	const struct row_table table = { .event_count = 1 };
	SCOPED(annotation) listing = { 0 };
	TRY(annotation_build(&packer->annotator, &(struct sampled_function){ sum->key.binary, symbol, &table },
			     &listing));
	const struct annotated_line *lines = listing.lines.items;
	const size_t count = listing.no_code || listing.code.is_source ? 0 : listing.lines.count;
	for (size_t i = 0, shown_until = 0, last_shown = SIZE_MAX - 1; i < count; i++) {
		size_t ahead = i + 1 + INSTRUCTIONS_AROUND;
		uint64_t shift = symbol->start - lines->address;
		if (sum < end && (ahead >= count || sum->key.offset < lines[ahead].address + shift))
			shown_until = ahead;
		if (i >= shown_until)
			continue;
		put_comma(json);
		text_format(json, "[\"%" PRIx64 "\",%s", lines[i].address, truth(i != last_shown + 1));
		page_part_name(&packer->part, ",", lines[i].text);
		text_put(json, ",[");
		// As in a listing, a sample goes to the instruction that covers it.
		for (; sum < end && (i + 1 == count || sum->key.offset < lines[i + 1].address + shift); sum++) {
			put_comma(json);
			text_char(json, '[');
			put_sum(packer, sum);
		}
		text_put(json, "]]");
		last_shown = i;
	}
	return NULL;
}

/// Files of one name may each have the function, and one file may have several of that name.
static struct stint_error *pack_code(struct source_packer *packer, const struct line_sum *sum,
				     const struct line_sum *end)
{
	while (sum < end) {
		const struct line_sum *first = sum;
		struct binary *binary = sum->key.binary;
		const struct symbol *symbol = binary_symbol_at(binary, sum->key.offset);
		do
			sum++;
		while (sum < end && sum->key.binary == binary && binary_symbol_at(binary, sum->key.offset) == symbol);
		if (symbol && source_rules_allow_code(&packer->flame->source.rules, binary))
			TRY(pack_instructions(packer, symbol, first, sum));
	}
	return NULL;
}

static struct stint_error *pack_function(struct source_packer *packer, const struct line_sum *first,
					 const struct line_sum *end)
{
	struct text *json = &packer->part.json;
	bool is_listed = false, is_hot = false, has_text = false;
	const struct line_sum *sum = first;
	for (; sum < end && kind_of(sum) == OF_FUNCTION; sum++) {
		uint64_t whole = packer->flame->named->events.items[sum->key.event].total.period;
		is_listed |= sum->total > whole / LISTED_ONE_IN;
		is_hot |= sum->self > whole / DISASSEMBLED_ONE_IN;
	}
	if (!is_listed || sum == end)
		return NULL;
	put_comma(json);
	text_format(json, "{\"index\":%u,\"sums\":[", first->key.function);
	for (; first < sum; first++) {
		put_comma(json);
		text_char(json, '[');
		put_sum(packer, first);
	}
	text_put(json, "],\"lines\":[");
	for (; sum < end && kind_of(sum) == OF_LINE; sum++)
		TRY(pack_line(packer, sum, &has_text));
	text_put(json, "],\"instructions\":[");
	if (is_hot && !has_text)
		TRY(pack_code(packer, sum, end));
	text_put(json, "]}");
	return NULL;
}

static struct stint_error *pack_file(struct source_packer *packer, const struct source_line *first,
				     const struct source_line *end)
{
	struct text *json = &packer->part.json;
	const struct source_file *file = SET_FIND(&packer->annotator.files, first->file);
	uint64_t recorded_ns = packer->flame->source.recorded_ns;
	bool is_denied = file->error && stint_error_code(file->error) == STINT_ERROR_DENIED;
	packer->quoted_files += !file->error;
	put_comma(json);
	page_part_name(&packer->part, "{\"path\":", first->file);
	page_part_name(&packer->part, ",\"trouble\":", file->error ? stint_error_message(file->error) : "");
	text_format(json, ",\"denied\":%s,\"changed\":%s,\"lines\":[", truth(is_denied),
		    truth(recorded_ns && file->modified_ns > recorded_ns));
	for (const struct source_line *line = first; line < end && !file->error; line++) {
		packer->line.count = 0;
		if ((line > first && line[-1].number == line->number) ||
		    !text_source_file_line(&packer->line, file, line->number))
			continue;
		put_comma(json);
		text_format(json, "[%" PRIu64, line->number);
		page_part_name(&packer->part, ",", text_string(&packer->line));
		text_char(json, ']');
	}
	text_put(json, "]}");
	return packer->line.failed ? error_no_memory() : NULL;
}

struct stint_error *pack_source(const struct flame *flame, const uint32_t *events, struct text *page,
				size_t *quoted_files)
{
	SCOPED(source_packer) packer = { flame, events,
					 .annotator = { .search = flame->source.search, .instructions_only = true } };
	packer.annotator.search.check = source_rules_check;
	packer.annotator.search.context = &flame->source.rules;
	FOR_EACH(sum, flame->source.lines) {
		TRY_ALLOC(VECTOR_PUSH(&packer.sums, *sum));
		VECTOR_LAST(&packer.sums)->key.function = flame->named->settled_functions[sum->key.function];
	}
	VECTOR_SORT(&packer.sums, compare_sums, NULL);
	text_put(&packer.part.json, "{\"functions\":[");
	for (size_t first = 0, end = 1; first < packer.sums.count; end++) {
		const struct line_sum *sums = packer.sums.items;
		if (end < packer.sums.count && sums[end].key.function == sums[first].key.function)
			continue;
		TRY(pack_function(&packer, sums + first, sums + end));
		first = end;
	}
	if (packer.part.json.failed || *VECTOR_LAST(&packer.part.json) == '[')
		return packer.part.json.failed ? error_no_memory() : NULL;
	VECTOR_SORT(&packer.wanted, compare_lines, NULL);
	text_put(&packer.part.json, "],\"files\":[");
	for (size_t first = 0, end = 1; first < packer.wanted.count; end++) {
		const struct source_line *lines = packer.wanted.items;
		if (end < packer.wanted.count && lines[end].file == lines[first].file)
			continue;
		TRY(pack_file(&packer, lines + first, lines + end));
		first = end;
	}
	text_put(&packer.part.json, "]}");
	if ((*quoted_files = packer.quoted_files))
		note(flame->notes, NOTE_INFO, "the page holds lines of %zu source file%s; --no-source leaves them out",
		     packer.quoted_files, plural(packer.quoted_files));
	return page_part_finish(&packer.part, "source-part", page);
}
