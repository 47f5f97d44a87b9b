"""A summary or a dataset in words, for the terminal and the notebook."""
