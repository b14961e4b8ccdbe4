"""Gorman and Sejnowski (1988): a metal cylinder or a rock."""
