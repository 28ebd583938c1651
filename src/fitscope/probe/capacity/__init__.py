"""What the device can do, and what a training step asks of it."""
