#include "record/runtimes/python/interpreter.h"

#include "kernel/bpf/python_layouts.h"

#include <string.h>

bool may_be_python(const char *path)
{
	const char *name = strrchr(path, '/');
	return *path == '/' && path[1] != '/' && (!strstr(name, ".so") || strstr(name, "libpython"));
}

/// Leaves those that it does not find as they are.
static void find_symbols(const struct elf_file *elf, uint32_t type, uint64_t *runtime, uint64_t *loop)
{
	SCOPED(elf_symbol_table) table = { 0 };
	stint_error_free(elf_read_symbol_table(elf, type, &table));
	for (size_t i = 0; i < table.count; i++) {
		struct elf_symbol symbol = elf_symbol_at(elf, &table, i);
		if (symbol.section == SHN_UNDEF || symbol.name >= table.names_size)
			continue;
		if (!strcmp(table.names + symbol.name, "_PyRuntime"))
			*runtime = symbol.value;
		else if (!strcmp(table.names + symbol.name, "_PyEval_EvalFrameDefault"))
			*loop = symbol.value;
	}
}

/// Every version has the tag of its cached bytecode, such as cpython-311.
static unsigned version_in_tag(const struct elf_file *elf)
{
	static const char tag[] = "cpython-3";
	const struct elf_section *section = elf_section_named(elf, ".rodata");
	AUTO_FREE char *text = NULL;
	OWNED(stint_error) error = section ? elf_read_section(elf, section, &text) : NULL;
	const char *found = text && !error ? memmem(text, section->size, tag, strlen(tag)) : NULL;
	return found ? strtoul(found + strlen(tag), NULL, 10) % 100 : 0;
}

bool python_interpreter_read(const struct elf_file *elf, const char *path, struct python_interpreter *out)
{
	// From 3.10 the runtime has a section of its own, which stripping leaves.
	const struct elf_section *section = elf_section_named(elf, ".PyRuntime");
	uint64_t runtime = section ? section->address : 0, loop = 0;
	find_symbols(elf, SHT_DYNSYM, &runtime, &loop);
	bool has_its_name = strstr(strrchr(path, '/') ?: path, "python");
	if (!loop && (section || has_its_name))
		find_symbols(elf, SHT_SYMTAB, &runtime, &loop);
	if (!section && !loop)
		return false;

	__u64 published[PYTHON_PUBLISHED_WORDS] = { 0 };
	if (section && section->size >= sizeof(published))
		stint_error_free(elf_read(elf, section->offset, published, sizeof(published)));
	*out = (struct python_interpreter){ python_published_version(published) ?: version_in_tag(elf) };
	out->is_known =
		runtime && elf->wide && !elf->swapped && python_find_layout(out->minor, published, &out->layout);
	for (size_t i = 0; i < elf->segment_count; i++) {
		const struct elf_segment *segment = &elf->segments[i];
		if (segment->type == PT_LOAD && segment->flags & PF_X) {
			out->runtime = runtime + segment->offset - segment->address;
			out->loop = loop ? loop + segment->offset - segment->address : 0;
			return true;
		}
	}
	return false;
}
