"""fitscope measures Keras training: where it runs, how fast, and under what load."""

__version__ = "0.1.0"
