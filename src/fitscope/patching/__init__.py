"""Edits a training script's source without reformatting it, and writes the change as a diff."""
