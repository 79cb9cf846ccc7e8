"""Runs a script of perf's inside the user's python3. child.h describes what stint sends."""

from __future__ import annotations

import os
import pickle
import select
import signal
import struct
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, BinaryIO

TELLS_PARAMETERS, ASKS_INSTRUCTION, ASKS_LINE, ASKS_SOURCE, ASKS_SYSCALLS = range(5)


class Context:
    """What handlers get as `context`."""

    __slots__ = ("origin", "settings", "talk", "shares_interrupts", "interrupted")
    #: From the lowest bit: 64 of offset, 32 of binary, and 8 each of preemption count, flags and lock depth.
    origin: int
    settings: dict[str, str]
    talk: BinaryIO
    shares_interrupts: bool
    interrupted: bool


context = Context()


class Reader(pickle.Unpickler):
    """It makes nothing but data."""

    def find_class(self, module: str, name: str) -> Any:
        raise pickle.UnpicklingError("stint sends no classes")

    def persistent_load(self, slot: Any) -> Any:
        return (dict.copy, context)[slot]


class Modules:
    """Finds the modules that came with it, unless the script's path has its own."""

    def __init__(self, sources: dict[str, str]) -> None:
        self.sources = sources

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        loader: Any = self
        return ModuleSpec(name, loader) if name in self.sources else None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        exec(compile(self.sources[module.__name__], f"<{module.__name__}>", "exec"), vars(module))


def tell(kind: int, place: int) -> None:
    os.write(context.talk.fileno(), struct.pack("=IIQ", kind, place >> 64, place & 2**64 - 1))


def ask(kind: int, place: int = 0) -> Any:
    tell(kind, place)
    return Reader(context.talk).load()


def count_parameters(handler: Any) -> int:
    return int(getattr(getattr(handler, "__code__", None), "co_argcount", 0)) if callable(handler) else -1


def interrupt(*_: Any) -> None:
    """The first Ctrl-C ends the recording early, here or at a pipe's writer, so that trace_end() still runs."""
    context.interrupted = not context.shares_interrupts
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def call_handlers(reader: Reader, script: dict[str, Any]) -> None:
    now = context
    while not now.interrupted:
        try:
            message = reader.load()
        except EOFError:
            return
        if isinstance(message, str):
            tell(TELLS_PARAMETERS, count_parameters(script.get(message)) + 1)
            continue
        for name, now.origin, arguments in message:
            script[name](*arguments)
        del message
    print("stint: interrupted, so the script may not have seen the whole recording", file=sys.stderr)


def run(reader: Reader, path: str) -> None:
    module = sys.modules["__main__"] = ModuleType("__main__")
    script = vars(module)
    script.update(__file__=path, perf_script_context=context)
    with open(path, "rb") as file:
        code = compile(file.read(), path, "exec", dont_inherit=True)
    exec(code, script)
    if callable(script.get("trace_begin")):
        script["trace_begin"]()
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, interrupt)
    call_handlers(reader, script)
    if callable(script.get("trace_end")):
        script["trace_end"]()
    sys.stdout.flush()


def has_lost_its_reader() -> bool:
    output = select.poll()
    output.register(1, 0)
    return bool(output.poll(0))


def main(feed: BinaryIO, sources: dict[str, str]) -> None:
    context.origin, context.interrupted = 0, False
    context.talk = open(int(sys.argv[2]), "rb")
    for channel in feed, context.talk:
        os.set_inheritable(channel.fileno(), False)
    del sys.argv[:3]
    reader = Reader(feed)
    context.settings = reader.load()
    context.shares_interrupts = reader.load()
    # Scripts add a folder below this to their path.
    os.environ.setdefault("PERF_EXEC_PATH", os.devnull)
    sys.path.insert(0, os.path.dirname(os.path.realpath(sys.argv[0])))
    sys.meta_path.append(Modules(sources))
    try:
        run(reader, sys.argv[0])
    except Exception as error:
        if isinstance(error, BrokenPipeError) and has_lost_its_reader():
            os._exit(0)
        import traceback

        frames = error.__traceback__
        while frames and frames.tb_frame.f_globals is globals():
            frames = frames.tb_next
        traceback.print_exception(type(error), error, frames)
        sys.exit(1)
