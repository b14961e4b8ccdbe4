"""Groups pulses into trains, one for each source. docs/tracking.md explains how; start at `tracker.py`."""
