// Zydis, which decodes x86's instructions. It is loaded when first needed, and ZYDIS_LIBRARY tells if the build has it.
#pragma once

#include "binary/code/zydis_library.h"

#ifdef ZYDIS_LIBRARY
#include <Zydis/Zydis.h>
#include <dlfcn.h>
#include <stdbool.h>

/// A zeroed one is not loaded.
struct zydis {
	void *library;
	ZydisDecoder decoder;
	__typeof__(ZydisDecoderDecodeFull) *decode;
};

/// It needs releasing even after a failure.
static inline bool zydis_load(struct zydis *zydis, bool wide)
{
	if (!(zydis->library = dlopen(ZYDIS_LIBRARY, RTLD_NOW | RTLD_NODELETE)))
		return false;
	__typeof__(ZydisDecoderInit) *init = dlsym(zydis->library, "ZydisDecoderInit");
	if (!init)
		return false;
	init(&zydis->decoder, wide ? ZYDIS_MACHINE_MODE_LONG_64 : ZYDIS_MACHINE_MODE_LEGACY_32,
	     wide ? ZYDIS_STACK_WIDTH_64 : ZYDIS_STACK_WIDTH_32);
	return (zydis->decode = dlsym(zydis->library, "ZydisDecoderDecodeFull"));
}

static inline void zydis_release(struct zydis *zydis)
{
	if (zydis->library)
		dlclose(zydis->library);
}
#endif
