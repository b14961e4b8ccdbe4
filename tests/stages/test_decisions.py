"""The stopping rule, on a network small enough to work out by hand."""

from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace
from sounds import of

from rt_sonar import Confidence, Decision, Train
from rt_sonar.events.internal import Clips, Source
from rt_sonar.model.model import Model
from rt_sonar.settings import Analysis
from rt_sonar.stages.decision import Decider
from rt_sonar.stages.segmenter.segmenter import Segmenter


class Votes:
    """Ratios are the shares of the votes so far, with one vote for each label to begin with."""

    def evidence(self, responses):
        return responses.astype(float)

    def logits(self, totals, _counts):
        return totals

    def ratios_of(self, totals):
        return (totals + 1) / (totals + 1).sum(axis=1, keepdims=True)


MODEL = Model("votes", ("a", "b", "unknown"), Votes())


def judged(trains, votes, stops=()):
    count, segmenter, decider = len(trains), Segmenter(Analysis(), None), Decider(0.96, MODEL)
    last = [train not in trains[row + 1 :] for row, train in enumerate(trains)]
    columns = (
        np.zeros((count, 256), np.float32),
        np.ones(count, int),
        np.array(trains),
        np.arange(count) / 100,
        np.array(last),
    )
    source, messages = Source("test", 500_000, kind="clips", clip_length=256), []
    for since, until in pairwise(sorted({0, *stops, count})):
        (echoes,) = segmenter.push(Clips(source, since, 0, *(column[since:until] for column in columns)))
        (batch,) = decider.push(replace(echoes, responses=np.array(votes[since:until], np.float32)))
        messages += batch.messages
    return messages[1:]


@pytest.mark.parametrize(
    ("votes", "verdict"),
    [
        ([(20, 0, 0), (27, 0, 0), (0, 999, 0)], ("decided", "a", 2, 0.96)),
        ([(0, 3, 0), (0, 4, 0)], ("undecided", "b", 2, 0.8)),
        ([(0, 0, 97), (999, 0, 0)], ("unknown", None, 1, 0.98)),
        ([(1, 0, 0), (0, 0, 6)], ("unknown", None, 2, 0.7)),
    ],
)
def test_the_three_outcomes(votes, verdict):
    results = judged([7] * len(votes), votes)
    (decision,) = of(Decision, results)
    assert (decision.outcome, decision.label, decision.echoes, decision.confidence) == verdict
    assert (decision.train, decision.sample) == (7, 5000 * (decision.echoes - 1))
    assert [message.echoes for message in of(Confidence, results)] == list(range(1, decision.echoes + 1))
    assert (results[-1].echoes, results[-1].decision) == (len(votes), decision)
    assert decision.best_guess == (decision.label or "a")


@given(
    st.data(),
    st.lists(st.tuples(st.integers(0, 4), st.tuples(*[st.sampled_from([0, 0, 1, 30])] * 3)), min_size=1),
)
def test_interleaved_trains_get_one_decision_each_however_they_are_batched(data, rows):
    trains, votes = zip(*rows, strict=True)
    results = judged(trains, votes)
    assert judged(trains, votes, data.draw(st.lists(st.integers(1, len(rows))))) == results
    for number in set(trains):
        own = [result for result in results if result.train == number]
        alone = judged([number] * trains.count(number), [vote for train, vote in rows if train == number])
        assert [m.ratios for m in of(Confidence, own)] == [m.ratios for m in of(Confidence, alone)]
        assert len(of(Decision, own)) == 1
        assert isinstance(own[-1], Train)
