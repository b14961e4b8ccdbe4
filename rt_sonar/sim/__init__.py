"""Simulated targets and scenes."""
