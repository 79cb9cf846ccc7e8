"""Go, node and Java for real. Their stacks are known from their source."""

import platform
import re
import shutil
from collections import Counter
from pathlib import Path

import pytest

from binary.test_go import go_build
from harness import need, run, stint
from unwind.support import CLOCK, HOT_SCRIPT, TRUNCATED, assert_callers, stacks

GO_ROOT = ["main.mid", "main.main", "runtime.main", "runtime.goexit"]
JAVA = """
class Hot {
    static int spin(int n) { int x = 0; for (int i = 0; i < n; i++) x = x * 31 + i; return x; }
    static int mid(int n) { return spin(n) + 1; }
    public static void main(String[] words) { for (int i = 0; i < 1500; i++) mid(100000); }
}
"""


@pytest.fixture(scope="session", params=["", "-s -w"])
def go_program(request, session_folder, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("go"))
        return shutil.copy(go_build("program", f"-ldflags={request.param}"), session_folder / f"go{request.param}")


def go_stacks(graph, *command):
    stint("record", *CLOCK, "--call-graph", graph, *command)
    return [[name.removesuffix(".abi0") for name in stack] for stack in stacks()]


@pytest.mark.parametrize("graph", ["auto", "dwarf"])
def test_go_has_the_caller_of_a_leaf_without_a_frame(go_program, graph):
    assert_callers(GO_ROOT, go_stacks(graph, go_program), [["main.leaf"]])


@pytest.mark.skipif(platform.machine() != "x86_64", reason="elsewhere such a stack is marked as cut")
def test_go_is_followed_from_the_system_stack_back_to_the_goroutine(go_program):
    found = [stack for stack in go_stacks("auto", go_program, "walk") if "runtime.callers.func1" in stack]
    right = [stack for stack in found if stack[-5:] == ["main.walker", *GO_ROOT] and "runtime.systemstack" in stack]
    assert len(found) > 10 and len(right) >= 0.95 * len(found)
    assert all(stack[-1] == TRUNCATED for stack in found if stack not in right)


def test_a_copy_of_gos_system_stack_alone_is_marked_where_it_ends(go_program):
    found = [stack for stack in go_stacks("dwarf", go_program, "walk") if "runtime.callers.func1" in stack]
    marked = [stack for stack in found if stack[-2:] == ["runtime.systemstack", TRUNCATED]]
    assert len(found) > 10 and all(stack[-1] == "runtime.goexit" for stack in found if stack not in marked)
    assert "a runtime with a stack of its own" in stint("script").stderr or not marked


def record_runtime(*command, graph="auto"):
    """Removes the lists of names afterwards, which leaves those that the recorder kept. Gives what it said."""
    result = stint("record", *CLOCK, "--call-graph", graph, "sh", "-c", 'echo $$ && exec "$@"', "-", *command)
    pid = result.stdout.split()[0]
    for path in (f"/tmp/perf-{pid}.map", f"jit-{pid}.dump"):
        Path(path).unlink(missing_ok=True)
    return result.stderr


@pytest.mark.parametrize("flag", ["--perf-basic-prof", "--perf-prof"])
def test_node_is_named_and_unwound_to_its_root(flag):
    record_runtime(need("node"), flag, "-e", HOT_SCRIPT)
    hot = [stack for stack in stacks() if "hotLoop" in stack[0]]
    assert len(hot) > 20 and sum(stack[-1] == "_start" for stack in hot) >= 0.95 * len(hot)


@pytest.fixture(scope="session")
def java(session_folder):
    (session_folder / "Hot.java").write_text(JAVA)
    run(need("javac"), "-J-XX:TieredStopAtLevel=1", session_folder / "Hot.java")
    return [need("java"), "-cp", session_folder, "-XX:CompileCommand=dontinline,Hot::*", "-Xbatch"]


def test_a_jvm_that_is_not_read_is_named_and_unwound_with_the_flags_that_stint_asks_for(java):
    record_runtime(*java, "Hot", graph="dwarf")
    assert "For Java, record with --call-graph auto" in stint("report").stderr
    flags = re.search(r"Run java with (.*?)\.", stint("script").stderr)[1].split()
    record_runtime(*java, *flags, "Hot", graph="dwarf")
    hot = [stack for stack in stacks() if stack[0] == "int Hot.spin(int)"]
    right = [stack for stack in hot if stack[1] in ("int Hot.mid(int)", "Interpreter") and stack[-1] == "libc"]
    assert len(hot) > 20 and len(right) >= 0.95 * len(hot), Counter(map(tuple, hot))
