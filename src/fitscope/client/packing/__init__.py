"""Packs a folder as a project: `choosing.py` picks the files, and `archive.py` zips them."""
