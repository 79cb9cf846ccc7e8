#include "kernel/bpf/kernel_enums.h"

#include "kernel/bpf/wait_probe_config.h"

#ifdef WITHOUT_BPF
const char *kernel_enum_value_name(struct kernel_enums *enums, const char *name, uint32_t value)
{
	return NULL;
}

void kernel_enums_release(struct kernel_enums *enums)
{
}
#else
#include <bpf/btf.h>
#include <bpf/libbpf.h>

const char *kernel_enum_value_name(struct kernel_enums *enums, const char *name, uint32_t value)
{
	if (!enums->has_looked) {
		libbpf_set_print(NULL);
		struct btf *btf = btf__parse_raw("/sys/kernel/btf/vmlinux");
		enums->btf = libbpf_get_error(btf) ? NULL : btf;
		enums->has_looked = true;
	}
	struct known_enum *known = enums->btf ? SET_ADD(&enums->known, name) : NULL;
	if (known && !known->type) {
		AUTO_FREE char *word = strndup(name, strcspn(name, " \n"));
		known->type = word ? btf__find_by_name_kind(enums->btf, word, BTF_KIND_ENUM) : 0;
	}
	if (!known || known->type <= 0)
		return NULL;
	const struct btf_type *type = btf__type_by_id(enums->btf, known->type);
	for (size_t i = 0; i < btf_vlen(type); i++)
		if ((uint32_t)btf_enum(type)[i].val == value)
			return btf__name_by_offset(enums->btf, btf_enum(type)[i].name_off);
	return NULL;
}

void kernel_enums_release(struct kernel_enums *enums)
{
	btf__free(enums->btf);
	SET_RELEASE(&enums->known);
}
#endif
