// The runtimes that generate code, and what makes each of them name it.
#pragma once

#include "binary/binary.h"

/// What would give names to the code of a process that maps the file at PATH, if that is a runtime. Otherwise NULL.
const char *runtime_cure(const char *path);

/// Whether that is the JVM, whose code has no frame pointers unless it is asked for them.
bool is_java_runtime(const char *path);

/// For a JVM that the recorder does not read.
#define JAVA_FLAGS_CURE "Run java with -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit -XX:+PreserveFramePointer."

bool is_node_runtime(const char *path);
bool is_dotnet_runtime(const char *path);

/// Whether it is one of .NET's assemblies, whose code is not ELF and is named by the jitdump.
bool is_precompiled_code(const char *path);

#define DOTNET_CURE "Run .NET with DOTNET_PerfMapEnabled=1 and DOTNET_PerfMapStubGranularity=2."

/// For a runtime that we do not know.
#define ANY_RUNTIME_CURE "Have the runtime write that map, or a jitdump."

/// Tells the binary of a process's map a result of runtime_cure(), and the binary of its jitdump. Either may be NULL.
/// They only explain missing names, and count only until the map has loaded.
void binary_describe_runtime(struct binary *map, const char *cure, struct binary *dump);

/// Whether a mapping with this path and these MAP_* flags has no file behind it.
bool is_anonymous_memory(const char *path, uint32_t flags);

/// Whether it is memory for code that is made at run time.
bool is_generated_code(const char *path, uint32_t protection, uint32_t flags);

/// Whether it is taken for such if nothing shows the file to be a program.
bool may_be_generated_code(const char *path, uint32_t protection, uint32_t flags);

/// Tells a file when it was mapped, or a map when its process began its program. TIME is on the recording's clock, or 0
/// if that was before the recording. The first word stands.
void binary_describe_start(struct binary *binary, uint64_t time);
