#include "binary/jit/runtimes.h"

#include "binary/find/same_file.h"
#include "binary/store.h"

#include <ctype.h>
#include <sys/mman.h>

enum {
	MOST_NAME_BYTES = 16
};

#define NODE_CURE "Run node with --perf-basic-prof or --perf-prof."
/// .NET maps its code twice, so that no page is both writable and executable.
#define DOTNET_MEMORY "/memfd:doublemapper"

static const struct map_writer {
	/// Files' names, less any version or suffix.
	char files[3][MOST_NAME_BYTES];
	const char *cure;
} runtimes[] = {
	{ { "node", "nodejs", "libnode" }, NODE_CURE },
	{ { "java", "libjvm" }, JAVA_FLAGS_CURE " A JVM that `record --call-graph auto` can read needs none of them." },
	{ { "python", "libpython" }, "Run Python 3.12 or later with -X perf." },
	{ { "dotnet", "libcoreclr" }, DOTNET_CURE },
	{ { "deno" }, "Run deno with --v8-flags=--perf-basic-prof." },
	{ { "chrome", "chromium", "electron" }, "Run it with --no-sandbox --js-flags=--perf-basic-prof." },
	{ { "ruby", "libruby" }, "Run Ruby 3.3 or later with --yjit-perf." },
	{ { "beam" }, "Run Erlang with +JPperf true." },
	{ { "php" }, "Run PHP with -d opcache.jit_debug=16." },
	{ { "julia", "libjulia" }, "Run julia with ENABLE_JITPROFILING=1." },
	{ { "wasmtime" }, "Run wasmtime with --profile=perfmap." },
};

const char *runtime_cure(const char *path)
{
	const char *file = basename(path);
	char name[MOST_NAME_BYTES] = "";
	size_t length = 0;
	for (; length < sizeof(name) && isalpha((uint8_t)file[length]); length++)
		name[length] = file[length];
	if (!length || file[length] == '_')
		return NULL;
	for (const struct map_writer *runtime = runtimes; runtime < runtimes + COUNT_OF(runtimes); runtime++)
		for (size_t i = 0; i < COUNT_OF(runtime->files); i++)
			if (!memcmp(runtime->files[i], name, sizeof(name)))
				return runtime->cure;
	return NULL;
}

bool is_java_runtime(const char *path)
{
	return starts_with(basename(path), "libjvm.");
}

bool is_node_runtime(const char *path)
{
	const char *cure = runtime_cure(path);
	return cure && !strcmp(cure, NODE_CURE);
}

bool is_dotnet_runtime(const char *path)
{
	return starts_with(basename(path), "libcoreclr.") || starts_with(path, DOTNET_MEMORY);
}

bool is_precompiled_code(const char *path)
{
	return ends_with(path, ".dll") || ends_with(path, ".dll" DELETED_SUFFIX);
}

void binary_describe_runtime(struct binary *map, const char *cure, struct binary *dump)
{
	map->runtime_cure = cure;
	map->runtime_dump = dump;
}

bool is_anonymous_memory(const char *path, uint32_t flags)
{
	static const char prefixes[][16] = { "//anon",	       "[anon",	 "[heap]", "/dev/zero",
					     "/anon_hugepage", "[stack", "/SYSV" };
	for (size_t i = 0; *path && i < COUNT_OF(prefixes); i++)
		if (path[1] == prefixes[i][1] && starts_with(path, prefixes[i]))
			return true;
	return flags & MAP_HUGETLB || !*path;
}

bool is_generated_code(const char *path, uint32_t protection, uint32_t flags)
{
	// Others do as .NET does, with any file that is not to last. A loader never shares its mappings.
	bool is_scratch =
		starts_with(path, "/memfd:") || starts_with(path, "/dev/shm/") || ends_with(path, DELETED_SUFFIX);
	return protection & PROT_EXEC && (is_anonymous_memory(path, flags) || starts_with(path, DOTNET_MEMORY) ||
					  (flags & MAP_SHARED && is_scratch && !jit_dump_pid(path)));
}

bool may_be_generated_code(const char *path, uint32_t protection, uint32_t flags)
{
	// `perf inject` says that the libraries which it makes are shared.
	bool is_shared = flags & MAP_SHARED && !ends_with(path, ".so");
	return protection & PROT_EXEC && (is_shared || starts_with(path, "/memfd:")) && !jit_dump_pid(path) &&
	       !is_precompiled_code(path);
}

void binary_describe_start(struct binary *binary, uint64_t time)
{
	if (binary->described_start)
		return;
	binary->identity.since = time;
	binary->described_start = true;
}
