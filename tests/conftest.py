import shutil
import signal
import tempfile
from pathlib import Path

import pytest

from harness import PROGRAMS, need, run


def pytest_configure():
    """A background job and nohup ignore these, which the programs that the tests interrupt would inherit."""
    for number in signal.SIGINT, signal.SIGQUIT, signal.SIGHUP:
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    """Tests that watch or change the whole system never run outside the test VM."""
    if not Path("/.stint-vm").exists():
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("vm")])
        items[:] = [item for item in items if not item.get_closest_marker("vm")]


def pytest_unconfigure(config):
    """End on the line of counts that scripts/test and CI add up."""
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    if reporter and not hasattr(config, "workerinput"):
        passed, failed, skipped = (
            sum(len(reporter.stats.get(outcome, ())) for outcome in outcomes)
            for outcomes in (("passed", "xpassed"), ("failed", "error"), ("skipped", "xfailed"))
        )
        reporter.write_line(f"{passed} passed, {failed} failed, {skipped} skipped")


def open_folder():
    """Yield a folder that a plain user can use too, which pytest's own are not."""
    folder = Path(tempfile.mkdtemp(prefix="stint-test-"))
    folder.chmod(0o777)
    yield folder
    shutil.rmtree(folder, ignore_errors=True)


session_folder = pytest.fixture(scope="session", name="session_folder")(open_folder)
folder = pytest.fixture(name="folder")(open_folder)


@pytest.fixture(autouse=True)
def isolated(folder, monkeypatch):
    """Each test has its own working folder and home, and reaches no symbol server."""
    monkeypatch.chdir(folder)
    monkeypatch.setenv("HOME", str(folder))
    for name in ("DEBUGINFOD_URLS", "XDG_CACHE_HOME", "PERF_BUILDID_DIR", "PERF_CONFIG", "NO_COLOR", "PAGER",
                 "PERF_PAGER"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(scope="session")
def known(session_folder):
    """A program whose shares are known: `known spin` spends 25% in first() and 75% in second()."""
    program = session_folder / "known"
    run("gcc", "-O1", "-fno-omit-frame-pointer", "-fno-inline", "-pthread", "-o", program, PROGRAMS / "known.c")
    return program


@pytest.fixture(params=["perf", "perf7"])
def perf(request):
    """Each stock perf in turn: 6.1 and 7.2."""
    return need(request.param)
