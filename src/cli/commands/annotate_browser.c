#include "cli/commands/annotate_browser.h"

struct stint_error *browse_function(struct browser_options options, const struct sampled_functions *all,
				    const struct sampled_function *first, double least_percent,
				    const struct output_flags *output, enum choice choice, bool *shown)
{
	const struct columns columns = { { &overhead_measure, &file_key, &symbol_key }, 3 };
	options.rows =
		&(struct rows_request){ columns, .grouping = all->request.grouping, .filter = all->request.filter };
	options.style = &(struct report_style){ columns, .least_percent = least_percent };
	return browse(&options, all->rows.profile, first, output, choice, shown);
}
