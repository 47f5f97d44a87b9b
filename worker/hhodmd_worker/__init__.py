"""The Celery worker: claims a job and supervises the process that computes it."""
