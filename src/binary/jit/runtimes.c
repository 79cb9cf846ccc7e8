#include "binary/jit/runtimes.h"

#include "binary/store.h"

#include <ctype.h>
#include <sys/mman.h>

enum {
	MOST_NAME_BYTES = 16
};

static const struct runtime {
	/// Files' names, less any version or suffix.
	char files[3][MOST_NAME_BYTES];
	const char *cure;
} runtimes[] = {
	{ { "node", "nodejs", "libnode" }, "Run node with --perf-basic-prof or --perf-prof." },
	{ { "java", "libjvm" },
	  "Record with --call-graph auto, which reads a JVM of Java 17 or later on x86-64. Or else: " JAVA_FLAGS_CURE },
	{ { "python", "libpython" }, "Run Python 3.12 or later with -X perf." },
	{ { "dotnet", "libcoreclr" }, "Run .NET with DOTNET_PerfMapEnabled=1." },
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
	for (const struct runtime *runtime = runtimes; runtime < runtimes + COUNT_OF(runtimes); runtime++)
		for (size_t i = 0; i < COUNT_OF(runtime->files); i++)
			if (!memcmp(runtime->files[i], name, sizeof(name)))
				return runtime->cure;
	return NULL;
}

bool is_java_runtime(const char *path)
{
	return starts_with(basename(path), "libjvm.");
}

void binary_describe_runtime(struct binary *map, const char *cure, struct binary *dump)
{
	map->runtime_cure = cure;
	map->runtime_dump = dump;
}

bool is_anonymous_memory(const char *path, uint32_t flags)
{
	static const char prefixes[][16] = { "//anon", "[heap]", "/dev/zero", "/anon_hugepage", "[stack", "/SYSV" };
	for (size_t i = 0; *path && i < COUNT_OF(prefixes); i++)
		if (path[1] == prefixes[i][1] && starts_with(path, prefixes[i]))
			return true;
	return flags & MAP_HUGETLB || !*path;
}

bool is_generated_code(const char *path, uint32_t protection, uint32_t flags)
{
	// .NET maps its code twice, so that no page is both writable and executable.
	return protection & PROT_EXEC && (is_anonymous_memory(path, flags) || starts_with(path, "/memfd:doublemapper"));
}

void binary_describe_start(struct binary *binary, uint64_t time)
{
	if (binary->described_start)
		return;
	binary->identity.since = time;
	binary->described_start = true;
}
