"""A few steps under TensorFlow's profiler, on request."""
