"""Helpers for what people look at: terminal tables, progress bars and figures."""
