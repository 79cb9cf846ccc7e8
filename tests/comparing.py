"""What the tests of `diff` share."""

from reading import saved
from synthetic import CALLCHAIN, IN_KERNEL, KERNEL_FRAMES, PLAIN, SECOND, Recording

MS = 10**6


def profile(name, stacks, period=MS, start=0xFFFF0000, event=(1, 0)):
    """Write a recording with so many samples of each stack, which is written from the root."""
    recording = Recording(PLAIN | CALLCHAIN, event=event)
    recording.comm("program")
    stacks = {stack if isinstance(stack, tuple) else tuple(stack.split()): count for stack, count in stacks.items()}
    places = {function: start + 0x100 * at for at, function in enumerate(dict.fromkeys(sum(stacks, ())))}
    for function, place in places.items():
        recording.function(function, place)
    for stack, count in stacks.items():
        chain = [places[function] + 8 for function in reversed(stack)]
        for _ in range(count):
            time = SECOND + len(recording.records)
            recording.sample(chain[0], time, period=period, chain=[KERNEL_FRAMES, *chain], mode=IN_KERNEL)
    return saved(recording, name)
