"""The sketch: all that the fits need to know of the tensor, from one pass over it."""
