#include "base/tar.h"

#include "base/file.h"
#include "base/squeeze.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <tar.h>

/// POSIX's ustar header.
struct tar_header {
	char name[TAR_MOST_NAME_BYTES], mode[8], user[8], group[8], size[12], modified[12], checksum[8], type;
	char link[100], magic[6], version[2], user_name[32], group_name[32], major[8], minor[8], prefix[155], pad[12];
};

_Static_assert(sizeof(struct tar_header) == TAR_BLOCK, "a header is one block");

enum {
	/// In the first byte of a number too large for octal: the others hold it in binary.
	BASE_256 = 0x80
};

struct unsqueezed_member {
	uint64_t key, offset, size;
};

/// The members that have been unpacked.
struct tar_scratch {
	pthread_mutex_t lock;
	int fd;
	uint64_t end;
	/// By where each is in the tar file.
	SET(struct unsqueezed_member) members;
};

static const char zeros[2 * TAR_BLOCK];

static uint64_t get_number(const char *field, size_t size)
{
	uint64_t value = 0;
	if ((uint8_t)*field == BASE_256) {
		for (size_t i = 1; i < size; i++)
			value = value << 8 | (uint8_t)field[i];
		return value;
	}
	size_t at = 0;
	while (at < size && field[at] == ' ')
		at++;
	for (; at < size && field[at] >= '0' && field[at] <= '7'; at++)
		value = value << 3 | (field[at] - '0');
	return value;
}

static void put_number(char *field, size_t size, uint64_t value)
{
	bool octal = value < BIT(3 * (size - 1));
	for (size_t at = size - octal; at--; value >>= octal ? 3 : 8)
		field[at] = (char)(octal ? '0' + (value & 7) : value);
	if (!octal)
		*field = (char)BASE_256;
}

static unsigned checksum_of(struct tar_header header)
{
	memset(header.checksum, ' ', sizeof(header.checksum));
	unsigned sum = 0;
	for (size_t i = 0; i < sizeof(header); i++)
		sum += ((const uint8_t *)&header)[i];
	return sum;
}

bool tar_begins(const void *bytes, size_t size)
{
	const struct tar_header *header = bytes;
	return size >= TAR_BLOCK && !memcmp(header->magic, TMAGIC, strlen(TMAGIC)) &&
	       get_number(header->checksum, sizeof(header->checksum)) == checksum_of(*header);
}

static uint32_t position_of(const struct tar *tar, const char *name)
{
	return TABLE_FIND(&tar->table, hash_bytes(name, strlen(name)), at, !strcmp(tar->items[at].name, name));
}

static struct stint_error *add_member(struct tar *tar, const struct tar_header *header, struct tar_member member)
{
	// GNU tar has another magic, and other fields in the place of the prefix.
	int prefix = header->magic[strlen(TMAGIC)] ? 0 : (int)strnlen(header->prefix, sizeof(header->prefix));
	char *name = (char *)arena_format(&tar->names, "%.*s%s%.*s", prefix, header->prefix, prefix ? "/" : "",
					  (int)sizeof(header->name), header->name);
	TRY_ALLOC(name);
	member.is_squeezed = ends_with(name, TAR_SQUEEZED_SUFFIX);
	if (member.is_squeezed)
		name[strlen(name) - strlen(TAR_SQUEEZED_SUFFIX)] = '\0';
	member.name = name + (starts_with(name, "./") ? 2 : 0);
	uint32_t earlier = position_of(tar, member.name);
	if (earlier != TABLE_NONE)
		tar->items[earlier] = member;
	else
		TRY_ALLOC(VECTOR_PUSH(tar, member) &&
			  table_insert(&tar->table, hash_bytes(member.name, strlen(member.name)), tar->count - 1));
	return NULL;
}

static struct stint_error *read_headers(struct tar *tar, uint64_t file_size)
{
	for (uint64_t at = 0, count = 0; count <= TAR_MOST_MEMBERS; count++) {
		struct tar_header header;
		size_t got;
		TRY(file_read_at(tar->fd, at, &header, sizeof(header), tar->path, &got));
		if (got == TAR_BLOCK && !memcmp(&header, zeros, TAR_BLOCK))
			return NULL;
		if (at + TAR_BLOCK > file_size || !tar_begins(&header, got)) {
			tar->damaged_at = MAX(MIN(at, file_size), 1);
			return NULL;
		}
		at += TAR_BLOCK;
		uint64_t promised = get_number(header.size, sizeof(header.size)), size = MIN(promised, file_size - at);
		uint64_t modified = get_number(header.modified, sizeof(header.modified));
		if (header.type == REGTYPE || header.type == AREGTYPE)
			TRY(add_member(tar, &header, (struct tar_member){ NULL, at, size, modified, size < promised }));
		at += ALIGN_UP(size, TAR_BLOCK);
	}
	return error_new(STINT_ERROR_LIMIT, "%s has more than the limit of %d members", tar->path, TAR_MOST_MEMBERS);
}

struct stint_error *tar_open(int fd, const char *path, struct tar **out)
{
	OWNED(tar) tar = calloc(1, sizeof(*tar));
	TRY_ALLOC(tar);
	struct stat status;
	if ((tar->fd = fcntl(fd, F_DUPFD_CLOEXEC, 0)) < 0 || fstat(fd, &status))
		return error_system(errno, "cannot read %s", path);
	TRY_ALLOC(tar->path = arena_string(&tar->names, path, strlen(path)));
	TRY_ALLOC(tar->scratch = arena_zeroed(&tar->names, 1, sizeof(*tar->scratch)));
	*tar->scratch = (struct tar_scratch){ PTHREAD_MUTEX_INITIALIZER, -1 };
	TRY(read_headers(tar, status.st_size));
	*out = TAKE(tar);
	return NULL;
}

void tar_free(struct tar *tar)
{
	if (!tar)
		return;
	auto_close(&tar->fd);
	if (tar->scratch) {
		auto_close(&tar->scratch->fd);
		SET_RELEASE(&tar->scratch->members);
	}
	SET_RELEASE(tar);
	arena_release(&tar->names);
	free(tar);
}

const struct tar_member *tar_find(const struct tar *tar, const char *name)
{
	uint32_t position = position_of(tar, name);
	return position == TABLE_NONE ? NULL : &tar->items[position];
}

/// With the scratch's lock held. PLACE is the frame, and becomes what that holds.
static struct stint_error *unsqueeze_once(const struct tar *tar, const struct tar_member *member,
					  struct file_part *place)
{
	struct tar_scratch *scratch = tar->scratch;
	__auto_type known = SET_FIND(&scratch->members, member->offset);
	if (!known) {
		SCOPED(text) name = { 0 };
		text_format(&name, "%s(%s)", tar->path, member->name);
		TRY(scratch->fd < 0 ? file_open_temporary(text_string(&name), &scratch->fd) : NULL);
		// Readers tell members apart by their offsets, so none here is that of a plain one.
		struct file_part made = { scratch->fd, ALIGN_UP(scratch->end, TAR_BLOCK) + TAR_BLOCK / 2 };
		TRY(unsqueeze_part(place, text_string(&name), member->cut, &made));
		TRY_ALLOC(known = SET_ADD(&scratch->members, member->offset));
		known->offset = made.offset;
		known->size = made.size;
		scratch->end = made.offset + made.size;
	}
	*place = (struct file_part){ scratch->fd, known->offset, known->size };
	return NULL;
}

struct stint_error *tar_open_member(const struct tar *tar, const struct tar_member *member, struct file_part *part)
{
	struct file_part place = { tar->fd, member->offset, member->size };
	if (member->is_squeezed) {
		pthread_mutex_lock(&tar->scratch->lock);
		struct stint_error *error = unsqueeze_once(tar, member, &place);
		pthread_mutex_unlock(&tar->scratch->lock);
		TRY(error);
	}
	*part = (struct file_part){ fcntl(place.fd, F_DUPFD_CLOEXEC, 0), place.offset, place.size };
	return part->fd < 0 ? error_system(errno, "cannot read %s", tar->path) : NULL;
}

struct stint_error *tar_write_header(int fd, const char *path, const struct tar_member *member)
{
	struct tar_header header = { .type = REGTYPE, .magic = TMAGIC, .version = { '0', '0' } };
	size_t length = strlen(member->name);
	if (length > sizeof(header.name))
		return error_system(ENAMETOOLONG, "cannot put %s into %s", member->name, path);
	memcpy(header.name, member->name, length);
	put_number(header.mode, sizeof(header.mode), TUREAD | TUWRITE);
	put_number(header.user, sizeof(header.user), 0);
	put_number(header.group, sizeof(header.group), 0);
	put_number(header.size, sizeof(header.size), member->size);
	put_number(header.modified, sizeof(header.modified), member->modified_seconds);
	put_number(header.checksum, sizeof(header.checksum), checksum_of(header));
	return file_write(fd, &header, sizeof(header), path);
}

struct stint_error *tar_write_padding(int fd, const char *path, uint64_t size)
{
	return file_write(fd, zeros, ALIGN_UP(size, TAR_BLOCK) - size, path);
}

struct stint_error *tar_write_end(int fd, const char *path)
{
	return file_write(fd, zeros, sizeof(zeros), path);
}
