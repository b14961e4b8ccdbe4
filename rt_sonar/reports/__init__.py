"""Results as people and their other programs want them."""
