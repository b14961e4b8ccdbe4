"""Inputs of every kind, as the items that the segmenter takes."""
