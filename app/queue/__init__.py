"""From a job's request to its runs' ends: planning, offering, claiming, leases and cancelling."""
