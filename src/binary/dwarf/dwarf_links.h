// Finds the DWARF that was moved out of a file: by dwz into a supplement, or by the compiler into .dwo and .dwp files.
// Each is taken only if its id is the one that the file names.
#pragma once

#include "base/text.h"
#include "binary/dwarf/dwarf_units.h"
#include "binary/find/kept.h"

/// A file that was found and used, and its name in an archive.
struct dwarf_companion {
	struct kept_name name;
	char *path;
};

struct dwarf_links {
	/// If it is NULL, nothing is found.
	const struct finder *finder;
	/// The program, under any symfs, and the file that has its DWARF.
	const char *program_path, *debug_path;
	/// Of the latter, if it has one.
	struct build_id build_id;
	VECTOR(struct dwarf_companion) companions;

	/// Private. All that were opened, and which of them is the .dwp.
	VECTOR(struct dwarf_file *) files;
	struct dwarf_file *package;
	bool sought_package;
};

/// Those of a binary, as far as its source has been asked about, or NULL if it has none.
const struct dwarf_links *binary_dwarf_links(struct binary *binary);

void dwarf_links_release(struct dwarf_links *links);

/// Sets the file's supplement, if it has one. If that cannot be found, false, with its name in MISSING.
MUST_USE bool dwarf_link_supplement(struct dwarf_links *links, struct dwarf_file *file, struct text *missing);

/// The unit that SKELETON stands for, or NULL. NAME is that of its .dwo file.
struct dwarf_unit *dwarf_link_split_unit(struct dwarf_links *links, struct dwarf_unit *skeleton, const char *name);
