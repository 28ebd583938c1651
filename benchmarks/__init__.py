"""Measurements that need real hardware or a quiet machine, and so are not tests."""
