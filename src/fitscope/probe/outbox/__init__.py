"""Where a local run's journal waits for a server: its folder, and the locks around it."""
