"""`config` lists, gets and sets, and keeps the rest of the user's file."""

import os
from pathlib import Path

import pytest

from harness import AS_NOBODY, STINT, need_root, refusal, run, stint
from processes import with_mount

FILE = Path(".perfconfig")


@pytest.fixture(autouse=True)
def without_the_machines_settings(folder, monkeypatch):
    monkeypatch.setenv("PERF_CONFIG", str(folder / FILE))


def config(*arguments, **options):
    return stint("config", *arguments, **options).stdout


def test_it_lists_and_gets_the_last_value_of_each():
    assert config() == config("a.b") == ""
    FILE.write_bytes(b"\xef\xbb\xbf\r\n [ TUI ] \r\nReport = on\r\n\r\ntop\r\n[tui]\r\n report=off # why\r\n")
    assert config() == config("-l") == config("--list", "--user") == "tui.top=true\ntui.report=off\n"
    assert config("TUI.Report", "no.such", "tui.top") == "tui.report=off\ntui.top=true\n"


@pytest.mark.parametrize("before, after", [
    ("", "[tui]\n\ttop = off\n"),
    ("# mine", "# mine\n[tui]\n\ttop = off\n"),
    ("[a]\nb = c\n", "[a]\nb = c\n[tui]\n\ttop = off\n"),
    ("[tui] # mine\n\n# next\n[a]\n", "[tui] # mine\n\ttop = off\n\n# next\n[a]\n"),
    ("[tui]\nreport = \"o\\\nn\" ; why", "[tui]\nreport = \"o\\\nn\" ; why\n\ttop = off\n"),
    ("[tui] [a]\n", "[tui] [a]\n[tui]\n\ttop = off\n"),
    ("; mine\n[TUI]\n  Top=\"on\"   # why\n", "; mine\n[TUI]\n  Top=off   # why\n"),
    ("[tui]\ntop # why\n", "[tui]\ntop = off # why\n"),
    ("[tui]\ntop = 1\ntop = 2\n", "[tui]\ntop = 1\ntop = off\n"),
    ("tui.top = on\n", "tui.top = off\n"),
    ("\ufeff[tui]\r\nreport = on\r\n", "\ufeff[tui]\r\nreport = on\r\n\ttop = off\r\n"),
    ("[a]\rb = c\r", "[a]\rb = c\r[tui]\r\ttop = off\r"),
])
def test_setting_changes_nothing_else(before, after):
    FILE.write_bytes(before.encode())
    result = stint("config", "tui.top=off")
    assert result.stdout + result.stderr == "" and FILE.read_bytes().decode() == after


@pytest.mark.plain
def test_perf_reads_what_stint_sets_and_the_other_way_round(perf):
    settings = ["report.sort_order=comm,dso", "a.b=red,  default", 'a.c=x#y;"z"\\', "a.d=k=v", "x.Sub.y=1"]
    config(*settings)
    assert run(perf, "config", "-l").stdout.splitlines() == config().splitlines() == settings
    FILE.unlink()
    run(perf, "config", *settings[:1], "tui.top=off")
    assert config() == run(perf, "config").stdout == "report.sort_order=comm,dso\ntui.top=off\n"


def test_a_setting_that_stint_passes_over_is_said_to_be_perfs():
    said = stint("config", "report.children=false", "ui.show-headers=no", "call-graph.record=x").stderr
    assert said == "".join(f"stint: {name} is set, but only perf uses it\n"
                           for name in ("ui.show-headers", "call-graph.record"))


@pytest.mark.parametrize("text, words, said", [
    ("", ["a.b=c", "nodot=1"], "'nodot' is not the name of a setting"),
    ("", ["a.=1"], "Write SECTION.KEY"),
    ("", ["a].b=1"], "Write SECTION.KEY"),
    ("", ["a.b=c", "a.d="], "a.d is given no value"),
    ("", ["a.b=c", "a.d=x\ry"], "would not read back"),
    ("[a]\nx = y\\", ["a.b=c"], "would not read back"),
    ("[a]\nx: y\n", ["a.b=c"], ".perfconfig:2: a = must follow"),
    ("", ["-l", "a.b=c"], "--list does not take"),
    ("", ["--user", "--system"], "choose one"),
])
def test_after_a_mistake_nothing_is_written(text, words, said):
    FILE.write_text(text)
    assert said in refusal("config", *words)
    assert FILE.read_text() == text and os.listdir() == [FILE.name]


def test_a_write_that_fails_leaves_the_old_file():
    FILE.write_text("# mine\n")
    command = 'trap "" XFSZ; ulimit -f 1; exec "$@"'
    assert "too large" in run("sh", "-c", command, "-", STINT, "config", "a.b=" + "c" * 5000, status=1).stderr
    assert FILE.read_text() == "# mine\n" and os.listdir() == [FILE.name]
    assert "not a file" in refusal("config", "a.b=c", env=os.environ | {"PERF_CONFIG": "/dev/null"})


def test_a_link_an_owner_and_permissions_are_kept():
    need_root()
    real = Path("dotfile")
    real.touch(0o440)
    os.chown(real, 65534, 65534)
    FILE.symlink_to(real)
    assert "cannot write" in run(*AS_NOBODY, STINT, "config", "tui.top=off", status=1).stderr
    config("tui.top=off")
    assert FILE.is_symlink() and "top = off" in real.read_text()
    assert (real.stat().st_uid, real.stat().st_mode & 0o777) == (65534, 0o440)


def test_user_and_system_choose_the_file(monkeypatch):
    monkeypatch.delenv("PERF_CONFIG")
    os.mkdir("etc")
    apart = [*with_mount("--bind", "etc", "/etc"), STINT, "config"]
    run(*apart, "--system", "a.b=system", "a.c=system")
    run(*apart, "a.b=user")
    assert "system" in Path("etc/perfconfig").read_text() and "system" not in FILE.read_text()
    assert run(*apart).stdout == "a.c=system\na.b=user\n"
    assert run(*apart, "--user", "-l").stdout == "a.b=user\n"
    assert run(*apart, "--system", "a.b").stdout == "a.b=system\n"
