import http.client
import json
import shutil
import subprocess
import uuid
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest
from commands import PATIENCE_S, configured, free_endpoint, needs, started
from playwright.sync_api import expect, sync_playwright

from rt_sonar.monitor.server import serving
from rt_sonar.net.publisher import Publisher
from rt_sonar.store.writer import LogWriter

# Chromium would start a renderer for its own address bar, and a spare one, for every test.
UNUSED_FEATURES = (
    "WebUIOmniboxPopup,WebUIOmniboxAimPopup,SpareRendererForSitePerProcess,RenderDocument,OptimizationHints"
)
FLAGS = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *(
        "--disable-background-networking",
        "--disable-component-update",
        f"--disable-features={UNUSED_FEATURES}",
    ),
]


@pytest.fixture(autouse=True)
def _no_token(monkeypatch):
    monkeypatch.delenv("RT_SONAR_TOKEN", raising=False)


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture(scope="module")
def launch():
    """Starts Chromium, or a script that runs it."""
    needs(shutil.which("chromium"), "chromium")
    expect.set_options(timeout=PATIENCE_S * 500)
    with sync_playwright() as driver:
        yield partial(driver.chromium.launch, executable_path=shutil.which("chromium"), args=FLAGS)


@pytest.fixture(scope="module")
def browser(launch):
    return launch()


@pytest.fixture
def page(browser, stack):
    """It must log no error and load nothing from elsewhere. It closes before the test's servers do."""
    with browser.new_context(viewport={"width": 1360, "height": 900}) as context:
        context.set_default_timeout(PATIENCE_S * 500)
        page = context.new_page()
        page.complaints, hosts = [], set()
        context.on("console", lambda message: page.complaints.append(message.text))
        context.on("weberror", lambda failure: page.complaints.append(failure.error.stack))
        context.on("request", lambda request: hosts.add(urlsplit(request.url.removeprefix("blob:")).hostname))
        yield page
        assert page.complaints == []
        assert hosts == {"127.0.0.1"}


@pytest.fixture
def serve(stack):
    """Serves from this process, for as long as `stack` or the test, and gives the address."""

    def serve(*endpoints, stack=stack, port=0, **values):
        settings = configured(**values)
        keys, db = settings.keys, settings.storage.db
        return stack.enter_context(serving(list(endpoints), keys, db, port=port, alerts=settings.alerts))

    return serve


@pytest.fixture
def monitor(stack):
    """Runs `rt-sonar monitor`, and gives its process and address."""

    def start(*arguments, port=0, **options):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        process = stack.enter_context(started("monitor", "--port", port, *arguments, **pipes, **options))
        return process, process.stdout.readline().split()[-1]

    return start


@pytest.fixture
def new_station(stack):
    """A real publisher of the test's own messages, with a log if it is given a `db`.

    It waits for a subscriber, unless the messages may go `unheard`.
    """

    def new(endpoint=None, **values):
        endpoint, run = endpoint or free_endpoint(), uuid.uuid4().hex
        own, settings = stack.enter_context(ExitStack()), configured(publish=endpoint, **values)
        publisher = Publisher(own, endpoint, settings.keys, run, echo_bytes=2000)
        log = settings.storage.db and own.enter_context(closing(LogWriter(Path(values["db"]), run, settings)))

        def publish(messages, unheard=False):
            if not (unheard or publisher.tend()):
                publisher.wait_for(1, lambda: True)
            publisher.publish(log.store(messages) if log else messages)

        return SimpleNamespace(endpoint=endpoint, publish=publish, close=own.close)

    return new


@pytest.fixture
def log_of(tmp_path):
    def store(results, **settings):
        with closing(LogWriter(tmp_path / "log.db", uuid.uuid4().hex, configured(**settings))) as log:
            log.store(results)
        return str(tmp_path / "log.db")

    return store


@pytest.fixture
def ask():
    """One request to a monitor's port on loopback: a POST if there is a body."""

    def ask(address, path, body=None, **headers):
        with closing(http.client.HTTPConnection("127.0.0.1", urlsplit(address).port, PATIENCE_S)) as link:
            body = json.dumps(body) if isinstance(body, dict) else body
            link.request("GET" if body is None else "POST", path, body, headers)
            answer = link.getresponse()
            content = answer.read()
        return SimpleNamespace(
            status=answer.status, headers=answer.headers, content=content, json=lambda: json.loads(content)
        )

    return ask
