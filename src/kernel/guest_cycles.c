#include "kernel/guest_cycles.h"

#include "base/file.h"
#include "base/open_folder.h"

#include <stdio.h>

#define KVM_FOLDER "/sys/kernel/debug/kvm"

enum {
	MOST_NUMBER_BYTES = 64
};

/// VM is a folder's name. The first VCPU speaks for all, as KVM keeps their counters in step.
static bool read_number(const char *vm, const char *name, uint64_t *number)
{
	char path[PATH_MAX];
	snprintf(path, sizeof(path), KVM_FOLDER "/%s/vcpu0/%s", vm, name);
	SCOPED(text) contents = { 0 };
	OWNED(stint_error) error = file_read_all(path, MOST_NUMBER_BYTES, &contents);
	if (error || !contents.count)
		return false;
	// The offset has a sign, which strtoull() takes as two's complement does.
	*number = strtoull(text_string(&contents), NULL, 10);
	return true;
}

static struct stint_error *look_at_guest(struct guest_watch *watch, const char *name, struct text *out)
{
	// A VM's folder is called PID-DESCRIPTOR.
	char *rest;
	struct guest_cycles cycles = { strtoull(name, &rest, 10) };
	if (*rest != '-' || !cycles.machine_pid || !read_number(name, "tsc-offset", &cycles.offset))
		return NULL;
	// A processor that cannot scale has no such files.
	if (!read_number(name, "tsc-scaling-ratio", &cycles.ratio) ||
	    !read_number(name, "tsc-scaling-ratio-frac-bits", &cycles.fraction_bits))
		cycles = (struct guest_cycles){ cycles.machine_pid, cycles.offset, .ratio = 1 };
	struct watched_guest *known = SET_ADD(watch, cycles.machine_pid);
	TRY_ALLOC(known);
	if (memcmp(&known->cycles, &cycles, sizeof(cycles)) != 0)
		encode_guest_cycles(out, &cycles);
	known->cycles = cycles;
	return NULL;
}

struct stint_error *guest_watch_encode(struct guest_watch *watch, struct text *out)
{
	AUTO_CLOSE_FOLDER DIR *folder = opendir(KVM_FOLDER);
	for (const struct dirent *entry; folder && (entry = readdir(folder));)
		TRY(look_at_guest(watch, entry->d_name, out));
	return NULL;
}
