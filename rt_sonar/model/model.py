"""A trained model: how it listens, and how it judges what it hears."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from rt_sonar.events.internal import ENVELOPE
from rt_sonar.events.messages import UNKNOWN
from rt_sonar.model.cues import NO_MARKS, Cues, Observed
from rt_sonar.model.front_end import Ear
from rt_sonar.model.gateway import DECIMALS, Gateway
from rt_sonar.model.goodness_of_fit import FitTest, vectors_of
from rt_sonar.model.trains import positions, running_totals


@dataclass(frozen=True)
class Model:
    """A gateway, whose outputs `labels` names, and an ear. A model without an ear takes only envelopes.

    Judging takes three steps, and the caller keeps each train's state between them: `evidence` for each echo,
    `scores` from the running totals of that, and `ratios_of` the scores. With a `fit_test`, the last label is
    `unknown`. No train is settled before it has `least_echoes`.
    """

    name: str
    labels: tuple[str, ...]
    gateway: Gateway
    ear: Ear | None = None
    provenance: dict[str, Any] = field(default_factory=dict)
    cues: Cues = field(default_factory=Cues)
    fit_test: FitTest | None = None
    least_echoes: int = 1

    @property
    def targets(self) -> tuple[str, ...]:
        """The labels other than `unknown`."""
        return tuple(label for label in self.labels if label != UNKNOWN)

    @property
    def takes_envelopes(self) -> bool:
        """Whether it can judge the rows of an envelope table."""
        return not self.ear or self.ear.front_end.takes_envelopes

    @property
    def hears_waveforms(self) -> bool:
        """Whether it needs each echo's window as well as its response."""
        return bool(self.cues.timing or (self.fit_test and self.fit_test.of_waveforms))

    @property
    def response_size(self) -> int:
        """The number of values in each echo's response."""
        return len(self.ear.front_end.centres_hz) if self.ear else ENVELOPE

    def evidence(
        self, echoes: Observed, before: np.ndarray = NO_MARKS
    ) -> tuple[np.ndarray, np.ndarray | None]:
        """What each echo adds to its train's total, and the marks that `Cues.evidence` describes.

        The columns are the response's, the cues', and last the misfit to each target.
        """
        columns, marks = self.cues.evidence(self.ear, echoes, before)
        if self.fit_test:
            columns.append(self.fit_test.misfits(vectors_of(self.ear, echoes, self.fit_test.of_waveforms)))
        return np.hstack([self.gateway.evidence(echoes.responses), *columns]), marks

    def scores(self, totals: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """Scores trains whose first `counts` echoes add up to `totals`. The temperature does not affect them.

        The columns are each label's logit and, with a fit test, the share of its ratio that each target
        keeps.
        """
        if not self.fit_test:
            return self.gateway.logits(totals, counts)
        heard, misfits = totals[:, : 1 - len(self.labels)], totals[:, 1 - len(self.labels) :]
        kept = self.fit_test.shares_kept(misfits / counts[:, None], counts)
        return np.hstack([self.gateway.logits(heard, counts), kept])

    def scores_along(self, evidence: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        """The scores after every echo of whole trains that are laid end to end."""
        position = positions(lengths)
        return self.scores(running_totals(evidence, position == 0), position + 1)

    def ratios_of(self, scores: np.ndarray) -> np.ndarray:
        """The confidence ratios, as rows × labels.

        What the fit test takes from the targets goes to `unknown`. It takes the same share from each, so that
        their order, and with it the best guess, stays the network's.
        """
        ratios, kept = self.gateway.ratios_of(scores[:, : len(self.labels)]), scores[:, len(self.labels) :]
        if (misfitting := (kept < 1).any(axis=1)).any():
            targets = ratios[misfitting, :-1]
            targets *= ((targets * kept[misfitting]).sum(axis=1) / (targets.sum(axis=1) + 1e-30))[:, None]
            ratios[misfitting] = np.c_[targets, 1 - targets.sum(axis=1)].round(DECIMALS)
        return ratios
