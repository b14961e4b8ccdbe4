"""The networks that turn responses into confidence ratios."""
