#include "binary/find/same_file.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/words.h"

#include <linux/fs.h>
#include <linux/magic.h>
#include <sys/ioctl.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>

/// The times of files are only as fine as this.
#define TICK_NS (10 * NS_PER_MS)
#define NO_BUILD_ID "the recording has no build id for it, and "

static bool is_another(struct verdict *verdict, const char *cause)
{
	verdict_cause(
		verdict,
		"Record again. To use a copy of the file that ran, put it at the same path under a folder, and give "
		"that to --symfs.",
		"%s", cause);
	return false;
}

static bool matches_stamp(const struct finder *finder, const struct binary_identity *identity,
			  const struct elf_file *file, struct verdict *verdict)
{
	bool same_time = nanoseconds(file->status.st_mtim) == identity->modified_ns;
	if (file->size != identity->size || (!same_time && !finder->has_symfs))
		return is_another(verdict, "it has changed since it was recorded");
	if (!same_time)
		verdict_doubt(verdict, NO_BUILD_ID "the file under --symfs has the right size but another time");
	return true;
}

/// These hand out small numbers, so that the files of two of them often have the same.
static bool shows_true_devices(const char *path)
{
	struct statfs system;
	return !statfs(path, &system) && (system.f_type == TMPFS_MAGIC || system.f_type == SQUASHFS_MAGIC);
}

/// Such a file system may show a program other numbers than the kernel recorded.
static bool renumbers_files(int fd)
{
	struct statfs system;
	return !fstatfs(fd, &system) && (system.f_type == OVERLAYFS_SUPER_MAGIC || system.f_type == FUSE_SUPER_MAGIC);
}

bool has_mapped_inode(const char *path, const struct stat *status, uint32_t major, uint32_t minor, uint64_t inode)
{
	// Stacked file systems show another device, and use the inode number's high bits for themselves.
	if ((uint32_t)status->st_ino != (uint32_t)inode)
		return false;
	return status->st_dev == makedev(major, minor) || !shows_true_devices(path);
}

/// `perf inject --jit` writes these files along with the recording, and makes up their generation.
static bool is_injected_code(const char *path)
{
	return starts_with(basename(path), "jitted-") && ends_with(path, ".so");
}

static enum likeness inode_likeness(const struct binary_identity *identity, const struct elf_file *file)
{
	if (!identity->inode)
		return LIKENESS_UNKNOWN;
	// Devices are no test of sameness: btrfs and overlayfs show others than the kernel records.
	if (file->status.st_ino != identity->inode) {
		bool same_device = file->status.st_dev == makedev(identity->device_major, identity->device_minor);
		return !same_device && renumbers_files(file->fd) ? LIKENESS_UNKNOWN : LIKENESS_OTHER;
	}
	// A new file often gets the number of the one that it replaces, but never its generation.
	union {
		long room;
		uint32_t value;
	} generation = { 0 };
	if (identity->inode_generation && !is_injected_code(identity->path) &&
	    !ioctl(file->fd, FS_IOC_GETVERSION, &generation) &&
	    generation.value != (uint32_t)identity->inode_generation)
		return LIKENESS_OTHER;
	return LIKENESS_SAME;
}

static bool is_during(const struct binary_search *search, uint64_t time)
{
	return search->started_ns && time > search->started_ns && time <= search->recorded_ns;
}

/// Whether it may have been written after it first ran. The recording's clock tells no time of day, but its file was
/// begun before its first sample and ended after its last, which bounds when the mapping was made.
static bool was_overwritten(const struct binary_search *search, const struct binary_identity *identity,
			    const struct elf_file *file)
{
	uint64_t modified = nanoseconds(file->status.st_mtim), mapped = identity->since;
	if (!is_during(search, modified) || is_injected_code(identity->path))
		return false;
	uint64_t since_first = mapped > search->first_time && search->first_time ? mapped - search->first_time : 0;
	uint64_t until_last = search->last_time > mapped ? search->last_time - mapped : 0;
	// A linker makes a new file each time, so one that is new most likely held nothing else before.
	if (is_during(search, file_birth_ns(file->fd, "")))
		return search->recorded_ns - modified + TICK_NS < until_last;
	return modified - search->started_ns > since_first;
}

static bool matches_inode_and_times(const struct finder *finder, const struct binary_identity *identity,
				    const struct elf_file *file, struct verdict *verdict)
{
	const struct binary_search *search = &finder->search;
	enum likeness inode = inode_likeness(identity, file);
	if (inode != LIKENESS_SAME && (finder->host == LIKENESS_OTHER || finder->release == LIKENESS_OTHER) &&
	    (finder->host != LIKENESS_SAME || identity->kind == BINARY_MODULE))
		return is_another(verdict, "it was recorded on another system, without a build id to know it by");
	if (inode == LIKENESS_OTHER)
		return is_another(verdict, "the file at that path is not the one that was recorded");
	uint64_t modified = nanoseconds(file->status.st_mtim);
	if (search->recorded_ns && modified > search->recorded_ns)
		return is_another(verdict, "it has changed since it was recorded");
	// `cp -p` changes only this time. So does a new hard link, such as perf's cache makes.
	if (search->recorded_ns && nanoseconds(file->status.st_ctim) > search->recorded_ns &&
	    file->status.st_nlink == 1)
		return is_another(verdict, NO_BUILD_ID "the file was touched after the recording");
	if (was_overwritten(search, identity, file))
		return is_another(verdict, NO_BUILD_ID "the file was overwritten during the recording");

	if (!search->recorded_ns)
		verdict_doubt(verdict, NO_BUILD_ID "no date to show that the file has not changed since");
	else if (search->started_ns && modified > search->started_ns && !is_injected_code(identity->path))
		verdict_doubt(verdict, NO_BUILD_ID "the file was written during the recording");
	else if (inode == LIKENESS_UNKNOWN && (identity->inode || finder->host != LIKENESS_SAME))
		verdict_doubt(verdict, NO_BUILD_ID "nothing else shows that this is the file that ran");
	return true;
}

bool may_be_same_file(const struct finder *finder, const struct binary_identity *identity, const struct elf_file *file,
		      struct verdict *verdict)
{
	if (identity->stamped && !identity->replaced)
		return matches_stamp(finder, identity, file, verdict);
	if (finder->has_symfs) {
		verdict_doubt(verdict, NO_BUILD_ID "so the file under %s is taken on trust", finder_root_flag(finder));
		return true;
	}
	if (identity->replaced || ends_with(identity->path, DELETED_SUFFIX))
		return is_another(
			verdict,
			identity->modified_ns
				? "it ran in a container or was deleted, and no copy was kept"
				: "it was replaced while it was being recorded, or ran in a container that soon ended");
	return matches_inode_and_times(finder, identity, file, verdict);
}

bool has_id_of_successor(const struct finder *finder, const struct binary_identity *identity,
			 const struct elf_file *file, struct verdict *verdict)
{
	// A mapping with an id of its own has no inode.
	if (!identity->inode || finder->has_symfs || finder->host == LIKENESS_OTHER)
		return false;
	if ((is_during(&finder->search, file_birth_ns(file->fd, "")) &&
	     inode_likeness(identity, file) == LIKENESS_OTHER) ||
	    was_overwritten(&finder->search, identity, file)) {
		verdict_cause(
			verdict, "Record with `stint record` or `perf record --buildid-mmap`.",
			"it was replaced while it was being recorded, and the recorded build id is its successor's");
		return true;
	}
	if (is_during(&finder->search, nanoseconds(file->status.st_mtim)) && !is_injected_code(identity->path))
		verdict_doubt(verdict,
			      "it was written during the recording, and its build id was read only at the end");
	return false;
}
