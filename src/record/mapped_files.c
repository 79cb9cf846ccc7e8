#include "record/mapped_files.h"

#include "base/bisect.h"
#include "base/clock.h"
#include "base/words.h"
#include "binary/elf/file_id.h"
#include "binary/elf/narrow_vdso.h"
#include "binary/find/cache.h"
#include "binary/find/kept.h"
#include "kernel/rings.h"
#include "perfdata/encode.h"
#include "record/jit_keeper.h"
#include "record/mapped_file.h"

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

/// The size and time that a stamp gives.
struct stamp {
	uint64_t size, modified_ns;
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
};

struct stint_error *mapped_files_new(const struct perf_event_attr *tracker, struct mapped_files **out)
{
	struct mapped_files *mapped = malloc(sizeof(*mapped));
	TRY_ALLOC(mapped);
	*mapped = (struct mapped_files){ *tracker, clock_ns(CLOCK_REALTIME), build_id_of_vdso(),
					 clock_ns(CLOCK_REALTIME), PTHREAD_MUTEX_INITIALIZER };
	*out = mapped;
	return NULL;
}

void mapped_files_free(struct mapped_files *mapped)
{
	FOR_EACH(file, &mapped->files) {
		auto_close(&file->held_fd);
		auto_close(&file->held_debug_fd);
	}
	jit_keeper_release(&mapped->jits);
	SET_RELEASE(&mapped->files);
	SET_RELEASE(&mapped->ranges);
	strings_release(&mapped->paths);
	free(mapped);
}

static bool changed_since(const struct mapped_files *mapped, const struct stat *status, uint64_t time)
{
	uint64_t changed = nanoseconds(status->st_ctim);
	if (!time || changed < mapped->started_ns)
		return false;
	// The wall clock is read last, so that a delay in between cannot make the mapping seem older than it is.
	uint64_t event_now = event_clock_now(&mapped->tracker), wall_now = clock_ns(CLOCK_REALTIME);
	return event_now >= time && changed <= wall_now && changed > wall_now - (event_now - time);
}

/// Looks for the file of a mapping that has no build id, and fills that in. Gives the way that led to it.
static enum way identify(const struct mapped_files *mapped, struct mmap_record *mapping, uint64_t time,
			 struct stat *status)
{
	char path[PATH_MAX];
	enum way way = way_to_inode(mapping, path, status);
	if (way == NO_WAY || changed_since(mapped, status, time))
		return NO_WAY;
	mapping->build_id = build_id_at(path);
	return way;
}

/// WAY is how the file was found, if it was.
static struct stamp stamp_of(enum way way, const struct stat *status)
{
	if (way == BY_PATH)
		return (struct stamp){ status->st_size, nanoseconds(status->st_mtim) };
	return (struct stamp){ FILE_STAMP_REPLACED, way == NO_WAY ? 0 : nanoseconds(status->st_ctim) };
}

static void encode_stamp(const char *path, uint64_t time, struct stamp stamp, struct text *out)
{
	size_t start = encode_record_begin(out, RECORD_EVENT_TYPE, 0);
	encode_u64(out, FILE_STAMP_MAGIC);
	encode_u64(out, time);
	encode_u64(out, stamp.size);
	encode_u64(out, stamp.modified_ns);
	encode_padded_string(out, path);
	encode_ignored_record_end(out, start);
}

static void hold_if_elsewhere(struct mapped_files *mapped, struct mapped_file *file)
{
	char path[PATH_MAX];
	enum way way = mapped_file_find(file, path);
	file->reached = way != NO_WAY;
	// Holding every file would keep its file system from being unmounted.
	if (way == BY_PATH)
		return;
	mapped->alerted_ns = clock_ns(CLOCK_REALTIME);
	if (way != NO_WAY && mapped->held_files < MOST_HELD_FILES)
		mapped->held_files += mapped_file_hold(file, path);
}

/// The file is known by its build id, unless it has a KEPT_NAME and a STATUS.
static struct stint_error *remember(struct mapped_files *mapped, const struct mmap_record *mapping, uint16_t mode,
				    const char *kept_name, const struct stat *status)
{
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
		file->held_fd = file->held_debug_fd = -1;
		if (kept_name)
			file->status = *status;
	}
	file->mapping = *mapping;
	file->mapping.path = key.path;
	if (*path == '/' && !file->reached)
		hold_if_elsewhere(mapped, file);
	file->in_use = true;
	struct range_key range = { mapping->start >> HIT_PAGE_SHIFT,
				   (mapping->start + mapping->length) >> HIT_PAGE_SHIFT, file - mapped->files.items };
	TRY_ALLOC(SET_ADD(&mapped->ranges, range));
	return NULL;
}

static bool is_file(const char *name)
{
	static const char *const memory[] = { "//", "/dev/", "/memfd:", "/SYSV", "/anon_hugepage" };
	for (size_t i = 0; i < COUNT_OF(memory); i++)
		if (starts_with(name, memory[i]))
			return starts_with(name, "/dev/shm/");
	return *name == '/';
}

static void write_id_into(char *record, const struct build_id *id)
{
	char *misc = record + offsetof(struct perf_event_header, misc);
	store_u16(misc, load_u16(misc) | PERF_RECORD_MISC_MMAP_BUILD_ID);
	memcpy(record + MMAP2_BUILD_ID_OFFSET, (uint8_t[4]){ id->size }, 4);
	memcpy(record + MMAP2_BUILD_ID_OFFSET + 4, id->bytes, sizeof(id->bytes));
}

/// Gives a mapping of a file its build id where the recording can have one, and otherwise a stamp.
static struct stint_error *fill_in_or_stamp(struct mapped_files *mapped, struct mmap_record *mapping, uint64_t time,
					    struct text *out)
{
	struct stat status;
	enum way way = identify(mapped, mapping, time, &status);
	if (mapping->build_id.size && mapped->tracker.build_id)
		return NULL;
	struct stamp stamp = stamp_of(way, &status);
	encode_stamp(mapping->path, time, stamp, out);
	if (way == NO_WAY)
		return NULL;
	const struct binary_identity identity = {
		BINARY_FILE,
		mapping->path,
		.device_major = mapping->device_major,
		.device_minor = mapping->device_minor,
		.inode = mapping->inode,
		.inode_generation = mapping->inode_generation,
		.size = stamp.size,
		.modified_ns = stamp.modified_ns,
	};
	pthread_mutex_lock(&mapped->lock);
	struct stint_error *error =
		remember(mapped, mapping, PERF_RECORD_MISC_USER, kept_name_of(&identity, KEPT_RUNTIME).text, &status);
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
	if (code && jit_keeper_wants(&mapping)) {
		pthread_mutex_lock(&mapped->lock);
		struct stint_error *error = jit_keeper_add(&mapped->jits, &mapped->tracker, &mapping, time, out);
		pthread_mutex_unlock(&mapped->lock);
		TRY(error);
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
	struct stint_error *error = remember(mapped, &mapping, record_mode(record), NULL, NULL);
	pthread_mutex_unlock(&mapped->lock);
	return error;
}

struct stint_error *mapped_files_see_fork(struct mapped_files *mapped, int32_t pid, uint64_t time, struct text *out)
{
	pthread_mutex_lock(&mapped->lock);
	struct stint_error *error = jit_keeper_see_fork(&mapped->jits, &mapped->tracker, pid, time, out);
	pthread_mutex_unlock(&mapped->lock);
	return error;
}

int mapped_files_patience_ms(const struct mapped_files *mapped)
{
	return clock_ns(CLOCK_REALTIME) - mapped->alerted_ns < ALERT_MS * NS_PER_MS ? ALERT_INTERVAL_MS : INT_MAX;
}

int mapped_files_open(struct mapped_files *mapped, const struct binary_identity *identity)
{
	pthread_mutex_lock(&mapped->lock);
	struct kept_name name = kept_name_of(identity, KEPT_RUNTIME);
	struct mapped_key key = {
		strings_intern(&mapped->paths, identity->path, strlen(identity->path)),
		identity->stamped ? strings_intern(&mapped->paths, name.text, strlen(name.text)) : NULL,
		identity->build_id,
	};
	struct mapped_file *file = SET_FIND(&mapped->files, key);
	if (file && file->held_fd < 0)
		hold_if_elsewhere(mapped, file);
	int fd = file && file->held_fd >= 0 ? fcntl(file->held_fd, F_DUPFD_CLOEXEC, 0) : -1;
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
	jit_keeper_fill_cache(&mapped->jits, cache, notes);
}
