"""Gives each label one spelling."""

import logging
from collections import Counter
from collections.abc import Sequence
from unicodedata import normalize

import numpy as np

from rt_sonar.events.messages import UNKNOWN, folded

log = logging.getLogger(__name__)

# How the 1988 returns are labelled where they are published.
PUBLISHED = {"m": "cylinder", "mine": "cylinder", "r": "rock"}


def spelled_alike(labels: np.ndarray, preferred: Sequence[str]) -> np.ndarray:
    """Respells labels that differ only in case or accents: as in `preferred`, or else the commonest way."""
    spellings = {short: label for short, label in PUBLISHED.items() if {*PUBLISHED.values()} <= {*preferred}}
    spellings |= {folded(label): label for label in (*preferred, UNKNOWN)}
    composed = [normalize("NFC", label) for label in labels]
    for label, _ in Counter(composed).most_common():
        spelling = spellings.setdefault(folded(label), label)
        if normalize("NFC", spelling) != label and folded(spelling) == folded(label):
            log.warning("the label %r is taken to be %r", label, spelling)
    return np.array([spellings[folded(label)] for label in composed], object)
