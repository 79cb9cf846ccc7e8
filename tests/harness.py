"""What the command tests share: where things are, and how to run them."""

import atexit
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest


def open_to_all(program):
    """Return the program, or a copy if a plain user could not run it where it is, as under /root."""
    if not program.exists() or all(path.stat().st_mode & 0o001 for path in (program, *program.parents)):
        return program
    folder = Path(tempfile.mkdtemp(prefix="stint-program-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    copy = Path(shutil.copy(program, folder))
    for path in (folder, copy):
        path.chmod(0o755)
    return copy


def trusted(recordings):
    """Return the folder, or a copy if its owner is neither this user nor root, so that it is read without -f."""
    if not recordings.exists() or recordings.stat().st_uid in (0, os.geteuid()):
        return recordings
    folder = Path(tempfile.mkdtemp(prefix="stint-recordings-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    folder.chmod(0o755)
    return Path(shutil.copytree(recordings, folder / recordings.name))


ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("STINT_BUILD", ROOT / "build")).resolve()
STINT = open_to_all(BUILD / "stint")
PROGRAMS = ROOT / "tests" / "programs"
#: Third-party recordings, which are not ours to ship.
PUBLIC = trusted(ROOT.parent / "shared" / "recordings" / "public")
CASES = trusted(ROOT / "tests" / "recordings")
AS_NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]


def run(*argv, status=0, text=True, timeout=120, **options):
    """Run a program and return its result. It must end with `status`, unless that is None."""
    if text:
        options.setdefault("errors", "backslashreplace")
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    result = subprocess.run(
        [str(word) for word in argv], capture_output=True, text=text, timeout=timeout, **options
    )
    errors = result.stderr if text else result.stderr.decode(errors="replace")
    assert "Sanitizer" not in errors and "runtime error:" not in errors, errors
    assert status is None or result.returncode == status, f"{argv} ended with {result.returncode}:\n{errors}"
    return result


def stint(*arguments, **options):
    return run(STINT, *arguments, **options)


def refusal(*arguments, **options):
    """Run stint, which must fail without crashing, and return what it said."""
    result = stint(*arguments, status=None, **options)
    assert result.returncode in (1, 2), result
    return result.stderr


def need(program):
    """Skip the test unless a program is installed."""
    if not shutil.which(program):
        pytest.skip(f"{program} is not installed")
    return program


def need_root():
    if os.geteuid() != 0:
        pytest.skip("needs root")
