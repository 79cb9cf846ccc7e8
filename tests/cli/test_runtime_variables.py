"""`stint profile` has node and .NET name their code, and leaves no trace of that."""

import json
import os
import shutil
from collections import Counter
from pathlib import Path

import pytest

from harness import AS_NOBODY, ROOT, STINT, need, need_root, run, stint
from unwind.support import TRUNCATED, stacks

WORKLOADS = ROOT / "bench" / "workloads"
SHOW = ["sh", "-c", "env >shown"]
#: It leaves its pid, and works in another folder.
LAUNCH = ["sh", "-c", 'echo $$ >pid && mkdir inner && cd inner && exec "$@"', "-"]
#: It runs until the recording has its program and the stamp of its code, whose magic its command line must not hold.
UNTIL_SEEN = """const data = process.env.HOME + "/perf.data";
    const has = words => fs.existsSync(data) && fs.readFileSync(data).includes(words);
    while (process.uptime() < 100 && !(has(process.execPath + "\\0") && has("stin" + "tjs1")));"""


def shown():
    return {line for line in Path("shown").read_text().splitlines() if line.startswith(("NODE_", "DOTNET_", "COMPlus"))}


def litter():
    return [*Path("inner").iterdir(), *Path("/tmp").glob(f"*-{Path('pid').read_text().strip()}.[md][au][pm]*")]


@pytest.fixture(autouse=True)
def plain_environment(monkeypatch):
    for name in [name for name in os.environ if name.startswith(("NODE_", "DOTNET_", "COMPlus"))]:
        monkeypatch.delenv(name)


def assert_both_paths_whole(is_named):
    """IS_NAMED says whether a frame is of a function."""
    found = stacks("--view", "cpu")
    for path in "AB":
        own = [stack for stack in found if any(is_named(frame, f"leaf{path}") for frame in stack)]
        whole = [stack for stack in own if TRUNCATED not in stack and any(is_named(frame, "main") for frame in stack)]
        assert len(own) > 3 and len(whole) >= 0.9 * len(own), Counter(map(tuple, own))


@pytest.mark.parametrize("prefix", [[], AS_NOBODY], ids=["as it is", "nobody"])
def test_node_is_named_with_one_line_and_no_litter(prefix):
    if prefix:
        need_root()
    script = Path(shutil.copy(WORKLOADS / "two_paths.cjs", ".")).resolve()
    said = run(*prefix, STINT, "profile", "--", *LAUNCH, need("node"), script, "300").stderr
    assert len([line for line in said.splitlines() if "NODE_OPTIONS" in line]) == 1 and "DOTNET" not in said
    assert not litter()
    assert_both_paths_whole(lambda frame, name: f"{name} {script}" in frame)


def test_dotnet_is_named_and_whole_through_its_framework(monkeypatch):
    dotnet = Path(shutil.which(need("dotnet"))).resolve()
    monkeypatch.setenv("DOTNET_CLI_TELEMETRY_OPTOUT", "1")
    monkeypatch.setenv("DOTNET_SYSTEM_GLOBALIZATION_INVARIANT", "1")
    program = run(WORKLOADS / "build-dotnet", dotnet, Path().resolve()).stdout.strip()
    said = stint("profile", "--", *LAUNCH, dotnet, "exec", program, "300").stderr
    assert "DOTNET_PerfMap" in said and not litter()
    assert_both_paths_whole(lambda frame, name: f"::{name}(".lower() in frame.lower())


@pytest.mark.parametrize("flags, stays", [([], False), (["--log"], True)])
def test_the_log_of_a_newer_node_goes_unless_the_user_asked_for_it(flags, stays):
    """The script writes one as they do."""
    script = f"""fs.writeFileSync(`isolate-0x1f-${{process.pid}}-v8.log`, "");
        fs.writeFileSync("isolate-0x1f-1-v8.log", "");
        {UNTIL_SEEN}"""
    stint("profile", "--", *LAUNCH, need("node"), *flags, "-e", " ".join(script.split()))
    left = {path.name for path in litter()}
    assert "isolate-0x1f-1-v8.log" in left and (len(left) > 1) == stays


@pytest.mark.parametrize("how", ["variable", "flag"])
def test_a_map_that_the_user_asked_for_stays(monkeypatch, how):
    flag = "--perf-basic-prof-only-functions"
    monkeypatch.setenv("NODE_OPTIONS", flag if how == "variable" else "")
    said = stint("profile", "--", *LAUNCH, need("node"), *[flag] * (how == "flag"), "-e", "1").stderr
    assert [path.unlink() for path in litter()] and "NODE_OPTIONS" not in said


@pytest.mark.parametrize("kept", ["", "$NODE_OPTIONS "])
def test_a_map_that_a_script_asked_for_stays(kept):
    options = kept + "--perf-basic-prof-only-functions"
    Path("start").write_text(f'echo $$ >pid; mkdir inner; NODE_OPTIONS="{options}" exec node -e "$1"')
    need("node")
    said = stint("profile", "--", "sh", "start", UNTIL_SEEN).stderr
    assert [path.unlink() for path in litter()] and "NODE_OPTIONS" not in said


def test_a_profilers_log_stays_though_the_arguments_do_not_show_it():
    """As after `process.title = ...`. The log has its name only once it has its head."""
    script = """fs.writeFileSync("draft", "v8-version,14\\nshared-library,node\\n");
        fs.renameSync("draft", `isolate-0x1f-${process.pid}-v8.log`)"""
    stint("profile", "--", *LAUNCH, need("node"), "-e", script)
    assert [path.name[:12] for path in litter()] == ["isolate-0x1f"]


def test_dotnet_is_left_to_a_command_that_sets_its_variable():
    stint("profile", "--", "env", "DOTNET_PerfMapEnabled=3", *SHOW)
    assert {line for line in shown() if line.startswith("DOTNET")} == {"DOTNET_PerfMapEnabled=3"}


def test_the_map_stays_if_no_copy_can_be_kept(monkeypatch):
    monkeypatch.setenv("PERF_BUILDID_DIR", "/dev/null/cache")
    stint("profile", "--", *LAUNCH, need("node"), "-e", "1")
    assert [path.unlink() for path in litter()]


def test_what_the_user_had_set_is_kept(monkeypatch):
    monkeypatch.setenv("NODE_OPTIONS", "--max-old-space-size=99")
    monkeypatch.setenv("COMPlus_PerfMapEnabled", "0")
    result = stint("profile", "--json", "--", *SHOW)
    [options] = shown() - {"COMPlus_PerfMapEnabled=0"}
    assert options.startswith("NODE_OPTIONS=--perf-basic-prof") and options.endswith(" --max-old-space-size=99")
    assert json.loads(result.stdout) and "NODE_OPTIONS" not in result.stderr


@pytest.mark.parametrize("command", ["profile --no-runtime-env", "record --off-cpu --call-graph auto", "stat"])
def test_nothing_else_changes_the_environment(command):
    stint(*command.split(), "--", *SHOW)
    assert not shown()
