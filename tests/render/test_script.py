"""The text of script, against stock perf's."""

import random
import re

import pytest

import synthetic
from harness import CASES, need, refusal, run, stint
from reading import public, saved, words
from synthetic import BRANCHES, CALLCHAIN, DATA_SRC, IN_KERNEL, KERNEL_FRAMES, PLAIN, USER_FRAMES, Recording


def both(*arguments, perf="perf7"):
    arguments = ["script", "--no-inline", *arguments]
    return stint(*arguments).stdout, run(need(perf), *arguments, "-f").stdout


@pytest.fixture(scope="module")
def spin(known, session_folder):
    path = session_folder / "script-spin.data"
    run(need("perf"), "record", "-N", "-e", "cpu-clock:u", "-F", 200, "-g", "--sample-cpu", "-o", path, known, "spin")
    return path


@pytest.mark.parametrize(
    "flags",
    [
        "",
        "-G",
        "-F +pid,-period --ns",
        "-F comm,tid",
        "-F ip",
        "-G -F time,ip,sym --reltime",
        "-G -F +misc,+dsoff",
        "-F sw:tid,cpu,event",
        "--max-stack 1",
        "-S first",
        "-c known --dsos known",
        "--show-task-events --show-mmap-events -G",
        "--show-task-events --show-mmap-events -G --comms nobody",
        "--show-task-events --show-mmap-events -G --time 1,2",
        "--show-task-events -G --reltime",
        "-G --reltime -S second",
        "-G --reltime --time 0.05,100",
    ],
)
def test_the_text_is_perfs(spin, flags):
    ours, theirs = both("-i", spin, *flags.split())
    # perf shows symbol versions, and finds no vdso without its cache.
    unlike = re.compile(r"@@?GLIBC[_0-9.]*|(\[unknown\]|__vdso_\S+)(?= \(\[vdso\]|$)", re.M)
    assert ours and unlike.sub("", ours) == unlike.sub("", theirs)


@pytest.mark.parametrize(
    "name, flags",
    [
        ("offcpu/switches.data", "-F comm,tid,cpu,time,event --show-switch-events --show-task-events"),
        ("guest/guest.data", "-F tid,cpu,time --show-switch-events"),
        ("tracepoints/raw-syscalls.data", ""),
        ("tracepoints/raw-syscalls-pipe.data", ""),
        ("tracepoints/sched.data", "-F tid,time,event,trace"),
        ("abi/intr-regs.data", "-F ip,iregs"),
        ("groups/leader-reads.data", "-F time,period,event,ip"),
        ("delay/cpu0-threads.data", "-F tid,time,ip"),
    ],
)
def test_the_text_of_the_hard_cases_is_perfs(name, flags):
    ours, theirs = both("-i", CASES / name, *flags.split())
    assert ours and ours == theirs


@pytest.mark.parametrize(
    "name, fields",
    [
        ("quipper/perf.data.branch_stack_spec", "ip,brstack"),
        ("quipper/perf.data.branch_stack_hw_index", "brstack"),
        ("autofdo/hierarchical_discriminator_test.x86_64.perf.data", "pid,brstack"),
        ("quipper/perf.data.weight_struct", "addr,data_src,weight,ins_lat"),
        ("rcppthread/perf.data", "event,addr,data_src,weight"),
        ("perfparser/perf.data", "tid,uregs"),
        ("quipper/perf.data.i686-3.4", "comm,tid,event,ip"),
        ("linux-perf-data/fibo.compressed2.pipe.data", "comm,tid,time,period"),
    ],
)
def test_the_fields_of_other_machines_recordings_are_perfs(name, fields):
    ours, theirs = both("-G", "-F", fields, "-i", public(name))
    assert ours and [line.split() for line in ours.splitlines()] == [line.split() for line in theirs.splitlines()]


def test_a_thread_keeps_its_name_after_its_exit_record():
    """As in perf 6.1. 7.2 forgets it."""
    ours, theirs = both("-F", "comm,pid,tid,time,period", "-i", public("quipper/perf.data.forkexit-3.8"), perf="perf")
    assert ours and ours.split() == theirs.split()


def test_every_kind_of_data_source_reads_as_in_perf():
    rng, recording = random.Random(1), Recording(PLAIN | DATA_SRC)
    for time in range(1, 400):
        level = rng.choice([2, 4]) | 8 << rng.randrange(11)
        parts = [
            (1 << rng.randrange(5), 0),
            (level, 5),
            (rng.randrange(32), 19),
            (rng.randrange(3), 24),
            (rng.randrange(128), 26),
            (rng.choice([*range(7), *range(9, 16)]), 33),
            (rng.randrange(2), 37),
            (rng.randrange(4), 38),
            (rng.randrange(8), 40),
            (rng.randrange(5), 43),
        ]
        recording.sample(0x1000, time, source=sum(value << shift for value, shift in parts))
    ours, theirs = both("-F", "data_src", "-i", saved(recording))
    # perf has no names for levels 7 and 8, and cuts these lines at 99 letters.
    assert [line[:99].rstrip() for line in ours.splitlines()] == [line[:99].rstrip() for line in theirs.splitlines()]


def test_branches_are_named():
    assert words("script", "-F", "brstacksym", "-i", saved(synthetic.example()))[0] == [
        "helper+0x8/helper+0x10/M/-/-/7/CALL/-"
    ]


def test_a_field_that_the_samples_lack_is_refused_in_the_words_that_clients_match():
    said = refusal("script", "-F", "pid,event,addr,ip", "-i", CASES / "abi/plain.data")
    assert re.search(r"Samples for '.*' event do not have ADDR attribute set. Cannot print 'addr' field.", said)


@pytest.mark.parametrize(
    "flags, said",
    [
        ("-F perod", "Did you mean period?"),
        ("-F ip,+sym", "+ or -"),
        ("-F soft:ip", "'soft'"),
        ("-s a.pl", "is not Python"),
        ("-C 0", "--sample-cpu"),
    ],
)
def test_a_mistake_is_named(flags, said):
    assert said in refusal("script", *flags.split(), "-i", CASES / "abi/plain.data")


def test_the_cpus_record_of_calls_replaces_the_users_frames():
    user_call_stack = 1 | 1 << 11
    recording = Recording(PLAIN | CALLCHAIN | BRANCHES, branches=user_call_stack)
    calls = [(0x2010, 0x3000, False, 0, 0), (0x1010, 0x2000, False, 0, 0)]
    recording.sample(0x3004, 1, chain=[USER_FRAMES, 0x3008, 0xBAD], branches=calls)
    recording.sample(0xFF00, 2, chain=[KERNEL_FRAMES, 0xFF00, USER_FRAMES, 0x3020, 0], branches=calls, mode=IN_KERNEL)
    recording.sample(0xFF00, 3, chain=[KERNEL_FRAMES, 0xFF00], branches=[], mode=IN_KERNEL)
    chains = stint("script", "-F", "ip", "-i", saved(recording)).stdout.split("\n\n")
    assert [" ".join(chain.split()) for chain in chains] == ["3004 2010 1010", "ff00 3020 2010 1010", "ff00", ""]


def test_a_real_record_of_calls_gives_perfs_stacks():
    arguments = ["-F", "misc,ip", "-i", public("perfparser/perf.lbr.data")]
    # In a sample of the kernel, perf puts the kernel's address in place of the user's innermost.
    ours, theirs = ([chain for chain in text.split("\n\n") if "U" in chain] for text in both(*arguments))
    assert ours and ours == theirs


def test_a_module_has_its_path_only_with_a_build_id():
    ours, theirs = both("-F", "ip,dso", "-i", public("quipper/perf.data.raw_callgraph_branch-3.4"))
    assert "([ath9k])" in ours and "/mac80211.ko)" in ours and ours == theirs
