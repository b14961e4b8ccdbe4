"""Scoring a model against the truth: on held-out trains in `train`, and on any data in `evaluate`."""
