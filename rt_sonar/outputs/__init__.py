"""A run's results, written in each output format."""
