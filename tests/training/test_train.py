"""The `train` and `models` commands, and the recipes behind them, on simulated data."""

import signal
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import soundfile
from commands import command, messages, only, run, run_here
from sounds import RATE_HZ, add_clicks, gabor, hiss, pcm
from streams import add_correction

import rt_sonar
from rt_sonar.errors import InputError
from rt_sonar.evaluation.score import Score
from rt_sonar.evaluation.validation import Validation, describe, validation_of
from rt_sonar.events.internal import Source
from rt_sonar.events.messages import Decision
from rt_sonar.model.chirp import Chirp
from rt_sonar.model.model_file import load_model, save_model
from rt_sonar.pipeline import settings_for_model
from rt_sonar.settings import Analysis
from rt_sonar.sim import bottles
from rt_sonar.sim.scenes import bottle_scene, chirp_scene
from rt_sonar.stages.segmenter.plan import SegmenterPlan
from rt_sonar.training import hyperparameters
from rt_sonar.training.choose_ear import choose_ear
from rt_sonar.training.data.loading import LabelledFiles
from rt_sonar.training.estimate_band import estimate_band
from rt_sonar.training.recipes import train, train_on

TIMES_S = (np.arange(256) - 48) / RATE_HZ


def save_trains(path, labels, trains, **columns):
    lengths = [len(train) for train in trains]
    columns |= {"train": range(len(trains)), "label": labels}
    repeated = {key: np.repeat(values, lengths) for key, values in columns.items()}
    np.savez(path, windows=np.concatenate(trains), sample_rate_hz=RATE_HZ, **repeated)
    return path


def noisy(rng, echoes, snr_db):
    return echoes * 10 ** (rng.uniform(*snr_db) / 20) + rng.standard_normal(echoes.shape)


def clickers(path, seed, count, echoes):
    """Labels that are just what the made-up strangers are: bare clicks, narrow ones, and plain noise."""
    rng = np.random.default_rng(seed)
    shapes = {
        "dolphin": lambda: gabor(TIMES_S, rng.uniform(70e3, 110e3), 30e-6),
        "porpoise": lambda: gabor(TIMES_S, rng.uniform(125e3, 140e3), 120e-6),
        "noise": lambda: np.zeros(256),
    }
    labels = list(shapes) * count
    trains = [noisy(rng, np.array([shapes[label]() for _ in range(echoes)]), (15, 30)) for label in labels]
    return save_trains(path, labels, trains), labels


def table(path, seed, rows=80, level=1.0):
    rng = np.random.default_rng(seed)
    labels = ["low", "high"] * (rows // 2)
    centres = np.array([[20], [40]] * (rows // 2)) + rng.normal(0, 2, (rows, 1))
    values = (np.exp(-(((np.arange(60) - centres) / 9) ** 2)) + 0.05) * rng.uniform(0.6, 0.9, (rows, 60))
    lines = (",".join(f"{value:.6f}" for value in row) for row in values * level)
    path.write_text("".join(f"{line},{label}\n" for line, label in zip(lines, labels, strict=True)))
    return path, labels


def judged(path, model, **settings):
    return [
        each for each in rt_sonar.classify(path, model=str(model), **settings) if isinstance(each, Decision)
    ]


def decisions(path, model):
    """Each train's label if it was decided, or else its outcome."""
    return np.array([d.label if d.outcome == "decided" else d.outcome for d in judged(path, model)])


def trained(data, path, **options):
    save_model(train(LabelledFiles([str(data)]), Analysis(), **options), path)
    return path


@pytest.fixture(scope="module")
def own_bottles(tmp_path_factory):
    folder = tmp_path_factory.mktemp("own")
    scene = bottle_scene(
        np.random.default_rng(0),
        120,
        snr_db=(16, 24),
        echoes=(8, 12),
        interval_s=(0.003, 0.004),
        pause_s=0.06,
    )
    scene.write(folder / "bay.wav")
    return folder / "own.npz", run("train", folder, "--train-gap", 0.05, "-o", folder / "own.npz")


@pytest.fixture
def briefly(monkeypatch):
    """Fewer steps, for tests whose labels are easy to tell apart."""
    monkeypatch.setattr(hyperparameters, "ECHOES", replace(hyperparameters.ECHOES, steps=4000))


def test_training_says_how_good_the_model_is_and_models_repeats_it(own_bottles):
    path, done = own_bottles
    assert "decisions were right: between" in done.stdout
    assert not done.stderr
    assert run_here("models", path).stdout in done.stdout
    model = load_model(str(path))
    assert model.labels == ("glycerol", "kerosene", "saline", "unknown")
    assert 40e3 < model.ear.band_hz[0] < 70e3 < 135e3 < model.ear.band_hz[1] < 170e3


@pytest.mark.parametrize("snr_db", [(16, 24), (40, 70)])
def test_new_bottles_are_decided_though_clearer_or_first_misplaced(own_bottles, tmp_path, snr_db):
    rng, labels = np.random.default_rng(1), list(bottles.LIQUIDS) * 15
    trains = [noisy(rng, bottles.echo_train(rng, liquid, 12), snr_db) for liquid in labels]
    for echoes in trains[::4]:
        echoes[0] = np.roll(echoes[0], 55)
    path = save_trains(tmp_path / "new.npz", labels, trains)
    for model in own_bottles[0], "bottles":
        assert (decisions(path, model) == labels).sum() >= 42


def test_strangers_are_not_named(own_bottles, tmp_path):
    rng = np.random.default_rng(2)
    strangers = [
        *(bottles.clicks_and_echoes(rng, "air", 12)[number % 2] for number in range(20)),
        *(np.tile(gabor(TIMES_S, hz, 1e-3), (12, 1)) for hz in np.linspace(60e3, 140e3, 10)),
    ]
    strangers += [np.array([train[0] for train in rng.permutation(strangers)[:12]]) for _ in range(10)]
    path = save_trains(tmp_path / "new.npz", ["?"] * 40, [noisy(rng, train, (18, 40)) for train in strangers])
    for model in own_bottles[0], "bottles":
        assert (decisions(path, model) == "unknown").sum() >= 38


@pytest.mark.parametrize(("count", "echoes"), [(30, 10), (100, 1)])
def test_unknown_does_not_compete_with_clicks_or_noise(tmp_path, count, echoes):
    trained(clickers(tmp_path / "own.npz", 0, count, echoes)[0], tmp_path / "model.npz")
    path, labels = clickers(tmp_path / "new.npz", 1, 20, 15)
    assert (decisions(path, tmp_path / "model.npz") == labels).sum() >= 57


def test_clicks_below_the_usual_band_need_no_setting(tmp_path):
    for label, centre_hz in (("low", 14e3), ("high", 90e3)):
        samples = hiss(0.5)
        add_clicks(samples, range(20_000, 240_000, 10_000), 25, centre_hz=centre_hz, width_s=200e-6)
        (tmp_path / label).mkdir()
        soundfile.write(tmp_path / label / "x.wav", pcm(samples), RATE_HZ)
    cut_short = tmp_path / "high/x.wav"
    cut_short.write_bytes(cut_short.read_bytes()[:-1000])
    done = run("train", tmp_path, "--train-gap", 0.01, "--recipe", "paper", "-o", tmp_path / "model.npz")
    # Each file is read several times, at first in a band that misses the low clicks.
    assert (done.stderr.count("frames found"), done.stderr.count("no echo")) == (1, 0)
    model = load_model(str(tmp_path / "model.npz"))
    assert model.ear.band_hz[0] < 14e3 < 90e3 < model.ear.band_hz[1]
    assert (model.labels, model.ear.front_end.count, model.gateway.integrator) == (
        ("high", "low"),
        30,
        "accumulator",
    )
    assert model.provenance["validation"]["all"]["guessed"] == 44


def test_the_band_and_gate_come_from_the_echoes_and_not_the_rumble(tmp_path):
    rng = np.random.default_rng(3)
    echo = gabor(TIMES_S, 120e3, 60e-6) + gabor(TIMES_S - 260e-6, 120e3, 60e-6)
    trains = [
        noisy(rng, np.tile(echo, (50, 1)), (20, 20)) + rng.normal(0, 1, (50, 256)).cumsum(axis=1)
        for _ in "ab"
    ]
    found = estimate_band(
        LabelledFiles([str(save_trains(tmp_path / "x.npz", ["a", "b"], trains))]).load(Analysis())
    )
    assert 45e3 < found.band_hz[0] < 100e3 < 135e3 < found.band_hz[1] < 170e3
    assert found.gate[0] < 36 < 190 < found.gate[1]


@pytest.mark.parametrize(("length", "onset"), [(128, 30), (512, 20), (512, 333), (2048, 700)])
def test_the_onset_is_the_first_highlight_even_if_a_later_one_is_louder(tmp_path, length, onset):
    rng, times_s = np.random.default_rng(3), (np.arange(length) - onset) / RATE_HZ
    echoes = np.tile(0.6 * gabor(times_s) + gabor(times_s - 120e-6), (50, 1))
    path = save_trains(tmp_path / "x.npz", ["a", "b"], [noisy(rng, echoes, (12, 12)) for _ in "ab"])
    found = estimate_band(LabelledFiles([str(path)]).load(Analysis())).window
    assert (found.length, found.onset) == (length, pytest.approx(onset, abs=1))


def test_a_longer_window_trains_and_runs_on_clips_and_on_sound(tmp_path, briefly):
    """Only a highlight 250 samples after the first tells the labels apart."""
    rng, labels, onset = np.random.default_rng(5), ["one", "two"] * 40, 170
    times_s = (np.arange(512) - onset) / RATE_HZ
    echoes = {"one": gabor(times_s), "two": gabor(times_s) + 0.8 * gabor(times_s - 500e-6)}
    trains = [noisy(rng, np.tile(echoes[label], (4, 1)), (20, 30)) for label in labels]
    model = train(LabelledFiles([str(save_trains(tmp_path / "own.npz", labels, trains))]), Analysis())
    assert (model.ear.front_end.length, model.ear.front_end.onset) == (512, onset)
    save_model(model, tmp_path / "model.npz")

    rumble = 300 * np.sin(2 * np.pi * 2000 * times_s + 1)
    new = [noisy(rng, np.tile(echoes[label], (6, 1)), (20, 30)) + rumble for label in labels[:10]]
    path = save_trains(tmp_path / "new.npz", labels[:10], new)
    assert decisions(path, tmp_path / "model.npz").tolist() == labels[:10]

    sound = hiss(1.5)[:, 0] + 3000 * np.sin(2 * np.pi * 2000 / RATE_HZ * np.arange(750_000))
    for label, start in (("two", 50_000), ("one", 500_000)):
        sound[start + 10_000 * np.arange(8)[:, None] + np.arange(512)] += 500 * echoes[label]
    soundfile.write(tmp_path / "new.wav", pcm(sound), RATE_HZ)
    assert decisions(tmp_path / "new.wav", tmp_path / "model.npz").tolist() == ["two", "one"]


def test_chirp_recordings_give_a_model_that_integrates_over_pings(tmp_path):
    chirp = Chirp(16_000, 2000, 6000, 0.03)
    scenes = [
        chirp_scene(np.random.default_rng(0), 200, chirp, echoes=(5, 7)),
        chirp_scene(np.random.default_rng(1), 80, chirp),
    ]
    scenes[0].write(tmp_path / "own.wav"), scenes[1].write(tmp_path / "new.wav")
    run_here("train", tmp_path / "own.wav", "--chirp", "2000:6000:0.03", "-o", tmp_path / "model.npz")
    # Most are decided by their first ping, unless more is asked.
    found = judged(tmp_path / "new.wav", tmp_path / "model.npz", criterion=0.995)
    origins = scenes[1].truth().trains_at(np.array([d.sample for d in found])).tolist()
    assert len({n for d, n in zip(found, origins, strict=True) if d.label == scenes[1].trains[n].label}) >= 72
    assert any(d.outcome == "decided" and d.echoes > 1 for d in found)


def test_a_table_gives_a_level_free_model_that_the_seed_repeats(tmp_path):
    own, _ = table(tmp_path / "own.csv", 0)
    run_here("train", own, "-o", tmp_path / "a", "--seed", 1)
    for name, seed in (("b", 1), ("c", 2)):
        trained(own, tmp_path / name, seed=seed)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes() != (tmp_path / "c").read_bytes()
    new, labels = table(tmp_path / "new.csv", 1, level=0.01)
    assert (decisions(new, tmp_path / "a") == labels).mean() > 0.9
    new.write_text("0.5," * 59 + "0.5\n" + "0.0," * 59 + "0.0\n")
    assert decisions(new, tmp_path / "a").tolist() == ["unknown", "unknown"]


def test_a_duplicated_table_shows_no_more_than_the_table(tmp_path):
    names = [str(table(tmp_path / name, 0, rows=40)[0]) for name in ("a.csv", "b.csv")]
    data = LabelledFiles(names).load(Analysis())
    assert data.groups.tolist() == [*range(40)] * 2
    validation = validation_of(train_on(data, None))
    assert "the 80 count as 40 independent" in validation.report()
    assert "too little data" in next(validation.cautions())


def test_the_report_says_what_was_held_out_and_why_it_shows_little():
    each = Score(trains=100, decided=0, right=0, unknown=0, guessed=50, echoes=100)
    validation = Validation(
        all=Score(200, 0, 0, 0, 100, 200), labels={"a": each, "b": each}, folds=5, whole={"a": "files"}
    )
    assert validation.report().startswith("On held-out files of 'a' and trains of 'b' (5 folds")
    assert "cannot be told apart" in next(validation.cautions())


def test_a_label_of_long_sounds_is_told_why_it_has_no_echoes(tmp_path):
    clicks, tone = hiss(0.3), hiss(0.3)
    add_clicks(clicks, [50_000, 100_000], 25)
    tone[70_000:75_000, 0] += 20 * tone.std() * np.sin(np.arange(5000))
    for label, samples in (("click", clicks), ("tone", tone)):
        (tmp_path / label).mkdir()
        soundfile.write(tmp_path / label / "x.wav", pcm(samples), RATE_HZ)
    with pytest.raises(InputError, match=r"'tone'.*longer than 20 ms"):
        train(LabelledFiles([str(tmp_path)]), Analysis())


def test_the_1988_recipe_is_one_network_of_12_sigmoids(tmp_path):
    data = LabelledFiles([str(table(tmp_path / "own.csv", 0, rows=20)[0])]).load(Analysis())
    model = train_on(data, None, "paper")
    assert [layer.shape for layer in model.gateway.network.weights] == [(1, 60, 12), (1, 12, 2)]
    assert model.provenance["validation"]["all"]["guessed"] == 20


def test_a_few_reviewed_trains_train_with_a_warning_and_decide_little(tmp_path):
    scene = bottle_scene(np.random.default_rng(4), 18, interval_s=(0.003, 0.004))
    scene.write(tmp_path / "bay.wav")
    run_here("classify", tmp_path / "bay.wav", "--db", tmp_path / "log.db")
    for decision, true in enumerate(scene.trains[:6], 1):
        add_correction(tmp_path / "log.db", decision, true.label)
    warnings = run_here("train", tmp_path / "log.db", "-o", tmp_path / "model.npz").stderr
    assert "'saline' has only 2 trains" in warnings
    assert "too little data" in warnings
    assert np.isin(decisions(tmp_path / "bay.wav", tmp_path / "model.npz")[6:], bottles.LIQUIDS).sum() <= 2


@pytest.mark.parametrize(
    ("labels", "groups", "named"),
    [
        ("aaaa", [0, 1, 2, 3], "only the label 'a'"),
        (["a", "a", "unknown", "unknown"], [0, 1, 2, 3], "only the label 'a'"),
        ("aaab", [0, 1, 2, 3], r"x.npz, train 3: .*'b' has only one train"),
        ("aabb", [0, 1, 2, 2], "'b' has trains of one group only"),
    ],
)
def test_data_that_cannot_be_validated_is_refused(tmp_path, labels, groups, named):
    path = save_trains(
        tmp_path / "x.npz", list(labels), np.random.default_rng(0).random((4, 2, 256)), group=groups
    )
    with pytest.raises(InputError, match=named):
        train(LabelledFiles([str(path)]), Analysis())


def two_pitches(folder, rates_hz):
    """Recordings of one train each, of a low click or a high one, at each rate in turn."""
    rng = np.random.default_rng(0)
    for number, rate_hz in enumerate(rates_hz * 3):
        for label, centre_hz in (("low", 70e3), ("high", 125e3)):
            samples = hiss(0.25, rate_hz=rate_hz)[997 * number + len(label) :][: rate_hz // 6]
            at = (np.arange(0.05, 0.15, 0.01) * rate_hz).astype(int)
            add_clicks(samples, at, 25, 0, rate_hz, centre_hz=centre_hz * rng.uniform(0.9, 1.1))
            (folder / label).mkdir(exist_ok=True)
            soundfile.write(folder / label / f"{number:02}.wav", pcm(samples), rate_hz)


def test_a_model_learns_from_several_rates_and_keeps_its_settings(tmp_path, briefly):
    two_pitches(tmp_path, [500_000, 384_000])
    model = train(LabelledFiles([str(tmp_path)]), Analysis(train_gap=0.04, train_limit=0.2))
    save_model(model, path := tmp_path / "model.npz")
    assert "with --train-gap 0.04 --train-limit 0.2" in describe(load_model(str(path)))
    for name in ("high/00.wav", "high/01.wav"):
        opened, *stream = rt_sonar.classify(tmp_path / name, model=str(path))
        assert (opened.train_gap_s, opened.train_limit_s) == (0.04, 0.2)
        assert [message.best_guess for message in stream if isinstance(message, Decision)] == ["high"]
    (opened,) = only("opened", messages("classify", tmp_path / name, "--model", path, "--train-gap", 0.5))
    assert (opened["train_gap_s"], opened["train_limit_s"]) == (0.5, 0.2)


def test_a_kept_range_can_be_turned_off_and_does_not_refuse_cut_echoes(tmp_path):
    model = load_model("bottles")
    ear = model.ear.keeping(Analysis(range=(2, 5), click_channel=2, channel=(1,)))
    save_model(replace(model, ear=ear), path := tmp_path / "active.npz")
    assert settings_for_model({"model": path}).analysis == Analysis(
        model=str(path), range=(2, 5), click_channel=2
    )
    assert settings_for_model({"model": path, "range": "none"}).analysis == Analysis(model=str(path))
    assert len(decisions(clickers(tmp_path / "x.npz", 0, 1, 3)[0], path)) == 3


def test_a_model_from_a_log_takes_the_slower_recordings_that_the_log_came_from(tmp_path):
    samples = hiss(2, rate_hz=384_000)
    add_clicks(
        samples,
        [40_000 + 180_000 * n + 4000 * k for n in range(4) for k in range(8)],
        30,
        0,
        384_000,
        centre_hz=150e3,
    )
    soundfile.write(tmp_path / "x.wav", pcm(samples), 384_000)
    run_here("classify", tmp_path / "x.wav", "--train-gap", 0.1, "--db", tmp_path / "log.db")
    for decision, label in enumerate("abab", 1):
        add_correction(tmp_path / "log.db", decision, label)
    ear, *_ = choose_ear(LabelledFiles([str(tmp_path / "log.db")]), Analysis(), "default", None)
    assert SegmenterPlan.of(Source("x.wav", 384_000), Analysis(), ear).band_hz == ear.band_hz


def test_the_output_never_replaces_data(tmp_path):
    own, other = table(tmp_path / "own.csv", 0)[0], table(tmp_path / "other.csv", 1)[0]
    before = own.read_bytes(), other.read_bytes()
    assert "is an input" in run_here("train", own, "-o", own, status=2).stderr
    assert "a table of echoes" in run_here("train", "-o", other, own, status=2).stderr
    assert "no folder" in run_here("train", own, "-o", tmp_path / "no/model.npz", status=2).stderr
    assert (own.read_bytes(), other.read_bytes()) == before


def test_a_failed_or_interrupted_training_leaves_the_old_model(tmp_path):
    model, old = (
        tmp_path / "model.npz",
        Path(__file__).parents[1].joinpath("released/model-version-1.npz").read_bytes(),
    )
    model.write_bytes(old)
    run_here("train", tmp_path / "missing.csv", "-o", model, status=1)
    own = save_trains(
        tmp_path / "own.npz", ["a", "A", "b", "b"], np.random.default_rng(0).random((4, 9, 256))
    )
    with subprocess.Popen(command("train", own, "-o", model), stderr=subprocess.PIPE, text=True) as process:
        assert "is taken to be" in process.stderr.readline()  # the data is read, and fitting begins
        process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.stderr.read()
    assert (process.returncode, model.read_bytes()) == (130, old)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["model.npz", "own.npz"]


def test_models_lists_the_shipped_ones_and_prints_their_cards():
    assert "porpoise: noise, porpoise, unknown" in run_here("models").stdout
    assert "simulated" in run_here("models", "bottles").stdout
    assert "no such model" in run_here("models", "bottle", status=1).stderr
