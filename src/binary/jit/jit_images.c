#include "binary/jit/jit_images.h"

#include "base/file.h"
#include "binary/elf/elf_file.h"
#include "binary/jit/jit_elf.h"
#include "binary/jit/jit_files.h"
#include "binary/store.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>

/// The file that was made of a load.
struct made_image {
	/// The offset of its code in the dump.
	uint64_t key;
	struct jit_image image;
};

struct imaging {
	struct binary *binary;
	struct file_part part;
	jit_image_storer *store;
	void *context;
	char dump_path[PATH_MAX], folder[PATH_MAX];
	struct symbols symbols;
	struct jit_dump dump;
	struct jit_loads loads;
	SET(struct made_image) made;
	struct text code, lines, unwinding, file;
	struct verdict verdict;
	struct arena paths;
};

static void imaging_release(struct imaging *imaging)
{
	file_part_release(&imaging->part);
	symbols_release(&imaging->symbols);
	jit_dump_release(&imaging->dump);
	VECTOR_RELEASE(&imaging->loads);
	SET_RELEASE(&imaging->made);
	text_release(&imaging->code);
	text_release(&imaging->lines);
	text_release(&imaging->unwinding);
	text_release(&imaging->file);
	verdict_release(&imaging->verdict);
	arena_release(&imaging->paths);
}

static struct stint_error *open_dump(struct imaging *imaging)
{
	const struct binary *binary = imaging->binary;
	const struct binary_trouble *trouble = &imaging->verdict.trouble;
	if (!jit_file_open(binary->finder, &binary->identity, NULL, &imaging->verdict, &imaging->part,
			   imaging->dump_path)) {
		struct stint_error *error = error_new(STINT_ERROR_NOT_FOUND, "the generated code of process %d: %s",
						      binary->identity.jit.pid, trouble->cause);
		return trouble->cure ? error_cure(error, "%s", trouble->cure) : error;
	}
	imaging->dump.loads = &imaging->loads;
	TRY(jit_dump_read(&imaging->part, imaging->dump_path, &imaging->symbols, &imaging->dump));
	if (imaging->dump.damaged_at)
		note(binary->finder->search.notes, NOTE_WARNING,
		     "%s is damaged at byte %" PRIu64 ", so later functions are missing", imaging->dump_path,
		     imaging->dump.damaged_at);
	return NULL;
}

static struct stint_error *choose_folder(struct imaging *imaging)
{
	const struct binary *binary = imaging->binary;
	char *dump = arena_format(&imaging->paths, "%s%s", binary->finder->search.symfs, binary->identity.jit.dump);
	TRY_ALLOC(dump);
	// A path in a container means nothing here.
	bool beside = !access(dump, F_OK) && !access(dump = dirname(dump), W_OK);
	if (!realpath(beside ? dump : ".", imaging->folder))
		return error_system(errno, "cannot find a folder for the functions of %s", imaging->dump_path);
	return NULL;
}

static struct stint_error *read_stretch(const struct imaging *imaging, struct dump_stretch stretch, struct text *buffer,
					struct cursor *out)
{
	buffer->count = 0;
	char *room = text_room(buffer, stretch.size);
	TRY_ALLOC(room);
	size_t got = 0;
	if (stretch.size)
		TRY(file_part_read(&imaging->part, stretch.offset, room, stretch.size, imaging->dump_path, &got));
	*out = cursor_over(room, got);
	out->swapped = imaging->loads.swapped;
	return NULL;
}

/// Pids come again, above all in containers, and an earlier recording needs its own file of that name.
static const char *choose_path(struct imaging *imaging, uint64_t index, const struct build_id *id)
{
	const char *usual = arena_format(&imaging->paths, "%s/jitted-%d-%" PRIu64 ".so", imaging->folder,
					 imaging->binary->identity.jit.pid, index);
	OWNED(elf_file) earlier = NULL;
	if (usual)
		stint_error_free(elf_file_open(usual, &earlier));
	if (!earlier || build_id_equal(&earlier->build_id, id))
		return usual;
	char digits[BUILD_ID_TEXT_SIZE];
	return arena_format(&imaging->paths, "%.*s-%.16s.so", (int)(strlen(usual) - strlen(".so")), usual,
			    build_id_text(id, digits));
}

static struct stint_error *make_image(struct imaging *imaging, const struct jit_load *load)
{
	struct jit_function function = { load->name, jit_dump_machine(imaging->binary, &imaging->dump) };
	TRY(read_stretch(imaging, load->code, &imaging->code, &function.code));
	TRY(read_stretch(imaging, load->lines, &imaging->lines, &function.lines));
	TRY(read_stretch(imaging, load->unwinding, &imaging->unwinding, &function.unwinding));
	struct made_image *made = SET_ADD(&imaging->made, load->code.offset);
	TRY_ALLOC(made);
	TRY(jit_elf_make(&function, &imaging->file, &made->image.id, &made->image.length));
	TRY_ALLOC(made->image.path = choose_path(imaging, load->index, &made->image.id));
	return imaging->store(imaging->context, made->image.path, &imaging->file);
}

struct stint_error *jit_images_write(struct binary *binary, jit_image_storer *store, jit_image_taker *take,
				     void *context)
{
	SCOPED(imaging) imaging = { binary, NO_PART, store, context };
	TRY(open_dump(&imaging));
	TRY(choose_folder(&imaging));
	FOR_EACH(load, &imaging.loads)
		TRY(make_image(&imaging, load));
	FOR_EACH(change, &imaging.dump) {
		struct made_image *made = SET_FIND(&imaging.made, change->offset);
		if (!made)
			continue;
		made->image.time = change->time;
		made->image.address = change->address;
		TRY(take(context, &made->image));
	}
	note(binary->finder->search.notes, NOTE_INFO, "wrote the %zu function%s of %s to %s/jitted-%d-*.so",
	     imaging.loads.count, plural(imaging.loads.count), imaging.dump_path, imaging.folder,
	     binary->identity.jit.pid);
	return NULL;
}
