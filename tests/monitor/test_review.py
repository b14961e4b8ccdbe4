"""Reviewing a log in a real browser."""

import csv
import re
import shlex
import sqlite3
import time
from collections import Counter
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from accessibility import wcag_faults
from commands import eventually, messages, only, run
from msgspec.structs import replace
from playwright.sync_api import expect
from streams import alike, of_kind, read_log, recording, reviewed_labels, train

from rt_sonar.events.messages import Echo, Train
from rt_sonar.sim.scenes import bottle_scene
from rt_sonar.store.corrections import TrainId, review

MARKUP = "<img src=x onerror=alert(1)>"
COUNT_ACTIONS = """() => {
    window.actions = 0;
    for (const kind of ["keydown", "pointerdown"]) addEventListener(kind, () => actions++, true);
}"""


def true_label(scene, time_s):
    return min(scene.trains, key=lambda true: abs(true.samples / scene.rate_hz - time_s).min()).label


def row(page, number):
    return page.locator("#entries tr").filter(has=page.get_by_text(re.compile(f"train {number}$")))


def shows(page, number):
    expect(page.locator("#review-title")).to_have_text(re.compile(f"^Train {number}(?!\\d)"))


def opened(page, number):
    row(page, number).click()
    shows(page, number)


def forgive(page, status):
    """The browser itself reports each refusal."""
    page.complaints[:] = [text for text in page.complaints if f"status of {status}" not in text]


def test_from_recordings_and_no_model_to_a_right_model(page, serve, tmp_path):
    """The reviewer knows each train's true label, and sees only what the page shows."""
    wav, new, db = (tmp_path / name for name in ("bay.wav", "new.wav", "log.db"))
    short = {"echoes": (12, 16), "interval_s": (0.005, 0.006), "pause_s": 0.1}
    scenes = [bottle_scene(np.random.default_rng(seed), n, **short) for seed, n in ((1, 200), (2, 45))]
    for scene, path in zip(scenes, (wav, new), strict=True):
        scene.write(path)
    run("classify", wav, "--model", "none", "--train-gap", 0.08, "--db", db)
    truth = [
        true_label(scenes[0], found.end_s)
        for found in sorted(of_kind(Train, read_log(db)), key=lambda t: t.train)
    ]
    assert len(truth) >= 200

    page.goto(serve(db=str(db)))
    page.evaluate(COUNT_ACTIONS)
    expect(page.locator("#advice")).to_contain_text("To train a model, label at least")
    page.get_by_role("button", name="Like trains together").click()
    left, digits = len(truth), {}
    while left:
        expect(page.locator("#left")).to_have_text(f"{left} of {len(truth)} trains left")
        expect(page.locator("#cards:visible :checked").first).to_be_visible()
        numbers = [
            int(text.split()[1]) for text in page.locator("#cards label > :first-child").all_inner_texts()
        ]
        label, count = Counter(truth[number] for number in numbers).most_common(1)[0]
        for index in (index for index, number in enumerate(numbers) if truth[number] != label):
            page.locator("#cards input").nth(index).click()
        page.keyboard.type(digits.get(label, f"n{label}\n"))
        digits.setdefault(label, str(len(digits) + 1))
        left -= count
    expect(page.locator("#no-match")).to_have_text("No train is left to review.")
    assert reviewed_labels(db) == truth
    assert page.evaluate("() => actions") < 60

    expect(page.locator("#left")).to_have_text(f"0 of {len(truth)} trains left")
    expect(page.get_by_role("link", name="Enough to train on")).to_be_visible()
    training, classifying = page.locator("#training-commands").inner_text().splitlines()
    run(*shlex.split(training)[1:], cwd=tmp_path)
    again = shlex.split(classifying.replace("RECORDINGS", "bay.wav new.wav --train-gap 0.08"))[1:]
    decisions = [d for d in only("decision", messages(*again, cwd=tmp_path)) if d["source"] == "new.wav"]
    right = [
        d for d in decisions if (d["outcome"], d["label"]) == ("decided", true_label(scenes[1], d["time_s"]))
    ]
    assert len(right) >= 0.95 * len(decisions) > 40
    page.goto(page.url.partition("?")[0])
    expect(page.locator("#left")).to_contain_text(
        f"{len(decisions)} of "
    )  # The labels have followed the sound.


def test_one_key_labels_a_train_and_moves_on(page, serve, log_of):
    db = log_of(recording(labels=["saline"] * 19, duration_s=30))
    page.goto(serve(db=db) + "?review=left&order=oldest")
    buttons = page.locator("#labels button")
    expect(buttons).to_have_text(["unknown 0", "saline 1", "other 2"])
    opened(page, 12)
    for keys, number in zip(
        ["c", "nSeal\n", "nSALINE\n", "0", "z", "j", "3"], [13, 14, 15, 16, 15, 16, 17], strict=True
    ):
        page.keyboard.type(keys)
        shows(page, number)
    page.keyboard.down("2")
    shows(page, 18)
    page.keyboard.down("2")  # It is held down.
    page.keyboard.up("2")
    page.keyboard.press("k")
    expect(page.locator("#review-place")).to_contain_text("labelled “other”")
    page.keyboard.press("w")
    expect(page.locator("#stored")).to_have_text("Withdrew the label of train 17 of a.wav.")
    assert reviewed_labels(db)[12:] == ["saline", "Seal", "saline", None, "Seal", None, None]
    expect(buttons).to_have_text(["unknown 0", "saline 1", "other 2", "Seal 3"])
    expect(page.locator("#left")).to_have_text("15 of 19 trains left")
    page.locator("[name=review]").select_option("Labelled Seal")
    expect(page.locator("#entries td:last-child")).to_have_text(["→ Seal", "→ Seal"])


def test_a_whole_train_is_drawn_and_heard_by_keyboard(page, serve, log_of):
    def moving(echo):
        return replace(echo, interval_s=0.03, bearing_deg=echo.time_s) if isinstance(echo, Echo) else echo

    page.goto(serve(db=log_of([*map(moving, train(0, 1.0, echoes=876)), *train(1, 40.0, used=0)])))
    page.locator("#entries button").first.focus()
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    expect(page.locator("#review-title")).to_be_focused()
    expect(page.locator("#review-place")).to_contain_text("a.wav at 1.000 s · channel 1 · 876 echoes")
    expect(page.locator("#review-reason")).to_contain_text("Decided at 0.970 after 2 echoes")
    for chart in ("course-level", "course-interval", "course-bearing", "mean-spectrum", "mean-waveform"):
        expect(page.locator(f"#{chart} canvas")).to_be_visible()
    page.keyboard.press("p")
    page.wait_for_function("() => document.querySelector('#sound').played.length")
    page.get_by_text("Single echoes").press("Enter")
    page.locator("#review-echo").press("End")
    expect(page.locator("#review-echo-facts")).to_contain_text("21 of 21 kept · at 26.170 s")
    page.keyboard.press("k")
    shows(page, 1)
    expect(page.locator("#course-bearing, #judgement").locator("visible=true")).to_have_count(0)
    page.keyboard.press("Escape")
    expect(page.locator("#entries button").first).to_be_focused()


def test_the_address_holds_the_filters_the_page_and_the_open_train(page, serve, log_of):
    page.goto(serve(db=log_of(recording(labels=["saline", "saline", None] * 9, duration_s=30))))
    rows, problem = page.locator("#entries tr"), page.locator("#no-match")
    expect(rows.first).to_contain_text("2024-06-01 12:00:27")
    page.locator("#filters [name=label]").select_option("saline")
    expect(rows.first).to_contain_text("train 25")
    page.get_by_role("button", name="Next page").click()
    expect(rows).to_have_count(3)
    opened(page, 1)
    page.reload()
    shows(page, 1)
    expect(rows).to_have_count(3)
    expect(page.locator("#filters [name=label]")).to_have_value("saline")
    page.go_back()
    page.go_back()
    expect(rows).to_have_count(15)

    filters = page.locator("#filters").bounding_box()
    page.get_by_label("Outcome").select_option("unknown")
    expect(problem).to_contain_text("No match")
    assert page.locator("#filters").bounding_box() == filters
    page.get_by_label("Outcome").select_option("")
    page.get_by_label("From date").fill("2024-06-02")
    page.get_by_label("To date").fill("2024-05-31")
    expect(problem).to_contain_text("give the earlier time first")
    expect(page.locator("#download")).to_be_hidden()
    for name, value in {"From date": "2024-06-01", "To date": "2024-06-01", "From time": "12:00:23"}.items():
        page.get_by_label(name).fill(value)
    expect(rows).to_have_count(3)
    expect(problem).to_be_empty()
    with page.expect_download() as download:
        page.get_by_role("link", name="CSV").click()
    table = csv.DictReader(Path(download.value.path()).read_text("utf-8-sig").splitlines())
    assert [line["train"] for line in table] == ["25", "24", "22"]
    forgive(page, 400)


def test_a_double_click_opens_that_train_and_labels_only_that(page, serve, log_of):
    db = log_of(recording(labels=["saline"] * 9))
    page.set_viewport_size({"width": 1280, "height": 800})
    held = []
    page.route(re.compile(r"/trains(\?|$)"), lambda route: held.append(route), times=1)  # a slow log
    page.goto(serve(db=db))
    expect(page.locator("body")).to_have_attribute("data-link", "open")
    assert page.locator("#empty").is_hidden()  # It would go when the rows come, and so move them.
    eventually(lambda: page.wait_for_timeout(10) or held)
    held[0].continue_()
    before = row(page, 4).bounding_box()
    row(page, 4).dblclick(delay=100)
    shows(page, 4)
    assert row(page, 4).bounding_box() == before
    expect(row(page, 4)).to_contain_text("2024-06-01 12:00:05a.wav · ch 1")
    page.get_by_role("button", name="unknown").dblclick(delay=300)
    shows(page, 3)
    assert reviewed_labels(db) == [*[None] * 4, "unknown", *[None] * 4]


def test_what_appears_above_the_list_does_not_move_it_under_the_pointer(page, serve, log_of, new_station):
    station = new_station()
    page.goto(serve(station.endpoint, db=log_of(recording(labels=["saline"] * 9))))
    expect(page.locator("#empty")).to_be_visible()
    expect(row(page, 8)).to_be_visible()
    page.mouse.wheel(0, 200)  # Once it is scrolled, the browser anchors the page too.
    page.wait_for_function("() => scrollY === 200")
    row(page, 8).hover()
    before = row(page, 8).bounding_box()
    station.publish(recording())
    expect(page.locator("#echo-charts")).to_be_visible()
    expect(page.locator(".banner")).to_contain_text("Clipped")
    page.evaluate("() => new Promise((painted) => requestAnimationFrame(() => setTimeout(painted)))")
    assert row(page, 8).bounding_box() == pytest.approx(before, abs=2)


def test_a_label_goes_to_the_train_that_is_shown_or_to_none(page, serve, log_of):
    db, held = log_of(recording(labels=["saline"] * 3)), []
    page.goto(serve(db=db))
    stored = page.locator("#stored")
    opened(page, 0)
    page.route("**/trains/*.1", lambda route: held.append(route))  # a slow link
    row(page, 1).click()
    page.get_by_role("button", name="unknown").click()
    expect(stored).to_contain_text("Not stored")
    opened(page, 2)
    held[0].continue_()

    with closing(sqlite3.connect(db)) as other:
        other.execute("BEGIN IMMEDIATE")
        page.keyboard.press("0")
        opened(page, 0)
        expect(stored).to_contain_text(re.compile("Not stored on train 2 of a.wav: .* locked"))

    page.clock.set_system_time(time.time() + 10)
    opened(page, 2)
    expect(stored).to_be_empty()

    opened(page, 0)
    review(Path(db), [TrainId(1, 1, 0)], "seal")  # another reviewer
    page.locator("#mean-spectrum").click()
    page.keyboard.press("0")
    expect(stored).to_contain_text("someone else labelled train 0 “seal”")
    expect(row(page, 0)).to_contain_text("→ seal")
    assert reviewed_labels(db) == ["seal", None, None]
    page.keyboard.press("0")
    expect(stored).to_have_text("Stored “unknown” on train 0 of a.wav.")

    expect(page.locator("#left")).to_have_text("2 of 3 trains left")
    Path(db).unlink()
    log_of(recording("b.wav"))
    page.keyboard.press("1")
    expect(stored).to_contain_text("Not stored on train 0 of a.wav: the log has no such train")
    assert reviewed_labels(db) == [None, None]
    for status in (404, 409, 503):
        forgive(page, status)


def test_a_group_keeps_its_ticks_spares_labelled_trains_and_stays_text(page, serve, log_of):
    db = log_of(alike(4, MARKUP, source=f"<b>{MARKUP}{'w' * 200}.wav"))
    review(Path(db), [TrainId(1, 1, 3)], "seal")
    page.set_viewport_size({"width": 320, "height": 640})
    page.goto(serve(db=db) + "?view=groups")
    expect(page.locator("#cards :checked")).to_have_count(3)
    page.get_by_role("checkbox", name="Train 0").uncheck()
    page.get_by_role("button", name="Open train 2").click()
    shows(page, 2)
    page.keyboard.press("Escape")
    expect(page.locator("#cards :checked")).to_have_count(2)
    expect(page.locator("#review-title")).to_be_focused()
    page.keyboard.type(f"n<script>{'w' * 80}\n")
    expect(page.locator("#teachable")).to_contain_text("<script>")
    assert reviewed_labels(db) == [None, *[f"<script>{'w' * 80}"] * 2, "seal"]
    expect(page.locator("#cards :checked")).to_have_count(1)
    assert page.locator("#past :is(img, b, script)").count() == 0
    assert page.evaluate("() => document.documentElement.scrollWidth") == 320
    page.keyboard.press("z")
    expect(page.locator("#cards :checked")).to_have_count(3)
    assert reviewed_labels(db) == [None, None, None, "seal"]


@pytest.mark.parametrize(("theme", "width", "text"), [("light", 1280, "100%"), ("dark", 320, "200%")])
def test_the_review_fits_the_screen_and_meets_wcag_aa(theme, width, text, page, serve, log_of):
    db = log_of(alike(4))
    review(Path(db), [TrainId(1, 1, 3)], "seal")
    page.emulate_media(color_scheme=theme)
    page.set_viewport_size({"width": width, "height": 800})
    page.goto(serve(db=db))
    page.evaluate(f"() => {{ document.documentElement.style.fontSize = '{text}'; }}")
    for action, sign in ((row(page, 3), "#train"), (page.locator("#as-groups"), "#cards")):
        action.click()
        expect(page.locator(sign)).to_be_visible()
        assert wcag_faults(page) == []
        assert page.evaluate("() => document.documentElement.scrollWidth") == width
