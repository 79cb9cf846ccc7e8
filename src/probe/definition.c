#include "probe/definition.h"

#include "base/spelling.h"
#include "base/words.h"
#include "probe/registers.h"
#include "probe/sites.h"

#include <ctype.h>
#include <inttypes.h>

#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

/// An argument may be out of reach at some of a probe's sites.
struct reach {
	size_t misses;
	struct stint_error *first_miss;
};

struct defining {
	struct probe_target *target;
	const struct probe_request *request;
	struct arena *arena;
	struct reach reaches[MOST_PROBE_ARGUMENTS];
};

static void defining_release(struct defining *defining)
{
	for (size_t i = 0; i < MOST_PROBE_ARGUMENTS; i++)
		stint_error_drop(&defining->reaches[i].first_miss);
}

void probe_definitions_release(struct probe_definitions *definitions)
{
	FOR_EACH(definition, definitions)
		VECTOR_RELEASE(&definition->arguments);
	VECTOR_RELEASE(definitions);
	arena_release(&definitions->arena);
}

static bool has_argument(const struct probe_definition *definition, const char *name)
{
	FOR_EACH(fetch, &definition->arguments)
		if (fetch->name && !strcmp(fetch->name, name))
			return true;
	return false;
}

/// The kernel refuses a name that the event has already.
static struct stint_error *add_fetch(struct arena *arena, struct probe_definition *definition, struct fetch fetch)
{
	const char *stem = fetch.name;
	for (unsigned number = 1; stem && has_argument(definition, fetch.name); number++)
		TRY_ALLOC(fetch.name = arena_format(arena, "%.*s_%u", LONGEST_ARGUMENT_NAME - 4, stem, number));
	return VECTOR_PUSH(&definition->arguments, fetch) ? NULL : error_no_memory();
}

/// The kernel knows no symbols of a program, so @NAME becomes that one's distance in the file.
static struct stint_error *place_symbol(const struct defining *defining, const struct probe_site *site,
					const char **value)
{
	const struct program *program = defining->target->program;
	const char *sign = strchr(*value, '@');
	if (program->is_kernel || !sign || (!isalpha((uint8_t)sign[1]) && sign[1] != '_'))
		return NULL;
	size_t length = strspn(sign + 1, NAME_LETTERS ".");
	const char *name = arena_string(defining->arena, sign + 1, length);
	TRY_ALLOC(name);
	const struct program_symbol *data = program_data_named(program, name);
	if (!data) {
		SCOPED(near_names) near = { .typed = name };
		FOR_EACH(symbol, &program->data)
			near_names_offer(&near, symbol->name);
		return near_names_cure(&near,
				       error_new(STINT_ERROR_USAGE, "%s has no variable %s", program->path, name),
				       "`nm` lists those that it has.");
	}
	char *rest;
	uint64_t offset =
		data->address - site->symbol.address + site->symbol.offset + strtoull(sign + 1 + length, &rest, 0);
	TRY_ALLOC(*value = arena_format(defining->arena, "%.*s@+0x%" PRIx64 "%s", (int)(sign - *value), *value, offset,
					rest));
	return NULL;
}

static struct stint_error *add_raw(struct arena *arena, uint16_t machine, const struct probe_argument *argument,
				   const char *value, struct probe_definition *definition)
{
	TRY(registers_check(machine, value));
	struct fetch fetch = { argument->name ? arena_format(arena, "%s", argument->name) : NULL,
			       arena_format(arena, "%s", value),
			       argument->type ? arena_format(arena, "%s", argument->type) : NULL };
	TRY_ALLOC(fetch.value && !fetch.name == !argument->name && !fetch.type == !argument->type);
	return add_fetch(arena, definition, fetch);
}

static struct stint_error *add_all(const struct defining *defining, const struct variables *variables,
				   const struct probe_argument *argument, struct probe_definition *definition)
{
	FOR_EACH(variable, variables) {
		if (variable->is_global || (argument->kind == ARGUMENT_PARAMETERS && !variable->is_parameter) ||
		    variables_find(variables, variable->name) != variable)
			continue;
		struct fetch fetch;
		OWNED(stint_error) error =
			fetch_variable(&variables->types, variable, argument, defining->arena, &fetch);
		if (error)
			note(defining->target->options->search.notes, variable->is_parameter ? NOTE_INFO : NOTE_DETAIL,
			     "%s leaves one out: %s", argument->value, stint_error_message(error));
		else
			TRY(add_fetch(defining->arena, definition, fetch));
	}
	return NULL;
}

static struct stint_error *unknown_variable(const struct probe_site *site, const struct variables *variables,
					    const char *name)
{
	SCOPED(near_names) near = { .typed = name };
	SCOPED(text) locals = { 0 };
	FOR_EACH(variable, variables) {
		near_names_offer(&near, variable->name);
		if (!variable->is_global)
			text_format(&locals, "%s%s", locals.count ? ", " : "It has ", variable->name);
	}
	text_put(&locals, locals.count ? "." : "It has none there.");
	return near_names_cure(
		&near, error_new(STINT_ERROR_NOT_FOUND, "%s has no variable %s at this place", site->code.name, name),
		text_string(&locals));
}

static struct stint_error *add_argument(const struct defining *defining, const struct probe_site *site,
					const struct probe_argument *argument, struct probe_definition *definition)
{
	struct probe_target *target = defining->target;
	if (argument->kind == ARGUMENT_RAW) {
		const char *value = argument->value;
		TRY(place_symbol(defining, site, &value));
		return add_raw(defining->arena, probe_target_machine(target), argument, value, definition);
	}
	if (argument->is_user_memory && !target->program->is_kernel)
		return error_new(STINT_ERROR_USAGE,
				 "@user is for the kernel's probes: all of a program's memory is the user's");
	AUTO_VECTOR struct variables variables = { 0 };
	TRY(probe_site_variables(target, site, definition->is_return, &variables));
	if (argument->kind != ARGUMENT_VARIABLE)
		return add_all(defining, &variables, argument, definition);
	const struct variable *variable = variables_find(&variables, argument->value);
	if (!variable)
		return unknown_variable(site, &variables, argument->value);
	struct fetch fetch;
	TRY(fetch_variable(&variables.types, variable, argument, defining->arena, &fetch));
	TRY_ALLOC(!fetch.type || (fetch.type = arena_format(defining->arena, "%s", fetch.type)));
	return add_fetch(defining->arena, definition, fetch);
}

static const char *place_of(const struct program *program, const struct probe_site *site, struct arena *arena)
{
	const struct program_symbol *symbol = &site->symbol;
	if (!program->is_kernel)
		return arena_format(arena, "0x%" PRIx64, symbol->offset + site->into);
	if (symbol->module)
		return arena_format(arena, "%s:%s+%" PRIu64, symbol->module, symbol->name, site->into);
	// Counting from _text tells apart the functions that share a name.
	if (program->text)
		return arena_format(arena, "_text+%" PRIu64, site->code.address - program->text);
	return arena_format(arena, "%s+%" PRIu64, symbol->name, site->into);
}

static const char *event_of(const struct defining *defining, const struct probe_site *site)
{
	const struct probe_point *point = &defining->request->point;
	struct arena *arena = defining->arena;
	const char *suffix = point->is_return		      ? "__return"
			     : point->function && point->line ? arena_format(arena, "_L%u", point->line)
							      : "";
	const char *name = point->function && !is_glob(point->function) ? point->function : site->code.name;
	if (defining->request->event || !suffix)
		return suffix ? arena_format(arena, "%s", defining->request->event) : NULL;
	const char *stem = arena_string(arena, name, strcspn(name, "@"));
	stem = stem ? probe_name_of(arena, stem, LONGEST_EVENT_NAME - strlen(suffix)) : NULL;
	return stem ? arena_format(arena, "%s%s", stem, suffix) : NULL;
}

static const char *group_of(const struct defining *defining)
{
	const struct program *program = defining->target->program;
	if (defining->request->group || program->is_kernel)
		return arena_format(defining->arena, "%s", defining->request->group ?: "probe");
	const char *file = basename(program->path);
	return arena_format(defining->arena, "probe_%.*s",
			    (int)MIN(strspn(file, NAME_LETTERS), LONGEST_EVENT_NAME - strlen("probe_")), file);
}

static struct stint_error *define_site(struct defining *defining, const struct probe_site *site,
				       struct probe_definition *definition)
{
	const struct program *program = defining->target->program;
	*definition = (struct probe_definition){ group_of(defining), event_of(defining, site),
						 defining->request->point.is_return,
						 program->is_kernel ? NULL : program->path,
						 place_of(program, site, defining->arena) };
	TRY_ALLOC(definition->group && definition->event && definition->place);
	struct reach *reach = defining->reaches;
	FOR_EACH(argument, &defining->request->arguments) {
		OWNED(stint_error) error = add_argument(defining, site, argument, definition);
		if (error && stint_error_code(error) != STINT_ERROR_NOT_FOUND &&
		    stint_error_code(error) != STINT_ERROR_UNSUPPORTED)
			return TAKE(error);
		if (error && !reach->misses++)
			reach->first_miss = TAKE(error);
		reach++;
	}
	return NULL;
}

static struct stint_error *define_sites(struct probe_target *target, const struct probe_request *request,
					struct probe_definitions *definitions)
{
	bool reads_variables = false;
	FOR_EACH(argument, &request->arguments)
		reads_variables |= argument->kind != ARGUMENT_RAW;
	AUTO_VECTOR struct probe_sites sites = { 0 };
	TRY(probe_sites_find(target, &request->point, reads_variables, &sites));
	SCOPED(defining) defining = { target, request, &definitions->arena };
	FOR_EACH(site, &sites) {
		struct probe_definition *definition = VECTOR_ADD(definitions);
		TRY_ALLOC(definition);
		TRY(define_site(&defining, site, definition));
	}
	for (size_t i = 0; i < request->arguments.count; i++) {
		struct reach *reach = &defining.reaches[i];
		if (reach->misses == sites.count)
			return TAKE(reach->first_miss);
		if (reach->misses)
			note(target->options->search.notes, NOTE_WARNING,
			     "%zu of the %zu places of %s go without %s: %s", reach->misses, sites.count,
			     request->point.typed, request->arguments.items[i].typed,
			     stint_error_message(reach->first_miss));
	}
	return NULL;
}

/// Those that the user wrote take the place of all that the marker has.
static struct stint_error *choose_marker_arguments(struct arena *arena, const struct probe_request *request,
						   struct probe_definition *definition)
{
	AUTO_FREE struct fetch *own = TAKE(definition->arguments.items);
	size_t count = definition->arguments.count;
	VECTOR_RELEASE(&definition->arguments);
	FOR_EACH(argument, &request->arguments) {
		struct probe_argument chosen = *argument;
		for (size_t i = 0; i < count && chosen.kind != ARGUMENT_RAW; i++) {
			if (strcmp(own[i].name, argument->value) != 0)
				continue;
			chosen = (struct probe_argument){ .name = chosen.name ?: own[i].name,
							  .type = chosen.type ?: own[i].type,
							  .kind = ARGUMENT_RAW,
							  .value = own[i].value };
			if (ends_with(chosen.type, "string"))
				TRY_ALLOC(chosen.value = arena_format(arena, "+0(%s)", chosen.value));
			else if (!chosen.type[1])
				TRY_ALLOC(chosen.type = arena_format(arena, "%s%s", chosen.type, own[i].type + 1));
		}
		if (chosen.kind != ARGUMENT_RAW)
			return error_cure(error_new(STINT_ERROR_NOT_FOUND, "%s has no argument %s",
						    request->point.typed, chosen.value),
					  "-D with the marker alone shows those that it has.");
		TRY(add_raw(arena, OWN_MACHINE, &chosen, chosen.value, definition));
	}
	return NULL;
}

static struct stint_error *define_markers(struct probe_target *target, const struct probe_request *request,
					  struct probe_definitions *definitions)
{
	const struct probe_options *options = target->options;
	const struct probe_point *point = &request->point;
	SCOPED(markers) markers = { 0 };
	if (options->file)
		TRY(probe_target_open(target) ?: markers_read(target->program->files.runtime, &markers));
	else
		TRY(markers_read_cache(options->search.cache, &markers));
	size_t first = definitions->count;
	TRY(probe_define_markers(&markers, point->provider, point->marker, options->search.notes, definitions));
	if (definitions->count == first)
		return probe_unknown_marker(&markers, point->provider, point->marker,
					    options->file ? target->program->path : "the build-id cache");
	struct arena *arena = &definitions->arena;
	for (struct probe_definition *at = definitions->items + first; at <= VECTOR_LAST(definitions); at++) {
		TRY_ALLOC(at->group = arena_format(arena, "%s", request->group ?: at->group));
		TRY_ALLOC(at->event = arena_format(arena, "%s", request->event ?: at->event));
		if (request->arguments.count)
			TRY(choose_marker_arguments(arena, request, at));
	}
	return NULL;
}

struct stint_error *probe_define(struct probe_target *target, const char *text, struct probe_definitions *definitions)
{
	SCOPED(probe_request) request = { 0 };
	TRY(probe_request_parse(text, &request));
	if (!request.point.marker)
		TRY(probe_point_settle(target, &request.point));
	size_t first = definitions->count;
	TRY((request.point.marker ? define_markers : define_sites)(target, &request, definitions));
	const char *typed = arena_format(&definitions->arena, "%s", request.point.typed);
	TRY_ALLOC(typed);
	for (; first < definitions->count; first++) {
		definitions->items[first].typed = typed;
		definitions->items[first].request = definitions->requests;
	}
	definitions->requests++;
	return NULL;
}

void text_probe_definition(struct text *out, const struct probe_definition *definition, const char *path)
{
	text_format(out, "%c:%s/%s %s%s%s", definition->is_return ? 'r' : 'p', definition->group, definition->event,
		    path ?: "", path ? ":" : "", definition->place);
	text_probe_arguments(out, definition);
}

void text_probe_arguments(struct text *out, const struct probe_definition *definition)
{
	FOR_EACH(fetch, &definition->arguments)
		text_format(out, " %s%s%s%s%s", fetch->name ?: "", fetch->name ? "=" : "", fetch->value,
			    fetch->type ? ":" : "", fetch->type ?: "");
}

size_t probe_common_arguments(const struct probe_definition *a, const struct probe_definition *b)
{
	size_t count = 0;
	for (; count < MIN(a->arguments.count, b->arguments.count); count++) {
		const struct fetch *left = &a->arguments.items[count], *right = &b->arguments.items[count];
		if (strcmp(left->name ?: "", right->name ?: "") != 0 ||
		    strcmp(left->type ?: "", right->type ?: "") != 0)
			break;
	}
	return count;
}
