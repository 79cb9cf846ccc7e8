"""Running tasks, whole CPUs, delays and --control."""

import os
import re
import signal
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from harness import AS_NOBODY, STINT, need_root, run, stint
from processes import ask, finish, read_line, serving, started, wait_until
from record.support import CLOCK, COMM, Recording, by_symbol, need_paranoid_2, quiet_output, recording


def test_p_names_old_and_new_mappings_and_ends_with_the_process(subject, perf):
    with serving(subject, "serve") as target, recording("-N", *CLOCK, "-p", target.pid) as recorder:
        ask(target, "bl")
        finish(target)
        finish(recorder)
    files = by_symbol(perf, field="dso")
    assert files[f"({subject})"] > 25 and sum(count for name, count in files.items() if "libm" in name) > 20
    assert set(quiet_output(perf, "script", "-F", "comm").split()) == {"subject"}


@pytest.mark.parametrize("flags, expected", [("-p PID", 103), ("-p PID --per-thread", 103), ("-t PID", 100),
                                             ("-t TID", 1), ("-t TID,PID --per-thread", 101)])
def test_only_the_chosen_threads_are_sampled(subject, marks, flags, expected):
    with serving(subject, "crowd", "3") as target:
        other = next(tid for tid in os.listdir(f"/proc/{target.pid}/task") if tid != str(target.pid))
        with recording(*marks, *flags.replace("PID", str(target.pid)).replace("TID", other).split()) as recorder:
            ask(target, "m")
            finish(target)
            finish(recorder)
    assert len(Recording().samples()) == expected


def test_a_command_only_times_a_recording_of_another_process(subject, marks):
    with serving(subject, "serve") as target:
        stint("record", *marks, "-p", target.pid, subject, "marks", "5")
        assert target.poll() is None and not Recording().samples()


@pytest.mark.parametrize("mode", ["spawn", "chain"])
def test_attaching_samples_each_new_thread_exactly_once(subject, marks, mode):
    with serving(subject, mode, "100") as target, recording(*marks, "-p", target.pid) as recorder:
        threads = int(target.communicate(timeout=60)[0])
        assert "warning" not in finish(recorder)
    samples = Counter(sample["tid"] for sample in Recording().samples())
    assert len(samples) == samples.total() == threads


def wait_for_births(target):
    """Only a process that is born after the recorder has attached is measured."""
    def count():
        tasks = Path(f"/proc/{target.pid}/task").iterdir()
        return sum(len((task / "children").read_text().split()) for task in tasks)

    before = count()
    wait_until(lambda: count() >= before + 3)


def test_attaching_names_the_children_that_are_born_meanwhile(subject, marks):
    with serving(subject, "brood", "100") as target, recording("-N", *marks, "-p", target.pid) as recorder:
        wait_for_births(target)
        finish(target)
        finish(recorder)
    assert len({sample["pid"] for sample in Recording().samples()}) > 1
    for reader in ("perf", STINT):
        assert set(by_symbol(reader, field="dso")) == {f"({subject})"}


def test_the_soft_limit_on_files_is_raised_and_a_low_hard_one_explained(subject):
    with serving(subject, "crowd", "150") as target:
        command = [STINT, "record", *CLOCK, "-p", target.pid, "true"]
        run("sh", "-c", 'ulimit -Sn 64 && exec "$@"', "-", *command)
        said = run("sh", "-c", 'ulimit -n 64 && exec "$@"', "-", *command, status=1).stderr
        needed = re.search(r"ulimit -n (\d+)", said)[1]
        assert int(needed) >= 151 * os.sysconf("SC_NPROCESSORS_ONLN")
        run("sh", "-c", f'ulimit -n {needed} && exec "$@"', "-", *command)


def test_another_users_process_is_refused_with_the_reason(subject):
    need_paranoid_2()
    with serving(subject, "serve") as target:
        assert "another user" in run(*AS_NOBODY, STINT, "record", "-p", target.pid, status=1).stderr


def test_a_delay_skips_samples_but_no_names(subject, perf):
    with serving(STINT, "record", "-N", *CLOCK, "-D", "300", subject, "serve") as recorder:
        while read_line(recorder.stderr) != "Events enabled\n":
            pass
        ask(recorder, "b")
        finish(recorder)
    assert by_symbol(perf)["work"] > 25
    assert [name[:5] for name in quiet_output(perf, "evlist").split()] == ["cpu-c", "dummy"]


def test_ranges_of_time_turn_events_on_and_off(subject, marks):
    with serving(STINT, "record", *marks, "-D", "1-2,3-4", subject, "serve") as recorder:
        said = [read_line(recorder.stderr).split()[-1] for _ in range(5)]
        ask(recorder, "m")
        finish(recorder)
    assert said == ["disabled", "enabled"] * 2 + ["disabled"] and not Recording().samples()


class Control:
    """Two FIFOs for --control."""

    flags = ["--control", "fifo:control,ack"]

    def __init__(self):
        for name in ("control", "ack"):
            os.mkfifo(name)
        self.commands, self.replies = (open(name, "r+b", buffering=0) for name in ("control", "ack"))

    def send(self, line):
        self.commands.write(line.encode())
        assert read_line(self.replies) == "ack\n" and self.replies.read(1) == b"\0"


@pytest.mark.parametrize("commands", [("enable\n", "disable\n"), (" Enable \r\n", "\r\n\nDISABLE\0"),
                                      ("nonsense\nenable mark\n", "disable mark\n")])
def test_control_turns_events_on_and_off(subject, marks, commands):
    control = Control()
    event = marks[1].replace(":w:u", ":w/name=mark/u")
    with serving(STINT, "record", "-e", event, "-D", "-1", *control.flags, subject, "serve") as recorder:
        ask(recorder, "mm")
        control.send(commands[0])
        ask(recorder, "m")
        control.send(commands[1])
        ask(recorder, "mmmm")
        for line in ("ping\n", "evlist -F\n", "stop\n"):
            control.send(line)
        recorder.wait(60)
        said = finish(recorder)
    assert len(Recording().samples()) == 100
    assert "mark: sample_period=1\n" in said and ("no command 'nonsense'" in said) == ("nonsense" in commands[0])


def test_a_mapping_made_while_events_are_off_keeps_its_name(subject, perf):
    control = Control()
    with serving(STINT, "record", "-N", *CLOCK, *control.flags, subject, "serve") as recorder:
        control.send("disable\n")
        ask(recorder, "l")
        control.send("enable\n")
        ask(recorder, "l")
        finish(recorder)
    assert 20 < sum(count for name, count in by_symbol(perf, field="dso").items() if "libm" in name) < 60


def test_control_takes_descriptors_and_outlives_their_other_ends(subject, marks):
    (commands, to_recorder), (from_recorder, replies) = os.pipe(), os.pipe()
    flags = ["-D", "-1", "--control", f"fd:{commands},{replies}"]
    with serving(STINT, "record", *marks, *flags, subject, "serve", pass_fds=(commands, replies)) as recorder:
        os.write(to_recorder, b"enable\n")
        assert os.read(from_recorder, 9) == b"ack\n\0"
        for fd in (commands, to_recorder, from_recorder, replies):
            os.close(fd)
        ask(recorder, "m")
        finish(recorder)
    assert len(Recording().samples()) == 100


@pytest.mark.vm
def test_with_no_target_the_whole_machine_is_recorded(subject, marks):
    with serving(subject, "serve") as before, recording("-N", *marks) as recorder:
        ask(before, "m")
        run(subject, "marks", "7")
        recorder.send_signal(signal.SIGINT)
        finish(recorder, -signal.SIGINT)
    assert by_symbol("perf").most_common()[0][0] in ("main", "serve") and len(Recording().samples()) == 107
    assert any(record.body[8:].startswith(b"kthreadd") for record in Recording().of(COMM))


@pytest.mark.vm
def test_the_whole_machine_is_unwound_while_it_is_recorded(known):
    stint("record", "-N", "-e", "cpu-clock", "-F", "99", "-a", "--call-graph", "auto", known, "spin")
    text = stint("script", "--no-inline", "-F", "comm,ip,sym").stdout
    stacks = [[line.split()[-1] for line in sample.strip().splitlines()] for sample in text.split("\n\n")[:-1]]
    own = [stack for stack in stacks if stack[0] == "known" and {"first", "second"} & set(stack)]
    assert len(own) > 10 and all("main" in stack and stack[-1] == "_start" for stack in own)
    idle = [stack for stack in stacks if stack[0] == "swapper"]
    assert idle and not any("[truncated]" in stack for stack in idle)


@pytest.mark.vm
@pytest.mark.parametrize("flags", [[], ["--threads", "-D", "1"]])
def test_a_task_that_migrates_to_the_chosen_cpu_keeps_its_names(known, flags):
    stint("record", "-N", "-e", "cpu-clock", "-F", "200", "-C", "0", *flags, "taskset", "-c", "1", known, "migrate")
    functions = by_symbol("perf")
    assert functions["second"] > 10 and not functions["first"]
    assert {sample["cpu"] for sample in Recording("perf.data").samples()} == {0}


@pytest.mark.vm
@pytest.mark.parametrize("command", ["record -N -F 9", "stat -a"])
def test_a_cpu_that_comes_online_meanwhile_gets_a_warning(command):
    switch = Path("/sys/devices/system/cpu/cpu1/online")
    switch.write_text("0")
    try:
        assert "CPU 1 came online" in stint(*command.split(), "sh", "-c", f"echo 1 >{switch}").stderr
    finally:
        switch.write_text("1")


@pytest.mark.vm
def test_u_records_one_user(subject, marks):
    with serving(*AS_NOBODY, subject, "serve") as theirs, serving(subject, "serve") as ours:
        with recording("-N", *marks, "-u", "nobody") as recorder:
            ask(ours, "mm")
            ask(theirs, "m")
            finish(theirs)
            finish(recorder)
    assert Counter(sample["pid"] for sample in Recording().samples()) == {theirs.pid: 100}


@pytest.mark.vm
def test_a_cgroup_is_recorded_alone(subject, marks):
    group = Path("/sys/fs/cgroup/stint-test")
    group.mkdir()
    # In a hierarchy that nobody has configured, some kernels give children no perf_event controller yet.
    first_try = stint("record", "-N", *marks, "-G", group.name, "true", status=None)
    assert not first_try.returncode or "+pids" in first_try.stderr
    (group.parent / "cgroup.subtree_control").write_text("+pids")
    inside = f"sh -c 'echo 0 >{group}/cgroup.procs && exec {subject} marks 9'"
    stint("record", "-N", *marks, "-G", group.name, "sh", "-c", f"{subject} marks 50; {inside}")
    group.rmdir()
    assert len(Recording().samples()) == 9 and Recording().mappings("/subject")
    assert "no-such-group" in stint("record", "-G", "no-such-group", "true", status=1).stderr
    assert "CPU 9" in stint("record", "-C", "9", "true", status=1).stderr


@pytest.mark.vm
def test_a_plain_user_is_told_what_whole_cpus_need():
    need_root()
    with started(*AS_NOBODY, STINT, "record", "-a", "true", stdin=subprocess.DEVNULL) as recorder:
        assert "perf_event_paranoid=0" in finish(recorder, 1)


@pytest.mark.vm
def test_group_reads_work_on_kernels_that_cannot_inherit_them(subject, marks):
    said = stint("record", "-N", "-e", f"{{{marks[1]},page-faults}}:S", subject, "marks", "5").stderr
    assert len(Recording().samples()) == 5
    assert ("do not follow" in said) == os.uname().release.startswith("6.1.")
