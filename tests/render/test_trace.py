"""`stint trace` on live programs. Expected values come from the program's source and from strace."""

import os
import re
import signal
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from harness import AS_NOBODY, PROGRAMS, STINT, need, refusal, run, stint
from processes import ask, finish, read_line, serving, started, wait_until, with_mount
from tracing import calls_in, lost_in, need_tracing, summary_in


@pytest.fixture(scope="module")
def program(session_folder):
    need_tracing()
    path = session_folder / "syscalls"
    run("gcc", "-O0", "-w", "-fomit-frame-pointer", "-pthread", "-o", path, PROGRAMS / "syscalls.c")
    return path


def traced(*arguments, **options):
    return stint("trace", *arguments, **options).stderr


def shown(text):
    """Without the addresses and inodes, which change."""
    return [re.sub(r"0x\w{9,}|(?<=pipe:\[)\d+", "N", f"{call.name}({call.arguments}) = {call.result}")
            for call in calls_in(text)]


def check_arguments(program, folder):
    text = traced(program, "arguments")
    odd = f'{folder}/odd"\\x0a\\x1bname'
    lines = shown(text)
    assert lines[0] == f'execve(filename: "{program}", argv: ["{program}", "arguments"], envp: N) = 0'
    expected = [
        r'openat(dfd: CWD, filename: "odd\"\n\x1bname", flags: WRONLY|CREAT|EXCL, mode: 0640) = 3',
        f"write(fd: 3<{odd}>, buf: N, count: 11) = 11",
        f"lseek(fd: 3<{odd}>, offset: -2, whence: END) = 9",
        f"close(fd: 3<{odd}>) = 0",
        'access(filename: "cold", mode: R|X) = -1 ENOENT',
        f'rmdir(pathname: "{"d/" * 1499}d") = -1 ENOENT',
        'symlink(oldname: "there", newname: "link") = 0',
        'readlink(path: "link", buf: "there", bufsiz: 16) = 5',
        "pipe2(fildes: [3, 4], flags: CLOEXEC) = 0",
        "eventfd2() = 5",
        "fsync(fd: 5<eventfd>) = -1 EINVAL",
        "socket(family: LOCAL, type: STREAM|CLOEXEC) = 6",
        'connect(fd: 6<unix socket>, uservaddr: { .family: LOCAL, path: "no.socket" }, addrlen: 110) = -1 ENOENT',
    ]
    assert lines[lines.index(expected[0]):][:len(expected)] == expected
    assert lines[-6].startswith("membarrier(cmd: MEMBARRIER_CMD_QUERY) = ")
    assert lines[-5] == "syscall_1000(arg0: 0x1, arg1: 0x2) = -1 ENOSYS"
    assert lines[-2:] == ["umask(mask: 027) = -1 EDOM", "exit_group() = ?"]
    assert "secret" not in text and "\033" not in text


def test_arguments_read_as_the_program_gave_them(program, folder):
    check_arguments(program, folder)


def test_a_socket_is_named_by_its_address(program):
    result = stint("trace", "-e", "connect,accept,sendto,setsockopt", program, "client")
    port = int(result.stdout)
    address = f"uservaddr: {{ .family: INET, port: {port}, addr: 127.0.0.1 }}, addrlen: 16"
    assert shown(result.stderr)[:4] == [
        "setsockopt(fd: 3<TCP socket>, level: SOCKET, optname: REUSEADDR, optval: N, optlen: 4) = 0",
        f"connect(fd: 4<TCP socket>, {address}) = 0",
        f"accept(fd: 3<TCP listening on 127.0.0.1:{port}>) = 5",
        f"sendto(fd: 4<TCP 127.0.0.1:{port}>, buff: N, len: 4, flags: NOSIGNAL) = 4",
    ]


def test_data_is_stored_only_when_asked_for(program):
    stint("trace", "record", program, "arguments")
    assert b"secret" not in Path("perf.data").read_bytes()
    os.mkdir("again")
    text = traced("--bytes=10", "-e", "write", program, "arguments", cwd="again")
    assert r'buf: "a secret\n\x00"..., count: 11' in text


def test_sums_are_exact_with_more_threads_and_calls_than_the_kernel_has_room_for(program):
    threads = summary_in(traced("--errno-summary", program, "threads", "50"))
    workers = [rows for rows in threads.values() if "getppid" in rows]
    assert len(workers) == 300
    for rows in workers:
        assert rows["getppid"][:2] == (50, 0) and rows["fchdir"][:2] == (50, 50)
        assert rows["fchdir"].errnos == {"EBADF": 50}
        assert all(rows[f"syscall_{number}"][:2] == (1, 1) for number in range(600, 640))


def test_the_kernels_sums_are_those_of_the_lines(program):
    text = traced("-S", "--summary-mode", "total", program, "slow", "1000")
    rows = summary_in(text)[0]
    calls = [call for call in calls_in(text) if call.duration is not None]
    assert {name: row.calls for name, row in rows.items()} == Counter(call.name for call in calls)
    for name, row in rows.items():
        durations = sorted(call.duration for call in calls if call.name == name)
        assert (row.least, row.most) == pytest.approx((durations[0], durations[-1]), abs=0.0011)
        assert row.total == pytest.approx(sum(durations), abs=0.001 * (len(durations) + 1))
        for figure, percent in (row.p50, 50), (row.p99, 99):
            assert figure == pytest.approx(durations[-(-len(durations) * percent // 100) - 1], rel=0.04, abs=0.0021)


def check_slow_stack(program):
    calls = calls_in(traced("--duration", "100", "--call-graph", "auto", program, "slow", "100"))
    assert all(call.duration >= 100 for call in calls)
    frames, = [call.frames for call in calls if call.name == "clock_nanosleep" and call.duration]
    assert frames[frames.index("slow_part"):][:2] == ["slow_part", "main"] and frames[-1] == "_start"


def test_only_slow_calls_are_shown_and_have_whole_stacks(program):
    check_slow_stack(program)


SLEEPER = """
import sys, time
def first(): time.sleep(0.05)
def second(): time.sleep(0.051)
def serve():
    print("ready", flush=True)
    for line in sys.stdin:
        first(), second(), first()
        print("done", flush=True)
serve()
"""


def test_each_slow_call_has_the_python_frames_that_made_it(program):
    with serving(sys.executable, "-c", SLEEPER) as server:
        wait_until(lambda: Path(f"/proc/{server.pid}/syscall").read_text().startswith("0 "))
        with started(STINT, "trace", "-e", "read,*sleep,*select*", "--call-graph", "auto", "-p", server.pid) as tracer:
            assert " read(" in read_line(tracer.stderr)
            ask(server, [1])
            finish(server)
            calls = [call for call in calls_in(finish(tracer)) if call.name != "read" and call.duration]
    assert [[frame for frame in call.frames if frame in ("first", "second", "serve")] for call in calls] == [
        ["first", "serve"], ["second", "serve"], ["first", "serve"]]
    assert not any("[truncated]" in call.frames for call in calls)


@pytest.mark.parametrize("flags, names", [
    (["-e", "getp?id, FCHDIR"], {"getppid", "fchdir"}),
    (["-e", "getppid,fchdir", "-e", "!f*"], {"getppid"}),
    (["-e", "getppid,fchdir,exit_group", "--failure"], {"fchdir"}),
    (["-e", "file,!access,*stat*"], {"execve", "openat"}),
])
def test_calls_are_chosen(program, flags, names):
    assert {call.name for call in calls_in(traced(*flags, program, "repeat", "3"))} == names


def test_each_call_is_printed_or_counted_where_it_is_missing(program):
    with serving(STINT, "trace", "-m", "128K", "-S", "-e", "getppid", "-o", "out", program, "serve") as tracer:
        ask(tracer, [10])
        wait_until(lambda: Path("out").exists() and len(calls_in(Path("out").read_text())) == 10)
        # The second time no call follows the loss.
        for after in 7, 0:
            tracer.send_signal(signal.SIGSTOP)
            wait_until(lambda: os.waitid(os.P_PID, tracer.pid, os.WSTOPPED | os.WNOHANG))
            ask(tracer, [20000])
            before = len(calls_in(Path("out").read_text()))
            tracer.send_signal(signal.SIGCONT)
            wait_until(lambda: len(calls_in(Path("out").read_text())) > before + 100)
            ask(tracer, [after])
        finish(tracer)
    text = Path("out").read_text()
    assert lost_in(text) > 0 and len(calls_in(text)) + lost_in(text) == 40017
    assert not lost_in("\n".join(text.splitlines()[:100]))
    assert [rows["getppid"].calls for rows in summary_in(text).values()] == [40017]
    assert Path("out").stat().st_mode & 0o077 == 0


def test_attaching_shows_the_call_that_a_process_is_in_and_no_other_process(program):
    with serving(program, "serve") as server, serving(program, "serve") as bystander:
        wait_until(lambda: Path(f"/proc/{server.pid}/syscall").read_text().startswith("0 "))
        with started(STINT, "trace", "-S", "-p", server.pid) as tracer:
            assert re.search(rf"syscalls/{server.pid} read\(fd: 0<pipe:\[\d+\]>, .* \.\.\.$", read_line(tracer.stderr))
            ask(bystander, [5])
            ask(server, [3])
            tracer.send_signal(signal.SIGINT)
            text = finish(tracer, -signal.SIGINT)
        ask(server, [1])
    assert {tid: rows["getppid"].calls for tid, rows in summary_in(text).items()} == {server.pid: 3}
    assert {call.tid for call in calls_in(text)} == {server.pid}


def test_a_call_that_hangs_is_shown_before_it_ends(program):
    os.mkfifo("fifo")
    with started(STINT, "trace", "-e", "openat", "cat", "fifo") as tracer:
        while '"fifo"' not in (line := read_line(tracer.stderr)):
            assert line
        assert line.endswith(" ...\n")
        Path("fifo").write_text("")
        assert 'filename: "fifo", flags: RDONLY) = 3' in shown(finish(tracer))[0]


def test_max_events_ends_the_command(program):
    assert len(calls_in(traced("--max-events", "3", "-e", "getppid", program, "repeat", "100000000000"))) == 3


def test_children_are_followed_unless_told_not_to_and_the_status_is_passed_on(program):
    for flags, count in ([], 2), (["--no-inherit"], 0):
        text = traced(*flags, "-e", "fchdir", "sh", "-c", f"{program} repeat 2; exit 3", status=3)
        assert len(calls_in(text)) == count
    assert refusal("trace", "./missing") == "stint: cannot run ./missing: No such file or directory\n"


def test_tracepoints_and_faults_stand_among_the_calls_and_nothing_is_mounted(program):
    mounts = Path("/proc/mounts").read_text()
    text = traced("-e", "timer:hrtimer_start", "--filter", "mode != 0xff", "-e", "*sleep", "-F", "min", program, "slow")
    assert re.search(r"hrtimer_start\(.*function: hrtimer_wakeup, .*mode: HRTIMER_MODE_(.*\n)+.* clock_nanosleep", text)
    assert re.search(r"minfault \[(\S+)\] => /\S+@\1 \(x\.\)", text)
    assert Path("/proc/mounts").read_text().count("tracefs") == mounts.count("tracefs")


def test_a_recording_is_read_back_and_stock_perf_opens_it(program, perf):
    stint("trace", "record", "--failure", "-e", "getppid,fchdir", "--call-graph", "auto", program, "repeat", "20")
    text = traced("-i", "perf.data", "-S", "--max-stack", "30")
    assert shown(text) == ["fchdir(fd: -1) = -1 EBADF"] * 20
    assert all("main" in call.frames for call in calls_in(text))
    assert [{name: row.calls for name, row in rows.items()} for rows in summary_in(text).values()] == [
        {"getppid": 20, "fchdir": 20}]
    theirs = run("unshare", "-m", perf, "script", "-F", "event,ip,sym").stdout
    assert theirs.count("syscalls:") == theirs.count(" main\n") == 20


def test_without_bpf_the_calls_come_from_tracepoints(program):
    start = [*with_mount("-t", "tracefs", "none", "/sys/kernel/tracing", unless="test -d /sys/kernel/tracing/events"),
             "setpriv", "--bounding-set=-bpf,-sys_admin", STINT, "trace"]
    text = run(*start, "-S", "-e", "fchdir,exit_group", program, "repeat", "2").stderr
    assert shown(text) == ["fchdir(fd: -1) = -1 EBADF"] * 2 + ["exit_group() = ?"]
    assert [rows["fchdir"][:2] for rows in summary_in(text).values()] == [(2, 2)]
    assert "--bytes needs BPF" in run(*start, "--bytes", "true", status=1).stderr


def test_a_plain_user_is_told_the_cure(program):
    result = run(*AS_NOBODY, STINT, "trace", "touch", "ran", status=1)
    assert "may not trace system calls" in result.stderr and "sudo" in result.stderr and not Path("ran").exists()


@pytest.mark.plain
def test_the_two_capabilities_of_the_cure_are_enough_with_the_usual_limit_on_locked_memory(program):
    start = ["prlimit", f"--memlock={8 << 20}", *AS_NOBODY, "--inh-caps=+bpf,+perfmon", "--ambient-caps=+bpf,+perfmon"]
    for flags in [], ["--call-graph", "auto"]:
        text = run(*start, STINT, "trace", *flags, "-e", "fchdir", program, "repeat", "2").stderr
        assert shown(text) == ["fchdir(fd: -1) = -1 EBADF"] * 2


THIRTY_TWO_BITS = """
.globl _start
_start: mov $6, %eax; mov $77, %ebx; xor %ecx, %ecx; xor %edx, %edx; int $0x80
        mov $252, %eax; mov $3, %ebx; int $0x80
"""


def test_a_32_bit_programs_calls_are_shown_by_number_up_to_its_last(program):
    run("gcc", "-m32", "-nostdlib", "-static", "-x", "assembler", "-o", "small", "-", input=THIRTY_TWO_BITS)
    if run("sh", "-c", "./small", status=None).returncode != 3:
        pytest.skip("this kernel runs no 32-bit programs")
    assert shown(traced("./small", status=3))[1:] == [
        "compat_syscall_6(arg0: 0x4d) = -1 EBADF", "compat_syscall_252(arg0: 0x3) = ?"]


@pytest.mark.parametrize("flags, words", [
    (["-e", "opnat"], "no system call or event 'opnat'. The nearest: openat, openat2"),
    (["-e", "read,pread"], "The nearest: pread64, preadv"),
    (["-e", "zz*"], "no system call matches 'zz*'"),
    (["-e", "read,,write"], "a name is missing"),
    (["-e", "!read,cs/period=1/"], "cannot exclude the event"),
    (["-e", "read", "--filter", "fd == 1"], "has no tracepoint"),
    (["--duration", "10ms"], "not a number of milliseconds"),
    (["--no-syscalls"], "nothing to trace"),
    (["-i", "perf.data"], "both a recording and something to trace"),
])
def test_a_mistake_is_named(flags, words):
    assert words in refusal("trace", *flags, "true")


def strings_in(arguments):
    return re.findall(r'"([^"]*)"', arguments)


def by_strace(command):
    """For each process in order of birth: its calls, each with its strings, descriptors' files and result."""
    run(need("strace"), "-ff", "-y", "-s", "0", "-qq", "-e", "signal=none", "-o", "/tmp/strace", *command)
    processes = []
    for path in sorted(Path("/tmp").glob("strace.*"), key=lambda path: int(path.suffix[1:])):
        lines = [re.fullmatch(r"(\w+)\((.*)\) += (-1 \w+|\w+|\?).*", line) for line in path.read_text().splitlines()]
        processes.append([essence(*line.groups()) for line in lines])
        path.unlink()
    return processes


def essence(name, arguments, result):
    # strace is told to show no data, which takes the arguments of a program too.
    arguments = re.sub(r'\["[^\]]*\]|AT_FDCWD<[^>]*>', "", arguments)
    is_particular = result.startswith("0x") or re.search("clone|fork|wait4|tid|pid", name)
    ports = re.findall(r"(?:htons\(|port: )(\d+)", arguments)
    return (name, [text for text in strings_in(arguments) if text.strip("0123456789.")], ports,
            re.findall(r"\b(\d+)<(/[^>]*|pipe)", arguments), None if is_particular else result)


def by_stint(command):
    stint("trace", "-o", "/tmp/traced", *command)
    calls = calls_in(Path("/tmp/traced").read_text())
    return [[essence(call.name, call.arguments, call.result) for call in calls if call.tid == tid]
            for tid in sorted({call.tid for call in calls})]


@pytest.mark.vm
def test_the_calls_of_cp_are_straces(program):
    for folder in "tree/a/b", "tree/c":
        Path(folder).mkdir(parents=True)
        Path(folder, "file").write_text("x" * 5000)
    theirs = by_strace(["cp", "-r", "tree", "copy"])
    run("rm", "-r", "copy")
    assert by_stint(["cp", "-r", "tree", "copy"]) == theirs and len(theirs[0]) > 100


@pytest.mark.vm
def test_the_calls_of_a_pipeline_are_straces(program):
    Path("words").write_text("one two\n")
    command = ["sh", "-c", "cat words | wc -w > count"]
    # These go by when a child ends, which can make the shell start a clone again.
    varying = "wait4", "rt_sigreturn", "clone"
    theirs, ours = ([[call for call in calls if call[0] not in varying] for calls in tracer(command)]
                    for tracer in (by_strace, by_stint))
    for our, their in zip(ours, theirs, strict=True):
        assert [pair for pair in zip(our, their) if pair[0] != pair[1]] == [] and len(our) == len(their)
    assert len(ours) == 3


@pytest.mark.vm
def test_the_calls_of_a_loopback_client_are_straces(program):
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    theirs = by_strace([program, "client", "7007"])
    assert by_stint([program, "client", "7007"]) == theirs
    assert ("connect", [], ["7007"], [], "-1 ECONNREFUSED") in theirs[0]


@pytest.mark.vm
def test_the_last_call_of_a_short_program_is_never_missed(program):
    assert calls_in(traced("true"))[-1].name == "exit_group"
    text = traced("-e", "exit_group", "sh", "-c", "i=0; while [ $i -lt 30 ]; do i=$((i+1)); (exit $i) & done; wait")
    expected = ["", *(f"error_code: {i + 1}" for i in range(30))]
    assert Counter(call.arguments for call in calls_in(text)) == Counter(expected)


@pytest.mark.vm
def test_older_kernels_give_the_same_arguments_and_stacks(program, folder):
    check_arguments(program, folder)
    check_slow_stack(program)


@pytest.mark.vm
def test_the_whole_machine_is_traced_but_for_stint_and_those_left_out(program):
    with serving(program, "serve") as one, serving(program, "serve") as other:
        with serving(STINT, "trace", "-a", "-s", "--filter-pids", other.pid, program, "serve") as tracer:
            ask(one, [4])
            ask(other, [5])
            ask(tracer, [6])
            threads = summary_in(finish(tracer))
    assert sorted(rows["fchdir"].calls for rows in threads.values() if "fchdir" in rows) == [4, 6]
    assert tracer.pid not in threads and other.pid not in threads


@pytest.mark.vm
def test_only_calls_that_begin_in_the_cgroup_and_on_the_cpu_count(program):
    group = Path("/sys/fs/cgroup/stint-trace")
    group.mkdir()
    (group.parent / "cgroup.subtree_control").write_text("+pids")
    script = (f"taskset 2 {program} repeat 1; echo $$ > {group}/cgroup.procs; "
              f"taskset 1 {program} repeat 2; taskset 2 {program} repeat 4")
    text = traced("-a", "-C", "1", "-G", group.name, "-e", "fchdir", "sh", "-c", script)
    assert len(calls_in(text)) == 4
