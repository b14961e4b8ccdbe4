"""Live input: sound devices and pipes."""
