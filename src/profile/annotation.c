#include "profile/annotation.h"

#include <inttypes.h>

enum {
	/// A function of source alone shows this many lines before each sampled one, and back to its first if that is
	/// near.
	LINES_BEFORE = 40
};

struct lister {
	struct annotator *annotator;
	const struct sampled_function *function;
	struct annotation *annotation;
	struct instructions instructions;
	/// For each instruction, the index of its line.
	VECTOR(uint32_t) line_of;
	/// The first place that no instruction has taken.
	const struct row *place;
	/// The line that heads the present run, or NO_INDEX.
	uint32_t heading;
	struct text scratch;
};

static void lister_release(struct lister *lister)
{
	instructions_release(&lister->instructions);
	VECTOR_RELEASE(&lister->line_of);
	text_release(&lister->scratch);
}

void annotator_release(struct annotator *annotator)
{
	code_reader_release(&annotator->reader);
	source_files_release(&annotator->files);
}

void annotation_release(struct annotation *annotation)
{
	VECTOR_RELEASE(&annotation->lines);
	SET_RELEASE(&annotation->sources);
	stint_error_free(annotation->no_code);
	code_release(&annotation->code);
	arena_release(&annotation->arena);
	*annotation = (struct annotation){ 0 };
}

static struct sum *new_sums(struct annotation *annotation)
{
	return arena_zeroed(&annotation->arena, annotation->event_count, sizeof(struct sum));
}

static void add_sums(const struct annotation *annotation, struct sum *into, const struct sum *from)
{
	for (size_t i = 0; i < annotation->event_count; i++)
		into[i] = (struct sum){ into[i].samples + from[i].samples, into[i].period + from[i].period };
}

static bool is_hotter(const struct annotation *annotation, const struct annotated_line *line, uint32_t other)
{
	return other == NO_INDEX || line->sums[annotation->main_event].period >
					    annotation->lines.items[other].sums[annotation->main_event].period;
}

static uint64_t offset_of(const struct lister *lister, uint64_t address)
{
	if (lister->annotation->code.is_source)
		return address * 2;
	return address - lister->annotation->code.address + lister->function->symbol->start;
}

/// Each line stands where an instruction would, with its number for an address.
static struct stint_error *list_source_lines(struct lister *lister)
{
	const struct sampled_function *function = lister->function;
	uint64_t next = MAX(binary_identity(function->binary)->first_line, 1);
	for (size_t i = 0; i < function->place_count; i++) {
		uint64_t sampled = function->places[i].subject.frame->key.offset / 2;
		if (lister->instructions.count && VECTOR_LAST(&lister->instructions)->address == sampled)
			continue;
		for (uint64_t line = sampled - next > LINES_BEFORE ? sampled : next; line <= sampled; line++)
			TRY(instructions_add(&lister->instructions, (struct instruction){ line, .text = "" }));
		next = MAX(next, sampled + 1);
	}
	return NULL;
}

static struct stint_error *find_instructions(struct lister *lister)
{
	const struct sampled_function *function = lister->function;
	struct code *code = &lister->annotation->code;
	TRY(code_read(&lister->annotator->reader, function->binary, function->symbol, code));
	if (code->is_source)
		return list_source_lines(lister);
	if (!code->bytes.count)
		return error_new(STINT_ERROR_DAMAGED, "its code is missing from its file");
	return disassemble(code, &lister->annotator->disassembly, &lister->instructions);
}

/// Without code, the sampled offsets still tell where the time went.
static struct stint_error *list_bare_places(struct lister *lister)
{
	const struct sampled_function *function = lister->function;
	lister->instructions.count = 0;
	for (size_t i = 0; i < function->place_count; i++) {
		uint64_t into = frame_function_offset(function->places[i].subject.frame);
		lister->scratch.count = 0;
		text_format(&lister->scratch, "+%#" PRIx64, into);
		TRY(instructions_add(&lister->instructions,
				     (struct instruction){ lister->annotation->code.address + into,
							   .text = text_string(&lister->scratch) }));
	}
	return NULL;
}

static struct stint_error *read_source(struct lister *lister, struct annotated_source *source)
{
	struct annotation *annotation = lister->annotation;
	const struct source_line *line = source->key.line;
	const struct source_file *file = source_files_get(&lister->annotator->files, &lister->annotator->search,
							  binary_identity(lister->function->binary)->path, line->file);
	TRY_ALLOC(file && (source->sums = new_sums(annotation)));
	source->hottest = NO_INDEX;
	lister->scratch.count = 0;
	if (text_source_file_line(&lister->scratch, file, line->number))
		TRY_ALLOC(source->text = arena_string(&annotation->arena, text_string(&lister->scratch),
						      lister->scratch.count));
	if (annotation->source_trouble)
		return NULL;
	if (file->error)
		annotation->source_trouble = arena_format(&annotation->arena, "%s", stint_error_message(file->error));
	else if (!source->text || (annotation->code.modified_ns && file->modified_ns > annotation->code.modified_ns))
		annotation->source_trouble = arena_format(
			&annotation->arena, "%s is newer than the program, so its lines may have moved", line->file);
	return NULL;
}

static struct stint_error *find_source(struct lister *lister, uint64_t address, uint32_t *index)
{
	struct annotation *annotation = lister->annotation;
	const struct source_frame *frame =
		binary_source_at(lister->function->binary, lister->function->symbol, offset_of(lister, address), false,
				 SOURCE_INLINES | SOURCE_LINES | SOURCE_FULL_PATHS);
	*index = NO_INDEX;
	if (!frame || !frame->line)
		return NULL;
	struct annotated_source *source = SET_ADD(&annotation->sources, { frame->line, frame->inlined });
	TRY_ALLOC(source);
	*index = source - annotation->sources.items;
	if (source->sums)
		return NULL;
	if (frame->line->number)
		return read_source(lister, source);
	source->hottest = NO_INDEX;
	return (source->sums = new_sums(annotation)) ? NULL : error_no_memory();
}

static struct stint_error *head_run(struct lister *lister, uint32_t source)
{
	struct annotation *annotation = lister->annotation;
	if (lister->heading != NO_INDEX && annotation->lines.items[lister->heading].source == source)
		return NULL;
	lister->heading = NO_INDEX;
	if (source == NO_INDEX || lister->annotator->instructions_only || annotation->code.is_source)
		return NULL;
	lister->heading = annotation->lines.count;
	struct annotated_line line = { ANNOTATED_SOURCE, source, new_sums(annotation), .text = "", .jump = NO_INDEX };
	return line.sums && VECTOR_PUSH(&annotation->lines, line) ? NULL : error_no_memory();
}

static struct stint_error *describe(struct lister *lister, const struct instruction *instruction,
				    struct annotated_line *line)
{
	const struct sampled_function *function = lister->function;
	const struct code *code = &lister->annotation->code;
	struct text *text = &lister->scratch;
	text->count = 0;
	text_put(text, instruction->text);
	if (code->is_source)
		text_put(text, line->source == NO_INDEX ? "(no line)" : lister->annotation->sources.items[line->source].text ?: "");
	uint64_t into = instruction->reference - code->address;
	const struct symbol *named = NULL;
	if (instruction->reference)
		named = into < code->bytes.count
				? function->symbol
				: code_symbol_at(code, function->binary, instruction->reference, &into);
	if (instruction->reference && instruction->flow == FLOW_ONWARD)
		text_format(text, "  # %#" PRIx64, instruction->reference);
	// A jump's arrow says more than a name that may fill the screen.
	if (named && (named != function->symbol || instruction->flow != FLOW_JUMP))
		text_format(text, into ? " <%s+%#" PRIx64 ">" : " <%s>", binary_symbol_name(function->binary, named),
			    into);
	line->callee = instruction->flow != FLOW_ONWARD && named != function->symbol ? named : NULL;
	line->text = arena_string(&lister->annotation->arena, text_string(text), text->count);
	return line->text && !text->failed ? NULL : error_no_memory();
}

/// A sample that is not at the start of an instruction, as after data in the code, goes to the one that covers it.
static void take_places(struct lister *lister, const struct instruction *instruction, struct sum *sums)
{
	const struct row *end = lister->function->places + lister->function->place_count;
	uint64_t next = instruction == VECTOR_LAST(&lister->instructions) ? UINT64_MAX
									  : offset_of(lister, instruction[1].address);
	for (; lister->place < end && lister->place->subject.frame->key.offset < next; lister->place++) {
		for (size_t i = 0; i < lister->annotation->event_count; i++)
			sum_add(&sums[i], lister->place->measures[i].self);
	}
}

static struct stint_error *list_instruction(struct lister *lister, const struct instruction *instruction)
{
	struct annotation *annotation = lister->annotation;
	struct annotated_line line = { ANNOTATED_INSTRUCTION, .sums = new_sums(annotation),
				       .address = instruction->address, .size = instruction->size, .jump = NO_INDEX };
	TRY_ALLOC(line.sums);
	if (line.size)
		line.bytes = (const uint8_t *)annotation->code.bytes.items + (line.address - annotation->code.address);
	take_places(lister, instruction, line.sums);
	TRY(find_source(lister, line.address, &line.source));
	TRY(head_run(lister, line.source));
	TRY(describe(lister, instruction, &line));

	uint32_t index = annotation->lines.count;
	TRY_ALLOC(VECTOR_PUSH(&annotation->lines, line) && VECTOR_PUSH(&lister->line_of, index));
	add_sums(annotation, annotation->totals, line.sums);
	annotation->hottest = is_hotter(annotation, &line, annotation->hottest) ? index : annotation->hottest;
	if (lister->heading != NO_INDEX)
		add_sums(annotation, annotation->lines.items[lister->heading].sums, line.sums);
	if (line.source != NO_INDEX) {
		struct annotated_source *source = &annotation->sources.items[line.source];
		add_sums(annotation, source->sums, line.sums);
		source->hottest = is_hotter(annotation, &line, source->hottest) ? index : source->hottest;
	}
	return NULL;
}

/// A jump over a lock prefix lands inside an instruction.
static int compare_with_instruction(const void *key, const void *item)
{
	const uint64_t *address = key;
	const struct instruction *instruction = item;
	return *address < instruction->address ? -1 : *address - instruction->address >= instruction->size;
}

static void link_jumps(struct lister *lister)
{
	const struct instructions *all = &lister->instructions;
	struct annotated_line *lines = lister->annotation->lines.items;
	for (size_t i = 0; i < lister->line_of.count; i++) {
		const struct instruction *target = all->items[i].flow != FLOW_JUMP
							   ? NULL
							   : bsearch(&all->items[i].reference, all->items, all->count,
								     sizeof(*target), compare_with_instruction);
		if (target) {
			uint32_t line = lines[lister->line_of.items[i]].jump =
				lister->line_of.items[target - all->items];
			lines[line].is_target = true;
		}
	}
}

struct stint_error *annotation_build(struct annotator *annotator, const struct sampled_function *function,
				     struct annotation *annotation)
{
	annotation->event_count = function->table->event_count;
	annotation->main_event = function->table->main_member;
	annotation->hottest = NO_INDEX;
	TRY_ALLOC(annotation->totals = new_sums(annotation));
	SCOPED(lister) lister = { annotator, function, annotation, .place = function->places, .heading = NO_INDEX };
	annotation->no_code = find_instructions(&lister);
	if (annotation->no_code)
		TRY(list_bare_places(&lister));
	FOR_EACH(instruction, &lister.instructions)
		TRY(list_instruction(&lister, instruction));
	link_jumps(&lister);
	return NULL;
}
