#include "record/mapped_files.h"

#include "base/bisect.h"
#include "base/clock.h"
#include "base/descriptor_path.h"
#include "base/words.h"
#include "binary/elf/file_id.h"
#include "binary/elf/narrow_vdso.h"
#include "binary/find/cache.h"
#include "binary/jit/runtimes.h"
#include "perfdata/encode.h"
#include "record/file_stamps.h"
#include "record/jit_keeper.h"
#include "record/memory_image.h"
#include "record/spare_files.h"

#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <sys/mman.h>

enum {
	MOST_HELD_FILES = 256,
	/// In an MMAP2 record: a length byte, three of padding, and the id, in place of device and inode.
	MMAP2_BUILD_ID_OFFSET = 40,
	/// A container's files can be reached only while its processes live. So at the start, and after each sign of
	/// one, we look at the rings this often, for this long.
	ALERT_INTERVAL_MS = 10,
	ALERT_MS = 500,
};

struct mapped_range {
	struct range_key {
		uint64_t first_page, end_page, file;
	} key;
};

struct mapped_files {
	struct perf_event_attr tracker;
	uint64_t started_ns;
	struct build_id vdso;
	_Atomic uint64_t alerted_ns;
	/// Guards the rest.
	pthread_mutex_t lock;
	struct strings paths;
	SET(struct mapped_file) files;
	SET(struct mapped_range) ranges;
	size_t held_files;
	bool sought_narrow_vdso;
	struct build_id narrow_vdso;
	struct jit_keeper jits;
	struct spare_files spares;
	atomic_bool is_copying;
};

struct stint_error *mapped_files_new(const struct perf_event_attr *tracker, const char *cache, unsigned asked,
				     struct mapped_files **out)
{
	struct mapped_files *mapped = malloc(sizeof(*mapped));
	TRY_ALLOC(mapped);
	*mapped = (struct mapped_files){ *tracker, clock_ns(CLOCK_REALTIME), build_id_of_vdso(),
					 clock_ns(CLOCK_REALTIME), PTHREAD_MUTEX_INITIALIZER };
	mapped->jits.asked = asked;
	spare_files_init(&mapped->spares, cache);
	*out = mapped;
	return NULL;
}

void mapped_files_free(struct mapped_files *mapped)
{
	FOR_EACH(file, &mapped->files) {
		auto_close(&file->held_fd);
		auto_close(&file->held_debug_fd);
		auto_close(&file->spare_fd);
	}
	spare_files_release(&mapped->spares);
	jit_keeper_release(&mapped->jits);
	SET_RELEASE(&mapped->files);
	SET_RELEASE(&mapped->ranges);
	strings_release(&mapped->paths);
	free(mapped);
}

/// Takes over FD, which is an image of the file or -1.
static void take_image(struct mapped_files *mapped, struct mapped_file *file, int fd)
{
	AUTO_CLOSE int image = fd;
	struct build_id id = image < 0 ? file->key.id : build_id_at(descriptor_path(image).text);
	if (image < 0 || (file->key.id.size && !build_id_equal(&id, &file->key.id)) ||
	    mapped->held_files >= MOST_HELD_FILES)
		return;
	mapped->held_files++;
	auto_close(&file->spare_fd);
	file->spare_fd = take_fd(&image);
	file->spare_is_copy = file->reached = true;
}

/// IS_NEW says that it was mapped during the recording.
static void hold(struct mapped_files *mapped, struct mapped_file *file, bool is_new)
{
	char path[PATH_MAX];
	enum way way = mapped_file_find(file, path);
	file->reached = way != NO_WAY;
	if (way == BY_PATH) {
		spare_files_add(&mapped->spares, file, file - mapped->files.items, is_new);
		mapped->is_copying = spare_files_are_busy(&mapped->spares);
		return;
	}
	mapped->alerted_ns = clock_ns(CLOCK_REALTIME);
	if (way != NO_WAY && mapped->held_files < MOST_HELD_FILES)
		mapped->held_files += mapped_file_hold(file, path);
	// Only a build id can show that an older mapping's pages are as they were.
	if (file->held_fd < 0 && file->spare_fd < 0 && (file->key.id.size || is_new) &&
	    mapped->held_files < MOST_HELD_FILES)
		take_image(mapped, file, memory_image_of(&file->mapping));
}

/// The file is known by its build id, unless it is STAMPED. TIME is 0 if it was mapped before the recording.
static struct stint_error *remember(struct mapped_files *mapped, const struct mmap_record *mapping, uint16_t mode,
				    uint64_t time, struct found_file *stamped)
{
	const char *kept_name = stamped ? stamped->kept_name.text : NULL;
	const char *path = starts_with(mapping->path, KERNEL_NAME) ? KERNEL_NAME : mapping->path;
	struct mapped_key key = { strings_intern(&mapped->paths, path, strlen(path)) };
	if (kept_name)
		TRY_ALLOC(key.kept_name = strings_intern(&mapped->paths, kept_name, strlen(kept_name)));
	else
		key.id = mapping->build_id;
	size_t known = mapped->files.count;
	struct mapped_file *file = key.path ? SET_ADD(&mapped->files, key) : NULL;
	TRY_ALLOC(file);
	if (mapped->files.count > known) {
		file->mode = mode;
		file->held_fd = file->held_debug_fd = file->spare_fd = -1;
		if (kept_name)
			file->status = stamped->status;
	}
	file->mapping = *mapping;
	file->mapping.path = key.path;
	if (stamped && !file->reached)
		take_image(mapped, file, take_fd(&stamped->image_fd));
	if (*path == '/' && !file->reached)
		hold(mapped, file, time);
	file->in_use = true;
	struct range_key range = { mapping->start >> HIT_PAGE_SHIFT,
				   (mapping->start + mapping->length) >> HIT_PAGE_SHIFT, file - mapped->files.items };
	TRY_ALLOC(SET_ADD(&mapped->ranges, range));
	return NULL;
}

static bool is_file(const char *name)
{
	static const char *const memory[] = { "//", "/dev/", "/SYSV", "/anon_hugepage" };
	for (size_t i = 0; i < COUNT_OF(memory); i++)
		if (starts_with(name, memory[i]))
			return starts_with(name, "/dev/shm/");
	return *name == '/' && !is_precompiled_code(name);
}

static void write_id_into(char *record, const struct build_id *id)
{
	char *misc = record + offsetof(struct perf_event_header, misc);
	store_u16(misc, load_u16(misc) | PERF_RECORD_MISC_MMAP_BUILD_ID);
	memcpy(record + MMAP2_BUILD_ID_OFFSET, (uint8_t[4]){ id->size }, 4);
	memcpy(record + MMAP2_BUILD_ID_OFFSET + 4, id->bytes, sizeof(id->bytes));
}

static struct stint_error *add_generated_code(struct mapped_files *mapped, const struct mmap_record *mapping,
					      uint64_t time, struct text *out)
{
	pthread_mutex_lock(&mapped->lock);
	struct stint_error *error = jit_keeper_add(&mapped->jits, &mapped->tracker, mapping, time, out);
	pthread_mutex_unlock(&mapped->lock);
	return error;
}

/// Gives a mapping of a file its build id where the recording can have one, and otherwise a stamp.
static struct stint_error *fill_in_or_stamp(struct mapped_files *mapped, struct mmap_record *mapping, uint64_t time,
					    struct text *out)
{
	SCOPED(found_file) found = { .image_fd = -1 };
	find_file_without_id(&(struct recording_clock){ &mapped->tracker, mapped->started_ns }, mapping, time, &found);
	if (mapping->build_id.size && mapped->tracker.build_id)
		return NULL;
	encode_file_stamp(mapping->path, time, &found, out);
	if (found.size == FILE_STAMP_GENERATED)
		return add_generated_code(mapped, mapping, time, out);
	if (!found.is_reached)
		return NULL;
	pthread_mutex_lock(&mapped->lock);
	struct stint_error *error = remember(mapped, mapping, PERF_RECORD_MISC_USER, time, &found);
	pthread_mutex_unlock(&mapped->lock);
	return error;
}

/// A process of another word size has another vdso.
static void identify_vdso(struct mapped_files *mapped, struct mmap_record *mapping)
{
	mapping->build_id = mapped->vdso;
	if (!is_narrow_address(mapping->start) || sizeof(void *) == sizeof(uint32_t))
		return;
	pthread_mutex_lock(&mapped->lock);
	if (!mapped->sought_narrow_vdso)
		mapped->narrow_vdso = narrow_vdso_build_id();
	mapped->sought_narrow_vdso = true;
	mapping->build_id = mapped->narrow_vdso;
	mapping->path = NARROW_VDSO_NAME;
	pthread_mutex_unlock(&mapped->lock);
}

struct stint_error *mapped_files_add_mapping(struct mapped_files *mapped, const uint8_t *record, uint64_t time,
					     struct text *out)
{
	struct mmap_record mapping;
	bool code = decode_mmap(record, &mapping) && !(record_misc(record) & PERF_RECORD_MISC_MMAP_DATA);
	bool fill_in = false;
	if (code && mapped->jits.asked) {
		pthread_mutex_lock(&mapped->lock);
		struct stint_error *error = jit_keeper_see_runtime(&mapped->jits, &mapping);
		pthread_mutex_unlock(&mapped->lock);
		TRY(error);
	}
	if (code && jit_keeper_wants(&mapping)) {
		TRY(add_generated_code(mapped, &mapping, time, out));
	} else if (code && !mapping.build_id.size && is_file(mapping.path)) {
		TRY(fill_in_or_stamp(mapped, &mapping, time, out));
		fill_in = mapping.build_id.size && mapped->tracker.build_id;
	}
	text_bytes(out, record, record_size(record));
	TRY_ALLOC(!out->failed);
	if (fill_in)
		write_id_into(out->items + out->count - record_size(record), &mapping.build_id);
	if (code && !strcmp(mapping.path, VDSO_NAME))
		identify_vdso(mapped, &mapping);
	if (!code || !mapping.build_id.size)
		return NULL;
	pthread_mutex_lock(&mapped->lock);
	struct stint_error *error = remember(mapped, &mapping, record_mode(record), time, NULL);
	pthread_mutex_unlock(&mapped->lock);
	return error;
}

struct stint_error *mapped_files_see_fork(struct mapped_files *mapped, const struct task_record *fork, uint64_t time,
					  struct text *out)
{
	pthread_mutex_lock(&mapped->lock);
	struct stint_error *error = jit_keeper_see_fork(&mapped->jits, &mapped->tracker, fork, time, out);
	pthread_mutex_unlock(&mapped->lock);
	return error;
}

void mapped_files_see_exec(struct mapped_files *mapped, int32_t pid, uint64_t time)
{
	pthread_mutex_lock(&mapped->lock);
	jit_keeper_see_exec(&mapped->jits, pid, time);
	pthread_mutex_unlock(&mapped->lock);
}

void mapped_files_end_pass(struct mapped_files *mapped)
{
	if (!mapped->is_copying && !mapped->jits.asked)
		return;
	pthread_mutex_lock(&mapped->lock);
	node_logs_sweep_new(&mapped->jits.logs);
	spare_files_go_on(&mapped->spares, mapped->files.items);
	mapped->is_copying = spare_files_are_busy(&mapped->spares);
	pthread_mutex_unlock(&mapped->lock);
}

int mapped_files_patience_ms(const struct mapped_files *mapped)
{
	if (mapped->is_copying)
		return 1;
	return clock_ns(CLOCK_REALTIME) - mapped->alerted_ns < ALERT_MS * NS_PER_MS ? ALERT_INTERVAL_MS : INT_MAX;
}

/// With the lock held.
static int open_file(struct mapped_files *mapped, const struct binary_identity *identity)
{
	struct kept_name name = kept_name_of(identity, KEPT_RUNTIME);
	struct mapped_key key = {
		strings_intern(&mapped->paths, identity->path, strlen(identity->path)),
		identity->stamped ? strings_intern(&mapped->paths, name.text, strlen(name.text)) : NULL,
		identity->build_id,
	};
	struct mapped_file *file = SET_FIND(&mapped->files, key);
	if (!file)
		return -1;
	if (file->held_fd < 0 && !mapped_file_has_spare(file))
		hold(mapped, file, false);
	int fd = file->held_fd < 0 && mapped_file_has_spare(file) ? file->spare_fd : file->held_fd;
	return fd < 0 ? -1 : fcntl(fd, F_DUPFD_CLOEXEC, 0);
}

int mapped_files_open(struct mapped_files *mapped, const struct binary_identity *identity)
{
	pthread_mutex_lock(&mapped->lock);
	int fd = identity->kind == BINARY_JIT ? jit_keeper_open_dump(&mapped->jits, identity)
					      : open_file(mapped, identity);
	pthread_mutex_unlock(&mapped->lock);
	return fd;
}

static int compare_pages(const void *a, const void *b, void *context)
{
	return COMPARE(load_u64(a), load_u64(b));
}

static bool has_page_in(const struct hit_pages *sorted, const struct range_key *range)
{
	size_t before = BISECT(sorted->count, at, sorted->items[at].key < range->first_page);
	return before < sorted->count && sorted->items[before].key < range->end_page;
}

void mapped_files_mark_hits(struct mapped_files *mapped, struct hit_pages *pages)
{
	VECTOR_SORT(pages, compare_pages, NULL);
	FOR_EACH(range, &mapped->ranges) {
		struct mapped_file *file = &mapped->files.items[range->key.file];
		file->hit = file->hit || has_page_in(pages, &range->key);
	}
	SET_CLEAR(pages);
	memset(pages->recent, 0, sizeof(pages->recent));
}

void mapped_files_forget_places(struct mapped_files *mapped, struct hit_pages *pages)
{
	SET_CLEAR(pages);
	SET_CLEAR(&mapped->ranges);
}

void mapped_files_mark_all(struct mapped_files *mapped)
{
	FOR_EACH(file, &mapped->files)
		file->hit = file->in_use;
}

void mapped_files_take_list(struct mapped_files *mapped, struct text *out)
{
	// The list has one id for a path. Where several builds were mapped there, only the mappings can tell.
	SET(struct path_use {
		const char *key;
		size_t builds;
	}) uses = { 0 };
	FOR_EACH(file, &mapped->files) {
		struct path_use *use = SET_ADD(&uses, file->key.path);
		out->failed |= !use;
		if (use)
			use->builds += file->in_use && file->key.id.size;
	}
	FOR_EACH(file, &mapped->files) {
		const struct path_use *use = SET_FIND(&uses, file->key.path);
		if (file->hit && file->key.id.size && use && use->builds == 1)
			encode_build_id_entry(out, file->mode, -1, &file->key.id, file->key.path);
		file->ever_hit |= file->hit;
		file->hit = file->in_use = false;
	}
	SET_RELEASE(&uses);
	SET_CLEAR(&mapped->ranges);
	jit_keeper_restart(&mapped->jits);
}

void mapped_files_fill_cache(struct mapped_files *mapped, const char *cache, bool with_kernel,
			     const struct notes *notes)
{
	bool has_warned = false;
	FOR_EACH(file, &mapped->files) {
		OWNED(stint_error) error = file->ever_hit ? mapped_file_keep(file, cache, with_kernel) : NULL;
		if (cache_is_at_fault(error) && !has_warned) {
			has_warned = true;
			note(notes, NOTE_WARNING,
			     "binaries are not kept in the build-id cache, so one that is rebuilt loses its names: %s. "
			     "%s",
			     stint_error_message(error), stint_error_cure(error));
		}
		if (error)
			note(notes, NOTE_DETAIL, "%s is not in the build-id cache: %s", file->key.path,
			     stint_error_message(error));
	}
}

void mapped_files_keep_generated_names(struct mapped_files *mapped, const char *cache, const struct notes *notes)
{
	jit_keeper_end(&mapped->jits);
	if (cache)
		jit_keeper_fill_cache(&mapped->jits, cache, notes);
}

unsigned mapped_files_asked_runtimes(const struct mapped_files *mapped)
{
	return mapped->jits.ran;
}
