"""What a model's hidden units respond to."""
