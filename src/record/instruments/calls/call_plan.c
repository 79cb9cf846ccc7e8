#include "record/instruments/calls/call_plan.h"

#include "base/file.h"
#include "base/spelling.h"
#include "binary/sites/libraries.h"
#include "kernel/bpf/function_probe.h"

static void release_sites(struct planned_sites *sites)
{
	VECTOR_RELEASE(&sites->offsets);
	VECTOR_RELEASE(&sites->cookies);
}

void call_plan_release(struct call_plan *plan)
{
	FOR_EACH(file, &plan->files)
		program_drop(&file->program);
	FOR_EACH(function, &plan->functions) {
		VECTOR_RELEASE(&function->starts);
		release_sites(&function->entries);
		release_sites(&function->exits);
	}
	VECTOR_RELEASE(&plan->files);
	VECTOR_RELEASE(&plan->functions);
	program_drop(&plan->kernel);
	binaries_drop(&plan->binaries);
	strings_release(&plan->strings);
}

static struct stint_error *intern(struct call_plan *plan, const char *text, const char **out)
{
	TRY_ALLOC(*out = strings_intern(&plan->strings, text, strlen(text)));
	return NULL;
}

/// The copies and overloads of a name are one function. OUT gets NULL if an earlier pattern, before FIRST, gave it.
static struct stint_error *add_function(struct call_plan *plan, size_t first, struct timed_function described,
					struct planned_function **out)
{
	TRY(intern(plan, described.name, &described.name));
	FOR_EACH(function, &plan->functions) {
		if (function->described.name != described.name || strcmp(function->described.file, described.file) != 0)
			continue;
		*out = function->described.number < first ? NULL : function;
		return NULL;
	}
	if (plan->functions.count == MOST_TIMED_FUNCTIONS)
		return error_cure(error_new(STINT_ERROR_USAGE, "that is more than %d functions", MOST_TIMED_FUNCTIONS),
				  "Name fewer. `stint profile` shows which of many take the time.");
	described.number = plan->functions.count;
	TRY_ALLOC(VECTOR_PUSH(&plan->functions, (struct planned_function){ described }));
	*out = VECTOR_LAST(&plan->functions);
	return NULL;
}

uint64_t cookie_of_boundary(const struct planned_function *function, const struct boundary *boundary)
{
	static const unsigned actions[][2] = {
		{ BOUNDARY_ENTRY, SITE_ENTERS },       { BOUNDARY_RESTART, SITE_RESTARTS },
		{ BOUNDARY_TAIL_CALL, SITE_JUMPS },    { BOUNDARY_ESCAPE, SITE_STRAYS },
		{ BOUNDARY_RETURN, SITE_RETURNS },     { BOUNDARY_IN_CALLEE, SITE_IS_SHARED },
		{ BOUNDARY_STEPPED, SITE_IS_STEPPED },
	};
	union site_cookie cookie = { .function = function->described.number,
				     function->is_go ? SITE_IS_GO : 0,
				     boundary->depth };
	for (size_t i = 0; i < COUNT_OF(actions); i++)
		cookie.actions |= boundary->kinds & actions[i][0] ? actions[i][1] : 0;
	return cookie.word;
}

static struct stint_error *add_sites(struct call_plan *plan, struct probed_file *file,
				     const struct program_symbol *symbol, struct planned_function *function)
{
	const struct program *program = file->program;
	if (symbol->is_indirect)
		return error_cure(error_new(STINT_ERROR_USAGE, "it only chooses which variant this CPU is to run"),
				  "Name the variant, as `stint report` shows it.");
	struct binary *binary =
		binaries_get(plan->binaries,
			     &(struct binary_identity){ BINARY_FILE, program->path, program->files.runtime->build_id });
	TRY_ALLOC(binary);
	SCOPED(boundaries) boundaries = { 0 };
	TRY(boundaries_find(binary, symbol->offset, symbol->size, &boundaries));
	function->is_go = boundaries.is_go;
	function->program = program;
	TRY_ALLOC(VECTOR_PUSH(&function->starts, symbol->offset));
	FOR_EACH(boundary, &boundaries) {
		struct planned_sites *sites =
			boundary->kinds & (BOUNDARY_ENTRY | BOUNDARY_RESTART) ? &function->entries : &function->exits;
		TRY_ALLOC(VECTOR_PUSH(&sites->offsets, boundary->key) &&
			  VECTOR_PUSH(&sites->cookies, cookie_of_boundary(function, boundary)));
	}
	return NULL;
}

/// FILE is NULL for the kernel. A name that it lacks is no error here.
static struct stint_error *add_matches(struct call_plan *plan, struct probed_file *file, const char *pattern,
				       bool *is_found)
{
	const struct program *program = file ? file->program : plan->kernel;
	SCOPED(text) scratch = { 0 };
	size_t first = plan->functions.count;
	const struct program_symbol *last = NULL;
	FOR_EACH(symbol, &program->functions) {
		bool is_alias = file && last && last->address == symbol->address;
		if (is_alias || !program_name_matches(pattern, symbol->name, &scratch))
			continue;
		last = symbol;
		const char *name = !file		     ? symbol->name
				   : strpbrk(pattern, "*?[") ? program_source_name(symbol->name, true, &scratch)
							     : pattern;
		struct planned_function *function;
		TRY(add_function(plan, first,
				 (struct timed_function){ 0, !file, name, file ? file->name : "the kernel" },
				 &function));
		if (file && function)
			TRY(error_within(add_sites(plan, file, symbol, function), "cannot time %s in %s", name,
					 file->name));
	}
	*is_found = last;
	return NULL;
}

static void offer_names(struct near_names *near, const struct program *program)
{
	SCOPED(text) scratch = { 0 };
	for (size_t i = 0; program && i < program->functions.count; i++)
		near_names_offer(near, program_source_name(program->functions.items[i].name, true, &scratch));
}

static struct stint_error *unknown_name(const struct call_plan *plan, const char *pattern)
{
	SCOPED(near_names) near = { .typed = pattern };
	FOR_EACH(file, &plan->files)
		offer_names(&near, file->program);
	offer_names(&near, plan->kernel);
	SCOPED(text) places = { 0 };
	if (plan->files.count)
		text_format(&places, "%s%s", plan->files.items->name, plan->files.count > 1 ? ", its libraries" : "");
	if (plan->kernel)
		text_format(&places, "%sthe kernel", places.count ? " or " : "");
	return near_names_cure(
		&near, error_new(STINT_ERROR_NOT_FOUND, "there is no function %s in %s", pattern, text_string(&places)),
		plan->files.count
			? "One that is always inlined has no calls, and a stripped file needs its debug symbols. "
			  "Give -x FILE for a library that is loaded later, or for a program that the command "
			  "starts."
			: "/proc/kallsyms lists them. One that is always inlined has no calls.");
}

/// A process may have code in files that are no programs, and a command may be a script.
static struct stint_error *open_file(struct call_plan *plan, const struct record_options *options, const char *path)
{
	struct probed_file *file = VECTOR_ADD(&plan->files);
	TRY_ALLOC(file);
	OWNED(stint_error) error =
		program_open(path, &(struct binary_search){ .cache = options->cache }, &file->program);
	if (error && options->calls.file)
		return TAKE(error);
	char target[PATH_MAX] = "";
	path = file->program ? file->program->path : path;
	if (strstr(path, "/map_files/") && readlink(path, target, sizeof(target) - 1) > 0)
		path = target;
	return intern(plan, path + file_folder_length(path), &file->name);
}

static struct stint_error *find_name(struct call_plan *plan, const struct record_options *options,
				     const struct strings *paths, const char *pattern)
{
	bool is_found = false;
	for (size_t i = 0; i < paths->count && !is_found; i++) {
		if (i == plan->files.count)
			TRY(open_file(plan, options, paths->items[i]));
		if (plan->files.items[i].program)
			TRY(add_matches(plan, &plan->files.items[i], pattern, &is_found));
	}
	if (!is_found && !options->calls.file) {
		TRY(plan->kernel ? NULL : program_open_kernel(NULL, &plan->kernel));
		TRY(add_matches(plan, NULL, pattern, &is_found));
	}
	return is_found ? NULL : unknown_name(plan, pattern);
}

static struct stint_error *list_files(const struct record_options *options, const struct target *target,
				      struct strings *paths)
{
	const struct call_options *calls = &options->calls;
	if (calls->only_kernel)
		return NULL;
	if (calls->file)
		return strings_intern(paths, calls->file, strlen(calls->file)) ? NULL : error_no_memory();
	if (target->kind == TARGET_COMMAND)
		return list_files_of_command(*options->command, paths);
	FOR_EACH(pid, &target->pids)
		TRY(list_files_of_process(*pid, paths));
	return NULL;
}

struct stint_error *call_plan_make(struct call_plan *plan, const struct record_options *options,
				   const struct target *target)
{
	SCOPED(strings) paths = { 0 };
	TRY(list_files(options, target, &paths));
	TRY(binaries_new(&(struct binary_search){ 0 }, &plan->binaries));
	for (size_t i = 0; i < options->calls.count; i++)
		TRY(find_name(plan, options, &paths, options->calls.names[i]));
	return NULL;
}
