#include "binary/elf/file_id.h"

#include "base/file.h"
#include "binary/elf/elf_file.h"

#include <link.h>
#include <stdio.h>
#include <sys/auxv.h>

enum {
	MOST_NOTES_FILE_BYTES = 1 << 20
};

struct stint_error *build_id_of_path(const char *path, struct build_id *id)
{
	*id = (struct build_id){ 0 };
	OWNED(elf_file) elf = NULL;
	TRY(elf_file_open(path, &elf));
	*id = elf->build_id;
	return NULL;
}

static struct build_id build_id_in_notes_file(const char *path)
{
	SCOPED(text) notes = { 0 };
	OWNED(stint_error) error = file_read_all(path, MOST_NOTES_FILE_BYTES, &notes);
	return elf_build_id_in_notes(cursor_over(notes.items, error ? 0 : notes.count), 4);
}

struct build_id build_id_of_kernel(void)
{
	return build_id_in_notes_file("/sys/kernel/notes");
}

struct build_id build_id_of_module(const char *name)
{
	char path[PATH_MAX];
	if (strchr(name, '/') ||
	    (size_t)snprintf(path, sizeof(path), "/sys/module/%s/notes/.note.gnu.build-id", name) >= sizeof(path))
		return (struct build_id){ 0 };
	return build_id_in_notes_file(path);
}

const void *vdso_image(size_t *size)
{
	const ElfW(Ehdr) *header = (const void *)getauxval(AT_SYSINFO_EHDR); // NOLINT(performance-no-int-to-ptr)
	// The kernel maps the whole file, which ends with its section table.
	*size = header ? header->e_shoff + (size_t)header->e_shnum * header->e_shentsize : 0;
	return header;
}

struct build_id build_id_of_vdso(void)
{
	size_t size;
	const void *image = vdso_image(&size);
	OWNED(elf_file) elf = NULL;
	stint_error_free(elf_file_over(image, size, "[vdso]", &elf));
	return elf ? elf->build_id : (struct build_id){ 0 };
}

bool build_id_parse(const char *text, struct build_id *id)
{
	size_t length = strspn(text, "0123456789abcdefABCDEF");
	if (!length || length % 2 || text[length] || length >= BUILD_ID_TEXT_SIZE)
		return false;
	*id = (struct build_id){ .size = length / 2 };
	for (size_t i = 0; i < id->size; i++)
		id->bytes[i] = strtoul((char[]){ text[2 * i], text[2 * i + 1], '\0' }, NULL, 16);
	return true;
}
