"""What runs in the examined Python: the standard library only, on Python 3.9 and later."""
