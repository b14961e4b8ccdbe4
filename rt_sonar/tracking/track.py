"""What is known of one source while it is heard."""

from collections import deque
from itertools import islice

from rt_sonar.tracking.history import History
from rt_sonar.tracking.rhythm import Rhythm

COMPARED = 5  # a pulse's likeness to a track is the mean of its likenesses to this many of the last echoes
REMEMBERED = 32  # echoes that a track keeps, for finding their bounces
LIKENESS_GAIN = 0.5  # how far each echo moves the usual likeness, on a logarithmic scale
LIKENESS_IN_A_RUN = 0.02  # stands for the usual likeness in a long run, whose echoes are not compared

EARLY = 0.85  # of the pace: an echo that comes sooner may be a rival's
INTRUDERS = 0.06  # the rivals' pulses that a track is expected to take, for each of its own
WARY = 16.0  # the factor on the rate of rivals, just after one has been noticed
CALMING = 0.1  # how far each echo moves that factor back to 1


class Track:
    """One source: its latest `echoes` as pulse indices, its `rhythm`, and how alike its echoes usually are.

    A track is published as one train, or as several if it outlasts the train limit. If an early echo proves
    to have been a rival's, the track unlearns it, and its `wariness` leaves the rival's next pulses alone.
    """

    __slots__ = ("_before_early", "echoes", "last", "last_sample", "rhythm", "usual_likeness", "wariness")

    def __init__(self, pulse: int, sample: int, rhythm: Rhythm, usual_likeness: float) -> None:
        self.last, self.last_sample, self.rhythm, self.usual_likeness = pulse, sample, rhythm, usual_likeness
        self.echoes = deque([pulse], REMEMBERED)
        self.wariness = 1.0
        # If the last echo came early: the rhythm and the last sample as they were before it.
        self._before_early: tuple[Rhythm, int] | None = None

    def likeness(self, pulse: int, history: History) -> float:
        """How alike a later pulse is to the track's latest echoes."""
        return history.summed_likeness(pulse, islice(reversed(self.echoes), COMPARED)) / min(
            len(self.echoes), COMPARED
        )

    def learn(self, pulse: int, sample: int, likeness: float) -> None:
        """Takes an echo, and learns from its interval and its likeness."""
        if self._before_early and self._keeps_the_old_beat(*self._before_early, sample):
            self.rhythm, self.last_sample = self._before_early
            self.echoes.pop()
            self.wariness = WARY
        self.wariness += CALMING * (1 - self.wariness)
        rhythm, interval = self.rhythm, sample - self.last_sample
        self._before_early = (rhythm, self.last_sample) if interval < EARLY * rhythm.pace else None
        self.rhythm = rhythm.after(interval)
        if likeness:
            self.usual_likeness *= (likeness / self.usual_likeness) ** LIKENESS_GAIN
        self.last, self.last_sample = pulse, sample
        self.echoes.append(pulse)

    def keep_pace(self, pulses: range, history: History) -> None:
        """Takes echoes of a long, even run without comparing them, and learns only their last interval."""
        self.last, self.last_sample = pulses[-1], history.sample(pulses[-1])
        self.rhythm.pace = history.interval(self.last - 1, self.last)
        self.usual_likeness, self._before_early = LIKENESS_IN_A_RUN, None
        self.echoes.extend(pulses[-REMEMBERED:])

    def _keeps_the_old_beat(self, rhythm: Rhythm, before: int, sample: int) -> bool:
        """Whether the echo at `sample` is likelier if the last one, which came early, was not the track's."""
        own = rhythm.density(self.last_sample - before) * self.rhythm.density(sample - self.last_sample)
        return INTRUDERS * rhythm.density(sample - before) > own * rhythm.pace
