"""The page in headless Chromium."""

import os
import signal
from contextlib import ExitStack
from urllib.parse import urlsplit

import numpy as np
import pytest
from commands import free_endpoint, started
from msgspec.structs import replace
from playwright.sync_api import expect
from streams import RATE_HZ, recording, train

from rt_sonar.events.messages import ChannelStatus, Confidence, End, Gap, Status
from rt_sonar.sim.scenes import bottle_scene

MARKUP = "<img src=x onerror=alert(1)>"
# Notes each text that an element shows, however briefly.
NOTE_TEXTS = """(selector) => {
    window.texts = new Set();
    const note = () => texts.add(document.querySelector(selector)?.textContent);
    new MutationObserver(note).observe(document.body, { subtree: true, childList: true });
}"""
COLOURS = """(canvas) => {
    const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext("2d");
    copy.drawImage(canvas, 0, 0);
    const { data } = copy.getImageData(0, 0, canvas.width, canvas.height);
    return [...new Set(new Uint32Array(data.buffer))];
}"""
# Which of two rows by four columns of a chart hold the ramp's last colour.
BRIGHT = """(canvas) => {
    const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext("2d");
    copy.drawImage(canvas, 0, 0);
    const { data, width, height } = copy.getImageData(0, 0, canvas.width, canvas.height);
    const bright = (x, y) => {
        const at = 4 * (Math.round(y * height) * width + Math.round(x * width));
        return +(data[at] > 240 && data[at + 2] < 140);
    };
    return [0.2, 0.65].map((y) => [0.25, 0.45, 0.65, 0.87].map((x) => bright(x, y)));
}"""
GLYCEROL, KEROSENE = 0xFFB27200, 0xFF005ED5  # the first two labels' colours, as ABGR


def part(page, name):
    return page.locator(f"[data-part={name}]")


def status(clipped=0, dead=False, lag_s=0.012):
    levels = ChannelStatus(1, -20.5, -45.0, -61.5, clipped, dead)
    return Status("a.wav", 2.0, "2024-06-01T12:00:02.000000Z", [levels], 4, 0, 0, lag_s)


def paints(page, chart, colour):
    page.wait_for_function(
        f"() => ({COLOURS})(document.querySelector('{chart} canvas')).includes({colour})", polling=200
    )


@pytest.fixture(scope="module")
def faint(tmp_path_factory):
    """A recording whose trains end with different ratios."""
    path = tmp_path_factory.mktemp("faint") / "faint.wav"
    bottle_scene(np.random.default_rng(3), 6, snr_db=(11, 13), echoes=(6, 8), interval_s=(0.1, 0.12)).write(
        path
    )
    return path


def test_a_replay_is_watched_killed_and_restarted(page, monitor, faint):
    endpoint = free_endpoint()
    replay = ("replay", faint, "--repeat", 50, "--publish", endpoint, "--criterion", 0.999)
    page.goto(monitor(endpoint, "--criterion", 0.999)[1])
    expect(page.locator("#empty")).to_contain_text(f"rt-sonar replay recording.wav --publish {endpoint}")
    expect(page.locator("#no-entries")).to_contain_text("--db FILE")
    page.evaluate(NOTE_TEXTS, ".ratios")
    with started(*replay) as station:
        expect(part(page, "reason")).to_contain_text("Decided at")
        page.wait_for_function("() => [...texts].filter(Boolean).length > 2", polling=100)  # several trains'
        expect(part(page, "state")).to_have_text("Listening")
        expect(part(page, "noise")).to_contain_text("−6")
        expect(page.locator("#latest")).to_contain_text("SNR")
        expect(page.locator("#empty")).to_be_hidden()
        paints(page, ".train", GLYCEROL)
        paints(page, "#timeline", KEROSENE)
        assert len(page.locator("#waterfall canvas").evaluate(COLOURS)) > 200
        os.killpg(station.pid, signal.SIGKILL)
        expect(page.locator("#alarms")).to_contain_text("Station quiet")
        expect(page).to_have_title("⚠ Station quiet · rt-sonar monitor")
    with started(*replay):
        expect(page.locator("#alarms")).to_be_empty()
        expect(part(page, "state")).to_have_text("Listening")


def test_the_ratios_move_with_each_echo_of_a_train(page, serve, new_station):
    station = new_station()
    page.goto(serve(station.endpoint))
    leads = ["0.617", "0.735", "0.852", "0.970"]
    for message in train(0, 1.0, used=4):
        station.publish([message])
        if isinstance(message, Confidence):
            expect(part(page, "ratios")).to_contain_text(leads.pop(0))
            expect(part(page, "reason")).to_have_text("No ratio has reached 0.96" if leads else "")
    assert not leads


def test_markup_stays_text_and_fits_a_phone(page, serve, log_of, new_station):
    label, source = MARKUP + "w" * 60, f"<b>{MARKUP}{'w' * 200}.wav"
    station = new_station()
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(serve(station.endpoint, db=log_of(recording(source, [label, "__proto__"]))))
    station.publish(train(0, 1.0, label, source=source))
    expect(part(page, "verdict")).to_have_text(label)
    expect(page.locator(".station h2")).to_have_text(source)
    expect(page.locator("#verdicts")).to_have_text(label)
    page.locator("#entries tr").last.click()
    expect(page.locator("#review-place")).to_contain_text(source)
    page.get_by_label("New label").fill("<script>alert(2)</script>")
    page.get_by_role("button", name="Store", exact=True).click()
    expect(page.locator("#entries")).to_contain_text("→ <script>alert(2)</script>")
    station.close()
    expect(page.locator("#alarms")).to_contain_text(source)
    assert page.locator(":is(main, #alarms) :is(img, b, script)").count() == 0
    assert page.evaluate("() => document.documentElement.scrollWidth") == 360


def test_health_and_clipping_that_stays_until_acknowledged(page, serve, new_station):
    station = new_station()
    page.goto(serve(station.endpoint))
    station.publish([status(clipped=3), Gap("a.wav", 5, None, 100, "overrun"), status(dead=True, lag_s=1.5)])
    for name, text in {"peak": "−20.5", "noise": "−61.5", "lag": "1500 ms", "gaps": "1 (overrun)"}.items():
        expect(part(page, name)).to_have_text(text)
    expect(part(page, "dead")).to_be_visible()
    page.reload()
    clipped = page.locator(".banner", has_text="Clipped")
    expect(clipped).to_contain_text("a.wav · channel 1 · 2024-06-01 12:00:02 UTC")
    clipped.get_by_role("button", name="Acknowledge").click()
    expect(clipped).to_be_hidden()
    station.publish([End()])
    expect(page.locator("#alarms")).to_contain_text("Station stopped")


def test_channels_and_stations_with_any_kind_of_input(page, serve, new_station):
    first, second = new_station(), new_station()
    page.goto(serve(first.endpoint, second.endpoint))
    echo = train(2, 1.0, channel=2)[0]
    long = np.sin(np.arange(6000), dtype="<f4").tobytes()
    centres_hz = np.linspace(2e4, 6e4, 60, dtype="<f4").tobytes()
    unjudged = replace(echo, response=b"", snr_db=33.0)
    chirp = replace(echo, channel=3, window=long, response=long[:240], response_hz=centres_hz, range_m=7.5)
    first.publish([*train(0, 1.0), unjudged, chirp])
    table_row = [replace(m, channel=None, sample=None, time_s=None) for m in train(0, 0, "rock", used=1)[1:3]]
    second.publish(table_row)
    expect(part(page, "verdict")).to_have_text(["saline", "weighing…", "weighing…", "rock"])
    page.locator("#watched").select_option("0/2")
    expect(page.locator("#latest")).to_contain_text("SNR 33.0 dB")
    expect(page.locator("#response")).to_be_hidden()
    page.locator("#quantity").select_option("range")
    expect(page.locator("#timeline")).to_have_attribute("data-absent", "No ranges: the station needs --range")
    page.locator("#watched").select_option("0/3")
    expect(page.locator("#timeline")).to_have_attribute("data-absent", "")
    page.locator("#watched").select_option("1/0")
    expect(page.locator("#latest")).to_have_text("None yet")
    expect(page.locator("#waveform")).to_be_hidden()
    expect(part(page, "input").last).to_be_hidden()
    expect(part(page, "when").first).to_have_text("2024-06-01 12:00:01 UTC")


def test_the_picture_of_responses_scrolls_to_the_left(page, serve, new_station):
    station = new_station()
    page.goto(serve(station.endpoint))
    for number, powers in enumerate([[1, 0], [0, 1], [1, 1]]):
        echo = replace(train(0, number)[0], response=np.array(powers, "<f4").tobytes())
        station.publish([echo] * 50)
        expect(page.locator("#latest")).to_contain_text(f"at {number}.000 s")
        expect(part(page, "echoes")).to_have_text(f"{50 * (number + 1)}")
    assert page.locator("#waterfall canvas").evaluate(BRIGHT) == [[0, 0, 1, 1], [0, 1, 0, 1]]


def test_open_feeds_do_not_use_up_the_browsers_six_connections(page, serve, new_station, log_of):
    """Tabs share those connections, so each further feed here stands for a tab."""
    station = new_station()
    page.goto(address := serve(station.endpoint, db=log_of(recording())))
    feeds = """async () => {
        const { follow } = await import("./live/link.js");
        const feed = (show) => follow({ wish: () => ({}), show, lost() {} });
        await Promise.all(Array.from({ length: 7 }, () => new Promise(feed)));
    }"""
    page.evaluate(feeds)
    tab = page.context.new_page()
    tab.goto(address)
    station.publish(train(0, 1 / RATE_HZ))
    expect(part(tab, "verdict")).to_have_text("saline")
    expect(tab.locator("#entries tr")).to_have_count(2)


def test_the_theme_follows_the_system_until_it_is_chosen(page, serve):
    page.emulate_media(color_scheme="dark")
    page.goto(serve())
    expect(page.locator("#empty")).to_contain_text("follows no station")
    expect(page.locator("html")).to_have_attribute("data-theme", "dark")
    page.get_by_role("button", name="Light / dark").click()
    page.reload()
    expect(page.locator("html")).to_have_attribute("data-theme", "light")


def test_a_finished_run_tells_of_its_losses_and_later_alarms_are_not_missed(page, serve, new_station, stack):
    station, first = new_station(), stack.enter_context(ExitStack())
    page.goto(address := serve(station.endpoint, stack=first))
    station.publish([End(failed=1)])
    expect(part(page, "losses")).to_contain_text("1 input could not be read")
    expect(page.locator("#empty")).to_be_hidden()
    first.close()
    expect(page).to_have_title("The run has finished · rt-sonar monitor")
    station.close()
    serve(station.endpoint, port=urlsplit(address).port)
    new_station(station.endpoint).publish([status(dead=True)])
    expect(page.locator("#alarms")).to_contain_text("Station deaf")
    page.complaints = [text for text in page.complaints if "net::ERR_" not in text]  # the browser's own


def test_the_page_says_when_it_has_lost_the_monitor(page, monitor):
    process, address = monitor()
    page.goto(address)
    expect(page.locator("#empty")).to_be_visible()
    process.send_signal(signal.SIGINT)
    assert (process.communicate()[1], process.returncode) == ("", 0)
    expect(page.locator("#alarms")).to_contain_text("No link to the monitor")
    monitor(port=urlsplit(address).port)
    expect(page.locator("#alarms")).to_be_empty()
    page.complaints = [text for text in page.complaints if "net::ERR_" not in text]  # the browser's own
