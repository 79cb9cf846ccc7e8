#include "record/instruments/heap/heap_programs.h"

#include "base/file.h"

#include <elf.h>
#include <stdio.h>

/// Go's linker leaves a note of its own, also in a stripped file.
static bool has_go_note(int fd, const Elf64_Phdr *segment)
{
	const char name[4] = "Go";
	struct {
		Elf64_Nhdr head;
		char name[sizeof(name)];
	} note;
	for (uint64_t at = 0; at < MIN(segment->p_filesz, BIT(12)) &&
			      pread(fd, &note, sizeof(note), (off_t)(segment->p_offset + at)) == sizeof(note);
	     at += sizeof(note.head) + ALIGN_UP(note.head.n_namesz + 0ULL, 4) + ALIGN_UP(note.head.n_descsz + 0ULL, 4))
		if (note.head.n_namesz == sizeof(name) && !memcmp(note.name, name, sizeof(name)))
			return true;
	return false;
}

static void read_program(struct judged_program *program)
{
	program->was_read = true;
	AUTO_CLOSE int fd = -1;
	OWNED(stint_error) error = file_open_regular(program->key, NULL, &fd);
	Elf64_Ehdr head;
	if (error || pread(fd, &head, sizeof(head), 0) != sizeof(head) || head.e_ident[EI_CLASS] != ELFCLASS64)
		return;
	program->is_static = true;
	Elf64_Phdr segment;
	for (size_t i = 0; i < head.e_phnum && pread(fd, &segment, sizeof(segment),
						     (off_t)(head.e_phoff + i * sizeof(segment))) == sizeof(segment);
	     i++) {
		program->is_static &= segment.p_type != PT_INTERP;
		program->is_go |= segment.p_type == PT_NOTE && has_go_note(fd, &segment);
	}
}

struct stint_error *heap_programs_tell(struct heap_programs *programs, const char *path, enum heap_caveat_kind kind,
				       struct text *out)
{
	struct judged_program *program = SET_ADD(&programs->judged, path);
	TRY_ALLOC(program);
	if (program->told & BIT(kind))
		return NULL;
	program->told |= BIT(kind);
	struct heap_caveat *caveat = &programs->caveats[kind];
	if (!caveat->count++)
		snprintf(caveat->program, sizeof(caveat->program), "%s", path + file_folder_length(path));
	encode_heap_caveat(out, kind, caveat);
	return NULL;
}

struct stint_error *heap_programs_judge(struct heap_programs *programs, const char *path, bool is_unseen,
					struct text *out)
{
	struct judged_program *program = SET_ADD(&programs->judged, path);
	TRY_ALLOC(program);
	if (!program->was_read)
		read_program(program);
	if (program->is_go)
		return heap_programs_tell(programs, path, CAVEAT_GO, out);
	enum heap_caveat_kind kind = program->is_static ? CAVEAT_STATIC : CAVEAT_NOT_LOADED;
	return is_unseen ? heap_programs_tell(programs, path, kind, out) : NULL;
}

void heap_programs_count_loss(struct heap_programs *programs, enum heap_caveat_kind kind, uint64_t count,
			      struct text *out)
{
	if (count <= programs->caveats[kind].count)
		return;
	programs->caveats[kind].count = count;
	encode_heap_caveat(out, kind, &programs->caveats[kind]);
}

void heap_programs_release(struct heap_programs *programs)
{
	strings_release(&programs->paths);
	SET_RELEASE(&programs->judged);
}
