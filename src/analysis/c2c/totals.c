// The sums that come before the tables, in perf's words.
#include "analysis/c2c/sharing.h"

#include <inttypes.h>

#define RULE "=================================================\n"
#define LAST_LEVEL_HITS (BIT(LOAD_LAST_LEVEL) | BIT(LOAD_LOCAL_HITM))
#define LAST_LEVEL_MISSES \
	(BIT(LOAD_LOCAL_DRAM) | BIT(LOAD_REMOTE_DRAM) | BIT(LOAD_REMOTE_CACHE) | BIT(LOAD_REMOTE_HITM))

struct total_line {
	const char *label;
	uint32_t outcomes;
	/// It is shown as a share of the misses of the last level.
	bool is_share;
};

static const struct total_line of_all[] = {
	{ "Total records", BIT(ACCESS_ANY) },
	{ "Locked Load/Store Operations", BIT(ACCESS_LOCKED) },
	{ "Load Operations", BIT(LOAD_ANY) },
	{ "Loads - uncacheable", BIT(LOAD_UNCACHED) },
	{ "Loads - IO", BIT(LOAD_IO) },
	{ "Loads - Miss", BIT(LOAD_MISS) },
	{ "Loads - no mapping", BIT(LOAD_NO_ADDRESS) },
	{ "Load Fill Buffer Hit", BIT(LOAD_FILL_BUFFER) },
	{ "Load L1D hit", BIT(LOAD_L1) },
	{ "Load L2D hit", BIT(LOAD_L2) },
	{ "Load LLC hit", LAST_LEVEL_HITS },
	{ "Load Local HITM", BIT(LOAD_LOCAL_HITM) },
	{ "Load Remote HITM", BIT(LOAD_REMOTE_HITM) },
	{ "Load Remote HIT", BIT(LOAD_REMOTE_CACHE) },
	{ "Load Local DRAM", BIT(LOAD_LOCAL_DRAM) },
	{ "Load Remote DRAM", BIT(LOAD_REMOTE_DRAM) },
	{ "Load MESI State Exclusive", BIT(LOAD_EXCLUSIVE) },
	{ "Load MESI State Shared", BIT(LOAD_SHARED) },
	{ "Load LLC Misses", LAST_LEVEL_MISSES },
	{ "Load access blocked by data", BIT(ACCESS_BLOCKED_BY_DATA) },
	{ "Load access blocked by address", BIT(ACCESS_BLOCKED_BY_ADDRESS) },
	{ "Load HIT Local Peer", BIT(LOAD_LOCAL_PEER) },
	{ "Load HIT Remote Peer", BIT(LOAD_REMOTE_PEER) },
	{ "LLC Misses to Local DRAM", BIT(LOAD_LOCAL_DRAM), true },
	{ "LLC Misses to Remote DRAM", BIT(LOAD_REMOTE_DRAM), true },
	{ "LLC Misses to Remote cache (HIT)", BIT(LOAD_REMOTE_CACHE), true },
	{ "LLC Misses to Remote cache (HITM)", BIT(LOAD_REMOTE_HITM), true },
	{ "Store Operations", BIT(STORE_ANY) },
	{ "Store - uncacheable", BIT(STORE_UNCACHED) },
	{ "Store - no mapping", BIT(STORE_NO_ADDRESS) },
	{ "Store L1D Hit", BIT(STORE_L1_HIT) },
	{ "Store L1D Miss", BIT(STORE_L1_MISS) },
	{ "Store No available memory level", BIT(STORE_NO_LEVEL) },
	{ "No Page Map Rejects", BIT(ACCESS_UNMAPPED) },
	{ "Unable to parse data source", BIT(ACCESS_OTHER) },
	{ 0 },
};

static const struct total_line of_shared[] = {
	{ "Load HITs on shared lines", BIT(LOAD_ANY) },
	{ "Fill Buffer Hits on shared lines", BIT(LOAD_FILL_BUFFER) },
	{ "L1D hits on shared lines", BIT(LOAD_L1) },
	{ "L2D hits on shared lines", BIT(LOAD_L2) },
	{ "LLC hits on shared lines", LAST_LEVEL_HITS },
	{ "Load hits on peer cache or nodes", PEER_OUTCOMES },
	{ "Locked Access on shared lines", BIT(ACCESS_LOCKED) },
	{ "Blocked Access on shared lines", BIT(ACCESS_BLOCKED_BY_DATA) | BIT(ACCESS_BLOCKED_BY_ADDRESS) },
	{ "Store HITs on shared lines", BIT(STORE_ANY) },
	{ "Store L1D hits on shared lines", BIT(STORE_L1_HIT) },
	{ "Store No available memory level", BIT(STORE_NO_LEVEL) },
	{ "Total Merged records", BIT(STORE_ANY) | HITM_OUTCOMES },
	{ 0 },
};

void show_banner(struct table_sink *tables, int indent, const char *title)
{
	table_say(tables, RULE "%*s%-*s\n" RULE, indent, "", (int)strlen(RULE) - 1 - indent, title);
}

static void show_count(struct table_sink *tables, const char *name, const char *label, uint64_t count)
{
	static const struct table_column columns[] = { { "label", CELL_TEXT, -34 },
						       { "count", CELL_NUMBER, 10, .before = ": " },
						       { 0 } };
	TABLE_ROW(tables, (&(struct table_shape){ name, columns }), { .text = label }, { count });
}

static void show_sums(struct table_sink *tables, const char *name, const struct total_line *line,
		      const struct outcome_counts *counts)
{
	for (; line->label; line++) {
		uint64_t sum = outcome_sum(counts, line->outcomes);
		if (line->is_share)
			table_say(tables, "  %-34s: %10.1f%%\n", line->label,
				  percent_of(sum, outcome_sum(counts, LAST_LEVEL_MISSES)));
		else
			show_count(tables, name, line->label, sum);
	}
	table_say(tables, "\n");
}

static void show_details(const struct sharing *sharing, struct analysis_run *run)
{
	struct table_sink *tables = run->tables;
	show_banner(tables, 17, "c2c details");
	FOR_EACH(event, &run->recording->events) {
		table_say(tables, "  %-34s: ", event == run->recording->events.items ? "Events" : "");
		text_name(tables->text, event->name, 0);
		table_say(tables, "\n");
	}
	table_say(tables, "  %-34s: %s\n  %-34s: offset", "Cachelines sort on", sharing->contention->title,
		  "Cacheline data grouping");
	for (size_t i = 0; i < sharing->coalescing.count; i++)
		table_say(tables, ",%s", COALESCE_WORDS[sharing->coalescing.fields[i]]);
	table_say(tables, "\n");
}

void show_totals(const struct sharing *sharing, struct analysis_run *run)
{
	struct outcome_counts shared = { 0 };
	uint64_t lines = 0;
	FOR_EACH(line, &sharing->lines) {
		if (!outcome_sum(&line->counts, HITM_OUTCOMES | PEER_OUTCOMES))
			continue;
		lines++;
		for (size_t i = 0; i < OUTCOME_COUNT; i++)
			shared.of[i] += line->counts.of[i];
	}
	show_banner(run->tables, 12, "Trace Event Information");
	show_sums(run->tables, "total", of_all, &sharing->totals);
	show_banner(run->tables, 4, "Global Shared Cache Line Event Information");
	show_count(run->tables, "shared_total", "Total Shared Cache Lines", lines);
	show_sums(run->tables, "shared_total", of_shared, &shared);
	if (run->tables->text)
		show_details(sharing, run);
}
