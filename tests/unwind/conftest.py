import functools
import hashlib

import pytest

from harness import AS_NOBODY, PROGRAMS, need, need_root, run


@pytest.fixture(scope="session")
def build(session_folder):
    """Builds a test program with a compiler and flags, once."""
    @functools.cache
    def built(command="gcc", name="stacks"):
        compiler, *flags = command.split()
        for flag in flags:
            if flag.startswith("-fuse-ld="):
                need(flag.replace("-fuse-ld=", "ld."))
        program = session_folder / f"{name}-{hashlib.sha1(command.encode()).hexdigest()[:8]}"
        run(need(compiler), "-O2", "-fomit-frame-pointer", "-fno-builtin-strlen", "-fno-optimize-sibling-calls",
            "-fPIC", "-pthread", "-o", program, PROGRAMS / f"{name}.c", *flags)
        return program
    return built


@pytest.fixture(params=["as it is", "nobody"])
def user(request):
    """The start of a command line that runs as each user in turn."""
    if request.param != "nobody":
        return []
    need_root()
    return AS_NOBODY
