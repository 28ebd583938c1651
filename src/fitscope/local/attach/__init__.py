"""`fitscope attach`: watches a process that is already running, and leaves it as it is."""
