#include "binary/code/code.h"

#include "base/clock.h"
#include "binary/find/locate.h"
#include "binary/find/same_file.h"
#include "binary/jit/jit_files.h"
#include "binary/lines.h"
#include "binary/store.h"

#define KERNEL_CURE "Annotate as root during the boot that was recorded, or give --vmlinux that kernel."

struct running_kernel {
	/// /proc/kcore, or NULL.
	struct elf_file *memory;
	/// A hash of the address and name of each of its symbols.
	SET(struct { uint64_t key; }) symbols;
};

void code_release(struct code *code)
{
	text_release(&code->bytes);
	elf_layout_release(&code->layout);
}

void code_reader_release(struct code_reader *reader)
{
	if (!reader->kernel)
		return;
	elf_file_free(reader->kernel->memory);
	SET_RELEASE(&reader->kernel->symbols);
	free(TAKE(reader->kernel));
}

static struct stint_error *error_of_verdict(const struct verdict *verdict, const char *otherwise, const char *cure)
{
	struct stint_error *error =
		error_new(STINT_ERROR_NOT_FOUND, "%s", verdict->trouble.cause ? verdict->trouble.cause : otherwise);
	return error_cure(error, "%s", verdict->trouble.cure ? verdict->trouble.cure : cure);
}

static struct stint_error *read_from_elf(const struct elf_file *elf, const struct elf_segment *segment, uint64_t into,
					 size_t size, struct code *code)
{
	if (!segment || into >= segment->file_size)
		return error_new(STINT_ERROR_NOT_FOUND, "%s does not hold its code", elf->path);
	size = MIN(size, segment->file_size - into);
	char *room = text_room(&code->bytes, size);
	TRY_ALLOC(room);
	TRY(elf_read(elf, segment->offset - code->layout.shift + into, room, size));
	code->bytes.count = size;
	code->machine = elf->machine;
	code->wide = elf->wide;
	code->big_endian = elf->swapped != (BYTE_ORDER == BIG_ENDIAN);
	code->modified_ns = nanoseconds(elf->status.st_mtim);
	return NULL;
}

static struct stint_error *read_program(struct binary *binary, const struct symbol *symbol, struct code *code)
{
	SCOPED(binary_files) files = { 0 };
	SCOPED(verdict) verdict = { 0 };
	locate_files(binary->finder, &binary->identity, host_kernel(binary->store), ".symtab", &files, &verdict);
	if (!files.runtime)
		return error_of_verdict(&verdict, "only its debug file was found, which has no code",
					"Add the file that ran with `stint buildid-cache -a FILE`.");
	TRY(elf_layout_of(files.runtime, &code->layout));
	const struct elf_segment *holder = NULL;
	FOR_EACH(segment, &code->layout)
		if (!holder && symbol->start - segment->offset < segment->file_size)
			holder = segment;
	uint64_t into = holder ? symbol->start - holder->offset : 0;
	code->address = holder ? holder->address + into : symbol->start;
	return read_from_elf(files.runtime, holder, into, symbol->end - symbol->start, code);
}

static struct stint_error *read_jit_dump(struct binary *binary, const struct symbol *symbol, struct code *code)
{
	const char *cure = "Have the runtime write a jitdump, as node's --perf-prof does.";
	if (!binary->identity.jit.dump)
		return error_cure(error_new(STINT_ERROR_UNSUPPORTED, "a map of generated code has only names"), "%s",
				  cure);
	SCOPED(file_part) part = NO_PART;
	SCOPED(verdict) verdict = { 0 };
	char path[PATH_MAX];
	if (!jit_file_open(binary->finder, &binary->identity, cure, &verdict, &part, path))
		return error_of_verdict(&verdict, "its jitdump is gone", cure);
	struct {
		uint32_t magic, version, size, machine;
	} header = { 0 };
	size_t got;
	TRY(file_part_read(&part, 0, &header, sizeof(header), path, &got));
	bool swapped = header.machine > UINT16_MAX;
	code->machine = swapped ? bswap_32(header.machine) : header.machine;
	code->wide = code->machine != EM_386 && code->machine != EM_ARM;
	code->big_endian = swapped != (BYTE_ORDER == BIG_ENDIAN);
	FOR_EACH(change, binary_jit_dump(binary)) {
		if (change->offset == symbol->start) {
			code->address = change->address;
			break;
		}
	}
	char *room = text_room(&code->bytes, symbol->end - symbol->start);
	TRY_ALLOC(room);
	return file_part_read(&part, symbol->start, room, symbol->end - symbol->start, path, &code->bytes.count);
}

static uint64_t hash_symbol(uint64_t address, const char *name, size_t length)
{
	return hash_mix(hash_bytes(name, length), address);
}

static struct stint_error *add_running_symbol(void *context, struct line line)
{
	struct running_kernel *kernel = context;
	uint64_t address;
	if (!line_take_hex(&line, &address) || line.at == line.end)
		return NULL;
	line.at++;
	line_skip_blanks(&line);
	const char *end = line.at;
	while (end < line.end && !is_blank(*end))
		end++;
	return SET_ADD(&kernel->symbols, hash_symbol(address, line.at, end - line.at)) ? NULL : error_no_memory();
}

/// The kernel patches its code as it runs, so its memory is truer than its file. It is trusted only if the running
/// kernel is the build that was recorded and has this very function at this very address.
static const struct elf_file *running_kernel_with(struct code_reader *reader, struct binary *binary,
						  const struct symbol *symbol)
{
	const struct finder *finder = &binary->store->finder;
	if (binary->identity.guest || !finder_runs_kernel(finder, host_kernel(binary->store)))
		return NULL;
	if (!reader->kernel && (reader->kernel = calloc(1, sizeof(*reader->kernel)))) {
		stint_error_free(elf_file_open("/proc/kcore", &reader->kernel->memory));
		if (reader->kernel->memory)
			stint_error_free(lines_read("/proc/kallsyms", NULL, add_running_symbol, reader->kernel));
	}
	uint64_t hash = hash_symbol(symbol->start, symbol->raw_name, strlen(symbol->raw_name));
	return reader->kernel && SET_FIND(&reader->kernel->symbols, hash) ? reader->kernel->memory : NULL;
}

static struct stint_error *read_at_address(const struct elf_file *elf, uint64_t address, size_t size, struct code *code)
{
	SCOPED(elf_layout) layout = { 0 };
	TRY(elf_layout_of(elf, &layout));
	const struct elf_segment *segment = elf_layout_segment_at(&layout, address);
	return read_from_elf(elf, segment, segment ? address - segment->address : 0, size, code);
}

static struct stint_error *read_kernel(struct code_reader *reader, struct binary *binary, const struct symbol *symbol,
				       struct code *code)
{
	size_t size = symbol->end - symbol->start;
	const struct elf_file *memory = running_kernel_with(reader, binary, symbol);
	if (memory)
		return read_at_address(memory, symbol->start, size, code);
	if (binary->identity.kind != BINARY_KERNEL)
		return error_cure(error_new(STINT_ERROR_NOT_FOUND, "its code is not to be had from /proc/kcore"),
				  "Annotate as root during the boot that was recorded, while it is still loaded.");
	uint64_t shift = 0;
	OWNED(elf_file) vmlinux = binary_open_vmlinux(binary, ".symtab", &shift);
	if (!vmlinux || !elf_has_code(vmlinux))
		return error_cure(error_new(STINT_ERROR_NOT_FOUND, "neither /proc/kcore nor a vmlinux has its code"),
				  KERNEL_CURE);
	return read_at_address(vmlinux, symbol->start - shift, size, code);
}

struct stint_error *code_read(struct code_reader *reader, struct binary *binary, const struct symbol *symbol,
			      struct code *code)
{
	code->address = symbol->start;
	if (symbol->end - symbol->start > MOST_CODE_BYTES)
		return error_new(STINT_ERROR_LIMIT, "the function is larger than the limit of %d MiB",
				 MOST_CODE_BYTES >> 20);
	switch (binary->identity.kind) {
	case BINARY_FILE:
	case BINARY_VDSO:
		return read_program(binary, symbol, code);
	case BINARY_JIT:
		return read_jit_dump(binary, symbol, code);
	case BINARY_KERNEL:
	case BINARY_MODULE:
	case BINARY_KERNEL_FUNCTION:
		return read_kernel(reader, binary, symbol, code);
	case BINARY_RUNTIME_FUNCTION:
		code->is_source = true;
		code->modified_ns = binary->finder->search.recorded_ns;
		return NULL;
	default:
		return error_new(STINT_ERROR_UNSUPPORTED, "it stands for no code");
	}
}

const struct symbol *code_symbol_at(const struct code *code, struct binary *binary, uint64_t address, uint64_t *into)
{
	const struct elf_segment *segment = elf_layout_segment_at(&code->layout, address);
	// An address in generated code meant different functions at different times.
	if (binary->identity.kind == BINARY_JIT ||
	    (code->layout.count && (!segment || address - segment->address >= segment->file_size)))
		return NULL;
	uint64_t offset = segment ? address - segment->address + segment->offset : address;
	const struct symbol *symbol = binary_symbol_at(binary, offset);
	const struct binary_identity *kernel = host_kernel(binary->store);
	if (!symbol && !segment && kernel)
		symbol = binary_symbol_at(binaries_get(binary->store, kernel), offset);
	*into = symbol ? offset - symbol->start : 0;
	return symbol;
}
