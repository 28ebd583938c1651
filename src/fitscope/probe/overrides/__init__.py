"""Settings applied from outside the script. To add one, subclass `Override` in a module of its own
and list it in `requested.py`."""
