#include "render/export/export.h"
#include "base/clock.h"
#include "cli/commands.h"
#include "cli/named_input.h"
#include "cli/result_file.h"
#include "perfdata/features.h"
#include "perfdata/waits.h"
#include "rewrite/distinct.h"

enum {
	DEFAULT_BUCKET_SECONDS = 60,
	MOST_SKEW_PERCENT = 10,
	/// Slots go by the recording's clock and buckets by the time of day, so a slot may straddle a bucket's edge.
	SLOTS_PER_BUCKET = 100
};

#define NAMED_FORMAT(name) { #name, &name##_format },
static const struct format {
	const char *name;
	const struct export_format *is;
} formats[] = { FOR_EACH_FORMAT(NAMED_FORMAT) };

#define AFTER_BAR(name) "|" #name
static const char format_names[] = FOR_EACH_FORMAT(AFTER_BAR);

struct labels {
	VECTOR_OF(struct label);
	struct arena keys;
};

struct export_flags {
	struct named_flags named;
	const struct format *format;
	const char *output, *host;
	struct labels labels;
	unsigned bucket_seconds;
};

static void export_flags_release(struct export_flags *flags)
{
	named_flags_release(&flags->named);
	VECTOR_RELEASE(&flags->labels);
	arena_release(&flags->labels.keys);
}

static struct stint_error *offer_formats(struct stint_error *error)
{
	SCOPED(text) names = { 0 };
	for (size_t i = 0; i < COUNT_OF(formats); i++)
		text_format(&names, "%s%s", i ? ", " : "", formats[i].name);
	return error_cure(error, "Give --format one of these: %s.", text_string(&names));
}

static struct stint_error *parse_format(const struct flag_use *use, void *field)
{
	for (size_t i = 0; i < COUNT_OF(formats); i++) {
		if (!strcasecmp(use->text, formats[i].name)) {
			*(const struct format **)field = &formats[i];
			return NULL;
		}
	}
	return offer_formats(error_new(STINT_ERROR_USAGE, "there is no format '%s'", use->text));
}

static struct stint_error *parse_label(const struct flag_use *use, void *field)
{
	struct labels *labels = field;
	const char *equals = strchr(use->text, '=');
	if (!equals || equals == use->text)
		return error_new(STINT_ERROR_USAGE, "'%s' is not KEY=VALUE", use->text);
	const char *key = arena_string(&labels->keys, use->text, equals - use->text);
	TRY_ALLOC(key);
	FOR_EACH(label, labels)
		if (!strcmp(label->key, key))
			return error_new(STINT_ERROR_USAGE, "'%s' is given twice", key);
	return VECTOR_PUSH(labels, (struct label){ key, equals + 1 }) ? NULL : error_no_memory();
}

static struct stint_error *parse_bucket(const struct flag_use *use, void *field)
{
	TRY(parse_unsigned(use, field));
	return *(unsigned *)field ? NULL : error_new(STINT_ERROR_USAGE, "a bucket is at least 1 second");
}

#define FIELD(name) offsetof(struct export_flags, name)
static const struct flag export_flag_table[] = {
	{ 0, "format", VALUE_REQUIRED, parse_format, FIELD(format), "What to write", format_names + 1 },
	{ 'o', "output", VALUE_REQUIRED, parse_text, FIELD(output),
	  "Write to this file, gzipped if it ends with .gz (standard output)", "FILE" },
	{ 0, "label", VALUE_REQUIRED, parse_label, FIELD(labels), "Add this to each row of jsonl or sample of pprof",
	  "KEY=VALUE" },
	{ 0, "bucket", VALUE_REQUIRED, parse_bucket, FIELD(bucket_seconds), "Sum jsonl over so many seconds (60)",
	  "N" },
	{ 0, "host", VALUE_REQUIRED, parse_text, FIELD(host), "What jsonl calls the machine (as recorded)", "NAME" },
	{ 0 },
};

static struct stint_error *check_flags(const struct export_flags *flags)
{
	const struct format *format = flags->format;
	const char *misplaced = flags->labels.count && !format->is->labels	? "--label"
				: flags->bucket_seconds && !format->is->buckets ? "--bucket"
				: flags->host && !format->is->buckets		? "--host"
										: NULL;
	if (misplaced)
		return error_cure(error_new(STINT_ERROR_USAGE, "%s has no place for %s", format->name, misplaced),
				  "Use --format jsonl.");
	if (flags->named.samples.weight && format->is->unweighted)
		return error_cure(error_new(STINT_ERROR_USAGE, "%s has no place for --weight", format->name),
				  "Use --format firefox or pprof.");
	return require_distinct(input_path(&flags->named.input), flags->output ? flags->output : "-");
}

/// How much of the whole would be shown under other stacks if every sample weighed the same, in percent.
static struct stint_error *measure_skew(const struct named_profile *named, double *percent)
{
	AUTO_FREE struct sum *sums = calloc(named->stacks.count + 1, sizeof(*sums));
	TRY_ALLOC(sums);
	struct sum all = { 0 };
	FOR_EACH(weight, &named->weights) {
		sum_add(&sums[weight->stack], weight->sum);
		sum_add(&all, weight->sum);
	}
	*percent = 0;
	for (size_t i = 0; i < named->stacks.count; i++)
		*percent += MAX(percent_of(sums[i].period, all.period) - percent_of(sums[i].samples, all.samples), 0);
	return NULL;
}

/// A wait is one sample however long it is, and at a frequency the kernel may give each sample another period.
static struct stint_error *require_weights(const struct export_flags *flags, const struct named_profile *named)
{
	const struct format *format = flags->format;
	if (!format->is->unweighted || !named->weights.count)
		return NULL;
	const char *event = named->events.items[named->weights.items->event].name;
	bool has_waits = starts_with(event, WAIT_EVENT_NAME) || !strcmp(event, WALL_EVENT_NAME) ||
			 !strcmp(event, CRITICAL_EVENT_NAME);
	if (has_waits && !flags->named.samples.view && !flags->named.event)
		return NULL;
	double skew;
	TRY(measure_skew(named, &skew));
	if (!has_waits && skew <= MOST_SKEW_PERCENT)
		return NULL;
	return error_cure(error_new(STINT_ERROR_USAGE, "%s has no weights for its samples, and those of %s need them",
				    format->name, event),
			  "Use --format firefox or pprof, or %s.",
			  has_waits ? "leave out --view and --event, and waits become states of their threads"
				    : "record with -e cpu-clock or a fixed period (-c)");
}

/// Without a record of both clocks, the last sample is taken to be as old as the file.
static struct stint_error *settle_times(struct export *export, const struct recording *recording,
					const struct format *format)
{
	struct cursor span = feature_body(recording, FEATURE_SAMPLE_TIME);
	uint64_t first = cursor_u64(&span), last = cursor_u64(&span);
	if (span.overrun || !last || first > last || last >= FIRST_FALSE_TIME) {
		first = UINT64_MAX;
		last = 0;
	}
	for (size_t i = 0; format->is->buckets && i < export->named->weights.count; i++) {
		uint64_t time = export->named->weights.items[i].time;
		first = MIN(first, time);
		last = time < FIRST_FALSE_TIME ? MAX(last, time) : last;
	}
	export->first_time = first;
	export->last_time = last;
	if (format->is->order)
		TRY(export_order_samples(export, format->is->order));
	export->first_time = MIN(export->first_time, export->last_time);

	struct cursor clocks = feature_body(recording, FEATURE_CLOCK_DATA);
	cursor_take(&clocks, 2, sizeof(uint32_t));
	uint64_t wall = cursor_u64(&clocks), own = cursor_u64(&clocks);
	uint64_t written = recording->modified_ns ? recording->modified_ns : clock_ns(CLOCK_REALTIME);
	export->wall_offset = clocks.overrun ? written - export->last_time : wall - own;
	if (clocks.overrun && format->is->buckets)
		note(recording->notes, NOTE_INFO,
		     "times count back from when %s was last written; record with -k mono for exact ones",
		     recording->path);
	return NULL;
}

static bool shows_every_wait(const struct named_flags *flags, const struct recording *recording)
{
	const struct filter *filter = &flags->samples.filter;
	return recording_has_running_times(recording) && !flags->event && !flags->samples.view &&
	       filter->times.count < 2 && !filter->cpus.count && !filter->comms.count && !filter->parallelisms.count &&
	       !filter_picks_places(filter);
}

static struct stint_error *command_export(char **argv, int *status)
{
	SCOPED(export_flags) flags = { 0 };
	TRY(flags_parse(&export_syntax, argv, &flags, NULL));
	const struct format *format = flags.format;
	if (!format)
		return offer_formats(error_new(STINT_ERROR_USAGE, "no format is named"));
	SCOPED(sink) sink = { .gzip = format->is->always_gzip || (flags.output && ends_with(flags.output, ".gz")) };
	TRY(check_flags(&flags));
	OWNED(stream) stream = NULL;
	TRY(input_open_stream(&flags.named.input, &flags.named.samples, &stream));

	uint64_t bucket = flags.bucket_seconds ? flags.bucket_seconds : DEFAULT_BUCKET_SECONDS;
	struct named_plan plan = format->is->plan;
	if (format->is->buckets)
		plan.time_slot_ns = bucket * (NS_PER_SECOND / SLOTS_PER_BUCKET);
	SCOPED(timed_samples) samples = { 0 };
	plan.samples = format->is->order ? &samples : NULL;
	SCOPED(named_profile) named = { format->is->naming };
	TRY(named_read(stream, &flags.named, &plan, &named));
	TRY(named_settle(&named));
	TRY(require_weights(&flags, &named));

	const char *host = flags.host ? flags.host : feature_text(stream_recording(stream), FEATURE_HOSTNAME);
	struct export export = { &named,
				 host ? host : "",
				 flags.labels.items,
				 flags.labels.count,
				 .bucket_seconds = bucket,
				 &samples,
				 shows_every_wait(&flags.named, stream_recording(stream)) };
	TRY(settle_times(&export, stream_recording(stream), format));
	SCOPED(destination) result = NO_DESTINATION;
	TRY(result_begin((struct output_request){ flags.output, .sources = { input_path(&flags.named.input) },
						  .notes = input_notes(&flags.named.input) },
			 &result));
	if ((format->is->binary || sink.gzip) && isatty(result.file.fd))
		return error_cure(error_new(STINT_ERROR_USAGE, "%s is not text", format->name), "Name a file with -o.");
	sink.fd = result.file.fd;
	struct stint_error *error = format->is->write(&export, &sink);
	return result_end(&result, error ? error : sink_finish(&sink));
}

const struct command_syntax export_syntax = {
	"export",
	command_export,
	.summary = "Write a profile for other tools",
	.usage = "--format FORMAT [-o FILE] [FLAGS]",
	.examples = "stint export --format folded | flamegraph.pl > flame.svg\n"
		    "stint export --format pprof -o cpu.pb.gz\n"
		    "stint export --format jsonl --label release=1.4 -o rows.jsonl.gz\n",
	.groups = (const struct flag_group[]){ { input_flag_table, FIELD(named.input) },
					       { export_flag_table },
					       { named_flag_table, FIELD(named) },
					       { sample_flag_table, FIELD(named.samples) },
					       { 0 } },
	.everyday = "-i --format -o --label --bucket -e --view --pid --time",
};
