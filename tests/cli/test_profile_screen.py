"""The screen of `stint profile` names a planted cause, in programs of several threads and in servers."""

import subprocess
from contextlib import contextmanager

import pytest

from harness import AS_NOBODY, PROGRAMS, STINT, need_root, run, stint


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


def test_a_shell_can_profile_itself_without_the_profiler():
    run("sh", "-c", '"$0" profile -p $$ --duration 0.1; true', STINT)
    assert set(stint("script", "--view", "wall", "-F", "comm", "-G").stdout.split()) == {"sh"}
