"""What is known of one source while it is heard."""

from collections import deque

from rt_sonar.tracking.history import History
from rt_sonar.tracking.rhythm import Rhythm

COMPARED = 3  # a pulse's likeness to a track is the mean of its likenesses to this many of the last echoes
REMEMBERED = 32  # echoes that a track keeps, for finding their bounces
LIKENESS_GAIN = 0.3  # how far each echo moves the usual likeness, on a logarithmic scale
LIKENESS_IN_A_RUN = 0.02  # is taken as usual where echoes were not compared


class Track:
    """One source: its latest `echoes` as pulse indices, its `rhythm`, and how alike its echoes usually are.

    A track is published as one train, or as several if it outlasts the train limit.
    """

    __slots__ = ("echoes", "last", "last_sample", "rhythm", "usual_likeness")

    def __init__(self, pulse: int, sample: int, rhythm: Rhythm, usual_likeness: float) -> None:
        self.last, self.last_sample, self.rhythm, self.usual_likeness = pulse, sample, rhythm, usual_likeness
        self.echoes = deque([pulse], REMEMBERED)

    def likeness(self, pulse: int, history: History) -> float:
        """How alike a later pulse is to the track's latest echoes."""
        echoes, likeness = self.echoes, history.likeness
        if len(echoes) < COMPARED:
            return likeness(pulse, self.last)
        return (likeness(pulse, self.last) + likeness(pulse, echoes[-2]) + likeness(pulse, echoes[-3])) / 3

    def learn(self, pulse: int, sample: int, likeness: float) -> None:
        """Takes an echo, and learns from its interval and its likeness."""
        self.rhythm = self.rhythm.after(sample - self.last_sample)
        if likeness:
            self.usual_likeness *= (likeness / self.usual_likeness) ** LIKENESS_GAIN
        self.last, self.last_sample = pulse, sample
        self.echoes.append(pulse)

    def keep_pace(self, pulses: range, samples: list[int]) -> None:
        """Takes echoes of a long, even run, and learns only their last interval."""
        before, last = [self.last_sample, *samples[-2:]][-2:]
        self.rhythm.pace, self.usual_likeness = last - before, LIKENESS_IN_A_RUN
        self.last, self.last_sample = pulses[-1], last
        self.echoes.extend(pulses[-REMEMBERED:])
