// `version` and `check feature`: what scripts ask before they rely on a perf.
#include "base/linkage.h"
#include "base/words.h"
#include "cli/commands.h"
#include "cli/messages.h"
#include "cli/output.h"
#include "kernel/bpf/wait_probe_config.h"

#include <errno.h>

/// The perf whose flags and files stint follows. Its clients go by this number.
#define PERF_VERSION "7.2"

#ifdef WITHOUT_BPF
#define BPF_STATE false, WITHOUT_BPF
#else
#define BPF_STATE true, "for --off-cpu only"
#endif
#ifdef __GLIBC__
#define GLIBC_STATE true
#else
#define GLIBC_STATE false
#endif
#define OWN_UNWINDER "stint unwinds by itself: see dwarf-unwind"
#define NO_SCRIPTS "pipe `stint script` into your program"

/// Every feature that perf 6.1 or 7.2 lists. One that is named for a library is on only if stint uses that library.
static const struct build_feature {
	const char *name, *macro;
	bool is_on;
	const char *remark;
} features[] = {
	{ "aio", "HAVE_AIO_SUPPORT", false, "--aio is accepted, but writes are plain" },
	{ "babeltrace2-ctf-writer", "HAVE_BABELTRACE2_CTF_WRITER_SUPPORT" },
	{ "bpf", "HAVE_LIBBPF_SUPPORT", BPF_STATE },
	{ "bpf_skeletons", "HAVE_BPF_SKEL", BPF_STATE },
	{ "debuginfod", "HAVE_DEBUGINFOD_SUPPORT", true, "loaded when it is needed" },
	{ "dwarf", "HAVE_DWARF_SUPPORT", true },
	{ "dwarf_getlocations", "HAVE_DWARF_GETLOCATIONS_SUPPORT" },
	{ "dwarf-unwind", "HAVE_DWARF_UNWIND_SUPPORT", true },
	{ "get_cpuid", "HAVE_AUXTRACE_SUPPORT" },
	{ "glibc", "HAVE_GLIBC_SUPPORT", GLIBC_STATE },
	{ "libbfd", "HAVE_LIBBFD_SUPPORT" },
	{ "libbpf-strings", "HAVE_LIBBPF_STRINGS_SUPPORT" },
	{ "libcapstone", "HAVE_LIBCAPSTONE_SUPPORT" },
	{ "libcrypto", "HAVE_LIBCRYPTO_SUPPORT" },
	{ "libdw-dwarf-unwind", "HAVE_LIBDW_SUPPORT", false, OWN_UNWINDER },
	{ "libelf", "HAVE_LIBELF_SUPPORT", false, "stint reads ELF by itself" },
	{ "libLLVM", "HAVE_LIBLLVM_SUPPORT" },
	{ "libnuma", "HAVE_LIBNUMA_SUPPORT" },
	{ "libopencsd", "HAVE_CSTRACE_SUPPORT" },
	{ "libperl", "HAVE_LIBPERL_SUPPORT", false, NO_SCRIPTS },
	{ "libpfm4", "HAVE_LIBPFM", true, "-e takes its names" },
	{ "libpython", "HAVE_LIBPYTHON_SUPPORT", false, "`script -s` runs python3 instead" },
	{ "libslang", "HAVE_SLANG_SUPPORT", false, "the browser uses ncurses" },
	{ "libtraceevent", "HAVE_LIBTRACEEVENT", true },
	{ "libunwind", "HAVE_LIBUNWIND_SUPPORT", false, OWN_UNWINDER },
	{ "lzma", "HAVE_LZMA_SUPPORT", true },
	{ "numa_num_possible_cpus", "HAVE_LIBNUMA_SUPPORT" },
	{ "rust", "HAVE_RUST_SUPPORT", false, "Rust's names are demangled without it" },
	{ "syscall_table", "HAVE_SYSCALL_TABLE_SUPPORT" },
	{ "zlib", "HAVE_ZLIB_SUPPORT", true },
	{ "zstd", "HAVE_ZSTD_SUPPORT", true },
};

static bool is_on(const struct build_feature *feature)
{
	return feature->is_on && !(linkage_is_static() && !strcmp(feature->name, "debuginfod"));
}

static void text_feature(struct text *out, const struct build_feature *feature)
{
	text_format(out, "%22s: [ %s ]  # %s", feature->name, is_on(feature) ? "on " : "OFF", feature->macro);
	if (is_on(feature) != feature->is_on)
		text_put(out, " ( not in the static file )");
	else if (feature->remark)
		text_format(out, " ( %s )", feature->remark);
	text_char(out, '\n');
}

struct version_flags {
	bool lists_features, lists_notices;
};

static struct stint_error *command_version(char **argv, int *status)
{
	struct version_flags flags = { 0 };
	TRY(flags_parse(&version_syntax, argv, &flags, NULL));
	SCOPED(text) out = { 0 };
	text_put(&out, starts_with(program_invocation_short_name, "perf") ? "perf version " PERF_VERSION
									    " (stint " STINT_VERSION ")\n"
									  : "stint version " STINT_VERSION "\n");
	for (size_t i = 0; flags.lists_features && i < COUNT_OF(features); i++)
		text_feature(&out, &features[i]);
	if (flags.lists_notices)
		text_notices(&out);
	return print_text(&out);
}

static const struct flag version_flag_table[] = {
	{ 0, "build-options", VALUE_NONE, parse_switch, offsetof(struct version_flags, lists_features),
	  "Say which of perf's features this build has" },
	{ 0, "notices", VALUE_NONE, parse_switch, offsetof(struct version_flags, lists_notices),
	  "Print the licences of stint and of what is built into it" },
	{ 0 },
};

const struct command_syntax version_syntax = {
	"version",
	command_version,
	.summary = "Print the version",
	.usage = "[FLAGS]",
	.examples = "stint version --build-options\n",
	.groups = (const struct flag_group[]){ { version_flag_table }, { 0 } },
	.details = "Called as perf, it first gives the version of perf that it follows, and then its own.\n",
};

static const struct build_feature *find_feature(const char *name)
{
	for (size_t i = 0; i < COUNT_OF(features); i++)
		if (!strcasecmp(name, features[i].name) || !strcasecmp(name, features[i].macro))
			return &features[i];
	return NULL;
}

static const struct flag check_flag_table[] = {
	{ 'q', "quiet", VALUE_NONE, parse_switch, 0, "Answer only with the exit status" },
	{ 0 },
};

static const struct flag_group check_groups[] = { { check_flag_table }, { 0 } };

#define CHECK_EXAMPLES "stint check feature -q zstd,libtraceevent && echo both are there\n"

static const struct command_syntax feature_syntax = {
	"check feature",
	.summary = "Succeed if this build has all the features named",
	.usage = "[FLAGS] NAME,...",
	.examples = CHECK_EXAMPLES,
	.groups = check_groups,
	.operands = OPERANDS_WORDS,
};

static struct stint_error *command_check(char **argv, int *status)
{
	bool quiet = false;
	char **words;
	const struct command_syntax *command;
	TRY(flags_parse(&check_syntax, argv, &quiet, &words));
	TRY(syntax_find_subcommand(&check_syntax, *words, &command));
	TRY(flags_parse(command, words, &quiet, &words));
	SCOPED(word_list) names = { 0 };
	for (; *words; words++)
		TRY(parse_words(&(struct flag_use){ .text = *words }, &names));
	const char *cure = "`stint version --build-options` lists them.";
	if (!names.count)
		return error_cure(error_new(STINT_ERROR_USAGE, "no feature is named"), "%s", cure);
	SCOPED(text) out = { 0 };
	FOR_EACH(name, &names) {
		const struct build_feature *feature = find_feature(*name);
		if (!feature || !is_on(feature))
			*status = EXIT_FAILURE;
		if (!quiet && feature)
			text_feature(&out, feature);
		else if (!quiet)
			print_error(error_cure(error_new(STINT_ERROR_USAGE, "there is no feature '%s'", *name), "%s",
					       cure));
	}
	return print_text(&out);
}

const struct command_syntax check_syntax = {
	"check",
	command_check,
	.summary = "Ask whether this build has a feature",
	.usage = "[FLAGS] feature NAME,...",
	.examples = CHECK_EXAMPLES,
	.groups = check_groups,
	.operands = OPERANDS_SUBCOMMAND,
	.subcommands = (const struct command_syntax *const[]){ &feature_syntax, NULL },
	.details = "`stint version --build-options` lists the features.\n",
};
