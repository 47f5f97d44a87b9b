"""What an analysis returns: its summary, its fields over space, and its file."""
