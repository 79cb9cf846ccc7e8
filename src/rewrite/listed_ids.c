#include "rewrite/listed_ids.h"

#include "binary/find/found_id.h"
#include "rewrite/hits.h"

enum {
	MOST_WARNINGS = 10
};

/// The table has one id for a path of a machine.
struct table_row {
	struct {
		const char *path;
		int64_t guest;
	} key;
	struct build_id id;
	struct binary *wanted;
	const struct build_id *known;
	/// The old table has it; or it is the path of several builds, so that any id would misname some.
	bool is_listed, is_disputed;
};

struct id_table {
	SET_OF(struct table_row);
	struct strings paths;
};

static void id_table_release(struct id_table *table)
{
	SET_RELEASE(table);
	strings_release(&table->paths);
}

static struct table_row *row_of(struct id_table *table, const char *path, int32_t guest)
{
	path = strings_intern(&table->paths, path, strlen(path));
	return path ? SET_ADD(table, { path, guest }) : NULL;
}

static struct table_row *row_of_binary(struct id_table *table, const struct binary *binary)
{
	const struct binary_identity *identity = binary_identity(binary);
	return row_of(table, identity->path, identity->guest);
}

static bool can_have_id(const struct binary *binary)
{
	enum binary_kind kind = binary_identity(binary)->kind;
	return binary_kind_traits(kind)->is_program || binary_kind_traits(kind)->is_kernel_part;
}

static struct stint_error *want(struct id_table *table, struct binary *binary)
{
	struct table_row *row = can_have_id(binary) ? row_of_binary(table, binary) : NULL;
	TRY_ALLOC(row || !can_have_id(binary));
	if (row && !row->id.size && !row->is_listed) {
		row->wanted = binary;
		row->id = row->known ? *row->known : binary_find_build_id(binary);
	}
	return NULL;
}

/// A mapping that has no id of its own would take the table's.
static struct stint_error *find_disputes(struct id_table *table, struct binaries *store)
{
	struct binary *binary;
	for (size_t i = 0; (binary = binaries_at(store, i)); i++) {
		const struct binary_identity *identity = binary_identity(binary);
		if (identity->kind != BINARY_FILE || identity->build_id.size)
			continue;
		struct table_row *row = row_of_binary(table, binary);
		TRY_ALLOC(row);
		if (row->id.size && !row->known && row->wanted != binary) {
			struct build_id id = binary_find_build_id(binary);
			row->is_disputed |= !build_id_equal(&id, &row->id);
		}
	}
	return NULL;
}

static void note_missing(const struct id_table *table, const struct notes *notes)
{
	size_t missing = 0;
	FOR_EACH(row, table) {
		if (!row->wanted || (row->id.size && !row->is_disputed))
			continue;
		const char *cause =
			row->is_disputed ? "several builds ran from that path" : binary_trouble(row->wanted).cause;
		note(notes, ++missing > MOST_WARNINGS ? NOTE_DETAIL : NOTE_WARNING, "no build id is listed for %s: %s",
		     row->key.path, cause ? cause : "it has none");
	}
	if (missing > MOST_WARNINGS)
		note(notes, NOTE_WARNING, "%zu binaries in all have no build id; -v lists them", missing);
}

static struct stint_error *add_row(struct recording *output, const struct table_row *row)
{
	enum binary_kind kind = binary_identity(row->wanted)->kind;
	bool in_kernel = binary_kind_traits(kind)->is_kernel_part;
	uint16_t mode = row->key.guest ? in_kernel ? PERF_RECORD_MISC_GUEST_KERNEL : PERF_RECORD_MISC_GUEST_USER
			: in_kernel    ? PERF_RECORD_MISC_KERNEL
				       : PERF_RECORD_MISC_USER;
	return recording_list_build_id(output,
				       (struct listed_build_id){ row->id, row->key.path,
								 row->key.guest ? (int32_t)row->key.guest : -1, mode });
}

struct stint_error *list_build_ids(struct stream *stream, bool all, const struct known_ids *known,
				   struct recording *output)
{
	SCOPED(hit_binaries) hits = { .without_source = true };
	TRY(all ? stream_skip_to_end(stream) : hit_binaries_find(stream, &hits));
	SCOPED(id_table) table = { 0 };
	FOR_EACH(entry, &stream_recording(stream)->build_ids) {
		struct table_row *row =
			row_of(&table, entry->path, is_guest_mode(entry->mode) ? entry->machine_pid : 0);
		TRY_ALLOC(row);
		row->is_listed = true;
	}
	FOR_EACH(entry, known) {
		struct table_row *row = row_of(&table, entry->path, 0);
		TRY_ALLOC(row);
		row->known = &entry->id;
	}
	struct binaries *store = stream_timeline(stream)->catalogue.binaries;
	FOR_EACH(hit, &hits)
		if (hit->ran)
			TRY(want(&table, hit->key));
	for (size_t i = 0; all && binaries_at(store, i); i++)
		TRY(want(&table, binaries_at(store, i)));
	TRY(find_disputes(&table, store));
	FOR_EACH(row, &table)
		if (row->id.size && !row->is_disputed)
			TRY(add_row(output, row));
	note_missing(&table, output->notes);
	return NULL;
}
