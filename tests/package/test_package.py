"""The .deb, made from the build that is under test, and the perf link. scripts/check-install tries them for real."""

import os
import re

import pytest

from harness import AS_NOBODY, BUILD, ROOT, need, run
from installing import build_against, installed_in

pytestmark = pytest.mark.plain


def test_the_deb_has_a_working_command_and_library_with_their_needs_and_notices(folder, known):
    need("dpkg-shlibdeps")
    package = run(ROOT / "packaging" / "make-deb", BUILD, folder).stdout.strip()
    run("dpkg-deb", "--raw-extract", package, "tree")
    tree = folder / "tree"
    run("md5sum", "--check", "--quiet", "DEBIAN/md5sums", cwd=tree)
    assert {line.split()[1] for line in run("dpkg-deb", "--contents", package).stdout.splitlines()} == {"root/root"}
    assert sorted(path.name for path in (tree / "usr").iterdir()) == ["bin", "include", "lib", "share"]
    assert [path.name for path in (tree / "usr/bin").iterdir()] == ["stint"]
    for path in ("man/man1/stint.1.gz", "man/man1/stint-record.1.gz", "bash-completion/completions/stint",
                 "zsh/vendor-completions/_stint"):
        assert (tree / "usr/share" / path).is_file()

    def names(field):
        return {re.match("[a-z]+", entry)[0] for entry in run("dpkg-deb", "--field", package, field).stdout.split(", ")}
    assert names("Depends") >= {"libc", "liblzma", "libtraceevent", "libzstd", "zlib"}
    assert names("Built-Using") >= {"json", "libdeflate", "libiberty"}
    assert names("Recommends") - {"libzydis"} == {"binutils", "libdebuginfod", "libdw", "libncursesw", "libpfm"}
    assert not names("Recommends") & names("Depends")

    notices = " ".join(word for word in (tree / "usr/share/doc/stint/copyright").read_text().split() if word != ".")
    assert " ".join((ROOT / "LICENSE").read_text().split("\n\n", 2)[2].split()) in notices
    assert "json-c" in notices and "libdeflate" in notices
    assert all(words in notices for words in ("libiberty", "Library General Public", "Yann Collet", "in binary form"))

    user = AS_NOBODY if os.geteuid() == 0 else []
    assert "second" in run(*user, tree / "usr/bin/stint", "profile", "-o", "x.data", "--", known, "spin").stdout
    reader = build_against(installed_in(tree), ROOT / "examples" / "read_stacks.c", folder / "read_stacks")
    assert "main;second" in run(reader, "x.data").stdout


def link_perf(folder, status=0):
    (folder / "bin").mkdir(exist_ok=True)
    return run(ROOT / "packaging" / "link-perf", "/bin", env={**os.environ, "DESTDIR": str(folder)}, status=status)


def test_the_perf_link_can_be_made_again(folder):
    link_perf(folder)
    link_perf(folder)
    assert os.readlink("bin/perf") == "stint"


@pytest.mark.parametrize("make", [
    lambda path: path.write_text("the real one"), lambda path: path.symlink_to("perf_6.1"), lambda path: path.mkdir(),
], ids=["file", "link", "folder"])
def test_the_perf_link_never_takes_the_place_of_another(folder, make):
    (folder / "bin").mkdir()
    make(folder / "bin/perf")
    before = os.lstat("bin/perf")
    assert "is left as it is" in link_perf(folder, 1).stderr
    assert os.lstat("bin/perf")[:7] == before[:7]
