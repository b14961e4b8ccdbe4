"""Live input from a sound device or a pipe."""
