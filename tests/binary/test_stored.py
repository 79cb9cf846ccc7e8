"""The symbols that simpleperf and hiperf store in their recordings."""

import pytest

from harness import stint
from reading import public, saved, words
from synthetic import STORED_FORMS, stored_example, with_stored_symbols

UNKNOWN = "[unknown]"


def names(recording):
    return [line[1] for line in words("script", "-F", "ip,sym", "-i", saved(recording))]


@pytest.mark.parametrize("form", STORED_FORMS)
def test_a_library_is_named_at_both_ends_of_each_function(form):
    assert names(stored_example(form)) == [UNKNOWN, "f", "f", UNKNOWN, "g"]


@pytest.mark.parametrize("form", STORED_FORMS)
def test_a_cut_list_gives_the_right_names_or_none(form):
    recording = stored_example(form)
    feature = max(recording.features)
    whole = recording.features[feature]
    for cut in range(1, len(whole), 7):
        recording.features[feature] = whole[:cut]
        assert names(recording) == [UNKNOWN] * 5


def test_the_first_simpleperf_counts_from_the_start_of_the_mapping():
    recording = with_stored_symbols("simpleperf", "/nowhere/a.so", 2, 0x9000, None, [(0x9100, 16, "f")])
    recording.mmap("/nowhere/a.so", 0x70000, 0x1000, 0x4000)
    recording.sample(0x70100, 1)
    assert names(recording) == ["f"]


@pytest.mark.parametrize("kind, start, protection", [(2, 0x70100, 0x4005), (3, 0x4100, 3)], ids=["compiled", "dex"])
def test_java_is_named_by_its_address_or_its_place_in_the_file(kind, start, protection):
    recording = with_stored_symbols("simpleperf-messages", "/nowhere/java", kind, 0, 0, [(start, 16, "App.run")])
    recording.mmap("/nowhere/java", 0x70000, 0x1000, 0x4000, protection=protection)
    recording.sample(0x70100, 1)
    assert names(recording) == ["App.run"]


def test_a_thumb_function_starts_at_its_even_address():
    recording = with_stored_symbols("hiperf", "/nowhere/a.so", 2, 0, 0, [(0x101, 16, "f")])
    recording.features[6] = recording.string("aarch64")
    recording.mmap("/nowhere/a.so", 0x70000, 0x1000)
    recording.sample(0x70100, 1)
    recording.sample(0x70110, 2)
    assert names(recording) == ["f", UNKNOWN]


@pytest.mark.parametrize(
    "name, function",
    [
        ("hiperf/fp.uncompress.data", "uv__io_poll"),
        ("hiperf/fp.uncompress.data", "gic_handle_irq"),
        ("simpleperf/perf_with_tracepoint_event.data", "perf_event_exec"),
        ("simpleperf/perf_with_add_counter.data", "_dl_catch_exception"),
        ("simpleperf/perf_with_trace_offcpu_v2.data", "android.view.ViewGroup.dispatchGetDisplayList"),
    ],
)
def test_real_recordings_have_the_names_that_they_store(name, function):
    assert f" {function}\n" in stint("script", "-F", "ip,sym", "-i", public(name)).stdout
