"""The four nodes as processes, and the launcher that runs them."""
