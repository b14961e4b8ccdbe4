"""Standing watch in a browser: alerts, trains, sound, and what a reload or a small screen keeps."""

import numpy as np
import pytest
from accessibility import wcag_faults
from msgspec.structs import replace
from playwright.sync_api import expect
from streams import interleaved, train

from rt_sonar.events.messages import ChannelStatus, Echo, Opened, Status

MARKUP = "<img src=x onerror=alert(1)>"
LABELS = ("glycerol", "saline", "unknown")
OPENED = Opened("a.wav", "sound", 500_000, 3, model="bottles", labels=LABELS, criterion=0.96)
# Notes each sound that the page starts: a tone's frequency, or a click's time, rate and samples.
EAVESDROP = """
    window.tones = [];
    window.clicks = [];
    const [tone, click] = [OscillatorNode.prototype.start, AudioBufferSourceNode.prototype.start];
    OscillatorNode.prototype.start = function (when) {
        tones.push(this.frequency.value);
        tone.call(this, when);
    };
    AudioBufferSourceNode.prototype.start = function (when) {
        clicks.push([when, this.buffer.sampleRate, [...this.buffer.getChannelData(0)]]);
        click.call(this, when);
    };
"""
# The height of the waveform's line, as a share of its chart's.
TRACE_HEIGHT = """() => {
    const canvas = document.querySelector("#waveform canvas");
    const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext("2d");
    copy.drawImage(canvas, 0, 0);
    const { data, width, height } = copy.getImageData(0, 0, canvas.width, canvas.height);
    const at = (y) => 4 * (y * width + (width >> 1));
    const dark = (y) => data[at(y)] < 60 && data[at(y) + 3] > 60;
    return [...Array(height - 45).keys()].filter(dark).length / height;
}"""


def clean(messages, **changes):
    """The same messages with no clipped echo."""
    return [replace(m, clipped=False, **changes) if isinstance(m, Echo) else m for m in messages]


def status(dead=(), swamped=False):
    levels = [ChannelStatus(n, -20, -45, -60, 0, n in dead, 200, swamped) for n in (1, 2, 3)]
    return Status("a.wav", 2.0, None, levels, 0, 0, 0)


@pytest.fixture
def watched(page, serve, new_station):
    """A station that the page is showing."""
    station = new_station()
    page.add_init_script(EAVESDROP)
    page.goto(serve(station.endpoint))
    station.publish([OPENED])
    expect(page.locator("#alerts")).to_be_visible()
    return station


def test_an_alert_sounds_and_stands_until_it_is_acknowledged(page, watched):
    page.get_by_role("checkbox", name="saline").check()
    expect(page.locator("#logbook-entries")).to_contain_text("Alerts on saline")
    expect(page.locator("#chime")).to_have_text("Mute alerts")
    watched.publish(clean(train(0, 1.0, "glycerol"))[:-1])
    expect(page.locator(".channel .verdict")).to_have_text("glycerol")
    watched.publish(clean([*train(1, 2.0), *train(2, 3.0)])[:-1])
    expect(page.locator(".channel .verdict")).to_have_text("saline")
    banner = page.locator(".banner")
    expect(banner).to_contain_text("saline detected 2 trains · a.wav · channel 1 · 2024-06-01 12:00:03 UTC")
    expect(page.get_by_role("alert").first).to_contain_text("saline detected")
    expect(page.locator("#alert-labels .note")).to_contain_text(["s ago", "s ago", "none yet"])
    assert page.evaluate("() => tones")[:3] == [880, 1175, 1480]
    page.reload()
    page.get_by_role("button", name="Acknowledge").press("Enter")
    expect(banner).to_be_hidden()
    page.get_by_label("A note for the logbook").fill(MARKUP)
    page.keyboard.press("Enter")
    expect(page.locator("#logbook-entries li")).to_contain_text([MARKUP, "acknowledged 20"])
    expect(page.get_by_role("checkbox", name="saline")).to_be_checked()


def test_every_open_train_is_listed_and_one_is_followed_steadily(page, watched):
    first, second = (clean(train(n, 1 + n / 100, label, echoes=9)) for n, label in enumerate(LABELS[:2]))
    stray = replace(first[0], train=None)
    watched.publish(first[:1])
    expect(page.locator(".channel .verdict")).to_have_text("weighing…")
    watched.publish(first[1:3])
    watched.publish([stray, *interleaved(first[3:-1], second[:-1])])
    trains, verdict = page.locator(".trains button"), page.locator(".channel .verdict")
    expect(trains).to_have_text(["Train 1 saline 9 echoes", "Train 0 glycerol 9 echoes"])
    expect(verdict).to_have_text("glycerol")
    expect(page.locator("#verdicts .named")).to_have_text(["glycerol", "saline", "stray"])
    watched.publish(first[-1:])
    expect(verdict).to_have_text("saline")
    trains.last.click()
    expect(verdict).to_have_text("glycerol")
    watched.publish(clean(train(7, 3.0))[-2:])  # of a train whose decision was missed
    expect(trains.first).to_contain_text("Train 7 · ended saline")
    expect(verdict).to_have_text("glycerol")


def test_a_monitor_that_joins_after_a_decision_shows_and_raises_it(page, serve, new_station):
    station, stream = new_station(), clean(train(1, 2.0))
    station.publish([OPENED, *clean(train(0, 1.0)), *stream[:-2]], unheard=True)
    page.goto(serve(station.endpoint, alert="saline"))
    station.publish(stream[-2:-1])
    expect(page.locator(".trains button")).to_have_text(["Train 1 saline 3 echoes"])
    expect(page.locator("[data-part=reason]")).to_contain_text("Decided at 0.970")
    expect(page.locator(".banner")).to_contain_text("saline detected 1 train")


def test_listening_slows_each_click_and_keeps_the_rhythm(page, watched):
    tone = (0.001 * np.sin(2 * np.pi * 120 / 500 * np.arange(256))).astype("<f4").tobytes()
    watched.publish(clean(train(0, 1.0)))
    page.get_by_role("button", name="Listen live").click()
    expect(page.locator("#chime")).to_have_text("Mute alerts")
    for number in range(1, 100):  # until the monitor has heard that the page listens
        watched.publish(clean(train(number, 1.0 + number), window=tone))
        page.wait_for_timeout(100)
        if len(clicks := page.evaluate("() => clicks")) >= 8:
            break
    times_s, (rate_hz, *_), (samples, *_) = zip(*clicks, strict=True)
    assert np.median(np.diff(times_s)) == pytest.approx(0.03)
    assert np.abs(np.fft.rfft(samples)).argmax() * rate_hz / 256 == pytest.approx(120_000 / 40, rel=0.02)
    assert 0.05 < max(samples) <= 0.5


def test_a_reload_keeps_the_colours_the_channel_and_the_quantity(page, watched):
    def colours():
        expect(page.locator("#verdicts .named")).to_have_text(["brine", "saline"])
        return page.locator("#verdicts svg").evaluate_all("(icons) => icons.map((icon) => icon.style.color)")

    watched.publish(clean([*train(0, 1.0), *train(0, 1.0, channel=3)], bearing_deg=40.0))
    page.locator("#watched").select_option("0/3")
    watched.publish(clean(train(1, 2.0, "brine", channel=3), bearing_deg=215.0))
    expect(page.locator("[value=bearing]")).not_to_have_attribute("hidden", "")
    page.locator("#quantity").select_option("bearing")
    expect(page.locator(".trains button", has_text="brine")).to_contain_text("215°")
    before = colours()
    page.reload()
    assert colours() == before
    assert (page.locator("#watched").input_value(), page.locator("#quantity").input_value()) == (
        "0/3",
        "bearing",
    )


def test_each_station_has_its_own_criterion_and_one_without_a_model_no_ratios(page, serve, new_station):
    stations = [new_station() for _ in range(3)]
    page.goto(serve(*(station.endpoint for station in stations)))
    for station, criterion in zip(stations, (0.96, 0.8), strict=False):
        station.publish([replace(OPENED, criterion=criterion), *clean(train(0, 1.0))[:2]])
    stations[2].publish([replace(OPENED, model=None), *clean(train(0, 1.0, used=0), response=b"")])
    expect(page.locator("[data-part=reason]")).to_contain_text(["reached 0.96", "reached 0.8", ""])
    expect(page.locator(".channel .chart").last).to_be_hidden()
    expect(page.locator(".trains").last).to_contain_text("4 echoes")


def test_a_faint_last_click_is_not_drawn_flat(page, watched):
    echo = clean(train(0, 1.0))[0]
    for time_s, size in [(1.0, 0.5), (2.0, 0.002)]:
        window = (size * (-1) ** np.arange(900)).astype("<f4").tobytes()
        watched.publish([replace(echo, time_s=time_s, window=window)])
        expect(page.locator("#latest")).to_contain_text(f"at {time_s:.3f} s")
    page.wait_for_function(f"() => ({TRACE_HEIGHT})() > 0.1", polling=100)


@pytest.mark.parametrize(("theme", "text"), [("light", "100%"), ("dark", "200%")])
def test_a_small_screen_shows_faults_at_the_top_and_meets_wcag_aa(theme, text, page, watched):
    page.emulate_media(color_scheme=theme)
    page.set_viewport_size({"width": 320, "height": 640})
    page.evaluate(f"() => {{ document.documentElement.style.fontSize = '{text}'; }}")
    page.get_by_role("checkbox", name="saline").check()
    expect(page.locator("#logbook-entries")).to_be_visible()
    watched.publish([*train(0, 1.0), status(dead=[3])])
    expect(page.locator(".banner").first).to_contain_text("No signal on channel 3")
    watched.close()
    expect(page.locator(".banner strong")).to_have_text(["Station quiet", "saline detected", "Clipped"])
    page.get_by_role("button", name="Add note").focus()
    page.locator("#watched").focus()
    banners, focus = page.locator("#alarms").bounding_box(), page.locator("#watched").bounding_box()
    assert banners["y"] == 0
    assert focus["y"] >= banners["height"]
    assert page.evaluate("() => document.documentElement.scrollWidth") == 320
    page.evaluate("() => scrollTo(0, 0)")
    assert wcag_faults(page) == []


def test_swamping_is_told_at_the_top_and_an_arrays_later_hydrophones_show_only_levels(page, watched):
    watched.publish([status(swamped=True)])
    expect(page.locator(".banner")).to_contain_text("Swamped Channel 1, Channel 2, Channel 3")
    expect(page.locator(".input").first).to_contain_text("200 strays a second")
    first, *later = status().channels
    watched.publish([replace(status(), channels=[first, *(replace(one, echoes_on=1) for one in later)])])
    expect(page.get_by_text("in channel 1's array")).to_have_count(2)
    expect(page.locator(".channel .judged:visible")).to_have_count(1)
    expect(page.locator(".channel .input:visible")).to_have_count(3)
