#include "render/script/drafts.h"

void blanks_drop_beyond(struct blanks *blanks, const struct text *out)
{
	// A sample's own blank comes before the newline that opens its chain.
	while (blanks->count && VECTOR_LAST(blanks)->position >= out->count)
		blanks->count--;
}

void draft_move(struct slice_draft *to, struct slice_draft *from)
{
	*to = *from;
	*from = (struct slice_draft){ 0 };
	char *fitted = to->text.count ? realloc(to->text.items, to->text.count) : NULL;
	if (fitted) {
		to->text.items = fitted;
		to->text.capacity = to->text.count;
	}
}

size_t draft_bytes(const struct slice_draft *draft)
{
	return draft->text.capacity + draft->blanks.capacity * sizeof(struct blank);
}

struct stint_error *text_draft(struct text *out, const struct slice_draft *draft, struct file_texts *files,
			       struct shortfall *shortfall)
{
	TRY_ALLOC(!draft->text.failed);
	size_t copied = 0;
	FOR_EACH(blank, &draft->blanks) {
		if (blank->position > copied)
			text_bytes(out, draft->text.items + copied, blank->position - copied);
		copied = blank->position;
		const struct symbol *symbol = place_symbol(&blank->place);
		if (blank->kind == BLANK_PLAIN_FRAME)
			text_plain_frame(out, files, &blank->place, symbol, blank->fields);
		else if (blank->kind == BLANK_CHAIN_FRAME)
			text_chain_frame(out, &blank->place, symbol, blank->fields);
		else
			TRY(shortfall_weigh(shortfall, use_of_leaf(blank->place.binary, PERF_RECORD_MISC_KERNEL, NULL),
					    symbol, 1));
	}
	if (draft->text.count > copied)
		text_bytes(out, draft->text.items + copied, draft->text.count - copied);
	return NULL;
}

void slice_draft_release(struct slice_draft *draft)
{
	text_release(&draft->text);
	VECTOR_RELEASE(&draft->blanks);
}
