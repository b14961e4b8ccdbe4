"""Data augmentation, and the synthetic trains from which a model learns `unknown`."""
