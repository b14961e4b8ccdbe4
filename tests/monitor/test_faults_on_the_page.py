"""Faults of a real station, from the device or the cable through to the page and /healthz."""

import shutil
from contextlib import ExitStack
from urllib.parse import urlsplit

from adc import virtual_adc
from commands import eventually, free_endpoint, started
from hosts import cut, two_hosts
from playwright.sync_api import expect
from sounds import hiss, pcm

from rt_sonar.net.curve import make_keys

LIVE = ("live", "--device", "sonar", "--model", "none", "--rate", 192_000)


def test_a_device_clips_is_unplugged_and_returns(page, serve, ask, stack, tmp_path):
    samples = pcm(hiss(60, rate_hz=192_000))
    samples[100_000:100_020] = 32767
    device, endpoint = virtual_adc(tmp_path, samples, 192_000, loop=True), free_endpoint()
    first = stack.enter_context(ExitStack())
    page.goto(address := serve(endpoint, stack=first))
    stack.enter_context(started(*LIVE, "--publish", endpoint, "--wait-for", 1, env=device))
    banners, state = page.locator("#alarms"), page.locator(".state")
    expect(banners).to_contain_text("Clipped sonar · channel 1")
    expect(state).to_have_text("Listening")
    assert ask(address, "/healthz").status == 200

    (tmp_path / "gone").touch()
    expect(banners).to_contain_text("Station deaf sonar · No signal on channel 1")
    assert (ask(address, "/healthz").status, page.title()) == (503, "⚠ Station deaf · rt-sonar monitor")
    first.close()
    expect(banners).to_contain_text("No link to the monitor")
    serve(endpoint, port=urlsplit(address).port)
    assert ask(address, "/healthz").json() == {"ok": False, "stations": {endpoint: "deaf"}}
    expect(page.locator(".banner strong")).to_have_text(["Station deaf", "Clipped"])
    expect(page.locator("#verdicts")).to_contain_text("not listening")

    (tmp_path / "gone").unlink()
    expect(state).to_have_text("Listening")
    expect(page.locator(".banner strong")).to_have_text(["Clipped"])
    page.complaints = [text for text in page.complaints if "net::ERR_" not in text]  # the browser's own


def test_a_network_is_cut_between_two_hosts_and_mended(launch, monitor, ask, stack, tmp_path):
    buoy, shore = stack.enter_context(two_hosts())
    key, endpoint = make_keys(tmp_path / "station")[1], buoy.endpoint(5556)
    device = virtual_adc(tmp_path, pcm(hiss(1, rate_hz=192_000)), 192_000, loop=True)
    with buoy:
        stack.enter_context(started(*LIVE, "--publish", endpoint, "--key", key, env=device))
    with shore:
        address = monitor(endpoint, "--key", key)[1]

    def health():
        with shore:
            return ask(address, "/healthz").status

    ashore = tmp_path / "chromium"
    ashore.write_text(f'#!/bin/sh\nexec ip netns exec {shore.name} {shutil.which("chromium")} "$@"\n')
    ashore.chmod(0o755)
    page = stack.enter_context(launch(executable_path=ashore)).new_page()
    eventually(lambda: page.goto(address) and page.locator("header button").first.text_content())
    expect(page.locator(".channel .input")).to_be_visible()
    eventually(lambda: health() == 200)
    with cut(buoy, shore):
        expect(page.locator("#alarms")).to_contain_text("Station quiet")
        assert health() == 503
    expect(page.locator("#alarms")).to_be_hidden()
    expect(page.locator("#verdicts")).to_contain_text("not listening")
    expect(page.locator("#logbook-entries")).to_contain_text("Nothing has come since")
    assert health() == 200
