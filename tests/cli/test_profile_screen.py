"""The screen of `stint profile` names a planted cause, in programs of several threads and in servers."""

import json
import os
import re
import shutil
import signal
import subprocess
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from harness import AS_NOBODY, PROGRAMS, STINT, need, need_root, refusal, run, stint
from record.waiting import need_means

#: rustup finds its compilers there.
IN_REAL_HOME = dict(os.environ)


@pytest.fixture(scope="session")
def servers(session_folder):
    program = session_folder / "servers"
    run("gcc", "-O1", "-fno-inline", "-fno-optimize-sibling-calls", "-pthread", "-o", program, PROGRAMS / "servers.c")
    return program


@pytest.fixture(params=[[], AS_NOBODY], ids=["self", "nobody"])
def user(request):
    if request.param:
        need_root()
    return request.param


@contextmanager
def serving(*command):
    """Yield a server that is ready. What it said first is in `words`."""
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as server:
        try:
            server.words = server.stdout.readline().decode().split()
            yield server
        finally:
            server.kill()


def test_a_process_is_profiled_with_its_descendants_old_and_new(servers, user):
    with serving(*user, servers, "prefork") as server:
        screen = run(*user, STINT, "profile", "-p", server.pid, "--duration", "0.5").stdout
    assert "old_grandchild" in screen and "new_child" in screen


def test_a_descendant_that_may_not_be_measured_is_left_out_and_said_to_be(servers):
    need_root()
    with serving(*AS_NOBODY, servers, "secretive") as server:
        screen = run(*AS_NOBODY, STINT, "profile", "-p", server.pid, "--duration", "0.1").stdout
    assert "left out 1 descendant" in screen


def test_a_shell_can_profile_itself_without_the_profiler():
    run("sh", "-c", '"$0" profile -p $$ --duration 0.1; true', STINT)
    assert set(stint("script", "--view", "wall", "-F", "comm", "-G").stdout.split()) == {"sh"}


def part(screen, heading):
    """The rows under a heading, each as one line."""
    lines = re.search(rf"^{heading}.*\n((?:.+\n)+)", screen, re.M)[1]
    return [" ".join(row.split()) for row in re.split(r"\n(?! {10})", lines.rstrip("\n"))]


def again(*flags, **variables):
    return stint("profile", "-f", "-i", "perf.data", *flags, env={**os.environ, **variables}).stdout


def fits(screen, columns=80, rows=40):
    return len(screen.splitlines()) < rows and max(map(len, screen.splitlines())) <= columns


def test_a_command_opens_with_its_critical_path_and_idle_threads_are_one_line(servers, user):
    screen = run(*user, STINT, "profile", "--", servers, "pool").stdout
    assert screen.index("Critical path") < screen.index("Longest waits") < screen.index("Hottest functions")
    path = part(screen, "Critical path")
    # On a busy machine, the wait for a CPU may come first.
    steps = [row for row in path if "for a CPU" not in row]
    assert steps[0].endswith("servers waiting: main > pool > call_backend > usleep")
    assert not any("off_the_path" in row for row in steps)
    assert "call_backend" in part(screen, "Longest waits")[0]
    assert part(screen, "Idle")[0].endswith("6 threads that hardly ran: pool-N (6)")
    assert not any("pool-" in row for row in part(screen, "Longest waits"))
    assert "@" not in screen and "Java" not in screen and fits(screen)

    assert part(again(), "Critical path") == path
    facts = json.loads(again("--json"))
    step = next(step for step in facts["critical"] if step["state"] == "blocked")
    assert step["path"] == facts["waits"][0]["path"] == ["main", "pool", "call_backend", "usleep"]
    assert facts["critical_ns"] == pytest.approx(facts["wall_ns"], rel=0.05)
    # Only root gets every stack, and is told exactly where a sleep ends and the wait for a CPU begins.
    if not user and not os.geteuid():
        assert facts["waits"][0]["count"] == 20 and step["ns"] >= 20 * 20e6 * 0.95
    assert facts["idle_threads"] == [{"comm": "pool-N", "threads": 6}] and facts["threads"] == 8
    assert json.loads(again("--json", "--comms", "pool-[12]"))["threads"] == 2
    assert json.loads(again("--json", "--time", "0%-50%"))["wall_ns"] == pytest.approx(facts["wall_ns"] / 2, rel=0.1)
    assert fits(again(COLUMNS="70", LINES="30"), 70, 30)


@contextmanager
def requests_to(server):
    """A request every fifth of a second leaves its worker idle for most of the time."""
    done = threading.Event()

    def send():
        while not done.wait(0.2):
            server.stdin.write(b"x")

    sender = threading.Thread(target=send)
    sender.start()
    try:
        yield
    finally:
        done.set()
        sender.join()


def test_the_slow_peer_of_one_call_comes_first_and_the_wait_for_a_request_is_idle(servers, user):
    with serving(*user, servers, "peers") as server, requests_to(server):
        run(*user, STINT, "profile", "-p", server.pid, "--duration", "1.2")
    fast, slow, _ = server.words
    screen = again("--pid", server.pid)
    first, second = part(screen, "Longest waits")[:2]
    assert f"worker: work > handle_request > ask_peer > read on TCP 127.0.0.1:{slow}; " in first.replace(
        f" {server.pid}:", ":")
    assert re.search(r"\d times, max \d+ ms, p99 \d+ ms", first)
    assert f"the same call, on TCP 127.0.0.1:{fast}; " in second
    assert "work > next_request > read" in part(screen, "Idle")[0]
    assert "Critical path" not in screen and fits(screen)


def test_a_convoy_names_its_lock_and_who_held_it(servers):
    need_means("bpf")
    with serving(servers, "convoy") as server:
        screen = stint("profile", "-p", server.pid, "--duration", "0.6").stdout
    first, second = part(screen, "Longest waits")[:2]
    assert "reader-N, 3 threads: read_cache > look_up > pthread_mutex_lock on lock cache;" in first
    assert re.search(r"ended by .* > pthread_mutex_unlock( \d+% by others in the queue, as they passed the lock on)?$",
                     first)
    assert "refresher: write_cache > refresh_cache > usleep" in second

    reader = stint("script", "--view", "wait", "--comms", "reader-0", "-F", "tid", "-G").stdout.split()[0]
    facts = json.loads(again("--json", "--tid", reader, "--time", "20%-80%"))
    step = next(step for step in facts["critical"] if step["state"] == "blocked")
    assert facts["threads"] == 1 and step["path"] == ["write_cache", "refresh_cache", "usleep"]


def test_threads_of_a_pool_are_one_releaser_of_a_lock(servers):
    need_means("bpf")
    text = stint("lock", "contention", "--user", "--", servers, "queue").stdout
    assert re.findall(r"held by (\S+), released in .*take_turns", text) == ["teller-N"]


def test_a_path_that_cannot_follow_a_condition_says_so_once_and_the_sleeper_behind_it_is_listed(servers):
    screen = run(*need_means("poll"), STINT, "profile", "--", servers, "pipeline").stdout
    step, = (row for row in part(screen, "Critical path") if "pthread_cond_wait" in row)
    assert re.search(r"on condition order_placed\+0x\w+ \[unknown waker]$", step)
    assert "producer: place_orders > call_backend > usleep" in " ".join(part(screen, "Longest waits"))
    steps = json.loads(again("--json"))["critical"]
    for step in (step for step in steps if step["path"]):
        assert step["unknown_waker"] == (step["state"] == "blocked" and "pthread_cond_wait" in step["path"])


def test_the_wait_of_one_slow_request_is_not_idle(servers):
    need_means("bpf")
    stint("profile", "--", servers, "pipeline")
    longest = stint("report", "--longest", "1", "--comms", "servers").stdout
    milliseconds, end, tid = re.match(r" *([\d.]+) ms +until ([\d.]+) +servers (\d+)", longest).groups()
    facts = json.loads(again("--json", "--tid", tid, "--time", f"{float(end) - float(milliseconds) / 1e3:.6f},{end}"))
    assert facts["idle_ns"] == 0 and facts["waits"][0]["waker"]["comm"] == "producer"
    assert any("call_backend" in step["path"] for step in facts["critical"])
    # The queue for a CPU is a thing to wait on too.
    objects = stint("report", "-q", "--view", "wait", "--no-children", "-g", "none", "-F", "on").stdout
    assert "a CPU" in objects and "N/A" not in objects


def test_the_step_that_held_up_a_build_is_told_by_its_arguments(servers, user):
    Path("Makefile").write_text(f"all: a b c\na b:\n\t@{servers} 20 $@.c\nc:\n\t@{servers} 400 slow.c\n")
    screen = run(*user, STINT, "profile", "--", need("make"), "-j2").stdout
    running = [row for row in part(screen, "Critical path") if " running" in row]
    assert "servers (400 slow.c) running" in running[0]


def test_rust_rows_have_the_programs_own_frames():
    Path("server.rs").write_text("""
        use std::{sync::{Arc, Mutex}, thread, time::Duration};
        #[inline(never)] fn lookup_user(m: &Mutex<u64>) -> u64 { *m.lock().unwrap() }
        #[inline(never)] fn refresh_cache() { thread::sleep(Duration::from_millis(300)); print!(" "); }
        fn main() {
            let m = Arc::new(Mutex::new(0)); let n = m.clone(); let guard = m.lock().unwrap();
            let t = thread::spawn(move || lookup_user(&n));
            refresh_cache(); drop(guard); t.join().unwrap();
        }""")
    run(need("rustc"), "-O", "server.rs", env=IN_REAL_HOME)
    waits = part(stint("profile", "./server").stdout, "Longest waits")
    assert any(re.search(r": server::lookup_user > \S*Mutex::lock", row) for row in waits)
    assert any(re.search(r": server::main > server::refresh_cache > std::\S*sleep", row) for row in waits)


def test_a_lambda_that_is_inlined_into_the_librarys_template_is_not_idle_at_a_lock(user):
    Path("queue.cpp").write_text("""
        #include <mutex>
        #include <thread>
        #include <unistd.h>
        std::mutex big_lock;
        int main() {
            big_lock.lock();
            std::thread bystander([] { std::lock_guard<std::mutex> guard(big_lock); });
            bystander.detach();
            usleep(300000);
            big_lock.unlock();
            usleep(20000);
        }""")
    run(need("g++"), "-O2", "-pthread", "-o", "queue", "queue.cpp")
    facts = json.loads(run(*user, STINT, "profile", "--json", "./queue").stdout)
    assert any("big_lock" in (wait.get("on") or "") for wait in facts["waits"]) and not facts["idle_ns"], facts


def test_only_go_is_told_that_goroutines_wait_unseen():
    Path("main.go").write_text('package main\nimport "time"\nfunc main() { time.Sleep(100 * time.Millisecond) }\n')
    run(need("go"), "build", "-o", "sleeper", "main.go", env={**os.environ, "GOCACHE": str(Path("go").resolve())})
    assert stint("profile", "./sleeper").stdout.count("goroutines' waits are not threads' waits") == 1
    assert "goroutine" in again()
    assert "goroutine" not in stint("profile", "sleep", "0.1").stdout


def test_showing_again_records_nothing():
    assert "makes none" in refusal("profile", "-i", "perf.data", "touch", "ran")
    assert "Give -i a file" in refusal("profile", "-i", "-")
    stint("record", "true")
    assert "--off-cpu" in refusal("profile", "-i", "perf.data")
    assert not Path("ran").exists()


@contextmanager
def postgresql():
    """Yield the pid of a new cluster's server, and a command for its clients. It has only a socket in this folder."""
    programs = max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    if not programs:
        pytest.skip("PostgreSQL is not installed")
    run(*AS_NOBODY, programs, "--no-sync", "--locale=C", "-U", "test", "-D", "cluster")
    command = [programs.with_name("postgres"), "-D", "cluster", "-F", "-h", "", "-k", Path.cwd()]
    with subprocess.Popen([*AS_NOBODY, *command], stderr=subprocess.PIPE, text=True) as server:
        try:
            assert any("ready to accept" in line for line in server.stderr)
            yield server.pid, [programs.with_name("psql"), "-XqAt", "-h", Path.cwd(), "-U", "test", "postgres"]
        finally:
            server.send_signal(signal.SIGQUIT)
    shutil.rmtree("cluster")


def test_postgresql_shows_the_blocked_call_and_the_backend_that_ended_it():
    need_root()
    need_means("bpf")
    with postgresql() as (server, psql):
        def connect():
            return subprocess.Popen(psql, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1)

        def ask(client, statements):
            print(statements, file=client.stdin)
            return client.stdout.readline().strip()

        with connect() as holder, connect() as waiter:
            print("create table t as select 1 n; begin; update t set n = 2;", file=holder.stdin)
            holder_pid = ask(holder, "select pg_backend_pid();")
            waiter_pid = ask(waiter, "select pg_backend_pid();")
            with subprocess.Popen([STINT, "profile", "-p", str(server)], stdout=subprocess.PIPE, text=True) as profiler:
                while not Path("perf.data").exists() or b"postgres" not in Path("perf.data").read_bytes():
                    assert profiler.poll() is None
                    time.sleep(0.01)
                print("update t set n = 3; select 1;", file=waiter.stdin)
                while ask(holder, "select count(*) from pg_locks where not granted;") == "0":
                    time.sleep(0.01)
                time.sleep(0.5)
                assert ask(holder, "commit; select 1;") == waiter.stdout.readline().strip() == "1"
                profiler.send_signal(signal.SIGINT)
                screen = profiler.stdout.read()
    first = part(screen, "Longest waits")[0]
    assert re.search(rf"postgres {waiter_pid}\b.*XactLockTableWait.*epoll_wait", first)
    assert re.search(rf" ended by postgres {holder_pid}\b.*LockReleaseAll", first) and fits(screen)
