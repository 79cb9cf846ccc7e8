#include "binary/carried/carried.h"

#include "base/squeeze.h"
#include "binary/find/kept.h"
#include "binary/store.h"

#include <inttypes.h>
#include <stdio.h>

static struct cursor take_part(struct cursor *from)
{
	return cursor_part(from, cursor_uleb(from));
}

/// The pool ends with a NUL, so a text may begin anywhere in it.
static const char *take_text(const struct carried_names *names, struct cursor *from)
{
	uint64_t number = cursor_uleb(from);
	from->overrun |= number > cursor_left(&names->pool);
	return number && !from->overrun ? (const char *)names->pool.at + number - 1 : NULL;
}

static struct stint_error *malformed(void)
{
	return error_new(STINT_ERROR_DAMAGED, "a length in them leads past their end");
}

static uint32_t position_of(const struct carried_names *names, const char *key)
{
	return TABLE_FIND(&names->binaries.table, hash_bytes(key, strlen(key)), at,
			  !strcmp(names->binaries.items[at].key, key));
}

static struct stint_error *add_entry(struct carried_names *names, struct cursor parts)
{
	struct cursor keys = take_part(&parts), trouble = take_part(&parts);
	struct carried_entry entry = { names, .lock = PTHREAD_MUTEX_INITIALIZER };
	entry.trouble.cause = take_text(names, &trouble);
	entry.trouble.cure = take_text(names, &trouble);
	entry.trouble.doubt = take_text(names, &trouble);
	entry.layout_part = take_part(&parts);
	entry.symbols_part = take_part(&parts);
	entry.places_part = take_part(&parts);
	entry.dump_part = take_part(&parts);
	entry.facts_part = take_part(&parts);
	if (parts.overrun || trouble.overrun)
		return malformed();
	size_t known = names->binaries.count;
	while (cursor_left(&keys)) {
		const char *key = take_text(names, &keys);
		if (!key || strnlen(key, CARRIED_KEY_BYTES) == CARRIED_KEY_BYTES)
			return malformed();
		if (position_of(names, key) == TABLE_NONE)
			TRY_ALLOC(VECTOR_PUSH(&names->binaries, (struct carried_binary){ key, names->entries.count }) &&
				  table_insert(&names->binaries.table, hash_bytes(key, strlen(key)),
					       names->binaries.count - 1));
	}
	TRY_ALLOC(names->binaries.count == known || VECTOR_PUSH(&names->entries, entry));
	return NULL;
}

static struct stint_error *read_section(struct carried_names *names, struct cursor section)
{
	uint64_t version = cursor_uleb(&section);
	if (version > CARRIED_VERSION)
		return error_new(STINT_ERROR_UNSUPPORTED, "they are of version %" PRIu64 ", which needs a newer stint",
				 version);
	TRY(unsqueeze_bytes(section.at, cursor_left(&section), &names->bytes));
	struct cursor body = cursor_over(names->bytes.items, names->bytes.count);
	names->pool = take_part(&body);
	if (body.overrun || (cursor_left(&names->pool) && names->pool.end[-1]))
		return malformed();
	while (cursor_left(&body))
		TRY(add_entry(names, take_part(&body)));
	return NULL;
}

struct stint_error *carried_names_read(struct carried_names *names, struct cursor section, const struct notes *notes)
{
	OWNED(stint_error) error = cursor_left(&section) ? read_section(names, section) : NULL;
	if (!error || stint_error_code(error) == STINT_ERROR_NO_MEMORY)
		return TAKE(error);
	note(notes, stint_error_code(error) == STINT_ERROR_DAMAGED ? NOTE_DAMAGE : NOTE_WARNING,
	     "the names that the recording carries are left out, so its binaries are needed: %s",
	     stint_error_message(error));
	SET_CLEAR(&names->binaries);
	return NULL;
}

void carried_names_release(struct carried_names *names)
{
	FOR_EACH(entry, &names->entries) {
		symbols_release(&entry->symbols);
		SET_RELEASE(&entry->places);
		code_facts_release(&entry->facts);
		source_free(entry->source);
	}
	VECTOR_RELEASE(&names->entries);
	SET_RELEASE(&names->binaries);
	text_release(&names->bytes);
}

const char *carried_key(const struct binary_identity *identity, char key[CARRIED_KEY_BYTES])
{
	struct binary_identity unlisted = *identity;
	unlisted.build_id.size = 0;
	char id[BUILD_ID_TEXT_SIZE];
	snprintf(key, CARRIED_KEY_BYTES, "%s %" PRIx64 " %" PRIx64 " %s",
		 kept_name_of(&unlisted, identity->jit.dump ? KEPT_JIT_DUMP : "").text,
		 placement_bias(&identity->placement), identity->mapped_offset, build_id_text(&identity->build_id, id));
	return key;
}

struct carried_entry *carried_entry_for(const struct carried_names *names, const struct binary_identity *identity)
{
	if (LIKELY(!names->binaries.count))
		return NULL;
	char key[CARRIED_KEY_BYTES];
	uint32_t position = position_of(names, carried_key(identity, key));
	if (position == TABLE_NONE) {
		// `inject -b` may have listed its build id since.
		strrchr(key, ' ')[1] = '\0';
		position = position_of(names, key);
	}
	return position == TABLE_NONE ? NULL : &names->entries.items[names->binaries.items[position].entry];
}

static struct stint_error *read_layout(struct cursor part, struct elf_layout *layout)
{
	while (cursor_left(&part)) {
		struct elf_segment segment = { .type = PT_LOAD, .flags = cursor_uleb(&part) };
		segment.offset = cursor_uleb(&part);
		segment.address = cursor_uleb(&part);
		segment.file_size = cursor_uleb(&part);
		segment.memory_size = cursor_uleb(&part);
		segment.alignment = cursor_uleb(&part);
		if (part.overrun)
			return malformed();
		TRY_ALLOC(VECTOR_PUSH(layout, segment));
	}
	return NULL;
}

static struct stint_error *read_symbols(struct carried_entry *entry)
{
	struct cursor part = entry->symbols_part;
	for (struct symbol_draft draft = { 0 }; cursor_left(&part);) {
		draft.start += cursor_uleb(&part);
		draft.end = draft.start + cursor_uleb(&part);
		draft.name = take_text(entry->all, &part);
		if (!draft.name || draft.end <= draft.start)
			return malformed();
		TRY_ALLOC(symbols_add(&entry->symbols, draft));
	}
	TRY(read_layout(entry->layout_part, &entry->symbols.layout));
	return symbols_seal(&entry->symbols);
}

static struct stint_error *read_places(struct carried_entry *entry)
{
	struct cursor part = entry->places_part;
	for (uint64_t offset = 0; cursor_left(&part);) {
		offset += cursor_uleb(&part);
		struct cursor frames = take_part(&part);
		if (part.overrun)
			return malformed();
		struct carried_place *place = SET_ADD(&entry->places, offset);
		TRY_ALLOC(place);
		*place = (struct carried_place){ offset, frames.at, cursor_left(&frames) };
	}
	return NULL;
}

static void load_entry(struct carried_entry *entry, struct binary *binary)
{
	OWNED(stint_error) error = read_symbols(entry) ?: read_places(entry) ?: code_facts_read(entry->facts_part, &entry->facts);
	if (!error && entry->places.count && !(entry->source = source_begin(binary->store, entry)))
		error = error_no_memory();
	if (!error)
		return;
	note(binary->store->finder.search.notes, NOTE_DAMAGE,
	     "the names that the recording carries for %s are left out: %s", binary->identity.path,
	     stint_error_message(error));
	symbols_release(&entry->symbols);
	SET_CLEAR(&entry->places);
	SET_CLEAR(&entry->facts);
}

const struct carried_entry *binary_carried(struct binary *binary)
{
	struct carried_entry *entry = binary->carried;
	if (LIKELY(atomic_load_explicit(&entry->loaded, memory_order_acquire)))
		return entry;
	pthread_mutex_lock(&entry->lock);
	if (!entry->loaded)
		load_entry(entry, binary);
	entry->loaded = true;
	pthread_mutex_unlock(&entry->lock);
	return entry;
}

struct stint_error *carried_dump(const struct carried_entry *entry, struct jit_dump *dump)
{
	struct cursor part = entry->dump_part;
	dump->in_cycles = cursor_uleb(&part);
	dump->machine = cursor_uleb(&part);
	for (struct code_change change = { 0 }; cursor_left(&part);) {
		part.overrun |= __builtin_add_overflow(change.time, cursor_uleb(&part), &change.time);
		change.address = cursor_uleb(&part);
		change.size = cursor_uleb(&part);
		change.offset = cursor_uleb(&part);
		if (part.overrun || change.address + change.size < change.address)
			return error_within(malformed(), "the recording's names for it are damaged");
		TRY_ALLOC(VECTOR_PUSH(dump, change));
	}
	return NULL;
}

void carried_frames_at(const struct carried_entry *entry, uint64_t offset, unsigned wanted, struct debug_frames *frames)
{
	frames->count = 0;
	const struct carried_place *place = SET_FIND(&entry->places, offset);
	struct cursor part = cursor_over(place ? place->frames : NULL, place ? place->size : 0);
	for (bool is_first = true; cursor_left(&part) && (is_first || wanted & SOURCE_INLINES); is_first = false) {
		struct debug_frame frame = { take_text(entry->all, &part) };
		const char *file = take_text(entry->all, &part);
		frame.file.name = wanted & SOURCE_LINES ? file : NULL;
		frame.line = cursor_uleb(&part);
		if (part.overrun || (is_first && wanted & SOURCE_INLINES))
			continue;
		// Only the last is the real function's.
		frame.name = is_first ? NULL : frame.name;
		if (!VECTOR_PUSH(frames, frame) || !frame.name)
			return;
	}
}
