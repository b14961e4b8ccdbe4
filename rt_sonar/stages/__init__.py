"""The three stages that follow capture. Each takes items and returns items, and does no I/O."""
