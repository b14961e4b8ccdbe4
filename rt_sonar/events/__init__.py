"""What flows through a run: the public messages, the items between stages, and their encodings."""
