"""What `probe` makes of its words, without a change to the kernel."""

import platform
import re
import shutil
from pathlib import Path

import pytest

from harness import AS_NOBODY, PROGRAMS, STINT, need, need_root, refusal, run, stint
from processes import serving, with_mount, without_tracefs

PLAIN = ("gcc", "-g", "-O0")
SOURCE = (PROGRAMS / "probed.c").read_text().splitlines()


def line_of(words):
    return next(number for number, line in enumerate(SOURCE, 1) if words in line)


def defined(program, *probes):
    return stint("probe", "-x", program, *(f"-D{probe}" for probe in probes)).stdout.splitlines()


def by_perf(*arguments):
    return run(need("perf7"), "probe", *arguments).stdout


ANYWHERE = [
    "sell",
    "sell%return $retval",
    "refund%return result=$retval:s64",
    "sell order discount note:string",
    "sell order->price order->count order->code:string order->owner->name:string order->agent.id order->sizes[2]",
    "sell order->owner[1].id letter=note[1] discount:x discount:u8 %di x=%si:s32 +0(%di):s64 $stack1",
    "sell $params",
    "sell:3 price",
    "shop:cut=sell@probed.c:4 $vars",
    f"probed.c:{line_of('// before')}",
    "sell;price-=*",
    "taxed amount",
    "ref*",
    "main order.price argv[0]:string",
    "%sdt_shop:sold",
    "sdt_shop:opened",
]


@pytest.mark.parametrize("compiler", [(), PLAIN, ("gcc", "-gdwarf-4", "-O1", "-no-pie")], ids=" ".join)
def test_definitions_are_those_of_perf(shop, compiler):
    for probe in ANYWHERE:
        assert defined(shop(*compiler), probe) == by_perf("-x", shop(*compiler), "-D", probe).splitlines(), probe


@pytest.mark.parametrize("point", ["sell", "sell:3", "taxed"])
def test_variables_are_those_of_perf(shop, point):
    assert stint("probe", "-x", shop(), "-V", point).stdout == by_perf("-x", shop(), "-V", point)


def starts_of(program, function):
    """Where objdump says that its instructions start, and where it is in the file."""
    listing = run("objdump", "-F", "--no-show-raw-insn", f"--disassemble={function}", program).stdout
    addresses = [int(address, 16) for address in re.findall(r"^ +([0-9a-f]+):\t", listing, re.M)]
    offset = int(re.search(rf"<{function}> \(File Offset: (\w+)\):", listing)[1], 16)
    return [address - addresses[0] for address in addresses], offset


@pytest.mark.parametrize("compiler", [("gcc", "-O2"), ("aarch64-linux-gnu-gcc", "-O2", "-idirafter", "sdt")],
                         ids=lambda compiler: compiler[0])
def test_a_probe_never_lands_inside_an_instruction(shop, compiler):
    Path("sdt").symlink_to(next(Path("/usr/include").glob("**/sys/sdt.h")).parent.parent)
    program = shop(*compiler)
    starts, offset = starts_of(program, "sell") if compiler[0] == "gcc" else (range(0, 99, 4), None)
    for into in range(20):
        if into not in starts:
            before = max(start for start in starts if start < into)
            assert f"inside an instruction, which a probe would break. That instruction starts at sell+{before}," in (
                refusal("probe", "-x", program, "-D", f"sell+{into}"))
            continue
        place = int(defined(program, f"sell+{into}")[0].split(":")[-1], 16)
        offset = offset or place
        assert place == offset + into
    assert "inside an instruction" in refusal("probe", "-x", program, "-D", hex(offset + 1))
    assert "past the end" in refusal("probe", "-x", program, "-D", "sell+100000")
    assert "may be inside an instruction" in refusal("probe", "-x", program, "-D", "0x10")


def test_a_marker_that_is_not_on_a_nop_is_left_out(shop):
    offset = int(re.search(r":(0x\w+)", defined(shop(), "%opened")[0])[1], 16)
    contents = bytearray(shop().read_bytes())
    contents[offset] = 0x48
    Path("changed").write_bytes(contents)
    assert "there is no marker %opened" in refusal("probe", "-x", "changed", "-D", "%opened")


def test_lines_show_what_can_be_probed(shop):
    program, first = shop(*PLAIN), line_of("long sell(")
    head, *lines = stint("probe", "-x", program, "-L", "sell").stdout.splitlines()
    assert head == f"<sell@{PROGRAMS}/probed.c:0>"
    source = SOURCE[first - 1:SOURCE.index("}", first) + 1]
    assert [line[9:] for line in lines] == [line.expandtabs() for line in source]
    for number, line in enumerate(lines):
        assert line[:7].strip() == (str(number) if line[9:] else "")
        assert stint("probe", "-x", program, "-D", f"sell:{number}", status=None).returncode == (not line[9:])
    for part in "sell:2-4", "sell:2+3":
        assert stint("probe", "-x", program, "-L", part).stdout.splitlines()[1:] == lines[2:5]
    assert stint("probe", "-x", program, "-L", f"probed.c:{first + 3}+1").stdout.split()[1] == str(first + 3)


def test_a_moved_source_is_found_under_the_folder_given():
    Path("old").mkdir()
    shutil.copy(PROGRAMS / "probed.c", "old")
    run("gcc", "-g", "-o", "shop", "old/probed.c")
    Path("old").rename("new")
    assert "Give -s" in refusal("probe", "-x", "shop", "-L", "refund")
    assert "keeper.id" in stint("probe", "-x", "shop", "-s", "new", "-L", "refund").stdout


def test_functions_are_those_that_nm_lists(shop):
    names = {line.split()[2] for line in run("nm", shop()).stdout.splitlines() if line[17] in "tT"}
    assert stint("probe", "-x", shop(), "-F").stdout.split() == sorted(name for name in names if name[0] != "_")
    assert stint("probe", "-x", shop(), "-F", "(re* | [!a-r_]*) & !*clones").stdout == "refund\nsell\n"


def test_debug_information_may_be_in_other_files(shop):
    run("objcopy", "--only-keep-debug", "--compress-debug-sections", shop(), "shop.debug")
    run("objcopy", "--strip-all", "--add-gnu-debuglink=shop.debug", shop(), "shop")
    Path("split").mkdir()
    run("gcc", "-g", "-gsplit-dwarf", "-O2", "-o", "shop", PROGRAMS / "probed.c", cwd="split")
    probes = "sell:3 price order->owner->id total", "taxed amount"
    whole, *others = ([re.sub(r" /\S+:", " ", line) for line in defined(program, *probes)]
                      for program in (shop(), "shop", "split/shop"))
    assert others == [whole, whole]


def test_names_of_cpp_are_as_in_the_source():
    Path("a.cpp").write_text(
        "namespace shop { struct Base { long id; };\n"
        "struct Till : Base { static int made; int grid[2][3]; int sell(int); };"
        "\nint Till::sell(int count) { return count + id; } }\nint main() { return shop::Till().sell(0); }")
    run(need("g++"), "-g", "-O1", "-fno-inline", "-o", "till", "a.cpp")
    [line] = defined("till", "shop::Till::sell count this->id this->grid[1][2]")
    assert line.split()[::2] == ["p:probe_till/shop_Till_sell", "count=%si:s32", "grid=+28(%di):s32"]
    assert line.split()[3] == "id=+0(%di):s64"
    assert line.split()[1] == defined("till", "_ZN4shop4Till4sellEi")[0].split()[1]
    assert "Did you mean shop::Till::sell?" in refusal("probe", "-x", "till", "-D", "shop::Til::sell")


def test_a_vmlinux_gives_the_kernels_lines_and_variables():
    Path("k.c").write_text("int jiffies;\nvoid _text(void) {}\nint tick(int cpu)\n{\n\treturn jiffies += cpu;\n}\n")
    run("gcc", "-g", "-O1", "-nostdlib", "-static", "-Wl,-e,_text", "-o", "vmlinux", "k.c")
    distance = starts_of("vmlinux", "tick")[1] - starts_of("vmlinux", "_text")[1]
    assert stint("probe", "-k", "vmlinux", "-D", "tick:2 cpu jiffies").stdout == (
        f"p:probe/tick_L2 _text+{distance} cpu=%di:s32 jiffies=@jiffies+0:s32\n")
    assert "is not the kernel that runs" in refusal("probe", "-k", "vmlinux", "-n", "tick")


@pytest.mark.parametrize("probe, words", [
    ("sel", "has no function sel. Did you mean sell?"),
    ("taxd", "Did you mean taxed?"),
    ("frame_dumy", "Did you mean frame_dummy?"),
    ("tm_clones", "Did you mean register_tm_clones or deregister_tm_clones?"),
    ("sell@other.c", "sell is not defined in other.c. Did you mean sell@probed.c?"),
    ("probd.c:40", "Did you mean probed.c?"),
    ("sell:5", "no statement starts at sell:5. Did you mean sell:4 or sell:6?"),
    ("sell;nothing*", "no statement of sell is on a line like"),
    ("sell discont", "has no variable discont at this place. Did you mean discount?"),
    ("sell zzzzzz", "It has order, discount, note, price."),
    ("sell price", "the compiler keeps price nowhere"),
    ("sell order->prise", "order has no member prise. Did you mean price?"),
    ("sell order.price", "Did you mean order->price?"),
    ("sell order->agent->id", "Did you mean agent.id?"),
    ("sell order->agent", "agent has 16 bytes"),
    ("sell order->sizes[4]", "sizes has 4 elements"),
    ("sell discount[0]", "neither an array nor a pointer"),
    ("sell discount:string", "discount is no string"),
    ("sell note:strng", "Did you mean string?"),
    ("sell %rdi", "Did you mean %di?"),
    ("sell @totl", "Did you mean total?"),
    ("sell $retval", "Probe FUNCTION%return."),
    ("sell%return discount", "gone when it returns"),
    ("taxed%return", "taxed is inlined wherever it is called"),
    ("sell%retrun", "'%retrun' cannot follow here"),
    ("sell:x", "a line must be a number"),
    ("sell order->", "a member's name is missing"),
    ("9=sell", "does not take '9' as an event's name"),
    ("sell %di#", "cannot hold this character"),
    ("sdt_shop:sol", "Did you mean sdt_shop:sold?"),
    ("%sold arg4", "%sold has no argument arg4"),
    (" ", "the probe is empty"),
])
def test_a_bad_probe_gets_its_cause_and_the_nearest_names(shop, probe, words):
    assert words in refusal("probe", "-x", shop(), "-D", probe)


def test_what_a_file_lacks_is_named(shop):
    program = shop("gcc", "-O2")
    assert "no debug information, which variables need. Build it with -g" in refusal(
        "probe", "-x", program, "-D", "sell discount")
    assert "which lines need" in refusal("probe", "-x", program, "-L", "sell")
    run("strip", "-o", "stripped", program)
    assert "stripped: install its debug symbols" in refusal("probe", "-x", "stripped", "-D", "sell")
    assert "more than 1 places" in refusal("probe", "-x", shop(), "--max-probes=1", "-D", "taxed")
    assert "lacks a ) here" in refusal("probe", "-x", program, "-F", "(a|b")


def test_a_function_that_only_chooses_another_is_refused():
    Path("a.c").write_text('static void plain(void) {}\nstatic void *choose(void) { return plain; }\n'
                           'void work(void) __attribute__((ifunc("choose")));\nint main() { work(); }')
    run("gcc", "a.c")
    assert "work runs only once" in refusal("probe", "-x", "a.out", "-D", "work")


def test_a_name_with_a_dot_is_a_function_in_go_and_its_return_is_refused():
    Path("a.c").write_text('int work(int n) asm("main.work");\nint work(int n)\n{\n\treturn n;\n}\nint main() {}\n')
    run("gcc", "-g", "a.c")
    run("objcopy", "--add-section", ".go.buildinfo=a.c", "a.out", "go")
    assert defined("go", "main.work:2")[0].split()[1] == defined("go", "a.c:4")[0].split()[1]
    assert "would crash" in refusal("probe", "-x", "go", "-D", "main.work%return")


def test_the_kernels_arguments_are_where_its_callers_put_them():
    if not Path("/sys/kernel/btf/vmlinux").exists() or platform.machine() != "x86_64":
        pytest.skip("needs a kernel for x86-64 with BTF")
    [line] = stint("probe", "-D", "ksys_mmap_pgoff $params").stdout.splitlines()
    assert line.split()[2:] == [
        "addr=%di:x64", "len=%si:x64", "prot=%dx:x64", "flags=%cx:x64", "fd=%r8:x64", "pgoff=%r9:x64"]
    assert "Did you mean pgoff" in refusal("probe", "-D", "ksys_mmap_pgoff pgof")
    assert "Did you mean ksys_mmap_pgoff" in refusal("probe", "-D", "ksys_mmap_pgof")


def test_a_plain_user_sees_definitions_and_is_told_what_adding_needs(shop):
    need_root()
    assert run(*AS_NOBODY, STINT, "probe", "-x", shop(), "-D", "sell").stdout.startswith("p:probe_shop/sell ")
    assert "mount -t tracefs" in run(*without_tracefs(), STINT, "probe", "-n", shop(), "sell", status=1).stderr


def test_a_file_is_found_as_another_mount_namespace_has_it(shop):
    inside = Path("inside").resolve()
    inside.mkdir()
    with serving(*with_mount("--bind", str(shop().parent), str(inside)), "sh", "-c", "echo ready; read x") as process:
        found = stint("probe", "--target-ns", process.pid, "-x", inside / "shop", "-D", "sell:3 price").stdout
    assert found.splitlines() == [line.replace(str(shop()), f"/proc/{process.pid}/root{inside}/shop")
                                  for line in defined(shop(), "sell:3 price")]


def test_a_debug_file_is_found_under_symfs(shop):
    build_id = re.search(r"Build ID: (\w+)", run("readelf", "-n", shop()).stdout)[1]
    debug = Path(f"root/usr/lib/debug/.build-id/{build_id[:2]}/{build_id[2:]}.debug")
    debug.parent.mkdir(parents=True)
    run("objcopy", "--only-keep-debug", shop(), debug)
    run("strip", "-o", "shop", shop())
    assert "no debug information" in refusal("probe", "-x", "./shop", "-D", "sell:3 price")
    found = stint("probe", "--symfs", "root", "-x", "./shop", "-D", "sell:3 price").stdout
    assert found.splitlines() == [line.replace(str(shop()), str(Path("shop").resolve()))
                                  for line in defined(shop(), "sell:3 price")]


@pytest.mark.plain
def test_other_commands_start_without_libdw():
    assert "libdw" not in run("ldd", STINT).stdout


def test_list_shows_the_markers_of_the_cache(shop):
    assert "buildid-cache -a FILE" in stint("list", "sdt").stderr
    stint("buildid-cache", "-a", shop())
    assert stint("list", "sdt").stdout == "".join(
        f"  {'sdt_shop:' + name:50} [SDT event]\n       [{shop()}]\n" for name in ("opened", "sold"))
    assert stint("list", "--raw-dump", "sdt_shop:s*").stdout.split() == ["sdt_shop:sold"]
    assert stint("probe", "-D", "sdt_shop:sold").stdout.splitlines() == defined(shop(), "%sold")


def test_the_operands_of_markers_are_read_or_left_out_with_a_warning():
    operands = "-4@$-5 1@%r8b 2@-6(%rbp) 8@8+table(%rip) 8f@%xmm0 4@(%rax,%rbx,4) 1@%ah 8@(%rdi)"
    Path("a.c").write_text(
        'long table[2];\nint main() { asm(R"x(0: nop\n.pushsection .note.stapsdt,"","note"\n.long 8, 2f-1f, 3\n'
        f'.asciz "stapsdt"\n1: .quad 0b, 0, 0\n.asciz "a", "b", "{operands}"\n2: .balign 4\n.popsection)x"); }}')
    run("gcc", "a.c")
    table = int(re.search(r"(\w+) B table", run("nm", "a.out").stdout)[1], 16)
    result = stint("probe", "-x", "a.out", "-D", "%b")
    assert result.stdout.split()[2:] == [
        r"arg1=\-5:s32", "arg2=%r8:u8", "arg3=-6(%bp):u16", f"arg4=@+{table + 8:#x}:u64", "arg8=+0(%di):u64"]
    assert re.findall(r"goes without (\w+)", result.stderr) == ["arg5", "arg6", "arg7"]


def test_a_boot_configuration_lists_each_events_places_as_perf_does():
    need_root()
    words = "--bootconfig", "-D", "one=schedule %di", "-D", "two=vfs_read"
    # The kernel reads the key `probes`, which perf misspells.
    assert stint("probe", *words).stdout == by_perf(*words).replace(".probe =", ".probes =")
    assert re.fullmatch(r"ftrace.event.kprobes.\w+.probes = '\S+%return \$retval'\n",
                        stint("probe", "--bootconfig", "-D", "vfs_read%return $retval").stdout)
    assert "needs -D" in refusal("probe", "--bootconfig", "-x", STINT, "-D", "main")
