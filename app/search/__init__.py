"""Finding jobs and runs by words."""
