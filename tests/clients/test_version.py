"""What clients ask before they rely on a perf."""

import re

import pytest

from harness import BUILD, refusal, run, stint

ROW = re.compile(r"^ *(\S+): \[ (on |OFF) \]  # HAVE_\w+", re.M)


def features(text):
    return {name: state == "on " for name, state in ROW.findall(text)}


def test_the_third_word_is_perfs_major_and_minor_and_the_rest_names_stint(as_perf):
    ours = stint("--version").stdout.split()
    assert ours[:2] == ["stint", "version"]
    for line in ("--version", "-v", "version"):
        assert as_perf(line).stdout == f"perf version 7.2 (stint {ours[2]})\n"
    options = as_perf("version --build-options").stdout
    assert options == as_perf("-vv").stdout == as_perf("--version --build-options").stdout
    assert options.startswith(as_perf("version").stdout) and len(features(options)) == options.count("\n") - 1


@pytest.mark.plain
def test_every_feature_of_perf_is_answered_in_its_layout(as_perf, perf):
    theirs, ours = run(perf, "version", "--build-options").stdout, as_perf("version --build-options").stdout
    assert {"zstd", "aio"} <= set(features(theirs)) <= set(features(ours))
    assert re.search(r"\n +zstd: .*\n", theirs)[0] in ours


def test_the_answers_are_true(as_perf):
    on = features(as_perf("version --build-options").stdout)
    as_perf("record -z -e cpu-clock --call-graph dwarf true")
    assert on["zstd"] and on["dwarf"] and on["dwarf-unwind"]
    assert not on["aio"] and "changes nothing" in as_perf("record --aio -e cpu-clock true").stderr
    assert not on["libpython"] and not on["libperl"] and "not Python" in refusal("script", "-s", "a.pl")
    assert not on["babeltrace2-ctf-writer"] and "not supported" in refusal("data", "convert", "--to-ctf", "out")
    assert on["bpf_skeletons"] == ("WITHOUT_BPF" not in (BUILD / "src/kernel/bpf/wait_probe_config.h").read_text())


def test_check_feature_succeeds_only_if_all_are_on(as_perf):
    assert features(as_perf("check feature ZSTD,HAVE_LIBTRACEEVENT").stdout) == {"zstd": True, "libtraceevent": True}
    assert features(as_perf("check feature libperl,zstd", status=1).stdout) == {"libperl": False, "zstd": True}
    assert "no feature 'libfoo'" in as_perf("check feature zstd,libfoo", status=1).stderr
    for line, status in [("check -q feature zstd", 0), ("check feature -q libperl", 1), ("check feature libfoo -q", 1)]:
        result = as_perf(line, status=status)
        assert result.stdout + result.stderr == ""
    assert "--build-options" in as_perf("check feature", status=2).stderr


def test_perfs_own_completion_gets_its_lists(as_perf):
    assert {"record", "report"} <= set(as_perf("--list-cmds").stdout.split())
    assert "--no-pager" in as_perf("--list-opts").stdout.split()
    assert "--call-graph" in as_perf("record --list-opts").stdout.split()
    assert "report" in as_perf("kvm --list-cmds").stdout.split()
    assert "cpu-clock" in as_perf("list --raw-dump").stdout.split()
