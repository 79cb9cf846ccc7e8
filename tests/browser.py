"""Drives headless Chromium through its DevTools pipe, and Firefox through WebDriver BiDi, with real clicks and keys."""

import base64
import fcntl
import json
import os
import re
import select
import subprocess
import time
from pathlib import Path

import pytest

PATIENCE = 120
FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update "
    "--disable-sync --disable-extensions --disable-dev-shm-usage --remote-debugging-pipe"
).split()
#: Fields need these to know the keys that are no letters.
KEY_CODES = dict(Backspace=8, Tab=9, Enter=13, Escape=27, ArrowLeft=37, ArrowUp=38, ArrowRight=39, ArrowDown=40)
WEBDRIVER_KEYS = dict(Backspace="\ue003", Tab="\ue004", Enter="\ue006", Shift="\ue008", Escape="\ue00c",
                      ArrowLeft="\ue012", ArrowUp="\ue013", ArrowRight="\ue014", ArrowDown="\ue015")
#: It looks up no name, and starts no process ahead of need.
PREFERENCES = {"network.dns.disabled": True, "dom.ipc.processPrelaunch.enabled": False, "fission.autostart": False,
               "browser.cache.disk.enable": False, "browser.newtabpage.enabled": False, "browser.startup.page": 0,
               "browser.newtab.preload": False, "browser.sessionhistory.max_total_viewers": 0}


class Browser:
    """One tab. `faults` gathers exceptions and complaints, and `requests` every address that was asked for."""

    def wait_for(self, expression):
        deadline = time.monotonic() + PATIENCE
        while not self.value(expression):
            assert time.monotonic() < deadline and not self.faults, (expression, self.faults)
            time.sleep(0.01)

    def load(self, path, fragment=""):
        # Another query makes it load anew, where another fragment alone would not.
        self.loads += 1
        self.mouse("Moved", 0, 0)
        # The last page may be about to rewrite its address, which would race with the navigation.
        self.value("for (let timer = setTimeout(() => {}); timer; timer--) clearTimeout(timer)")
        self.navigate(f"{Path(path).resolve().as_uri()}?{self.loads}{fragment}")
        self.wait_for(f"location.search == '?{self.loads}' && document.readyState == 'complete'")

    def open(self, path, fragment=""):
        self.load(path, fragment)
        self.settle()

    def settle(self):
        self.wait_for("document.body.getAttribute('aria-busy') == 'false'")

    def each(self, selector, expression):
        """The value of an expression of `it`, for each element that is shown."""
        found = f"[...document.querySelectorAll({json.dumps(selector)})]"
        return self.value(f"{found}.filter(it => it.checkVisibility()).map(it => {expression})")

    def text(self, selector):
        return "\n".join(self.each(selector, "it.textContent"))

    def rows(self, selector):
        return self.each(f"{selector} tr", "[...it.cells].map(cell => cell.textContent)")

    def place(self, selector):
        return self.each(selector, "it.getBoundingClientRect().toJSON()")[0]

    def drag(self, start, end):
        self.mouse("Pressed", *start, held=True)
        if start != end:
            self.mouse("Moved", *end, held=True)
        self.mouse("Released", *end)

    def click(self, selector):
        place = self.place(selector)
        middle = (place["x"] + place["width"] / 2, place["y"] + place["height"] / 2)
        self.drag(middle, middle)

    def screenshot(self, path):
        Path(path).write_bytes(base64.b64decode(self.picture()))


class Chromium(Browser):
    def __init__(self, program, folder):
        (theirs_in, self.commands), (self.answers, theirs_out) = os.pipe(), os.pipe()

        def place_pipes():
            for target, end in enumerate([fcntl.fcntl(end, fcntl.F_DUPFD, 10) for end in (theirs_in, theirs_out)], 3):
                os.dup2(end, target)

        self.process = subprocess.Popen(
            [program, *FLAGS, f"--user-data-dir={folder}", *(["--no-sandbox"] if os.geteuid() == 0 else [])],
            stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, preexec_fn=place_pipes,
            close_fds=False, env={**os.environ, "HOME": str(folder)},
        )
        os.close(theirs_in)
        os.close(theirs_out)
        self.unread, self.count, self.session, self.faults, self.requests, self.loads = b"", 0, {}, [], [], 0
        tab = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **tab)
        for domain in ("Runtime", "Log", "Network", "Page"):
            self.call(f"{domain}.enable")
        self.call("Emulation.setFocusEmulationEnabled", enabled=True)
        self.resize(1280, 800)

    def close(self):
        # It ends with its pipe.
        os.close(self.commands)
        try:
            self.process.wait(PATIENCE)
        finally:
            self.process.kill()
            os.close(self.answers)

    def receive(self):
        while b"\0" not in self.unread:
            assert select.select([self.answers], [], [], PATIENCE)[0], "the browser does not answer"
            more = os.read(self.answers, 1 << 20)
            assert more, "the browser has ended"
            self.unread += more
        text, self.unread = self.unread.split(b"\0", 1)
        message = json.loads(text)
        method, details = message.get("method"), message.get("params")
        if method == "Runtime.exceptionThrown" or method == "Log.entryAdded" and details["entry"]["level"] == "error":
            self.faults.append(details)
        if method == "Network.requestWillBeSent":
            self.requests.append(details["request"]["url"])
        return message

    def call(self, method, **parameters):
        self.count += 1
        command = {"id": self.count, "method": method, "params": parameters, **self.session}
        os.write(self.commands, json.dumps(command).encode() + b"\0")
        while (message := self.receive()).get("id") != self.count:
            pass
        assert "error" not in message, message
        return message["result"]

    def value(self, expression):
        result = self.call("Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True)
        assert "exceptionDetails" not in result, result
        return result["result"].get("value")

    def navigate(self, url):
        self.call("Page.navigate", url=url)

    def resize(self, width, height, scale=1):
        size = {"width": width, "height": height, "deviceScaleFactor": scale}
        self.call("Emulation.setDeviceMetricsOverride", mobile=False, **size)

    def mouse(self, action, x, y, held=False):
        self.call(
            "Input.dispatchMouseEvent", type=f"mouse{action}", x=x, y=y, clickCount=1, buttons=int(held),
            button="left" if held or action == "Released" else "none",
        )

    def press(self, *keys, shift=False):
        for key in keys:
            code = {"windowsVirtualKeyCode": KEY_CODES[key]} if key in KEY_CODES else {"text": key}
            if key == "Enter":
                code["text"] = "\r"
            self.call("Input.dispatchKeyEvent", type="keyDown", key=key, modifiers=8 * shift, **code)
            self.call("Input.dispatchKeyEvent", type="keyUp", key=key, modifiers=8 * shift)

    def picture(self):
        return self.call("Page.captureScreenshot")["data"]


def plain(remote):
    """A value as BiDi sends it."""
    if remote["type"] == "array":
        return [plain(item) for item in remote["value"]]
    if remote["type"] == "object":
        return {key: plain(item) for key, item in remote.get("value", ())}
    return float(remote["value"]) if remote["type"] == "number" and remote["value"] == "-0" else remote.get("value")


class Firefox(Browser):
    def __init__(self, program, folder):
        websocket = pytest.importorskip("websocket", reason="python3-websocket is not installed")
        folder.mkdir()
        (folder / "user.js").write_text(
            "".join(f'user_pref("{name}", {json.dumps(value)});\n' for name, value in PREFERENCES.items()))
        with open(folder / "log", "w") as log:
            self.process = subprocess.Popen(
                [program, "--headless", "--no-remote", "--profile", folder, "--remote-debugging-port", "0"],
                stdin=subprocess.DEVNULL, stdout=log, stderr=log, env={**os.environ, "HOME": str(folder)},
            )
        deadline = time.monotonic() + PATIENCE
        while not (found := re.search(r"listening on (ws://127\S+)\n", (folder / "log").read_text())):
            assert time.monotonic() < deadline and self.process.poll() is None, (folder / "log").read_text()
            time.sleep(0.05)
        self.socket = websocket.create_connection(
            f"{found[1]}/session", PATIENCE, suppress_origin=True, http_no_proxy=["*"])
        self.count, self.faults, self.requests, self.loads = 0, [], [], 0
        self.call("session.new", capabilities={})
        self.tab = self.call("browsingContext.create", type="tab")["context"]
        self.call("session.subscribe", events=["log.entryAdded", "network.beforeRequestSent"], contexts=[self.tab])
        self.resize(1280, 800)

    def close(self):
        try:
            self.socket.send(json.dumps({"id": 0, "method": "browser.close", "params": {}}))
            self.process.wait(PATIENCE)
        finally:
            self.process.kill()
            self.socket.shutdown()

    def call(self, method, **parameters):
        self.count += 1
        self.socket.send(json.dumps({"id": self.count, "method": method, "params": parameters}))
        while (message := json.loads(self.socket.recv())).get("id") != self.count:
            if message["method"] == "network.beforeRequestSent":
                self.requests.append(message["params"]["request"]["url"])
            elif message["params"]["level"] == "error":
                self.faults.append(message["params"])
        assert "error" not in message, message
        return message["result"]

    def value(self, expression):
        result = self.call("script.evaluate", expression=expression, target={"context": self.tab}, awaitPromise=True)
        assert result["type"] == "success", result
        return plain(result["result"])

    def navigate(self, url):
        self.call("browsingContext.navigate", context=self.tab, url=url, wait="complete")

    def resize(self, width, height):
        self.call("browsingContext.setViewport", context=self.tab, viewport={"width": width, "height": height})

    def act(self, kind, actions):
        self.call("input.performActions", context=self.tab, actions=[{"type": kind, "id": kind, "actions": actions}])

    def mouse(self, action, x, y, held=False):
        button = {"Pressed": ["pointerDown"], "Released": ["pointerUp"], "Moved": []}[action]
        self.act("pointer", [{"type": "pointerMove", "x": x, "y": y}, *({"type": it, "button": 0} for it in button)])

    def press(self, *keys, shift=False):
        strokes = [(way, key) for key in keys for way in ("keyDown", "keyUp")]
        strokes = [("keyDown", "Shift"), *strokes, ("keyUp", "Shift")] if shift else strokes
        self.act("key", [{"type": way, "value": WEBDRIVER_KEYS.get(key, key)} for way, key in strokes])

    def picture(self):
        return self.call("browsingContext.captureScreenshot", context=self.tab)["data"]
