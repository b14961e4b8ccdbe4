"""Training on echoes that last for milliseconds, and on whole pings."""
