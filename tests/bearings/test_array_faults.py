"""Wrong places and dead hydrophones are named, and give no false bearing."""

import numpy as np
import pytest
from arrays import (
    IRREGULAR,
    PAIR,
    TETRAHEDRON,
    TRIANGLE,
    add_click,
    echoes_of,
    errors_deg,
    porpoises_on,
    scaled,
)
from sounds import as_blocks, hiss, of, pcm, pipeline

from rt_sonar.errors import InputError, UsageError
from rt_sonar.events.messages import Status
from rt_sonar.settings import settings_from


@pytest.mark.parametrize(
    "written",
    [
        "0,0,0;0,-0.25,0",
        " 0, 0, 0 ; +0, -.25, 0.0 ;",
        "(0, 0, 0); (0, −0.25, 0)",
        "0,0,0\r\n0,-25e-2,0\r\n",
        "0 0 0; 0\t-0.25 0",
        "[[0, 0, 0], [0, -0.25, 0]]",
        "(0,0,0),(0,-0.25,0)",
        [[0, 0, 0], [0, -0.25, 0]],
        ["0,0,0", "0,-0.25,0"],
        np.array(PAIR),
    ],
)
def test_places_as_users_write_them(written):
    assert settings_from({"hydrophones": written}).analysis.hydrophones == PAIR


@pytest.mark.parametrize(
    ("written", "cause"),
    [
        ("0,0,0", "2 to 16 hydrophones, but --hydrophones gives 1"),
        ("", "gives 0"),
        (";".join(f"{n / 10},0,0" for n in range(17)), "gives 17"),
        ("0,0,0;1,0,0;0,0,0", "hydrophones 1 and 3 are at the same point"),
        ("0,0,0;0,-25,0", "hydrophones 1 and 2 are 25 m apart"),
        ("0,0;0,1", "place 1 has 2 values"),
        ("0,0,0;0,-0,25,0", "place 2 has 4 values"),
        ("0,0,0;0,nan,0", "hydrophones cannot be"),
        ("0,0,0;0,25cm,0", "hydrophones cannot be"),
    ],
)
def test_impossible_places_are_refused(written, cause):
    with pytest.raises(UsageError, match=cause):
        settings_from({"hydrophones": written})


def test_a_place_is_needed_for_each_channel():
    with pytest.raises(InputError, match="gives 2 places, but 4 of its channels are analysed"):
        echoes_of(pcm(hiss(0.01, channels=4)), PAIR)


@pytest.mark.parametrize(
    ("places", "typed"),
    [
        (TETRAHEDRON, scaled(TETRAHEDRON, 100)),
        (scaled(PAIR, 0.2), scaled(PAIR, 20)),
        (scaled(TRIANGLE, 10), scaled(TRIANGLE, 0.1)),
        (IRREGULAR, (IRREGULAR[3], *IRREGULAR[1:3], IRREGULAR[0], IRREGULAR[4])),
    ],
    ids=["centimetres", "a pair in centimetres", "too small", "swapped"],
)
def test_wrong_places_draw_one_warning_and_no_bearing(places, typed, caplog):
    echoes = echoes_of(porpoises_on(places)[1][:300_000], typed)
    assert len(echoes) > 20
    assert {echo.bearing_deg for echo in echoes} == {None}
    assert caplog.text.count("do not fit their places") == 1


def test_a_train_that_happens_to_fit_does_not_clear_wrong_places(caplog):
    samples = hiss(0.5, channels=2)
    for click in range(80):
        source_m = (0, 900, 0) if click < 40 else (900, 300, 0)
        add_click(samples, PAIR, source_m, 2000 + 3000 * click)
    assert {echo.bearing_deg for echo in echoes_of(pcm(samples), scaled(PAIR, 0.7))} == {None}
    assert "do not fit their places" in caplog.text


@pytest.fixture(scope="module")
def five():
    return porpoises_on(IRREGULAR)


@pytest.mark.parametrize(("column", "level"), [(0, 0), (2, 1), (4, 30)], ids=["silent", "hiss", "roar"])
def test_a_dead_hydrophone_is_named_and_left_out(five, column, level, caplog):
    scene, samples = five[0], five[1].copy()
    samples[:, column] = pcm(level * hiss(len(samples) / scene.rate_hz))[:, 0]
    echoes = echoes_of(samples, IRREGULAR)
    errors = errors_deg(scene, echoes)
    assert {echo.channel for echo in echoes} == {1}
    assert len(errors) >= 0.9 * sum(len(train.samples) for train in scene.trains)
    assert np.mean(errors < 1) >= 0.9
    (warning,) = caplog.messages
    assert f"channel {column + 1} does not hear" in warning


@pytest.mark.parametrize(("column", "keeps_bearing"), [(3, True), (1, False)])
def test_what_is_left_of_a_tetrahedron_tells_only_what_it_knows(column, keeps_bearing):
    _, samples = porpoises_on(TETRAHEDRON, snaps_per_s=0)
    samples[:, column] = 0
    echoes = echoes_of(samples, TETRAHEDRON)
    assert {echo.elevation_deg for echo in echoes} == {None}
    assert (np.mean([echo.bearing_deg is not None for echo in echoes]) > 0.9) == keeps_bearing


def test_the_status_names_a_hydrophone_that_only_hisses(five):
    samples = five[1][:300_000].copy()
    samples[:, 2] = pcm(hiss(0.6))[:, 0]
    segmenter = pipeline(model="none", hydrophones=IRREGULAR).stage("segmenter", status_every_s=0.6)
    (status,) = of(Status, segmenter.push(*as_blocks(samples, live=True)))
    assert [one.channel for one in status.channels if one.dead] == [3]
    assert [one.echoes_on for one in status.channels] == [None, 1, 1, 1, 1]
