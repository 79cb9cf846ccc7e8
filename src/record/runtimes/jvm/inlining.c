#include "record/runtimes/jvm/inlining.h"

#include "base/bisect.h"

/// A scope's method, and perhaps its line. NO_SCOPE stands for the compiled method.
struct enclosure {
	uint32_t scope;
	bool has_line;
};

static size_t sites_before(const struct jvm_code *code, uint64_t offset)
{
	return BISECT(code->sites.count, at, code->sites.items[at].offset < offset);
}

const struct site *site_at(const struct jvm_code *code, uint64_t pc)
{
	size_t index = sites_before(code, pc - code->start);
	return index < code->sites.count && code->sites.items[index].offset == pc - code->start
		       ? &code->sites.items[index]
		       : NULL;
}

static const struct method_scope *scope_of(const struct jvm_code *code, uint32_t scope)
{
	return &code->scopes.items[scope - 1];
}

static uint32_t depth_of(const struct jvm_code *code, uint32_t scope)
{
	return scope ? scope_of(code, scope)->depth : 0;
}

/// The innermost method that both scopes are in.
static struct enclosure common_scope(const struct jvm_code *code, uint32_t a, uint32_t b)
{
	while (a && b) {
		const struct method_scope *first = scope_of(code, a), *second = scope_of(code, b);
		if (first->key.parent == second->key.parent && first->key.method == second->key.method)
			return (struct enclosure){ a, first->place.line == second->place.line };
		a = first->depth >= second->depth ? first->key.parent : a;
		b = second->depth >= first->depth ? second->key.parent : b;
	}
	return (struct enclosure){ NO_SCOPE };
}

/// test %eax,(REGISTER), which compilers put only on the way back to the top of a loop.
static bool is_poll(const struct jvm_code *code, uint32_t offset)
{
	struct cursor bytes = cursor_over(code->bytes + offset, code->end - code->start - offset);
	uint8_t first = cursor_u8(&bytes), opcode = first == 0x41 ? cursor_u8(&bytes) : first;
	return opcode == 0x85 && !(cursor_u8(&bytes) & 0xb8) && !bytes.overrun;
}

struct jumps {
	/// Those that lead back.
	VECTOR_OF(struct inlined_loop);
	/// Where the last return is.
	uint32_t last_return;
};

/// The loop of the poll at a site is the shortest that holds it. It belongs to what all its sites are in.
static void add_loop(struct jvm_code *code, const struct jumps *jumps, const struct site *poll)
{
	struct inlined_loop loop = { 0, UINT32_MAX };
	FOR_EACH(jump, jumps)
		if (jump->start <= poll->offset && poll->offset < jump->end &&
		    jump->end - jump->start < loop.end - loop.start)
			loop = *jump;
	// A way out of the method shows that the loop is in pieces, with other code between them.
	if (!loop.scope)
		return;
	loop.scope = poll->scope;
	for (size_t i = sites_before(code, loop.start + 1); i < sites_before(code, loop.end); i++)
		loop.scope = common_scope(code, loop.scope, code->sites.items[i].scope).scope;
	if (!VECTOR_PUSH(&code->loops, loop))
		code->loops.count = 0;
}

static void survey(struct inlining *inlining, struct jvm_code *code)
{
	enum {
		MOST_JUMPS = 4096
	};
	code->is_surveyed = true;
	AUTO_VECTOR struct jumps jumps = { 0 };
	struct site *next = code->sites.items, *last = VECTOR_LAST(&code->sites);
	bool is_straight = false;
	for (uint32_t at = 0, size = code->end - code->start; at < size && jumps.count < MOST_JUMPS;) {
		struct effect effect = { 0 };
		if (!effect_on_x86_64(&inlining->decoder, cursor_over(code->bytes + at, size - at), at, &effect))
			break;
		bool goes_back = (effect.flow == JUMPS || effect.flow == BRANCHES) && effect.target <= at;
		// Until it is known, a loop's scope only tells whether it is in one piece.
		if (goes_back && !VECTOR_PUSH(&jumps, (struct inlined_loop){ effect.target, at + effect.size,
									     effect.target >= jumps.last_return }))
			break;
		jumps.last_return = effect.flow == RETURNS ? at : jumps.last_return;
		is_straight &= effect.flow != JUMPS && effect.flow != RETURNS && effect.flow != TRAPS && !goes_back;
		for (at += effect.size; next <= last && next->offset <= at; next++) {
			next->is_reached_straight = is_straight;
			is_straight = true;
		}
	}
	for (size_t i = 0; i < code->sites.count && code->loops.count < MOST_JUMPS; i++)
		if (is_poll(code, code->sites.items[i].offset))
			add_loop(code, &jumps, &code->sites.items[i]);
}

static struct enclosure enclosure_of(struct inlining *inlining, struct jvm_code *code, uint32_t offset)
{
	size_t index = sites_before(code, offset);
	const struct site *next = index < code->sites.count ? &code->sites.items[index] : NULL;
	// A dense site describes the instructions that lead up to it.
	if (next && (next->offset == offset || inlining->is_dense))
		return (struct enclosure){ next->scope, true };
	struct enclosure found = { NO_SCOPE };
	if (!code->sites.count || inlining->is_dense)
		return found;
	if (!code->is_surveyed)
		survey(inlining, code);
	if (next && next->is_reached_straight)
		found = common_scope(code, next[-1].scope, next->scope);
	FOR_EACH(loop, &code->loops)
		if (offset >= loop->start && offset < loop->end &&
		    depth_of(code, loop->scope) > depth_of(code, found.scope))
			found = (struct enclosure){ loop->scope };
	return found;
}

void list_inlined(struct inlining *inlining, struct jvm_code *code, uint64_t pc, struct java_places *places)
{
	struct enclosure found = enclosure_of(inlining, code, pc - code->start);
	places->items[0] = code->place;
	places->count = !found.scope;
	for (uint32_t scope = found.scope; scope; scope = scope_of(code, scope)->key.parent)
		places->items[places->count++] = scope_of(code, scope)->place;
	if (!found.has_line)
		places->items[0].line = 0;
}
