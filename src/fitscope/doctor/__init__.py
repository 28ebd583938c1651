"""Why an environment does or does not use the GPU.

`gather` collects facts from child processes, and `chain` judges them with no I/O. Nothing is
imported here, because the examined Python loads this package to reach `inside`.
"""
