#include "stream/filter.h"

#include "binary/demangle.h"
#include "perfdata/features.h"
#include "perfdata/waits.h"

#include <ctype.h>
#include <fnmatch.h>

struct stint_error *ranges_parse(struct ranges *ranges, const char *text)
{
	AUTO_FREE char *copy = strdup(text);
	TRY_ALLOC(copy);
	for (char *rest = copy; rest;) {
		char *last = strsep(&rest, ","), *first = strsep(&last, "-");
		struct range range;
		if (!string_to_u64(trim(first), &range.first) ||
		    !string_to_u64(trim(last ? last : first), &range.last) || range.first > range.last)
			return error_new(STINT_ERROR_USAGE, "'%s' is not a list of numbers such as 1,4-6", text);
		TRY_ALLOC(VECTOR_PUSH(ranges, range));
	}
	return NULL;
}

/// Reads seconds exactly, which a double could not. Leaves NS alone if there is no number.
static const char *take_seconds(const char *at, uint64_t *ns)
{
	if (!isdigit((unsigned char)*at))
		return at;
	char *end;
	uint64_t seconds = strtoull(at, &end, 10);
	*ns = MIN(seconds, UINT64_MAX / NS_PER_SECOND - 1) * NS_PER_SECOND;
	at = end + (*end == '.');
	for (uint64_t unit = NS_PER_SECOND / 10; *end == '.' && isdigit((unsigned char)*at); unit /= 10)
		*ns += (uint64_t)(*at++ - '0') * unit;
	return at;
}

static struct stint_error *parse_spans(struct ranges *times, const char *text)
{
	for (const char *at = text + strspn(text, " "); *at; at += strspn(at, " ")) {
		struct range span = { 0, UINT64_MAX };
		const char *start = at;
		at = take_seconds(at, &span.first);
		if (*at == ',')
			at = take_seconds(at + 1, &span.last);
		if (at == start || (*at && *at != ' ') || span.first > span.last)
			return error_new(STINT_ERROR_USAGE, "'%s' is not a span of seconds such as 12.5,13", text);
		TRY_ALLOC(VECTOR_PUSH(times, span));
	}
	return NULL;
}

/// Reads "P%", "P%/N" or "P%-Q%" as shares from 0 to 1.
static bool parse_slice(const char *text, double *from, double *to)
{
	char *end;
	double share = strtod(text, &end) / 100;
	if (end == text || *end++ != '%')
		return false;
	uint64_t number = 1;
	if (*end == '-') {
		*from = share;
		*to = strtod(end + 1, &end) / 100;
		if (strcmp(end, "%") != 0)
			return false;
	} else {
		if (*end && (*end != '/' || !string_to_u64(end + 1, &number) || !number))
			return false;
		*from = share * (double)(number - 1);
		*to = share * (double)number;
	}
	const double rounding = 1e-9;
	return *from >= 0 && *from < *to && *to <= 1 + rounding;
}

static struct stint_error *span_of_samples(const struct recording *recording, struct range *span)
{
	struct cursor body = feature_body(recording, FEATURE_SAMPLE_TIME);
	span->first = cursor_u64(&body);
	span->last = cursor_u64(&body);
	if (span->last && span->last >= span->first && span->last < FIRST_FALSE_TIME)
		return NULL;
	return error_cure(error_new(STINT_ERROR_USAGE, "%s does not say when its first and last samples were taken",
				    recording->path),
			  "Give seconds, as `stint script` prints them without --reltime, and leave that flag out.");
}

static struct stint_error *parse_slices(struct ranges *times, const char *text, const struct recording *recording)
{
	struct range whole;
	TRY(span_of_samples(recording, &whole));
	uint64_t first = whole.first, last = whole.last;
	AUTO_FREE char *copy = strdup(text);
	TRY_ALLOC(copy);
	for (char *rest = copy; rest;) {
		double from, to;
		if (!parse_slice(trim(strsep(&rest, ",")), &from, &to))
			return error_new(STINT_ERROR_USAGE, "'%s' is not a slice such as 10%%/2 or 0%%-10%%", text);
		long double length = last - first;
		struct range span = { first + (uint64_t)(from * length), first + (uint64_t)(MIN(to, 1) * length) };
		// Neighbouring slices must not share a sample.
		span.last -= to < 1 && span.last > span.first;
		// A wait may have begun before the first sample.
		span = (struct range){ from > 0 ? span.first : 0, to < 1 ? span.last : UINT64_MAX };
		TRY_ALLOC(VECTOR_PUSH(times, span));
	}
	return NULL;
}

struct stint_error *filter_set_times(struct filter *filter, const char *text, bool relative,
				     const struct recording *recording)
{
	bool is_sliced = strchr(text, '%');
	TRY(is_sliced ? parse_slices(&filter->times, text, recording) : parse_spans(&filter->times, text));
	struct range whole = { 0 };
	if (relative && !is_sliced)
		TRY(span_of_samples(recording, &whole));
	FOR_EACH(span, &filter->times) {
		span->first = whole.first + MIN(span->first, FIRST_FALSE_TIME - whole.first);
		span->last = whole.first + MIN(span->last, FIRST_FALSE_TIME - 1 - whole.first);
	}
	return NULL;
}

struct stint_error *filter_check(const struct filter *filter, const struct recording *recording)
{
	if (filter->cpus.count && !recording_samples_have(recording, PERF_SAMPLE_CPU))
		return error_cure(error_new(STINT_ERROR_USAGE,
					    "the samples in %s do not say which CPU they were taken on",
					    recording->path),
				  "Record with --sample-cpu to use --cpu.");
	if (filter->times.count && !recording_samples_have(recording, PERF_SAMPLE_TIME))
		return error_cure(error_new(STINT_ERROR_USAGE, "the samples in %s have no times", recording->path),
				  "Record with -T to use --time.");
	return NULL;
}

static int compare_with_listed(const void *name, const void *listed)
{
	return strcmp(name, *(char *const *)listed);
}

static bool is_listed(const struct name_list *list, const char *name)
{
	for (size_t i = 0; list->has_globs && i < list->count; i++)
		if (!fnmatch(list->names[i], name, 0))
			return true;
	return bsearch(name, list->names, list->count, sizeof(*list->names), compare_with_listed);
}

bool filter_shows_task(const struct filter *filter, const struct task *task)
{
	char buffer[COMM_BUFFER_SIZE];
	return ranges_allow(&filter->pids, (uint32_t)task->pid) && ranges_allow(&filter->tids, (uint32_t)task->tid) &&
	       filter_shows_vcpu(filter, task) &&
	       (!filter->comms.count || is_listed(&filter->comms, comm_or_tid(task->comm, task->tid, buffer)));
}

static bool differ_only_in_spaces(const char *a, const char *b)
{
	for (;; a++, b++) {
		a += strspn(a, " ");
		b += strspn(b, " ");
		if (*a != *b || !*a)
			return *a == *b;
	}
}

/// By the name that is shown, the mangled one, or the one with parameters.
static bool is_listed_function(const struct name_list *list, struct binary *binary, const struct symbol *symbol)
{
	const char *shown = binary_symbol_name(binary, symbol);
	if (is_listed(list, shown) || (shown != symbol->raw_name && is_listed(list, symbol->raw_name)))
		return true;
	// Demangling is slow, so it is tried only where the names begin alike.
	size_t stem = shown == symbol->raw_name ? 0 : strcspn(shown, "<( ");
	for (size_t i = 0; list->has_signatures && i < list->count; i++) {
		SCOPED(text) full = { 0 };
		if (memmem(list->names[i], strlen(list->names[i]), shown, stem) &&
		    demangle(symbol->raw_name, NAMES_LONG, &full) &&
		    differ_only_in_spaces(list->names[i], text_string(&full)))
			return true;
	}
	return false;
}

bool filter_shows_place(const struct filter *filter, struct binary *binary, const struct symbol *symbol)
{
	if (filter->only_named && !symbol)
		return false;
	if (filter->files.count && !is_listed(&filter->files, binary ? binary_short_name(binary) : UNKNOWN_NAME) &&
	    !(binary && is_listed(&filter->files, binary_identity(binary)->path)))
		return false;
	return !filter->symbols.count || (symbol && is_listed_function(&filter->symbols, binary, symbol));
}

bool filter_shows_record(const struct filter *filter, const struct window *window, const struct observation *seen)
{
	const struct sample *sample = &seen->sample;
	if (record_type(sample->record) != PERF_RECORD_SAMPLE)
		return ranges_allow(&filter->cpus, (uint32_t)sample->cpu) && filter_shows_vcpu(filter, &seen->task);
	struct task task = seen->task;
	task.pid = sample->pid;
	if (!filter_spans(filter, sample) || (filter_picks_tasks(filter) && !filter_shows_task(filter, &task)))
		return false;
	if (!filter_picks_places(filter))
		return true;
	struct place place = window_place(window, seen, sample->mode, sample->ip);
	return filter_shows_place(filter, place.binary,
				  filter->symbols.count || filter->only_named ? place_symbol(&place) : NULL);
}

void filter_release(struct filter *filter)
{
	VECTOR_RELEASE(&filter->cpus);
	VECTOR_RELEASE(&filter->times);
	VECTOR_RELEASE(&filter->pids);
	VECTOR_RELEASE(&filter->tids);
	VECTOR_RELEASE(&filter->parallelisms);
	VECTOR_RELEASE(&filter->shown_cpus);
	VECTOR_RELEASE(&filter->machines);
	VECTOR_RELEASE(&filter->vcpus);
}
