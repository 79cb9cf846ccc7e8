"""Named probes, which change the kernel. The values that they read are those that the program is known to have."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import AS_NOBODY, STINT, need, refusal, run, stint
from processes import with_mount

pytestmark = pytest.mark.vm
TRACEFS = Path("/sys/kernel/tracing")


def present():
    return ((TRACEFS / "kprobe_events").read_text() + (TRACEFS / "uprobe_events").read_text()).splitlines()


def clear():
    for name in "kprobe_events", "uprobe_events":
        (TRACEFS / name).write_text("")


@pytest.fixture(autouse=True)
def no_probes():
    yield
    clear()


def hits(events, *command):
    """The event and the arguments of each. One CPU has one clock, and so keeps their order."""
    run("taskset", "-c", "0", STINT, "record", "-N", "-B", "-e", events, "--", *command)
    lines = stint("script", "-F", "event,trace").stdout.splitlines()
    return [re.sub(r": \(.*?\)", "", line).strip() for line in lines]


def adding(*probes):
    return [f"--add={probe}" for probe in probes]


def test_definitions_are_those_of_perf_and_the_kernel_takes_them(shop):
    in_program = [
        "sell", "sell%return $retval", "a=sell order discount note:string", "sell:3 price", "taxed amount", "ref*",
        "b=sell order->price order->code:string order->owner->name:string order->sizes[2]", "c=sell $params",
        "shop:d=sell;price-=* %ax +0(%sp):x64", "e=probed.c:42", "%sdt_shop:sold"]
    in_kernel = ["vfs_read%return $retval", "f=do_sys_openat2 name=+0(%si):ustring $arg1"]
    expected = []
    for target, probes in ([], in_kernel), (["-x", shop()], in_program):
        expected += run(need("perf7"), "probe", *target, *(f"-D{probe}" for probe in probes)).stdout.splitlines()
        stint("probe", *target, *adding(*probes))
    # The kernel pads offsets, says how many returns it can wait for, and names the arguments that have no name.
    assert [re.sub(r"(?<=:0x)0+|(?<=^r)\d+", "", re.sub(r" arg\d=(?=\$|%ax|\+0\(%sp)", " ", line))
            for line in present()] == expected
    assert len(expected) == 14


def test_probes_read_what_the_program_has(shop):
    stint("probe", "-x", shop(), *adding(
        "sell discount note:string order->urgent order->shelf order->owner->name:string order->sizes[3] "
        "total keeper.id",
        "sell:3 price", "taxed amount", "sell%return $retval:s64"))
    entry = 'probe_shop:sell discount={} note_string="spring sale" urgent=1 shelf=21 name="ada" sizes=4 total={} id=7'
    assert hits("probe_shop:*", shop(), 2) == [
        entry.format(0, 0), "probe_shop:sell_L3 price=300", "probe_shop:taxed amount=300",
        "probe_shop:sell__return arg1=300",
        entry.format(-1, 360), "probe_shop:sell_L3 price=300", "probe_shop:taxed amount=301",
        "probe_shop:sell__return arg1=301",
        "probe_shop:taxed amount=2"]


def test_the_kernels_arguments_have_names():
    Path("five").write_text("12345")
    stint("probe", *adding("vfs_read count file->f_inode->i_size file->f_path.dentry->d_name.name:string",
                           "do_sys_openat2 dfd filename:ustring how->flags",
                           "do_filp_open%return $retval->f_inode->i_size", "in:module=p9_client_rpc type"))
    assert present()[-1] == "p:in/module 9pnet:p9_client_rpc type=%si:s8"
    seen = hits("probe:*", "dd", "if=five", "bs=77", "count=1", "status=none")
    assert 'probe:do_sys_openat2 dfd=-100 filename_ustring="five" flags=0x8000' in seen
    assert "probe:do_filp_open__return i_size=5" in seen
    assert 'probe:vfs_read count=0x4d i_size=5 name="five"' in seen


def test_a_probe_that_the_kernel_refuses_adds_none(shop):
    # Every function that ftrace knows begins with an instruction of four or five bytes.
    assert "vfs_write+1 is inside an instruction" in refusal("probe", *adding("vfs_read", "vfs_write+1"))
    assert "Invalid $-variable" in refusal("probe", "-x", shop(), *adding("refund", "sell $nothing"))
    assert present() == []


def test_probes_are_listed_numbered_and_deleted(shop):
    program = Path(shutil.copy(shop(), "shop #2")).resolve()
    stint("probe", "-x", program, "sell", "discount")
    assert "probe_shop:sell exists already" in refusal("probe", "-x", shop(), "sell")
    stint("probe", "-f", "-x", shop(), *adding("sell", "refund%return"))
    stint("probe", "-n", "-x", shop(), "--del=*", "main")
    assert stint("probe", "--list", "*_*:*_*").stdout == (
        f"  probe_shop:sell_1    (on sell in {shop()})\n  probe_shop:refund__return (on refund%return in {shop()})\n")
    assert "Did you mean sell or sell_1?" in refusal("probe", "--del", "sel")
    assert "Run as root" in run(*AS_NOBODY, STINT, "probe", "--del", "sell", status=1).stderr
    script = f"'{program}' 3; {STINT} probe -d 'sell*'"
    busy = stint("stat", "-x,", "-e", "probe_shop:sell", "sh", "-c", script, status=1)
    assert "probe_shop:sell is in use" in busy.stderr and "Removed event: probe_shop:sell_1" in busy.stderr
    assert "\n3,,probe_shop:sell," in busy.stderr
    stint("probe", "--del", "probe_shop:*")
    assert present() == []


def test_a_marker_is_an_event_while_it_is_wanted(shop):
    """The program passes `sold` only while its semaphore is up."""
    seen = [re.sub(r" arg3=\d+", "", line) for line in hits("sdt_shop:*", shop(), 2)]
    assert seen == ["sdt_shop:opened", "sdt_shop:sold arg1=300 arg2=0", "sdt_shop:sold arg1=301 arg2=-1"]
    assert present() == []
    stint("probe", "-x", shop(), "sdt_shop:sold note=arg3:string arg1:x")
    assert hits("sdt_shop:sold", shop()) == ['sdt_shop:sold note="spring sale" arg1=0x12c']
    clear()
    stint("buildid-cache", "-a", shop())
    counted = stint("stat", "-x,", "-e", "{faults,sdt_shop:sold}", "--filter", "arg2 < 0", "sh", "-c", f"{shop()} 5; :")
    assert "\n4,,sdt_shop:sold," in counted.stderr and present() == []


def test_markers_need_no_mounted_tracefs_and_can_be_traced(shop):
    script = f"{STINT} stat -x, -e sdt_shop:sold {shop()} 2 && {STINT} trace -e sdt_shop:sold {shop()} 1"
    said = run(*with_mount("-t", "tmpfs", "none", "/sys/kernel/tracing"), "sh", "-c", script).stderr
    assert "2,,sdt_shop:sold," in said and re.search(r"sdt_shop:sold\(.*arg1: 300", said) and present() == []


def test_the_markers_of_a_killed_run_go_with_the_next(shop):
    with subprocess.Popen([STINT, "stat", "-e", "sdt_shop:sold", "--pre", "echo; exec >&-; read x", shop()],
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as first:
        first.stdout.readline()
        assert "2,,sdt_shop:sold," in stint("stat", "-x,", "-e", "sdt_shop:sold", shop(), 2).stderr
        assert len(present()) == 1
        first.kill()
    stint("stat", "-e", "sdt_shop:opened", shop())
    assert present() == []


def test_a_marker_is_found_in_a_running_process(shop):
    with subprocess.Popen([shop(), "2000000000"]) as process:
        try:
            while str(shop()) not in Path(f"/proc/{process.pid}/maps").read_text():
                assert process.poll() is None
            with subprocess.Popen([STINT, "stat", "-x,", "-I", "50", "-e", "sdt_shop:sold", "-p", str(process.pid)],
                                  stderr=subprocess.PIPE, text=True) as counter:
                assert any(re.search(r",[1-9]\d*,,sdt_shop:sold,", line) for line in counter.stderr)
                counter.terminate()
                counter.communicate()
        finally:
            process.kill()
    assert present() == []
