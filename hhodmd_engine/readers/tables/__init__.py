"""Text tables: how they are laid out, and what their columns mean."""
