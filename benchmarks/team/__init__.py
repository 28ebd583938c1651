"""A lab of several machines, on loopback: its faults, and its load."""
