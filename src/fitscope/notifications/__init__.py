"""What people are told about runs and jobs, and how it is sent, by a server or a command."""
