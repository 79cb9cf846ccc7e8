// Zydis, which decodes x86's instructions. It is loaded when first needed, and ZYDIS_LIBRARY tells if the build has it.
#pragma once

#include "binary/code/zydis_library.h"

#ifdef ZYDIS_LIBRARY
#include "base/linkage.h"

#include <Zydis/Zydis.h>

// clang-format off
#define ZYDIS_FUNCTIONS(X) \
	X(ZydisDecoderInit) X(ZydisDecoderDecodeFull) X(ZydisFormatterInit) X(ZydisFormatterSetProperty) \
	X(ZydisFormatterFormatInstruction)
// clang-format on
#define ZYDIS_FIND(name) ((__typeof__(name) *)linkage_find(ZYDIS_LIBRARY, #name))

/// A zeroed one is not loaded.
struct zydis {
	ZydisDecoder decoder;
	__typeof__(ZydisDecoderDecodeFull) *decode;
};

static inline bool zydis_load(struct zydis *zydis, bool wide)
{
	__typeof__(ZydisDecoderInit) *init = ZYDIS_FIND(ZydisDecoderInit);
	if (!init)
		return false;
	init(&zydis->decoder, wide ? ZYDIS_MACHINE_MODE_LONG_64 : ZYDIS_MACHINE_MODE_LEGACY_32,
	     wide ? ZYDIS_STACK_WIDTH_64 : ZYDIS_STACK_WIDTH_32);
	return (zydis->decode = ZYDIS_FIND(ZydisDecoderDecodeFull));
}
#endif
