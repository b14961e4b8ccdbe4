"""Classifying many files at full speed: in one process, on all cores, or on a cluster."""
