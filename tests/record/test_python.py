"""Python's frames stand among the native ones, for root and for a plain user."""

import os
import re
import shutil
from functools import lru_cache
from pathlib import Path

import pytest

from harness import PROGRAMS, ROOT, STINT, need, need_root, run, stint
from processes import finish, read_line, started, wait_until
from record.waiting import need_means

DEBIAN = Path("/usr/bin/python3")
OTHERS = sorted(Path(os.environ.get("STINT_PYTHONS", "/usr/local/lib/stint-pythons")).glob("*/bin/python3"))
NO_OTHER = pytest.param(None, id="conda-forge", marks=pytest.mark.skip("scripts/install-pythons has not been run"))
#: Short copies let a plain user's ring outlast a busy machine's delays.
RECORD = [STINT, "record", "-N", "-e", "cpu-clock:u", "-F", "1000", "--call-graph", "auto,8192"]
UNSURE = "[unsure callers]"
CASES = (PROGRAMS / "python_cases.py").read_text().splitlines()


@pytest.fixture(params=[pytest.param(DEBIAN, id="debian"),
                        *([pytest.param(path, id=path.parts[-3]) for path in OTHERS] or [NO_OTHER])])
def python(request):
    return request.param


@pytest.fixture(params=["bpf", "poll"], ids=["root", "plain"])
def means(request):
    return request.param


@pytest.fixture
def user(means):
    return need_means(means)


@pytest.fixture(autouse=True)
def programs(isolated):
    """A plain user may not be able to read the checkout."""
    for program in *PROGRAMS.glob("python_*.py"), ROOT / "bench" / "workloads" / "two_paths.py":
        shutil.copy(program, ".")


@lru_cache
def describe(python):
    """Its minor version, and whether it is free-threaded."""
    minor, *flags = run(python, "-Sc", "import sys; print(sys.version_info[1], sys.abiflags)").stdout.split()
    return int(minor), "t" in "".join(flags)


def stacks(*flags, fields="ip,sym"):
    """Each sample's names, from the root. A method is without its class, which versions before 3.11 do not tell."""
    text = stint("script", "-f", "--no-inline", "-F", fields, *flags).stdout
    return [[re.sub(r"^\w+\.(?=\w)", "", line.strip().partition(" ")[2]) for line in sample.splitlines()[::-1] if line]
            for sample in text.split("\n\n") if sample.strip()]


def from_module(found, leaf):
    """Of the stacks that reach LEAF, the part from the module to that, without marks."""
    return [[name for name in stack[stack.index("<module>"):stack.index(leaf) + 1] if name != UNSURE]
            for stack in found if leaf in stack and "<module>" in stack]


def assert_mostly(found, expected, least=100):
    assert found.count(expected) >= max(0.9 * len(found), least), (len(found), [s for s in found if s != expected][:3])


def line_of(words):
    return next(number for number, line in enumerate(CASES, 1) if words in line)


def test_stacks_that_never_ran_are_marked(python, user):
    paths = [["left_outer", "left_inner", "left_leaf"], ["left_outer", "left_inner", "shared"],
             ["right_outer", "right_inner", "right_leaf"], ["right_outer", "right_inner", "shared"],
             ["right_outer", "right_leaf"]]
    run(*user, *RECORD, python, "two_paths.py", "3000")
    found = [stack for stack in stacks() if stack[-1] in ("left_leaf", "right_leaf", "shared")]
    sure = [";".join(stack).rpartition(";main;")[2].split(";") for stack in found if UNSURE not in stack]
    assert len(found) > 80 and len(sure) > 0.2 * len(found)
    assert sum(stack not in paths for stack in sure) <= 0.05 * len(found)


def test_frames_have_their_names_files_and_lines(python, user):
    run(*user, *RECORD, python, "python_cases.py", "kinds")
    assert_mostly(from_module(stacks(), "burn"), ["<module>", "kinds", "__init__", "generate", "burn"])
    text = stint("script", "-f", "-F", "ip,sym,srcline").stdout
    hot, calling = (re.findall(rf"{name}\n +python_cases.py:(\d+)", text) for name in (" burn", "__init__"))
    assert hot.count(str(line_of("the hot line"))) > max(0.5 * len(hot), 50)
    assert_mostly(calling, str(line_of("the calling line")))
    assert ("Größe.__init__" in text) == (describe(python)[0] >= 11)


def test_a_function_with_two_callers_has_the_true_one_for_root_and_a_mark_for_others(means, user):
    with started(*user, DEBIAN, "python_cases.py", "serve") as server:
        assert read_line(server.stdout) == "ready\n"
        with started(*user, *RECORD, "-p", server.pid) as recorder:
            wait_until(lambda: Path("perf.data").exists() or recorder.poll() is not None)
            server.stdin.write(b"\n")
            said = finish(recorder)
    if "ptrace_scope" in said:
        pytest.skip("this machine lets a plain user read only its children")
    found = [stack for stack in stacks() if stack[-1] == "burn"]
    marked = sum(UNSURE in stack for stack in found)
    assert len(found) > 100
    if means == "poll" and describe(DEBIAN)[0] >= 11:
        assert marked > 0.8 * len(found)
    else:
        assert marked <= 0.02 * len(found)
        assert all(0.3 < sum(stack[-2] == caller for stack in found) / len(found) for caller in ("left", "right"))


def test_a_deep_stack_is_whole_and_a_deeper_one_is_marked(user):
    run(*user, *RECORD, DEBIAN, "python_cases.py", "deep")
    assert_mostly(from_module(stacks(), "burn"), ["<module>", "deep", *["descend"] * 101, "burn"])
    run(*user, *RECORD, DEBIAN, "python_cases.py", "too_deep")
    found = [stack for stack in stacks() if stack[-1] == "burn"]
    assert len(found) > 100 and all("[truncated]" in stack or UNSURE in stack for stack in found)


def test_a_switch_does_not_wake_a_recorder_that_shares_the_cpu():
    """It would preempt the thread and so cause the next, tens of thousands of times a second."""
    code = "import resource, time\nwhile time.thread_time() < 0.3: sum(range(9999))\n" \
           "print(resource.getrusage(resource.RUSAGE_SELF).ru_nivcsw)"
    one_cpu = ["taskset", "-c", min(os.sched_getaffinity(0))]
    assert int(run(*one_cpu, *need_means("poll"), *RECORD, "--off-cpu=poll", DEBIAN, "-Sc", code).stdout) < 3000


def test_forked_workers_have_their_frames(python, user):
    run(*user, *RECORD, python, "python_cases.py", "workers")
    found = from_module(stacks(), "burn")
    for worker in "in_first_worker", "in_second_worker":
        assert found.count(["<module>", "workers", worker, "burn"]) > 100


def test_a_container_whose_interpreter_is_gone_has_its_frames():
    need_root()
    if run("unshare", "--mount", "--pid", "--fork", "true", status=None).returncode:
        pytest.skip("this machine allows no new namespaces")
    os.mkdir("inside")
    script = f"mount -t tmpfs none inside; cp {DEBIAN} inside/app; PYTHONHOME=/usr inside/app python_cases.py workers"
    run(*RECORD, "unshare", "--mount", "--pid", "--fork", "sh", "-c", script)
    assert from_module(stacks(), "burn").count(["<module>", "workers", "in_first_worker", "burn"]) > 100


@pytest.fixture(scope="session", params=["static", "library"])
def relinked(request, session_folder):
    """Debian's interpreter without any symbol, or in a library under a program of another name."""
    version = f"3.{describe(DEBIAN)[0]}"
    folder = next(Path(f"/usr/lib/python{version}").glob("config-*"), Path("/missing"))
    if not (folder / "python.o").exists():
        pytest.skip("libpython3-dev is not installed")
    static = ["-static", folder / f"libpython{version}.a", "-lexpat", "-lz", "-lm"]
    program = session_folder / f"app-{request.param}"
    run("gcc", "-fno-lto", "-no-pie", "-s", "-o", program, folder / "python.o",
        *(static if request.param == "static" else [f"-lpython{version}"]))
    return program


@pytest.mark.plain
def test_an_interpreter_that_is_static_and_stripped_or_embedded_is_read(relinked, user):
    run(*user, *RECORD, relinked, "python_cases.py", "kinds", env=os.environ | {"PYTHONHOME": "/usr"})
    assert_mostly(from_module(stacks(), "burn"), ["<module>", "kinds", "__init__", "generate", "burn"])


def test_the_note_on_a_stripped_interpreter_says_what_gives_its_functions():
    stint("record", "-N", "-e", "cpu-clock", "--", DEBIAN, "-c", "for _ in range(10**7): pass")
    said = " ".join(stint("report", "--stdio").stderr.split())
    if "it is stripped" not in said:
        pytest.skip("Python's debug package is installed")
    assert "Python's own functions need no package, but --call-graph auto." in said


def test_an_unknown_version_gets_one_note_and_native_stacks():
    minor = describe(DEBIAN)[0]
    program = DEBIAN.read_bytes().replace(b"cpython-3%d" % minor, b"cpython-399")
    Path("future").write_bytes(re.sub(rb"(?s)(xdebugpy..).", rb"\g<1>%c" % 99, program))
    Path("future").chmod(0o755)
    # It is not to leave bytecode under that tag.
    said = run(*RECORD, "./future", "-BS", "python_cases.py", "workers", env=os.environ | {"PYTHONHOME": "/usr"}).stderr
    assert " ".join(said.split()).count("is a build of Python 3.99 that stint cannot read") == 1
    found = stacks()
    assert sum(stack[0] == "_start" for stack in found) > 200 and not any("burn" in stack for stack in found)


@pytest.mark.plain
def test_stock_perf_reads_every_sample(perf):
    run(*RECORD, DEBIAN, "python_cases.py", "kinds")
    assert len(run(perf, "script", "-G", "-F", "tid").stdout.splitlines()) == len(stacks()) > 100


def profile_service(python, user):
    run("gcc", "-O1", "-fno-optimize-sibling-calls", "-shared", "-fPIC", "-o", "python_extension.so",
        *["-DFREE_THREADED"] * describe(python)[1], PROGRAMS / "python_extension.c")
    return run(*user, STINT, "profile", "-o", "perf.data", "--", python, "python_service.py", "0.6").stdout


def test_a_service_has_its_hot_function_and_its_wait_on_the_first_screen(python, means, user):
    screen = profile_service(python, user)
    assert re.search(r"Hottest functions.*\n(.+\n)?.*planted_hot_function +python_service.py", screen), screen
    assert "planted_wait" in screen, screen

    running = stacks("--view", "cpu")
    ground = [[name for name in stack if name != UNSURE][-4:] for stack in running if stack[-1] == "extension_grind"]
    assert ground.count(["extend", "extension_call", "called_back", "extension_grind"]) > 0.5 * len(ground)
    assert not any("_PyEval_EvalFrameDefault" in stack for stack in running if "compute" in stack)
    assert any("_PyEval_EvalFrameDefault" in stack for stack in stacks("--view", "cpu", "--interpreter-frames"))

    table = ["report", "-f", "-q", "--view", "wait", "--no-children", "-g", "none", "-t", ";", "-F", "period,on,waker"]
    rows = [[cell.strip() for cell in line.split(";")] for line in stint(*table).stdout.splitlines() if line]
    assert any(on == "the GIL" and re.search("python|Thread", waker) for _, on, waker in rows), rows
    if means == "bpf":
        causes = stint("export", "-f", "--format", "folded", "--view", "wait", "--wakers", "-o", "-").stdout
        assert re.search(r"planted_wait;.*answer_slowly", causes)


@pytest.mark.vm
def test_older_kernels_take_the_program_and_read_samples_and_waits():
    need(DEBIAN)
    code = "import time\ndef nap(): time.sleep(0.02)\ndef spin():\n for _ in range(20000): pass\n" \
           "for _ in range(40): nap(); spin()"
    said = stint("record", "-v", "-N", "-F", "199", "--call-graph", "auto", "--off-cpu=bpf", DEBIAN, "-Sc", code).stderr
    assert "read after its samples" not in said
    assert any(stack[-2:] == ["<module>", "spin"] for stack in stacks("--view", "cpu"))
    assert any("nap" in stack and UNSURE not in stack for stack in stacks("--view", "wait"))
