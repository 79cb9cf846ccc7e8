#include "event/vendor.h"

#include "base/linkage.h"
#include "base/text.h"
#include "event/libpfm_functions.h"

#include <ctype.h>

struct libpfm {
#define DECLARE(name) __typeof__(name) *name;
	LIBPFM_FUNCTIONS(DECLARE)
};

/// The library stays loaded, and initialises itself only once.
static bool load(struct libpfm *pfm)
{
#define FIND(name) LINKAGE_FIND(pfm, LIBPFM_LIBRARY, name) &&
	return LIBPFM_FUNCTIONS(FIND) pfm->pfm_initialize() == PFM_SUCCESS;
}

bool vendor_names_available(void)
{
	struct libpfm pfm;
	return load(&pfm);
}

bool vendor_encode(const char *name, struct vendor_encoding *encoding)
{
	struct libpfm pfm;
	struct perf_event_attr attr = { .size = sizeof(attr) };
	pfm_perf_encode_arg_t request = { .attr = &attr, .size = sizeof(request) };
	if (!load(&pfm) ||
	    pfm.pfm_get_os_event_encoding(name, PFM_PLM0 | PFM_PLM3, PFM_OS_PERF_EVENT, &request) != PFM_SUCCESS)
		return false;
	pfm_event_info_t event = { .size = sizeof(event) };
	pfm_pmu_info_t pmu = { .size = sizeof(pmu) };
	if (pfm.pfm_get_event_info(request.idx, PFM_OS_PERF_EVENT, &event) != PFM_SUCCESS ||
	    pfm.pfm_get_pmu_info(event.pmu, &pmu) != PFM_SUCCESS)
		return false;
	*encoding = (struct vendor_encoding){ attr.type, attr.config, attr.config1, attr.config2, pmu.name };
	// It also has names of its own for the kernel's events, which it matches more loosely than perf does.
	return attr.type == PERF_TYPE_RAW || attr.type >= PERF_TYPE_MAX;
}

bool vendor_means_any_core(const char *model)
{
	return !strcmp(model, "ix86arch");
}

struct visit {
	struct libpfm pfm;
	vendor_visitor *visit;
	void *context;
};

static struct stint_error *visit_name(const struct visit *visit, const char *pmu, const char *event, const char *mask,
				      const char *meaning)
{
	SCOPED(text) name = { 0 };
	text_format(&name, "%s%s%s", event, mask ? "." : "", mask ?: "");
	TRY_ALLOC(!name.failed);
	FOR_EACH(letter, &name)
		*letter = (char)tolower((unsigned char)*letter);
	return visit->visit(visit->context, pmu, text_string(&name), meaning ?: "");
}

static struct stint_error *visit_event(const struct visit *visit, const char *pmu, int index)
{
	pfm_event_info_t event = { .size = sizeof(event) };
	if (visit->pfm.pfm_get_event_info(index, PFM_OS_PERF_EVENT, &event) != PFM_SUCCESS)
		return NULL;
	bool has_masks = false;
	for (int i = 0; i < event.nattrs; i++) {
		pfm_event_attr_info_t mask = { .size = sizeof(mask) };
		if (visit->pfm.pfm_get_event_attr_info(index, i, PFM_OS_PERF_EVENT, &mask) != PFM_SUCCESS ||
		    mask.type != PFM_ATTR_UMASK)
			continue;
		has_masks = true;
		TRY(visit_name(visit, pmu, event.name, mask.name, mask.desc));
	}
	return has_masks ? NULL : visit_name(visit, pmu, event.name, NULL, event.desc);
}

struct stint_error *vendor_visit(vendor_visitor *visitor, void *context)
{
	struct visit visit = { .visit = visitor, .context = context };
	if (!load(&visit.pfm))
		return NULL;
	for (pfm_pmu_t number = PFM_PMU_NONE; number < PFM_PMU_MAX; number++) {
		pfm_pmu_info_t pmu = { .size = sizeof(pmu) };
		if (visit.pfm.pfm_get_pmu_info(number, &pmu) != PFM_SUCCESS || !pmu.is_present ||
		    pmu.type == PFM_PMU_TYPE_OS_GENERIC)
			continue;
		for (int index = pmu.first_event; index != -1; index = visit.pfm.pfm_get_event_next(index))
			TRY(visit_event(&visit, pmu.name, index));
	}
	return NULL;
}
