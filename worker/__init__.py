"""The worker: takes runs from Celery, starts their processes and supervises them."""
