"""A trained model: its front end, its network, its stopping rule and its file."""
