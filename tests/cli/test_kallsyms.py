"""`kallsyms` and `buildid-list -m` describe the running kernel."""

from pathlib import Path

import pytest

from harness import need, refusal, run, stint


def need_addresses():
    with open("/proc/kallsyms") as symbols:
        if not any(int(line.split()[0], 16) for line in symbols):
            pytest.skip("the kernel hides its addresses from this user")


def test_a_function_is_where_perf_finds_it():
    need_addresses()
    words = "kallsyms", "schedule", "no_such_function", "vfs_read"
    assert stint(*words).stdout == run(need("perf7"), *words).stdout


def test_aliases_namesakes_and_modules_are_all_found():
    Path("list").write_text("1000 T first\r\n1000 t alias\n\n1040 t twice\n1100 T _etext\n"
                            "9080 t other\t[ext4]\n9000 t twice\t[ext4]\n9040 t last\t[xfs]\n")
    assert stint("kallsyms", "--kallsyms", "list", "alias", "twice", "last").stdout.splitlines() == [
        "alias: [kernel] [kernel.kallsyms] 0x1000-0x1040 (0x1000-0x1040)",
        "twice: [kernel] [kernel.kallsyms] 0x1040-0x1100 (0x1040-0x1100)",
        "twice: [ext4] [ext4] 0x9000-0x9080 (0x9000-0x9080)",
        "last: [xfs] [xfs] 0x9040-0xa000 (0x9040-0xa000)",
    ]


def test_hidden_addresses_and_a_missing_name_are_errors():
    Path("list").write_text("0000000000000000 T schedule\n")
    assert "are hidden" in refusal("kallsyms", "--kallsyms", "list", "schedule")
    assert "no symbol is named" in refusal("kallsyms")


def test_the_kernels_map_is_perfs():
    need_addresses()
    ours, theirs = stint("buildid-list", "-m").stdout, run(need("perf7"), "buildid-list", "-m").stdout
    assert ours.splitlines()[0] == theirs.splitlines()[0]


@pytest.mark.vm
def test_each_module_is_listed_where_the_kernel_says():
    rows = [line.split() for line in Path("/proc/modules").read_text().splitlines()]
    listed = [line.split() for line in stint("buildid-list", "-m").stdout.splitlines()[1:]]
    assert rows and {name: (int(start, 16), int(end, 16)) for _, start, end, name in listed} == {
        f"[{row[0]}]": (int(row[5], 16), int(row[5], 16) + int(row[1])) for row in rows}
