import numpy as np
import pytest
import soundfile
from commands import messages, only, run_here
from sounds import RATE_HZ, add_clicks, hiss, pcm
from streams import add_correction

from rt_sonar.errors import InputError
from rt_sonar.model.model_file import load_model
from rt_sonar.settings import Analysis
from rt_sonar.training.data.loading import LabelledFiles

FIRST_S, SECOND_S = (0.10, 0.11, 0.12), (0.30, 0.31)
SETTINGS = Analysis(train_gap=0.05)
RAVEN = "Selection\tChannel\tBegin Time (s)\tEnd Time (s)\tBegin File\tFile Offset (s)\tLabel\n"


def record(path, times_s=FIRST_S + SECOND_S, rate_hz=RATE_HZ, channels=1, seed=0):
    samples = np.roll(hiss(0.4, channels=channels, rate_hz=rate_hz), 1000 * seed, axis=0)
    for column in range(channels):
        add_clicks(samples, [round(t * rate_hz) for t in times_s], 30, column, rate_hz)
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, pcm(samples), rate_hz)
    return path


def write(path, text):
    path.write_bytes(text.encode())
    return path


def load(*paths, model=None):
    model = model and load_model(model)
    return LabelledFiles(map(str, paths)).load(
        SETTINGS, model and model.ear, spellings=model.labels if model else ()
    )


def trains(*paths, **how):
    data = load(*paths, **how)
    return list(zip(data.labels.tolist(), data.lengths.tolist(), strict=True))


def test_a_folders_name_is_the_label_however_it_is_named(tmp_path):
    files = record(tmp_path / "a b/day 1/x.wav", FIRST_S), record(tmp_path / "c/x.wav", SECOND_S)
    write(tmp_path / "c/notes.txt", "calm")
    assert trains(tmp_path) == trains(tmp_path, files[1]) == [("a b", 3), ("c", 2)]
    assert trains(tmp_path / "c") == trains(files[1]) == [("c", 2)]


@pytest.mark.parametrize(
    "text",
    [
        "0.09\t0.2\ta\n0.29\t0.4\tb\n",
        "\ufeff0,09\t0,2\ta\r\n0,29\t0,4\tb\r\n",
        "0.095\t0.105\ta\n0.105\t0.13\ta\n0.1\t0.13\ta\n0.29\t0.4\tb\n",
        "Label\tEnd Time (s)\tBegin Time (s)\na\t0.2\t0.09\nb\t0.4\t0.29\n",
    ],
)
def test_labels_beside_a_recording_or_named(tmp_path, text):
    recording = record(tmp_path / "x.wav")
    assert trains(write(tmp_path / "marks.txt", text), recording) == [("a", 3), ("b", 2)]
    with pytest.raises(InputError, match="name its recordings too"):
        load(tmp_path / "marks.txt")
    beside = write(tmp_path / "x.txt", text)
    assert trains(tmp_path) == trains(recording, beside) == [("a", 3), ("b", 2)]


def test_a_point_label_takes_the_nearest_echo(tmp_path):
    assert trains(record(tmp_path / "x.wav"), write(tmp_path / "x.txt", "0.112\t0.112\ta\n")) == [("a", 1)]


def test_one_table_for_several_recordings_and_channels(tmp_path):
    record(tmp_path / "x.wav", channels=2), record(tmp_path / "y.wav")
    table = write(
        tmp_path / "all.txt", f"{RAVEN}1\t2\t0.09\t0.2\tx.wav\t0.09\ta\n2\t1\t0.69\t0.8\ty.wav\t0.29\tb\n"
    )
    assert trains(tmp_path, table) == [("a", 3), ("b", 2)]
    with pytest.raises(InputError, match=r"all.txt, line 3: .*y.wav"):
        load(tmp_path / "x.wav", table)


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("0.09\t0.2\ta\n0.29\t9\tb\n", r"x.txt, line 2: .* lasts only 0.4 s"),
        ("0.2\t0.25\ta\n", "no labelled echo"),
    ],
)
def test_bad_selections_are_named(tmp_path, text, named):
    with pytest.raises(InputError, match=named):
        load(record(tmp_path / "x.wav"), write(tmp_path / "x.txt", text))


def test_nothing_is_left_out_silently(tmp_path, caplog):
    record(tmp_path / "a/x.wav"), record(tmp_path / "a/forgotten.wav"), record(tmp_path / "b/quiet.wav", ())
    write(tmp_path / "a/x.txt", "0.09\t0.2\tSeal\n0.22\t0.25\tSeal\n0.29\t0.4\tseal\n")
    assert trains(tmp_path) == [("Seal", 3), ("Seal", 2)]
    for named in ("forgotten.wav: has no labels", "quiet.wav: no echo", "line 2: no echo", "'seal' is taken"):
        assert named in caplog.text


def test_a_model_sets_the_rate_of_mixed_recordings(tmp_path):
    record(tmp_path / "a/x.wav"), record(tmp_path / "b/y.wav", rate_hz=384_000)
    assert load(tmp_path, model="bottles").rate_hz == 500_000


def test_sub_folders_are_groups_unless_a_label_has_only_one(tmp_path):
    for seed, folder in enumerate(["a/day1", "a/day1/x", "a/day2", "b/wav", "b/wav"]):
        record(tmp_path / folder / f"{seed}.wav", FIRST_S, seed=seed)
    data = load(tmp_path)
    assert data.groups.tolist() == [0, 0, 1, 2, 3]
    assert data.units.tolist() == ["groups"] * 3 + ["files"] * 2


def test_whole_files_are_held_out_for_each_label_that_has_two(tmp_path):
    for seed, label in enumerate("aab"):
        record(tmp_path / label / f"{seed}.wav", seed=seed)
    data = load(tmp_path)
    assert data.groups.tolist() == [0, 0, 1, 1, 2, 3]
    assert data.units.tolist() == ["files"] * 4 + ["trains"] * 2


def test_a_label_in_one_file_is_split_though_its_neighbours_are_not(tmp_path):
    for seed, other in enumerate("ab"):
        record(tmp_path / f"{seed}.wav", (0.05, 0.15, 0.25, 0.35), seed=seed)
        write(tmp_path / f"{seed}.txt", f"0\t0.1\ta\n0.1\t0.2\ta\n0.2\t0.3\t{other}\n0.3\t0.4\t{other}\n")
    assert load(tmp_path).groups.tolist() == [0, 0, 0, 0, 1, 1, 2, 3]


def test_the_channels_copies_of_a_train_count_as_one(tmp_path):
    data = load(record(tmp_path / "a/x.wav", channels=3))
    assert data.groups.tolist() == [0, 0, 0, 1, 1, 1]
    assert data.weights.sum() == pytest.approx(2)


@pytest.mark.parametrize(
    ("text", "groups"), [("0\t0.2\ta\n0.2\t0.4\ta\n", [0, 0, 1, 1]), ("0\t0.4\ta\n", [0, 1, 2, 3])]
)
def test_a_selection_stays_whole_unless_it_is_its_labels_only_one(tmp_path, text, groups):
    write(tmp_path / "x.txt", text)
    assert load(record(tmp_path / "x.wav", (0.05, 0.15, 0.25, 0.35))).groups.tolist() == groups


def test_a_copy_of_a_recording_is_no_second_file(tmp_path):
    (tmp_path / "y.wav").write_bytes(record(tmp_path / "x.wav").read_bytes())
    data = load(tmp_path)
    assert (data.groups.tolist(), data.weights.sum()) == ([0, 1, 0, 1], 2)


def test_an_accent_is_the_same_however_it_is_encoded(tmp_path):
    write(tmp_path / "x.txt", "0.09\t0.2\tu\u0308\n0.29\t0.4\t\u00fc\n")
    assert trains(record(tmp_path / "x.wav")) == [("\u00fc", 3), ("\u00fc", 2)]


def test_recorded_trains_keep_their_numbers_and_groups(tmp_path):
    windows = np.arange(4.0)[:, None] * np.ones(256)
    columns = {
        "train": [7, 2, 7, 5],
        "label": ["a", "Unknown", "a", "b"],
        "group": ["bay", "bay", "bay", "3"],
    }
    np.savez(tmp_path / "x.npz", windows=windows, sample_rate_hz=RATE_HZ, **columns)
    data = load(tmp_path / "x.npz")
    assert (data.numbers.tolist(), data.groups.tolist()) == ([2, 5, 7], [0, 1, 0])
    assert (data.labels.tolist(), data.rows[:, 0].tolist()) == (["unknown", "b", "a"], [1, 3, 0, 2])
    np.savez(tmp_path / "x.npz", windows=windows, sample_rate_hz=RATE_HZ, train=columns["train"])
    with pytest.raises(InputError, match="has no 'label'"):
        load(tmp_path / "x.npz")


def test_tables_keep_their_labels_unless_the_model_spells_them_out(tmp_path):
    rows = [",".join(f"{value:.3f}" for value in row) for row in np.random.default_rng(0).random((2, 60))]
    table = write(tmp_path / "x.csv", f"{rows[0]},M\n{rows[1]},R\n")
    assert trains(table) == [("M", 1), ("R", 1)]
    assert trains(table, model="cylinder-rock") == [("cylinder", 1), ("rock", 1)]
    with pytest.raises(InputError, match="takes sound"):
        load(table, model="bottles")
    with pytest.raises(InputError, match="no label column"):
        load(write(table, "\n".join(rows)))


@pytest.mark.parametrize("name", ["x.wav", "windows.npz", "pings.npz"])
def test_a_model_of_envelopes_is_refused_sound_of_any_kind(tmp_path, name):
    record(tmp_path / "x.wav")
    for key in ("windows", "pings"):
        columns = {key: np.ones((2, 256)), "train": [0, 1], "label": ["a", "b"]}
        np.savez(tmp_path / f"{key}.npz", sample_rate_hz=RATE_HZ, **columns)
    with pytest.raises(InputError, match=f"{name}: is sound, but the model cylinder-rock takes"):
        LabelledFiles([str(tmp_path / name)]).evaluated(Analysis(), load_model("cylinder-rock"))


def test_a_tables_group_column_gives_the_groups(tmp_path):
    rows = [",".join(map(str, row)) for row in np.random.default_rng(0).random((4, 60))]
    heading = ",".join(f"band{number}" for number in range(60))
    lines = [f"{row},M,{group}" for row, group in zip(rows, ["May", "June", "may", "July"], strict=True)]
    table = write(tmp_path / "x.csv", "\n".join([f"{heading},label,group", *lines]))
    assert load(table).groups.tolist() == [0, 1, 0, 2]


def test_a_logs_channels_and_repeated_analyses_count_once(tmp_path):
    log, recording = tmp_path / "log.db", record(tmp_path / "x.wav", channels=2)
    for criterion in (0.9, 0.96):
        run_here("classify", recording, "--train-gap", 0.05, "--criterion", criterion, "--db", log)
    for decision in range(1, 9):
        add_correction(log, decision, "shrimp")
    data = load(log)
    assert (len(data.labels), data.weights.sum(), len(set(data.groups))) == (4, 2, 2)
    logged = only("train", messages("export", log))
    assert sorted(data.numbers.tolist()) == sorted(train["train"] for train in logged)
    assert data.place("shrimp").startswith(f"{log}: {recording}, train ")


def test_a_log_gives_its_reviewed_trains_only(tmp_path):
    log = tmp_path / "any name"
    run_here("classify", record(tmp_path / "x.wav"), "--train-gap", 0.05, "--db", log)
    with pytest.raises(InputError, match="no reviewed train"):
        load(log)
    add_correction(log, 2, "shrimp")
    assert load(log).labels.tolist() == ["shrimp"]
