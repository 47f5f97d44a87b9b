"""A dataset with its times and geometry, and the one way to read a block of its values."""
