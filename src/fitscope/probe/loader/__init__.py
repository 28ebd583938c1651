"""Describes the input of a fit, and finds where its time goes when training waits for it."""
