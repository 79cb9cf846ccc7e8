"""Runs stint in a tmux server of its own, types at it, and reads its screen."""

import contextlib
import os
import re
import shlex
import tempfile
import time
from pathlib import Path

from harness import STINT, need, run

PATIENCE = 60


def eventually(condition, describe=lambda: "it never happened"):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, describe()
        time.sleep(0.02)
    return result


class Terminal:
    def __init__(self, folder):
        self.folder = Path(folder)

    def tmux(self, *words, **options):
        return run(need("tmux"), "-u", "-f", "/dev/null", "-S", self.folder / "socket", *words, **options).stdout

    def note(self, name):
        """What the shell around stint has written into a file, once that is whole."""
        path = self.folder / name
        return eventually(lambda: path.exists() and path.read_text().endswith("\n") and path.read_text(), self.text)

    def text(self, *flags):
        return self.tmux("capture-pane", "-p", *flags)

    def lines(self):
        """Those that are not empty, with single spaces."""
        return [" ".join(line.split()) for line in self.text().splitlines() if line.strip()]

    def until(self, condition):
        """Wait until the lines satisfy a condition, and return them."""
        return eventually(lambda: condition(lines := self.lines()) and lines, self.text)

    def shows(self, *patterns):
        """Wait until each pattern is in some line, and return the lines."""
        return self.until(lambda lines: all(re.search(pattern, "\n".join(lines), re.M) for pattern in patterns))

    def lacks(self, pattern):
        return self.until(lambda lines: lines and not re.search(pattern, "\n".join(lines), re.M))

    def lists(self, *expected):
        """Wait until these lines follow one another."""
        self.shows("^" + re.escape("\n".join(expected)) + "$")

    def cursor_is_on(self, pattern):
        """The cursor is all that has a blue background."""
        def at_cursor():
            found = re.search(r"\x1b\[48;5;25m(.*?)(\x1b\[(48;[\d;]*|49|0)m|$)", self.text("-e"), re.M)
            return " ".join(re.sub(r"\x1b\[[\d;]*m", "", found[1]).split()) if found else ""
        eventually(lambda: re.search(pattern, at_cursor()), lambda: f"{at_cursor()!r} in\n{self.text()}")

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def type(self, text):
        self.tmux("send-keys", "-l", "--", text)

    def resize(self, width, height):
        self.tmux("resize-window", "-x", width, "-y", height)

    def state(self):
        """Whether it has the other screen, a cursor, and the keypad's other mode."""
        return self.tmux("display", "-p", "#{alternate_on} #{cursor_flag} #{keypad_cursor_flag}").split()

    def signal(self, number):
        os.kill(int(self.note("pid")), number)

    def ended(self):
        """Wait for the exit status. The terminal must be as it was."""
        assert self.note("after") == self.note("before")
        eventually(lambda: self.state() == ["0", "1", "0"], self.state)
        return int(self.note("status"))

    def leave(self):
        while "status" not in os.listdir(self.folder):
            self.press("q")
            time.sleep(0.05)
        assert self.ended() == 0, self.text("-S", "-200")


@contextlib.contextmanager
def terminal_with(script, width=120, height=30, **environment):
    environment = {"TERM": "xterm-256color", "LC_ALL": "C.UTF-8", **environment}
    settings = shlex.join(f"{name}={value}" for name, value in environment.items())
    with tempfile.TemporaryDirectory(prefix="stint-tmux-") as folder:
        terminal = Terminal(folder)
        script = f"export {settings} NOTES={folder}; ulimit -c 0; {script}"
        terminal.tmux("new-session", "-d", "-x", width, "-y", height, "bash", "-c", script)
        try:
            yield terminal
        finally:
            terminal.tmux("kill-server", status=None)


@contextlib.contextmanager
def on_screen(*arguments, before="", **options):
    """Run stint. Unless the test has ended it, it is then left with q, and must end well."""
    command = shlex.join(["sh", "-c", 'echo $$ >$NOTES/pid; exec "$@"', "-", *map(str, (STINT, *arguments))])
    script = (
        f"trap : INT QUIT; stty -g >$NOTES/before; {before} {command}; "
        "echo $? >$NOTES/status; stty -g >$NOTES/after; exec sleep 600"
    )
    with terminal_with(script, **options) as terminal:
        # Until the browser has the terminal, keys would be echoed, and arrows sent in another form.
        eventually(lambda: (terminal.folder / "status").exists() or terminal.state()[2] == "1", terminal.text)
        yield terminal
        if not (terminal.folder / "status").exists():
            terminal.leave()
