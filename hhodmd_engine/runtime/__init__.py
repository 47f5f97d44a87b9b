"""The machine: memory, threads and files."""
