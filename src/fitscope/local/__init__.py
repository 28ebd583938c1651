"""Runs that happen where the user is, with no queue: `fitscope run` and the callback.

They need no server. Their journals wait in the data folder's outbox until one takes them.
"""
