#include "machine/catalogue.h"

#include "binary/elf/narrow_vdso.h"
#include "binary/jit/jit_dump.h"
#include "binary/jit/runtimes.h"
#include "perfdata/features.h"

#include <stdio.h>
#include <sys/mman.h>

/// simpleperf adds this to the protection of generated code, whose symbols it stores by their addresses.
enum {
	SIMPLEPERF_GENERATED = 0x4000
};

void catalogue_init(struct catalogue *catalogue, const struct recording *recording, struct binaries *binaries,
		    int32_t guest)
{
	*catalogue = (struct catalogue){ recording, binaries, guest, KERNEL_PATH, .jits = { recording, binaries } };
	if (guest)
		snprintf(catalogue->kernel_path, sizeof(catalogue->kernel_path), GUEST_KERNEL_PATH, guest);
}

static struct known_path *know_path(struct catalogue *catalogue, const char *path)
{
	const char *key = strings_intern(&catalogue->paths, path, strlen(path));
	const size_t count = catalogue->known.count;
	struct known_path *known = key ? SET_ADD(&catalogue->known, key) : NULL;
	if (known && catalogue->known.count > count) {
		known->concerns_jits = runtime_cure(path) || jit_dump_pid(path);
		known->is_precompiled = is_precompiled_code(path);
	}
	return known;
}

struct stint_error *catalogue_stamp(struct catalogue *catalogue, const struct file_stamp *stamp)
{
	struct known_path *known = know_path(catalogue, stamp->path);
	TRY_ALLOC(known);
	known->binary = NULL;
	known->stamped = true;
	known->size = stamp->size;
	known->modified_ns = stamp->modified_ns;
	return NULL;
}

static bool is_on_machine(const struct listed_build_id *entry, int32_t guest)
{
	return is_guest_mode(entry->mode) ? guest && entry->machine_pid == guest : !guest;
}

/// A pipe adds to the table as it goes.
static struct stint_error *catch_up_on_build_ids(struct catalogue *catalogue)
{
	for (; catalogue->build_ids_seen < catalogue->recording->build_ids.count; catalogue->build_ids_seen++) {
		const struct listed_build_id *entry = &catalogue->recording->build_ids.items[catalogue->build_ids_seen];
		if (!is_on_machine(entry, catalogue->guest))
			continue;
		struct known_path *known = know_path(catalogue, entry->path);
		TRY_ALLOC(known);
		known->binary = NULL;
		known->build_id = entry->id;
	}
	return NULL;
}

static bool is_kernel_path(const char *path)
{
	return starts_with(path, KERNEL_PATH) || starts_with(path, GUEST_KERNEL_PREFIX);
}

static struct build_id kernel_build_id_of(const struct recording *recording, int32_t guest)
{
	uint16_t mode = guest ? PERF_RECORD_MISC_GUEST_KERNEL : PERF_RECORD_MISC_KERNEL;
	// The table calls the kernel by the path of its vmlinux if the recorder found one.
	FOR_EACH(entry, &recording->build_ids)
		if (entry->mode == mode && is_on_machine(entry, guest) &&
		    (is_kernel_path(entry->path) || strstr(entry->path, "vmlinux")))
			return entry->id;
	return (struct build_id){ 0 };
}

struct build_id listed_kernel_build_id(const struct recording *recording)
{
	return kernel_build_id_of(recording, 0);
}

/// False for a mapping that is neither the kernel nor a module.
static bool identify_in_kernel(const struct catalogue *catalogue, const struct mmap_record *mmap,
			       struct binary_identity *identity)
{
	identity->start = mmap->start;
	identity->end = mmap->start + MIN(mmap->length, UINT64_MAX - mmap->start);
	if (!is_kernel_path(mmap->path)) {
		identity->kind = BINARY_MODULE;
		return mmap->path[0] == '/' || mmap->path[0] == '[';
	}
	identity->kind = BINARY_KERNEL;
	identity->path = catalogue->kernel_path;
	const char *reference = strchrnul(mmap->path, ']');
	reference += *reference == ']';
	if (*reference) {
		identity->reference_symbol = reference;
		identity->reference_address = mmap->file_offset;
	}
	if (!identity->build_id.size)
		identity->build_id = kernel_build_id_of(catalogue->recording, catalogue->guest);
	return true;
}

static void identify_file(const struct mmap_record *mmap, const struct known_path *known,
			  struct binary_identity *identity)
{
	identity->device_major = mmap->device_major;
	identity->device_minor = mmap->device_minor;
	identity->inode = mmap->inode;
	identity->inode_generation = mmap->inode_generation;
	if (!known->stamped || mmap->build_id.size)
		return;
	// The stamp is of this very mapping, while the table has one id for whatever was at the path.
	identity->build_id = mmap->build_id;
	identity->stamped = true;
	identity->replaced = known->size == FILE_STAMP_REPLACED;
	identity->size = known->size;
	identity->modified_ns = known->modified_ns;
}

/// The recorder has looked at a file if there is a stamp.
static bool holds_generated_code(const struct mmap_record *mmap, const struct known_path *known)
{
	if (is_generated_code(mmap->path, mmap->protection, mmap->flags))
		return true;
	if (mmap->build_id.size || !(mmap->protection & PROT_EXEC) || mmap->protection & SIMPLEPERF_GENERATED)
		return false;
	return known->stamped
		       ? known->size == FILE_STAMP_GENERATED
		       : !known->build_id.size && may_be_generated_code(mmap->path, mmap->protection, mmap->flags);
}

/// A runtime may keep code in its own data.
static bool may_be_in_jitdump(const struct mmap_record *mmap, const struct known_path *known)
{
	return mmap->protection & PROT_EXEC && (mmap->protection & PROT_WRITE || known->is_precompiled);
}

struct stint_error *catalogue_identify(struct catalogue *catalogue, const struct mmap_record *mmap, bool in_kernel,
				       struct mapping *mapping, bool *concerns_jits)
{
	TRY(catch_up_on_build_ids(catalogue));
	struct known_path *known = know_path(catalogue, mmap->path);
	TRY_ALLOC(known);
	*concerns_jits = known->concerns_jits;
	struct code_placement placement = { mmap->start < FIXED_ADDRESS_LIMIT ? mmap->start : 0, mmap->file_offset,
					    mmap->protection & PROT_EXEC ? mmap->length : 0 };
	struct file_as_mapped mapped = { mmap->inode,	     mmap->inode_generation,
					 mmap->file_offset,  placement.address,
					 mmap->device_major, mmap->device_minor,
					 mmap->protection,   mmap->flags };
	if (!in_kernel && known->binary && !memcmp(&mapped, &known->mapped, sizeof(mapped)) &&
	    build_id_equal(&mmap->build_id, &known->mapped_id)) {
		*mapping = (struct mapping){ known->binary, mmap->start - mmap->file_offset, mmap->start,
					     .generated = may_be_in_jitdump(mmap, known) };
		return NULL;
	}
	struct binary_identity identity = { BINARY_FILE, mmap->path,
					    mmap->build_id.size ? mmap->build_id : known->build_id };
	*mapping = (struct mapping){ .start = mmap->start };
	char map_path[32];
	if (in_kernel) {
		if (!identify_in_kernel(catalogue, mmap, &identity))
			return NULL;
	} else if (catalogue->guest && is_generated_code(mmap->path, mmap->protection, mmap->flags)) {
		snprintf(map_path, sizeof(map_path), "/tmp/perf-%d.map", mmap->pid);
		identity = (struct binary_identity){ BINARY_JIT, map_path,
						     .jit = { .pid = mmap->pid, .token = catalogue->guest } };
	} else if (!catalogue->guest && holds_generated_code(mmap, known)) {
		mapping->generated = true;
		return jits_map_of(&catalogue->jits, mmap->pid, &mapping->binary);
	} else if (starts_with(mmap->path, "[vdso")) {
		identity.kind = BINARY_VDSO;
		identity.end = mmap->start + mmap->length;
		mapping->bias = mmap->start;
		if (is_narrow_address(identity.end) && !strcmp(mmap->path, "[vdso]")) {
			TRY_ALLOC(known = know_path(catalogue, NARROW_VDSO_NAME));
			identity.build_id = known->build_id;
		}
	} else if (is_anonymous_memory(mmap->path, mmap->flags) || mmap->path[0] == '[') {
		identity = (struct binary_identity){ BINARY_ANONYMOUS, mmap->path };
	} else {
		identify_file(mmap, known, &identity);
		identity.by_address = mmap->protection & SIMPLEPERF_GENERATED;
		identity.mapped_offset = has_feature(catalogue->recording, SIMPLEPERF_FILES) ? mmap->file_offset : 0;
		identity.placement = placement;
		mapping->generated = may_be_in_jitdump(mmap, known);
		mapping->bias = identity.by_address ? 0 : mmap->start - mmap->file_offset;
	}
	identity.guest = catalogue->guest;
	TRY_ALLOC(mapping->binary = binaries_get(catalogue->binaries, &identity));
	if (identity.kind == BINARY_FILE && !identity.by_address) {
		known->mapped = mapped;
		known->mapped_id = mmap->build_id;
		known->binary = mapping->binary;
	}
	return NULL;
}

void catalogue_release(struct catalogue *catalogue)
{
	jits_release(&catalogue->jits);
	SET_RELEASE(&catalogue->known);
	strings_release(&catalogue->paths);
}
