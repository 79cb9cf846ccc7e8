#include "render/script/python/dictionaries.h"

#include "perfdata/data_source.h"
#include "profile/source_text.h"
#include "render/script/frame_text.h"
#include "render/script/script_extras.h"
#include "stream/walk_chains.h"

enum {
	MOST_SLOTS = 1 << 17
};

/// What perf has for a sample without a data source: every part is "not available".
#define NO_DATA_SOURCE 0x1e05080021

void dictionaries_release(struct dictionaries *known)
{
	SET_RELEASE(&known->frames);
	SET_RELEASE(&known->leaves);
	SET_RELEASE(&known->events);
	text_release(&known->scratch);
}

void dictionaries_forget_if_full(struct dictionaries *known)
{
	if (known->out->slots < MOST_SLOTS)
		return;
	pickle_forget(known->out);
	SET_CLEAR(&known->frames);
	SET_CLEAR(&known->leaves);
	SET_CLEAR(&known->events);
}

void pickle_comm(struct pickler *out, const struct observation *seen)
{
	char buffer[COMM_BUFFER_SIZE];
	if (seen->task.comm)
		pickle_name(out, seen->task.comm);
	else
		pickle_string(out, comm_or_tid(NULL, seen->sample.tid, buffer));
}

static void pickle_new_function(struct dictionaries *known, const struct place *place, const struct symbol *symbol,
				const struct source_frame *source, uint32_t slot)
{
	struct pickler *out = known->out;
	pickle_template_begin(out);
	pickle_number_item(out, "ip", place->address);
	if (symbol) {
		pickle_op_item(out, "sym", PICKLE_NONE);
		pickle_number_item(out, "sym_off", place->offset - symbol->start);
	}
	if (symbol && source && source->line) {
		text_source_line(&known->scratch, source->line, place->binary, place->offset);
		pickle_text_item(out, "sym_srcline", &known->scratch);
	}
	if (place->binary)
		pickle_name_item(out, "dso", path_or_unknown(place->binary));
	pickle_template_end(out, slot);
	if (!symbol)
		return;
	pickle_name(out, "sym");
	pickle_template_begin(out);
	pickle_number_item(out, "start", symbol->start);
	pickle_number_item(out, "end", symbol->end);
	// Tables of symbols do not keep it.
	pickle_op_item(out, "binding", PICKLE_NONE);
	pickle_name_item(out, "name",
			 binary_symbol_name(place->binary, source && source->inlined ? source->inlined : symbol));
	pickle_template_end(out, slot + 1);
	pickle_op(out, PICKLE_SET_ONE);
}

static void pickle_new_frame(struct dictionaries *known, struct frame_template *frame, const struct place *place)
{
	const struct symbol *symbol = place_symbol(place);
	const struct source_frame *source = NULL;
	// As in perf, lines come with inlined functions.
	if (symbol && known->options->source & SOURCE_INLINES && binary_has_source(place->binary))
		source = binary_source_at(place->binary, symbol, place->offset, frame->key.at_return,
					  known->options->source);
	frame->is_named = symbol;
	frame->functions = 1;
	for (const struct source_frame *inner = source; inner && inner->inlined; inner = inner->caller)
		frame->functions++;
	frame->slot = pickle_take_slots(known->out, 2 * frame->functions);
	for (uint32_t i = 0; i < frame->functions; i++, source = source ? source->caller : NULL)
		pickle_new_function(known, place, symbol, source, frame->slot + 2 * i);
}

static struct stint_error *pickle_frame(struct dictionaries *known, const struct place *place, bool at_return)
{
	struct frame_template *frame =
		SET_ADD(&known->frames, { place->binary, place->address, place->offset, at_return });
	TRY_ALLOC(frame);
	if (!frame->slot) {
		pickle_new_frame(known, frame, place);
		return NULL;
	}
	for (uint32_t slot = frame->slot; slot < frame->slot + 2 * frame->functions; slot += 2) {
		pickle_template_copy(known->out, slot);
		if (!frame->is_named)
			continue;
		pickle_name(known->out, "sym");
		pickle_template_copy(known->out, slot + 1);
		pickle_op(known->out, PICKLE_SET_ONE);
	}
	return NULL;
}

static struct stint_error *pickle_frames(struct dictionaries *known, struct walk *walk, const struct observation *seen)
{
	struct words chain;
	TRY(walker_chain(walk->slice.walker, walk->window, seen, &chain));
	uint64_t address;
	struct chain_walk trial = chain_walk(chain);
	while (chain_next(&trial, &address))
		continue;
	struct chain_walk frames = trial.broken ? chain_walk_of_leaf(&seen->sample) : chain_walk(chain);
	pickle_op(known->out, PICKLE_MARK);
	for (size_t left = known->options->most_frames; left && chain_next(&frames, &address); left--) {
		struct place place = window_place(walk->window, seen, frames.mode, address);
		place.address = true_address(place.binary, address);
		TRY(pickle_frame(known, &place, chain_at_return(&frames, seen->format)));
	}
	pickle_op(known->out, PICKLE_APPEND_ALL);
	return NULL;
}

struct stint_error *pickle_chain(struct dictionaries *known, struct walk *walk, const struct observation *seen)
{
	const struct recorded_event *event = &walk->window->recording->events.items[seen->entry->event];
	pickle_op(known->out, PICKLE_LIST);
	pickle_keep(known->out, SLOT_SCRATCH);
	bool shown = known->options->most_frames && (has_chains(&event->attr) || event->is_wait);
	return shown ? pickle_frames(known, walk, seen) : NULL;
}

static void pickle_branch_end(struct dictionaries *known, const char *key, const struct place *place)
{
	text_place_symbol(&known->scratch, place, FIELD_SYMBOL_OFFSET);
	pickle_text_item(known->out, key, &known->scratch);
}

static void pickle_branches(struct dictionaries *known, const struct extra_fields *line, bool by_symbol)
{
	struct pickler *out = known->out;
	pickle_op_item(out, by_symbol ? "brstacksym" : "brstack", PICKLE_LIST);
	if (!branch_count(&line->extras))
		return;
	pickle_op(out, PICKLE_MARK);
	for (size_t i = 0; i < branch_count(&line->extras); i++) {
		struct branch branch = branch_at(&line->extras, i);
		uint16_t mode;
		struct place from = window_place_anywhere(line->window, line->seen, branch.from, &mode);
		struct place to = window_place_anywhere(line->window, line->seen, branch.to, &mode);
		pickle_op(out, PICKLE_DICT);
		pickle_op(out, PICKLE_MARK);
		if (by_symbol) {
			pickle_branch_end(known, "from", &from);
			pickle_branch_end(known, "to", &to);
			pickle_name_item(out, "pred", branch.mispredicted ? "M" : branch.predicted ? "P" : "-");
			pickle_name_item(out, "in_tx", branch.in_transaction ? "X" : "-");
			pickle_name_item(out, "abort", branch.aborted ? "A" : "-");
		} else {
			pickle_number_item(out, "from", branch.from);
			pickle_number_item(out, "to", branch.to);
			pickle_op_item(out, "mispred", branch.mispredicted ? PICKLE_TRUE : PICKLE_FALSE);
			pickle_op_item(out, "predicted", branch.predicted ? PICKLE_TRUE : PICKLE_FALSE);
			pickle_op_item(out, "in_tx", branch.in_transaction ? PICKLE_TRUE : PICKLE_FALSE);
			pickle_op_item(out, "abort", branch.aborted ? PICKLE_TRUE : PICKLE_FALSE);
			pickle_number_item(out, "cycles", branch.cycles);
			pickle_name_item(out, "from_dsoname", path_or_unknown(from.binary));
			pickle_name_item(out, "to_dsoname", path_or_unknown(to.binary));
		}
		pickle_op(out, PICKLE_SET_ALL);
	}
	pickle_op(out, PICKLE_APPEND_ALL);
}

static struct leaf_template_key leaf_at(const struct extra_fields *line, uint16_t mode, uint64_t address)
{
	const struct observation *seen = line->seen;
	struct space_span span =
		space_find_span(timeline_space(line->window->timeline, &seen->task, mode), address, seen->moment);
	if (!span.binary)
		return (struct leaf_template_key){ .event = seen->entry->event };
	return (struct leaf_template_key){ binary_symbol_at(span.binary, address - span.bias),
					   span.binary,
					   span.first,
					   span.last,
					   span.bias,
					   seen->entry->event };
}

static void pickle_place_items(struct pickler *out, const struct leaf_template_key *leaf, uint64_t address,
			       bool of_data)
{
	static const char keys[][24] = { "addr_dso",	   "addr_dso_bid", "addr_dso_map_start", "addr_dso_map_end",
					 "addr_map_pgoff", "addr_symbol",  "addr_symoff" };
	size_t prefix = of_data ? 0 : strlen("addr_");
	if (!leaf->binary)
		return;
	char id[BUILD_ID_TEXT_SIZE];
	pickle_name_item(out, keys[0] + prefix, path_or_unknown(leaf->binary));
	pickle_name(out, keys[1] + prefix);
	pickle_string(out, build_id_text(&binary_identity(leaf->binary)->build_id, id));
	pickle_number_item(out, keys[2] + prefix, leaf->first);
	pickle_number_item(out, keys[3] + prefix, leaf->last + 1);
	pickle_number_item(out, keys[4] + prefix, leaf->bias ? leaf->first - leaf->bias : 0);
	if (!leaf->symbol)
		return;
	pickle_name_item(out, keys[5] + prefix, binary_symbol_name(leaf->binary, leaf->symbol));
	pickle_number_item(out, keys[6] + prefix, address - leaf->bias - leaf->symbol->start);
}

static void pickle_counter(struct pickler *out, uint64_t read_format, const struct counter_values *counters,
			   size_t index)
{
	bool is_read = index < counters->count;
	pickle_op(out, PICKLE_MARK);
	pickle_unsigned(out, is_read ? counter_id(counters, index) : 0);
	pickle_unsigned(out, is_read ? counter_value(counters, index) : 0);
	// The count of lost samples follows the id.
	const uint8_t *id = is_read && counters->id_offset ? counters->first + index * counters->stride : NULL;
	if (read_format & PERF_FORMAT_LOST)
		pickle_unsigned(out, id ? load_u64(id + counters->id_offset + sizeof(uint64_t)) : 0);
	pickle_op(out, PICKLE_TUPLE);
}

/// A member of a group that its leader read has an id of its own.
static uint64_t id_of(const struct extra_fields *line)
{
	const struct recorded_event *event = &line->window->recording->events.items[line->seen->entry->event];
	for (size_t i = 0; event != line->seen->format && i < line->extras.counters.count; i++)
		FOR_EACH(id, &event->ids)
			if (*id == counter_id(&line->extras.counters, i))
				return *id;
	return line->extras.id;
}

/// The items of `sample` that the bits of SAMPLED cover. With all bits it is the template.
static void pickle_numbers(struct dictionaries *known, const struct extra_fields *line, uint64_t sampled)
{
	struct pickler *out = known->out;
	const struct sample *sample = &line->seen->sample;
	const struct sample_extras *extras = &line->extras;
	const struct recorded_event *format = line->seen->format;
	const uint64_t ids = PERF_SAMPLE_ID | PERF_SAMPLE_IDENTIFIER, has = format->attr.sample_type;
	if (sampled & ids)
		pickle_number_item(out, "id", has & ids ? id_of(line) : UINT64_MAX);
	if (sampled & PERF_SAMPLE_STREAM_ID)
		pickle_number_item(out, "stream_id",
				   format->layout.stream_id ? load_u64(sample->record + format->layout.stream_id)
							    : UINT64_MAX);
	pickle_name(out, "pid");
	pickle_signed(out, sample->pid);
	pickle_name(out, "tid");
	pickle_signed(out, sample->tid);
	if (sampled & PERF_SAMPLE_CPU)
		pickle_number_item(out, "cpu", (uint32_t)sample->cpu);
	pickle_number_item(out, "ip", sample->ip);
	pickle_number_item(out, "time", sample->time);
	pickle_number_item(out, "period", sample->period);
	if (sampled & PERF_SAMPLE_PHYS_ADDR)
		pickle_number_item(out, "phys_addr", extras->physical_address);
	if (sampled & PERF_SAMPLE_ADDR)
		pickle_number_item(out, "addr", extras->address);
	if (sampled & PERF_SAMPLE_READ && format->attr.read_format & PERF_FORMAT_TOTAL_TIME_ENABLED)
		pickle_number_item(out, "time_enabled", extras->counters.enabled_ns);
	if (sampled & PERF_SAMPLE_READ && format->attr.read_format & PERF_FORMAT_TOTAL_TIME_RUNNING)
		pickle_number_item(out, "time_running", extras->counters.running_ns);
	pickle_op_item(out, "values", PICKLE_LIST);
	pickle_op(out, PICKLE_MARK);
	for (size_t i = 0; i < MAX(extras->counters.count, 1); i++)
		pickle_counter(out, format->attr.read_format, &extras->counters, i);
	pickle_op(out, PICKLE_APPEND_ALL);
	if (sampled & (PERF_SAMPLE_WEIGHT | PERF_SAMPLE_WEIGHT_STRUCT)) {
		pickle_number_item(out, "weight", extras->weight);
		pickle_number_item(out, "ins_lat", extras->instruction_latency);
	}
	if (sampled & PERF_SAMPLE_TRANSACTION)
		pickle_number_item(out, "transaction", extras->transaction);
	if (sampled & PERF_SAMPLE_DATA_SRC) {
		uint64_t source = has & PERF_SAMPLE_DATA_SRC ? extras->data_source : NO_DATA_SOURCE;
		pickle_number_item(out, "datasrc", source);
		text_data_source(&known->scratch, source);
		pickle_text_item(out, "datasrc_decode", &known->scratch);
	}
	pickle_number_item(out, "cpumode", sample->mode);
}

static void pickle_sample_item(struct dictionaries *known, const struct extra_fields *line, uint32_t *slot)
{
	struct pickler *out = known->out;
	const struct perf_event_attr *attr = &line->seen->format->attr;
	pickle_name(out, "sample");
	if (*slot) {
		pickle_template_copy(out, *slot);
	} else {
		pickle_template_begin(out);
		pickle_numbers(known, line, UINT64_MAX);
		pickle_template_end(out, *slot = pickle_take_slots(out, 1));
	}
	pickle_op(out, PICKLE_MARK);
	pickle_numbers(known, line, attr->sample_type);
	if (attr->sample_type & PERF_SAMPLE_ADDR && is_page_fault(attr)) {
		uint16_t mode;
		window_place_anywhere(line->window, line->seen, line->extras.address, &mode);
		struct leaf_template_key data = leaf_at(line, mode, line->extras.address);
		pickle_op_item(out, "addr_correlates_sym", PICKLE_TRUE);
		pickle_place_items(out, &data, line->extras.address, true);
	}
	pickle_op(out, PICKLE_SET_ALL);
}

static void pickle_new_leaf(struct pickler *out, const struct extra_fields *line, struct leaf_template *leaf,
			    uint32_t *attr_slot)
{
	const struct recorded_event *event = &line->window->recording->events.items[leaf->key.event];
	pickle_template_begin(out);
	pickle_name_item(out, "ev_name", event->name);
	pickle_name(out, "attr");
	if (*attr_slot) {
		pickle_again(out, *attr_slot);
	} else {
		pickle_bytes(out, cursor_over(&event->attr, sizeof(event->attr)));
		pickle_keep(out, *attr_slot = pickle_take_slots(out, 1));
	}
	pickle_op_item(out, "sample", PICKLE_NONE);
	pickle_name(out, "raw_buf");
	pickle_bytes(out, cursor_over(NULL, 0));
	pickle_op_item(out, "comm", PICKLE_NONE);
	pickle_place_items(out, &leaf->key, line->seen->sample.ip, false);
	pickle_op_item(out, "callchain", PICKLE_NONE);
	pickle_op_item(out, "brstack", PICKLE_NONE);
	pickle_op_item(out, "brstacksym", PICKLE_NONE);
	pickle_template_end(out, leaf->slot = pickle_take_slots(out, 1));
}

static void pickle_registers(struct dictionaries *known, const struct extra_fields *line, const char *key,
			     const struct registers *registers)
{
	text_register_values(&known->scratch, line->window->recording, registers);
	pickle_text_item(known->out, key, &known->scratch);
}

struct stint_error *pickle_sample(struct dictionaries *known, struct walk *walk, const struct observation *seen,
				  const struct sample_extras *extras, bool has_chain)
{
	struct pickler *out = known->out;
	struct extra_fields line = { walk->window, seen, .extras = *extras };
	struct leaf_template *leaf = SET_ADD(&known->leaves, leaf_at(&line, seen->sample.mode, seen->sample.ip));
	struct event_template *event = SET_ADD(&known->events, seen->entry->event);
	TRY_ALLOC(leaf && event);
	TRY(walker_count_name(walk->slice.walker, seen, leaf->key.binary, leaf->key.symbol));
	if (leaf->slot)
		pickle_template_copy(out, leaf->slot);
	else
		pickle_new_leaf(out, &line, leaf, &event->attr_slot);

	pickle_op(out, PICKLE_MARK);
	pickle_sample_item(known, &line, &event->sample_slot);
	if (cursor_left(&extras->raw)) {
		pickle_name(out, "raw_buf");
		pickle_bytes(out, extras->raw);
	}
	pickle_name(out, "comm");
	pickle_comm(out, seen);
	if (leaf->key.symbol)
		pickle_number_item(out, "symoff", seen->sample.ip - leaf->key.bias - leaf->key.symbol->start);
	pickle_name(out, "callchain");
	if (has_chain)
		pickle_again(out, SLOT_SCRATCH);
	else
		TRY(pickle_chain(known, walk, seen));
	pickle_branches(known, &line, false);
	pickle_branches(known, &line, true);
	if (seen->format->attr.sample_type & PERF_SAMPLE_REGS_INTR)
		pickle_registers(known, &line, "iregs", &extras->interrupt_registers);
	if (seen->format->attr.sample_type & PERF_SAMPLE_REGS_USER)
		pickle_registers(known, &line, "uregs", &extras->user_registers);
	pickle_op(out, PICKLE_SET_ALL);
	return NULL;
}
