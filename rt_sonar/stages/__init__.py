"""The four stages. Each takes messages and returns messages, and does no I/O."""
