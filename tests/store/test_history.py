"""Searching a log's trains, and reviewing them by the keys that a search gives."""

import sqlite3
from contextlib import closing

import pytest
from commands import configured
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace
from streams import NOON, interleaved, of_kind, read_log, recording, train

from rt_sonar.errors import InputError, SonarError
from rt_sonar.events.messages import Confidence, Decision, Echo, Train, unix_s_of
from rt_sonar.store.corrections import (
    Change,
    ConflictError,
    change_reviews,
    reviewed_trains,
    teachable_counts,
)
from rt_sonar.store.history import Counts, TrainHistory
from rt_sonar.store.search import Search
from rt_sonar.store.whole_train import WholeTrain
from rt_sonar.store.writer import LogWriter


def store(db, results, run="run", **options):
    with closing(LogWriter(db, run, configured(**options))) as log:
        log.store(results)
    return db


def listed(db):
    with TrainHistory(db) as log:
        return log.page(Search(order="oldest"), 1000)


def labels(db):
    return [entry.train.reviewed_label for entry in listed(db)]


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    """Two models and none, at the same times and with equal ratios. Every third train is reviewed."""

    def varied(message):
        if not isinstance(message, Decision):
            return message
        outcome = "undecided" if message.label and message.train % 4 == 0 else message.outcome
        return replace(message, confidence=message.train % 5 / 5, model=message.source[0], outcome=outcome)

    kinds = ["saline", "glycerol", None] * 4
    results = recording("a.wav", kinds) + recording("b.wav", kinds[1:]) + recording("c.wav", kinds, used=0)
    db = store(tmp_path_factory.mktemp("mixed") / "log.db", list(map(varied, results)))
    change_reviews(
        db, [Change(e.key, None, ("saline", "seal")[n % 2]) for n, e in enumerate(listed(db)[::3])]
    )
    with TrainHistory(db) as log:
        yield log, of_kind(Train, read_log(db))


def is_wanted(search, found):
    decision, mine = found.decision, found.reviewed_label
    model, label, outcome = (
        (decision.model, decision.label or "unknown", decision.outcome) if decision else [None] * 3
    )
    reviews = {None: True, "left": not mine, "done": mine, "corrected": mine and decision and mine != label}
    pairs = (
        (search.model, model),
        (search.label, label),
        (search.outcome, outcome),
        (search.reviewed_label, mine),
    )
    return bool(
        (search.since or 0) <= unix_s_of((decision or found).utc) < (search.until or 1e10)
        and all(wanted in (None, own) for wanted, own in pairs)
        and reviews[search.review]
        and (decision or search.order != "uncertain")
    )


def maybe(*values):
    return st.sampled_from([None, None, *values])


@settings(max_examples=150)
@given(
    st.builds(
        Search,
        since=maybe(NOON + 3),
        until=maybe(NOON + 9),
        model=maybe("a", "' OR 1 --"),
        label=maybe("saline", "unknown"),
        outcome=maybe("decided", "undecided"),
        review=maybe("left", "done", "corrected"),
        reviewed_label=maybe(None, "seal"),
        order=st.sampled_from(["newest", "oldest", "uncertain"]),
    )
)
def test_any_search_pages_both_ways_through_just_its_trains(mixed, search):
    log, trains = mixed
    pages, afters = [], [""]
    while page := log.page(search, 4, afters[-1]):
        assert log.before(search, 4, page[0].key) == (afters[-2] if pages else None)
        pages += page
        afters.append(page[-1].key)
    wanted = [found for found in trains if is_wanted(search, found)]
    assert sorted((entry.train for entry in pages), key=lambda found: found.key) == wanted
    order = [e.train.decision.confidence if search.order == "uncertain" else e.filed_utc for e in pages]
    assert order == sorted(order, reverse=search.order == "newest")
    every = [found for found in trains if is_wanted(replace(search, review=None, reviewed_label=None), found)]
    assert log.counts(search) == Counts(len(wanted), len(every), sum(not t.reviewed_label for t in every))


def test_no_step_of_a_review_reads_through_all_of_a_sources_trains(tmp_path, monkeypatch):
    """SQLite's instructions are counted, in a log of 20 trains and in one of 400."""

    def counting(*arguments, **options):
        connection = connect(*arguments, **options)
        connection.set_progress_handler(lambda: steps.append(None), 10)
        return connection

    def work(trains):
        db = store(tmp_path / f"{trains}.db", recording(labels=["saline"] * trains, echoes=2))
        steps.clear()
        with TrainHistory(db) as log:
            (last,) = log.page(Search(review="left"), 1)
            change_reviews(db, [Change(last.key, None, "seal")])
            for search in (
                Search(),
                Search(label="saline"),
                Search(order="uncertain"),
                Search(review="done"),
            ):
                log.page(search, 5, last.key)
            assert teachable_counts(log) == {"seal": 1}
            assert len(WholeTrain(log, last.id).heard(10_000)) == len(next(reviewed_trains(db)).windows) == 2
        return len(steps)

    steps, connect = [], sqlite3.connect
    monkeypatch.setattr(sqlite3, "connect", counting)
    assert work(400) < 1.1 * work(20)


def test_the_models_and_their_labels_are_listed(mixed):
    assert (mixed[0].models(), mixed[0].labels()) == (["a", "b"], ["glycerol", "saline"])


def test_a_whole_train_is_its_own_among_its_neighbours(tmp_path):
    mine = train(0, 1.01, "glycerol", channel=2, used=3)
    db = store(tmp_path / "log.db", interleaved(train(0, 1.0), mine, train(1, 1.02, channel=2)))
    with TrainHistory(db) as log:
        whole = WholeTrain(log, log.page(Search(label="glycerol"), 1)[0].id)
        assert [replace(echo, source="a.wav") for echo in whole.heard(10_000)] == of_kind(Echo, mine)
        assert [echo.time_s for echo in whole.heard(3000)] == [1.01, 1.07]
        assert [replace(ratios, source="a.wav") for ratios in whole.ratios()] == of_kind(Confidence, mine)
        assert [mark.train for mark in whole.marks()] == [0, 1] * 4


def test_a_key_names_no_train_of_another_log(tmp_path):
    first, second = (store(tmp_path / f"{run}.db", recording(), run) for run in ("first", "second"))
    own, foreign = listed(second)[1].key, listed(first)[0].key
    for key in (foreign, "", f"{own}0", own.replace(".1.", f".{'9' * 19}."), own[:-1] + "9" * 19):
        with pytest.raises(InputError, match="no such train"):
            change_reviews(second, [Change(own, None, "seal"), Change(key, None, "seal")])
    assert labels(second) == [None, None]


def test_no_reviewer_overwrites_another_unseen(tmp_path):
    db = store(tmp_path / "log.db", recording())
    one, other = (entry.key for entry in listed(db))
    change_reviews(db, [Change(other, None, "seal")])
    with pytest.raises(ConflictError, match="labelled train 1 “seal”"):
        change_reviews(db, [Change(one, None, "boat"), Change(other, None, "boat")])
    assert labels(db) == [None, "seal"]
    change_reviews(db, [Change(other, None, "seal")])  # They agree.
    change_reviews(db, [Change(other, "seal", None)])
    with pytest.raises(ConflictError, match="withdrew"):
        change_reviews(db, [Change(other, "seal", "boat")])


def test_a_label_takes_the_spelling_that_the_log_knows(tmp_path):
    db = store(tmp_path / "log.db", recording(labels=["saline"] * 5))
    typed = ["Saline ", "UNKNOWN", "Grey\xa0 séal", "grey se\u0301al", "Other"]
    change_reviews(
        db, [Change(entry.key, None, label) for entry, label in zip(listed(db), typed, strict=True)]
    )
    assert labels(db) == ["saline", "unknown", "Grey séal", "Grey séal", "other"]


def test_a_locked_log_refuses_a_review_and_only_trains_with_sound_can_teach(tmp_path):
    db = store(tmp_path / "log.db", recording())
    changes = [Change(entry.key, None, label) for entry, label in zip(listed(db), "ab", strict=True)]
    with closing(sqlite3.connect(db)) as other, other:
        other.execute("DELETE FROM windows WHERE train = 0")
        with pytest.raises(SonarError, match="locked"):
            change_reviews(db, changes)
    change_reviews(db, changes)
    with TrainHistory(db) as log:
        assert teachable_counts(log) == {"a": 0, "b": 1}
