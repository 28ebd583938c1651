"""The pages that show many things at once: the dashboard, and the lists of jobs and runs."""
