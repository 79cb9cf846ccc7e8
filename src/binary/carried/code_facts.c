#include "binary/carried/code_facts.h"

#include "base/protobuf.h"
#include "binary/code/calls.h"
#include "binary/find/kept.h"
#include "binary/store.h"

static struct stored_fact fact_of(const struct code_question *question)
{
	uint64_t other = question->other ? kept_key_of(&question->other->identity) : 0;
	return (struct stored_fact){ { question->kind, question->offset, other, question->other_offset } };
}

static void keep(struct binary *binary, const struct code_question *question, struct code_answer answer)
{
	pthread_mutex_lock(&binary->store->lock);
	struct stored_fact *fact = SET_ADD(&binary->learnt, fact_of(question).key);
	binary->learnt.failed |= !fact;
	if (fact)
		fact->answer = answer;
	pthread_mutex_unlock(&binary->store->lock);
}

bool binary_recall(struct binary *binary, const struct code_question *question, struct code_answer *answer)
{
	const struct code_facts *facts = binary->carried ? &binary_carried(binary)->facts : NULL;
	const struct stored_fact *fact = facts && facts->count ? SET_FIND(facts, fact_of(question).key) : NULL;
	if (LIKELY(!fact))
		return false;
	*answer = fact->answer;
	if (binary->store->finder.search.learns_code)
		keep(binary, question, *answer);
	return true;
}

/// What a missing file answers would stand even where it is found.
void binary_learn(struct binary *binary, const struct code_question *question, struct code_answer answer)
{
	if (UNLIKELY(binary->store->finder.search.learns_code) && binary_cfi_machine(binary))
		keep(binary, question, answer);
}

static void write_rule(const struct cfi_rule *rule, struct text *out)
{
	proto_varint(out, rule->kind);
	proto_varint(out, rule->number);
	proto_varint(out, (uint32_t)rule->operand);
}

void code_facts_write(const struct code_facts *facts, struct text *out)
{
	out->failed |= facts->failed;
	FOR_EACH(fact, facts) {
		const struct cfi_row *row = fact->answer.row;
		const uint64_t numbers[] = {
			fact->key.kind,		fact->key.offset,    fact->key.other,
			fact->key.other_offset, fact->answer.number, row ? row->rule_count + 1 : 0
		};
		for (size_t i = 0; i < COUNT_OF(numbers); i++)
			proto_varint(out, numbers[i]);
		if (!row)
			continue;
		proto_varint(out, row->return_register);
		proto_varint(out, row->is_signal | row->is_root << 1);
		write_rule(&row->cfa, out);
		for (size_t i = 0; i < row->rule_count; i++)
			write_rule(&row->rules[i], out);
	}
}

static uint8_t take_below(struct cursor *part, uint64_t limit)
{
	uint64_t number = cursor_uleb(part);
	part->overrun |= number >= limit;
	return part->overrun ? 0 : number;
}

static struct cfi_rule take_rule(struct cursor *part)
{
	struct cfi_rule rule = { take_below(part, CFI_IS_EXPRESSION + 1) };
	rule.number = take_below(part, CFI_REGISTERS);
	uint32_t operand = cursor_uleb(part);
	part->overrun |= rule.kind == CFI_IN_REGISTER && operand >= CFI_REGISTERS;
	rule.operand = rule.kind < CFI_AT_EXPRESSION ? (int32_t)operand : 0;
	return rule;
}

/// NULL if there is no memory.
static const struct cfi_row *take_row(struct cursor *part, uint8_t count, struct arena *memory)
{
	struct cfi_rule *rules = arena_zeroed(memory, count + 1, sizeof(*rules));
	struct cfi_row row = { take_below(part, CFI_REGISTERS), count, .rules = rules,
			       .expressions = (const uint8_t *)"" };
	unsigned flags = take_below(part, 4);
	row.is_signal = flags & 1;
	row.is_root = flags & 2;
	row.cfa = take_rule(part);
	for (size_t i = 0; rules && i < count; i++)
		rules[i] = take_rule(part);
	return rules ? arena_copy(memory, &row, sizeof(row)) : NULL;
}

/// Those who ask index tables by some answers.
static bool is_possible(const struct stored_fact *fact)
{
	uint64_t number = fact->answer.number;
	switch (fact->key.kind) {
	case ASK_TABLE:
		return number <= CODE_DETOUR &&
		       (fact->answer.row || (number != CODE_DESCRIBED && number != CODE_DUMPED));
	case ASK_CALL_KIND:
		return number <= CALL_INDIRECT;
	default:
		return true;
	}
}

struct stint_error *code_facts_read(struct cursor part, struct code_facts *facts)
{
	while (cursor_left(&part)) {
		struct stored_fact read = { { cursor_uleb(&part) } };
		read.key.offset = cursor_uleb(&part);
		read.key.other = cursor_uleb(&part);
		read.key.other_offset = cursor_uleb(&part);
		read.answer.number = cursor_uleb(&part);
		uint8_t rules = take_below(&part, CFI_REGISTERS + 2);
		TRY_ALLOC(!rules || (read.answer.row = take_row(&part, rules - 1, &facts->rows)));
		if (part.overrun || !is_possible(&read))
			return error_new(STINT_ERROR_DAMAGED, "what they say of its code is impossible");
		struct stored_fact *fact = SET_ADD(facts, read.key);
		TRY_ALLOC(fact);
		*fact = read;
	}
	return NULL;
}

void code_facts_release(struct code_facts *facts)
{
	SET_RELEASE(facts);
	arena_release(&facts->rows);
}
