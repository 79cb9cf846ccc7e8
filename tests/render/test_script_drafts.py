"""script makes text while the kernel's symbols load, and fills their names in afterwards."""

import random

import pytest

from harness import stint
from reading import saved
from synthetic import CALLCHAIN, IN_KERNEL, IN_USER, KERNEL_FRAMES, PLAIN, USER_FRAMES, Recording, padded

pytestmark = pytest.mark.parallel

KERNEL, FUNCTION_BYTES, UNMAPPED, UNKNOWN_MARKER = 0xFFFFFFFF81000000, 0x40, 0x1000, 2**64 - 7
#: So many that a worker has made much text before they are read.
FUNCTIONS = 200_000


@pytest.fixture(scope="module")
def kallsyms(session_folder):
    path = session_folder / "long-kallsyms"
    lines = (f"{KERNEL + number * FUNCTION_BYTES:x} T kernel_{number}\n" for number in range(FUNCTIONS))
    path.write_text(f"{KERNEL:x} T _text\n" + "".join(lines))
    return path


def frame(address):
    if address < KERNEL:
        return f"{address:x} [unknown] ([unknown])"
    number, offset = divmod(address - KERNEL, FUNCTION_BYTES)
    return f"{address:x} {f'kernel_{number}+0x{offset:x}' if number < FUNCTIONS else '[unknown]'} ([kernel.kallsyms])"


def made_up():
    """A recording, and for each sample its frames and whether its chain is broken after them. Some have no name."""
    rng, recording, samples = random.Random(1), Recording(PLAIN | CALLCHAIN), []
    size = 2 * FUNCTIONS * FUNCTION_BYTES
    body = recording.pack("iiQQQ", -1, 0, KERNEL, 2 * size, KERNEL) + padded("[kernel.kallsyms]_text")
    recording.sideband(1, body, -1, 0, 0, IN_KERNEL)
    for time in range(1, 4000):
        starts = rng.choices([KERNEL, KERNEL + size], [3, 1], k=rng.randrange(4))
        kernel = [start + rng.randrange(size // 2) for start in starts]
        user = [UNMAPPED + rng.randrange(256) for _ in range(rng.randrange(not kernel, 3))]
        is_broken, frames = time % 7 == 0, kernel + user
        chain = [KERNEL_FRAMES] * bool(kernel) + kernel + [USER_FRAMES] * bool(user) + user
        recording.sample(
            frames[0], time, chain=chain + [UNKNOWN_MARKER] * is_broken, mode=IN_KERNEL if kernel else IN_USER
        )
        samples.append((frames, is_broken))
        if time % 500 == 0:
            recording.round()
    return saved(recording), samples


@pytest.mark.parametrize("flags, most", [("--no-inline", 9), ("--inline", 9), ("--max-stack 2", 2), ("-G", 1)])
def test_the_kernels_frames_are_named_in_their_places(kallsyms, flags, most):
    path, samples = made_up()
    arguments = ["script", "-i", path, "--kallsyms", kallsyms, "-F", "ip,sym,symoff,dso", *flags.split()]
    alone, *others = (stint(*arguments, "--workers", workers) for workers in (1, 2, 5))
    lines = [line.strip() for line in alone.stdout.splitlines() if line]
    shown = (frames[: 1 if is_broken and len(frames) < most else most] for frames, is_broken in samples)
    assert lines == [frame(address) for frames in shown for address in frames]
    assert "[kernel.kallsyms]" in alone.stderr
    assert all((other.stdout, other.stderr) == (alone.stdout, alone.stderr) for other in others)
