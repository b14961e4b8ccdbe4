"""File formats, read and written safely. Nothing here knows the stages or a model."""
