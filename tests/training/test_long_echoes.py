"""Training on whole pings and on recordings of long echoes."""

import logging
from dataclasses import replace

import numpy as np
import pytest
import soundfile
from commands import messages, only, run

import rt_sonar
from rt_sonar.display.repeats import counting_repeats
from rt_sonar.errors import InputError
from rt_sonar.evaluation.hearing import hearing_of
from rt_sonar.model.cochlea import Cochlea
from rt_sonar.model.model_file import save_model
from rt_sonar.settings import Analysis
from rt_sonar.sim.air import NOISE, example_pings
from rt_sonar.training.choose_ear import choose_ear
from rt_sonar.training.data.loading import LabelledFiles, NoEchoError
from rt_sonar.training.long_echoes.front_ends import favoured_ears
from rt_sonar.training.recipes import train

AIR, NEW = example_pings(45, repeats=2), example_pings(15, seed=1)
IN_AIR = {"range": (0.4, 2), "sound_speed": 343}
RNG = np.random.default_rng(0)


@pytest.fixture(scope="module")
def classifier():
    """It is trained with no setting. Three of its pings have no echo, and the hedges have more hiss."""
    pings = AIR.pings + RNG.normal(0, NOISE, AIR.pings.shape) * (AIR.labels == "hedge")[:, None]
    pings[[0, 6, 12], 500:] = RNG.normal(0, NOISE, (3, pings.shape[1] - 500))
    return rt_sonar.Classifier(AIR.rate_hz).fit(pings, AIR.labels, AIR.placements)


def saved(tmp_path, pings, labels, rate_hz=AIR.rate_hz, **others):
    np.savez(tmp_path / "pings.npz", pings=pings, label=labels, sample_rate_hz=rate_hz, **others)
    return LabelledFiles([str(tmp_path / "pings.npz")])


def recordings(folder, sounds, labels, rate_hz=AIR.rate_hz):
    for number, (sound, label) in enumerate(zip(sounds, labels, strict=True)):
        (folder / label).mkdir(exist_ok=True)
        soundfile.write(folder / label / f"{number}.wav", sound, rate_hz, "FLOAT")
    return LabelledFiles([str(folder)])


def in_a_stream(pings):
    return np.r_[RNG.normal(0, NOISE, 40_000), np.ravel(pings), RNG.normal(0, NOISE, 30_000)]


def assert_hears_the_echoes(ear):
    window = ear.front_end
    assert 30_000 < ear.band_hz[0] < 38_000 < 42_000 < ear.band_hz[1] < 50_000
    assert 0.003 < window.length / window.rate_hz < 0.007
    assert window.rate_hz < 160_000


def test_the_report_counts_silent_pings_and_notices_the_outgoing_pulse_and_a_telling_background(classifier):
    assert_hears_the_echoes(classifier.model_.ear)
    hearing = hearing_of(classifier.model_)
    assert hearing.counts == {"post": (30, 3), "two posts": (30, 0), "hedge": (30, 0)}
    assert hearing.control.predicts
    assert "starts with the outgoing pulse" in classifier.describe()
    assert "give --range" in classifier.describe()


def test_a_model_from_records_names_new_records_and_a_stream(classifier, tmp_path):
    assert classifier.score(NEW.pings, NEW.labels) > 0.95
    classifier.save(tmp_path / "air.npz")
    pauses = RNG.normal(0, NOISE, (15, 150_000))
    sound = in_a_stream(np.c_[NEW.pings.reshape(15, -1), pauses])
    stream = rt_sonar.classify(sound, NEW.rate_hz, model=str(tmp_path / "air.npz"))
    assert [each.best_guess for each in stream if isinstance(each, rt_sonar.Decision)] == NEW.labels[
        ::3
    ].tolist()


def test_the_classifiers_answers_agree_with_each_other(classifier):
    pings = np.r_[NEW.pings, RNG.normal(0, NOISE, (1, NEW.pings.shape[1]))]
    guesses, decisions, features = (
        classifier.predict(pings),
        classifier.decide(pings),
        classifier.transform(pings),
    )
    assert all(decision in (None, guess) for decision, guess in zip(decisions, guesses, strict=True))
    assert np.isnan(features).any(axis=1).tolist() == [False] * 45 + [True]
    assert decisions[-1] is None
    figures = classifier.evaluate(pings, [*NEW.labels, "post"]).figures
    assert (figures["trains"], figures["without_echo"]) == (45, 1)
    assert figures["decisions"] == sum(decision is not None for decision in decisions)
    together = classifier.predict_proba(NEW.pings, trains=NEW.placements)
    assert (together[::3] == together[2::3]).all()


def test_the_classifier_waits_for_as_many_echoes_as_its_model_asks(classifier, tmp_path):
    save_model(replace(classifier.model_, least_echoes=3), tmp_path / "slow.npz")
    slow = rt_sonar.Classifier.load(tmp_path / "slow.npz", NEW.rate_hz, criterion=0.6)
    assert not any(slow.decide(NEW.pings))
    assert any(slow.decide(NEW.pings, trains=NEW.placements))


def test_scikit_learn_takes_the_classifier():
    from sklearn.model_selection import GroupKFold, cross_val_score

    wanted = AIR.labels != "two posts"
    pings, labels, groups = (
        AIR.pings[wanted],
        np.where(AIR.labels == "post", 10, 9)[wanted],
        AIR.placements[wanted],
    )
    estimator = rt_sonar.Classifier(AIR.rate_hz, **IN_AIR)
    scores = cross_val_score(
        estimator, pings, labels, groups=groups // 3, cv=GroupKFold(2), scoring="roc_auc"
    )
    assert scores.min() > 0.95


def test_ragged_rows_are_named():
    with pytest.raises(rt_sonar.SonarError, match="cut all the pings to one length"):
        rt_sonar.Classifier(AIR.rate_hz).fit([AIR.pings[0], AIR.pings[1, :-1]], ["a", "b"])


def test_recordings_at_2_mhz_with_loud_spikes_get_the_band_of_their_echoes(tmp_path):
    fast = example_pings(9, repeats=1, rate_hz=2_000_000)
    pings = fast.pings[:, 4000:]
    pings[:, 1000::3001] += 0.5
    files = recordings(tmp_path, pings, fast.labels, fast.rate_hz)
    ear = choose_ear(files, Analysis(), "default", None).ear
    assert_hears_the_echoes(ear)
    assert files.load(Analysis(), ear).lengths.tolist() == [1] * 9


def test_short_recordings_that_start_with_the_outgoing_pulse_give_their_echoes_and_not_that(tmp_path):
    files = recordings(tmp_path, AIR.pings[:24:2], AIR.labels[:24:2])
    ear = choose_ear(files, Analysis(), "default", None).ear
    data = files.load(Analysis(), ear)
    assert np.sort(data.times_s) == pytest.approx(np.sort(2 * AIR.ranges_m[:24:2] / 343), abs=4e-4)


@pytest.mark.parametrize("settings", [Analysis(), Analysis(**IN_AIR)], ids=["no setting", "range"])
@pytest.mark.parametrize("pause", [5000, 22_000])
def test_a_continuous_recording_of_a_sonar_gives_its_echoes_and_not_its_pulses(tmp_path, settings, pause):
    spaced = np.c_[AIR.pings, RNG.normal(0, NOISE, (90, pause))]
    labels = sorted(set(AIR.labels))
    files = recordings(tmp_path, [in_a_stream(spaced[AIR.labels == label]) for label in labels], labels)
    ear = choose_ear(files, settings, "default", None).ear
    assert_hears_the_echoes(ear)
    data = files.load(settings, ear)
    assert len(data.rows) == 90
    assert set(data.labels) == set(labels)
    assert 0.002 < abs(data.rows).max(axis=1).min() < abs(data.rows).max() < 0.5  # the outgoing pulse is 0.7


def test_echoes_of_one_level_are_not_taken_for_outgoing_pulses(tmp_path):
    echoes = AIR.pings[:, 500:] / abs(AIR.pings[:, 500:]).max(axis=1, keepdims=True) / 50
    spaced = np.c_[echoes, np.zeros((90, 9000))] + RNG.normal(0, NOISE, (90, 12_250))
    labels = sorted(set(AIR.labels))
    files = recordings(tmp_path, [in_a_stream(spaced[AIR.labels == label]) for label in labels], labels)
    assert not choose_ear(files, Analysis(), "default", None).ear.front_end.listening_s


@pytest.mark.parametrize("long", [True, False])
def test_pings_without_an_echo_are_counted_in_a_continuous_recording(classifier, tmp_path, long):
    spaced = np.c_[AIR.pings[AIR.labels == "post"], RNG.normal(0, NOISE, (30, 8750))]  # 50 ms apart
    if not long:
        since = np.arange(spaced.shape[1]) - np.array([[50], [1500]])
        clicks = [0.7, 0.03] @ (np.cos(1.3 * since) * np.exp(-((since / 5) ** 2)))
        spaced = clicks + RNG.normal(0, NOISE, spaced.shape)
    spaced[[5, 20, 21, 22, 29], 500:] = RNG.normal(0, NOISE, (5, spaced.shape[1] - 500))
    ear = classifier.model_.ear if long else None
    files = recordings(tmp_path, [in_a_stream(spaced)], ["post"])
    assert files.load(Analysis(**IN_AIR), ear).counts == {"post": (30, 5)}

    (tmp_path / "post" / "0.txt").write_text("0.15\t0.89\tnear\n1.0\t1.7\tfar\n")
    files = LabelledFiles([str(tmp_path / "post" / "0.wav")])
    assert files.load(Analysis(**IN_AIR), ear).counts == {"near": (15, 1), "far": (13, 4)}


def test_long_windows_that_are_cut_already_get_the_long_recipe(classifier, tmp_path):
    first = classifier.model_.ear
    whole = saved(tmp_path, AIR.pings, AIR.labels, group=AIR.placements)
    data = whole.load(Analysis(), first)
    cut = tmp_path / "cut.npz"
    np.savez(
        cut, windows=data.rows, label=data.labels.tolist(), train=data.groups, sample_rate_hz=data.rate_hz
    )
    model = train(LabelledFiles([str(cut)]), Analysis(**IN_AIR))
    assert_hears_the_echoes(model.ear)
    assert model.ear.front_end.onset == pytest.approx(first.front_end.onset, abs=3)
    save_model(model, tmp_path / "again.npz")
    assert rt_sonar.Classifier.load(tmp_path / "again.npz", NEW.rate_hz).score(NEW.pings, NEW.labels) > 0.95

    blind = choose_ear(LabelledFiles([str(cut)]), Analysis(), "default", None).ear
    with pytest.raises(InputError, match="outgoing pulse for the echo: give --range"):
        whole.load(Analysis(), blind)

    both = LabelledFiles([str(cut), str(tmp_path / "pings.npz")])
    ear = choose_ear(both, Analysis(), "default", None).ear
    assert ear.front_end.listening_s
    assert len(both.load(Analysis(), ear).rows) == 180


@pytest.mark.parametrize(("rate_hz", "length", "width"), [(96_000, 256, 25), (500_000, 1024, 25)])
def test_cut_clicks_keep_the_click_recipe_in_a_window_of_milliseconds(tmp_path, rate_hz, length, width):
    since = np.arange(length) - 48
    windows = np.cos(1.3 * since) * np.exp(-((since / width) ** 2)) + RNG.normal(0, 0.02, (40, length))
    np.savez(
        tmp_path / "x.npz", windows=windows, label=["a", "b"] * 20, train=range(40), sample_rate_hz=rate_hz
    )
    ear = choose_ear(LabelledFiles([str(tmp_path / "x.npz")]), Analysis(), "default", None).ear
    assert type(ear.front_end) is Cochlea


def test_records_of_nothing_but_the_outgoing_pulse_teach_nothing(tmp_path):
    pings = AIR.pings.copy()
    pings[:, 500:] = RNG.normal(0, NOISE, pings[:, 500:].shape)
    files = saved(tmp_path, pings, AIR.labels)
    with pytest.raises(NoEchoError, match=r"no ping gave an echo.*--range"):
        files.load(Analysis(), choose_ear(files, Analysis(), "default", None).ear)


def test_clicks_in_records_get_the_click_window(tmp_path):
    since = np.arange(2000) - RNG.uniform(400, 1500, (40, 1))
    pings = np.cos(1.3 * since) * np.exp(-((since / 5) ** 2)) + RNG.normal(0, 0.01, since.shape)
    front_end = choose_ear(
        saved(tmp_path, pings, ["a", "b"] * 20, 500_000), Analysis(), "default", None
    ).ear.front_end
    assert (type(front_end), front_end.length) == (Cochlea, 256)


def test_the_spectrum_is_chosen_where_only_its_lines_differ_and_never_by_a_folds_own_trains(tmp_path):
    rng, labels = np.random.default_rng(1), np.arange(60) % 2
    since_s = np.arange(5000) / 250e3 - rng.uniform(0.006, 0.012, (60, 1))
    lines_hz = (
        37e3
        + 1000 * np.arange(7)[:, None, None]
        + 300 * labels[:, None] * (-1) ** np.arange(7)[:, None, None]
    )
    tones = np.sin(2 * np.pi * (lines_hz * since_s + rng.random((7, 60, 1))))
    pings = tones.sum(axis=0) * np.exp(-((since_s / 0.002) ** 2))
    files = saved(tmp_path, pings + rng.normal(0, 0.01, pings.shape), labels, group=np.arange(60))
    ear, folds = choose_ear(files, Analysis(), "default", None).ear, np.arange(60) // 20
    data = files.load(Analysis(), ear)
    ears = favoured_ears(data, ear, folds)
    assert ears[-1].front_end.kind == "spectrum"
    data.rows[folds == 0] = RNG.normal(size=data.rows[folds == 0].shape)
    assert favoured_ears(data, ear, folds)[0] == ears[0]


def test_folders_give_labels_and_groups_to_files_of_one_ping(tmp_path):
    for row in range(12):
        folder = tmp_path / AIR.labels[row] / f"place {AIR.placements[row]}" / "data"
        folder.mkdir(parents=True, exist_ok=True)
        np.savetxt(folder / f"{row}.csv", AIR.pings[None, row, : 3750 - row], delimiter=",")
        (folder / "notes.txt").write_text("It was windy.")
    files = LabelledFiles([str(tmp_path)], Analysis(sample_rate=AIR.rate_hz))
    data = files.load(Analysis(), choose_ear(files, Analysis(), "default", None).ear)
    assert sorted(data.labels) == sorted(AIR.labels[:12])
    assert np.bincount(data.groups).tolist() == [2] * 6


def test_replay_takes_pings_and_draws_them(classifier, tmp_path):
    classifier.save(tmp_path / "air.npz")
    np.save(tmp_path / "x.npy", NEW.pings[:9])
    options = "--model", "air.npz", "--sample-rate", 250_000, "--speed", "max", "--plot", "x.svg"
    assert "9 echoes in 9 trains" in run("replay", "x.npy", *options, cwd=tmp_path).stdout
    assert "best guess hedge: records" in (tmp_path / "x.svg").read_text()


def test_a_warning_that_many_files_give_is_one_line_and_a_count(caplog):
    with counting_repeats():
        for number in [*range(50), 0]:
            logging.getLogger("rt_sonar").warning("%d.wav: %d clicks gave no echo", number, number)
    assert caplog.messages == [
        "0.wav: 0 clicks gave no echo",
        "49.wav: 49 clicks gave no echo (and 48 more like it)",
    ]


def test_live_input_is_heard_and_its_published_responses_are_powers(classifier, tmp_path):
    classifier.save(tmp_path / "air.npz")
    sound = in_a_stream(NEW.pings[6:9]).astype("<f4")
    sound.tofile(tmp_path / "raw")
    with (tmp_path / "raw").open("rb") as raw:
        options = "--stdin", "--rate", NEW.rate_hz, "--encoding", "f32le", "--model", tmp_path / "air.npz"
        assert [each["best_guess"] for each in only("decision", messages("live", *options, stdin=raw))] == [
            "hedge"
        ]
    stream = rt_sonar.classify(sound, NEW.rate_hz, model=str(tmp_path / "air.npz"))
    echo = next(each for each in stream if isinstance(each, rt_sonar.Echo))
    assert np.frombuffer(echo.response, "<f4").max() == pytest.approx(1000, rel=1e-3)  # 30 dB over the floor
