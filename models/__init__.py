"""The shipped model files, each with its card."""
