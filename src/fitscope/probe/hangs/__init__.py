"""Notices that a training has stopped moving, and finds the line at which it has."""
