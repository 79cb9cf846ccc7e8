#include "profile/compare/namesakes.h"

#include "profile/compare/stems.h"
#include "profile/frame_kinds.h"

static void vocabulary_release(struct vocabulary *vocabulary)
{
	SET_RELEASE(&vocabulary->files);
	SET_RELEASE(&vocabulary->functions);
	SET_RELEASE(&vocabulary->stems);
}

void namesakes_release(struct namesakes *namesakes)
{
	vocabulary_release(&namesakes->baseline);
	vocabulary_release(&namesakes->latest);
	strings_release(&namesakes->strings);
	text_release(&namesakes->stem);
}

static const char *intern(struct namesakes *namesakes, const char *text)
{
	return strings_intern(&namesakes->strings, text, strlen(text));
}

static const char *take_stem(struct namesakes *namesakes)
{
	const char *stem = intern(namesakes, text_string(&namesakes->stem));
	namesakes->stem.count = 0;
	return namesakes->stem.failed ? NULL : stem;
}

const char *namesakes_stem(struct namesakes *namesakes, const char *name)
{
	text_compiled_stem(&namesakes->stem, name);
	return take_stem(namesakes);
}

static struct stint_error *own_names(struct namesakes *namesakes, const struct frame *frame,
				     struct function_name *names)
{
	bool generated = is_generated(frame);
	names->file = intern(namesakes, generated ? "[JIT]" : binary_short_name(frame->key.binary));
	names->name = NULL;
	if (frame->symbol && generated) {
		text_stem(&namesakes->stem, frame);
		names->name = take_stem(namesakes);
	} else if (frame->symbol) {
		names->name = intern(namesakes, binary_symbol_name(frame->key.binary, frame->symbol));
	}
	return names->file && (names->name || !frame->symbol) ? NULL : error_no_memory();
}

/// Every program has these, and every Python file such as <module>, so they tell nothing of which one it is.
static bool is_universal(const char *name)
{
	return !strcmp(name, "main") || !strcmp(name, "_start") || ends_with(name, "@plt") ||
	       (*name == '<' && ends_with(name, ">"));
}

static struct stint_error *learn_frame(struct namesakes *namesakes, const struct frame *frame,
				       struct vocabulary *vocabulary)
{
	struct function_name names;
	TRY(own_names(namesakes, frame, &names));
	struct known_file *file = SET_ADD(&vocabulary->files, names.file);
	TRY_ALLOC(file);
	const struct build_id *id = &binary_identity(frame->key.binary)->build_id;
	file->id = memcmp(id, &file->id, sizeof(*id)) > 0 ? *id : file->id;
	file->namesake = names.file;
	if (!names.name || SET_FIND(&vocabulary->functions, names))
		return NULL;
	struct function_name stem = { names.file, namesakes_stem(namesakes, names.name) };
	struct known_function *known = stem.name ? SET_ADD(&vocabulary->stems, stem) : NULL;
	TRY_ALLOC(known && SET_ADD(&vocabulary->functions, names));
	file->count += !known->first && !is_universal(stem.name);
	known->first = known->first && strcmp(known->first, names.name) < 0 ? known->first : names.name;
	return NULL;
}

static void pair_file(const struct namesakes *namesakes, struct known_file *file, const char **stems)
{
	size_t count = 0, best = 0;
	FOR_EACH(stem, &namesakes->latest.stems)
		if (stem->key.file == file->key && !is_universal(stem->key.name))
			stems[count++] = stem->key.name;
	FOR_EACH(old, &namesakes->baseline.files) {
		if (SET_FIND(&namesakes->latest.files, old->key))
			continue;
		size_t shared = 0;
		for (size_t i = 0; i < count; i++)
			shared += !!SET_FIND(&namesakes->baseline.stems, { old->key, stems[i] });
		bool better = shared > best || (shared == best && strcmp(old->key, file->namesake) < 0);
		if (better && 2 * shared > MIN(count, old->count)) {
			best = shared;
			file->namesake = old->key;
		}
	}
}

struct stint_error *namesakes_learn(struct namesakes *namesakes, const struct profile *profile)
{
	vocabulary_release(&namesakes->latest);
	struct vocabulary *vocabulary = namesakes->has_baseline ? &namesakes->latest : &namesakes->baseline;
	namesakes->has_baseline = true;
	FOR_EACH(frame, &profile->frames)
		if (frame->key.binary)
			TRY(learn_frame(namesakes, frame, vocabulary));
	AUTO_FREE const char **stems = calloc(namesakes->latest.stems.count + 1, sizeof(*stems));
	TRY_ALLOC(stems);
	FOR_EACH(file, &namesakes->latest.files)
		if (file->count && !SET_FIND(&namesakes->baseline.files, file->key))
			pair_file(namesakes, file, stems);
	return NULL;
}

struct stint_error *namesakes_find(struct namesakes *namesakes, const struct frame *frame, struct function_name *names)
{
	TRY(own_names(namesakes, frame, names));
	const struct known_file *file = SET_FIND(&namesakes->latest.files, names->file);
	const struct known_file *old = file ? SET_FIND(&namesakes->baseline.files, file->namesake) : NULL;
	if (!old)
		return NULL;
	names->file = old->key;
	bool same_build = old->id.size && build_id_equal(&old->id, &file->id);
	if (same_build || !names->name || SET_FIND(&namesakes->baseline.functions, *names))
		return NULL;
	const struct known_function *stem =
		SET_FIND(&namesakes->baseline.stems, { old->key, namesakes_stem(namesakes, names->name) });
	if (stem && !SET_FIND(&namesakes->latest.functions, { file->key, stem->first }))
		names->name = stem->first;
	return NULL;
}
