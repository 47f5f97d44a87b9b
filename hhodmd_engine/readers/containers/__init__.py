"""Folders and archives, which hold files of the other kinds."""
