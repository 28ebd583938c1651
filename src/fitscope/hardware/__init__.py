"""What hardware this machine has, and how busy it is.

Nothing is re-exported here, so that the server can import `metrics` without psutil or pynvml.
"""
