// Browses a profile in a terminal: report's table with call chains that unfold, a flame graph, and annotated code.
// The caller runs the loop: it draws, waits for a key or for a newer profile, and hands that in.
#pragma once

#include "profile/rows/rows.h"
#include "render/report/listing.h"
#include "render/report/report.h"
#include "tui/screen.h"

/// What the user can ask of a profile that keeps changing.
struct live_switches {
	bool frozen, zero;
};

/// All that it points to must outlive the browser.
struct browser_options {
	const struct recording *recording;
	const struct rows_request *rows;
	const struct report_style *style;
	/// The threshold of branches is a share of their row, not of the whole, so that small rows unfold too.
	bool threshold_of_row;
	struct annotator *annotator;
	struct listing_style listing;
	/// NULL for a recording.
	struct live_switches *live;
};

/// What a profile must tell apart for the browser to zoom and annotate; of enum detail.
enum {
	BROWSER_DETAILS = DETAIL_COMM | DETAIL_PROCESS | DETAIL_THREAD | DETAIL_ADDRESS
};

struct browser;

MUST_USE struct stint_error *browser_new(const struct browser_options *options, struct screen *screen,
					 struct browser **out);
void browser_free(struct browser *browser);
DEFINE_OWNED(browser)

/// Shows this profile, which must not change until the next one is set. Zoom, folds and cursor stay as they were.
MUST_USE struct stint_error *browser_set_profile(struct browser *browser, const struct profile *profile);

/// Begins with a function's code, from which q leaves the browser.
MUST_USE struct stint_error *browser_annotate(struct browser *browser, const struct sampled_function *function);

/// While a menu is open, another profile would change what its entries are about.
bool browser_has_menu(const struct browser *browser);

/// Sets a line to show under the title.
void browser_set_status(struct browser *browser, const char *status);

/// Sets the lines of notes and warnings that the user can call up.
void browser_set_messages(struct browser *browser, const char *lines);

MUST_USE struct stint_error *browser_draw(struct browser *browser);
MUST_USE struct stint_error *browser_press(struct browser *browser, int key);

/// Whether the user has asked to leave.
bool browser_is_done(const struct browser *browser);
