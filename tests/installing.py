"""Installs the build that is under test, without compiling, and builds programs against what was installed."""

import os
from types import SimpleNamespace

from harness import BUILD, run


def install(folder):
    run("meson", "install", "-C", BUILD, "--no-rebuild", "--destdir", folder)
    return installed_in(folder)


def installed_in(folder):
    """Return the flags that pkg-config gives, split into those for compiling and for linking."""
    [description] = folder.rglob("libstint.pc")
    # No other package is within reach, so none can be needed.
    only = {"PATH": os.environ["PATH"], "PKG_CONFIG_LIBDIR": description.parent, "PKG_CONFIG_SYSROOT_DIR": folder}
    cflags, libs = (run("pkg-config", part, "libstint", env=only).stdout.split() for part in ("--cflags", "--libs"))
    libraries = description.parent.parent
    return SimpleNamespace(cflags=cflags, libs=[*libs, f"-Wl,-rpath,{libraries}"], library=libraries / "libstint.so")


def build_against(installed, source, program, *options):
    run("gcc", "-O1", "-Wall", "-Werror", *options, *installed.cflags, source, "-o", program, *installed.libs)
    return program
