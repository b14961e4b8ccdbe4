"""Drives the system's Firefox through WebDriver BiDi. Playwright needs a command that Firefox lacks."""

import json
import shutil
import subprocess
from contextlib import contextmanager
from itertools import count

from commands import PATIENCE_S, eventually, needs
from websockets.sync.client import connect

OFFLINE = {"network.dns.disabled": True, "network.proxy.type": 0, "network.trr.mode": 5}
ENTER = "\ue007"


@contextmanager
def firefox(profile):
    needs(shutil.which("firefox-esr"), "firefox-esr")
    profile.mkdir()
    (profile / "user.js").write_text(
        "".join(f'user_pref("{k}", {json.dumps(v)});\n' for k, v in OFFLINE.items())
    )
    command = [
        "firefox-esr",
        "--headless",
        "--no-remote",
        "--profile",
        profile,
        "--remote-debugging-port",
        "0",
    ]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        try:
            address = next(line for line in process.stderr if "BiDi listening" in line).split()[-1]
            with connect(f"{address}/session", proxy=None, max_size=None) as link:
                yield Tab(link)
        finally:
            process.terminate()


class Tab:
    """`complaints` are what the page has logged, with its uncaught errors."""

    def __init__(self, link):
        self._link, self._ids, self.complaints = link, count(), []
        self.call("session.new", capabilities={})
        self.context = self.call("browsingContext.create", type="tab")["context"]
        self.call("session.subscribe", events=["log.entryAdded"], contexts=[self.context])

    def call(self, method, **params):
        self._link.send(json.dumps({"id": next(self._ids), "method": method, "params": params}))
        while (answer := json.loads(self._link.recv(PATIENCE_S)))["type"] == "event":
            self.complaints.append(answer["params"]["text"])
        assert answer["type"] == "success", answer
        return answer["result"]

    def open(self, address):
        self.call("browsingContext.navigate", context=self.context, url=address, wait="complete")

    def expect(self, selector, words=""):
        """Waits for a visible element that holds the words, and returns it."""
        script = (
            f"[...document.querySelectorAll({json.dumps(selector)})]"
            f".find((each) => each.checkVisibility() && each.textContent.includes({json.dumps(words)}))"
        )
        asking = {"expression": script, "target": {"context": self.context}, "awaitPromise": False}
        return {
            "sharedId": eventually(lambda: self.call("script.evaluate", **asking)["result"].get("sharedId"))
        }

    def click(self, selector, words=""):
        origin = {"type": "element", "element": self.expect(selector, words)}
        presses = ({"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp"))
        self._perform("pointer", [{"type": "pointerMove", "x": 0, "y": 0, "origin": origin}, *presses])

    def type(self, text):
        keys = text.replace("\n", ENTER)
        self._perform("key", [{"type": kind, "value": key} for key in keys for kind in ("keyDown", "keyUp")])

    def _perform(self, device, actions):
        source = {"type": device, "id": device, "actions": actions}
        self.call("input.performActions", context=self.context, actions=[source])
