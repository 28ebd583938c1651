"""Tells people about runs and jobs. What is due waits in SQL, so that each is sent once."""
