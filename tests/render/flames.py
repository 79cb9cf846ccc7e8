"""Recordings for the flame graphs, whose every sum is known."""

from pathlib import Path

from reading import saved
from synthetic import CALLCHAIN, IN_KERNEL, KERNEL_FRAMES, PLAIN, SECOND, USER_FRAMES, Recording

MS = SECOND // 1000
#: A stack from its root, its milliseconds, and its thread. One is sampled each second.
CALLS = [
    ("main parse leaf", 300, "app"), ("main parse plan leaf", 200, "app"), ("main parse plan", 100, "app"),
    ("main plan leaf", 170, "helper"), ("main plan", 50, "helper"),
    ("main recurse recurse recurse leaf", 140, "helper"), ("main rare", 40, "helper"),
]
#: Each name as it is recorded, and as it is shown.
ODD_NAMES = {
    b"</script>": "</script>", b"a;b": "a;b", b"two\nlines": "two\\x0alines", b"\x1b[31mred": "\\x1b[31mred",
    b"half\xc3": "half\\xc3", b"<img src=x>&\"'": "<img src=x>&\"'", "größe 火".encode(): "größe 火", b"<!--": "<!--",
}


def recording_of(calls=CALLS, name="perf.data", user_root=False, **options):
    """The functions are the kernel's, which need no file. They may stand on one frame of user code."""
    recording = Recording(PLAIN | CALLCHAIN, **options)
    recording.features[21] = recording.words(SECOND, len(calls) * SECOND)
    recording.mmap("/nowhere/app", 0x1000, 0x1000)
    addresses, tids = {}, {}
    for second, (stack, milliseconds, thread) in enumerate(calls, 1):
        if thread not in tids:
            tids[thread] = 100 + len(tids)
            recording.comm(thread, tid=tids[thread])
        chain = []
        for function in reversed(stack.split() if isinstance(stack, str) else stack):
            if function not in addresses:
                addresses[function] = 0xFFFFFFFFC0000000 + 0x1000 * len(addresses)
                recording.function(function, addresses[function])
            chain.append(addresses[function] + 0x10)
        frames = [KERNEL_FRAMES, *chain, *([USER_FRAMES, 0x1100] if user_root else [])]
        recording.sample(chain[0], second * SECOND, 100, tids[thread], milliseconds * MS, chain=frames, mode=IN_KERNEL)
    return Path(saved(recording, name))


def odd_recording():
    """Each odd name is a thread, and a function under main."""
    return recording_of([(["main", name], 10, name) for name in ODD_NAMES], "odd.data")
