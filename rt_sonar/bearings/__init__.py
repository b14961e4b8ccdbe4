"""Arrays of hydrophones: one pulse for all of them, where it came from, and the best sound of it."""
