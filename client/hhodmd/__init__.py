"""The Python client and the `hhodmd` command."""
