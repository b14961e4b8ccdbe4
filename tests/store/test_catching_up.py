"""Joining a log's decisions to a stream's, whatever either has missed."""

import tempfile
from contextlib import closing
from pathlib import Path

import pytest
from commands import configured, eventually, free_endpoint, started
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace
from streams import NOON, of_kind, train

from rt_sonar.events.messages import Decision
from rt_sonar.store import reader
from rt_sonar.store.catching_up import stored_then_live
from rt_sonar.store.writer import LogWriter


def decision(number):
    return replace(of_kind(Decision, train(number, number))[0], run="run")


def followed(db, steps, since_s=0):
    """Each step stores the decisions of some trains, and then brings some by the stream."""
    with closing(LogWriter(db, "run", configured())) as log:

        def batches():
            for stored, heard in steps:
                log.store(list(map(decision, stored)))
                yield list(map(decision, heard))

        return [message.train for batch in stored_then_live(batches(), db, since_s) for message in batch]


@settings(max_examples=15)
@given(st.lists(st.tuples(st.integers(0, 5), st.none() | st.integers(0, 5)), max_size=12))
def test_each_decision_comes_once_whenever_it_is_stored_and_heard(fates):
    steps = [
        [[number for number, fate in enumerate(fates) if fate[way] == step] for way in (0, 1)]
        for step in range(6)
    ]
    with tempfile.TemporaryDirectory() as folder:
        assert sorted(followed(Path(folder, "log.db"), steps)) == list(range(len(fates)))


def test_a_hole_is_filled_in_order_across_pages(tmp_path, monkeypatch):
    monkeypatch.setattr(reader, "PAGE", 2)
    steps = [(range(6), [5]), ([6, 7, 8], [8]), ([], [9]), ([9, 10], [10])]
    assert followed(tmp_path / "log.db", steps, NOON + 2) == list(range(2, 11))


def test_since_holds_back_only_what_comes_from_the_log(tmp_path):
    assert followed(tmp_path / "log.db", [([0], []), ([1], [1]), ([2], [])], NOON + 2) == [1, 2]


@pytest.mark.parametrize("form", ["text", "json", "csv", "raven", "audacity"])
def test_every_format_prints_a_decision_while_the_station_runs(tmp_path, form):
    db, out = tmp_path / "log.db", tmp_path / "out"
    arguments = ("subscribe", free_endpoint(), "--db", db, "--format", form, "-o", out)
    with closing(LogWriter(db, "run", configured())) as log, started(*arguments):
        for number, label in enumerate(["saline", "glycerol"]):
            log.store(train(number, number, label))
            eventually(lambda: out.exists() and label in out.read_text())  # noqa: B023
