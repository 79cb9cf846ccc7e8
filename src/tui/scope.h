// What the browser shows of a profile: one event, maybe one thread and one file, and the rows that result.
#pragma once

#include "base/text.h"
#include "profile/rows/rows.h"

struct thread_zoom {
	enum {
		ALL_THREADS,
		THREADS_BY_NAME,
		ONE_PROCESS,
		ONE_THREAD,
	} kind;
	int32_t pid, tid;
	const char *comm;
	int32_t machine_pid;
};

struct file_zoom {
	enum {
		ALL_FILES,
		ONE_FILE,
		THE_KERNEL,
	} kind;
	/// From binary_short_name(); NULL for what is in no file.
	const char *name;
};

/// After a change to the members from `request` to `file`, call scope_rebuild().
struct scope {
	const struct recording *recording;
	const struct profile *profile;
	/// The user's, to which the zoom adds.
	const struct filter *given;

	struct rows_request request;
	/// The first of the table that is shown.
	uint32_t event;
	struct thread_zoom thread;
	struct file_zoom file;

	struct filter filter;
	struct range picked_id, picked_machine;
	char *picked_comm;
	struct rows rows;
};

MUST_USE struct stint_error *scope_rebuild(struct scope *scope);
void scope_release(struct scope *scope);

/// NULL if there are no samples.
const struct row_table *scope_table(const struct scope *scope);

/// Goes on by one table, or back, and around the end.
void scope_step_table(struct scope *scope, bool back);

bool scope_shows_frame(const struct scope *scope, const struct frame *frame);

/// Whether a pile passes FILTER, and has a frame in the file that is zoomed to.
bool scope_shows_pile(const struct scope *scope, const struct filter *filter, const struct pile *pile);

/// Whether a pile is of the event by which a table's rows are judged.
static inline bool pile_leads_table(const struct profile *profile, const struct pile *pile,
				    const struct row_table *table)
{
	return profile->contexts.items[pile->key.context].key.event == table->first_event + table->main_member;
}

void text_thread_zoom(struct text *out, const struct thread_zoom *zoom);
void text_file_zoom(struct text *out, const struct file_zoom *zoom);
